"""A formula on NumPy, a block of rows at a time, for as long as it has no kernel.

Op by op, each inner value of a large layer would go to memory and back, and stay there with its
gradient. A block's inner values stay in the cache, and the backward pass computes them again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.composites import schedule
from autograd.modes import local, switch
from autograd.ops.operands import Shape
from autograd.transforms.recompute import Composite, Formula

BLOCK = 1 << 17  # entries of the first input
# Up to this size, blocks save memory and the page faults of the first steps, but later steps lose
# a little time. So they are not used there if no kernel will ever take over.
BEYOND_CACHE = 1 << 20

Array = NDArray[Any]
Key = tuple[int | slice, ...]


def can_split(arrays: Sequence[Array], core: int) -> bool:
    """Whether the first array has several blocks, and each other has the same rows or none."""
    x = arrays[0]
    least = BLOCK if schedule.has_llvm() else BEYOND_CACHE
    if x.size <= least or x.ndim <= core or x.strides[-1] != x.itemsize:
        return False
    rows, strides = x.shape[:-core], list(x.strides[:-core])
    return strides == sorted(strides, reverse=True) and all(
        y.ndim <= core or y.shape[:-core] == rows for y in arrays
    )


def _keys(rows: Shape, each: int) -> Iterator[Key]:
    """Keys that cut the leading axes `rows` into blocks, where a row has `each` entries."""
    inner = math.prod(rows[1:]) * each
    if inner > BLOCK and len(rows) > 1:
        yield from ((i, *rest) for i in range(rows[0]) for rest in _keys(rows[1:], each))
    else:
        blocks = math.ceil(rows[0] * inner / BLOCK)
        step = math.ceil(rows[0] / blocks)
        yield from ((slice(i, i + step),) for i in range(0, rows[0], step))


class Blockwise(Composite):
    """A composite that treats all positions before the last `core` axes alike and apart."""

    _repeatable = True

    def __init__(self, name: str, formula: Formula, operands: Sequence[str], core: int) -> None:
        super().__init__(name, formula, operands)
        self.core = core

    def _blocks(self, arrays: Sequence[Array]) -> Iterator[tuple[Key, list[Array]]]:
        core, shape = self.core, arrays[0].shape
        for key in _keys(shape[:-core], math.prod(shape[-core:])):
            yield key, [x[key] if x.ndim > core else x for x in arrays]

    def forward(self, *arrays: Array) -> Array:
        out, core = None, self.core
        for key, block in self._blocks(arrays):
            part = super().forward(*block)
            if out is None:
                out = np.empty(arrays[0].shape[:-core] + part.shape[-core:], part.dtype)
            out[key] = part
        assert out is not None
        return out

    @switch("multiply", None)
    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        if type(g) is not np.ndarray or local.modes.observer is not None:
            return super().vjp(g, out, inputs, needed)
        totals: list[Any] = [None] * len(inputs)
        for key, block in self._blocks(inputs):
            for i, part in enumerate(super().vjp(g[key], None, block, needed)):
                if part is None:
                    continue
                if inputs[i].ndim <= self.core:
                    totals[i] = part if totals[i] is None else totals[i] + part
                    continue
                if totals[i] is None:
                    totals[i] = np.empty_like(inputs[i])
                totals[i][key] = part
        return totals
