"""`TableEncoder.fit` on Dask: each partition is tallied where it is, and the tallies are added."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from nn.dask.blocks import blocks_of
from nn.dask.cluster import task, total
from nn.estimators.encoder import TableEncoder
from nn.estimators.tables import layout
from nn.estimators.tables.columns import columns_of
from nn.estimators.tables.tally import Tally


class Tallies(dict[Any, Tally]):
    """The tally of each column. A partition without rows has none."""

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies({k: self[k] + other[k] for k in self}) if self and other else self or other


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
    if mixed := [key for key, tally in tallies.items() if tally.moments.count and tally.counts]:
        tallies = tallied(mixed)
    layout.report_separators(tallies)
    return encoder._learn(tallies)


def _tally(block: Any, encoder: TableEncoder, counted: Collection[Any]) -> Tallies:
    """Of the `counted` columns, each different number is counted, as any text is."""
    if not block.shape[0]:
        return Tallies()
    table = encoder._columns(columns_of(block))
    listed, tallies = encoder._listed(list(table)), Tallies()
    for key, column in table.items():
        tally = Tally.of(key, column, key in listed or key in counted)
        tallies[key] = replace(tally, coded=key in listed or column.declared)
    return tallies
