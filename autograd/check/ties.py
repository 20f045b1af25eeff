"""Slopes at a point where several kinks cross.

In the median of equal numbers, moving one entry alone changes nothing, yet at a point
arbitrarily close that entry is the median and has slope 1. So 1 is a valid generalised gradient.
"""

import math
from collections.abc import Iterator

import numpy as np

from autograd.check.differentiable import Array, Differentiable, flat

TRIALS = 100
SMOOTH_TRIALS = 8  # trials in which no gradient jumps, after which the point counts as smooth


def among_ties(
    function: Differentiable, i: int, entry: int, analytic: float, slope: float, kink: bool
) -> bool:
    """Whether `analytic` lies between an entry's measured `slope` and a true slope close by."""
    if not math.isfinite(analytic - slope) or (function.point_only and not kink):
        return False
    slack, here, jumps = abs(analytic - slope) / 100, flat(function.analytic), False
    # A shorter step would be rounded away, and so confirm any gradient of 0.
    least = 4 * function.noise / (abs(analytic - slope) or math.inf)
    for trial, point in enumerate(_neighbours(function)):
        try:
            gradients = function.gradients(point)
            nearby = float(gradients[i].flat[entry])
            if function.point_only:
                nearby, jumps = _measured(function, point, i, entry, least), True
            beyond = min(slope, nearby) - slack <= analytic <= max(slope, nearby) + slack
            if beyond and abs(_measured(function, point, i, entry, least) - nearby) <= slack:
                return True
        except Exception:  # outside the function's domain
            return False
        jumps = jumps or bool(np.abs(flat(gradients) - here).max() > 0.01 * np.abs(here).max())
        if trial >= SMOOTH_TRIALS and not jumps:
            break
    return False


def _neighbours(function: Differentiable) -> Iterator[list[Array]]:
    """Points close by. The first two break ties by position, as a stable sort does."""
    rng = np.random.default_rng(2)
    for trial in range(TRIALS):
        point = []
        for x in function.point:
            ramp = np.linspace(-1, 1, x.size).reshape(x.shape) * (-1) ** trial
            delta = 1e-4 * ramp if trial < 2 else 1e-6 * rng.uniform(-1, 1, x.shape)
            point.append(np.asarray(x + delta * np.where(np.isfinite(x), np.abs(x) + (x == 0), 0)))
        yield point


def _measured(
    function: Differentiable, point: list[Array], i: int, entry: int, least: float
) -> float:
    """The slope at a neighbour, by a step too short to reach back to the kinks."""
    step = max(1e-9 * (abs(float(function.point[i].flat[entry])) or 1.0), least)
    moved = [x.copy() for x in point]
    moved[i].flat[entry] += step
    change = np.where(function.finite, function.values(moved) - function.values(point), 0)
    return float(function.weights @ change) / step
