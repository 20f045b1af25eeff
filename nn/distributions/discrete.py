"""Distributions over classes and counts. Their draws have no gradient, but `log_prob` has."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, extend, special, where
from nn.distributions.base import (
    Distribution,
    double,
    open_uniform,
    parameters,
    require_positive,
)

__all__ = ["Bernoulli", "Categorical", "Multinomial", "OneHotCategorical", "Poisson"]


def _one_of(probs: ArrayLike | None, logits: ArrayLike | None) -> Tensor:
    given = {name: x for name, x in [("probs", probs), ("logits", logits)] if x is not None}
    if len(given) != 1:
        raise ValueError("give either probs or logits")
    return parameters(**given)[0]


def _log(x: Tensor) -> Tensor:
    """log(x), with no gradient at 0: the infinite slope would turn an unused entry into NaN."""
    return where(x > 0, where(x > 0, x, 1).log(), -math.inf)


def _weighted(weights: Tensor, logs: Tensor) -> Tensor:
    """`weights * logs`, in which 0 times -inf is 0."""
    return weights * where((weights == 0) & logs.isinf(), 0, logs)


def _require_whole(x: Tensor, message: str) -> None:
    if x.dtype.kind == "f":
        extend.require_within(where(x == x.floor(), 0, x), 0, 0, message)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    def __init__(self, probs: ArrayLike | None = None, logits: ArrayLike | None = None) -> None:
        given = _one_of(probs, logits)
        if logits is None:
            extend.require_within(given, 0, 1, "probs must be between 0 and 1, got {}")
            self.probs, self.logits = given, _log(given) - _log(1 - given)
        else:
            self.probs, self.logits = given.sigmoid(), given
        self.batch_shape = given.shape

    def _log_probs(self) -> tuple[Tensor, Tensor]:
        """log P(0) and log P(1). An infinite logit has lost the slope by `probs`, which has it."""
        p, z = self.probs, self.logits
        zero = where(z == -math.inf, _log(1 - p), -z.softplus())
        return zero, where(z == math.inf, _log(p), -(-z).softplus())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, outside the graph."""
        return (open_uniform(self._shape(sample_shape)) < self.probs).astype(self.probs.dtype)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.probs, 0, 1)
        cure = "For soft targets, use nn.functional.binary_cross_entropy_with_logits."
        _require_whole(x, "a value of Bernoulli is 0 or 1, got {}. " + cure)
        zero, one = self._log_probs()
        return _weighted(1 - x, zero) + _weighted(x, one)

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        zero, one = self._log_probs()
        return -_weighted(zero.exp(), zero) - _weighted(one.exp(), one)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.probs

    @property
    def variance(self) -> Tensor:
        """The variance."""
        p, z = self.probs, self.logits
        return p * where(z.isinf(), 1 - p, (-z).sigmoid())


