"""NumPy's quantiles, correlations and counts, and its reductions that skip NaN."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.modes import no_grad
from autograd.ops import arrange, elementwise, order, reduce, statistics
from autograd.ops.complex_numbers import conj
from autograd.ops.elementwise import divide, gate
from autograd.ops.index import IndexedSlice, SparseGradient, split_key
from autograd.ops.logic import as_mask, isnan, require_within
from autograd.ops.operands import Numeric, dtype_of, is_complex
from autograd.ops.shape import (
    Axes,
    astype,
    holds_node,
    moveaxis,
    operand,
    ravel,
    reshape,
    squeeze,
    transpose,
)

__all__ = [
    "bincount", "corrcoef", "cov", "median", "nancumprod", "nancumsum", "nanmax", "nanmean",
    "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum", "nanvar",
    "percentile", "quantile",
]  # fmt: skip

# Quantiles


def _quantile_function(
    numpys: Callable[..., Numeric], unit: int, skip_nan: bool
) -> Callable[..., Numeric]:
    def function(
        a: Numeric,
        q: Numeric,
        axis: Axes | None = None,
        *,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Numeric:
        a, shares = operand(a), operand(q)
        if holds_node(shares):
            require_within(shares, 0, unit, f"q must be between 0 and {unit}, got {{}}")
            q = np.zeros(shares.shape, shares.dtype)
        dtype = numpys(np.zeros(1, a.dtype), q, method=method).dtype  # NumPy checks both
        axes = reduce.axes_of(a, axis)
        lines = astype(order.flatten_axes(a, axes), np.result_type(a.dtype, 1.0))
        result = order.quantiles(lines, ravel(shares / unit), method, skip_nan)
        rest = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
        return astype(reshape(moveaxis(result, -1, 0), (*shares.shape, *rest)), dtype)

    return function


quantile = _quantile_function(np.quantile, 1, skip_nan=False)
percentile = _quantile_function(np.percentile, 100, skip_nan=False)
nanquantile = _quantile_function(np.quantile, 1, skip_nan=True)
nanpercentile = _quantile_function(np.percentile, 100, skip_nan=True)


def median(a: Numeric, axis: Axes | None = None, *, keepdims: bool = False) -> Numeric:
    return quantile(a * 1.0, 0.5, axis, keepdims=keepdims)


def nanmedian(a: Numeric, axis: Axes | None = None, *, keepdims: bool = False) -> Numeric:
    return nanquantile(a * 1.0, 0.5, axis, keepdims=keepdims)


# Reductions that skip NaN


def _filled(x: Numeric, fill: int) -> Numeric:
    return elementwise.where(isnan(x), fill, x) if dtype_of(x).kind in "fc" else x


def nansum(
    a: Numeric,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: ArrayLike = True,
) -> Numeric:
    return reduce.sum(_filled(a, 0), axis, dtype, keepdims=keepdims, initial=initial, where=where)


def nanprod(
    a: Numeric,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: ArrayLike = True,
) -> Numeric:
    filled = _filled(a, 1)
    return statistics.prod(filled, axis, dtype, keepdims=keepdims, initial=initial, where=where)


def nancumsum(a: Numeric, axis: int | None = None, dtype: DTypeLike | None = None) -> Numeric:
    return statistics.cumsum(_filled(a, 0), axis, dtype)


def nancumprod(a: Numeric, axis: int | None = None, dtype: DTypeLike | None = None) -> Numeric:
    return statistics.cumprod(_filled(a, 1), axis, dtype)


def nanmean(
    a: Numeric,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> Numeric:
    return reduce.mean(a, axis, dtype, keepdims=keepdims, where=(a == a) & as_mask(where))


def _nan_extreme(extreme: Callable[..., Numeric], worst: float) -> Callable[..., Numeric]:
    def function(
        a: Numeric,
        axis: Axes | None = None,
        *,
        keepdims: bool = False,
        initial: Numeric | None = None,
        where: ArrayLike = True,
    ) -> Numeric:
        filled = elementwise.where(isnan(a), worst, a) if a.dtype.kind == "f" else a
        result = extreme(filled, axis, keepdims=keepdims, initial=initial, where=where)
        if initial is not None or a.dtype.kind != "f":
            return result
        return elementwise.where(reduce.all(isnan(a), axis, keepdims=keepdims), math.nan, result)

    return function


def _nan_spread(spread: Callable[..., Numeric]) -> Callable[..., Numeric]:
    def function(
        a: Numeric,
        axis: Axes | None = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: ArrayLike = True,
        mean: Numeric | None = None,
        correction: float | None = None,
    ) -> Numeric:
        chosen = (a == a) & as_mask(where)
        how = {"ddof": ddof, "correction": correction, "mean": mean, "where": chosen}
        result = spread(gate(a, chosen), axis, dtype, keepdims=keepdims, **how)
        too_few = reduce.sum(chosen, axis, keepdims=keepdims) <= (correction or ddof)
        return elementwise.where(too_few, math.nan, result)

    return function


nanmax, nanmin = _nan_extreme(reduce.max, -math.inf), _nan_extreme(reduce.min, math.inf)
nanvar, nanstd = _nan_spread(statistics.var), _nan_spread(statistics.std)

# Covariance and counts


def cov(
    m: Numeric,
    y: Numeric | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Numeric | None = None,
    aweights: Numeric | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Numeric:
    parts = [operand(x) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in parts):
        raise ValueError("cov needs vectors or matrices")
    rows = arrange.vstack([x if rowvar else transpose(x) for x in parts])
    rows = rows * 1.0 if dtype is None else astype(rows, dtype)
    n, ddof = rows.shape[1], int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = rows - reduce.mean(rows, 1, keepdims=True)
        return squeeze(divide(centred @ conj(centred).T, max(n - ddof, 0)))
    counts, trust = (np.ones(n) if w is None else operand(w) for w in (fweights, aweights))
    for w in (counts, trust):
        if w.shape != (n,):
            raise ValueError(f"cov needs a weight for each of {n} samples, got shape {w.shape}")
        require_within(w, 0, math.inf, "weights cannot be negative, got {}")
    weights = counts * trust
    total = weights.sum()
    centred = rows - (rows @ weights / total)[:, None]
    freedom = elementwise.relu(total - ddof * (weights * trust).sum() / total)
    return squeeze(divide(centred * weights @ conj(centred).T, freedom))


def corrcoef(
    x: Numeric, y: Numeric | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Numeric:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spread = elementwise.sqrt(arrange.real(arrange.diagonal(c)))
    r = c / spread[:, None] / spread
    if is_complex(r):
        return r
    with no_grad():  # rounding may pass ±1, where a plain clip would lose the slope
        excess = r - elementwise.clip(r, -1, 1)
    return r - excess


def bincount(x: Numeric, weights: Numeric | None = None, minlength: int = 0) -> Numeric:
    x = operand(x)
    if weights is None:
        return np.bincount(np.asarray(x), minlength=minlength)
    weights = operand(weights)
    if x.ndim != 1 or x.shape != weights.shape or (x.size and x.dtype.kind == "f"):
        raise ValueError(
            f"bincount needs a vector of integers and a weight for each, got {x.dtype} of shape "
            f"{x.shape} and weights of shape {weights.shape}"
        )
    x = astype(x, np.intp)
    # The shape depends on the data. A check, unlike an `if`, also works in vmap and compile.
    try:
        require_within(x, 0, minlength - 1, "")
    except ValueError:
        minlength = len(np.bincount(np.asarray(x), minlength=minlength))
    return SparseGradient(
        IndexedSlice(astype(weights, np.float64), *split_key(x)), (minlength,)
    ).whole()
