"""Ops that slide a window over images of shape (batch, channels, height, width).

They come in two families of three, whose rules are each other, so derivatives of any order need
nothing more. Each option is a pair for (height, width), except `groups`. Callers check shapes.

The forward functions keep the batch as the last axis in memory. A shifted or strided piece of an
image then consists of long runs, which NumPy copies quickly. Their results are views in the usual
order, and elementwise ops keep the layout, so the next window op finds its input ready.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from autograd.core.op import Op, Primitive
from autograd.ops.batching import Mapped, broadcast_batch, merging_batch_axes
from autograd.ops.elementwise import as_inexact, gate
from autograd.ops.operands import Numeric, Shape, quiet

Array = NDArray[Any]
Pair = tuple[int, int]
Place = tuple[slice, slice, slice]

BAND_BYTES = 1 << 19  # windows are unrolled a band of rows at a time, to stay in the cache


def window_count(length: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> int:
    """How many places a window has along one axis."""
    return (length + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1


def _batch_last(x: Array, dtype: DTypeLike) -> Array:
    return np.ascontiguousarray(x.transpose(1, 2, 3, 0), dtype)


def _batch_first(x: Array) -> Array:
    return x.transpose(3, 0, 1, 2)


# Convolution: each window is unrolled into a column, and one matrix product does the rest.


def _padded_zeros(shape: Shape, padding: Pair, dtype: DTypeLike) -> tuple[Array, Array]:
    """Zeros for padded images, batch last, and the view of them without the padding."""
    (n, c, h, w), (top, left) = shape, padding
    whole = np.zeros((c, h + 2 * top, w + 2 * left, n), dtype)
    return whole, whole[:, top : top + h, left : left + w]


def _padded(x: Array, padding: Pair, dtype: DTypeLike) -> Array:
    if not any(padding):
        return _batch_last(x, dtype)
    whole, inner = _padded_zeros(x.shape, padding, dtype)
    inner[...] = x.transpose(1, 2, 3, 0)
    return whole


def _bands(
    padded: Array, filters: Array, stride: Pair, dilation: Pair
) -> Iterator[tuple[slice, Array]]:
    """Each band of output rows: its columns in the product, and a view of its windows.

    The view has the axes (channel, kernel row, kernel column, output row, output column, batch).
    """
    (c, h, w, n), (to_c, down, right, to_n) = padded.shape, padded.strides
    kernel = filters.shape[2:]
    rows, columns = map(window_count, (h, w), kernel, stride, (0, 0), dilation)
    steps = (down * dilation[0], right * dilation[1], down * stride[0], right * stride[1])
    windows = as_strided(padded, (c, *kernel, rows, columns, n), (to_c, *steps, to_n))
    row_bytes = windows.nbytes // rows + len(filters) * columns * n * padded.itemsize
    height = 1 + max(BAND_BYTES, 2 * filters.nbytes) // max(1, row_bytes)  # each band reads them
    for top in range(0, rows if windows.size else 0, height):
        band = slice(top * columns * n, (top + height) * columns * n)
        yield band, windows[:, :, :, top : top + height]


def _im2col(windows: Array, groups: int) -> Array:
    """A matrix for each group, with a window in each column."""
    return windows.reshape(groups, -1, math.prod(windows.shape[3:]))


def _grouped(x: Array, groups: int) -> Array:
    """A matrix for each group, with a row for each of its channels."""
    return x.reshape(groups, len(x) // groups, math.prod(x.shape[1:]))


def _conv2d(x: Array, w: Array, stride: Pair, padding: Pair, dilation: Pair, groups: int) -> Array:
    dtype, kernel = np.result_type(x, w), w.shape[2:]
    size = map(window_count, x.shape[2:], kernel, stride, padding, dilation)
    out = np.empty((len(w), *size, len(x)), dtype)
    filters, results = _grouped(w.astype(dtype, copy=False), groups), _grouped(out, groups)
    for band, windows in _bands(_padded(x, padding, dtype), w, stride, dilation):
        np.matmul(filters, _im2col(windows, groups), out=results[:, :, band])
    return _batch_first(out)


def _conv2d_input(
    g: Array, w: Array, size: Pair, stride: Pair, padding: Pair, dilation: Pair, groups: int
) -> Array:
    dtype, kernel = np.result_type(g, w), w.shape[2:]
    whole, out = _padded_zeros((len(g), w.shape[1] * groups, *size), padding, dtype)
    filters = _grouped(w.astype(dtype, copy=False), groups).mT
    upstream = _grouped(_batch_last(g, dtype), groups)
    for band, windows in _bands(whole, w, stride, dilation):
        shares = (filters @ upstream[:, :, band]).reshape(windows.shape)
        for i, j in np.ndindex(kernel):  # windows overlap, but not at one place of the kernel
            pixels = windows[:, i, j]
            pixels += shares[:, i, j]
    return _batch_first(out)


def _conv2d_weight(
    g: Array, x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, groups: int
) -> Array:
    dtype = np.result_type(g, x)
    out = np.zeros((g.shape[1], x.shape[1] // groups, *kernel), dtype)
    total, upstream = _grouped(out, groups), _grouped(_batch_last(g, dtype), groups)
    for band, windows in _bands(_padded(x, padding, dtype), out, stride, dilation):
        total += (_im2col(windows, groups) @ upstream[:, :, band].mT).mT
    return out


def _as_channels(x: Numeric) -> Numeric:
    """The images of all examples side by side, so that each example can be a group of its own."""
    size, n, c, h, w = x.shape
    return x.swapaxes(0, 1).reshape(n, size * c, h, w)


def _filter_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, count: int, /, **how: Any
) -> Numeric:
    x, w = inputs
    if not mapped[1] or not count:  # without examples, any one filter gives the shape
        (x,), w = broadcast_batch([x], mapped[:1], count), w.sum(0) if mapped[1] else w
        return merging_batch_axes(lambda x: op(x, w, **how), [x], [True], count)
    x, w = broadcast_batch(inputs, mapped, count)
    how["groups"] *= count
    out = op(_as_channels(x), w.reshape(count * w.shape[1], *w.shape[2:]), **how)
    return out.reshape(len(out), count, -1, *out.shape[2:]).swapaxes(0, 1)


def _weight_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, groups: int, **how: Any
) -> Numeric:
    inputs = broadcast_batch(inputs, mapped, size)
    if not size:
        return op(*(x.sum(0) for x in inputs), groups=groups, **how)[None][:0]
    out = op(*map(_as_channels, inputs), groups=size * groups, **how)
    return out.reshape(size, -1, *out.shape[1:])


conv2d: Op = Primitive(
    "conv2d",
    quiet(_conv2d),
    lambda g, out, x, w, **how: conv2d_input(g, w, size=x.shape[2:], **how),
    lambda g, out, x, w, **how: conv2d_weight(g, x, kernel=w.shape[2:], **how),
    batch=_filter_batch,
)
# The gradient for the images, of the given `size`. As a layer, it is the transposed convolution.
conv2d_input: Op = Primitive(
    "conv2d_input",
    quiet(_conv2d_input),
    lambda g, out, y, w, size, **how: conv2d(g, w, **how),
    lambda g, out, y, w, size, **how: conv2d_weight(y, g, kernel=w.shape[2:], **how),
    batch=_filter_batch,
)
conv2d_weight: Op = Primitive(
    "conv2d_weight",
    quiet(_conv2d_weight),
    lambda g, out, y, x, kernel, **how: conv2d(x, g, **how),
    lambda g, out, y, x, kernel, **how: conv2d_input(y, g, size=x.shape[2:], **how),
    batch=_weight_batch,
)


# Max-pooling: a loop over the places of the kernel, each for all windows at once.


def _kernel_slices(
    length: int, kernel: int, stride: int, padding: int
) -> Iterator[tuple[slice, slice]]:
    """For each place of the kernel on one axis: the windows that meet a pixel there, and those."""
    count = window_count(length, kernel, stride, padding)
    for offset in range(-padding, kernel - padding):
        first, end = max(0, -(offset // stride)), min(count, -((offset - length) // stride))
        if first < end:
            yield slice(first, end), slice(first * stride + offset, end * stride + offset, stride)


def _kernel_positions(
    x: Array, kernel: Pair, stride: Pair, padding: Pair
) -> Iterator[tuple[Place, Place]]:
    """`_kernel_slices` for both axes, in reading order. The padding is skipped."""
    for rows, columns in product(*map(_kernel_slices, x.shape[1:3], kernel, stride, padding)):
        yield (slice(None), rows[0], columns[0]), (slice(None), rows[1], columns[1])


def _maxima(x: Array, kernel: Pair, stride: Pair, padding: Pair) -> Array:
    size = map(window_count, x.shape[1:3], kernel, stride, padding)
    out = np.full((len(x), *size, x.shape[3]), -np.inf, x.dtype)
    for windows, pixels in _kernel_positions(x, kernel, stride, padding):
        np.maximum(out[windows], x[pixels], out=out[windows])
    return out


def _winners(x: Array, **how: Pair) -> Iterator[tuple[Place, Place, Array]]:
    """`_kernel_positions`, each with the mask of windows whose first maximum or NaN is there."""
    x = as_inexact(x)
    x = _batch_last(x, x.dtype)
    maxima = _maxima(x, **how)
    has_nan, undecided = np.isnan(maxima).any(), np.ones(maxima.shape, bool)
    for windows, pixels in _kernel_positions(x, **how):
        won = x[pixels] == maxima[windows]
        if has_nan:
            won |= np.isnan(x[pixels])
        won &= undecided[windows]
        undecided[windows] ^= won
        yield windows, pixels, won


def _max_pool2d(x: Array, **how: Pair) -> Array:
    x = as_inexact(x)
    return _batch_first(_maxima(_batch_last(x, x.dtype), **how))


def _max_unpool2d(g: Array, x: Array, **how: Pair) -> Array:
    g = _batch_last(g, g.dtype)
    out, _ = _padded_zeros(x.shape, (0, 0), g.dtype)
    overlap = any(k > s for k, s in zip(how["kernel"], how["stride"], strict=True))
    for windows, pixels, won in _winners(x, **how):
        share = gate(g[windows], won)
        out[pixels] = out[pixels] + share if overlap else share
    return _batch_first(out)


def _max_pick2d(v: Array, x: Array, kernel: Pair, stride: Pair, padding: Pair) -> Array:
    size = map(window_count, x.shape[2:], kernel, stride, padding)
    out, _ = _padded_zeros((*x.shape[:2], *size), (0, 0), v.dtype)
    v = _batch_last(v, v.dtype)
    for windows, pixels, won in _winners(x, kernel=kernel, stride=stride, padding=padding):
        out[windows] += gate(v[pixels], won)
    return _batch_first(out)


max_pool2d = Primitive(
    "max_pool2d",
    _max_pool2d,
    lambda g, out, x, **how: max_unpool2d(g, x, **how),
    batch=merging_batch_axes,
)
# Sends each entry of the first input to the first maximum of its window of x.
max_unpool2d: Op = Primitive(
    "max_unpool2d",
    quiet(_max_unpool2d),
    lambda g, out, y, x, **how: max_pick2d(g, x, **how),
    None,
    batch=merging_batch_axes,
)
# Reads the first input at the first maximum of each window of x.
max_pick2d: Op = Primitive(
    "max_pick2d",
    _max_pick2d,
    lambda g, out, v, x, **how: max_unpool2d(g, x, **how),
    None,
    batch=merging_batch_axes,
)
