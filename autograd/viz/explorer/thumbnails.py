"""An array as the panel shows it: its entries or figures, a histogram and a heat map."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd.ops.operands import quiet
from autograd.viz import text
from autograd.viz.data import Array, Data, real_view
from autograd.viz.labels import shows_entries
from autograd.viz.summary import summary

_BINS = 24
_SHADES = 12  # on each side of zero: the letters a to y, with m for zero and ! for not finite


def described(data: Data, cells: int) -> dict[str, Any]:
    """What there is to see of an array, with a heat map of about `cells` cells at most."""
    array = np.asarray(data)
    figures, counts, flaws = summary(array, _BINS)
    found = {"figures": figures | {"norm": text.number(text.norm(array), 3)}, "bins": counts}
    return found | {"flaws": flaws} | _heat_map(array, cells) if array.size else {}


@quiet
def _heat_map(array: Array, cells: int) -> dict[str, Any]:
    shape, small = array.shape, shows_entries(array.shape)
    split = max(len(shape) - 1, 0)
    if not small and len(shape) > 2:  # the axes part where the map comes out most nearly square
        split = min(
            range(1, len(shape)), key=lambda i: max(math.prod(shape[:i]), math.prod(shape[i:]))
        )
    matrix = array.reshape(math.prod(shape[:split]), -1)
    if small and len(shape) == 1 and shape[0] > 5:
        matrix = matrix.T
    pooled = _pooled(real_view(matrix), cells)
    finite = np.isfinite(pooled)
    peak = float(np.abs(pooled[finite]).max(initial=0))
    shades = np.round(np.where(finite, pooled, 0) / (peak or 1) * _SHADES) + ord("m")
    letters = np.where(finite, shades, ord("!")).astype(np.uint8)
    caption = "{:,} × {:,}".format(*matrix.shape)
    if len(shape) > 2:
        caption = " by ".join("·".join(map(str, axes)) for axes in (shape[:split], shape[split:]))
    if pooled.shape != matrix.shape:
        caption += "; a cell shows the largest entry of its block"
    found = {"heat": [bytes(row).decode() for row in letters], "peak": text.number(peak, 3)}
    entries = [[text.number(x + 0, 3) for x in row] for row in matrix.tolist()] if small else None
    return found | {"caption": caption, "entries": entries}


def _pooled(matrix: Array, cells: int) -> Any:
    """The entry furthest from zero in each block, so that one outlier or NaN still shows."""
    side = math.isqrt(cells)
    rows = min(len(matrix), max(side, cells // matrix.shape[1]), 64)
    columns = min(matrix.shape[1], cells // rows, 128)
    tops, lefts = (
        np.arange(n) * size // n for n, size in zip((rows, columns), matrix.shape, strict=True)
    )
    most, least = (
        pick.reduceat(pick.reduceat(matrix, lefts, axis=1), tops, axis=0).astype(np.float64)
        for pick in (np.maximum, np.minimum)
    )
    return np.where(-least > most, least, most)
