"""Refusals of text that would otherwise become categories, though it most likely holds none.

Listing a column in `categorical` turns these checks off for it.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import compress
from typing import Any

import numpy as np

from nn.estimators.tables.columns import Cell, Column, Name
from nn.estimators.tables.tally import Tally
from nn.training.batches import row_name
from nn.utils.spelling import ODDS, caseless, find_mistake, gap_words, shown

IF_MEANT = "If it does hold categories, list the column in categorical."
_WITH_A_UNIT = re.compile(r"[-+(]?[$€£¥₹]? ?[-+]?\d[\d.,:' ]* ?([%$€£¥₹)]|°?[^\W\d]{0,3})")
# 1st and 4B may be codes, but not these.
_SURELY_AN_AMOUNT = re.compile(
    r"[-+(]?([A-Z]{0,3}[$€£¥₹] ?|[A-Z]{3} (?=.*[.,]\d\d$))-?\d[\d.,' ]*\)?"  # $5, USD 5.50
    r"|[-+]?\d[\d.,' ]*([%$€£¥₹]|°[CF]?)"  # 5%
    r"|[-+]?\d[\d.,']*[.,]\d+ ?[^\W\d][^\d ]*"  # 39.1 mm
)
# A number and its unit. Without a space, only a well-known unit is told from a code such as 2nd.
_MEASURE = re.compile(r"(?P<number>[-+]?\d[\d.,']*)(?P<space>\s*)(?P<unit>[^\W\d][^\d\s]*)")
_UNIT = re.compile(
    r"(?i)[nµμumcdhkgt]?([gmlsbvwj]|hz|wh|pa|cal)|[kmgt]ib|[tdhy]|lb|oz|ft|in|mi|yd|min|sec|hr|yr|mo"
)
# Months, and dates in other languages: 2024-03, Mar 2024, 1. März 2024, 1 de mayo de 2024
_LIKE_A_DATE = re.compile(
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(\d\d?[-. ]+(de )?)?[^\W\d]{3,10}[-., ]+(de )?(19|20)\d\d"
)


def is_unnamed(name: Name) -> bool:
    """Whether it is what `csv` or pandas calls a column whose header cell is empty or absent."""
    return isinstance(name, str) and re.fullmatch(r"(Unnamed: \d+|None)?", name) is not None


def in_their_place(names: list[Name]) -> str:
    """What to say of the `names` that a table has, when it lacks those that are expected."""
    if not names:
        return ""
    found = f". In their place it has {shown(names)}"
    if len(names) == 1 and re.search(r"[;\t|,]", str(names[0])):
        return f"{found}: read the file with the separator that shows there"
    if any(map(is_unnamed, names)):
        return f"{found}: leave out any lines above the header"
    return found


def refuse_whole_lines(name: Name, cells: Collection[Cell]) -> None:
    """Refuse a table's only column if its cells are the lines of a file."""
    for mark in ";\t|,":
        fewest = min((str(cell).count(mark) for cell in cells), default=0)
        if fewest > 1 or (mark in str(name) and (fewest or mark in ";\t")):
            raise ValueError(
                f"column {shown([name])} is the only one, and holds {shown([*cells], 1)}: read the "
                f"file with the separator {mark!r}. {IF_MEANT}"
            )


def refuse_empty_rows(table: Mapping[Name, Column], texts: list[Name]) -> None:
    """Refuse blank lines. Without `texts`, columns of categories, they may be rows not measured."""
    if texts and len(table) > 2:
        empty = np.logical_and.reduce([column.empty_rows() for column in table.values()])
        if empty.any() and not empty.all():
            raise ValueError(
                f"X has {empty.sum()} empty row(s), first {row_name(int(empty.argmax()))}: drop "
                f"them. If they are examples with no value, list {shown(texts)} in categorical."
            )


def refuse_stray_numbers(name: Name, tally: Tally) -> None:
    """Refuse a few numbers or dates among many words, and fractions among any."""
    cells, readings = tally.readings.cells, tally.readings
    readable = readings.are("numbers") | readings.are("dates")
    numbers = [x for x in compress(cells, readable) if not isinstance(x, bool)]
    words = list(compress(cells, ~readable & ~readings.blank))
    if numbers and words and not any(re.search(r"\d", str(word)) for word in words):
        share = sum(tally.counts[x] for x in numbers) / tally.counts.total()
        # A column of another kind is refused in any case, so there this only picks whom to blame.
        stray = tally.has_fractions() if tally.kind == "categories" else share < 0.5
        if stray or share <= 1 / ODDS:
            raise ValueError(
                f"column {name!r} has the strays {shown(numbers)} among words such as "
                f"{shown(words[:2])}: mend them, or list what stands for a gap in missing_values. "
                f"{IF_MEANT}"
            )


def _in_different_units(texts: Collection[str]) -> list[str]:
    """A cell for each unit, if most cells are measures, and both their numbers and units vary."""
    units: dict[str, str] = {}
    measures = []
    for match in filter(None, map(_MEASURE.fullmatch, texts)):
        unit = re.sub(r"(?<=\w\w)s$", "", match["unit"].rstrip("."))  # 1 day, 2 days
        is_word = match["space"] and unit.islower() and len(unit) > 1
        if is_word or _UNIT.fullmatch(unit.partition("/")[0].rstrip("²³")):
            units.setdefault(unit.casefold(), match[0])
            measures.append(match)
    are_codes = all(re.fullmatch("[A-Z]", match["unit"]) for match in measures)  # 4B, 4D
    vary = len(units) > 1 and len({match["number"] for match in measures}) > 1
    return [*units.values()] if vary and 2 * len(measures) > len(texts) and not are_codes else []


def refuse_doubtful_categories(name: Name, counts: Counter[Any], declared: bool) -> None:
    """Refuse gaps, misspellings, amounts and identifiers. A categorical dtype `declared` them."""
    texts = {cell: n for cell, n in counts.items() if isinstance(cell, str)}
    codes = sum(n for text, n in texts.items() if text.isdecimal())
    words = [text for text, n in texts.items() if n == 1 and not re.search(r"\d", text)]
    amounts = list(filter(_SURELY_AN_AMOUNT.fullmatch, texts))
    if not (sure := 2 * len(amounts) > len(counts)):
        amounts = [x for x in texts if not x.isdecimal() and _WITH_A_UNIT.fullmatch(x)]
        amounts += filter(_LIKE_A_DATE.fullmatch, texts)
    # Spellings that differ only in letter case are still apart here if `case_sensitive` says so.
    mistake = find_mistake(texts, distinct=lambda group: len({*map(caseless, group)}) == 1)
    if gaps := gap_words(text for text in texts if text):
        finding = f"{shown(gaps)}: if that stands for a gap, list it in missing_values"
    elif not declared and (mixed := _in_different_units(texts)):
        finding = (
            f"numbers in different units, such as {shown(mixed[:3])}: convert them to one unit, "
            "and write plain numbers"
        )
    elif not declared and (sure or len(amounts) > max(12, len(counts) * 3 / 4)):
        finding = f"amounts or times such as {shown(amounts[:3])}: write plain numbers or ISO dates"
    elif not declared and words and codes > 0.9 * counts.total():
        finding = f"codes, but also {shown(words)}: leave out titles and headers"
    elif mistake:
        finding = mistake
    elif not declared and len(counts) >= 20 and 2 * len(counts) > counts.total():
        finding = (
            f"{len(counts)} different values in {counts.total()} cells, such as "
            f"{shown([*counts][:2])}, like an identifier or free text: drop it"
        )
    else:
        return
    raise ValueError(f"column {shown([name])} holds {finding}. {IF_MEANT}")
