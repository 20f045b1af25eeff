"""A column of categories: which spellings are one category, and the inputs for each."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nn.estimators.inputs import Array, binary_codes
from nn.estimators.tables.columns import Cell, Column, spelling
from nn.estimators.tables.notation import GAP_WORDS
from nn.estimators.tables.reports import report, shown
from nn.estimators.tables.slips import find_slips
from nn.estimators.tables.tally import Tally
from nn.training.spellings import folded, tidied

MOST_ONE_HOT = 1000  # more categories than this are nearly always identifiers or free text
_WITH_A_UNIT = re.compile(r"[-+(]?[$€£¥₹]? ?[-+]?\d[\d.,:' ]* ?([%$€£¥₹)]|°?[^\W\d]{0,3})")
# Months, and dates in other languages: 2024-03, Mar 2024, 1. März 2024, 1 de mayo de 2024
_LIKE_A_DATE = re.compile(
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(\d\d?[-. ]+(de )?)?[^\W\d]{3,10}[-., ]+(de )?(19|20)\d\d"
)


def _caseless(cell: Cell) -> str:
    return folded(spelling(cell))


def _unpadded(cell: Cell) -> str:
    """A spreadsheet turns the code 02139 into 2139."""
    text = _caseless(cell)
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _skeleton(cell: Cell) -> str:
    """Without accents and stray punctuation. Signs that tell A+ from A− and <5 from >5 stay."""
    letters = unicodedata.normalize("NFD", _unpadded(cell))
    text = re.sub(r"[\u0300-\u036f\x00-\x1f]", "", letters).strip(".,;'\"` ") or letters
    return re.sub(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])", "", text)


def _grouped(cells: Iterable[Any], key: Callable[[Cell], str]) -> list[list[Any]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return list(groups.values())


def _merged(counts: Counter[Any], key: Callable[[Cell], str]) -> Counter[Any]:
    """The counts, with all cells of one `key` under the commonest of them."""
    merged: Counter[Any] = Counter()
    for group in _grouped(counts, key):
        usual = min(group, key=lambda cell: (-counts[cell], str(cell)))
        merged[tidied(usual) if isinstance(usual, str) else usual] = sum(counts[x] for x in group)
    return merged


def learn(
    name: Any, tally: Tally, binary: bool, case_sensitive: bool | None, listed: bool
) -> dict[str, Any]:
    """The column's categories, as they go into `columns_`. The user has `listed` some columns."""
    counts = _merged(tally.counts, spelling)
    if case_sensitive is None:
        case_sensitive = _case_matters(name, counts)
    if not case_sensitive:
        counts = _merged(counts, _caseless)
    binary = binary or len(counts) == 2
    if not binary and len(counts) > MOST_ONE_HOT:
        raise ValueError(
            f"column {name!r} has {len(counts)} categories, such as {shown([*counts][:2])}, and "
            f"one-hot inputs are limited to {MOST_ONE_HOT}. Drop it if it only identifies rows, "
            "or use encoding='binary'."
        )
    if alike := [g for g in _grouped(counts, _skeleton) if len({*map(_caseless, g)}) > 1]:
        report(name, f"has near-duplicate categories, which are kept apart: {shown(alike)}")
    elif not listed and (slips := find_slips(counts)):
        report(
            name,
            f"has rare categories that look like slips for common ones, and are kept apart: "
            f"{shown([*slips.items()])}. If they are meant, list the column in categorical.",
        )
    if not listed:
        _report_doubts(name, counts, tally.coded)
    categories = sorted(counts, key=lambda cell: (isinstance(cell, str), cell))
    return {"flagged": counts.total() < tally.rows, "categories": categories, "binary": binary}


def _case_matters(name: Any, counts: Counter[Any]) -> bool:
    """Adelie and adelie are one word, but short codes such as Aa and aa may well differ."""
    alike = [group for group in _grouped(counts, _caseless) if len(group) > 1]
    matters = all(len(_caseless(group[0])) <= 2 for group in alike)
    if alike:
        report(
            name,
            f"has near-duplicate categories that differ only in letter case or form: "
            f"{shown(alike)}. They are {'kept apart' if matters else 'taken as one'}. Pass "
            "case_sensitive=True to keep them apart, or False to merge them.",
        )
    return matters


def _report_doubts(name: Any, counts: Counter[Any], declared: bool) -> None:
    """Say so if the cells may be no categories at all."""
    texts = [cell for cell in counts if isinstance(cell, str)]
    sure = "If it does hold categories, list the column in categorical."
    if blanks := [text for text in texts if text not in ("", "Na") and folded(text) in GAP_WORDS]:
        report(
            name,
            f"holds {shown(blanks)}, which is taken as a category. If it stands for a gap, list "
            "it in missing_values; if not, list the column in categorical.",
        )
    codes = sum(counts[text] for text in texts if text.isdecimal())
    words = [text for text in texts if counts[text] == 1 and not re.search(r"\d", text)]
    if words and not (declared or blanks) and codes > 0.9 * counts.total():
        report(name, f"holds codes, but also {shown(words)}: leave out titles and headers. {sure}")
    amounts = [text for text in texts if not text.isdecimal() and _WITH_A_UNIT.fullmatch(text)]
    amounts += filter(_LIKE_A_DATE.fullmatch, texts)
    if not declared and len(amounts) > max(12, len(counts) * 3 / 4):
        report(
            name,
            f"is taken as {len(counts)} categories, but they look like amounts or times: "
            f"{shown(amounts[:3])}. Write them as plain numbers or ISO dates. {sure}",
        )
    elif len(counts) >= 20 and 2 * len(counts) > counts.total():
        report(
            name,
            f"looks like an identifier or free text: its {counts.total()} cells have "
            f"{len(counts)} different values, such as {shown([*counts][:2])}. Drop it. {sure}",
        )


def _places(column: Column, categories: list[Any], case_sensitive: bool | None) -> Array:
    """The place of each different cell among the categories, or -1: the closest spelling wins."""
    cells, exact = column.distinct[0], {category: i for i, category in enumerate(categories)}
    places = np.array([exact.get(cell, -1) for cell in cells])
    for key in (spelling,) if case_sensitive else (spelling, _caseless, _unpadded):
        if not len(rest := np.flatnonzero((places < 0) & ~column.gaps)):
            break
        known = {
            key(group[0]): exact[group[0]] for group in _grouped(categories, key) if len(group) == 1
        }
        places[rest] = [known.get(key(cells[i]), -1) for i in rest]
    return places


def encode(
    learned: dict[str, Any], column: Column, case_sensitive: bool | None, handle_unknown: str
) -> tuple[Array, Array]:
    """The column's inputs, and which rows have a gap or a category that `fit` never saw."""
    name, categories, (cells, rows) = learned["name"], learned["categories"], column.distinct
    places = _places(column, categories, case_sensitive)
    strange = (places < 0) & ~column.gaps
    if unseen := [cells[i] for i in np.flatnonzero(strange)]:
        finding = f"holds {shown(unseen)}, which fit never saw"
        if handle_unknown == "error":
            raise ValueError(
                f"column {name!r} {finding}. With handle_unknown='ignore' it counts as missing."
            )
        if handle_unknown == "warn":
            report(
                name,
                f"{finding}, so {strange[rows].sum()} of {len(rows)} rows count as missing there. "
                "With handle_unknown='ignore' this goes unsaid.",
            )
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
