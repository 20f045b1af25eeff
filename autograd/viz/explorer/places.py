"""A graph as a tree of places, each with few enough parts to be seen at once."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field
from typing import Literal

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.viz import text
from autograd.viz.explorer.repeats import repeats
from autograd.viz.graph import Graph
from autograd.viz.merging import partial_sums
from autograd.viz.names import module_call

Kind = Literal["scope", "repeat", "turn", "range"]
_FEW, _OVERVIEW, _MOST = 10, 16, 24  # parts: left as they are, in a first view, in any view
_DIGITS = re.compile(r"\d+")


@dataclass(eq=False, slots=True)
class Place:
    """The ops from `start` to `end`: a call or a scope, a loop, a turn of one, or a mere range.

    `scope` is its own, or else the one that it lies in. `parent` is the place that shows it.
    """

    number: int
    kind: Kind
    scope: Scope | None
    start: int
    end: int
    parts: list[Part] = field(default_factory=list)
    title: str = ""
    note: str = ""
    parent: Place | None = None
    arranged: bool = False

    @property
    def outer_scope(self) -> Scope | None:
        """The scope around the place."""
        return self.scope.parent if self.kind == "scope" and self.scope else self.scope


Part = Place | Node


class Places:
    """`all` places found so far, from the `top` one down. `ops` are in the order of their making.

    Each place is a stretch of that order, so that no folding can make a cycle.
    """

    def __init__(self, graph: Graph, pinned: Set[Node]) -> None:
        self.graph, self.sums = graph, partial_sums(graph, pinned)
        self.ops = [x for x in graph.operands if x not in self.sums]
        self.ops += [x for x in graph.roots if x.op is None and not graph.uses[x]]
        self.position = {x: i for i, x in enumerate(self.ops)}
        self.all: list[Place] = []
        self.top = self._new("scope", None, 0, len(self.ops))
        self.top.title = "overview"
        self._nest_scopes()

    def _new(self, kind: Kind, scope: Scope | None, start: int, end: int) -> Place:
        self.all.append(Place(len(self.all), kind, scope, start, end))
        return self.all[-1]

    def _nest_scopes(self) -> None:
        stack = [self.top]
        for i, op in enumerate([*self.ops, None]):
            scope = None if op is None else op.scope
            if scope is not stack[-1].scope:
                common = self.graph.common_scope([scope, stack[-1].scope])
                while stack[-1].scope is not common:
                    done = stack.pop()
                    done.end = i
                    stack[-1].parts.append(done.parts[0] if self._is_one_op(done) else done)
                entered = []
                while scope is not None and scope is not common:
                    entered.append(self._new("scope", scope, i, i))
                    scope = scope.parent
                stack += reversed(entered)
            if op is not None:
                stack[-1].parts.append(op)

    def _is_one_op(self, place: Place) -> bool:
        """Whether a place is a module or a function that says no more than its op, as ReLU."""
        scope, (first, *others) = place.scope, place.parts
        if others or scope is None or isinstance(first, Place) or first.op is None:
            return False
        if scope.owner is None:
            return scope.name == first.op.name
        return not self.graph.names.size(scope)

    def span(self, part: Part) -> tuple[int, int]:
        """Where the ops of a part start and end."""
        if isinstance(part, Place):
            return part.start, part.end
        return self.position[part], self.position[part] + 1

    def parts(self, place: Place) -> list[Part]:
        """What a view of `place` shows. Loops and ranges are found when it is first asked for."""
        if not place.arranged:
            parts = place.parts
            if place.kind in ("scope", "turn"):
                parts = self._with_repeats(place)
            if place is self.top or place.kind == "turn":
                parts = self._with_the_model_open(parts)
            if place is not self.top and (loop := _lone_repeat(parts)):
                parts, place.note = loop.parts, loop.title
            self._entitle(parts)
            place.parts, place.arranged = self._in_ranges(place, parts), True
            for part in place.parts:
                if isinstance(part, Place):
                    part.parent = place
        return place.parts

    def way_to(self, start: int, end: int) -> Iterator[Place]:
        """The places that hold these ops, from the top down."""
        part: Part = self.top
        while isinstance(part, Place) and part.end >= end:
            yield part
            part = self.part_with(part, self.ops[start])

    def part_with(self, place: Place, op: Node) -> Part:
        """The part of `place` that holds an op."""
        parts = self.parts(place)
        return parts[bisect_right(parts, self.position[op], key=lambda x: self.span(x)[0]) - 1]

    def _kind(self, part: Part) -> Hashable:
        if isinstance(part, Node):
            return part.op and part.op.name
        assert part.scope is not None
        return _DIGITS.sub("", part.scope.name), self.graph.names.size(part.scope)

    def _word(self, part: Part) -> str:
        if isinstance(part, Node):
            return text.printable(part.op.name if part.op else "input")
        if part.kind != "scope" or part.scope is None:
            return part.title
        name = part.scope.name
        return text.printable(name if part.scope.owner else name.rstrip("0123456789 _-#.") or name)

    def _with_repeats(self, place: Place) -> list[Part]:
        parts, folded, done = place.parts, list[Part](), 0
        if len(parts) < 4:
            return parts
        for start, period, count in repeats([*map(self._kind, parts)], 4 - (len(parts) > _MOST)):
            run = parts[start : start + period * count]
            if len(parts) <= _FEW and (period > 1 or isinstance(run[0], Node)):
                continue
            words = self._words(run[:period])
            if period > 1:
                run = [
                    self._group("turn", place, run[i : i + period])
                    for i in range(0, len(run), period)
                ]
                for i, turn in enumerate(run):
                    assert isinstance(turn, Place)
                    turn.title, turn.note = f"#{i}", words
            loop = self._group("repeat", place, run)
            loop.title = f"({words}) × {count:,}" if period > 1 else f"{words} × {count:,}"
            self._entitle(run)
            folded += [*parts[done:start], loop]
            done = start + period * count
        return folded + parts[done:]

    def _words(self, parts: list[Part]) -> str:
        words = ", ".join(dict.fromkeys(map(self._word, parts)))
        return words if len(words) <= 24 else f"{words[:24].rpartition(', ')[0] or words[:24]}, …"

    def _group(self, kind: Kind, within: Place, parts: list[Part]) -> Place:
        place = self._new(kind, within.scope, self.span(parts[0])[0], self.span(parts[-1])[1])
        place.parts = parts
        return place

    def _with_the_model_open(self, parts: list[Part]) -> list[Part]:
        """A view of nothing but "model" and "loss" would cost a click and tell nothing."""
        total = self.span(parts[-1])[1] - self.span(parts[0])[0]
        for _ in range(3):
            i, main = max(enumerate(parts), key=lambda pair: len(range(*self.span(pair[1]))))
            if (
                isinstance(main, Node)
                or main.kind != "scope"
                or not main.scope
                or main.scope.folded
            ):
                break
            if sum(self._word(part) == self._word(main) for part in parts) > 1:
                break  # one layer among its like is not the model
            inner = self._with_repeats(main)
            is_most = len(parts) <= 4 and 3 * (main.end - main.start) > total
            if not (len(inner) == 1 or is_most) or len(parts) + len(inner) - 1 > _OVERVIEW:
                break
            parts = [*parts[:i], *inner, *parts[i + 1 :]]
        return parts

    def _entitle(self, parts: list[Part]) -> None:
        """Name each module as its parent does, and number the calls that would be namesakes."""
        new = [x for x in parts if isinstance(x, Place) and not x.title]
        for place in new:
            assert place.scope is not None
            place.title = self._short_name(place.scope)
        counts, numbers = Counter(place.title for place in new), Counter[str]()
        for place in new:
            if counts[title := place.title] > 1:
                place.title = f"{title}#{numbers[title]}"
                numbers[title] += 1

    def _short_name(self, scope: Scope) -> str:
        names, around = self.graph.names, module_call(scope.parent)
        path = names.path(scope)
        short = path.removeprefix(f"{names.path(around)}.") if around else path
        if short[:1].isdigit():  # a bare 0 would read as a number in a formula
            short = ".".join(path.split(".")[-short.count(".") - 2 :])
        if short[:1].isdigit():
            return f"{text.printable(scope.name)}[{short}]"
        return short or text.printable(scope.name)

    def _in_ranges(self, place: Place, parts: list[Part]) -> list[Part]:
        size = 1
        while len(parts) > size * (_MOST if size > 1 or place.kind == "repeat" else _MOST + 8):
            size *= 10
        if size == 1:
            return parts
        ranges: list[Part] = []
        for i in range(0, len(parts), size):
            run = parts[i : i + size]
            ranges.append(group := self._group("range", place, run))
            first, last = run[0], run[-1]
            if isinstance(first, Place) and isinstance(last, Place):
                group.title = " … ".join(dict.fromkeys([first.title, last.title]))
            else:
                group.title, group.note = f"steps {i:,} … {i + len(run) - 1:,}", self._words(run)
        return ranges


def _lone_repeat(parts: list[Part]) -> Place | None:
    first, *others = parts
    return first if not others and isinstance(first, Place) and first.kind == "repeat" else None
