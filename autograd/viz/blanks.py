"""Which numbers a picture for an exam leaves blank."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from autograd.core.node import Node
from autograd.viz.diagram import Arrow
from autograd.viz.graph import Graph

Part = Literal["value", "gradient", "both"]
Blank = Literal["values", "gradients"] | Node | Iterable[Node] | Mapping[Node, Part]


class Blanks:
    """The nodes whose `values` and whose `gradients` are left for the reader to fill in."""

    def __init__(self, graph: Graph, blank: Blank = ()) -> None:
        self.values, self.gradients = set[Node](), set[Node]()
        if isinstance(blank, str):
            if blank not in ("values", "gradients"):
                raise ValueError(f"blank must be 'values', 'gradients' or nodes, got {blank!r}")
            # Without the values of the leaves, nothing could be worked out.
            self.values = set(graph.operands if blank == "values" else ())
            self.gradients = set(graph.nodes)
            return
        if isinstance(node := graph.node_for(blank), Node):
            blank = [node]
        if not isinstance(blank, Iterable):
            raise TypeError(f"blank must be nodes, 'values' or 'gradients', got {blank!r}")
        pairs = blank.items() if isinstance(blank, Mapping) else [(x, "both") for x in blank]
        for given, part in pairs:
            if not isinstance(node := graph.node_for(given), Node) or node not in graph.values:
                raise ValueError(f"cannot leave {given!r:.60} blank: it is no node of this graph")
            if part not in ("value", "gradient", "both"):
                raise ValueError(f"a blank is a 'value', a 'gradient' or 'both', got {part!r}")
            self.values.update([node] * (part != "gradient"))
            self.gradients.update([node] * (part != "value"))

    def __bool__(self) -> bool:
        return bool(self.values or self.gradients)

    def parts(self, node: Node) -> list[str]:
        """Which of "value" and "gradient" are blank for a node."""
        return ["value"] * (node in self.values) + ["gradient"] * (node in self.gradients)

    def covers(self, arrow: Arrow) -> bool:
        """Whether the local derivative on an arrow would give a blank away, as x does in w × x."""
        inputs = [x for other in arrow.target.incoming for x in other.uses]
        if not self.values.isdisjoint([*inputs, *arrow.target.results]):
            return True
        return not self.gradients.isdisjoint(arrow.uses)
