"""Symbols for nodes without a name, and formulas written with them. For `draw` and `explore`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from types import EllipsisType

import numpy as np

from autograd.core.node import Node
from autograd.ops.elementwise import add
from autograd.viz import text
from autograd.viz.graph import Graph, Operand

MOST_OPERANDS = 6  # of more, a formula has the first and the last


class SymbolSupply:
    """Makes up symbols such as v₁, v₂, data and mask₂, skipping those that are `taken`."""

    def __init__(self, taken: Container[str] = (), first: int = 1) -> None:
        self._taken, self._first = taken, first
        self._counters: dict[str, Iterator[int]] = {}

    def numbered(self, stem: str) -> str:
        """The next free symbol with this stem. The first "data" and "mask" go without a number."""
        counter = self._counters.setdefault(stem, itertools.count(self._first))
        plain = stem in ("data", "mask")
        symbols = (stem if plain and n == 1 else stem + text.subscript(n) for n in counter)
        return next(symbol for symbol in symbols if symbol not in self._taken)

    def for_node(self, graph: Graph, node: Node, tracked_stem: str = "v") -> str:
        """The next symbol for a node, whose stem tells tracked nodes from data and masks."""
        if node.requires_grad:
            return self.numbered(tracked_stem)
        return self.numbered("mask" if np.asarray(graph.values[node]).dtype.kind == "b" else "data")


def leaf_role(graph: Graph, leaves: Sequence[Node]) -> str:
    """What decides the colour of a box of leaves: "data", "parameter" or "input"."""
    if not any(x.requires_grad for x in leaves):
        return "data"
    is_parameter = not graph.has_modules or any(map(graph.names.is_state, leaves))
    return "parameter" if is_parameter else "input"


def formula(
    graph: Graph, node: Node, operands: Sequence[Operand], write: Callable[[Node], str]
) -> str:
    """The op of a node, or the sum that it ends, with each operand node written by `write`."""
    if node.op is None:
        origin = getattr(node, "_origin", None)  # an untracked op that made NaN: core/origins.py
        return "" if origin is None else f"… {origin.op}(…)"
    if node.op is add and len(operands) > 2:
        addends = [x for x in operands if isinstance(x, Node) or x != 0]
        return " + ".join(write_operands(addends, write)).replace("+ −", "− ")
    first = graph.operands[node][0]
    ndim = np.ndim(graph.values[first]) if isinstance(first, Node) else 0
    written = write_operands(operands, write)
    return text.formula(text.printable(node.op.name), written, node.options, ndim)


def write_operands(
    operands: Sequence[Operand | EllipsisType], write: Callable[[Node], str]
) -> list[str]:
    """Operands as they appear in a formula; of very many, only the ends."""
    if len(operands) > MOST_OPERANDS:
        operands = [operands[0], ..., operands[-1]]
    written = [
        write(x) if isinstance(x, Node) else "…" if x is ... else text.number(x) for x in operands
    ]
    if len(written) > 2:
        return [word for i, word in enumerate(written) if written[i : i + 2] != ["…", "…"]]
    return written
