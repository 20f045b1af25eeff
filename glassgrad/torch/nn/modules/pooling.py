"""Pooling layers."""

# mypy: disable-error-code="misc, override"

from collections.abc import Sequence

import nn
from glassgrad.torch._adapters import refuse_options
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import FunctionModule, Module
from nn.functional.windows import Size

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "MaxPool1d", "MaxPool2d",
    "MaxPool3d", "MaxUnpool2d",
]  # fmt: skip


class _MaxPoolNd(FunctionModule):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self._keep(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            dilation=dilation,
            return_indices=return_indices,
            ceil_mode=ceil_mode,
        )

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        names = "kernel_size", "stride", "padding", "dilation", "ceil_mode"
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class _AvgPoolNd(FunctionModule):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        refuse_options(type(self).__name__, divisor_override=divisor_override is not None)
        self._keep(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
        )

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _AdaptiveMaxPoolNd(FunctionModule):
    def __init__(self, output_size: Size, return_indices: bool = False) -> None:
        self._keep(output_size=output_size, return_indices=return_indices)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"output_size={self.output_size}"


class MaxPool1d(_MaxPoolNd, nn.MaxPool1d):
    """`functional.max_pool1d` as a module."""

    _function = F.max_pool1d


class MaxPool2d(_MaxPoolNd, nn.MaxPool2d):
    """`functional.max_pool2d` as a module."""

    _function = F.max_pool2d


class MaxPool3d(_MaxPoolNd):
    """`functional.max_pool3d` as a module."""

    _function = F.max_pool3d


class AvgPool1d(_AvgPoolNd, nn.AvgPool1d):
    """`functional.avg_pool1d` as a module."""

    _function = F.avg_pool1d


class AvgPool2d(_AvgPoolNd, nn.AvgPool2d):
    """`functional.avg_pool2d` as a module."""

    _function = F.avg_pool2d


class AvgPool3d(_AvgPoolNd):
    """`functional.avg_pool3d` as a module."""

    _function = F.avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """`functional.adaptive_max_pool1d` as a module."""

    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """`functional.adaptive_max_pool2d` as a module."""

    _function = F.adaptive_max_pool2d


class AdaptiveAvgPool1d(nn.AdaptiveAvgPool1d, Module):
    """`nn.AdaptiveAvgPool1d`."""


class AdaptiveAvgPool2d(nn.AdaptiveAvgPool2d, Module):
    """`nn.AdaptiveAvgPool2d`."""


class AdaptiveAvgPool3d(FunctionModule):
    """`functional.adaptive_avg_pool3d` as a module."""

    _function = F.adaptive_avg_pool3d

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        self._keep(output_size=output_size)


class MaxUnpool2d(FunctionModule):
    """`functional.max_unpool2d` as a module."""

    _function = F.max_unpool2d

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        self._keep(kernel_size=kernel_size, stride=stride, padding=padding)
