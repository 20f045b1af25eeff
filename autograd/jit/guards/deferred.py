"""Attributes that need no guard, because no code that has run is able to read them.

A trainer's `self.history` may change between calls. Code reads an attribute by spelling its name,
or through one of Python's means of reflection, and either is seen before that code runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.jit.guards.bytecode import computes_names, texts_in
from autograd.jit.guards.names import is_plain

REFLECTION = frozenset(
    {"vars", "dir", "eval", "exec", "format", "format_map", "attrgetter", "methodcaller"}
    | {"dump", "dumps", "get_referents", "__dict__", "__getattribute__", "__getstate__"}
    | {"__reduce__", "__reduce_ex__", "__setattr__"}
)
BY_NAME = frozenset({"getattr", "setattr"})
WALKED = "vars"  # a module has looked through its attributes for parameters and children


class DeferredGuards:
    """Functions that each add a guard, called once code that runs names the attribute."""

    def __init__(self) -> None:
        self._named: set[str] = set()
        self._waiting: dict[str, list[Callable[[], None]]] | None = defaultdict(list)

    def until(self, words: Iterable[str], action: Callable[[], None]) -> None:
        """Call `action` once code names one of `words`. It may be called more than once."""
        for word in words:
            if self._waiting is None or word in self._named:
                action()
                return
            self._waiting[word].append(action)

    def entering(self, code: CodeType, is_known: bool) -> None:
        """Note code that is about to run. Code that `is_known` reflects only on its own `self`."""
        if self._waiting is None:
            return
        if not is_known and (not REFLECTION.isdisjoint(code.co_names) or computes_names(code)):
            self.add_all()
            return
        words = {*code.co_names, *texts_in(code)}
        if is_known and not BY_NAME.isdisjoint(code.co_names):
            words.add(f"class {code.co_qualname.partition('.')[0]}")
        self._named |= words
        for action in [a for word in sorted(words) for a in self._waiting.pop(word, ())]:
            action()

    def add_all(self) -> None:
        """Add every guard, now and from now on, since the code may read any attribute."""
        waiting, self._waiting = self._waiting or {}, None
        for actions in waiting.values():
            for action in actions:
                action()


def is_plain_data(x: Any, depth: int = 4) -> bool:
    """Whether `x` is data in which `nn.Module` would find no parameter and no child."""
    if type(x) in (list, tuple, dict):
        items = x.values() if type(x) is dict else x
        flat = {float, int, str, Tensor}.issuperset(map(type, items))
        return flat or (depth > 0 and all(is_plain_data(item, depth - 1) for item in items))
    return type(x) in (np.ndarray, Tensor) or is_plain(x)
