"""What the plots share. matplotlib is imported only when something is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Array = NDArray[Any]
SCRIPTED = "large"  # the size of text with subscripts or exponents, which get only 70% of it


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("nn.plot needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def plain(data: object) -> Array:
    """A tensor, a table or a list as an array."""
    return np.asarray(data.numpy() if isinstance(data, Tensor) else data)


def text(name: object) -> str:
    """A user's name for something, as matplotlib will show it as it was typed."""
    shown = str(name).replace("$", r"\$")  # or it would start a formula
    return "\u200b" * shown.startswith("_") + shown  # or a legend would leave it out


def module_of(model: Any) -> Any:
    """A module as it is, or the one inside a fitted estimator."""
    if hasattr(model, "named_parameters"):
        return model
    if not hasattr(model, "fit"):
        raise TypeError(f"expected a module or a fitted estimator, got a {type(model).__name__}")
    if not hasattr(model, "module_"):
        raise ValueError(f"this {type(model).__name__} has no module_ to show: is it fitted?")
    return model.module_


def weight_matrices(model: object) -> dict[str, Any]:
    """The parameters with two or more axes, under the names of their layers."""
    found = {
        name.removesuffix(".weight"): parameter
        for name, parameter in module_of(model).named_parameters()
        if parameter.ndim >= 2
    }
    if not found:
        raise ValueError(f"this {type(model).__name__} has no layer with a matrix of weights")
    return found


def rows(X: object, widths: tuple[int, ...] | None = None) -> Array:
    """`X` as a matrix of finite floats, with one of the given numbers of columns."""
    array = plain(X).astype(np.float64)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not len(array) or (widths and array.shape[1] not in widths):
        columns = " or ".join(map(str, widths)) if widths else "some"
        raise ValueError(f"this plot needs rows with {columns} columns, but X has {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError("X holds NaN or infinity, which has no place in a plot")
    return array


def column_names(X: Any, columns: tuple[int, int] = (0, 1)) -> list[str]:
    """A table's own names for two of its columns, or else x with a subscript."""
    return [text(X.columns[i]) if hasattr(X, "columns") else f"$x_{{{i + 1}}}$" for i in columns]


def fit_axes(ax: Axes, points: Array, names: list[str]) -> Array:
    """Fit the axes around points in the plane and name them. Returns each axis' two limits."""
    low, high = points.min(0), points.max(0)
    margin = np.where(high > low, 0.15 * (high - low), 1.0)
    limits = np.column_stack([low - margin, high + margin])
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=names[0], ylabel=names[1])
    for label in (ax.xaxis.label, ax.yaxis.label):
        if label.get_text().startswith("$"):
            label.set_fontsize(SCRIPTED)
    return limits


def scatter(ax: Axes, points: Array, y: Any, classes: list[Any] | None = None) -> None:
    """Points with a colour and a marker for each class, so that they also read in grey."""
    style: dict[str, Any] = {"s": 90 if len(points) < 20 else 24, "edgecolors": "white"}
    style |= {"linewidths": 0.6, "zorder": 3}
    if y is None:
        ax.scatter(points[:, 0], points[:, 1], color="0.3", **style)
        return
    y = plain(y).ravel()
    if len(y) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(y)} labels")
    classes = np.unique(y).tolist() if classes is None else classes
    if len(classes) > 50:
        raise ValueError(f"y has {len(classes)} different values, too many to show as classes")
    for i, label in enumerate(classes):
        own, marker = points[y == label], "os^DvP<X>"[i % 9]
        ax.scatter(own[:, 0], own[:, 1], color=f"C{i}", marker=marker, label=text(label), **style)
    narrow: dict[str, Any] = {"handlelength": 1, "handletextpad": 0.4, "labelspacing": 0.3}
    ax.legend(title="class", framealpha=1, edgecolor="0.5", **narrow)  # or it passes for data


def boundary(ax: Axes, bias: float, weight: Array, arrow: bool, **style: Any) -> None:
    """The line weight · x + bias = 0, with an arrow towards its positive side on request."""
    if not weight.any():
        return
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    # In units of the axes' lengths, a right angle looks like one whatever the data's scales.
    centre, size = limits.mean(1), limits[:, 1] - limits[:, 0]
    normal = weight * size
    length = np.linalg.norm(normal)
    across, along = normal / length * size, np.array([-normal[1], normal[0]]) / length * size
    foot = centre - across * (weight @ centre + bias) / length
    ax.plot(*np.transpose([foot - along, foot + along]), scalex=False, scaley=False, **style)
    if arrow:
        pen = {"arrowstyle": "-|>", "color": style["color"], "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(foot + 0.07 * across), tuple(foot), arrowprops=pen)
