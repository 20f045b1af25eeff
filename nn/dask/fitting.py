"""`nn.fit` on Dask: the rows are checked where they are, and the usual loop is run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd import Tensor, extend
from nn.dask import probe
from nn.dask.batches import Dealt, Whole
from nn.dask.blocks import Aligned, require_rows
from nn.dask.cluster import Cluster, Task, gather, home_of, housed
from nn.dask.objective import Spread
from nn.dask.tables import Part, Table, chosen, deal
from nn.module import Module
from nn.training import History
from nn.training.batches import Array, Dataset, Source, as_numbers, text_classes
from nn.training.loop import require_auto, require_count
from nn.training.objective import Loss, Objective
from nn.training.sources import Sources, _require_same_columns, working_dtype
from nn.training.spread import Remote
from nn.training.streams import Stream, is_stream

MOST_STEPS = 500  # in an epoch, if the size of a batch is "auto": each waits for the scheduler
MANY_STEPS = 5000  # in an epoch: about a minute of that waiting


@dataclass
class Rows(Remote):
    """What the training loop is given in place of X.

    grows: whether the size of a batch was left open.
    numbered: whether a hook wants the row numbers of each batch.
    is_trusted: whether the loss is known to be a mean over the rows.
    """

    training: Table
    held_out: Table | Source | None = None
    classes: list[str] | None = None
    grows: bool = False
    numbered: bool = False
    is_trusted: bool = False

    def plan(
        self, model: Module, loss: Loss, parameters: list[Tensor], size: Any, shuffle: bool
    ) -> tuple[Objective, Sources]:
        if shuffle not in (True, False):
            raise ValueError(f"shuffle must be True or False, got {shuffle!r}")
        objective, table = Spread(model, loss, self.classes, parameters), self.training
        if (size := self._size(size)) < len(table):
            batches: Whole = Dealt(table, size, shuffle, self.numbered)
        else:
            table.keep()
            batches = Whole(table, self.numbered)
        if not self.is_trusted:
            objective.job = objective.job._replace(summed=probe.is_summed(objective.job, table))
        objective.train_on(batches)
        held_out = self.held_out
        if isinstance(held_out, Table):
            held_out.keep(beside=table.nbytes * table.is_kept)
            held_out = Whole(held_out)
        if held_out is not None:
            held_out.require_finite("the validation ")
        return objective, Sources(batches, Whole(table), held_out)

    def _size(self, size: Any) -> int:
        rows = len(self.training)
        if size is None:
            return rows
        require_count("batch_size", size)
        if self.grows:
            return max(int(size), math.ceil(rows / MOST_STEPS))
        if rows / size > MANY_STEPS:
            extend.warn(
                f"batch_size={size} makes {math.ceil(rows / size):,} steps an epoch, and on Dask "
                "each waits some milliseconds for the scheduler. Raise it, or pass 'auto'."
            )
        return int(size)


def without_compiling(choice: Any) -> bool:
    """The `compile` for the loop, whose step only waits for the workers."""
    require_auto("compile", choice)
    if choice != "auto" and choice:
        extend.warn("compile=True has no effect on Dask, where no step sees the rows")
    return False


def table_of(
    cluster: Cluster, X: Any, data: Aligned, bundles: list[Task], lengths: Any, others: int
) -> Table:
    """The `bundles` that have rows. A row has so many `others` beside those numbers of X."""
    used = np.flatnonzero(lengths).tolist()
    itemsize = getattr(getattr(X, "dtype", None), "itemsize", 8)
    return Table(
        cluster,
        [housed(bundles[i], home_of(data.X[i])) for i in used],
        [int(lengths[i]) for i in used],
        math.prod(data.shape[1:]) * (4 if itemsize == 4 else 8) + 8 * (others + 2),
    )


def fit(
    usual: Callable[..., History],
    model: Module,
    X: Any,
    y: Any = None,
    *,
    loss: Loss,
    sample_weight: Any = None,
    validation: Any = None,
    compile: Any = "auto",
    **options: Any,
) -> History:
    """`nn.fit`, which is `usual`, for an X that is a Dask collection."""
    if not isinstance(model, Module):
        return usual(model, None, loss=loss, **options)  # which says what is wrong
    compile, summed = without_compiling(compile), Objective(model, loss).reduction == "sum"
    with Cluster() as cluster:
        data = _Data(cluster, X, y, sample_weight, summed)
        held_out: Table | Source | None = None
        if isinstance(validation, int | float | np.number):
            training, held_out = data.split(float(validation))
        else:
            training = data.table()
        if validation is not None and held_out is None:
            if is_stream(validation):
                held_out = Stream(validation, working_dtype(model))
            else:
                given = _validation(X, y, validation)
                held_out = _Data(cluster, *given, summed, like=data).table()
        grows, numbered = options.get("batch_size", "auto") == "auto", "after_step" in options
        rows = Rows(training, held_out, data.classes, grows, numbered)
        return usual(model, rows, loss=loss, compile=compile, **options)


def _validation(X: Any, y: Any, validation: Any) -> tuple[Any, Any, Any]:
    if y is None and not isinstance(validation, tuple):
        validation = (validation, None)
    if not (isinstance(validation, tuple | list) and len(validation) in (2, 3)):
        raise TypeError(
            "validation must be a fraction, (X, y), (X, y, sample_weight) or an iterable of batches"
        )
    _require_same_columns("X", X, validation[0])
    _require_same_columns("y", y, validation[1])
    return validation[0], validation[1], validation[2] if len(validation) == 3 else None


class _Data:
    """The user's rows, of which tables can be made. Their classes may be `like` those of others."""

    def __init__(
        self, cluster: Cluster, X: Any, y: Any, weights: Any, summed: bool, like: Any = None
    ) -> None:
        self.cluster, self.X, self.data = cluster, X, (data := Aligned(X, y, weights))
        self.is_weighted, self.summed = weights is not None, summed
        self.width, self.classes = 0, like.classes if like else None
        if y is not None:
            shapes, kinds = zip(*gather(data.map(_kinds, data.y)), strict=True)
            self.width = math.prod(shapes[0][1:])
            labels = np.array([label for each in kinds for label in each], object)
            self.classes = self.classes if like else text_classes(labels)

    def split(self, fraction: float) -> tuple[Table, Table]:
        """The rows to train on, and those to hold out: the same in each run, from all over."""
        rows = self.data.shape[0]
        count = round(fraction * rows) if 0 < fraction < 1 else 0
        if not 0 < count < rows:
            raise ValueError(
                f"validation={fraction} must be a fraction between 0 and 1 that leaves some of "
                f"the {rows} rows on each side"
            )
        held = deal(np.array(self.data.lengths), count, np.random.default_rng(0))
        return self.table(held, False), self.table(held, True)

    def table(self, held: Array | None = None, side: bool = False) -> Table:
        """The rows on one `side`, if each partition has so many `held` out."""
        data, mean = self.data, 1.0
        counts = [0] * len(data.X) if held is None else held.tolist()
        lengths = np.array(counts) if side else np.subtract(data.lengths, counts)
        if self.is_weighted:
            weight = sum(gather(data.map(_weight, data.weights, counts, side=side)))
            if not weight:
                raise ValueError(
                    "sample_weight is 0 for all the training rows, or all those held out"
                )
            mean = 1.0 if self.summed else weight / lengths.sum()
        columns = data.X, data.y, data.weights, counts
        bundles = data.map(_read, *columns, side=side, classes=self.classes, mean=mean)
        return table_of(self.cluster, self.X, data, bundles, lengths, self.width)


