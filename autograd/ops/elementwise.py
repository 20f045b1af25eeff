"""Ops that work entry by entry. The sweep undoes broadcasting, so no rule has to."""

# mypy: disable-error-code="empty-body, has-type"
from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Elementwise, Op
from autograd.modes import local
from autograd.ops.complex_numbers import conj, imag_p, real_p
from autograd.ops.erf import error_function
from autograd.ops.logic import as_mask, isinf, logical_not
from autograd.ops.operands import Mask, Numeric, dtype_of, is_complex, quiet
from autograd.ops.shape import astype, copy_if_node

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "abs",
    "add",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "ceil",
    "clip",
    "cos",
    "cosh",
    "divide",
    "erf",
    "exp",
    "expm1",
    "floor",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "power",
    "reciprocal",
    "relu",
    "round",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "where",
]  # fmt: skip


def as_inexact(x: Numeric) -> Numeric:
    """Plain integer or boolean data as float64; floats and complex numbers as they are."""
    if type(x) is float:
        return x
    x = np.asarray(x)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


# Choosing

_INTEGERS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def _gate(x: Numeric, mask: Mask) -> Numeric:
    if type(x) is float and isinstance(mask, bool | np.bool_):
        return x if mask else 0.0
    x = np.asarray(x)
    if x.itemsize > 8:  # there is no integer as wide as a long double
        return np.where(mask, x, 0)
    # Multiplying the bits gives where(mask, x, 0), also for an infinite x, without a branch.
    return np.asarray(x.view(_INTEGERS[x.itemsize]) * mask).view(x.dtype)


# where(mask, x, 0). Rules use it to zero a gradient, since `g * mask` turns an infinity into NaN.
gate: Op = Elementwise("gate", _gate, lambda g, out, x, mask: gate(g, mask), None)
select = Elementwise(
    "where",
    np.where,
    None,
    lambda g, out, mask, a, b: gate(g, mask),
    lambda g, out, mask, a, b: gate(g, logical_not(mask)),
)


def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Tensor:
    """`x` where the condition holds, else `y`.

    Both branches are computed, so a NaN slope in the discarded one still reaches the gradient.
    Mask the input too: `where(x > 0, sqrt(where(x > 0, x, 1)), 0)`.
    """
    return select(as_mask(condition), x, y)


# Pickles of release 0.1 name this function, and the three behind `matmul`.
def _no_slope(g: Numeric, out: Numeric, *inputs: Numeric, **options: Any) -> Numeric:
    return gate(g, False)


# Arithmetic


