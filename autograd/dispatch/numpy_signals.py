"""NumPy's interpolation, convolution, finite differences and polynomials, composed from ops."""

import math

import numpy as np

from autograd import linalg
from autograd.ops import arrange, order, signals, statistics
from autograd.ops.arrange import diff, flip
from autograd.ops.complex_numbers import conj
from autograd.ops.elementwise import absolute, gate, power, safe_divisor, where
from autograd.ops.index import getitem
from autograd.ops.logic import isfinite, logical_not, require_within
from autograd.ops.operands import Numeric, dtype_of, is_complex, shape_of, stack_if_list
from autograd.ops.shape import (
    Axes,
    astype,
    broadcast_to,
    concatenate,
    moveaxis,
    operand,
    ravel,
    reshape,
)

__all__ = [
    "convolve", "correlate", "ediff1d", "geomspace", "gradient", "interp", "logspace", "polyadd",
    "polyder", "polyfit", "polyint", "polysub", "unwrap", "vander",
]  # fmt: skip


def _vector(x: Numeric, use: str) -> Numeric:
    x = arrange.atleast_1d(x)
    if x.ndim != 1 or not x.size:
        raise ValueError(f"{use} needs vectors that are not empty, got shape {x.shape}")
    return x


def interp(
    x: Numeric,
    xp: Numeric,
    fp: Numeric,
    left: Numeric | None = None,
    right: Numeric | None = None,
    period: Numeric | None = None,
) -> Numeric:
    x = astype(operand(x), np.float64)
    xp = astype(_vector(xp, "interp"), np.float64)
    fp = astype(_vector(fp, "interp"), np.complex128 if is_complex(fp) else np.float64)
    if len(xp) != len(fp):
        raise ValueError(f"interp got {len(xp)} points xp, but {len(fp)} values fp")
    if period is not None:
        if period == 0:
            raise ValueError("the period cannot be 0")
        period, left, right = absolute(period), None, None
        x, turn = x % period, arrange.argsort(xp % period)
        xp, fp = getitem(xp % period, turn), getitem(fp, turn)
        xp = concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = concatenate([fp[-1:], fp, fp[:1]])
    passed = reshape(order.searchsorted_p(xp, ravel(x), side="right"), x.shape)
    high = np.clip(passed, min(1, len(xp) - 1), len(xp) - 1)
    low = np.maximum(high - 1, 0)
    (x0, x1), (f0, f1) = ((getitem(p, low), getitem(p, high)) for p in (xp, fp))
    before, after = x < xp[0], x > xp[-1]
    share = where(x1 == x0, 1.0, gate(x - x0, logical_not(before | after)) / safe_divisor(x1 - x0))
    # On a point, its value holds also if the neighbour's is not finite.
    on_point = logical_not(isfinite(f1 - f0)) & ((share == 0) | (share == 1))
    line = where(
        on_point, where(share == 0, f0, f1), f0 + share * gate(f1 - f0, logical_not(on_point))
    )
    line = where(after, fp[-1] if right is None else right, line)
    return where(before, fp[0] if left is None else left, line)


def convolve(a: Numeric, v: Numeric, mode: str = "full") -> Numeric:
    short, long = sorted((_vector(v, "convolve"), _vector(a, "convolve")), key=len)
    return _slide(long, flip(short), mode)


def correlate(a: Numeric, v: Numeric, mode: str = "valid") -> Numeric:
    a, v = _vector(a, "correlate"), _vector(v, "correlate")
    return flip(_slide(conj(v), a, mode)) if len(a) < len(v) else _slide(a, conj(v), mode)


