"""The methods that rearrange entries. Values have them too, as NumPy's scalars do.

A call that NumPy takes has NumPy's meaning. One that only PyTorch takes, such as any call with
`dim=`, has PyTorch's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd.methods import torch_reductions, torch_shapes
from autograd.methods.reductions import N, either
from autograd.methods.torch_shapes import unpacked
from autograd.ops import arrange, elementwise, products
from autograd.ops import shape as shapes
from autograd.ops.operands import NO_OPTIONS, Shape, shape_of
from autograd.ops.shape import Axes
from autograd.support.site import GraphWarning, warn

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor
    from autograd.methods.node import NodeMethods


def _only_pytorch_repeats(shape: tuple[int, ...], numbers: Sequence[Any]) -> bool:
    """Whether NumPy's `repeat(repeats, axis)` would refuse these numbers, and PyTorch's not."""
    if len(numbers) == 1:
        counts = numbers[0]
        is_list = isinstance(counts, tuple | list)
        return is_list and 1 < len(counts) != np.prod(shape) and len(counts) >= len(shape)
    if not all(isinstance(n, int | np.integer) for n in numbers) or len(numbers) < len(shape):
        return False
    return len(numbers) > 2 or numbers[1] >= max(len(shape), 1)


def reshape(self: N, *shape: Axes, order: str = "C") -> N:
    """The same entries in a new shape, in which one length may be -1.

    >>> from autograd import arange
    >>> arange(6).reshape(2, -1).shape
    (2, 3)
    """
    return cast(N, shapes.reshape(self, unpacked(shape), order))


def transpose(self: N, *axes: Any, dim0: int | None = None, dim1: int | None = None) -> N:
    """Reorder the axes as NumPy does; by default, reverse them.

    Two axes out of more are exchanged, as in PyTorch, and so are `dim0` and `dim1`.
    """
    if dim0 is not None or dim1 is not None:
        return cast(
            N, shapes.swapaxes(self, *axes, *(dim for dim in (dim0, dim1) if dim is not None))
        )
    if len(axes) == 2 and len(shape_of(self)) != 2:
        return cast(N, shapes.swapaxes(self, *axes))
    # NumPy's own integers come from a computed order, and not from a habit of PyTorch's.
    if len(axes) == 2 and type(axes[0]) is int and axes[0] in (0, -2) and axes[1] in (1, -1):
        warn(
            f"transpose{axes} leaves a matrix as it is, since NumPy takes the arguments for "
            f"the new order of the axes. To exchange them, write .T or .swapaxes{axes}.",
            GraphWarning,
        )
    whole = len(axes) == 1 and (axes[0] is None or isinstance(axes[0], Iterable))
    return cast(N, shapes.transpose(self, axes[0] if whole else axes or None))


def copy(self: N) -> N:
    """A node of its own with the same data; the gradient flows through."""
    return self._apply(elementwise.identity, (self,), NO_OPTIONS)


def astype(self: N, dtype: DTypeLike, *, copy: bool = True) -> N:
    """The data in another dtype. The gradient passes between float dtypes only."""
    result = shapes.astype(self, dtype)
    return cast(N, shapes.copy_if_node(self, "K") if copy and result is self else result)


def flatten(
    self: N, order: str | int = "C", end_dim: int = -1, *, start_dim: int | None = None
) -> N:
    """A copy of the entries as a vector. PyTorch's `flatten(1)` merges the axes from 1 on."""
    if isinstance(order, str) and start_dim is None and end_dim == -1:
        return cast(N, shapes.copy_if_node(shapes.ravel(self, order)))
    first = (start_dim or 0) if isinstance(order, str) else order
    return cast(N, torch_shapes.flatten(cast("Tensor", self), first, end_dim))


def squeeze(x: N, axis: int | Shape | None = None, *, dim: int | Shape | None = None) -> N:
    """Remove axes of length 1. PyTorch's `dim=` passes over a longer axis."""
    if dim is None:
        return cast(N, shapes.squeeze(x, axis))
    return cast(N, torch_shapes.squeeze(cast("Tensor", x), either(axis, dim)))


def matmul(self: N, other: ArrayLike) -> N:
    """`self @ other`."""
    return products.matmul(self, other)


