"""Checking each op of a graph alone, and describing what is wrong with a rule."""

import inspect
import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.check.compare import Comparer, Comparison, Probe, Settings
from autograd.check.function import graph_of
from autograd.check.patterns import rule_pattern
from autograd.check.report import Fault
from autograd.check.subject import GradientOf, OneOp, Subject, pull_back
from autograd.core.node import Node, next_serial
from autograd.ops.op import Op
from autograd.support.site import Site

FEW = 12  # an op with no more entries than this has each of them checked
REPEATS = 3  # calls of a wrong rule that are checked, before the rest is taken as read


def place(site: Site | None) -> str:
    """`file:line: code`, with the file relative to the working folder if it is inside it."""
    return "" if site is None else str(site).removeprefix(os.getcwd() + os.sep)


def call_of(node: Node) -> str:
    """The user's line that made a node, and the modules that it was made in."""
    names, scope = [], node.scope
    while scope is not None:
        names.append(scope.name)
        scope = scope.parent
    inside = f"  (in {' > '.join(reversed(names))})" if names else ""
    return place(getattr(node, "site", None)) + inside


def _rule(op: Op, position: int) -> Any:
    return op.vjp or op.rules[position] or op.forward


def _definition(op: Op, position: int) -> str:
    rule = inspect.unwrap(_rule(op, position))
    rule = getattr(rule, "func", rule)  # a functools.partial
    code = getattr(rule, "__code__", None) or getattr(type(rule).__call__, "__code__", None)
    return place(Site(code.co_filename, code.co_firstlineno)) if code else ""


def _input_name(op: Op, position: int) -> str:
    """As in "input 1 (b)", with the name that the rule gives it."""
    code = getattr(op.rules[position], "__code__", None) if op.rules else None
    named = code is not None and position + 2 < code.co_argcount
    return f"input {position}" + (f" ({code.co_varnames[position + 2]})" if code and named else "")


def subscript(name: str, shape: tuple[int, ...], entry: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(entry, shape)))}]" if shape else name


def both_numbers(probe: Probe, source: str) -> str:
    """The two slopes, to as many digits as it takes to tell them apart."""
    size = max(abs(probe.analytic), abs(probe.numeric))
    digits = 6 if not 0 < probe.miss < 1e-4 * size else 9
    numeric = f"{probe.numeric + 0:.{digits}g}"
    if probe.slopes is not None and probe.slopes.kinked:
        left, right = probe.slopes.left.slope + 0, probe.slopes.right.slope + 0
        numeric = f"{left:.{digits}g} from the left and {right:.{digits}g} from the right"
    elif probe.slopes is not None and abs(probe.numeric) < probe.slopes.error < probe.miss / 1e3:
        numeric = "0"
    return f"{source} gives {probe.analytic + 0:.{digits}g}, finite differences give {numeric}"


def worst_entry(comparer: Comparer, i: int, comparison: Comparison, name: str, source: str) -> str:
    """The worst entry, as one partial derivative if one alone shows the fault."""
    subject, entry = comparer.subject, comparison.worst
    x, probe = subject.point[i], comparison.entries[entry]
    at = f"{subscript(name, x.shape, entry)} = {x.flat[entry]:.6g}"
    if subject.weights.size == 1 and subject.weights[0] == 1:
        return f"at {at}, {both_numbers(probe, source)}"
    if len(subject.shapes) == 1 and comparer.claims is subject.analytic:
        way = np.zeros(x.shape)
        way.flat[entry] = 1e-6 * abs(x.flat[entry]) or 1e-6
        output = int(np.argmax(np.nan_to_num(np.abs(subject.moved({i: way}, 1.0)))))
        one = np.eye(1, subject.base.size, output)[0]
        claim = float(subject.gradients(subject.point, one)[i].flat[entry])
        alone = comparer.judge(subject.along_entry(i, entry, one), claim, math.inf)
        if (
            alone.status == "differs"
            and math.isfinite(alone.miss)
            and alone.miss > probe.miss / 1e3
        ):
            out = subscript("out", np.shape(subject.shapes[0]), output)
            return f"for the slope of {out} at {at}, {both_numbers(alone, source)}"
    return f"at {at}, with a random upstream gradient, {both_numbers(probe, source)}"


