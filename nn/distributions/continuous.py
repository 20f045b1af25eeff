"""Distributions over real numbers. A draw is a function of the parameters and of plain noise."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import autograd
from autograd import Tensor, extend, linalg, rand, randn, where
from nn.distributions.base import Distribution, parameters, require_positive
from nn.functional.common import cast_like

__all__ = ["Exponential", "Laplace", "LogNormal", "MultivariateNormal", "Normal", "Uniform"]

_LOG_2PI = math.log(2 * math.pi)


class _Located(Distribution):
    has_rsample = True

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = parameters(loc, scale)
        require_positive("scale", self.scale)
        self.batch_shape = self.loc.shape

    def _standardised(self, value: Any) -> Any:
        return (cast_like(value, self.loc) - self.loc) / self.scale

    @property
    def mean(self) -> Tensor:
        return self.loc


class Normal(_Located):
    """The bell curve with the mean `loc` and the standard deviation `scale`.

    >>> mean = Tensor(1.0, requires_grad=True)
    >>> Normal(mean, 2.0).rsample((3,)).sum().backward()
    >>> mean.grad.item()
    3.0
    """

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * self._noise(randn, sample_shape, self.loc)

    def log_prob(self, value: Any) -> Tensor:
        return -(self._standardised(value) ** 2 + _LOG_2PI) / 2 - self.scale.log()

    def cdf(self, value: Any) -> Tensor:
        """The probability of a draw below `value`."""
        return (1 + (self._standardised(value) / math.sqrt(2)).erf()) / 2

    def entropy(self) -> Tensor:
        return (1 + _LOG_2PI) / 2 + self.scale.log()

    @property
    def variance(self) -> Tensor:
        return self.scale**2


class Laplace(_Located):
    """A density that falls off exponentially on both sides of `loc`, by e within each `scale`."""

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        a, b = (self._noise(rand, sample_shape, self.loc) for _ in range(2))
        return self.loc + self.scale * ((-a).log1p() - (-b).log1p())  # of two exponential draws

    def log_prob(self, value: Any) -> Tensor:
        return -abs(self._standardised(value)) - (2 * self.scale).log()

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2


class LogNormal(_Located):
    """The exponential of a draw from `Normal(loc, scale)`."""

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return Normal(self.loc, self.scale).rsample(sample_shape).exp()

    def log_prob(self, value: Any) -> Tensor:
        value = cast_like(value, self.loc)
        require_positive("a value of LogNormal", value)
        return Normal(self.loc, self.scale).log_prob(value.log()) - value.log()

    def entropy(self) -> Tensor:
        return Normal(self.loc, self.scale).entropy() + self.loc

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def variance(self) -> Tensor:
        return (self.scale**2).expm1() * self.mean**2


class Uniform(Distribution):
    """Every number from `low` up to `high` is equally likely."""

    has_rsample = True

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = parameters(low, high)
        require_positive("high - low", self.high - self.low)
        self.batch_shape = self.low.shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.low + (self.high - self.low) * self._noise(rand, sample_shape, self.low)

    def log_prob(self, value: Any) -> Tensor:
        value = cast_like(value, self.low)
        return where((self.low <= value) & (value < self.high), -self.entropy(), -math.inf)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12


class Exponential(Distribution):
    """The wait for an event that comes at the given `rate`."""

    has_rsample = True

    def __init__(self, rate: Any) -> None:
        (self.rate,) = parameters(rate)
        require_positive("rate", self.rate)
        self.batch_shape = self.rate.shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return -(-self._noise(rand, sample_shape, self.rate)).log1p() / self.rate

    def log_prob(self, value: Any) -> Tensor:
        value = cast_like(value, self.rate)
        extend.require_within(value, 0, math.inf, "a wait cannot be {}")
        return self.rate.log() - self.rate * value

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return 1 / self.rate**2


class MultivariateNormal(Distribution):
    """A normal distribution over vectors, with the mean `loc`.

    Give the `covariance_matrix`, its inverse the `precision_matrix`, or its lower Cholesky factor
    `scale_tril`.
    """

    has_rsample = True

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1:
            raise ValueError("give one of covariance_matrix, precision_matrix and scale_tril")
        (loc,) = parameters(loc)
        matrix = cast_like(given[0], loc)
        if not loc.ndim or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(f"a mean of shape {loc.shape} does not fit a matrix of {matrix.shape}")
        if scale_tril is None:
            lean = abs(matrix - matrix.mT).max() / abs(matrix).max()
            extend.require_within(lean, 0, 1e-4, "the matrix must be symmetric")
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

    def _half_log_det(self) -> Any:
        return self.scale_tril.diagonal(0, -2, -1).log().sum(-1).broadcast_to(self.batch_shape)

    def _distance(self, value: Any) -> Any:
        """The square of Mahalanobis's distance from the mean."""
        gap = (cast_like(value, self.loc) - self.loc)[..., None]
        return (linalg.solve(self.scale_tril, gap) ** 2).sum((-2, -1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self._noise(autograd.randn, sample_shape, self.loc)
        return self.loc + (self.scale_tril @ noise[..., None])[..., 0]

    def log_prob(self, value: Any) -> Tensor:
        return -(self._distance(value) + self.event_shape[0] * _LOG_2PI) / 2 - self._half_log_det()

    def entropy(self) -> Tensor:
        return self.event_shape[0] * (1 + _LOG_2PI) / 2 + self._half_log_det()

    @property
    def covariance_matrix(self) -> Tensor:
        """The covariance of each pair of entries."""
        return self.scale_tril @ self.scale_tril.mT

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self.scale_tril**2).sum(-1).broadcast_to(self.loc.shape)
