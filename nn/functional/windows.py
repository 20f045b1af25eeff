"""Convolution and pooling, on (batch, channels, length) or (batch, channels, height, width).

The batch axis may be left out. A sequence is treated as an image of height 1.
"""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend, pad, stack
from nn.functional.common import cast_like, floats, folded, positive, shape_error

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d", "conv1d", "conv2d",
    "conv_transpose2d", "max_pool1d", "max_pool2d",
]  # fmt: skip

Size = int | Sequence[int]
Options = dict[str, tuple[int, ...]]  # the stride and the padding of a window op
AXES = {1: "length", 2: "height, width"}


def per_axis(name: str, size: object, rank: int, least: int = 1) -> tuple[int, ...]:
    """A setting that is one integer for all axes, or one for each."""
    sizes: Sequence[Any] = tuple(size) if isinstance(size, tuple | list) else (size,) * rank
    if len(sizes) != rank or not all(isinstance(n, int | np.integer) and n >= least for n in sizes):
        raise ValueError(
            f"{name} must be an integer of at least {least}, or a tuple of {rank}, got {size!r}"
        )
    return tuple(map(int, sizes))


def check_padding(padding: Size | str, stride: tuple[int, ...]) -> tuple[int, ...] | str:
    """A convolution's padding: "same", "valid", or a number for each axis."""
    if not isinstance(padding, str):
        return per_axis("padding", padding, len(stride), least=0)
    if padding not in ("same", "valid"):
        raise ValueError(f"padding must be 'same', 'valid' or a number, got {padding!r}")
    if padding == "same" and max(stride) > 1:
        raise ValueError(f"padding='same' needs a stride of 1, got {stride}")
    return padding


def _pair(sizes: Sequence[int], height: int) -> tuple[int, ...]:
    return (height, *sizes)[-2:]


def _images(name: str, x: Tensor, rank: int, channels: int | None = None) -> Tensor:
    """`x` with four axes."""
    if x.ndim not in (rank + 1, rank + 2) or channels not in (None, x.shape[-rank - 1]):
        raise shape_error(name, f"(batch, {channels or 'channels'}, {AXES[rank]})", x)
    if x.ndim == 4:
        return x
    batch = x.shape[: -rank - 1] or (1,)
    return x.reshape(*batch, x.shape[-rank - 1], *_pair(x.shape[-rank:], 1))


def _like(out: Tensor, x: Tensor, rank: int) -> Tensor:
    """Undo `_images`."""
    if x.ndim == 4:
        return out
    return out.reshape(*x.shape[: -rank - 1], out.shape[1], *out.shape[-rank:])


def _require_room(name: str, x: Tensor, spans: Sequence[int], padding: Sequence[int]) -> None:
    least = tuple(max(1, span - 2 * margin) for span, margin in zip(spans, padding, strict=True))
    if any(n < m for n, m in zip(x.shape[-len(least) :], least, strict=True)):
        raise shape_error(name, f"at least (..., {', '.join(map(str, least))}) for its kernel", x)


def _filters(name: str, weight: ArrayLike, rank: int, groups: int) -> Tensor:
    weight = floats(weight)
    if weight.ndim != rank + 2 or len(weight) % positive("groups", groups):
        raise ValueError(
            f"{name} needs a weight with {rank + 2} axes, of which the first divides into "
            f"{groups} group(s), but got shape {weight.shape}"
        )
    return weight


def _spans(kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
    return [d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True)]


def _biased(out: Tensor, bias: ArrayLike | None) -> Tensor:
    if bias is None:
        return out
    bias = cast_like(bias, out)
    if bias.shape != out.shape[1:2]:
        raise ValueError(f"the bias has shape {bias.shape}, for {out.shape[1]} output channels")
    return out + bias.reshape(-1, 1, 1)


