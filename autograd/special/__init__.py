"""Special functions, with the names and arguments of `scipy.special`.

SciPy's own ufuncs of these names also work on nodes. Its plain Python functions (`logsumexp`,
`softmax`, `log_softmax`, `polygamma`, `multigammaln`, `factorial`) convert to arrays, so use these.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.ops import reduce, special
from autograd.ops.elementwise import (
    absolute,
    erf,
    exp,
    expm1,
    floor,
    gate,
    log,
    log1p,
    remainder,
    select,
    sigmoid,
    sign,
    softplus,
)
from autograd.ops.logic import isfinite, isinf, require_within
from autograd.ops.operands import shape_of, stack_if_list
from autograd.ops.shape import Axes, broadcast_to, operand, reshape
from autograd.ops.special import (
    beta,
    betainc,
    betaincc,
    betaincinv,
    betaln,
    binom,
    digamma,
    entr,
    erfc,
    erfcinv,
    erfi,
    erfinv,
    gamma,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
    gammaln,
    huber,
    iv,
    ive,
    jv,
    kl_div,
    kv,
    kve,
    log_ndtr,
    ndtr,
    ndtri,
    ndtri_exp,
    poch,
    pseudo_huber,
    rel_entr,
    rgamma,
    xlog1py,
    xlogy,
    yv,
)  # fmt: skip

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "beta", "betainc", "betaincc", "betaincinv", "betaln", "binom", "digamma", "entr", "erf",
    "erfc", "erfcinv", "erfcx", "erfi", "erfinv", "expit", "expm1", "factorial", "gamma",
    "gammainc", "gammaincc", "gammainccinv", "gammaincinv", "gammaln", "gammasgn", "huber", "i0",
    "i0e", "i1", "i1e", "iv", "ive", "j0", "j1", "jn", "jv", "k0", "k0e", "k1", "k1e", "kl_div",
    "kv", "kve", "log1p", "log_expit", "log_ndtr", "log_softmax", "loggamma", "logit", "logsumexp",
    "multigammaln", "ndtr", "ndtri", "ndtri_exp", "poch", "polygamma", "pseudo_huber", "psi",
    "rel_entr", "rgamma", "softmax", "softplus", "xlog1py", "xlogy", "y0", "y1", "yn", "yv",
]  # fmt: skip

psi, jn, yn = digamma, jv, yv


def polygamma(n: int, x: ArrayLike) -> Tensor:
    """The `n`th derivative of `digamma` at `x`. `n` is one integer that is not negative."""
    if shape_of(n) or n < 0 or n != int(n):
        raise ValueError(f"the order of polygamma must be one integer from 0 on, got {n!r}")
    return special.polygamma(x, n=int(n))


def loggamma(x: ArrayLike) -> Tensor:
    """log(gamma(x)) for `x` from 0 on, and NaN below."""
    x = stack_if_list(x)
    return gammaln(select(x >= 0, x, math.nan))


def gammasgn(x: ArrayLike) -> Tensor:
    """The sign of gamma(x), which `gammaln` drops."""
    x = stack_if_list(x)
    # Left of 0, the signs repeat with period 2, so gamma is asked where it has not vanished.
    return sign(gamma(select(x < -2, remainder(x, 2) - 4.0, x)))


def multigammaln(a: ArrayLike, d: int) -> Tensor:
    """The logarithm of the gamma function of dimension `d`, at `a` above (d - 1) / 2."""
    a, d = stack_if_list(a), operator.index(d)
    require_within(a > (d - 1) / 2, 1, 1, f"multigammaln needs a > (d - 1) / 2 = {(d - 1) / 2}")
    total = cast("Tensor", sum(gammaln(a - j / 2) for j in range(d)))
    return total + d * (d - 1) / 4 * math.log(math.pi)


def factorial(n: ArrayLike) -> Tensor:
    """gamma(n + 1), and 0 where `n` is negative."""
    n = stack_if_list(n)
    return select(n < 0, 0.0, gamma(select(n < 0, 0.0, n) + 1.0))


def erfcx(x: ArrayLike) -> Tensor:
    """exp(x²) erfc(x), which neither overflows nor vanishes for large `x`."""
    return special.erfcx(x, n=0)


def _not_above_zero(x: Tensor) -> Tensor:
    """-|x|, with the slope 1 at 0. On that side, the slopes of the sigmoid do not round to 0."""
    return select(x > 0, -1.0 * x, x)


def expit(x: ArrayLike) -> Tensor:
    """The logistic function of `x`, 1 / (1 + exp(-x))."""
    x = stack_if_list(x)
    small = sigmoid(_not_above_zero(x))
    return select(x > 0, 1 - small, small)


def log_expit(x: ArrayLike) -> Tensor:
    """log(expit(x)), exact also where `x` is far from 0."""
    x = stack_if_list(x)
    return select(x > 0, 0.0, x) - softplus(_not_above_zero(x))


def logit(p: ArrayLike) -> Tensor:
    """The inverse of `expit`: log(p / (1 - p)).

    Args:
        p: probabilities, from 0 to 1.
    """
    p = stack_if_list(p)
    middle = absolute(p - 0.5) < 0.2  # the two logarithms cancel there
    excess, outer = gate(2 * p - 1.0, middle), select(middle, 0.5, p)
    return select(middle, log1p(excess) - log1p(-excess), log(outer) - log1p(-outer))


def softmax(x: ArrayLike, axis: Axes | None = None) -> Tensor:
    """exp(x), scaled to add up to 1 along `axis`; by default, over all entries."""
    return reduce.softmax(operand(x), axis)


def log_softmax(x: ArrayLike, axis: Axes | None = None) -> Tensor:
    """log(softmax(x)) along `axis`; by default, over all entries."""
    return reduce.log_softmax(operand(x), axis)


def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """log(sum(b * exp(a))) along `axis`, without overflow. `keepdims` keeps the summed axes.

    A negative sum gives NaN. With `return_sign`, the result is the logarithm of the sum's size,
    and its sign.

    Args:
        axis: an axis or a tuple of axes. None is all of them.
        b: a factor for each term.
        keepdims: whether the summed axes stay, at length 1.
        return_sign: whether to return the sum's sign as well, and the logarithm of its size.
    """
    a = operand(a)
    if b is None and not return_sign:
        return reduce.logsumexp(a, axis, keepdims=keepdims)
    b = 1.0 if b is None else stack_if_list(b)
    a = broadcast_to(a * 1.0, np.broadcast_shapes(a.shape, shape_of(b)))
    # The result is the same for any shift, so the shift needs no gradient: floor has none.
    peak = floor(reduce.max(select(b == 0, -math.inf, a), axis, keepdims=True))
    peak = gate(peak, isfinite(peak))
    terms = exp(select((b == 0) & isinf(exp(a - peak)), -math.inf, a - peak))
    total = reduce.sum(b * terms, axis, keepdims=keepdims)
    out = log(absolute(total) if return_sign else total) + reshape(peak, shape_of(total))
    return (out, sign(total)) if return_sign else out


def j0(x: ArrayLike) -> Tensor:
    """The Bessel function `jv` of order 0."""
    return jv(0.0, x)


def j1(x: ArrayLike) -> Tensor:
    """The Bessel function `jv` of order 1."""
    return jv(1.0, x)


def y0(x: ArrayLike) -> Tensor:
    """The Bessel function `yv` of order 0."""
    return yv(0.0, x)


def y1(x: ArrayLike) -> Tensor:
    """The Bessel function `yv` of order 1."""
    return yv(1.0, x)


def i0(x: ArrayLike) -> Tensor:
    """The Bessel function `iv` of order 0."""
    return iv(0.0, x)


def i1(x: ArrayLike) -> Tensor:
    """The Bessel function `iv` of order 1."""
    return iv(1.0, x)


def k0(x: ArrayLike) -> Tensor:
    """The Bessel function `kv` of order 0."""
    return kv(0.0, x)


def k1(x: ArrayLike) -> Tensor:
    """The Bessel function `kv` of order 1."""
    return kv(1.0, x)


def i0e(x: ArrayLike) -> Tensor:
    """The Bessel function `ive` of order 0."""
    return ive(0.0, x)


def i1e(x: ArrayLike) -> Tensor:
    """The Bessel function `ive` of order 1."""
    return ive(1.0, x)


def k0e(x: ArrayLike) -> Tensor:
    """The Bessel function `kve` of order 0."""
    return kve(0.0, x)


def k1e(x: ArrayLike) -> Tensor:
    """The Bessel function `kve` of order 1."""
    return kve(1.0, x)
