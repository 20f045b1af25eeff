"""The gradient of a long loop in bounded memory, by recursive checkpointing.

The loop is cut into segments. The graph keeps one node for a segment, with its first and last
carry, and the backward pass runs the segment again to differentiate it. Later segments consist of
segments in their turn, so a loop that is 16 times as long needs only 32 more carries.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors, next_serial, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.modes import local, switch
from autograd.ops.operands import NO_OPTIONS
from autograd.ops.shape import astype, concatenate, reshape
from autograd.transforms.trace import captured_nodes

_FAN_OUT = 16  # the segments that one segment consists of


class Progress(NamedTuple):
    """How far a loop has come: its carry, the rows that it has given, in blocks, and a position."""

    carry: list[Tensor]
    blocks: list[Tensor]
    position: int


Advance = Callable[[list[Tensor], int], Progress]  # runs a few iterations from a carry and position


def in_segments(
    advance: Advance, carry: list[Tensor], end: int
) -> tuple[list[Tensor], list[Tensor]]:
    """Call `advance` from position 0 to `end`. Gives the last carry, and all rows in one block."""
    position, blocks = 0, []
    for depth in count(1):
        carry, more, position = _run(advance, carry, position, end, depth)
        blocks += more
        if position == end:
            break
    return carry, _as_one(blocks)


def _run(advance: Advance, carry: list[Tensor], position: int, end: int, depth: int) -> Progress:
    if not depth:
        return advance(carry, position)
    blocks: list[Tensor] = []
    for _ in range(_FAN_OUT):
        if position < end:
            segment = partial(_run, advance, carry, position, end, depth - 1)
            carry, more, position = _checkpointed(segment)
            blocks += more
    return Progress(carry, _as_one(blocks), position)


def _as_one(blocks: list[Tensor]) -> list[Tensor]:
    return [concatenate(blocks)] if len(blocks) > 1 else blocks


def _traced(segment: Callable[[], Progress]) -> tuple[Progress, Tensor | None]:
    """What `segment` gives, and the tracked parts of that in one vector."""
    progress = segment()
    tracked = [x for x in (*progress.carry, *progress.blocks) if x.requires_grad]
    return progress, concatenate(tracked, axis=None) if tracked else None


def _checkpointed(segment: Callable[[], Progress]) -> Progress:
    """`segment()`, with one node in place of its graph."""
    since = next_serial()
    progress, root = _traced(segment)
    if root is None:
        return progress
    captured = captured_nodes(ancestors(root, since), since)
    vector = root._apply(_Segment(segment, captured, root._data), tuple(captured), NO_OPTIONS)
    parts, start = [], 0
    for x in (*progress.carry, *progress.blocks):
        if x.requires_grad:
            part = astype(reshape(vector[start : start + x.size], x.shape), x.dtype)
            x, start = part, start + x.size
        parts.append(x)
    cut = len(progress.carry)
    return Progress(parts[:cut], parts[cut:], progress.position)


class _Segment(Op):
    """The op from the tracked nodes that a segment has `captured` to the `result` that it gave."""

    builtin = True

    def __init__(self, segment: Callable[[], Progress], captured: list[Node], result: Any) -> None:
        super().__init__("steps", lambda *_: result, vjp=partial(_vjp, segment, captured))


def _vjp(
    segment: Callable[[], Progress],
    captured: list[Node],
    g: Any,
    out: Any,
    inputs: Sequence[Any],
    needed: Sequence[bool],
) -> list[Any]:
    create_graph = local.modes.tracking
    # The new graph starts at these, so the sweep cannot go on from one captured node to another.
    sources = {
        node: node._with_data(x if isinstance(x, Node) else node, raw(x))
        for node, x in zip(captured, inputs, strict=True)
    }
    since = next_serial()
    with switch("observer", None), switch("tracking", True):
        _, root = _traced(segment)
    graph = [] if root is None else ancestors(root, since)
    if (
        root is None
        or not np.array_equal(raw(root), raw(out), equal_nan=True)
        or not sources.keys() >= set(captured_nodes(graph, since))
        or not all(np.array_equal(raw(a), raw(b), equal_nan=True) for a, b in sources.items())
    ):
        raise RuntimeError(
            "the gradient of odeint calls the function again, and it now gives other results. It "
            "must draw no random numbers, and what it uses from outside must stay as it is until "
            "backward() has run. Pass what changes through `args`."
        )
    for node in graph:
        node.inputs = tuple([sources.get(x, x) if isinstance(x, Node) else x for x in node.inputs])
    wanted = [x for x, need in zip(sources.values(), needed, strict=True) if need]
    found = sweep(root, g, sources=wanted, create_graph=create_graph)
    return [found.get(x) for x in sources.values()]
