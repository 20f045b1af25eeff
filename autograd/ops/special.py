"""The ops behind `autograd.special`. SciPy gives the values, and is imported on first use.

Where the textbook's slope is a difference of nearly equal numbers, the slope is an op of its own.
"""

# mypy: disable-error-code="empty-body, has-type"
from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Elementwise, Op, Rule
from autograd.ops.elementwise import (
    absolute,
    clip_p,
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
from autograd.ops.logic import logical_not
from autograd.ops.operands import Numeric, quiet
from autograd.ops.shape import astype
from autograd.ops.tails import beta_tail_p, gamma_tail_p, is_upper_gamma_tail, smaller_beta_tail
from autograd.support.extras import scipy

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

ROOT_2, ROOT_PI = math.sqrt(2), math.sqrt(math.pi)


def _from_scipy(*rules: Rule) -> Callable[[Callable[..., Tensor]], Op]:
    """`Elementwise.declare`, with SciPy's function of the same name as the forward function."""

    def declare(stub: Callable[..., Tensor]) -> Op:
        def forward(*inputs: Numeric) -> Numeric:
            dtype = np.result_type(*inputs, 1.0)  # or a float would widen float32
            ufunc = getattr(scipy("special"), stub.__name__)
            return ufunc(*(np.asarray(x, dtype) for x in inputs))

        return Elementwise.declare(forward, *rules)(stub)

    return declare


def _in_doubles(function: Callable[..., Any]) -> Callable[..., Numeric]:
    """Give `function` float64 arrays of one shape, and its result the dtype of the inputs."""

    def forward(*inputs: Numeric, n: int) -> Numeric:
        dtype = np.result_type(*inputs, 1.0)
        arrays = np.broadcast_arrays(*(astype(np.asarray(x), np.float64) for x in inputs))
        return function(*map(np.ravel, arrays), n).reshape(arrays[0].shape).astype(dtype)[()]

    return quiet(forward)


def _no_rule(name: str, parameter: str) -> Rule:
    def rule(*arguments: Any) -> Numeric:
        raise NotImplementedError(
            f"{name} has a derivative by its last argument only, not by `{parameter}`. "
            f"Pass `{parameter}` as a plain number or array, or detach it."
        )

    return rule


# The gamma and beta families


def _polygamma(x: Numeric, n: int) -> Numeric:
    return scipy("special").polygamma(n, x) if n else scipy("special").psi(x)


def _polygamma_step(x: Numeric, step: Numeric, n: int) -> Numeric:
    out = _polygamma(x + step, n) - _polygamma(x, n)
    short = np.abs(step) < x / 16  # the difference cancels there, so integrate the slope
    points, weights = np.polynomial.legendre.leggauss(6)
    x, half = x[short, None], step[short, None] / 2
    out[short] = (half * _polygamma(x + half * (points + 1), n + 1)) @ weights
    return out


def _rgamma_rule(g: Numeric, out: Numeric, x: Numeric) -> Numeric:
    # At a pole of gamma, out * digamma is 0 * inf. The reflection formula has no such trouble.
    pole = (x <= 0) & (x == floor(x))
    at, off = gate(x, pole), select(pole, 1.0, x)
    turn = cos(math.pi * at) - sin(math.pi * at) * digamma(1 - at) / math.pi
    return g * select(pole, gamma(1 - at) * turn, -out * digamma(off))


def _binom_slope(out: Numeric, n: Numeric, k: Numeric, by_k: bool) -> Numeric:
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


def _gamma_density(a: Numeric, x: Numeric) -> Numeric:
    return exp(xlogy(a - 1.0, x) - x - gammaln(a))


def _beta_density(a: Numeric, b: Numeric, x: Numeric) -> Numeric:
    return exp(xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b))


def _gamma_quantile_by_a(a: Numeric, x: Numeric) -> Numeric:
    """How `x` must move with `a` to keep gammainc(a, x) the same."""
    is_end = (x == 0) | (x == math.inf)
    x = select(is_end, 1.0, x)
    slope = x * ((log(x) - digamma(a)) * gamma_tail_p(a, x, n=0) + gamma_tail_p(a, x, n=1))
    return gate(select(is_upper_gamma_tail(a, x), slope, -slope), logical_not(is_end))


