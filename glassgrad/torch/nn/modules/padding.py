"""Layers that add a border or resample."""

# mypy: disable-error-code="misc, override"

from collections.abc import Sequence
from typing import ClassVar

import nn
from autograd import Tensor
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import Module
from nn.functional.windows import Size

__all__ = [
    "ConstantPad1d", "ConstantPad2d", "PixelShuffle", "PixelUnshuffle", "ReflectionPad1d",
    "ReflectionPad2d", "ReplicationPad1d", "ReplicationPad2d", "Upsample", "UpsamplingBilinear2d",
    "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad2d",
]  # fmt: skip


class _PadNd(Module):
    _rank: ClassVar[int]
    _mode: ClassVar[str] = "constant"
    value: float | None = None

    def __init__(self, padding: Size) -> None:
        widths = padding if isinstance(padding, Sequence) else [padding] * 2 * self._rank
        self.padding = tuple(widths)

    def forward(self, input: Tensor) -> Tensor:
        """The output for `input`."""
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: Size, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"padding={self.padding}, value={self.value}"


class ConstantPad1d(_ConstantPadNd):
    """A border of `value` around sequences."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """A border of `value` around images."""

    _rank = 2


class ZeroPad1d(_PadNd):
    """A border of zeros around sequences."""

    _rank = 1


class ZeroPad2d(_PadNd):
    """A border of zeros around images."""

    _rank = 2


class ReflectionPad1d(_PadNd):
    """A mirrored border around sequences."""

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """A mirrored border around images."""

    _rank, _mode = 2, "reflect"


class ReplicationPad1d(_PadNd):
    """A border that repeats the edge around sequences."""

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """A border that repeats the edge around images."""

    _rank, _mode = 2, "replicate"


class PixelShuffle(nn.PixelShuffle, Module):
    """`nn.PixelShuffle`."""


class PixelUnshuffle(nn.PixelUnshuffle, Module):
    """`nn.PixelUnshuffle`."""


class Upsample(nn.Upsample, Module):
    """`nn.Upsample`."""

    def __init__(
        self,
        size: Size | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        factor = float(scale_factor) if isinstance(scale_factor, int) else scale_factor
        super().__init__(size, factor, mode, align_corners)
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        """The output for `input`."""
        settings = self.size, self.scale_factor, self.mode, self.align_corners
        return F.interpolate(input, *settings, self.recompute_scale_factor)


class UpsamplingNearest2d(Upsample):
    """`Upsample` in the mode "nearest"."""

    def __init__(self, size: Size | None = None, scale_factor: float | None = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    """`Upsample` in the mode "bilinear", with aligned corners."""

    def __init__(self, size: Size | None = None, scale_factor: float | None = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
