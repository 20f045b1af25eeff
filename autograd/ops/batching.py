"""How ops map over a batch: the rules that families of ops share.

An op's rule is `batch(op, inputs, mapped, size, **options)`. The inputs for which `mapped` is true
have a new first axis, of `size` examples. The result must have that axis too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from autograd.ops.operands import Numeric, shape_of

if TYPE_CHECKING:
    from autograd.core.op import Op

Mapped = Sequence[bool]


class BatchedArray(NDArrayOperatorsMixin):
    """The data of a tensor inside `vmap`. It has the shape of one example, and holds them all."""

    __slots__ = ("dtype", "itemsize", "level", "ndim", "shape", "size", "whole")

    def __init__(self, whole: Numeric, level: Any) -> None:
        self.whole, self.level = whole, level  # a Tensor with the examples first, and their vmap
        self.shape, self.dtype = whole.shape[1:], whole.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.itemsize = self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        strides: tuple[int, ...] = self.whole._data.strides[1:]
        return strides

    def view(self) -> BatchedArray:
        return self

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(
            "this tensor stands for each example of a vmap in turn, so it is no array, and has no "
            "meaning outside that vmap. Return it from the mapped function."
        )

    __float__ = __array_ufunc__ = __array__

    def __array_function__(
        self, function: Any, types: Any, arguments: Any, options: Any
    ) -> Numeric:
        if function is not np.array2string:
            self.__array__()
        return f"vmap of {function(self.whole._data, **options)}"


def broadcast_batch(inputs: Sequence[Numeric], mapped: Mapped, size: int) -> list[Numeric]:
    """Each input with the batch axis. One that lacks it is repeated, which copies nothing."""
    pairs = zip(inputs, mapped, strict=True)
    return [x if has else np.broadcast_to(x, (size, *shape_of(x))) for x, has in pairs]


def align_batch_axes(inputs: Sequence[Numeric], mapped: Mapped, rank: int = 0) -> list[Numeric]:
    """The inputs, with axes of length 1 added so that the batch axes meet in broadcasting."""
    pairs = list(zip(inputs, mapped, strict=True))
    rank = max(rank, *(len(shape_of(x)) - has for x, has in pairs))
    return [
        x.reshape(len(x), *[1] * (rank + 1 - x.ndim), *x.shape[1:]) if has and x.ndim <= rank else x
        for x, has in pairs
    ]


def broadcasting(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, **options: Any
) -> Numeric:
    """For an op that works on entries, or on the last axes, and broadcasts the others."""
    return op(*align_batch_axes(inputs, mapped), **options)


def along_axes(
    op: Op,
    inputs: Sequence[Numeric],
    mapped: Mapped,
    size: int,
    axis: int | tuple[int, ...],
    **options: Any,
) -> Numeric:
    """For an op with the option `axis`: an axis that is not negative, or a tuple of them."""
    axis = tuple(i + 1 for i in axis) if isinstance(axis, tuple) else axis + 1
    return op(*broadcast_batch(inputs, mapped, size), axis=axis, **options)


def merging_batch_axes(
    op: Callable[..., Numeric], inputs: Sequence[Numeric], mapped: Mapped, size: int, **options: Any
) -> Numeric:
    """For an op whose inputs have a first axis of examples already: the two axes become one."""
    inputs = broadcast_batch(inputs, mapped, size)
    count = inputs[0].shape[1]
    out = op(*(x.reshape(size * count, *x.shape[2:]) for x in inputs), **options)
    return out.reshape(size, count, *out.shape[1:])


def solve_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, **options: Any
) -> Numeric:
    """For a solver. Where all examples have one matrix, it is factorised once."""
    a, b = inputs
    if mapped[0] or a.ndim != 2 or b.ndim != 3:
        return broadcasting(op, inputs, mapped, size, **options)
    _, rows, columns = b.shape
    out = op(a, b.swapaxes(0, 1).reshape(rows, size * columns), **options)
    return out.reshape(rows, size, columns).swapaxes(0, 1)
