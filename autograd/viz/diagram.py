"""A graph as boxes and arrows: what each says, and the gradient that each arrow carries."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.ops.elementwise import add
from autograd.viz import text
from autograd.viz.data import Data, as_float, is_real_scalar
from autograd.viz.derivatives import Use, carries_gradient, is_slice, local_derivatives, pull_back
from autograd.viz.folding import Fold, Folding, Unit
from autograd.viz.graph import Operand
from autograd.viz.merging import terms
from autograd.viz.symbols import MOST_OPERANDS, SymbolSupply, formula, write_operands

_MOST_PARALLEL = 3  # more arrows than this between two boxes are drawn as one


@dataclass(eq=False, slots=True)
class Box:
    """One or more nodes. `node` is the one whose numbers are shown, if it has just one result."""

    fold: Fold | None
    members: list[Node] = field(default_factory=list)
    incoming: list[Arrow] = field(default_factory=list)
    outgoing: list[Arrow] = field(default_factory=list)
    results: list[Node] = field(default_factory=list)  # the members that are used outside the box
    node: Node | None = None
    cluster: Scope | None = None
    formula: str = ""
    details: list[str] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Arrow:
    """The uses, by the nodes of `target`, of one or more nodes of `source`."""

    source: Box
    target: Box
    uses: dict[Node, list[Use]]
    local: float | None = None  # the derivative, where both ends are one number
    contribution: Any = None  # to the gradient of the node, where the arrow carries only one
    size: float | None = None  # the norm of all the gradient that it carries

    @property
    def tracked(self) -> bool:
        """Whether gradient can flow back along the arrow."""
        return any(carries_gradient(use) for uses in self.uses.values() for use in uses)


class Diagram:
    """`boxes` in topological order, the `arrows` between them, and `symbols` for their nodes.

    `drawn` is True for a picture, where a parameter's name leaves out the path that its cluster
    shows. It is False for `explain`, where the arrow into a slice gets only a norm.
    """

    def __init__(
        self, folding: Folding, gradients: Mapping[Node, Data], drawn: bool = True
    ) -> None:
        self.graph, self.gradients, self.notes = folding.graph, gradients, folding.notes
        self._rearranged = folding.rearranged
        self.box_of: dict[Node, Box] = {}
        boxes: dict[Unit, Box] = {}
        for node, unit in folding.units.items():
            if unit not in boxes:
                boxes[unit] = Box(unit if isinstance(unit, Fold) else None)
            boxes[unit].members.append(node)
            self.box_of[node] = boxes[unit]
        self.arrows = self._connect()
        self.boxes = _in_order(list(dict.fromkeys(map(self.box_of.get, reversed(folding.units)))))
        self.symbols: dict[Node, str] = {}
        self._invented: set[Node] = set()
        self._taken = {self.graph.names.of(box.members[-1]) for box in self.boxes}
        opened = {unit.scope for unit in folding.units.values() if isinstance(unit, Node)}
        tables = [names for scope, names in self.graph.operand_names.items() if scope in opened]
        self._operand_names = {x: name for names in tables[::-1] for x, name in names.items()}
        self._supply = SymbolSupply(self._taken)
        for box in self.boxes:
            self._place(box, folding.placement)
            if box.node is not None:
                self._name(box.node, box.cluster if drawn else None)
            self._describe(box)
        self._find_contributions(drawn)
        self._find_local_derivatives()

    def is_named(self, node: Node) -> bool:
        """Whether the symbol of a node comes from the user."""
        return node not in self._invented

    def equation(self, box: Box) -> str:
        """As in "z = w × x"."""
        symbol = "" if box.node is None else self.symbols[box.node]
        return " = ".join(filter(None, [symbol, box.formula]))

    def formula(self, box: Box, write: Callable[[Node], str]) -> str:
        """The op or the sum in a box, with each node that it takes written by `write`."""

        def primed(x: Node) -> str:
            origin = self.origin(x, box)
            return write(origin) if origin is x else f"{write(origin)}′"

        return formula(self.graph, box.members[-1], self._operands(box), primed)

    def origin(self, node: Node, box: Box) -> Node:
        """What a node that `box` takes was before the box rearranged it."""
        while node in self._rearranged and self.box_of[node] is box:
            source = self.graph.operands[node][0]
            assert isinstance(source, Node)
            node = source
        return node

    def rearranged(self, arrow: Arrow) -> Node | None:
        """What becomes of the one node on an arrow into an op, if it is reshaped on the way."""
        (user, _), *others = (use for uses in arrow.uses.values() for use in uses)
        if others or arrow.target.fold or user not in self._rearranged:
            return None
        while self._rearranged[user] in self._rearranged:
            user = self._rearranged[user]
        return user

    def _operands(self, box: Box) -> list[Operand]:
        *inner, last = box.members
        partial = {x: last for x in inner if x not in self._rearranged}
        return [x for x, _ in terms(self.graph, last, partial)] if last.op else []

    def _connect(self) -> list[Arrow]:
        between: dict[tuple[Box, Box], list[tuple[Node, Use]]] = {}
        for user, operands in self.graph.operands.items():
            target = self.box_of[user]
            for i, x in enumerate(operands):
                if isinstance(x, Node) and (source := self.box_of[x]) is not target:
                    between.setdefault((source, target), []).append((x, (user, i)))
        arrows = []
        for (source, target), links in between.items():
            apart = target.fold is None and len(links) <= _MOST_PARALLEL
            for bundle in [[link] for link in links] if apart else [links]:
                arrow = Arrow(source, target, {})
                for x, use in bundle:
                    arrow.uses.setdefault(x, []).append(use)
                source.outgoing.append(arrow)
                target.incoming.append(arrow)
                arrows.append(arrow)
        return arrows

    def _place(self, box: Box, placement: Mapping[Node, Scope | None]) -> None:
        box.results = list(dict.fromkeys(x for arrow in box.outgoing for x in arrow.uses))
        box.results += [x for x in box.members if x in self.graph.roots and x not in box.results]
        box.node = box.results[0] if len(box.results) == 1 else None
        if box.fold is None:
            box.cluster = placement[box.members[-1]]
        elif box.fold.kind == "scope" and box.fold.scope is not None:
            box.cluster = box.fold.scope.parent
        else:
            box.cluster = self.graph.common_scope([placement[x] for x in box.members])

    def _name(self, node: Node, cluster: Scope | None = None) -> str:
        if node not in self.symbols:
            name = self.graph.names.of(node, cluster)
            if not name:
                self._invented.add(node)
                name = self.graph.roots.get(node) or self._operand_names.get(node, "")
                if not name or name in self._taken:
                    name = self._supply.for_node(self.graph, node)
                self._taken.add(name)
            self.symbols[node] = name
        return self.symbols[node]

    def _namer(self, box: Box) -> Callable[[Node], str]:
        """How `box` writes its operands. Unnamed ones that share an arrow are written as "…"."""
        bundled = {x for arrow in box.incoming if len(arrow.uses) > 1 for x in arrow.uses}
        return lambda x: (self.graph.names.of(x) or "…") if x in bundled else self._name(x)

    def _describe(self, box: Box) -> None:
        if box.fold is not None:
            self._describe_fold(box, box.fold)
            return
        box.formula = self.formula(box, self._namer(box))
        operands = self._operands(box)
        if box.members[-1].op is add and len(operands) > MOST_OPERANDS:
            count = sum(isinstance(x, Node) or x != 0 for x in operands)
            box.details = [f"sum of {text.counted(count, 'term')}"]

    def _describe_fold(self, box: Box, fold: Fold) -> None:
        names, scope = self.graph.names, fold.scope
        ops = Counter(text.printable(x.op.name) for x in box.members if x.op is not None)
        if fold.kind == "run":
            box.formula = f"… {text.counted(ops.total(), 'op')} …"
            common = [f"{n:,} {name}" for name, n in ops.most_common(3)]
            box.details = [", ".join([*common, "…"] if len(ops) > 3 else common)]
        elif scope is None:
            box.formula = text.counted(len(box.members), "more input")
            named = list(itertools.islice(filter(None, map(names.of, box.members)), 2))
            box.details = [", ".join([*named, "…"])] if named else []
        elif fold.kind == "leaves":
            count = sum(np.size(self.graph.values[x]) for x in box.members if x.requires_grad)
            box.formula, box.details = text.counted(count, "parameter"), [names.heading(scope)]
        else:
            inputs = [x for arrow in box.incoming for x in arrow.uses]
            arguments = [x for x in inputs if not names.is_state(x)] if scope.owner else inputs
            written = write_operands(arguments, self._namer(box)) or ["…"]
            box.formula = text.call(text.printable(scope.name), written)
            heading = names.heading(scope)
            if not heading.endswith(")"):  # the formula already names the class
                heading = names.path(scope)
            size = names.size(scope) or ("" if scope.folded else text.counted(ops.total(), "op"))
            box.details = [line for line in (heading, size) if line and line != "1 op"]
        if box.node is None and fold.kind == "scope":
            box.details.append(text.counted(len(box.results), "output"))

    def _find_contributions(self, drawn: bool) -> None:
        if not self.gradients:
            return
        arrows = []
        for arrow in self.arrows:
            first, *_ = next(iter(arrow.uses.values()))
            if not drawn and is_slice(first) and first[0] in self.gradients:
                users = [user for uses in arrow.uses.values() for user, _ in uses]
                arrow.size = math.hypot(*(text.norm(self.gradients.get(y, 0.0)) for y in users))
            else:
                arrows.append(arrow)
        bundles = [uses for arrow in arrows for uses in arrow.uses.values()]
        parts = iter(pull_back(self.gradients, bundles))
        for arrow in arrows:
            carried = [
                part for part in itertools.islice(parts, len(arrow.uses)) if part is not None
            ]
            if carried:
                arrow.size = math.hypot(*map(text.norm, carried))
                arrow.contribution = carried[0] if len(arrow.uses) == 1 else None

    def _find_local_derivatives(self) -> None:
        values, direct = self.graph.values, list[Arrow]()
        for arrow in self.arrows:
            (x, *others), result = arrow.uses, arrow.target.node
            if others or result is None or not all(is_real_scalar(values[y]) for y in (x, result)):
                continue
            if arrow.target.fold is None:
                direct.append(arrow)
            elif arrow.contribution is not None and result in self.gradients:
                upstream = as_float(self.gradients[result])
                limits = np.finfo(np.asarray(self.gradients[result]).dtype)
                # Near underflow, the quotient would have no digits left.
                if float(limits.tiny / limits.eps) < abs(upstream) < math.inf:
                    arrow.local = as_float(arrow.contribution) / upstream
        bundles = [uses for arrow in direct for uses in arrow.uses.values()]
        for arrow, local in zip(direct, local_derivatives(bundles), strict=True):
            arrow.local = local


def _in_order(latest_first: list[Any]) -> list[Box]:
    """Boxes in the order of their computation, as far as folding allows."""
    boxes = latest_first[::-1]
    place = {box: i for i, box in enumerate(boxes)}
    waiting = {box: len(box.incoming) for box in boxes}
    ready = [i for i, box in enumerate(boxes) if not box.incoming]
    order = []
    while ready:
        order.append(boxes[heapq.heappop(ready)])
        for arrow in order[-1].outgoing:
            waiting[arrow.target] -= 1
            if not waiting[arrow.target]:
                heapq.heappush(ready, place[arrow.target])
    return order
