"""Distributions over real numbers. A draw is a function of the parameters and of plain noise."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend, linalg, maximum, rand, randn, where
from nn.distributions.base import Distribution, double, parameters, promoted, require_positive

__all__ = ["Exponential", "Laplace", "LogNormal", "MultivariateNormal", "Normal", "Uniform"]

_LOG_2PI = extend.densities.LOG_2PI


def _normal_cdf(z: Tensor) -> Tensor:
    """Φ(z). Below -3.5, where 1 + erf cancels, it is Laplace's continued fraction for the tail."""
    t = fraction = (-z).clip(3.5, 40)
    for k in range(24, 0, -1):
        fraction = t + k / fraction
    tail = (-(t * t + _LOG_2PI) / 2).exp() / fraction
    return where(z < -3.5, tail, (1 + (z / math.sqrt(2)).erf()) / 2)


class _LocationScale(Distribution):
    has_rsample = True

    def __init__(self, loc: ArrayLike, scale: ArrayLike) -> None:
        self.loc, self.scale = parameters(loc=loc, scale=scale)
        require_positive("scale", self.scale)
        self.batch_shape = self.loc.shape

    def _standardised(self, value: ArrayLike) -> Tensor:
        return (self._checked(value, self.loc) - self.loc) / self.scale

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.loc


class Normal(_LocationScale):
    """The bell curve with the mean `loc` and the standard deviation `scale`.

    >>> mean = Tensor(1.0, requires_grad=True)
    >>> Normal(mean, 2.0).rsample((3,)).sum().backward()
    >>> mean.grad.item()
    3.0
    """

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        return self.loc + self.scale * randn(self._shape(sample_shape), dtype=self.loc.dtype)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        return extend.densities.normal(self._standardised(value)) - self.scale.log()

    def cdf(self, value: ArrayLike) -> Tensor:
        """The probability of a draw below `value`."""
        z = self._standardised(value)
        return _normal_cdf(double(z)).astype(z.dtype)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return (1 + _LOG_2PI) / 2 + self.scale.log()

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self.scale**2

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return self.scale


class Laplace(_LocationScale):
    """A density that falls off exponentially on both sides of `loc`, by e within each `scale`."""

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        a, b = (rand(self._shape(sample_shape), dtype=self.loc.dtype) for _ in range(2))
        return self.loc + self.scale * ((-a).log1p() - (-b).log1p())  # of two exponential draws

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        return extend.densities.laplace(self._standardised(value)) - self.scale.log()

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return 1 + (2 * self.scale).log()

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return 2 * self.scale**2


class LogNormal(_LocationScale):
    """The exponential of a draw from `Normal(loc, scale)`."""

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        return Normal(self.loc, self.scale).rsample(sample_shape).exp()

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.loc)
        require_positive("a value of LogNormal", x)
        return Normal(self.loc, self.scale).log_prob(x.log()) - x.log()

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return Normal(self.loc, self.scale).entropy() + self.loc

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return (self.scale**2).expm1() * self.mean**2


class Uniform(Distribution):
    """Every number from `low` up to `high` is equally likely."""

    has_rsample = True

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = parameters(low=low, high=high)
        require_positive("high - low", self.high - self.low)
        self.batch_shape = self.low.shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        noise = rand(self._shape(sample_shape), dtype=self.low.dtype)
        draws = self.low + (self.high - self.low) * noise
        return where(draws < self.high, draws, self.low)  # the sum can round up to `high`

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.low)
        message = "a value lies {} outside the support of Uniform, from low to high"
        extend.require_within(maximum(self.low - x, x - self.high), -math.inf, 0, message)
        return where(x < self.high, -self.entropy(), -math.inf)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return (self.high - self.low).log()

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return (self.high - self.low) ** 2 / 12


class Exponential(Distribution):
    """The wait for an event that comes at the given `rate`."""

    has_rsample = True

    def __init__(self, rate: ArrayLike) -> None:
        (self.rate,) = parameters(rate=rate)
        require_positive("rate", self.rate)
        self.batch_shape = self.rate.shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        return -(-rand(self._shape(sample_shape), dtype=self.rate.dtype)).log1p() / self.rate

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        return self.rate.log() - self.rate * self._checked(value, self.rate, 0)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return 1 - self.rate.log()

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return 1 / self.rate**2


class MultivariateNormal(Distribution):
    """A normal distribution over vectors, with the mean `loc`.

    Give the `covariance_matrix`, its inverse the `precision_matrix`, or its lower Cholesky factor
    `scale_tril`.
    """

    has_rsample = True

    def __init__(
        self,
        loc: ArrayLike,
        covariance_matrix: ArrayLike | None = None,
        precision_matrix: ArrayLike | None = None,
        scale_tril: ArrayLike | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1:
            raise ValueError("give one of covariance_matrix, precision_matrix and scale_tril")
        (loc,) = parameters(loc=loc)
        matrix = promoted(given[0], loc)
        if not loc.ndim or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(f"a mean of shape {loc.shape} does not fit a matrix of {matrix.shape}")
        if scale_tril is None:
            asymmetry = abs(matrix - matrix.mT) / np.max(abs(matrix), (-2, -1), keepdims=True)
            extend.require_within(asymmetry, 0, 1e-4, "the matrix must be symmetric")
            matrix = (matrix + matrix.mT) / 2
            matrix = linalg.cholesky(matrix if precision_matrix is None else linalg.inv(matrix))
        extend.require_within(matrix.triu(1), 0, 0, "scale_tril has {} above its diagonal")
        require_positive("the diagonal of scale_tril", matrix.diagonal(0, -2, -1))
        self.batch_shape = np.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.event_shape = loc.shape[-1:]
        self.loc, self.scale_tril = (
            loc.broadcast_to(self.batch_shape + self.event_shape),
            matrix.tril(),
        )

    def _half_log_det(self) -> Tensor:
        return self.scale_tril.diagonal(0, -2, -1).log().sum(-1).broadcast_to(self.batch_shape)

    def _standardised(self, value: ArrayLike) -> Tensor:
        gap = (self._checked(value, self.loc) - self.loc)[..., None]
        return linalg.solve(self.scale_tril, gap)[..., 0]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        noise = randn(self._shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + (self.scale_tril @ noise[..., None])[..., 0]

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        return (
            extend.densities.multivariate_normal(self._standardised(value)) - self._half_log_det()
        )

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return self.event_shape[0] * (1 + _LOG_2PI) / 2 + self._half_log_det()

    @property
    def covariance_matrix(self) -> Tensor:
        """The covariance of each pair of entries."""
        return self.scale_tril @ self.scale_tril.mT

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.loc

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return (self.scale_tril**2).sum(-1).broadcast_to(self.loc.shape)
