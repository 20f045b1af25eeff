"""Convolutions and pools that `nn` lacks, each rearranged into its 1-d or 2-d function."""

# mypy: no-warn-return-any

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

import autograd
from autograd import Tensor
from glassgrad.torch._adapters import refuse_options
from nn import functional as F
from nn.functional.common import folded, shape_error
from nn.functional.windows import Size, check_padding, per_axis

__all__ = [
    "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "avg_pool1d", "avg_pool2d",
    "avg_pool3d", "conv3d", "conv_transpose1d", "fold", "max_pool1d", "max_pool2d", "max_pool3d",
    "max_unpool2d",
]  # fmt: skip

Pooled = Tensor | tuple[Tensor, Tensor]


def _require_rank(name: str, x: Tensor, rank: int) -> None:
    if x.ndim not in (rank + 1, rank + 2):
        raise shape_error(name, f"(batch, channels) and {rank} more axes", x)


@folded
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """A convolution of volumes: `conv2d`, with each window of frames as further channels."""
    _require_rank("conv3d", input, 3)
    stride, dilation = per_axis("stride", stride, 3), per_axis("dilation", dilation, 3)
    padding, span = check_padding(padding, stride), dilation[0] * (weight.shape[2] - 1) + 1
    total = {"valid": 0, "same": span - 1}[padding] if isinstance(padding, str) else 2 * padding[0]
    x = F.pad(input, (0, 0, 0, 0, total // 2, total - total // 2))
    x = x.unfold(-3, span, stride[0])[..., :: dilation[0]].moveaxis((-4, -1), (-5, -3))
    out = F.conv2d(
        x.reshape(-1, x.shape[-4] * x.shape[-3], *x.shape[-2:]),
        weight.reshape(len(weight), -1, *weight.shape[3:]),
        bias,
        stride[1:],
        padding if isinstance(padding, str) else padding[1:],
        dilation[1:],
        groups,
    )
    return out.reshape(*x.shape[:-4], *out.shape[1:]).swapaxes(-4, -3).copy()


@folded
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """`conv_transpose2d` of sequences."""
    _require_rank("conv_transpose1d", input, 1)
    out = F.conv_transpose2d(
        input[..., None, :],
        weight[..., None, :],
        bias,
        (1, *per_axis("stride", stride, 1)),
        (0, *per_axis("padding", padding, 1, least=0)),
        (0, *per_axis("output_padding", output_padding, 1, least=0)),
        groups,
        (1, *per_axis("dilation", dilation, 1)),
    )
    return out[..., 0, :]


def _maxima(x: Tensor, windows: Sequence[NDArray[np.intp]], return_indices: bool) -> Pooled:
    """The largest entry of each window, and its position among the pooled axes, flattened.

    `windows` has a matrix for each pooled axis, with the positions of a window in each row.
    """
    rank, positions = len(windows), np.zeros((), np.intp)
    for axis, (rows, length) in enumerate(zip(windows, x.shape[-len(windows) :], strict=True)):
        shape = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = rows.shape
        positions = positions * length + rows.reshape(shape)
    positions = positions.reshape(*positions.shape[:rank], -1)
    entries = x.reshape(*x.shape[:-rank], -1)[..., positions]
    best = entries.argmax(-1, keepdims=True)
    values = autograd.take_along_axis(entries, best, -1)[..., 0]
    if not return_indices:
        return values
    every = np.broadcast_to(positions, entries.shape)
    return values, autograd.take_along_axis(every, best, -1)[..., 0].astype(np.int64)


def _max_pool(
    rank: int,
    x: Tensor,
    kernel: Size,
    stride: Size | None,
    padding: Size,
    dilation: Size,
    ceil_mode: bool,
    return_indices: bool,
) -> Pooled:
    stride = kernel if stride is None or stride in ((), []) else stride
    if rank < 3 and not return_indices and max(per_axis("dilation", dilation, rank)) == 1:
        pool = F.max_pool1d if rank == 1 else F.max_pool2d
        return pool(x, kernel, stride, padding, ceil_mode=ceil_mode)
    _require_rank(f"max_pool{rank}d", x, rank)
    sizes = {"kernel_size": kernel, "stride": stride, "dilation": dilation}
    settings = [per_axis(name, size, rank) for name, size in sizes.items()]
    margins, windows = per_axis("padding", padding, rank, least=0), []
    for n, p, k, s, d in zip(x.shape[-rank:], margins, *settings, strict=True):
        room = n + 2 * p - d * (k - 1) - 1
        count = min(-(-room // s), (n + p - 1) // s) + 1 if ceil_mode else room // s + 1
        rows = np.arange(count)[:, None] * s + np.arange(k) * d - p
        inside = (rows >= 0) & (rows < n)
        if count < 1 or 2 * p > k or not inside.any(1).all():
            raise shape_error(f"max_pool{rank}d", "with room for its kernel and padding", x)
        # A position in the padding repeats the window's first one, which leaves its maximum alone.
        windows.append(np.where(inside, rows, np.where(inside, rows, n).min(1, keepdims=True)))
    return _maxima(x, windows, return_indices)


def max_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Pooled:
    """The largest entry of each window of a sequence."""
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Pooled:
    """The largest entry of each window of an image."""
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Pooled:
    """The largest entry of each window of a volume."""
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def _adaptive_max_pool(rank: int, x: Tensor, size: Size, return_indices: bool) -> Pooled:
    _require_rank(f"adaptive_max_pool{rank}d", x, rank)
    windows = []
    for n, count in zip(x.shape[-rank:], _output_size(x, size, rank), strict=True):
        bins = np.arange(count)[:, None]
        first, last = bins * n // count, ((bins + 1) * n - 1) // count
        windows.append(np.minimum(first + np.arange((last - first).max() + 1), last))
    return _maxima(x, windows, return_indices)


def _output_size(x: Tensor, size: int | Sequence[int | None], rank: int) -> tuple[int, ...]:
    if isinstance(size, Sequence) and len(size) == rank:
        size = [n if want is None else want for want, n in zip(size, x.shape[-rank:], strict=True)]
    return per_axis("output_size", size, rank)


@folded
def adaptive_max_pool1d(input: Tensor, output_size: Size, return_indices: bool = False) -> Pooled:
    """Maxima over as many windows as give the length `output_size`."""
    return _adaptive_max_pool(1, input, output_size, return_indices)


@folded
def adaptive_max_pool2d(input: Tensor, output_size: Size, return_indices: bool = False) -> Pooled:
    """Maxima over as many windows as give `output_size`."""
    return _adaptive_max_pool(2, input, output_size, return_indices)


@folded
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Images of zeros, with each entry of `input` at its place in `indices`."""
    if output_size is None:
        kernel = per_axis("kernel_size", kernel_size, 2)
        steps = kernel if stride is None else per_axis("stride", stride, 2)
        axes = zip(input.shape[-2:], kernel, steps, per_axis("padding", padding, 2, 0), strict=True)
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in axes]
    size, values = tuple(output_size)[-2:], input.reshape(-1, math.prod(input.shape[-2:]))
    zeros = values.new_zeros((len(values), math.prod(size)))
    return zeros.scatter(1, indices.reshape(values.shape), values).reshape(*input.shape[:-2], *size)


def avg_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of a sequence."""
    window = kernel_size, stride, padding
    return F.avg_pool1d(input, *window, ceil_mode=ceil_mode, count_include_pad=count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of an image."""
    refuse_options("avg_pool2d", divisor_override=divisor_override is not None)
    window = kernel_size, stride, padding
    return F.avg_pool2d(input, *window, ceil_mode=ceil_mode, count_include_pad=count_include_pad)


def _axis_by_axis(x: Tensor, pool: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Pool the last three axes in turn. `pool` gets sequences, and the axis from -3 to -1."""
    _require_rank("a 3-d pool", x, 3)
    for axis in (-3, -2, -1):
        x = x.swapaxes(axis, -1)
        x = pool(x.reshape(-1, 1, x.shape[-1]), axis).reshape(*x.shape[:-1], -1).swapaxes(axis, -1)
    return x


@folded
def avg_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of a volume."""
    refuse_options("avg_pool3d", divisor_override=divisor_override is not None)
    k, p = per_axis("kernel_size", kernel_size, 3), per_axis("padding", padding, 3, least=0)
    s = k if stride is None else per_axis("stride", stride, 3)
    return _axis_by_axis(
        input, lambda x, i: avg_pool1d(x, k[i], s[i], p[i], ceil_mode, count_include_pad)
    )


@folded
def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """Means over as many windows as give `output_size`."""
    size = _output_size(input, output_size, 3)
    return _axis_by_axis(input, lambda x, i: F.adaptive_avg_pool1d(x, size[i]))


@folded
def fold(
    input: Tensor,
    output_size: Size,
    kernel_size: Size,
    dilation: Size = 1,
    padding: Size = 0,
    stride: Size = 1,
) -> Tensor:
    """Add the patches that `unfold` gives back into images of `output_size`."""
    size = per_axis("output_size", output_size, 2)
    pixels = np.arange(1, math.prod(size) + 1).reshape(1, *size)  # 0 stands for the padding
    places = F.unfold(pixels, kernel_size, dilation, padding, stride)
    if (
        input.ndim not in (2, 3)
        or input.shape[-2] % len(places)
        or input.shape[-1] != places.shape[1]
    ):
        raise shape_error("fold", f"(batch, channels · {len(places)}, {places.shape[1]})", input)
    patches = input.reshape(-1, *places.shape)
    images = patches.new_zeros((len(patches), pixels.size + 1)).at[:, places].add(patches)
    return images[:, 1:].reshape(*input.shape[:-2], -1, *size).copy()