def sort(
    self: N, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> N:
    """A sorted copy."""
    return cast(N, arrange.sort(self, axis, kind, stable=stable))


def argsort(
    x: N,
    axis: int | None = -1,
    kind: str | bool | None = None,
    *,
    stable: bool | None = None,
    dim: int | None = None,
    descending: bool = False,
) -> N:
    """The positions that sort the entries. Ties keep their order."""
    axis = either(axis, dim, -1)
    if descending or kind is True:  # the second is PyTorch's t.argsort(0, True)
        return cast(N, torch_reductions.argsort(*arrange.with_axis(x, axis), descending=True))
    return cast(N, arrange.argsort(x, axis, kind or None, stable=stable))


def nonzero(
    self: NodeMethods, *, as_tuple: bool | None = None
) -> tuple[NDArray[np.intp], ...] | tuple[Tensor, ...] | Tensor:
    """The positions of the entries that are not 0, as an array for each axis.

    With PyTorch's `as_tuple=`, they are a tensor for each axis, or one with a row for each.
    """
    node = cast("Tensor", self)
    return np.nonzero(node) if as_tuple is None else torch_shapes.nonzero(node, as_tuple=as_tuple)


def split(
    x: NodeMethods, indices_or_sections: Axes, axis: int = 0, *, dim: int | None = None
) -> Sequence[Tensor]:
    """Cut into a number of equal parts, or at the given positions.

    With PyTorch's `dim=`, the first argument is the length of each part.
    """
    if dim is None:
        return arrange.split(x, indices_or_sections, axis)
    return torch_shapes.split(cast("Tensor", x), indices_or_sections, either(axis, dim, 0))


def repeat(x: N, repeats: ArrayLike, *more: int | None, axis: int | None = None) -> N:
    """Repeat each entry along an axis: `repeat(repeats, axis)`.

    Counts that NumPy would refuse, as in `repeat(2, 1, 1)`, are PyTorch's, and mean `tile`.
    """
    if axis is None and _only_pytorch_repeats(shape_of(x), (repeats, *more)):
        return cast(N, arrange.tile(x, unpacked(cast(Shape, (repeats, *more)))))
    return cast(N, arrange.repeat(x, repeats, *more, *([] if axis is None else [axis])))


def tile(x: N, reps: Axes | None = None, *more: int, dims: Axes | None = None) -> N:
    """Lay whole copies next to each other, `reps[i]` of them along axis i."""
    if (counts := either(reps, dims)) is None:
        raise TypeError("tile needs the number of copies")
    return cast(N, arrange.tile(x, unpacked((counts, *more))))


def flip(x: N, axis: Axes | None = None, *more: int, dims: Axes | None = None) -> N:
    """Reverse the order along the given axes, or along all of them."""
    return cast(N, arrange.flip(x, (cast(int, axis), *more) if more else either(axis, dims)))


def roll(
    x: N,
    shift: Axes | None = None,
    axis: Axes | None = None,
    *,
    shifts: Axes | None = None,
    dims: Axes | None = None,
) -> N:
    """Shift the entries along some axes; those that fall off the end come back at the start."""
    if (steps := either(shift, shifts)) is None:
        raise TypeError("roll needs the number of places to shift by")
    return cast(N, arrange.roll(x, steps, either(axis, dims)))


def diff(
    x: N,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
    *,
    dim: int | None = None,
) -> N:
    """The differences between neighbours along an axis, taken `n` times."""
    return cast(N, arrange.diff(x, n, either(axis, dim, -1), prepend, append))


def diagonal(
    x: N,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    *,
    dim1: int | None = None,
    dim2: int | None = None,
) -> N:
    """The entries x[i, i + offset] of two axes, as the last axis."""
    return cast(N, arrange.diagonal(x, offset, either(axis1, dim1, 0), either(axis2, dim2, 1)))


def diag(x: N, k: int = 0, *, diagonal: int | None = None) -> N:
    """The `k`th diagonal of a matrix, or a matrix with this vector on that diagonal."""
    return cast(N, arrange.diag(x, either(k, diagonal, 0)))


def tril(x: N, k: int = 0, *, diagonal: int | None = None) -> N:
    """The entries with zeros above the `k`th diagonal."""
    return cast(N, arrange.tril(x, either(k, diagonal, 0)))


def triu(x: N, k: int = 0, *, diagonal: int | None = None) -> N:
    """The entries with zeros below the `k`th diagonal."""
    return cast(N, arrange.triu(x, either(k, diagonal, 0)))
