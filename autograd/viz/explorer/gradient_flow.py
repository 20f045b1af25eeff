"""How gradient reaches a node: from each of its users, and along whole paths from the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.ops.operands import quiet
from autograd.viz.data import Data, as_float, is_real_scalar
from autograd.viz.derivatives import Use, is_slice, local_derivatives, pull_back
from autograd.viz.graph import Graph
from autograd.viz.paths import PathPrefix, PathSearch
from autograd.viz.text import norm

NodePath = PathPrefix[Node, Use]
_MOST_PATHS = 3
_BATCH = 4_000_000  # entries of the gradients that are held at once


class GradientFlow:
    """Computes local derivatives, contributions and largest paths on demand, and caches them.

    The magnitude of a gradient is the number itself, or an array's norm. A chain of additions
    counts as one user: `sums` maps each partial sum to the last addition.
    """

    def __init__(self, graph: Graph, gradients: Mapping[Node, Data], sums: Mapping[Node, Node]):
        self.graph, self.gradients, self.sums = graph, gradients, sums
        self.local_derivatives: dict[
            Use, float | None
        ] = {}  # local derivatives, between single numbers
        self.contributions: dict[Use, float | None] = {}  # the magnitude that a use hands back
        self.carried: dict[NodePath, float] = {}  # the magnitude that comes along a path
        self.search = PathSearch[Node, Use](_MOST_PATHS)

    def user(self, use: Use) -> Node:
        """The node whose box has this use."""
        return self.sums.get(use[0], use[0])

    def find_local_derivatives(self, uses: Iterable[Use]) -> None:
        """Fill in `local_derivatives` for these uses."""
        new = [use for use in uses if use not in self.local_derivatives]
        found = local_derivatives([[use] for use in new])
        self.local_derivatives.update(zip(new, found, strict=True))

    def find_contributions(self, nodes: Iterable[Node]) -> None:
        """Fill in `contributions` for all uses of these nodes."""
        graph, gradients, new = self.graph, self.gradients, list[tuple[Use, int]]()
        for x in nodes:
            uses, size = (
                graph.uses[x],
                1 if type(graph.values[x]) is float else np.size(graph.values[x]),
            )
            for use in uses:
                if use in self.contributions:
                    continue
                user = use[0]
                if x not in gradients or user not in gradients:
                    self.contributions[use] = None
                elif len(uses) == 1 and x.op is not None and x not in graph.roots:
                    self.contributions[use] = magnitude(gradients[x])
                elif len(uses) > 8 and is_slice(use):
                    self.contributions[use] = norm(gradients[user])
                else:
                    new.append((use, size))
        for batch in _batches(new):
            for use, part in zip(
                batch, pull_back(gradients, [[use] for use in batch]), strict=True
            ):
                self.contributions[use] = None if part is None else magnitude(part)

    def find_paths(self, nodes: Iterable[Node]) -> None:
        """Fill in `search` for these nodes, and what their largest paths have `carried`."""
        graph, search = self.graph, self.search
        nodes = [x for x in nodes if x in self.gradients]
        todo = [x for x in nodes if x not in search.counts]
        seen = set(todo)
        for x in todo:  # the list grows as it is read
            for use in graph.uses[x]:
                if (y := self.user(use)) not in seen and y not in search.counts:
                    seen.add(y)
                    todo.append(y)
        self.find_contributions(todo)
        sizes: dict[Node, float] = {}
        for x in sorted(todo, key=lambda x: -graph.numbers[x]):
            edges = []
            for use in graph.uses[x]:
                if (part := self.contributions[use]) is not None:
                    if (y := self.user(use)) not in sizes:
                        sizes[y] = norm(self.gradients[y])
                    edges.append((y, use, abs(part) / sizes[y] if sizes[y] else 0.0))
            if x in graph.roots and x in self.gradients and not edges:
                search.start(x)
            else:
                search.extend_to(x, edges)
        self._carry([path for x in nodes for path in search.largest[x]])

    @quiet
    def _carry(self, paths: list[NodePath]) -> None:
        """Send the gradient along each path alone. An array is dropped once all have passed."""
        todo = [path for path in paths if path not in self.carried]
        waiting, seen = Counter[NodePath](), set(todo)
        for path in todo:  # the list grows as it is read
            if path.before is not None:
                waiting[path.before] += 1
                if path.before not in seen:
                    seen.add(path.before)
                    todo.append(path.before)
        self.find_local_derivatives(path.step for path in todo if path.step is not None)
        held: dict[NodePath, Any] = {}
        for path in sorted(todo, key=lambda path: -self.graph.numbers[path.end]):
            if path.before is None or path.step is None:
                gradient = self.gradients[path.end]
            else:
                waiting[path.before] -= 1
                gradient = held[path.before] if waiting[path.before] else held.pop(path.before)
                if type(gradient) is float and type(self.graph.values[path.end]) is float:
                    local = self.local_derivatives[path.step]
                    gradient *= 0.0 if local is None else local
                else:
                    (gradient,) = pull_back({path.step[0]: gradient}, [[path.step]])
            self.carried[path] = magnitude(gradient)
            if waiting[path]:
                held[path] = gradient


def magnitude(gradient: Data) -> float:
    """A real number as it is, and the norm of anything else."""
    return as_float(gradient) if is_real_scalar(gradient) else norm(gradient)


def _batches(sized: list[tuple[Use, int]]) -> Iterator[list[Use]]:
    batch, total = list[Use](), 0
    for use, size in sized:
        batch.append(use)
        if (total := total + size) >= _BATCH:
            yield batch
            batch, total = [], 0
    yield batch
