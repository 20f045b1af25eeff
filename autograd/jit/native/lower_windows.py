"""Convolution and max-pooling as tasks.

Images are kept channels-last, so that a vector runs along the channels. A window is then a
strided view of the padded image, and each convolution is one product over such a view.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from autograd.jit.native.builder import Builder
from autograd.jit.native.ir import BufferView, Operand
from autograd.jit.program import Slot
from autograd.ops.operands import Shape

CHANNELS_LAST = (0, 2, 3, 1)
_LARGEST_POOL = 16  # places in a window; each one is a task


def _embedded(
    builder: Builder, x: BufferView, margin: Shape, size: Shape, step: Shape, blank: float
) -> BufferView:
    """`x` in larger images of this `size`, from `margin` on and `step` apart, amid `blank`s."""
    if size == x.shape[2:]:
        return x
    key = x, margin, size, step, blank
    if key not in builder.cache:
        whole = builder.cache[key] = BufferView.new((*x.shape[:2], *size), x.dtype, CHANNELS_LAST)
        (top, left), (down, right) = margin, step
        bottom, end = top + (x.shape[2] - 1) * down + 1, left + (x.shape[3] - 1) * right + 1
        rows = whole[:, :, top:bottom]
        around = [whole[:, :, :top], whole[:, :, bottom:], rows[..., :left], rows[..., end:]]
        for part in around if step == (1, 1) else [whole]:
            builder.fill(part, blank)
        builder.fill(rows[:, :, ::down, left:end:right], x)
    return builder.cache[key]


def _padded(builder: Builder, x: BufferView, padding: Shape, blank: float = 0.0) -> BufferView:
    size = tuple(n + 2 * p for n, p in zip(x.shape[2:], padding, strict=True))
    return _embedded(builder, x, padding, size, (1, 1), blank)


def _windows(
    x: BufferView, count: Shape, kernel: Shape, stride: Shape, dilation: Shape = (1, 1)
) -> BufferView:
    """The axes (batch, channel, window row, window column, kernel row, kernel column)."""
    down, right = x.strides[2:]
    steps = (down * stride[0], right * stride[1], down * dilation[0], right * dilation[1])
    return x.strided((*x.shape[:2], *count, *kernel), (*x.strides[:2], *steps))


def _split(x: BufferView, axis: int, parts: int) -> BufferView:
    view = x.reshaped((*x.shape[:axis], parts, x.shape[axis] // parts, *x.shape[axis + 1 :]))
    assert view is not None
    return view


def _product(
    builder: Builder, axes: str, summed: str, skips_padding: bool = False, **operands: BufferView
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
    builder.dot(out, a, b, len(summed), skips_padding)


# The letters: n batch, g group, c channel read, o channel written, y x window, i j kernel.


def _correlate(
    builder: Builder,
    out: Slot,
    windows: BufferView,
    filters: BufferView,
    skips_padding: bool = False,
) -> BufferView:
    result, groups = BufferView.new(out.shape, out.dtype, CHANNELS_LAST), filters.shape[0]
    _product(
        builder,
        "gnyxo",
        "ijc",
        skips_padding,
        ngoyx=_split(result, 1, groups),
        ngcyxij=_split(windows, 1, groups),
        gocij=builder.contiguous(filters, (0, 3, 4, 2, 1)),
    )
    return result


def conv2d(
    builder: Builder,
    out: Slot,
    x: BufferView,
    w: BufferView,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> BufferView | None:
    if out.dtype.kind != "f":
        return None
    x, w = _padded(builder, builder.cast(x, out.dtype), padding), builder.cast(w, out.dtype)
    windows = _windows(x, out.shape[2:], w.shape[2:], stride, dilation)
    return _correlate(builder, out, windows, _split(w, 0, groups))


def conv2d_input(
    builder: Builder,
    out: Slot,
    g: BufferView,
    w: BufferView,
    size: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> BufferView | None:
    """A convolution with the flipped filters, over the gradient with gaps for the stride."""
    if out.dtype.kind != "f":
        return None
    g, w = builder.cast(g, out.dtype), builder.cast(w, out.dtype)
    reach = tuple(d * (k - 1) for d, k in zip(dilation, w.shape[2:], strict=True))
    whole = tuple(n + 2 * p + r for n, p, r in zip(size, padding, reach, strict=True))
    # The padding stands for no term at all, whereas 0 times an infinite weight is NaN. The kernel
    # knows it by the value -0.0, which adding 0.0 removes from the gradient itself.
    padded = whole != g.shape[2:]
    g = builder.map("add", g, 0.0) if padded else g
    spread = _embedded(builder, g, reach, whole, stride, -0.0)[:, :, padding[0] :, padding[1] :]
    windows = _windows(spread, size, w.shape[2:], (1, 1), dilation)
    flipped = _split(w, 0, groups).transposed((0, 2, 1, 3, 4))[..., ::-1, ::-1]
    return _correlate(builder, out, windows, flipped, skips_padding=padded)


def conv2d_weight(
    builder: Builder,
    out: Slot,
    g: BufferView,
    x: BufferView,
    kernel: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
) -> BufferView | None:
    if out.dtype.kind != "f":
        return None
    g = builder.contiguous(builder.cast(g, out.dtype), CHANNELS_LAST)
    x = _padded(builder, builder.cast(x, out.dtype), padding)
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
    sums = BufferView.new(shape, out.dtype, (0, 1, 4, 5, 3, 2))
    _product(
        builder,
        "pgijco",
        "nyx",
        pgocij=sums,
        pngcyxij=_split(_split(windows, 1, groups), 0, parts),
        pngoyx=_split(_split(g, 1, groups), 0, parts),
    )
    return builder.reshape(builder.contiguous(builder.reduce("sum", sums, (0,))), out.shape)


def _places(windows: BufferView) -> Iterator[BufferView]:
    """For each place of the kernel in reading order, what all the windows hold there."""
    return (windows[..., i, j] for i, j in np.ndindex(windows.shape[4:]))


def _pool_windows(
    builder: Builder, x: BufferView, count: Shape, blank: float, how: dict[str, Shape]
) -> BufferView:
    x = builder.contiguous(x, CHANNELS_LAST)
    return _windows(_padded(builder, x, how["padding"], blank), count, how["kernel"], how["stride"])


def _maxima(builder: Builder, windows: BufferView) -> BufferView:
    best, *others = _places(windows)
    for other in others:
        best = builder.map("maximum", best, other)
    return best


def _argmax(builder: Builder, x: BufferView, count: Shape, how: dict[str, Shape]) -> BufferView:
    """The number of the place at which each window has its first maximum or NaN."""
    key = x, *how.values()
    if key not in builder.cache:
        windows = _pool_windows(builder, x, count, -math.inf, how)
        best = _maxima(builder, windows)
        winner: Operand = -1
        inside = np.pad(np.ones(x.shape[2:], x.dtype), [(p, p) for p in how["padding"]])
        real = _windows(builder.constant(inside[None, None]), count, how["kernel"], how["stride"])
        for number, (entry, is_real) in reversed(
            [*enumerate(zip(_places(windows), _places(real), strict=True))]
        ):
            won = builder.predicate(
                "bitwise_or",
                builder.predicate("equal", entry, best),
                builder.predicate("not_equal", entry, entry),
            )
            won = builder.predicate("gate", won, is_real) if any(how["padding"]) else won
            winner = builder.map("where", won, number, winner, dtype=x.dtype)
        assert isinstance(winner, BufferView)
        builder.cache[key] = winner
    return builder.cache[key]


def _is_unsupported(x: BufferView, how: dict[str, Shape]) -> bool:
    return x.dtype.kind != "f" or math.prod(how["kernel"]) > _LARGEST_POOL


def max_pool2d(builder: Builder, out: Slot, x: BufferView, **how: Shape) -> BufferView | None:
    if _is_unsupported(x, how):
        return None
    return _maxima(builder, _pool_windows(builder, x, out.shape[2:], -math.inf, how))


def max_unpool2d(
    builder: Builder, out: Slot, g: BufferView, x: BufferView, **how: Shape
) -> BufferView | None:
    if _is_unsupported(x, how):
        return None
    kernel, (top, left), count = how["kernel"], how["padding"], g.shape[2:]
    winner = _argmax(builder, x, count, how)
    g = builder.contiguous(g, CHANNELS_LAST)
    n, c, height, width = out.shape
    whole = BufferView.new((n, c, height + 2 * top, width + 2 * left), out.dtype, CHANNELS_LAST)
    windows = _windows(whole, count, kernel, how["stride"])
    if kernel == how["stride"] and windows.size == whole.size:  # each pixel is in one window
        numbers = builder.constant(np.arange(math.prod(kernel), dtype=x.dtype).reshape(kernel))
        won = BufferView.new(windows.shape, np.dtype(bool), windows.order)
        builder.write("equal", won, winner[..., None, None], numbers, dtype=x.dtype, piece=False)
        builder.write("gate", windows, g[..., None, None], won, piece=False)
    else:
        builder.fill(whole, 0)
        for number, place in enumerate(_places(windows)):
            share = builder.map("gate", g, builder.predicate("equal", winner, number))
            builder.write("add", place, place, share)
    return whole[:, :, top : top + height, left : left + width]
