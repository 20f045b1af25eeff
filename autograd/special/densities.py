"""The logarithms of the densities that `autograd.scipy.stats` and `nn.distributions` share.

Each is the bare formula at location 0 and scale 1, for valid parameters and a value in the support.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from autograd.ops import reduce
from autograd.ops.elementwise import absolute
from autograd.ops.special import betaln, gammaln, xlog1py, xlogy

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

LOG_2PI = math.log(2 * math.pi)


def normal(z: Tensor) -> Tensor:
    """The standard normal distribution."""
    return -(z * z + LOG_2PI) / 2


def multivariate_normal(z: Tensor) -> Tensor:
    """Independent standard normal entries along the last axis."""
    return reduce.sum(normal(z), -1)


def laplace(z: Tensor) -> Tensor:
    """The Laplace distribution."""
    return -absolute(z) - math.log(2)


def gamma(z: Tensor, a: Tensor) -> Tensor:
    """The gamma distribution of shape `a`."""
    return xlogy(a - 1.0, z) - z - gammaln(a)


def beta(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The beta distribution."""
    return xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b)


def log_multivariate_beta(a: Tensor) -> Tensor:
    """The logarithm of the constant that normalises a Dirichlet density."""
    return reduce.sum(gammaln(a), -1) - gammaln(reduce.sum(a, -1))


def dirichlet(x: Tensor, a: Tensor) -> Tensor:
    """The Dirichlet distribution, with the classes along the last axis."""
    return reduce.sum(xlogy(a - 1.0, x), -1) - log_multivariate_beta(a)


def poisson(k: Tensor, rate: Tensor) -> Tensor:
    """The Poisson distribution."""
    return xlogy(k, rate) - rate - gammaln(k + 1.0)


def log_orderings(counts: Tensor) -> Tensor:
    """The logarithm of the multinomial coefficient of the counts along the last axis."""
    return gammaln(reduce.sum(counts, -1) + 1.0) - reduce.sum(gammaln(counts + 1.0), -1)
