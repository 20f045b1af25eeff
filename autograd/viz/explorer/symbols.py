"""What the nodes of a view are called, and where a node is to be found."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.diagram import formula
from autograd.viz.explorer.places import Place, Places
from autograd.viz.graph import Use
from autograd.viz.merging import terms
from autograd.viz.names import module_call


class Symbols:
    """In each view the ops count from v₁, and what comes from outside from x₀.

    A module's result goes by the module's name, as in "v₁ = relu(bn1)".
    """

    def __init__(self, places: Places) -> None:
        self.places, self.graph = places, places.graph
        self._tables: dict[Place, dict[Node, str]] = {}
        self._homes: dict[Node, Place] = {}
        self._leaves: dict[Node, str] = {}
        self._numbers = {stem: itertools.count(1) for stem in ("leaf", "data", "mask")}
        for x in self.graph.nodes:
            if x.op is None and not self.graph.names.of(x):
                is_mask = not x.requires_grad and np.asarray(self.graph.values[x]).dtype.kind == "b"
                stem = "leaf" if x.requires_grad else "mask" if is_mask else "data"
                n = next(self._numbers[stem])
                self._leaves[x] = stem if n == 1 and stem != "leaf" else stem + text.subscript(n)

    def inputs(self, op: Node) -> list[tuple[Node, Use]]:
        """The nodes that the box of an op takes."""
        found = terms(self.graph, op, self.places.sums)
        return [(x, use) for x, use in found if isinstance(x, Node)]

    def home(self, node: Node) -> Place:
        """The view that has an op's box; for a leaf, that of its first user."""
        if node not in self._homes:
            op = node if node in self.places.position else self.graph.uses[node][0][0]
            *_, self._homes[node] = self.places.way_to(
                *self.places.span(self.places.sums.get(op, op))
            )
        return self._homes[node]

    def name(self, node: Node) -> str:
        """A node's name outside any view: a parameter's whole path."""
        return self.graph.names.of(node) or self.symbol(node, self.home(node))

    def where(self, node: Node) -> str:
        """The module or the scope in which an op ran."""
        if node.scope is None or node.op is None:
            return ""
        call, names = module_call(node.scope), self.graph.names
        module = names.path(call) or text.printable(call.name) if call else None
        inner = text.printable(node.scope.name) if node.scope is not call else None
        return " › ".join(filter(None, [module, None if inner == node.op.name else inner]))

    def symbol(self, node: Node, place: Place) -> str:
        """What the view of `place` calls a node; "" if no formula there speaks of it."""
        name = self.graph.names.of(node, module_call(place.scope))
        return name or self._leaves.get(node) or self._table(place).get(node, "")

    def equation(self, node: Node, place: Place) -> str:
        """As in "v₂ = v₁ + b"."""
        operands: list[Any] = [x for x, _ in terms(self.graph, node, self.places.sums)]
        written = formula(self.graph, node, operands, lambda x: self.symbol(x, place))
        return " = ".join(filter(None, [self.symbol(node, place), written]))

    def _table(self, place: Place) -> dict[Node, str]:
        if place not in self._tables:
            places, names, parts = self.places, self.graph.names, self.places.parts(place)
            ops = [part for part in parts if isinstance(part, Node)]
            used = dict.fromkeys(x for op in ops for x, _ in self.inputs(op))
            taken = {names.of(x, module_call(place.scope)) for x in [*ops, *used]}
            inner, outer = _free("v", 1, taken), _free("x", 0, taken)
            table = {x: self.graph.roots.get(x) or next(inner) for x in ops if not names.of(x)}
            results: dict[Any, list[Node]] = {}
            for x in used:
                if x.op is not None and x not in table and not names.of(x):
                    if place.start <= places.position[x]:
                        results.setdefault(places.part_with(place, x), []).append(x)
                    else:
                        table[x] = next(outer)
            for part, found in results.items():
                stem = part.title if part.kind == "scope" else "y"
                alone = part.kind == "scope" and len(found) == 1
                symbols = iter([stem]) if alone else _free(stem, 0, taken)
                table.update(zip(found, symbols, strict=False))
                taken.update(table[x] for x in found)
            self._tables[place] = table
        return self._tables[place]


def _free(stem: str, first: int, taken: set[str]) -> Iterator[str]:
    symbols = (stem + text.subscript(n) for n in itertools.count(first))
    return (symbol for symbol in symbols if symbol not in taken)
