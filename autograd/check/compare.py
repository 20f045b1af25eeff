"""Comparing a function's analytic gradients with finite differences, in two stages.

Screening takes a few central differences, along random directions if there are many entries. It
can only accept a gradient, since agreement to seven digits does not happen by chance. What it does
not accept is measured again, entry by entry, with Richardson extrapolation and an error estimate.
Only that measurement can reject a gradient.
"""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from autograd.check.differences import RATIO, WINDOW, Line, Slopes
from autograd.check.differentiable import (
    Array,
    Differentiable,
    Direction,
    entry_sizes,
    norm,
    random_signed,
)
from autograd.check.ties import among_ties

SAMPLE = 16  # entries of a large variable that are measured, if screening does not accept it
# After this many variables have failed, the others are only screened. It is also the largest group
# of variables that are screened one by one.
ENOUGH = 8

# "unresolved": round-off hides the slope. "undefined": no finite slope exists.
# "suspect": screening did not accept it, and it was not measured again.
Status = Literal["agrees", "unresolved", "undefined", "suspect", "differs"]
_SEVERITY: tuple[Status, ...] = get_args(Status)


class Settings(NamedTuple):
    """What the user has fixed. A `step` of None is searched for."""

    step: float | None = None
    rtol: float | None = None
    atol: float = 0.0


class Measurement(NamedTuple):
    """The gradient and the finite differences along one line."""

    status: Status
    analytic: float
    numeric: float
    kink: bool = False
    slopes: Slopes | None = None

    @property
    def mismatch(self) -> float:
        gap = abs(self.analytic - self.numeric)
        return math.inf if math.isnan(gap) else gap


@dataclass
class Comparison:
    """The outcome for one variable: its measurements, by the flat index of the entry."""

    entries: dict[int, Measurement] = field(default_factory=dict)
    directions: list[Measurement] = field(default_factory=list)

    @property
    def measurements(self) -> list[Measurement]:
        return [*self.entries.values(), *self.directions]

    @property
    def status(self) -> Status:
        return max((p.status for p in self.measurements), key=_SEVERITY.index, default="agrees")

    @property
    def kink(self) -> bool:
        return any(measured.kink for measured in self.measurements)

    @property
    def worst(self) -> int:
        """The entry that was rejected, which is the one furthest off."""
        return next(
            entry for entry, measured in self.entries.items() if measured.status == "differs"
        )

    @property
    def difference(self) -> float:
        """The largest difference between the two gradients, away from kinks; NaN if unknown."""
        smooth = [p for p in self.measurements if not p.kink or p.status == "differs"]
        return max((p.mismatch for p in smooth if p.status != "undefined"), default=math.nan)


def bisected(mismatch: Callable[[int, int], float], size: int) -> int:
    """One of `size` places, found by keeping the half with the larger `mismatch(start, stop)`."""
    start, stop = 0, size
    while stop - start > 1:
        middle = (start + stop) // 2
        first = mismatch(start, middle) >= mismatch(middle, stop)
        start, stop = (start, middle) if first else (middle, stop)
    return start


