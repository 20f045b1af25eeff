"""What the nodes of a view are called, and where a node is to be found."""

from __future__ import annotations

from typing import Any

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.derivatives import Use
from autograd.viz.explorer.hierarchy import Group, Hierarchy
from autograd.viz.merging import terms
from autograd.viz.names import module_call
from autograd.viz.symbols import SymbolSupply, formula


class GroupSymbols:
    """In each view the ops count from v₁, and what comes from outside from x₀.

    A module's result goes by the module's name, as in "v₁ = relu(bn1)".
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, self.graph = hierarchy, hierarchy.graph
        self._tables: dict[Group, dict[Node, str]] = {}
        self._groups: dict[Node, Group] = {}
        graph, supply = self.graph, SymbolSupply()
        unnamed = [x for x in graph.nodes if x.op is None and not graph.names.of(x)]
        self._leaves = {x: supply.for_node(graph, x, "leaf") for x in unnamed}

    def inputs(self, op: Node) -> list[tuple[Node, Use]]:
        """The nodes that the box of an op takes."""
        found = terms(self.graph, op, self.hierarchy.sums)
        return [(x, use) for x, use in found if isinstance(x, Node)]

    def group_of(self, node: Node) -> Group:
        """The group whose view has an op's box; for a leaf, that of its first user."""
        if node not in self._groups:
            op = node if node in self.hierarchy.position else self.graph.uses[node][0][0]
            *_, self._groups[node] = self.hierarchy.groups_around(
                *self.hierarchy.span(self.hierarchy.sums.get(op, op))
            )
        return self._groups[node]

    def name(self, node: Node) -> str:
        """A node's name outside any view: a parameter's whole path."""
        return self.graph.names.of(node) or self.symbol(node, self.group_of(node))

    def where(self, node: Node) -> str:
        """The module or the scope in which an op ran."""
        if node.scope is None or node.op is None:
            return ""
        call, names = module_call(node.scope), self.graph.names
        module = names.path(call) or text.printable(call.name) if call else None
        inner = text.printable(node.scope.name) if node.scope is not call else None
        return " › ".join(filter(None, [module, None if inner == node.op.name else inner]))

    def repetition(self, node: Node) -> str:
        """Which example or time step an op belongs to, as in "#3" or "model#3"."""
        titles, group = list[str](), self.group_of(node)
        while node.op is not None and group.parent is not None:
            if "#" in group.title and group.kind in ("iteration", "scope"):
                titles.append(group.title)
            group = group.parent
        return " ".join(reversed(titles))

    def symbol(self, node: Node, group: Group) -> str:
        """What the view of `group` calls a node; "" if it is in no formula there."""
        operands = self.graph.operand_names.get(group.scope, {}) if group.scope else {}
        name = operands.get(node) or self.graph.names.of(node, module_call(group.scope))
        return name or self._leaves.get(node) or self._table(group).get(node, "")

    def equation(self, node: Node, group: Group) -> str:
        """As in "v₂ = v₁ + b"."""
        operands = [x for x, _ in terms(self.graph, node, self.hierarchy.sums)]
        written = formula(self.graph, node, operands, lambda x: self.symbol(x, group))
        return " = ".join(filter(None, [self.symbol(node, group), written]))

    def _table(self, group: Group) -> dict[Node, str]:
        if group not in self._tables:
            hierarchy, names, parts = self.hierarchy, self.graph.names, self.hierarchy.parts(group)
            ops = [part for part in parts if isinstance(part, Node)]
            used = dict.fromkeys(x for op in ops for x, _ in self.inputs(op))
            taken = {names.of(x, module_call(group.scope)) for x in [*ops, *used]}
            if group.scope is not None:
                taken.update(self.graph.operand_names.get(group.scope, {}).values())
            inner, outer = SymbolSupply(taken), SymbolSupply(taken, first=0)
            table = {
                x: self.graph.roots.get(x) or inner.numbered("v") for x in ops if not names.of(x)
            }
            results: dict[Any, list[Node]] = {}
            for x in used:
                if x.op is not None and x not in table and not names.of(x):
                    if group.start <= hierarchy.position[x]:
                        results.setdefault(hierarchy.part_with(group, x), []).append(x)
                    else:
                        table[x] = outer.numbered("x")
            for part, found in results.items():
                stem = part.title if part.kind == "scope" else "y"
                alone = part.kind == "scope" and len(found) == 1
                table.update({x: stem if alone else outer.numbered(stem) for x in found})
                taken.update(table[x] for x in found)
            self._tables[group] = table
        return self._tables[group]
