"""The families of distributions over whole numbers."""

# mypy: no-warn-return-any
import math

from autograd.core.tensor import Tensor
from autograd.ops.elementwise import floor, log, log1p, maximum, select
from autograd.ops.special import betaln, xlog1py, xlogy
from autograd.scipy.stats import tails
from autograd.scipy.stats.family import Discrete, log_complement
from autograd.special import densities

__all__ = ["bernoulli", "binom", "geom", "nbinom", "poisson"]


def _is_probability(p: Tensor) -> Tensor:
    return (p >= 0) & (p <= 1)


def _log_choose(n: Tensor, k: Tensor) -> Tensor:
    return -log(n + 1) - betaln(n - k + 1, k + 1)


def _poisson_log_tail(k: Tensor, mu: Tensor, upper: bool) -> Tensor:
    logs = tails.log_gamma_tail(select(mu == 0, 1.0, mu), k + 1, not upper)
    return select(mu == 0, -math.inf if upper else -mu * (k == 0), logs)


def _geom_log_tail(k: Tensor, p: Tensor, upper: bool) -> Tensor:
    return k * log1p(-p) if upper else log_complement(k * log1p(-p))


poisson = Discrete(
    "poisson",
    ("mu",),
    densities.poisson,
    _poisson_log_tail,
    lambda k, mu, upper: tails.gamma_tail(mu, k + 1, not upper),
    lambda mu: mu >= 0,
)
bernoulli = Discrete(
    "bernoulli",
    ("p",),
    lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p),
    lambda k, p, upper: (log(p) if upper else log1p(-p)) + k,  # k is 0, or NaN
    lambda k, p, upper: (p if upper else 1 - p) + k,
    _is_probability,
    greatest=lambda p: 1.0,
)
binom = Discrete(
    "binom",
    ("n", "p"),
    lambda k, n, p: _log_choose(n, k) + xlogy(k, p) + xlog1py(n - k, -p),
    lambda k, n, p, upper: tails.log_beta_tail(p, k + 1, maximum(n - k, 1.0), not upper),
    lambda k, n, p, upper: tails.beta_tail(p, k + 1, maximum(n - k, 1.0), not upper),
    lambda n, p: (n >= 0) & (n == floor(n)) & _is_probability(p),
    greatest=lambda n, p: n,
)
nbinom = Discrete(
    "nbinom",
    ("n", "p"),
    lambda k, n, p: -log(n + k) - betaln(n, k + 1) + n * log(p) + xlog1py(k, -p),
    lambda k, n, p, upper: tails.log_beta_tail(p, n, k + 1, upper),
    lambda k, n, p, upper: tails.beta_tail(p, n, k + 1, upper),
    lambda n, p: (n > 0) & (p > 0) & (p <= 1),
)
geom = Discrete(
    "geom",
    ("p",),
    lambda k, p: xlog1py(k - 1, -p) + log(p),
    _geom_log_tail,
    is_valid=lambda p: (p > 0) & (p <= 1),
    least=1.0,
)
