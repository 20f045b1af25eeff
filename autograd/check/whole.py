"""One run of the check: each op alone, then the whole function, then a verdict."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from autograd.check.compare import Comparer, Comparison, Settings
from autograd.check.differentiable import Differentiable
from autograd.check.function import OpCall, UserFunction, described
from autograd.check.naming import outer_variables
from autograd.check.ops import OpChecker
from autograd.check.patterns import SMALL_TERM, describe
from autograd.check.reference import compare_with_reference
from autograd.check.report import Fault, Report, Row, Verdict, listing
from autograd.check.snapshot import Snapshot
from autograd.check.surrogates import Surrogates
from autograd.check.tolerance import solver_advice, solver_error

SAMPLE = 200  # calls of one op that are checked alone, unless the whole function fails


class Outcome(NamedTuple):
    """The comparison of the whole function's derivatives of one order, for each variable."""

    comparer: Comparer
    comparisons: list[Comparison]


class FunctionChecker:
    """The check of one function, whatever kind of code it is."""

    def __init__(
        self, function: UserFunction, settings: Settings, order: int, inexact: Sequence[str] = ()
    ) -> None:
        self.function, self.settings, self.order, self.inexact = function, settings, order, inexact
        self.compared = function  # with surrogates in place of the ops in `inexact`
        self.names = [variable.name for variable in function.variables]
        self.ops = OpChecker(settings, order, function, inexact)
        self.report = Report(order=order, claimed=function.hand_derived)
        self.verdicts: list[Verdict] = ["pass"] * len(self.names)
        self.differences = [math.nan] * len(self.names)
        self.agreeing = [True] * len(self.names)
        self.kinked: list[str] = []

    def run(self, reference: Callable[..., object] | None = None) -> Report:
        function, report = self.function, self.report
        if reference and (fault := compare_with_reference(function, reference, self.settings)):
            report.faults.append(fault)
        skipped = self._check_ops(function.calls, SAMPLE)
        if self.inexact:
            self._use_surrogates()
        first = self._compare(self.compared) if self._measurable() else None
        second = None
        if first and self.order == 2 and not _disagreeing(first):
            second = self._compare(self.compared.derivative())
        disagreeing = _disagreeing(first) or _disagreeing(second)
        if skipped and (disagreeing or not first):
            skipped = self._check_ops(skipped, len(skipped))
        for key, fault in self.ops.faults.items():
            upstream: Iterable[int] | None = function.variables_upstream(self.ops.wrong_inputs[key])
            if upstream is None:  # the library does not tell, so go by what was measured
                measured = first and (second or self.order == 1)
                upstream = disagreeing or ([] if measured else range(len(self.names)))
            fault.affected = [self.names[i] for i in upstream]
            report.faults.append(fault)
        report.faults += function.other_faults(measured=first is not None)
        for outcome, kind in ((first, "gradient"), (second, "second derivative")):
            if outcome:
                self._judge(outcome, kind)
        self._remark_on_ops(len(skipped))
        self._remark_on_variables(measured=first is not None)

        report.ops = self.ops.count
        points = enumerate(function.point)
        shapes = [x.shape[:-1] if i in function.complex_inputs else x.shape for i, x in points]
        report.rows = list(map(Row, self.names, shapes, self.verdicts, self.differences))
        report._root = function.root(report.faults)
        return report

    def _check_ops(self, calls: Sequence[OpCall], limit: int) -> list[OpCall]:
        """Check up to `limit` calls of each op, chosen at random, and return the others."""
        by_op: defaultdict[Hashable, list[OpCall]] = defaultdict(list)
        for call in calls:
            by_op[call.op].append(call)
        rng, chosen = np.random.default_rng(0), set()
        for group in by_op.values():
            chosen |= {group[i] for i in rng.permutation(len(group))[:limit]}
        for call in calls:
            if call in chosen:
                self.ops.check(call)
        return [call for call in calls if call not in chosen]

    # The whole function

    def _use_surrogates(self) -> None:
        surrogates = Surrogates(self.inexact, self.ops.inexact_positions)
        self.compared = self.function.replaced(surrogates=surrogates)
        self.compared.values(self.compared.point)
        surrogates.recording = False
        called = [*dict.fromkeys(call.name for call in self.function.calls)]
        if unknown := [name for name in self.inexact if name not in {*called, *surrogates.met}]:
            others = f". It calls {listing(called, 20)}" if called else ""
            raise ValueError(
                f"inexact= names {unknown[0]!r}, but the function calls no such op here{others}"
            )
        self.report.notes.append(f"not checked, as inexact= asks: {listing(self.inexact)}")

    def _measurable(self) -> bool:
        """Whether finite differences of the whole function mean anything. If not, says why."""
        function = self.compared
        spoilt = [n for n, x in zip(self.names, function.point, strict=True) if np.isnan(x).any()]
        if spoilt:
            return self._doubt(f"there is a NaN in {listing(spoilt)}")
        if np.isnan(function.base).any() or not function.finite.any():
            what = "NaN" if np.isnan(function.base).any() else "infinite"
            origin = function.origin(np.isnan if what == "NaN" else np.isinf)
            start = f", starting with {described([origin])}" if origin else ""
            return self._doubt(f"the function's value is {what}{start}")
        if not function.finite.all():
            self.report.notes.append("infinite outputs have no slope, and were left out")
        return self._repeatable(times=2)

    def _repeatable(self, times: int) -> bool:
        if self.compared.repeatable(times):
            return True
        changed = listing(_changed_by_a_call(self.compared))
        cause = f"changes {changed}" if changed else "keeps state, or has a random generator"
        return self._doubt(
            f"two calls at the same point gave different results: the code {cause}. Keep state "
            "in a layer's attributes, which are restored before each call, or make it inside the "
            "function, with a fixed seed for random numbers"
        )

    def _doubt(self, why: str, variables: Iterable[int] | None = None) -> bool:
        """Make the check of some variables, or of all, inconclusive."""
        self.report.doubts.append(why)
        for i in range(len(self.names)) if variables is None else variables:
            self.verdicts[i] = "fail" if self.verdicts[i] == "fail" else "inconclusive"
        return False

    def _compare(self, function: Differentiable) -> Outcome | None:
        try:
            comparer = Comparer(function, self.settings, few=64)
        except Exception:
            if not self.ops.faults:
                self._check_ops(self.function.calls, len(self.function.calls))
            if not (self.ops.faults or self.ops.remarks.refused):
                raise
            refused = self.ops.remarks.refused.items()
            causes = (f"{described([call])} raises: {error}" for call, error in refused)
            self._doubt(
                f"the whole function could not be checked, because {next(causes, 'a rule raises')}"
            )
            return None
        wrong_inputs = [x for inputs in self.ops.wrong_inputs.values() for x in inputs]
        comparisons = comparer.compare(set(self.function.variables_upstream(wrong_inputs) or ()))
        failed = any(comparison.status == "differs" for comparison in comparisons)
        return Outcome(comparer, comparisons) if not failed or self._repeatable(times=8) else None

    def _judge(self, outcome: Outcome, kind: str) -> None:
        """Give each variable its verdict, and find the causes that are not an op's rule."""
        function, (comparer, comparisons) = self.compared, outcome
        explained = {name for fault in self.report.faults for name in fault.affected}
        by_status: defaultdict[str, list[int]] = defaultdict(list)
        faults: dict[tuple[str | None, str], Fault] = {}
        solver_errors: dict[int, float] = {}
        for i, comparison in enumerate(comparisons):
            name, status = self.names[i], comparison.status
            self.differences[i] = float(np.fmax(self.differences[i], comparison.difference))
            self.agreeing[i] &= status == "agrees"
            self.kinked += [name] if comparison.kink and name not in self.kinked else []
            if status == "differs" and name not in explained:
                known = bool(self.ops.remarks.solvers or solver_errors)
                if error := solver_error(comparer, i, comparison, known):
                    solver_errors[i] = error
                    continue
                fault = Fault(f"the {kind} of {name} is wrong")
                measured = comparison.entries[comparison.worst]
                if function.explain(i, fault, measured, self.ops.remarks, kind):
                    # One cut in a graph is one fault, however many variables are upstream of it.
                    key = (fault.op, name if function.hand_derived else fault.cause)
                    if faults.setdefault(key, fault) is fault:
                        describe(fault, comparer, i, comparison, name, function.source)
                        fault.cause = fault.cause or function.cross_check(
                            i, comparison.worst, measured
                        )
                    faults[key].affected.append(name)
                else:
                    status = "unresolved"
            if status == "differs":
                self.verdicts[i] = "fail"
            by_status[status] += [] if name in explained else [i]
        self.report.faults += faults.values()

        if solver_errors:
            what = f"the {kind} of {self._named(solver_errors)}"
            if solvers := self.ops.remarks.solvers:
                what += f", through {described(list(solvers))},"
            error = max([*solver_errors.values(), *solvers.values()])
            self._doubt(solver_advice(what, error), solver_errors)
            solvers.clear()  # they need no remark of their own
        if suspect := by_status["suspect"]:
            self._doubt(f"there may be more faults in {self._named(suspect)}", suspect)
        if undefined := by_status["undefined"]:
            singular = self.ops.remarks.singular
            where = f": see {described(singular)}" if singular else ""
            names = self._named(undefined)
            self._doubt(f"no finite {kind} exists for {names} at this point{where}", undefined)
        if unresolved := by_status["unresolved"]:
            names = self._named(unresolved)
            size = np.abs(comparer.function.base[comparer.function.finite]).max(initial=0)
            self._doubt(
                f"round-off hides the {kind} of {names}: no step is both short enough to follow "
                f"the slope and long enough to show in an output of size {size:.3g}",
                unresolved,
            )

    def _named(self, variables: Iterable[int]) -> str:
        return listing([self.names[i] for i in variables])

    # The notes

    def _remark_on_ops(self, skipped: int) -> None:
        ops, notes = self.ops.remarks, self.report.notes
        if ops.solvers:
            what = f"the rule of {described(list(ops.solvers))}"
            self._doubt(solver_advice(what, max(ops.solvers.values())), [])
        if ops.random:
            self._doubt(f"randomness inside {described(ops.random)} cannot be replayed", [])
        if ops.unresolved:
            self._doubt(f"round-off hides the slope of {described(ops.unresolved)}", [])
        if (ops.kinks or (self.kinked and not ops.singular)) and not self.report.faults:
            where = described(ops.kinks) or f"the function of {listing(self.kinked)}"
            notes.append(f"a gradient between the one-sided slopes passes at the kink of {where}")
        if ops.singular and self.report.verdict == "pass":
            notes.append(f"entries with no finite slope were left out of {described(ops.singular)}")
        if ops.constrained:
            where = described(ops.constrained)
            notes.append(f"right only in the directions that its inputs can take here: {where}")
        if ops.unchecked:
            where = described(ops.unchecked)
            notes.append(f"checked only as part of the whole, since it cannot run alone: {where}")
        if skipped:
            notes.append(
                f"{skipped} more calls of the same ops were checked only as part of the whole"
            )

    def _remark_on_variables(self, measured: bool) -> None:
        function, notes = self.function, self.report.notes
        affected = {name for fault in self.report.faults for name in fault.affected}
        verdicts = list(zip(self.names, self.verdicts, strict=True))
        hidden = [i for i, name in enumerate(self.names) if name in affected and self.agreeing[i]]
        self.verdicts = ["fail" if name in affected else verdict for name, verdict in verdicts]
        if hidden and measured and self.order == 1 and not function.hand_derived:
            notes.append(f"at this point the fault does not show in {self._named(hidden)}")
        if unused := [i for i in function.unused() if self.verdicts[i] == "pass"]:
            notes.append(f"the output does not depend on {self._named(unused)}")
        if function.symmetric:
            symmetric = self._named(function.symmetric)
            notes.append(f"kept symmetric, as cholesky and eigh assume: {symmetric}")
        if measured and not self.report.faults and self.compared.low_precision:
            notes.append("it rounds to float32 or coarser, so a fault below about 1% may not show")
        if self.settings.rtol is None and any(f.pattern == SMALL_TERM for f in self.report.faults):
            notes.append("if the function is approximate, as a solver is, pass its error as rtol=")
        notes += function.notes


def _disagreeing(outcome: Outcome | None) -> list[int]:
    """The variables whose gradient is wrong, or looks it."""
    comparisons = enumerate(outcome.comparisons if outcome else ())
    return [i for i, comparison in comparisons if comparison.status in ("suspect", "differs")]


def _changed_by_a_call(function: UserFunction) -> list[str]:
    """The globals and closure variables that one forward and backward pass changes or rebinds."""

    def variables() -> dict[str, object]:
        return {name: x for f in function.code for name, x in outer_variables(f).items()}

    before, snapshot = variables(), Snapshot()
    for name, x in before.items():
        if not callable(x) and not hasattr(x, "forward"):  # a layer is restored anyway
            snapshot.add(name, x, type(x).__module__.partition(".")[0])
    with suppress(Exception):  # a rule that raises is reported elsewhere
        function.gradients(function.point)
    rebound = [name for name, x in variables().items() if x is not before.get(name)]
    return [*dict.fromkeys(rebound + snapshot.changed())]
