"""Resampling images: to another size, or at a grid of points."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np

from autograd import Tensor, where
from glassgrad.torch._adapters import refuse_options
from nn import functional as F
from nn.functional.common import folded
from nn.functional.windows import Size

__all__ = ["affine_grid", "grid_sample", "interpolate", "upsample"]


def interpolate(
    input: Tensor,
    size: Size | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`input`, of shape (batch, channels, ...), resampled to `size` or by `scale_factor`."""
    refuse_options("interpolate", antialias=antialias)
    if recompute_scale_factor and size is None and scale_factor is not None:
        lengths = np.multiply(input.shape[2:], scale_factor)
        size, scale_factor = [math.floor(n) for n in lengths], None
    return F.interpolate(input, size, scale_factor, mode, align_corners)


upsample = F.interpolate


@folded
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid of points for `grid_sample` that the (batch, 2, 3) matrices `theta` give."""
    refuse_options("affine_grid", volumes=len(size) != 4)
    y, x = (np.linspace(-1, 1, n) * (n > 1 if align_corners else (n - 1) / n) for n in size[2:])
    points = np.stack(np.broadcast_arrays(x, y[:, None], 1.0), -1).astype(theta.dtype)
    return points @ theta[:, None].mT


@folded
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The images `input` at the points (x, y) of `grid`, which run from -1 to 1."""
    refuse_options(
        "grid_sample",
        volumes=input.ndim != 4,
        **{f"mode={mode!r}": mode not in ("bilinear", "nearest")},
        **{f"padding_mode={padding_mode!r}": padding_mode not in ("zeros", "border")},
    )
    neighbours = []  # for x and y: the pixels that a point lies between, with their weights
    for axis, n in enumerate(input.shape[:1:-1]):
        place = grid[..., axis] + 1
        place = place * (n - 1) / 2 if align_corners else (place * n - 1) / 2
        if padding_mode == "border":
            place = where(place <= 0, 0.0, where(place >= n - 1, n - 1.0, place))
        low = Tensor.detach(place.round() if mode == "nearest" else place.floor())
        share = place - low
        pairs = (
            [(low, 1 + 0 * share)] if mode == "nearest" else [(low, 1 - share), (low + 1, share)]
        )
        neighbours.append(
            [(i.clip(0, n - 1).astype(np.int64), w * ((i >= 0) & (i < n))) for i, w in pairs]
        )
    images, batch = input.moveaxis(1, -1), np.arange(len(input))[:, None, None]
    terms = [
        images[batch, y, x] * (across * down)[..., None]
        for x, across in neighbours[0]
        for y, down in neighbours[1]
    ]
    return sum(terms[1:], terms[0]).moveaxis(-1, 1).copy()
