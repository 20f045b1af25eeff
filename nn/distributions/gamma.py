"""The gamma distribution, and the two that are made of its draws. They need SciPy.

Their formulas subtract large terms that are nearly equal, so they are computed in float64.
"""

# mypy: no-warn-return-any

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend, stack
from autograd.special import digamma, gammaincinv, gammaln
from nn.distributions.base import (
    Distribution,
    double,
    open_uniform,
    parameters,
    require_positive,
)

__all__ = ["Beta", "Dirichlet", "Gamma"]


def _log_draw(concentration: Tensor, shape: Sequence[int]) -> Tensor:
    """The logarithms of draws from Gamma(a, 1), which for a small a would underflow themselves.

    A draw from Gamma(a + 1, 1), times a uniform draw to the power 1 / a, is one from Gamma(a, 1).
    """
    a = double(concentration)
    return gammaincinv(a + 1, open_uniform(shape)).log() + open_uniform(shape).log() / a


def _inside(draws: Tensor, like: Tensor, below_one: bool) -> Tensor:
    """`draws` in the dtype of `like`, kept off the ends at which the density is 0 or infinite."""
    info = np.finfo(like.dtype)
    highest = float(1 - info.epsneg if below_one else info.max)
    return draws.clip(float(info.tiny), highest).astype(like.dtype)


def expected_logs(a: Tensor) -> Tensor:
    """The mean of the logarithm of each entry of a draw from Dirichlet(a)."""
    return digamma(a) - digamma(a.sum(-1, keepdims=True))


class Gamma(Distribution):
    """The wait for `concentration` events that come at the given `rate`.

    Args:
        concentration: the shape parameter, above 0. It need not be whole.
        rate: the inverse of the scale, above 0.
    """

    has_rsample = True

    def __init__(self, concentration: ArrayLike, rate: ArrayLike) -> None:
        self.concentration, self.rate = parameters(concentration=concentration, rate=rate)
        require_positive("concentration", self.concentration)
        require_positive("rate", self.rate)
        self.batch_shape = self.rate.shape

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        logs = _log_draw(self.concentration, self._shape(sample_shape))
        return _inside(logs.exp() / self.rate, self.rate, below_one=False)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.rate, 0, float(np.finfo(self.rate.dtype).max))
        a, rate = double(self.concentration), double(self.rate)
        return (extend.densities.gamma(rate * x, a) + rate.log()).astype(x.dtype)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        a, rate = double(self.concentration), double(self.rate)
        return (a - rate.log() + gammaln(a) + (1 - a) * digamma(a)).astype(self.rate.dtype)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self.mean / self.rate


class Dirichlet(Distribution):
    """A distribution over vectors of probabilities, whose mean is proportional to `concentration`.

    Args:
        concentration: a number above 0 for each class, along the last axis. The larger they are,
            the nearer the draws lie to the mean.
    """

    has_rsample = True

    def __init__(self, concentration: ArrayLike) -> None:
        (a,) = parameters(concentration=concentration)
        if not a.ndim:
            raise ValueError("Dirichlet needs an axis of classes, but got one number")
        require_positive("concentration", a)
        self.concentration, self.batch_shape, self.event_shape = a, a.shape[:-1], a.shape[-1:]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        logs = _log_draw(self.concentration, self._shape(sample_shape))
        return _inside(logs.softmax(-1), self.concentration, below_one=True)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x, a = self._checked(value, self.concentration, 0, 1), double(self.concentration)
        message = "a value of Dirichlet must add up to 1, but one adds up to {}"
        extend.require_within(double(x).sum(-1), 1 - 1e-5, 1 + 1e-5, message)
        return extend.densities.dirichlet(double(x), a).astype(x.dtype)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        a = double(self.concentration)
        entropy = extend.densities.log_multivariate_beta(a) - ((a - 1) * expected_logs(a)).sum(-1)
        return entropy.astype(self.concentration.dtype)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.concentration / self.concentration.sum(-1, keepdims=True)

    @property
    def variance(self) -> Tensor:
        """The variance."""
        a = double(self.concentration)
        total = a.sum(-1, keepdims=True)
        return (a * (total - a) / (total**2 * (total + 1))).astype(self.concentration.dtype)


class Beta(Distribution):
    """A distribution over probabilities, with the mean a / (a + b).

    Args:
        concentration1: a, above 0, which pulls the draws towards 1.
        concentration0: b, above 0, which pulls them towards 0.
    """

    has_rsample = True

    def __init__(self, concentration1: ArrayLike, concentration0: ArrayLike) -> None:
        a, b = parameters(concentration1=concentration1, concentration0=concentration0)
        require_positive("concentration1", a)
        require_positive("concentration0", b)
        self.concentration1, self.concentration0, self.batch_shape = a, b, a.shape

    def _dirichlet(self) -> Dirichlet:
        """The distribution of the pair (x, 1 - x)."""
        return Dirichlet(stack([self.concentration1, self.concentration0], -1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        return self._dirichlet().rsample(sample_shape)[..., 0].copy()

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.concentration1, 0, 1)
        a, b = double(self.concentration1), double(self.concentration0)
        return extend.densities.beta(double(x), a, b).astype(x.dtype)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return self._dirichlet().entropy()

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self._dirichlet().mean[..., 0]

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self._dirichlet().variance[..., 0]
