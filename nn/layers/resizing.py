"""Layers that make sequences and images larger or smaller."""

from collections.abc import Sequence
from typing import ClassVar

from numpy.typing import ArrayLike

from autograd import Tensor
from nn import functional as F
from nn.functional.windows import Size
from nn.module import Module

__all__ = ["PixelShuffle", "PixelUnshuffle", "ReflectionPad2d", "Upsample", "ZeroPad2d"]


class Upsample(Module):
    """Resizes sequences, images or volumes, to a `size` or by a `scale_factor`.

    Args:
        size: the new length of each axis after the channels, or one for all.
        scale_factor: what those lengths are multiplied by, in place of `size`.
        mode: "nearest", "nearest-exact", "area", or by the number of axes "linear", "bilinear",
            "bicubic" or "trilinear".
        align_corners: whether the linear and cubic modes keep the corner pixels' values. Otherwise
            the outer edges of the pixels stay in place.
    """

    def __init__(
        self,
        size: Size | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.interpolate(x, self.size, self.scale_factor, self.mode, self.align_corners)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        target = f"scale_factor={self.scale_factor}" if self.size is None else f"size={self.size}"
        return f"{target}, mode={self.mode!r}"


class PixelShuffle(Module):
    """Enlarges images by `upscale_factor`, with the new pixels taken from the channels."""

    def __init__(self, upscale_factor: int) -> None:
        self.upscale_factor = upscale_factor

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.pixel_shuffle(x, self.upscale_factor)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"upscale_factor={self.upscale_factor}"


class PixelUnshuffle(Module):
    """Undoes `PixelShuffle`: shrinks images by `downscale_factor`, into more channels."""

    def __init__(self, downscale_factor: int) -> None:
        self.downscale_factor = downscale_factor

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.pixel_unshuffle(x, self.downscale_factor)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"downscale_factor={self.downscale_factor}"


class _Pad2d(Module):
    _mode: ClassVar[str]

    def __init__(self, padding: Size) -> None:
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * 4

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        return F.pad(x, self.padding, self._mode)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """A border of zeros around images.

    Args:
        padding: one width, or (left, right, top, bottom).
    """

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """A mirrored border around images.

    Args:
        padding: one width, or (left, right, top, bottom).
    """

    _mode = "reflect"
