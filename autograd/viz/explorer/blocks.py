"""Rectangular blocks of a tensor's entries, for the tensor viewer (viewer.js)."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping, Sequence

import numpy as np

from autograd.core.node import Node
from autograd.viz.data import Array, Data
from autograd.viz.graph import Graph

_PAGE_ENTRIES = 1_500_000  # of all the values in a saved page, and as many of the gradients


def block(arrays: Sequence[Data], ranges: Sequence[range]) -> dict[str, object]:
    """The same block of a value and of its gradient, with exact entries in base64."""
    key = tuple(slice(r.start, r.stop) for r in ranges)
    return {
        "start": [r.start for r in ranges],
        "shape": [len(r) for r in ranges],
        "arrays": [_encoded(np.asarray(array)[key]) for array in arrays],
    }


def _encoded(array: Array) -> dict[str, object]:
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    dtype = np.dtype("<f4" if np.can_cast(parts[0].dtype, np.float32) else "<f8")
    encoded = [base64.b64encode(part.astype(dtype).tobytes()).decode() for part in parts]
    return {"bytes": dtype.itemsize, "parts": encoded}


def first_entries(shape: Sequence[int], limit: int) -> list[range]:
    """The block of at most `limit` entries at the origin: the last axes whole, if they fit."""
    sizes = list(shape)
    if len(sizes) > 1 and sizes[-2] * sizes[-1] > limit:
        sizes[-1] = min(sizes[-1], max(math.isqrt(limit), limit // sizes[-2]))
    for axis in reversed(range(len(sizes))):
        sizes[axis] = min(sizes[axis], max(limit, 1))
        limit //= sizes[axis]
    return [range(size) for size in sizes]


def page_limits(sizes: Mapping[Node, int], favoured: set[Node]) -> dict[Node, int]:
    """How many entries of each tensor a page holds. Small ones are whole; the rest share evenly.

    A `favoured` tensor gets 32 shares.
    """
    shares = {x: 32 if x in favoured else 1 for x in sizes}
    limits, entries_left, shares_left = {}, _PAGE_ENTRIES, sum(shares.values())
    for x in sorted(sizes, key=lambda x: sizes[x] / shares[x]):
        limits[x] = min(sizes[x], entries_left * shares[x] // shares_left)
        entries_left, shares_left = entries_left - limits[x], shares_left - shares[x]
    return limits


def is_attention_map(node: Node) -> bool:
    """Whether a node is the softmax inside an attention op."""
    is_softmax = node.op is not None and (node.op.name == "softmax" or node.label == "weights")
    return is_softmax and node.scope is not None and "attention" in node.scope.name.lower()


def axes(graph: Graph, node: Node) -> list[tuple[str, str]]:
    """The name of each axis, and how the viewer first lays it out.

    The roles are "rows", "columns", "colour", "tiles" (side by side) and "index" (one at a time).
    Inputs and filters with one or three channels are shown as images.
    """
    shape = np.shape(graph.values[node])
    names = [f"axis {i}" for i in range(len(shape))]
    roles = [*["index"] * len(shape), "rows", "columns"][-len(shape) :]
    is_state = graph.names.is_state(node)
    if is_attention_map(node) and len(shape) == 4:
        names = ["example", "head", "query", "key"]
    elif len(shape) == 4 and (is_state or node.op is None):
        first, roles[0] = "filter" if is_state else "example", "tiles"
        if shape[1] not in (1, 3) and shape[3] in (1, 3) and shape[2] > 3:
            names, roles[1:] = [first, "row", "column", "channel"], ["rows", "columns", "colour"]
        else:
            names = [first, "channel", "row", "column"]
            roles[1] = "colour" if shape[1] in (1, 3) else "index"
    elif len(shape) == 3 and node.op is None and not is_state and min(shape[1:]) > 3 == shape[0]:
        names, roles[0] = ["channel", "row", "column"], "colour"
    return list(zip(names, roles, strict=True))
