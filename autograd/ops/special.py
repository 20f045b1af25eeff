"""The ops behind `autograd.special`. SciPy gives the values, and is imported on first use.

Where the textbook's slope is a difference of nearly equal numbers, the slope is an op of its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.ops.elementwise import (
    absolute,
    clipped,
    cos,
    exp,
    floor,
    gate,
    hypot,
    log,
    log1p,
    relu,
    select,
    sign,
    sin,
)
from autograd.ops.op import Elementwise, Op, Rule
from autograd.ops.operands import quiet
from autograd.support.extras import scipy

ROOT_2, ROOT_PI = math.sqrt(2), math.sqrt(math.pi)


def _from_scipy(name: str, *rules: Rule) -> Op:
    def forward(*inputs: Any) -> Any:
        dtype = np.result_type(*inputs, 1.0)  # in some of SciPy's ufuncs, a number widens float32
        return getattr(scipy("special"), name)(*(np.asarray(x, dtype) for x in inputs))

    return Elementwise(name, forward, *rules)


def _in_doubles(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `function` float64 arrays of one shape, and its result the dtype of the inputs."""

    def forward(*inputs: Any, n: int) -> Any:
        dtype = np.result_type(*inputs, 1.0)
        arrays = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in inputs))
        return function(*map(np.ravel, arrays), n).reshape(arrays[0].shape).astype(dtype)[()]

    return quiet(forward)


def _no_rule(name: str, parameter: str) -> Rule:
    def rule(*arguments: Any) -> Any:
        raise NotImplementedError(
            f"{name} has a derivative by its last argument only, not by `{parameter}`. "
            f"Pass `{parameter}` as a plain number or array, or detach it."
        )

    return rule


# The gamma and beta families


def _polygamma(x: Any, n: int) -> Any:
    return scipy("special").polygamma(n, x) if n else scipy("special").psi(x)


def _polygamma_step(x: Any, step: Any, n: int) -> Any:
    out = _polygamma(x + step, n) - _polygamma(x, n)
    short = np.abs(step) < x / 16  # the difference cancels there, so integrate the slope
    points, weights = np.polynomial.legendre.leggauss(6)
    x, half = x[short, None], step[short, None] / 2
    out[short] = (half * _polygamma(x + half * (points + 1), n + 1)) @ weights
    return out


def _rgamma_rule(g: Any, out: Any, x: Any) -> Any:
    # At a pole of gamma, out * digamma is 0 * inf. The reflection formula has no such trouble.
    pole = (x <= 0) & (x == floor(x))
    at, off = gate(x, pole), select(pole, 1.0, x)
    turn = cos(math.pi * at) - sin(math.pi * at) * digamma(1 - at) / math.pi
    return g * select(pole, gamma(1 - at) * turn, -out * digamma(off))


def _binom_slope(out: Any, n: Any, k: Any, by_k: bool) -> Any:
    # Where k exceeds n by a whole number, as in binom(1, 2), the usual slope is 0 * inf. With
    # b = k - n, the reflection formula gives sin(π b) * beta(n + 1, b) / π, which is smooth.
    zero = (k > n) & (k - n == floor(k - n)) & (out == 0)
    a, b = select(zero, n + 1.0, 1.0), select(zero, k - n, 1.0)
    wave = sin(math.pi * b) / math.pi
    slope = cos(math.pi * b) - wave * polygamma_step(b, a, n=0)
    n, k = select(zero, 1.0, n), select(zero, 0.0, k)
    if by_k:
        return select(zero, beta(a, b) * slope, out * (digamma(n + 1.0 - k) - digamma(k + 1.0)))
    slope = -slope - wave * polygamma_step(a, b, n=0)
    return select(zero, beta(a, b) * slope, out * polygamma_step(n + 1.0 - k, k, n=0))


def _gamma_density(a: Any, x: Any) -> Any:
    return exp(xlogy(a - 1.0, x) - x - gammaln(a))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return exp(xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b))


polygamma: Op = Elementwise(
    "polygamma", _in_doubles(_polygamma), lambda g, out, x, n: g * polygamma(x, n=n + 1)
)
# polygamma(x + step) - polygamma(x)
polygamma_step: Op = Elementwise(
    "polygamma_step",
    _in_doubles(_polygamma_step),
    lambda g, out, x, step, n: g * polygamma_step(x, step, n=n + 1),
    lambda g, out, x, step, n: g * polygamma(x + step, n=n + 1),
)
digamma = _from_scipy("digamma", lambda g, out, x: g * polygamma(x, n=1))
gammaln = _from_scipy("gammaln", lambda g, out, x: g * digamma(x))
gamma = _from_scipy("gamma", lambda g, out, x: g * out * digamma(x))
rgamma = _from_scipy("rgamma", _rgamma_rule)
poch = _from_scipy(
    "poch",
    lambda g, out, z, m: g * out * polygamma_step(z, m, n=0),
    lambda g, out, z, m: g * out * digamma(z + m),
)
betaln = _from_scipy(
    "betaln",
    lambda g, out, a, b: -g * polygamma_step(a, b, n=0),
    lambda g, out, a, b: -g * polygamma_step(b, a, n=0),
)
beta = _from_scipy(
    "beta",
    lambda g, out, a, b: -g * out * polygamma_step(a, b, n=0),
    lambda g, out, a, b: -g * out * polygamma_step(b, a, n=0),
)
binom = _from_scipy(
    "binom",
    lambda g, out, n, k: g * _binom_slope(out, n, k, by_k=False),
    lambda g, out, n, k: g * _binom_slope(out, n, k, by_k=True),
)
gammainc = _from_scipy(
    "gammainc", _no_rule("gammainc", "a"), lambda g, out, a, x: g * _gamma_density(a, x)
)
gammaincc = _from_scipy(
    "gammaincc", _no_rule("gammaincc", "a"), lambda g, out, a, x: -g * _gamma_density(a, x)
)
gammaincinv = _from_scipy(
    "gammaincinv", _no_rule("gammaincinv", "a"), lambda g, out, a, p: g / _gamma_density(a, out)
)
gammainccinv = _from_scipy(
    "gammainccinv", _no_rule("gammainccinv", "a"), lambda g, out, a, p: -g / _gamma_density(a, out)
)
betainc = _from_scipy(
    "betainc",
    *(_no_rule("betainc", name) for name in "ab"),
    lambda g, out, a, b, x: g * _beta_density(a, b, x),
)
betaincc = _from_scipy(
    "betaincc",
    *(_no_rule("betaincc", name) for name in "ab"),
    lambda g, out, a, b, x: -g * _beta_density(a, b, x),
)
betaincinv = _from_scipy(
    "betaincinv",
    *(_no_rule("betaincinv", name) for name in "ab"),
    lambda g, out, a, b, p: g / _beta_density(a, b, out),
)

