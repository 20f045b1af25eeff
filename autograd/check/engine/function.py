"""The user's function on Values and Tensors, and the same function on plain arrays."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from autograd.check.causes import KINKS_ADD_UP, MASK_THE_INPUT, describe_cuts
from autograd.check.compare import Measurement
from autograd.check.differentiable import (
    Array,
    Data,
    Point,
    Pullback,
    as_data_of,
    flat,
    norm,
    real_data,
)
from autograd.check.engine.graph import GraphFunction, NodeCall, complex_among, graph_of
from autograd.check.engine.sandbox import Sandbox
from autograd.check.function import OpCall, OpInput, Remarks, UserFunction, Variable, described
from autograd.check.isolation import undo_log
from autograd.check.patterns import distinguished
from autograd.check.report import Fault
from autograd.core.node import Node, raw, refreshed
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.memory.arrays import as_array
from autograd.ops.operands import dtype_of
from autograd.support import trees

_together = Op("together", lambda *ys: flat(ys), vjp=lambda *_: ())  # only ever drawn


def outputs_of(result: object) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = [y for y in trees.leaves(result, records=True) if not isinstance(y, str)]
    parts = [
        refreshed(y) if isinstance(y, Node) or type(y) is float else as_array(y) for y in parts
    ]
    return [y for y in parts if dtype_of(y).kind in "fc"]


class Sandboxed(UserFunction):
    """`f(*arguments)` as a function of some leaves, which `f` may also reach through a closure."""

    def __init__(
        self,
        f: Callable[..., Any],
        arguments: Sequence[Any],
        variables: Mapping[Node, Variable],
        sandbox: Sandbox,
    ) -> None:
        self.f, self.arguments, self.arity, self.sandbox = f, arguments, len(arguments), sandbox
        self.state = sandbox.state
        self.leaves, self.variables = list(variables), list(variables.values())
        sandbox.reset(sandbox.working)  # an earlier call may have moved or changed them
        for leaf in self.leaves:
            sandbox.keep(leaf)
            sandbox.make_leaf(leaf)
            if isinstance(leaf, Tensor):
                sandbox.working[leaf]["_tracked"] = True
            sandbox.working[leaf]["saved"] = ()
        data = [sandbox.working[leaf]["_data"] for leaf in self.leaves]
        self.point = [np.asarray(real_data(x)) for x in data]
        self.complex_inputs = complex_among(data)

    def _call(self, f: Callable[..., Any], point: Point, given: Callable[[Any], Any]) -> Any:
        self.sandbox.reset(self.sandbox.working)
        self.sandbox.surrogates = self.surrogates
        self._move_to(point)
        # Lists and dicts are made anew, in case the function changes them.
        return self.sandbox.call(f, trees.mapped(given, self.arguments))

    def _move_to(self, point: Point) -> None:
        for leaf, x in zip(self.leaves, point, strict=True):
            leaf._data = as_data_of(leaf._data, x)

    def first_call(self, f: Callable[..., Any]) -> Any:
        with self.sandbox.recorded():
            return self.call(f, self.point)

    def on_arrays(self, f: Callable[..., Any], point: Point) -> Any:
        """Call `f` with an array of its own in place of each node."""
        return self._call(f, point, _as_plain)


def _as_plain(x: Any) -> Any:
    if isinstance(x, Node):
        return np.float64(raw(x)) if type(raw(x)) is float else np.array(raw(refreshed(x)))
    return _copied(x)


def _copied(x: Any) -> Any:
    return copy.copy(x) if isinstance(x, np.ndarray) else x


class OnArrays(Sandboxed):
    """A function that is given plain arrays. It has values, but no gradient of its own."""

    held: Mapping[Node, Array] = MappingProxyType({})  # the arrays of `params=`, which `f` reads

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        with undo_log().scope():
            undo_log().add(self._move_to, self.point)
            return trees.mapped(_copied, self.on_arrays(f, point))

    def _move_to(self, point: Point) -> None:
        super()._move_to(point)
        for leaf, x in zip(self.leaves, point, strict=True):
            if leaf in self.held:
                self.held[leaf][...] = x

    def builds_graph(self) -> bool:
        return any(isinstance(y, Node) for y in outputs_of(self.first_call(self.f)))

    def outputs(self, point: Point) -> list[Data]:
        return [copy.copy(real_data(raw(y))) for y in outputs_of(self.call(self.f, point))]

    def pullback(self, point: Point) -> Pullback:
        return lambda upstream: [None] * len(point)


class OnNodes(Sandboxed, GraphFunction):
    """A function that is given Values and Tensors, with the graph that it builds."""

    calls: list[NodeCall]
    written_for_nodes = False  # the user passed Values or Tensors, and not arrays
    writes = False  # it writes to an argument, which must then not be a leaf itself

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        copies: dict[Node, Any] = {}

        def writable(x: Any) -> Any:
            return copies.setdefault(x, x.copy()) if isinstance(x, Tensor) else x

        given = (lambda *xs: f(*trees.mapped(writable, xs))) if self.writes else f
        return self._call(given, point, _copied)

    def call_plain(self, f: Callable[..., Any], point: Point) -> Any:
        try:
            return self.on_arrays(f, point)
        except Exception:  # it is written for Tensors, as the function is
            return self.call(f, point)

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        return self.leaves, outputs_of(self.call(self.f, point))

    def record(self) -> None:
        """Call the function at the point, noting the graph, the user's lines and the cuts."""
        with self.sandbox.recorded():
            self.results = self.run(self.point)[1]
        self.base_outputs = [real_data(raw(y)) for y in self.results]
        self.complex_outputs = complex_among(self.results)
        self.cuts = self.sandbox.cuts
        self.nodes = graph_of(self.results, self.sandbox.start)
        reached, self.calls = set(self.leaves), []
        for node in self.nodes:
            needed = enumerate(zip(node.inputs, node.needed, strict=True))
            if positions := [i for i, (x, need) in needed if need and x in reached]:
                reached.add(node)
                self.calls.append(NodeCall(node, positions))

    def value_mismatch(self) -> Fault | None:
        try:
            plain = flat(real_data(raw(y)) for y in outputs_of(self.on_arrays(self.f, self.point)))
        except Exception:  # it was written for Tensors alone
            return None
        if plain.shape != self.base.shape:
            return None
        gaps = np.nan_to_num(np.abs(plain - self.base) * self.finite)
        slack = 1e-9 * norm(self.weights * self.base) + 1000 * self.noise
        if norm(self.weights * gaps) <= slack or not self.repeatable(times=2):
            return None
        worst = int(np.argmax(gaps))
        ours, theirs = distinguished(self.base[worst], plain[worst])
        fault = Fault("the function's value on Tensors differs from its value on plain arrays")
        where = f"entry {worst} of the output" if gaps.size > 1 else "the value"
        fault.entry = f"{where} is {ours} on Tensors, and {theirs} on arrays"
        fault.cause = "the graph is that of another function. Look for a test of an argument's type"
        return fault

    def other_faults(self, measured: bool) -> list[Fault]:
        fault = self.value_mismatch() if measured and not self.written_for_nodes else None
        return [] if fault is None else [fault]

    def variables_upstream(self, inputs: Sequence[OpInput]) -> list[int]:
        nodes = [call.node.inputs[position] for call, position in inputs if call.node is not None]
        found = set(graph_of(nodes, self.sandbox.start)) | set(nodes)
        return [i for i, leaf in enumerate(self.leaves) if leaf in found]

    def _reached_by(self, leaf: Node) -> set[Node]:
        """The nodes that were computed from a variable, on the way to an output or to a cut."""
        reached = {leaf}
        for node in graph_of([*self.results, *(cut.node for cut in self.cuts)], self.sandbox.start):
            if any(need and x in reached for x, need in zip(node.inputs, node.needed, strict=True)):
                reached.add(node)
        return reached

    def origin(self, test: Callable[[Array], Array]) -> OpCall | None:
        found = (
            node for node in self.nodes if node.saved and test(np.asarray(node.saved[0])).any()
        )
        return next(map(NodeCall, found), None)

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        name, reached = self.variables[i].name, self._reached_by(self.leaves[i])
        cuts = [c for c in self.cuts if c.node in reached and not self.is_inexact(c.how)]
        cuts.sort(key=lambda cut: cut.deliberate)
        singular = [call for call in ops.singular if call.node in reached]
        kinks = [call for call in ops.kinks if call.node in reached]
        if not math.isfinite(measured.analytic) and singular:
            fault.title = f"op {singular[0].name!r} makes the {kind} of {name} {measured.analytic}"
            fault.op, fault.called = singular[0].name, singular[0].site
            fault.nodes = _first_node(singular)
            fault.cause = f"the op has no finite slope at its input, and {MASK_THE_INPUT}"
        elif cuts:
            describe_cuts(
                fault, name, kind, self.analytic[i], [(cut.how, cut.site) for cut in cuts]
            )
            fault.nodes = [cuts[0].node]
        elif kinks:
            fault.cause = f"every rule holds, but {KINKS_ADD_UP}: see {described(kinks)}"
            fault.nodes = _first_node(kinks)
        elif measured.slopes is not None and measured.slopes.error < 1e-6 * measured.mismatch:
            fault.cause = (
                "every rule holds, so the value reaches the output outside the graph, or the "
                "function takes a branch here that has another slope than those beside it"
            )
        return bool(fault.cause)

    def unused(self) -> list[int]:
        reached = set(self.nodes)
        return [i for i, leaf in enumerate(self.leaves) if leaf not in reached]

    def root(self, faults: Sequence[Fault]) -> Node | None:
        roots: list[Any] = [y for y in self.results if isinstance(y, Node) and y.requires_grad]
        drawn = set(self.nodes)
        roots += [node for fault in faults for node in fault.nodes if node not in drawn]
        return _together(*roots) if len(roots) > 1 else next(iter(roots), None)


def _first_node(calls: Sequence[OpCall]) -> list[Node]:
    """The node to mark for some calls: that of the first."""
    return [call.node for call in calls[:1] if call.node is not None]
