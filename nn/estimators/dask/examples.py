"""An estimator's `TrainingSet` on Dask's workers."""

from __future__ import annotations

import copy
import functools
import operator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cloudpickle
import numpy as np

from autograd import Tensor, extend
from nn.estimators import criteria, inputs
from nn.estimators.examples import Examples, TrainingSet, rows_to_validate
from nn.estimators.inputs import Array
from nn.estimators.scores import Hits, Residuals
from nn.layers import Linear
from nn.module import Module
from nn.training.dask.cluster import Broadcast, Cluster, gather, task
from nn.training.dask.data import Tables
from nn.training.dask.objective import DaskObjective
from nn.training.dask.partitions import Aligned, require_rows
from nn.training.dask.tables import Part, Table, apportion, random_mask

if TYPE_CHECKING:
    from nn.estimators.learner import Learner


def pickled(learner: Learner) -> bytes:
    """The learner as it is now, for the workers. They do not need its solver's state."""
    sent = copy.copy(learner)
    sent._moments = {}
    return bytes(cloudpickle.dumps(sent))


def unpickled(learner: bytes) -> Learner:
    result: Learner = cloudpickle.loads(learner)
    return result


class Selection(NamedTuple):
    """Which rows of each partition are in a training set, and what they weigh.

    Attributes:
        learner: encodes the targets.
        class_weights: the weight of each class; a single 1 if there are no classes.
        held_out: whether these are the rows that are held out, or the others.
        seed: decides which rows are held out.
    """

    learner: Learner
    class_weights: Array
    held_out: bool = False
    seed: int = 0

    def examples(self, start: int, rows: int, y: object, given: object, held: Array) -> Examples:
        """A partition's selected rows, without their X. It holds out `held` of each class."""
        y, sample_weight = self.learner._encode(y, rows), inputs.row_weights(given, rows)
        classes = _classes(y)
        weights = sample_weight * self.class_weights[classes]
        counted, is_held = weights > 0, np.zeros(rows, bool)
        for i in np.flatnonzero(held).tolist():
            is_held |= random_mask(counted & (classes == i), held[i], [self.seed, start, i])
        selected = counted & (is_held == self.held_out)
        return Examples(np.empty((rows, 0)), y, sample_weight, weights)[selected]


