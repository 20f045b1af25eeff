"""Opening a composite op: its formula runs again, and those nodes take the place of its one."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Any

from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors, next_serial, topological_order
from autograd.core.op import TABLE
from autograd.core.tensor import Tensor
from autograd.modes import Scope, switch
from autograd.transforms.recompute import Composite
from autograd.viz.data import Data


def is_composite(node: Node) -> bool:
    """Whether a node stands for a formula of several ops.

    A primitive such as relu may run on a kernel too. It has no scope, and nothing to open.
    """
    if not isinstance(op := node.op, Composite):
        return False
    return op.name not in TABLE or own_scope(node) is not None


def own_scope(node: Node) -> Scope | None:
    """The folded scope of the function that a composite computes, such as F.gelu, if it has one."""
    scope = node.scope
    return scope if scope and scope.folded and node.op and node.op.name in scope.name else None


def box_name(node: Node) -> str:
    """The name by which `expand` opens a composite, at any size."""
    assert node.op is not None
    return (own_scope(node) or node.op).name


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
            if is_composite(node) and (opened is None or node in opened):
                order += self._open(node)
            else:
                order.append(node)
        return order

    def _open(self, node: Node) -> list[Node]:
        op = node.op
        assert isinstance(op, Composite)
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
        steps, scope = ancestors(result, since=start), own_scope(node)
        if scope is None and all(x.scope is node.scope for x in steps):
            scope = Scope(op.name, node.scope, folded=True)
            for step in steps:
                step.scope = scope
        if scope is not None:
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
