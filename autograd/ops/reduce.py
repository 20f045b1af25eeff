"""Ops that combine the entries along some axes. Their `axis` option is always a tuple."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.op import Op, Primitive
from autograd.ops.batching import Mapped, along_axes
from autograd.ops.elementwise import add, as_inexact, exp, gate, maximum, minimum, select
from autograd.ops.logic import as_mask, isnan
from autograd.ops.operands import Numeric, Operand, Shape, dtype_of, quiet, shape_of
from autograd.ops.shape import Axes, astype, broadcast_to, holds_node, operand, reshape

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "all", "any", "argmax", "argmin", "log_softmax", "logsumexp", "max", "mean", "min", "softmax",
    "sum",
]  # fmt: skip


def axes_of(x: Numeric, axis: Axes | None) -> Shape:
    """NumPy's `axis` argument as a sorted tuple of axes of `x`."""
    ndim = len(shape_of(x))
    if axis is None or (not ndim and axis in (0, -1)):  # NumPy lets a number pass for a vector
        return tuple(range(ndim))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    if isinstance(axis, float | Operand) and dtype_of(axis).kind == "f":
        raise TypeError(
            "an axis is a whole number, but this one holds floats. To compare two arrays, use "
            "maximum or minimum in place of max or min."
        )
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


def count(x: Numeric, axis: Shape) -> int:
    """How many entries of `x` go into each entry of a reduction."""
    shape = shape_of(x)
    return math.prod([shape[i] for i in axis])


def restore_axes(reduced: Numeric, x: Numeric, axis: Shape) -> Tensor:
    """A reduction of `x`, or its gradient, with the reduced axes back at length 1."""
    return reshape(reduced, [1 if i in axis else n for i, n in enumerate(shape_of(x))])


def in_dtype(op: Op, x: ArrayLike, dtype: DTypeLike | None, /, **options: Any) -> Tensor:
    """Apply `op`, with NumPy's meaning of a `dtype` argument: that of the work and the result."""
    return op(x, **options) if dtype is None else astype(op(astype(x, dtype), **options), dtype)


def _sum_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    return broadcast_to(restore_axes(g, x, axis) if shape_of(g) else g, shape_of(x))


def _mean(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    x = np.asarray(as_inexact(x))
    if x.size == 0 or x.itemsize < 4:  # NumPy knows what to do about no entries and about float16
        return np.mean(x, axis, keepdims=keepdims)
    return sum_p.forward(x, axis, keepdims) / count(x, axis)


def _mean_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    if dtype_of(g).itemsize < 4:  # a count above 65504 is infinite in float16
        g = astype(g, np.float32)
    return _sum_rule(g / count(x, axis), out, x, axis, keepdims)


def _extreme_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    """The gradient of max and min, in equal shares for the entries that equal the result."""
    winners = (x == restore_axes(out, x, axis)) | isnan(x)
    ties = sum_p(astype(winners, dtype_of(g)), axis=axis, keepdims=True)
    return gate(restore_axes(g, x, axis) / ties, winners)


def _argmax_batch(
    op: Op, xs: Sequence[Numeric], mapped: Mapped, size: int, axis: Axes | None, keepdims: bool
) -> Numeric:
    """argmax and argmin under `vmap`, whose batch is axis 0."""
    (x,) = xs
    if axis is not None and x.ndim > 1:
        return op(x, axis=normalize_axis_tuple(axis, x.ndim - 1)[0] + 1, keepdims=keepdims)
    flat = op(reshape(x, (size, math.prod(x.shape[1:]))), axis=1, keepdims=False)
    return reshape(flat, (size, *[1] * (x.ndim - 1) * keepdims))


sum_p: Op = Primitive(
    "sum",
    lambda x, axis, keepdims: np.add.reduce(x, axis, keepdims=keepdims),
    _sum_rule,
    batch=along_axes,
)
mean_p = Primitive("mean", _mean, _mean_rule, batch=along_axes)
max_p = Primitive(
    "max",
    lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims),
    _extreme_rule,
    batch=along_axes,
)
min_p = Primitive(
    "min",
    lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims),
    _extreme_rule,
    batch=along_axes,
)
argmax_p = Primitive("argmax", np.argmax, None, batch=_argmax_batch)
argmin_p = Primitive("argmin", np.argmin, None, batch=_argmax_batch)
any_p = Primitive("any", np.any, None, batch=along_axes)
all_p = Primitive("all", np.all, None, batch=along_axes)


