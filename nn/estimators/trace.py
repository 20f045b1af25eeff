"""A perceptron's weights after each example and each epoch, shown as a textbook's table."""

import html
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autograd import extend
from nn.estimators.inputs import Array
from nn.storage import register

MOST_LINES = 20  # of a table that is shown whole
FIRST_LINES, LAST_LINES = 8, 2  # of a longer one


@register
@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """Weights as (bias, w1, w2, ...), with a row for each class if there are more than two.

    start: before training.
    steps: after each example, or after each batch with the batch rule.
    epochs: after each epoch.
    places: for each step, its epoch and its row of X, both from 1. The row of a batch is 0.
    """

    start: Array
    steps: Array
    places: Array
    columns: list[str]

    def _to_file(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def _from_file(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def _ends(self) -> Array:
        """The last step of each epoch."""
        return np.flatnonzero(np.diff(self.places[:, 0], append=-1))

    @property
    def epochs(self) -> Array:
        """The weights after each epoch."""
        epochs: Array = self.steps[self._ends()]
        return epochs

    def _tables(self) -> dict[str, list[list[str]]]:
        tables = {}
        if self.places[:, 1].any():
            tables["after each example"] = self._table(np.arange(len(self.steps)), ["epoch", "row"])
        return tables | {"after each epoch": self._table(self._ends(), ["epoch"])}

    def _table(self, steps: Array, keys: list[str]) -> list[list[str]]:
        """A heading and a line for each step, with the middle left out of a long table."""

        def line(place: list[str], weights: Array) -> list[str]:
            noise = 100 * np.finfo(weights.dtype).eps * np.abs(weights).max()
            return place + [f"{w:.6g}" if abs(w) > noise else "0" for w in weights.ravel().tolist()]

        long = len(steps) > MOST_LINES
        shown = [*steps[:FIRST_LINES], *steps[-LAST_LINES:]] if long else steps
        lines = [line(list(map(str, self.places[i, : len(keys)])), self.steps[i]) for i in shown]
        if long:
            lines.insert(FIRST_LINES, ["…"] * len(lines[0]))
        return [keys + self.columns, line(["start", ""][: len(keys)], self.start), *lines]

    @extend.console_safe
    def __repr__(self) -> str:
        parts = []
        for title, table in self._tables().items():
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
            parts.append("\n".join([f"Weights {title}", *lines]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        tables = [
            f'<table style="margin: 0"><caption>Weights {title}</caption>'
            f"<thead>{row('th', heading)}</thead>"
            f"<tbody>{''.join(row('td', line) for line in lines)}</tbody></table>"
            for title, (heading, *lines) in self._tables().items()
        ]
        style = "display: flex; flex-wrap: wrap; gap: 2em; align-items: flex-start"
        return f'<div style="{style}">{"".join(tables)}</div>'
