"""Vector and matrix norms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.linalg.factors import svdvals
from autograd.linalg.systems import inv
from autograd.modes import no_grad
from autograd.ops import reduce
from autograd.ops.elementwise import absolute, divide, gate, power, safe_divisor, where
from autograd.ops.operands import Numeric, shape_of
from autograd.ops.order import flatten_axes
from autograd.ops.reduce import axes_of, restore_axes
from autograd.ops.shape import Axes, astype, moveaxis, operand
from autograd.ops.statistics import norm_p

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]


def norm(
    x: ArrayLike, ord: float | str | None = None, axis: Axes | None = None, keepdims: bool = False
) -> Tensor:
    """A vector or matrix norm; by default, the root of the sum of squares. At 0 the gradient is 0.

    Args:
        ord: for vectors a power, such as 1, 2 or `np.inf`; for matrices "fro", "nuc", ±1, ±2 or
            ±`np.inf`. None is the root of the sum of squares.
        axis: the axis of the vectors, or the two axes of the matrices. None is all of `x`.
        keepdims: whether the reduced axes stay, at length 1.

    >>> from autograd import Tensor
    >>> norm(Tensor([3.0, 4.0]))
    Tensor(5.)
    """
    x = operand(x)
    x, axes = x if x.dtype.kind in "fc" else astype(x, np.float64), axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return norm_p(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(absolute(x), ord, axes[0])
    elif len(axes) == 2 and ord in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        pair = axes if axis is None else normalize_axis_tuple(axis, x.ndim)
        result = _matrix_norm(moveaxis(x, pair, (-2, -1)), ord)
    else:
        raise ValueError(f"there is no norm of order {ord!r} over axes {axes} of {shape_of(x)}")
    return restore_axes(result, x, axes) if keepdims else result


def vector_norm(
    x: ArrayLike, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """The norm of order `ord` of the entries along `axis`, or of all, taken as one vector.

    `keepdims` keeps those axes, at length 1.
    """
    x = operand(x)
    axes = axes_of(x, axis)
    result = norm(flatten_axes(x, axes), ord, -1)
    return restore_axes(result, x, axes) if keepdims else result


def matrix_norm(x: ArrayLike, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """The norm of order `ord` of each matrix in `x`. `keepdims` keeps its axes, at length 1."""
    return norm(x, ord, (-2, -1), keepdims)


def cond(x: ArrayLike, p: float | str | None = None) -> Tensor:
    """The condition number of `x` in the matrix norm of order `p`; by default, 2."""
    if p not in (None, 2, -2):
        return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    s = svdvals(x)
    ratio = divide(s[..., -1], s[..., 0]) if p == -2 else divide(s[..., 0], s[..., -1])
    return where(s[..., 0] == 0, math.inf, ratio)


def _vector_norm(sizes: Tensor, order: float, axis: int) -> Tensor:
    if abs(order) == math.inf:
        return reduce.max(sizes, axis) if order > 0 else reduce.min(sizes, axis)
    if order in (0, 1):
        return reduce.sum(sizes if order else sizes != 0, axis, sizes.dtype)
    if not sizes.size:
        return power(reduce.sum(sizes, axis), 1 / order)
    # Scaled by the dominant entry, the powers can neither overflow nor all vanish. The result is
    # the same for any scale, so the scale needs no gradient.
    with no_grad():
        unit: Tensor = _vector_norm(sizes, math.copysign(math.inf, order), axis)
        unit = where((unit > 0) & (unit < math.inf), unit, 1.0)
    sizes = sizes / restore_axes(unit, sizes, (axis,))
    # Zeros stay out of the powers, whose slope may be infinite there.
    powers = (
        power(sizes, order) if order >= 1 else gate(power(safe_divisor(sizes), order), sizes != 0)
    )
    total = reduce.sum(powers, axis)
    positive = total != 0 if order > 0 else reduce.all(sizes != 0, axis)
    root: Tensor = gate(power(safe_divisor(total), 1 / order), positive)
    return unit * root


def _matrix_norm(x: Numeric, order: float | str) -> Tensor:
    if isinstance(order, str):  # "nuc"
        return reduce.sum(svdvals(x), -1)
    sizes = (
        svdvals(x) if abs(order) == 2 else reduce.sum(absolute(x), -2 if abs(order) == 1 else -1)
    )
    return reduce.max(sizes, -1) if order > 0 else reduce.min(sizes, -1)