def apply_reduction(
    op: Op,
    x: ArrayLike,
    axis: Axes | None,
    dtype: DTypeLike | None,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike,
    *,
    combine: Op,
    neutral: bool | None = None,
) -> Tensor:
    """A reduction with NumPy's keywords.

    `combine` is the binary op that joins the result with `initial`. `neutral` is its identity, as 0
    or 1, which takes the place of the entries that `where` leaves out; with none, `initial` does.
    """
    axis = axes_of(x, axis)
    if initial is None and where is True:
        return in_dtype(op, x, dtype, axis=axis, keepdims=keepdims)
    if initial is None and neutral is None:
        raise ValueError(f"with `where`, {op.name} needs `initial` for the case of no entries")
    x = operand(x)
    if initial is not None and not holds_node(initial):  # NumPy gives it the dtype of the result
        like = x.dtype if neutral is None else np.add.reduce(np.zeros(0, x.dtype)).dtype
        initial = np.asarray(initial).astype(like if dtype is None else dtype)
    if where is not True:
        x = select(
            broadcast_to(as_mask(where), x.shape),
            x,
            cast(ArrayLike, initial if neutral is None else neutral),
        )
    if neutral is None and not count(x, axis):
        return sum_p(x, axis=axis, keepdims=keepdims) + cast(ArrayLike, initial)
    result = in_dtype(op, x, dtype, axis=axis, keepdims=keepdims)
    return result if initial is None else combine(result, initial)


