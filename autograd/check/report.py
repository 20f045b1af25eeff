"""What `gradcheck` found, as data, as text and as a table."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, NamedTuple

import numpy as np

from autograd import viz
from autograd.core.node import Node
from autograd.support.console import console_safe
from autograd.viz.explorer.page import Explorer
from autograd.viz.picture import Picture

__all__ = ["GradcheckError"]

Verdict = Literal["pass", "fail", "inconclusive"]
_COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "inconclusive": "#9a6700"}
_SHOWN = 5  # faults in a message; rows and names get a few times as many


def listing(names: Sequence[str], limit: int = 8) -> str:
    """Names with commas, cut short if there are many."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


@dataclass
class Fault:
    """One wrong rule, or one gradient that is wrong although no rule is."""

    title: str
    op: str | None = None
    position: int | None = None
    affected: list[str] = field(default_factory=list)
    pattern: str = ""
    entry: str = ""
    defined: str = ""
    called: str = ""
    cause: str = ""
    nodes: list[Node] = field(default_factory=list, repr=False)  # those that a drawing marks
    difference: str = ""
    calls: int = 0  # of the op, that go through the wrong rule

    def details(self) -> list[tuple[str, str]]:
        """The headings and texts under the title."""
        calls = f" (and {self.calls - 1} more calls)" if self.calls > 1 else ""
        rows = [
            ("pattern", self.pattern),
            ("difference", self.difference),
            ("worst entry", self.entry),
            ("cause", self.cause),
            ("rule defined", self.defined),
            ("called", self.called and self.called + calls),
            ("affects", listing(self.affected)),
        ]
        return [(heading, text) for heading, text in rows if text]


class Row(NamedTuple):
    """The whole function's gradient for one input or parameter."""

    name: str
    shape: tuple[int, ...]
    verdict: Verdict
    difference: float

    def cells(self) -> tuple[str, ...]:
        shape = "×".join(map(str, self.shape)) or "scalar"
        difference = "–" if math.isnan(self.difference) else f"{self.difference:.1e}"
        return self.name, shape, difference, self.verdict


_HEADINGS = ("gradient of", "shape", "difference", "verdict")


