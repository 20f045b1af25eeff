"""In which scope a node is drawn: an op where it ran, a leaf where a reader would look for it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.viz.graph import Graph
from autograd.viz.names import module_call


class Placement(dict[Node, Scope | None]):
    """The scope whose cluster shows each node, computed when it is first asked for."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __missing__(self, node: Node) -> Scope | None:
        is_used_leaf = node.op is None and self.graph.uses[node]
        cluster = self[node] = self._of_leaf(node) if is_used_leaf else node.scope
        return cluster

    def _of_leaf(self, node: Node) -> Scope | None:
        graph = self.graph
        if len(graph.depths) == 1:
            return None
        around = graph.common_scope([user.scope for user, _ in graph.uses[node]])
        if graph.names.is_state(node):
            while around is not None and id(node) not in graph.names.held_by(around.owner):
                around = around.parent
            return around
        cluster = graph.common_scope([around, node.scope])
        if cluster and not node.requires_grad and (graph.names.of(node) or node in self._inputs):
            # A layer or a loss only converted this data: it came from the caller.
            while cluster is not None and (cluster.owner is not None or cluster.folded):
                cluster = cluster.parent
        return cluster

    @cached_property
    def _inputs(self) -> set[Node]:
        """The model's inputs: data that meets only parameters, unlike a mask or a target."""
        graph, inputs, fixed = self.graph, set[Node](), set[Node]()
        fed = set[Scope | None]()  # the calls that were handed an activation
        for node in graph.nodes:
            operands = [x for x in graph.operands.get(node, ()) if isinstance(x, Node)]
            tracked = [x for x in operands if x.requires_grad and x not in fixed]
            if graph.names.is_state(node) or (operands and fixed.issuperset(operands)):
                fixed.add(node)
            elif not tracked:
                # Zeros that come after the input are the start of a recurrence.
                inputs.update([x for x in operands if not inputs or np.any(graph.values[x])])
            elif (call := module_call(node.scope)) and any(
                graph.common_scope([x.scope, call]) is not call for x in tracked
            ):
                fed.add(call)
        # Data made inside such a call, like a normalisation's statistics, is no input.
        return {x for x in inputs if module_call(x.scope) not in fed}
