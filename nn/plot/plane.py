"""Plots of what a model does to points in the plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import no_grad, topological_order, vjp
from nn.plot.common import (
    Array,
    axes,
    boundary,
    column_names,
    fit_axes,
    module_of,
    plain,
    rows,
    scatter,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _evaluated(model: Any, x: Any) -> Any:
    """`model(x)` with dropout off and the running statistics left alone."""
    modes = [(module, module.training) for module in getattr(model, "modules", list)()]
    try:
        for module, _ in modes:
            module.training = False
        return model(x)
    finally:
        for module, mode in modes:
            module.training = mode


def _predicted(model: Any, grid: Array, X: Any, known: list[Any]) -> Array:
    """The label of each point, from an estimator, or from a module's or a function's scores."""
    if hasattr(model, "predict"):
        named = hasattr(X, "columns")  # a model that was fitted on a DataFrame expects one
        return plain(model.predict(type(X)(grid, columns=X.columns) if named else grid)).ravel()
    with no_grad():
        scores = plain(_evaluated(model, grid)).reshape(len(grid), -1)
    if scores.shape[1] > 1:
        index = scores.argmax(1)
    else:  # one score, or one probability
        index = (scores[:, 0] > (0.5 if 0 <= scores.min() <= scores.max() <= 1 else 0)).astype(int)
    labels: Array = np.array(known)[index] if len(known) == max(2, scores.shape[1]) else index
    return labels


def decision_regions(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    features: tuple[int, int] | None = None,
    resolution: int = 300,
) -> Axes:
    """The class that a model gives each point of the plane, with the data on top.

    Args:
        model: something with a `predict` method, or a module or a function that gives scores.
        X: the data, a row for each example.
        y: the label of each row, which gives it its colour.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        features: with more than two columns, the positions of the two to draw. The others are held
            at their means.
        resolution: the points of the grid along each side.

    Returns:
        The matplotlib axes.

    >>> import nn
    >>> X, y = nn.datasets.moons()
    >>> ax = decision_regions(nn.LogisticRegression().fit(X, y), X, y)
    """
    data = rows(X)
    if data.shape[1] < 2 or (features is None and data.shape[1] > 2):
        raise ValueError(
            f"regions are drawn over two columns, but X has shape {data.shape}. "
            "From more than two, pick a pair with features=(i, j)."
        )
    pair = features or (0, 1)
    if len(set(pair)) != 2 or any(i not in range(data.shape[1]) for i in pair):
        raise ValueError(f"features must be two of the positions 0 to {data.shape[1] - 1}: {pair}")
    ax = axes(ax)
    points = data[:, list(pair)]
    limits = fit_axes(ax, points, column_names(X, pair))
    across, up = np.meshgrid(*(np.linspace(low, high, resolution) for low, high in limits))
    known = [] if y is None else np.unique(plain(y)).tolist()
    grid = np.tile(data.mean(0), (across.size, 1))
    grid[:, list(pair)] = np.column_stack([across.ravel(), up.ravel()])
    labels = _predicted(model, grid, X, known).reshape(across.shape)
    classes = sorted({*known, *np.unique(labels).tolist()})
    if len(classes) > 50:
        raise ValueError(f"the model gives {len(classes)} different answers: is it a classifier?")
    for i, label in enumerate(classes):
        region = (labels == label).astype(float)
        if region.any():
            ax.contourf(across, up, region, [0.5, 1.5], colors=[f"C{i}"], alpha=0.2)
        if 0 < region.mean() < 1:
            ax.contour(across, up, region, [0.5], colors=["0.35"], linewidths=0.8)
    scatter(ax, points, y, classes)
    return ax


def perceptron_updates(
    perceptron: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    most: int = 8,
) -> Axes:
    """The boundary of a `Perceptron(trace=True)` from update to update, the later the darker.

    Each arrow points to the positive side. Of many updates, `most` are shown, evenly spread.

    Args:
        perceptron: a fitted `Perceptron(trace=True)`.
        X: the data, a row for each example.
        y: the label of each row, which gives it its colour.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        most: the most updates to show.

    Returns:
        The matplotlib axes.
    """
    if not hasattr(perceptron, "trace_"):
        raise ValueError("this plot needs a perceptron that was fitted with trace=True")
    steps = np.concatenate([perceptron.trace_.start[None], perceptron.trace_.steps])
    if steps.shape[1:] != (3,):
        raise ValueError("this plot needs a perceptron with two inputs and two classes")
    updates = steps[1:][(steps[1:] != steps[:-1]).any(1)]
    points, ax = rows(X, (2,)), axes(ax)
    fit_axes(ax, points, column_names(X))
    spread = np.linspace(len(updates) - 1, 0, min(most, len(updates)))
    shown = np.unique(spread.round().astype(int))
    from matplotlib import colormaps

    for rank, i in enumerate(shown, 1):
        last = rank == len(shown)
        colour = "black" if last else colormaps["viridis"](0.9 - 0.75 * rank / len(shown))
        style = {"color": colour, "linewidth": 2.5 if last else 1.2, "label": f"update {i + 1}"}
        boundary(ax, updates[i, 0], updates[i, 1:], arrow=True, **style)
    scatter(ax, points, y)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _dense_layers(model: Any, data: Array) -> list[Any]:
    """The nodes of a model's dense layers, read from the graph of a forward pass."""
    module, nodes = module_of(model), []

    def forward(x: Any) -> Any:
        output = _evaluated(module, x)
        nodes.extend(topological_order(output))
        return output

    with no_grad():
        vjp(forward, data)  # a transform builds the graph all the same
    layers = [n for n in nodes if n.op is not None and n.op.name in ("linear", "matmul")]
    if len(layers) < 2:
        raise ValueError(f"this {type(model).__name__} has no hidden layer")
    return layers