def sum(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The sum over the given axes, or over all of them.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        initial: a number that takes part as one more entry.
        where: a mask of the entries that take part.

    >>> from autograd import Tensor
    >>> Tensor([[1.0, 2.0], [3.0, 4.0]]).sum(axis=0)
    Tensor([4., 6.])
    """
    return apply_reduction(
        sum_p, x, axis, dtype, keepdims, initial, where, combine=add, neutral=False
    )


def mean(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Tensor:
    """The mean over the given axes, or over all of them.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        where: a mask of the entries that take part.

    >>> from autograd import Tensor
    >>> Tensor([[1.0, 2.0], [3.0, 4.0]]).mean(axis=1)
    Tensor([1.5, 3.5])
    """
    if where is True:
        return in_dtype(mean_p, x, dtype, axis=axes_of(x, axis), keepdims=keepdims)
    x = operand(x) / 1  # integers become floats
    total = sum(x, axis, dtype, keepdims=keepdims, where=where)
    return total / sum(broadcast_to(as_mask(where), x.shape), axis, total.dtype, keepdims=keepdims)


def max(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The largest entry. Entries that tie share the gradient equally.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        initial: a number that takes part as one more entry.
        where: a mask of the entries that take part. It needs `initial`.

    >>> from autograd import Tensor
    >>> t = Tensor([1.0, 3.0, 3.0], requires_grad=True)
    >>> t.max().backward()
    >>> t.grad
    Tensor([0. , 0.5, 0.5])
    """
    return apply_reduction(max_p, x, axis, dtype, keepdims, initial, where, combine=maximum)


def min(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The smallest entry. Entries that tie share the gradient equally.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        initial: a number that takes part as one more entry.
        where: a mask of the entries that take part. It needs `initial`.
    """
    return apply_reduction(min_p, x, axis, dtype, keepdims, initial, where, combine=minimum)


def argmax(x: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first largest entry.

    Args:
        axis: the axis to search along. None searches the flattened array.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
    """
    return argmax_p(x, axis=axis, keepdims=keepdims)


def argmin(x: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first smallest entry.

    Args:
        axis: the axis to search along. None searches the flattened array.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
    """
    return argmin_p(x, axis=axis, keepdims=keepdims)


def any(
    x: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False, where: ArrayLike = True
) -> Tensor:
    """Whether some entry is true.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        where: a mask of the entries that take part.
    """
    return apply_reduction(
        any_p, x, axis, None, keepdims, None, where, combine=maximum, neutral=False
    )


def all(
    x: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False, where: ArrayLike = True
) -> Tensor:
    """Whether every entry is true.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        where: a mask of the entries that take part.
    """
    return apply_reduction(
        all_p, x, axis, None, keepdims, None, where, combine=minimum, neutral=True
    )


# The softmax family subtracts the largest entry first, so that exp cannot overflow.


def _peak(x: Numeric, axis: Shape) -> Numeric:
    if type(x) is np.ndarray and axis == (1,) and x.ndim == 2 and len(x) >= 64 >= 4 * x.shape[1]:
        x = np.asfortranarray(x)  # by columns, since NumPy has a fixed cost for each short row
    return np.maximum.reduce(x.real, axis, keepdims=True, initial=-math.inf)


def _logsumexp(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    x = as_inexact(x)
    peak = _peak(x, axis)
    peak = gate(peak, np.isfinite(peak))
    terms = np.exp(x - peak)
    ones = terms == 1  # the maximum gives 1: log1p keeps the other terms from being rounded away
    rest = np.add.reduce(terms - ones, axis, keepdims=True)
    out = np.log1p(rest + (np.add.reduce(ones, axis, terms.dtype, keepdims=True) - 1)) + peak
    return out if keepdims else out.squeeze(axis)


def _logsumexp_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    possible = restore_axes(out, x, axis) != -math.inf
    return gate(restore_axes(g, x, axis) * softmax_p(gate(x, possible), axis=axis), possible)


def _softmax(x: Numeric, axis: Shape) -> Numeric:
    x = as_inexact(x)
    weights = np.exp(x - _peak(x, axis))
    weights /= np.add.reduce(weights, axis, keepdims=True)
    return weights


def _log_softmax(x: Numeric, axis: Shape) -> Numeric:
    x = as_inexact(x)
    shifted = x - _peak(x, axis)
    return shifted - np.log(np.add.reduce(np.exp(shifted), axis, keepdims=True))


logsumexp_p = Primitive("logsumexp", quiet(_logsumexp), _logsumexp_rule, batch=along_axes)
softmax_p: Op = Primitive(
    "softmax",
    quiet(_softmax),
    lambda g, out, x, axis: out * (g - sum_p(g * out, axis=axis, keepdims=True)),
    batch=along_axes,
)
log_softmax_p = Primitive(
    "log_softmax",
    quiet(_log_softmax),
    lambda g, out, x, axis: g - exp(out) * sum_p(g, axis=axis, keepdims=True),
    batch=along_axes,
)


def logsumexp(x: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))) without overflow. Over entries that are all -inf, the gradient is 0.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
    """
    return logsumexp_p(x, axis=axes_of(x, axis), keepdims=keepdims)


def softmax(x: ArrayLike, axis: Axes | None = -1) -> Tensor:
    """Scores as probabilities: exp(x), scaled to add up to 1 along `axis`.

    >>> from autograd import Tensor
    >>> Tensor([1.0, 1.0]).softmax()
    Tensor([0.5, 0.5])
    """
    return softmax_p(x, axis=axes_of(x, axis))


def log_softmax(x: ArrayLike, axis: Axes | None = -1) -> Tensor:
    """log(softmax(x)), exact also where the softmax rounds to 0.

    Args:
        axis: the axis along which the probabilities add up to 1.
    """
    return log_softmax_p(x, axis=axes_of(x, axis))
