"""This engine's graphs as functions to check: one op alone, and the gradient of any graph."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from autograd.check.differences import EPS
from autograd.check.differentiable import (
    Baseline,
    Data,
    Differentiable,
    GradientOf,
    Point,
    Pullback,
    Violation,
    as_data_of,
    as_real,
    flat,
    norm,
    real_data,
)
from autograd.check.function import OpCall, Rule
from autograd.check.naming import parameter_names, place, raised_at
from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors, next_serial, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.modes import switch
from autograd.ops.operands import dtype_of, like_numpy, shape_of
from autograd.support import trees


class _Root(Op):
    """Joins any number of outputs under one root, and hands each its upstream gradient."""

    builtin = True  # so that the engine passes complex gradients on unconjugated


_outputs = _Root("outputs", lambda *ys, upstream: 0.0, vjp=lambda *_, upstream: upstream)


def in_float64(data: Any) -> Any:
    """An array of floats or complex numbers in double precision; anything else as it is."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "fc":
        return data.astype(np.complex128 if data.dtype.kind == "c" else np.float64, copy=False)
    return data


def complex_among(arrays: Sequence[Any]) -> list[int]:
    """The positions of the complex ones."""
    return [i for i, x in enumerate(arrays) if dtype_of(x).kind == "c"]


def tracked_leaf(data: Data) -> Node:
    return Value._leaf(data) if type(data) is float else Tensor._restore(data, True)


def pull_back(
    outputs: Sequence[Any], upstream: Sequence[Any], leaves: Sequence[Node], graph: bool = False
) -> dict[Node, Any]:
    """The gradient of each node between `leaves` and `outputs`. No `.grad` is touched."""
    pairs: list[tuple[Any, Any]]
    pairs = [(y, g) for y, g in zip(outputs, upstream, strict=True) if isinstance(y, Node)]
    if not any(y.requires_grad for y, _ in pairs):
        return {}
    root = _outputs(*(y for y, _ in pairs), upstream=[g for _, g in pairs])
    found = sweep(root, 1.0, sources=leaves, create_graph=graph)
    del found[root]
    return found


def _like(outputs: Sequence[Any], upstream: Sequence[Data]) -> list[Data]:
    """The upstream gradients as their outputs take them: a float for a Value, else an array."""
    return [as_data_of(raw(y), np.asarray(g)) for y, g in zip(outputs, upstream, strict=True)]


def graph_of(outputs: Sequence[Any], start: int) -> list[Node]:
    """The tracked nodes behind some outputs, in order, as far back as the first older ones."""
    roots = [y for y in outputs if isinstance(y, Node) and y.requires_grad]
    found: set[Node] = set(roots)
    waiting = list(found)
    for node in waiting:  # the list grows as it is read
        if node.serial > start:
            if node.saved is None and node.op is not None:
                ancestors(node, start)  # raises the engine's own error about a freed graph
            for x, needed in zip(node.inputs, node.needed, strict=True):
                if needed and x.serial >= node.serial:  # it has been written to since
                    x = x._version_used_by(node)
                if needed and x not in found:
                    found.add(x)
                    waiting.append(x)
    return sorted(found, key=lambda node: node.serial)


class GraphFunction(Differentiable):
    """A function that builds a graph of Values and Tensors."""

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        """Build the graph at `point`: the variables' nodes, and the outputs."""
        raise NotImplementedError

    def outputs(self, point: Point) -> list[Data]:
        return [real_data(raw(y)) for y in self.run(point)[1]]

    def pullback(self, point: Point) -> Pullback:
        leaves, outputs = self.run(point)

        def pull(upstream: Sequence[Data]) -> list[Data | None]:
            found = pull_back(outputs, _like(outputs, upstream), leaves)
            return [real_data(found.get(leaf)) for leaf in leaves]

        return pull

    def derivative(self, by_upstream: bool = False) -> "GraphGradient":
        return GraphGradient(self, by_upstream)

    def _measure_baseline(self) -> Baseline:
        upstream = self.upstream(self.weights)
        leaves, outputs = self.run(self.point)
        found = pull_back(outputs, _like(outputs, upstream), leaves)
        analytic = self.filled([real_data(found.get(leaf)) for leaf in leaves])
        # Rounding a node moves the result by its gradient times its last digit.
        errors, coarsest = [EPS * norm(self.weights * self.base)], EPS
        for node, g in found.items():
            if g is not None:
                data = node.saved[0] if node.saved else node._data
                eps = EPS if type(data) is float else float(np.finfo(dtype_of(data)).eps)
                errors.append(eps * (abs(g * data) if type(data) is float else norm(g * data)))
                coarsest = max(coarsest, eps)
        return Baseline(analytic, 2 * norm(errors), coarsest, coarsest)


class GraphGradient(GraphFunction, GradientOf):
    """The gradient of a graph, which is a graph again."""

    first: GraphFunction

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        inner, weights = self.parted(point)
        upstream = self.first.upstream(weights)
        leaves, outputs = self.first.run(inner)
        upstream = _like(outputs, upstream)
        extra = [*map(tracked_leaf, upstream)] if len(point) > len(inner) else []
        with switch("tracking", True):
            constant = [g if type(g) is float else Tensor._leaf(g) for g in upstream]
            found = pull_back(outputs, extra or constant, leaves, graph=True)
        gradients = [
            np.zeros(x.shape) if found.get(leaf) is None else found[leaf]
            for leaf, x in zip(leaves, inner, strict=True)
        ]
        return leaves + extra, gradients

    def outputs(self, point: Point) -> list[Data]:
        return GradientOf.outputs(self, point)


