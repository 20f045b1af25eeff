"""A column of numbers or dates: one input, with the mean in each gap."""

import math
import re
from typing import Any

import numpy as np

from nn.estimators.inputs import Array
from nn.estimators.tables.columns import Column
from nn.estimators.tables.notation import Preference
from nn.estimators.tables.reports import report
from nn.estimators.tables.tally import Moments, Tally, require_finite

_NAMES_AN_IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?id)|.*[a-z]I[Dd]")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


def learn(name: Any, tally: Tally, preference: Preference, standardize: bool) -> dict[str, Any]:
    """The column's notation, mean and scale, as they go into `columns_` and into files."""
    values, notation = tally.readings.read(name, tally.kind, preference)
    moments = tally.moments + Moments.of(name, values, np.array([*tally.counts.values()], int))
    if tally.kind == "numbers" and _identifies_rows(name, moments):
        report(
            name,
            f"looks like an identifier, with whole numbers from {moments.low:.0f} to "
            f"{moments.high:.0f}. It is taken as a quantity: drop it if it only numbers the rows.",
        )
    elif moments.whole and all(
        _PACKED_DATE.fullmatch(f"{x:.0f}") for x in (moments.low, moments.high)
    ):
        report(
            name,
            f"is taken as numbers, but {moments.low:.0f} and {moments.high:.0f} look like dates. "
            "If they are, write them with hyphens, or a new year counts as 8,870 days.",
        )
    mean, spread = moments.mean, math.sqrt(moments.squares / moments.count)
    if spread <= 8 * np.finfo(float).eps * abs(mean):  # constant, but for rounding
        spread = 1.0
    shift, scale = (mean, spread) if standardize else (0.0, 1.0)
    return {
        "flagged": moments.count < tally.rows,
        "fill": mean,
        "shift": shift,
        "scale": scale,
        "kind": tally.kind,
        "notation": notation,
    }


def _identifies_rows(name: Any, moments: Moments) -> bool:
    n = moments.count
    if n < 20 or not moments.whole:
        return False
    # n consecutive numbers have this range and this variance. A short run may be years or ages.
    run = moments.high - moments.low == n - 1 and math.isclose(moments.squares, (n**3 - n) / 12)
    named = _NAMES_AN_IDENTIFIER.fullmatch(str(name)) is not None
    return named or (run and (moments.low in (0, 1) or n > 300))


def kind_of(learned: dict[str, Any]) -> str:
    """What a fitted column holds. Files of release 0.1 do not say."""
    return "categories" if "categories" in learned else str(learned.get("kind", "numbers"))


def encode(learned: dict[str, Any], column: Column, preference: Preference) -> tuple[Array, Array]:
    """The column's input, and which rows have a gap."""
    name, kind, values = learned["name"], kind_of(learned), column.numbers
    if values is None or kind == "dates":
        each = np.full(len(column.gaps), np.nan)
        each[~column.gaps], _ = column.present.read(name, kind, preference)
        values = each[column.distinct[1]]
    require_finite(name, values)
    missing = np.isnan(values)
    filled = np.where(missing, learned["fill"], values)
    return (filled[:, None] - learned["shift"]) / learned["scale"], missing
