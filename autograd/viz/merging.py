"""Nodes that need no box of their own: partial sums, and large tensors that are only rearranged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set

from autograd.core.node import Node
from autograd.ops.elementwise import add
from autograd.ops.operands import shape_of
from autograd.viz.derivatives import Use
from autograd.viz.graph import Graph, Operand
from autograd.viz.labels import shows_entries

_REARRANGING = ("reshape", "transpose")


def partial_sums(graph: Graph, pinned: Set[Node]) -> dict[Node, Node]:
    """For each partial sum of no interest of its own, the addition that ends its chain."""
    ends: dict[Node, Node] = {}
    values = graph.values
    for node in reversed(graph.nodes):
        if node.op is add and (user := _only_user(graph, node, pinned)) is not None:
            part, whole = values[node], values[user]
            same_shape = type(part) is type(whole) is float or shape_of(part) == shape_of(whole)
            if user.op is add and user.scope is node.scope and same_shape:
                ends[node] = ends.get(user, user)
    return ends


def terms(graph: Graph, node: Node, partial: Mapping[Node, Node]) -> Iterator[tuple[Operand, Use]]:
    """The operands of `node` and their uses, with the terms of `partial` sums in their place."""
    stack: list[tuple[Operand, Use]] = [
        (x, (node, i)) for i, x in enumerate(graph.operands.get(node, ()))
    ][::-1]
    while stack:
        x, use = stack.pop()
        if isinstance(x, Node) and x in partial:
            stack += [(y, (x, i)) for i, y in enumerate(graph.operands[x])][::-1]
        else:
            yield x, use


def rearrangements(graph: Graph, pinned: Set[Node]) -> dict[Node, Node]:
    """The one user of each reshape or transpose whose box would only repeat its input's figures."""
    users = {}
    for node in reversed(graph.nodes):
        if node.op is not None and node.op.builtin and node.op.name in _REARRANGING:
            user = _only_user(graph, node, pinned)
            if user is not None and not shows_entries(shape_of(graph.values[node])):
                users[node] = user
    return users


def _only_user(graph: Graph, node: Node, pinned: Set[Node]) -> Node | None:
    uses = graph.uses[node]
    if len(uses) != 1 or node in pinned or node in graph.roots or graph.names.of(node):
        return None
    return uses[0][0]
