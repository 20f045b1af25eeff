"""Checking each op alone, and saying what is wrong with its rule."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from autograd.check.compare import Comparer, Settings, bisected
from autograd.check.naming import definition
from autograd.check.patterns import describe
from autograd.check.program import Call, Feed, Findings
from autograd.check.report import Fault
from autograd.check.subject import Subject

FEW = 12  # an op with no more entries than this has each of them checked
REPEATS = 3  # calls of a wrong rule that are checked, before the rest is taken as read

WRONG = "is wrong"
ONCE_ONLY = "is right, but cannot be differentiated"

Key = tuple[Hashable, int | None, str]  # an op, one of its inputs or all of them, and a problem


class OpChecker(Findings):
    """Checks calls of ops one at a time, and collects what it finds."""

    def __init__(self, settings: Settings, order: int) -> None:
        super().__init__()
        self.settings, self.order = settings, order
        self.faults: dict[Key, Fault] = {}
        self.feeds: dict[Key, list[Feed]] = {}  # the inputs that each fault wrongs
        self.count = 0
        self._failures: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, Subject] = {}

    def check(self, call: Call) -> None:
        """Check the rules of one call, for the inputs that a variable reaches."""
        self.count += 1
        if self._failures[call.op] >= REPEATS:
            for op, position, problem in self.faults:
                if op == call.op:
                    wronged = [i for i in call.positions if position in (i, None)]
                    self.feeds[op, position, problem] += [Feed(call, i) for i in wronged]
            return
        subject = call.alone(call.positions)
        if not subject.finite.any():
            self.singular += [call] if subject.base.size else []
        elif not subject.repeatable():
            self.random.append(call)
        elif not self._sound(call, subject):
            self._failures[call.op] += 1

    def _sound(self, call: Call, subject: Subject) -> bool:
        try:
            lapse = subject.lapse()
        except Exception:  # a rule that raises is blamed below
            lapse = None
        holds = self._holds(call, call.positions, subject, order=1)
        if lapse is not None:
            position = None if lapse.variable is None else call.positions[lapse.variable]
            fault = self._blame(call, position, lapse.problem)
            fault.cause = lapse.cause
            fault.pattern = "its numbers are right" if holds else ""
            return False
        holds = holds and self._stands_alone(call, subject)
        return holds and (self.order == 1 or self._holds(call, call.positions, subject, order=2))

    def _stands_alone(self, call: Call, subject: Subject) -> bool:
        """Whether a rule that holds by itself still does after another call of the same op."""
        other, self._latest[call.op] = self._latest.get(call.op), subject
        if other is None or call.pure:
            return True
        pull = subject.pullback(subject.point)
        other.gradients(other.point)
        try:
            found = subject.filled(pull(subject.upstream(subject.weights)))
            alone = subject.gradients(subject.point)
            changed = [
                position
                for position, a, b in zip(call.positions, found, alone, strict=True)
                if not np.allclose(a, b, atol=0, equal_nan=True)
            ]
        except Exception:  # what the other call left behind may not even have the right shape
            changed = list(call.positions)
        for position in changed:
            self._blame(call, position, WRONG).cause = (
                "the rule uses something that the forward function stored, and the op's next call "
                "overwrites it. Use only what the rule is given as its arguments"
            )
        return not changed

    def _holds(self, call: Call, positions: Sequence[int], first: Subject, order: int) -> bool:
        subject = first if order == 1 else first.derivative(by_upstream=True)
        try:
            comparer = Comparer(subject, self.settings, FEW)
        except Exception as error:  # a rule that raises is as wrong as one that miscalculates
            self._blame_error(call, positions, error, order)
            return False

        comparisons = comparer.compare()
        wrong = [i for i, comparison in enumerate(comparisons) if comparison.status == "differs"]
        if wrong and not first.repeatable(times=8):
            self.random.append(call)
            return False
        if wrong and order == 2 and self._helper_is_wrong(call):
            return False
        names = [call.input_name(position) or "input" for position in positions]
        for i in wrong:
            entry = comparisons[i].worst
            position = positions[i if order == 1 else _worst_rule(subject, first, i, entry)]
            finite = math.isfinite(comparisons[i].entries[entry].analytic)
            problem = ONCE_ONLY if finite else "gives a second derivative that is not finite"
            fault = self._blame(call, position, WRONG if order == 1 else problem)
            if not fault.entry:
                name = names[i] if i < len(names) else first.upstream_name
                source = "the rule" if order == 1 else "the rule's own gradient"
                describe(fault, comparer, i, comparisons[i], name, source)
                if call.rule(position)[1] is None:
                    fault.pattern = "the rule is None, but the output depends on this input"
                if order == 2 and finite:
                    fault.pattern = fault.difference = ""
                    fault.cause = (
                        "it computes with data that has left the graph, so a second derivative "
                        "through it lacks that part. Use order=1 if you need none"
                    )
        statuses = {comparison.status for comparison in comparisons}
        if "undefined" in statuses:
            self.singular.append(call)
        elif any(comparison.kink for comparison in comparisons) and not wrong:
            self.kinks.append(call)
        if "undefined" not in statuses and "unresolved" in statuses and not wrong:
            self.unresolved.append(call)
        return not wrong

    def _blame_error(
        self, call: Call, positions: Sequence[int], error: Exception, order: int
    ) -> None:
        """Blame the rules that raise. One function may serve all inputs, and fail for them all."""
        shapes = [x.shape for x in call.alone(positions).point]
        errors = [error] if len(positions) == 1 else [_error(call, i, order) for i in positions]
        shared = len(errors) > 1 and (not any(errors) or len({str(e) for e in errors}) == 1)
        for position, own in [(None, error)] if shared else zip(positions, errors, strict=True):
            if own is None:
                assert position is not None
                self._holds(call, [position], call.alone([position]), order)
                continue
            fault = self._blame(call, position, WRONG if order == 1 else ONCE_ONLY)
            fault.cause = f"it raised {type(own).__name__}: {own}"
            if order == 2:
                fault.pattern = "for a second derivative, a rule must be written with tracked ops"
            elif any(_names_transpose(shape, shapes, own) for shape in shapes):
                fault.pattern = "the gradient is transposed"

    def _helper_is_wrong(self, call: Call) -> bool:
        """Blame an op that the rule calls, if that one's own rule spoils the second derivative."""
        helpers = OpChecker(self.settings, order=1)
        for inner in call.helpers():
            helpers.check(inner)
        for key, fault in helpers.faults.items():
            fault.called = f"by the rule of {call.name!r}, at {call.site}"
            fault.nodes, fault.calls = [] if call.node is None else [call.node], 1
            self.faults.setdefault(key, fault)
            self.feeds.setdefault(key, []).extend(Feed(call, i) for i in call.positions)
        return bool(helpers.faults)

    def _blame(self, call: Call, position: int | None, problem: str) -> Fault:
        if position is None and len(call.positions) == 1:
            position = call.positions[0]
        key, wronged = (call.op, position, problem), call.positions
        if key not in self.faults:
            title, rule = call.rule(wronged[0] if position is None else position)
            number = None if position is None else call.argument(position)
            if position is not None:
                name = call.input_name(position)
                title += f" for input {number}" + (f" ({name})" if name else "")
            self.faults[key] = Fault(
                f"{title} {problem}",
                call.name,
                number,
                defined=definition(rule or call.forward),
                called=call.site,
            )
        fault, feeds = self.faults[key], self.feeds.setdefault(key, [])
        if all(feed.call is not call for feed in feeds):
            fault.calls += 1
            fault.nodes += [] if call.node is None else [call.node]
            feeds += [Feed(call, i) for i in wronged if position in (i, None)]
        return fault


