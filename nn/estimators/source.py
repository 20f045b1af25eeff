"""Where an estimator takes its rows from: the interface, and its implementation for memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from nn.estimators import inputs
from nn.estimators.examples import Examples, TrainingSet
from nn.estimators.inputs import Array, Rows

if TYPE_CHECKING:
    from nn.estimators.learner import Learner

L = TypeVar("L", bound="Learner")
T = TypeVar("T")


class DataSource(ABC):
    """The X, y and sample_weight of one call, as partitions of rows. Data in memory is just one.

    The functions that the methods take may run in other processes. They are given X as checked
    floats, y as the user gave it, and a weight for each row.

    Attributes:
        n_features: the number of columns of X.
        dtype: float32 if X is, and float64 otherwise.
    """

    n_features: int
    dtype: np.dtype[np.floating]

    @abstractmethod
    def map_targets(self, function: Callable[[object, int], T]) -> list[T]:
        """`function(y, number of rows)` for each partition."""

    @abstractmethod
    def map_rows(self, function: Callable[[L, Rows, object, Array], T], learner: L) -> list[T]:
        """`function(learner, X, y, sample_weight)` for each partition."""

    @abstractmethod
    def predict(self, function: Callable[[L, Rows], Array], learner: L) -> Array:
        """`function(learner, X)` for all partitions, as one array. On Dask it is a lazy one."""

    @abstractmethod
    def training_set(self, learner: Learner) -> TrainingSet:
        """The rows whose weight is above 0, encoded for a learner that has its classes."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the training set holds outside this process."""


class InMemory(DataSource):
    """A list of rows, an array, a DataFrame or a sparse matrix."""

    def __init__(self, X: object, y: object = None, sample_weight: object = None) -> None:
        self.X, self.y, self.sample_weight = inputs.features(X), y, sample_weight
        self.n_features, self.dtype = self.X.shape[1], self.X.dtype

    def map_targets(self, function: Callable[[object, int], T]) -> list[T]:
        return [function(self.y, len(self.X))]

    def map_rows(self, function: Callable[[L, Rows, object, Array], T], learner: L) -> list[T]:
        weights = inputs.row_weights(self.sample_weight, len(self.X))
        return [function(learner, self.X, self.y, weights)]

    def predict(self, function: Callable[[L, Rows], Array], learner: L) -> Array:
        return function(learner, self.X)

    def examples(self, learner: Learner) -> Examples:
        """All the rows, encoded for a learner that has its classes."""
        y = learner._encode(self.y, len(self.X))
        weights = inputs.row_weights(self.sample_weight, len(self.X))
        inputs.require_weight(weights.sum())
        return Examples(self.X, y, weights, learner._row_weights(y, weights))

    def training_set(self, learner: Learner) -> Examples:
        examples = self.examples(learner)
        counted = examples.weights > 0
        return examples if counted.all() else examples[counted]
