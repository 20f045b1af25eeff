"""Running sums and products, and measures of spread and length."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.op import Op, Primitive
from autograd.ops import reduce
from autograd.ops.arrange import diagonal, flip, index_along, pad, with_axis
from autograd.ops.batching import along_axes
from autograd.ops.complex_numbers import squared_magnitude
from autograd.ops.elementwise import as_inexact, direction, divide, gate, multiply, relu, sqrt
from autograd.ops.logic import as_mask
from autograd.ops.operands import Numeric, Shape, is_complex, quiet
from autograd.ops.reduce import apply_reduction, axes_of, count, in_dtype, restore_axes
from autograd.ops.shape import Axes, astype, broadcast_to, moveaxis, operand, reshape

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["cumprod", "cumsum", "prod", "std", "trace", "var"]

# Products. No rule divides, so zeros among the factors are no special case at any order.


def _shifted(x: Numeric, axis: int, steps: int, fill: float) -> Numeric:
    """`x` moved `steps` places along an axis, with `fill` in the places that it left."""
    widths = [(steps * (i == axis), 0) for i in range(x.ndim)]
    return index_along(pad(x, widths, constant_values=fill), axis, slice(x.shape[axis]))


def _product_before(x: Numeric, axis: int) -> Numeric:
    return _shifted(cumprod_p(x, axis=axis), axis, 1, 1)


def product_of_others(x: Numeric) -> Numeric:
    """For each entry, the product of the other entries along the last axis."""
    last = x.ndim - 1
    return _product_before(x, last) * flip(_product_before(flip(x, last), last), last)


def _prod_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    ends = tuple(range(-len(axis), 0))
    moved = moveaxis(x, axis, ends)
    lines = reshape(moved, (*moved.shape[: moved.ndim - len(axis)], count(x, axis)))
    return restore_axes(g, x, axis) * moveaxis(
        reshape(product_of_others(lines), moved.shape), ends, axis
    )


def _cumprod_rule(g: Numeric, out: Numeric, x: Numeric, axis: int) -> Numeric:
    # Solve total[i] = g[i] + x[i + 1] * total[i + 1], from the far end, as a parallel prefix scan.
    total, factor, reach = flip(g, axis), _shifted(flip(x, axis), axis, 1, 0), 1
    while reach < x.shape[axis]:
        total = total + factor * _shifted(total, axis, reach, 0)
        factor, reach = factor * _shifted(factor, axis, reach, 0), 2 * reach
    return _shifted(out, axis, 1, 1) * flip(total, axis)


prod_p = Primitive("prod", quiet(np.prod), _prod_rule, batch=along_axes)
cumprod_p: Op = Primitive("cumprod", quiet(np.cumprod), _cumprod_rule, batch=along_axes)
cumsum_p: Op = Primitive(
    "cumsum",
    quiet(np.cumsum),
    lambda g, out, x, axis: flip(cumsum_p(flip(g, axis), axis=axis), axis),
    batch=along_axes,
)


def prod(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The product over the given axes, or over all of them.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        initial: a number that takes part as one more entry.
        where: a mask of the entries that take part.
    """
    return apply_reduction(
        prod_p, x, axis, dtype, keepdims, initial, where, combine=multiply, neutral=True
    )


