"""`gradcheck`: each op alone, then the whole function, then a verdict."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.check import by_hand
from autograd.check.blame import OpChecker, call_of, place, worst_entry
from autograd.check.compare import Comparer, Comparison, Settings
from autograd.check.function import Function, graph_of, sandboxed
from autograd.check.patterns import pattern
from autograd.check.report import Fault, GradcheckError, Report, Row, Verdict, listing
from autograd.check.subject import Array, GradientOf, Subject, flat
from autograd.check.variables import prepare
from autograd.core.node import Node
from autograd.ops.op import Op

__all__ = ["gradcheck"]

CALLS = 200  # calls of one op that are checked alone, unless the whole function fails

_together = Op("together", lambda *ys: flat(ys), vjp=lambda *_: ())  # only ever drawn


def gradcheck(
    f: Callable[..., Any],
    *inputs: Any,
    order: int = 1,
    raise_on_failure: bool = True,
    params: Any = None,
    expected: Any = None,
    step: float | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
) -> Report:
    """Check the gradients of `f(*inputs)` against finite differences, and name the op at fault.

    It checks the inputs, and the parameters: `params` (a module, list or dict), or else every
    tracked leaf that `f` uses. `order=2` adds second derivatives. `expected` is a gradient
    derived by hand, or a function of the inputs that gives it. `step`, `rtol` and `atol` are
    found for you unless they are given. Nothing is left changed.

    A wrong gradient raises `GradcheckError`. An inconclusive check warns, and its report is false.

    >>> from autograd import Op
    >>> gradcheck(lambda x, y: x * y.sin(), 2.0, 3.0).verdict
    'pass'
    >>> cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 2 * x**2)
    >>> gradcheck(lambda x: cube(x).tanh(), 0.5, raise_on_failure=False).culprits
    ['cube']
    """
    __tracebackhide__ = True  # pytest then shows the user's line and the report, and no more
    if not callable(f):
        raise TypeError(
            f"gradcheck needs a function or a module first, got a {type(f).__name__}. It calls it "
            "many times: pass `lambda: loss(model(X), y)`, not the loss itself."
        )
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, got {order!r}")
    if step is not None and not 0 < step < math.inf:
        raise ValueError(f"step must be a positive number, got {step!r}")
    if not (0 <= (rtol or 0) < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, got {rtol} and {atol}")

    with sandboxed() as sandbox:
        function, fixed = prepare(f, inputs, params, sandbox)
        report = _Inquiry(function, Settings(step, rtol, atol), order).run(expected)
    if fixed:
        report.notes.append(f"held fixed, as integers or untracked: {listing(fixed)}")
    if report.verdict == "fail" and raise_on_failure:
        raise GradcheckError(report)
    if report.verdict == "inconclusive":
        warnings.warn(str(report), RuntimeWarning, stacklevel=2)
    return report


def _ops(nodes: Iterable[Node]) -> str:
    """Some calls of ops, as in "'relu' (train.py:12: h = z.relu())"."""
    first = {(node.op.name, call_of(node)): None for node in nodes if node.op is not None}
    return listing([f"{name!r} at {call}" for name, call in first], limit=2)


class _Inquiry:
    """One run of the check on a recorded function."""

    def __init__(self, function: Function, settings: Settings, order: int) -> None:
        self.function, self.settings, self.order = function, settings, order
        self.names = [variable.name for variable in function.variables]
        self.ops = OpChecker(settings, order)
        self.report = Report(order=order)
        self.verdicts: list[Verdict] = ["pass"] * len(self.names)
        self.differences = [math.nan] * len(self.names)
        self.agreeing = [True] * len(self.names)
        self.kinked: list[str] = []

    def run(self, expected: Any) -> Report:
        function, report = self.function, self.report
        claims = None if expected is None else by_hand.claims_of(function, expected)
        calls = self._calls()
        skipped = self._check_ops(calls, CALLS)

        whole = self._compare(function) if self._measurable() else None
        second = None
        if whole and self.order == 2 and not _differs(whole):
            second = self._compare(GradientOf(function))
        if skipped and not (whole and not _differs(whole) and not _differs(second)):
            skipped = self._check_ops(skipped, len(skipped))
        for key, fault in self.ops.faults.items():
            fault.affected = [self.names[i] for i in self._behind(self.ops.feeds[key])]
            report.faults.append(fault)
        for result, kind in ((whole, "gradient"), (second, "second derivative")):
            if result:
                self._judge(*result, kind)
        if whole and claims is not None:
            self._judge_by_hand(claims, whole[1])
        self._remark(measured=whole is not None, skipped=len(skipped))

        report.ops = self.ops.count
        report.rows = list(
            map(Row, self.names, (x.shape for x in function.point), self.verdicts, self.differences)
        )
        report._root = self._root()
        return report

    # Each op

    def _calls(self) -> list[tuple[Node, list[int]]]:
        """The nodes that a variable reaches, each with the positions at which it does."""
        reached, calls = set(self.function.leaves), []
        for node in self.function.nodes:
            needed = enumerate(zip(node.inputs, node.needed, strict=True))
            if positions := [i for i, (x, need) in needed if need and x in reached]:
                reached.add(node)
                calls.append((node, positions))
        return calls

    def _check_ops(
        self, calls: list[tuple[Node, list[int]]], limit: int
    ) -> list[tuple[Node, list[int]]]:
        """Check up to `limit` calls of each op, evenly spread, and return the others."""
        by_op: defaultdict[Op | None, list[Node]] = defaultdict(list)
        for node, _ in calls:
            by_op[node.op].append(node)
        rng, chosen = np.random.default_rng(0), set()
        for nodes in by_op.values():
            chosen |= {nodes[i] for i in rng.permutation(len(nodes))[:limit]}
        for node, positions in calls:
            if node in chosen:
                self.ops.check(node, positions)
        return [call for call in calls if call[0] not in chosen]

    def _behind(self, nodes: Sequence[Node]) -> list[int]:
        """The variables that some nodes were computed from."""
        found = set(graph_of(nodes, self.function.sandbox.start)) | set(nodes)
        return [i for i, leaf in enumerate(self.function.leaves) if leaf in found]

    def _reached_by(self, leaf: Node) -> set[Node]:
        """The nodes that were computed from a variable, on the way to an output or to a cut."""
        function, reached = self.function, {leaf}
        ends = [*function.outputs, *(cut.node for cut in function.cuts)]
        for node in graph_of(ends, function.sandbox.start):
            if any(need and x in reached for x, need in zip(node.inputs, node.needed, strict=True)):
                reached.add(node)
        return reached

    # The whole function

    def _measurable(self) -> bool:
        """Whether finite differences of the whole function mean anything. If not, says why."""
        function = self.function
        spoilt = [n for n, x in zip(self.names, function.point, strict=True) if np.isnan(x).any()]
        if spoilt:
            return self._doubt(f"there is a NaN in {listing(spoilt)}")
        if np.isnan(function.base).any() or not function.finite.any():
            what = "NaN" if np.isnan(function.base).any() else "infinite"
            test = np.isnan if what == "NaN" else np.isinf
            origin = [node for node in function.nodes if node.seen and test(node.seen[0]).any()]
            start = f", starting with {_ops(origin[:1])}" if origin else ""
            return self._doubt(f"the function's value is {what}{start}")
        if not function.finite.all():
            self.report.notes.append("infinite outputs have no slope, and were left out")
        return self._repeatable(times=2)

    def _repeatable(self, times: int) -> bool:
        return self.function.repeatable(times) or self._doubt(
            "two calls at the same point gave different results. Random draws can be replayed "
            "only if they come from autograd (rand, randn, dropout), not from np.random"
        )

    def _doubt(self, why: str, variables: Iterable[int] | None = None) -> bool:
        self.report.doubts.append(why)
        for i in range(len(self.names)) if variables is None else variables:
            self.verdicts[i] = "fail" if self.verdicts[i] == "fail" else "inconclusive"
        return False

    def _compare(self, subject: Subject) -> tuple[Comparer, list[Comparison]] | None:
        try:
            comparer = Comparer(subject, self.settings, few=64)
        except Exception:
            self._check_ops(self._calls() if not self.ops.faults else [], len(self.function.nodes))
            if not self.ops.faults:
                raise
            self._doubt("the whole function could not be checked, because a rule raises")
            return None
        blamed = self._behind([node for nodes in self.ops.feeds.values() for node in nodes])
        comparisons = comparer.compare(set(blamed))
        convicted = any(comparison.status == "differs" for comparison in comparisons)
        return (comparer, comparisons) if not convicted or self._repeatable(times=8) else None

    def _judge(self, comparer: Comparer, comparisons: list[Comparison], kind: str) -> None:
        explained = {name for fault in self.report.faults for name in fault.affected}
        found: defaultdict[str, list[int]] = defaultdict(list)
        faults: dict[tuple[str | None, str], Fault] = {}
        for i, comparison in enumerate(comparisons):
            name, status = self.names[i], comparison.status
            self._measured(i, comparison)
            self.kinked += [name] if comparison.kink and name not in self.kinked else []
            if status == "differs" and name not in explained:
                fault = self._explain(comparer, i, comparison, kind)
                if fault is None:
                    status = "unresolved"
                else:
                    faults.setdefault((fault.op, fault.cause), fault).affected.append(name)
            if status == "differs":
                self.verdicts[i] = "fail"
            found[status] += [] if name in explained else [i]
        self.report.faults += faults.values()

        if suspect := found["suspect"]:
            self._doubt(f"there may be more faults in {self._named(suspect)}", suspect)
        if undefined := found["undefined"]:
            where = f": see {_ops(self.ops.singular)}" if self.ops.singular else ""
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

    def _explain(
        self, comparer: Comparer, i: int, comparison: Comparison, kind: str
    ) -> Fault | None:
        """Why a gradient is wrong though every rule holds; None if round-off is more likely."""
        name, claim = self.names[i], comparer.claims[i]
        probe = comparison.entries[comparison.worst]
        fault = Fault(f"the {kind} of {name} is wrong", pattern=pattern(claim, comparison))
        reached = self._reached_by(self.function.leaves[i])
        cuts = [cut for cut in self.function.cuts if cut.node in reached]
        cuts.sort(key=lambda cut: cut.deliberate)
        singular = [node for node in self.ops.singular if node in reached]
        kinks = [node for node in self.ops.kinks if node in reached]
        if not math.isfinite(probe.analytic) and singular:
            assert singular[0].op is not None
            fault.title = f"op {singular[0].op.name!r} makes the {kind} of {name} {probe.analytic}"
            fault.op, fault.nodes, fault.called = (
                singular[0].op.name,
                singular[:1],
                call_of(singular[0]),
            )
            fault.cause = (
                "the op has no finite slope at its input, and 0 times that is still NaN. If "
                "where() discards its result, mask the input too: sqrt(where(x > 0, x, 1))"
            )
        elif cuts:
            lost = "its" if not claim.any() else "part of its"
            fault.title = f"{name} lost {lost} {kind}: the graph is cut"
            places = dict.fromkeys(f"{cut.how} at {place(cut.site)}" for cut in cuts)
            fault.cause = f"its value leaves the graph by {listing(list(places), limit=3)}"
            if any(cut.how == "float()" for cut in cuts):
                fault.cause += ". Functions of the math module call float(): use np.exp or x.exp()"
            fault.nodes = [cuts[0].node]
        elif lopsided := [node for node in self.function.lopsided if node in reached]:
            fault.cause = (
                f"{_ops(lopsided)} reads one triangle of a matrix that is not symmetric, but "
                "gives the gradient for a symmetric one. Pass it (a + a.T) / 2"
            )
            fault.nodes = lopsided[:1]
        elif kinks:
            fault.cause = (
                "every rule holds, but the slopes that ops choose on their kinks do not add up to "
                f"a slope of the whole function: see {_ops(kinks)}"
            )
            fault.nodes = kinks[:1]
        elif probe.slopes is not None and probe.slopes.error < 1e-6 * probe.miss:
            fault.cause = (
                "every rule holds, so the value reaches the output outside the graph, or the "
                "function takes a branch here that has another slope than those beside it"
            )
        else:
            return None
        fault.entry = worst_entry(comparer, i, comparison, name, "the graph")
        return fault

    def _judge_by_hand(self, claims: list[Array | None], graph: list[Comparison]) -> None:
        verdicts: defaultdict[str, list[int]] = defaultdict(list)
        for i, comparison, fault in by_hand.compare(self.function, self.settings, claims, graph):
            self._measured(i, comparison)
            verdicts[comparison.status].append(i)
            self.report.faults += [fault] if fault else []
        if right := verdicts.pop("agrees", []):
            self.report.notes.append(f"the expected gradient is right for {self._named(right)}")
        if rest := [i for status, group in verdicts.items() if status != "differs" for i in group]:
            self._doubt(f"the expected gradient of {self._named(rest)} is not confirmed", rest)

    # The report

    def _root(self) -> Node | None:
        """A node that leads to every output and every fault, even one behind a cut."""
        roots = [y for y in self.function.outputs if isinstance(y, Node) and y.requires_grad]
        drawn = set(self.function.nodes)
        roots += [node for fault in self.report.faults for node in fault.nodes if node not in drawn]
        return _together(*roots) if len(roots) > 1 else next(iter(roots), None)

    def _named(self, variables: Iterable[int]) -> str:
        return listing([self.names[i] for i in variables])

    def _measured(self, i: int, comparison: Comparison) -> None:
        self.differences[i] = float(np.fmax(self.differences[i], comparison.difference))
        self.agreeing[i] &= comparison.status == "agrees"

    def _remark(self, measured: bool, skipped: int) -> None:
        ops, notes = self.ops, self.report.notes
        if ops.random:
            self._doubt(f"randomness inside {_ops(ops.random)} cannot be replayed", [])
        if ops.unresolved:
            self._doubt(f"round-off hides the slope of {_ops(ops.unresolved)}", [])
        if (ops.kinks or (self.kinked and not ops.singular)) and not self.report.faults:
            where = _ops(ops.kinks) or f"the function of {listing(self.kinked)}"
            notes.append(f"a gradient between the one-sided slopes passes at the kink of {where}")
        if ops.singular and self.report.verdict == "pass":
            notes.append(f"entries with no finite slope were left out of {_ops(ops.singular)}")
        affected = {name for fault in self.report.faults for name in fault.affected}
        verdicts = list(zip(self.names, self.verdicts, strict=True))
        hidden = [i for i, name in enumerate(self.names) if name in affected and self.agreeing[i]]
        self.verdicts = ["fail" if name in affected else verdict for name, verdict in verdicts]
        if hidden and measured and self.order == 1:
            notes.append(f"at this point the fault does not show in {self._named(hidden)}")
        reached = set(self.function.nodes)
        unused = [
            variable.name
            for variable, verdict in zip(self.function.variables, self.verdicts, strict=True)
            if variable.node not in reached and verdict == "pass"
        ]
        if unused:
            notes.append(f"the output does not depend on {listing(unused)}")
        if symmetric := [self.names[i] for i in self.function.symmetric]:
            notes.append(f"kept symmetric, as cholesky and eigh assume: {listing(symmetric)}")
        if skipped:
            notes.append(
                f"{skipped} more calls of the same ops were checked only as part of the whole"
            )


def _differs(result: tuple[Comparer, list[Comparison]] | None) -> bool:
    return result is not None and any(c.status in ("suspect", "differs") for c in result[1])
