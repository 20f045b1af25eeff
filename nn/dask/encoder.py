"""`TableEncoder.fit` on Dask: each partition is tallied where it is, and the tallies are added."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from nn.dask.blocks import blocks_of
from nn.dask.cluster import task, total
from nn.estimators.encoder import TableEncoder
from nn.estimators.tables.notation import NOTATIONS
from nn.estimators.tables.tally import Moments, Tally

MOST_DATES = 1000  # different ones in a partition that are sent one by one


class Dates(Tally):
    """The tally of a column whose `moments` are those of dates."""

    kind = "dates"


def _added(a: Tally, b: Tally) -> Tally:
    both = a + b
    if isinstance(a, Dates) or isinstance(b, Dates):
        return Dates(both.rows, both.coded, both.moments, both.counts)
    return both


def _condensed(name: Any, tally: Tally) -> Tally:
    """Times are nearly all different, so to send their counts would be to send the column. Those
    that mean the same in every notation need no other partition to be read, and become moments."""
    if len(tally.counts) <= MOST_DATES or tally.kind != "dates":
        return tally
    first, *others = (tally.readings.values[notation] for notation in NOTATIONS["dates"])
    sure = np.all([first == other for other in others], axis=0)
    moments = Moments.of(name, first[sure], np.array([*tally.counts.values()])[sure])
    rest = Counter(dict(compress(tally.counts.items(), ~sure)))
    return Dates(tally.rows, tally.coded, moments, rest)


class Tallies(dict[Any, Tally]):
    """The tally of each column. A partition without rows has none."""

    def __add__(self, other: "Tallies") -> "Tallies":
        if not (self and other):
            return self or other
        return Tallies({key: _added(self[key], other[key]) for key in self})


def fit_encoder(
    usual: Callable[..., TableEncoder], encoder: TableEncoder, X: Any, y: Any = None
) -> TableEncoder:
    """Learn what `usual` would from all the rows of X."""
    encoder._check_params()
    blocks = blocks_of(X, "X")

    def tallied(counted: Collection[Any]) -> Tallies:
        found: Tallies = total([task(_tally, x, encoder=encoder, counted=counted) for x in blocks])
        return found

    if not (tallies := tallied(())):
        raise ValueError("X has no rows")
    # Only the whole column can tell whether numbers among text are quantities or categories.
    if mixed := [
        k for k, t in tallies.items() if t.moments.count and t.counts and t.kind != "dates"
    ]:
        tallies = tallied(mixed)
    return encoder._learn(tallies)


def _tally(block: Any, encoder: TableEncoder, counted: Collection[Any]) -> Tallies:
    """Of the `counted` columns, each different number is counted, as any text is."""
    if not block.shape[0]:
        return Tallies()
    # `replace` copies a tally without the readings that it has cached, which need not be sent.
    tallies = encoder._tallies(block, counted)
    return Tallies({key: replace(_condensed(key, tally)) for key, tally in tallies.items()})