def _kinds(start: int, rows: int, y: Any) -> tuple[tuple[int, ...], list[Any]]:
    """The shape of the targets, each different text among them, and one that is no text."""
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if labels.dtype.kind not in "OUT":
        return labels.shape, labels.ravel()[:1].tolist()
    cells = labels.ravel().tolist()
    texts = {cell for cell in cells if isinstance(cell, str)}
    return labels.shape, [*texts, *[cell for cell in cells if not isinstance(cell, str)][:1]]


def _side(start: int, rows: int, held: int, side: bool) -> Any:
    """An index for the rows that are held out, or for the others."""
    if not held and not side:
        return slice(None)
    return chosen(np.ones(rows, bool), held, [start]) == side


def _weights(weights: Any, rows: int) -> Array:
    """One partition's, which may well all be 0."""
    array = as_numbers("sample_weight", weights)
    checked = Dataset.of([np.ones(rows), np.ones(rows), array if array.any() else array + 1], None)
    return checked.arrays[-1] * bool(array.any())


def _weight(start: int, rows: int, weights: Any, held: int, side: bool) -> float:
    return float(_weights(weights, rows)[_side(start, rows, held, side)].sum())


def _read(
    start: int,
    rows: int,
    X: Any,
    y: Any,
    weights: Any,
    held: int,
    side: bool,
    classes: list[str] | None,
    mean: float,
) -> list[Part]:
    require_rows(X, rows)
    arrays = Dataset.of([X] if y is None else [X, y], None, None if y is None else classes).arrays
    if weights is not None:
        arrays = (arrays[0], arrays[-1], _weights(weights, rows) / mean)
    return [Part(np.arange(start, start + rows), arrays).at(_side(start, rows, held, side))]
