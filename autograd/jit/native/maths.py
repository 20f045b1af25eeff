"""Elementwise functions on vectors.

exp, log and their kin are polynomials written inline, since a call to the C library would take
one lane at a time. They are right to a few ulps, and treat NaN and infinity as NumPy does.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from autograd.jit.native.emit import Index, Vector

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
LN2_HIGH = 355 / 512
LN2_LOW = -2.1219444005469058277e-4
# π/2 in parts of 33 bits, whose products with any whole number up to a million are exact.
HALF_PI = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32
_DOUBLE = np.dtype(np.float64)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """c₀ + c₁x + c₂x² + ..., by Horner's rule."""
    total = x.splat(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.fma(x, coefficient)
    return total


def _clamped(x: Vector, low: float, high: float) -> Vector:
    x = (x < low).select(low, x)  # a NaN fails both tests, and stays
    return (x > high).select(high, x)


def _split(x: Vector) -> tuple[Vector, Vector]:
    """The integer n, and p, for which exp(x) = 2ⁿ (1 + p) and p is small."""
    digits = np.finfo(x.dtype).nmant
    shift = x.splat(1.5 * 2.0**digits)  # adding it leaves the nearest integer in the low bits
    shifted = x.fma(1 / math.log(2), shift)
    n = shifted - shift
    r = n.fma(-LN2_LOW, n.fma(-LN2_HIGH, x))
    series = [1 / math.factorial(k) for k in range(2, 8 if digits < 32 else 14)]
    return shifted.bitcast() - shift.bitcast(), (r * r).fma(_polynomial(r, series), r)


def _two_to(n: Vector, like: Vector) -> Vector:
    info = np.finfo(like.dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).bitcast()


def _scaled(x: Vector, n: Vector) -> Vector:
    """x · 2ⁿ, in two steps so that it can overflow, or end among the subnormal numbers."""
    half = n >> 1
    return x * _two_to(half, x) * _two_to(n - half, x)


def exp(x: Vector) -> Vector:
    info = np.finfo(x.dtype)
    # A product that underflows takes a hundred cycles, and masked scores are all of that kind.
    vanishes = x < (info.minexp - info.nmant - 1) * math.log(2)
    limit = 1.2 * math.log(info.max)
    n, p = _split(vanishes.select(0, (x > limit).select(limit, x)))
    return vanishes.select(0, _scaled(p + 1, n))


def expm1(x: Vector) -> Vector:
    n, p = _split(_clamped(x, -40, 40))
    scale = _two_to(n, x)
    near = scale.fma(p, scale - 1).intrinsic("copysign", x)
    return (x > 40).select(exp(x), near)


def tanh(x: Vector) -> Vector:
    """By the addition formula: |x| = n ln(2)/2 + r, and tanh(n ln(2)/2) = (2ⁿ - 1) / (2ⁿ + 1)."""
    info, size = np.finfo(x.dtype), absolute(x)
    size = (size > 20).select(20, size)
    shift = x.splat(1.5 * 2.0**info.nmant + info.maxexp - 1)  # as in `_split`, with 2ⁿ's exponent
    shifted = size.fma(2 / math.log(2), shift)
    r = (shifted - shift).fma(-math.log(2) / 2, size)
    series = [1.0]  # of tanh(r) / r, from tanh' = 1 - tanh²
    for k in range(1, 4 if info.nmant < 32 else 9):
        series.append(-sum(map(operator.mul, series, series[::-1])) / (2 * k + 1))
    square, power = r * r, (shifted.bitcast() << info.nmant).bitcast()
    small = (r * square).fma(_polynomial(square, series[1:]), r)
    less, more = power - 1, power + 1
    return (small.fma(more, less) / small.fma(less, more)).intrinsic("copysign", x)


def logistic_loss(z: Vector, t: Vector) -> Vector:
    share = (z > 0).select(1 - t, -t)
    return log1p(exp(-absolute(z))) + share.equals(0).select(0, share * z)


def sigmoid(x: Vector) -> Vector:
    small = exp(-absolute(x))
    return (x < 0).select(small, 1) / (1 + small)


def log(x: Vector) -> Vector:
    info = np.finfo(x.dtype)
    subnormal = x < float(info.smallest_normal)
    bits = subnormal.select(x * 2.0**info.nmant, x).bitcast()
    # x = 2ⁿ (1 + f) with 1 + f between √½ and √2, and log(1 + f) = 2 artanh(s).
    n = (bits - x.splat(math.sqrt(0.5)).bitcast()) >> info.nmant
    f = (bits - (n << info.nmant)).bitcast() - 1
    s = f / (f + 2)
    series = [2 / k for k in range(3, 11 if info.nmant < 32 else 23, 2)]
    near = (-s).fma(f - s * s * _polynomial(s * s, series), f)
    power = n.to(np.dtype(np.int32)).to(x.dtype) - subnormal.select(x.splat(info.nmant), 0)
    result = power.fma(LN2_HIGH, power.fma(LN2_LOW, near))
    result = (x < math.inf).select(result, x)
    return (x <= 0).select(x.equals(0).select(x.splat(-math.inf), math.nan), result)


def log1p(x: Vector) -> Vector:
    u = x + 1
    lost = (x - (u - 1)) / u  # what rounding took from u, carried through the logarithm
    return u.equals(1).select(x, log(u) + ((u > 0) & (u < math.inf)).select(lost, 0))


def absolute(x: Vector) -> Vector:
    return x.intrinsic("fabs") if x.dtype.kind == "f" else (x < 0).select(-x, x)


def maximum(a: Vector, b: Vector) -> Vector:
    return a.differs(a).select(a, (a > b).select(a, b))


def minimum(a: Vector, b: Vector) -> Vector:
    return a.differs(a).select(a, (a < b).select(a, b))


def relu(x: Vector) -> Vector:
    return (x <= 0).select(0, x)


def power_half(x: Vector) -> Vector:
    """C's pow(x, 0.5), which unlike sqrt gives inf at -inf and 0 at -0."""
    return x.equals(-math.inf).select(math.inf, x.intrinsic("sqrt") + 0)


def power_or_sqrt(a: Vector, b: Vector) -> Vector:
    """pow, but sqrt where the exponent is 0.5, as newer NumPy has it for a scalar exponent."""
    return b.equals(0.5).select(a.intrinsic("sqrt"), _from_libm("pow", a, b))


def _from_libm(name: str, *inputs: Vector) -> Vector:
    """A function of the C library, lane by lane, in double precision."""
    wide = [x.to(_DOUBLE) for x in inputs]
    code, zeros = wide[0].code, wide[0].splat(0)

    def one(lane: Index, result: Vector) -> list[Vector]:
        entries = [f"double {code.emit(f'extractelement {x}, i64 {lane}')}" for x in wide]
        entry = code.call("double", name, *entries)
        return [result.named(code.emit(f"insertelement {result}, double {entry}, i64 {lane}"))]

    return code.loop(0, zeros.lanes, one, [zeros])[0].to(inputs[0].dtype)


def _trigonometric(name: str, x: Vector) -> Vector:
    """sin, cos or tan, from those of r = x - n π/2, which is small."""
    if x.lanes == 1:  # for one entry, the C library has the lower latency
        kind, entry = x.type[5:-1], x.code.emit(f"extractelement {x}, i64 0")
        entry = x.code.call(kind, name + "f" * (kind == "float"), f"{kind} {entry}")
        return x.named(x.code.emit(f"insertelement {x}, {kind} {entry}, i64 0"))
    wide = x.to(_DOUBLE)
    shift = wide.splat(1.5 * 2.0**52)
    shifted = wide.fma(2 / math.pi, shift)
    n, quadrant = shifted - shift, shifted.bitcast().to(np.dtype(f"i{x.dtype.itemsize}"))
    for part in HALF_PI[: x.dtype.itemsize // 4 + 2]:
        wide = n.fma(-part, wide)
    r, last = wide.to(x.dtype), 11 if x.dtype.itemsize == 4 else 19
    square, series = r * r, [(-1) ** (k // 2) / math.factorial(k) for k in range(last)]
    sine = x.equals(0).select(x, (r * square).fma(_polynomial(square, series[3::2]), r))
    cosine = _polynomial(square, series[::2])
    quadrant = quadrant + 1 if name == "cos" else quadrant
    is_odd = (quadrant & 1).differs(0)
    if name == "tan":
        result = is_odd.select(-cosine, sine) / is_odd.select(sine, cosine)
    else:
        size = is_odd.select(cosine, sine)
        result = (quadrant & 2).differs(0).select(-size, size)
    huge = absolute(x) > 1e6
    return x.code.unless(huge, [result], lambda: [huge.select(_from_libm(name, x), result)])[0]


@cache
def _log_erfc() -> list[float]:
    """The coefficients of a polynomial in t that is log erfc(2.5 + 1.5 t), for |t| ≤ 1."""
    t = np.polynomial.chebyshev.chebpts1(10)
    values = [math.log(math.erfc(2.5 + 1.5 * point)) for point in t]
    # The last bits depend on LAPACK, and would make the same code look new to the disk cache.
    return [round(float(c), 12) for c in np.polynomial.polynomial.polyfit(t, values, len(t) - 1)]


def erf(x: Vector) -> Vector:
    if x.dtype == _DOUBLE:
        return _from_libm("erf", x)
    size = _clamped(absolute(x), 0, 4)
    series = [
        2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(11)
    ]
    near = size * _polynomial(size * size, series)
    n, p = _split(_polynomial(size.fma(1 / 1.5, -2.5 / 1.5), _log_erfc()))
    return (size < 1).select(near, 1 - (p + 1) * _two_to(n, x)).intrinsic("copysign", x)


# The ops that only the C library computes, with its names for them.
FROM_LIBM = {
    **{name: name for name in ("sinh", "cosh", "log2", "log10", "hypot")},
    **{f"arc{x}": f"a{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "copy": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "ceil": lambda x: x.intrinsic("ceil"),
    "abs": absolute,
    "sign": lambda x: (x > 0).select(1, (x < 0).select(-1, x.equals(0).select(0, x))),
    "maximum": maximum,
    "minimum": minimum,
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "relu": relu,
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "sigmoid": sigmoid,
    "softplus": lambda x: relu(x) + log1p(exp(-absolute(x))),
    "logistic_loss": logistic_loss,
    "erf": erf,
    **{name: partial(_trigonometric, name) for name in ("sin", "cos", "tan")},
    **{op: partial(_from_libm, name) for op, name in (FROM_LIBM | {"power": "pow"}).items()},
    "power_half": power_half,
    "power_or_sqrt": power_or_sqrt,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Vector.equals,
    "not_equal": Vector.differs,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "logical_not": operator.invert,
    "where": Vector.select,
    "gate": lambda x, mask: mask.select(x, 0),
}
BRANCHING = {
    *FROM_LIBM,
    "power",
    "power_or_sqrt",
    "erf",
    "sin",
    "cos",
    "tan",
}  # they may call the C library
MASK_POSITION = {"where": 0, "gate": 1}  # the input that stays boolean
COMBINE: dict[str, Callable[[Vector, Vector], Vector]] = {
    "sum": operator.add,
    "max": maximum,
    "min": minimum,
}
# Roughly how many vector instructions a function takes, where that is not one.
COSTS = {
    **dict.fromkeys(("divide", "reciprocal", "sqrt", "power_half"), 8),
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "sigmoid"), 30),
    **dict.fromkeys(("softplus", "logistic_loss", "erf", "sin", "cos", "tan"), 60),
    **dict.fromkeys((*FROM_LIBM, "power", "power_or_sqrt"), 600),
}
