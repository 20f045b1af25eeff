"""The steps of an animation: a box at a time forward, then an arrow at a time backward."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

from autograd.core.node import Node
from autograd.ops.operands import quiet
from autograd.viz import text
from autograd.viz.adapters.nodes import ForeignValue
from autograd.viz.data import Data, is_scalar
from autograd.viz.diagram import Arrow, Box, Diagram


class Step(TypedDict):
    """A caption, and the ids of the boxes and arrows that it is about."""

    phase: Literal["forward", "backward"]
    lines: list[str]
    boxes: list[str]
    arrows: list[str]
    gradient: NotRequired[str | bool]  # what the box shows from then on; True is as it was drawn


def steps_of(diagram: Diagram) -> list[Step]:
    """The forward pass, then the backward pass."""
    return [*_forward(diagram), *_backward(diagram)]


def _forward(diagram: Diagram) -> Iterator[Step]:
    values, arrow_ids = diagram.graph.values, {a: f"e{i}" for i, a in enumerate(diagram.arrows)}
    given = [f"n{i}" for i, box in enumerate(diagram.boxes) if not box.incoming]
    yield {"phase": "forward", "lines": ["The inputs are given."], "boxes": given, "arrows": []}
    for i, box in enumerate(diagram.boxes):
        if not box.incoming:
            continue
        sides = [diagram.equation(box)]
        if box.fold is None and all(is_scalar(values[x]) for a in box.incoming for x in a.uses):
            sides.append(diagram.formula(box, lambda x: text.number(values[x])))
        if box.node is not None:
            sides.append(text.brief(values[box.node]))
        arrows = [arrow_ids[arrow] for arrow in box.incoming]
        line = " = ".join(dict.fromkeys(sides))
        yield {"phase": "forward", "lines": [line], "boxes": [f"n{i}"], "arrows": arrows}


def _backward(diagram: Diagram) -> Iterator[Step]:
    """One step for each arrow."""
    box_ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes)}
    arrow_ids = {arrow: f"e{i}" for i, arrow in enumerate(diagram.arrows)}
    top = diagram.symbols[diagram.graph.root]
    yield {
        "phase": "backward",
        "lines": [f"∂{top}/∂{top} = 1", "The backward pass starts from 1."],
        "boxes": [box_ids[diagram.boxes[-1]]],
        "arrows": [],
        "gradient": "∇ 1",
    }
    arrows = [a for box in reversed(diagram.boxes) for a in box.incoming if a.size is not None]
    expected = Counter(arrow.source for arrow in arrows)
    received: dict[Box, list[Data]] = {}
    for arrow in arrows:
        step: Step = {
            "phase": "backward",
            "lines": _chain_rule(diagram, arrow, top),
            "boxes": [box_ids[arrow.source]],
            "arrows": [arrow_ids[arrow]],
        }
        if (x := arrow.source.node) is not None:
            parts = received.setdefault(arrow.source, [])
            parts.append(arrow.contribution)
            total = quiet(sum)(parts)
            waiting = expected[arrow.source] - len(parts)
            if expected[arrow.source] > 1:
                step["lines"].append(
                    _fan_out(f"∂{top}/∂{diagram.symbols[x]}", parts, total, waiting)
                )
            if not waiting and _engine_disagrees(x, total):
                total = x._grad
                step["lines"].append(f"but the engine's .grad is {text.brief(total)}")
            if is_scalar(total):
                step["gradient"] = f"∇ {text.number(total)}"
            elif not waiting:
                step["gradient"] = True  # as drawn
        yield step


def _engine_disagrees(node: Node, total: Data) -> bool:
    """Whether another engine has stored a gradient that is not the sum of its own rules' parts."""
    if not isinstance(node, ForeignValue) or node._grad is None:
        return False
    return not math.isclose(node._grad, total, rel_tol=1e-6, abs_tol=1e-12)


def _chain_rule(diagram: Diagram, arrow: Arrow, top: str) -> list[str]:
    result = arrow.target.node
    if arrow.contribution is None:
        count = text.counted(len(arrow.uses), "value")
        return [f"Gradient flows back to {count}, with norm {text.number(arrow.size)}."]
    source = diagram.symbols.get(next(iter(arrow.uses)), "…")
    part = text.brief(arrow.contribution)
    if result is None:
        return [f"{source} receives {part} from {arrow.target.formula}"]
    target, upstream = diagram.symbols[result], text.brief(diagram.gradients[result])
    local = "Jacobian" if arrow.local is None else text.factor(arrow.local)
    return [
        f"{source} receives ∂{top}/∂{target} × ∂{target}/∂{source}",
        f"upstream × local = {upstream} × {local} = {part}",
    ]


def _fan_out(derivative: str, parts: list[Data], total: Data, waiting: int) -> str:
    terms = [text.brief(parts[0]), *map(text.factor, parts[1:])]
    written = " + ".join(terms if len(terms) <= 4 else [terms[0], "…", terms[-1]])
    line = f"{derivative} = {written}" + (f" = {text.brief(total)}" if len(parts) > 1 else "")
    return f"{line} so far, with {waiting} more to add" if waiting else f"sum: {line}"
