"""PyTorch's functions that arrange, pick and place entries. Each is also a method."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd.core.tensor import as_tensor
from autograd.ops import arrange, elementwise, logic
from autograd.ops import shape as shapes
from autograd.ops.operands import Result, shape_of

__all__ = [
    "cat",
    "chunk",
    "flatten",
    "gather",
    "index_add",
    "index_select",
    "masked_fill",
    "masked_select",
    "meshgrid",
    "movedim",
    "narrow",
    "nonzero",
    "permute",
    "repeat_interleave",
    "scatter",
    "scatter_add",
    "select",
    "unbind",
    "unflatten",
    "unsqueeze",
]  # fmt: skip


def spread(numbers: tuple[Any, ...]) -> tuple[int, ...]:
    """The numbers of `f(2, 3)` or of `f((2, 3))`."""
    return shapes.as_shape(numbers[0] if len(numbers) == 1 else numbers)


def view(input: Any, *shape: Any) -> Result:
    """The same entries in a new shape, in which one length may be -1."""
    return shapes.reshape(input, spread(shape))


def view_as(input: Any, other: Any) -> Result:
    """The same entries in the shape of `other`."""
    return shapes.reshape(input, shape_of(other))


def expand(input: Any, *sizes: Any) -> Result:
    """The tensor repeated along new axes and axes of length 1. A length of -1 keeps the axis."""
    wanted = spread(sizes)
    have = (-1,) * (len(wanted) - input.ndim) + input.shape
    if len(wanted) < input.ndim:
        raise ValueError(f"cannot expand the shape {input.shape} to {wanted}, which has fewer axes")
    return shapes.broadcast_to(
        input, [m if n == -1 else n for n, m in zip(wanted, have, strict=True)]
    )


def expand_as(input: Any, other: Any) -> Result:
    """The tensor repeated to the shape of `other`."""
    return shapes.broadcast_to(input, shape_of(other))


def unsqueeze(input: Any, dim: int) -> Result:
    """`input` with a new axis of length 1 at `dim`."""
    return shapes.expand_dims(input, dim)


def squeeze(input: Any, dim: int | Sequence[int] | None = None) -> Result:
    """`input` without those of the axes `dim` whose length is 1."""
    shape = shape_of(input)
    axes = None if dim is None else tuple(i for i in shapes.as_shape(dim) if shape[i] == 1)
    return shapes.squeeze(input, axes)


def flatten(input: Any, start_dim: int = 0, end_dim: int = -1) -> Result:
    """`input` with the axes from `start_dim` to `end_dim` merged into one."""
    shape = shape_of(input) or (1,)
    first, last = (normalize_axis_index(i, len(shape)) for i in (start_dim, end_dim))
    if first > last:
        raise ValueError(f"start_dim={start_dim} comes after end_dim={end_dim}")
    merged = math.prod(shape[first : last + 1])
    return shapes.reshape(input, (*shape[:first], merged, *shape[last + 1 :]))


def unflatten(input: Any, dim: int, sizes: Sequence[int]) -> Result:
    """`input` with the axis `dim` spread over axes of the given `sizes`."""
    shape = shape_of(input)
    dim = normalize_axis_index(dim, len(shape))
    return shapes.reshape(input, (*shape[:dim], *sizes, *shape[dim + 1 :]))


def permute(input: Any, *order: Any, dims: Sequence[int] | None = None) -> Result:
    """`input` with its axes in the given order, which may also be passed as `dims`."""
    return shapes.transpose(input, spread(order) if dims is None else dims)


def transpose(input: Any, dim0: int, dim1: int) -> Result:
    """`input` with two axes exchanged."""
    return shapes.swapaxes(input, dim0, dim1)


def movedim(input: Any, source: shapes.Axes, destination: shapes.Axes) -> Result:
    """`input` with the axes `source` moved to `destination`."""
    return shapes.moveaxis(input, source, destination)


def t(input: Any) -> Result:
    """The transpose of a matrix. A vector stays as it is."""
    if len(shape_of(input)) > 2:
        raise ValueError(f"t() takes at most two axes, got the shape {shape_of(input)}")
    return shapes.transpose(input)


def cat(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Result:
    """`tensors` joined along the axis `dim` (or `axis`). Empty vectors are passed over."""
    parts = [x for x in tensors if shape_of(x) != (0,)] or tensors
    return shapes.concatenate(parts, dim if axis is None else axis)


def repeat(input: Any, *sizes: Any) -> Result:
    """Whole copies of the tensor, so many along each axis."""
    return arrange.tile(input, spread(sizes))


def repeat_interleave(input: Any, repeats: Any, dim: int | None = None) -> Result:
    """Each entry of `input` along `dim`, or of the flattened tensor, `repeats` times."""
    return arrange.repeat(input, repeats, dim)


def select(input: Any, dim: int, index: Any) -> Result:
    """`input` at the position `index` of the axis `dim`."""
    input = as_tensor(input)
    return input[*[slice(None)] * normalize_axis_index(dim, input.ndim), index]


def narrow(input: Any, dim: int, start: int, length: int) -> Result:
    """The `length` entries of `input` from `start` on, along `dim`."""
    n = shape_of(input)[dim]
    first = start + n if start < 0 else start
    if not 0 <= first <= first + length <= n:
        raise ValueError(f"an axis of length {n} has no {length} entries from {start} on")
    return select(input, dim, slice(first, first + length))


def split(input: Any, split_size_or_sections: Any, dim: int = 0) -> tuple[Result, ...]:
    """Parts of one length along `dim`, of which the last may be shorter, or of several lengths."""
    n, lengths = shape_of(input)[dim], split_size_or_sections
    if not np.ndim(lengths):
        if lengths < 1:
            raise ValueError(f"the length of a part must be at least 1, got {lengths}")
        lengths = [min(lengths, n - start) for start in range(0, n, lengths)] or [0]
    if sum(lengths) != n:
        raise ValueError(f"the lengths {lengths} do not add up to {n}")
    starts = accumulate(lengths, initial=0)
    return tuple(narrow(input, dim, i, length) for length, i in zip(lengths, starts, strict=False))


def chunk(input: Any, chunks: int, dim: int = 0) -> tuple[Result, ...]:
    """At most `chunks` parts of `input` along `dim`, all but the last of one length."""
    if chunks < 1:
        raise ValueError(f"chunks must be at least 1, got {chunks}")
    return split(input, max(1, math.ceil(shape_of(input)[dim] / chunks)), dim)


def unbind(input: Any, dim: int = 0) -> tuple[Result, ...]:
    """The slices of `input` along `dim`."""
    return tuple(select(input, dim, i) for i in range(shape_of(input)[dim]))


def unfold(input: Any, dimension: int, size: int, step: int) -> Result:
    """The windows of length `size` that start at every `step`th entry, along a new last axis."""
    axis = normalize_axis_index(dimension, input.ndim)
    if not 0 < size <= input.shape[axis]:
        raise ValueError(f"an axis of length {input.shape[axis]} has no window of size {size}")
    starts = np.arange(0, input.shape[axis] - size + 1, step)
    return shapes.moveaxis(select(input, axis, starts[:, None] + np.arange(size)), axis + 1, -1)


def _positions(index: Any, length: int) -> Any:
    index = as_tensor(index)
    if index.dtype.kind not in "iu":
        raise TypeError(f"an index must hold integers, got {index.dtype}: convert it with .long()")
    logic.require_within(index, 0, length - 1, f"the index {{}} is not between 0 and {length - 1}")
    return index


def index_select(input: Any, dim: int, index: Any) -> Result:
    """The slices of `input` at the positions `index` of the axis `dim`."""
    return select(input, dim, _positions(index, shape_of(input)[dim]).reshape(-1))


def index_add(input: Any, dim: int, index: Any, source: Any, *, alpha: float = 1) -> Result:
    """`input` with `alpha` times the slices of `source` added at the positions `index` of `dim`."""
    input = as_tensor(input)
    before = [slice(None)] * normalize_axis_index(dim, input.ndim)
    return input.at[*before, _positions(index, input.shape[dim])].add(source * alpha)


def _key(input: Any, dim: int, index: Any) -> tuple[Any, ...]:
    """The NumPy key of `gather` and `scatter`. Unlike NumPy's, their index does not broadcast."""
    dim = normalize_axis_index(dim, input.ndim)
    index = _positions(index, input.shape[dim])
    if max(index.ndim, 1) != input.ndim:
        raise ValueError(f"an index of shape {index.shape} does not fit the shape {input.shape}")
    grid = np.indices(index.shape, sparse=True)
    return *grid[:dim], index, *grid[dim + 1 :]


