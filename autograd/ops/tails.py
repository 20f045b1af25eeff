"""The tails of the gamma and beta distributions, divided by their densities.

Such a ratio neither overflows nor vanishes, so it gives the logarithm of a tail however far out,
and the derivatives by the shape parameters, which SciPy lacks. Each ratio is an integral. Its
derivative by a shape parameter is the same integral with one more logarithm as a factor, so the
ops have the powers of those logarithms as options.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.op import Elementwise, Op
from autograd.ops.elementwise import select, sigmoid
from autograd.ops.operands import Numeric, quiet

Array = NDArray[np.float64]
_SPACING = 1 / 16  # of the quadrature's points, which gives about 13 digits
_BLOCK = 512  # entries that are integrated at once


def _integral(integrand: Callable[..., Array], rate: Callable[..., Array], *inputs: Any) -> Numeric:
    """The integral of `integrand(s, *inputs)` from 0 to infinity, by a double exponential rule.

    The integrand changes at about `rate(*inputs)` near 0. Far out it falls at least as fast as
    exp(-a s), where `a` is the first input.
    """
    dtype = np.result_type(*inputs, 1.0)
    arrays = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in inputs))
    columns, out = [x.reshape(-1, 1) for x in arrays], np.empty(arrays[0].size)
    for start in range(0, len(out), _BLOCK):
        block = [x[start : start + _BLOCK] for x in columns]
        slowest = np.min(block[0], initial=1.0, where=block[0] > 1e-300)
        t = np.arange(-3.625, np.log(300 / slowest), _SPACING)
        points, scale = np.exp(t - np.exp(-t)), 1 / (1 + rate(*block))
        weights = _SPACING * points * (1 + np.exp(-t))
        out[start : start + _BLOCK] = scale[:, 0] * (integrand(scale * points, *block) @ weights)
    return out.reshape(arrays[0].shape).astype(dtype)[()]


def is_upper_gamma_tail(a: Numeric, x: Numeric) -> Numeric:
    """Where `gamma_tail_p` is of the tail above `x`. Elsewhere it is of that below."""
    return x > a + 1.0


@quiet
def _gamma_tail(a: Numeric, x: Numeric, n: int) -> Numeric:
    def integrand(s: Array, a: Array, x: Array, sign: Array) -> Array:
        s = sign * s  # log(u / x)
        values: Array = s**n * np.exp(a * s - x * np.expm1(s))
        return values

    sign = np.where(is_upper_gamma_tail(a, x), 1, -1).astype(np.result_type(a, x, 1.0))
    return _integral(integrand, lambda a, x, _: abs(a - x) + np.sqrt(x), a, x, sign)


def _gamma_tail_by_x(g: Numeric, out: Numeric, a: Numeric, x: Numeric, n: int) -> Numeric:
    if n:
        return g * ((x - a) * out - n * gamma_tail_p(a, x, n=n - 1)) / x
    return g * select(is_upper_gamma_tail(a, x), (x - a) * out - 1.0, (x - a) * out + 1.0) / x


# The integral of log(u / x)**n u**(a - 1) exp(-u) over a tail, divided by x**a exp(-x).
gamma_tail_p: Op = Elementwise(
    "gamma_tail",
    _gamma_tail,
    lambda g, out, a, x, n: g * gamma_tail_p(a, x, n=n + 1),
    _gamma_tail_by_x,
)


@quiet
def _beta_tail(a: Numeric, b: Numeric, z: Numeric, i: int, j: int) -> Numeric:
    def integrand(s: Array, a: Array, b: Array, z: Array) -> Array:
        x, rest = 1 / (1 + np.exp(-z)), 1 / (1 + np.exp(z))  # and u = sigmoid(z - s)
        q = -np.where(s < 1, np.log1p(x * np.expm1(-s)), np.log(rest + x * np.exp(-s)))
        p = np.where(s < 30, -np.log1p(rest * np.expm1(s)), q - s)
        values: Array = p**i * q**j * np.exp(a * p + b * q)
        return values

    def rate(a: Array, b: Array, z: Array) -> Array:
        x, rest = 1 / (1 + np.exp(-z)), 1 / (1 + np.exp(z))
        total: Array = abs(a * rest - b * x) + np.sqrt((a + b) * x * rest)
        return total

    return _integral(integrand, rate, a, b, z)


def _beta_tail_by_z(
    g: Numeric, out: Numeric, a: Numeric, b: Numeric, z: Numeric, i: int, j: int
) -> Numeric:
    x, rest = sigmoid(z), sigmoid(-z)
    slope = (b * x - a * rest) * out + float(i == j == 0)
    slope = slope - i * rest * beta_tail_p(a, b, z, i=i - 1, j=j) if i else slope
    slope = slope + j * x * beta_tail_p(a, b, z, i=i, j=j - 1) if j else slope
    return g * slope


# With x = sigmoid(z): the integral of log(u / x)**i log((1 - u) / (1 - x))**j times
# u**(a - 1) (1 - u)**(b - 1) from 0 to x, divided by x**a (1 - x)**b. It is accurate for x up to
# (a + 1) / (a + b + 2). Beyond that, the other tail is the one to take.
beta_tail_p: Op = Elementwise(
    "beta_tail",
    _beta_tail,
    lambda g, out, a, b, z, i, j: g * beta_tail_p(a, b, z, i=i + 1, j=j),
    lambda g, out, a, b, z, i, j: g * beta_tail_p(a, b, z, i=i, j=j + 1),
    _beta_tail_by_z,
)


def smaller_beta_tail(a: Numeric, b: Numeric, z: Numeric) -> tuple[Numeric, ...]:
    """Where the tail above sigmoid(z) is the one to take, and the arguments of `beta_tail_p`."""
    is_upper = sigmoid(z) * (b + 1.0) > sigmoid(-z) * (a + 1.0)
    return is_upper, select(is_upper, b, a), select(is_upper, a, b), select(is_upper, -z, z)
