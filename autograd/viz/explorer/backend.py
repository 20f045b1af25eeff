"""What the explorer's JavaScript can ask about a graph, as JSON records under keys.

    start   the caption and the buttons of the toolbar
    p3      the boxes and arrows of group 3 (a module call, a scope or a loop): one view
    l2      a layout, which views of the same structure share
    n7      the details of node 7
    m7      the title and the location of node 7, for links to it
    t9      one step of a gradient's path
    names   the search index

A widget asks for records one by one, and a saved page holds them all.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.data import Data, is_scalar
from autograd.viz.explorer import layout
from autograd.viz.explorer.details import Details
from autograd.viz.explorer.gradient_flow import GradientFlow
from autograd.viz.explorer.group_symbols import GroupSymbols
from autograd.viz.explorer.hierarchy import Group, Hierarchy, Part
from autograd.viz.explorer.liveness import Liveness
from autograd.viz.explorer.subgraph import Subgraph
from autograd.viz.graph import Graph
from autograd.viz.placement import Placement

Records = dict[str, Any]
_MOST_JUMPS = 4


class Backend:
    """The Python side of the explorer. It computes each record when it is first asked for."""

    def __init__(self, graph: Graph, marked: Mapping[Node, str], timeout: float | None) -> None:
        self.graph, self.timeout = graph, timeout
        self.gradients, self.caption = _gradients(graph)
        self.marks: dict[Node, list[tuple[str, str]]] = {}
        for kind, texts in (("mark", marked), ("alarm", graph.first_anomalies(self.gradients))):
            for node, words in texts.items():
                self.marks.setdefault(node, []).append((text.printable(words), kind))
        self.hierarchy = Hierarchy(graph, self.marks.keys())
        self.symbols, self.placement = GroupSymbols(self.hierarchy), Placement(graph)
        self.liveness = Liveness(self.hierarchy)
        self.flow = GradientFlow(graph, self.gradients, self.hierarchy.sums)
        self.details = Details(self)
        self.mismatched: dict[Node, Data] = {}
        self._checked: set[Node] = set()
        self._numbers = dict(zip(graph.nodes, itertools.count()))
        self._norms: dict[Node, float] = {}
        self._layouts: dict[str, tuple[str, Any]] = {}

    def answer(self, key: str) -> Records:
        """The record under `key`, and those that it refers to."""
        if key == "names":
            return {key: self._index()}
        if key[0] == "p":
            return self._view(self.hierarchy.all[int(key[1:])])
        return self.details.records([self.graph.nodes[int(key[1:])]], cells=4096)

    def everything(self) -> Records:
        """Every record, with heat maps the coarser the more of them there are."""
        graph, records = self.graph, self.overview | self.answer("names")
        nodes = [x for x in graph.nodes if x not in self.hierarchy.sums]
        self.check_leaves(x for x in nodes if x.op is None)
        self.flow.find_local_derivatives(use for x in nodes for use in graph.uses[x])
        todo = [self.hierarchy.top]
        for group in todo:  # the list grows as it is read
            todo += [part for part in self.hierarchy.parts(group) if isinstance(part, Group)]
            records |= self._view(group)
        arrays = sum(not is_scalar(graph.values[x]) for x in nodes)
        return records | self.details.records(nodes, min(max(10**6 // (arrays + 1), 64), 4096))

    @cached_property
    def overview(self) -> Records:
        """The records with which the browser starts."""
        jumps = {mark: self.key(x) for x, marks in reversed(self.marks.items()) for mark in marks}
        start = {
            "caption": f"{text.counted(len(self.graph.nodes), 'node')}. {self.caption}",
            "jumps": [[*mark, key] for mark, key in reversed(jumps.items())][:_MOST_JUMPS],
            "gradients": bool(self.gradients),
        }
        return {"start": start} | self._view(self.hierarchy.top)

    def _view(self, group: Group) -> Records:
        view, breadcrumbs, layouts = Subgraph(self, group), list[list[str]](), dict[str, Any]()
        for rankdir in ("TB", "LR") if view.arrows else ("TB",):
            source = layout.source(view.boxes, view.arrows, rankdir)
            if source not in self._layouts:
                found = layout.laid_out(source, view.arrows, self.timeout) | {"rankdir": rankdir}
                self._layouts[source] = f"l{len(self._layouts)}", found
            layouts.update([self._layouts[source]])
        around: Group | None = group
        while around is not None:
            breadcrumbs.append([f"p{around.number}", around.title])
            around = around.parent
        heading = ""
        if group.kind == "scope" and group.scope is not None:
            names = self.graph.names
            heading = ", ".join(filter(None, [names.heading(group.scope), names.size(group.scope)]))
        record: dict[str, Any] = {"breadcrumbs": breadcrumbs[::-1]}
        record["note"] = ". ".join(filter(None, [heading, view.note]))
        record |= {"boxes": view.boxes, "arrows": view.arrows, "layouts": [*layouts]}
        return {f"p{group.number}": record} | layouts

    def _index(self) -> list[list[str]]:
        """Name, kind and key of what can be searched for: of equal names, the first."""
        names, hierarchy, found = self.graph.names, self.hierarchy, dict[tuple[str, str], str]()
        for group in [x for x in hierarchy.all if x.kind == "scope"]:
            if (scope := group.scope) is not None:
                entry = names.path(scope) or text.printable(scope.name), names.kind(scope)
                if scope.owner is None:
                    entry = entry[0], self.symbols.where(hierarchy.ops[group.start])
                if entry not in found:
                    way = list(hierarchy.groups_around(group.start, group.end))
                    found[entry] = f"p{(group if group in way else way[-1]).number}"
                    if group.end - group.start == 1 and group not in way:
                        found[entry] = self.key(hierarchy.ops[group.start])
        for x in self.graph.nodes:
            if name := names.of(x) or self.graph.roots.get(x):
                value = self.graph.values[x]
                found.setdefault((name, "" if is_scalar(value) else text.shape(value)), self.key(x))
        for x in hierarchy.ops:
            if x.op is not None:
                found.setdefault((text.printable(x.op.name), self.symbols.where(x)), self.key(x))
        return [[*entry, key] for entry, key in found.items()]

    def key(self, node: Node, kind: str = "n") -> str:
        """Under which the browser asks for a node."""
        return f"{kind}{self._numbers[node]}"

    def results(self, part: Part) -> list[Node]:
        """The nodes of a part that are used outside it."""
        start, end = self.hierarchy.span(part)
        return self.liveness.used_after(start, end)

    def is_output(self, op: Node, group: Group) -> bool:
        """Whether an op's result is used outside `group`."""
        return bool(self.liveness.last_use[self.hierarchy.position[op]] >= group.end)

    def is_inside(self, node: Node, group: Group) -> bool:
        """Whether one gets to a node by opening `group`."""
        shown_in = self.symbols.group_of(node)
        return (
            group.start <= shown_in.start
            and shown_in.end <= group.end
            and shown_in is not group.parent
        )

    def check_leaves(self, leaves: Iterable[Node]) -> None:
        """Note in `mismatched` those whose `.grad` holds more than this graph gives them."""
        new = [x for x in leaves if x not in self._checked]
        self._checked.update(new)
        self.mismatched |= self.graph.mismatched(self.gradients, new)

    def numbers(self, node: Node) -> tuple[str, str]:
        """A number and its gradient, or an array's shape and the size of its gradient."""
        value, gradient = self.graph.values[node], self.gradients.get(node)
        if is_scalar(value):
            return text.number(value), "" if gradient is None else text.number(gradient)
        return text.shape(
            value
        ), "" if gradient is None else f"rms {text.number(self.rms([node]), 2)}"

    def rms(self, nodes: list[Node]) -> float | None:
        """The root mean square of the entries of the nodes' gradients, if they have any."""
        nodes = [x for x in nodes if x in self.gradients]
        for x in nodes:
            if x not in self._norms:
                self._norms[x] = text.norm(self.gradients[x])
        count = sum(getattr(self.gradients[x], "size", 1) for x in nodes)
        return math.hypot(*(self._norms[x] for x in nodes)) / math.sqrt(count) if count else None

    def size(self, nodes: list[Node]) -> float | str | None:
        """The `rms` as a power of ten, for the colour scale, or "zero" or "bad"."""
        if (rms := self.rms(nodes)) is None:
            return None
        return "zero" if rms == 0 else round(math.log10(rms), 1) if rms < math.inf else "bad"


def _gradients(graph: Graph) -> tuple[dict[Node, Data], str]:
    """The gradients to show, and a line that says which they are."""
    if stored := graph.stored_gradients():
        # Views are made later, when an optimiser may have written to the leaves' arrays.
        copies = {
            x: np.array(g) for x, g in stored.items() if type(g) is not float and x.op is None
        }
        return stored | copies, "∇ is each node's .grad."
    if len(graph.roots) > 1 or not is_scalar(graph.values[graph.root]):
        return {}, "No gradients yet: call backward()."
    try:
        return graph.fresh_gradients("explore"), "∇ is what backward() would give."
    except Exception as error:
        return {}, f"No gradients: backward() raises {text.printable(repr(error))}."
