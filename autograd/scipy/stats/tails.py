"""The masses below and above a value under the gamma and beta densities, and their logarithms."""

# mypy: no-warn-return-any
import math

from autograd.core.tensor import Tensor
from autograd.ops import special
from autograd.ops.elementwise import log, log1p, select, softplus
from autograd.ops.tails import beta_tail_p, gamma_tail_p, is_upper_gamma_tail, smaller_beta_tail
from autograd.scipy.stats.family import log_complement


def _wanted(logs: Tensor, is_upper: Tensor, upper: bool) -> Tensor:
    """The logarithm of the `upper` or the lower tail, from that of the one which `is_upper`."""
    is_wanted = is_upper == upper
    return select(is_wanted, logs, log_complement(select(is_wanted, -1.0, logs)))


def gamma_tail(x: Tensor, a: Tensor, upper: bool) -> Tensor:
    """The mass above or below `x` under the gamma density of shape `a`."""
    return special.gammaincc(a, x) if upper else special.gammainc(a, x)


def log_gamma_tail(x: Tensor, a: Tensor, upper: bool) -> Tensor:
    """The logarithm of `gamma_tail`."""
    logs = a * log(x) - x - special.gammaln(a) + log(gamma_tail_p(a, x, n=0))
    return _wanted(logs, is_upper_gamma_tail(a, x), upper)


def gamma_quantile(q: Tensor, a: Tensor, upper: bool) -> Tensor:
    """The inverse of `gamma_tail`."""
    return special.gammainccinv(a, q) if upper else special.gammaincinv(a, q)


def beta_tail(x: Tensor, a: Tensor, b: Tensor, upper: bool) -> Tensor:
    """The mass above or below `x` under the beta density."""
    return special.betaincc(a, b, x) if upper else special.betainc(a, b, x)


def log_beta_tail(x: Tensor, a: Tensor, b: Tensor, upper: bool) -> Tensor:
    """The logarithm of `beta_tail`."""
    is_end = (x == 0) | (x == 1)
    inner = select(is_end, 0.5, x)
    logs = log_beta_tail_at_logit(log(inner) - log1p(-inner), a, b, upper)
    return select(is_end, select(x == float(upper), -math.inf, 0.0), logs)


def log_beta_tail_at_logit(z: Tensor, a: Tensor, b: Tensor, upper: bool) -> Tensor:
    """`log_beta_tail` at sigmoid(z), which can be nearer to 0 or 1 than a float."""
    is_upper, *smaller = smaller_beta_tail(a, b, z)
    density = -a * softplus(-z) - b * softplus(z) - special.betaln(a, b)
    return _wanted(density + log(beta_tail_p(*smaller, i=0, j=0)), is_upper, upper)
