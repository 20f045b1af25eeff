"""How gradient reaches a node: from each of its users, and along whole paths from the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.ops.index import gather
from autograd.ops.operands import quiet
from autograd.viz.diagram import as_float
from autograd.viz.graph import Graph, Use, is_scalar, one_like, pull
from autograd.viz.text import norm
from autograd.viz.trails import Search, Trail

Path = Trail[Node, Use]
_MOST_PATHS = 3
_BATCH = 4_000_000  # entries of the gradients that are held at once


class Flow:
    """Works out `slopes`, `parts` and paths on demand, with the engine's own rules, and keeps them.

    An amount of gradient is the number itself, or the norm of an array. A chain of additions
    counts as one user: `sums` gives its end.
    """

    def __init__(self, graph: Graph, gradients: Mapping[Node, Any], sums: Mapping[Node, Node]):
        self.graph, self.gradients, self.sums = graph, gradients, sums
        self.slopes: dict[Use, float | None] = {}  # local derivatives, between single numbers
        self.parts: dict[Use, float | None] = {}  # the amount that a use hands back
        self.carried: dict[Path, float] = {}  # the amount that comes along a path
        self.search = Search[Node, Use](_MOST_PATHS)

    def user(self, use: Use) -> Node:
        """The node whose box has this use."""
        return self.sums.get(use[0], use[0])

    def find_slopes(self, uses: Iterable[Use]) -> None:
        """Fill in `slopes` for these uses."""
        values, operands = self.graph.values, self.graph.operands
        new = [use for use in uses if use not in self.slopes]
        self.slopes.update(dict.fromkeys(new))
        new = [(y, i) for y, i in new if is_scalar(values[y]) and is_scalar(values[operands[y][i]])]
        try:
            found = pull({y: one_like(values[y]) for y, _ in new}, [[use] for use in new])
        except Exception:
            return  # a picture helps to find a broken rule; raising its error is left to backward()
        self.slopes.update(
            (u, as_float(x)) for u, x in zip(new, found, strict=True) if x is not None
        )

    def find_parts(self, nodes: Iterable[Node]) -> None:
        """Fill in `parts` for all uses of these nodes."""
        graph, gradients, new = self.graph, self.gradients, list[tuple[Use, int]]()
        for x in nodes:
            uses, size = (
                graph.uses[x],
                1 if type(graph.values[x]) is float else np.size(graph.values[x]),
            )
            for use in uses:
                if use in self.parts:
                    continue
                user, position = use
                if x not in gradients or user not in gradients:
                    self.parts[use] = None
                elif len(uses) == 1 and x.op is not None and x not in graph.roots:
                    self.parts[use] = amount(gradients[x])
                elif user.op is gather and position == 0 and size > 1 and len(uses) > 8:
                    self.parts[use] = norm(gradients[user])  # spares a whole array for each row
                else:
                    new.append((use, size))
        for batch in _batches(new):
            for use, part in zip(batch, pull(gradients, [[use] for use in batch]), strict=True):
                self.parts[use] = None if part is None else amount(part)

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
        self.find_parts(todo)
        sizes: dict[Node, float] = {}
        for x in sorted(todo, key=lambda x: -x.serial):
            ways = []
            for use in graph.uses[x]:
                if (part := self.parts[use]) is not None:
                    if (y := self.user(use)) not in sizes:
                        sizes[y] = norm(self.gradients[y])
                    ways.append((y, use, abs(part) / sizes[y] if sizes[y] else 0.0))
            if x in graph.roots and x in self.gradients and not ways:
                search.start(x)
            else:
                search.reach(x, ways)
        self._carry([path for x in nodes for path in search.trails[x]])

    @quiet
    def _carry(self, paths: list[Path]) -> None:
        """Send the gradient along each path alone. An array is dropped once all have passed."""
        todo = [path for path in paths if path not in self.carried]
        waiting, seen = Counter[Path](), set(todo)
        for path in todo:  # the list grows as it is read
            if path.before is not None:
                waiting[path.before] += 1
                if path.before not in seen:
                    seen.add(path.before)
                    todo.append(path.before)
        self.find_slopes(path.step for path in todo if path.step is not None)
        held: dict[Path, Any] = {}
        for path in sorted(todo, key=lambda path: -path.end.serial):
            if path.before is None or path.step is None:
                gradient = self.gradients[path.end]
            else:
                waiting[path.before] -= 1
                gradient = held[path.before] if waiting[path.before] else held.pop(path.before)
                if type(gradient) is float and type(self.graph.values[path.end]) is float:
                    slope = self.slopes[path.step]
                    gradient *= 0.0 if slope is None else slope
                else:
                    (gradient,) = pull({path.step[0]: gradient}, [[path.step]])
            self.carried[path] = amount(gradient)
            if waiting[path]:
                held[path] = gradient


def amount(gradient: Any) -> float:
    """A single number as it is, and an array's norm."""
    return as_float(gradient) if is_scalar(gradient) else norm(gradient)


def _batches(sized: list[tuple[Use, int]]) -> Iterator[list[Use]]:
    batch, total = list[Use](), 0
    for use, size in sized:
        batch.append(use)
        if (total := total + size) >= _BATCH:
            yield batch
            batch, total = [], 0
    yield batch
