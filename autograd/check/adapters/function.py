"""The user's function on Values and Tensors, and the same function on plain arrays."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from autograd.check import quiet
from autograd.check.adapters.causes import KINKS_ADD_UP, MASK_THE_INPUT, ONE_TRIANGLE, blame_cuts
from autograd.check.adapters.graph import SYMMETRIC_OPS, Graph, NodeCall, graph_of
from autograd.check.adapters.sandbox import Sandbox
from autograd.check.compare import Probe
from autograd.check.naming import place
from autograd.check.patterns import apart
from autograd.check.program import Call, Feed, Findings, Program, Variable, described
from autograd.check.report import Fault
from autograd.check.subject import Array, Point, Pullback, as_data_of, flat, is_symmetric, length
from autograd.core.node import Node, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.memory.arrays import as_array
from autograd.ops.operands import dtype_of
from autograd.support import trees
from autograd.support.site import GraphWarning, Site

_together = Op("together", lambda *ys: flat(ys), vjp=lambda *_: ())  # only ever drawn


def outputs_of(result: Any) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = [y for y in trees.leaves(result) if not isinstance(y, str)]
    parts = [y if isinstance(y, Node) or type(y) is float else as_array(y) for y in parts]
    return [y for y in parts if dtype_of(y).kind == "f"]


class Sandboxed(Program):
    """`f(*arguments)` as a function of some leaves, which it reaches in any way it likes."""

    def __init__(
        self,
        f: Callable[..., Any],
        arguments: Sequence[Any],
        variables: Mapping[Node, Variable],
        sandbox: Sandbox,
    ) -> None:
        self.f, self.arguments, self.arity, self.sandbox = f, arguments, len(arguments), sandbox
        self.leaves, self.variables = list(variables), list(variables.values())
        for leaf in self.leaves:
            sandbox.keep(leaf)
            if isinstance(leaf, Tensor):
                sandbox.working[leaf]["_tracked"] = True
            sandbox.working[leaf]["saved"] = ()
        self.point = [np.asarray(sandbox.working[leaf]["_data"]) for leaf in self.leaves]

    def _call(self, f: Callable[..., Any], point: Point, given: Callable[[Any], Any]) -> Any:
        self.sandbox.reset(self.sandbox.working)
        for leaf, x in zip(self.leaves, point, strict=True):
            leaf._data = as_data_of(leaf._data, x)
        # Lists and dicts are made anew, in case the function changes them.
        return self.sandbox.call(f, trees.mapped(given, self.arguments))

    def explore(self, f: Callable[..., Any]) -> Any:
        with self.sandbox.noted():
            return self.call(f, self.point)

    def on_arrays(self, f: Callable[..., Any], point: Point) -> Any:
        """Call `f` with an array of its own in place of each node."""
        return self._call(f, point, _as_plain)


def _as_plain(x: Any) -> Any:
    if isinstance(x, Node):
        return np.float64(raw(x)) if type(raw(x)) is float else np.array(raw(x))
    return _own(x)


def _own(x: Any) -> Any:
    return copy.copy(x) if isinstance(x, np.ndarray) else x


class OnArrays(Sandboxed):
    """A function that is given plain arrays. It has values, and leaves the gradient to others."""

    held: Mapping[Node, Array] = MappingProxyType({})  # the user's, which `f` reads by itself

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        try:
            self._lend(point)
            return trees.mapped(_own, self.on_arrays(f, point))
        finally:
            self._lend(self.point)

    def _lend(self, point: Point) -> None:
        for leaf, x in zip(self.leaves, point, strict=True):
            if leaf in self.held:
                self.held[leaf][...] = x

    def needs_graph(self) -> bool:
        with quiet.heard():
            return any(isinstance(y, Node) for y in outputs_of(self.explore(self.f)))

    def outputs(self, point: Point) -> list[Any]:
        return [copy.copy(raw(y)) for y in outputs_of(self.call(self.f, point))]

    def pullback(self, point: Point) -> Pullback:
        return lambda upstream: [None] * len(point)


class OnNodes(Sandboxed, Graph):
    """A function that is given Values and Tensors, with the graph that it builds."""

    calls: list[NodeCall]
    written_for_nodes = False
    writes = False  # it writes to an argument, which must then not be a leaf itself

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        copies: dict[Node, Any] = {}

        def writable(x: Any) -> Any:
            return copies.setdefault(x, x.copy()) if isinstance(x, Tensor) else x

        given = (lambda *xs: f(*trees.mapped(writable, xs))) if self.writes else f
        return self._call(given, point, _own)

    def formula(self, f: Callable[..., Any], point: Point) -> Any:
        try:
            return self.on_arrays(f, point)
        except Exception:  # it is written for Tensors, as the function is
            return self.call(f, point)

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        return self.leaves, outputs_of(self.call(self.f, point))

    def record(self) -> None:
        """Call the function at the point, noting the graph, the user's lines and the cuts."""
        with self.sandbox.noted(), quiet.heard() as self.warnings:
            self.results = self.run(self.point)[1]
        self.shapes = [raw(y) for y in self.results]
        self.cuts = self.sandbox.cuts
        self.nodes = graph_of(self.results, self.sandbox.start)
        reached, self.calls = set(self.leaves), []
        for node in self.nodes:
            needed = enumerate(zip(node.inputs, node.needed, strict=True))
            if positions := [i for i, (x, need) in needed if need and x in reached]:
                reached.add(node)
                self.calls.append(NodeCall(node, positions))
        readers = [node for node in self.nodes if node.op in SYMMETRIC_OPS]
        self.lopsided = [node for node in readers if node.saved and not is_symmetric(node.saved[1])]
        matrices = [node.inputs[0] for node in readers]
        behind = set(graph_of(matrices, self.sandbox.start))
        self.symmetric = [
            i
            for i, (leaf, x) in enumerate(zip(self.leaves, self.point, strict=True))
            if any(leaf is matrix for matrix in matrices) or (leaf in behind and is_symmetric(x))
        ]

    def discord(self) -> Fault | None:
        try:
            plain = flat(outputs_of(self.on_arrays(self.f, self.point)))
        except Exception:  # it was written for Tensors alone
            return None
        if plain.shape != self.base.shape:
            return None
        gaps = np.nan_to_num(np.abs(plain - self.base) * self.finite)
        slack = 1e-9 * length(self.weights * self.base) + 1000 * self.noise
        if length(self.weights * gaps) <= slack or not self.repeatable(times=2):
            return None
        worst = int(np.argmax(gaps))
        ours, theirs = apart(self.base[worst], plain[worst])
        fault = Fault("the function's value on Tensors differs from its value on plain arrays")
        where = f"entry {worst} of the output" if gaps.size > 1 else "the value"
        fault.entry = f"{where} is {ours} on Tensors, and {theirs} on arrays"
        fault.cause = "the graph is that of another function. " + (
            f"See the GraphWarning at {place(lost[0])}"
            if (lost := self._lost_writes())
            else "Look for a write that arrays would share, or a test of an argument's type"
        )
        return fault

    def other_faults(self, measured: bool) -> list[Fault]:
        fault = self.discord() if measured else None
        if fault is None:
            return []
        # Who passes Tensors may mean what Tensors do, unless a write was lost.
        if self.written_for_nodes and not self._lost_writes():
            self.notes = [*self.notes, f"{fault.title}: {fault.entry}"]
            return []
        return [fault]

    def _lost_writes(self) -> list[Site]:
        lost = [w for w in self.warnings if issubclass(w.category, GraphWarning)]
        return [Site(w.filename, w.lineno) for w in lost]

    def behind(self, feeds: Sequence[Feed]) -> list[int]:
        nodes = [call.node.inputs[position] for call, position in feeds if call.node is not None]
        found = set(graph_of(nodes, self.sandbox.start)) | set(nodes)
        return [i for i, leaf in enumerate(self.leaves) if leaf in found]

    def _reached_by(self, leaf: Node) -> set[Node]:
        """The nodes that were computed from a variable, on the way to an output or to a cut."""
        reached = {leaf}
        for node in graph_of([*self.results, *(cut.node for cut in self.cuts)], self.sandbox.start):
            if any(need and x in reached for x, need in zip(node.inputs, node.needed, strict=True)):
                reached.add(node)
        return reached

    def origin(self, test: Callable[[Array], Array]) -> Call | None:
        found = (
            node for node in self.nodes if node.saved and test(np.asarray(node.saved[0])).any()
        )
        return next(map(NodeCall, found), None)

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        name, reached = self.variables[i].name, self._reached_by(self.leaves[i])
        cuts = [cut for cut in self.cuts if cut.node in reached]
        cuts.sort(key=lambda cut: cut.deliberate)
        singular = [call for call in findings.singular if call.node in reached]
        kinks = [call for call in findings.kinks if call.node in reached]
        if not math.isfinite(probe.analytic) and singular:
            fault.title = f"op {singular[0].name!r} makes the {kind} of {name} {probe.analytic}"
            fault.op, fault.called, fault.nodes = singular[0].name, singular[0].site, _of(singular)
            fault.cause = f"the op has no finite slope at its input, and {MASK_THE_INPUT}"
        elif cuts:
            blame_cuts(fault, name, kind, self.analytic[i], [(cut.how, cut.site) for cut in cuts])
            fault.nodes = [cuts[0].node]
        elif lopsided := [NodeCall(node) for node in self.lopsided if node in reached]:
            fault.cause, fault.nodes = f"{described(lopsided)} {ONE_TRIANGLE}", _of(lopsided)
        elif kinks:
            fault.cause = f"every rule holds, but {KINKS_ADD_UP}: see {described(kinks)}"
            fault.nodes = _of(kinks)
        elif probe.slopes is not None and probe.slopes.error < 1e-6 * probe.miss:
            fault.cause = (
                "every rule holds, so the value reaches the output outside the graph, or the "
                "function takes a branch here that has another slope than those beside it"
            )
        return bool(fault.cause)

    def unused(self) -> list[int]:
        reached = set(self.nodes)
        return [i for i, leaf in enumerate(self.leaves) if leaf not in reached]

    def root(self, faults: Sequence[Fault]) -> Node | None:
        roots = [y for y in self.results if isinstance(y, Node) and y.requires_grad]
        drawn = set(self.nodes)
        roots += [node for fault in faults for node in fault.nodes if node not in drawn]
        return _together(*roots) if len(roots) > 1 else next(iter(roots), None)


def _of(calls: Sequence[Call]) -> list[Node]:
    """The node to mark for some calls: that of the first."""
    return [call.node for call in calls[:1] if call.node is not None]
