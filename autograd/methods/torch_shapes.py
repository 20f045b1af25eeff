"""The methods that arrange, pick and place entries and that only PyTorch has, as functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from autograd.ops import arrange, elementwise, logic
from autograd.ops import shape as shapes
from autograd.ops.operands import Index, Shape, shape_of
from autograd.ops.shape import Axes, operand

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

T = TypeVar("T", bound="Tensor")


class OpError(RuntimeError, ValueError):
    """An op refuses its inputs. PyTorch's programs catch a RuntimeError, and NumPy's the other."""


def constant_like(model: T, data: ArrayLike) -> T:
    """An untracked tensor around `data`, of the class that ops on `model` give."""
    return cast(T, model._result_type._leaf(np.asarray(data)))


def unpacked(numbers: tuple[Axes, ...]) -> Shape:
    """The numbers of `f(2, 3)` or of `f((2, 3))`."""
    return shapes.as_shape(numbers[0] if len(numbers) == 1 else numbers)


def view(input: T, *shape: Axes) -> T:
    """The same entries in a new shape, in which one length may be -1."""
    return cast(T, shapes.reshape(input, unpacked(shape)))


def view_as(input: T, other: Tensor) -> T:
    """The same entries in the shape of `other`."""
    return cast(T, shapes.reshape(input, shape_of(other)))


def expand(input: T, *sizes: Axes) -> T:
    """The tensor repeated along new axes and axes of length 1. A length of -1 keeps the axis."""
    wanted = unpacked(sizes)
    have = (-1,) * (len(wanted) - input.ndim) + tuple(input.shape)
    if len(wanted) < input.ndim:
        raise OpError(f"cannot expand the shape {input.shape} to {wanted}, which has fewer axes")
    lengths = [m if n == -1 else n for n, m in zip(wanted, have, strict=True)]
    return cast(T, shapes.broadcast_to(input, lengths))


def expand_as(input: T, other: Tensor) -> T:
    """The tensor repeated to the shape of `other`."""
    return cast(T, shapes.broadcast_to(input, shape_of(other)))


def unsqueeze(input: T, dim: int) -> T:
    """`input` with a new axis of length 1 at `dim`."""
    return cast(T, shapes.expand_dims(input, dim))


def squeeze(input: T, dim: Axes | None = None) -> T:
    """`input` without those of the axes `dim` whose length is 1."""
    shape = shape_of(input)
    if dim is None or not shape:
        return cast(T, shapes.squeeze(input))
    return cast(T, shapes.squeeze(input, tuple(i for i in shapes.as_shape(dim) if shape[i] == 1)))


def flatten(input: T, start_dim: int = 0, end_dim: int = -1) -> T:
    """`input` with the axes from `start_dim` to `end_dim` merged into one."""
    shape = shape_of(input) or (1,)
    first, last = (normalize_axis_index(i, len(shape)) for i in (start_dim, end_dim))
    if first > last:
        raise OpError(f"start_dim={start_dim} comes after end_dim={end_dim}")
    merged = math.prod(shape[first : last + 1])
    return cast(T, shapes.reshape(input, (*shape[:first], merged, *shape[last + 1 :])))


def unflatten(input: T, dim: int, sizes: Sequence[int]) -> T:
    """`input` with the axis `dim` spread over axes of the given `sizes`."""
    shape = shape_of(input)
    dim = normalize_axis_index(dim, len(shape))
    return cast(T, shapes.reshape(input, (*shape[:dim], *sizes, *shape[dim + 1 :])))


def permute(input: T, *order: Axes, dims: Sequence[int] | None = None) -> T:
    """`input` with its axes in the given order, which may also be passed as `dims`."""
    return cast(T, shapes.transpose(input, unpacked(order) if dims is None else dims))


def movedim(input: T, source: Axes, destination: Axes) -> T:
    """`input` with the axes `source` moved to `destination`."""
    return cast(T, shapes.moveaxis(input, source, destination))


def t(input: T) -> T:
    """The transpose of a matrix. A vector stays as it is."""
    if len(shape_of(input)) > 2:
        raise OpError(f"t() takes at most two axes, got the shape {shape_of(input)}")
    return cast(T, shapes.transpose(input))


def fliplr(input: T) -> T:
    """A copy with the columns in reverse order."""
    return cast(T, shapes.copy_if_node(arrange.flip(input, 1)))


def flipud(input: T) -> T:
    """A copy with the rows in reverse order."""
    return cast(T, shapes.copy_if_node(arrange.flip(input, 0)))


def diag_embed(input: T) -> T:
    """A diagonal matrix for each vector on the last axis of `input`."""
    zero = np.zeros((), input.dtype)
    return cast(T, elementwise.where(np.eye(input.shape[-1], dtype=bool), input[..., None], zero))


def repeat_interleave(input: T, repeats: int | Tensor, dim: int | None = None) -> T:
    """Each entry of `input` along `dim`, or of the flattened tensor, `repeats` times."""
    return cast(T, arrange.repeat(input, repeats, dim))


def _along(input: T, dim: int, key: Index) -> T:
    return cast(T, arrange.index_along(input, normalize_axis_index(dim, input.ndim), key))


def select(input: T, dim: int, index: int) -> T:
    """`input` at the position `index` of the axis `dim`."""
    return cast(T, input[*[slice(None)] * normalize_axis_index(dim, input.ndim), index])


def narrow(input: T, dim: int, start: int, length: int) -> T:
    """The `length` entries of `input` from `start` on, along `dim`."""
    n = shape_of(input)[dim]
    first = start + n if start < 0 else start
    if not 0 <= first <= first + length <= n:
        raise OpError(f"an axis of length {n} has no {length} entries from {start} on")
    return _along(input, dim, slice(first, first + length))


def split(input: T, split_size_or_sections: Axes, dim: int = 0) -> tuple[T, ...]:
    """Parts of one length along `dim`, of which the last may be shorter, or of several lengths."""
    n, lengths = shape_of(input)[dim], shapes.as_shape(split_size_or_sections)
    if not np.ndim(split_size_or_sections):
        (length,) = lengths
        if length < 1:
            raise OpError(f"the length of a part must be at least 1, got {length}")
        lengths = tuple(min(length, n - start) for start in range(0, n, length)) or (0,)
    if sum(lengths) != n:
        raise OpError(f"the lengths {list(lengths)} do not add up to {n}")
    starts = accumulate(lengths, initial=0)
    return tuple(narrow(input, dim, i, length) for length, i in zip(lengths, starts, strict=False))


def chunk(input: T, chunks: int, dim: int = 0) -> tuple[T, ...]:
    """At most `chunks` parts of `input` along `dim`, all but the last of one length."""
    if chunks < 1:
        raise OpError(f"chunks must be at least 1, got {chunks}")
    return split(input, max(1, math.ceil(shape_of(input)[dim] / chunks)), dim)


def tensor_split(input: T, indices_or_sections: Axes, dim: int = 0) -> tuple[T, ...]:
    """`input` cut along `dim`, at the places or into the number of parts `indices_or_sections`."""
    return tuple(arrange.array_split(input, indices_or_sections, dim))


def unbind(input: T, dim: int = 0) -> tuple[T, ...]:
    """The slices of `input` along `dim`."""
    return tuple(select(input, dim, i) for i in range(shape_of(input)[dim]))


def unfold(input: T, dimension: int, size: int, step: int) -> T:
    """The windows of length `size` that start at every `step`th entry, along a new last axis."""
    axis = normalize_axis_index(dimension, input.ndim)
    if not 0 < size <= input.shape[axis]:
        raise OpError(f"an axis of length {input.shape[axis]} has no window of size {size}")
    starts = np.arange(0, input.shape[axis] - size + 1, step)
    return cast(
        T, shapes.moveaxis(_along(input, axis, starts[:, None] + np.arange(size)), axis + 1, -1)
    )


def checked_index(index: ArrayLike, length: int) -> Any:
    """`index` as a tensor or an array. Unlike NumPy's indices, PyTorch's cannot be negative."""
    positions = operand(index)
    if positions.dtype.kind not in "iu":
        raise TypeError(f"an index must hold integers, got {positions.dtype}: use .long()")
    message = f"the index {{}} is not between 0 and {length - 1}"
    logic.require_within(positions, 0, length - 1, message)
    return positions


def slices_key(input: Tensor, dim: int, index: ArrayLike) -> tuple[Any, ...]:
    """The NumPy key of the slices at the positions `index` of the axis `dim`."""
    before = [slice(None)] * normalize_axis_index(dim, input.ndim)
    return *before, checked_index(index, input.shape[dim]).reshape(-1)


def index_select(input: T, dim: int, index: ArrayLike) -> T:
    """The slices of `input` at the positions `index` of the axis `dim`."""
    return cast(T, input[slices_key(input, dim, index)])


def index_add(input: T, dim: int, index: ArrayLike, source: Tensor, *, alpha: float = 1) -> T:
    """`input` with `alpha` times the slices of `source` added at the positions `index` of `dim`."""
    return cast(T, input.at[slices_key(input, dim, index)].add(source * alpha))


def gather_key(input: Tensor, dim: int, index: ArrayLike) -> tuple[Any, ...]:
    """The NumPy key of `gather` and `scatter`. Unlike NumPy's, their index does not broadcast."""
    dim = normalize_axis_index(dim, input.ndim)
    positions = checked_index(index, input.shape[dim])
    if max(positions.ndim, 1) != input.ndim:
        raise OpError(f"an index of shape {positions.shape} does not fit shape {input.shape}")
    grid = np.indices(positions.shape, sparse=True)
    return *grid[:dim], positions, *grid[dim + 1 :]


