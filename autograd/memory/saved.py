"""Freeing the arrays that no gradient rule reads, while a transform builds a large graph.

A node keeps its result and its inputs, so that the graph can be drawn. But a transform of plain
arrays returns no graph, and most rules read little: that of `a + b` needs only shapes. So once
nothing but the graph refers to a node, its unread arrays give way to placeholders without memory.
"""

from __future__ import annotations

import weakref
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node, next_serial
from autograd.core.op import Primitive
from autograd.memory.ownership import references_to
from autograd.modes import switch
from autograd.ops.operands import Shape

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

FREE_AFTER = 1 << 22  # bytes; in a smaller graph, the time is worth more than the memory
LEAST_SIZE = 1024  # entries; the same for one array

# What the rule of each input reads of `node.saved`: 0 is the result, 1 the first input, and so on.
# Any op that is not listed here keeps everything.
READS: dict[str, tuple[tuple[int, ...], ...]] = {
    **dict.fromkeys(["exp", "sqrt", "reciprocal", "tanh", "sigmoid", "relu"], ((0,),)),
    **dict.fromkeys(["log", "square", "sin", "cos", "abs"], ((1,),)),
    **dict.fromkeys(["multiply", "matmul"], ((2,), (1,))),
    "divide": ((2,), (0, 2)),
    "gate": ((2,), ()),
    "where": ((), (1,), (1,)),
}
READ_ONLY_SHAPES = {
    "identity", "copy", "astype", "negative", "add", "subtract", "floor", "ceil", "round", "conj",
    "real", "imag", "reshape", "transpose", "broadcast_to", "concatenate", "stack", "sum", "mean",
    "cumsum", "fft", "ifft", "rfft", "irfft",
}  # fmt: skip


def keeping_saved_arrays() -> switch:
    """Free nothing in a `with` block, for code that will run the block's graph forward again."""
    return switch("on_node", lambda node: None)


class Releaser:
    """A transform sets one as the mode `on_node`, so it is called with each new tracked node."""

    def __init__(self) -> None:
        self._since, self._budget, self._limit = next_serial(), float(FREE_AFTER), 0
        # The large nodes and their views that the function may still hold, with their consumers.
        self._consumers: dict[Tensor, list[weakref.ref[Tensor]]] = {}

    def __call__(self, node: Tensor) -> None:
        size = node._data.size
        if self._budget > 0:
            if size >= LEAST_SIZE:
                self._budget -= size * node._data.dtype.itemsize
            return
        consumers = self._consumers
        for x, is_tracked in zip(node.inputs, node.needed, strict=True):
            if is_tracked and x in consumers:
                consumers[x].append(weakref.ref(node))
            elif is_tracked and x.serial < self._since:
                self._budget = np.inf  # the caller's own graph goes on here, and can be drawn
                consumers.clear()
                return
        if size >= LEAST_SIZE or (node._view and node._view.base in consumers):
            consumers[node] = []
            if len(consumers) > self._limit:
                self._collect()

    def _collect(self) -> None:
        nodes = list(self._consumers)
        while nodes:  # the newest first, since a view refers to its base
            entry = [nodes.pop()]
            outside = references_to(entry) - 1  # one is the key in `_consumers`
            references = self._consumers[entry[0]]
            if outside > len(references):
                continue
            consumers = [node for reference in references if (node := reference()) is not None]
            references[:] = map(weakref.ref, consumers)
            tuples = {id(node.inputs): node.inputs for node in consumers}
            if outside == sum(x is entry[0] for inputs in tuples.values() for x in inputs):
                del self._consumers[entry[0]]
                _release(entry[0], consumers)
            del consumers, tuples  # which would count as references to the next node
        self._limit = 2 * len(self._consumers) + 16


def _release(node: Tensor, consumers: list[Tensor]) -> None:
    """Drop the unread arrays of a node that only its `consumers` refer to."""
    node._view = node._layout = None
    constants = [i for i, is_tracked in enumerate(node.needed, 1) if not is_tracked]
    is_unread = _drop(node, [0, *constants])
    for consumer in consumers:
        is_unread &= _drop(consumer, [i for i, x in enumerate(consumer.inputs, 1) if x is node])
    if is_unread:
        node._data = _placeholder(node._data.shape, node._data.dtype)


def _drop(node: Node, positions: list[int]) -> bool:
    """Replace what is unread at these positions of `node.saved`. Is the first one unread?"""
    if node.saved is None or not isinstance(node.op, Primitive) or not positions:
        return False
    name, saved = node.op.name, list(node.saved)
    if name in READS:
        pairs = zip(READS[name], node.needed, strict=True)
        read = {i for reads, is_tracked in pairs if is_tracked for i in reads}
    elif name == "index":
        read = set(range(2, len(saved)))
    elif name in READ_ONLY_SHAPES:
        read = set()
    else:
        return False
    for i in positions:
        if i not in read and type(saved[i]) is np.ndarray:
            saved[i] = _placeholder(saved[i].shape, saved[i].dtype)
            if i and not node.needed[i - 1]:
                node.inputs = (*node.inputs[: i - 1], saved[i], *node.inputs[i:])
    node.saved = tuple(saved)
    return positions[0] not in read


@lru_cache(64)
def _placeholder(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """One NaN, broadcast, so that a read by mistake would show."""
    return np.broadcast_to(np.array(np.nan, dtype if dtype.kind in "fc" else np.float16), shape)
