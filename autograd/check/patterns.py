"""Describing a wrong gradient: the usual mistakes, how far off it is, and its worst entry."""

import math
from contextlib import suppress

import numpy as np

from autograd.check.compare import Comparer, Comparison, Measurement, bisected
from autograd.check.differentiable import Array, Differentiable, conjugate, flat, is_symmetric
from autograd.check.report import Fault

SMALL = 0.01  # a difference below this share of the gradient is a small term
SMALL_TERM = "a small term is off"


def describe(
    fault: Fault,
    comparer: Comparer,
    i: int,
    comparison: Comparison,
    name: str,
    source: str,
    is_op: bool = False,
) -> None:
    """Fill in how the gradient of variable `i`, as `source` gives it, is wrong."""
    evidence = _Evidence(comparer.function, i, comparison, name)
    fault.pattern = _upstream_pattern(comparer.function, i, source) or evidence.pattern()
    if not fault.pattern or evidence.is_small_term:
        fault.difference = evidence.difference()
    fault.entry = _worst_entry(comparer, i, comparison, name, source, is_op)


def has_pattern(function: Differentiable, i: int, comparison: Comparison) -> bool:
    """Whether one of the usual mistakes accounts for a wrong gradient exactly."""
    return _Evidence(function, i, comparison, "").pattern() not in ("", SMALL_TERM)