def gather(input: T, dim: int, index: ArrayLike) -> T:
    """From each line of `input` along `dim`, the entries that the same line of `index` names."""
    return cast(T, input[gather_key(input, dim, index)])


def take_along_dim(input: T, indices: Tensor, dim: int | None = None) -> T:
    """From each line of `input` along `dim`, the entries that the same line of `indices` names."""
    return cast(
        T, arrange.take_along_axis(input, indices.reshape(-1) if dim is None else indices, dim)
    )


def _cut_to(src: Any, index: ArrayLike) -> Any:
    """`scatter` reads only the part of its source that lies under the index."""
    return src[*map(slice, shape_of(index))] if shape_of(src) else src


def scatter(
    input: T,
    dim: int,
    index: ArrayLike,
    src: Tensor | float | None = None,
    *,
    value: float | None = None,
) -> T:
    """`input` with `src`, or the number `value`, in the places that `gather` would read."""
    if (src is None) == (value is None):
        raise TypeError("scatter takes either `src` or `value`")
    entries = _cut_to(value if src is None else src, index)
    return cast(T, input.at[gather_key(input, dim, index)].set(entries))


def scatter_add(input: T, dim: int, index: ArrayLike, src: Tensor) -> T:
    """`input` with `src` added in the places that `gather` would read."""
    return cast(T, input.at[gather_key(input, dim, index)].add(_cut_to(src, index)))


