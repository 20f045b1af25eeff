"""Places in sorted data, and quantiles."""

import math
from typing import Literal

import numpy as np

from autograd.core.op import Primitive
from autograd.ops import reduce
from autograd.ops.arrange import sort, take_along_axis
from autograd.ops.batching import broadcasting
from autograd.ops.elementwise import ceil, clip, floor, gate, minimum, round_p, where
from autograd.ops.logic import isfinite, isnan
from autograd.ops.operands import Numeric, Shape
from autograd.ops.shape import astype, moveaxis, reshape


def flatten_axes(x: Numeric, axes: Shape) -> Numeric:
    """`x` with the given axes joined into one, which comes last."""
    moved = moveaxis(x, axes, range(-len(axes), 0))
    return reshape(moved, (*moved.shape[: x.ndim - len(axes)], reduce.count(x, axes)))


def _search(a: Numeric, v: Numeric, side: Literal["left", "right"]) -> Numeric:
    if a.size == a.shape[-1] and a.ndim <= v.ndim:
        return np.searchsorted(a.ravel(), v, side)
    # A stable sort of both leaves each value behind just the entries of `a` that it passes.
    batch, n = np.broadcast_shapes(a.shape[:-1], v.shape[:-1]), a.shape[-1]
    a, v = (np.broadcast_to(x, (*batch, x.shape[-1])) for x in (a, v))
    right = side == "right"
    order = np.argsort(np.concatenate([a, v] if right else [v, a], -1), kind="stable")
    passed = np.empty_like(order)
    np.put_along_axis(
        passed, order, np.cumsum(order < n if right else order >= v.shape[-1], -1), -1
    )
    return passed[..., n:] if right else passed[..., : v.shape[-1]]


# `np.searchsorted` of the last axis of `v` in that of `a`. The other axes broadcast.
searchsorted_p = Primitive("searchsorted", _search, None, None, batch=broadcasting)

# Hyndman and Fan's continuous definitions, by their two constants.
_PLOTTING = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def _virtual_index(q: Numeric, n: Numeric, method: str) -> Numeric:
    """Where the quantile `q` of `n` sorted entries lies, counted from 0."""
    if method in _PLOTTING:
        alpha, beta = _PLOTTING[method]
        return q * (n + 1 - alpha - beta) + alpha - 1
    linear = q * (n - 1)
    return {
        "linear": lambda: linear,
        "lower": lambda: floor(linear),
        "higher": lambda: ceil(linear),
        "nearest": lambda: round_p(linear, decimals=0),
        "midpoint": lambda: (floor(linear) + ceil(linear)) / 2,
        "inverted_cdf": lambda: ceil(q * n) - 1,
        "averaged_inverted_cdf": lambda: (ceil(q * n) - 1 + floor(q * n)) / 2,
        "closest_observation": lambda: round_p(q * n, decimals=0) - 1,
    }[method]()


def quantiles(lines: Numeric, q: Numeric, method: str, skip_nan: bool) -> Numeric:
    """The quantiles `q`, a vector, of each line of floats along the last axis."""
    if not lines.shape[-1]:
        return reduce.sum(lines, -1, keepdims=True) + q * math.nan
    n = reduce.sum(~isnan(lines), -1, keepdims=True)
    last = clip(n - 1, 0)
    place = clip(_virtual_index(q, n, method), 0, last)
    below = astype(floor(place), np.intp)
    ordered, share = sort(lines), place - below  # NaN comes last
    low, high = take_along_axis(ordered, below), take_along_axis(ordered, minimum(below + 1, last))
    gap = high - where(isfinite(low), low, 0)
    result = low + share * gate(gap, isfinite(gap) | (share != 0))
    return result if skip_nan else where(n < lines.shape[-1], math.nan, result)
