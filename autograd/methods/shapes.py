"""The methods that rearrange entries. Values have them too, as NumPy's scalars do.

A call that NumPy takes has NumPy's meaning. One that only PyTorch takes, such as any call with
`dim=`, has PyTorch's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd.methods import torch_reductions, torch_shapes
from autograd.methods.reductions import either
from autograd.methods.torch_shapes import unpacked
from autograd.ops import arrange, elementwise, products
from autograd.ops import shape as shapes
from autograd.ops.operands import NO_OPTIONS, Operand, Result, shape_of
from autograd.ops.shape import Axes
from autograd.support.site import GraphWarning, warn

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


def _only_pytorch_repeats(shape: tuple[int, ...], numbers: Sequence[object]) -> bool:
    """Whether NumPy's `repeat(repeats, axis)` would refuse these numbers, and PyTorch's not."""
    if len(numbers) == 1:
        counts = numbers[0]
        is_list = isinstance(counts, tuple | list)
        return is_list and 1 < len(counts) != np.prod(shape) and len(counts) >= len(shape)
    if not all(isinstance(n, int | np.integer) for n in numbers) or len(numbers) < len(shape):
        return False
    return len(numbers) > 2 or numbers[1] >= max(len(shape), 1)


def reshape(self: Operand, *shape: Axes, order: str = "C") -> Result:
    """The same entries in a new shape, in which one length may be -1.

    >>> from autograd import arange
    >>> arange(6).reshape(2, -1).shape
    (2, 3)
    """
    return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)


def transpose(
    self: Operand, *axes: Axes | None, dim0: int | None = None, dim1: int | None = None
) -> Result:
    """Reorder the axes as NumPy does; by default, reverse them.

    Two axes out of more are exchanged, as in PyTorch, and so are `dim0` and `dim1`.
    """
    if dim0 is not None or dim1 is not None:
        return shapes.swapaxes(self, *axes, *(dim for dim in (dim0, dim1) if dim is not None))
    if len(axes) == 2 and len(shape_of(self)) != 2:
        return shapes.swapaxes(self, *axes)
    # NumPy's own integers come from a computed order, and not from a habit of PyTorch's.
    if len(axes) == 2 and type(axes[0]) is int and axes[0] in (0, -2) and axes[1] in (1, -1):
        warn(
            f"transpose{axes} leaves a matrix as it is, since NumPy takes the arguments for "
            f"the new order of the axes. To exchange them, write .T or .swapaxes{axes}.",
            GraphWarning,
        )
    whole = len(axes) == 1 and (axes[0] is None or isinstance(axes[0], Iterable))
    return shapes.transpose(self, axes[0] if whole else axes or None)


def copy(self: Operand) -> Result:
    """A node of its own with the same data; the gradient flows through."""
    return self._apply(elementwise.identity, (self,), NO_OPTIONS)


def astype(self: Operand, dtype: DTypeLike, *, copy: bool = True) -> Result:
    """The data in another dtype. The gradient passes between float dtypes only."""
    result = shapes.astype(self, dtype)
    return shapes.copied(self, "K") if copy and result is self else result


def flatten(
    self: Operand, order: str | int = "C", end_dim: int = -1, *, start_dim: int | None = None
) -> Result:
    """A copy of the entries as a vector. PyTorch's `flatten(1)` merges the axes from 1 on."""
    if isinstance(order, str) and start_dim is None and end_dim == -1:
        return shapes.copied(shapes.ravel(self, order))
    first = (start_dim or 0) if isinstance(order, str) else order
    return torch_shapes.flatten(self, first, end_dim)


def squeeze(self: Operand, axis: Axes | None = None, *, dim: Axes | None = None) -> Result:
    """Remove axes of length 1. PyTorch's `dim=` passes over a longer axis."""
    if dim is None:
        return shapes.squeeze(self, axis)
    return torch_shapes.squeeze(self, either(axis, dim))


def matmul(self: Operand, other: ArrayLike) -> Result:
    """`self @ other`."""
    return products.matmul(self, other)