class Comparer:
    """Compares the gradients of one function. With at most `few` entries, it checks each one."""

    def __init__(self, function: Differentiable, settings: Settings, few: int) -> None:
        self.function, self.settings, self.few = function, settings, few
        self.analytic = function.analytic
        self.rtol = max(1e-6, 100 * function.precision) if settings.rtol is None else settings.rtol
        self.sizes = [float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in self.analytic]
        # An error below this is as good as none, even where the gradient is 0.
        self.negligible = max(
            1e-6 * max(1, *self.sizes), 1e-3 * max(self.sizes) * function.low_precision
        )
        # A small entry may be what is left of terms as large as the others, with their round-off.
        self.floors = [10 * function.precision * size for size in self.sizes]
        self.rng = np.random.default_rng(1)
        self.failures = 0
        self._steepest_inexact = [0.0] * len(self.sizes)

    def compare(self, explained: Collection[int] = ()) -> list[Comparison]:
        """A comparison for each variable. Those `explained` by a wrong rule are only screened."""
        point = self.function.point
        rest = [i for i, x in enumerate(point) if x.size and i not in explained]
        if sum(x.size for x in point) <= self.few:
            found = {i: self._by_entries(i, range(point[i].size)) for i in rest}
        else:
            found = self._in_bulk(rest)
        for group in (
            [sorted(explained)] if len(explained) > ENOUGH else [[i] for i in sorted(explained)]
        ):
            found |= dict.fromkeys(group, self._screen_group(group))
        return [found.get(i, Comparison()) for i in range(len(point))]

    def relative_error(self, i: int, measured: Measurement) -> float:
        """An entry's mismatch, relative to the steepest of its variable's slopes that are off.

        An iterative solver leaves errors of one size in all entries, however small some are.
        """
        return measured.mismatch / (self._steepest_inexact[i] or math.nan)

    def along(self, direction: Direction, analytic: float | None = None) -> Measurement:
        """Measure the slope in one direction, against `analytic` or else the gradient's."""
        slope, size = self.slope(direction)
        analytic = slope if analytic is None else analytic
        line = self.function.line(direction)
        measured = self._screen(line, analytic, size, self.negligible / 100)
        if measured.status == "agrees":
            return measured
        return self.judge(line, analytic, max(0.01 * size, self.negligible), self.rtol * size)

    def _in_bulk(self, group: list[int]) -> dict[int, Comparison]:
        """Screen many variables along one direction, and bisect the group while that disagrees."""
        if len(group) <= ENOUGH:
            return {i: self._variable(i) for i in group}
        screened = self._screen_group(group)
        if screened.status == "agrees" or self.failures >= ENOUGH:
            return dict.fromkeys(group, screened)
        half = len(group) // 2
        return self._in_bulk(group[:half]) | self._in_bulk(group[half:])

    def _variable(self, i: int) -> Comparison:
        size = self.analytic[i].size
        if size <= 2:
            return self._by_entries(i, range(size))
        screened = self._screen_group([i])
        if screened.status == "agrees" or self.failures >= ENOUGH:
            return screened
        if size <= max(self.few, SAMPLE):
            return self._by_entries(i, range(size))
        steepest = np.argsort(np.abs(self.analytic[i]), axis=None)[-SAMPLE // 4 :]  # NaN sorts last
        sample = {*steepest.tolist(), *self.rng.choice(size, SAMPLE - len(steepest)).tolist()}
        closer = self._by_entries(i, sorted(sample))
        for relative, measured in zip((False, True), screened.directions, strict=False):
            if measured.status == "suspect" and closer.status != "differs":
                closer.entries |= self._by_entries(
                    i, [self._worst_by_bisection(i, relative)]
                ).entries
            if measured.kink and closer.status != "differs":
                closer.directions.append(measured._replace(status="agrees"))
        return closer

    # Along random directions

    def direction(self, i: int, relative: bool) -> Array:
        """A random direction. A `relative` one is scaled by |x|, so signs and zeros are kept."""
        x = self.function.point[i]
        scale = np.abs(np.where(np.isfinite(x), x, 0)) if relative else entry_sizes(x)
        delta: Array = random_signed(self.rng, x.shape) * scale
        return delta

    def slope(self, direction: Direction) -> tuple[float, float]:
        """The analytic slope in a direction, and the size that it would have on average."""
        terms = [
            np.where(delta == 0, 0, self.analytic[i] * delta) for i, delta in direction.items()
        ]
        return sum(float(t.sum()) for t in terms), norm([norm(t) for t in terms])

    def _screen_group(self, group: list[int]) -> Comparison:
        measurements = []
        for relative in (False, True):
            direction = {i: self.direction(i, relative) for i in group}
            analytic, size = self.slope(direction)
            if reach := norm([norm(delta) for delta in direction.values()]):
                line = self.function.line(direction)
                measurements.append(
                    self._screen(line, analytic, size, self.negligible * reach / 100, reach)
                )
        return Comparison({}, measurements)

    def _worst_by_bisection(self, i: int, relative: bool) -> int:
        """The entry that is to blame for a random direction that disagrees."""
        delta = self.direction(i, relative).ravel()
        delta[~np.isfinite(self.analytic[i].ravel())] = 0

        def mismatch(start: int, stop: int) -> float:
            part = np.zeros_like(delta)
            part[start:stop] = delta[start:stop]
            direction = {i: part.reshape(self.analytic[i].shape)}
            line, analytic = self.function.line(direction), self.slope(direction)[0]
            # What lies between the one-sided slopes may be due to a kink, and is no evidence.
            gaps = [abs(line.central(h) - analytic) - abs(line.bend(h)) / 2 for h in (1e-5, 1e-8)]
            return min((gap for gap in gaps if math.isfinite(gap)), key=abs, default=0.0)

        return bisected(mismatch, delta.size)

    def _screen(
        self, line: Line, analytic: float, size: float, negligible: float, reach: float = 1.0
    ) -> Measurement:
        """Accept the slope if one of a few central differences agrees; else it is suspect.

        `size` is the slope's expected magnitude, `negligible` an error that never matters, and
        `reach` the length of the direction, by which the reported slopes are divided.
        """
        searching = self.settings.step is None
        steps = [line.first * k for k in ((1, 0.1) if line.low_precision else (1, 1e-2, 1e2, 1e-4))]
        if line.shortest < 1e-15 and not line.low_precision:
            steps.insert(1, line.shortest * 1e8)
        steps = steps if self.settings.step is None else [self.settings.step]
        for step in steps if math.isfinite(analytic) else ():
            noise = (1 if line.low_precision else 4) * line.noise / step
            if noise > max(self.rtol * size, 3e-4 * size * line.low_precision, negligible):
                continue
            numeric = line.central(step)
            if abs(numeric - analytic) <= self.rtol / 10 * size + noise + self.settings.atol:
                if analytic == 0 and line.quotient(step) == 0 and step < steps[0]:
                    continue  # so short a step may have been rounded away
                if searching and self._agrees_by_round_off(line, step, analytic, size):
                    break
                kink = searching and line.near_kink(size)
                return Measurement("agrees", analytic / reach, numeric / reach, kink)
        kink = searching and line.near_kink(size)
        return Measurement("suspect", analytic / reach, line.central(steps[0]) / reach, kink)

    def _agrees_by_round_off(self, line: Line, step: float, analytic: float, size: float) -> bool:
        """Whether a step agrees only by its round-off, which a longer one has less of.

        That happens to a small entry beside a large one, as with parameters in different units.
        """
        mismatch, longer = abs(line.central(step) - analytic), 100 * line.first
        if line.low_precision or step >= longer or mismatch <= 1e-4 * size:
            return False
        allowed = max(self.rtol, 1e-4) * size + 4 * line.noise / longer + self.settings.atol
        return abs(line.central(longer) - analytic) > allowed

    # Entry by entry

    def _by_entries(self, i: int, entries: Iterable[int]) -> Comparison:
        """Screen each entry, then measure the suspects, worst first, until one is rejected."""
        x, analytic = self.function.point[i], self.analytic[i].ravel()
        lines = {j: self.function.along_entry(i, j) for j in entries if math.isfinite(x.flat[j])}
        negligible = max(self.rtol * self.sizes[i], self.negligible / 100)
        measurements = {
            j: self._screen(line, float(analytic[j]), abs(analytic[j]), negligible)
            for j, line in lines.items()
        }
        suspects = [j for j, measured in measurements.items() if measured.status == "suspect"]
        exact = max(1e-8, 100 * self.function.precision)
        inexact = [m for m in measurements.values() if m.mismatch > exact * abs(m.analytic)]
        slopes = [abs(m.numeric) for m in inexact if not m.kink and math.isfinite(m.numeric)]
        self._steepest_inexact[i] = max([self._steepest_inexact[i], *slopes])
        for j in sorted(suspects, key=lambda j: (measurements[j].kink, -measurements[j].mismatch)):
            enough = max(0.01 * self.sizes[i], self.negligible)
            measured = self.judge(lines[j], float(analytic[j]), enough, self.floors[i])
            measurements[j] = measured
            if measured.status != "differs":
                continue
            if self.relative_error(i, measured) <= (self.settings.rtol or 0):
                measurements[j] = measured._replace(status="agrees")
            elif among_ties(
                self.function, i, j, measured.analytic, measured.numeric, measured.kink
            ):
                measurements[j] = measured._replace(status="agrees", kink=True)
            else:
                self.failures += 1
                break
        for j in suspects:
            if measurements[j].status == "suspect" and not lines[j].steady():
                del measurements[j]  # too inexact to tell what the mistake is
        return Comparison(measurements)

    def judge(self, line: Line, analytic: float, enough: float, floor: float = 0.0) -> Measurement:
        """Compare with the extrapolated slopes, allowing `floor` as a further absolute error.

        The result is "unresolved" if their own estimated error is above `enough`.
        """
        searching = self.settings.step is None
        if self.settings.step is not None:
            line.longest, line.shortest = self.settings.step, self.settings.step / RATIO**WINDOW
        # Long steps are left out unless they are needed: far away, a solver may never converge.
        short = searching and not line.low_precision
        slopes = line.slopes(skip=4 * short)
        decisive = max(self.rtol * abs(analytic) / 10, abs(analytic - slopes.best) / 1000)
        if short and (slopes.flat or not slopes.error <= decisive):
            slopes = line.slopes()
        sides = slopes.sides
        kink = slopes.kinked or (searching and line.near_kink(abs(analytic)))

        def result(status: Status, numeric: float = slopes.best) -> Measurement:
            return Measurement(status, analytic, numeric, kink, slopes)

        if not math.isfinite(analytic):
            smooth = len(sides) == 2 and not kink and slopes.error <= enough
            return result("differs" if smooth and self.function.finite.all() else "undefined")
        if not sides:
            return result("undefined")
        if all(math.isinf(side.slope) for side in sides):
            return result("agrees")  # a jump on each side leaves no slope to contradict
        # Terms of order 1 inside the function can round a tiny slope away altogether.
        slack = (
            self.rtol * abs(analytic) + self.settings.atol + floor + (1e-11 if slopes.flat else 0)
        )
        margin = 3 if line.low_precision else 10  # float32 has no digits to spare
        low = min(side.slope - margin * side.error for side in sides)
        high = max(side.slope + margin * side.error for side in sides)
        if not low - slack <= analytic <= high + slack:
            for slope, error in slopes.plateaus:
                sharper = 50 * error < abs(sides[0].slope - analytic)
                if sharper and abs(slope - analytic) <= 4 * error + slack:
                    return result("agrees", slope)
            if not any(side.sharp for side in sides) and self._too_steep(line, analytic):
                return result("unresolved")
            # Beside a jump, as between the eigenvectors of equal eigenvalues, no slope is wrong.
            return result("undefined" if math.isinf(low) or math.isinf(high) else "differs")
        if slopes.error <= enough or (searching and self._agrees_at_long_step(line, analytic)):
            return result("agrees")
        return result("unresolved")

    def _too_steep(self, line: Line, analytic: float) -> bool:
        """Whether even the shortest step is too long, as after many turns of a chaotic map."""
        size = max(1.0, norm(self.function.weights * self.function.base))
        seen = max(abs(line.quotient(side * line.shortest)) for side in (-1, 1))
        return min(abs(analytic), seen) * line.shortest > 1e-6 * size

    def _agrees_at_long_step(self, line: Line, analytic: float) -> bool:
        """Whether a step so long that round-off cannot matter agrees, as it does for a sum."""
        step = 1e8 * line.noise / (abs(analytic) or self.negligible)
        return step > 0 and abs(line.central(step) - analytic) <= self.rtol * abs(analytic)
