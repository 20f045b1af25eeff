"""Which nodes share a box: chains of additions, folded scopes and the middle of a long graph."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, Literal

import numpy as np

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.ops.elementwise import add
from autograd.ops.op import shape_of
from autograd.viz.graph import Graph
from autograd.viz.text import counted

_MOST_PINNED = 4  # marked nodes that stay in view when the middle of a graph is folded


@dataclass(eq=False, slots=True)
class Fold:
    """A box that stands for many nodes: a module or scope, a run of ops, or a heap of leaves."""

    kind: Literal["scope", "run", "leaves"]
    scope: Scope | None = None


Unit = Node | Fold  # a chain of additions goes by its last node
Units = dict[Node, Unit]


class Folding:
    """Decides on `units`, the box of each node, and says in `notes` what it folded unasked.

    `homes` holds the scope in which each node is drawn. `pinned` nodes are not merged into sums.
    """

    def __init__(
        self,
        graph: Graph,
        pinned: Set[Node],
        depth: int | None = None,
        expand: bool | str | Iterable[str] = False,
        max_nodes: int | None = None,
    ) -> None:
        _check_count("depth", depth, 0)
        _check_count("max_nodes", max_nodes, 10)
        self.graph, self.pinned, self.notes = graph, pinned, list[str]()
        has_data = len(graph.depths) > 1 and not all(x.requires_grad for x in graph.nodes)
        self._inputs = self._model_inputs() if has_data else set()
        self.homes = {node: self._home(node) for node in graph.nodes}
        self._expand_all = expand is True
        self._opened = set() if isinstance(expand, bool) else self._named_scopes(expand)
        self._sums = self._chains_of_additions()
        deepest = max(graph.depths.values())
        self.units = self._fold_scopes(deepest if depth is None else depth)
        if max_nodes is None or self._fits(self.units, max_nodes):
            return
        if depth is None and deepest:
            depth = self._best_depth(deepest, max_nodes)
            if depth < deepest:
                self.units = self._fold_scopes(depth)
                self.notes.append(f"modules and scopes to depth={depth}")
        if not self._fits(self.units, max_nodes):
            self._fold_middle(max_nodes)

    def _home(self, node: Node) -> Scope | None:
        graph = self.graph
        if node.op is not None or not graph.uses[node]:
            return node.scope
        if len(graph.depths) == 1:
            return None
        users = [user for user, _ in graph.uses[node]]
        around = graph.common_scope([user.scope for user in users])
        if graph.names.is_state(node):
            while around is not None and id(node) not in graph.names.held_by(around.owner):
                around = around.parent
            return around
        home = graph.common_scope([around, node.scope])
        if not node.requires_grad and (graph.names.of(node) or node in self._inputs):
            # A layer or a loss only converted this data: it came from the caller.
            while home is not None and (home.owner is not None or home.folded):
                home = home.parent
        return home

    def _model_inputs(self) -> set[Node]:
        """The data that meets parameters before any other data has, unlike a mask or a target."""
        graph, inputs, fixed = self.graph, set[Node](), set[Node]()
        for node in graph.nodes:
            operands = [x for x in graph.operands.get(node, ()) if isinstance(x, Node)]
            if graph.names.is_state(node) or (operands and fixed.issuperset(operands)):
                fixed.add(node)
            elif all(x in fixed or not x.requires_grad for x in operands):
                # Zeros that come after the input are the start of a recurrence.
                inputs.update([x for x in operands if not inputs or np.any(graph.values[x])])
        return inputs

    def _named_scopes(self, expand: str | Iterable[str]) -> set[Scope]:
        """The scopes that `expand` names, and those around them."""
        known: dict[str, list[Scope]] = {}
        for scope in filter(None, self.graph.depths):
            for name in (scope.name, self.graph.names.path(scope) or scope.name):
                known.setdefault(name, []).append(scope)
        opened = set()
        for name in [expand] if isinstance(expand, str) else expand:
            if name not in known:
                listed = ", ".join(map(repr, islice(known, 30))) or "none"
                raise ValueError(f"cannot expand {name!r}; the scopes of this graph are: {listed}")
            inner: Scope | None
            for inner in known[name]:
                while inner is not None and inner not in opened:
                    opened.add(inner)
                    inner = inner.parent
        return opened

    def _chains_of_additions(self) -> Units:
        """For each partial sum of no interest of its own, the addition that ends its chain."""
        graph, ends = self.graph, Units()
        for node in reversed(graph.nodes):
            if node.op is add and len(graph.uses[node]) == 1:
                user = graph.uses[node][0][0]
                if (
                    user.op is add
                    and user.scope is node.scope
                    and _shape(graph.values[user]) == _shape(graph.values[node])
                    and node not in self.pinned
                    and not graph.names.of(node)
                ):
                    ends[node] = ends.get(user, user)
        return ends

    def _fold_scopes(self, depth: int) -> Units:
        folds: dict[Scope | None, Fold] = {}
        for scope in filter(None, self.graph.depths):
            shut = self.graph.depths[scope] > depth or (scope.folded and not self._expand_all)
            if scope.parent in folds:
                folds[scope] = folds[scope.parent]
            elif shut and scope not in self._opened:
                folds[scope] = Fold("scope", scope)
        units = {x: folds.get(home) or self._sums.get(x, x) for x, home in self.homes.items()}
        if folds:
            self._heap_shared_parameters(units)
        return units

    def _heap_shared_parameters(self, units: Units) -> None:
        """A module that is folded and called several times gets one box for its parameters."""
        names, heaps = self.graph.names, dict[int, Fold]()
        for node, unit in units.items():
            if unit is node and names.is_state(node):
                calls = dict.fromkeys([units[user] for user, _ in self.graph.uses[node]])
                scopes = [call.scope if isinstance(call, Fold) else None for call in calls]
                if scopes and all(s and id(node) in names.held_by(s.owner) for s in scopes):
                    assert scopes[0] is not None
                    units[node] = heaps.setdefault(id(scopes[0].owner), Fold("leaves", scopes[0]))

    def _fits(self, units: Units, limit: int) -> bool:
        if len(set(units.values())) > limit:
            return False
        return len(set(self._links(units))) <= 1.5 * limit

    def _links(self, units: Units) -> Iterator[tuple[Unit, Unit]]:
        for node, operands in self.graph.operands.items():
            target = units[node]
            for x in operands:
                if isinstance(x, Node) and units[x] is not target:
                    yield units[x], target

    def _best_depth(self, deepest: int, limit: int) -> int:
        """The greatest depth that fits, unless that leaves next to nothing to see."""
        too_deep = bisect_right(
            range(deepest), False, key=lambda depth: not self._fits(self._fold_scopes(depth), limit)
        )
        depth = max(too_deep - 1, 0)
        if depth == 0 and len({target for _, target in self._links(self._fold_scopes(0))}) < 3:
            return 1
        return depth

    def _fold_middle(self, limit: int) -> None:
        """Keep the first and last ops and the leaves that matter most, and fold the rest."""
        links: dict[Unit, dict[Unit, None]] = {}
        for source, target in self._links(self.units):
            links.setdefault(target, {})[source] = None
        heights: dict[Node, int] = {}
        for node, operands in self.graph.operands.items():
            heights[node] = 1 + max([heights.get(x, 0) for x in operands if isinstance(x, Node)])
        tallest = {self.units[node]: height for node, height in heights.items()}
        # The longest way back comes first, so that a loop is listed step by step.
        sources = {
            target: sorted(found, key=lambda x: -tallest.get(x, 0)) if len(found) > 1 else [*found]
            for target, found in links.items()
        }
        order = _depth_first(self.units[self.graph.root], sources)
        ops = [unit for unit in order if unit in sources]
        pinned = [self.units[node] for node in islice(self.pinned, _MOST_PINNED)]
        room = max(limit // 10, 1)
        kept = {*ops[:room], *ops[-room:], *pinned}
        merged: dict[Unit, Fold] = {}
        # A stretch of a topological order can become one box without making a cycle.
        for keep, stretch in groupby(ops, kept.__contains__):
            run = list(stretch)
            if not keep and len(run) > 1:
                merged.update(dict.fromkeys(run, Fold("run")))
        if merged:
            count = sum(self.units[node] in merged for node in self.graph.operands)
            self.notes.append(f"{counted(count, 'op')} in the middle")

        leaves = [unit for unit in order if unit not in sources]
        near = [x for op in ops if op not in merged for x in islice(sources[op], 3)]
        named = [x for x in leaves if isinstance(x, Fold) or self.graph.names.of(x)]
        wanted = dict.fromkeys([*pinned, *near, *(named if len(named) <= 2 * room else ())])
        shown = set(islice((x for x in wanted if x not in sources), 3 * room))
        if len(hidden := [x for x in leaves if x not in shown]) > 1:
            merged.update(dict.fromkeys(hidden, Fold("leaves")))
            self.notes.append(counted(len(hidden), "input"))
        self.units = {node: merged.get(unit, unit) for node, unit in self.units.items()}


def _depth_first(root: Unit, sources: dict[Unit, list[Unit]]) -> list[Unit]:
    """A topological order in which each op comes just before it is needed."""
    order, seen, stack = [], {root}, [(root, iter(sources.get(root, ())))]
    while stack:
        for source in stack[-1][1]:
            if source not in seen:
                seen.add(source)
                stack.append((source, iter(sources.get(source, ()))))
                break
        else:
            order.append(stack.pop()[0])
    return order


def _shape(data: Any) -> tuple[int, ...]:
    return () if type(data) is float else shape_of(data)


def _check_count(name: str, count: Any, least: int) -> None:
    """Refuse a setting that is neither None nor a whole number from `least` up."""
    if count is not None and (not hasattr(count, "__index__") or count < least):
        raise ValueError(f"{name} must be None or a whole number from {least} up, got {count!r}")
