"""The error function on arrays, which NumPy lacks: a short Taylor series around a grid point."""

import math
from functools import cache
from typing import Any

import numpy as np

from autograd.ops.operands import Numeric, quiet

_STEPS = 256  # grid points for each unit
_END = 6  # beyond this, erf rounds to 1


@cache
def _coefficients(dtype: np.dtype[Any]) -> Numeric:
    """Row k has the kth Taylor coefficient at each grid point, for distances counted in steps."""
    x = np.arange(-_END * _STEPS, _END * _STEPS + 1) / _STEPS
    derivatives = [np.array([math.erf(point) for point in x]), np.exp(-x * x) * 2 / math.pi**0.5]
    for k in range(1, 6 if dtype.itemsize > 4 else 3):  # from erf'' = -2 x erf'
        derivatives.append(-2 * x * derivatives[k] - 2 * (k - 1) * derivatives[k - 1])
    return np.array([d / math.factorial(k) / _STEPS**k for k, d in enumerate(derivatives)], dtype)


@quiet
def error_function(x: Numeric) -> Numeric:
    """erf of a float or an array of floats, to the last place or two."""
    if type(x) is float:
        return math.erf(x)
    if x.dtype.kind == "c":
        raise TypeError("erf is not defined here for complex numbers")
    steps = np.clip(x, -_END, _END, dtype=np.promote_types(x.dtype, np.float32)) * _STEPS
    nearest = np.rint(steps)
    distance, point = steps - nearest, nearest.astype(np.intp) + _END * _STEPS
    highest, *others = _coefficients(steps.dtype)[::-1]
    total = highest.take(point, mode="clip")  # a NaN gives any point, and stays in the distance
    for row in others:
        total *= distance
        total += row.take(point, mode="clip")
    return total.astype(x.dtype, copy=False)
