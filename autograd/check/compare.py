"""Comparing a subject's gradients with finite differences: a glance, then a closer look.

A glance takes two evaluations and can only acquit: to agree to seven digits by chance is out of
the question. Only the ladder of steps, on a single entry, can convict.
"""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from autograd.check.slopes import RATIO, WINDOW, Line, Slopes
from autograd.check.subject import Array, Direction, Subject, length, random_signed
from autograd.check.ties import among_ties

SAMPLE = 16  # entries of a large variable that get the closer look
ENOUGH = 8  # convicted variables, after which the others get no closer look

# "suspect" is what fails a glance and gets no closer look, since the verdict is already settled.
Status = Literal["agrees", "unresolved", "undefined", "suspect", "differs"]
_GRAVITY: tuple[Status, ...] = get_args(Status)


class Settings(NamedTuple):
    """What the user has fixed. A `step` of None is searched for."""

    step: float | None = None
    rtol: float | None = None
    atol: float = 0.0


class Probe(NamedTuple):
    """The gradient and the finite differences along one line."""

    status: Status
    analytic: float
    numeric: float
    kink: bool = False
    slopes: Slopes | None = None

    @property
    def miss(self) -> float:
        gap = abs(self.analytic - self.numeric)
        return math.inf if math.isnan(gap) else gap


@dataclass
class Comparison:
    """The outcome for one variable: its probes, by the flat index of the entry."""

    entries: dict[int, Probe] = field(default_factory=dict)
    directions: list[Probe] = field(default_factory=list)

    @property
    def probes(self) -> list[Probe]:
        return [*self.entries.values(), *self.directions]

    @property
    def status(self) -> Status:
        return max((p.status for p in self.probes), key=_GRAVITY.index, default="agrees")

    @property
    def kink(self) -> bool:
        return any(probe.kink for probe in self.probes)

    @property
    def worst(self) -> int:
        """The convicted entry, which was the furthest off."""
        return next(entry for entry, probe in self.entries.items() if probe.status == "differs")

    @property
    def difference(self) -> float:
        """The largest difference between the two gradients, away from kinks; NaN if unknown."""
        smooth = [p for p in self.probes if not p.kink or p.status == "differs"]
        return max((p.miss for p in smooth if p.status != "undefined"), default=math.nan)


def bisected(miss: Callable[[int, int], float], size: int) -> int:
    """One of `size` places, found by keeping the half with the larger `miss(start, stop)`."""
    start, stop = 0, size
    while stop - start > 1:
        middle = (start + stop) // 2
        first = miss(start, middle) >= miss(middle, stop)
        start, stop = (start, middle) if first else (middle, stop)
    return start


