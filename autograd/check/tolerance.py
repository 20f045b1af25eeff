"""Telling the error of an iterative solver from a wrong gradient.

A solver stops near the solution, and its rule gives the slope of the exact solution. So the two
differ a little, though neither is wrong. The sign of a solver is that its value has tiny jumps,
where it needs one iteration more.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from autograd.check.compare import Comparer, Comparison
from autograd.check.patterns import has_pattern

TINY = 1e-4  # a relative error that may be a solver's, unless it is one of the usual mistakes
SMALL = 2e-2  # and one that may be, in a function that jumps by a matching amount


def solver_error(comparer: Comparer, i: int, comparison: Comparison, known: bool = False) -> float:
    """The relative error of a rejected gradient, if a solver's tolerance may explain it; else 0.

    `known` says that a solver has been found in the function already.
    """
    function, measured = comparer.function, comparison.entries[comparison.worst]
    error = comparer.relative_error(i, measured)
    if comparer.settings.rtol is not None or not error <= SMALL:
        return 0.0
    if known or (error <= TINY and not has_pattern(function, i, comparison)):
        return error
    # Over a step of the variable's own size, the error in the slope adds up to this.
    drift = measured.mismatch * (float(np.abs(function.point[i]).max()) or 1.0)
    # Shrinking all inputs keeps a matrix symmetric, and a contraction a contraction.
    shrinking = {
        j: -0.4 * np.nan_to_num(x, posinf=0, neginf=0) for j, x in enumerate(function.point)
    }
    jump = _jump(function.line(shrinking).change, function.noise)
    return error if drift / 1000 < jump < 30 * drift else 0.0


def solver_advice(what: str, error: float) -> str:
    """Why a check is inconclusive, and the `rtol` that settles it."""
    rtol = max(1e-5, 10.0 ** math.ceil(math.log10(3 * error)))
    return (
        f"{what} differs from finite differences by {error:.1e} of its size, as the tolerance of "
        f"an iterative solver would make it. If there is one, tighten it or pass rtol={rtol:.0e}. "
        "If there is none, the gradient is slightly wrong"
    )


def _jump(change: Callable[[float], float], noise: float) -> float:
    """The height of a jump of a function between 0 and 1, or 0 if none is found.

    Sixth differences cancel what is smooth. On ever finer grids around the largest one, they
    shrink at a kink, and stay at 10 times the height of a jump.
    """
    start, stop, heights = 0.0, 1.0, list[float]()
    for _ in range(7):
        grid = np.linspace(start, stop, 33)
        differences = np.nan_to_num(np.abs(np.diff([*map(change, grid)], 6)))
        k = int(differences.argmax())
        start, stop = grid[k], grid[k + 6]
        heights.append(float(differences[k]) / 10)
        if heights[-1] < 100 * noise:
            break
        if len(heights) > 2 and all(
            map(partial(math.isclose, heights[-1], rel_tol=0.1), heights[-3:])
        ):
            return heights[-1]
    return 0.0
