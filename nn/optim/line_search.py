"""The search for a step length that meets the strong Wolfe conditions.

It is algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical Optimization: lengthen the step until
an acceptable one is bracketed, then narrow the bracket by cubic interpolation.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ENOUGH_DECREASE = 1e-4  # the share of the decrease promised by the first slope that must arrive
FLAT_ENOUGH = 0.9  # the share of the first slope that may remain
MAX_TRIALS = 25


class Trial(NamedTuple):
    """The loss at step length `t` along a line, with its slope along the line and its gradient."""

    t: float
    loss: float
    slope: float
    gradient: NDArray[np.float64]


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where, from `low` to `high`, the cubic that fits two trials has its minimum."""
    a, b = (a, b) if a.t < b.t else (b, a)
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.t - a.t)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):  # the cubic has no minimum
        t = math.nan
    return min(max(t, low), high) if math.isfinite(t) else (low + high) / 2


def strong_wolfe(
    evaluate: Callable[[float], Trial], start: Trial, t: float, resolution: float
) -> Trial:
    """An acceptable trial, or else the best one found, which may be `start` itself.

    The first step tried is `t`. Steps closer together than `resolution` are not told apart.
    """

    def too_high(trial: Trial, best: Trial) -> bool:  # written so that NaN is too high
        allowed = start.loss + ENOUGH_DECREASE * trial.t * start.slope
        return not (trial.loss <= allowed and trial.loss < best.loss and math.isfinite(trial.slope))

    best = start
    far: Trial | None = None  # once there is one, an acceptable step lies between it and `best`
    crowded = False
    for _ in range(MAX_TRIALS + 1):
        trial = evaluate(t)
        if too_high(trial, best):
            far = trial
        elif abs(trial.slope) <= -FLAT_ENOUGH * start.slope:
            return trial
        elif far is None and trial.slope < 0:
            t = _cubic_minimum(best, trial, t + 0.01 * (t - best.t), 10 * t)
            best = trial
            continue
        else:
            if far is None or trial.slope * (far.t - best.t) >= 0:
                far = best
            best = trial

        low, high = sorted((best.t, far.t))
        if high - low <= resolution:
            break
        t = _cubic_minimum(best, far, low, high)
        # A trial close to an end hardly narrows the bracket, so allow no two of them in a row.
        inside = min(max(t, low + 0.1 * (high - low)), high - 0.1 * (high - low))
        crowded = t != inside and not crowded and low < t < high
        t = t if crowded else inside
    return best