class Comparer:
    """Compares the gradients of one subject. Up to `few` entries are each looked at."""

    def __init__(self, subject: Subject, settings: Settings, few: int) -> None:
        self.subject, self.settings, self.few = subject, settings, few
        self.claims = subject.analytic
        self.rtol = max(1e-6, 100 * subject.precision) if settings.rtol is None else settings.rtol
        self.sizes = [float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in self.claims]
        # An error below this is as good as none, even where the gradient is 0.
        self.negligible = max(1e-6 * max(1, *self.sizes), 1e-3 * max(self.sizes) * subject.coarse)
        # A small entry may be what is left of terms as large as the others, with their round-off.
        self.floors = [10 * subject.precision * size for size in self.sizes]
        self.rng = np.random.default_rng(1)
        self.convicted = 0

    def compare(self, settled: Collection[int] = ()) -> list[Comparison]:
        """A comparison for each variable. A glance will do where the verdict is `settled`."""
        point = self.subject.point
        rest = [i for i, x in enumerate(point) if x.size and i not in settled]
        if sum(x.size for x in point) <= self.few:
            found = {i: self._by_entries(i, range(point[i].size)) for i in rest}
        else:
            found = self._in_bulk(rest)
        for group in [sorted(settled)] if len(settled) > ENOUGH else [[i] for i in sorted(settled)]:
            found |= dict.fromkeys(group, self._glance_around(group))
        return [found.get(i, Comparison()) for i in range(len(point))]

    def _in_bulk(self, group: list[int]) -> dict[int, Comparison]:
        """Many variables share their directions, and are halved for as long as those disagree."""
        if len(group) <= ENOUGH:
            return {i: self._variable(i) for i in group}
        glance = self._glance_around(group)
        if glance.status == "agrees" or self.convicted >= ENOUGH:
            return dict.fromkeys(group, glance)
        half = len(group) // 2
        return self._in_bulk(group[:half]) | self._in_bulk(group[half:])

    def _variable(self, i: int) -> Comparison:
        size = self.claims[i].size
        if size <= 2:
            return self._by_entries(i, range(size))
        glance = self._glance_around([i])
        if glance.status == "agrees" or self.convicted >= ENOUGH:
            return glance
        if size <= max(self.few, SAMPLE):
            return self._by_entries(i, range(size))
        steepest = np.argsort(np.abs(self.claims[i]), axis=None)[-SAMPLE // 4 :]  # NaN sorts last
        sample = {*steepest.tolist(), *self.rng.choice(size, SAMPLE - len(steepest)).tolist()}
        closer = self._by_entries(i, sorted(sample))
        for relative, probe in zip((False, True), glance.directions, strict=False):
            if probe.status == "suspect" and closer.status != "differs":
                closer.entries |= self._by_entries(i, [self._suspect(i, relative)]).entries
            if probe.kink and closer.status != "differs":
                closer.directions.append(probe._replace(status="agrees"))
        return closer

    # Along random directions

    def _direction(self, i: int, relative: bool) -> Array:
        """A relative direction keeps zeros on their kinks and small entries in their domain."""
        x = self.subject.point[i]
        size = np.abs(np.where(np.isfinite(x), x, 0))
        usual = length(size) / math.sqrt(x.size or 1) or 1.0
        scale = size if relative else np.maximum(size, usual) * np.isfinite(x)
        way: Array = random_signed(self.rng, x.shape) * scale
        return way

    def _claim(self, direction: Direction) -> tuple[float, float]:
        """The claimed slope in a direction, and the size that it would have on average."""
        terms = [np.where(way == 0, 0, self.claims[i] * way) for i, way in direction.items()]
        return sum(float(t.sum()) for t in terms), length([length(t) for t in terms])

    def _glance_around(self, group: list[int]) -> Comparison:
        probes = []
        for relative in (False, True):
            direction = {i: self._direction(i, relative) for i in group}
            claim, size = self._claim(direction)
            if reach := length([length(way) for way in direction.values()]):
                line = self.subject.line(direction)
                probes.append(self._glance(line, claim, size, self.negligible * reach / 100, reach))
        return Comparison({}, probes)

    def _suspect(self, i: int, relative: bool) -> int:
        """The entry that is to blame for a random direction that disagrees."""
        way = self._direction(i, relative).ravel()
        way[~np.isfinite(self.claims[i].ravel())] = 0

        def miss(start: int, stop: int) -> float:
            part = np.zeros_like(way)
            part[start:stop] = way[start:stop]
            direction = {i: part.reshape(self.claims[i].shape)}
            line, claim = self.subject.line(direction), self._claim(direction)[0]
            # What lies between the one-sided slopes may be due to a kink, and is no evidence.
            gaps = [abs(line.central(h) - claim) - abs(line.bend(h)) / 2 for h in (1e-5, 1e-8)]
            return min((gap for gap in gaps if math.isfinite(gap)), key=abs, default=0.0)

        return bisected(miss, way.size)

    def _glance(
        self, line: Line, claim: float, size: float, negligible: float, reach: float = 1.0
    ) -> Probe:
        """A probe that agrees if one of a few central differences does, or else is suspect."""
        searching = self.settings.step is None
        steps = [line.first * k for k in ((1, 0.1) if line.coarse else (1, 1e-2, 1e2, 1e-4))]
        if line.shortest < 1e-15 and not line.coarse:
            steps.insert(1, line.shortest * 1e8)
        steps = steps if self.settings.step is None else [self.settings.step]
        for step in steps if math.isfinite(claim) else ():
            noise = (1 if line.coarse else 4) * line.noise / step
            if noise > max(self.rtol * size, 3e-4 * size * line.coarse, negligible):
                continue
            numeric = line.central(step)
            if abs(numeric - claim) <= self.rtol / 10 * size + noise + self.settings.atol:
                if claim == 0 and line.quotient(step) == 0 and step < steps[0]:
                    continue  # so short a step may have been rounded away
                if searching and self._blurred(line, step, claim, size):
                    break
                kink = searching and line.near_kink(size)
                return Probe("agrees", claim / reach, numeric / reach, kink)
        kink = searching and line.near_kink(size)
        return Probe("suspect", claim / reach, line.central(steps[0]) / reach, kink)

    def _blurred(self, line: Line, step: float, claim: float, size: float) -> bool:
        """Whether a step agrees only by its round-off, which a longer one has less of.

        That happens to a small entry beside a large one, as with parameters in different units.
        """
        miss, longer = abs(line.central(step) - claim), 100 * line.first
        if line.coarse or step >= longer or miss <= 1e-4 * size:
            return False
        allowed = max(self.rtol, 1e-4) * size + 4 * line.noise / longer + self.settings.atol
        return abs(line.central(longer) - claim) > allowed

    # Entry by entry

    def _by_entries(self, i: int, entries: Iterable[int]) -> Comparison:
        """A glance at each entry, then the ladder for the suspects until one is convicted."""
        x, claims = self.subject.point[i], self.claims[i].ravel()
        lines = {j: self.subject.along_entry(i, j) for j in entries if math.isfinite(x.flat[j])}
        negligible = max(self.rtol * self.sizes[i], self.negligible / 100)
        probes = {
            j: self._glance(line, float(claims[j]), abs(claims[j]), negligible)
            for j, line in lines.items()
        }
        suspects = [j for j, probe in probes.items() if probe.status == "suspect"]
        for j in sorted(suspects, key=lambda j: (probes[j].kink, -probes[j].miss)):
            enough = max(0.01 * self.sizes[i], self.negligible)
            probes[j] = probe = self.judge(lines[j], float(claims[j]), enough, self.floors[i])
            if probe.status == "differs":
                if not among_ties(self.subject, i, j, probe.analytic, probe.numeric, probe.kink):
                    self.convicted += 1
                    break
                probes[j] = probe._replace(status="agrees", kink=True)
        for j in suspects:
            if probes[j].status == "suspect" and not lines[j].steady():
                del probes[j]  # its number would only blur the pattern
        return Comparison(probes)

    def judge(self, line: Line, claim: float, enough: float, floor: float = 0.0) -> Probe:
        """The ladder's verdict on a claimed slope. It is unresolved if the error tops `enough`."""
        searching = self.settings.step is None
        if self.settings.step is not None:
            line.longest, line.shortest = self.settings.step, self.settings.step / RATIO**WINDOW
        slopes = line.slopes()
        sides = slopes.sides
        kink = slopes.kinked or (searching and line.near_kink(abs(claim)))

        def probe(status: Status, numeric: float = slopes.best) -> Probe:
            return Probe(status, claim, numeric, kink, slopes)

        if not math.isfinite(claim):
            smooth = len(sides) == 2 and not kink and slopes.error <= enough
            return probe("differs" if smooth and self.subject.finite.all() else "undefined")
        if not sides:
            return probe("undefined")
        if all(math.isinf(side.slope) for side in sides):
            return probe("agrees")  # a jump on each side leaves no slope to contradict
        # Terms of order 1 inside the function can round a tiny slope away altogether.
        slack = self.rtol * abs(claim) + self.settings.atol + floor + (1e-11 if slopes.flat else 0)
        margin = 3 if line.coarse else 10  # float32 has no digits to spare
        low = min(side.slope - margin * side.error for side in sides)
        high = max(side.slope + margin * side.error for side in sides)
        if not low - slack <= claim <= high + slack:
            for slope, error in slopes.plateaus:
                sharper = 50 * error < abs(sides[0].slope - claim)
                if sharper and abs(slope - claim) <= 4 * error + slack:
                    return probe("agrees", slope)
            if not any(side.sharp for side in sides) and self._too_steep(line, claim):
                return probe("unresolved")
            # Beside a jump, as between the eigenvectors of equal eigenvalues, anything goes.
            return probe("undefined" if math.isinf(low) or math.isinf(high) else "differs")
        if slopes.error <= enough or (searching and self._confirmed_afar(line, claim)):
            return probe("agrees")
        return probe("unresolved")

    def _too_steep(self, line: Line, claim: float) -> bool:
        """Whether even the shortest step is too long, as after many turns of a chaotic map."""
        size = max(1.0, length(self.subject.weights * self.subject.base))
        seen = max(abs(line.quotient(side * line.shortest)) for side in (-1, 1))
        return min(abs(claim), seen) * line.shortest > 1e-6 * size

    def _confirmed_afar(self, line: Line, claim: float) -> bool:
        """Whether a step so long that round-off cannot matter agrees, as it does for a sum."""
        step = 1e8 * line.noise / (abs(claim) or self.negligible)
        return step > 0 and abs(line.central(step) - claim) <= self.rtol * abs(claim)
