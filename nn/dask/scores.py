"""The estimators' scores, from what each partition adds to them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from nn.dask.blocks import Aligned, zeros_like
from nn.dask.cluster import Shared, gather, task, total
from nn.dask.tables import Part, Table
from nn.estimators import inputs
from nn.estimators.classifier import Classifier
from nn.estimators.examples import Examples
from nn.estimators.inputs import Array
from nn.estimators.learner import Learner
from nn.estimators.mlp import explained_share

NO_WEIGHT = "every sample_weight is zero, so no row counts"


@dataclass(frozen=True)
class Residuals:
    """Of each target, by the rows' weights: its mean, summed squares and range."""

    weight: float
    errors: Array
    mean: Array
    spread: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, learner: Learner, X: Any, y: Array, weights: Array) -> "Residuals":
        y = y.astype(np.float64)
        mean = np.average(y, 0, weights) if weights.any() else y[0]
        errors, spread = weights @ (y - learner._outputs(X)) ** 2, weights @ (y - mean) ** 2
        return cls(float(weights.sum()), errors, mean, spread, y.min(0), y.max(0))

    def __add__(self, other: "Residuals") -> "Residuals":
        """Chan, Golub and LeVeque's update."""
        weight, shift = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return Residuals(
            weight,
            self.errors + other.errors,
            self.mean + shift * share,
            self.spread + other.spread + shift**2 * self.weight * share,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def explained(self) -> float:
        return explained_share(self.errors, self.spread, self.low != self.high)


def row_weights(sample_weight: Any, rows: int) -> Array:
    """One partition's, which may well all be 0."""
    if sample_weight is not None and not np.isscalar(sample_weight):
        array = inputs.dense(sample_weight, "sample_weight")
        if array.dtype.kind in "biuf" and array.size == rows and not array.any():
            return np.zeros(rows)
    return inputs.row_weights(sample_weight, rows)


def _prepared(learner: Learner, X: Any, y: Any, sample_weight: Any) -> tuple[Aligned, list[Any]]:
    learner._require_fitted()
    if y is None:
        inputs.targets(y, 0)
    data = Aligned(X, y, sample_weight)
    inputs.require_table(data.shape)
    learner._features(zeros_like(X, data.shape))
    sent = [Shared(cloudpickle.dumps(learner), len(data.X))] * len(data.X)
    return data, [sent, data.X, data.y, data.weights]


def accuracy(
    usual: Callable[..., float], learner: Learner, X: Any, y: Any, sample_weight: Any = None
) -> float:
    """A classifier's `score`."""
    data, columns = _prepared(learner, X, y, sample_weight)
    right, weight = total(data.map(_right, *columns, score=usual))
    if not weight:
        raise ValueError(NO_WEIGHT)
    return float(right / weight)


def _right(start: int, rows: int, learner: bytes, X: Any, y: Any, given: Any, score: Any) -> Array:
    weights = row_weights(given, rows)
    share = score(cloudpickle.loads(learner), X, y, weights if weights.any() else None)
    return np.array([share * weights.sum(), weights.sum()])


def r_squared(
    usual: Callable[..., float], learner: Learner, X: Any, y: Any, sample_weight: Any = None
) -> float:
    """A regressor's `score`."""
    data, columns = _prepared(learner, X, y, sample_weight)
    residuals: Residuals = total(data.map(_residuals, *columns))
    if not residuals.weight:
        raise ValueError(NO_WEIGHT)
    return residuals.explained()


def _residuals(start: int, rows: int, pickled: bytes, X: Any, y: Any, given: Any) -> Residuals:
    learner = cloudpickle.loads(pickled)
    examples = learner._examples(learner._features(X), y, None)
    return Residuals.of(learner, examples.X, examples.y, row_weights(given, rows))


def on_held_out(learner: Learner, table: Table) -> float:
    """The score on parts that hold X, the class indices or targets, and the weights."""
    sent = Shared(cloudpickle.dumps(learner), len(table.bundles))
    found = total([task(_held_out, sent, bundle) for bundle in table.bundles])
    return found.explained() if isinstance(found, Residuals) else float(found[0] / found[1])


def _held_out(pickled: bytes, parts: list[Part]) -> Any:
    learner, (X, y, weights) = cloudpickle.loads(pickled), parts[0].arrays
    if not isinstance(learner, Classifier):
        return Residuals.of(learner, X, y, weights)
    return np.array([learner._score(Examples(X, y, weights, weights)), 1]) * weights.sum()


def size_of_outputs(learner: Learner, table: Table, rows: int) -> float:
    """The mean size of the outputs on about so many rows."""
    pickled, bundles = cloudpickle.dumps(learner), table.sample()
    found = gather([task(_sizes, x, pickled=pickled, rows=rows // len(bundles)) for x in bundles])
    return float(np.mean([size for each in found for size in each]))


def _sizes(parts: list[Part], pickled: bytes, rows: int) -> list[float]:
    learner, each = cloudpickle.loads(pickled), max(1, rows // len(parts))
    return [abs(learner._outputs(p.arrays[0][:each])).mean() for p in parts if len(p.rows)]
