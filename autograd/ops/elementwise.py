"""Ops that work entry by entry. The sweep undoes broadcasting, so no rule has to."""

import math
import operator
from typing import Any

import numpy as np

from autograd.modes import local
from autograd.ops.erf import error_function
from autograd.ops.logic import as_mask, isinf, logical_not
from autograd.ops.op import Elementwise, Op
from autograd.ops.operands import Result, dtype_of, quiet
from autograd.ops.shape import astype, copied

__all__ = [
    "abs",
    "add",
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


def floating(x: Any) -> Any:
    """Plain integer or boolean data as float64; floats as they are."""
    if type(x) is float:
        return x
    x = np.asarray(x)
    return x if x.dtype.kind == "f" else x.astype(np.float64)


# Choosing


def _gate(x: Any, mask: Any) -> Any:
    if type(x) is float and isinstance(mask, bool | np.bool_):
        return x if mask else 0.0
    x = np.asarray(x)
    if x.itemsize > 8:  # there is no integer as wide as a long double
        return np.where(mask, x, 0)
    # Multiplying the bits gives where(mask, x, 0), also for an infinite x, without a branch.
    return np.asarray(x.view(f"i{x.itemsize}") * mask).view(x.dtype)


gate: Op = Elementwise("gate", _gate, lambda g, out, x, mask: gate(g, mask), None)
select = Elementwise(
    "where",
    np.where,
    None,
    lambda g, out, mask, a, b: gate(g, mask),
    lambda g, out, mask, a, b: gate(g, logical_not(mask)),
)


def where(condition: Any, x: Any, y: Any) -> Result:
    """`x` where the condition holds, else `y`.

    Both branches are computed, so a NaN slope in the discarded one still reaches the gradient.
    Mask the input too: `where(x > 0, sqrt(where(x > 0, x, 1)), 0)`.
    """
    return select(as_mask(condition), x, y)


def _no_slope(g: Any, out: Any, *inputs: Any, **options: Any) -> Any:
    return gate(g, False)


# Arithmetic


def _power_base(g: Any, out: Any, a: Any, b: Any) -> Any:
    # The slope of a ** 0 is 0 also at a = 0, where the formula alone gives 0 * inf.
    if not isinstance(b, int | float):
        b = b if dtype_of(b).kind == "f" else astype(b, dtype_of(out))  # b - 1 must not wrap round
        no_reciprocal = logical_not(absolute(divide(1.0, a)) < math.inf)
        return g * b * power(a, b - 1 + (no_reciprocal & (b == 0)))
    return gate(g, False) if b == 0 else g * b * (a if b == 2 else power(a, b - 1))


def _power_exponent(g: Any, out: Any, a: Any, b: Any) -> Any:
    a = a if isinstance(a, int | float) else astype(a, dtype_of(out))
    return g * out * log(a + ((a == 0) & (b >= 0)))  # 0 ** b does not change with b


identity = Elementwise("identity", lambda x: x, lambda g, out, x: g)
negative = Elementwise("negative", operator.neg, lambda g, out, x: -g)
add = Elementwise("add", operator.add, lambda g, out, a, b: g, lambda g, out, a, b: g)
subtract = Elementwise("subtract", operator.sub, lambda g, out, a, b: g, lambda g, out, a, b: -g)
multiply = Elementwise(
    "multiply", operator.mul, lambda g, out, a, b: g * b, lambda g, out, a, b: g * a
)
divide = Elementwise(
    "divide", quiet(np.divide), lambda g, out, a, b: g / b, lambda g, out, a, b: -g * out / b
)
power: Op = Elementwise("power", quiet(np.power), _power_base, _power_exponent)
floor_divide = Elementwise("floor_divide", quiet(np.floor_divide), _no_slope, _no_slope)
remainder = Elementwise(
    "remainder", quiet(np.remainder), lambda g, out, a, b: g, lambda g, out, a, b: -g * (a // b)
)
square = Elementwise("square", quiet(np.square), lambda g, out, x: g * 2 * x)
sqrt = Elementwise("sqrt", quiet(np.sqrt), lambda g, out, x: g / (2 * out))
reciprocal = Elementwise("reciprocal", quiet(np.reciprocal), lambda g, out, x: -g * out * out)

# Steps and kinks

sign = Elementwise("sign", np.sign, _no_slope)
floor = Elementwise("floor", np.floor, _no_slope)
ceil = Elementwise("ceil", np.ceil, _no_slope)
rounded = Elementwise("round", np.round, _no_slope)
abs = absolute = Elementwise("abs", np.abs, lambda g, out, x: g * sign(x))


def round(x: Any, decimals: int = 0) -> Result:
    """Round half to even, as NumPy does. The slope is 0."""
    return rounded(x, decimals=decimals)


def _share(g: Any, tied: Any, lost: Any) -> Any:
    """The winner's gradient: all of `g`, or half of it in a tie."""
    return gate(select(tied, g * 0.5, g), logical_not(lost))


maximum = Elementwise(
    "maximum",
    np.maximum,
    lambda g, out, a, b: _share(g, a == b, a < b),
    lambda g, out, a, b: _share(g, a == b, b < a),
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    lambda g, out, a, b: _share(g, a == b, a > b),
    lambda g, out, a, b: _share(g, a == b, b > a),
)
clipped = Elementwise(
    "clip",
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    lambda g, out, x, low, high: gate(g, (x >= low) & (x <= high)),
    lambda g, out, x, low, high: gate(g, (x < low) & (low <= high)),
    lambda g, out, x, low, high: gate(g, (x > high) | (low > high)),
)


def clip(x: Any, min: Any = None, max: Any = None) -> Result:
    """Limit `x` to an interval, open on a side that is `None`. The slope on a bound is 1."""
    if dtype_of(x).kind != "f" and (min is None or max is None):  # inf would make floats of it
        x = copied(x, "K") if min is None else maximum(x, min)
        return x if max is None else minimum(x, max)
    return clipped(x, -math.inf if min is None else min, math.inf if max is None else max)


# Exponentials and logarithms


def _logaddexp_rule(g: Any, out: Any, a: Any, b: Any) -> Any:
    gap = gate(a - b, logical_not(isinf(a) & (a == b)))
    return gate(g * sigmoid(gap), out != -math.inf)


exp: Op = Elementwise("exp", quiet(np.exp), lambda g, out, x: g * out)
expm1 = Elementwise("expm1", quiet(np.expm1), lambda g, out, x: g * exp(x))
log: Op = Elementwise("log", quiet(np.log), lambda g, out, x: g / x)
log1p = Elementwise("log1p", quiet(np.log1p), lambda g, out, x: g / (1 + x))
log2 = Elementwise("log2", quiet(np.log2), lambda g, out, x: g / (x * math.log(2)))
log10 = Elementwise("log10", quiet(np.log10), lambda g, out, x: g / (x * math.log(10)))
logaddexp = Elementwise(
    "logaddexp",
    quiet(np.logaddexp),
    _logaddexp_rule,
    lambda g, out, a, b: _logaddexp_rule(g, out, b, a),
)

# Trigonometric and hyperbolic functions

sin: Op = Elementwise("sin", quiet(np.sin), lambda g, out, x: g * cos(x))
cos: Op = Elementwise("cos", quiet(np.cos), lambda g, out, x: -g * sin(x))
tan = Elementwise("tan", quiet(np.tan), lambda g, out, x: g * (1 + out * out))
arcsin = Elementwise("arcsin", quiet(np.arcsin), lambda g, out, x: g / sqrt((1 - x) * (1 + x)))
arccos = Elementwise("arccos", quiet(np.arccos), lambda g, out, x: -g / sqrt((1 - x) * (1 + x)))
arctan = Elementwise("arctan", np.arctan, lambda g, out, x: g / (1 + x * x))
sinh: Op = Elementwise("sinh", quiet(np.sinh), lambda g, out, x: g * cosh(x))
cosh: Op = Elementwise("cosh", quiet(np.cosh), lambda g, out, x: g * sinh(x))
tanh = Elementwise("tanh", np.tanh, lambda g, out, x: g * (1.0 - out * out))
arcsinh = Elementwise("arcsinh", np.arcsinh, lambda g, out, x: g / hypot(x, 1))
arccosh = Elementwise(
    "arccosh", quiet(np.arccosh), lambda g, out, x: g / (sqrt(x - 1) * sqrt(x + 1))
)
arctanh = Elementwise("arctanh", quiet(np.arctanh), lambda g, out, x: g / ((1 - x) * (1 + x)))


def nonzero(length: Any) -> Any:
    """A length to divide by: 1 in place of 0, so that the gradient at the origin is 0."""
    return length + (length == 0)


def direction(x: Any, length: Any) -> Any:
    """`x / length`, the slope of a length. At the origin it is 0, and its own slope NaN."""
    unit = x / nonzero(length)
    if not (local.modes.tracking and getattr(x, "requires_grad", False)):
        return unit
    return unit * sqrt(select(length == 0, x - x, 1.0))


def _over_squared(a: Any, length: Any) -> Any:
    return a / nonzero(length) / nonzero(length)


hypot: Op = Elementwise(
    "hypot",
    quiet(np.hypot),
    lambda g, out, a, b: g * direction(a, out),
    lambda g, out, a, b: g * direction(b, out),
)
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    lambda g, out, y, x: g * _over_squared(x, hypot(y, x)),
    lambda g, out, y, x: -g * _over_squared(y, hypot(y, x)),
)

# Activations


def _relu(x: Any) -> Any:
    if type(x) is float:
        return 0.0 if x <= 0 else x
    if type(x) is np.ndarray and x.size > 4096 and x.dtype.kind == "f":
        zeros = np.zeros_like(x)  # NumPy's vector code is for two arrays, and 3 times as fast
        return np.maximum(x, zeros, out=zeros)
    return np.maximum(x, 0)


def _softplus(x: Any) -> Any:
    x = floating(x)
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _logistic_loss(z: Any, t: Any) -> Any:
    share = (z > 0) - t
    return np.log1p(np.exp(-np.abs(z))) + np.where(share, share * z, 0)  # 0 · ∞ counts as 0


relu = Elementwise("relu", _relu, lambda g, out, x: gate(g, out != 0))
sigmoid: Op = Elementwise(
    "sigmoid",
    quiet(lambda x: np.reciprocal(1.0 + np.exp(-floating(x)))),
    lambda g, out, x: g * out * (1.0 - out),
)
softplus = Elementwise("softplus", quiet(_softplus), lambda g, out, x: g * sigmoid(x))
# softplus(z) - t · z, the cross-entropy of sigmoid(z) against t, also for an infinite z.
logistic_loss = Elementwise(
    "logistic_loss",
    quiet(_logistic_loss),
    lambda g, out, z, t: g * (sigmoid(z) - t),
    lambda g, out, z, t: -g * z,
)
erf = Elementwise(
    "erf",
    lambda x: error_function(floating(x)),
    lambda g, out, x: g * (2 / math.sqrt(math.pi)) * exp(-x * x),
)
