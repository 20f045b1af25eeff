"""The `Data` of `nn.fit` for a Dask collection. The rows are checked where they are."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from autograd import Tensor, extend
from nn.module import Module
from nn.training.batches import (
    Array,
    Dataset,
    Source,
    as_weights,
    classes_from,
    count_labels,
    rows_to_hold_out,
)
from nn.training.dask import probe
from nn.training.dask.batches import FullBatch, MiniBatches
from nn.training.dask.cluster import Cluster, gather
from nn.training.dask.objective import DaskObjective
from nn.training.dask.partitions import Aligned, require_rows
from nn.training.dask.tables import Part, Table, apportion, random_mask
from nn.training.data import (
    Batching,
    Data,
    Plan,
    Validation,
    fraction,
    require_batching,
    validation_arrays,
    working_dtype,
)
from nn.training.objective import Loss, Objective
from nn.training.streams import Stream, is_stream

MOST_STEPS = 500  # in an epoch, if the size of a batch is "auto": each waits for the scheduler
MANY_STEPS = 5000  # in an epoch: about a minute of that waiting


class DaskData(Data):
    """An X that is a Dask collection. The other arguments may be such, or be in memory."""

    def __init__(self, X: object, y: object, weights: object, validation: Validation) -> None:
        self.X, self.y, self.weights, self.validation = X, y, weights, validation
        self.cluster = Cluster()

    def plan(self, model: Module, loss: Loss, parameters: list[Tensor], batching: Batching) -> Plan:
        summed = Objective(model, loss).reduction == "sum"
        rows = _Rows.of(self.cluster, self.X, self.y, self.weights, summed=summed)
        held_out: Table | Source | None = None
        if (share := fraction(self.validation)) is not None:
            training, held_out = rows.split(share)
        else:
            training = rows.table()
            if is_stream(self.validation):
                held_out = Stream(self.validation, working_dtype(model))
            elif self.validation is not None:
                given = validation_arrays(self.X, self.y, self.validation)
                checks = _Rows.of(self.cluster, *given, summed=summed, classes=rows.classes)
                held_out = checks.table()
        return Tables(training, held_out, rows.classes).plan(model, loss, parameters, batching)

    def close(self) -> None:
        self.cluster.release()


@dataclass
class Tables(Data):
    """Rows on the workers that have been checked already.

    Attributes:
        is_mean: whether the loss is known to be a mean over the rows, and need not be probed.
        may_grow: whether a batch may be made larger even though its size was given.
    """

    training: Table
    held_out: Table | Source | None = None
    classes: list[str] | None = None
    is_mean: bool = False
    may_grow: bool = False

    def plan(self, model: Module, loss: Loss, parameters: list[Tensor], batching: Batching) -> Plan:
        require_batching(batching.size, batching.shuffle)
        objective, table = DaskObjective(model, loss, self.classes, parameters), self.training
        if (size := self._batch_size(batching)) < len(table):
            batches: FullBatch = MiniBatches(table, size, batching.shuffle, batching.numbered)
        else:
            table.persist()
            batches = FullBatch(table, batching.numbered)
        if not self.is_mean:
            objective.job = objective.job._replace(summed=probe.is_summed(objective.job, table))
        objective.train_on(batches)
        held_out = self.held_out
        if isinstance(held_out, Table):
            held_out.persist(beside=table.nbytes * table.is_persisted)
            held_out = FullBatch(held_out)
        if held_out is not None:
            held_out.require_finite("the validation ")
        return Plan(objective, batches, FullBatch(table), held_out, self.classes)

    def _batch_size(self, batching: Batching) -> int:
        rows, size = len(self.training), batching.size
        if size is None:
            return rows
        if batching.is_default or self.may_grow:
            return max(int(size), math.ceil(rows / MOST_STEPS))
        if rows / size > MANY_STEPS:
            extend.warn(
                f"batch_size={size} makes {math.ceil(rows / size):,} steps an epoch, and on Dask "
                "each waits some milliseconds for the scheduler. Raise it, or pass 'auto'."
            )
        return int(size)


@dataclass
class _Rows:
    """The user's rows, of which tables can be made.

    Attributes:
        summed: whether the loss is a sum, for which the weights are not scaled to average 1.
        y_size: the numbers in a row of y.
    """

    cluster: Cluster
    data: Aligned
    summed: bool
    classes: list[str] | None
    y_size: int = 0

    @classmethod
    def of(
        cls,
        cluster: Cluster,
        X: object,
        y: object = None,
        weights: object = None,
        *,
        summed: bool,
        classes: list[str] | None = None,
    ) -> "_Rows":
        """Without `classes`, any text labels are read from y."""
        rows = cls(cluster, data := Aligned(X, y, weights), summed, classes)
        if y is None:
            return rows
        sizes, counts, others = zip(*gather(data.map(_labels, data.y)), strict=True)
        classes = classes or classes_from(sum(counts, Counter()), [*chain(*others)])
        return replace(rows, classes=classes, y_size=sizes[0])

    def split(self, share: float) -> tuple[Table, Table]:
        """The rows to train on and to hold out: from all partitions, alike in each run."""
        count = rows_to_hold_out(share, self.data.shape[0])
        held = apportion(np.array(self.data.lengths), count, np.random.default_rng(0))
        return self.table(held, False), self.table(held, True)

    def table(self, held: Array | None = None, held_out: bool = False) -> Table:
        """The rows that are `held_out`, or the others, if each partition has so many `held`."""
        data, mean = self.data, 1.0
        counts = [0] * len(data.X) if held is None else held.tolist()
        lengths = np.array(counts) if held_out else np.subtract(data.lengths, counts)
        if data.is_weighted:
            weight = sum(gather(data.map(_weight, data.weights, counts, held_out=held_out)))
            if not weight:
                raise ValueError(
                    "sample_weight is 0 for all the training rows, or all those held out"
                )
            mean = 1.0 if self.summed else weight / lengths.sum()
        columns = data.X, data.y, data.weights, counts
        bundles = data.map(_read, *columns, held_out=held_out, classes=self.classes, mean=mean)
        return Table.of(self.cluster, data, bundles, lengths, self.y_size)


# The functions below run on the workers. `Aligned.map` gives each the number of its partition's
# first row, and the partition's length.


def _labels(start: int, rows: int, y: object) -> tuple[int, Counter[str], list[object]]:
    return np.asarray(y).size // rows, *count_labels(y)


def _selected(start: int, rows: int, held: int, held_out: bool) -> Array | slice:
    """An index for the rows that are held out, or for the others."""
    if not held and not held_out:
        return slice(None)
    mask = random_mask(np.ones(rows, bool), held, [start])
    return mask if held_out else ~mask


def _weight(start: int, rows: int, weights: object, held: int, held_out: bool) -> float:
    return float(as_weights(weights, rows)[_selected(start, rows, held, held_out)].sum())


def _read(
    start: int,
    rows: int,
    X: object,
    y: object,
    weights: object,
    held: int,
    held_out: bool,
    classes: list[str] | None,
    mean: float,
) -> list[Part]:
    require_rows(X, rows)
    arrays = Dataset.of([X] if y is None else [X, y], None, classes).arrays
    if weights is not None:
        arrays = (arrays[0], arrays[-1], as_weights(weights, rows) / mean)
    return [Part(np.arange(start, start + rows), arrays).at(_selected(start, rows, held, held_out))]