def cumsum(x: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running sum along an axis, or through the flattened array.

    Args:
        axis: the axis to work along. None flattens the array.
        dtype: the type to compute in. With None, it follows from that of `x`.
    """
    x, axis = with_axis(x, axis)
    return in_dtype(cumsum_p, x, dtype, axis=axis)


def cumprod(x: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running product along an axis, or through the flattened array.

    Args:
        axis: the axis to work along. None flattens the array.
        dtype: the type to compute in. With None, it follows from that of `x`.
    """
    x, axis = with_axis(x, axis)
    return in_dtype(cumprod_p, x, dtype, axis=axis)


def trace(
    x: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Tensor:
    """The sum along a diagonal.

    Args:
        offset: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
        axis1: the first of the two axes.
        axis2: the second of the two axes.
        dtype: the type to compute in. With None, it follows from that of `x`.
    """
    return reduce.sum(diagonal(x, offset, axis1, axis2), -1, dtype)


# Spread and length


def _divisor(x: Numeric, axis: Shape, ddof: float) -> float:
    return max(count(x, axis) - ddof, 0)


def _std(x: Numeric, axis: Shape, keepdims: bool, ddof: float) -> Numeric:
    x = np.asarray(as_inexact(x))
    if x.size:  # constant data becomes exact zeros, which a rounded mean would not give
        x = x - x[tuple(slice(1 if i in axis else None) for i in range(x.ndim))]
    centred = x - np.add.reduce(x, axis, keepdims=True) / count(x, axis)
    return _norm(centred, axis, keepdims) / _divisor(x, axis, ddof) ** 0.5


def _std_rule(
    g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool, ddof: float
) -> Numeric:
    centred = x - reduce.mean(x, axis, keepdims=True)
    return divide(_norm_rule(g, out, centred, axis, keepdims), _divisor(x, axis, ddof))


def _norm(x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    x = np.asarray(np.abs(x) if is_complex(x) else as_inexact(x))
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    _, exponent = np.frexp(np.maximum.reduce(np.abs(x), axis, keepdims=True, initial=0))
    scaled = np.ldexp(x, -exponent)
    out = np.ldexp(np.sqrt(np.add.reduce(scaled * scaled, axis, keepdims=True)), exponent)
    return out if keepdims else out.squeeze(axis)


def _norm_rule(g: Numeric, out: Numeric, x: Numeric, axis: Shape, keepdims: bool) -> Numeric:
    out = restore_axes(out, x, axis)
    return gate(restore_axes(g, x, axis) * direction(x, out), out != 0)


std_p = Primitive("std", quiet(_std), _std_rule, batch=along_axes)
norm_p = Primitive("norm", quiet(_norm), _norm_rule, batch=along_axes)


def _ddof(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof:
        raise ValueError("ddof and correction are two names for one thing: give one")
    return ddof if correction is None else correction


def _centred(
    x: Numeric,
    axis: Shape,
    dtype: DTypeLike | None,
    ddof: float,
    keepdims: bool,
    where: ArrayLike,
    mean: Numeric,
) -> tuple[Tensor, Tensor]:
    """The distances of the chosen entries from their mean, and their degrees of freedom."""
    x = operand(x) / 1  # integers become floats
    x = x if dtype is None else astype(x, dtype)
    chosen = broadcast_to(as_mask(where), x.shape)
    mean = reduce.mean(x, axis, keepdims=True, where=where) if mean is None else mean
    return gate(x - mean, chosen), relu(
        reduce.sum(chosen, axis, np.finfo(x.dtype).dtype, keepdims=keepdims) - ddof
    )


def var(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Tensor:
    """The variance: the sum of squared distances from the mean, divided by n - ddof.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        ddof: what is taken off n in the divisor. 1 gives the unbiased variance.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        correction: another name for `ddof`.
        where: a mask of the entries that take part.
        mean: the mean, with its axes kept, if it is known already.
    """
    x, axis, ddof = operand(x), axes_of(x, axis), _ddof(ddof, correction)
    if where is True and mean is None:
        centred, freedom = x - reduce.mean(x, axis, dtype, keepdims=True), _divisor(x, axis, ddof)
        if ddof == 0:
            return reduce.mean(squared_magnitude(centred), axis, dtype, keepdims=keepdims)
    else:
        centred, freedom = _centred(x, axis, dtype, ddof, keepdims, where, mean)
    return divide(reduce.sum(squared_magnitude(centred), axis, dtype, keepdims=keepdims), freedom)


def std(
    x: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Tensor:
    """The standard deviation, with n - ddof as the divisor. On constant data its gradient is 0.

    Args:
        axis: the axis to reduce, or a tuple of axes. None is all of them.
        dtype: the type to compute in. With None, it follows from that of `x`.
        ddof: what is taken off n in the divisor. 1 gives the unbiased variance.
        keepdims: whether the reduced axes stay, at length 1, so that the result broadcasts with
            `x`.
        correction: another name for `ddof`.
        where: a mask of the entries that take part.
        mean: the mean, with its axes kept, if it is known already.
    """
    axis, ddof = axes_of(x, axis), _ddof(ddof, correction)
    if where is True and mean is None:
        return in_dtype(std_p, x, dtype, axis=axis, keepdims=keepdims, ddof=ddof)
    centred, freedom = _centred(x, axis, dtype, ddof, keepdims, where, mean)
    return norm_p(centred, axis=axis, keepdims=keepdims) / sqrt(freedom)


def average(
    x: Numeric, axis: int | None = None, weights: Numeric | None = None, *, keepdims: bool = False
) -> Numeric:
    """The weighted mean. The weights have the shape of `x`, or are a vector along `axis`."""
    if weights is None:
        return reduce.mean(x, axis, keepdims=keepdims)
    x, weights = operand(x), operand(weights)
    if weights.shape != x.shape:
        axes = axes_of(x, axis)
        if axis is None or weights.shape != (x.shape[axes[0]],):
            raise ValueError(
                f"weights of shape {weights.shape} do not fit axis {axis} of {x.shape}"
            )
        weights = reshape(weights, [n if i in axes else 1 for i, n in enumerate(x.shape)])
    total = reduce.sum(weights, axis, keepdims=keepdims)
    return reduce.sum(x * weights, axis, keepdims=keepdims) / total
