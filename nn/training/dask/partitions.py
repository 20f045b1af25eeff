"""Users' collections as partitions that line up: X's, with y and the weights cut to match."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import dask
import numpy as np

from nn.training.batches import PARTITION, is_dask
from nn.training.dask.cluster import Task, gather, task, with_workers

Collection = Any  # a Dask array, DataFrame or Series
Shape = tuple[int, ...]


def partitions_of(data: Collection, name: str) -> list[Task]:
    """A task for each partition, with all its columns."""
    if not hasattr(data, "ndim") or not hasattr(data, "to_delayed") or not hasattr(data, "_meta"):
        raise TypeError(
            f"{name} must be a Dask array or DataFrame, not a {type(data).__name__}. Make one with "
            "to_dataframe() or from_delayed()."
        )
    if not data.ndim:
        raise ValueError(f"{name} has no rows: its shape is ()")
    if hasattr(data, "numblocks") and math.prod(data.numblocks[1:]) > 1:
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    # Optimised apart, X and y would each get a shuffle or a join of their own, which need not
    # leave the rows in the same order.
    tasks = data.to_delayed(optimize_graph=False)
    return list(tasks.ravel() if isinstance(tasks, np.ndarray) else tasks)


def known_shapes(data: Collection) -> list[Shape] | None:
    """The shape of each partition, if it is known without reading them."""
    if not hasattr(data, "numblocks") or math.isnan(sum(data.shape)):
        return None
    return [(rows, *data.shape[1:]) for rows in data.chunks[0]]


@contextmanager
def naming_rows(start: int | None, partition: int = 0) -> Iterator[None]:
    """Have errors count rows from `start`, or name the `partition` if that is unknown."""
    token = PARTITION.set((start, partition))
    try:
        yield
    finally:
        PARTITION.reset(token)


class Aligned:
    """X, y and the weights, in the partitions of X that have rows.

    X is a Dask collection or a table in memory. The others may be either, or None.

    Attributes:
        X, y, weights: a task for each partition. None and a scalar are repeated as they are.
        starts, lengths: the number of each partition's first row, and how many it has.
        shape: that of all of X.
    """

    def __init__(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        given = {"X": X, "y": y, "sample_weight": sample_weight}
        tasks = {name: partitions_of(data, name) for name, data in given.items() if is_dask(data)}
        shapes = _shapes({name: (given[name], blocks) for name, blocks in tasks.items()})
        if "X" in tasks:
            tasks["X"] = with_workers(tasks["X"], X)
        else:
            tasks["X"], shapes["X"] = [dask.delayed(X, traverse=False)], [np.shape(X) or (0,)]
        used = [i for i, shape in enumerate(shapes["X"]) if shape[0]]
        if not used:
            raise ValueError(f"X has no rows (its shape is {shapes['X'][0]})")
        self.lengths = [shapes["X"][i][0] for i in used]
        self.starts = [0, *accumulate(self.lengths)][:-1]
        self.shape = (sum(self.lengths), *shapes["X"][used[0]][1:])
        self.is_weighted = sample_weight is not None
        self.itemsize = 4 if getattr(getattr(X, "dtype", None), "itemsize", 8) == 4 else 8
        self.X = [tasks["X"][i] for i in used]
        self.y, self.weights = (
            self._cut(name, given[name], tasks.get(name), shapes.get(name))
            for name in ("y", "sample_weight")
        )

    def _cut(self, name: str, data: Any, tasks: Any, shapes: Any) -> list[Task]:
        """`data` in the partitions of X. `tasks` and `shapes` are its own, if it has any."""
        if tasks is None and (data is None or np.isscalar(data)):
            return [data] * len(self.X)
        lengths = [np.shape(data)[0]] if tasks is None else [shape[0] for shape in shapes]
        if sum(lengths) != self.shape[0]:
            raise ValueError(
                f"X and {name} differ in length: X has {self.shape[0]} rows, but {name} has "
                f"{sum(lengths)}"
            )
        spans = [(start, start + n) for start, n in zip(self.starts, self.lengths, strict=True)]
        if tasks is None:
            return [dask.delayed(_rows(data, *span), traverse=False) for span in spans]
        edges, cut = np.cumsum([0, *lengths]), []
        for start, stop in spans:
            first, last = np.searchsorted(edges, [start, stop - 1], "right") - 1
            pieces = [
                tasks[i]
                if start <= edges[i] and edges[i + 1] <= stop
                else task(_rows, tasks[i], start=max(0, start - edges[i]), stop=stop - edges[i])
                for i in range(first, last + 1)
                if lengths[i]
            ]
            cut.append(pieces[0] if len(pieces) == 1 else task(_joined, *pieces))
        return cut

    def map(
        self, function: Callable[..., Any], *columns: list[Any], **constants: Any
    ) -> list[Task]:
        """A task for each partition: `function` of its first row's number, its length, and its
        item of each of the `columns`. An error names its row by the number in the whole table."""
        each = zip(self.starts, self.lengths, *columns, strict=True)
        return [task(_on_partition, *items, function=function, **constants) for items in each]


def _on_partition(start: int, *items: Any, function: Callable[..., Any], **constants: Any) -> Any:
    with naming_rows(start):
        return function(start, *items, **constants)


def _shapes(collections: dict[str, tuple[Collection, list[Task]]]) -> dict[str, list[Shape]]:
    """The shapes of the partitions of each collection. The unknown ones take one pass together."""
    known = {name: known_shapes(data) for name, (data, _) in collections.items()}
    unknown = [
        block for name, (_, each) in collections.items() if not known[name] for block in each
    ]
    found = iter(gather([task(_shape, block) for block in unknown]))
    return {
        name: known[name] or [next(found) for _ in each] for name, (_, each) in collections.items()
    }


def _shape(block: Any) -> Shape:
    return tuple(block.shape)


def _rows(data: Any, start: int, stop: int) -> Any:
    return getattr(data, "iloc", data)[start:stop]


def _joined(*pieces: Any) -> Any:
    if hasattr(pieces[0], "iloc"):
        import pandas as pd  # it is installed, since the pieces are its DataFrames or Series

        return pd.concat(pieces)
    masked = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
    join: Any = np.ma.concatenate if masked else np.concatenate
    return join(pieces)


def require_rows(X: Any, rows: int) -> None:
    """Refuse a partition of X that cannot be cut as planned."""
    if hasattr(X, "tocsr") or hasattr(X, "todense"):
        raise TypeError(
            "the partitions of X are sparse, and a fit on Dask needs dense ones: convert them "
            "with map_blocks"
        )
    if len(X) != rows:
        raise ValueError(
            f"a partition of X has {len(X)} rows, where {rows} were expected. If its chunk sizes "
            "are wrong, call compute_chunk_sizes(); if it changes from one reading to the next, "
            "persist() it."
        )
