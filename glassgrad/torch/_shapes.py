"""PyTorch's functions that join, arrange and place entries, beyond those of every Tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.memory.layout import Layout
from autograd.methods import torch_shapes as shared
from autograd.methods.torch_shapes import checked_mask, slices_key, unpacked
from autograd.ops import arrange
from autograd.ops import shape as shapes
from autograd.ops.shape import Axes, copy_if_node
from glassgrad.torch import _dtypes
from glassgrad.torch._arguments import numpy_keywords
from glassgrad.torch._dtypes import Size
from glassgrad.torch._promotion import result_type

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "block_diag", "broadcast_shapes", "broadcast_tensors",
    "broadcast_to", "cartesian_prod", "cat", "clone", "column_stack", "diag", "diagflat",
    "diagonal", "dstack", "flip", "hstack", "index_copy", "index_fill", "index_put",
    "masked_scatter", "meshgrid", "ravel", "reshape", "roll", "rot90", "scatter_reduce", "squeeze",
    "stack", "take", "tile", "transpose", "tril", "triu", "unravel_index", "vstack",
]  # fmt: skip


def in_row_order(result: Tensor) -> Tensor:
    """Have a new tensor count as contiguous, so that reshaping it gives a view, as in PyTorch.

    NumPy's indexing and joining may give an array in another order. Views are left as they are.
    """
    data = result._data
    if result._view is None and type(data) is np.ndarray and not data.flags.c_contiguous:
        result._layout = Layout(np.broadcast_to(0, data.shape))  # no strides mean row order
    return result


# Joining


@numpy_keywords
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """`tensors` joined along the axis `dim`. Empty vectors are passed over."""
    parts = [x for x in tensors if x.shape != (0,)] or tensors
    joined = in_row_order(cast("Tensor", shapes.concatenate(parts, dim)))
    return cast(
        "Tensor",
        joined if len(parts) == len(tensors) else shapes.astype(joined, result_type(tensors)),
    )


@numpy_keywords
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """`tensors`, which have one shape, joined along a new axis `dim`."""
    return in_row_order(cast("Tensor", shapes.stack(tensors, dim)))


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Vectors end to end, and larger tensors side by side."""
    return cast("Tensor", arrange.hstack(tensors))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """`tensors` one below the other. A vector is a row."""
    return cast("Tensor", arrange.vstack(tensors))


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """`tensors` joined along the third axis."""
    return cast("Tensor", shapes.concatenate(map(arrange.atleast_3d, tensors), 2))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """`tensors` side by side. A vector is a column."""
    return cast("Tensor", arrange.column_stack(tensors))


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with `tensors` along its diagonal, and zeros elsewhere."""
    blocks = [arrange.atleast_2d(x) for x in tensors]
    total, rows, before = sum(x.shape[1] for x in blocks), [], 0
    for x in blocks:
        rows.append(arrange.pad(x, [(0, 0), (before, total - before - x.shape[1])]))
        before += x.shape[1]
    return cast("Tensor", arrange.vstack(rows))


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str = "ij") -> tuple[Tensor, ...]:
    """For each vector, its coordinate at every point of their grid. `indexing` is "ij" or "xy"."""
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    return tuple(np.meshgrid(*vectors, indexing=indexing))  # type: ignore[call-overload]


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every way to take one entry from each vector, a row for each."""
    if len(tensors) == 1:
        return tensors[0]
    return stack([ravel(x) for x in meshgrid(*tensors)], 1)


# Other shapes for the same entries


def reshape(input: Tensor, *lengths: Axes, shape: Sequence[int] | None = None) -> Tensor:
    """The same entries in a new shape, in which one length may be -1."""
    # Unlike the engine's `reshape`, this gives another tensor also if the shape stays.
    return shapes.reshape_p(input, shape=unpacked(lengths if shape is None else (shape,)))


def view(input: Tensor, *shape: Axes) -> Tensor:
    """`reshape` that always shares the entries, also where PyTorch refuses for their strides."""
    result = reshape(input, *shape)
    if result._view is None:
        input._link(result, _reshaped, {"shape": tuple(result.shape)}, True)
    return result


def _reshaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The engine would not link a result of `reshape_p` itself, where NumPy's is a copy."""
    return shapes.reshape_p(x, shape=shape)


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of length `size` at every `step`th entry, along a new last axis."""
    windows = {"dimension": dimension, "size": size, "step": step}
    return cast("Tensor", arrange.as_view(shared.unfold, input, writable=True, **windows))


def ravel(input: Tensor) -> Tensor:
    """The entries as a vector."""
    return cast("Tensor", shapes.ravel(input))


@numpy_keywords
def squeeze(input: Tensor, dim: Axes | None = None, *more: int) -> Tensor:
    """`input` without those of the axes `dim` whose length is 1."""
    return shared.squeeze(input, (*shapes.as_shape(dim), *more) if more else dim)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """`input` with two axes exchanged."""
    return cast("Tensor", shapes.swapaxes(input, dim0, dim1))


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`input` repeated to the shape `size`."""
    return shared.expand(input, size)


