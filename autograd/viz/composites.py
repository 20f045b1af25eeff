"""Opening a composite op: its formula runs again, and those nodes take the place of its one."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Any

from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors, next_serial, topological_order
from autograd.core.op import TABLE, Op
from autograd.core.tensor import Tensor
from autograd.modes import Scope, switch
from autograd.viz.data import Data


def is_composite(op: Op | None) -> bool:
    """Whether an op stands for a formula of several ops, and not for a kernel of one primitive."""
    return op is not None and hasattr(op, "formula") and op.name not in TABLE


class Expansion:
    """`order` is a topological order in which the `opened` composites are replaced by their ops.

    The user's graph is not changed. Its nodes still point to the composites, and each formula ran
    on placeholders, so `replacements` maps both to the nodes that a picture shows instead.
    """

    def __init__(
        self, order: list[Node], opened: Container[Node], replacements: Mapping[Node, Any]
    ) -> None:
        self.replacements = dict(replacements)
        self.operand_names: dict[Scope, dict[Node, str]] = {}
        self._results: dict[Node, Node] = {}  # of each composite's formula, outer ones first
        self.order = self._expand(order, opened)

    def _expand(self, nodes: Iterable[Node], opened: Container[Node] | None) -> list[Node]:
        order: list[Node] = []
        for node in nodes:
            if is_composite(node.op) and (opened is None or node in opened):
                order += self._open(node)
            else:
                order.append(node)
        return order

    def _open(self, node: Node) -> list[Node]:
        op: Any = node.op
        saved = node.saved or topological_order(node)  # which raises if the graph has been freed
        placeholders, names = [], dict[Node, str]()
        for x, need, data, name in zip(
            node.inputs, node.needed, saved[1:], op.operands, strict=True
        ):
            placeholders.append(placeholder := Tensor._leaf(data))
            placeholder._tracked = need
            self.replacements[placeholder] = x
            if name and isinstance(x, Node):
                names.setdefault(self.shown(x), name)
        start = next_serial()
        with switch("observer", None), switch("tracking", True), switch("scope", node.scope):
            result = op.formula(placeholders)
        steps, scope = ancestors(result, since=start), node.scope
        if (scope is None or scope.name != op.name) and all(x.scope is scope for x in steps):
            scope = Scope(op.name, scope, folded=True)
            for step in steps:
                step.scope = scope
        if scope is not None and scope.name == op.name:
            self.operand_names[scope] = names
        for step in steps if hasattr(node, "site") else ():
            step.site = node.site
        self._results[node] = self.replacements[node] = result
        return self._expand(steps, None)

    def shown(self, x: Any) -> Any:
        """What a picture shows for an operand."""
        while isinstance(x, Node) and x in self.replacements:
            x = self.replacements[x]
        return x

    def with_inner_gradients(self, gradients: Mapping[Node, Data]) -> dict[Node, Data]:
        """`gradients` with those of each formula's ops in place of the composite's own."""
        gradients = dict(gradients)
        with switch("observer", None):
            for node, result in self._results.items():
                if node in gradients:
                    inner = sweep(result, gradients[node])
                    gradients |= {x: g for x, g in inner.items() if x.op and g is not None}
        return {x: g for x, g in gradients.items() if x not in self._results}
