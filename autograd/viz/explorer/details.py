"""The details panel of a node: its numbers, its line, its chain rule and its paths."""

from __future__ import annotations

import inspect
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core.node import Node
from autograd.support.site import Site, is_library
from autograd.viz import text
from autograd.viz.data import is_scalar
from autograd.viz.explanation import counted_paths
from autograd.viz.explorer.gradient_flow import NodePath, magnitude
from autograd.viz.explorer.thumbnails import described
from autograd.viz.names import module_call

if TYPE_CHECKING:
    from autograd.viz.explorer.backend import Backend

Records = dict[str, Any]
_MOST_USES = 8


class Details:
    """Makes the records of nodes. Paths share prefixes, so each step is a record."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.graph, self.flow = backend, backend.graph, backend.flow
        self._numbers: dict[NodePath, int] = {}
        self._forwards: dict[type, str] = {}

    def records(self, nodes: list[Node], cells: int) -> Records:
        """The panels of these nodes, with heat maps of `cells` cells, and all they refer to."""
        self.backend.check_leaves(x for x in nodes if x.op is None)
        self.flow.find_paths(nodes)
        records: Records = {}
        for node in nodes:
            records[self.backend.key(node)] = self._panel(node, cells, records)
        return records

    def _panel(self, node: Node, cells: int, records: Records) -> Records:
        backend, value = self.backend, self.graph.values[node]
        gradient = backend.gradients.get(node)
        panel: Records = {"numbers": backend.numbers(node), "line": self._line(node)}
        self._mention(node, records)
        if not is_scalar(value):
            panel["dtype"] = str(np.asarray(value).dtype)
            panel["arrays"] = [described(x, cells) for x in (value, gradient) if x is not None]
            panel["masked"] = node in self.graph.masked
        notes = list(backend.marks.get(node, ()))
        if node in backend.mismatched:
            gave = text.number(magnitude(backend.mismatched[node]))
            gave = gave if is_scalar(value) else f"a norm of {gave}"
            notes.append((f"This pass gave {gave}. Was .grad reset before it?", "caution"))
        if node in self.graph.changed:
            notes.append(("Its data changed between uses: the first is shown.", "caution"))
        if notes:
            panel["notes"] = notes
        if gradient is not None:
            paths, count = self.flow.search.largest[node], self.flow.search.counts[node]
            panel["uses"] = self._chain_rule(node, records)
            panel["paths"] = [self._path(path, records) for path in paths if path.before]
            panel["count"] = counted_paths(count, "path")
            if is_scalar(value) and count > len(paths):
                total = magnitude(backend.mismatched.get(node, gradient))
                panel["rest"] = text.number(total - sum(self.flow.carried[x] for x in paths))
        return panel

    def _mention(self, node: Node, records: Records) -> str:
        symbols, key = self.backend.symbols, self.backend.key(node, "m")
        if key not in records:
            shown_in = symbols.group_of(node)
            title = symbols.name(node) if node.op is None else symbols.equation(node, shown_in)
            where, around = [symbols.where(node)], shown_in
            while node.op is not None and around.parent is not None:
                where += [around.title] * (
                    around.kind == "iteration"
                )  # which example, or which step
                around = around.parent
            records[key] = [title, " ".join(filter(None, where)), f"p{shown_in.number}"]
        return key

    def _chain_rule(self, node: Node, records: Records) -> list[list[str]]:
        """For each use: the user, its gradient, the local derivative, and their product."""
        flow, single = self.flow, is_scalar(self.graph.values[node])
        contributions = {
            use: x for use in self.graph.uses[node] if (x := flow.contributions[use]) is not None
        }
        uses = list(contributions)
        if len(uses) > _MOST_USES:  # the largest, and any NaN before those
            uses.sort(
                key=lambda use: (
                    -abs(contributions[use])
                    if contributions[use] == contributions[use]
                    else -math.inf
                )
            )
        flow.find_local_derivatives(uses[:_MOST_USES])
        rows = []
        for use in uses[:_MOST_USES]:
            user, local = flow.user(use), flow.local_derivatives[use]
            upstream = self.backend.gradients[user]
            row = [self._mention(user, records), _written(magnitude(upstream), is_scalar(upstream))]
            local = "Jacobian" if local is None else text.number(local)
            rows.append([*row, local, _written(contributions[use], single)])
        if others := uses[_MOST_USES:]:
            total = text.number(sum(contributions[use] for use in others)) if single else ""
            rows.append(["", text.counted(len(others), "more use"), "", total])
        return rows

    def _path(self, last: NodePath, records: Records) -> str:
        """Each step has its node, the step before, its factor, and the gradient that is left."""
        path: NodePath | None = last
        while path is not None and (key := self._key(path)) not in records:
            local = None if path.step is None else self.flow.local_derivatives[path.step]
            records[key] = [
                self._mention(path.end, records),
                path.before and self._key(path.before),
                "" if local is None else text.number(local),
                _written(self.flow.carried[path], is_scalar(self.graph.values[path.end])),
            ]
            path = path.before
        return self._key(last)

    def _key(self, path: NodePath) -> str:
        return f"t{self._numbers.setdefault(path, len(self._numbers))}"

    def _line(self, node: Node) -> list[str] | None:
        """A heading and a line: an op's own if it was noted, or else that of its `forward`."""
        if node.op is None:
            return None
        if isinstance(site := getattr(node, "site", None), Site):
            return ["Made at", _brief(site)]
        call = module_call(node.scope)
        while call is not None and is_library(type(call.owner)):
            call = module_call(call.parent)
        if call is None:
            return []
        if (kind := type(call.owner)) not in self._forwards:
            code = getattr(inspect.unwrap(getattr(kind, "forward", kind)), "__code__", None)
            self._forwards[kind] = (
                _brief(Site(code.co_filename, code.co_firstlineno)) if code else ""
            )
        return [f"Made in {text.printable(call.name)}", self._forwards[kind], "roughly"]


def _brief(site: Site) -> str:
    """A page may be passed on, so it names a file without the folders that it lies in."""
    return str(site).replace(site.file, site.file.replace("\\", "/").rpartition("/")[2], 1)


def _written(size: float, single: bool) -> str:
    return text.number(size) if single else f"‖{text.number(size, 3)}‖"
