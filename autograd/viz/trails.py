"""How many paths lead from a result back to each node, and the largest of them, in one pass."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

Point = TypeVar("Point")
Step = TypeVar("Step")


@dataclass(eq=False, slots=True)
class Trail(Generic[Point, Step]):
    """A path from the result to `end`, kept as its last step and the path before that."""

    end: Point
    log_size: float = 0.0
    step: Step | None = None
    before: Trail[Point, Step] | None = None

    def steps(self) -> list[Step]:
        """All steps, from the result on."""
        trail, steps = self, []
        while trail.step is not None and trail.before is not None:
            steps.append(trail.step)
            trail = trail.before
        return steps[::-1]


class Search(Generic[Point, Step]):
    """`counts` of the paths to each point reached so far, and the `most` largest `trails`."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.counts: dict[Point, float] = {}
        self.trails: dict[Point, list[Trail[Point, Step]]] = {}

    def start(self, result: Point) -> None:
        """Let paths begin at `result`."""
        self.counts[result], self.trails[result] = 1.0, [Trail(result)]

    def reach(self, point: Point, ways: Sequence[tuple[Point, Step, float]]) -> None:
        """Each way comes from a point reached before, by a step that scales the gradient."""
        count, longer = 0.0, []
        for origin, step, gain in ways:
            # A NaN or an infinity is what the user most wants to see, and a zero least.
            log_gain = -1e9 if gain == 0 else math.log(gain) if gain < math.inf else 1e12
            count += self.counts[origin]
            for trail in self.trails[origin]:
                longer.append(Trail(point, trail.log_size + log_gain, step, trail))
        if len(ways) > 1:
            longer = heapq.nlargest(self.most, longer, key=attrgetter("log_size"))
        self.counts[point], self.trails[point] = count, longer
