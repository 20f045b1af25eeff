"""The inputs and outputs of any range of ops, found without visiting each op in the range."""

from __future__ import annotations

from itertools import chain, repeat
from operator import itemgetter

import numpy as np

from autograd.core.node import Node
from autograd.viz.explorer.hierarchy import Group, Hierarchy
from autograd.viz.names import module_call


class Liveness:
    """For each of `hierarchy.ops`, the positions of its `last_use` and its `first_input`.

    A result is used after all ops, and a leaf comes before all. Parameters and buffers do not
    count as inputs: `state_depth` has the depth of the module in which an op uses some.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        graph, size, position = hierarchy.graph, len(hierarchy.ops), hierarchy.position
        self.ops, self.depths = hierarchy.ops, graph.depths
        position = position | {x: position[end] for x, end in hierarchy.sums.items()}
        uses = graph.uses.values()
        counts = np.fromiter(map(len, uses), int)
        users = np.fromiter(map(position.get, map(itemgetter(0), chain.from_iterable(uses))), int)
        origins = np.fromiter(map(position.get, graph.uses, repeat(-1)), int)
        nodes, is_state = list(graph.uses), np.zeros(len(origins), bool)
        for i in np.flatnonzero(origins < 0).tolist():
            is_state[i] = graph.names.is_state(nodes[i])
        origins, is_state = origins.repeat(counts), is_state.repeat(counts)

        self.last_use, self.first_input = np.arange(size), np.arange(size)
        np.maximum.at(self.last_use, origins[origins >= 0], users[origins >= 0])
        self.last_use[[position[x] for x in graph.roots if x in position]] = size
        np.minimum.at(self.first_input, users[~is_state], origins[~is_state])
        calls = {scope: graph.depths[module_call(scope)] for scope in graph.depths}
        self.state_depth = np.full(size, np.inf)
        self.state_depth[users[is_state]] = np.array([calls[x.scope] for x in self.ops])[
            users[is_state]
        ]

    def used_after(self, start: int, end: int) -> list[Node]:
        """The ops from `start` to `end` whose results are used later."""
        return [self.ops[start + i] for i in np.flatnonzero(self.last_use[start:end] >= end)]

    def entry_ops(self, group: Group) -> list[Node]:
        """The ops of a group that take anything but each other and its own modules' parameters."""
        inside = slice(group.start, group.end)
        takes = self.first_input[inside] < group.start
        takes |= self.state_depth[inside] <= self.depths[group.outer_scope]
        return [self.ops[group.start + i] for i in np.flatnonzero(takes)]
