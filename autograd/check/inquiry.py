"""One run of the check: each op alone, then the whole function, then a verdict."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from autograd.check.blame import OpChecker
from autograd.check.compare import Comparer, Comparison, Settings
from autograd.check.patterns import describe
from autograd.check.program import Call, Program, described
from autograd.check.report import Fault, Report, Row, Verdict, listing
from autograd.check.subject import Subject

Result = tuple[Comparer, list[Comparison]]


class Inquiry:
    """The check of one program, whatever kind of code it is."""

    def __init__(self, program: Program, settings: Settings, order: int) -> None:
        self.program, self.settings, self.order = program, settings, order
        self.names = [variable.name for variable in program.variables]
        self.ops = OpChecker(settings, order)
        self.report = Report(order=order, claimed=program.claimed)
        self.verdicts: list[Verdict] = ["pass"] * len(self.names)
        self.differences = [math.nan] * len(self.names)
        self.agreeing = [True] * len(self.names)
        self.kinked: list[str] = []

    def run(self) -> Report:
        program, report = self.program, self.report
        skipped = self._check_ops(program.calls, program.sample)
        whole = self._compare(program) if self._measurable() else None
        second = None
        if whole and self.order == 2 and not _off(whole):
            second = self._compare(program.derivative())
        if skipped and not (whole and not _off(whole) and not _off(second)):
            skipped = self._check_ops(skipped, len(skipped))
        for key, fault in self.ops.faults.items():
            behind: Iterable[int] | None = program.behind(self.ops.feeds[key])
            if behind is None:  # the library does not tell, so go by what was measured
                measured = whole and (second or self.order == 1)
                behind = _off(whole) or _off(second) or ([] if measured else range(len(self.names)))
            fault.affected = [self.names[i] for i in behind]
            report.faults.append(fault)
        report.faults += program.other_faults(measured=whole is not None)
        for result, kind in ((whole, "gradient"), (second, "second derivative")):
            if result:
                self._judge(*result, kind)
        self._remark(measured=whole is not None, skipped=len(skipped))

        report.ops = self.ops.count
        report.rows = list(
            map(Row, self.names, (x.shape for x in program.point), self.verdicts, self.differences)
        )
        report._root = program.root(report.faults)
        return report

    def _check_ops(self, calls: Sequence[Call], limit: int) -> list[Call]:
        """Check up to `limit` calls of each op, evenly spread, and return the others."""
        by_op: defaultdict[Hashable, list[Call]] = defaultdict(list)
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

    def _measurable(self) -> bool:
        """Whether finite differences of the whole function mean anything. If not, says why."""
        program = self.program
        spoilt = [n for n, x in zip(self.names, program.point, strict=True) if np.isnan(x).any()]
        if spoilt:
            return self._doubt(f"there is a NaN in {listing(spoilt)}")
        if np.isnan(program.base).any() or not program.finite.any():
            what = "NaN" if np.isnan(program.base).any() else "infinite"
            origin = program.origin(np.isnan if what == "NaN" else np.isinf)
            start = f", starting with {described([origin])}" if origin else ""
            return self._doubt(f"the function's value is {what}{start}")
        if not program.finite.all():
            self.report.notes.append("infinite outputs have no slope, and were left out")
        return self._repeatable(times=2)

    def _repeatable(self, times: int) -> bool:
        return self.program.repeatable(times) or self._doubt(
            "two calls at the same point gave different results. The draws of a generator of "
            "your own cannot be replayed: make it inside the function, from a fixed seed"
        )

    def _doubt(self, why: str, variables: Iterable[int] | None = None) -> bool:
        self.report.doubts.append(why)
        for i in range(len(self.names)) if variables is None else variables:
            self.verdicts[i] = "fail" if self.verdicts[i] == "fail" else "inconclusive"
        return False

    def _compare(self, subject: Subject) -> Result | None:
        try:
            comparer = Comparer(subject, self.settings, few=64)
        except Exception:
            if not self.ops.faults:
                self._check_ops(self.program.calls, len(self.program.calls))
            if not self.ops.faults:
                raise
            self._doubt("the whole function could not be checked, because a rule raises")
            return None
        blamed = self.program.behind([feed for feeds in self.ops.feeds.values() for feed in feeds])
        comparisons = comparer.compare(set(blamed or ()))
        convicted = any(comparison.status == "differs" for comparison in comparisons)
        return (comparer, comparisons) if not convicted or self._repeatable(times=8) else None

    def _judge(self, comparer: Comparer, comparisons: list[Comparison], kind: str) -> None:
        explained = {name for fault in self.report.faults for name in fault.affected}
        found: defaultdict[str, list[int]] = defaultdict(list)
        faults: dict[tuple[str | None, str], Fault] = {}
        for i, comparison in enumerate(comparisons):
            name, status = self.names[i], comparison.status
            self.differences[i] = float(np.fmax(self.differences[i], comparison.difference))
            self.agreeing[i] &= status == "agrees"
            self.kinked += [name] if comparison.kink and name not in self.kinked else []
            if status == "differs" and name not in explained:
                fault = Fault(f"the {kind} of {name} is wrong")
                probe = comparison.entries[comparison.worst]
                if self.program.explain(i, fault, probe, self.ops, kind):
                    # Where a graph is at fault, one cause wrongs all variables behind it.
                    key = (fault.op, fault.cause if self.program.has_graph else name)
                    if faults.setdefault(key, fault) is fault:
                        describe(fault, comparer, i, comparison, name, self.program.source)
                        opinion = self.program.second_opinion(i, comparison.worst, probe)
                        fault.cause = fault.cause or opinion
                    faults[key].affected.append(name)
                else:
                    status = "unresolved"
            if status == "differs":
                self.verdicts[i] = "fail"
            found[status] += [] if name in explained else [i]
        self.report.faults += faults.values()

        if suspect := found["suspect"]:
            self._doubt(f"there may be more faults in {self._named(suspect)}", suspect)
        if undefined := found["undefined"]:
            where = f": see {described(self.ops.singular)}" if self.ops.singular else ""
            names = self._named(undefined)
            self._doubt(f"no finite {kind} exists for {names} at this point{where}", undefined)
        if unresolved := found["unresolved"]:
            names = self._named(unresolved)
            size = np.abs(comparer.subject.base[comparer.subject.finite]).max(initial=0)
            self._doubt(
                f"round-off hides the {kind} of {names}: no step is both short enough to follow "
                f"the slope and long enough to show in an output of size {size:.3g}",
                unresolved,
            )

    def _named(self, variables: Iterable[int]) -> str:
        return listing([self.names[i] for i in variables])

    def _remark(self, measured: bool, skipped: int) -> None:
        ops, notes = self.ops, self.report.notes
        if ops.random:
            self._doubt(f"randomness inside {described(ops.random)} cannot be replayed", [])
        if ops.unresolved:
            self._doubt(f"round-off hides the slope of {described(ops.unresolved)}", [])
        if (ops.kinks or (self.kinked and not ops.singular)) and not self.report.faults:
            where = described(ops.kinks) or f"the function of {listing(self.kinked)}"
            notes.append(f"a gradient between the one-sided slopes passes at the kink of {where}")
        if ops.singular and self.report.verdict == "pass":
            notes.append(f"entries with no finite slope were left out of {described(ops.singular)}")
        affected = {name for fault in self.report.faults for name in fault.affected}
        verdicts = list(zip(self.names, self.verdicts, strict=True))
        hidden = [i for i, name in enumerate(self.names) if name in affected and self.agreeing[i]]
        self.verdicts = ["fail" if name in affected else verdict for name, verdict in verdicts]
        if hidden and measured and self.order == 1 and self.program.has_graph:
            notes.append(f"at this point the fault does not show in {self._named(hidden)}")
        if unused := [i for i in self.program.unused() if self.verdicts[i] == "pass"]:
            notes.append(f"the output does not depend on {self._named(unused)}")
        if symmetric := [self.names[i] for i in self.program.symmetric]:
            notes.append(f"kept symmetric, as cholesky and eigh assume: {listing(symmetric)}")
        if measured and not self.report.faults and self.program.coarse:
            notes.append("it rounds to float32 or coarser, so a fault below about 1% may not show")
        if skipped:
            notes.append(
                f"{skipped} more calls of the same ops were checked only as part of the whole"
            )
        notes += self.program.notes


def _off(result: Result | None) -> list[int]:
    """The variables whose gradient is wrong, or looks it."""
    comparisons = enumerate(result[1] if result else ())
    return [i for i, comparison in comparisons if comparison.status in ("suspect", "differs")]
