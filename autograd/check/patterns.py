"""Describing a wrong gradient: the usual mistakes, how far off it is, and its worst entry."""

import math

import numpy as np

from autograd.check.compare import Comparer, Comparison, Probe, bisected
from autograd.check.report import Fault
from autograd.check.subject import Array, Subject

SMALL = 0.01  # a difference below this share of the gradient is a small term


def describe(
    fault: Fault, comparer: Comparer, i: int, comparison: Comparison, name: str, source: str
) -> None:
    """Fill in how the gradient of variable `i`, which `source` claims, is wrong."""
    evidence = _Evidence(comparer.subject, i, comparison, name)
    fault.pattern = _upstream_pattern(comparer.subject, i, source) or evidence.pattern()
    if not fault.pattern or fault.pattern.startswith("a small term"):
        fault.difference = evidence.difference()
    fault.entry = _worst_entry(comparer, i, comparison, name, source)


def _upstream_pattern(subject: Subject, i: int, source: str) -> str:
    """The mistakes that only a rule can make."""
    claim, g = subject.analytic[i], subject.upstream_name
    if g:
        doubled = subject.gradients(subject.point, -2 * subject.weights)[i]
        if claim.any() and np.array_equal(doubled, claim):
            return f"{source} ignores the upstream gradient {g}"
        if i not in subject.symmetric and not np.allclose(doubled, -2 * claim, 1e-6, 0, True):
            return f"{source} is not linear in the upstream gradient {g}"
    return ""


class _Evidence:
    """The true slopes at the entries of a variable that were looked at, away from kinks."""

    def __init__(self, subject: Subject, i: int, comparison: Comparison, name: str) -> None:
        self.subject, self.i, self.name, self.claim = subject, i, name, subject.analytic[i]
        self.worst = comparison.entries[comparison.worst]
        probes = {j: p for j, p in comparison.entries.items() if not p.kink}
        self.entries = [j for j in sorted(probes) if math.isfinite(probes[j].numeric)]
        self.truth = np.array([probes[j].numeric for j in self.entries])
        self.gaps = self.claim.ravel()[self.entries] - self.truth
        self.size = float(np.abs(self.truth).max(initial=0))
        self.gap = float(np.abs(self.gaps).max(initial=0))

    def matches(self, guess: Array) -> bool:
        """Whether a guess is the true gradient. It must account for nearly all of the gap, too."""
        left = np.abs(np.ravel(guess)[self.entries] - self.truth)
        allowed = 1e-5 * np.abs(self.truth) + 1e-6 * self.size
        allowed += 1000 * self.subject.precision * self.size
        if self.gap > 1e-9 * self.size:
            allowed = np.minimum(allowed, self.gap / 100)
        return bool(self.entries) and bool((left <= allowed).all())

    def pattern(self) -> str:
        """How the wrong gradient relates to the right one, or "" if it does in no simple way."""
        claim, worst = self.claim, self.worst
        if not math.isfinite(worst.analytic):
            return "the gradient is not finite, though the slope is"
        if not claim.any():
            return "the gradient is zero everywhere"
        guesses = {"the sign is flipped": -claim, **self.subject.guesses(self.i)}
        if claim.ndim >= 2 and claim.shape[-1] == claim.shape[-2]:
            guesses["the gradient is transposed"] = claim.swapaxes(-1, -2)
        if factor := self._factor():
            what = (
                f"a constant factor: the gradient is {apart(factor, 1)[0]} times what it should be"
            )
            guesses[what] = claim / factor
        for j, other in enumerate(self.subject.analytic):
            if j != self.i and other.shape == claim.shape and other.any():
                guesses["the gradients of two inputs are swapped"] = other
                if self.matches(other):
                    break
        if worst.kink:
            guesses["it is wrong only on a kink, where it is not between the one-sided slopes"] = (
                claim
            )
        return next((what for what, guess in guesses.items() if self.matches(guess)), self._term())

    def _factor(self) -> float:
        if not self.worst.analytic or abs(self.worst.numeric) <= 1e-9 * abs(self.worst.analytic):
            return 0.0
        factor = self.worst.analytic / self.worst.numeric
        # One number is always some multiple of another: only a round factor says anything.
        points = self.subject.point[self.i].ravel()[self.entries][self.truth != 0]
        telling = np.unique(points).size > 1 or any(
            math.isclose(x, float(f"{x:.5g}"), rel_tol=1e-8) for x in (factor, 1 / factor)
        )
        return factor if telling else 0.0

    def _term(self) -> str:
        """The gap as one term that is missing or too large, such as a penalty's."""
        small = 0 < self.gap < SMALL * self.size
        x = self.subject.point[self.i].ravel()[self.entries]
        forms = {"": np.ones_like(x), f" * {self.name}": x, f" * sign({self.name})": np.sign(x)}
        # With several outputs, the size of the term would depend on their random weights.
        telling = len(x) > 2 and self.gap and self.subject.weights.size == 1
        for text, form in forms.items() if telling else ():
            times = float(form @ self.gaps / (form @ form))
            if np.abs(self.gaps - times * form).max() <= self.gap / (100 if small else 10_000):
                times /= float(self.subject.weights[0])
                start = "a small term" if small else "one term"
                term = f"{'+-'[times < 0]} {abs(times):.3g}{text}"
                return f"{start} is off: the gradient is the true one {term}"
        return "a small term is off" if small else ""

    def difference(self) -> str:
        """The size of the gap, and the entries that have it."""
        if not (self.gap and self.size and self.claim.size > 1):
            return ""
        floor = max(self.gap / 100, 100 * self.subject.precision * self.size)
        wrong = [j for j, gap in zip(self.entries, self.gaps, strict=True) if abs(gap) > floor]
        names = [subscript(self.name, self.claim.shape, j) for j in wrong]
        looked = "" if len(self.entries) == self.claim.size else " that were measured"
        share = f"{len(wrong)} of the {len(self.entries)} entries{looked}"
        where = f": {', '.join(names)}" if 0 < len(wrong) <= 4 else ""
        size = f"up to {self.gap:.3g}, which is {self.gap / self.size:.2g} of the largest slope"
        return f"{size}, in {share}{where}"


