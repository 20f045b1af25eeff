"""An estimator's `DataSource` for an X that is a Dask collection."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nn.estimators import inputs
from nn.estimators.dask import lazy
from nn.estimators.dask.examples import DaskExamples, pickled, unpickled
from nn.estimators.inputs import Array, Rows
from nn.estimators.source import DataSource, InMemory, L, T
from nn.training.dask.cluster import Broadcast, Cluster, gather
from nn.training.dask.partitions import Aligned, partitions_of

if TYPE_CHECKING:
    from nn.estimators.learner import Learner


class DaskSource(DataSource):
    """y and the weights may be Dask collections too, or be in memory.

    Nothing is computed until a method needs it, so `predict` stays lazy.
    """

    def __init__(self, X: Any, y: object = None, sample_weight: object = None) -> None:
        self.X, self.y, self.sample_weight = X, y, sample_weight
        self.partitions, self.cluster = partitions_of(X, "X"), Cluster()
        self._aligned: Aligned | None = None
        row_shape = (len(X.columns),) if hasattr(X, "columns") else X.shape[1:]
        if math.isnan(sum(row_shape)):
            row_shape = self.aligned().shape[1:]
        if len(row_shape) != 1 or not row_shape[0]:
            inputs.require_table(self.aligned().shape)
        self.n_features = row_shape[0]
        self.dtype = np.dtype(np.float32 if np.asarray(X._meta).dtype == np.float32 else np.float64)

    def aligned(self) -> Aligned:
        """The partitions of X, y and the weights. Unknown lengths take a pass to find."""
        self._aligned = self._aligned or Aligned(self.X, self.y, self.sample_weight)
        return self._aligned

    def map_targets(self, function: Callable[[object, int], T]) -> list[T]:
        data = self.aligned()
        return gather(data.map(_on_targets, data.y, call=function))

    def map_rows(self, function: Callable[[L, Rows, object, Array], T], learner: L) -> list[T]:
        data = self.aligned()
        learners = [Broadcast(pickled(learner), len(data.X))] * len(data.X)
        return gather(data.map(_on_rows, learners, data.X, data.y, data.weights, call=function))

    def predict(self, function: Callable[[L, Rows], Array], learner: L) -> Array:
        empty = function(learner, np.empty((0, self.n_features), self.dtype))
        method = partial(_predict, function)
        result: Array = lazy.by_partition(method, pickled(learner), self.X, self.partitions, empty)
        return result

    def training_set(self, learner: Learner) -> DaskExamples:
        return DaskExamples.of(self.cluster, self.aligned(), learner)

    def close(self) -> None:
        self.cluster.release()


# The functions below run on the workers, each on one partition.


def _on_targets(start: int, rows: int, y: object, call: Callable[[object, int], T]) -> T:
    return call(y, rows)


def _on_rows(start: int, rows: int, learner: bytes, *data: object, call: Callable[..., T]) -> T:
    return InMemory(*data).map_rows(call, unpickled(learner))[0]


def _predict(function: Callable[[L, Rows], Array], learner: L, X: object) -> Array:
    return learner._checked_source(X).predict(function, learner)