@dataclass(repr=False)
class Report:
    """The result of `gradcheck`. It is true only if the verdict is "pass"."""

    faults: list[Fault] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    ops: int = 0
    order: int = 1
    _root: Node | None = None
    claimed: str = ""  # the gradient derived by hand, if nothing else was checked

    @property
    def verdict(self) -> Verdict:
        """One of "pass", "fail" and "inconclusive"."""
        return "fail" if self.faults else "inconclusive" if self.doubts else "pass"

    @property
    def culprits(self) -> list[str]:
        """The names of the ops that are to blame, in the order of their first call."""
        return list(dict.fromkeys(fault.op for fault in self.faults if fault.op is not None))

    @property
    def checked(self) -> list[str]:
        """The names of the inputs and parameters that were checked."""
        return [row.name for row in self.rows]

    @property
    def affected(self) -> list[str]:
        """The names of the inputs and parameters whose gradient goes through a fault."""
        names = {name for fault in self.faults for name in fault.affected}
        return [name for name in self.checked if name in names]

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def joined(self, by_hand: "Report") -> "Report":
        """This report on a graph, with the findings on a gradient derived by hand."""
        severity = ["pass", "inconclusive", "fail"].index
        theirs, rows = {row.name: row for row in by_hand.rows}, []
        for row in self.rows:
            other = theirs.get(row.name, row)
            verdict = max(row.verdict, other.verdict, key=severity)
            difference = float(np.fmax(row.difference, other.difference))
            rows.append(row._replace(verdict=verdict, difference=difference))
        right = listing([row.name for row in by_hand.rows if row.verdict == "pass"])
        notes = [f"{by_hand.claimed} is right for {right}"] if right else []
        return replace(
            self,
            faults=self.faults + by_hand.faults,
            doubts=[*dict.fromkeys(self.doubts + by_hand.doubts)],
            notes=[*notes, *self.notes],
            rows=rows,
        )

    def draw(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Picture:
        """The function's graph, with the faults marked. It takes the options of `draw`."""
        root, marked = self._marked_graph()
        return viz.draw(root, path, marked=marked, **options)

    def explore(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Explorer:
        """The same graph to walk through, with a button for each fault. `path` saves a page."""
        root, marked = self._marked_graph()
        return viz.explore(root, path, marked=marked, **options)

    def _release_graph(self) -> None:
        """Drop the graph and keep the findings. IPython keeps old results, and so their graphs."""
        self._root = None
        for fault in self.faults:
            fault.nodes = []

    def _marked_graph(self) -> tuple[Node, dict[Node, str]]:
        if self._root is None:
            raise RuntimeError(
                "there is no graph to draw: the function's result is no tracked Value or Tensor, "
                "or the cell that made this report has run again"
            )
        marked = {
            node: (fault.op and fault.entry and fault.pattern) or fault.title
            for fault in self.faults
            for node in fault.nodes
        }
        return self._root, marked

    def _summary(self) -> str:
        if self.faults:
            more = f", and {len(self.faults) - 1} more" if len(self.faults) > 1 else ""
            return self.faults[0].title + more
        if self.doubts:
            return self.doubts[0]
        orders = "first and second derivatives of " if self.order == 2 else ""
        ops = f"{self.ops} op{'s' * (self.ops != 1)}"
        subject = f"the whole function and {ops}" if self.ops else "the whole function"
        if self.claimed:
            return f"{self.claimed} is right for {listing(self.checked)}, by finite differences"
        verb = "agree" if self.ops or orders else "agrees"
        return f"{orders}{subject} {verb} with finite differences"

    def _remarks(self) -> list[str]:
        hidden = len(self.faults) - _SHOWN
        more = [f"{hidden} more faults are in report.faults"] if hidden > 0 else []
        return [*more, *self.doubts[0 if self.faults else 1 :], *self.notes]

    def _table(self) -> list[tuple[str, ...]]:
        """The rows' cells; of a long table, those that did not pass come first."""
        limit = 4 * _SHOWN
        if len(self.rows) <= limit:
            return [row.cells() for row in self.rows]
        rows = sorted(self.rows, key=lambda row: row.verdict == "pass")[:limit]
        return [*(row.cells() for row in rows), (f"and {len(self.rows) - limit} more", "", "", "")]

    @console_safe
    def __repr__(self) -> str:
        lines = [f"gradcheck: {self.verdict}: {self._summary()}"]
        for fault in self.faults[:_SHOWN]:
            lines += ["", fault.title] if len(self.faults) > 1 else []
            lines += [f"  {heading:<12}  {text}" for heading, text in fault.details()]
        table = [_HEADINGS, *self._table()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += [""] if self.faults else []
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join(lines + [f"  note: {remark}" for remark in self._remarks()])

    def _repr_html_(self) -> str:
        parts = [f"<p>gradcheck: {_coloured(self.verdict)}: {escape(self._summary())}</p>"]
        for fault in self.faults[:_SHOWN]:
            rows = [_cell("th", head) + _cell("td", escape(text)) for head, text in fault.details()]
            if len(self.faults) > 1:
                parts.append(f"<p><b>{escape(fault.title)}</b></p>")
            parts.append(_html_table(rows))
        rows = ["".join(_cell("th", heading) for heading in _HEADINGS)]
        for *cells, verdict in self._table():
            texts = [*map(escape, cells), _coloured(verdict)]
            rows.append("".join(_cell("td", text) for text in texts))
        parts.append(_html_table(rows))
        parts += [f"<p><i>Note:</i> {escape(remark)}</p>" for remark in self._remarks()]
        return f"<div>{''.join(parts)}</div>".replace("$", "<span>$</span>")  # not for MathJax


def _coloured(verdict: str) -> str:
    return f'<b style="color:{_COLOURS[verdict]}">{verdict}</b>' if verdict else ""


def _cell(tag: str, markup: str) -> str:
    style = "text-align:left;vertical-align:top;padding:2px 16px 2px 4px"
    return f'<{tag} style="{style}{";white-space:nowrap" * (tag == "th")}">{markup}</{tag}>'


def _html_table(rows: Sequence[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table style="margin:8px 0;border-collapse:collapse;table-layout:auto">{body}</table>'


class GradcheckError(AssertionError):
    """A gradient is wrong. The findings are in `.report`.

    Args:
        report: what `gradcheck` found.
    """

    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report

    def __str__(self) -> str:
        return str(self.report)

    def explore(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Explorer:
        """The report's graph, as `autograd.explore(error, path)` gives it."""
        return self.report.explore(path, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        # A graph cannot leave its process, but the findings can.
        faults = [replace(fault, nodes=[]) for fault in self.report.faults]
        return type(self), (replace(self.report, faults=faults, _root=None),)
