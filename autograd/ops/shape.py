"""Ops that move entries without changing them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, TypeGuard, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.op import Elementwise, Op, Primitive, ViewPrimitive
from autograd.modes import local
from autograd.ops.batching import align_batch_axes, along_axes
from autograd.ops.operands import (
    Numeric,
    Operand,
    Shape,
    dtype_of,
    is_complex,
    node_in,
    shape_of,
    stack_if_list,
)
from autograd.ops.persistent import lazy_view

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "astype", "broadcast_to", "concatenate", "expand_dims", "moveaxis", "ravel", "reshape",
    "squeeze", "stack", "swapaxes", "transpose",
]  # fmt: skip

Axes = int | Sequence[int]
_ZEROS = bytes(16)  # one entry of any dtype


def as_shape(shape: Numeric) -> Shape:
    """A shape given as one length or as a sequence of them."""
    lengths = shape if isinstance(shape, (tuple, list)) or np.ndim(shape) else (shape,)
    return tuple(map(operator.index, lengths))


def holds_node(x: object) -> bool:
    """Whether `x` is a node, or a nested list with one in it."""
    return node_in(x) is not None


def operand(x: ArrayLike) -> Tensor:
    """`x` as a node or an array. Nested lists of nodes are stacked, so they keep their graph."""
    data: object = stack_if_list(x)
    return cast("Tensor", data if isinstance(data, Operand) else np.asanyarray(data))


def sum_to(x: Numeric, shape: Shape) -> Numeric:
    """Undo broadcasting: add up the copies of each entry of an array of the given shape."""
    have = shape_of(x)
    if have == shape:
        return x
    if have[1:] == shape:  # the common case: a bias
        return np.add.reduce(x, 0) if type(x) is np.ndarray else x.sum((0,))
    added = len(have) - len(shape)
    axis = tuple(i for i, n in enumerate(have) if i < added or n != shape[i - added])
    return reshape(x.sum(axis), shape)


def _concatenate_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], axis: int
) -> list[Numeric]:
    edges = [0, *accumulate(shape_of(x)[axis] for x in inputs)]
    before = (slice(None),) * axis
    return [g[*before, edges[i] : edges[i + 1]] if need else None for i, need in enumerate(needed)]


def _stack_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], axis: int
) -> list[Numeric]:
    return [g[*(slice(None),) * axis, i] if need else None for i, need in enumerate(needed)]


def _broadcast(x: Numeric, shape: Shape) -> Numeric:
    x = np.asarray(x)
    if x.ndim == 0 and math.prod(shape) <= 1024:  # filling a small array beats making a view
        out = np.empty(shape, x.dtype)
        out.fill(x)
        return out
    return np.broadcast_to(x, shape)


def _astype(x: Numeric, dtype: np.dtype[Any]) -> Numeric:
    x = np.asarray(x)
    if x.dtype.kind == "c" and np.dtype(dtype).kind not in "cb":
        raise TypeError(
            f"complex numbers would lose their imaginary part as {dtype}: use .real or abs() first"
        )
    return x.astype(dtype)


def _resolved(examples: Numeric, shape: Shape) -> Shape:
    """The new shape of one example, without a -1, which an empty batch could not fill in."""
    return np.broadcast_to(False, examples.shape[1:]).reshape(shape).shape if -1 in shape else shape


reshape_p = ViewPrimitive(
    "reshape",
    lambda x, shape: lazy_view(x, lambda x: np.asarray(x).reshape(shape)),
    lambda g, out, x, shape: reshape(g, shape_of(x)),
    batch=lambda op, xs, mapped, size, shape: op(*xs, shape=(size, *_resolved(xs[0], shape))),
)
transpose_p: Op = ViewPrimitive(
    "transpose",
    lambda x, axes: lazy_view(x, lambda x: np.asarray(x).transpose(axes)),
    lambda g, out, x, axes: transpose_p(g, axes=tuple(map(axes.index, range(len(axes))))),
    batch=lambda op, xs, mapped, size, axes: op(*xs, axes=(0, *(i + 1 for i in axes))),
)
broadcast_to_p = ViewPrimitive(
    "broadcast_to",
    _broadcast,
    lambda g, out, x, shape: sum_to(g, shape_of(x)),
    batch=lambda op, xs, mapped, size, shape: op(
        *align_batch_axes(xs, mapped, len(shape)), shape=(size, *shape)
    ),
)
astype_p = Elementwise("astype", _astype, lambda g, out, x, dtype: g)
concatenate_p = Primitive(
    "concatenate",
    lambda *xs, axis: np.concatenate(xs, axis),
    vjp=_concatenate_vjp,
    batch=along_axes,
)
stack_p = Primitive("stack", lambda *xs, axis: np.stack(xs, axis), vjp=_stack_vjp, batch=along_axes)


def _is_its_own_result(x: ArrayLike) -> TypeGuard[Tensor]:
    """Whether a no-op can return `x` itself. Under `no_grad`, the result must be untracked."""
    if not isinstance(x, Operand):
        return hasattr(x, "shape")
    modes = local.modes
    return modes.tracking or modes.sweeping or not x.requires_grad


def copy_if_node(x: ArrayLike, order: Literal["C", "K"] = "C") -> Tensor:
    """A copy of a node, where NumPy's function copies but the ops behind ours give a view."""
    x = cast("Tensor", x)
    if not isinstance(x, Operand):
        return x
    return x.copy(order) if x.shape else x.copy()