def gather(input: Any, dim: int, index: Any) -> Result:
    """From each line of `input` along `dim`, the entries that the same line of `index` names."""
    input = as_tensor(input)
    return input[_key(input, dim, index)]


def _cut_to(src: Any, index: Any) -> Any:
    return src[*map(slice, shape_of(index))] if shape_of(src) else src


def scatter(input: Any, dim: int, index: Any, src: Any = None, *, value: Any = None) -> Result:
    """`input` with `src`, or the number `value`, in the places that `gather` would read."""
    input = as_tensor(input)
    return input.at[_key(input, dim, index)].set(_cut_to(value if src is None else src, index))


def scatter_add(input: Any, dim: int, index: Any, src: Any) -> Result:
    """`input` with `src` added in the places that `gather` would read."""
    input = as_tensor(input)
    return input.at[_key(input, dim, index)].add(_cut_to(src, index))


def _mask(mask: Any) -> Any:
    mask = as_tensor(mask)
    if mask.dtype != np.bool_:
        raise TypeError(f"a mask must hold booleans, got {mask.dtype}: write mask == 0 or the like")
    return mask


def masked_fill(input: Any, mask: Any, value: Any) -> Result:
    """`input` with `value` wherever `mask` is True."""
    input = as_tensor(input)
    if input.dtype.kind != "f" and isinstance(value, int | float):
        value = input.dtype.type(value)  # which refuses an infinity
    return shapes.astype(elementwise.where(_mask(mask), value, input), input.dtype)


def masked_select(input: Any, mask: Any) -> Result:
    """A vector of the entries of `input` at which `mask` is True."""
    shape = np.broadcast_shapes(shape_of(input), shape_of(mask))
    return as_tensor(input).broadcast_to(shape)[_mask(mask).broadcast_to(shape)]


def nonzero(input: Any, *, as_tuple: bool = False) -> Any:
    """The positions of the entries that are not 0: a row for each, or `as_tuple` of the columns."""
    columns = tuple(map(as_tensor, np.nonzero(input)))
    return columns if as_tuple else shapes.stack(columns, 1)


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Result, ...]:
    """For each vector, its coordinate at every point of their grid. `indexing` is "ij" or "xy"."""
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    return tuple(np.meshgrid(*map(as_tensor, vectors), indexing=indexing))  # type: ignore[call-overload]
