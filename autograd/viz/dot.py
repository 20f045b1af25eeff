"""A diagram in the DOT language: colours, frames, arrows and the key."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.viz import text
from autograd.viz.diagram import Arrow, Box, Diagram, as_float
from autograd.viz.graph import is_finite, is_scalar
from autograd.viz.labels import (
    ALARM,
    GRADIENT,
    INK,
    MARK,
    MUTED,
    banner,
    cell,
    numbers,
    span,
    table,
)

_ROLES = {  # fill and outline
    "parameter": ("#dbeafe", "#2563eb"),
    "input": ("#dcfce7", "#16a34a"),
    "data": ("#f1f5f9", "#64748b"),
    "op": ("#ffffff", "#94a3b8"),
    "folded": ("#f3f0ff", "#7c6bd6"),
    "result": ("#fef3c7", "#b45309"),
}
_FRAME_FILLS = ("#f8fafc", "#eef2f7")
_ARROW = "#8492a8"
_FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # all of one width, so text fits everywhere
_PORTS = {"LR": ("e", "w"), "RL": ("w", "e"), "TB": ("s", "n"), "BT": ("n", "s")}
_COLUMNS_ON_A_PAGE = 8
_MOST_CROSSING_LABELS = 12
_QUICK_LAYOUT_FROM = 80  # arrows


class Writer:
    """Writes the statements of a DOT graph. Box i is called n{i}, and arrow i has the id e{i}."""

    def __init__(
        self,
        diagram: Diagram,
        troubles: Mapping[Node, str],
        marked: Mapping[Node, str],
        tagged: bool = False,
    ) -> None:
        self.diagram, self.graph, self.tagged = diagram, diagram.graph, tagged
        self.ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes)}
        self.banners: dict[Box, list[tuple[str, str]]] = {}
        for colour, texts in ((ALARM, troubles), (MARK, marked)):
            for node, words in texts.items():
                box, words = diagram.box_of[node], text.printable(words)
                if box.fold is not None:
                    inner = node.op.name if node.op else self.graph.names.of(node) or "input"
                    words = f"{text.printable(inner)}: {words}"
                self.banners.setdefault(box, []).append((words, colour))
        self.has_marks = bool(marked)
        self.has_modules = any(scope and scope.owner is not None for scope in self.graph.depths)
        self.ranks: dict[Box, int] = {}  # counted back from the result
        for box in reversed(diagram.boxes):
            self.ranks[box] = max((self.ranks[a.target] + 1 for a in box.outgoing), default=0)
        # Between layers of folded neurons there is no room for a number on each arrow.
        crowded = [a for a in diagram.arrows if a.target.fold and len(a.source.outgoing) > 1]
        self.dense = sum(a.local is not None for a in crowded) > _MOST_CROSSING_LABELS and all(
            self.ranks[a.source] == self.ranks[a.target] + 1 for a in diagram.arrows
        )
        sizes = [arrow.size for arrow in diagram.arrows if arrow.size and arrow.size < math.inf]
        self.largest = max(sizes, default=1.0)

    def statements(self, rankdir: str | None) -> list[str]:
        """The body of the graph, line by line."""
        if rankdir is not None and rankdir not in _PORTS:
            raise ValueError(f"rankdir must be 'LR', 'TB', 'RL', 'BT' or None, got {rankdir!r}")
        rankdir = rankdir or self._direction()
        layout: dict[str, Any] = {"rankdir": rankdir, "ranksep": 0.32}
        boxes, arrows = self.diagram.boxes, self.diagram.arrows
        is_tree = all(x.home is None and len({a.target for a in x.outgoing}) < 2 for x in boxes)
        if is_tree or self.dense:
            layout["ordering"] = "in"  # here the order of the operands costs no crossings
        if self.dense:
            layout |= {"splines": "line", "ranksep": 0.9}
        if len(arrows) >= _QUICK_LAYOUT_FROM:
            # Long arrows from a shared weight make the exact placement take minutes.
            layout |= {"nslimit": 1, "mclimit": 0.3}
        if len(arrows) >= 2 * _QUICK_LAYOUT_FROM:
            layout["splines"] = "line"
        # Straight arrows to the centre of a box would cut through its neighbours.
        ports = _PORTS[rankdir] if self.dense else (None, None)
        lengths = self._lengths() if rankdir in ("TB", "BT") else {}
        lines = [
            "graph" + _list(
                **layout, bgcolor="#ffffff", pad=0.2, nodesep=0.25, fontname=_FONT,
                fontsize=11,
            ),
            "node" + _list(
                shape="box", style="rounded,filled", margin="0.11,0.09", penwidth=1.2,
                fontname=_FONT, fontsize=13,
            ),
            "edge" + _list(
                color=_ARROW, fontname=_FONT, fontsize=11, tailport=ports[0], headport=ports[1]
            ),
            *self._nested_boxes(),
            *(self._arrow(i, arrow, lengths.get(arrow)) for i, arrow in enumerate(arrows)),
        ]  # fmt: skip
        if not self.tagged:
            lines.append("graph" + _list(label=f"<{self._key()}>", labelloc="b"))
        return [f"\t{line}\n" for line in lines]

    def _direction(self) -> str:
        """Left to right as in a textbook, unless going down makes a narrower picture."""
        shown = [self.graph.values[box.node] for box in self.diagram.boxes if box.node is not None]
        if not all(map(is_scalar, shown)):
            return "TB"
        widths = Counter(self.ranks.values())
        return "LR" if len(widths) <= max(_COLUMNS_ON_A_PAGE, 0.7 * max(widths.values())) else "TB"

    def _has_parameters(self, box: Box) -> bool:
        """Whether a box takes leaves from its own frame, as the op of a layer does."""
        return box.home is not None and any(
            arrow.source.home is box.home and not arrow.source.incoming for arrow in box.incoming
        )

    def _lengths(self) -> dict[Arrow, int]:
        """Arrows into a frame reach past its parameters, so that frames stack in one column."""
        return {
            arrow: 2
            for box in self.diagram.boxes
            if self._has_parameters(box)
            for arrow in box.incoming
            if self.graph.common_scope([arrow.source.home, box.home]) is not box.home
        }

    def _nested_boxes(self) -> Iterator[str]:
        contents: dict[Scope | None, list[Box | Scope]] = {None: []}
        for box in self.diagram.boxes:
            item: Box | Scope = box
            home = box.home
            while home is not None and home not in contents:
                contents[home] = [item]
                item, home = home, home.parent
            contents[home].append(item)

        frames, level = 0, 0
        stack: list[Box | Scope | None] = [*reversed(contents[None])]  # None ends a frame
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
                stack.append(contents[top][0])  # a frame around a lone relu says nothing
            else:
                yield f"subgraph cluster_{frames} {{ graph{self._frame(top, level)}"
                frames, level = frames + 1, level + 1
                stack += [None, *reversed(contents[top])]

    def _frame(self, scope: Scope, level: int) -> str:
        heading, size = self.graph.names.heading(scope), self.graph.names.size(scope)
        label = span(heading, "#334155", 12, bold=True)
        label += span(f"   {size}", MUTED, 12) if size else ""
        return _list(
            label=f"<{label}>", labelloc="t", labeljust="l", style="rounded,filled",
            fillcolor=_FRAME_FILLS[level % 2], color="#c3cddb", margin=10,
        )  # fmt: skip

    def _role(self, box: Box) -> str:
        last = box.members[-1]
        if last is self.graph.root:
            return "result"
        if box.fold is not None and box.fold.kind != "leaves":
            return "folded"
        if last.op is not None:
            return "op"
        if not any(x.requires_grad for x in box.members):
            return "data"
        is_parameter = not self.has_modules or any(map(self.graph.names.is_state, box.members))
        return "parameter" if is_parameter else "input"

    def _box(self, box: Box) -> str:
        role = self._role(box)
        fill, outline = _ROLES[role]
        rows = [cell(self._title(box)), *(cell(span(line, MUTED, 11)) for line in box.details)]
        if box.node is not None:
            gradient = self.diagram.gradients.get(box.node)
            rows += numbers(self.graph.values[box.node], gradient, self.tagged)
        results = {x for arrow in box.outgoing for x in arrow.uses} or {self.graph.root}
        if not all(
            is_finite(self.graph.values[x]) and is_finite(self.diagram.gradients.get(x, 0.0))
            for x in results
        ):
            fill, outline = "#fef2f2", ALARM
        banners = list(dict.fromkeys(self.banners.get(box, ())))
        if len(banners) > 4:
            banners[3:] = [(f"and {len(banners) - 3:,} more", MARK)]
        rows += [banner(words, colour) for words, colour in banners]
        return self.ids[box] + _list(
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
            cells.append(cell(span(text.counted(len(arrow.uses), "value"), MUTED, 10)))
        elif arrow.source.node is None and (x := next(iter(arrow.uses))) in self.diagram.symbols:
            cells.append(cell(span(self.diagram.symbols[x], MUTED, bold=True)))
        if arrow.local is not None and not (self.dense and arrow.target.fold):
            colour = GRADIENT if is_finite(arrow.local) else ALARM
            slope = span(f"× {text.number(arrow.local)}", colour)
            cells.append(cell(slope, href="local" if self.tagged else None))
        size = arrow.size or 0.0
        width = 1 + 2.6 * math.sqrt(size / self.largest) if is_finite(size) else 2.5
        label = table([[one] for one in cells], cellpadding=2) if cells else None
        return f"{self.ids[arrow.source]} -> {self.ids[arrow.target]}" + _list(
            id=f"e{i}",
            minlen=length,
            weight=4 if len(arrow.source.outgoing) == 1 else None,  # keeps a branch by its user
            label=label and f"<{label}>",
            penwidth=f"{width:.2f}",
            arrowsize=f"{0.7 / width**0.3:.2f}",  # Graphviz scales the head with the line
            color=None if is_finite(size) else ALARM,
            style=None if arrow.tracked else "dashed",
        )

    def _key(self) -> str:
        diagram, root = self.diagram, self.graph.root
        legend = []
        if diagram.gradients:
            seed = diagram.gradients[root]
            is_loss = is_scalar(seed) and as_float(seed) == 1
            meaning = f"∂{diagram.symbols[root]}/∂node" if is_loss else "the node's .grad"
            legend.append(f"∇ = {meaning}; wider arrows carry more gradient")
        elif not self.has_marks:  # a marked picture, such as gradcheck's, is about something else
            legend.append("No gradients yet: call backward()")
        if any(arrow.local is not None for arrow in diagram.arrows):
            legend.append("× on an arrow is the local derivative")
        lines = ["; ".join(legend)]
        if odd := [diagram.symbols[x] for x in self._unexplained()]:
            lines.append(
                f"∇ of {_few(odd)} is not from this pass alone: was .grad reset in between?"
            )
        if changed := [diagram.symbols[x] for x in self.graph.changed if x in diagram.symbols]:
            lines.append(f"The data of {_few(changed)} changed between uses: the first is shown.")
        if diagram.notes:
            lines.append(f"{len(self.graph.nodes):,} nodes. Folded: {'; '.join(diagram.notes)}.")
            lines.append("To see more, use depth=, expand= or max_nodes=.")
        rows = [[cell(span(line, MUTED))] for line in lines]
        return table([[cell("", height=8)], *rows], cellpadding=1)

    @np.errstate(all="ignore")
    def _unexplained(self) -> list[Node]:
        """The nodes whose `.grad` is not the sum of what their arrows carry."""
        found = []
        for box in self.diagram.boxes:
            parts = [arrow.contribution for arrow in box.outgoing if arrow.contribution is not None]
            if parts and box.node is not None and box.node in self.diagram.gradients:
                stored = np.asarray(self.diagram.gradients[box.node])
                if stored.shape != np.shape(parts[0]):
                    continue
                tolerance = np.finfo(stored.dtype).eps ** 0.4 * sum(map(text.norm, parts))
                if text.norm(stored - sum(parts)) > tolerance:
                    found.append(box.node)
        return found


def _few(names: list[str]) -> str:
    return ", ".join([*names[:3], "…"] if len(names) > 3 else names)


def _list(**attributes: Any) -> str:
    """A DOT attribute list. Users' text never comes here but inside an HTML-like label."""
    pairs = (
        f"{key}={x}" if key == "label" else f'{key}="{x}"'
        for key, x in attributes.items()
        if x is not None
    )
    return f" [{' '.join(pairs)}]"
