"""`explore`: a graph to walk through."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from autograd.core.node import Node
from autograd.viz.explorer.page import Explorer, check_suffix
from autograd.viz.graph import Graph, Results, gc_paused
from autograd.viz.names import UserNames
from autograd.viz.notebook import release_on_rerun

__all__ = ["explore"]

if TYPE_CHECKING:
    from autograd.viz.picture import PathLike


@gc_paused()
def explore(
    node: Results,
    path: PathLike | None = None,
    *,
    names: UserNames | None = None,
    marked: Mapping[Node, str] | None = None,
    inputs: bool = False,
    timeout: float | None = 30.0,
) -> Explorer:
    """A widget in which to open the modules of a graph and look at any value and gradient.

    Args:
        node: a result such as a loss, a list or a dict of results, or a report of `gradcheck`.
            It may also come from `capture`, or be a node of micrograd.
        path: an .html file to write: a page that needs no kernel and no network.
        names: a dict, such as `locals()`, that names the nodes without a label.
        marked: a dict with a text for each of some nodes. The first four get a button each.
        inputs: whether a page holds the entries of untracked inputs, and not only their shapes.
        timeout: the most seconds that the layout of a view may take, or None for no limit.

    >>> from autograd import Value
    >>> explore(Value(3.0, label="x") * 2)
    <explorer of a graph; .save('graph.html') writes it>
    """
    from autograd.viz.explorer.backend import Backend  # graphviz and anywidget are slow to import
    from autograd.viz.picture import check_timeout

    if hasattr(type(node), "explore"):  # a report knows its graph, and what to mark in it
        report: Any = node
        if marked is not None:
            raise TypeError("a report brings its own marks, so marked= cannot be given with one")
        found: Explorer = report.explore(path, names=names, inputs=inputs, timeout=timeout)
        return found
    check_timeout(timeout)
    if path is not None:
        check_suffix(path)
    graph = Graph(node, names, "explore")
    backend = Backend(graph, graph.checked_marks(marked), timeout)
    if path is None and importlib.util.find_spec("anywidget"):
        from autograd.viz.explorer.widget import Widget

        return Widget(backend, inputs)
    hint = (
        "Open the page in a browser to explore."
        if path
        else "The widget needs `pip install anywidget`."
    )
    explorer = Explorer(backend, f"A still of the overview. {hint}", inputs)
    release_on_rerun(explorer)
    if path is not None:
        explorer.save(path)
    return explorer