class OpChecker:
    """Checks the ops of a graph one at a time, and collects what it finds."""

    def __init__(self, settings: Settings, order: int) -> None:
        self.settings, self.order = settings, order
        self.faults: dict[tuple[Op, int, int], Fault] = {}  # by op, position and order
        self.feeds: dict[tuple[Op, int, int], list[Node]] = {}  # the inputs that they wrong
        self.kinks: list[Node] = []
        self.singular: list[Node] = []  # a rule gives NaN or infinity, and no slope exists
        self.unresolved: list[Node] = []
        self.random: list[Node] = []
        self.count = 0
        self._failures: Counter[Op] = Counter()
        self._latest: dict[Op, OneOp] = {}

    def check(self, node: Node, positions: Sequence[int]) -> None:
        """Check the rules of a node's op for the inputs at `positions`."""
        assert node.op is not None
        self.count += 1
        if self._failures[node.op] >= REPEATS:
            for key in self.faults:
                if key[0] is node.op and key[1] in positions:
                    self.feeds[key].append(node.inputs[key[1]])
            return
        subject = OneOp(node, positions)
        if not subject.finite.any():
            self.singular += [node] if subject.base.size else []
        elif not subject.repeatable():
            self.random.append(node)
        else:
            holds = self._holds(node, subject, 1) and self._stands_alone(node, subject)
            if holds and self.order == 2:
                self._holds(node, subject, 2)

    def _stands_alone(self, node: Node, subject: OneOp) -> bool:
        """Whether a rule that holds by itself still does after another call of the same op."""
        assert node.op is not None
        other, self._latest[node.op] = self._latest.get(node.op), subject
        if other is None or node.op.pure:
            return True
        leaves, outputs = subject.run(subject.point)
        other.values(other.point)
        try:
            found = pull_back(outputs, subject.upstream(subject.weights), leaves)
            changed = [
                i
                for i, leaf, alone in zip(subject.positions, leaves, subject.analytic, strict=True)
                if found.get(leaf) is not None
                and not np.allclose(found[leaf], alone, atol=0, equal_nan=True)
            ]
        except Exception:  # what the other call left behind may not even have the right shape
            changed = list(subject.positions)
        for position in changed:
            self._blame(node, position, 1).cause = (
                "the rule uses something that the forward function stored, and the op's next call "
                "overwrites it. Use the rule's own arguments: g, out and the inputs"
            )
        return not changed

    def _holds(self, node: Node, first: OneOp, order: int) -> bool:
        subject: Subject = first if order == 1 else GradientOf(first, by_upstream=True)
        try:
            comparer = Comparer(subject, self.settings, FEW)
        except Exception as error:  # a rule that raises is as wrong as one that miscalculates
            if len(first.positions) > 1:
                alone = [self._holds(node, OneOp(node, [i]), order) for i in first.positions]
                if not all(alone):
                    return False
            fault = self._blame(node, first.positions[0], order)
            fault.cause = f"it raised {type(error).__name__}: {error}"
            if order == 2:
                fault.pattern = "the rule must be written with operators and ops, to run on nodes"
            elif _is_transposed(first, error):
                fault.pattern = "the gradient is transposed"
            return False

        comparisons = comparer.compare()
        wrong = [i for i, comparison in enumerate(comparisons) if comparison.status == "differs"]
        if wrong and not first.repeatable(times=8):
            self.random.append(node)
            return False
        if wrong and order == 2 and self._helper_is_wrong(node, subject):
            return False
        for i in wrong:
            by_upstream = i == len(first.positions)
            position = first.positions[0 if by_upstream else i]
            if order == 2:
                position = _worst_rule(subject, first, i, comparisons[i].worst)
            fault = self._blame(node, position, order)
            if not fault.entry:
                name = "g" if by_upstream else _short_name(node, first.positions[i])
                fault.pattern = rule_pattern(subject, i, comparisons[i])
                source = "the rule" if order == 1 else "the rule's own gradient"
                fault.entry = worst_entry(comparer, i, comparisons[i], f"the op's {name}", source)
                if order == 2:
                    fault.cause = "the rule gives the right numbers, but cuts their graph"
        statuses = {comparison.status for comparison in comparisons}
        if "undefined" in statuses:
            self.singular.append(node)
        elif any(comparison.kink for comparison in comparisons) and not wrong:
            self.kinks.append(node)
        if "undefined" not in statuses and "unresolved" in statuses and not wrong:
            self.unresolved.append(node)
        return not wrong

    def _helper_is_wrong(self, node: Node, subject: Subject) -> bool:
        """Blame an op that the rule calls, if that one's own rule spoils the second derivative."""
        start = next_serial()
        helpers = OpChecker(self.settings, order=1)
        for inner in graph_of(subject.run(subject.point)[1], start):
            if inner.op is not None:
                helpers.check(inner, [i for i, needed in enumerate(inner.needed) if needed])
        for key, fault in helpers.faults.items():
            assert node.op is not None
            fault.called = f"by the rule of {node.op.name!r}, at {call_of(node)}"
            fault.nodes = [node]
            self.faults.setdefault(key, fault)
            self.feeds.setdefault(key, []).append(node)
        return bool(helpers.faults)

    def _blame(self, node: Node, position: int, order: int) -> Fault:
        op = node.op
        assert op is not None
        key = (op, position, order)
        if key not in self.faults:
            problem = "is wrong" if order == 1 else "gives a wrong second derivative"
            self.faults[key] = Fault(
                f"the rule of op {op.name!r} for {_input_name(op, position)} {problem}",
                op.name,
                position,
                defined=_definition(op, position),
                called=call_of(node),
            )
        if all(node is not other for other in self.faults[key].nodes):
            self.faults[key].nodes.append(node)
        self.feeds.setdefault(key, []).append(node.inputs[position])
        self._failures[op] += 1
        return self.faults[key]


def _short_name(node: Node, position: int) -> str:
    assert node.op is not None
    return _input_name(node.op, position).partition("(")[2].rstrip(")") or "input"


def _is_transposed(subject: OneOp, error: Exception) -> bool:
    shape = subject.point[0].shape
    return len(shape) >= 2 and f"returned shape {(*shape[:-2], shape[-1], shape[-2])}" in str(error)


def _worst_rule(subject: Subject, first: OneOp, i: int, entry: int) -> int:
    """Which of an op's rules has the wrong derivative by variable `i`."""
    misses, start = [], 0
    for x in first.point:
        weights = np.zeros_like(subject.weights)
        weights[start : start + x.size] = subject.weights[start : start + x.size]
        claim = subject.gradients(subject.point, weights)[i].flat[entry]
        misses.append(abs(claim - subject.along_entry(i, entry, weights).slopes().best))
        start += x.size
    return first.positions[int(np.argmax(misses))]