def _convolve(
    rank: int,
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: Size,
    padding: Size | str,
    dilation: Size,
    groups: int,
) -> Tensor:
    weight = _filters(f"conv{rank}d", weight, rank, groups)
    outputs, inputs, kernel = len(weight), weight.shape[1] * groups, weight.shape[2:]
    name, x = f"Conv{rank}d({inputs}, {outputs})", cast_like(x, weight)
    images = _images(name, x, rank, inputs)
    stride, dilation = per_axis("stride", stride, rank), per_axis("dilation", dilation, rank)
    spans, padding = _spans(kernel, dilation), check_padding(padding, stride)
    named = {"valid": [0] * rank, "same": [span // 2 for span in spans]}
    margins = named[padding] if isinstance(padding, str) else padding
    _require_room(name, x, spans, margins)
    return _like(
        _conv2d(
            images,
            weight.reshape(*weight.shape[:2], *_pair(kernel, 1)),
            bias,
            padding == "same",
            stride=_pair(stride, 1),
            padding=_pair(margins, 0),
            dilation=_pair(dilation, 1),
            groups=groups,
        ),
        x,
        rank,
    )


@extend.on_kernels("conv2d")
def _conv2d(
    x: Tensor, weight: Tensor, bias: ArrayLike | None, keeps_size: bool, **how: Size
) -> Tensor:
    out = extend.conv2d(x, weight, **how)
    if keeps_size and out.shape[2:] != x.shape[2:]:
        # An even kernel needs one zero less in front, which is to drop the first window.
        out = out[:, :, -x.shape[2] :, -x.shape[3] :]
    return _biased(out, bias)


@folded
def conv1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters of shape (outputs, inputs / groups, length) along a sequence, unflipped.

    Args:
        input: sequences of shape (batch, channels, length).
        weight: the filters.
        bias: a number to add to each output channel, or None.
        stride: the step from one window to the next.
        padding: the number of zeros added on each side, "valid" for none, or "same" to keep the
            size.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.

    >>> conv1d([[1.0, 4.0, 9.0, 16.0]], [[[-1.0, 1.0]]])
    Tensor([[3., 5., 7.]])
    """
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@folded
def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters of shape (outputs, inputs / groups, height, width) over images, unflipped.

    Args:
        input: images of shape (batch, channels, height, width).
        weight: the filters.
        bias: a number to add to each output channel, or None.
        stride: the step from one window to the next.
        padding: the number of zeros added on each side, "valid" for none, or "same" to keep the
            size.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


@folded
def conv_transpose2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """Each pixel stamps filters of shape (inputs, outputs / groups, height, width) on the output.

    This is the gradient of `conv2d` for its input. With a stride, several sizes of that input are
    possible, and `output_padding` chooses among them.

    Args:
        input: images of shape (batch, channels, height, width).
        weight: the filters.
        bias: a number to add to each output channel, or None.
        stride: how far apart the input's pixels land.
        padding: the pixels cut off each side of the output.
        output_padding: the pixels added at the bottom and the right of the output.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
        dilation: the distance between a window's entries. 1 leaves no gaps.
    """
    weight = _filters("conv_transpose2d", weight, 2, groups)
    name, x = (
        f"ConvTranspose2d({len(weight)}, {weight.shape[1] * groups})",
        cast_like(input, weight),
    )
    images = _images(name, x, 2, len(weight))
    stride, dilation = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
    padding = per_axis("padding", padding, 2, least=0)
    extra = per_axis("output_padding", output_padding, 2, least=0)
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise ValueError(f"output_padding must be below the stride or the dilation, got {extra}")
    axes = zip(
        x.shape[-2:], stride, padding, _spans(weight.shape[2:], dilation), extra, strict=True
    )
    size = tuple((n - 1) * s - 2 * p + span + e for n, s, p, span, e in axes)
    if min(*size, *x.shape[-2:]) < 1:
        raise ValueError(f"{name} would turn an input of shape {x.shape} into the size {size}")
    # Where the extra size makes room for further windows, they get pixels of 0.
    further = [(0, e // s) for e, s in zip(extra, stride, strict=True)]
    if further != [(0, 0), (0, 0)]:
        images = pad(images, [(0, 0), (0, 0), *further])
    how = {"size": size, "stride": stride, "padding": padding, "dilation": dilation}
    return _like(_conv_transpose2d(images, weight, bias, groups=groups, **how), x, 2)


@extend.on_kernels("conv_transpose2d")
def _conv_transpose2d(x: Tensor, weight: Tensor, bias: ArrayLike | None, **how: Size) -> Tensor:
    return _biased(extend.conv2d_input(x, weight, **how), bias)


def _pooling(
    name: str,
    rank: int,
    x: Tensor,
    ceil_mode: bool,
    kernel: Size,
    stride: Size | None,
    padding: Size,
) -> tuple[Tensor, tuple[int, ...], Options]:
    """The checked images, the kernel, and the other options of a window op."""
    images, kernel = _images(name, x, rank), per_axis("kernel_size", kernel, rank)
    stride = kernel if stride is None else per_axis("stride", stride, rank)
    padding = per_axis("padding", padding, rank, least=0)
    if any(2 * p > k for p, k in zip(padding, kernel, strict=True)):
        raise ValueError(f"{name}: the padding {padding} exceeds half of the kernel {kernel}")
    spans = [k - (s - 1) * bool(ceil_mode) for k, s in zip(kernel, stride, strict=True)]
    _require_room(name, x, spans, padding)
    return images, _pair(kernel, 1), {"stride": _pair(stride, 1), "padding": _pair(padding, 0)}


def _overhang(images: Tensor, kernel: Sequence[int], how: Options) -> list[tuple[int, int]]:
    """For `ceil_mode`, the border that completes a last window which starts inside the input."""
    widths = [(0, 0), (0, 0)]
    for n, k, s, p in zip(images.shape[2:], kernel, how["stride"], how["padding"], strict=True):
        extra = -(n + 2 * p - k) % s
        widths.append((0, extra if p + extra < k else 0))
    return widths


def _max_pool(
    rank: int, x: Tensor, ceil_mode: bool, kernel: Size, stride: Size | None, padding: Size
) -> Tensor:
    images, kernel, how = _pooling(f"MaxPool{rank}d", rank, x, ceil_mode, kernel, stride, padding)
    if ceil_mode:
        images = pad(images, _overhang(images, kernel, how), constant_values=-np.inf)
    return _like(_max_pool2d(images, kernel=kernel, **how), x, rank)


@extend.on_kernels("max_pool2d")
def _max_pool2d(x: Tensor, **how: Size) -> Tensor:
    return extend.max_pool2d(x, **how)


def _avg_pool(
    rank: int,
    x: Tensor,
    ceil_mode: bool,
    count_include_pad: bool,
    kernel: Size,
    stride: Size | None,
    padding: Size,
) -> Tensor:
    images, kernel, how = _pooling(f"AvgPool{rank}d", rank, x, ceil_mode, kernel, stride, padding)
    channels, how["dilation"] = images.shape[1], (1, 1)
    even = np.full((channels, 1, *kernel), 1 / math.prod(kernel), x.dtype)
    widths = _overhang(images, kernel, how) if ceil_mode else [(0, 0)] * 4
    padded = pad(images, widths) if ceil_mode else images
    out = _conv2d(padded, extend.constant(even), None, False, groups=channels, **how)
    if ceil_mode or (any(how["padding"]) and not count_include_pad):
        inside = np.ones((1, 1, *images.shape[2:]), x.dtype)
        margins = [(p, p) for p in (0, 0, *how.pop("padding"))]
        counted = np.pad(np.pad(inside, margins, constant_values=count_include_pad), widths)
        out = out / extend.conv2d(counted, even[:1], groups=1, padding=(0, 0), **how)
    return _like(out, x, rank)


def max_pool1d(
    input: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest entry of each window; the first of equals gets the gradient.

    Args:
        input: sequences of shape (batch, channels, length).
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the width of a border of -inf.
        ceil_mode: whether a last window counts that reaches beyond the input.
    """
    return _max_pool(1, floats(input), ceil_mode, kernel_size, stride, padding)


def max_pool2d(
    input: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest entry of each window; the first of equals gets the gradient.

    Args:
        input: images of shape (batch, channels, height, width).
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the width of a border of -inf.
        ceil_mode: whether a last window counts that reaches beyond the input.
    """
    return _max_pool(2, floats(input), ceil_mode, kernel_size, stride, padding)


@folded
def avg_pool1d(
    input: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window.

    Args:
        input: sequences of shape (batch, channels, length).
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the number of zeros added on each side.
        ceil_mode: whether a last window counts that reaches beyond the input.
        count_include_pad: whether the zeros of the padding count in the mean.
    """
    return _avg_pool(1, floats(input), ceil_mode, count_include_pad, kernel_size, stride, padding)


@folded
def avg_pool2d(
    input: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window.

    Args:
        input: images of shape (batch, channels, height, width).
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the number of zeros added on each side.
        ceil_mode: whether a last window counts that reaches beyond the input.
        count_include_pad: whether the zeros of the padding count in the mean.
    """
    return _avg_pool(2, floats(input), ceil_mode, count_include_pad, kernel_size, stride, padding)


def _adaptive_avg_pool(rank: int, x: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    name = f"AdaptiveAvgPool{rank}d"
    _images(name, x, rank)
    _require_room(name, x, [1] * rank, [0] * rank)
    if isinstance(output_size, tuple | list) and len(output_size) == rank:
        lengths = zip(output_size, x.shape[-rank:], strict=True)
        output_size = [have if want is None else want for want, have in lengths]
    for axis, count in enumerate(per_axis("output_size", output_size, rank), x.ndim - rank):
        before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if length % count == 0:
            x = x.reshape(*before, count, length // count, *after).mean(axis + 1)
        else:  # the bins overlap
            ends = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
            x = stack([x[*[slice(None)] * axis, a:b].mean(axis) for a, b in ends], axis)
    return x


@folded
def adaptive_avg_pool1d(input: ArrayLike, output_size: Size) -> Tensor:
    """Means over as many windows as give the length `output_size`.

    Args:
        input: sequences of shape (batch, channels, length).
        output_size: the size of the result: one number, or one for each axis that is pooled.
    """
    return _adaptive_avg_pool(1, floats(input), output_size)


@folded
def adaptive_avg_pool2d(input: ArrayLike, output_size: int | Sequence[int | None]) -> Tensor:
    """Means over as many windows as give `output_size`, in which None keeps an axis as it is.

    Args:
        input: images of shape (batch, channels, height, width).
        output_size: the size of the result: one number, or one for each axis that is pooled.
    """
    return _adaptive_avg_pool(2, floats(input), output_size)
