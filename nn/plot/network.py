"""The textbook's diagram of a network: circles for neurons, arrows for weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from nn.plot.common import Array, axes, module_of, plain, text
from nn.plot.wiring import Neurons, wiring

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK, _MUTED, _POSITIVE, _NEGATIVE = "#0f172a", "#566479", "#2563eb", "#d9480f"
_MOST_UNITS = 10  # in a column; of more, the first and the last are drawn
_MOST_NUMBERED = 12  # arrows into one layer that still have room for their weights
_MOST_BIASES = 5  # in a taller column, the arrows leave no room for them
_RADIUS, _ROW = 0.38, 1.45
_WIDEST, _NARROWEST = 4.2, 2.6  # the distance between columns, which narrow axes reduce
_INCHES = 0.58  # for one unit of length, in a figure of its own
_SYMBOL = 13  # points, of which a subscript gets 70%

Column = dict[int, Array]  # the centre of each unit that is drawn


def network(
    model: Any,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    input_names: Sequence[object] | None = None,
    output_names: Sequence[object] | None = None,
) -> Axes:
    """Neurons as circles and weights as arrows: blue if positive, dashed orange if negative.

    Args:
        model: a threshold neuron, a fitted estimator, or any chain of dense layers, also from
            `nn.scalar`.
        x: one example. Each circle then shows its activation.
        ax: the matplotlib axes to draw on. With None, new ones are made.
        input_names: a text for each input.
        output_names: a text for each output.

    Returns:
        The matplotlib axes.

    >>> import nn
    >>> ax = network(nn.MLP([2, 3, 1], "tanh"), [1.0, -2.0])
    """
    inputs, layers = wiring(module_of(model), x)
    values = [inputs, *(layer.outputs for layer in layers)]
    if input_names is None:
        input_names = getattr(model, "feature_names_in_", None)
    if output_names is None and len(getattr(model, "classes_", ())) == len(values[-1]):
        output_names = model.classes_
    left = _names(input_names, len(inputs), "input_names")
    right = _names(output_names, len(values[-1]), "output_names")
    verdict = ""
    if x is not None and hasattr(model, "classes_"):
        is_table = getattr(x, "ndim", 1) == 2 and hasattr(x, "columns")
        verdict = f"predicts {text(plain(model.predict(x if is_table else inputs[None]))[0])}"

    top = max(centre[1] for units in values for centre in _column(0, len(units)).values())
    margins = [0.9 + 0.14 * max(map(len, names)) for names in (left, right)]
    gap, zoom = _fit(ax, len(layers), sum(margins) + 0.5, 2 * top + 2.7)
    columns = [_column(gap * i, len(units)) for i, units in enumerate(values)]
    limits = (-margins[0], gap * len(layers) + margins[1] + 0.5), (-top - 1.3, top + 1.4)
    ax = _blank(ax, limits)
    earlier = len(ax.texts)

    for i, column in enumerate(columns):
        letter = "x" if i == 0 else "y" if i == len(layers) else "h"
        _circles(ax, column, values[i], letter, shown=x is not None)
        heading = "input" if i == 0 else _heading(layers[i - 1], letter, hasattr(model, "classes_"))
        if len(column) < len(values[i]):
            heading += f"\n{len(values[i]):,} units"
            ax.plot([gap * i] * 3, [-0.2, 0, 0.2], ".", color=_MUTED, markersize=4)
        _write(ax, (gap * i, top + 0.9), heading, color=_MUTED, weight="bold")
    for layer, before, after in zip(layers, columns, columns[1:], strict=False):
        _arrows(ax, layer, before, after)
    for j, centre in columns[0].items():
        name = left[j] or (_symbol("x", j, len(left)) if x is not None else "")
        _write(ax, centre - (_RADIUS + 0.12, 0), name, ha="right", size=10 if left[j] else _SYMBOL)
    for j, centre in columns[-1].items():
        _arrow(
            ax, centre + np.array([_RADIUS, 0]), centre + np.array([_RADIUS + 0.5, 0]), _MUTED, 1
        )
        name = right[j] or (_symbol("y", j, len(right)) if x is not None else "")
        place = centre + np.array([_RADIUS + 0.58, 0])
        _write(ax, place, name, ha="left", size=10 if right[j] else _SYMBOL)
    _write(ax, (gap * len(layers), -top - 1.0), verdict, weight="bold")
    for words in ax.texts[earlier:]:
        words.set_fontsize(zoom * float(words.get_fontsize()))
    return ax


def _names(names: Sequence[object] | None, count: int, what: str) -> list[str]:
    if names is not None and (isinstance(names, str) or len(names) != count):
        raise ValueError(f"{what} must be a list of {count} name(s), got {names!r}")
    return [""] * count if names is None else [text(name) for name in names]


def _fit(ax: Axes | None, layers: int, margins: float, height: float) -> tuple[float, float]:
    """The distance between columns, and the scale of the text, with which the diagram fits `ax`."""
    if ax is None:
        return _WIDEST, 1.0
    ax.set(xticks=[], yticks=[])
    figure: Any = ax.figure.figure  # the whole one, if the axes lie in a subfigure
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)  # until it has run, the axes do not have their real size
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    across, up = box.size / figure.dpi / _INCHES
    zoom = min(1.0, up / height, across / (_NARROWEST * layers + margins))
    return min(_WIDEST, (across / zoom - margins) / layers), zoom


def _column(x: float, count: int) -> Column:
    half = _MOST_UNITS // 2 - 1
    units = [*range(count)] if count <= _MOST_UNITS else [*range(half), -1, *range(count)[-half:]]
    heights = _ROW * ((len(units) - 1) / 2 - np.arange(len(units)))
    return {j: np.array([x, y]) for j, y in zip(units, heights, strict=True) if j >= 0}


def _blank(given: Axes | None, limits: tuple[tuple[float, float], ...]) -> Axes:
    """Axes without decoration, on white in any style, and in a figure that fits if it is ours."""
    ax = axes(given)
    ax.set(xlim=limits[0], ylim=limits[1], xticks=[], yticks=[], aspect=1, facecolor="white")
    ax.spines[:].set_visible(False)
    if given is None:
        figure: Any = ax.figure
        figure.set_size_inches(_INCHES * np.ptp(limits, axis=1))
        figure.set_layout_engine("none")
        ax.set_position((0, 0, 1, 1))
    return ax


def _heading(layer: Neurons, letter: str, is_classifier: bool) -> str:
    place = "hidden" if letter == "h" else "output"
    bare = "score" if is_classifier and letter == "y" else "linear"
    return f"{place}: {text(', '.join(layer.functions)).replace('hard_', '') or bare}"


def _circles(ax: Axes, column: Column, values: Array, letter: str, shown: bool) -> None:
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Circle

    strengths = _strengths(values)
    for j, centre in column.items():
        tint = np.array(to_rgb(_NEGATIVE if values[j] < 0 else _POSITIVE))
        plain_fill = {"x": "#f1f5f9", "h": "#dbeafe", "y": "#fef3c7"}[letter]
        fill = tuple(1 + 0.45 * strengths[j] * (tint - 1)) if shown else plain_fill
        ax.add_patch(Circle(tuple(centre), _RADIUS, fc=fill, ec="#334155", lw=1.2, zorder=3))
        words = _number(values[j]) if shown else _symbol(letter, j, len(values))
        _write(ax, centre, words, size=np.clip(46 / len(words), 7.3, 11) if shown else _SYMBOL)


def _arrows(ax: Axes, layer: Neurons, before: Column, after: Column) -> None:
    numbered = len(before) * len(after) <= _MOST_NUMBERED
    strengths = _strengths(layer.weight)
    for j, head in after.items():
        for i, tail in before.items():
            weight, strength = layer.weight[j, i], strengths[j, i]
            colour = _NEGATIVE if weight < 0 else _POSITIVE if weight > 0 else "#94a3b8"
            step = _RADIUS * (head - tail) / np.linalg.norm(head - tail)
            width = 0.7 + 1.8 * strength if numbered else 0.3 + 1.3 * strength
            alpha = 1.0 if numbered else 0.2 + 0.7 * strength
            _arrow(ax, tail + step, head - step, colour, width, alpha, dashed=weight < 0)
            if numbered:
                # Arrows cross in the middle, and are furthest apart at the taller column.
                along = 0.5 if 1 in (len(before), len(after)) else 0.7
                along = 1 - along if len(before) > len(after) else along
                halo = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"}
                at = tail + along * (head - tail)
                slope = np.degrees(np.arctan2(step[1], step[0]))
                _write(ax, at, _number(weight), color=colour, size=10, bbox=halo, rotation=slope)
        if layer.bias is not None and (numbered or max(len(before), len(after)) <= _MOST_BIASES):
            bias = layer.bias[j]
            words = f"θ = {_number(-bias)}" if layer.has_threshold else f"b = {_number(bias)}"
            veil = {"boxstyle": "round,pad=0.05", "fc": "white", "ec": "none", "alpha": 0.8}
            _write(ax, head - (0, _RADIUS + 0.19), words, color=_MUTED, size=9, bbox=veil)


def _arrow(
    ax: Axes,
    tail: Array,
    head: Array,
    colour: str,
    width: float,
    alpha: float = 1.0,
    dashed: bool = False,
) -> None:
    """A line and a solid head; matplotlib's own arrows would dash the head's outline too."""
    along = (head - tail) / np.linalg.norm(head - tail) * (0.1 + 0.035 * width)
    base, across = head - along, 0.38 * np.array([-along[1], along[0]])
    style: Any = (0, (4, 1.5)) if dashed else "-"
    ax.plot(*np.transpose([tail, base]), color=colour, lw=width, alpha=alpha, linestyle=style)
    ax.fill(*np.transpose([head, base + across, base - across]), color=colour, lw=0, alpha=alpha)


def _write(ax: Axes, at: Any, words: str, **style: Any) -> None:
    if words:
        style = {"ha": "center", "va": "center", "color": _INK, "size": 10, "zorder": 4, **style}
        ax.text(at[0], at[1], words, **style)


def _symbol(letter: str, index: int, count: int) -> str:
    return f"${letter}$" if count == 1 else f"${letter}_{{{index + 1}}}$"


def _strengths(values: Array) -> Array:
    """Sizes from 0 to 1, relative to the largest."""
    sizes = np.abs(np.nan_to_num(values, nan=0, posinf=0, neginf=0))
    strengths: Array = sizes / (sizes.max() or 1)
    return strengths


def _number(x: float) -> str:
    written = (
        f"{x + 0.0:.2g}" if abs(x) < 1 else f"{x:.3g}" if not 999 < abs(x) < 1e5 else f"{x:.0f}"
    )
    return written.replace("e-0", "e-").replace("-", "−").replace("nan", "NaN")
