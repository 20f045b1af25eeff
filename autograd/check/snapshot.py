"""Saving and restoring the Python state that a layer keeps between calls.

Finite differences compare calls, so each call must start from the same cache, running mean,
weights and random generator. A snapshot restores them in place: every object keeps its identity.
"""

import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.check.naming import LIBRARIES, is_module, outer_variables
from autograd.support.site import is_library, package_of

# What is larger than this is taken for a data set, which a call does not change.
MOST_ITEMS = 1000
MOST_ENTRIES = 2**22
MOST_OBJECTS = 50_000

_COLLECTIONS = dict, list, set, deque, tuple
_ATOMS = int, float, str, type(None)

Container = dict[Any, Any] | list[Any] | set[Any] | deque[Any]


class _Saved(NamedTuple):
    name: str
    is_unchanged: Callable[[], bool]
    restore: Callable[[], object]


class Snapshot:
    """The contents of some containers, NumPy arrays, generators and objects, and of their parts."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}
        self._saved: list[_Saved] = []

    def add_layers_of(self, f: Callable[..., object]) -> None:
        """Save `f` if it is an object, the object whose method it is, and the layers it names."""
        f = f.func if isinstance(f, partial) else f
        inner = getattr(f, "__wrapped__", f)
        for owner in (f, inner, getattr(inner, "__self__", None)):
            self.add("self", owner, package_of(type(owner)))
        for name, x in outer_variables(f).items():
            if _is_layer(x):
                self.add(name, x)

    def add(self, name: str, x: object, package: str = "") -> None:
        """Save `x`. Of other objects, it saves layers and instances of the classes of `package`."""
        waiting = [(name, x, package)]
        for name, x, package in islice(waiting, MOST_OBJECTS):  # the list grows as it is read
            if id(x) not in self._seen and (parts := self._save(name, x, package)) is not None:
                self._seen[id(x)] = x
                package = package if isinstance(x, _COLLECTIONS) else package_of(type(x))
                waiting += [(*part, package) for part in parts if not isinstance(part[1], _ATOMS)]

    def _save(self, name: str, x: Any, package: str) -> list[tuple[str, object]] | None:
        """Save `x` alone and return its parts by name, or None if it is of no kind to save."""
        if isinstance(x, np.ndarray):
            if x.flags.writeable and x.size <= MOST_ENTRIES and not x.dtype.hasobject:
                self._save_array(name, x)
            return []
        if isinstance(x, _COLLECTIONS):
            if not isinstance(x, tuple):
                self._save_container(name, x)
            items = x.items() if isinstance(x, dict) else enumerate(x)
            return [(f"{name}[{key!r}]", y) for key, y in items] if len(x) <= MOST_ITEMS else []
        if accessors := _generator_accessors(x):
            self._save_generator(name, *accessors)
            return []
        is_related = _is_users_object(x) and package_of(type(x)) == package
        if _is_layer(x) or is_related or isinstance(x, SimpleNamespace):
            self._save_container(f"the attributes of {name}", vars(x))
            return [(f"{name}.{key}", y) for key, y in vars(x).items()]
        return None

    def changed(self) -> list[str]:
        """The names of what has changed since it was saved."""
        return [saved.name for saved in self._saved if not saved.is_unchanged()]

    def restore(self) -> None:
        for saved in self._saved:
            if not saved.is_unchanged():
                saved.restore()

    def _save_array(self, name: str, x: NDArray[Any]) -> None:
        old = np.array(x)

        def is_unchanged() -> bool:
            return np.asarray(x).tobytes() == old.tobytes()  # in which a NaN equals itself

        self._saved.append(_Saved(name, is_unchanged, partial(np.copyto, x, old)))

    def _save_container(self, name: str, x: Container) -> None:
        def contents() -> list[Any]:
            return [*x, *x.values()] if isinstance(x, dict) else list(x)

        def is_unchanged() -> bool:
            new = contents()
            return len(new) == len(old) and all(map(operator.is_, new, old))

        def restore() -> None:
            x.clear()
            (x.extend if isinstance(x, list | deque) else x.update)(copy)

        old = contents()
        copy: Any = dict(x) if isinstance(x, dict) else old
        self._saved.append(_Saved(name, is_unchanged, restore))

    def _save_generator(self, name: str, get: Callable[[], Any], put: Callable[[Any], Any]) -> None:
        def fingerprint() -> bytes:
            state = get()
            return pickle.dumps(state.tolist() if hasattr(state, "tolist") else state)

        old = fingerprint()
        self._saved.append(_Saved(name, lambda: fingerprint() == old, partial(put, get())))


def _generator_accessors(x: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The functions that get and set the state of a generator of NumPy, Python or PyTorch."""
    if isinstance(x, np.random.Generator):
        return partial(getattr, x.bit_generator, "state"), partial(
            setattr, x.bit_generator, "state"
        )
    if type(x) is random.Random:
        return x.getstate, x.setstate
    if package_of(type(x)) in ("numpy", "torch") and hasattr(type(x), "set_state"):
        return x.get_state, x.set_state
    return None


def _is_users_object(x: object) -> bool:
    """Whether `x` has attributes that may be restored. A library's may hold caches and locks."""
    package = package_of(type(x))
    known = package in LIBRARIES or package in sys.stdlib_module_names or is_library(type(x))
    is_array = hasattr(type(x), "shape")
    return not (known or is_array or isinstance(x, type)) and hasattr(x, "__dict__")


def _is_layer(x: object) -> bool:
    computes = callable(x) or hasattr(type(x), "forward")
    return (is_module(x) and hasattr(x, "__dict__")) or (computes and _is_users_object(x))
