"""Convolution and max-pooling as tasks.

Images are kept channels-last, so that a vector runs along the channels. A window is then a
strided view of the padded image, and each convolution is one product over such a view.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.jit.native.tasks import Tasks
from autograd.jit.native.views import View
from autograd.jit.program import Slot
from autograd.ops.operands import Shape

CHANNELS_LAST = (0, 2, 3, 1)
_LARGEST_POOL = 16  # places in a window; each one is a task


def _canvas(tasks: Tasks, x: View, margin: Shape, size: Shape, step: Shape, blank: float) -> View:
    """Images of the given `size` that hold `x` from `margin` on, `step` apart, and else `blank`."""
    if size == x.shape[2:]:
        return x
    key = x, margin, size, step, blank
    if key not in tasks.copies:
        whole = tasks.copies[key] = View.new((*x.shape[:2], *size), x.dtype, CHANNELS_LAST)
        (top, left), (down, right) = margin, step
        bottom, end = top + (x.shape[2] - 1) * down + 1, left + (x.shape[3] - 1) * right + 1
        rows = whole[:, :, top:bottom]
        around = [whole[:, :, :top], whole[:, :, bottom:], rows[..., :left], rows[..., end:]]
        for part in around if step == (1, 1) else [whole]:
            tasks.fill(part, blank)
        tasks.fill(rows[:, :, ::down, left:end:right], x)
    return tasks.copies[key]


def _padded(tasks: Tasks, x: View, padding: Shape, blank: float = 0.0) -> View:
    size = tuple(n + 2 * p for n, p in zip(x.shape[2:], padding, strict=True))
    return _canvas(tasks, x, padding, size, (1, 1), blank)


def _windows(x: View, count: Shape, kernel: Shape, stride: Shape, dilation: Shape = (1, 1)) -> View:
    """The axes (batch, channel, window row, window column, kernel row, kernel column)."""
    down, right = x.strides[2:]
    steps = (down * stride[0], right * stride[1], down * dilation[0], right * dilation[1])
    return x.strided((*x.shape[:2], *count, *kernel), (*x.strides[:2], *steps))


def _split(x: View, axis: int, parts: int) -> View:
    view = x.reshaped((*x.shape[:axis], parts, x.shape[axis] // parts, *x.shape[axis + 1 :]))
    assert view is not None
    return view


def _product(
    tasks: Tasks, axes: str, summed: str, skips_padding: bool = False, **operands: View
) -> None:
    """A product of views, each passed under the letters of its axes: the output, then a and b."""
    lengths = {c: n for name, x in operands.items() for c, n in zip(name, x.shape, strict=True)}
    out, a, b = (
        x.strided(
            [lengths[c] for c in axes + summed],
            [x.strides[name.index(c)] if c in name else 0 for c in axes + summed],
        )
        for name, x in operands.items()
    )
    tasks.dot(out, a, b, len(summed), skips_padding)


# The letters: n batch, g group, c channel read, o channel written, y x window, i j kernel.


def _correlate(
    tasks: Tasks, out: Slot, windows: View, filters: View, skips_padding: bool = False
) -> View:
    result, groups = View.new(out.shape, out.dtype, CHANNELS_LAST), filters.shape[0]
    _product(
        tasks,
        "gnyxo",
        "ijc",
        skips_padding,
        ngoyx=_split(result, 1, groups),
        ngcyxij=_split(windows, 1, groups),
        gocij=tasks.laid_out(filters, (0, 3, 4, 2, 1)),
    )
    return result


def conv2d(
    tasks: Tasks,
    out: Slot,
    x: View,
    w: View,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> View | None:
    if out.dtype.kind != "f":
        return None
    x, w = _padded(tasks, tasks.cast(x, out.dtype), padding), tasks.cast(w, out.dtype)
    windows = _windows(x, out.shape[2:], w.shape[2:], stride, dilation)
    return _correlate(tasks, out, windows, _split(w, 0, groups))


def conv2d_input(
    tasks: Tasks,
    out: Slot,
    g: View,
    w: View,
    size: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> View | None:
    """A convolution with the flipped filters, over the gradient with gaps for the stride."""
    if out.dtype.kind != "f":
        return None
    g, w = tasks.cast(g, out.dtype), tasks.cast(w, out.dtype)
    reach = tuple(d * (k - 1) for d, k in zip(dilation, w.shape[2:], strict=True))
    whole = tuple(n + 2 * p + r for n, p, r in zip(size, padding, reach, strict=True))
    # The padding stands for no term at all, whereas 0 times an infinite weight is NaN. The kernel
    # knows it by the value -0.0, which adding 0.0 removes from the gradient itself.
    padded = whole != g.shape[2:]
    g = tasks.map("add", g, 0.0) if padded else g
    spread = _canvas(tasks, g, reach, whole, stride, -0.0)[:, :, padding[0] :, padding[1] :]
    windows = _windows(spread, size, w.shape[2:], (1, 1), dilation)
    flipped = _split(w, 0, groups).transposed((0, 2, 1, 3, 4))[..., ::-1, ::-1]
    return _correlate(tasks, out, windows, flipped, skips_padding=padded)


def conv2d_weight(
    tasks: Tasks,
    out: Slot,
    g: View,
    x: View,
    kernel: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> View | None:
    if out.dtype.kind != "f":
        return None
    g = tasks.laid_out(tasks.cast(g, out.dtype), CHANNELS_LAST)
    x = _padded(tasks, tasks.cast(x, out.dtype), padding)
    windows = _windows(x, g.shape[2:], kernel, stride, dilation)
    # The batch is summed in parts (p) that fit the cache, and that the threads can share.
    batch, image = g.shape[0], g.size // g.shape[0]
    parts = next(
        n
        for n in range(1, batch + 1)
        if batch % n == 0
        and (n == batch or batch // n * image <= max(1 << 15, math.prod(out.shape)))
    )
    shape = (parts, groups, out.shape[0] // groups, *out.shape[1:])
    sums = View.new(shape, out.dtype, (0, 1, 4, 5, 3, 2))
    _product(
        tasks,
        "pgijco",
        "nyx",
        pgocij=sums,
        pngcyxij=_split(_split(windows, 1, groups), 0, parts),
        pngoyx=_split(_split(g, 1, groups), 0, parts),
    )
    return tasks.reshape(tasks.laid_out(tasks.reduce("sum", sums, (0,))), out.shape)


def _places(windows: View) -> Iterator[View]:
    """For each place of the kernel in reading order, what all the windows hold there."""
    return (windows[..., i, j] for i, j in np.ndindex(windows.shape[4:]))


def _pool_windows(tasks: Tasks, x: View, count: Shape, blank: float, how: dict[str, Any]) -> View:
    x = tasks.laid_out(x, CHANNELS_LAST)
    return _windows(_padded(tasks, x, how["padding"], blank), count, how["kernel"], how["stride"])


def _maxima(tasks: Tasks, windows: View) -> View:
    best, *others = _places(windows)
    for other in others:
        best = tasks.map("maximum", best, other)
    return best


def _winners(tasks: Tasks, x: View, count: Shape, how: dict[str, Any]) -> View:
    """The number of the place at which each window has its first maximum or NaN."""
    key = x, *how.values()
    if key not in tasks.copies:
        windows = _pool_windows(tasks, x, count, -math.inf, how)
        best = _maxima(tasks, windows)
        winner: Any = -1
        inside = np.pad(np.ones(x.shape[2:], x.dtype), [(p, p) for p in how["padding"]])
        real = _windows(tasks.constant(inside[None, None]), count, how["kernel"], how["stride"])
        for number, (entry, is_real) in reversed(
            [*enumerate(zip(_places(windows), _places(real), strict=True))]
        ):
            won = tasks.test(
                "bitwise_or",
                tasks.test("equal", entry, best),
                tasks.test("not_equal", entry, entry),
            )
            won = tasks.test("gate", won, is_real) if any(how["padding"]) else won
            winner = tasks.map("where", won, number, winner, dtype=x.dtype)
        tasks.copies[key] = winner
    return tasks.copies[key]


def _declines(x: View, how: dict[str, Any]) -> bool:
    return x.dtype.kind != "f" or math.prod(how["kernel"]) > _LARGEST_POOL


def max_pool2d(tasks: Tasks, out: Slot, x: View, **how: Any) -> View | None:
    if _declines(x, how):
        return None
    return _maxima(tasks, _pool_windows(tasks, x, out.shape[2:], -math.inf, how))


def max_unpool2d(tasks: Tasks, out: Slot, g: View, x: View, **how: Any) -> View | None:
    if _declines(x, how):
        return None
    kernel, (top, left), count = how["kernel"], how["padding"], g.shape[2:]
    winner = _winners(tasks, x, count, how)
    g = tasks.laid_out(g, CHANNELS_LAST)
    n, c, height, width = out.shape
    whole = View.new((n, c, height + 2 * top, width + 2 * left), out.dtype, CHANNELS_LAST)
    windows = _windows(whole, count, kernel, how["stride"])
    if kernel == how["stride"] and windows.size == whole.size:  # each pixel is in one window
        numbers = tasks.constant(np.arange(math.prod(kernel), dtype=x.dtype).reshape(kernel))
        won = View.new(windows.shape, np.dtype(bool), windows.order)
        tasks.write("equal", won, winner[..., None, None], numbers, dtype=x.dtype, piece=False)
        tasks.write("gate", windows, g[..., None, None], won, piece=False)
    else:
        tasks.fill(whole, 0)
        for number, place in enumerate(_places(windows)):
            share = tasks.map("gate", g, tasks.test("equal", winner, number))
            tasks.write("add", place, place, share)
    return whole[:, :, top : top + height, left : left + width]