def _error(call: Call, position: int, order: int) -> Exception | None:
    """What the rule for one input raises."""
    subject = call.alone([position])
    subject = subject if order == 1 else subject.derivative(by_upstream=True)
    try:
        subject.gradients(subject.point)
    except Exception as error:
        return error
    return None


def _names_transpose(
    shape: tuple[int, ...], shapes: Sequence[tuple[int, ...]], error: Exception
) -> bool:
    """Whether an error says that a gradient had an input's shape, but with two axes swapped."""
    swapped = (*shape[:-2], *shape[:-3:-1])
    found = re.search(r"(?:returned shape|got|output of type \w+) ?[(\[]([\d, ]+)", str(error))
    return bool(
        found and swapped not in shapes and [*map(str, swapped)] == re.findall(r"\d+", found[1])
    )


def _worst_rule(subject: Subject, first: Subject, i: int, entry: int) -> int:
    """Which of an op's rules has the wrong derivative by variable `i`."""
    ends = np.cumsum([0, *(x.size for x in first.point)])

    def miss(start: int, stop: int) -> float:
        weights, part = np.zeros_like(subject.weights), slice(ends[start], ends[stop])
        weights[part] = subject.weights[part]
        claim = subject.gradients(subject.point, weights)[i].flat[entry]
        return float(abs(claim - subject.along_entry(i, entry, weights).slopes().best))

    return bisected(miss, len(first.point))
