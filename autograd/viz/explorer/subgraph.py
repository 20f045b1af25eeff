"""One group as boxes and arrows: its parts, and what comes in from outside."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.composites import is_composite
from autograd.viz.data import is_scalar
from autograd.viz.derivatives import Use, carries_gradient
from autograd.viz.explorer.hierarchy import Group, Part
from autograd.viz.names import module_call
from autograd.viz.symbols import formula, leaf_role

if TYPE_CHECKING:
    from autograd.viz.explorer.backend import Backend

Record = dict[str, Any]
_MOST_APART = 3  # inputs of a folded box that keep boxes of their own; an op may have more
_MOST_LISTED = 200
_KEYWORDS = re.compile(r"(, |(?<=\())\w+=.*")  # of a module's settings: shown once it is open


@dataclass(eq=False, slots=True)
class Bundle:
    """Several inputs of one kind in one box."""

    nodes: list[Node] = field(default_factory=list)


Links = dict[tuple[Part | Bundle, Part], list[tuple[Node, Use]]]


class Subgraph:
    """The `boxes` and `arrows` of a group, as the browser takes them, and a `note` on them."""

    def __init__(self, backend: Backend, group: Group) -> None:
        self.backend, self.group, self.note = backend, group, ""
        self.graph, self.hierarchy, self.symbols = backend.graph, backend.hierarchy, backend.symbols
        self.parts = self.hierarchy.parts(group)
        links = self._bundled(self._without_shared(self._links()))
        self.sources = [x for x in dict.fromkeys(x for x, _ in links) if x not in self._own]
        leaves = [x for x in self.sources if isinstance(x, Node) and x.op is None]
        backend.check_leaves(leaves)
        backend.flow.find_local_derivatives(
            use for (_, to), found in links.items() if isinstance(to, Node) for _, use in found[:2]
        )
        numbers = {x: i for i, x in enumerate([*self.sources, *self.parts])}
        self.boxes = [*map(self._input_box, self.sources), *map(self._part_box, self.parts)]
        self.arrows = [
            [numbers[source], numbers[target], *self._arrow(source, target, found)]
            for (source, target), found in links.items()
        ]

    @cached_property
    def _own(self) -> set[Part | Bundle]:
        return set(self.parts)

    def _links(self) -> Links:
        hierarchy, links = self.hierarchy, Links()
        for part in self.parts:
            start, _ = hierarchy.span(part)
            for op in [part] if isinstance(part, Node) else self.backend.liveness.entry_ops(part):
                for x, use in self.symbols.inputs(op):
                    source: Part = x
                    if (at := hierarchy.position.get(x, -1)) >= start:
                        continue
                    if at >= self.group.start:
                        source = hierarchy.part_with(self.group, x)
                    elif at < 0 and isinstance(part, Group) and self._is_private(x, op, part):
                        continue
                    links.setdefault((source, part), []).append((x, use))
        return links

    def _is_private(self, leaf: Node, user: Node, part: Group) -> bool:
        """Whether a leaf belongs inside `part`, as a module's parameters do."""
        is_state = self.graph.names.is_state(leaf)
        scope = module_call(user.scope) if is_state else self.backend.placement[leaf]
        return self.graph.depths[scope] > self.graph.depths[part.outer_scope]

    def _without_shared(self, links: Links) -> Links:
        """Drop the arrows from one input to every iteration of a loop, and name it in `note`."""
        inner = [to for source, to in links if source in self._own]
        outer = [(x, to) for x, to in links if x not in self._own and isinstance(to, Group)]
        side_by_side = len(self.parts) > 4 and not inner and self.group is not self.hierarchy.top
        counts = Counter(x for x, _ in outer)
        shared = [x for x in counts if isinstance(x, Node) and counts[x] > _MOST_APART]
        notes = ["None of these uses another."] if side_by_side else []
        if shared:
            named = [self.symbols.name(x) for x in shared if x.op is None or self.graph.names.of(x)]
            listed = ", ".join(named) if len(named) == len(shared) <= 4 else ""
            notes.append(f"They share {listed or text.counted(len(shared), 'input')}.")
        self.note = " ".join(notes)
        dropped = {link for link in outer if side_by_side or counts[link[0]] > _MOST_APART}
        return {link: found for link, found in links.items() if link not in dropped}

    def _bundled(self, links: Links) -> Links:
        targets: dict[Node, list[Part]] = {}
        for x, to in links:
            if isinstance(x, Node) and x not in self._own:
                targets.setdefault(x, []).append(to)
        many = len({*map(tuple, targets.values())}) > 32
        by_targets: dict[Hashable, list[Node]] = {}
        for x, found in targets.items():
            by_targets.setdefault((self._role(x), *(() if many else found)), []).append(x)
        bundles: dict[Any, Bundle] = {}
        for nodes in by_targets.values():
            to_an_op = any(isinstance(to, Node) for to in targets[nodes[0]])
            if len(nodes) > _MOST_APART * (3 if to_an_op else 1):
                bundles.update(dict.fromkeys(nodes, Bundle(nodes)))
        merged = Links()
        for (x, to), uses in links.items():
            merged.setdefault((bundles.get(x, x), to), []).extend(uses)
        return merged

    def _role(self, node: Node) -> str:
        return "outside" if node.op is not None else leaf_role(self.graph, [node])

    def _input_box(self, source: Part | Bundle) -> Record:
        if isinstance(source, Bundle):
            nodes, role = source.nodes, self._role(source.nodes[0])
            title = text.counted(len(nodes), "parameter" if role == "parameter" else "input")
            names = [self._member_name(x) for x in nodes[:_MOST_LISTED]]
            members = [
                [self.backend.key(x), name, *self.backend.numbers(x)]
                for x, name in zip(nodes, names, strict=False)
            ]
            box = {"title": title, "note": f"{names[0]} … {self._member_name(nodes[-1])}"}
            more = len(nodes) - len(members)
            return (
                box | {"role": role, "members": members, "more": more} | self._state(nodes, nodes)
            )
        assert isinstance(source, Node)
        box = {"title": self._source_name(source), "role": self._role(source)}
        if source.op is None and (origin := formula(self.graph, source, [], str)):
            box["title"] += f" = {origin}"
        if source.op is not None:
            where = self.symbols.where(source) or text.printable(source.op.name)
            box["note"] = f"from {where}"
        return box | {"node": self.backend.key(source)} | self._state([source], [source])

    def _source_name(self, node: Node) -> str:
        return self.symbols.symbol(node, self.group) or "input"

    def _member_name(self, node: Node) -> str:
        origin = ".".join(self.symbols.where(node).split(".")[-2:])
        origin = " ".join(filter(None, [origin, self.symbols.repetition(node)]))
        return self.symbols.symbol(node, self.group) or origin or "input"

    def _part_box(self, part: Part) -> Record:
        results = self.backend.results(part)
        is_end = any(x in self.graph.roots for x in results)
        if isinstance(part, Node):
            is_output = self.group is not self.hierarchy.top and self.backend.is_output(
                part, self.group
            )
            box = {"title": self.symbols.equation(part, self.group), "node": self.backend.key(part)}
            role = "result" if is_end or is_output else "op"
            if is_composite(part):
                box["group"], role = f"p@{part.serial}", "folded" if role == "op" else role
            return box | {"role": role} | self._state([part], [part])
        parts, names = self.hierarchy.parts(part), self.graph.names
        notes = [part.note or text.counted(part.end - part.start, "op")]
        if part.kind == "scope" and part.scope is not None and part.scope.owner is not None:
            kind = part.note or _KEYWORDS.sub(")", names.kind(part.scope)).removesuffix("()")
            notes = [kind if kind != part.title.partition("#")[0] else names.size(part.scope)]
        elif part.kind == "loop" and isinstance(first := parts[0], Group) and first.kind == "scope":
            assert isinstance(parts[-1], Group)
            notes = [f"{first.title} … {parts[-1].title}"]
        inside = [x for x in self.backend.marks if self.backend.is_inside(x, part)]
        box = {"title": part.title, "note": notes[0], "group": self.backend.group_key(part)}
        if len(parts) == 1 and isinstance(op := parts[0], Node) and is_composite(op):
            box["group"] = f"p@{op.serial}"  # the function's view would hold nothing but this op
            box["note"] = notes[0] if part.scope and part.scope.owner else ""
        box |= {"role": "result" if is_end else "folded"} | self._state(results, inside)
        if part.kind in ("loop", "range") and self.backend.gradients:
            # From its first iteration to its last, so that a gradient that vanishes inside shows.
            sizes = [self.backend.size(self.backend.results(x)) for x in parts]
            return box | {"sizes": sizes, "stack": True}
        return box | {"stack": part.kind in ("loop", "range")}

    def _state(self, results: list[Node], marked: list[Node]) -> Record:
        backend = self.backend
        size = backend.size(results)
        if len(results) == 1:
            value, gradient = backend.numbers(results[0])
        else:
            value = text.counted(len(results), "value")
            gradient = "" if size is None else f"rms {text.number(backend.rms(results), 2)}"
        state: Record = {"value": value, "gradient": gradient, "sizes": [size]}
        state["scalar"] = len(results) == 1 and is_scalar(self.graph.values[results[0]])
        if marks := list(dict.fromkeys(mark for x in marked for mark in backend.marks.get(x, ()))):
            state["marks"] = marks[:2]
        elif any(x in backend.mismatched for x in results):
            state["marks"] = [("not from this pass alone", "caution")]
        if not all(self.graph.is_finite_node(x, backend.gradients) for x in results):
            state["nonfinite"] = True
        return state

    def _arrow(self, source: Any, target: Part, found: list[tuple[Node, Use]]) -> tuple[str, bool]:
        nodes, label = dict.fromkeys(x for x, _ in found), ""
        if len(nodes) > 1:
            label = "" if isinstance(source, Bundle) else text.counted(len(nodes), "value")
        elif isinstance(target, Node) and len(found) <= 2:
            local_derivatives = [self.backend.flow.local_derivatives[use] for _, use in found]
            label = ", ".join(f"× {text.number(x)}" for x in local_derivatives if x is not None)
            symbol = self.symbols.symbol(found[0][0], self.group)
            if isinstance(source, Group) and symbol != source.title:
                label = f"{symbol}  {label}".strip()
        return label, any(carries_gradient(use) for _, use in found)