def shape_pattern(given: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    """The usual reasons for a gradient of the wrong shape."""
    if given == (*wanted[:-2], *wanted[:-3:-1]):
        return "the gradient is transposed"
    if math.prod(given) == math.prod(wanted):
        return "it was not reshaped to the input's shape"
    with suppress(ValueError):
        if np.broadcast_shapes(given, wanted) == given:
            return "it was not summed over the axes along which the input was broadcast"
    return ""


def _upstream_pattern(function: Differentiable, i: int, source: str) -> str:
    """The mistakes that only a rule can make."""
    analytic, g = function.analytic[i], function.upstream_name
    if g:
        doubled = function.gradients(function.point, -2 * function.weights)[i]
        if analytic.any() and np.array_equal(doubled, analytic):
            return f"{source} ignores the upstream gradient {g}"
        if i not in function.symmetric and not np.allclose(doubled, -2 * analytic, 1e-6, 0, True):
            return f"{source} is not linear in the upstream gradient {g}"
    return ""


class _Evidence:
    """The true slopes at the entries of a variable that were looked at, away from kinks."""

    is_small_term = False  # whether `pattern` has found only a small gap

    def __init__(self, function: Differentiable, i: int, comparison: Comparison, name: str) -> None:
        self.function, self.i, self.name, self.analytic = function, i, name, function.analytic[i]
        self.worst = comparison.entries[comparison.worst]
        measurements = {j: p for j, p in comparison.entries.items() if not p.kink}
        self.entries = [j for j in sorted(measurements) if math.isfinite(measurements[j].numeric)]
        self.truth = np.array([measurements[j].numeric for j in self.entries])
        self.gaps = self.analytic.ravel()[self.entries] - self.truth
        self.size = float(np.abs(self.truth).max(initial=0))
        self.gap = float(np.abs(self.gaps).max(initial=0))

    def matches(self, guess: Array) -> bool:
        """Whether a guess is the true gradient. It must account for nearly all of the gap, too."""
        left = np.abs(np.ravel(guess)[self.entries] - self.truth)
        allowed = 1e-5 * np.abs(self.truth) + 1e-6 * self.size
        allowed += 1000 * self.function.precision * self.size
        if self.gap > 1e-9 * self.size:
            allowed = np.minimum(allowed, self.gap / 100)
        return bool(self.entries) and bool((left <= allowed).all())

    def pattern(self) -> str:
        """How the wrong gradient relates to the right one, or "" if it does in no simple way."""
        analytic, worst = self.analytic, self.worst
        if not math.isfinite(worst.analytic):
            return "the gradient is not finite, though the slope is"
        if not analytic.any():
            return "the gradient is zero everywhere"
        guesses = {"the sign is flipped": -analytic, **self.function.corrections(self.i)}
        guesses |= self._conjugated() | self._one_triangle()
        if analytic.ndim >= 2 and analytic.shape[-1] == analytic.shape[-2]:
            guesses["the gradient is transposed"] = analytic.swapaxes(-1, -2)
        if factor := self._factor():
            times = distinguished(factor, 1)[0]
            what = f"a constant factor: the gradient is {times} times what it should be"
            guesses[what] = analytic / factor
        for j, other in enumerate(self.function.analytic):
            if j != self.i and other.shape == analytic.shape and other.any():
                guesses["the gradients of two inputs are swapped"] = other
                if self.matches(other):
                    break
        if worst.kink:
            guesses["it is wrong only on a kink, where it is not between the one-sided slopes"] = (
                analytic
            )
        return next((what for what, guess in guesses.items() if self.matches(guess)), self._term())

    def _conjugated(self) -> dict[str, Array]:
        """The gradient that the rule would give with its slope conjugated."""
        function, i = self.function, self.i
        if i not in function.complex_inputs and not function.complex_outputs:
            return {}
        upstream = enumerate(function.upstream(function.weights))
        weights = flat(conjugate(g) if k in function.complex_outputs else g for k, g in upstream)
        gradient, turned = function.gradients(function.point, weights)[i], {}
        if i in function.complex_inputs:
            gradient = conjugate(gradient)
            turned = {"the gradient is conjugated": conjugate(self.analytic)}
        return {"the slope has one conj() too few or too many": gradient, **turned}

    def _one_triangle(self) -> dict[str, Array]:
        """The gradient of a symmetric matrix, with each pair of entries added into one."""
        if self.i in self.function.complex_inputs or not is_symmetric(self.function.point[self.i]):
            return {}
        analytic, name = self.analytic, self.name
        both = analytic + analytic.swapaxes(-1, -2) - analytic * np.eye(analytic.shape[-1])
        return {
            f"it is right for symmetric changes, but the function reads only the {side} triangle. "
            f"Let it start with {name} = ({name} + {name}.T) / 2": triangle(both)
            for side, triangle in (("lower", np.tril), ("upper", np.triu))
        }

    def _factor(self) -> float:
        if not self.worst.analytic or abs(self.worst.numeric) <= 1e-9 * abs(self.worst.analytic):
            return 0.0
        factor = self.worst.analytic / self.worst.numeric
        # One number is always some multiple of another: only a round factor says anything.
        points = self.function.point[self.i].ravel()[self.entries][self.truth != 0]
        telling = np.unique(points).size > 1 or any(
            math.isclose(x, float(f"{x:.5g}"), rel_tol=1e-8) for x in (factor, 1 / factor)
        )
        return factor if telling else 0.0

    def _term(self) -> str:
        """The gap as one term that is missing or too large, such as a penalty's."""
        small = self.is_small_term = 0 < self.gap < SMALL * self.size
        x = self.function.point[self.i].ravel()[self.entries]
        forms = {"": np.ones_like(x), f" * {self.name}": x, f" * sign({self.name})": np.sign(x)}
        # With several outputs, the size of the term would depend on their random weights.
        telling = len(x) > 2 and self.gap and self.function.weights.size == 1
        for text, form in forms.items() if telling else ():
            times = float(form @ self.gaps / (form @ form))
            if np.abs(self.gaps - times * form).max() <= self.gap / (100 if small else 10_000):
                times /= float(self.function.weights[0])
                start = "a small term" if small else "one term"
                term = f"{'+-'[times < 0]} {abs(times):.3g}{text}"
                return f"{start} is off: the gradient is the true one {term}"
        return SMALL_TERM if small else ""

    def difference(self) -> str:
        """The size of the gap, and the entries that have it."""
        if not (self.gap and self.size and self.analytic.size > 1):
            return ""
        floor = max(self.gap / 100, 100 * self.function.precision * self.size)
        wrong = [j for j, gap in zip(self.entries, self.gaps, strict=True) if abs(gap) > floor]
        is_complex = self.i in self.function.complex_inputs
        names = [subscript(self.name, self.analytic.shape, j, is_complex) for j in wrong]
        looked = "" if len(self.entries) == self.analytic.size else " that were measured"
        share = f"{len(wrong)} of the {len(self.entries)} entries{looked}"
        where = f": {', '.join(names)}" if 0 < len(wrong) <= 4 else ""
        size = f"up to {self.gap:.3g}, which is {self.gap / self.size:.2g} of the largest slope"
        return f"{size}, in {share}{where}"


def subscript(name: str, shape: tuple[int, ...], entry: int, is_complex: bool) -> str:
    """An entry as Python names it, such as `x[0, 1]` or `z[2].imag`."""
    if is_complex:
        return subscript(name, shape[:-1], entry // 2, False) + (".real", ".imag")[entry % 2]
    return f"{name}[{', '.join(map(str, np.unravel_index(entry, shape)))}]" if shape else name


def distinguished(a: float, b: float) -> tuple[str, str]:
    """Two numbers, to as many digits as it takes to tell them apart."""
    digits = 9 if 0 < abs(a - b) < 1e-4 * max(abs(a), abs(b)) else 6
    return f"{a + 0:.{digits}g}", f"{b + 0:.{digits}g}"


def _both_numbers(measured: Measurement, source: str) -> str:
    analytic, numeric = distinguished(measured.analytic, measured.numeric)
    if measured.slopes is not None and measured.slopes.kinked:
        left, right = distinguished(measured.slopes.left.slope, measured.slopes.right.slope)
        numeric = f"{left} from the left and {right} from the right"
    elif (
        measured.slopes is not None
        and abs(measured.numeric) < measured.slopes.error < measured.mismatch / 1e3
    ):
        numeric = "0"
    return f"{source} gives {analytic}, finite differences give {numeric}"


def _worst_entry(
    comparer: Comparer, i: int, comparison: Comparison, name: str, source: str, is_op: bool
) -> str:
    """The worst entry, as one partial derivative if one alone shows the fault."""
    function, entry = comparer.function, comparison.worst
    x, measured = function.point[i], comparison.entries[entry]
    owner = "the op's " if is_op else ""
    entry_name = subscript(name, x.shape, entry, i in function.complex_inputs)
    at = f"{owner}{entry_name} = {x.flat[entry]:.6g}"
    if function.weights.size == 1 and function.weights[0] == 1:
        return f"at {at}, {_both_numbers(measured, source)}"
    output = _worst_output(function, i, entry)
    one = np.eye(1, function.base.size, output)[0]
    analytic = float(function.gradients(function.point, one)[i].flat[entry])
    alone = comparer.judge(function.along_entry(i, entry, one), analytic, math.inf)
    if alone.status == "differs" and measured.mismatch / 1e3 < alone.mismatch < math.inf:
        out = output_name(function, output)
        return f"for the slope of {out} at {at}, {_both_numbers(alone, source)}"
    return f"at {at}, with a random upstream gradient, {_both_numbers(measured, source)}"


def _worst_output(function: Differentiable, i: int, entry: int) -> int:
    """The output whose slope by an entry is furthest off."""
    delta = np.zeros(function.point[i].shape)
    delta.flat[entry] = 1
    step = 1e-6 * abs(float(function.point[i].flat[entry])) or 1e-6
    slopes = (function.moved({i: delta}, step) - function.moved({i: delta}, -step)) / (2 * step)

    def mismatch(start: int, stop: int) -> float:
        weights = np.zeros_like(function.weights)
        weights[start:stop] = function.weights[start:stop]
        analytic = function.gradients(function.point, weights)[i].flat[entry]
        return float(abs(analytic - weights @ np.nan_to_num(slopes)))

    return bisected(mismatch, slopes.size)


def output_name(function: Differentiable, entry: int) -> str:
    """The name of one entry of the vector of all outputs."""
    for k, y in enumerate(function.base_outputs):
        if entry < np.size(y):
            name = "out" if len(function.base_outputs) == 1 else f"out[{k}]"
            return subscript(name, np.shape(y), entry, k in function.complex_outputs)
        entry -= np.size(y)
    raise IndexError(entry)