def _gammainc_by_a(a: Numeric, x: Numeric) -> Numeric:
    inner = select((x == 0) | (x == math.inf), 1.0, x)
    return -_gamma_quantile_by_a(a, x) * _gamma_density(a, inner)


def _beta_quantile_by_shape(a: Numeric, b: Numeric, x: Numeric, by_b: bool) -> Numeric:
    """How `x` must move with `a` or `b` to keep betainc(a, b, x) the same."""
    is_end = (x == 0) | (x == 1)
    x = select(is_end, 0.5, x)
    is_upper, *smaller = smaller_beta_tail(a, b, log(x) - log1p(-x))
    first, second = beta_tail_p(*smaller, i=1, j=0), beta_tail_p(*smaller, i=0, j=1)
    own, other, log_x = (b, a, log1p(-x)) if by_b else (a, b, log(x))
    slope = (log_x + polygamma_step(own, other, n=0)) * beta_tail_p(*smaller, i=0, j=0)
    slope = x * (1.0 - x) * (slope + select(is_upper == by_b, first, second))
    return gate(select(is_upper, slope, -slope), logical_not(is_end))


def _betainc_by_shape(a: Numeric, b: Numeric, x: Numeric, by_b: bool) -> Numeric:
    inner = select((x == 0) | (x == 1), 0.5, x)
    return -_beta_quantile_by_shape(a, b, x, by_b) * _beta_density(a, b, inner)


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


@_from_scipy(lambda g, out, x: g * polygamma(x, n=1))
def digamma(x: ArrayLike, /) -> Tensor:
    """The derivative of `gammaln`, entry by entry.

    d/dx = polygamma(1, x)
    """


@_from_scipy(lambda g, out, x: g * digamma(x))
def gammaln(x: ArrayLike, /) -> Tensor:
    """The logarithm of the size of `gamma`, entry by entry.

    gammaln(x) = log(abs(gamma(x)))
    d/dx = digamma(x)
    """


@_from_scipy(lambda g, out, x: g * out * digamma(x))
def gamma(x: ArrayLike, /) -> Tensor:
    """The gamma function, which is (x - 1)! at whole numbers, entry by entry.

    d/dx = gamma(x) * digamma(x)
    """


@_from_scipy(_rgamma_rule)
def rgamma(x: ArrayLike, /) -> Tensor:
    """The reciprocal of `gamma`, entry by entry.

    rgamma(x) = 1 / gamma(x)
    d/dx = -digamma(x) / gamma(x)
    """


@_from_scipy(
    lambda g, out, z, m: g * out * polygamma_step(z, m, n=0),
    lambda g, out, z, m: g * out * digamma(z + m),
)
def poch(z: ArrayLike, m: ArrayLike, /) -> Tensor:
    """The rising factorial, entry by entry.

    poch(z, m) = gamma(z + m) / gamma(z)
    d/dz = poch(z, m) * (digamma(z + m) - digamma(z))
    d/dm = poch(z, m) * digamma(z + m)
    """


