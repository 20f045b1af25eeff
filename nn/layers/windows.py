"""Convolution and pooling layers."""

# mypy: no-warn-return-any

import math
from typing import ClassVar

from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor
from nn import functional as F
from nn.functional.common import positive
from nn.functional.windows import Size, check_padding, per_axis
from nn.layers.dense import draw_parameters
from nn.module import Module

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AvgPool1d", "AvgPool2d", "Conv1d", "Conv2d",
    "ConvTranspose2d", "MaxPool1d", "MaxPool2d",
]  # fmt: skip

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _Convolution(Module):
    """The settings and parameters that all convolutions have.

    Args:
        in_channels: the channels of the input.
        out_channels: the channels of the output, one for each filter.
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next.
        padding: the number of zeros added on each side.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
        bias: whether a learned number is added to each output channel.
        padding_mode: what fills the padding: "zeros", "reflect", "replicate" or "circular".
        dtype: the parameters' type of float. None is float32.
    """

    _rank: ClassVar[int]
    _transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.in_channels = positive("in_channels", in_channels)
        self.out_channels = positive("out_channels", out_channels)
        self.kernel_size = per_axis("kernel_size", kernel_size, self._rank)
        self.stride = per_axis("stride", stride, self._rank)
        self.padding = check_padding(padding, self.stride)
        if padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"padding_mode must be one of {', '.join(_PADDING_MODES)}, got {padding_mode!r}"
            )
        self.padding_mode = padding_mode
        self.dilation = per_axis("dilation", dilation, self._rank)
        self.groups = positive("groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{groups} groups must divide both the {in_channels} input channels "
                f"and the {out_channels} output channels"
            )
        a, b = (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        self.weight = self._new_parameter("weight", (a, b // groups, *self.kernel_size), dtype)
        self.bias = self._new_parameter("bias", (out_channels,), dtype) if bias else None
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        draw_parameters(self, math.prod(self.weight.shape[1:]))

    def _padded(self, x: ArrayLike) -> tuple[ArrayLike, Size | str]:
        """`x` with the border of `padding_mode`, and the padding with zeros that is still due."""
        if self.padding_mode == "zeros" or self.padding == "valid":
            return x, self.padding
        totals = [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=True)]
        totals = totals if isinstance(self.padding, str) else [2 * p for p in self.padding]
        widths = [width for n in reversed(totals) for width in (n // 2, n - n // 2)]
        return F.pad(x, widths, self.padding_mode), 0

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        usual = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        usual["padding_mode"] = "zeros"
        changed = [name for name in usual if getattr(self, name, zeros) != usual[name]]
        settings = [f"{k}={getattr(self, k)!r}" for k in ("kernel_size", "stride", *changed)]
        bias = ", bias=False" if self.bias is None else ""
        return f"{self.in_channels}, {self.out_channels}, {', '.join(settings)}{bias}"


class Conv1d(_Convolution):
    """Filters that slide along sequences of shape (batch, channels, length).

    Args:
        in_channels: the channels of the input.
        out_channels: the channels of the output, one for each filter.
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next.
        padding: the number of zeros added on each side, "valid" for none, or "same" to keep the
            size.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
        bias: whether a learned number is added to each output channel.
        padding_mode: what fills the padding: "zeros", "reflect", "replicate" or "circular".
        dtype: the parameters' type of float. None is float32.
    """

    _rank = 1

    def forward(self, x: ArrayLike) -> Tensor:
        """Convolve `x` with the filters."""
        x, padding = self._padded(x)
        window = self.stride, padding, self.dilation, self.groups
        return F.conv1d(x, self.weight, self.bias, *window)


class Conv2d(_Convolution):
    """Filters that slide over images of shape (batch, channels, height, width).

    Args:
        in_channels: the channels of the input.
        out_channels: the channels of the output, one for each filter.
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next.
        padding: the number of zeros added on each side, "valid" for none, or "same" to keep the
            size.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
        bias: whether a learned number is added to each output channel.
        padding_mode: what fills the padding: "zeros", "reflect", "replicate" or "circular".
        dtype: the parameters' type of float. None is float32.

    Attributes:
        weight: the learned filters, of shape (out_channels, in_channels / groups, height, width).
        bias: a learned number for each output channel, or None.

    >>> import numpy as np
    >>> Conv2d(1, 16, 3, stride=2, padding=1)(np.zeros((5, 1, 28, 28))).shape
    (5, 16, 14, 14)
    """

    _rank = 2

    def forward(self, x: ArrayLike) -> Tensor:
        """Convolve `x` with the filters."""
        x, padding = self._padded(x)
        window = self.stride, padding, self.dilation, self.groups
        return F.conv2d(x, self.weight, self.bias, *window)


class ConvTranspose2d(_Convolution):
    """A convolution run backwards: with a stride, it enlarges images.

    Args:
        in_channels: the channels of the input.
        out_channels: the channels of the output, one for each filter.
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: how far apart the input's pixels land.
        padding: the pixels cut off each side of the output.
        output_padding: the pixels added at the bottom and the right of the output.
        groups: the number of groups of channels. A filter sees only the inputs of its own group.
        bias: whether a learned number is added to each output channel.
        dilation: the distance between a window's entries. 1 leaves no gaps.
        dtype: the parameters' type of float. None is float32.

    >>> import numpy as np
    >>> ConvTranspose2d(16, 1, 4, stride=2, padding=1)(np.zeros((5, 16, 14, 14))).shape
    (5, 1, 28, 28)
    """

    _rank = 2
    _transposed = True
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        window = stride, per_axis("padding", padding, 2, least=0), dilation, groups
        super().__init__(
            in_channels, out_channels, kernel_size, *window, bias, device=device, dtype=dtype
        )
        self.output_padding = per_axis("output_padding", output_padding, 2, least=0)

    def forward(self, x: ArrayLike) -> Tensor:
        """Convolve `x` with the filters."""
        window = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return F.conv_transpose2d(x, self.weight, self.bias, *window)


class _Pool(Module):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        window = f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"
        return f"{window}, ceil_mode=True" if self.ceil_mode else window


class MaxPool1d(_Pool):
    """The largest entry of each window of a sequence. The stride defaults to the kernel size.

    Args:
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the width of a border of -inf.
        ceil_mode: whether a last window counts that reaches beyond the input.
    """

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        return F.max_pool1d(
            x, self.kernel_size, self.stride, self.padding, ceil_mode=self.ceil_mode
        )


class MaxPool2d(_Pool):
    """The largest entry of each window of an image.

    Args:
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the width of a border of -inf.
        ceil_mode: whether a last window counts that reaches beyond the input.

    >>> MaxPool2d(2)([[[[1.0, 2.0], [4.0, 3.0]]]]).tolist()
    [[[[4.0]]]]
    """

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        return F.max_pool2d(
            x, self.kernel_size, self.stride, self.padding, ceil_mode=self.ceil_mode
        )


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        *,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode=ceil_mode)
        self.count_include_pad = count_include_pad


class AvgPool1d(_AvgPool):
    """The mean of each window of a sequence. The stride defaults to the kernel size.

    Args:
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the number of zeros added on each side.
        ceil_mode: whether a last window counts that reaches beyond the input.
        count_include_pad: whether the zeros of the padding count in the mean.
    """

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool1d(
            x, *window, ceil_mode=self.ceil_mode, count_include_pad=self.count_include_pad
        )


class AvgPool2d(_AvgPool):
    """The mean of each window of an image. The stride defaults to the kernel size.

    Args:
        kernel_size: the size of a window: one number, or one for each axis that it slides along.
        stride: the step from one window to the next. None is the kernel size.
        padding: the number of zeros added on each side.
        ceil_mode: whether a last window counts that reaches beyond the input.
        count_include_pad: whether the zeros of the padding count in the mean.
    """

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool2d(
            x, *window, ceil_mode=self.ceil_mode, count_include_pad=self.count_include_pad
        )


class _AdaptivePool(Module):
    def __init__(self, output_size: Size) -> None:
        self.output_size = output_size

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"output_size={self.output_size}"


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages a sequence of any length down to `output_size` entries."""

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        return F.adaptive_avg_pool1d(x, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages an image of any size down to `output_size`; 1 gives the mean of each channel."""

    def forward(self, x: ArrayLike) -> Tensor:
        """Pool the windows of `x`."""
        return F.adaptive_avg_pool2d(x, self.output_size)