def broadcast_shapes(*sizes: Axes) -> Size:
    """The shape to which all these broadcast."""
    return Size(np.broadcast_shapes(*sizes))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """`tensors`, each repeated to the shape to which all broadcast."""
    size = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(broadcast_to(x, size) for x in tensors)


def atleast_1d(input: Tensor) -> Tensor:
    """`input` with at least one axis."""
    return cast("Tensor", arrange.atleast_1d(input))


def atleast_2d(input: Tensor) -> Tensor:
    """`input` with at least two axes. A vector becomes a row."""
    return cast("Tensor", arrange.atleast_2d(input))


def atleast_3d(input: Tensor) -> Tensor:
    """`input` with at least three axes."""
    return cast("Tensor", arrange.atleast_3d(input))


# Copies in another order


def clone(input: Tensor, *, memory_format: _dtypes.memory_format | None = None) -> Tensor:
    """A copy of `input`, through which the gradient flows."""
    keeps_layout = memory_format in (None, _dtypes.preserve_format)
    return cast("Tensor", copy_if_node(input, "K" if keeps_layout else "C"))


def tile(input: Tensor, *counts: Axes, dims: Sequence[int] | None = None) -> Tensor:
    """Whole copies of `input`, so many along each axis."""
    return cast("Tensor", arrange.tile(input, unpacked(counts) if dims is None else dims))


def flip(input: Tensor, *axes: Axes, dims: Sequence[int] | None = None) -> Tensor:
    """A copy in reverse order along the axes `dims`."""
    return cast(
        "Tensor", copy_if_node(arrange.flip(input, unpacked(axes) if dims is None else dims))
    )


def roll(input: Tensor, shifts: Axes, dims: Axes | None = None) -> Tensor:
    """`input` shifted along `dims`. The entries that fall off the end come back at the start."""
    return cast("Tensor", arrange.roll(input, shifts, dims))


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """`input` turned `k` quarters, from the first of `dims` towards the second."""
    return cast("Tensor", copy_if_node(np.rot90(input, k, (dims[0], dims[1]))))


# Diagonals and triangles


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the entries input[i, i + offset] of two axes, as the last axis."""
    place = {"offset": offset, "axis1": dim1, "axis2": dim2}
    return cast("Tensor", arrange.as_view(arrange.diagonal_entries, input, writable=True, **place))


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy of a matrix's diagonal, or a matrix with the given vector on its diagonal."""
    return cast("Tensor", copy_if_node(arrange.diag(input, diagonal)))


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix with all entries of `input` on a diagonal."""
    return diag(ravel(input), offset)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """`input` with zeros above a diagonal."""
    return cast("Tensor", arrange.tril(input, diagonal))


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """`input` with zeros below a diagonal."""
    return cast("Tensor", arrange.triu(input, diagonal))


# Picking and placing


def take(input: Tensor, index: Tensor) -> Tensor:
    """The entries at the positions `index` of the flattened tensor."""
    return cast("Tensor", arrange.take(input, index))


def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Tensor:
    """`input` with `value` in the slices at the positions `index` of the axis `dim`."""
    return cast("Tensor", input.at[slices_key(input, dim, index)].set(value))


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`input` with the slices of `source` at the positions `index` of the axis `dim`."""
    return cast("Tensor", input.at[slices_key(input, dim, index)].set(source))


def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`input` with `values` at `input[indices]`, or if `accumulate` added there."""
    place = input.at[tuple(indices)]
    return cast("Tensor", place.add(values) if accumulate else place.set(values))


def masked_scatter(input: Tensor, mask: ArrayLike, source: Tensor) -> Tensor:
    """`input` with the first entries of `source`, in order, wherever `mask` is True."""
    where = shapes.broadcast_to(checked_mask(mask), input.shape)
    return cast("Tensor", input.at[where].set(ravel(source)[: int(where.sum())]))


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter_add`, where `reduce` is "sum" or "mean". `include_self` counts the old entry too."""
    if reduce not in ("sum", "mean"):
        raise NotImplementedError(f"scatter_reduce has 'sum' and 'mean' here, not {reduce!r}")
    start = input if include_self else shared.scatter(input, dim, index, 0)
    total = shared.scatter_add(start, dim, index, src)
    if reduce == "sum":
        return total
    counts = shared.scatter_add(input.new_zeros(input.shape), dim, index, src.new_ones(src.shape))
    counts = counts + 1 if include_self else counts.clamp(min=1)
    return total / counts if input.is_floating_point() else total // counts


def unravel_index(indices: Tensor, shape: Sequence[int]) -> tuple[Tensor, ...]:
    """For positions in a flattened tensor of this `shape`, the position along each axis."""
    return tuple(indices // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape))
