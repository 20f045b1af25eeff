"""The arguments of a step on Values: their numbers are inputs of the tape, the rest is fixed."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from autograd.core.value import Value
from autograd.jit.guards.names import is_plain
from autograd.jit.program import frozen
from autograd.jit.record.arguments import is_numeric, is_tree
from autograd.jit.scalars.symbols import EXACT
from autograd.support import trees

MOST_NUMBERS = 1_000_000  # each gets a symbol of its own


class FlatArguments:
    """Arguments, taken apart. Calls of one `structure` differ only in `numbers` and `values`.

    A whole number counts among the numbers only if `integers` says so, or in an array.
    """

    def __init__(self, arguments: Any, integers: bool) -> None:
        self.structure: list[Any] = []
        self.numbers: list[Any] = []
        self.values: list[Value] = []
        self._integers = integers
        self._take(arguments)

    def _is_number(self, x: Any) -> bool:
        kind = type(x)
        if kind is float or issubclass(kind, np.floating):
            return True
        return self._integers and (kind is int or issubclass(kind, np.integer)) and abs(x) < EXACT

    def _take(self, x: Any) -> None:
        structure, kind = self.structure, type(x)
        structure.append(kind)
        if kind is float or self._is_number(x):
            self.numbers.append(x)
        elif kind is Value:
            structure.append(x.op is None)
            self.values.append(x)
        elif is_tree(x):
            structure.append(frozen(list(x)) if kind is dict else len(x))
            for item in x.values() if kind is dict else x:
                self._take(item)
        elif is_input(x):
            structure += x.shape, x.dtype
            self.numbers += x.ravel().tolist()
        else:
            structure.append(frozen(x) if is_plain(x) or kind is MethodType else id(x))

    def with_symbols(self, x: Any, symbol: Callable[[type], Any]) -> Any:
        """A copy of the arguments, with `symbol(its type)` in the place of each of `numbers`."""
        if self._is_number(x):
            return symbol(type(x))
        if is_tree(x):
            return trees.remade(x, lambda _, item: self.with_symbols(item, symbol))
        if is_input(x):
            symbols = (symbol(x.dtype.type) for _ in range(x.size))
            return np.fromiter(symbols, object, x.size).reshape(x.shape)
        return x


def is_input(x: Any) -> bool:
    """Whether `x` is an array whose entries a tape can take."""
    return is_numeric(x) and x.size <= MOST_NUMBERS
