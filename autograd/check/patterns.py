"""Recognising the usual mistakes in a rule from the numbers that it gives."""

import math
from collections.abc import Callable

import numpy as np

from autograd.check.compare import Comparison
from autograd.check.subject import Array, OneOp, Subject


def _matcher(comparison: Comparison) -> tuple[Callable[[Array], bool], list[int], Array]:
    """A test of whether an array is the true gradient, the entries that it uses, their slopes."""
    smooth = {j: p.numeric for j, p in comparison.entries.items() if not p.kink}
    entries = [j for j, slope in smooth.items() if math.isfinite(slope)]
    truth = np.array([smooth[j] for j in entries])
    slack = 1e-6 * float(np.abs(truth).max(initial=0))

    def matches(guess: Array) -> bool:
        return bool(entries) and np.allclose(np.ravel(guess)[entries], truth, 1e-5, slack)

    return matches, entries, truth


def pattern(claim: Array, comparison: Comparison) -> str:
    """How a wrong gradient relates to the right one, or "" if it does in no simple way."""
    matches, entries, truth = _matcher(comparison)
    worst = comparison.entries[comparison.worst]
    if not math.isfinite(worst.analytic):
        return "the gradient is not finite, though the slope is"
    if not claim.any():
        return "the gradient is zero everywhere"
    if matches(-claim):
        return "the sign is flipped"
    if claim.ndim >= 2 and claim.shape[-1] == claim.shape[-2] and matches(claim.swapaxes(-1, -2)):
        return "the gradient is transposed"
    if worst.analytic and abs(worst.numeric) > 1e-9 * abs(worst.analytic):
        factor = worst.analytic / worst.numeric
        # One number is always some multiple of another: only a round factor says anything.
        telling = np.count_nonzero(truth) > 1 or any(
            math.isclose(x, float(f"{x:.5g}"), rel_tol=1e-8) for x in (factor, 1 / factor)
        )
        if telling and matches(claim / factor):
            return f"a constant factor: the gradient is {factor:.6g} times what it should be"
    if entries and worst.kink and matches(claim):
        return "it is wrong only on a kink, where it is not between the one-sided slopes"
    return ""


def rule_pattern(subject: Subject, i: int, comparison: Comparison) -> str:
    """`pattern`, with the mistakes that only an op's rule can make."""
    claim = subject.analytic[i]
    if isinstance(subject, OneOp):
        if subject.op.rules and subject.op.rules[subject.positions[i]] is None:
            return "the rule is None, but the output depends on this input"
        doubled = subject.gradients(subject.point, -2 * subject.weights)[i]
        if claim.any() and np.array_equal(doubled, claim):
            return "the rule ignores the upstream gradient g"
        if not np.allclose(doubled, -2 * claim, 1e-6, 0, equal_nan=True):
            return "the rule is not linear in the upstream gradient g"
    found = pattern(claim, comparison)
    if not found or claim.size == 1:
        matches = _matcher(comparison)[0]
        for j, other in enumerate(subject.analytic):
            if j != i and other.shape == claim.shape and other.any() and matches(other):
                return found or "the rules of two inputs are swapped"
    return found
