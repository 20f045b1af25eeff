"""`isinstance(X, Tensor)`, `type(X)`, `hasattr(X, "grad")` and their kin, for a stand-in `X`.

An object has no say in these. So while a call is recorded, each module of the user's that runs such
a test has the builtin shadowed by one that answers as in the plain function.
"""

from __future__ import annotations

import threading
from collections import Counter
from types import FrameType
from typing import Any

from autograd.jit.guards.bytecode import uses_in
from autograd.jit.record.stand_ins import StandIn

_lock = threading.Lock()
_users: Counter[tuple[int, str]] = Counter()  # threads may record in one module at once


class _Asked(threading.local):
    count = 0


_asked = _Asked()


def _meant(x: Any) -> Any:
    if not issubclass(type(x), StandIn):
        return x
    _asked.count += 1
    return x._example()


class _LikeType(type):
    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        result = type(*map(_meant, arguments), **options)
        return cls if result is type else result

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, type)

    def __subclasscheck__(cls, x: type) -> bool:
        return issubclass(x, type)


class _Type(type, metaclass=_LikeType):
    pass


def _getattr(x: Any, word: str, *default: Any) -> Any:
    if default and issubclass(type(x), StandIn) and not hasattr(_meant(x), word):
        return default[0]
    return getattr(x, word, *default)


def _id(x: Any) -> int:
    if issubclass(type(x), StandIn):
        raise TypeError("id() of an argument, or of what is computed from one, cannot be recorded")
    return id(x)


_SHADOWS = {
    "getattr": _getattr,
    "id": _id,
    "isinstance": lambda x, kinds: isinstance(_meant(x), kinds),
    "hasattr": lambda x, word: hasattr(_meant(x), word),
    "type": _Type,
}


class TypeTests:
    """Shadows the builtins until its `with` block ends. `asked` tells if a stand-in was tested."""

    def __enter__(self) -> TypeTests:
        self._shadowed: dict[tuple[int, str], dict[str, Any]] = {}
        self._start = _asked.count
        return self

    def entering(self, frame: FrameType) -> None:
        """Prepare for the code that `frame` is about to run."""
        space = frame.f_globals
        for word in _SHADOWS.keys() & uses_in(frame.f_code).globals.keys():
            key = id(space), word
            with _lock:
                if key not in self._shadowed and (_users[key] or word not in space):
                    _users[key] += 1
                    self._shadowed[key], space[word] = space, _SHADOWS[word]

    def __exit__(self, *exception: object) -> None:
        self.asked = _asked.count > self._start
        with _lock:
            for key, space in self._shadowed.items():
                _users[key] -= 1
                if not _users[key]:
                    del _users[key], space[key[1]]
