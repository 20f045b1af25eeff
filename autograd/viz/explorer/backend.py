"""What the explorer's JavaScript can ask about a graph, as JSON records under keys.

    start   the caption and the buttons of the toolbar
    p3      the boxes and arrows of group 3 (a module call, a scope or a loop): one view
    l2      a layout, which views of the same structure share
    n7      the details of node 7
    m7      the title and the location of node 7, for links to it
    t9      one step of a gradient's path
    c7      the chain rule and the paths of node 7, where they are too slow to come with n7
    b7:0-1,0-64   a block of the entries of node 7, with a start and a stop for each axis
    names   the search index
    p@41    the view of the composite op whose serial number is 41

In a large graph, a composite is opened only when it is clicked. That makes a second backend for the
same graph with this one op opened, and all of its keys end in @41.

A widget asks for records one by one, and a saved page holds them all.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.data import Data, is_scalar
from autograd.viz.explorer import blocks, layout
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
_OPENED_AT_ONCE = (
    1_000_000  # entries of all composites' results; above that, each waits for a click
)


class Backend:
    """The Python side of the explorer. It computes each record when it is first asked for."""

    def __init__(self, graph: Graph, marked: Mapping[Node, str], timeout: float | None) -> None:
        self.timeout, self._marked = timeout, marked
        self._suffix, self._hides_inputs = "", False
        self._layouts: dict[str, tuple[str, Records]] = {}
        self._opened: dict[str, Backend] = {}
        gradients, self.caption = _gradients(graph)
        composites = graph.composites()
        if sum(np.size(graph.values[x]) for x in composites) > _OPENED_AT_ONCE:
            composites = []
        graph, gradients, self._anomalies = graph.opened_at_anomalies(composites, gradients)
        self._set_graph(graph, gradients)

    def _set_graph(self, graph: Graph, gradients: Mapping[Node, Data]) -> None:
        self.graph, self.gradients = graph, gradients
        self.marks: dict[Node, list[tuple[str, str]]] = {}
        for kind, texts in (("mark", self._marked), ("alarm", self._anomalies)):
            for node, words in texts.items():
                mark = text.printable(words), kind
                self.marks.setdefault(graph.node_for(node), []).append(mark)
        self.hierarchy = Hierarchy(graph, self.marks.keys())
        self.symbols, self.placement = GroupSymbols(self.hierarchy), Placement(graph)
        self.liveness = Liveness(self.hierarchy)
        self.flow = GradientFlow(graph, gradients, self.hierarchy.sums)
        self.details = Details(self)
        self.mismatched: dict[Node, Data] = {}
        self._checked: set[Node] = set()
        self._norms: dict[Node, float] = {}

    def _with_opened(self, composites: list[Node], suffix: str) -> Backend:
        backend = copy.copy(self)
        vars(backend).pop("overview", None)
        backend._suffix, backend._opened = suffix, {}
        backend._set_graph(*self.graph.opened(composites, self.gradients))
        return backend

    def for_page(self, inputs: bool) -> Backend:
        """A backend with all composites open, which hides the data unless `inputs` is True."""
        backend = self._with_opened(self.graph.composites(), "")
        backend._hides_inputs = not inputs
        return backend

    def is_hidden(self, node: Node) -> bool:
        """Whether only the shape of a node may be shown."""
        return self._hides_inputs and not (node.requires_grad or self.graph.names.is_state(node))

    def answer(self, key: str) -> Records:
        """The record under `key`, and those that it refers to."""
        own, at, serial = key.partition("@")
        if at + serial != self._suffix:
            return self._answer_opened(key, serial)
        if key == "names":
            return {key: self._index()}
        number, _, ranges = own[1:].partition(":")
        if key[0] == "p":
            return self._view(self.hierarchy.all[int(number)])
        node = self.graph.nodes[int(number)]
        if key[0] == "b":
            bounds = [range(*map(int, pair.split("-"))) for pair in ranges.split(",")]
            return {key: blocks.block(self.arrays(node), bounds)}
        return self.details.chain_rule(node) if key[0] == "c" else self.details.of_node(node)

    def _answer_opened(self, key: str, serial: str) -> Records:
        (node,) = (x for x in self.graph.composites() if x.serial == int(serial))
        if serial not in self._opened:
            self._opened[serial] = self._with_opened([node], f"@{serial}")
        backend = self._opened[serial]
        if key != f"p@{serial}":
            return backend.answer(key)
        hierarchy = backend.hierarchy
        new = [i for i, x in enumerate(hierarchy.ops) if x not in self.graph.operands]
        *_, group = hierarchy.groups_around(new[0], new[-1] + 1)
        records = backend._view(group)
        return records | {key: records[backend.group_key(group)]}

    def everything(self) -> Records:
        """Every record, for a page."""
        graph, records = self.graph, self.overview | self.answer("names")
        nodes = [x for x in graph.nodes if x not in self.hierarchy.sums]
        self.check_leaves(x for x in nodes if x.op is None)
        self.flow.find_local_derivatives(use for x in nodes for use in graph.uses[x])
        todo = [self.hierarchy.top]
        for group in todo:  # the list grows as it is read
            todo += [part for part in self.hierarchy.parts(group) if isinstance(part, Group)]
            records |= self._view(group)
        return records | self.details.of_all(nodes)

    @cached_property
    def overview(self) -> Records:
        """The records with which the browser starts."""
        jumps: dict[tuple[str, str], list[str]] = {}
        for node, marks in self.marks.items():
            for mark in marks:
                jumps.setdefault(mark, []).append(self.key(node))
        start = {
            "caption": f"{text.counted(len(self.graph.nodes), 'node')}. {self.caption}",
            "jumps": [[*mark, keys] for mark, keys in jumps.items()][:_MOST_JUMPS],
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
            breadcrumbs.append([self.group_key(around), around.title])
            around = around.parent
        heading = ""
        if group.kind == "scope" and group.scope is not None:
            names = self.graph.names
            heading = ", ".join(filter(None, [names.heading(group.scope), names.size(group.scope)]))
        record: dict[str, Any] = {"breadcrumbs": breadcrumbs[::-1]}
        record["note"] = ". ".join(filter(None, [heading, view.note]))
        record |= {"boxes": view.boxes, "arrows": view.arrows, "layouts": [*layouts]}
        return {self.group_key(group): record} | layouts

    def _index(self) -> list[list[str]]:
        """Name, kind and key of what can be searched for: of equal names, the first."""
        names, hierarchy, found = self.graph.names, self.hierarchy, dict[tuple[str, str], str]()
        for group in [x for x in hierarchy.all if x.kind == "scope"]:
            if (scope := group.scope) is not None:
                entry = names.path(scope) or text.printable(scope.name), names.kind(scope)
                if indexed := names.as_index(scope):
                    entry = indexed, entry[1]
                if scope.owner is None:
                    entry = entry[0], self.symbols.where(hierarchy.ops[group.start])
                if entry not in found:
                    way = list(hierarchy.groups_around(group.start, group.end))
                    found[entry] = self.group_key(group if group in way else way[-1])
                    if group.end - group.start == 1 and group not in way:
                        found[entry] = self.key(hierarchy.ops[group.start])
        for x, marks in self.marks.items():
            found.update({(words, self.symbols.where(x)): self.key(x) for words, _ in marks})
        for x in self.graph.nodes:
            if name := names.of(x) or self.graph.roots.get(x):
                value = self.graph.values[x]
                detail = ["" if is_scalar(value) else text.shape(value), self.symbols.where(x)]
                found.setdefault((name, "  ".join(filter(None, detail))), self.key(x))
        for x in hierarchy.ops:
            if x.op is not None:
                found.setdefault((text.printable(x.op.name), self.symbols.where(x)), self.key(x))
        return [[*entry, key] for entry, key in found.items()]

    def key(self, node: Node, kind: str = "n") -> str:
        """Under which the browser asks for a node."""
        return f"{kind}{self.graph.numbers[node]}{self._suffix}"

    def group_key(self, group: Group) -> str:
        """Under which the browser asks for the view of a group."""
        return f"p{group.number}{self._suffix}"

    def path_key(self, number: int) -> str:
        """Under which the browser finds a step of a path."""
        return f"t{number}{self._suffix}"

    def arrays(self, node: Node) -> list[Data]:
        """The value of a node, and its gradient if it has one."""
        return [x for x in (self.graph.values[node], self.gradients.get(node)) if x is not None]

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
        if is_scalar(value) and not self.is_hidden(node):
            return text.number(value), "" if gradient is None else text.number(gradient)
        rms = "" if gradient is None else f"rms {text.number(self.rms([node]), 2)}"
        return text.shape(value), rms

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


def _gradients(graph: Graph) -> tuple[Mapping[Node, Data], str]:
    """The gradients to show, and a line that says which they are."""
    if stored := graph.stored_gradients():
        # Views are made later, when an optimiser may have written to the leaves' arrays.
        copies = {
            x: np.array(g) for x, g in stored.items() if type(g) is not float and x.op is None
        }
        if cleared := graph.cleared_gradients(stored):
            caption = "∇ is each node's .grad, or this graph's gradient where .grad was reset."
            return stored | copies | cleared, caption
        return stored | copies, "∇ is each node's .grad."
    if len(graph.roots) > 1 or not is_scalar(graph.values[graph.root]):
        return {}, "No gradients yet: call backward()."
    try:
        return graph.fresh_gradients("explore"), "∇ is what backward() would give."
    except Exception as error:
        return {}, f"No gradients: backward() raises {text.printable(repr(error))}."
