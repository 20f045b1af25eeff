"""`animate`: the forward and the backward pass, step by step, as one piece of HTML."""

from __future__ import annotations

import html
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from autograd.core.node import Node
from autograd.ops.operands import quiet
from autograd.support.console import console_safe
from autograd.viz import text
from autograd.viz.adapters.nodes import ForeignValue
from autograd.viz.data import Data, is_scalar
from autograd.viz.diagram import Arrow, Diagram
from autograd.viz.dot import Writer
from autograd.viz.folding import Folding, MaxNodes
from autograd.viz.graph import Graph, gc_paused
from autograd.viz.names import UserNames

__all__ = ["animate"]

if TYPE_CHECKING:
    from autograd.viz.picture import PathLike

Step = dict[str, Any]
_SMALLEST_ZOOM = 0.65  # a picture whose numbers would shrink below 11 px scrolls sideways


class Animation:
    """What `animate` returns. It shows itself in a notebook, and `save` writes it as a page."""

    def __init__(self, steps: list[Step], widget: str | None, fallback: str = "") -> None:
        self._steps, self._widget, self._fallback = steps, widget, fallback

    def save(self, path: PathLike) -> str:
        """Write a page that needs nothing but a browser, and return its path."""
        from autograd.viz.picture import write

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"an animation is saved as .html, got {str(path)!r}")
        if self._widget is None:
            raise RuntimeError(self._fallback)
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
        path: an .html file to write it to as well.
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
    """
    from autograd.viz.picture import NoRenderer, Picture, image_tag  # graphviz is slow to import

    graph = Graph(node, names, "animate")
    gradients = graph.fresh_gradients("animate")
    anomalies = graph.first_anomalies(gradients)
    diagram = Diagram(Folding(graph, anomalies.keys(), depth, expand, max_nodes), gradients)
    body = Writer(diagram, anomalies, {}, tagged=True).statements(rankdir)
    picture = Picture(body=body, timeout=timeout)
    steps = [*_forward(diagram), *_backward(diagram)]
    try:
        svg = picture.pipe("svg")
        animation = Animation(steps, _widget(svg, image_tag(svg), steps, diagram))
    except NoRenderer as error:
        animation = Animation(steps, None, str(error))
    if path is not None:
        animation.save(path)
    return animation


def _forward(diagram: Diagram) -> Iterator[Step]:
    values, arrow_ids = diagram.graph.values, {a: f"e{i}" for i, a in enumerate(diagram.arrows)}
    given = [f"n{i}" for i, box in enumerate(diagram.boxes) if not box.incoming]
    yield {"phase": "forward", "lines": ["The inputs are given."], "boxes": given, "arrows": []}
    for i, box in enumerate(diagram.boxes):
        if not box.incoming:
            continue
        sides = [diagram.equation(box)]
        if box.fold is None and all(is_scalar(values[x]) for a in box.incoming for x in a.uses):
            sides.append(diagram.formula(box, lambda x: text.number(values[x])))
        if box.node is not None:
            sides.append(text.brief(values[box.node]))
        arrows = [arrow_ids[arrow] for arrow in box.incoming]
        line = " = ".join(dict.fromkeys(sides))
        yield {"phase": "forward", "lines": [line], "boxes": [f"n{i}"], "arrows": arrows}


def _backward(diagram: Diagram) -> Iterator[Step]:
    """One step for each arrow. `gradient` is what the box at its tail shows from then on."""
    box_ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes)}
    arrow_ids = {arrow: f"e{i}" for i, arrow in enumerate(diagram.arrows)}
    top = diagram.symbols[diagram.graph.root]
    yield {
        "phase": "backward",
        "lines": [f"∂{top}/∂{top} = 1", "The backward pass starts from 1."],
        "boxes": [box_ids[diagram.boxes[-1]]],
        "arrows": [],
        "gradient": "∇ 1",
    }
    arrows = [a for box in reversed(diagram.boxes) for a in box.incoming if a.size is not None]
    expected = Counter(arrow.source for arrow in arrows)
    received: dict[Any, list[Any]] = {}
    for arrow in arrows:
        step: Step = {
            "phase": "backward",
            "lines": _chain_rule(diagram, arrow, top),
            "boxes": [box_ids[arrow.source]],
            "arrows": [arrow_ids[arrow]],
        }
        if (x := arrow.source.node) is not None:
            parts = received.setdefault(arrow.source, [])
            parts.append(arrow.contribution)
            total = quiet(sum)(parts)
            waiting = expected[arrow.source] - len(parts)
            if expected[arrow.source] > 1:
                step["lines"].append(
                    _fan_out(f"∂{top}/∂{diagram.symbols[x]}", parts, total, waiting)
                )
            if not waiting and _engine_disagrees(x, total):
                total = x._grad
                step["lines"].append(f"but the engine's .grad is {text.brief(total)}")
            if is_scalar(total):
                step["gradient"] = f"∇ {text.number(total)}"
            elif not waiting:
                step["gradient"] = True  # as drawn
        yield step


def _engine_disagrees(node: Node, total: Data) -> bool:
    """Whether another engine has stored a gradient that is not the sum of its own rules' parts."""
    if not isinstance(node, ForeignValue) or node._grad is None:
        return False
    return not math.isclose(node._grad, total, rel_tol=1e-6, abs_tol=1e-12)


def _chain_rule(diagram: Diagram, arrow: Arrow, top: str) -> list[str]:
    result = arrow.target.node
    if arrow.contribution is None:
        count = text.counted(len(arrow.uses), "value")
        return [f"Gradient flows back to {count}, with norm {text.number(arrow.size)}."]
    source = diagram.symbols.get(next(iter(arrow.uses)), "…")
    part = text.brief(arrow.contribution)
    if result is None:
        return [f"{source} receives {part} from {arrow.target.formula}"]
    target, upstream = diagram.symbols[result], text.brief(diagram.gradients[result])
    local = "Jacobian" if arrow.local is None else text.factor(arrow.local)
    return [
        f"{source} receives ∂{top}/∂{target} × ∂{target}/∂{source}",
        f"upstream × local = {upstream} × {local} = {part}",
    ]


def _fan_out(derivative: str, parts: list[Any], total: Data, waiting: int) -> str:
    terms = [text.brief(parts[0]), *map(text.factor, parts[1:])]
    written = " + ".join(terms if len(terms) <= 4 else [terms[0], "…", terms[-1]])
    line = f"{derivative} = {written}" + (f" = {text.brief(total)}" if len(parts) > 1 else "")
    return f"{line} so far, with {waiting} more to add" if waiting else f"sum: {line}"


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
