"""Versions for `vmap` of NumPy's functions that give positions, counts or truth values.

Outside `vmap`, NumPy computes these itself, as plain arrays. Inside, they must be ops to be mapped.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.ops import order, reduce
from autograd.ops.elementwise import absolute, where
from autograd.ops.floats import copysign
from autograd.ops.logic import as_mask, isfinite, isnan, less, require_within
from autograd.ops.operands import Numeric
from autograd.ops.shape import Axes, operand, ravel, reshape


def _searchsorted(a: Numeric, v: Numeric, side: str = "left") -> Numeric:
    a, v = operand(a), operand(v)
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError(f"searchsorted takes a vector, and the side left or right, not {side!r}")
    return reshape(order.searchsorted_p(a, ravel(v), side=side), v.shape)


def _digitize(x: Numeric, bins: Numeric, right: bool = False) -> Numeric:
    x, bins, side = operand(x), operand(bins), "left" if right else "right"
    rising, falling = reduce.all(bins[1:] >= bins[:-1]), reduce.all(bins[1:] <= bins[:-1])
    require_within(rising | falling, 1, 1, "bins must be monotonically increasing or decreasing")
    backwards = len(bins) - _searchsorted(bins[::-1], x, side)
    return where(rising, _searchsorted(bins, x, side), backwards)


def _isclose(
    a: Numeric, b: Numeric, rtol: Any = 1e-5, atol: Numeric = 1e-8, equal_nan: bool = False
) -> Numeric:
    a, b = operand(a) * 1.0, operand(b) * 1.0
    close = (absolute(a - b) <= atol + rtol * absolute(b)) & isfinite(b) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def _count_nonzero(a: Numeric, axis: Axes | None = None, *, keepdims: bool = False) -> Numeric:
    return reduce.sum(as_mask(a), axis, keepdims=keepdims)


FOR_EACH_EXAMPLE: dict[Any, Callable[..., Any]] = {
    np.searchsorted: _searchsorted,
    np.digitize: _digitize,
    np.isclose: _isclose,
    np.allclose: lambda *arguments, **options: reduce.all(_isclose(*arguments, **options)),
    np.count_nonzero: _count_nonzero,
    np.signbit: lambda x: less(copysign(1.0, x), 0),
    np.isposinf: lambda x: x == math.inf,
    np.isneginf: lambda x: x == -math.inf,
}
