"""Plots of functions and of training. Every slope that they show comes from the graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, grad
from nn import functional as F
from nn.layers.activations import Activation, make_activation
from nn.plot.common import SCRIPTED, Array, axes, plain, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each takes the scores z and the targets t, which are 0 or 1.
LOSSES: dict[str, Callable[[Tensor, Array], Tensor]] = {
    "0-1": lambda z, t: F.zero_one_loss(z, t, reduction="none"),
    "perceptron": lambda z, t: F.perceptron_loss(z, t, reduction="none"),
    "hinge": lambda z, t: F.hinge_loss(z, t, reduction="none"),
    "squared": lambda z, t: 0.5 * (z - t) ** 2,
    "log-linear": lambda z, t: 0.5 * (z.sigmoid() - t) ** 2,
    "cross-entropy": lambda z, t: F.binary_cross_entropy_with_logits(z, t, reduction="none"),
}


def _with_slope(function: Callable[[Tensor], Tensor], z: Array) -> tuple[Array, Array]:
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


class _Curve(NamedTuple):
    quantity: str  # "loss", or the name of a metric
    values: ArrayLike


def _curves(source: Any, quantity: str = "loss") -> dict[str, _Curve]:
    if hasattr(source, "loss_curve_"):
        curves = {"loss": _Curve("loss", source.loss_curve_)}
        scores = getattr(source, "validation_scores_", None)
        return curves | ({"validation score": _Curve("score", scores)} if scores else {})
    if hasattr(source, "fit"):
        raise ValueError(f"this {type(source).__name__} has no loss_curve_: is it fitted?")
    if not isinstance(source, Mapping):
        return {quantity: _Curve(quantity, source)}
    curves = {}
    for name, inner in source.items():
        # The keys of a history name quantities; those of any other dict name runs.
        found = _curves(inner, str(name).removeprefix("val_") if "loss" in source else "loss")
        curves |= {name if len(found) == 1 else f"{name}: {k}": v for k, v in found.items()}
    return curves


def learning_curves(source: object, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """Loss and scores by epoch: of a fitted estimator, a history, a list, or a dict of those.

    The loss has the left axis, and each score an axis of its own on the right.

    Args:
        source: what holds the curves.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        log: whether the axis of the loss is logarithmic.

    Returns:
        The matplotlib axes.
    """
    curves, ax = _curves(source), axes(ax)
    by_quantity, lines, earlier = {"loss": ax}, [], len(ax.lines)
    for i, (name, (quantity, values)) in enumerate(curves.items()):
        if quantity not in by_quantity:
            by_quantity[quantity] = ax.twinx()
            by_quantity[quantity].spines["right"].set_position(
                ("outward", 55 * (len(by_quantity) - 2))
            )
            by_quantity[quantity].set_ylabel(text(quantity))
        y = plain(values)
        style: dict[str, Any] = {"marker": "." if len(y) < 30 else "", "label": text(name)}
        style["color"] = f"C{earlier + i}"  # each axes would start its colours anew
        lines += by_quantity[quantity].plot(np.arange(1, len(y) + 1), y, **style)
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if log else "linear")
    if log:
        ax.tick_params("y", which="both", labelsize=SCRIPTED)
    ax.locator_params("x", integer=True)
    ax.grid(color="0.92")
    *_, front = by_quantity.values()
    front.legend(
        handles=[*dict.fromkeys([*ax.lines, *lines])], loc="best" if front is ax else "center right"
    )
    return ax
