"""A column of numbers or dates: one input, with the mean in each gap."""

import math
import re
from typing import Any

import numpy as np

from autograd import extend
from nn.estimators.inputs import Array
from nn.estimators.tables.columns import Column, Name, TableWarning
from nn.estimators.tables.notation import Preference
from nn.estimators.tables.tally import Moments, Tally, require_finite

_NAMES_AN_IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?id)|.*[a-z]I[Dd]")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_IF_MEANT = "If it does hold quantities, list the column in numerical."


def learn(
    name: Name,
    tally: Tally,
    preference: Preference,
    gaps: list[float],
    standardize: bool,
    listed: bool,
) -> dict[str, Any]:
    """The column's entry in `columns_`. It is `listed` if the user has put it in `numerical`.

    `gaps` are the numbers among `missing_values`.
    """
    kind = "numbers" if listed else tally.kind
    gaps = gaps if kind == "numbers" else []
    values, notation = tally.readings.read(name, kind, preference)
    values = np.where(np.isin(values, gaps), np.nan, values)
    moments = tally.moments + Moments.of(name, values, np.array([*tally.counts.values()], int))
    if kind == "numbers" and moments.whole and not listed:
        _check_whole_numbers(name, moments)
    mean, spread = moments.mean, math.sqrt(moments.squares / max(moments.count, 1))
    if spread <= 8 * np.finfo(float).eps * abs(mean):  # constant, but for rounding
        spread = 1.0
    shift, scale = (mean, spread) if standardize else (0.0, 1.0)
    return {
        "flagged": moments.count < tally.rows,
        "fill": mean,
        "shift": shift,
        "scale": scale,
        "kind": kind,
        "notation": notation,
        "largest": max(abs(moments.low), abs(moments.high)),
        "gaps": gaps,
    }


def _check_whole_numbers(name: Name, moments: Moments) -> None:
    n, ends = moments.count, [f"{moments.low:.0f}", f"{moments.high:.0f}"]
    finding = f"column {name!r} holds whole numbers from {ends[0]} to {ends[1]}"
    if all(map(_PACKED_DATE.fullmatch, ends)):
        raise ValueError(f"{finding}, which look like dates: write them with hyphens. {_IF_MEANT}")
    # n consecutive numbers have this range and this variance. A short run may be years or ages.
    run = moments.high - moments.low == n - 1 and math.isclose(moments.squares, (n**3 - n) / 12)
    if n >= 20 and run and (moments.low in (0, 1) or n > 300):
        advice = f"{finding}, each once: drop it if it only numbers the rows. {_IF_MEANT}"
        extend.warn(advice, TableWarning)
    elif n >= 20 and _NAMES_AN_IDENTIFIER.fullmatch(str(name)):
        raise ValueError(
            f"{finding}, and its name is that of an identifier: drop it, or list it in "
            f"categorical. {_IF_MEANT}"
        )


def encode(learned: dict[str, Any], column: Column, preference: Preference) -> tuple[Array, Array]:
    """The column's input, and which rows have a gap."""
    name, kind, values = learned["name"], learned["kind"], column.numbers
    if values is None or kind == "dates":
        each = np.full(len(column.gaps), np.nan)
        each[~column.gaps], _ = column.present.read(name, kind, preference)
        each[np.isin(each, learned["gaps"])] = np.nan
        values = each[column.distinct[1]]
    require_finite(name, values)
    missing = np.isnan(values)
    filled = np.where(missing, learned["fill"], values)
    return (filled[:, None] - learned["shift"]) / learned["scale"], missing
