"""Slopes at a point where several kinks cross.

In the median of equal numbers, moving one entry alone changes nothing, yet a hair's breadth away
that entry is the median and has slope 1. A gradient of 1 is then as right as any.
"""

import math
from collections.abc import Iterator

import numpy as np

from autograd.check.subject import Array, Subject, flat

TRIALS = 100
PATIENCE = 8  # trials in which no gradient jumps, after which the point counts as smooth


def among_ties(
    subject: Subject, i: int, entry: int, claim: float, slope: float, kink: bool
) -> bool:
    """Whether `claim` lies between an entry's measured `slope` and a true slope close by."""
    if not math.isfinite(claim - slope) or (subject.pinned and not kink):
        return False
    slack, here, jumps = abs(claim - slope) / 100, flat(subject.analytic), False
    # A shorter step would be rounded away, and so confirm any claim of 0.
    least = 4 * subject.noise / (abs(claim - slope) or math.inf)
    for trial, point in enumerate(_neighbours(subject)):
        try:
            gradients = subject.gradients(point)
            nearby = float(gradients[i].flat[entry])
            if subject.pinned:
                nearby, jumps = _measured(subject, point, i, entry, least), True
            beyond = min(slope, nearby) - slack <= claim <= max(slope, nearby) + slack
            if beyond and abs(_measured(subject, point, i, entry, least) - nearby) <= slack:
                return True
        except Exception:  # outside the function's domain
            return False
        jumps = jumps or bool(np.abs(flat(gradients) - here).max() > 0.01 * np.abs(here).max())
        if trial >= PATIENCE and not jumps:
            break
    return False


def _neighbours(subject: Subject) -> Iterator[list[Array]]:
    """Points close by. The first two break ties by position, as a stable sort does."""
    rng = np.random.default_rng(2)
    for trial in range(TRIALS):
        point = []
        for x in subject.point:
            ramp = np.linspace(-1, 1, x.size).reshape(x.shape) * (-1) ** trial
            way = 1e-4 * ramp if trial < 2 else 1e-6 * rng.uniform(-1, 1, x.shape)
            point.append(np.asarray(x + way * np.where(np.isfinite(x), np.abs(x) + (x == 0), 0)))
        yield point


def _measured(subject: Subject, point: list[Array], i: int, entry: int, least: float) -> float:
    """The slope at a neighbour, by a step too short to reach back to the kinks."""
    step = max(1e-9 * (abs(float(subject.point[i].flat[entry])) or 1.0), least)
    moved = [x.copy() for x in point]
    moved[i].flat[entry] += step
    change = np.where(subject.finite, subject.values(moved) - subject.values(point), 0)
    return float(subject.weights @ change) / step
