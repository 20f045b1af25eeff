"""One place as boxes and arrows: its parts, and what comes in from outside."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from autograd.core.node import Node
from autograd.viz import text
from autograd.viz.explorer.places import Part, Place
from autograd.viz.graph import Use, carries_gradient, is_scalar
from autograd.viz.names import module_call

if TYPE_CHECKING:
    from autograd.viz.explorer.atlas import Atlas

Record = dict[str, Any]
_MOST_APART = 3  # inputs of a folded box that keep boxes of their own; an op may have more
_MOST_LISTED = 200
_KEYWORDS = re.compile(r"(, |(?<=\())\w+=.*")  # of a module's settings: shown once it is open


@dataclass(eq=False, slots=True)
class Bundle:
    """Several inputs of one kind in one box."""

    nodes: list[Node] = field(default_factory=list)


Links = dict[tuple[Part | Bundle, Part], list[tuple[Node, Use]]]


class View:
    """The `boxes` and `arrows` of a place, as the browser takes them, and a `note` on them."""

    def __init__(self, atlas: Atlas, place: Place) -> None:
        self.atlas, self.place, self.note = atlas, place, ""
        self.graph, self.places, self.symbols = atlas.graph, atlas.places, atlas.symbols
        self.parts = self.places.parts(place)
        links = self._bundled(self._without_shared(self._links()))
        self.sources = [x for x in dict.fromkeys(x for x, _ in links) if x not in self._own]
        leaves = [x for x in self.sources if isinstance(x, Node) and x.op is None]
        atlas.check_leaves(leaves)
        atlas.flow.find_slopes(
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
        places, links = self.places, Links()
        for part in self.parts:
            start, _ = places.span(part)
            for op in [part] if isinstance(part, Node) else self.atlas.reach.entrances(part):
                for x, use in self.symbols.inputs(op):
                    source: Part = x
                    if (at := places.position.get(x, -1)) >= start:
                        continue
                    if at >= self.place.start:
                        source = places.part_with(self.place, x)
                    elif at < 0 and isinstance(part, Place) and self._is_private(x, op, part):
                        continue
                    links.setdefault((source, part), []).append((x, use))
        return links

    def _is_private(self, leaf: Node, user: Node, part: Place) -> bool:
        """Whether a leaf is a module's own business, as its parameters are."""
        is_state = self.graph.names.is_state(leaf)
        home = module_call(user.scope) if is_state else self.atlas.homes[leaf]
        return self.graph.depths[home] > self.graph.depths[part.outer_scope]

    def _without_shared(self, links: Links) -> Links:
        """Arrows to every turn of a loop would tangle the view, so a note speaks for them."""
        inner = [to for source, to in links if source in self._own]
        outer = [(x, to) for x, to in links if x not in self._own and isinstance(to, Place)]
        side_by_side = len(self.parts) > 4 and not inner and self.place is not self.places.top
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
        groups: dict[Hashable, list[Node]] = {}
        for x, found in targets.items():
            groups.setdefault((self._role(x), *(() if many else found)), []).append(x)
        bundles: dict[Any, Bundle] = {}
        for nodes in groups.values():
            to_an_op = any(isinstance(to, Node) for to in targets[nodes[0]])
            if len(nodes) > _MOST_APART * (3 if to_an_op else 1):
                bundles.update(dict.fromkeys(nodes, Bundle(nodes)))
        merged = Links()
        for (x, to), uses in links.items():
            merged.setdefault((bundles.get(x, x), to), []).extend(uses)
        return merged

    def _role(self, node: Node) -> str:
        if node.op is not None:
            return "outside"
        if not node.requires_grad:
            return "data"
        is_parameter = not self.atlas.has_modules or self.graph.names.is_state(node)
        return "parameter" if is_parameter else "input"

    def _input_box(self, source: Part | Bundle) -> Record:
        if isinstance(source, Bundle):
            nodes, role = source.nodes, self._role(source.nodes[0])
            title = text.counted(len(nodes), "parameter" if role == "parameter" else "input")
            names = [self._member_name(x) for x in nodes[:_MOST_LISTED]]
            members = [
                [self.atlas.key(x), name, *self.atlas.numbers(x)]
                for x, name in zip(nodes, names, strict=False)
            ]
            box = {"title": title, "note": f"{names[0]} … {self._member_name(nodes[-1])}"}
            more = len(nodes) - len(members)
            return (
                box | {"role": role, "members": members, "more": more} | self._state(nodes, nodes)
            )
        assert isinstance(source, Node)
        box = {"title": self._source_name(source), "role": self._role(source)}
        if source.op is not None:
            where = self.symbols.where(source) or text.printable(source.op.name)
            box["note"] = f"from {where}"
        return box | {"node": self.atlas.key(source)} | self._state([source], [source])

    def _source_name(self, node: Node) -> str:
        return self.symbols.symbol(node, self.place) or "input"

    def _member_name(self, node: Node) -> str:
        origin = ".".join(self.symbols.where(node).split(".")[-2:])
        return self.symbols.symbol(node, self.place) or origin or "input"

    def _part_box(self, part: Part) -> Record:
        results = self.atlas.results(part)
        is_end = any(x in self.graph.roots for x in results)
        if isinstance(part, Node):
            leaves = self.place is not self.places.top and self.atlas.leaves(part, self.place)
            box = {"title": self.symbols.equation(part, self.place), "node": self.atlas.key(part)}
            role = "result" if is_end or leaves else "op"
            return box | {"role": role} | self._state([part], [part])
        parts, names = self.places.parts(part), self.graph.names
        notes = [part.note or text.counted(part.end - part.start, "op")]
        if part.kind == "scope" and part.scope is not None and part.scope.owner is not None:
            kind = part.note or _KEYWORDS.sub(")", names.kind(part.scope)).removesuffix("()")
            notes = [kind if kind != part.title.partition("#")[0] else names.size(part.scope)]
        elif (
            part.kind == "repeat" and isinstance(first := parts[0], Place) and first.kind == "scope"
        ):
            assert isinstance(parts[-1], Place)
            notes = [f"{first.title} … {parts[-1].title}"]
        inside = [x for x in self.atlas.marks if self.atlas.lies_in(x, part)]
        box = {"title": part.title, "note": notes[0], "place": f"p{part.number}"}
        box |= {"role": "result" if is_end else "folded"} | self._state(results, inside)
        if part.kind in ("repeat", "range") and self.atlas.gradients:
            # From its first turn to its last, so that a gradient that vanishes inside shows.
            sizes = [self.atlas.size(self.atlas.results(x)) for x in parts]
            return box | {"sizes": sizes, "stack": True}
        return box | {"stack": part.kind in ("repeat", "range")}

    def _state(self, results: list[Node], marked: list[Node]) -> Record:
        atlas = self.atlas
        size = atlas.size(results)
        if len(results) == 1:
            value, gradient = atlas.numbers(results[0])
        else:
            value = text.counted(len(results), "value")
            gradient = "" if size is None else f"rms {text.number(atlas.rms(results), 2)}"
        state: Record = {"value": value, "gradient": gradient, "sizes": [size]}
        state["scalar"] = len(results) == 1 and is_scalar(self.graph.values[results[0]])
        if marks := list(dict.fromkeys(mark for x in marked for mark in atlas.marks.get(x, ()))):
            state["marks"] = marks[:2]
        elif any(x in atlas.unexplained for x in results):
            state["marks"] = [("not from this pass alone", "caution")]
        if not all(self.graph.is_sound(x, atlas.gradients) for x in results):
            state["unsound"] = True
        return state

    def _arrow(self, source: Any, target: Part, found: list[tuple[Node, Use]]) -> tuple[str, bool]:
        nodes, label = dict.fromkeys(x for x, _ in found), ""
        if len(nodes) > 1:
            label = "" if isinstance(source, Bundle) else text.counted(len(nodes), "value")
        elif isinstance(target, Node) and len(found) <= 2:
            slopes = [self.atlas.flow.slopes[use] for _, use in found]
            label = ", ".join(f"× {text.number(x)}" for x in slopes if x is not None)
            symbol = self.symbols.symbol(found[0][0], self.place)
            if isinstance(source, Place) and symbol != source.title:
                label = f"{symbol}  {label}".strip()
        return label, any(carries_gradient(use) for _, use in found)
