"""A diagram in the DOT language: colours, clusters, arrows and the key."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.viz import text
from autograd.viz.blanks import Blanks
from autograd.viz.data import as_float, is_finite, is_real_scalar, is_scalar
from autograd.viz.diagram import Arrow, Box, Diagram
from autograd.viz.labels import (
    ALARM,
    CAUTION,
    GRADIENT,
    INK,
    MARK,
    MUTED,
    banner,
    blank_field,
    cell,
    numbers,
    span,
    table,
)
from autograd.viz.symbols import leaf_role

ROLES = {  # fill and outline
    "parameter": ("#dbeafe", "#2563eb"),
    "input": ("#dcfce7", "#16a34a"),
    "data": ("#f1f5f9", "#64748b"),
    "op": ("#ffffff", "#94a3b8"),
    "folded": ("#f3f0ff", "#7c6bd6"),
    "result": ("#fef3c7", "#b45309"),
}
_CLUSTER_FILLS = ("#f8fafc", "#eef2f7")
ARROW = "#8492a8"
FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # all of one width, so text fits everywhere
_PORTS = {"LR": ("e", "w"), "RL": ("w", "e"), "TB": ("s", "n"), "BT": ("n", "s")}
_COLUMNS_ON_A_PAGE = 8
_MOST_CROSSING_LABELS = 12
_QUICK_LAYOUT_FROM = 80  # arrows


class Writer:
    """Writes the statements of a DOT graph. Box i is called n{i}, and arrow i has the id e{i}."""

    def __init__(
        self,
        diagram: Diagram,
        anomalies: Mapping[Node, str],
        marked: Mapping[Node, str],
        blanks: Blanks,
        *,
        numbers: bool = True,
        tagged: bool = False,
    ) -> None:
        self.blanks, self.shows_numbers = blanks, numbers
        self.diagram, self.graph, self.tagged = diagram, diagram.graph, tagged
        self.ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes)}
        self.banners: dict[Box, list[tuple[str, str]]] = {}
        for colour, texts in ((ALARM, anomalies), (MARK, marked)):
            for node, words in texts.items():
                box, words = diagram.box_of[node], text.printable(words)
                if box.fold is not None:
                    inner = node.op.name if node.op else self.graph.names.of(node) or "input"
                    words = f"{text.printable(inner)}: {words}"
                self.banners.setdefault(box, []).append((words, colour))
        self.mismatched = [] if tagged or blanks else self._mark_mismatched()
        self.has_marks = bool(marked)
        self.ranks: dict[Box, int] = {}  # counted back from the result
        for box in reversed(diagram.boxes):
            self.ranks[box] = max((self.ranks[a.target] + 1 for a in box.outgoing), default=0)
        # Between layers of folded neurons there is no room for a number on each arrow.
        crowded = [a for a in diagram.arrows if a.target.fold and len(a.source.outgoing) > 1]
        self.crowded = sum(a.local is not None for a in crowded) > _MOST_CROSSING_LABELS
        self.dense = self.crowded and all(
            self.ranks[a.source] == self.ranks[a.target] + 1 for a in diagram.arrows
        )
        self.contents = self._contents()
        sizes = [arrow.size for arrow in diagram.arrows if arrow.size and arrow.size < math.inf]
        self.largest = max(sizes, default=1.0)

    def statements(self, rankdir: str | None) -> list[str]:
        """The body of the graph, line by line."""
        if rankdir is not None and rankdir not in _PORTS:
            raise ValueError(f"rankdir must be 'LR', 'TB', 'RL', 'BT' or None, got {rankdir!r}")
        rankdir = rankdir or self._direction()
        layout: dict[str, Any] = {"rankdir": rankdir, "ranksep": 0.32}
        boxes, arrows = self.diagram.boxes, self.diagram.arrows
        is_tree = all(x.cluster is None and len({a.target for a in x.outgoing}) < 2 for x in boxes)
        if is_tree:
            layout["ordering"] = "in"  # here the order of the operands costs no crossings
        has_factors = self.shows_numbers and all(arrow.local is not None for arrow in arrows)
        if rankdir in ("LR", "RL") and has_factors and not self.crowded:
            layout["ranksep"] = 0.2  # the number on each arrow already keeps its boxes apart
        if self.dense:
            layout |= {"splines": "line", "ranksep": 0.9, "newrank": "true"}
        if len(arrows) >= _QUICK_LAYOUT_FROM and not (self.dense and len(boxes) <= 60):
            # Long arrows from a shared weight make the exact placement take minutes.
            layout |= {"nslimit": 1, "mclimit": 0.3}
        if len(arrows) >= 2 * _QUICK_LAYOUT_FROM and not self.dense:
            layout["splines"] = "line"
        # Straight arrows to the centre of a box would cut through its neighbours.
        ports = _PORTS[rankdir] if self.dense else (None, None)
        lengths = self._lengths() if rankdir in ("TB", "BT") else {}
        lines = [
            "graph" + attributes(
                **layout, bgcolor="#ffffff", pad=0.1, nodesep=0.25, fontname=FONT,
                fontsize=11,
            ),
            "node" + attributes(
                shape="box", style="rounded,filled", margin=0.09, penwidth=1.2,
                fontname=FONT, fontsize=13,
            ),
            "edge" + attributes(
                color=ARROW, fontname=FONT, fontsize=11, tailport=ports[0], headport=ports[1]
            ),
            *self._nested_boxes(rankdir),
            *(self._arrow(i, arrow, lengths.get(arrow)) for i, arrow in enumerate(arrows)),
        ]  # fmt: skip
        if not self.tagged and (key := self._key()):
            lines.append("graph" + attributes(label=f"<{key}>", labelloc="b"))
        return [f"\t{line}\n" for line in lines]

    def _direction(self) -> str:
        """Left to right as in a textbook, unless going down makes a narrower picture."""
        shown = [self.graph.values[box.node] for box in self.diagram.boxes if box.node is not None]
        if not all(map(is_scalar, shown)):
            return "TB"
        if self.dense:
            return "LR"  # going down, a fan of arrows would leave no free corner for a title
        widths = Counter(self.ranks.values())
        return "LR" if len(widths) <= max(_COLUMNS_ON_A_PAGE, 0.7 * max(widths.values())) else "TB"

    def _has_parameters(self, box: Box) -> bool:
        """Whether a box takes leaves from its own cluster, as the op of a layer does."""
        return box.cluster is not None and any(
            arrow.source.cluster is box.cluster and not arrow.source.incoming
            for arrow in box.incoming
        )

    def _lengths(self) -> dict[Arrow, int]:
        """Arrows into a cluster span two ranks, so that clusters stack in one column."""
        return {
            arrow: 2
            for box in self.diagram.boxes
            if self._has_parameters(box)
            for arrow in box.incoming
            if self.graph.common_scope([arrow.source.cluster, box.cluster]) is not box.cluster
        }

    def _contents(self) -> dict[Scope | None, list[Box | Scope]]:
        """The boxes and the clusters that lie directly in each cluster."""
        contents: dict[Scope | None, list[Box | Scope]] = {None: []}
        for box in self.diagram.boxes:
            item: Box | Scope = box
            cluster = box.cluster
            while cluster is not None and cluster not in contents:
                contents[cluster] = [item]
                item, cluster = cluster, cluster.parent
            contents[cluster].append(item)
        return contents

    def _is_row(self, cluster: Scope) -> bool:
        """Whether a cluster is full of modules that work side by side, as a layer's neurons do."""
        for item in self.contents[cluster]:
            call = item if isinstance(item, Scope) else item.fold and item.fold.scope
            while isinstance(item, Scope):
                item = self.contents[item][-1]
            users = [arrow.target.cluster for arrow in item.outgoing]
            if not call or any(self.graph.common_scope([x, cluster]) is cluster for x in users):
                return False
        return True

    def _nested_boxes(self, rankdir: str) -> Iterator[str]:
        contents = self.contents
        clusters, level = 0, 0
        stack: list[Box | Scope | None] = [*reversed(contents[None])]  # None ends a cluster
        while stack:
            top = stack.pop()
            if top is None:
                level -= 1
                yield "}"
            elif isinstance(top, Box):
                yield self._box(top)
            elif (
                top.owner is not None and len(contents[top]) == 1 and not self.graph.names.size(top)
            ):
                stack.append(contents[top][0])  # a cluster around a lone relu says nothing
            else:
                yield f"subgraph cluster_{clusters} {{ graph{self._cluster(top, level)}"
                collapsed = [self.ids[x] for x in contents[top] if isinstance(x, Box)]
                if len(collapsed) > 1 and not self.dense and self._is_row(top):
                    collapsed = (
                        collapsed[::-1] if "R" in rankdir else collapsed
                    )  # on its side, dot mirrors it
                    yield f"{{ rank=same; {' -> '.join(collapsed)}{attributes(style='invis')} }}"
                clusters, level = clusters + 1, level + 1
                stack += [None, *reversed(contents[top])]

    def _cluster(self, scope: Scope, level: int) -> str:
        heading, size = self.graph.names.heading(scope), self.graph.names.size(scope)
        label = span(heading, "#334155", 12, bold=True)
        label += span(f"   {size}", MUTED, 12) if size else ""
        return attributes(
            label=f"<{label}>", labelloc="t", labeljust="l", style="rounded,filled",
            fillcolor=_CLUSTER_FILLS[level % 2], color="#c3cddb", margin=10,
            comment="row" if self.dense and self._is_row(scope) else "frame",  # see neuron_order.py
        )  # fmt: skip

    def _role(self, box: Box) -> str:
        last = box.members[-1]
        if any(x in self.graph.roots for x in box.results):
            return "result"
        if box.fold is not None and box.fold.kind != "leaves":
            return "folded"
        if last.op is not None:
            return "op"
        return leaf_role(self.graph, box.members)

    def _box(self, box: Box) -> str:
        role = self._role(box)
        fill, outline = ROLES[role]
        rows = [cell(self._title(box)), *(cell(span(line, MUTED, 11)) for line in box.details)]
        if box.node is not None and self.shows_numbers:
            gradient, blank = self.diagram.gradients.get(box.node), self.blanks.parts(box.node)
            blank = [part for part in blank if part == "value" or box.node.requires_grad]
            masked = box.node in self.graph.masked
            rows += numbers(self.graph.values[box.node], gradient, self.tagged, masked, blank)
        shown = [x for x in box.results if self.shows_numbers and not self.blanks.parts(x)]
        if not all(self.graph.is_finite_node(x, self.diagram.gradients) for x in shown):
            fill, outline = "#fef2f2", ALARM
        banners = list(dict.fromkeys(self.banners.get(box, ())))
        if len(banners) > 4:
            banners[3:] = [(f"and {len(banners) - 3:,} more", MARK)]
        rows += [banner(words, colour) for words, colour in banners]
        return self.ids[box] + attributes(
            label=f"<{table([[row] for row in rows], cellpadding=1)}>",
            id=self.ids[box],
            ordering="in" if self._has_parameters(box) else None,
            fillcolor=fill,
            color=banners[-1][1] if banners else outline,
            penwidth=2.5 if banners else None,
            style="rounded,filled,dashed" if box.fold and box.fold.kind == "run" else None,
            **{"class": role},
        )

    def _title(self, box: Box) -> str:
        if box.node is None:
            return span(box.formula, bold=True)
        named = self.diagram.is_named(box.node)
        title = span(self.diagram.symbols[box.node], INK if named else MUTED, bold=True)
        if box.formula:
            title += span(f" = {box.formula}")
        if np.ndim(value := self.graph.values[box.node]):
            title += span(f"   {text.shape(value)}", MUTED)
        return title

    def _arrow(self, i: int, arrow: Arrow, length: int | None) -> str:
        cells = []
        if len(arrow.uses) > 1:
            cells.append(cell(span(text.counted(len(arrow.uses), "value"), MUTED)))
        elif arrow.source.node is None and (x := next(iter(arrow.uses))) in self.diagram.symbols:
            cells.append(cell(span(self.diagram.symbols[x], MUTED, bold=True)))
        if (changed := self.diagram.rearranged(arrow)) is not None:
            cells.append(cell(span(f"′ {text.shape(self.graph.values[changed])}", MUTED)))
        has_factor = self.shows_numbers and not (self.crowded and arrow.target.fold)
        if arrow.local is not None and has_factor and self.blanks.covers(arrow):
            cells.append(blank_field("×", GRADIENT))
        elif arrow.local is not None and has_factor:
            colour = GRADIENT if is_finite(arrow.local) else ALARM
            slope = span(f"× {text.number(arrow.local)}", colour)
            cells.append(cell(slope, href="local" if self.tagged else None))
        size = 0.0 if self.blanks else arrow.size or 0.0  # a width would hint at the answer
        width = 1 + 2.6 * math.sqrt(size / self.largest) if is_finite(size) else 2.5
        label = table([[one] for one in cells], cellpadding=2) if cells else None
        return f"{self.ids[arrow.source]} -> {self.ids[arrow.target]}" + attributes(
            id=f"e{i}",
            minlen=length,
            weight=4 if len(arrow.source.outgoing) == 1 else None,  # keeps a branch by its user
            # A straight arrow does not pass the spot that the layout keeps for a `label`.
            **{"xlabel" if self.dense else "label": label and f"<{label}>"},
            penwidth=f"{width:.2f}",
            arrowsize=f"{0.7 / width**0.3:.2f}",  # Graphviz scales the head with the line
            color=None if is_finite(size) else ALARM,
            style=None if arrow.tracked else "dashed",
        )

    def _key(self) -> str:
        diagram, root = self.diagram, self.graph.root
        legend = []
        if diagram.gradients:
            # With several results, the gradient is that of the one that nothing else used.
            ends = [
                x for x in self.graph.roots if x in diagram.gradients and not self.graph.uses[x]
            ]
            root = ends[0] if ends else root
            seed = diagram.gradients.get(root, 0.0)
            is_loss = len(ends) == 1 and is_real_scalar(seed) and as_float(seed) == 1
            is_loss = is_loss and root in diagram.symbols
            meaning = f"∂{diagram.symbols[root]}/∂node" if is_loss else "the node's .grad"
            legend.append(f"∇ = {meaning}")
            legend += [] if self.blanks else ["wider arrows carry more gradient"]
        elif self.shows_numbers and not self.blanks and not self.has_marks:
            legend.append("No gradients yet: call backward()")
        if self.shows_numbers and any(arrow.local is not None for arrow in diagram.arrows):
            legend.append("× on an arrow is the local derivative")
        lines = ["; ".join(legend)]
        if any(diagram.rearranged(arrow) is not None for arrow in diagram.arrows):
            lines.append("′ is a tensor reshaped or transposed, to the shape on its arrow.")
        if changed := [diagram.symbols[x] for x in self.graph.changed if x in diagram.symbols]:
            lines.append(f"The data of {_few(changed)} changed between uses: the first is shown.")
        if diagram.notes:
            lines.append(f"{len(self.graph.nodes):,} nodes. Folded: {'; '.join(diagram.notes)}.")
            lines.append("To see more, use expand= or depth=, or explore() in place of draw().")
        rows = [[cell(span(line, MUTED, 12))] for line in lines if line]
        if odd := self.mismatched:
            warning = (
                f"∇ of {_few([*odd])} is not from this pass alone: was .grad reset in between?"
            )
            rows.insert(0, [cell(span(warning, CAUTION, 13, bold=True))])
        return table([[cell("", height=8)], *rows], cellpadding=1) if rows else ""

    def _mark_mismatched(self) -> list[str]:
        """Put a banner on each box with a `.grad` that this pass does not explain. Name them."""
        diagram, graph = self.diagram, self.graph
        leaves = [x for x in graph.nodes if x.op is None]
        shown = [box.node for box in diagram.boxes if box.node is not None]
        found = graph.mismatched(diagram.gradients, dict.fromkeys([*leaves, *shown]))
        for node, total in found.items():
            box = diagram.box_of[node]
            if box.node is not node:
                words = "holds a ∇ that is not from this pass alone"
            elif is_scalar(total):
                words = f"this pass gave ∇ {text.number(total)}"
            else:
                words = "∇ is not from this pass alone"
            self.banners.setdefault(box, []).append((words, CAUTION))
        return [graph.names.of(x) or diagram.symbols.get(x, "an input") for x in found]


def _few(names: list[str]) -> str:
    return ", ".join([*names[:3], "…"] if len(names) > 3 else names)


def attributes(**settings: Any) -> str:
    """A DOT attribute list. Users' text never comes here but inside an HTML-like label."""
    pairs = (
        f"{key}={x}" if key.endswith("label") else f'{key}="{x}"'
        for key, x in settings.items()
        if x is not None
    )
    return f" [{' '.join(pairs)}]"
