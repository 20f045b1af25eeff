"""A table of a model's layers, with the shapes of their outputs and their parameter counts."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from autograd import extend, no_grad, seed

if TYPE_CHECKING:
    from autograd.modes import Scope
    from nn.module import Module

Shapes: TypeAlias = "tuple[int, ...] | list[Shapes]"  # of one output, or of several

_HEADINGS = ("layer", "type", "output shape", "parameters")


class Row(NamedTuple):
    """One module. `shape` is None if it did not run; `parameters` includes its inner modules'."""

    name: str
    type: str
    depth: int
    shape: Shapes | None
    parameters: int
    calls: int


class Summary:
    """What `Module.summary` returns: `rows`, and the `total` and `trainable` parameter counts."""

    def __init__(self, rows: list[Row], total: int, trainable: int, size: int) -> None:
        self.rows, self.total, self.trainable, self._size = rows, total, trainable, size

    def _cells(self) -> Iterator[tuple[str, str, str, str]]:
        for row in self.rows:
            shape = "–" if row.shape is None else _written(row.shape)
            shape += f", {row.calls:,} calls" if row.calls > 1 else ""
            name = "  " * row.depth + (row.name or "(model)")
            yield name, row.type, shape, f"{row.parameters:,}"

    def _totals(self) -> str:
        frozen = self.total - self.trainable
        size = f"{self._size / 1e6:,.1f} MB" if self._size >= 1e6 else f"{self._size:,} bytes"
        return (
            f"{self.total:,} parameters ({size}): {self.trainable:,} trainable, {frozen:,} frozen"
        )

    @extend.console_safe
    def __repr__(self) -> str:
        table = [_HEADINGS, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        head, *body = (
            "   ".join([*map(str.ljust, cells[:-1], widths), cells[-1].rjust(widths[-1])])
            for cells in table
        )
        return "\n".join([head, "─" * len(head), *body, "─" * len(head), self._totals()])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            styled = (
                f'<{tag} style="text-align:{side};white-space:pre">{html.escape(words)}</{tag}>'
                for side, words in zip(("left", "left", "left", "right"), cells, strict=True)
            )
            return f"<tr>{''.join(styled)}</tr>"

        body = "".join(line("td", cells) for cells in self._cells())
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", _HEADINGS)}</thead>'
            f"<tbody>{body}</tbody></table><p>{self._totals()}</p>"
        )


class _Outputs(extend.Observer):
    """Notes the shape of each module's output, call by call."""

    def __init__(self) -> None:
        self.shapes: dict[int, list[Shapes]] = {}

    def returned(self, scope: Scope, result: object) -> None:
        self.shapes.setdefault(id(scope.owner), []).append(_shapes(result))


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Put a model in eval mode, and afterwards each of its modules back in the mode it was in."""
    modes = [(module, module.training) for _, module, _ in model._walk()]
    try:
        model.eval()
        yield
    finally:
        for module, training in modes:
            module.training = training


@contextmanager
def trial_run(model: Module) -> Iterator[None]:
    """Run a model in eval mode and on a private generator, so that it leaves no trace."""
    with evaluating(model), seed(0):
        yield


def summarize(model: Module, inputs: tuple[object, ...], depth: int | None) -> Summary:
    """Run `model` on `inputs`, if there are any, and list its modules down to `depth`."""
    if depth is not None and (not isinstance(depth, int | np.integer) or depth < 0):
        raise ValueError(f"depth must be None or a whole number from 0 up, got {depth!r}")
    if any(isinstance(x, tuple) and x and all(type(n) is int for n in x) for x in inputs):
        raise TypeError("summary() takes an example input, not its shape: pass np.zeros(shape)")
    outputs = _Outputs()
    if inputs:
        with trial_run(model), no_grad(), extend.observing(outputs):
            model(*inputs)

    rows, listed, stack = [], set(), [("", model, 0)]
    while stack:
        name, module, level = stack.pop()
        if id(module) in listed or (depth is not None and level > depth):
            continue
        listed.add(id(module))
        shapes = outputs.shapes.get(id(module), [])
        count = sum(math.prod(parameter.shape) for parameter in module.parameters())
        shape = shapes[-1] if shapes else None
        rows.append(Row(name, type(module).__name__, level, shape, count, len(shapes)))
        for key, child in reversed(module.named_children()):
            stack.append((f"{name}.{key}" if name else key, child, level + 1))
    parameters = model.parameters()
    return Summary(
        rows,
        total=sum(math.prod(p.shape) for p in parameters),
        trainable=sum(math.prod(p.shape) for p in parameters if p.requires_grad),
        size=sum(math.prod(p.shape) * p.dtype.itemsize for p in parameters),
    )


def _shapes(result: object) -> Shapes:
    """The shape of a tensor as a tuple, or a list of those for several results."""
    if isinstance(result, tuple | list | Mapping):
        return [_shapes(x) for x in (result.values() if isinstance(result, Mapping) else result)]
    return tuple(getattr(result, "shape", ()))


def _written(shape: Shapes) -> str:
    if isinstance(shape, tuple):
        return str(shape)
    parts = list(map(_written, shape))
    return ", ".join(parts if len(parts) <= 4 else [parts[0], f"… {len(parts) - 1:,} more"])
