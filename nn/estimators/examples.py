"""The rows that an estimator trains on, once they have been checked and their targets encoded."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from autograd import Tensor, extend
from nn.estimators.inputs import Array, Rows
from nn.estimators.sparse import ByRowNumber, SparseRows, forward
from nn.module import Module
from nn.training.data import StaticData

if TYPE_CHECKING:
    from nn.estimators.learner import Learner


class TrainingSet(ABC):
    """All that a solver needs of its rows, whether they are in memory or on Dask's workers."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @abstractmethod
    def total_weight(self, with_classes: bool = True) -> float:
        """The sum of the rows' sample weights, each times the weight of its class or without."""

    @abstractmethod
    def split(self, fraction: float) -> tuple[Self, Self]:
        """The rows to train on, and a random `fraction` of each class to validate on."""

    @abstractmethod
    def fit_arguments(self, learner: Learner) -> dict[str, Any]:
        """The model and the data, as keyword arguments of `nn.fit`."""

    @abstractmethod
    def mean_loss(self, learner: Learner, module: Module) -> Tensor:
        """The weighted mean of the learner's criterion for `module`, with its graph."""

    @abstractmethod
    def score(self, learner: Learner) -> float:
        """The weighted accuracy or R² of the learner."""

    @abstractmethod
    def output_size(self, learner: Learner, rows: int) -> float:
        """The mean absolute output of the learner's module on about so many rows."""


def rows_to_validate(fraction: float, by_class: list[int]) -> list[int]:
    """How many rows of each class early stopping holds out. Each class keeps at least one."""
    held = [max(0, min(math.ceil(fraction * rows), rows - 1)) for rows in by_class]
    if sum(held) < 2:
        raise ValueError(
            f"early stopping needs at least 2 rows to validate on, but {sum(by_class)} rows and "
            f"validation_fraction={fraction} give {sum(held)}"
        )
    return held


@dataclass(frozen=True)
class Examples(TrainingSet):
    """Rows in this process.

    Attributes:
        y: a class index for each row, a 0 or 1 for each of its labels, or its targets.
        weights: `sample_weight` times the weight of the row's class.
        origin: where these rows were in the user's X, if some were left out.
    """

    X: Rows
    y: Array
    sample_weight: Array
    weights: Array
    origin: Array | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Array) -> Self:
        weights = self.sample_weight[rows], self.weights[rows]
        return type(self)(self.X[rows], self.y[rows], *weights, self.row_numbers()[rows])

    def row_numbers(self) -> Array:
        """Where each row was in the user's X."""
        return np.arange(len(self)) if self.origin is None else self.origin

    def total_weight(self, with_classes: bool = True) -> float:
        return float((self.weights if with_classes else self.sample_weight).sum())

    def split(self, fraction: float) -> tuple[Self, Self]:
        order = extend.generator().permutation(len(self))
        classes = self.y[order] if self.y.ndim == 1 else np.zeros(len(order))
        by_class = [order[classes == index] for index in np.unique(classes)]
        counts, held = rows_to_validate(fraction, [*map(len, by_class)]), np.zeros(len(order), bool)
        for rows, count in zip(by_class, counts, strict=True):
            held[rows[:count]] = True
        return self[~held], self[held]

    def fit_arguments(self, learner: Learner) -> dict[str, Any]:
        y, weights = learner._targets(self), learner._loss_weights(self)
        targets = {"y": y, "sample_weight": weights}
        if isinstance(self.X, SparseRows):  # no two batches have the same graph to compile
            model = ByRowNumber(learner.module_, self.X)
            return {"model": model, "X": np.arange(len(self)), "compile": False, **targets}
        arguments = {"model": learner.module_, "compile": learner.compile}
        if callable(learner.learning_rate) or not extend.is_library(type(learner)):
            return arguments | {"X": self.X, **targets}  # the user's code runs between the epochs
        return arguments | {"X": StaticData(self.X, y, weights, None, learner._likely_epochs())}

    def mean_loss(self, learner: Learner, module: Module) -> Tensor:
        X = self.X if isinstance(self.X, SparseRows) else self.X.astype(learner._dtype)
        z = forward(module, X)
        losses = learner._criterion()(z, Tensor(learner._targets(self), label="y"))
        if (weights := learner._loss_weights(self)) is not None:
            losses = losses * Tensor(weights / weights.mean(), dtype=z.dtype, label="weights")
        return losses.mean()

    def score(self, learner: Learner) -> float:
        return learner._score_sums(self.X, self.y, self.weights).score()

    def output_size(self, learner: Learner, rows: int) -> float:
        return float(np.abs(learner._outputs(self.X[:rows])).mean())
