"""Distributions over classes and counts. Their draws have no gradient, but `log_prob` has."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import autograd
from autograd import Tensor, extend, rand, special, where
from nn.distributions.base import Distribution, parameters, require_positive
from nn.functional.common import cast_like

__all__ = ["Bernoulli", "Categorical", "Multinomial", "OneHotCategorical"]


def _one_of(probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError("give either probs or logits")
    (given,) = parameters(logits if probs is None else probs)
    extend.require_within(given, -math.inf, math.inf, "probs and logits cannot be {}")
    return given


def _clipped(probs: Any) -> Any:
    """Probabilities kept off 0 and 1, so that their logarithms have a gradient."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clip(eps, 1 - eps)


def weighted(weights: Any, logs: Any) -> Any:
    """`weights * logs`, in which 0 times -inf is 0."""
    return weights * where((weights == 0) & logs.isinf(), 0, logs)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        given = _one_of(probs, logits)
        if logits is None:
            extend.require_within(given, 0, 1, "probs must be between 0 and 1, got {}")
            inside = _clipped(given)
            self.probs, self.logits = given, inside.log() - (-inside).log1p()
        else:
            self.probs, self.logits = given.sigmoid(), given
        self.batch_shape = given.shape

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return (self._noise(rand, sample_shape, self.probs) < self.probs).astype(self.probs.dtype)

    def log_prob(self, value: Any) -> Tensor:
        value, z = cast_like(value, self.probs), self.logits
        extend.require_within(value, 0, 1, "a value of Bernoulli must be between 0 and 1, got {}")
        return -weighted(value, (-z).softplus()) - weighted(1 - value, z.softplus())

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)


class Categorical(Distribution):
    """A position on the last axis, in proportion to `probs` or to `exp(logits)`.

    >>> Categorical([0.0, 3.0, 0.0]).sample((2,))
    Tensor([1, 1])
    """

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        given = _one_of(probs, logits)
        if not given.ndim:
            raise ValueError("Categorical needs an axis of classes, but got one number")
        if logits is None:
            extend.require_within(given, 0, math.inf, "probs must not be negative, got {}")
            require_positive("the sum of probs", given.sum(-1))
            self.probs = given / given.sum(-1, keepdims=True)
            self.logits = _clipped(self.probs).log()
        else:
            self.probs, self.logits = given.softmax(-1), given.log_softmax(-1)
        self.batch_shape = given.shape[:-1]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rows = self.probs.reshape(-1, self.probs.shape[-1])
        drawn = autograd.multinomial(rows, math.prod(sample_shape), True)
        return drawn.T.reshape((*sample_shape, *self.batch_shape)).copy()

    def log_prob(self, value: Any) -> Tensor:
        value, n = extend.as_tensor(value), self.logits.shape[-1]
        if value.dtype.kind == "f":
            extend.require_within(value % 1, 0, 0, "a class is a whole number")
        extend.require_within(value, 0, n - 1, f"there are {n} classes, and {{}} is none of them")
        rows = np.indices(self.batch_shape, sparse=True)
        return self.logits[*rows, value.astype(np.int64)]

    def entropy(self) -> Tensor:
        return -weighted(self.probs, self.logits).sum(-1)


class Multinomial(Distribution):
    """How often each class comes in `total_count` draws from `Categorical(probs, logits)`."""

    def __init__(self, total_count: int = 1, probs: Any = None, logits: Any = None) -> None:
        self.total_count, self._classes = total_count, Categorical(probs, logits)
        self.probs, self.logits = self._classes.probs, self._classes.logits
        self.batch_shape, self.event_shape = self.probs.shape[:-1], self.probs.shape[-1:]

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = self._classes.sample((self.total_count, *sample_shape))
        counts = autograd.zeros(
            drawn.shape[1:] + self.event_shape, dtype=self.probs.dtype, device=drawn.device
        )
        return counts.at[*np.indices(drawn.shape[1:], sparse=True), drawn].add(1)

    def log_prob(self, value: Any) -> Tensor:
        value = cast_like(value, self.probs)
        extend.require_within(value, 0, self.total_count, "a class cannot come {} times")
        orders = special.gammaln(value.sum(-1) + 1) - special.gammaln(value + 1).sum(-1)
        return orders + weighted(value, self.logits).sum(-1)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)


class OneHotCategorical(Multinomial):
    """`Categorical(probs, logits)`, whose draws are one-hot rows."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        super().__init__(1, probs, logits)

    def log_prob(self, value: Any) -> Tensor:
        return self._classes.log_prob(extend.as_tensor(value).argmax(-1))

    def entropy(self) -> Tensor:
        return self._classes.entropy()