def hidden_features(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, ax: Axes | None = None, *, layer: int = -1
) -> Axes:
    """The data as a hidden layer sees it: by default the last, where the classes should part.

    A layer of more than two units is shown along its two principal components.

    Args:
        model: a module or a fitted estimator.
        X: the data, a row for each example.
        y: the label of each row, which gives it its colour.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        layer: the position of the layer among the hidden ones.

    Returns:
        The matplotlib axes.
    """
    hidden = _dense_layers(model, rows(X))[1:]
    if not -len(hidden) <= layer < len(hidden):
        raise ValueError(f"layer is {layer}, but the model has {len(hidden)} hidden layer(s)")
    points = plain(hidden[layer].inputs[0])
    units, names = points.shape[1], ["hidden unit 1", "hidden unit 2"]
    if units > 2:
        centred = points - points.mean(0)
        points = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
        names = [f"principal component {i} of {units} hidden units" for i in (1, 2)]
    if points.shape[1] == 1:
        points, names[1] = np.hstack([points, np.zeros_like(points)]), ""
    ax = axes(ax)
    fit_axes(ax, points, names)
    scatter(ax, points, y)
    return ax


def hidden_units(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The feature that each unit of the first hidden layer computes from the inputs.

    Over one input, that is its activation. Over two, it is the line where the unit turns on,
    with an arrow to the side where it is on.

    Args:
        model: a module or a fitted estimator.
        X: the data, a row for each example.
        y: the label of each row, which gives it its colour.
        ax: the matplotlib axes to draw on. With None, new ones are made.

    Returns:
        The matplotlib axes.
    """
    data = rows(X, (1, 2))
    if data.shape[1] == 1:
        if y is not None:
            raise ValueError("over one input this plot shows no data: leave y out")
        x = np.linspace(data.min(), data.max(), 400)
        activations = plain(_dense_layers(model, x[:, None])[1].inputs[0])
        ax = axes(ax)
        ax.plot(x, activations)
        ax.set(xlabel="$x$", ylabel="activation of each hidden unit")
        return ax
    # The first layer is affine, so its values at three points give its weights.
    at_zero, *at_units = plain(_dense_layers(model, np.eye(3, 2, -1))[0])
    ax = axes(ax)
    fit_axes(ax, data, column_names(X))
    for bias, weight in zip(at_zero, (np.array(at_units) - at_zero).T, strict=True):
        boundary(ax, bias, weight, arrow=True, color="0.35", linewidth=1)
    scatter(ax, data, y)
    return ax
