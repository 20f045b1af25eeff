"""Which nodes share a box: those of a collapsed scope, and the middle of a long graph."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, Literal

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.viz.data import is_scalar
from autograd.viz.graph import Graph
from autograd.viz.merging import partial_sums, rearrangements
from autograd.viz.names import module_call
from autograd.viz.placement import Placement
from autograd.viz.text import counted

MaxNodes = int | Literal["auto"] | None
_USUAL, _ON_REQUEST = 60, 150  # boxes: unasked, and for what `depth` and `expand` ask to see
_TALLEST = 24  # rows of tensors, in a picture that picks its own depth
_MOST_PINNED = 4  # marked nodes that stay in view when the middle of a graph is folded


@dataclass(eq=False, slots=True)
class Fold:
    """A box that stands for many nodes: a module or scope, a run of ops, or a bundle of leaves."""

    kind: Literal["scope", "run", "leaves"]
    scope: Scope | None = None


Unit = Node | Fold  # what a box stands for; a chain of additions is its last node
Units = dict[Node, Unit]


class Folding:
    """Decides on `units`, the box of each node, and says in `notes` what it folded unasked.

    `placement` has the scope in which each node is drawn. `pinned` nodes are not merged into sums.
    If the graph is to be `drawn`, the nodes that are only `rearranged` join their users.
    """

    def __init__(
        self,
        graph: Graph,
        pinned: Set[Node],
        depth: int | None = None,
        expand: bool | Iterable[str] = False,
        max_nodes: MaxNodes = None,
        drawn: bool = True,
    ) -> None:
        _check_count("depth", depth, 0)
        if max_nodes != "auto":
            _check_count("max_nodes", max_nodes, 10)
        self.graph, self.pinned, self.notes = graph, pinned, list[str]()
        self.placement = Placement(graph)
        self._scopes = list(filter(None, graph.depths))
        self._numbers = {scope: i for i, scope in enumerate(self._scopes)}
        self._sums = partial_sums(graph, pinned)
        self.rearranged = rearrangements(graph, pinned) if drawn else {}
        self._asked = [] if isinstance(expand, bool) else self._named_scopes(expand)
        deepest = max(graph.depths.values())
        opened = self._down_to(deepest if depth is None else depth, also_folded=expand is True)
        if max_nodes is None and not drawn:
            self.units = self._fold(opened | _with_parents(self._asked))
            return
        self._choose(opened, depth, expand is True, max_nodes)

    def _choose(
        self, wanted: set[Scope], depth: int | None, expand_all: bool, max_nodes: MaxNodes
    ) -> None:
        """Open the `wanted` scopes if they fit, or else the default ones and as many as fit."""
        if max_nodes is None:
            self.units = self._fold(wanted | _with_parents(self._deeper(self._asked, wanted)))
            return
        limit, room = (_USUAL, _ON_REQUEST) if max_nodes == "auto" else (max_nodes, max_nodes)
        if depth is not None and self._fits(self._fold(wanted), room):
            base, limit = wanted, room
        elif (best := self._best_depth(limit)) is None and not expand_all and depth is None:
            base = wanted
        else:
            level = max(self.graph.depths.values()) if best is None else best
            base = self._down_to(level if depth is None else min(level, depth))
            if depth is not None:
                self._asked += sorted(wanted - base, key=self._depth_then_order)
            elif expand_all and self._fits(self._fold(wanted), limit):
                base = wanted
            elif expand_all:
                self._asked = self._collapsed(base)
            if base is not wanted and best is not None:
                self.notes.append(f"modules and scopes to depth={level}")
        self._asked = self._deeper(self._asked, base)
        if depth is None and not expand_all:
            base = base - self._feeding_layers(base)
        self.units = self._fold(base | _with_parents(self._asked))
        if not self._fits(self.units, limit) and self._asked:
            self.units, limit = self._open_what_fits(base, room), room
        if not self._fits(self.units, limit):
            self._fold_middle(limit)
        self._place_parameters_in_open_call()

    def _place_parameters_in_open_call(self) -> None:
        """Where only one call of a module is open, its parameters are drawn in that cluster."""
        graph = self.graph
        for node, unit in self.units.items():
            if unit is node and graph.names.is_state(node):
                users = [user for user, _ in graph.uses[node] if isinstance(self.units[user], Node)]
                call = module_call(graph.common_scope([user.scope for user in users] or [None]))
                if call is not None and id(node) in graph.names.held_by(call.owner):
                    self.placement[node] = call

    def _feeding_layers(self, base: set[Scope]) -> set[Scope]:
        """Open scopes with more than three boxes that feed the scopes in `expand`.

        They are collapsed, since their arrows would cross all that the user asked to see.
        """
        asked, kept = set(self._asked), _with_parents(self._asked)
        feeding = {
            x.scope
            for node, operands in self.graph.operands.items()
            if node.scope in asked
            for x in operands
            if isinstance(x, Node) and x.op is not None and x.scope not in base
        }
        clusters = Counter(scope.parent for scope in feeding if scope)
        return {cluster for cluster, count in clusters.items() if cluster and count > 3} - kept

    def _open_what_fits(self, base: set[Scope], limit: int) -> Units:
        """Of the scopes asked for: the first call of each module, and of those the first few."""
        firsts = {id(scope.owner or scope): scope for scope in reversed(self._asked)}
        asked = [scope for scope in self._asked if firsts[id(scope.owner or scope)] is scope]
        if len(asked) < len(self._asked):
            calls = _with_parents(self._asked) - _with_parents(asked)
            base = {scope for scope in base if scope not in calls}
            self.notes = ["all but the first call of what is expanded"]
        # A long loop will lose its middle, so it takes no room from the others.
        lengths = Counter(node.scope for node in self.graph.operands if node not in self._sums)
        long = [scope for scope in asked if lengths[scope] > limit][:2]
        short = [scope for scope in asked if lengths[scope] <= limit]

        def too_many(count: int) -> bool:
            return not self._fits(self._fold(base | _with_parents(short[: count + 1])), limit)

        shown = short[: bisect_right(range(len(short)), False, key=too_many)] + long or asked[:1]
        if collapsed := len(asked) - len(shown):
            self.notes.append(f"{counted(collapsed, 'scope')} for which there is no room")
        self._asked = shown
        return self._fold(base | _with_parents(shown))

    def _depth_then_order(self, scope: Scope) -> tuple[int, int]:
        return self.graph.depths[scope], self._numbers[scope]

    def _named_scopes(self, expand: Iterable[str]) -> list[Scope]:
        """The scopes that `expand` names: by their class, their path, or the list they are in."""
        known: dict[str, list[Scope]] = {}
        for scope in self._scopes:
            for name in [scope.name, *sorted(self.graph.names.paths(scope))]:
                known.setdefault(name, []).append(scope)
        named = []
        for name in expand:
            entries = [key for key in known if key.rpartition(".")[0] == name]
            if name not in known and not entries:
                listed = ", ".join(map(repr, islice(known, 30))) or "none"
                raise ValueError(f"cannot expand {name!r}; the scopes of this graph are: {listed}")
            named += known.get(name) or [scope for key in entries for scope in known[key]]
        return list(dict.fromkeys(named))

    def _down_to(self, depth: int, also_folded: bool = False) -> set[Scope]:
        """The scopes that are open at a depth."""
        opened = set[Scope]()
        for scope in self._scopes:
            in_view = scope.parent is None or scope.parent in opened
            if in_view and self.graph.depths[scope] <= depth and (also_folded or not scope.folded):
                opened.add(scope)
        return opened

    def _collapsed(self, opened: Set[Scope]) -> list[Scope]:
        """The scopes that are boxes."""
        return [s for s in self._scopes if s not in opened and (not s.parent or s.parent in opened)]

    def _deeper(self, asked: list[Scope], opened: Set[Scope]) -> list[Scope]:
        """To expand a scope that is open already is to open the boxes in it."""
        around = {scope for scope in asked if scope in opened}
        for scope in self._scopes:
            if scope in opened and scope.parent in around:
                around.add(scope)
        inner = [scope for scope in self._collapsed(opened) if scope.parent in around]
        return list(dict.fromkeys([scope for scope in asked if scope not in opened] + inner))

    def _fold(self, opened: Set[Scope]) -> Units:
        folds: dict[Scope | None, Fold] = {}
        for scope in self._scopes:
            if scope.parent in folds:
                folds[scope] = folds[scope.parent]
            elif scope not in opened:
                folds[scope] = Fold("scope", scope)
        placement, sums = self.placement, self._sums
        units: Units = {x: folds.get(placement[x]) or sums.get(x, x) for x in self.graph.nodes}
        for node, user in self.rearranged.items():  # each user comes before what it uses
            if units[node] is node:
                units[node] = units[user]
        if folds:
            self._bundle_shared_parameters(units)
        return units

    def _bundle_shared_parameters(self, units: Units) -> None:
        """A module that is folded and called several times gets one box for its parameters."""
        names, bundles = self.graph.names, dict[int, Fold]()
        for node, unit in units.items():
            if unit is node and names.is_state(node):
                calls = dict.fromkeys([units[user] for user, _ in self.graph.uses[node]])
                scopes = [call.scope if isinstance(call, Fold) else None for call in calls]
                if scopes and all(s and id(node) in names.held_by(s.owner) for s in scopes):
                    widest = min(filter(None, scopes), key=self._depth_then_order)
                    units[node] = bundles.setdefault(id(widest.owner), Fold("leaves", widest))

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

    def _is_tall(self, units: Units) -> bool:
        """Whether a graph of tensors, whose boxes are tall, has too many ranks to read."""
        if all(map(is_scalar, self.graph.values.values())):
            return False
        rows: dict[Unit, int] = {}
        for source, target in self._links(units):
            rows[target] = max(rows.get(target, 0), rows.get(source, 0) + 1)
        return max(rows.values(), default=0) > _TALLEST

    def _best_depth(self, limit: int) -> int | None:
        """The greatest depth that fits, but at least a few boxes. None if all depths fit."""

        def too_deep(depth: int) -> bool:
            units = self._fold(self._down_to(depth))
            if not self._fits(units, limit):
                return True
            return limit <= _USUAL and self._is_tall(units) and boxes(depth - 1) >= 6

        def boxes(depth: int) -> int:
            return len({target for _, target in self._links(self._fold(self._down_to(depth)))})

        deepest = max(self.graph.depths.values())
        if not deepest or not too_deep(deepest):
            return None
        depth = max(bisect_right(range(deepest), False, key=too_deep) - 1, 0)
        depth += depth == 0 and boxes(0) < 3
        return depth if depth < deepest else None

    def _fold_middle(self, limit: int) -> None:
        """Keep the first and last ops and the leaves that matter most, and fold the rest."""
        links: dict[Unit, dict[Unit, None]] = {self.units[root]: {} for root in self.graph.roots}
        ends = list(links)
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
        order = _depth_first(ends, sources)
        ops = [unit for unit in order if unit in sources]
        pinned = [self.units[node] for node in islice(self.pinned, _MOST_PINNED)]
        room = max(limit // 10, 1)
        kept = {*self._ends_of_clusters(ops, room, limit // 2), *pinned, *ends[-room:]}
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

    def _ends_of_clusters(self, ops: list[Unit], room: int, most: int) -> list[Unit]:
        """What stays in view: both ends of all clusters, or of those asked for, or of the graph."""
        if self._asked:
            clusters: dict[Scope | None, list[Unit]] = {}
            for op in ops:
                cluster = op.scope if isinstance(op, Node) else op.scope and op.scope.parent
                clusters.setdefault(cluster, []).append(op)
            for chosen in (clusters.values(), [clusters.get(scope, []) for scope in self._asked]):
                kept = {op for cluster in [ops, *chosen] for op in cluster[:room] + cluster[-room:]}
                if len(kept) <= most:
                    return list(kept)
        return ops[:room] + ops[-room:]


def expanded_names(expand: bool | str | Iterable[str]) -> bool | list[str]:
    """The argument `expand` as a list of names, or as the bool that it is."""
    return (
        expand if isinstance(expand, bool) else [expand] if isinstance(expand, str) else [*expand]
    )


def _with_parents(scopes: Iterable[Scope]) -> set[Scope]:
    found = set[Scope]()
    scope: Scope | None
    for scope in scopes:
        while scope is not None and scope not in found:
            found.add(scope)
            scope = scope.parent
    return found


def _depth_first(roots: list[Unit], sources: dict[Unit, list[Unit]]) -> list[Unit]:
    """A topological order in which each op comes just before it is needed."""
    order: list[Unit] = []
    seen, stack = set[Unit](), [(roots[0], iter(roots))]
    while stack:
        for source in stack[-1][1]:
            if source not in seen:
                seen.add(source)
                stack.append((source, iter(sources.get(source, ()))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def _check_count(name: str, count: Any, least: int) -> None:
    """Refuse a setting that is neither None nor a whole number from `least` up."""
    if count is not None and (not hasattr(count, "__index__") or count < least):
        raise ValueError(f"{name} must be None or a whole number from {least} up, got {count!r}")
