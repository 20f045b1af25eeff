"""Accuracy and R², as sums that can be taken on parts of the rows and then added."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nn.estimators.inputs import Array, require_weight


@dataclass(frozen=True)
class Hits:
    """The weight of the rows in which every label is right, and that of all rows."""

    right: float
    weight: float

    @classmethod
    def of(cls, predicted: Array, y: Array, weights: Array) -> Self:
        is_right = predicted == y
        is_right = is_right if is_right.ndim == 1 else is_right.all(1)
        return cls(float((is_right * weights).sum()), float(weights.sum()))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.right + other.right, self.weight + other.weight)

    def score(self) -> float:
        """The accuracy."""
        require_weight(self.weight)
        return self.right / self.weight


@dataclass(frozen=True)
class Residuals:
    """For each target, by the rows' weights: the summed squares of its errors, its mean, the summed
    squares of its deviations from that, and its range."""

    weight: float
    errors: Array
    mean: Array
    deviations: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, predicted: Array, y: Array, weights: Array) -> Self:
        y = y.astype(np.float64)
        mean = np.average(y, 0, weights) if weights.any() else y[0]
        errors, deviations = weights @ (y - predicted) ** 2, weights @ (y - mean) ** 2
        return cls(float(weights.sum()), errors, mean, deviations, y.min(0), y.max(0))

    def __add__(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's update of a variance."""
        weight, shift = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return type(self)(
            weight,
            self.errors + other.errors,
            self.mean + shift * share,
            self.deviations + other.deviations + shift**2 * self.weight * share,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def score(self) -> float:
        """The mean R² of the targets. A constant one scores 1 if it is met exactly, or else 0."""
        require_weight(self.weight)
        varies = (self.low != self.high) & (self.deviations > 0)
        explained = 1 - self.errors / np.where(varies, self.deviations, 1)
        return float(np.where(varies, explained, self.errors == 0).mean())