def _power_base(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    # The slope of a ** 0 is 0 also at a = 0, where the formula alone gives 0 * inf.
    if not isinstance(b, int | float):
        b = b if dtype_of(b).kind in "fc" else astype(b, dtype_of(out))  # b - 1 must not wrap round
        no_reciprocal = logical_not(absolute(divide(1.0, a)) < math.inf)
        return g * b * power(a, b - 1 + (no_reciprocal & (b == 0)))
    return gate(g, False) if b == 0 else g * b * (a if b == 2 else power(a, b - 1))


def _power_exponent(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    a = a if isinstance(a, int | float) and not is_complex(out) else astype(a, dtype_of(out))
    return g * out * log(a + ((a == 0) & (b >= 0)))  # 0 ** b does not change with b


identity = Elementwise("identity", lambda x: x, lambda g, out, x: g)
copy_p = Elementwise("copy", lambda x, order: np.array(x, order=order), lambda g, out, x, order: g)


@Elementwise.declare(operator.neg, lambda g, out, x: -g)
def negative(x: ArrayLike, /) -> Tensor:
    """The negative, entry by entry.

    negative(x) = -x
    d/dx = -1
    """


@Elementwise.declare(operator.add, lambda g, out, a, b: g, lambda g, out, a, b: g)
def add(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The sum, entry by entry.

    add(a, b) = a + b
    d/da = 1
    d/db = 1
    """


@Elementwise.declare(operator.sub, lambda g, out, a, b: g, lambda g, out, a, b: -g)
def subtract(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The difference, entry by entry.

    subtract(a, b) = a - b
    d/da = 1
    d/db = -1
    """


@Elementwise.declare(operator.mul, lambda g, out, a, b: g * b, lambda g, out, a, b: g * a)
def multiply(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The product, entry by entry.

    multiply(a, b) = a * b
    d/da = b
    d/db = a
    """


@Elementwise.declare(
    quiet(np.divide), lambda g, out, a, b: g / b, lambda g, out, a, b: -g * out / b
)
def divide(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The quotient, entry by entry.

    divide(a, b) = a / b
    d/da = 1 / b
    d/db = -a / b**2
    """


@Elementwise.declare(quiet(np.power), _power_base, _power_exponent)
def power(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The power, entry by entry.

    power(a, b) = a**b
    d/da = b * a**(b - 1)
    d/db = a**b * log(a)
    """


@Elementwise.declare(quiet(np.floor_divide), _no_slope, _no_slope)
def floor_divide(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The quotient, rounded down, entry by entry.

    floor_divide(a, b) = floor(a / b)
    d/da = 0
    d/db = 0
    """


@Elementwise.declare(
    quiet(np.remainder), lambda g, out, a, b: g, lambda g, out, a, b: -g * (a // b)
)
def remainder(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The remainder, with the sign of b, entry by entry.

    remainder(a, b) = a - b * floor(a / b)
    d/da = 1
    d/db = -floor(a / b)
    """


@Elementwise.declare(quiet(np.square), lambda g, out, x: g * 2 * x)
def square(x: ArrayLike, /) -> Tensor:
    """The square, entry by entry.

    square(x) = x**2
    d/dx = 2 * x
    """


@Elementwise.declare(quiet(np.sqrt), lambda g, out, x: g / (2 * out))
def sqrt(x: ArrayLike, /) -> Tensor:
    """The square root, entry by entry.

    sqrt(x) = x**0.5
    d/dx = 1 / (2 * sqrt(x))
    """


@Elementwise.declare(quiet(np.reciprocal), lambda g, out, x: -g * out * out)
def reciprocal(x: ArrayLike, /) -> Tensor:
    """The reciprocal, entry by entry.

    reciprocal(x) = 1 / x
    d/dx = -1 / x**2
    """


# Steps and kinks


def _sign_rule(g: Numeric, out: Numeric, x: Numeric) -> Numeric:
    if not is_complex(x):
        return gate(g, False)
    return gate((g - out * out * conj(g)) / (2 * safe_divisor(absolute(x))), x != 0)


@Elementwise.declare(np.sign, _sign_rule)
def sign(x: ArrayLike, /) -> Tensor:
    """The sign: -1, 0 or 1, entry by entry.

    d/dx = 0

    For a complex number it is x / abs(x), which turns with x.
    """


@Elementwise.declare(np.floor, _no_slope)
def floor(x: ArrayLike, /) -> Tensor:
    """The nearest whole number at or below x, entry by entry.

    d/dx = 0
    """


@Elementwise.declare(np.ceil, _no_slope)
def ceil(x: ArrayLike, /) -> Tensor:
    """The nearest whole number at or above x, entry by entry.

    d/dx = 0
    """


round_p = Elementwise("round", np.round, _no_slope)


@Elementwise.declare(np.abs, lambda g, out, x: g * sign(x))
def abs(x: ArrayLike, /) -> Tensor:
    """The absolute value, entry by entry.

    abs(x) = x * sign(x)
    d/dx = sign(x)

    At 0 the derivative is taken to be 0.
    """


absolute = abs


def round(x: ArrayLike, decimals: int = 0) -> Tensor:
    """Round half to even, as NumPy does. The slope is 0.

    Args:
        decimals: the number of places to keep after the point.
    """
    return round_p(x, decimals=decimals)


def _share(g: Numeric, tied: Numeric, lost: Numeric) -> Numeric:
    """The winner's gradient: all of `g`, or half of it in a tie."""
    return gate(select(tied, g * 0.5, g), logical_not(lost))


@Elementwise.declare(
    np.maximum,
    lambda g, out, a, b: _share(g, a == b, a < b),
    lambda g, out, a, b: _share(g, a == b, b < a),
)
def maximum(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The larger of two, entry by entry.

    d/da = 1 if a > b else 0
    d/db = 1 if b > a else 0

    In a tie, each gets half of the gradient.
    """


@Elementwise.declare(
    np.minimum,
    lambda g, out, a, b: _share(g, a == b, a > b),
    lambda g, out, a, b: _share(g, a == b, b > a),
)
def minimum(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The smaller of two, entry by entry.

    d/da = 1 if a < b else 0
    d/db = 1 if b < a else 0

    In a tie, each gets half of the gradient.
    """


clip_p = Elementwise(
    "clip",
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    lambda g, out, x, low, high: gate(g, (x >= low) & (x <= high)),
    lambda g, out, x, low, high: gate(g, (x < low) & (low <= high)),
    lambda g, out, x, low, high: gate(g, (x > high) | (low > high)),
)


def clip(x: ArrayLike, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Tensor:
    """Limit `x` to an interval, open on a side that is `None`. The slope on a bound is 1.

    Args:
        min: the lower bound.
        max: the upper bound.
    """
    if dtype_of(x).kind != "f" and (min is None or max is None):  # inf would make floats of it
        x = copy_if_node(x, "K") if min is None else maximum(x, min)
        return x if max is None else minimum(x, max)
    return clip_p(x, -math.inf if min is None else min, math.inf if max is None else max)


# Exponentials and logarithms


def _logaddexp_rule(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    gap = gate(a - b, logical_not(isinf(a) & (a == b)))
    return gate(g * sigmoid(gap), out != -math.inf)


@Elementwise.declare(quiet(np.exp), lambda g, out, x: g * out)
def exp(x: ArrayLike, /) -> Tensor:
    """The exponential, entry by entry.

    exp(x) = e**x
    d/dx = exp(x)

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> y = x.exp()
    >>> y.backward()
    >>> y.data, x.grad
    (1.0, 1.0)
    """


@Elementwise.declare(quiet(np.expm1), lambda g, out, x: g * exp(x))
def expm1(x: ArrayLike, /) -> Tensor:
    """The exponential minus 1, exact also near 0, entry by entry.

    expm1(x) = exp(x) - 1
    d/dx = exp(x)
    """


@Elementwise.declare(quiet(np.log), lambda g, out, x: g / x)
def log(x: ArrayLike, /) -> Tensor:
    """The natural logarithm, entry by entry.

    d/dx = 1 / x
    """


@Elementwise.declare(quiet(np.log1p), lambda g, out, x: g / (1 + x))
def log1p(x: ArrayLike, /) -> Tensor:
    """The logarithm of 1 + x, exact also near 0, entry by entry.

    log1p(x) = log(1 + x)
    d/dx = 1 / (1 + x)
    """


@Elementwise.declare(quiet(np.log2), lambda g, out, x: g / (x * math.log(2)))
def log2(x: ArrayLike, /) -> Tensor:
    """The logarithm to base 2, entry by entry.

    log2(x) = log(x) / log(2)
    d/dx = 1 / (x * log(2))
    """


@Elementwise.declare(quiet(np.log10), lambda g, out, x: g / (x * math.log(10)))
def log10(x: ArrayLike, /) -> Tensor:
    """The logarithm to base 10, entry by entry.

    log10(x) = log(x) / log(10)
    d/dx = 1 / (x * log(10))
    """


@Elementwise.declare(
    quiet(np.logaddexp), _logaddexp_rule, lambda g, out, a, b: _logaddexp_rule(g, out, b, a)
)
def logaddexp(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """A smooth maximum that does not overflow, entry by entry.

    logaddexp(a, b) = log(exp(a) + exp(b))
    d/da = sigmoid(a - b)
    d/db = sigmoid(b - a)
    """


# Trigonometric and hyperbolic functions


@Elementwise.declare(quiet(np.sin), lambda g, out, x: g * cos(x))
def sin(x: ArrayLike, /) -> Tensor:
    """The sine of an angle in radians, entry by entry.

    d/dx = cos(x)
    """


@Elementwise.declare(quiet(np.cos), lambda g, out, x: -g * sin(x))
def cos(x: ArrayLike, /) -> Tensor:
    """The cosine of an angle in radians, entry by entry.

    d/dx = -sin(x)
    """


@Elementwise.declare(quiet(np.tan), lambda g, out, x: g * (1 + out * out))
def tan(x: ArrayLike, /) -> Tensor:
    """The tangent of an angle in radians, entry by entry.

    tan(x) = sin(x) / cos(x)
    d/dx = 1 + tan(x)**2
    """


@Elementwise.declare(quiet(np.arcsin), lambda g, out, x: g / sqrt((1 - x) * (1 + x)))
def arcsin(x: ArrayLike, /) -> Tensor:
    """The inverse of the sine, in radians, entry by entry.

    d/dx = 1 / sqrt(1 - x**2)
    """


@Elementwise.declare(quiet(np.arccos), lambda g, out, x: -g / sqrt((1 - x) * (1 + x)))
def arccos(x: ArrayLike, /) -> Tensor:
    """The inverse of the cosine, in radians, entry by entry.

    d/dx = -1 / sqrt(1 - x**2)
    """


@Elementwise.declare(np.arctan, lambda g, out, x: g / (1 + x * x))
def arctan(x: ArrayLike, /) -> Tensor:
    """The inverse of the tangent, in radians, entry by entry.

    d/dx = 1 / (1 + x**2)
    """


@Elementwise.declare(quiet(np.sinh), lambda g, out, x: g * cosh(x))
def sinh(x: ArrayLike, /) -> Tensor:
    """The hyperbolic sine, entry by entry.

    sinh(x) = (exp(x) - exp(-x)) / 2
    d/dx = cosh(x)
    """


@Elementwise.declare(quiet(np.cosh), lambda g, out, x: g * sinh(x))
def cosh(x: ArrayLike, /) -> Tensor:
    """The hyperbolic cosine, entry by entry.

    cosh(x) = (exp(x) + exp(-x)) / 2
    d/dx = sinh(x)
    """


@Elementwise.declare(np.tanh, lambda g, out, x: g * (1.0 - out * out))
def tanh(x: ArrayLike, /) -> Tensor:
    """The hyperbolic tangent, an S-shaped curve from -1 to 1, entry by entry.

    tanh(x) = (exp(x) - exp(-x)) / (exp(x) + exp(-x))
    d/dx = 1 - tanh(x)**2

    >>> from autograd import Value
    >>> x = Value(0.0)
    >>> y = x.tanh()
    >>> y.backward()
    >>> y.data, x.grad
    (0.0, 1.0)
    """


@Elementwise.declare(
    np.arcsinh, lambda g, out, x: g / (cosh(out) if is_complex(x) else hypot(x, 1))
)
def arcsinh(x: ArrayLike, /) -> Tensor:
    """The inverse of `sinh`, entry by entry.

    arcsinh(x) = log(x + sqrt(x**2 + 1))
    d/dx = 1 / sqrt(x**2 + 1)
    """


@Elementwise.declare(quiet(np.arccosh), lambda g, out, x: g / (sqrt(x - 1) * sqrt(x + 1)))
def arccosh(x: ArrayLike, /) -> Tensor:
    """The inverse of `cosh`, entry by entry.

    arccosh(x) = log(x + sqrt(x**2 - 1))
    d/dx = 1 / sqrt(x**2 - 1)
    """


@Elementwise.declare(quiet(np.arctanh), lambda g, out, x: g / ((1 - x) * (1 + x)))
def arctanh(x: ArrayLike, /) -> Tensor:
    """The inverse of `tanh`, entry by entry.

    arctanh(x) = log((1 + x) / (1 - x)) / 2
    d/dx = 1 / (1 - x**2)
    """


def safe_divisor(length: Numeric) -> Numeric:
    """A length to divide by: 1 in place of 0, so that the gradient at the origin is 0."""
    return length + (length == 0)


def direction(x: Numeric, length: Numeric) -> Numeric:
    """`x / length`, the gradient of a norm. At the origin it is 0, and its derivative NaN."""
    unit = x / safe_divisor(length)
    if not (local.modes.tracking and getattr(x, "requires_grad", False)):
        return unit
    return unit * sqrt(select(length == 0, x - x, 1.0))


def _over_squared(a: Numeric, length: Numeric) -> Numeric:
    return a / safe_divisor(length) / safe_divisor(length)


@Elementwise.declare(
    quiet(np.hypot),
    lambda g, out, a, b: g * direction(a, out),
    lambda g, out, a, b: g * direction(b, out),
)
def hypot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The length of the vector (a, b), entry by entry.

    hypot(a, b) = sqrt(a**2 + b**2)
    d/da = a / hypot(a, b)
    d/db = b / hypot(a, b)

    At the origin the derivatives are taken to be 0.
    """


@Elementwise.declare(
    np.arctan2,
    lambda g, out, y, x: g * _over_squared(x, hypot(y, x)),
    lambda g, out, y, x: -g * _over_squared(y, hypot(y, x)),
)
def arctan2(y: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The angle of the point (x, y), from -π to π, entry by entry.

    d/dy = x / (x**2 + y**2)
    d/dx = -y / (x**2 + y**2)

    At the origin the derivatives are taken to be 0.
    """


def angle(z: ArrayLike, deg: bool = False) -> Tensor:
    """The angle of a complex number, from -π to π, entry by entry. At 0 the gradient is 0.

    Args:
        z: real or complex numbers.
        deg: whether the angle is in degrees.
    """
    radians = arctan2(imag_p(z), real_p(z)) if is_complex(z) else arctan2(0.0, z)
    return radians * (180 / math.pi) if deg else radians


# Activations


def _relu(x: Numeric) -> Numeric:
    if type(x) is float:
        return 0.0 if x <= 0 else x
    if type(x) is np.ndarray and x.size > 4096 and x.dtype.kind == "f":
        zeros = np.zeros_like(x)  # NumPy's vector code is for two arrays, and 3 times as fast
        return np.maximum(x, zeros, out=zeros)
    return np.maximum(x, 0)


def _softplus(x: Numeric) -> Numeric:
    x = as_inexact(x)
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _logistic_loss(z: Numeric, t: Numeric) -> Numeric:
    share = (z > 0) - t
    return np.log1p(np.exp(-np.abs(z))) + np.where(share, share * z, 0)  # 0 · ∞ counts as 0


@Elementwise.declare(_relu, lambda g, out, x: gate(g, out != 0))
def relu(x: ArrayLike, /) -> Tensor:
    """The rectifier, which sets what is negative to 0, entry by entry.

    relu(x) = max(x, 0)
    d/dx = 1 if x > 0 else 0

    At 0 the derivative is taken to be 0.

    >>> from autograd import Value
    >>> x = Value(3.0)
    >>> y = x.relu()
    >>> y.backward()
    >>> y.data, x.grad
    (3.0, 1.0)
    """


@Elementwise.declare(
    quiet(lambda x: np.reciprocal(1.0 + np.exp(-as_inexact(x)))),
    lambda g, out, x: g * out * (1.0 - out),
)
def sigmoid(x: ArrayLike, /) -> Tensor:
    """The logistic function, an S-shaped curve from 0 to 1, entry by entry.

    sigmoid(x) = 1 / (1 + exp(-x))
    d/dx = sigmoid(x) * (1 - sigmoid(x))
    """


@Elementwise.declare(quiet(_softplus), lambda g, out, x: g * sigmoid(x))
def softplus(x: ArrayLike, /) -> Tensor:
    """A smooth `relu` that does not overflow, entry by entry.

    softplus(x) = log(1 + exp(x))
    d/dx = sigmoid(x)
    """


# softplus(z) - t · z, the cross-entropy of sigmoid(z) against t, also for an infinite z.
logistic_loss = Elementwise(
    "logistic_loss",
    quiet(_logistic_loss),
    lambda g, out, z, t: g * (sigmoid(z) - t),
    lambda g, out, z, t: -g * z,
)


@Elementwise.declare(
    lambda x: error_function(as_inexact(x)),
    lambda g, out, x: g * (2 / math.sqrt(math.pi)) * exp(-x * x),
)
def erf(x: ArrayLike, /) -> Tensor:
    """The error function, entry by entry.

    d/dx = 2 / sqrt(pi) * exp(-x**2)
    """
