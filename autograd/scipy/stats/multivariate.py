"""The distributions over vectors."""

# mypy: no-warn-return-any
from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from autograd import linalg
from autograd.core.tensor import Tensor
from autograd.ops import reduce
from autograd.ops.arrange import diagonal
from autograd.ops.elementwise import exp, floor, log, select
from autograd.ops.logic import require_within
from autograd.ops.shape import concatenate, moveaxis, reshape
from autograd.ops.special import xlogy
from autograd.scipy.stats.family import in_doubles
from autograd.special import densities

__all__ = ["dirichlet", "multinomial", "multivariate_normal"]


class Frozen:
    """A distribution over vectors with its parameters, whose methods take only a value."""

    def __init__(self, family: object, *parameters: ArrayLike | None) -> None:
        self._family, self._parameters = family, parameters

    def _call(self, method: str, *value: ArrayLike) -> Tensor:
        return getattr(self._family, method)(*value, *self._parameters)

    def logpdf(self, x: ArrayLike) -> Tensor:
        """The logarithm of the density at `x`."""
        return self._call("logpdf", x)

    def pdf(self, x: ArrayLike) -> Tensor:
        """The density at `x`."""
        return self._call("pdf", x)

    def logpmf(self, x: ArrayLike) -> Tensor:
        """The logarithm of the probability of `x`."""
        return self._call("logpmf", x)

    def pmf(self, x: ArrayLike) -> Tensor:
        """The probability of `x`."""
        return self._call("pmf", x)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return self._call("entropy")


def _cholesky_factor(mean: Tensor | None, cov: Tensor) -> Tensor:
    """The factor of a covariance that may be given as a number or as its diagonal."""
    size = cov.shape[-1] if cov.ndim else 1
    size = size if mean is None or not mean.ndim else mean.shape[-1]
    if cov.shape not in ((), (size,)) and cov.shape[-2:] != (size, size):
        raise ValueError(f"a mean of {size} entries does not fit a covariance of shape {cov.shape}")
    if cov.ndim < 2:
        return linalg.cholesky(cov * np.eye(size))
    return linalg.cholesky((cov + cov.swapaxes(-1, -2)) / 2)  # so the gradient is symmetric too


def _half_log_det(factor: Tensor) -> Tensor:
    return reduce.sum(log(diagonal(factor, 0, -2, -1)), -1)


def _normal_logpdf(x: Tensor, cov: Tensor, mean: Tensor | None = None) -> Tensor:
    factor = _cholesky_factor(mean, cov)
    size = factor.shape[-1]
    x = x[..., None] if x.ndim < 2 and size == 1 else x
    if x.shape[-1:] != (size,):
        raise ValueError(f"values of shape {x.shape} do not fit a distribution over {size} entries")
    gap = x if mean is None else x - mean
    if factor.ndim == 2:  # all points are the columns of one system
        columns = reshape(gap, (-1, size)).T
        z = reshape(
            linalg.solve_triangular(factor, columns, 0, True, check_finite=False).T, gap.shape
        )
    else:
        z = linalg.solve_triangular(factor, gap[..., None], 0, True, check_finite=False)[..., 0]
    logs = densities.multivariate_normal(z) - _half_log_det(factor)
    return reshape(logs, tuple(n for n in logs.shape if n != 1))  # as SciPy does


class MultivariateNormal:
    """The normal distribution over vectors, which lie along the last axis.

    `mean` is a vector, or None for zeros. `cov` is a positive definite matrix, its diagonal, or one
    variance for all entries.
    """

    def __call__(self, mean: ArrayLike | None = None, cov: ArrayLike = 1) -> Frozen:
        """The distribution with these parameters."""
        return Frozen(self, mean, cov)

    def logpdf(self, x: ArrayLike, mean: ArrayLike | None = None, cov: ArrayLike = 1) -> Tensor:
        """The logarithm of the density at `x`."""
        return in_doubles(_normal_logpdf, x, cov, *([] if mean is None else [mean]))

    def pdf(self, x: ArrayLike, mean: ArrayLike | None = None, cov: ArrayLike = 1) -> Tensor:
        """The density at `x`."""
        return exp(self.logpdf(x, mean, cov))

    def entropy(self, mean: ArrayLike | None = None, cov: ArrayLike = 1) -> Tensor:
        """The entropy, in nats."""

        def entropy(cov: Tensor, mean: Tensor | None = None) -> Tensor:
            factor = _cholesky_factor(mean, cov)
            return factor.shape[-1] * (1 + densities.LOG_2PI) / 2 + _half_log_det(factor)

        return in_doubles(entropy, cov, *([] if mean is None else [mean]))


def _dirichlet_logpdf(x: Tensor, alpha: Tensor) -> Tensor:
    if alpha.ndim != 1 or not x.ndim or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"values of shape {x.shape} do not fit an alpha of shape {alpha.shape}")
    x = moveaxis(x, 0, -1)
    if x.shape[-1] < len(alpha):
        x = concatenate([x, 1 - reduce.sum(x, -1, keepdims=True)], -1)
    require_within(alpha > 0, 1, 1, "each entry of alpha must be above 0")
    require_within(x, 0, 1, "the entries of a value of dirichlet lie from 0 to 1, got {}")
    message = "a value of dirichlet must add up to 1, but one adds up to {}"
    require_within(reduce.sum(x, -1), 1 - 1e-5, 1 + 1e-5, message)
    return densities.dirichlet(x, alpha)


class Dirichlet:
    """The Dirichlet distribution with a concentration `alpha` for each class.

    As in SciPy, the classes lie along the first axis of a value.
    """

    def __call__(self, alpha: ArrayLike) -> Frozen:
        """The distribution with these parameters."""
        return Frozen(self, alpha)

    def logpdf(self, x: ArrayLike, alpha: ArrayLike) -> Tensor:
        """The logarithm of the density at `x`, whose last class may be left out."""
        return in_doubles(_dirichlet_logpdf, x, alpha)

    def pdf(self, x: ArrayLike, alpha: ArrayLike) -> Tensor:
        """The density at `x`."""
        return exp(self.logpdf(x, alpha))


def _multinomial_logpmf(x: Tensor, n: Tensor, p: Tensor) -> Tensor:
    if not x.ndim or x.shape[-1:] != p.shape[-1:]:
        raise ValueError(f"counts of shape {x.shape} do not fit probabilities of shape {p.shape}")
    require_within(p, 0, 1, "the probabilities of multinomial lie from 0 to 1, got {}")
    message = "the probabilities of multinomial must add up to 1, but some add up to {}"
    require_within(reduce.sum(p, -1), 1 - 1e-5, 1 + 1e-5, message)
    outside = reduce.any((x < 0) | (x != floor(x)), -1) | (reduce.sum(x, -1) != n)
    x = select(outside[..., None], 0.0, x)
    return select(outside, -math.inf, densities.log_orderings(x) + reduce.sum(xlogy(x, p), -1))


class Multinomial:
    """How often each class comes in `n` draws with the probabilities `p`, along the last axis."""

    def __call__(self, n: ArrayLike, p: ArrayLike) -> Frozen:
        """The distribution with these parameters."""
        return Frozen(self, n, p)

    def logpmf(self, x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Tensor:
        """The logarithm of the probability of the counts `x`."""
        return in_doubles(_multinomial_logpmf, x, n, p)

    def pmf(self, x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Tensor:
        """The probability of the counts `x`."""
        return exp(self.logpmf(x, n, p))


multivariate_normal = MultivariateNormal()
dirichlet = Dirichlet()
multinomial = Multinomial()