class Categorical(Distribution):
    """A position on the last axis, in proportion to `probs` or to `exp(logits)`.

    >>> Categorical([0.0, 3.0, 0.0]).sample((2,))
    Tensor([1, 1])
    """

    def __init__(self, probs: ArrayLike | None = None, logits: ArrayLike | None = None) -> None:
        given = _one_of(probs, logits)
        if not given.ndim:
            raise ValueError("Categorical needs an axis of classes, but got one number")
        if logits is None:
            extend.require_within(given, 0, math.inf, "probs must not be negative, got {}")
            require_positive("the sum of probs", given.sum(-1))
            self.probs = given / given.sum(-1, keepdims=True)
            self.logits = _log(self.probs)
        else:
            largest = float(np.finfo(given.dtype).max)
            message = "the largest of a row of logits must be finite, got {}"
            extend.require_within(given.logsumexp(-1), -largest, largest, message)
            # log_softmax rounds the logarithm of a nearly certain class to 0. This restores it.
            logs = given.log_softmax(-1)
            self.probs, self.logits = given.softmax(-1), logs - logs.logsumexp(-1)[..., None]
        self.batch_shape = given.shape[:-1]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, outside the graph."""
        rows = self.probs.reshape(-1, self.probs.shape[-1])
        drawn = rows.multinomial(math.prod(sample_shape), True)
        return drawn.T.reshape((*sample_shape, *self.batch_shape)).copy()

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x, n = extend.as_tensor(value), self.logits.shape[-1]
        self._require_shape(x.shape)
        _require_whole(x, "a class is a whole number, got {}")
        extend.require_within(x, 0, n - 1, f"there are {n} classes, and {{}} is none of them")
        rows = np.indices(self.batch_shape, sparse=True)
        return self.logits[*rows, x.astype(np.int64)]

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return -_weighted(self.probs, self.logits).sum(-1)


class Multinomial(Distribution):
    """How often each class comes in `total_count` draws from `Categorical(probs, logits)`."""

    def __init__(
        self, total_count: int = 1, probs: ArrayLike | None = None, logits: ArrayLike | None = None
    ) -> None:
        self.total_count, self._classes = total_count, Categorical(probs, logits)
        self.probs, self.logits = self._classes.probs, self._classes.logits
        self.batch_shape, self.event_shape = self.probs.shape[:-1], self.probs.shape[-1:]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, outside the graph."""
        drawn = self._classes.sample((self.total_count, *sample_shape))
        counts = autograd.zeros(drawn.shape[1:] + self.event_shape, dtype=np.float64)
        counts = counts.at[*np.indices(drawn.shape[1:], sparse=True), drawn].add(1)
        return counts.astype(self.probs.dtype)

    def _counts(self, value: ArrayLike) -> Tensor:
        n = self.total_count
        x = self._checked(value, self.probs, 0, n)
        _require_whole(x, "a count is a whole number, got {}")
        message = f"the counts in a value must add up to {n}, but some add up to {{}}"
        extend.require_within(double(x).sum(-1), n, n, message)
        return x

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._counts(value)
        # In float64, and normalised again: the terms cancel, and a count multiplies each error.
        k, logs = double(x), double(self.logits).log_softmax(-1)
        return (extend.densities.log_orderings(k) + _weighted(k, logs).sum(-1)).astype(x.dtype)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self.mean * (1 - self.probs)


class OneHotCategorical(Multinomial):
    """`Categorical(probs, logits)`, whose draws are one-hot rows."""

    def __init__(self, probs: ArrayLike | None = None, logits: ArrayLike | None = None) -> None:
        super().__init__(1, probs, logits)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        return self._classes.log_prob(self._counts(value).argmax(-1))

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return self._classes.entropy()


class Poisson(Distribution):
    """The number of events in a unit of time, when they come at the given `rate`. It needs SciPy.

    Args:
        rate: the mean count, 0 or more.
    """

    def __init__(self, rate: ArrayLike) -> None:
        (self.rate,) = parameters(rate=rate)
        largest = float(np.finfo(self.rate.dtype).max)
        extend.require_within(self.rate, 0, largest, "rate must be 0 or more and finite, got {}")
        self.batch_shape = self.rate.shape

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, outside the graph."""
        # The draw is the least k with P(X ≤ k) ≥ u. For any u that float64 can hold, that lies
        # within 16 of the Cornish-Fisher estimate, so five bisections find it.
        rate, u = double(self.rate.detach()), open_uniform(self._shape(sample_shape))
        z = special.ndtri(u)
        k = ((rate + rate.sqrt() * z + (z * z - 1) / 6).floor() - 15).clip(0, None)
        for step in (16, 8, 4, 2, 1):
            k = where(special.gammaincc(k + step, rate) < u, k + step, k)
        return k.astype(self.rate.dtype)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        x = self._checked(value, self.rate, 0, float(np.finfo(self.rate.dtype).max))
        _require_whole(x, "a count is a whole number, got {}")
        k, rate = double(x), double(self.rate)  # the three terms cancel
        return extend.densities.poisson(k, rate).astype(x.dtype)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.rate

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self.rate
