"""Plots of functions and of training. Every slope that they show comes from the graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Tensor, grad
from nn import functional as F
from nn.layers.activations import Activation, make_activation
from nn.plot.common import Array, axes, plain, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each takes the scores z and the targets t, which are 0 or 1.
LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "0-1": lambda z, t: F.zero_one_loss(z, t, reduction="none"),
    "perceptron": lambda z, t: F.perceptron_loss(z, t, reduction="none"),
    "hinge": lambda z, t: F.hinge_loss(z, t, reduction="none"),
    "squared": lambda z, t: 0.5 * (z - t) ** 2,
    "log-linear": lambda z, t: 0.5 * (z.sigmoid() - t) ** 2,
    "cross-entropy": lambda z, t: F.binary_cross_entropy_with_logits(z, t, reduction="none"),
}


def _with_slope(function: Callable[[Any], Any], z: Array) -> tuple[Array, Array]:
    return plain(function(Tensor(z))), plain(grad(lambda x: function(x).sum())(z))


def _crosshair(ax: Axes) -> None:
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.margins(x=0)
    ax.set_xlabel("$z$")


def activations(
    functions: Activation | Sequence[Activation] = ("sigmoid", "tanh", "relu"),
    ax: Axes | None = None,
    *,
    limits: tuple[float, float] = (-3.0, 3.0),
) -> Axes:
    """Activation functions, by name or as functions, each with its derivative as a dashed line.

    Args:
        functions: names such as "relu", or functions of a Tensor.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        limits: the two ends of the horizontal axis.

    Returns:
        The matplotlib axes.
    """
    z, ax = np.linspace(*limits, 601), axes(ax)
    for given in [functions] if isinstance(functions, str) or callable(functions) else functions:
        value, slope = _with_slope(make_activation(given), z)
        name = given if isinstance(given, str) else getattr(given, "__name__", None)
        name = text(name or getattr(given, "name", given))
        (line,) = ax.plot(z, value, linewidth=2, label=name)
        ax.plot(z, slope, "--", color=line.get_color(), linewidth=1.2, label=f"{name}′")
    _crosshair(ax)
    ax.legend()
    return ax


def losses(
    names: str | Sequence[str] = ("0-1", "squared", "log-linear", "cross-entropy"),
    ax: Axes | None = None,
    *,
    target: int = 1,
    gradient: bool = False,
    limits: tuple[float, float] = (-4.0, 4.0),
) -> Axes:
    """The loss of one example against its score z, or with `gradient` the slope of that loss.

    The names are "0-1", "perceptron", "hinge", "squared", "log-linear" and "cross-entropy".

    Args:
        names: the losses to draw.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        target: the example's class, 1 or 0.
        gradient: whether to draw the slope of each loss in place of the loss.
        limits: the two ends of the horizontal axis.

    Returns:
        The matplotlib axes.
    """
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in LOSSES]:
        raise ValueError(f"there is no loss {unknown[0]!r}: choose from {', '.join(LOSSES)}")
    if target not in (0, 1):
        raise ValueError(f"target must be 0 or 1, got {target!r}")
    z, ax = np.linspace(*limits, 801), axes(ax)
    t = np.full_like(z, target)
    for name in names:
        value, slope = _with_slope(lambda x, name=name: LOSSES[name](x, t), z)  # type: ignore[misc]
        ax.plot(z, slope if gradient else value, linewidth=2, label=name)
    _crosshair(ax)
    if "squared" in names and len(names) > 1:  # the parabola would flatten the others
        ax.set_ylim((-1.5, 1.5) if gradient else (-0.1, max(map(abs, limits))))
    ax.set_ylabel(f"{'∂loss/∂z' if gradient else 'loss'} for the target {target}")
    ax.legend()
    return ax


def _curves(source: Any) -> dict[str, Any]:
    if hasattr(source, "loss_curve_"):
        scores = getattr(source, "validation_scores_", None)
        return {"loss": source.loss_curve_} | ({"validation score": scores} if scores else {})
    if hasattr(source, "fit"):
        raise ValueError(f"this {type(source).__name__} has no loss_curve_: is it fitted?")
    if not isinstance(source, Mapping):
        return {"loss": source}
    curves: dict[str, Any] = {}
    for name, inner in source.items():
        found = _curves(inner)
        curves |= {name if len(found) == 1 else f"{name}: {k}": v for k, v in found.items()}
    return curves


def learning_curves(source: Any, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """Loss and scores by epoch: of a fitted estimator, a history, a list, or a dict of those.

    Args:
        source: what holds the curves.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        log: whether the vertical axis is logarithmic.

    Returns:
        The matplotlib axes.
    """
    curves, ax = _curves(source), axes(ax)
    for name, curve in curves.items():
        marker = "." if len(curve) < 30 else ""
        ax.plot(np.arange(1, len(curve) + 1), plain(curve), marker=marker, label=text(name))
    ax.set(xlabel="epoch", yscale="log" if log else "linear")
    ax.locator_params("x", integer=True)
    ax.grid(color="0.92")
    ax.legend()
    return ax
