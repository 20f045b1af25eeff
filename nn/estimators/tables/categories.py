"""A column of categories: which spellings are one category, and the inputs for each."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import extend
from nn.estimators.inputs import Array, binary_codes
from nn.estimators.tables.checks import refuse_doubtful_categories
from nn.estimators.tables.columns import Cell, Column, Name, TableWarning, spelling
from nn.estimators.tables.tally import Tally
from nn.utils.spelling import caseless, find_mistake, gap_words, grouped, shown, tidied, unpadded

MOST_ONE_HOT = 1000  # more categories than this are nearly always identifiers or free text


def _caseless(cell: Cell) -> str:
    return caseless(spelling(cell))


def _unpadded(cell: Cell) -> str:
    return unpadded(spelling(cell))


def _is_symbol(cell: Cell) -> bool:
    """Whether it is as short as kW or mPa, with a capital inside that may carry meaning.

    That also goes for the unit after a number, as in "5 mPa".
    """
    texts = str(cell), str(cell).lstrip("0123456789.,+- ")
    return any(len(x) <= (2 if x.isupper() else 4) and x[1:] != x[1:].lower() for x in texts)


def _merged(counts: Counter[Any], key: Callable[[Cell], str]) -> Counter[Any]:
    """The counts, with all cells of one `key` under the commonest of them."""
    merged: Counter[Any] = Counter()
    for group in grouped(counts, key):
        usual = min(group, key=lambda cell: (-counts[cell], str(cell)))
        merged[tidied(usual) if isinstance(usual, str) else usual] = sum(counts[x] for x in group)
    return merged


def learn(
    name: Name, tally: Tally, binary: bool, case_sensitive: bool | None, listed: bool
) -> dict[str, Any]:
    """The column's entry in `columns_`. It is `listed` if the user has put it in `categorical`."""
    counts = _merged(tally.counts, spelling)
    if case_sensitive is None:
        groups = (group for group in grouped(counts, _caseless) if len(group) > 1)
        if alike := [
            group for group in groups if any(map(_is_symbol, group)) or len(str(group[0])) <= 2
        ]:
            raise ValueError(
                f"column {name!r} holds {shown(alike)}, which differ only in letter case or form. "
                "Pass case_sensitive=False to merge them, or True to keep them apart."
            )
    if not case_sensitive:
        counts = _merged(counts, _caseless)
    binary = binary or len(counts) == 2
    if not binary and len(counts) > MOST_ONE_HOT:
        raise ValueError(
            f"column {name!r} has {len(counts)} categories, such as {shown([*counts][:2])}, and "
            f"one-hot inputs are limited to {MOST_ONE_HOT}. Drop it if it only identifies rows, "
            "or use encoding='binary'."
        )
    if not listed:
        refuse_doubtful_categories(name, counts, tally.coded)
    return {
        "flagged": counts.total() < tally.rows,
        "categories": sorted(counts, key=lambda cell: (isinstance(cell, str), cell)),
        "binary": binary,
        "case_sensitive": any(map(_is_symbol, counts)),  # unless the option says otherwise
    }


def _places(column: Column, categories: list[Any], case_sensitive: bool) -> Array:
    """The place of each different cell among the categories, or -1: the closest spelling wins."""
    cells, exact = column.distinct[0], {category: i for i, category in enumerate(categories)}
    places = np.array([exact.get(cell, -1) for cell in cells])
    for key in (spelling,) if case_sensitive else (spelling, _caseless, _unpadded):
        if not len(rest := np.flatnonzero((places < 0) & ~column.gaps)):
            break
        known = {
            key(group[0]): exact[group[0]] for group in grouped(categories, key) if len(group) == 1
        }
        places[rest] = [known.get(key(cells[i]), -1) for i in rest]
    return places


def _are_misspelt(unseen: list[Cell], categories: list[Cell]) -> bool:
    """Whether some of the `unseen` cells look like known categories, or like gaps."""
    known = dict.fromkeys(map(str, categories), math.inf)
    counts = dict.fromkeys(map(str, unseen), 1.0) | known
    return bool(gap_words(map(str, unseen)) or find_mistake(counts, set(known).issuperset))


def encode(
    learned: dict[str, Any], column: Column, case_sensitive: bool | None, handle_unknown: str
) -> tuple[Array, Array]:
    """The column's inputs, and which rows have a gap or a category that `fit` never saw."""
    name, categories, (cells, rows) = learned["name"], learned["categories"], column.distinct
    exact = learned["case_sensitive"] if case_sensitive is None else case_sensitive
    places = _places(column, categories, exact)
    strange = (places < 0) & ~column.gaps
    if unseen := [cells[i] for i in np.flatnonzero(strange)]:
        finding = f"column {name!r} holds {shown(unseen)}, which fit never saw"
        is_common = strange[rows].sum() > max(10, len(rows) / 2)  # as when F has become "female"
        if handle_unknown == "error" or (
            handle_unknown == "auto" and (is_common or _are_misspelt(unseen, categories))
        ):
            raise ValueError(
                f"{finding}: it knows {shown(categories)}. Spell it as at fit, or pass "
                "handle_unknown='ignore' to count a new category as missing."
            )
        if handle_unknown != "ignore":
            share = f"{strange[rows].sum()} of {len(rows)} rows"
            extend.warn(f"{finding}, so {share} count as missing there.", TableWarning)
    index = places[rows]
    missing = index < 0
    if learned["binary"] and categories:
        return np.where(missing[:, None], 0.5, binary_codes(len(categories))[index]), missing
    return index[:, None] == np.arange(len(categories)), missing


def input_names(name: str, learned: dict[str, Any]) -> list[str]:
    """A name for each input that `encode` makes."""
    categories = learned["categories"]
    if len(categories) == 2:
        return [f"{name}_{categories[1]}"]
    if learned["binary"] and categories:
        return [f"{name}_bit{i}" for i in reversed(range(binary_codes(len(categories)).shape[1]))]
    return [f"{name}_{category}" for category in categories]
