"""Checking each call of an op alone, and saying what is wrong with its rule."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from autograd.check.compare import Comparer, Comparison, Settings, bisected
from autograd.check.differentiable import (
    Differentiable,
    Direction,
    entry_sizes,
    norm,
    random_signed,
)
from autograd.check.function import OpCall, OpInput, Remarks, UserFunction
from autograd.check.naming import definition
from autograd.check.patterns import describe, distinguished, shape_pattern
from autograd.check.report import Fault
from autograd.check.tolerance import TINY, solver_error

FEW = 12  # an op with no more entries than this has each of them checked
REPEATS = 3  # calls of an op that must fail before its other calls are assumed to

WRONG = "is wrong"
FIRST_ORDER_ONLY = "is right, but cannot be differentiated"


class FaultKey(NamedTuple):
    """What the calls that are reported as one fault have in common."""

    op: Hashable
    position: int | None  # of the input whose gradient is wrong; None for all of them
    problem: str
    in_jvp: bool


class OpChecker:
    """Checks calls of ops one at a time, and collects what it finds."""

    def __init__(
        self,
        settings: Settings,
        order: int,
        caller: UserFunction | None = None,
        inexact: Collection[str] = (),
    ) -> None:
        self.settings, self.order, self.caller, self.inexact = settings, order, caller, inexact
        self.remarks = Remarks()
        self.faults: dict[FaultKey, Fault] = {}
        self.wrong_inputs: dict[FaultKey, list[OpInput]] = {}
        self.inexact_positions: dict[str, set[int]] = {}  # the inputs that get any gradient
        self.count = 0
        self._failures: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, Differentiable] = {}

    def check(self, call: OpCall) -> None:
        """Check the rules of one call, for the inputs that depend on a variable."""
        if self._failures[call.op] >= REPEATS:
            self.count += 1
            for key in self.faults:
                if key.op == call.op and key.position in (None, *call.positions):
                    self._add_call(key, call)
            return
        function = call.isolated(call.positions)
        try:
            is_finite = function.finite.any()
        except Exception:  # it needs something that only the whole function sets up
            self.remarks.unchecked.append(call)
            return
        if call.name in self.inexact:
            self._run_inexact(call, function)
            return
        self.count += 1
        if not is_finite:
            self.remarks.singular += [call] if function.base.size else []
        elif not function.repeatable():
            self.remarks.random.append(call)
        elif not self._is_right(call, function):
            self._failures[call.op] += 1

    def _run_inexact(self, call: OpCall, function: Differentiable) -> None:
        """A rule in `inexact=` may give any numbers, but must not raise."""
        positions = self.inexact_positions.setdefault(call.name, set())
        try:
            gradients = function.gradients(function.point)
        except Exception as error:
            self._blame_error(call, call.positions, error, order=1)
        else:
            positions |= {i for i, g in zip(call.positions, gradients, strict=True) if g.any()}

    def _is_right(self, call: OpCall, function: Differentiable) -> bool:
        try:
            violation = function.violation()
        except Exception:  # a rule that raises is blamed below
            violation = None
        agrees = self._agrees(call, call.positions, function, order=1)
        if violation is not None:
            position = None if violation.variable is None else call.positions[violation.variable]
            fault = self._blame(call, position, violation.problem)
            fault.cause = violation.cause
            fault.pattern = "its numbers are right" if agrees else ""
            return False
        return (
            agrees
            and self._keeps_no_state(call, function)
            and self._jvp_agrees(call, function)
            and (self.order == 1 or self._agrees(call, call.positions, function, order=2))
        )

    # Reverse mode

    def _agrees(
        self, call: OpCall, positions: Sequence[int], first: Differentiable, order: int
    ) -> bool:
        """Compare the op's derivatives of one order with finite differences."""
        function = first if order == 1 else first.derivative(by_upstream=True)
        try:
            comparer = Comparer(function, self.settings, FEW)
        except Exception as error:  # a rule that raises is as wrong as one that miscalculates
            if call.builtin and _has_gradient_nearby(function):  # as at equal eigenvalues
                self.remarks.refused[call] = error
            elif order == 1 and call.may_need_caller and self._caller_has_gradient():
                self.remarks.unchecked.append(call)
                self.count -= 1
            else:
                self._blame_error(call, positions, error, order)
            return False

        comparisons = comparer.compare()
        wrong = {i: found for i, found in enumerate(comparisons) if found.status == "differs"}
        if wrong and not first.repeatable(times=8):
            self.remarks.random.append(call)
            return False
        if wrong and self._agrees_as_inputs_move(call, positions, comparer, wrong):
            self.remarks.constrained.append(call)
            return True
        for i in list(wrong) if not call.builtin else ():
            known = any(solver.op == call.op for solver in self.remarks.solvers)
            if relative := solver_error(comparer, i, wrong[i], known):
                self._note_solver(call, relative)
                del wrong[i]
        if wrong and order == 2 and self._calls_a_wrong_op(call):
            return False
        for i, comparison in wrong.items():
            self._blame_numbers(call, positions, first, comparer, i, comparison)

        statuses = {comparison.status for comparison in comparisons}
        if "undefined" in statuses:
            self.remarks.singular.append(call)
        elif any(comparison.kink for comparison in comparisons) and not wrong:
            self.remarks.kinks.append(call)
        if "undefined" not in statuses and "unresolved" in statuses and not wrong:
            self.remarks.unresolved.append(call)
        return not wrong

    def _caller_has_gradient(self) -> bool:
        with suppress(Exception):
            return self.caller is not None and bool(self.caller.analytic)
        return False

    def _feasible_directions(self, call: OpCall, positions: Sequence[int]) -> list[Direction]:
        """Directions in which the op's inputs move when the function's variables do."""
        directions = [] if self.caller is None else self.caller.input_directions(call)
        return [{i: direction[p] for i, p in enumerate(positions)} for direction in directions]

    def _agrees_as_inputs_move(
        self,
        call: OpCall,
        positions: Sequence[int],
        comparer: Comparer,
        wrong: dict[int, Comparison],
    ) -> bool:
        """Whether a rule is wrong only in directions that its inputs cannot take.

        M @ M.T stays symmetric however M moves, so an op may read one triangle of it.
        """
        if call.builtin or max(wrong) >= len(positions):  # an upstream gradient takes any direction
            return False
        directions = self._feasible_directions(call, positions)
        for direction in directions:
            measured = comparer.along(direction)
            for i, comparison in wrong.items():
                # An input that does not move here, as behind a dead ReLU, is no evidence.
                usual_move = norm(direction[i]) / math.sqrt(direction[i].size)
                if_wrong = comparison.entries[comparison.worst].mismatch * usual_move
                if measured.status != "agrees" or not measured.mismatch < if_wrong / 100 < math.inf:
                    return False
        return bool(directions)

    def _note_solver(self, call: OpCall, error: float) -> None:
        self.remarks.solvers[call] = max(error, self.remarks.solvers.get(call, 0))

    def _keeps_no_state(self, call: OpCall, function: Differentiable) -> bool:
        """Whether a rule that is right by itself still is after another call of the same op."""
        other, self._latest[call.op] = self._latest.get(call.op), function
        if other is None or call.pure:
            return True
        try:
            found = function.gradients_after(other)
            alone = function.gradients(function.point)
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

    def _calls_a_wrong_op(self, call: OpCall) -> bool:
        """Blame an op that the rule calls, if that one's own rule spoils the second derivative."""
        inner = OpChecker(self.settings, order=1)
        for inner_call in call.rule_calls():
            inner.check(inner_call)
        for key, fault in inner.faults.items():
            fault.called = f"by the rule of {call.name!r}, at {call.site}"
            fault.nodes, fault.calls = [] if call.node is None else [call.node], 1
            self.faults.setdefault(key, fault)
            self.wrong_inputs.setdefault(key, []).extend(OpInput(call, i) for i in call.positions)
        return bool(inner.faults)

    # Forward mode

    def _jvp_agrees(self, call: OpCall, function: Differentiable) -> bool:
        """Check the forward-mode rule, if there is one, of an op whose gradient is right."""
        if not call.has_jvp:
            return True
        comparer = Comparer(function, self.settings, FEW)
        trials: list[tuple[int | None, Direction]] = [
            (position, {i: comparer.direction(i, relative)})
            for i, position in enumerate(call.positions)
            for relative in (False, True)
        ]
        if call in self.remarks.constrained:
            trials = [(None, along) for along in self._feasible_directions(call, call.positions)]
        faults = [self._jvp_fault(call, comparer, *trial) for trial in trials]
        return not any(faults)

    def _jvp_fault(
        self, call: OpCall, comparer: Comparer, position: int | None, direction: Direction
    ) -> Fault | None:
        function = comparer.function
        try:
            tangent = function.pushforward(direction)
        except Exception as error:
            fault = self._blame(call, position, WRONG, in_jvp=True)
            fault.cause = f"it raised {type(error).__name__}: {error}"
            return fault
        if tangent is None:
            return None
        slope = float(function.weights @ np.where(function.finite, tangent, 0))
        by_vjp, size = comparer.slope(direction)
        if abs(slope - by_vjp) <= comparer.rtol * size:
            return None
        measured = comparer.along(direction, slope)
        # Where a direction crosses several kinks, each rule may choose its own side of each.
        if measured.status != "differs" or (measured.slopes and measured.slopes.kinked):
            return None
        is_solver = call in self.remarks.solvers and measured.mismatch < 1e-2 * size
        if self.settings.rtol is None and (is_solver or measured.mismatch < TINY * size):
            self._note_solver(call, measured.mismatch / size)
            return None
        fault = self._blame(call, position, WRONG, in_jvp=True)
        analytic, numeric = distinguished(slope, measured.numeric)
        fault.pattern = "it is wrong in forward mode only: the gradient is right"
        fault.entry = (
            f"in a random direction, the rule gives {analytic}, finite differences give {numeric}"
        )
        return fault

    # Filling in the faults

    def _blame_numbers(
        self,
        call: OpCall,
        positions: Sequence[int],
        first: Differentiable,
        comparer: Comparer,
        i: int,
        comparison: Comparison,
    ) -> None:
        """Report the variable `i` of `comparer`, which checks the op `first` or its gradient."""
        entry, is_first = comparison.worst, comparer.function is first
        position = positions[i if is_first else _worst_rule(comparer.function, first, i, entry)]
        finite = math.isfinite(comparison.entries[entry].analytic)
        problem = FIRST_ORDER_ONLY if finite else "gives a second derivative that is not finite"
        fault = self._blame(call, position, WRONG if is_first else problem)
        if fault.entry:
            return
        name = (
            call.input_name(positions[i]) or "input" if i < len(positions) else first.upstream_name
        )
        source = "the rule" if is_first else "the rule's own gradient"
        describe(fault, comparer, i, comparison, name, source, is_op=True)
        if call.rule(position)[1] is None:
            fault.pattern = "the rule is None, but the output depends on this input"
        if not is_first and finite:
            fault.pattern = fault.difference = ""
            fault.cause = (
                "it computes with data that has left the graph, so a second derivative "
                "through it lacks that part. Use order=1 if you need none"
            )

    def _blame_error(
        self, call: OpCall, positions: Sequence[int], error: Exception, order: int
    ) -> None:
        """Blame the rules that raise. One function may serve all inputs, and fail for them all."""
        errors = [error] if len(positions) == 1 else [_error(call, i, order) for i in positions]
        shared = len(errors) > 1 and (not any(errors) or len({repr(e) for e in errors}) == 1)
        for position, own in [(None, error)] if shared else zip(positions, errors, strict=True):
            function = call.isolated(positions if position is None else [position])
            if own is None:
                assert position is not None
                if call.name not in self.inexact:
                    self._agrees(call, [position], function, order)
                continue
            fault = self._blame(call, position, WRONG if order == 1 else FIRST_ORDER_ONLY)
            fault.cause = f"it raised {type(own).__name__}: {own}"
            if order == 2:
                fault.pattern = "for a second derivative, a rule must be written with tracked ops"
                continue
            with suppress(Exception):  # the rule itself raises, and so returns nothing
                for i, shape in function.returned_shapes().items():
                    if shape != function.point[i].shape:
                        fault.pattern = fault.pattern or shape_pattern(
                            shape, function.point[i].shape
                        )

    def _blame(
        self, call: OpCall, position: int | None, problem: str, in_jvp: bool = False
    ) -> Fault:
        """The fault of a rule, to which this call is added."""
        if position is None and len(call.positions) == 1:
            position = call.positions[0]
        key = FaultKey(call.op, position, problem, in_jvp)
        if key not in self.faults:
            some_position = call.positions[0] if position is None else position
            title, rule = call.jvp_rule() if in_jvp else call.rule(some_position)
            number = None if position is None else call.argument(position)
            if position is not None:
                name = call.input_name(position)
                title += f" for input {number}" + (f" ({name})" if name else "")
            defined = definition(rule or call.forward)
            self.faults[key] = Fault(
                f"{title} {problem}", call.name, number, defined=defined, called=call.site
            )
        self._add_call(key, call)
        return self.faults[key]

    def _add_call(self, key: FaultKey, call: OpCall) -> None:
        fault, inputs = self.faults[key], self.wrong_inputs.setdefault(key, [])
        if not inputs or inputs[-1].call is not call:
            fault.calls += 1
            fault.nodes += [] if call.node is None else [call.node]
            inputs += [OpInput(call, i) for i in call.positions if key.position in (i, None)]


def _error(call: OpCall, position: int, order: int) -> Exception | None:
    """What the rule for one input raises."""
    function = call.isolated([position])
    function = function if order == 1 else function.derivative(by_upstream=True)
    try:
        function.gradients(function.point)
    except Exception as error:
        return error
    return None


def _has_gradient_nearby(function: Differentiable) -> bool:
    rng = np.random.default_rng(0)
    try:
        function.gradients(
            [x + 1e-3 * random_signed(rng, x.shape) * entry_sizes(x) for x in function.point]
        )
    except Exception:
        return False
    return True


def _worst_rule(gradient: Differentiable, op: Differentiable, i: int, entry: int) -> int:
    """Which of an op's rules has the wrong derivative by an entry of variable `i`."""
    ends = np.cumsum([0, *(x.size for x in op.point)])

    def mismatch(start: int, stop: int) -> float:
        weights, part = np.zeros_like(gradient.weights), slice(ends[start], ends[stop])
        weights[part] = gradient.weights[part]
        analytic = gradient.gradients(gradient.point, weights)[i].flat[entry]
        return float(abs(analytic - gradient.along_entry(i, entry, weights).slopes().best))

    return bisected(mismatch, len(op.point))
