"""A PyTorch function or module, as a function of its inputs and parameters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.autograd.graph import Node, get_gradient_edge

from autograd.check.causes import describe_cuts
from autograd.check.compare import Measurement
from autograd.check.differentiable import Data, Point, Pullback, as_real, is_symmetric
from autograd.check.external import ExternalFunction
from autograd.check.function import OpInput, Remarks, Variable, held_fixed
from autograd.check.naming import (
    FixedNames,
    argument_names,
    distinct,
    known_names,
    named_leaves,
    named_parameters,
    outer_variables,
)
from autograd.check.pytorch.graph import (
    Origin,
    Tensors,
    TorchDifferentiable,
    backward,
    consumers,
    from_real,
    gradient_arrays,
    is_differentiable,
    is_tracked,
    leaves_behind,
    outputs_of,
    to_numpy,
)
from autograd.check.pytorch.interception import Interceptor
from autograd.check.pytorch.ops import Recorder, TorchCall, forward_names
from autograd.check.pytorch.sandbox import TorchSandbox
from autograd.check.pytorch.surrogates import Substituter
from autograd.check.report import Fault
from autograd.check.snapshot import Snapshot
from autograd.support import trees


class TorchFunction(TorchDifferentiable, ExternalFunction):
    """The user's function of tensors, and of the parameters that it uses."""

    source = "PyTorch"
    hidden_cuts = (
        "a hook that changes a gradient, a write through .data, a Function under torch.vmap, "
        "torch.func or a reentrant checkpoint, an embedding's padding_idx"
    )

    def __init__(
        self,
        f: Any,
        inputs: Sequence[Any],
        params: object,
        state: Snapshot,
        fixed: FixedNames,
        double: bool,
    ) -> None:
        self.f = f = f.apply if _is_function(f) else f
        self.arity, self.state, self.fixed = len(inputs), state, fixed
        self.sandbox = TorchSandbox(state, double)
        self.params = None if params is None else list(named_parameters(params, torch.Tensor))
        for x in trees.leaves(
            [f, getattr(f, "__self__", None), inputs, params, outer_variables(f)]
        ):
            if isinstance(x, torch.nn.Module):
                self.sandbox.add_module(x)
        has_tensors = any(isinstance(x, torch.Tensor) for x in trees.leaves(inputs, records=True))
        if isinstance(f, torch.nn.Module) and not has_tensors:
            inputs = [_as_input(x, f) for x in inputs]
        self.inputs, self.variables, self.point, self.complex_inputs = inputs, [], [], []
        self.leaves: dict[
            int, torch.Tensor
        ] = {}  # of the variables, by the id of the user's tensor
        self.tracking = False  # until `prepare`, it only gives values for a hand-derived gradient

        named = enumerate(zip(_argument_names(f, len(inputs)), inputs, strict=True))
        parts = [
            (k, *part) for k, (name, x) in named for part in named_leaves(name, x, records=True)
        ]
        parts = [
            (k, name, x) for k, name, x in parts if hasattr(x, "shape") or isinstance(x, float)
        ]
        self._constants = {id(x) for _, name, x in parts if fixed.covers(name)}
        chosen = any(isinstance(x, torch.Tensor) and x.requires_grad for *_, x in parts)
        for k, name, x in parts:
            if (
                is_differentiable(x)
                and x.layout == torch.strided
                and (x.requires_grad or not chosen)
            ):
                self._add(Variable(name, k), x)
        left_out = [
            n
            for _, n, x in parts
            if hasattr(x, "shape") and id(x) not in {*self.leaves, *self._constants}
        ]
        self.notes = held_fixed(left_out, "integers, sparse or untracked")

    def _add(self, variable: Variable, x: torch.Tensor) -> None:
        if id(x) not in self.leaves and id(x) not in self._constants:
            # A tracked leaf stays itself, since the function may reach it in another way too.
            own = x.is_leaf and (is_tracked(x) or variable.argument is None)
            with torch.inference_mode(False):
                self.leaves[id(x)] = x if own else x.detach().clone()
            self.complex_inputs = [*self.complex_inputs, *[len(self.point)] * x.is_complex()]
            self.variables = [*self.variables, variable]
            self.point = [*self.point, as_real(to_numpy(x))]

    # Calling it

    @contextmanager
    def _running(
        self, point: Point, tracked: bool, interceptor: Interceptor | None = None
    ) -> Iterator[list[Any]]:
        """One call. It gives the inputs with a copy of each tensor, which `f` may write to."""
        pairs = zip(self.leaves.values(), point, strict=True)
        with torch.inference_mode(False):
            data = [(leaf, from_real(x, leaf, self.sandbox.dtype(leaf.dtype))) for leaf, x in pairs]
        self.state.restore()
        with self.sandbox.running(data, interceptor):
            tensors = trees.leaves(self.inputs, records=True)
            copies = {id(x): x for x in tensors if isinstance(x, torch.Tensor)}
            for key, x in copies.items():
                x = self.leaves.get(key, x)
                copies[key] = x.clone() if tracked or x.layout != torch.strided else x.data.clone()
            yield [_with_copies(x, copies) for x in self.inputs]

    @contextmanager
    def run(
        self, point: Point, interceptor: Interceptor | None = None
    ) -> Iterator[tuple[Tensors, Tensors]]:
        if self.surrogates is not None:
            interceptor = Substituter(self.surrogates)
        with self._running(point, self.tracking, interceptor) as arguments:
            outputs = outputs_of(self.f(*arguments))
            self.sandbox.notice_leaves(outputs)
            yield list(self.leaves.values()), outputs

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Data]) -> list[Data | None]:
            with self.run(point) as (leaves, outputs):
                return gradient_arrays(backward(outputs, upstream, leaves))

        return pull

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        with self._running(point, tracked=False) as arguments:
            return trees.mapped(to_numpy, f(*arguments), records=True)

    def first_call(self, f: Callable[..., Any]) -> None:
        self.sandbox.discover(lambda: self.call(f, self.point))

    def builds_graph(self) -> bool:
        return super().builds_graph() or not self.variables

    def from_numpy(self, array: Data) -> torch.Tensor:
        return from_real(array, next(iter(self.leaves.values())))

    def to_numpy(self, x: Any) -> Any:
        return to_numpy(x)

    # Recording it

    def prepare(self) -> None:
        self.tracking = True
        self.sandbox.discover(lambda: self.outputs(self.point))
        self._add_parameters()
        self.record()
        matrices = leaves_behind(found.origin for found in self.recorder.factorisations)
        self.symmetric = [
            i
            for i, leaf in enumerate(self.leaves.values())
            if id(leaf) in matrices and is_symmetric(to_numpy(leaf))
        ]

    def _add_parameters(self) -> None:
        """Those that were given, or else each tracked leaf that the function uses."""
        params = self.params
        if params is None:
            is_module = isinstance(self.f, torch.nn.Module)
            params = list(named_parameters(self.f, torch.Tensor)) if is_module else []
            params += [("", x) for x in self._used_leaves()]
        known = known_names(self.f, list(self.sandbox.modules.values()))
        own = {id(leaf) for leaf in self.leaves.values()}
        for number, (name, x) in enumerate(params):
            name = name or known.get(id(x), f"parameter {number}")
            if not (is_differentiable(x) and x.is_leaf):
                raise TypeError(f"params must be leaves that hold floats, but {name} is not")
            if self.fixed.covers(name):
                self._constants.add(id(x))
            if id(x) not in own and x.layout == torch.strided:
                self._add(Variable(name, None), x)
        names = distinct([variable.name for variable in self.variables])
        self.variables = [v._replace(name=n) for v, n in zip(self.variables, names, strict=True)]

    def _used_leaves(self) -> Tensors:
        """The older tracked leaves that get a gradient, or that lose it other than on purpose."""
        recorder = Recorder(self.sandbox)
        older = [x for x in self.sandbox.leaves.values() if x.requires_grad]
        with self.run(self.point, recorder) as (_, outputs):
            lost = [
                cut.origin for cut in recorder.cuts if cut.how not in (".detach()", "no_grad()")
            ]
            used = set(leaves_behind([*outputs, *lost]))
            if unseen := [x for x in older if id(x) not in used]:  # perhaps inside a checkpoint
                with suppress(Exception):  # a rule that raises is blamed later
                    gradients = backward(outputs, [*map(torch.ones_like, outputs)], unseen)
                    used |= {id(x) for x, g in zip(unseen, gradients, strict=True) if g is not None}
        return [x for x in older if id(x) in used]

    def record(self) -> None:
        self.recorder = Recorder(self.sandbox)
        with self.run(self.point, self.recorder) as (leaves, self._outputs):  # which keep the graph
            ends = [get_gradient_edge(y)[:2] for y in self._outputs if is_tracked(y)]
        self.graph = graph = consumers(node for node, _ in ends)
        variables = {id(leaf) for leaf in leaves}
        waiting = [node for node in graph if id(getattr(node, "variable", None)) in variables]
        reached = set(waiting)
        for node in waiting:  # the list grows as it is read
            later = {consumer for consumer, _ in graph[node]} - reached
            reached |= later
            waiting += later
        for call in self.recorder.calls:
            call.positions = [
                i for i, x in call.sources.items() if id(x) in variables or x in reached
            ]
            call.used = {output for _, output in graph.get(call.graph_node, ())}
            call.used |= {output for node, output in ends if node is call.graph_node}
        self.calls = [call for call in self.recorder.calls if call.positions and call.used]

    # What a report says

    def _upstream(self, origins: Iterable[Origin]) -> list[int]:
        found = leaves_behind(origins)
        return [i for i, leaf in enumerate(self.leaves.values()) if id(leaf) in found]

    def variables_upstream(self, inputs: Sequence[OpInput]) -> list[int]:
        return self._upstream(call.sources[i] for call, i in inputs if isinstance(call, TorchCall))

    def unused(self) -> list[int]:
        used = set(self._upstream(self.graph))
        return [i for i in range(len(self.leaves)) if i not in used and not self.analytic[i].any()]

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        if not np.isfinite(measured.analytic):
            return super().explain(i, fault, measured, ops, kind)
        cuts = [
            (how, site)
            for how, site, origin in self.recorder.cuts
            if not self.is_inexact(how) and i in self._upstream([origin])
        ]
        asymmetric = [
            where
            for where, origin, symmetric in self.recorder.factorisations
            if not symmetric and i in self._upstream([origin])
        ]
        if cuts:
            describe_cuts(fault, self.variables[i].name, kind, self.analytic[i], cuts)
        elif asymmetric:
            fault.cause = (
                f"{asymmetric[0]} reads one triangle of a matrix that is not symmetric, but gives "
                "the gradient for a symmetric one. Pass it (a + a.T) / 2"
            )
        return bool(fault.cause) or super().explain(i, fault, measured, ops, kind)

    def first_nan(self) -> str:
        names = []

        def look(node: Node, gradients: Sequence[torch.Tensor | None], _: object) -> None:
            if any(g is not None and g.isnan().any() for g in gradients):
                names.append(repr(node.name()))

        upstream = self.upstream(self.weights)
        with self.run(self.point) as (leaves, outputs):
            for node in consumers(y.grad_fn for y in outputs if y.grad_fn is not None):
                if not hasattr(node, "variable"):  # a leaf's node may outlive the check
                    node.register_hook(partial(look, node))
            backward(outputs, upstream, leaves)
        return next(iter(names), "")


def _is_function(x: object) -> bool:
    return isinstance(x, type) and issubclass(x, torch.autograd.Function)


def _argument_names(f: Callable[..., Any], count: int) -> list[str]:
    op: Any = getattr(f, "__self__", None)
    names = forward_names(op, count) if _is_function(op) else [""] * count
    return [name or other for name, other in zip(names, argument_names(f, count), strict=True)]


def _with_copies(argument: object, copies: dict[int, torch.Tensor]) -> Any:
    """An argument with `copies` in place of its tensors. A dataclass without any stays itself."""
    has_tensors = any(id(x) in copies for x in trees.leaves(argument, records=True))
    return trees.mapped(lambda x: copies.get(id(x), x), argument, records=has_tensors)


def _as_input(x: object, module: torch.nn.Module) -> Any:
    """Plain data as a tensor for a module."""
    if not (isinstance(x, list) or hasattr(x, "__array__")):
        return x
    tensor = torch.tensor(np.asarray(x))
    first = next(module.parameters(), tensor)
    return tensor.to(first.device, first.dtype if tensor.is_floating_point() else None)
