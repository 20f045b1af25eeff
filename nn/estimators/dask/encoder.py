"""`TableEncoder` on Dask: each partition is tallied where it is, and the tallies are added."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from nn.estimators import inputs
from nn.estimators.dask import lazy
from nn.estimators.tables.columns import Name
from nn.estimators.tables.notation import NOTATIONS
from nn.estimators.tables.tally import Moments, Tally
from nn.training.dask.cluster import task, total
from nn.training.dask.partitions import partitions_of

if TYPE_CHECKING:
    from nn.estimators.encoder import TableEncoder

MOST_DATES = 1000  # different ones in a partition that are sent one by one


class Dates(Tally):
    """The tally of a column whose `moments` are those of dates."""

    kind = "dates"


def _added(a: Tally, b: Tally) -> Tally:
    both = a + b
    if isinstance(a, Dates) or isinstance(b, Dates):
        return Dates(both.rows, both.coded, both.moments, both.counts)
    return both


def _condensed(name: Name, tally: Tally) -> Tally:
    """`tally`, with moments in place of the counts of the dates that have only one reading.

    Times are nearly all different, so to send their counts would be to send the column.
    """
    if len(tally.counts) <= MOST_DATES or tally.kind != "dates":
        return tally
    first, *others = (tally.readings.values[notation] for notation in NOTATIONS["dates"])
    sure = np.all([first == other for other in others], axis=0)
    moments = Moments.of(name, first[sure], np.array([*tally.counts.values()])[sure])
    rest = Counter(dict(compress(tally.counts.items(), ~sure)))
    return Dates(tally.rows, tally.coded, moments, rest)


class Tallies(dict[Name, Tally]):
    """The tally of each column. A partition without rows has none."""

    def __add__(self, other: Tallies) -> Tallies:
        if not (self and other):
            return self or other
        return Tallies({key: _added(self[key], other[key]) for key in self})


def tallies_of(encoder: TableEncoder, X: Any) -> Tallies:
    """The tally of each column, over all the rows of X."""
    blocks = partitions_of(X, "X")

    def tallied(counted: Collection[Name]) -> Tallies:
        found: Tallies = total([task(_tally, x, encoder=encoder, counted=counted) for x in blocks])
        return found

    if not (tallies := tallied(())):
        raise ValueError("X has no rows")
    # Only the whole column can tell whether numbers among text are quantities or categories.
    if mixed := [
        k for k, t in tallies.items() if t.moments.count and t.counts and t.kind != "dates"
    ]:
        tallies = tallied(mixed)
    return tallies


def _tally(block: Any, encoder: TableEncoder, counted: Collection[Name]) -> Tallies:
    """Of the `counted` columns, each different number is counted, as any text is."""
    if not block.shape[0]:
        return Tallies()
    tallies = encoder._tallies(block, counted)
    # `replace` copies a tally without the readings that it has cached, which need not be sent.
    return Tallies({key: replace(_condensed(key, tally)) for key, tally in tallies.items()})


def transform(encoder: TableEncoder, X: Any) -> Any:
    """The inputs for each row of X, as a Dask array, or a DataFrame if `set_output` says so."""
    partitions = partitions_of(X, "X")
    widths = (len(X.columns),) if hasattr(X, "columns") else X.shape[1:]
    shape = 1, *(encoder.n_features_in_ if math.isnan(n) else n for n in widths)
    inputs.require_table(shape)
    encoder._in_order(dict.fromkeys(getattr(X, "columns", range(shape[1]))), X._meta)
    empty = encoder._wrapped(np.empty((0, len(encoder.get_feature_names_out()))), X._meta)
    if not isinstance(empty, np.ndarray) and not hasattr(empty, "iloc"):
        raise ValueError("Dask has no polars DataFrames: call set_output(transform='pandas')")
    # The container is named outright, since the workers do not know of scikit-learn's `set_config`.
    as_frames = hasattr(X, "columns") and hasattr(empty, "iloc")
    sent = copy.copy(encoder).set_output(transform="pandas" if as_frames else "default")
    pickled = cloudpickle.dumps(sent)
    if as_frames:
        return X.map_partitions(_transform_frame, pickled, meta=empty)
    array = lazy.by_partition(type(encoder).transform, pickled, X, partitions, np.asarray(empty))
    return array.to_dask_dataframe(list(empty.columns)) if hasattr(empty, "iloc") else array


def _transform_frame(partition: Any, pickled: bytes) -> Any:
    encoder = cloudpickle.loads(pickled)
    if len(partition):
        return encoder.transform(partition)
    return type(partition)(None, partition.index, encoder.get_feature_names_out(), float)