def sort(
    self: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Result:
    """A sorted copy."""
    return arrange.sort(self, axis, kind, stable=stable)


def argsort(
    self: Operand,
    axis: int | None = -1,
    kind: str | bool | None = None,
    *,
    stable: bool | None = None,
    dim: int | None = None,
    descending: bool = False,
) -> Result:
    """The positions that sort the entries. Ties keep their order."""
    axis = either(axis, dim, -1)
    if isinstance(kind, bool):  # PyTorch's t.argsort(0, True)
        kind, descending = None, kind
    if descending:
        return torch_reductions.argsort(self, axis, True)
    return arrange.argsort(self, axis, kind, stable=stable)


def nonzero(
    self: Operand, *, as_tuple: bool | None = None
) -> tuple[NDArray[np.intp], ...] | tuple[Tensor, ...] | Tensor:
    """The positions of the entries that are not 0, as an array for each axis.

    With PyTorch's `as_tuple=`, they are a tensor for each axis, or one with a row for each.
    """
    if as_tuple is None:
        return np.nonzero(self)
    return torch_shapes.nonzero(self, as_tuple=as_tuple)


def split(
    self: Operand, indices_or_sections: Axes, axis: int = 0, *, dim: int | None = None
) -> Sequence[Tensor]:
    """Cut into a number of equal parts, or at the given positions.

    With PyTorch's `dim=`, the first argument is the length of each part.
    """
    if dim is None:
        return arrange.split(self, indices_or_sections, axis)
    return torch_shapes.split(self, indices_or_sections, either(axis, dim, 0))


def repeat(self: Operand, repeats: ArrayLike, *more: int | None, axis: int | None = None) -> Result:
    """Repeat each entry along an axis: `repeat(repeats, axis)`.

    Counts that NumPy would refuse, as in `repeat(2, 1, 1)`, are PyTorch's, and mean `tile`.
    """
    if axis is None and _only_pytorch_repeats(shape_of(self), (repeats, *more)):
        return tile(self, repeats, *more)
    return arrange.repeat(self, repeats, *more, *([] if axis is None else [axis]))


def tile(self: Operand, reps: Axes | None = None, *more: int, dims: Axes | None = None) -> Result:
    """Lay whole copies next to each other, `reps[i]` of them along axis i."""
    return arrange.tile(self, unpacked((either(reps, dims), *more)))


def flip(self: Operand, axis: Axes | None = None, *more: int, dims: Axes | None = None) -> Result:
    """Reverse the order along the given axes, or along all of them."""
    return arrange.flip(self, (axis, *more) if more else either(axis, dims))


def roll(
    self: Operand,
    shift: Axes | None = None,
    axis: Axes | None = None,
    *,
    shifts: Axes | None = None,
    dims: Axes | None = None,
) -> Result:
    """Shift the entries along some axes; those that fall off the end come back at the start."""
    return arrange.roll(self, either(shift, shifts), either(axis, dims))


def diff(
    self: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
    *,
    dim: int | None = None,
) -> Result:
    """The differences between neighbours along an axis, taken `n` times."""
    return arrange.diff(self, n, either(axis, dim, -1), prepend, append)


def diagonal(
    self: Operand,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    *,
    dim1: int | None = None,
    dim2: int | None = None,
) -> Result:
    """The entries x[i, i + offset] of two axes, as the last axis."""
    return arrange.diagonal(self, offset, either(axis1, dim1, 0), either(axis2, dim2, 1))


def diag(self: Operand, k: int = 0, *, diagonal: int | None = None) -> Result:
    """The `k`th diagonal of a matrix, or a matrix with this vector on that diagonal."""
    return arrange.diag(self, either(k, diagonal, 0))


def tril(self: Operand, k: int = 0, *, diagonal: int | None = None) -> Result:
    """The entries with zeros above the `k`th diagonal."""
    return arrange.tril(self, either(k, diagonal, 0))


def triu(self: Operand, k: int = 0, *, diagonal: int | None = None) -> Result:
    """The entries with zeros below the `k`th diagonal."""
    return arrange.triu(self, either(k, diagonal, 0))