def subscript(name: str, shape: tuple[int, ...], entry: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(entry, shape)))}]" if shape else name


def apart(a: float, b: float) -> tuple[str, str]:
    """Two numbers, to as many digits as it takes to tell them apart."""
    digits = 9 if 0 < abs(a - b) < 1e-4 * max(abs(a), abs(b)) else 6
    return f"{a + 0:.{digits}g}", f"{b + 0:.{digits}g}"


def _both_numbers(probe: Probe, source: str) -> str:
    analytic, numeric = apart(probe.analytic, probe.numeric)
    if probe.slopes is not None and probe.slopes.kinked:
        left, right = apart(probe.slopes.left.slope, probe.slopes.right.slope)
        numeric = f"{left} from the left and {right} from the right"
    elif probe.slopes is not None and abs(probe.numeric) < probe.slopes.error < probe.miss / 1e3:
        numeric = "0"
    return f"{source} gives {analytic}, finite differences give {numeric}"


def _worst_entry(comparer: Comparer, i: int, comparison: Comparison, name: str, source: str) -> str:
    """The worst entry, as one partial derivative if one alone shows the fault."""
    subject, entry = comparer.subject, comparison.worst
    x, probe = subject.point[i], comparison.entries[entry]
    owner = "the op's " if subject.upstream_name and source.startswith("the rule") else ""
    at = f"{owner}{subscript(name, x.shape, entry)} = {x.flat[entry]:.6g}"
    if subject.weights.size == 1 and subject.weights[0] == 1:
        return f"at {at}, {_both_numbers(probe, source)}"
    output = _worst_output(subject, i, entry)
    one = np.eye(1, subject.base.size, output)[0]
    claim = float(subject.gradients(subject.point, one)[i].flat[entry])
    alone = comparer.judge(subject.along_entry(i, entry, one), claim, math.inf)
    if alone.status == "differs" and probe.miss / 1e3 < alone.miss < math.inf:
        out = _output_name(subject, output)
        return f"for the slope of {out} at {at}, {_both_numbers(alone, source)}"
    return f"at {at}, with a random upstream gradient, {_both_numbers(probe, source)}"


def _worst_output(subject: Subject, i: int, entry: int) -> int:
    """The output whose slope by an entry is furthest off."""
    way = np.zeros(subject.point[i].shape)
    way.flat[entry] = 1
    step = 1e-6 * abs(float(subject.point[i].flat[entry])) or 1e-6
    slopes = (subject.moved({i: way}, step) - subject.moved({i: way}, -step)) / (2 * step)

    def miss(start: int, stop: int) -> float:
        weights = np.zeros_like(subject.weights)
        weights[start:stop] = subject.weights[start:stop]
        claim = subject.gradients(subject.point, weights)[i].flat[entry]
        return float(abs(claim - weights @ np.nan_to_num(slopes)))

    return bisected(miss, slopes.size)


def _output_name(subject: Subject, entry: int) -> str:
    for k, y in enumerate(subject.shapes):
        if entry < np.size(y):
            return subscript("out" if len(subject.shapes) == 1 else f"out[{k}]", np.shape(y), entry)
        entry -= np.size(y)
    raise IndexError(entry)
