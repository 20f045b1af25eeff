"""How many paths lead from a result back to each node, and the largest of them, in one pass."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

Vertex = TypeVar("Vertex")
Step = TypeVar("Step")


@dataclass(eq=False, slots=True)
class PathPrefix(Generic[Vertex, Step]):
    """A path from the result to `end`, kept as its last step and the path before that."""

    end: Vertex
    log_size: float = 0.0
    step: Step | None = None
    before: PathPrefix[Vertex, Step] | None = None

    def steps(self) -> list[Step]:
        """All steps, from the result on."""
        prefix, steps = self, []
        while prefix.step is not None and prefix.before is not None:
            steps.append(prefix.step)
            prefix = prefix.before
        return steps[::-1]


class PathSearch(Generic[Vertex, Step]):
    """`counts` of the paths to each vertex added so far, and the `largest` `most` of them."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.counts: dict[Vertex, float] = {}
        self.largest: dict[Vertex, list[PathPrefix[Vertex, Step]]] = {}

    def start(self, result: Vertex) -> None:
        """Let paths begin at `result`."""
        self.counts[result], self.largest[result] = 1.0, [PathPrefix(result)]

    def extend_to(self, vertex: Vertex, edges: Sequence[tuple[Vertex, Step, float]]) -> None:
        """Add a vertex. Each edge has a vertex added before, a step, and its gradient's factor."""
        count, longer = 0.0, []
        for origin, step, gain in edges:
            # A NaN or an infinity is what the user most wants to see, and a zero least.
            log_gain = -1e9 if gain == 0 else math.log(gain) if gain < math.inf else 1e12
            count += self.counts[origin]
            for prefix in self.largest[origin]:
                longer.append(PathPrefix(vertex, prefix.log_size + log_gain, step, prefix))
        if len(edges) > 1:
            longer = heapq.nlargest(self.most, longer, key=attrgetter("log_size"))
        self.counts[vertex], self.largest[vertex] = count, longer
