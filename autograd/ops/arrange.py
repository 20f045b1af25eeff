"""NumPy's ways of cutting, joining and reordering arrays, composed of indexing and reshaping."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.op import Primitive
from autograd.ops.batching import along_axes
from autograd.ops.complex_numbers import imag_p, real_p
from autograd.ops.elementwise import gate, where
from autograd.ops.index import getitem
from autograd.ops.operands import Index, Mask, Numeric, Operand, dtype_of, is_complex, shape_of
from autograd.ops.shape import (
    Axes,
    as_shape,
    astype,
    broadcast_to,
    concatenate,
    copy_if_node,
    moveaxis,
    operand,
    operands_to_join,
    ravel,
    reshape,
    shape_only,
    transpose,
)

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "argsort", "diag", "diagonal", "diff", "flip", "hstack", "imag", "pad", "real", "repeat",
    "roll", "sort", "split", "take", "take_along_axis", "tile", "tril", "triu", "vstack",
]  # fmt: skip


def index_along(x: ArrayLike, axis: int, key: Index) -> Tensor:
    """`x[:, ..., :, key]`, with `key` at an axis that is not negative."""
    return getitem(x, (*(slice(None),) * axis, key))


def with_axis(x: Numeric, axis: int | None) -> tuple[Tensor, int]:
    """`x` and a valid axis of it. `None` stands for the one axis of the flattened array."""
    x = operand(x)
    x = ravel(x) if axis is None or not x.ndim else x  # NumPy lets a number pass for a vector
    return x, 0 if axis is None else normalize_axis_index(axis, x.ndim)


# Picking


def take(x: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Tensor:
    """The entries at the given positions along an axis, or in the flattened array.

    Args:
        indices: the positions, as integers.
        axis: the axis to work along. None flattens the array.
    """
    x, axis = with_axis(x, axis)
    indices = operand(indices)
    counts = indices.dtype.kind == "b" or indices.size == 0  # to `take`, booleans are no mask
    return index_along(x, axis, astype(indices, np.intp) if counts else indices)


def take_along_axis(x: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Tensor:
    """From each line along `axis`, the entries that the same line of `indices` names."""
    x, axis = with_axis(x, axis)
    indices = operand(indices)
    if indices.dtype.kind not in "iu" or indices.ndim != x.ndim:
        raise ValueError(
            f"take_along_axis needs integer indices with as many axes as shape {x.shape}, "
            f"got {indices.dtype} of shape {indices.shape}"
        )
    grid = np.indices(x.shape, sparse=True)
    return getitem(x, (*grid[:axis], indices, *grid[axis + 1 :]))


argsort_p = Primitive(
    "argsort", lambda x, axis: np.argsort(x, axis, kind="stable"), None, batch=along_axes
)


def argsort(
    x: ArrayLike, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Tensor:
    """The positions that sort `x`. Ties keep their order, which every `kind` allows.

    Args:
        axis: the axis to sort along. None sorts the flattened array.
        kind: taken for NumPy's sake. The sort is always stable.
        stable: taken for NumPy's sake. The sort is always stable.
    """
    how: dict[str, Any] = {"kind": kind, "stable": stable}
    np.argsort((), **how)  # NumPy checks them
    x, axis = with_axis(x, axis)
    return argsort_p(x, axis=axis)


def sort(
    x: ArrayLike, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Tensor:
    """A sorted copy. Each entry takes its gradient back to where it came from.

    Args:
        axis: the axis to sort along. None sorts the flattened array.
        kind: taken for NumPy's sake. The sort is always stable.
        stable: taken for NumPy's sake. The sort is always stable.
    """
    return take_along_axis(x, argsort(x, axis, kind, stable=stable), axis)


# Joining and cutting


def _at_least(widen: Callable[[Numeric], Numeric]) -> Callable[..., Numeric]:
    def function(*arrays: Numeric) -> Numeric:
        results = [reshape(x, widen(shape_only(x)).shape) for x in map(operand, arrays)]
        return results[0] if len(results) == 1 else tuple(results)

    return function


atleast_1d = _at_least(np.atleast_1d)
atleast_2d = _at_least(np.atleast_2d)
atleast_3d = _at_least(np.atleast_3d)


def hstack(arrays: Iterable[ArrayLike]) -> Tensor:
    """Join numbers and vectors end to end, and larger arrays side by side.

    Args:
        arrays: a list of Tensors, Values or arrays.
    """
    arrays = [atleast_1d(x) for x in operands_to_join(arrays)]
    return concatenate(arrays, 1 if arrays[0].ndim > 1 else 0)


def vstack(arrays: Iterable[ArrayLike]) -> Tensor:
    """Join arrays one below the other; a vector is a row.

    Args:
        arrays: a list of Tensors, Values or arrays.
    """
    return concatenate(map(atleast_2d, operands_to_join(arrays)), 0)


def array_split(x: Numeric, indices_or_sections: Numeric, axis: int = 0) -> list[Numeric]:
    """`split`, with parts that may differ in length by one."""
    x, axis = with_axis(x, axis)
    if shape_of(indices_or_sections):
        edges = [0, *indices_or_sections, None]
    else:
        parts = np.array_split(shape_only(x), int(indices_or_sections), axis)
        edges = np.cumsum([0, *(part.shape[axis] for part in parts)]).tolist()
    return [index_along(x, axis, slice(start, stop)) for start, stop in pairwise(edges)]


def split(x: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Tensor]:
    """Cut `x` into a number of equal parts, or at the given positions.

    Args:
        indices_or_sections: the number of equal parts, or a list of the positions to cut at.
        axis: the axis to work along.
    """
    x, axis = with_axis(x, axis)
    parts = array_split(x, indices_or_sections, axis)
    if not shape_of(indices_or_sections) and x.shape[axis] % len(parts):
        raise ValueError(f"cannot split axis {axis} of {x.shape} into {len(parts)} equal parts")
    return parts


# Repeating and reordering


def tile(x: ArrayLike, reps: Axes) -> Tensor:
    """Lay copies of `x` next to each other, `reps[i]` of them along axis i."""
    x, reps = operand(x), as_shape(reps)
    shape, reps = (1,) * (len(reps) - x.ndim) + x.shape, (1,) * (x.ndim - len(reps)) + reps
    if all(n == 1 for n in reps):
        return copy_if_node(reshape(x, shape), "K")
    pairs = list(zip(reps, shape, strict=True))
    spaced = reshape(x, [length for n in shape for length in (1, n)])
    copies = broadcast_to(spaced, [length for pair in pairs for length in pair])
    return copy_if_node(reshape(copies, [math.prod(pair) for pair in pairs]))


def repeat(x: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Tensor:
    """Repeat each entry along an axis, all equally often or each by its own count.

    Args:
        repeats: one count for all entries, or one for each.
        axis: the axis to work along. None flattens the array.
    """
    x, axis = with_axis(x, axis)
    if shape_of(repeats):
        return index_along(x, axis, np.arange(x.shape[axis]).repeat(np.asarray(repeats)))
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    (repeats,) = as_shape(repeats)
    copies = broadcast_to(reshape(x, (*before, n, 1, *after)), (*before, n, repeats, *after))
    return copy_if_node(reshape(copies, (*before, n * repeats, *after)))


def flip(x: ArrayLike, axis: Axes | None = None) -> Tensor:
    """Reverse the order along the given axes, or along all of them.

    Args:
        axis: the axis to reverse, or a tuple of axes. None is all of them.
    """
    x = operand(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return getitem(x, tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)))


def roll(x: ArrayLike, shift: Axes, axis: Axes | None = None) -> Tensor:
    """Shift the entries along some axes; those that fall off the end come back at the start.

    Args:
        shift: by how many places, towards the end.
        axis: the axis to work along. None flattens the array.
    """
    x = operand(x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    for steps, i in np.broadcast(shift, normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)):
        cut = -int(steps) % max(x.shape[i], 1)
        x = concatenate([index_along(x, i, slice(cut, None)), index_along(x, i, slice(cut))], i)
    return x


def _border(value: Numeric, x: Numeric, axis: int, length: int) -> Numeric:
    """`value` throughout a block that can be joined to `x` along `axis`."""
    return broadcast_to(value, (*x.shape[:axis], length, *x.shape[axis + 1 :]))


def pad(
    x: ArrayLike, pad_width: ArrayLike, mode: str = "constant", *, constant_values: ArrayLike = 0
) -> Tensor:
    """Add a border, in NumPy's mode "constant", "edge", "reflect", "symmetric" or "wrap".

    Args:
        pad_width: one width, a pair (before, after), or such a pair for each axis.
        mode: how the border is filled.
        constant_values: what "constant" fills it with.
    """
    x, values = operand(x), operand(constant_values)
    widths = np.asarray(pad_width)
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise ValueError(f"pad has modes constant, edge, reflect, symmetric and wrap, not {mode!r}")
    if mode != "constant" and (isinstance(values, Operand) or values.any()):
        raise ValueError(f"constant_values has no meaning in mode {mode!r}")
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"pad_width must hold integers that are not negative, got {pad_width!r}")
    if x.dtype.kind in "fc" or not getattr(values, "requires_grad", False):
        values = astype(values, x.dtype)
    if not (widths.any() and x.ndim):
        is_fortran = isinstance(x, Operand) and x.ndim > 1 and transpose(x)._is_contiguous()
        return copy_if_node(x, "K" if is_fortran else "C")
    values = broadcast_to(values, (x.ndim, 2))
    for axis, (before, after) in enumerate(np.broadcast_to(widths, (x.ndim, 2)).tolist()):
        if before == after == 0:
            continue
        if mode == "constant":
            first, last = values[axis, 0], values[axis, 1]
            x = concatenate(
                [_border(first, x, axis, before), x, _border(last, x, axis, after)], axis
            )
        else:
            sources = np.pad(np.arange(x.shape[axis]), (before, after), mode)  # type: ignore[call-overload]
            x = index_along(x, axis, sources)
    return x


def diff(
    x: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The differences between neighbours along an axis, taken `n` times.

    Args:
        n: how many times the differences are taken.
        axis: the axis to work along.
        prepend: entries to put before `x` first.
        append: entries to put after `x` first.
    """
    x, axis = with_axis(x, axis)
    if n < 0:
        raise ValueError(f"diff needs an order that is not negative, got {n}")
    if n and (prepend is not None or append is not None):
        parts = [part for part in (prepend, x, append) if part is not None]
        x = concatenate(
            [p if shape_of(p) else _border(p, x, axis, 1) for p in operands_to_join(parts)], axis
        )
    for _ in range(n):
        later, earlier = index_along(x, axis, slice(1, None)), index_along(x, axis, slice(-1))
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x


