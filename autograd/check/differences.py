"""The slope of a function of one number at 0, with an estimate of its error.

A step that is too long measures curvature, and one that is too short measures round-off. So the
difference quotient is taken with a geometric sequence of steps, on each side of 0, and is
extrapolated to step 0. The scatter between neighbouring steps estimates the error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

EPS = float(np.finfo(np.float64).eps)
RATIO = math.e  # between steps; irrational, so that no period divides two of them
WINDOW = 4  # quotients in one extrapolation, which cancels the errors in h, h² and h³
FIRST_STEP = 1e-5  # about the cube root of EPS, which is best for a central difference
FLOAT32_STEP = 1e-2  # and the same for float32


class Estimate(NamedTuple):
    """A slope. It is NaN where the function has no value, and infinite at a jump."""

    slope: float
    error: float

    @property
    def sharp(self) -> bool:
        """Whether at least two digits are known."""
        return self.error < 0.01 * abs(self.slope)


@dataclass
class Slopes:
    """The slope on each side of 0. The `plateaus` are slopes that both share at some step."""

    left: Estimate
    right: Estimate
    plateaus: list[Estimate]
    flat: bool  # short steps change nothing at all

    @property
    def sides(self) -> list[Estimate]:
        """The sides on which the function has a value, in order of slope."""
        return sorted(side for side in (self.left, self.right) if not math.isnan(side.slope))

    @property
    def kinked(self) -> bool:
        """Whether the two sides disagree."""
        gap = abs(self.left.slope - self.right.slope)
        jumps = math.isinf(self.left.slope) or math.isinf(self.right.slope)
        return jumps or gap > 10 * (self.left.error + self.right.error) + 1e-6 * abs(self.best)

    @property
    def error(self) -> float:
        return max((side.error for side in self.sides), default=math.inf)

    @property
    def best(self) -> float:
        """One number for the slope; on a kink, the mean of the two."""
        if self.flat and self.plateaus:  # rounding inside the function swallowed the short steps
            return min(self.plateaus, key=lambda plateau: plateau.error).slope
        finite = [side for side in self.sides if math.isfinite(side.slope)] or self.sides
        return sum(side.slope for side in finite) / len(finite) if finite else math.nan


@dataclass
class Line:
    """A function along a line: `change(t)` is f(t) - f(0), or NaN outside the domain.

    `noise` is the round-off in one such difference. Steps run from `longest` to `shortest`. A
    `low_precision` function computes in float32, where only a few long steps are accurate.
    """

    change: Callable[[float], float]
    noise: float
    longest: float
    shortest: float
    low_precision: bool = False
    _known: dict[float, float] = field(default_factory=dict)

    @property
    def first(self) -> float:
        """The step to try first."""
        return self.longest * (FLOAT32_STEP if self.low_precision else FIRST_STEP)

    def quotient(self, step: float) -> float:
        if step not in self._known:
            self._known[step] = self.change(step) / step
        return self._known[step]

    def central(self, step: float) -> float:
        return (self.quotient(step) + self.quotient(-step)) / 2

    def bend(self, step: float) -> float:
        """How much steeper the function is after 0 than before it."""
        return self.quotient(step) - self.quotient(-step)

    def near_kink(self, size: float) -> bool:
        """Whether a kink is within the first step: curvature grows with the step, a kink not."""
        step = self.first
        bend = self.bend(step)
        if not abs(bend) > 1e-4 * size + 100 * self.noise / step:
            return False
        return all(0.8 < self.bend(k * step) / bend < 1.25 for k in (3, 9))

    def steady(self) -> bool:
        """Whether the central difference at the first step is as good as the dtype allows."""
        shorter, tolerance = (0.5, 2e-4) if self.low_precision else (1e-2, 1e-6)
        slopes = self.central(self.first), self.central(self.first * shorter)
        return math.isclose(*slopes, rel_tol=tolerance)

    def slopes(self, skip: int = 0) -> Slopes:
        """The one-sided slopes, from all steps but the `skip` longest: about 60 evaluations."""
        count = max(WINDOW + 1, round((math.log(self.longest) - math.log(self.shortest)) + 1))
        steps = [self.longest / RATIO**k for k in range(skip, count)]
        before, after = ([self.quotient(side * step) for step in steps] for side in (-1, 1))
        left, right = self._extrapolated(before, steps), self._extrapolated(after, steps)
        both = (
            Estimate((a.slope + b.slope) / 2, max(a.error, b.error, abs(a.slope - b.slope)))
            for a, b in zip(left, right, strict=True)
        )
        found = Slopes(
            self._jump(before, steps) or self._most_reliable(left, steps),
            self._jump(after, steps) or self._most_reliable(right, steps),
            [plateau for plateau in both if plateau.sharp],
            flat=before[-1] == after[-1] == 0,
        )
        if self.low_precision and len(found.sides) == 2 and not found.kinked:
            # Every other power of the step cancels between the sides, so longer steps will do.
            mean, half = (
                self._most_reliable(self._extrapolated(list(part / 2), steps, [power]), steps)
                for part, power in ((np.add(after, before), 2), (np.subtract(after, before), 1))
            )
            if (error := max(mean.error, half.error)) < found.error:
                found.left = Estimate(mean.slope - half.slope, error)
                found.right = Estimate(mean.slope + half.slope, error)
        return found

    def _extrapolated(
        self, quotients: list[float], steps: list[float], powers: Sequence[int] = range(1, WINDOW)
    ) -> list[Estimate]:
        """Richardson's extrapolation to step 0, from each run of neighbouring steps."""
        slopes = np.array(quotients)
        for power in powers:
            slopes = slopes[1:] + np.diff(slopes) / (RATIO**power - 1)
        finest = np.array(steps[len(powers) + 1 :])
        # Scatter at short steps is round-off that `noise` missed; it is there at long ones too.
        scatter = np.abs(np.diff(slopes)) * finest
        noise = np.fmax.accumulate(np.where(np.isfinite(scatter), scatter, 0)[::-1])[::-1]
        errors = (np.maximum(noise, scatter) + self.noise) / finest + 8 * EPS * np.abs(slopes[1:])
        return list(map(Estimate, slopes[1:].tolist(), errors.tolist()))

    def _most_reliable(self, estimates: list[Estimate], steps: list[float]) -> Estimate:
        """The most precise estimate that no shorter step contradicts (Lepski's method)."""
        best, low, high = Estimate(math.nan, math.inf), -math.inf, math.inf
        for estimate, step in zip(estimates[::-1], steps[::-1], strict=False):
            slope, error = estimate
            if not math.isfinite(slope + error):
                if math.isfinite(best.error):
                    break
                continue
            low, high = max(low, slope - 4 * error), min(high, slope + 4 * error)
            if low > high:
                break
            # Over a long step, any bounded function looks flat.
            credible = estimate.sharp or step <= (0.1 if self.low_precision else 1e-3) * max(
                1, 1e-6 * self.longest
            )
            if error < best.error and (credible or math.isnan(best.slope)):
                best = estimate
        return best

    def _jump(self, quotients: list[float], steps: list[float]) -> Estimate | None:
        """An infinite slope, if the quotients keep growing however short the step."""
        last = quotients[-WINDOW - 2 :]
        growing = all(a != 0 and 1.1 < b / a < 1.01 * RATIO for a, b in pairwise(last))
        if growing and abs(last[-1]) * steps[-1] > 1000 * self.noise:
            return Estimate(math.copysign(math.inf, last[-1]), 0.0)
        return None
