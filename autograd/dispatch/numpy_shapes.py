"""NumPy's rarer rearrangements.

Most apply NumPy's own function to an array of indices, and then gather the entries at those. So
they take whatever NumPy takes, and refuse what it refuses.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.ops import arrange, statistics
from autograd.ops.index import getitem
from autograd.ops.operands import Numeric, shape_of
from autograd.ops.shape import (
    Axes,
    astype,
    concatenate,
    moveaxis,
    operand,
    operands_to_join,
    ravel,
    reshape,
    shape_only,
    stack,
    swapaxes,
)
from autograd.support import trees

__all__ = [
    "apply_along_axis", "block", "compress", "cumulative_prod", "cumulative_sum", "diagflat",
    "dsplit", "extract", "insert", "partition", "resize", "rollaxis", "rot90", "unstack",
]  # fmt: skip


def rearranged(function: Callable[..., Any], *arrays: Numeric) -> Numeric:
    """A copy of `function(*arrays)`, for a NumPy function that only moves entries or adds zeros."""
    parts = operands_to_join(arrays)
    shapes = [shape_of(x) for x in parts]
    starts = accumulate(map(math.prod, shapes), initial=1)  # index 0 is that of a zero
    numbers = [i + np.arange(math.prod(s)).reshape(s) for i, s in zip(starts, shapes, strict=False)]
    entries = concatenate([np.zeros(1, bool), *map(ravel, parts)])
    return getitem(entries, np.array(function(*numbers)))


def block(arrays: Numeric) -> Numeric:
    return rearranged(lambda *xs: np.block(trees.rebuilt(arrays, xs)), *trees.leaves(arrays))


def insert(arr: Numeric, obj: Numeric, values: Numeric, axis: int | None = None) -> Numeric:
    arr, values = operand(arr), operand(values)
    if arr.dtype.kind not in "fc" and getattr(values, "requires_grad", False):
        raise TypeError(
            f"np.insert would round a tracked value to {arr.dtype} and lose its gradient; "
            "convert the array with .astype(float) first"
        )
    where = obj if isinstance(obj, slice) else np.asarray(obj)
    return rearranged(lambda x, new: np.insert(x, where, new, axis), arr, astype(values, arr.dtype))


def resize(a: Numeric, new_shape: Axes) -> Numeric:
    return rearranged(lambda x: np.resize(x, new_shape), a)


def diagflat(v: Numeric, k: int = 0) -> Numeric:
    return arrange.diag(ravel(v), k)


def compress(condition: ArrayLike, a: Numeric, axis: int | None = None) -> Numeric:
    a, axis = arrange.with_axis(a, axis)
    return arrange.index_along(
        a, axis, np.compress(np.asarray(condition), np.arange(a.shape[axis]))
    )


def extract(condition: ArrayLike, arr: Numeric) -> Numeric:
    return compress(ravel(condition), arr)


def sliding_window_view(x: Numeric, window_shape: Axes, axis: Axes | None = None) -> Numeric:
    windows = partial(
        np.lib.stride_tricks.sliding_window_view, window_shape=window_shape, axis=axis
    )
    return arrange.as_view(
        lambda x: windows(x) if isinstance(x, np.ndarray) else rearranged(windows, x), x
    )


def partition(a: Numeric, kth: Numeric, axis: int | None = -1) -> Numeric:
    """NumPy leaves the order on each side open, so sorting is one way to partition."""
    a, axis = arrange.with_axis(a, axis)
    np.partition(np.empty(a.shape[axis], bool), kth)  # NumPy checks `kth`
    return arrange.sort(a, axis)


def rot90(m: Numeric, k: int = 1, axes: Numeric = (0, 1)) -> Numeric:
    np.rot90(shape_only(m), k, axes)  # NumPy checks the axes
    turned = arrange.flip(m, [(), axes[1], axes, axes[0]][k % 4])
    return swapaxes(turned, axes[0], axes[1]) if k % 2 else turned


def rollaxis(a: Numeric, axis: int, start: int = 0) -> Numeric:
    np.rollaxis(shape_only(a), axis, start)  # NumPy checks the axes
    axis, start = axis % a.ndim, start + a.ndim * (start < 0)
    return moveaxis(a, axis, start - (axis < start))


def dsplit(ary: Numeric, indices_or_sections: Numeric) -> list[Numeric]:
    return arrange.split(ary, indices_or_sections, 2)


def unstack(x: Numeric, *, axis: int = 0) -> tuple[Numeric, ...]:
    return tuple(moveaxis(x, axis, 0))


def apply_along_axis(
    func1d: Callable[..., Numeric], axis: int, arr: Numeric, *args: Any, **kwargs: Any
) -> Numeric:
    arr, axis = arrange.with_axis(arr, axis)
    lines = moveaxis(arr, axis, -1)
    results = stack([func1d(lines[i], *args, **kwargs) for i in np.ndindex(lines.shape[:-1])])
    new = results.ndim - 1
    results = reshape(results, lines.shape[:-1] + results.shape[1:])
    return moveaxis(results, range(-new, 0), range(axis, axis + new))


def _cumulative(running: Callable[..., Numeric], start: int) -> Callable[..., Numeric]:
    def function(
        x: Numeric,
        *,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        include_initial: bool = False,
    ) -> Numeric:
        if axis is None and x.ndim > 1:
            raise ValueError(f"`axis` is needed for an array of shape {x.shape}")
        x, axis = arrange.with_axis(x, axis)
        result = running(x, axis, dtype)
        if not include_initial:
            return result
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        return concatenate([np.full(edge, start, result.dtype), result], axis)

    return function


cumulative_sum = _cumulative(statistics.cumsum, 0)
cumulative_prod = _cumulative(statistics.cumprod, 1)
