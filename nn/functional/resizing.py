"""Making sequences and images larger or smaller: by a border, by interpolation, or as patches."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

import autograd
from autograd import Tensor, extend
from nn.functional.common import exact_fill, floats, folded, positive, shape_error, untracked
from nn.functional.windows import Size, adaptive_avg_pool1d, adaptive_avg_pool2d, per_axis

__all__ = ["interpolate", "pad", "pixel_shuffle", "pixel_unshuffle", "unfold"]

_BORDERS = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
# How many axes each mode works on, after the batch and the channels.
_RANKS = {
    **dict.fromkeys(["nearest", "nearest-exact"], (1, 2, 3)),
    **{"linear": (1,), "bilinear": (2,), "trilinear": (3,), "bicubic": (2,), "area": (1, 2)},
}


@folded
def pad(
    input: ArrayLike, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """`input` with a border.

    Args:
        input: a Tensor, an array or a list.
        pad: the widths before and after each axis, last axis first. A negative one cuts entries
            off.
        mode: "constant", "reflect", "replicate" or "circular".
        value: what "constant" fills with. None is 0.

    >>> pad([[1, 2, 3]], (2, -1)).tolist()
    [[0, 0, 1, 2]]
    """
    x = extend.as_tensor(input)
    if mode not in _BORDERS:
        raise ValueError(f"mode must be one of {', '.join(_BORDERS)}, got {mode!r}")
    if np.ndim(pad) != 1 or len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"pad needs two widths for each of the last axes of {x.shape}, got {pad}")
    widths = np.reshape([*pad, *[0] * (2 * x.ndim - len(pad))], (-1, 2))[::-1]
    most = np.array(x.shape) - (mode == "reflect")
    too_wide = mode in ("reflect", "circular") and (widths.max(1) > most.clip(0)).any()
    if too_wide or (widths.sum(1) + x.shape < 0).any():
        raise ValueError(f"an input of shape {x.shape} is too small for the {mode} padding {pad}")
    if mode == "circular":  # what is cut off is not repeated on the other side
        x, widths = _cut(x, widths), widths.clip(0)
    fill = 0 if value is None else exact_fill(value, x.dtype)
    return _cut(autograd.pad(x, widths.clip(0), _BORDERS[mode], constant_values=fill), widths)


def _cut(x: Tensor, widths: NDArray[np.intp]) -> Tensor:
    key = [slice(-a, n + b) for n, (a, b) in zip(x.shape, widths.clip(max=0).tolist(), strict=True)]
    return x[*key] if (widths < 0).any() else x


@folded
def unfold(
    input: ArrayLike, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1
) -> Tensor:
    """The patches of the images `input` as columns: (batch, channels · kernel entries, patches).

    They are those that `conv2d` sees with this `kernel_size`, `dilation`, `padding` and `stride`.
    """
    x = extend.as_tensor(input)
    if x.ndim not in (3, 4):
        raise shape_error("unfold", "(batch, channels, height, width)", x)
    down, across = per_axis("padding", padding, 2, least=0)
    x = pad(x, (across, across, down, down))
    given = {"kernel_size": kernel_size, "dilation": dilation, "stride": stride}
    settings = zip(*(per_axis(name, size, 2) for name, size in given.items()), strict=True)
    for axis, (size, gap, step) in enumerate(settings, x.ndim - 2):
        x = x.unfold(axis, gap * (size - 1) + 1, step)[..., ::gap]
    return x.moveaxis((-2, -1), (-4, -3)).flatten(-5, -3).flatten(-2, -1)


@folded
def pixel_shuffle(input: ArrayLike, upscale_factor: int) -> Tensor:
    """Each r² channels as the r × r blocks of one channel, for r = `upscale_factor`.

    Args:
        input: the input, of shape (batch, channels, ...).
        upscale_factor: how many times the height and the width grow.

    >>> pixel_shuffle([[[1]], [[2]], [[3]], [[4]]], 2).tolist()
    [[[1, 2], [3, 4]]]
    """
    x, r = extend.as_tensor(input), positive("upscale_factor", upscale_factor)
    if x.ndim < 3 or x.shape[-3] % r**2:
        raise shape_error(f"PixelShuffle({r})", f"(..., channels · {r**2}, height, width)", x)
    *batch, channels, height, width = x.shape
    blocks = x.reshape(*batch, channels // r**2, r, r, height, width).moveaxis((-4, -3), (-3, -1))
    return blocks.reshape(*batch, channels // r**2, height * r, width * r).copy()


@folded
def pixel_unshuffle(input: ArrayLike, downscale_factor: int) -> Tensor:
    """Undo `pixel_shuffle`: each r × r block of a channel as r² channels.

    Args:
        input: the input, of shape (batch, channels, ...).
        downscale_factor: how many times the height and the width shrink.
    """
    x, r = extend.as_tensor(input), positive("downscale_factor", downscale_factor)
    if x.ndim < 3 or x.shape[-2] % r or x.shape[-1] % r:
        raise shape_error(f"PixelUnshuffle({r})", f"(..., channels, height · {r}, width · {r})", x)
    *batch, channels, height, width = x.shape
    blocks = x.reshape(*batch, channels, height // r, r, width // r, r).moveaxis((-3, -1), (-4, -3))
    return blocks.reshape(*batch, channels * r**2, height // r, width // r).copy()


@folded
def interpolate(
    input: ArrayLike,
    size: Size | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """`input`, of shape (batch, channels, ...), resampled to `size` or by `scale_factor`.

    Args:
        input: the input, of shape (batch, channels, ...).
        size: the new length of each axis after the channels, or one for all.
        scale_factor: what those lengths are multiplied by, in place of `size`.
        mode: "nearest", "nearest-exact", "area", or by the number of axes "linear", "bilinear",
            "bicubic" or "trilinear".
        align_corners: whether the linear and cubic modes keep the corner pixels' values. Otherwise
            the outer edges of the pixels stay in place.

    >>> interpolate([[[0.0, 4.0]]], size=5, mode="linear", align_corners=True).tolist()
    [[[0.0, 1.0, 2.0, 3.0, 4.0]]]
    """
    if mode not in _RANKS:
        raise ValueError(f"mode must be one of {', '.join(_RANKS)}, got {mode!r}")
    x = extend.as_tensor(input if "nearest" in mode else floats(input))
    rank = x.ndim - 2
    if rank not in _RANKS[mode] or not all(x.shape[2:]):
        expected = f"(batch, channels) and {' or '.join(map(str, _RANKS[mode]))} more axes"
        raise shape_error(f"interpolate(mode={mode!r})", expected, x)
    if align_corners is not None and ("nearest" in mode or mode == "area"):
        raise ValueError(f"align_corners has no meaning in mode {mode!r}")
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if scale_factor is not None:
        untracked("scale_factor", scale_factor)
        if np.shape(scale_factor) not in ((), (rank,)):
            raise ValueError(f"scale_factor is one number or {rank} of them, got {scale_factor}")
        factors = np.broadcast_to(scale_factor, rank).tolist()
        size = [math.floor(n * factor) for n, factor in zip(x.shape[2:], factors, strict=True)]
    sizes = per_axis("the new size", size, rank)
    if mode == "area":
        return (adaptive_avg_pool1d if rank == 1 else adaptive_avg_pool2d)(x, sizes)
    for axis, count in enumerate(sizes, 2):
        step = x.shape[axis] / count if scale_factor is None else 1 / factors[axis - 2]
        x = _resampled(x, axis, count, step, mode, bool(align_corners))
    return x


def _resampled(x: Tensor, axis: int, count: int, step: float, mode: str, aligned: bool) -> Tensor:
    """`count` samples along an axis, `step` old pixels apart."""
    n, new = x.shape[axis], np.arange(count)
    if mode == "nearest" and count in (n, 2 * n):  # PyTorch then disregards the exact factor
        step = n / count
    elif "linear" in mode and count == n:
        return x.copy()
    if "nearest" in mode:
        if count % n == 0 and step == n / count:
            return autograd.repeat(x, count // n, axis)
        # In float32 as in PyTorch, since the rounding decides on which side of an edge one lands.
        places = (new + 0.5 * (mode != "nearest")).astype(np.float32) * np.float32(step)
        return autograd.take(x, places.astype(np.intp).clip(0, n - 1), axis)
    places = np.linspace(0, n - 1, count) if aligned else (new + 0.5) * step - 0.5
    reach, kernel = (2, _cubic) if mode == "bicubic" else (1, _tent)
    terms = []
    for offset in range(1 - reach, 1 + reach):
        source = np.floor(places).astype(np.intp) + offset
        weight = (
            kernel(abs(places - source)).astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
        )
        terms.append(autograd.take(x, source.clip(0, n - 1), axis) * weight)
    return sum(terms[1:], terms[0])


def _tent(d: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 - d


def _cubic(d: NDArray[np.float64], a: float = -0.75) -> NDArray[np.float64]:
    """Keys's cubic kernel at the distances `d`, which are at most 2."""
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4))
