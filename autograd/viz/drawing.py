"""`draw`: the picture of a graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from autograd.core.node import Node
from autograd.viz.blanks import Blank, Blanks
from autograd.viz.data import Data
from autograd.viz.diagram import Diagram
from autograd.viz.dot import Writer
from autograd.viz.folding import Folding, MaxNodes, expanded_names
from autograd.viz.graph import Graph, Results, gc_paused
from autograd.viz.names import UserNames

__all__ = ["draw"]

if TYPE_CHECKING:
    from autograd.viz.picture import PathLike, Picture


@gc_paused()
def draw(
    node: Results,
    path: PathLike | None = None,
    *,
    names: UserNames | None = None,
    depth: int | None = None,
    expand: bool | str | Iterable[str] = False,
    max_nodes: MaxNodes = "auto",
    marked: Mapping[Node, str] | None = None,
    numbers: bool = True,
    blank: Blank = (),
    rankdir: str | None = None,
    timeout: float | None = 30.0,
) -> Picture:
    """The graph behind `node` as a `graphviz.Digraph`, with gradients if `backward()` has run.

    Args:
        node: a Value or a Tensor, such as a loss; or a list or a dict of them. It may also
            come from `capture`, or be a node of micrograd.
        path: a file to write the picture to as well: .svg, .png, .pdf or .dot.
        names: a dict, such as `locals()`, that names the nodes without a label.
        depth: how many levels of modules and scopes are opened.
        expand: the names of further boxes to open, or True for all.
        max_nodes: above this many boxes the picture folds by itself. "auto" is 60, or 150 for what
            `depth` and `expand` ask to see.
        marked: a dict with a text to put on each of some nodes.
        numbers: False draws the structure alone, without values and derivatives.
        blank: the numbers to replace by empty fields: "gradients"; "values", for all but the
            leaves' values; a list of nodes; or a dict of nodes to "value", "gradient" or "both".
        rankdir: the direction, "LR" (left to right) or "TB" (top to bottom). None chooses one.
        timeout: the most seconds that a layout may take.

    >>> from autograd import Value
    >>> x = Value(3.0, label="x")
    >>> y = x * x
    >>> y.backward()
    >>> "∇ 6" in draw(y).source
    True

    A node's name is its `label`, its name as a parameter, its name in `names`, or else v₁, v₂, …
    `names` may hold arrays, modules and lists too. The numbers are those that the ops saw, even
    after an update. Constants are written into formulas, a chain of additions is one sum, and class
    labels appear as one-hot rows. `x′` is a large tensor that is reshaped or transposed on its way.

    `expand` takes paths or classes of modules, and names of scopes or functions. What it opens
    stays open, in its first call at least. `max_nodes=None` sets no limit. Ops on untracked data
    are not in the graph; if one makes a NaN inside a module's `forward`, the banner on the data
    names it.

    The same graph gives the same `.source`, and a file is written whole or not at all. In a
    notebook the picture shrinks to fit, but scrolls where its text would fall below 10 px.
    """
    from autograd.viz.picture import Picture, check_suffix  # graphviz is slow to import

    if path is not None:
        check_suffix(path)
    graph = Graph(node, names, "draw")
    marked, expand = graph.checked_marks(marked), expanded_names(expand)
    gradients: Mapping[Node, Data] = graph.stored_gradients() if numbers else {}
    graph, gradients, anomalies = graph.opened_at_anomalies(graph.composites(expand), gradients)
    marked, blanks = graph.checked_marks(marked), Blanks(graph, blank)
    anomalies = {x: words for x, words in anomalies.items() if numbers and not blanks.parts(x)}
    chosen = () if isinstance(blank, str) else blanks.values | blanks.gradients
    pinned = {**marked, **anomalies, **dict.fromkeys(chosen)}.keys()
    diagram = Diagram(Folding(graph, pinned, depth, expand, max_nodes), gradients)
    body = Writer(diagram, anomalies, marked, blanks, numbers=numbers).statements(rankdir)
    picture = Picture("graph", format="svg", body=body, timeout=timeout)
    if path is not None:
        picture.save(path)
    return picture
