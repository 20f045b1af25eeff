"""Rematerialisation: the graph of a large recorded call holds recipes in place of its arrays.

A graph keeps every intermediate result and every inner gradient, which is several times what the
compiled step will need. A recipe lets go of its array, and computes it again if it is wanted after
all. So nothing is lost, and a wrong guess about what will be wanted costs only time.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core.node import raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.jit.program import Operands, Options
from autograd.memory.arrays import snapshot
from autograd.modes import local
from autograd.ops.operands import quiet
from autograd.ops.persistent import PersistentArray

LEAST_BYTES = 1 << 18  # of an array that is worth a recipe
BUDGET = 1 << 25  # bytes that a call may make before any gets one, and that recent ones may hold
_MOST_COST = 16  # entries that may have to be computed, in a row of ops, to get one entry back
_next_number = itertools.count().__next__


class Recipe(PersistentArray):
    """An array that can be computed again. Any use of it gives the array."""

    __slots__ = ("_last", "_number", "_owner", "cost", "inputs", "op", "options")

    def __init__(
        self, array: NDArray[Any], op: Op, inputs: list[Any], options: Any, owner: Rematerializer
    ) -> None:
        super().__init__(array)
        self.op, self.inputs, self.options, self._owner = op, inputs, options, owner
        self._is_private, self._last, self._number = False, weakref.ref(array), _next_number()
        # `cost` counts the entries along the longest row of cheap ops that brings the array back.
        # It is 0 if that is too many: such an array stays until the backward pass has used it.
        cost = max([x.cost for x in inputs if isinstance(x, Recipe)], default=0)
        # A view has its share of its base's cost, since the other views have the rest.
        cost = 1 + cost * self.size // np.size(inputs[0]) if op.view else cost + self.size
        is_cheap = op.view or (_is_cheap(op, inputs, self.size) and cost <= _MOST_COST * self.size)
        self.cost: int = cost if is_cheap else 0

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if (array := self._last()) is None:
            missing, found = [self], {id(self)}
            for recipe in missing:  # the list grows as it is read
                for x in recipe.inputs:
                    if isinstance(x, Recipe) and id(x) not in found and x._last() is None:
                        found.add(id(x))
                        missing.append(x)
            for recipe in sorted(missing, key=lambda x: x._number):
                array = recipe._computed()
        elif self.cost:
            self._array = array
            self._owner.note_use(self)
        return np.array(array, dtype, copy=copy)

    def _computed(self) -> NDArray[Any]:
        inputs = [np.asarray(x) if isinstance(x, Recipe) else x for x in self.inputs]
        self._array = array = np.asarray(quiet(self.op.forward)(*inputs, **self.options)).view()
        self._last = weakref.ref(array)
        self._owner.alias(self, array)
        if self.cost:
            self._owner.note_use(self)
        return array


def _is_cheap(op: Op, inputs: list[Any], size: int) -> bool:
    """Whether an op is worth repeating. A product is if it has few terms or a large result."""
    if _is_product(op):
        return inputs[0].shape[-1] <= 128 or all(2 * x.size <= size for x in inputs[:2])
    return op.elementwise or (op.builtin and op.name in ("concatenate", "softmax", "log_softmax"))


def _is_product(op: Op) -> bool:
    return op.builtin and op.name in ("matmul", "linear")


class Rematerializer:
    """Gives out the recipes. `alias(a, b)` is told whenever `b` comes to stand for `a`."""

    def __init__(self) -> None:
        self.alias: Callable[[object, object], None] = lambda a, b: None
        self._made, self._is_open = 0, True
        self.is_needed = False  # the call has made more than `BUDGET`
        self.takes_updates = False  # untracked results get recipes too
        self._recent: dict[int, Recipe] = {}  # the oldest comes first
        self._product = 0  # the key of the latest product, which cheaper ops must not push out
        self._in_sweep: dict[int, Recipe] = {}  # by the id of the array

    def close(self) -> None:
        """End the call. A recipe that outlives it keeps its array once that has been asked for."""
        self.alias, self._is_open = lambda a, b: None, False
        self._recent, self._in_sweep = {}, {}

    def add(self, op: Op, inputs: Operands, saved: Operands, options: Options, result: Any) -> None:
        """Give the `result` of an op a recipe, if the call has grown large enough to need that."""
        out, *data = saved
        is_large = type(out) is np.ndarray and out.nbytes >= LEAST_BYTES
        if not (is_large and isinstance(result, Tensor)):
            return
        sweeping = local.modes.sweeping
        if not op.pure or not (result._tracked or sweeping or self.takes_updates):
            return
        self._made += out.nbytes
        self.is_needed = self._made > BUDGET
        if not self.is_needed:
            return
        data = [
            self._recipe_of(x) if isinstance(node, Tensor) else snapshot(x)
            for node, x in zip(inputs, data, strict=True)
        ]
        recipe = Recipe(out, op, data, options, self)
        self.alias(out, recipe)
        if result._tracked:  # a costly one is held until the sweep has been there
            result._data, result.saved = recipe, (recipe, *saved[1:])
            if recipe.cost:
                self.note_use(recipe)
        elif sweeping:  # which holds a gradient for just as long as it needs it
            recipe._array, self._in_sweep[id(out)] = None, recipe
        elif recipe.cost:
            result._data = recipe
            self.note_use(recipe)

    def _recipe_of(self, array: Any) -> Any:
        recipe = self._in_sweep.get(id(array))
        return recipe if recipe is not None and recipe._last() is array else array

    def summed(self, node: Any, gradient: Any) -> Any:
        """See `Observer.summed`. An inner node keeps the recipe of its gradient."""
        if isinstance(raw(node), Recipe):
            self.note_use(node._data)
        recipe = self._recipe_of(raw(gradient))
        is_spare = node.op is not None and isinstance(recipe, Recipe) and not gradient._tracked
        return gradient._leaf(recipe) if is_spare else None

    def note_use(self, recipe: Recipe) -> None:
        """Hold the array of `recipe` for a while, and let go of those used longest ago."""
        if not self._is_open:
            return
        recent = self._recent
        recent[id(recipe)] = recent.pop(id(recipe), recipe)
        if recipe.cost and _is_product(recipe.op):
            self._product = id(recipe)
        held = sum(x.size * x.dtype.itemsize for x in recent.values())
        while held > BUDGET and len(recent) > 4:
            oldest = recent.pop(next(key for key in recent if key != self._product))
            oldest._array, held = None, held - oldest.size * oldest.dtype.itemsize