class DaskExamples(TrainingSet):
    """The rows that a `selection` picks from `data`.

    Args:
        held: for each partition and class, how many rows are held out.
        totals: for each partition, two rows with an entry for each class: the number of selected
            rows, and the sum of their sample weights.
    """

    def __init__(
        self, cluster: Cluster, data: Aligned, selection: Selection, held: Array, totals: Array
    ) -> None:
        self.cluster, self.data, self.selection = cluster, data, selection
        self.counts, self.sample_weights = totals[:, 0].astype(int), totals[:, 1].sum(0)
        is_weighted = data.is_weighted or (selection.class_weights != 1).any()
        mean = self.total_weight() / len(self) if is_weighted and len(self) else None
        columns = data.X, data.y, data.weights, list(held)
        bundles = data.map(_read, *columns, selection=selection, mean=mean)
        takes_indices = selection.learner._criterion() is criteria.softmax_cross_entropy
        y_size = 1 if takes_indices else selection.learner._design["outputs"]
        self.table = Table.of(cluster, data, bundles, self.counts.sum(1), y_size)

    @classmethod
    def of(cls, cluster: Cluster, data: Aligned, learner: Learner) -> Self:
        """All the rows whose weight is above 0."""
        sent = copy.copy(learner)  # it goes with each task, which needs no weights but their dtype
        with extend.private_generator(0):
            sent.module_, sent._moments = Linear(1, 1, dtype=learner._dtype), {}
        count = learner._class_count() or 1
        selection, held = Selection(sent, np.ones(count)), np.zeros((len(data.X), count), int)
        class_weight = getattr(learner, "class_weight", None)
        if data.is_weighted or class_weight is not None or learner.early_stopping:
            totals = _gather_totals(data, selection, held)
        else:  # the classes do not matter, which saves a pass
            totals = np.zeros((len(data.X), 2, count))
            totals[:, :, 0] = np.array(data.lengths)[:, None]
        by_class = totals[:, 1].sum(0)
        inputs.require_weight(by_class.sum())
        if class_weight is not None:
            classes = vars(learner)["classes_"]
            factors = inputs.class_weights(class_weight, classes, np.arange(count), by_class)
            selection, totals = selection._replace(class_weights=factors), totals * (factors > 0)
        return cls(cluster, data, selection, held, totals)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def total_weight(self, with_classes: bool = True) -> float:
        factors = self.selection.class_weights if with_classes else 1
        return float((self.sample_weights * factors).sum())

    def split(self, fraction: float) -> tuple[Self, Self]:
        wanted, rng = rows_to_validate(fraction, self.counts.sum(0).tolist()), extend.generator()
        by_class = zip(self.counts.T, wanted, strict=True)
        held = np.array([apportion(rows, count, rng) for rows, count in by_class]).T
        seeded = self.selection._replace(seed=int(rng.integers(2**63)))
        training, held_out = (
            type(self)(self.cluster, self.data, part, held, _gather_totals(self.data, part, held))
            for part in (seeded, seeded._replace(held_out=True))
        )
        size = training.table.nbytes
        held_out.table.persist(beside=size if size <= self.cluster.capacity else 0)
        return training, held_out

    def fit_arguments(self, learner: Learner) -> dict[str, Any]:
        tables = Tables(self.table, is_mean=True, may_grow=learner.batch_size == "auto")
        return {"model": learner.module_, "X": tables, "compile": learner.compile}

    def mean_loss(self, learner: Learner, module: Module) -> Tensor:
        objective = DaskObjective(module, learner._criterion(), None, list(module.parameters()))
        return objective.over([(bundle, None) for bundle in self.table.bundles])

    def score(self, learner: Learner) -> float:
        """Only for held-out rows, since the others are stored in the form that the loss takes."""
        sent = Broadcast(pickled(learner), len(self.table.bundles))
        sums = gather([task(_score_sums, sent, bundle) for bundle in self.table.bundles])
        return float(functools.reduce(operator.add, sums).score())

    def output_size(self, learner: Learner, rows: int) -> float:
        sent, bundles = pickled(learner), self.table.sample()
        tasks = [task(_output_sizes, x, learner=sent, rows=rows // len(bundles)) for x in bundles]
        return float(np.mean([size for sizes in gather(tasks) for size in sizes]))


def _gather_totals(data: Aligned, selection: Selection, held: Array) -> Array:
    tasks = data.map(_totals, data.y, data.weights, list(held), selection=selection)
    return np.array(gather(tasks))


# The functions below run on the workers.


def _classes(y: Array) -> Array:
    """The class index of each row, or 0 if the rows have no single class."""
    return y if y.ndim == 1 else np.zeros(len(y), int)


def _totals(start: int, rows: int, *columns: Any, selection: Selection) -> Array:
    examples, count = selection.examples(start, rows, *columns), len(selection.class_weights)
    classes = _classes(examples.y)
    return np.array([np.bincount(classes, w, count) for w in (None, examples.sample_weight)])


def _read(
    start: int, rows: int, X: object, *columns: Any, selection: Selection, mean: float | None
) -> list[Part]:
    """X, with what the score needs of held-out rows, or what the loss needs of the others."""
    require_rows(X, rows)
    X, examples = inputs.dense_features(X), selection.examples(start, rows, *columns)
    numbers = examples.row_numbers()
    others: tuple[Array, ...] = examples.y, examples.weights
    if not selection.held_out:
        targets = selection.learner._targets(examples)
        others = (targets,) if mean is None else (targets, examples.weights / mean)
    return [Part(start + numbers, (X if len(numbers) == rows else X[numbers], *others))]


def _score_sums(learner: bytes, parts: list[Part]) -> Hits | Residuals:
    return unpickled(learner)._score_sums(*parts[0].arrays)


def _output_sizes(parts: list[Part], learner: bytes, rows: int) -> list[float]:
    outputs, each = unpickled(learner)._outputs, max(1, rows // len(parts))
    return [abs(outputs(part.arrays[0][:each])).mean() for part in parts if len(part.rows)]
