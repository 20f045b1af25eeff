"""`animate`: the forward and the backward pass, step by step, as one piece of HTML."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from autograd.core.node import Node
from autograd.support.console import console_safe
from autograd.viz.blanks import Blanks
from autograd.viz.data import Data
from autograd.viz.diagram import Diagram
from autograd.viz.dot import Writer
from autograd.viz.folding import Folding, MaxNodes, expanded_names
from autograd.viz.graph import Graph, gc_paused
from autograd.viz.names import UserNames
from autograd.viz.steps import Step, steps_of

__all__ = ["animate"]

if TYPE_CHECKING:
    from autograd.viz.picture import PathLike, Picture

_SMALLEST_ZOOM = 0.69  # a picture whose smallest text would shrink below 10 px scrolls sideways


class Animation:
    """What `animate` returns. It shows itself in a notebook, and `save` writes files."""

    def __init__(
        self, steps: list[Step], picture: Picture, widget: str | None, fallback: str = ""
    ) -> None:
        self._steps, self._picture, self._widget, self._fallback = steps, picture, widget, fallback

    def save(self, path: PathLike) -> str:
        """Write the steps, and return the path of the (first) file.

        Args:
            path: .html gives a page that needs nothing but a browser, and .pdf a page for each
                step. "step.svg" or "step.png" gives a file for each: step-01.svg, step-02.svg, …
        """
        from autograd.viz.picture import write
        from autograd.viz.slides import save_slides, slides

        if (suffix := Path(path).suffix.lower()) not in (".html", ".htm", ".svg", ".png", ".pdf"):
            raise ValueError(f"an animation is saved as .html, .svg, .png or .pdf, got {path!r}")
        if self._widget is None:
            raise RuntimeError(self._fallback)
        if not suffix.startswith(".htm"):
            return save_slides(list(slides(self._picture, self._steps)), Path(path))[0]
        head = '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Backpropagation</title>\n'
        return write(Path(path), (head + self._widget).encode())

    def _repr_html_(self) -> str | None:
        return self._widget

    @console_safe
    def __str__(self) -> str:
        lines = (f"{step['phase']}: {'; '.join(step['lines'])}" for step in self._steps)
        return "\n".join(lines)

    @console_safe
    def __repr__(self) -> str:
        if self._widget is None:
            return f"{self._fallback}\n\n{self}"
        return f"<animation of {len(self._steps)} steps; .save('steps.html') writes it>"


@gc_paused()
def animate(
    node: Node,
    path: PathLike | None = None,
    *,
    names: UserNames | None = None,
    depth: int | None = None,
    expand: bool | str | Iterable[str] = False,
    max_nodes: MaxNodes = "auto",
    rankdir: str | None = None,
    timeout: float | None = 30.0,
) -> Animation:
    """A widget that steps through the forward pass of `node`, then through the backward pass.

    It works out the gradients itself and changes no `.grad`. `str()` of it lists the steps.

    Args:
        node: a Value or a Tensor, such as a loss.
        path: a file to write as well: .html, or the steps as .svg, .png or .pdf.
        names: a dict, such as `locals()`, that names the nodes without a label.
        depth: how many levels of modules and scopes are opened.
        expand: the names of further boxes to open, or True for all.
        max_nodes: above this many boxes the picture folds by itself. "auto" is 60, or 150 for what
            `depth` and `expand` ask to see.
        rankdir: the direction, "LR" (left to right) or "TB" (top to bottom). None chooses one.
        timeout: the most seconds that a layout may take.

    >>> from autograd import Value
    >>> x = Value(3.0, label="x")
    >>> print(str(animate(x * x)).splitlines()[1])
    forward: out = x × x = 3 × 3 = 9

    The result must be one number. A .pdf has an image of 288 dpi on each page, and needs Pillow,
    which comes with the `viz` extra. Where scripts may not run, as in a notebook that Jupyter does
    not trust yet, a still picture stands in.
    """
    from autograd.viz.picture import NoRenderer, Picture, image_tag  # graphviz is slow to import

    graph = Graph(node, names, "animate")
    gradients: Mapping[Node, Data] = graph.fresh_gradients("animate")
    expand = expanded_names(expand)
    graph, gradients, anomalies = graph.opened_at_anomalies(graph.composites(expand), gradients)
    diagram = Diagram(Folding(graph, anomalies.keys(), depth, expand, max_nodes), gradients)
    body = Writer(diagram, anomalies, {}, Blanks(graph), tagged=True).statements(rankdir)
    picture = Picture(body=body, timeout=timeout)
    steps = steps_of(diagram)
    try:
        svg = picture.pipe("svg")
        animation = Animation(steps, picture, _widget(svg, image_tag(svg), steps, diagram))
    except NoRenderer as error:
        animation = Animation(steps, picture, None, str(error))
    if path is not None:
        animation.save(path)
    return animation


def _widget(svg: bytes, still: str, steps: list[Step], diagram: Diagram) -> str:
    folder = Path(__file__).parent
    notes = f"Folded: {'; '.join(diagram.notes)}." if diagram.notes else ""
    return Template((folder / "animation.html").read_text(encoding="utf-8")).substitute(
        style=(folder / "animation.css").read_text(encoding="utf-8"),
        script=(folder / "animation.js").read_text(encoding="utf-8"),
        steps=html.escape(json.dumps(steps)),
        picture=_embeddable(svg),
        still=still,
        notes=html.escape(notes),
    )


def _embeddable(svg: bytes) -> str:
    """The picture without ids, which two widgets on a page would share, and without links."""
    from xml.etree import ElementTree

    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # HTML knows SVG's namespace by itself
        if (key := element.attrib.pop("id", "")).lstrip("ne").isdigit():
            element.set("data-key", key)
        if element.tag == "a":
            part = element.attrib["{http://www.w3.org/1999/xlink}href"]
            element.tag, element.attrib = "g", {"data-part": part}
        element[:] = [child for child in element if not child.tag.endswith("title")]
    narrowest = _SMALLEST_ZOOM * float(root.attrib["width"].removesuffix("pt"))
    root.set("style", f"{root.attrib['style']};min-width:{narrowest:.0f}pt")
    return ElementTree.tostring(root, encoding="unicode")
