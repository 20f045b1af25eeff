"""Convolutions."""

# mypy: disable-error-code="misc, override"

from collections.abc import Callable, Sequence

from numpy.typing import DTypeLike

import nn
from autograd import Tensor
from glassgrad.torch._adapters import refuse_options
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import FunctionModule, Module
from nn.functional.windows import Size, per_axis
from nn.layers.windows import _Convolution

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "Fold", "LazyConv1d",
    "LazyConv2d", "Unfold",
]  # fmt: skip


class _ConvNd(_Convolution, Module):
    """The base of all convolutions."""

    @property
    def transposed(self) -> bool:
        """Whether it is a transposed convolution."""
        return self._transposed

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The layer's convolution with another weight and bias, for subclasses such as LoRA's."""
        convolve: Callable[..., Tensor] = (F.conv1d, F.conv2d, F.conv3d)[self._rank - 1]
        x, padding = self._padded(input)
        return convolve(x, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        """Convolve `input` with the filters."""
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_ConvNd, nn.Conv1d):
    """`nn.Conv1d`."""


class Conv2d(_ConvNd, nn.Conv2d):
    """`nn.Conv2d`."""


class Conv3d(_ConvNd):
    """`Conv2d` for volumes of shape (batch, channels, depth, height, width)."""

    _rank = 3


class LazyConv1d(nn.LazyConv2d, Conv1d):
    """`Conv1d` without `in_channels`, which the first call supplies."""

    _plain, _axis = Conv1d, -2  # type: ignore[assignment]


class LazyConv2d(nn.LazyConv2d, Conv2d):
    """`nn.LazyConv2d`."""


class _ConvTransposeNd(_ConvNd):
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
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        refuse_options(type(self).__name__, padding_mode=padding_mode != "zeros")
        window = stride, per_axis("padding", padding, self._rank, least=0), dilation, groups
        _Convolution.__init__(
            self, in_channels, out_channels, kernel_size, *window, bias, "zeros", device, dtype
        )
        self.output_padding = per_axis("output_padding", output_padding, self._rank, least=0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Convolve `input` and `output_size` with the filters."""
        extra = self.output_padding
        if output_size is not None:
            sizes = input.shape[-self._rank :], output_size[-self._rank :]
            axes = zip(
                *sizes, self.stride, self.padding, self.dilation, self.kernel_size, strict=True
            )
            extra = tuple(m - ((n - 1) * s - 2 * p + d * (k - 1) + 1) for n, m, s, p, d, k in axes)
        convolve = F.conv_transpose1d if self._rank == 1 else F.conv_transpose2d
        window = self.stride, self.padding, extra, self.groups, self.dilation
        return convolve(input, self.weight, self.bias, *window)


class ConvTranspose1d(_ConvTransposeNd):
    """`ConvTranspose2d` for sequences."""

    _rank = 1


class ConvTranspose2d(_ConvTransposeNd, nn.ConvTranspose2d):
    """`nn.ConvTranspose2d`. A call may also name its `output_size`."""


class Unfold(FunctionModule):
    """`functional.unfold` as a module."""

    _function = F.unfold

    def __init__(
        self, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1
    ) -> None:
        self._keep(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)


class Fold(FunctionModule):
    """`functional.fold` as a module."""

    _function = F.fold

    def __init__(
        self,
        output_size: Size,
        kernel_size: Size,
        dilation: Size = 1,
        padding: Size = 0,
        stride: Size = 1,
    ) -> None:
        self._keep(
            output_size=output_size,
            kernel_size=kernel_size,
            dilation=dilation,
            padding=padding,
            stride=stride,
        )
