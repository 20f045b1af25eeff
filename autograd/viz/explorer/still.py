"""The explorer's first view as a static Graphviz picture, for where no widget can run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autograd.viz import labels
from autograd.viz.dot import ARROW, FONT, ROLES, attributes
from autograd.viz.labels import banner, cell, span, table
from autograd.viz.picture import Picture

if TYPE_CHECKING:
    from autograd.viz.explorer.backend import Backend

_COLOURS = {"alarm": labels.ALARM, "mark": labels.MARK, "caution": labels.CAUTION}


def still(backend: Backend, caption: str) -> Picture:
    """The nodes and edges that the explorer shows when it opens, in the colours of `draw`."""
    view, font = backend.overview["p0"], {"fontname": FONT, "fontsize": 11}
    key = f"<{span(caption, labels.MUTED)}>"
    lines = [
        "graph" + attributes(label=key, bgcolor="#ffffff", pad=0.2, ranksep=0.22, **font),
        "node" + attributes(shape="box", style="rounded,filled", margin="0.1,0.04", **font),
        "edge" + attributes(color=ARROW, arrowsize=0.7, **font),
    ]
    for i, box in enumerate(view["boxes"]):
        numbers = span(box["value"])
        if box["gradient"]:
            numbers += span(f"   ∇ {box['gradient']}", labels.GRADIENT)
        rows = [cell(span(box["title"], bold=True))]
        rows += [cell(span(box["note"], labels.MUTED))] if box.get("note") else []
        rows += [cell(numbers), *(banner(x, _COLOURS[kind]) for x, kind in box.get("marks", ()))]
        fill, outline = ROLES[box["role"]]
        label = f"<{table([[row] for row in rows], cellpadding=1)}>"
        lines.append(f"n{i}" + attributes(label=label, fillcolor=fill, color=outline))
    for tail, head, words, tracked in view["arrows"]:
        text = f"<{span(f' {words}', labels.GRADIENT)}>" if words else None
        lines.append(
            f"n{tail} -> n{head}" + attributes(label=text, style=None if tracked else "dashed")
        )
    return Picture("graph", format="svg", body=[f"\t{x}\n" for x in lines], timeout=backend.timeout)