class IsolatedOp(GraphFunction):
    """The op of a node, alone, as a function of the inputs that it saw at `positions`."""

    upstream_name = "g"

    def __init__(self, node: Node, positions: Sequence[int]) -> None:
        assert node.op is not None and node.saved is not None
        self.op, self.options, self.positions = node.op, node.options, positions
        self.inputs = [in_float64(x) for x in node.saved[1:]]
        self.point = [np.asarray(real_data(self.inputs[i])) for i in positions]
        self.complex_inputs = complex_among([self.inputs[i] for i in positions])
        self.complex_outputs = complex_among(node.saved[:1])
        self.base_outputs = [real_data(node.saved[0])]

    def _arguments(self, point: Point) -> list[Any]:
        arguments = list(self.inputs)
        for i, x in zip(self.positions, point, strict=True):
            arguments[i] = as_data_of(arguments[i], x)
        return arguments

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        arguments = self._arguments(point)
        for i in self.positions:
            arguments[i] = tracked_leaf(arguments[i])
        return [arguments[i] for i in self.positions], [self.op(*arguments, **self.options)]

    def outputs(self, point: Point) -> list[Data]:
        return [as_real(like_numpy(self.op.forward, self._arguments(point), self.options))]

    def violation(self) -> Violation | None:
        """The engine refuses a write to an argument. From here on, such a rule gets copies."""
        if self.op.builtin:
            return None
        violations = list[Violation]()

        def tolerant(position: int | None, rule: Rule, /, *arguments: Any, **options: Any) -> Any:
            try:
                return rule(*arguments, **options)
            except ValueError as error:  # if copies mend it, it came from a read-only array
                line = raised_at(error)
            copies = trees.mapped(copy.copy, arguments)
            result = rule(*copies, **options)
            names = parameter_names(rule, len(arguments))
            changed = [
                f" {name}"
                for name, old, new in zip(names, arguments, copies, strict=True)
                if name and flat(trees.leaves(old)).tobytes() != flat(trees.leaves(new)).tobytes()
            ]
            cause = (
                f"other rules may need the same array, so it is read-only. Copy it before {line}"
            )
            variable = None if position is None else self.positions.index(position)
            violations.append(
                Violation("writes to its argument" + "".join(changed[:1]), cause, variable)
            )
            return result

        self._wrap_rules(tolerant)
        self.gradients(self.point)
        return next(iter(violations), None)

    def returned_shapes(self) -> dict[int, tuple[int, ...]]:
        shapes = {}

        def noting(position: int | None, rule: Rule, /, *arguments: Any, **options: Any) -> Any:
            result = rule(*arguments, **options)
            parts = dict(enumerate(result)) if position is None else {position: result}
            for i, wanted in enumerate(self.positions):
                if parts.get(wanted) is not None:
                    shapes[i] = shape_of(real_data(parts[wanted]))
            return result

        self._wrap_rules(noting)
        with suppress(ValueError):
            self.gradients(self.point)
        return shapes

    def _wrap_rules(self, wrapper: Callable[..., Any]) -> None:
        """From now on, call each rule as `wrapper(position, rule, *arguments, **options)`."""
        op, self.op = self.op, copy.copy(self.op)
        self.op.rules = tuple(rule and partial(wrapper, i, rule) for i, rule in enumerate(op.rules))
        self.op.vjp = op.vjp and partial(wrapper, None, op.vjp)


class NodeCall(OpCall):
    """The call of an op that made a node."""

    node: Node

    def __init__(self, node: Node, positions: Sequence[int] = ()) -> None:
        assert node.op is not None
        self.node, self.positions = node, positions
        self._op, self.name, self.pure = node.op, node.op.name, node.op.pure
        # On complex numbers, each call records a copy of the op, with wrappers around its rules.
        rules = [inspect.unwrap(rule) for rule in (*node.op.rules, node.op.vjp) if rule]
        self.op = node.op if node.op.builtin else (self.name, *map(id, (node.op.forward, *rules)))
        self.forward, self.builtin = node.op.forward, node.op.builtin
        self.may_need_caller = self.builtin  # complex eigenvectors refuse a random `g`

    @property
    def site(self) -> str:
        names, scope = [], self.node.scope
        while scope is not None:
            names.append(scope.name)
            scope = scope.parent
        inside = f"  (in {' > '.join(reversed(names))})" if names else ""
        return place(getattr(self.node, "site", None)) + inside

    def isolated(self, positions: Sequence[int]) -> IsolatedOp:
        return IsolatedOp(self.node, positions)

    def rule(self, position: int) -> tuple[str, Rule | None]:
        return f"the rule of op {self.name!r}", self._op.vjp or self._op.rules[position]

    def input_name(self, position: int) -> str:
        rule = self._op.rules[position] if self._op.rules else None
        return parameter_names(rule, position + 3)[-1]  # it comes after g and out

    def rule_calls(self) -> list[OpCall]:
        start, gradient = next_serial(), self.isolated(self.positions).derivative(by_upstream=True)
        return [
            NodeCall(node, [i for i, needed in enumerate(node.needed) if needed])
            for node in graph_of(gradient.run(gradient.point)[1], start)
            if node.op is not None
        ]