@_from_scipy(
    lambda g, out, a, b: -g * polygamma_step(a, b, n=0),
    lambda g, out, a, b: -g * polygamma_step(b, a, n=0),
)
def betaln(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The logarithm of the size of `beta`, entry by entry.

    betaln(a, b) = log(abs(beta(a, b)))
    d/da = digamma(a) - digamma(a + b)
    d/db = digamma(b) - digamma(a + b)
    """


@_from_scipy(
    lambda g, out, a, b: -g * out * polygamma_step(a, b, n=0),
    lambda g, out, a, b: -g * out * polygamma_step(b, a, n=0),
)
def beta(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The beta function, entry by entry.

    beta(a, b) = gamma(a) * gamma(b) / gamma(a + b)
    d/da = beta(a, b) * (digamma(a) - digamma(a + b))
    d/db = beta(a, b) * (digamma(b) - digamma(a + b))
    """


@_from_scipy(
    lambda g, out, n, k: g * _binom_slope(out, n, k, by_k=False),
    lambda g, out, n, k: g * _binom_slope(out, n, k, by_k=True),
)
def binom(n: ArrayLike, k: ArrayLike, /) -> Tensor:
    """The binomial coefficient, entry by entry.

    binom(n, k) = gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1))
    d/dn = binom(n, k) * (digamma(n + 1) - digamma(n - k + 1))
    d/dk = binom(n, k) * (digamma(n - k + 1) - digamma(k + 1))
    """


@_from_scipy(
    lambda g, out, a, x: g * _gammainc_by_a(a, x), lambda g, out, a, x: g * _gamma_density(a, x)
)
def gammainc(a: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The regularised lower incomplete gamma function, entry by entry.

    d/da has no closed form, and is computed by quadrature
    d/dx = x**(a - 1) * exp(-x) / gamma(a)
    """


@_from_scipy(
    lambda g, out, a, x: -g * _gammainc_by_a(a, x), lambda g, out, a, x: -g * _gamma_density(a, x)
)
def gammaincc(a: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The regularised upper incomplete gamma function, entry by entry.

    gammaincc(a, x) = 1 - gammainc(a, x)
    d/da has no closed form, and is computed by quadrature
    d/dx = -x**(a - 1) * exp(-x) / gamma(a)
    """


@_from_scipy(
    lambda g, out, a, p: g * _gamma_quantile_by_a(a, out),
    lambda g, out, a, p: g / _gamma_density(a, out),
)
def gammaincinv(a: ArrayLike, p: ArrayLike, /) -> Tensor:
    """The x at which `gammainc(a, x)` is p, entry by entry.

    d/da has no closed form, and is computed by quadrature
    d/dp = gamma(a) * exp(gammaincinv(a, p)) / gammaincinv(a, p)**(a - 1)
    """


@_from_scipy(
    lambda g, out, a, p: g * _gamma_quantile_by_a(a, out),
    lambda g, out, a, p: -g / _gamma_density(a, out),
)
def gammainccinv(a: ArrayLike, p: ArrayLike, /) -> Tensor:
    """The x at which `gammaincc(a, x)` is p, entry by entry.

    d/da has no closed form, and is computed by quadrature
    d/dp = -gamma(a) * exp(gammainccinv(a, p)) / gammainccinv(a, p)**(a - 1)
    """


@_from_scipy(
    lambda g, out, a, b, x: g * _betainc_by_shape(a, b, x, by_b=False),
    lambda g, out, a, b, x: g * _betainc_by_shape(a, b, x, by_b=True),
    lambda g, out, a, b, x: g * _beta_density(a, b, x),
)
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The regularised incomplete beta function, entry by entry.

    d/da has no closed form, and is computed by quadrature
    d/db has no closed form, and is computed by quadrature
    d/dx = x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)
    """


@_from_scipy(
    lambda g, out, a, b, x: -g * _betainc_by_shape(a, b, x, by_b=False),
    lambda g, out, a, b, x: -g * _betainc_by_shape(a, b, x, by_b=True),
    lambda g, out, a, b, x: -g * _beta_density(a, b, x),
)
def betaincc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The complement of `betainc`, entry by entry.

    betaincc(a, b, x) = 1 - betainc(a, b, x)
    d/da has no closed form, and is computed by quadrature
    d/db has no closed form, and is computed by quadrature
    d/dx = -x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)
    """


@_from_scipy(
    lambda g, out, a, b, p: g * _beta_quantile_by_shape(a, b, out, by_b=False),
    lambda g, out, a, b, p: g * _beta_quantile_by_shape(a, b, out, by_b=True),
    lambda g, out, a, b, p: g / _beta_density(a, b, out),
)
def betaincinv(a: ArrayLike, b: ArrayLike, p: ArrayLike, /) -> Tensor:
    """The x at which `betainc(a, b, x)` is p, entry by entry.

    d/da has no closed form, and is computed by quadrature
    d/db has no closed form, and is computed by quadrature
    d/dp = beta(a, b) * betaincinv(a, b, p)**(1 - a) * (1 - betaincinv(a, b, p))**(1 - b)
    """


# The error functions and the normal distribution


def _erfcx(x: Numeric, n: int) -> Numeric:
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


def _normal_density(x: Numeric) -> Numeric:
    return exp(-x * x / 2) / (ROOT_2 * ROOT_PI)


def _log_ndtr_slope(x: Numeric) -> Numeric:
    """density / ndtr. Far to the left both vanish, and erfcx is their ratio."""
    left, right = gate(x, x < 0), select(x < 0, 0.0, x)
    in_the_tail = ROOT_2 / ROOT_PI / erfcx(-left / ROOT_2, n=0)
    return select(x < 0, in_the_tail, _normal_density(right) / ndtr(right))


erfcx: Op = Elementwise("erfcx", _in_doubles(_erfcx), lambda g, out, x, n: g * erfcx(x, n=n + 1))


@_from_scipy(lambda g, out, x: g * (-2 / ROOT_PI) * exp(-x * x))
def erfc(x: ArrayLike, /) -> Tensor:
    """The complement of `erf`, exact also for large x, entry by entry.

    erfc(x) = 1 - erf(x)
    d/dx = -2 / sqrt(pi) * exp(-x**2)
    """


@_from_scipy(lambda g, out, x: g * (2 / ROOT_PI) * exp(x * x))
def erfi(x: ArrayLike, /) -> Tensor:
    """The imaginary error function, entry by entry.

    d/dx = 2 / sqrt(pi) * exp(x**2)
    """


@_from_scipy(lambda g, out, y: g * (ROOT_PI / 2) * exp(out * out))
def erfinv(y: ArrayLike, /) -> Tensor:
    """The inverse of `erf`, entry by entry.

    d/dy = sqrt(pi) / 2 * exp(erfinv(y)**2)
    """


@_from_scipy(lambda g, out, y: g * (-ROOT_PI / 2) * exp(out * out))
def erfcinv(y: ArrayLike, /) -> Tensor:
    """The inverse of `erfc`, entry by entry.

    erfcinv(y) = erfinv(1 - y)
    d/dy = -sqrt(pi) / 2 * exp(erfcinv(y)**2)
    """


@_from_scipy(lambda g, out, x: g * _normal_density(x))
def ndtr(x: ArrayLike, /) -> Tensor:
    """The standard normal distribution function, entry by entry.

    ndtr(x) = (1 + erf(x / sqrt(2))) / 2
    d/dx = exp(-x**2 / 2) / sqrt(2 * pi)
    """


@_from_scipy(lambda g, out, x: g * _log_ndtr_slope(x))
def log_ndtr(x: ArrayLike, /) -> Tensor:
    """The logarithm of `ndtr`, exact also far in the tail, entry by entry.

    log_ndtr(x) = log(ndtr(x))
    d/dx = exp(-x**2 / 2) / sqrt(2 * pi) / ndtr(x)
    """


@_from_scipy(lambda g, out, p: g / _normal_density(out))
def ndtri(p: ArrayLike, /) -> Tensor:
    """The inverse of `ndtr`: the normal quantile, entry by entry.

    d/dp = sqrt(2 * pi) * exp(ndtri(p)**2 / 2)
    """


@_from_scipy(lambda g, out, y: g / _log_ndtr_slope(out))
def ndtri_exp(y: ArrayLike, /) -> Tensor:
    """The inverse of `log_ndtr`, entry by entry.

    ndtri_exp(y) = ndtri(exp(y))
    d/dy = sqrt(2 * pi) * exp(y + ndtri_exp(y)**2 / 2)
    """


# The entropy family


def _over(x: Numeric, y: Numeric) -> Numeric:
    """x / y, with 0 for 0 / 0: where x is 0, x log y is 0 for every y."""
    return x / (y + ((x == 0) & (y == 0)))


@_from_scipy(lambda g, out, x, y: g * log(y), lambda g, out, x, y: g * _over(x, y))
def xlogy(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """A product with a logarithm that is 0 where x is 0, entry by entry.

    xlogy(x, y) = x * log(y)
    d/dx = log(y)
    d/dy = x / y
    """


@_from_scipy(lambda g, out, x, y: g * log1p(y), lambda g, out, x, y: g * _over(x, 1.0 + y))
def xlog1py(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """A product with `log1p` that is 0 where x is 0, entry by entry.

    xlog1py(x, y) = x * log(1 + y)
    d/dx = log(1 + y)
    d/dy = x / (1 + y)
    """


@_from_scipy(lambda g, out, x: -g * (log(x) + 1))
def entr(x: ArrayLike, /) -> Tensor:
    """A term of the entropy, entry by entry.

    entr(x) = -x * log(x)
    d/dx = -log(x) - 1
    """


@_from_scipy(lambda g, out, x, y: g * (log(x) - log(y) + 1), lambda g, out, x, y: -g * _over(x, y))
def rel_entr(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """A term of the relative entropy, entry by entry.

    rel_entr(x, y) = x * log(x / y)
    d/dx = log(x / y) + 1
    d/dy = -x / y
    """


@_from_scipy(lambda g, out, x, y: g * (log(x) - log(y)), lambda g, out, x, y: g * (1 - _over(x, y)))
def kl_div(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """A term of the Kullback-Leibler divergence, entry by entry.

    kl_div(x, y) = x * log(x / y) - x + y
    d/dx = log(x / y)
    d/dy = 1 - x / y
    """


@_from_scipy(
    lambda g, out, delta, r: g * relu(absolute(r) - delta),
    lambda g, out, delta, r: g * clip_p(r, -1.0 * delta, delta),
)
def huber(delta: ArrayLike, r: ArrayLike, /) -> Tensor:
    """Huber's loss of the residual r, entry by entry.

    huber(delta, r) = r**2 / 2 if abs(r) <= delta else delta * (abs(r) - delta / 2)
    d/ddelta = max(abs(r) - delta, 0)
    d/dr = clip(r, -delta, delta)
    """


@_from_scipy(
    lambda g, out, delta, r: g * (out / delta) ** 2 / hypot(delta, r),
    lambda g, out, delta, r: g * delta * (r / hypot(delta, r)),
)
def pseudo_huber(delta: ArrayLike, r: ArrayLike, /) -> Tensor:
    """A smooth `huber`, entry by entry.

    pseudo_huber(delta, r) = delta * (hypot(delta, r) - delta)
    d/ddelta = (hypot(delta, r) - delta)**2 / hypot(delta, r)
    d/dr = delta * r / hypot(delta, r)
    """


# Bessel functions. A slope is made of the two neighbouring orders.


@_from_scipy(_no_rule("jv", "v"), lambda g, out, v, x: g * (jv(v - 1.0, x) - jv(v + 1.0, x)) / 2)
def jv(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The Bessel function of the first kind and order v, entry by entry.

    d/dv is not offered: keep v untracked
    d/dx = (jv(v - 1, x) - jv(v + 1, x)) / 2
    """


@_from_scipy(_no_rule("yv", "v"), lambda g, out, v, x: g * (yv(v - 1.0, x) - yv(v + 1.0, x)) / 2)
def yv(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The Bessel function of the second kind and order v, entry by entry.

    d/dv is not offered: keep v untracked
    d/dx = (yv(v - 1, x) - yv(v + 1, x)) / 2
    """


@_from_scipy(_no_rule("iv", "v"), lambda g, out, v, x: g * (iv(v - 1.0, x) + iv(v + 1.0, x)) / 2)
def iv(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The modified Bessel function of the first kind and order v, entry by entry.

    d/dv is not offered: keep v untracked
    d/dx = (iv(v - 1, x) + iv(v + 1, x)) / 2
    """


@_from_scipy(_no_rule("kv", "v"), lambda g, out, v, x: g * -(kv(v - 1.0, x) + kv(v + 1.0, x)) / 2)
def kv(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The modified Bessel function of the second kind and order v, entry by entry.

    d/dv is not offered: keep v untracked
    d/dx = -(kv(v - 1, x) + kv(v + 1, x)) / 2
    """


@_from_scipy(
    _no_rule("ive", "v"),
    lambda g, out, v, x: g * ((ive(v - 1.0, x) + ive(v + 1.0, x)) / 2 - out * sign(x)),
)
def ive(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """`iv`, scaled so that it does not overflow, entry by entry.

    ive(v, x) = iv(v, x) * exp(-abs(x))
    d/dv is not offered: keep v untracked
    d/dx = (ive(v - 1, x) + ive(v + 1, x)) / 2 - sign(x) * ive(v, x)
    """


@_from_scipy(
    _no_rule("kve", "v"), lambda g, out, v, x: g * (out - (kve(v - 1.0, x) + kve(v + 1.0, x)) / 2)
)
def kve(v: ArrayLike, x: ArrayLike, /) -> Tensor:
    """`kv`, scaled so that it does not vanish, entry by entry.

    kve(v, x) = kv(v, x) * exp(x)
    d/dv is not offered: keep v untracked
    d/dx = kve(v, x) - (kve(v - 1, x) + kve(v + 1, x)) / 2
    """
