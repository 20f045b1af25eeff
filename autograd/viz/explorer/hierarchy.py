"""A graph as a tree of groups of ops, each with few enough parts to fit in one view."""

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
from autograd.viz.explorer.loops import find_loops
from autograd.viz.graph import Graph
from autograd.viz.merging import partial_sums
from autograd.viz.names import module_call

Kind = Literal["scope", "loop", "iteration", "range"]
_FEW, _OVERVIEW, _MOST = 10, 16, 24  # most parts: before loops fold, in the overview, in a view
_DIGITS = re.compile(r"\d+")


@dataclass(eq=False, slots=True)
class Group:
    """The ops from `start` to `end`: a scope or module call, a loop, an iteration, or a range.

    `scope` is its own, or else the one that it lies in. `parent` is the group that shows it.
    """

    number: int
    kind: Kind
    scope: Scope | None
    start: int
    end: int
    parts: list[Part] = field(default_factory=list)
    title: str = ""
    note: str = ""
    parent: Group | None = None
    arranged: bool = False

    @property
    def outer_scope(self) -> Scope | None:
        """The scope around the group."""
        return self.scope.parent if self.kind == "scope" and self.scope else self.scope


Part = Group | Node


class Hierarchy:
    """`all` groups found so far, from the `top` one down. `ops` are in the order of execution.

    Each group is a contiguous range of that order, so collapsing one cannot create a cycle.
    """

    def __init__(self, graph: Graph, pinned: Set[Node]) -> None:
        self.graph, self.sums = graph, partial_sums(graph, pinned)
        self.ops = [x for x in graph.operands if x not in self.sums]
        self.ops += [x for x in graph.roots if x.op is None and not graph.uses[x]]
        self.position = {x: i for i, x in enumerate(self.ops)}
        self.all: list[Group] = []
        self.top = self._new("scope", None, 0, len(self.ops))
        self.top.title = "overview"
        self._nest_scopes()

    def _new(self, kind: Kind, scope: Scope | None, start: int, end: int) -> Group:
        self.all.append(Group(len(self.all), kind, scope, start, end))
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

    def _is_one_op(self, group: Group) -> bool:
        """Whether a group is a module or a function that consists of one op only, as ReLU does."""
        scope, (first, *others) = group.scope, group.parts
        if others or scope is None or isinstance(first, Group) or first.op is None:
            return False
        if scope.owner is None:
            return scope.name == first.op.name
        return not self.graph.names.size(scope)

    def span(self, part: Part) -> tuple[int, int]:
        """Where the ops of a part start and end."""
        if isinstance(part, Group):
            return part.start, part.end
        return self.position[part], self.position[part] + 1

    def parts(self, group: Group) -> list[Part]:
        """What a view of `group` shows. Loops and ranges are found when it is first asked for."""
        if not group.arranged:
            parts = group.parts
            if group.kind in ("scope", "iteration"):
                parts = self._with_loops(group)
            if group is self.top or group.kind == "iteration":
                parts = self._with_model_inlined(parts)
            if group is not self.top and (loop := _lone_loop(parts)):
                parts, group.note = loop.parts, loop.title
            self._set_titles(parts)
            group.parts, group.arranged = self._in_ranges(group, parts), True
            for part in group.parts:
                if isinstance(part, Group):
                    part.parent = group
        return group.parts

    def groups_around(self, start: int, end: int) -> Iterator[Group]:
        """The groups that hold these ops, from the top down."""
        part: Part = self.top
        while isinstance(part, Group) and part.end >= end:
            yield part
            part = self.part_with(part, self.ops[start])

    def part_with(self, group: Group, op: Node) -> Part:
        """The part of `group` that holds an op."""
        parts = self.parts(group)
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

    def _with_loops(self, group: Group) -> list[Part]:
        parts, folded, done = group.parts, list[Part](), 0
        if len(parts) < 4:
            return parts
        for start, period, count in find_loops([*map(self._kind, parts)], 4 - (len(parts) > _MOST)):
            run = parts[start : start + period * count]
            if len(parts) <= _FEW and (period > 1 or isinstance(run[0], Node)):
                continue
            words = self._words(run[:period])
            if period > 1:
                run = [
                    self._merge("iteration", group, run[i : i + period])
                    for i in range(0, len(run), period)
                ]
                self._title_iterations([x for x in run if isinstance(x, Group)], words)
            loop = self._merge("loop", group, run)
            loop.title = f"({words}) × {count:,}" if period > 1 else f"{words} × {count:,}"
            self._set_titles(run)
            folded += [*parts[done:start], loop]
            done = start + period * count
        return folded + parts[done:]

    def _title_iterations(self, iterations: list[Group], note: str) -> None:
        """Each is named after its first module, as in a Sequential, or else by its number."""
        titles = []
        for iteration in iterations:
            calls = [part.scope for part in iteration.parts if part.scope is not iteration.scope]
            paths = [call for call in calls if call and self.graph.names.path(call)]
            titles.append(self._short_name(paths[0]) if paths else "")
        are_layers = all(titles) and len(set(titles)) == len(titles)
        for i, iteration in enumerate(iterations):
            iteration.title, iteration.note = titles[i] if are_layers else f"#{i}", note

    def _words(self, parts: list[Part]) -> str:
        words = ", ".join(dict.fromkeys(map(self._word, parts)))
        return words if len(words) <= 24 else f"{words[:24].rpartition(', ')[0] or words[:24]}, …"

    def _merge(self, kind: Kind, within: Group, parts: list[Part]) -> Group:
        group = self._new(kind, within.scope, self.span(parts[0])[0], self.span(parts[-1])[1])
        group.parts = parts
        return group

    def _with_model_inlined(self, parts: list[Part]) -> list[Part]:
        """Replace the largest module by its parts, if the view would be only "model" and "loss"."""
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
                break  # it is one of several layers, and not the model
            inner = self._with_loops(main)
            is_most = len(parts) <= 4 and 3 * (main.end - main.start) > total
            if not (len(inner) == 1 or is_most) or len(parts) + len(inner) - 1 > _OVERVIEW:
                break
            parts = [*parts[:i], *inner, *parts[i + 1 :]]
        return parts

    def _set_titles(self, parts: list[Part]) -> None:
        """Name each module as its parent does, and number the calls whose names are equal."""
        new = [x for x in parts if isinstance(x, Group) and not x.title]
        for group in new:
            assert group.scope is not None
            group.title = self._short_name(group.scope)
        counts, numbers = Counter(group.title for group in new), Counter[str]()
        for group in new:
            if counts[title := group.title] > 1:
                group.title = f"{title}#{numbers[title]}"
                numbers[title] += 1

    def _short_name(self, scope: Scope) -> str:
        names, around = self.graph.names, module_call(scope.parent)
        path = names.path(scope)
        short = path.removeprefix(f"{names.path(around)}.") if around else path
        if indexed := names.as_index(scope):
            return indexed
        if short[:1].isdigit():  # a bare 0 would read as a number in a formula
            short = ".".join(path.split(".")[-short.count(".") - 2 :])
        if short[:1].isdigit():
            return f"{text.printable(scope.name)}[{short}]"
        return short or text.printable(scope.name)

    def _in_ranges(self, group: Group, parts: list[Part]) -> list[Part]:
        size = 1
        while len(parts) > size * (_MOST if size > 1 or group.kind == "loop" else _MOST + 8):
            size *= 10
        if size == 1:
            return parts
        ranges: list[Part] = []
        for i in range(0, len(parts), size):
            run = parts[i : i + size]
            ranges.append(block := self._merge("range", group, run))
            first, last = run[0], run[-1]
            if isinstance(first, Group) and isinstance(last, Group):
                block.title = " … ".join(dict.fromkeys([first.title, last.title]))
            else:
                block.title, block.note = f"steps {i:,} … {i + len(run) - 1:,}", self._words(run)
        return ranges


def _lone_loop(parts: list[Part]) -> Group | None:
    first, *others = parts
    return first if not others and isinstance(first, Group) and first.kind == "loop" else None
