"""The details panel of a node: its numbers, its line, its chain rule and its paths."""

from __future__ import annotations

import inspect
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core.node import Node
from autograd.support.site import Site, is_library
from autograd.viz import text
from autograd.viz.data import is_real_scalar, is_scalar
from autograd.viz.explanation import counted_paths
from autograd.viz.explorer import blocks
from autograd.viz.explorer.gradient_flow import NodePath, magnitude
from autograd.viz.explorer.thumbnails import described
from autograd.viz.labels import shows_entries
from autograd.viz.names import module_call

if TYPE_CHECKING:
    from autograd.viz.explorer.backend import Backend

Records = dict[str, Any]
_MOST_USES = 8
_CELLS, _FIRST_BLOCK = 4096, 16_384  # of a thumbnail, and of the entries that come unasked
_LARGE_GRAPH = 20_000_000  # entries of all results


class Details:
    """Makes the records of nodes. Paths share prefixes, so each step is a record."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.graph, self.flow = backend, backend.graph, backend.flow
        self._numbers: dict[NodePath, int] = {}
        self._forwards: dict[type, str] = {}

    def of_node(self, node: Node) -> Records:
        """A node's details for the widget, which can ask for more entries later."""
        self.backend.check_leaves([node] if node.op is None else [])
        records: Records = {}
        panel = self._panel(node, _CELLS, _FIRST_BLOCK, records)
        records[self.backend.key(node)] = panel
        if node in self.backend.gradients and self._is_large:
            panel["later"] = self.backend.key(node, "c")
        elif node in self.backend.gradients:
            self.flow.find_paths([node])
            panel |= self._gradient_sections(node, records)
        return records

    def chain_rule(self, node: Node) -> Records:
        """The sections that cost as much as a backward pass, on their own."""
        self.flow.find_paths([node])
        records: Records = {}
        records[self.backend.key(node, "c")] = self._gradient_sections(node, records)
        return records

    def of_all(self, nodes: list[Node]) -> Records:
        """The details of all nodes for a page: the more tensors, the fewer entries of each."""
        backend, values = self.backend, self.graph.values
        self.flow.find_paths(nodes)
        tensors = [x for x in nodes if not is_scalar(values[x]) and not backend.is_hidden(x)]
        favoured = {x for x in tensors if blocks.is_attention_map(x) or x in backend.marks}
        limits = blocks.page_limits({x: np.size(values[x]) for x in tensors}, favoured)
        cells = min(max(10**6 // (len(tensors) + 1), 64), _CELLS)
        records: Records = {}
        for x in nodes:
            records[backend.key(x)] = self._panel(x, cells, limits.get(x, 0), records)
            if x in backend.gradients:
                records[backend.key(x)] |= self._gradient_sections(x, records)
        return records

    @cached_property
    def _is_large(self) -> bool:
        sizes = (getattr(self.graph.values[x], "size", 1) for x in self.graph.operands)
        return sum(sizes) > _LARGE_GRAPH

    def _panel(self, node: Node, cells: int, entries: int, records: Records) -> Records:
        """With thumbnails of so many `cells`, and so many `entries` for the tensor viewer."""
        backend, value = self.backend, self.graph.values[node]
        panel: Records = {"numbers": backend.numbers(node), "line": self._line(node)}
        self._mention(node, records)
        if backend.is_hidden(node):
            panel["hidden"] = True
        elif not is_scalar(value):
            shape, arrays = np.shape(value), backend.arrays(node)
            panel["dtype"] = str(np.asarray(value).dtype)
            panel["arrays"] = [described(x, cells) for x in arrays]
            panel["masked"] = node in self.graph.masked
            if np.size(value) and not shows_entries(shape):
                panel["shape"], panel["axes"] = shape, blocks.axes(self.graph, node)
                panel["block"] = blocks.block(arrays, blocks.first_entries(shape, entries))
        notes = list(backend.marks.get(node, ()))
        if node in backend.mismatched:
            gave = text.number(magnitude(backend.mismatched[node]))
            gave = gave if is_real_scalar(value) else f"a norm of {gave}"
            notes.append((f"This pass gave {gave}. Was .grad reset before it?", "caution"))
        if node in self.graph.changed:
            notes.append(("Its data changed between uses: the first is shown.", "caution"))
        if notes:
            panel["notes"] = notes
        return panel

    def _gradient_sections(self, node: Node, records: Records) -> Records:
        paths, count = self.flow.search.largest[node], self.flow.search.counts[node]
        sections: Records = {
            "uses": self._use_rows(node, records),
            "paths": [self._path(path, records) for path in paths if path.before],
            "count": counted_paths(count, "path"),
        }
        gradient = self.backend.mismatched.get(node, self.backend.gradients[node])
        if is_real_scalar(gradient) and count > len(paths):
            carried = sum(self.flow.carried[x] for x in paths)
            sections["rest"] = text.number(magnitude(gradient) - carried)
        return sections

    def _mention(self, node: Node, records: Records) -> str:
        symbols, key = self.backend.symbols, self.backend.key(node, "m")
        if key not in records:
            group = symbols.group_of(node)
            title = symbols.name(node) if node.op is None else symbols.equation(node, group)
            where = " ".join(filter(None, [symbols.where(node), symbols.repetition(node)]))
            records[key] = [title, where, self.backend.group_key(group)]
        return key

    def _use_rows(self, node: Node, records: Records) -> list[list[str]]:
        """For each use: the user, its gradient, the local derivative, and their product."""
        flow, single = self.flow, is_real_scalar(self.graph.values[node])
        parts = {
            use: x for use in self.graph.uses[node] if (x := flow.contributions[use]) is not None
        }
        uses = list(parts)
        if len(uses) > _MOST_USES:  # the largest, and any NaN before those
            uses.sort(key=lambda use: -math.inf if math.isnan(parts[use]) else -abs(parts[use]))
        flow.find_local_derivatives(uses[:_MOST_USES])
        rows = []
        for use in uses[:_MOST_USES]:
            user, local = flow.user(use), flow.local_derivatives[use]
            upstream = self.backend.gradients[user]
            row = [
                self._mention(user, records),
                _written(magnitude(upstream), is_real_scalar(upstream)),
            ]
            factor = "Jacobian" if local is None else text.number(local)
            rows.append([*row, factor, _written(parts[use], single)])
        if others := uses[_MOST_USES:]:
            total = text.number(sum(parts[use] for use in others)) if single else ""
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
                _written(self.flow.carried[path], is_real_scalar(self.graph.values[path.end])),
            ]
            path = path.before
        return self._key(last)

    def _key(self, path: NodePath) -> str:
        return self.backend.path_key(self._numbers.setdefault(path, len(self._numbers)))

    def _line(self, node: Node) -> list[str] | None:
        """A heading and a line: an op's own if it was noted, or else that of its `forward`."""
        if node.op is None:
            origin = getattr(node, "_origin", None)
            return origin and [f"{origin.op} made it non-finite at", _brief(origin.site)]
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
