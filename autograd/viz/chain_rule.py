"""`explain`: one gradient as a sum over paths, each a product of local derivatives."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node, raw, require_graph
from autograd.viz import text
from autograd.viz.data import Data, as_float, is_real_scalar, one_like
from autograd.viz.derivatives import pull_back
from autograd.viz.diagram import Arrow, Box, Diagram
from autograd.viz.explanation import Equation, Explanation, Path
from autograd.viz.folding import Folding
from autograd.viz.graph import Graph, gc_paused
from autograd.viz.names import UserNames
from autograd.viz.paths import PathSearch

__all__ = ["explain"]


@gc_paused()
def explain(
    node: Node,
    wrt: Node,
    *,
    index: int | tuple[int, ...] | None = None,
    names: UserNames | None = None,
    max_paths: int = 6,
) -> Explanation:
    """The chain rule for the derivative of `node` with respect to `wrt`, path by path.

    It works before or after `backward()`, and changes no `.grad`.

    Args:
        node: the result to differentiate, such as a loss.
        wrt: the Value or the Tensor to differentiate by.
        index: an entry of `wrt`. Of a large tensor, None picks the one with the largest gradient.
        names: a dict, such as `locals()`, that names the nodes without a label.
        max_paths: how many of the largest paths are written out. The others are one sum.

    >>> from autograd import Value
    >>> x = Value(3.0, label="x")
    >>> explain(x * x + x, x)
    ∂out/∂x = 7, the sum over 3 paths:
      1. ∂out/∂v₁ · ∂v₁/∂x
         = 1 × 3 = 3
      2. ∂out/∂v₁ · ∂v₁/∂x
         = 1 × 3 = 3
      3. ∂out/∂x
         = 1
      total: 3 + 3 + 1 = 7
    where
      v₁ = x × x = 9
      out = v₁ + x = 12

    The result has `gradient`, `path_count`, `paths`, each with its `nodes`, `factors` and
    `contribution`, and `rest`, the sum of the other paths. Between tensors a factor is a Jacobian,
    so only the contributions are written. They are exact, but the paths are chosen by an estimate
    from norms. A tensor counts as large above 12 entries.
    """
    graph = Graph(node, names, "explain")
    node, wrt = graph.root, graph.node_for(wrt)
    require_graph(wrt, "explain the gradient of")
    if not isinstance(max_paths, int | np.integer) or max_paths < 1:
        raise ValueError(f"max_paths must be a whole number from 1 up, got {max_paths!r}")
    gradients = graph.fresh_gradients("explain")
    total = gradients.get(wrt, 0.0 if type(raw(wrt)) is float else np.zeros_like(raw(wrt)))
    entry = _entry(total, index)

    def picked(gradient: Data) -> Any:
        gradient = gradient if entry is None else np.asarray(gradient)[entry]
        return as_float(gradient) if is_real_scalar(gradient) else np.array(gradient)

    diagram = _opened(graph, gradients, wrt)
    count, routes = _largest_paths(diagram, wrt, max_paths) if wrt in gradients else (0, [])
    paths = [_path(diagram, route, picked) for route in routes]
    if any(None in path.factors for path in paths):  # these were chosen by an estimate
        paths.sort(key=lambda path: -text.norm(path.contribution))

    name = graph.names.of(wrt) or diagram.symbols.get(wrt, "wrt")
    symbols = {**diagram.symbols, wrt: name if entry is None else f"{name}{list(entry)}"}
    equations = {
        box.node: _equation(diagram, box)
        for box in {arrow.target: None for route in routes for arrow in route}
        if box.node is not None
    }
    order = {node: i for i, node in enumerate(graph.nodes)}
    equations = dict(sorted(equations.items(), key=lambda pair: order[pair[0]]))
    notes = []
    if index is None and entry is not None:
        notes.append(f"This entry of {name} has the largest gradient; index= picks another.")
    if wrt._grad is not None and np.shape(raw(wrt._grad)) == np.shape(total):
        stored = picked(raw(wrt._grad))
        if not np.allclose(stored, picked(total), rtol=1e-3, atol=0, equal_nan=True):
            notes.append(f"Its .grad is {text.brief(stored)}, which is not from this pass alone.")
    derivative = (symbols[node], symbols[wrt])
    return Explanation(derivative, picked(total), paths, count, symbols, equations, notes)


def _equation(diagram: Diagram, box: Box) -> Equation:
    """The line for a box on a path, after those for the made-up symbols that it mentions."""
    values, lines = diagram.graph.values, {}
    for arrow in box.incoming:
        for x in arrow.uses:
            symbol = diagram.symbols.get(x)
            if symbol and not diagram.is_named(x) and re.search(rf"\b{symbol}\b", box.formula):
                lines[x] = " = ".join([symbol, *_in_known_terms(diagram, x), text.brief(values[x])])
    assert box.node is not None
    return Equation(f"{diagram.equation(box)} = {text.brief(values[box.node])}", lines)


def _in_known_terms(diagram: Diagram, node: Node) -> list[str]:
    """The formula of a node beside the paths, unless that would bring in more made-up symbols."""
    box = diagram.box_of[node]
    known = all(
        x in diagram.symbols and diagram.is_named(x) for arrow in box.incoming for x in arrow.uses
    )
    return [box.formula] if known and box.formula and box.node is node else []


def _entry(gradient: Data, index: Any) -> tuple[int, ...] | None:
    """The position of the one entry to explain, or None for all."""
    shape = np.shape(gradient)
    if index is None:
        if np.size(gradient) <= text.MOST_ENTRIES:
            return None
        index = np.unravel_index(np.argmax(np.abs(gradient)), shape)
    index = index if isinstance(index, tuple) else (index,)
    if len(index) != len(shape) or not all(
        isinstance(i, int | np.integer) and -n <= i < n for i, n in zip(index, shape, strict=True)
    ):
        raise IndexError(f"index must pick one entry of shape {shape}, got {index}")
    return tuple(map(int, index))


def _opened(graph: Graph, gradients: Mapping[Node, Data], wrt: Node) -> Diagram:
    """A diagram that is opened just so far that each box has one result, and none hides `wrt`."""
    names: set[str] = set()
    while True:
        diagram = Diagram(Folding(graph, {wrt}, expand=names, drawn=False), gradients, drawn=False)
        hiding = {
            box.fold.scope.name
            for box in diagram.boxes
            if box.fold and box.fold.scope
            if box.node is None or (box is diagram.box_of.get(wrt) and box.node is not wrt)
        }
        if not hiding:
            return diagram
        names |= hiding


def _largest_paths(diagram: Diagram, wrt: Node, most: int) -> tuple[float, list[list[Arrow]]]:
    """How many paths lead from the result to `wrt`, and the largest, in one pass over the boxes."""
    goal, top = diagram.box_of[wrt], diagram.boxes[-1]
    downstream = {goal}
    for box in diagram.boxes:
        if any(arrow.source in downstream for arrow in box.incoming):
            downstream.add(box)
    search = PathSearch[Box, Arrow](most)
    search.start(top)
    for box in reversed(diagram.boxes[:-1]):
        if box in downstream:
            arrows = [arrow for arrow in box.outgoing if arrow.size is not None]
            search.extend_to(
                box, [(arrow.target, arrow, _gain(diagram, arrow)) for arrow in arrows]
            )
    return search.counts[goal], [prefix.steps() for prefix in search.largest[goal]]


def _gain(diagram: Diagram, arrow: Arrow) -> float:
    """The factor by which an arrow scales the gradient; between tensors, its norm."""
    assert arrow.size is not None and arrow.target.node is not None
    if arrow.local is not None:
        return abs(arrow.local)
    return arrow.size / (text.norm(diagram.gradients[arrow.target.node]) or 1.0)


def _path(diagram: Diagram, route: list[Arrow], picked: Any) -> Path:
    values, root = diagram.graph.values, diagram.graph.root
    nodes = [root, *(x for arrow in route for x in arrow.uses)]
    factors = [arrow.local for arrow in route]
    known = [factor for factor in factors if factor is not None]
    if len(known) == len(factors):
        return Path(nodes, factors, math.prod(known, start=1.0))
    gradient = one_like(values[root])
    for arrow in route:
        gradient = _through(diagram.graph, arrow, gradient)
    return Path(nodes, factors, picked(gradient))


def _through(graph: Graph, arrow: Arrow, gradient: Data) -> Any:
    """What an arrow hands back when `gradient` is all that its box receives."""
    *inner, result = arrow.target.members
    upstream = {result: gradient}
    for member in reversed(inner):
        (upstream[member],) = pull_back(upstream, [graph.uses[member]])
    return pull_back(upstream, list(arrow.uses.values()))[0]
