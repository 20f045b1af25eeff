"""The numbers and dates that a text can stand for.

A cell alone may not tell: 1,234 and 01/02/2024 mean different things in different countries. So
each cell is read in every notation, and its column has the notation that fits all of its cells.
"""

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nn.estimators.inputs import Array
from nn.utils.spelling import GAP_WORDS, caseless, shown, tidied

NOTATIONS = {"numbers": (".", ","), "dates": ("dmy", "mdy", "ymd")}
OPTION = {"numbers": "decimal", "dates": "date_order"}

_SIGNS = str.maketrans("−–－．，’", "---.,'")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '_])\d{3}(?:\1\d{3})*(?!\d)")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{1,4})"
    r"(?:(?:t|,? )(?P<hour>\d{1,2})(?P<rest>:\d\d[-+:.\dz]*) ?(?P<half>[ap]m)?"
    r" ?(?:utc|gmt)?(?P<zone>[-+]\d\d:?\d\d)?)?"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, None)}


def _as_number(text: str) -> dict[str, float]:
    text, values = tidied(text).translate(_SIGNS), {}
    grouped = _GROUPED.match(text)
    for mark, other in (".,", ",."):
        digits = text
        if grouped and grouped[1] != mark:
            digits = grouped[0].replace(grouped[1], "") + text[grouped.end() :]
        if "_" in digits:  # Python would read the code 3_5 as 35
            continue
        with suppress(ValueError):
            if other not in digits and math.isfinite(value := float(digits.replace(mark, "."))):
                values[mark] = value
    return values


def _as_date(text: str) -> dict[str, float]:
    """The days since 1970, in UTC if there is a time zone, for each order of the date's parts."""
    if not (date := _DATE.fullmatch(caseless(text))):
        return {}
    a, b, c = date.group("a", "b", "c")
    orders = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    if a.isalpha() or len(a) == 4 or b.isalpha():  # these are the same in every country
        sure = "mdy" if a.isalpha() else "ymd" if len(a) == 4 else "dmy"
        orders = dict.fromkeys(orders, orders[sure])
    elif date["mark"] == "." and (len(c) == 4 or len(a + b) == 4):  # and 1.2.10 is a version
        orders = {"dmy": orders["dmy"]}
    elif date["mark"] == "/":
        del orders["ymd"]
    elif date["mark"] != "-":
        return {}
    hour = int(date["hour"] or 0)
    if date["half"]:
        hour = hour % 12 + 12 * (date["half"] == "pm")
    clock, values = f"{hour:02}{date['rest'] or ''}{date['zone'] or ''}".upper(), {}
    for order, (year, month, day) in orders.items():
        if len(year) == 2:  # the century as POSIX has it
            year = ("19" if year >= "69" else "20") + year
        with suppress(ValueError):
            iso = f"{year}-{_MONTH.get(month) or int(month):02}-{int(day):02}T{clock}"
            moment = datetime.datetime.fromisoformat(iso)
            values[order] = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() / 86400
    return values


class Preference(NamedTuple):
    """The notation that the user has `given`, or else those that are `likely`, the best first.

    `largest` is the greatest size that the column had at `fit`, which can rule out a reading.
    """

    given: str | None
    likely: Sequence[str | None]
    largest: float = math.inf


class Readings:
    """`values[notation]` has what each of the `cells` means in that notation, or NaN."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self.values = {n: np.full(len(cells), np.nan) for both in NOTATIONS.values() for n in both}
        self.blank = np.zeros(len(cells), bool)  # words that can only be gaps among numbers
        for i, cell in enumerate(cells):
            if not isinstance(cell, str):
                self.values["."][i] = self.values[","][i] = cell
            elif not re.search(r"\d", cell):
                self.blank[i] = caseless(cell) in GAP_WORDS
            else:
                for notation, value in (_as_number(cell) or _as_date(cell)).items():
                    self.values[notation][i] = value

    def are(self, kind: str) -> Array:
        """Which cells are "numbers", or "dates", in some notation."""
        return np.asarray(~np.isnan([self.values[n] for n in NOTATIONS[kind]]).all(axis=0))

    def fitting(self, kind: str) -> list[str]:
        """The notations in which all the cells of that kind can be read."""
        readable = self.are(kind)
        return [n for n in NOTATIONS[kind] if not np.isnan(self.values[n][readable]).any()]

    def evident(self, kind: str) -> str | None:
        """The notation, if the cells leave only one."""
        return fitting[0] if len(fitting := self.fitting(kind)) == 1 else None

    def read(self, name: str | int, kind: str, preference: Preference) -> tuple[Array, str | None]:
        """The value of each cell, NaN if it is blank, and the notation if anything points to it."""
        readable, fitting = self.are(kind), self.fitting(kind)
        if strays := self._where(~readable & ~self.blank):
            if kind == "dates" and self.are("numbers").all():
                raise ValueError(
                    f"column {name!r} had dates at fit, but now holds the numbers {shown(strays)}. "
                    "If a spreadsheet counts days so, format its cells as dates."
                )
            raise ValueError(
                f"column {name!r} holds {kind}, but not only: it also has {shown(strays)}. If "
                "that stands for a gap, list it in missing_values; if it is a title or a header, "
                f"leave that row out; if the {kind} are codes, list the column in categorical."
            )
        misfits = {n: self._where(readable & np.isnan(self.values[n])) for n in NOTATIONS[kind]}
        if preference.given and preference.given not in fitting:
            raise ValueError(
                f"column {name!r} holds {shown(misfits[preference.given])}, which does not fit "
                f"{OPTION[kind]}={preference.given!r}"
            )
        if not fitting:
            first, second = (misfits[n][0] for n in NOTATIONS[kind][:2])
            raise ValueError(
                f"column {name!r} writes {kind} in more than one way, as {first!r} and "
                f"{second!r} show: bring them to one notation"
            )
        for notation in (preference.given, self.evident(kind), *preference.likely):
            if notation in fitting:
                return self.values[notation], notation
        values = self.values[fitting[0]]
        differs = readable & np.any([self.values[n] != values for n in fitting], axis=0)
        # 3.750 does not mean 3750 in a column that stayed under a tenth of that at `fit`.
        differs &= ~(abs(self.values[","]) > np.maximum(abs(values), 10 * preference.largest))
        if unsure := self._where(differs):
            choices = " or ".join(f"{OPTION[kind]}={notation!r}" for notation in fitting)
            raise ValueError(
                f"column {name!r} holds {kind} such as {unsure[0]!r}, which can be read in more "
                f"than one way: pass {choices}"
            )
        return values, None

    def _where(self, chosen: Array) -> list[Any]:
        return [self.cells[i] for i in np.flatnonzero(chosen).tolist()]
