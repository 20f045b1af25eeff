"""Plots of a model's weights and of their gradients."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from nn.plot.common import SCRIPTED, axes, plain, text, weight_matrices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def weights(
    model: object,
    shape: tuple[int, int] | None = None,
    ax: Axes | None = None,
    *,
    layer: int = 0,
    most: int = 64,
) -> Axes:
    """The incoming weights of a layer's first `most` units, each as an image of that `shape`.

    Red is positive and blue negative, on one scale for all. The shape is square by default; a
    convolution's kernels show their channels side by side.

    Args:
        model: a module or a fitted estimator.
        shape: the height and the width of each image.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        layer: the position of the layer among those that have weights.
        most: the most units to show.

    Returns:
        The matplotlib axes.
    """
    matrices = list(weight_matrices(model).values())
    if not -len(matrices) <= layer < len(matrices):
        raise ValueError(f"layer is {layer}, but the model has {len(matrices)} with weights")
    images = plain(matrices[layer])[:most]
    if images.ndim == 4:
        images = images.swapaxes(1, 2)
        shape = shape or (images.shape[1], images.shape[2] * images.shape[3])
    size = images[0].size
    height, width = shape or (math.isqrt(size), math.isqrt(size))
    if height * width != size:
        raise ValueError(f"each unit has {size} weights: pass a shape=(height, width) of that size")
    count = len(images)
    columns = min(count, max(5, math.ceil(math.sqrt(count * height / width))))
    names = list(getattr(model, "classes_", ())) if matrices[layer] is matrices[-1] else []
    names = names if len(names) == count else []
    gap = max(1, min(height, width) // 10)
    above = max(gap, height // 4) if names else gap
    sheet = np.full(
        (-(-count // columns) * (height + above), columns * (width + gap) - gap), np.nan
    )
    ax = axes(ax)
    for i, image in enumerate(images):
        top, left = i // columns * (height + above) + above, i % columns * (width + gap)
        sheet[top : top + height, left : left + width] = image.reshape(height, width)
        if names:
            ax.text(left + (width - 1) / 2, top - 0.5, text(names[i]), ha="center", va="bottom")
    largest = float(np.abs(images).max()) or 1.0
    ax.imshow(sheet, cmap="RdBu_r", vmin=-largest, vmax=largest, interpolation="nearest")
    ax.set_axis_off()
    return ax


def gradient_sizes(model: object, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The root mean square of each layer's weight gradient after `backward()`, on a log scale.

    To compare models, draw each on the same axes with a `label`.

    Args:
        model: a module or a fitted estimator.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        label: the model's name in the legend.

    Returns:
        The matplotlib axes.
    """
    gradients = {name: p.grad for name, p in weight_matrices(model).items()}
    if all(gradient is None for gradient in gradients.values()):
        raise ValueError(
            "the model has no gradients yet: call loss.backward() first, "
            "or model.loss(X, y).backward() for an estimator"
        )
    sizes = np.array(
        [
            np.nan if gradient is None else np.sqrt(np.mean(plain(gradient).astype(float) ** 2))
            for gradient in gradients.values()
        ]
    )
    places, ax = np.arange(1, len(sizes) + 1), axes(ax)
    ax.plot(places, sizes, "o-", label=None if label is None else text(label))
    if (sizes > 0).any():
        ax.set_yscale("log", nonpositive="clip")
        ax.tick_params("y", which="both", labelsize=SCRIPTED)
    ax.set(xlabel="layer, from the input to the output", ylabel="size of the weights' gradient")
    ax.locator_params("x", integer=True)
    ax.grid(color="0.92")
    if label is not None:
        ax.legend()
    return ax
