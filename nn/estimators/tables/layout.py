"""The marks of a spreadsheet or a text file that was not read as its author laid it out."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from autograd import extend
from nn.estimators.tables.columns import Column
from nn.estimators.tables.reports import TableWarning, report, shown
from nn.training.spellings import folded

TOTALS = ("total", "totals", "grand total", "sum")


def is_unnamed(name: Any) -> bool:
    """Whether it is what `csv` or pandas calls a column whose header cell is empty or absent."""
    return isinstance(name, str) and re.fullmatch(r"(Unnamed: \d+|None)?", name) is not None


def _has_separators(names: Collection[Any]) -> bool:
    return len(names) == 1 and any(re.search(r"[;\t]", str(name)) for name in names)


def in_their_place(names: list[Any]) -> str:
    """What to say of the `names` that a table has, when it lacks those that are expected."""
    if not names:
        return ""
    found = f". In their place it has {shown(names)}"
    if _has_separators(names):
        return f"{found}: read the file with the separator that shows there"
    if any(map(is_unnamed, names)):
        return f"{found}: leave out any lines above the header"
    return found


def report_separators(names: Collection[Any]) -> None:
    """Say so if whole lines have become the cells of a single column."""
    if _has_separators(names):
        report(
            next(iter(names)),
            "is the only one, and its name has a separator: read the file with that",
        )


def report_rows(columns: Collection[Column]) -> None:
    """Say so if some rows are no examples. They stay, since `y` has a label for each."""
    texts = [column for column in columns if column.numbers is None]
    # Among bare measurements, a row of gaps is an example that was not measured.
    if texts and len(columns) > 2:
        empty = np.logical_and.reduce([column.empty_rows() for column in columns])
        if empty.any() and not empty.all():
            extend.warn(
                f"X has empty rows ({shown(np.flatnonzero(empty).tolist())}), which are taken as "
                "examples with every value missing. Drop them if they are only blank lines.",
                TableWarning,
            )
    for cells, index in (column.distinct for column in texts):
        last, once = cells[index[-1]], np.count_nonzero(index == index[-1]) == 1 < len(index)
        if once and folded(str(last)).rstrip(":") in TOTALS:
            extend.warn(
                f"the last row of X is marked {last!r}, and is taken as an example. Drop it if it "
                "only adds up the others.",
                TableWarning,
            )