def _slide(a: Numeric, v: Numeric, mode: str) -> Numeric:
    """The sums of the products of `v` with each window of the longer `a`."""
    reach = len(v) - 1
    borders = {"valid": (0, 0), "same": (reach - reach // 2, reach // 2), "full": (reach, reach)}
    if mode not in borders:
        raise ValueError(f"the mode must be 'valid', 'same' or 'full', got {mode!r}")
    return signals.correlate_p(signals.zero_pad(a, [borders[mode]]), v)


def gradient(
    f: Numeric, *varargs: Numeric, axis: Axes | None = None, edge_order: int = 1
) -> Numeric:
    f = operand(f) * 1.0
    axes = range(f.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, f.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not shape_of(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient needs one spacing, or one for each of its {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order must be 1 or 2, got {edge_order!r}")
    results = tuple(
        astype(_slopes(f, i, spacing, edge_order), f.dtype)
        for i, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


def _slopes(f: Numeric, axis: int, spacing: Numeric, edge_order: int) -> Numeric:
    """At each point, the slope of the parabola through it and its neighbours."""
    n = f.shape[axis]
    if n <= edge_order:
        raise ValueError(f"gradient needs at least {edge_order + 1} points along axis {axis}")
    if shape_of(spacing) not in ((), (n,)):
        raise ValueError(
            f"a spacing must be one number or {n} coordinates, not {shape_of(spacing)}"
        )
    h = diff(operand(spacing) * 1.0) if shape_of(spacing) else broadcast_to(spacing, n - 1)
    f = moveaxis(f, axis, -1)
    chords, span = diff(f) / h, h[:-1] + h[1:]
    if shape_of(spacing):
        inner = (chords[..., :-1] * h[1:] + chords[..., 1:] * h[:-1]) / span
    else:  # the point's own value drops out, and may be NaN
        inner = (f[..., 2:] - f[..., :-2]) / span
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        bend = diff(chords) / span
        first, last = first - bend[..., :1] * h[0], last + bend[..., -1:] * h[-1]
    return moveaxis(concatenate([first, inner, last], -1), -1, axis)


def logspace(
    start: Numeric, stop: Numeric, num: int = 50, endpoint: bool = True, base: Numeric = 10.0
) -> Numeric:
    start, stop, base = map(stack_if_list, (start, stop, base))
    axes = len(np.broadcast_shapes(*map(shape_of, (start, stop, base))))
    dtype = np.result_type(start, stop, base, 1.0)
    shares = np.linspace(0, 1, num, endpoint, dtype=dtype).reshape(-1, *[1] * axes)
    return power(base, start * (1 - shares) + stop * shares)


def geomspace(start: Numeric, stop: Numeric, num: int = 50, endpoint: bool = True) -> Numeric:
    start, stop = stack_if_list(start), stack_if_list(stop)
    require_within((start == 0) | (stop == 0), 0, 0, "a geometric sequence cannot include zero")
    return start * logspace(0, 1, num, endpoint, stop / start)


def ediff1d(
    ary: Numeric, to_end: Numeric | None = None, to_begin: Numeric | None = None
) -> Numeric:
    ary = operand(ary)
    parts = [operand(x) for x in (to_begin, diff(ravel(ary)), to_end) if x is not None]
    if not all(np.can_cast(x.dtype, ary.dtype, "same_kind") for x in parts):
        raise TypeError(f"the ends of ediff1d must fit its dtype, {ary.dtype}")
    return astype(concatenate(parts, None), ary.dtype)


def unwrap(
    p: Numeric, discont: Numeric | None = None, axis: int = -1, *, period: Numeric = 2 * math.pi
) -> Numeric:
    p, axis = arrange.with_axis(p, axis)
    steps, half = diff(p, axis=axis), period / 2
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = where(absolute(steps) < (half if discont is None else discont), 0, wrapped - steps)
    shifts = arrange.pad(statistics.cumsum(jumps, axis), [(i == axis, 0) for i in range(p.ndim)])
    return astype(p + shifts, np.result_type(p.dtype, period))


# Polynomials. The coefficient of the highest power comes first.


def vander(x: Numeric, N: int | None = None, increasing: bool = False) -> Numeric:
    x = operand(x)
    if x.ndim != 1 or (N is not None and N < 0):
        raise ValueError(f"vander needs a vector and N from 0 on, got shape {x.shape} and N={N}")
    powers = np.arange(len(x) if N is None else N)
    return power(x[:, None], powers if increasing else powers[::-1].copy())


def polyadd(a1: Numeric, a2: Numeric) -> Numeric:
    a, b = _vector(a1, "polyadd"), _vector(a2, "polyadd")
    n = max(len(a), len(b))
    return arrange.pad(a, (n - len(a), 0)) + arrange.pad(b, (n - len(b), 0))


def polysub(a1: Numeric, a2: Numeric) -> Numeric:
    return polyadd(a1, -operand(a2))


def polyder(p: Numeric, m: int = 1) -> Numeric:
    if m < 0:
        raise ValueError(f"polyder needs an order from 0 on, got {m}")
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


def polyint(p: Numeric, m: int = 1) -> Numeric:
    if m < 0:
        raise ValueError(f"polyint needs an order from 0 on, got {m}")
    for _ in range(m):
        p = arrange.pad(p / np.arange(len(p), 0, -1), (0, 1))
    return p


def polyfit(
    x: Numeric, y: Numeric, deg: int, rcond: float | None = None, *, w: Numeric | None = None
) -> Numeric:
    powers, y = vander(operand(x) * 1.0, deg + 1), operand(y) * 1.0
    rcond = len(powers) * np.finfo(dtype_of(operand(x) * 1.0)).eps if rcond is None else rcond
    column = (-1, *[1] * (y.ndim - 1))
    if w is not None:
        powers, y = powers * reshape(operand(w), (-1, 1)), y * reshape(operand(w), column)
    scale = linalg.norm(powers, axis=0)  # columns of one length are better conditioned
    return linalg.lstsq(powers / scale, y, rcond)[0] / reshape(scale, column)