# The error functions and the normal distribution


def _erfcx(x: Any, n: int) -> Any:
    """The nth derivative y[n] of erfcx, from y[k + 1] = 2 x y[k] + 2 k y[k - 1]."""
    out = scipy("special").erfcx(x)
    if n == 0:
        return out
    far = x > 2  # the recurrence cancels there, so run it backwards, on ratios y[k] / y[k - 1]
    tail, ratio = out[far], 0.0
    for k in range(n + 64, 0, -1):
        ratio = 2 * k / (ratio - 2 * x[far])
        tail = tail * ratio if k <= n else tail
    before, out = out, 2 * x * out - 2 / ROOT_PI
    for k in range(1, n):
        before, out = out, 2 * x * out + 2 * k * before
    out[far] = tail
    return out


def _normal_density(x: Any) -> Any:
    return exp(-x * x / 2) / (ROOT_2 * ROOT_PI)


def _log_ndtr_slope(x: Any) -> Any:
    """density / ndtr. Far to the left both vanish, and erfcx is their ratio."""
    left, right = gate(x, x < 0), select(x < 0, 0.0, x)
    in_the_tail = ROOT_2 / ROOT_PI / erfcx(-left / ROOT_2, n=0)
    return select(x < 0, in_the_tail, _normal_density(right) / ndtr(right))


erfcx: Op = Elementwise("erfcx", _in_doubles(_erfcx), lambda g, out, x, n: g * erfcx(x, n=n + 1))
erfc = _from_scipy("erfc", lambda g, out, x: g * (-2 / ROOT_PI) * exp(-x * x))
erfi = _from_scipy("erfi", lambda g, out, x: g * (2 / ROOT_PI) * exp(x * x))
erfinv = _from_scipy("erfinv", lambda g, out, y: g * (ROOT_PI / 2) * exp(out * out))
erfcinv = _from_scipy("erfcinv", lambda g, out, y: g * (-ROOT_PI / 2) * exp(out * out))
ndtr = _from_scipy("ndtr", lambda g, out, x: g * _normal_density(x))
log_ndtr = _from_scipy("log_ndtr", lambda g, out, x: g * _log_ndtr_slope(x))
ndtri = _from_scipy("ndtri", lambda g, out, p: g / _normal_density(out))
ndtri_exp = _from_scipy("ndtri_exp", lambda g, out, y: g / _log_ndtr_slope(out))

# The entropy family


def _over(x: Any, y: Any) -> Any:
    """x / y, with 0 for 0 / 0: where x is 0, x log y is 0 for every y."""
    return x / (y + ((x == 0) & (y == 0)))


xlogy = _from_scipy("xlogy", lambda g, out, x, y: g * log(y), lambda g, out, x, y: g * _over(x, y))
xlog1py = _from_scipy(
    "xlog1py", lambda g, out, x, y: g * log1p(y), lambda g, out, x, y: g * _over(x, 1.0 + y)
)
entr = _from_scipy("entr", lambda g, out, x: -g * (log(x) + 1))
rel_entr = _from_scipy(
    "rel_entr",
    lambda g, out, x, y: g * (log(x) - log(y) + 1),
    lambda g, out, x, y: -g * _over(x, y),
)
kl_div = _from_scipy(
    "kl_div",
    lambda g, out, x, y: g * (log(x) - log(y)),
    lambda g, out, x, y: g * (1 - _over(x, y)),
)
huber = _from_scipy(
    "huber",
    lambda g, out, delta, r: g * relu(absolute(r) - delta),
    lambda g, out, delta, r: g * clipped(r, -1.0 * delta, delta),
)
pseudo_huber = _from_scipy(
    "pseudo_huber",
    lambda g, out, delta, r: g * (out / delta) ** 2 / hypot(delta, r),
    lambda g, out, delta, r: g * delta * (r / hypot(delta, r)),
)

# Bessel functions. A slope is made of the two neighbouring orders.


def _bessel(name: str, below: float, above: float) -> Op:
    def rule(g: Any, out: Any, v: Any, x: Any) -> Any:
        slope = (below * op(v - 1.0, x) + above * op(v + 1.0, x)) / 2
        if name == "ive":  # it carries the factor exp(-|x|)
            return g * (slope - out * sign(x))
        return g * (slope + out if name == "kve" else slope)

    op = _from_scipy(name, _no_rule(name, "v"), rule)
    return op


jv, yv = _bessel("jv", 1, -1), _bessel("yv", 1, -1)
iv, ive = _bessel("iv", 1, 1), _bessel("ive", 1, 1)
kv, kve = _bessel("kv", -1, -1), _bessel("kve", -1, -1)