# Diagonals and triangles


def diagonal(x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The entries x[i, i + offset] of two axes, as the last axis of a read-only view.

    Args:
        offset: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
        axis1: the first of the two axes.
        axis2: the second of the two axes.
    """
    return as_view(diagonal_entries, x, offset=offset, axis1=axis1, axis2=axis2)


def as_view(
    function: Callable[..., Any], x: Numeric, writable: bool = False, **options: Any
) -> Tensor:
    """`function(x, **options)`, which is composed of ops that may copy, as a view of `x`."""
    x = operand(x)
    result: Tensor = function(x, **options)
    if isinstance(x, Operand):
        x._link(result, function, options, writable)
    return result


def real(z: ArrayLike) -> Tensor:
    """The real part of complex numbers, as a read-only view. Real ones are returned as they are.

    Args:
        z: real or complex numbers.
    """
    return as_view(real_p, z) if is_complex(z) else cast("Tensor", z)


def imag(z: ArrayLike) -> Tensor:
    """The imaginary part of complex numbers, as a read-only view. For real ones it is 0.

    Args:
        z: real or complex numbers.
    """
    return as_view(imag_p, z) if is_complex(z) else gate(z, False)


def diagonal_entries(x: Numeric, offset: int, axis1: int, axis2: int) -> Numeric:
    if isinstance(x, np.ndarray):
        return np.diagonal(x, offset, axis1, axis2)
    x = moveaxis(x, (axis1, axis2), (-2, -1))
    *batch, rows, columns = x.shape
    length = np.diagonal(shape_only(x), offset, -2, -1).shape[-1]
    start, step = offset if offset >= 0 else -offset * columns, columns + 1
    return reshape(x, (*batch, rows * columns))[..., start : start + length * step : step]


def diag(x: ArrayLike, k: int = 0) -> Tensor:
    """The `k`th diagonal of a matrix, or a matrix with the given vector on that diagonal."""
    x = operand(x)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, got shape {x.shape}")
    square = _masked(x, np.eye(len(x), dtype=bool))
    return pad(square, [(0, k), (k, 0)] if k >= 0 else [(-k, 0), (0, -k)])


def _masked(x: Numeric, mask: Mask) -> Tensor:
    return where(mask, x, np.zeros((), dtype_of(x)))


def _lower(x: Numeric, k: int) -> Numeric:
    """The mask of the entries on and below the `k`th diagonal; a vector is taken for each row."""
    return np.tri(x.shape[-2:][0], x.shape[-1], k, bool)


def tril(x: ArrayLike, k: int = 0) -> Tensor:
    """`x` with zeros above its `k`th diagonal."""
    x = operand(x)
    return _masked(x, _lower(x, k))


def triu(x: ArrayLike, k: int = 0) -> Tensor:
    """`x` with zeros below its `k`th diagonal."""
    x = operand(x)
    return _masked(x, ~_lower(x, k - 1))


def column_stack(arrays: Sequence[Numeric]) -> Numeric:
    """Join arrays side by side; a vector is a column."""
    return concatenate(
        [x if x.ndim > 1 else transpose(atleast_2d(x)) for x in map(operand, arrays)], 1
    )