def reshape(x: ArrayLike, shape: Axes, order: str = "C") -> Tensor:
    """The same entries in a new shape, in which one length may be -1.

    Args:
        shape: the lengths of the result's axes.
        order: "C" runs through the last axis fastest, and "F" through the first.
    """
    shape = as_shape(shape)
    if order == "F":
        return transpose(reshape(transpose(x), shape[::-1]))
    if order != "C":
        raise ValueError(f"order must be 'C' or 'F', got {order!r}")
    return x if _is_its_own_result(x) and x.shape == shape else reshape_p(x, shape=shape)


def ravel(x: ArrayLike, order: str = "C") -> Tensor:
    """The entries as a vector; by default, last axis fastest.

    Args:
        order: "C" runs through the last axis fastest, and "F" through the first.
    """
    flat = reshape(x, -1, order)
    return copy_if_node(flat) if isinstance(flat, Operand) and not flat._is_contiguous() else flat


def transpose(x: ArrayLike, axes: Axes | None = None) -> Tensor:
    """Reorder the axes; by default, reverse them.

    Args:
        axes: the old position of each axis, in the new order.
    """
    ndim = len(shape_of(x))
    order = tuple(range(ndim))[::-1] if axes is None else normalize_axis_tuple(as_shape(axes), ndim)
    return transpose_p(x, axes=order)


def swapaxes(x: ArrayLike, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes.

    Args:
        axis1: the first of the two axes.
        axis2: the second of the two axes.
    """
    order = list(range(len(shape_of(x))))
    i, j = normalize_axis_index(axis1, len(order)), normalize_axis_index(axis2, len(order))
    order[i], order[j] = j, i
    return transpose_p(x, axes=tuple(order))


def shape_only(x: Numeric, dtype: DTypeLike = bool) -> Numeric:
    """An array with the shape of `x` and no memory, on which NumPy can work out a new shape."""
    shape = shape_of(x)
    return np.ndarray(shape, dtype, _ZEROS, strides=(0,) * len(shape))


def moveaxis(x: ArrayLike, source: Axes, destination: Axes) -> Tensor:
    """Move axes to new positions; the others keep their order.

    Args:
        source: the axes to move.
        destination: their new positions.
    """
    ndim = len(shape_of(x))
    moved, places = normalize_axis_tuple(source, ndim), normalize_axis_tuple(destination, ndim)
    if len(moved) != len(places):
        raise ValueError(f"cannot move the axes {source} to the positions {destination}")
    others = (i for i in range(ndim) if i not in moved)
    order = [moved[places.index(i)] if i in places else next(others) for i in range(ndim)]
    return transpose_p(x, axes=tuple(order))


def expand_dims(x: ArrayLike, axis: Axes) -> Tensor:
    """Insert axes of length 1.

    Args:
        axis: the position of the new axis in the result.
    """
    return reshape(x, np.expand_dims(shape_only(x), as_shape(axis)).shape)


def squeeze(x: ArrayLike, axis: int | tuple[int, ...] | None = None) -> Tensor:
    """Remove axes of length 1.

    Args:
        axis: the axis to remove, or a tuple of axes. None is all of length 1.
    """
    return reshape(x, np.squeeze(shape_only(x), axis).shape)


def broadcast_to(x: ArrayLike, shape: Axes) -> Tensor:
    """Repeat `x` along new axes and axes of length 1.

    Args:
        shape: the lengths of the result's axes.
    """
    shape = as_shape(shape)
    return x if _is_its_own_result(x) and x.shape == shape else broadcast_to_p(x, shape=shape)


def astype(x: ArrayLike, dtype: DTypeLike) -> Tensor:
    """`x` in another dtype. The gradient passes between float and complex dtypes only.

    Args:
        dtype: the new type of the entries, such as `np.float32`.
    """
    dtype = np.dtype(dtype)
    return x if _is_its_own_result(x) and dtype_of(x) == dtype else astype_p(x, dtype=dtype)


def operands_to_join(arrays: Iterable[Numeric]) -> list[ArrayLike]:
    """Arrays that are to be joined. Numbers among them take the float dtype of the others."""
    arrays = [operand(x) if isinstance(x, list | tuple) else x for x in arrays]
    if not arrays:
        raise ValueError("need at least one array to join")
    dtypes = {dtype_of(x) for x in arrays if not np.isscalar(x)}
    if len(dtypes) == 1 and (dtype := dtypes.pop()).kind in "fc" and dtype != np.float64:
        typed = {False: dtype, True: np.result_type(dtype, 1j)}
        return [np.asarray(x, typed[is_complex(x)]) if np.isscalar(x) else x for x in arrays]
    return arrays


def concatenate(arrays: Iterable[ArrayLike], axis: int | None = 0) -> Tensor:
    """Join arrays along an axis that they have.

    Args:
        arrays: a list of Tensors, Values or arrays.
        axis: the axis to work along.
    """
    arrays = operands_to_join(arrays)
    if axis is None:
        arrays, axis = [ravel(x) for x in arrays], 0
    return concatenate_p(*arrays, axis=normalize_axis_index(axis, len(shape_of(arrays[0]))))


def stack(arrays: Iterable[ArrayLike], axis: int = 0) -> Tensor:
    """Join arrays of one shape along a new axis. This is how Values become a Tensor.

    Args:
        arrays: a list of Tensors, Values or arrays.
        axis: the position of the new axis in the result.

    >>> from autograd import Value
    >>> stack([Value(1.0), Value(2.0)]).shape
    (2,)
    """
    arrays = operands_to_join(arrays)
    return stack_p(*arrays, axis=normalize_axis_index(axis, len(shape_of(arrays[0])) + 1))
