"""What is counted of a column. All that the encoder learns comes from here, and not from the rows.

The tallies of two parts of a column add up to that of the whole.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from nn.estimators.inputs import Array
from nn.estimators.tables.columns import Column, Name
from nn.estimators.tables.notation import Readings


@dataclass(frozen=True)
class Moments:
    """The count, mean, sum of squared deviations and range of some numbers."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True

    @classmethod
    def of(cls, name: Name, values: Array, repeats: Array | None = None) -> Self:
        """Those of `values`, each taken `repeats` times, without the NaNs."""
        require_finite(name, values)
        known = ~np.isnan(values)
        if not known.any():
            return cls()
        if (largest := np.abs(values[known]).max()) > 1e150:
            raise ValueError(
                f"column {name!r} holds a number of size {largest:g}, whose square overflows. If "
                "it stands for a gap, list it in missing_values."
            )
        # Sorted and merged, the same numbers round the same way however they were written.
        x, index = np.unique(values[known], return_inverse=True)
        times = np.bincount(index, None if repeats is None else repeats[known])
        mean = np.average(x, weights=times)
        squares = (times * (x - mean) ** 2).sum()
        low, high = x[[0, -1]].tolist()
        return cls(int(times.sum()), float(mean), float(squares), low, high, not (x % 1).any())

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update."""
        if not (self.count and other.count):
            return self if self.count else other
        count, shift = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + shift * other.count / count,
            self.squares + other.squares + shift**2 * self.count * other.count / count,
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
        )


@dataclass(frozen=True)
class Tally:
    """A column of plain numbers has its `moments`. Any other has the `counts` of its cells."""

    rows: int
    coded: bool
    moments: Moments = Moments()
    counts: Counter[Any] = field(default_factory=Counter)

    @classmethod
    def of(cls, name: Name, column: Column, coded: bool, counted: bool = False) -> Self:
        """A column's tally. Its numbers are counted if `counted`, and categories if `coded`."""
        rows, coded = len(column.array), coded or column.declared
        if not (coded or counted) and column.numbers is not None:
            return cls(rows, coded, moments=Moments.of(name, column.numbers))
        cells, index = column.distinct
        each = zip(cells, np.bincount(index).tolist(), column.gaps, strict=True)
        return cls(rows, coded, counts=Counter({cell: n for cell, n, gap in each if not gap}))

    def __add__(self, other: "Tally") -> "Tally":
        rows, coded = self.rows + other.rows, self.coded or other.coded
        return Tally(rows, coded, self.moments + other.moments, self.counts + other.counts)

    @cached_property
    def readings(self) -> Readings:
        """What the counted cells mean as numbers and as dates."""
        return Readings(list(self.counts))

    @cached_property
    def kind(self) -> str:
        """What the column holds: "numbers", "dates" or "categories"."""
        if self.moments.count:
            return "numbers"
        if self.coded or self._has_leading_zeros():
            return "categories"
        truths = sum(isinstance(cell, bool) for cell in self.counts)
        filled = len(self.counts) - self.readings.blank.sum()
        # A few words among many numbers are a typing error or a sign for a gap, not categories.
        for kind in ("numbers", "dates"):
            if 2 * (self.readings.are(kind).sum() - truths) > filled:
                return kind
        return "categories"

    def _has_leading_zeros(self) -> bool:
        """Whether it has codes such as 02139, and no fraction to show that those are padded."""
        texts = (cell.strip() for cell in self.counts if isinstance(cell, str))
        if not any(len(text) > 1 and text[0] == "0" and text.isdecimal() for text in texts):
            return False
        return not self.has_fractions()

    def has_fractions(self) -> bool:
        """Whether a counted cell can be read as a number that is not whole."""
        return any((self.readings.values[mark] % 1 > 0).any() for mark in ".,")


def require_finite(name: Name, values: Array) -> None:
    """Refuse an infinity, which has no mean."""
    if np.isinf(values).any():
        raise ValueError(f"column {name!r} holds {values[np.isinf(values)][0]}")
