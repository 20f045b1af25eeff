"""What `diagnose` returns, as text, as HTML with a figure, and as marks in the explorer."""

from __future__ import annotations

import os
import textwrap
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import autograd
from autograd import Tensor
from autograd.extend import console_safe
from nn.plot import svg

if TYPE_CHECKING:
    from autograd.viz.explorer.page import Explorer

NO_FINDING = "No fault found."


@dataclass(eq=False)
class Finding:
    """One reason why a network does not learn.

    Attributes:
        kind: what is wrong, such as "dead units".
        where: the place in words: a layer, an op with its line, "X", "y" or "the optimiser".
        evidence: what was measured.
        cure: what to change.
        layer: the place's name in `model.named_modules()`, or None if it is not in the model.
        cause: the earlier finding that this one probably follows from, or None for a root cause.
    """

    kind: str
    where: str
    evidence: str
    cure: str
    layer: str | None = None
    cause: Finding | None = field(default=None, repr=False)


class LayerSizes(NamedTuple):
    """A layer's output (root mean square), the gradient's norm there, and ‖step‖ / ‖weights‖."""

    name: str
    activation: float
    gradient: float
    update: float


@dataclass(eq=False, repr=False)
class Diagnosis:
    """The report of `diagnose`. Print it, show it in a notebook, or pass it to `explore`.

    Attributes:
        findings: each root cause, followed by its consequences. It is empty if nothing was found.
        layers: the numbers of the figure: each layer's name, activation, gradient and update.
        summary: the first loss beside that of chance, and what else was seen.
    """

    findings: list[Finding]
    layers: list[LayerSizes]
    summary: str
    _root: Tensor | None = field(default=None, init=False)
    _marks: dict[Any, str] = field(default_factory=dict, init=False)

    def explore(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Explorer:
        """The graph of the loss to walk through, with a button that jumps to each finding.

        Args:
            path: an .html file to write.
            **options: those of `autograd.explore`.
        """
        if self._root is None:
            raise RuntimeError("this report has no graph: it was pickled, or the model never ran")
        return autograd.explore(self._root, path, marked=self._marks, **options)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_root": None, "_marks": {}}  # a graph cannot leave its process

    def _roots(self) -> list[tuple[Finding, list[Finding]]]:
        roots = [x for x in self.findings if x.cause is None]
        return [(root, [x for x in self.findings if x.cause is root]) for root in roots]

    @console_safe
    def __repr__(self) -> str:
        def wrapped(text: str, indent: str = "   ") -> str:
            return textwrap.fill(
                text, 96, initial_indent=indent, subsequent_indent=" " * len(indent)
            )

        lines = [] if self.findings else [NO_FINDING]
        for number, (root, consequences) in enumerate(self._roots(), 1):
            lines += [f"{number}. {root.kind}: {root.where}", wrapped(root.evidence)]
            lines += [wrapped(f"Cure: {root.cure}")]
            lines += [wrapped(f"{x.kind}: {x.where}. {x.evidence}", "   -> ") for x in consequences]
        return "\n".join([*lines, wrapped(self.summary, "")])

    def _repr_html_(self) -> str:
        def title(x: Finding) -> str:
            return f"<b>{escape(x.kind)}</b>: {escape(x.where)}"

        items = [
            f'<li style="margin-bottom:.6em">{title(root)}<br>{escape(root.evidence)}<br>'
            f"<i>Cure:</i> {escape(root.cure)}<ul>"
            + "".join(f"<li>leads to {title(x)}. {escape(x.evidence)}</li>" for x in consequences)
            + "</ul></li>"
            for root, consequences in self._roots()
        ]
        findings = f"<ol>{''.join(items)}</ol>" if items else f"<p><b>{NO_FINDING}</b></p>"
        text = f"{findings}<p>{escape(self.summary)}</p>"
        return f'<div style="max-width:760px">{text}{self._figure()}</div>'

    def _figure(self) -> str:
        if not self.layers:
            return ""
        names, *sizes = zip(*self.layers, strict=True)
        titles = ("size of the output", "gradient at the output", "step / weights")
        places = {x.layer for x in self.findings if x.cause is None}
        marked = [i for i, name in enumerate(names) if name in places]
        return svg.profiles(names, dict(zip(titles, sizes, strict=True)), marked)