def checked_mask(mask: ArrayLike) -> Any:
    """`mask` as a tensor or an array of booleans."""
    truth = operand(mask)
    if truth.dtype != np.bool_:
        raise TypeError(f"a mask must hold booleans, got {truth.dtype}: write mask == 0 or such")
    return truth


def masked_fill(input: T, mask: ArrayLike, value: Tensor | float) -> T:
    """`input` with `value` wherever `mask` is True."""
    if input.dtype.kind != "f" and isinstance(value, int | float):
        value = input.dtype.type(value)  # which refuses an infinity
    return cast(T, shapes.astype(elementwise.where(checked_mask(mask), value, input), input.dtype))


def masked_select(input: T, mask: ArrayLike) -> T:
    """A vector of the entries of `input` at which `mask` is True."""
    shape = np.broadcast_shapes(shape_of(input), shape_of(mask))
    return cast(
        T, shapes.broadcast_to(input, shape)[shapes.broadcast_to(checked_mask(mask), shape)]
    )


def argwhere(input: T) -> T:
    """The positions of the entries that are not 0, a row for each."""
    return constant_like(input, np.argwhere(input))


@overload
def nonzero(input: T, *, as_tuple: Literal[False] = False) -> T: ...
@overload
def nonzero(input: T, *, as_tuple: Literal[True]) -> tuple[T, ...]: ...
@overload
def nonzero(input: T, *, as_tuple: bool) -> T | tuple[T, ...]: ...
def nonzero(input: T, *, as_tuple: bool = False) -> T | tuple[T, ...]:
    """The positions of the entries that are not 0: a row for each, or `as_tuple` of the columns."""
    if not as_tuple:
        return argwhere(input)
    return tuple(constant_like(input, x) for x in np.nonzero(arrange.atleast_1d(input)))
