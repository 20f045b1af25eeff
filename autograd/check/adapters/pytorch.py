"""A PyTorch function or module, and each `torch.autograd.Function` that it calls."""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd.check import quiet
from autograd.check.adapters.causes import ONE_TRIANGLE, blame_cuts
from autograd.check.adapters.foreign import Foreign
from autograd.check.adapters.torch_sandbox import TorchSandbox, is_float, is_tensor, torch
from autograd.check.adapters.variables import listed
from autograd.check.compare import Probe
from autograd.check.naming import (
    argument_names,
    caller,
    distinct,
    known_names,
    named_leaves,
    parameter_names,
    place,
    visible,
)
from autograd.check.program import Call, Feed, Findings, Variable, held_fixed
from autograd.check.report import Fault
from autograd.check.subject import Array, Lapse, Point, Pullback, Subject, is_symmetric
from autograd.support import trees
from autograd.support.site import Site, package_of

_ACCIDENTS = {
    "item": ".item()", "tolist": ".tolist()", "__float__": "float()", "tensor": "torch.tensor()",
    "numpy": ".numpy()", "data": ".data",
}  # fmt: skip
_SYMMETRIC = {"cholesky", "linalg_cholesky", "linalg_cholesky_ex", "linalg_eigh", "linalg_eigvalsh"}


def _is_module(x: Any) -> bool:
    return isinstance(x, torch.nn.Module)


def is_pytorchs(f: Any, inputs: Sequence[Any], params: Any) -> bool:
    """Whether `gradcheck` was given PyTorch's tensors or modules."""
    if not torch:
        return False
    given = trees.leaves([f, getattr(f, "__self__", None), inputs, params])
    given += [] if inputs or params else visible(f).values()
    return any(is_tensor(x) or _is_module(x) for x in given)


def _as_array(x: Any) -> Any:
    if not is_tensor(x):
        return x
    x = x.float() if x.dtype == torch.bfloat16 else x  # which NumPy lacks
    return np.array((x if x.layout == torch.strided else x.to_dense()).numpy(force=True))


def _floats(result: Any) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = [torch.tensor(y) if isinstance(y, float) else y for y in trees.leaves(result)]
    parts = [torch.view_as_real(y) if is_tensor(y) and y.is_complex() else y for y in parts]
    return [y for y in parts if is_float(y)]


def _like(x: Any, array: Any, wide: bool = False) -> Any:
    return torch.tensor(array, dtype=torch.float64 if wide else x.dtype, device=x.device)


def _edge(x: Any) -> Any:
    return torch.autograd.graph.get_gradient_edge(x)


def _pull(
    outputs: Sequence[Any], upstream: Sequence[Any], leaves: Sequence[Any], graph: bool = False
) -> list[Any]:
    """The gradient of each leaf, or None. No `.grad` is touched."""
    pairs = [(y, g) for y, g in zip(outputs, upstream, strict=True) if y.requires_grad]
    if not pairs:
        return [None] * len(leaves)
    # Given tensors, `grad` would pass through the sandbox's mode, and the rules run outside it.
    ends, starts = [_edge(y) for y, _ in pairs], [*map(_edge, leaves)]
    upstream = [g if is_tensor(g) else _like(y, g) for y, g in pairs]
    return [*torch.autograd.grad(ends, starts, upstream, True, graph, allow_unused=True)]


def _ancestors(nodes: Iterable[Any]) -> dict[Any, list[tuple[Any, int]]]:
    """The graph behind some nodes: for each node, who uses it, and which of its outputs."""
    users: dict[Any, list[tuple[Any, int]]] = {node: [] for node in nodes}
    waiting = list(users)
    for node in waiting:  # the list grows as it is read
        for source, output in node.next_functions:
            if source is not None:
                waiting += [] if source in users else [source]
                users.setdefault(source, []).append((node, output))
    return users


def _leaves_behind(nodes: Iterable[Any]) -> dict[int, Any]:
    return {
        id(node.variable): node.variable for node in _ancestors(nodes) if hasattr(node, "variable")
    }


class _Differentiable(Subject):
    """A subject that builds a graph of PyTorch's."""

    def _running(self, point: Point) -> Any:
        """A context for one call. It gives the leaves and the outputs."""
        raise NotImplementedError

    def outputs(self, point: Point) -> list[Any]:
        with self._running(point) as (_, outputs):
            return [*map(_as_array, outputs)]

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Any]) -> list[Any]:
            with self._running(point) as (leaves, outputs):
                return [*map(_as_array, _pull(outputs, upstream, leaves))]

        return pull

    def pullback_twice(self, point: Point, upstream: Sequence[Any]) -> Pullback:
        def pull(second: Sequence[Any]) -> list[Any]:
            with self._running(point) as (leaves, outputs):
                first = [
                    _like(y, g).requires_grad_() for y, g in zip(outputs, upstream, strict=True)
                ]
                found = _pull(outputs, first, leaves, graph=True)
                gradients = [
                    x.detach() if g is None else g for g, x in zip(found, leaves, strict=True)
                ]
                return [*map(_as_array, _pull(gradients, second, [*leaves, *first]))]

        return pull


class _Cut(NamedTuple):
    how: str
    site: Site
    node: Any


class TorchProgram(_Differentiable, Foreign):
    """The user's function of tensors, and of the parameters that it uses."""

    source = "PyTorch"
    ways_out = "a hook that changes a gradient, a custom operator, a write through .data"

    def __init__(self, f: Any, inputs: Sequence[Any], params: Any, wide: bool) -> None:
        self.f, self.arity, self.sandbox = f, len(inputs), TorchSandbox(wide)
        self.params = None if params is None else list(listed(params, torch.Tensor))
        for x in trees.leaves([f, getattr(f, "__self__", None), inputs, params, visible(f)]):
            if _is_module(x):
                self.sandbox.include(x)
        if not any(map(is_tensor, trees.leaves(inputs))) and _is_module(f):
            inputs = [_as_input(x, f) for x in inputs]
        self.inputs, self.variables, self.leaves, self.point = inputs, [], [], []
        self._leaf_for: dict[int, Any] = {}
        named = enumerate(zip(argument_names(f, len(inputs)), inputs, strict=True))
        parts = [(k, *part) for k, (name, x) in named for part in named_leaves(name, x)]
        chosen = any(is_tensor(x) and x.requires_grad for *_, x in parts)
        for k, name, x in parts:
            if is_tensor(x) and x.is_complex():
                raise TypeError(f"{name} is complex: pass its real and imaginary parts")
            if is_float(x) and (x.requires_grad or not chosen):
                self._add(Variable(name, k), x)
        fixed = [n for _, n, x in parts if id(x) not in self._leaf_for and hasattr(x, "shape")]
        self.notes = held_fixed(fixed)
        self.tracking = False  # until it is recorded, it serves a gradient derived by hand

    def _add(self, variable: Variable, x: Any) -> None:
        if id(x) not in self._leaf_for:
            # A tracked leaf stays itself, since the function may reach it in another way too.
            own = x.is_leaf and (x.requires_grad or variable.argument is None)
            self._leaf_for[id(x)] = leaf = x if own else x.detach().clone()
            self.leaves.append(leaf)
            self.variables = [*self.variables, variable]
            self.point = [*self.point, _as_array(x).astype(np.float64)]

    def _lent(self, point: Point) -> list[tuple[Any, Any]]:
        pairs = zip(self.leaves, point, strict=True)
        return [(leaf, _like(leaf, x, self.sandbox.wide)) for leaf, x in pairs]

    def _arguments(self, tracked: bool) -> Any:
        """The inputs with a copy of each tensor, which the function may write to."""
        copies = {id(x): x for x in trees.leaves(self.inputs) if is_tensor(x)}
        for key, x in copies.items():
            x = self._leaf_for.get(key, x)
            copies[key] = x.clone() if tracked else x.detach().clone()
        return trees.mapped(lambda x: copies.get(id(x), x), self.inputs)

    @contextmanager
    def _running(self, point: Point) -> Iterator[tuple[list[Any], list[Any]]]:
        with self.sandbox.running(self._lent(point)):
            yield self.leaves, _floats(self.f(*self._arguments(self.tracking)))

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        with self.sandbox.running(self._lent(point)):
            return trees.mapped(_as_array, f(*self._arguments(tracked=False)))

    def explore(self, f: Callable[..., Any]) -> Any:
        return self.sandbox.explore(lambda: self.call(f, self.point))

    def needs_graph(self) -> bool:
        return super().needs_graph() or not self.variables

    def lifted(self, array: Array) -> Any:
        return _like(self.leaves[0], array)

    def lowered(self, x: Any) -> Any:
        return _as_array(x)

    def record(self) -> None:
        self.tracking = True
        with _watching(self.sandbox):
            self.sandbox.explore(lambda: self.outputs(self.point))
        self._add_parameters()
        self._trace()
        reached = {
            node
            for node in self.users
            if id(getattr(node, "variable", None)) in map(id, self.leaves)
        }
        waiting = list(reached)
        for node in waiting:  # the list grows as it is read
            later = {user for user, _ in self.users[node]} - reached
            reached |= later
            waiting += later
        for call in self.watch.calls:
            call.positions = [i for i, node in call.sources.items() if node in reached]
            call.used = {output for _, output in self.users.get(call.result, ())}
            call.used |= {output for node, output in self.ends if node is call.result}
        self.calls = [call for call in self.watch.calls if call.positions and call.used]
        matrices = _leaves_behind(node for _, node, _ in self.watch.matrices)
        variables = enumerate(zip(self.leaves, self.point, strict=True))
        self.symmetric = [
            i for i, (leaf, x) in variables if id(leaf) in matrices and is_symmetric(x)
        ]

    def _trace(self) -> None:
        with (
            quiet.heard(),
            _watching(self.sandbox) as self.watch,
            self._running(self.point) as (_, outputs),
        ):
            self.watch.busy += 1
            self.ends = [_edge(y)[:2] for y in outputs if y.requires_grad]
            self.users = _ancestors(node for node, _ in self.ends)

    def _add_parameters(self) -> None:
        """Those that were given, or else each tracked leaf that the function uses."""
        params = self.params
        if params is None:
            self._trace()
            lost = [cut.node for cut in self.watch.cuts if cut.how in _ACCIDENTS.values()]
            used = _leaves_behind([*self.users, *lost])
            params = list(listed(self.f, torch.Tensor)) if _is_module(self.f) else []
            params += [
                ("", x) for key, x in self.sandbox.leaves.items() if key in used and x.requires_grad
            ]
        known = known_names(self.f, list(self.sandbox.modules.values()))
        for number, (name, x) in enumerate(params):
            name = name or known.get(id(x), f"parameter {number}")
            if not (is_float(x) and x.is_leaf):
                raise TypeError(f"params must be leaves that hold floats, but {name} is not")
            self._add(Variable(name, None), x)
        names = distinct([variable.name for variable in self.variables])
        self.variables = [v._replace(name=n) for v, n in zip(self.variables, names, strict=True)]

    def _behind(self, nodes: Iterable[Any]) -> list[int]:
        found = _leaves_behind(nodes)
        return [i for i, leaf in enumerate(self.leaves) if id(leaf) in found]

    def behind(self, feeds: Sequence[Feed]) -> list[int]:
        return self._behind(call.sources[i] for call, i in feeds if isinstance(call, FunctionCall))

    def unused(self) -> list[int]:
        used = set(self._behind(self.users))
        return [i for i in range(len(self.leaves)) if i not in used]

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        if not np.isfinite(probe.analytic):
            return super().explain(i, fault, probe, findings, kind)
        cuts = [cut[:2] for cut in self.watch.cuts if i in self._behind([cut.node])]
        lopsided = [
            at for at, node, even in self.watch.matrices if not even and i in self._behind([node])
        ]
        if cuts:
            blame_cuts(fault, self.variables[i].name, kind, self.analytic[i], cuts)
        elif lopsided:
            fault.cause = f"{lopsided[0]} {ONE_TRIANGLE}"
        return bool(fault.cause) or super().explain(i, fault, probe, findings, kind)

    def first_nan(self) -> str:
        try:
            with torch.autograd.set_detect_anomaly(True):
                self.gradients(self.point)
        except RuntimeError as error:
            return next(iter(re.findall(r"Function ('\w+')", str(error))), "")
        return ""


def _as_input(x: Any, module: Any) -> Any:
    """Plain data as a tensor for a module."""
    if not (isinstance(x, list) or hasattr(x, "__array__")):
        return x
    tensor = torch.tensor(np.asarray(x))
    like = next(module.parameters(), tensor)
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


class _Watch:
    """What one call of the function does: its custom Functions, its cuts, its factorisations."""

    def __init__(self, sandbox: TorchSandbox) -> None:
        self.sandbox, self.thread = sandbox, threading.get_ident()
        self.calls: list[FunctionCall] = []
        self.cuts: list[_Cut] = []
        self.matrices: list[tuple[str, Any, bool]] = []  # where, the node, and whether symmetric
        self.busy = 0  # inside a Function, leaving the graph is as it should be

    def heard(self, f: Any, tensors: Sequence[Any], result: Any) -> None:
        tracked = [x for x in tensors if x.requires_grad]
        if self.busy or not tracked:
            return
        name = getattr(f, "__name__", "")
        name = (
            f.__self__.__name__ if name == "__get__" and hasattr(f.__self__, "__name__") else name
        )
        how = _ACCIDENTS.get(name, ".detach()" if name == "detach" else "")
        if not how and not torch.is_grad_enabled() and is_float(result):
            how = "no_grad()"
        if how:
            self.cuts += [_Cut(how, caller(), _edge(x).node) for x in tracked]
        elif name in _SYMMETRIC:
            where = f"{name.removeprefix('linalg_')!r} at {place(caller())}"
            self.matrices.append(
                (where, _edge(tracked[0]).node, is_symmetric(_as_array(tracked[0])))
            )

    def apply(self, op: Any, run: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if threading.get_ident() != self.thread:
            return run(*args, **kwargs)
        self.busy += 1
        try:
            args = [self.sandbox.stand_in(x) if is_tensor(x) else x for x in args]
            watched = torch.is_grad_enabled() and package_of(op) != "torch"
            call = FunctionCall(op, args, kwargs, self.sandbox) if watched else None
            result = run(*args, **kwargs)
            self.sandbox.made(result)
            tracked = [y for y in trees.leaves(result) if is_tensor(y) and y.requires_grad]
            if call is not None and tracked:
                call.result, call.kept = tracked[0].grad_fn, result
                self.calls.append(call)
            return result
        finally:
            self.busy -= 1


@contextmanager
def _watching(sandbox: TorchSandbox) -> Iterator[_Watch]:
    """Watch `Function.apply` in the base class, which `f = MyFunction.apply` reaches as well."""
    watch, base = _Watch(sandbox), torch.autograd.Function.__base__

    def apply(op: Any, /, *args: Any, **kwargs: Any) -> Any:
        return watch.apply(op, super(base, op).apply, args, kwargs)

    base.apply, sandbox.listener = classmethod(apply), watch.heard
    try:
        yield watch
    finally:
        del base.apply
        sandbox.listener = None


class FunctionCall(Call):
    """One call of a `torch.autograd.Function`."""

    op: Any
    result: Any  # its node in the graph
    kept: Any  # its outputs, without which that node may be freed
    used: set[int] | None = None  # the outputs that lead on to the function's; None for all

    def __init__(
        self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], sandbox: TorchSandbox
    ) -> None:
        self.op, self.name, self.forward = op, op.__name__, op.forward
        self.kwargs, self.sandbox = kwargs, sandbox
        self.args = [x.detach().clone() if is_tensor(x) else x for x in args]
        self.sources = {
            i: _edge(x).node for i, x in enumerate(args) if is_float(x) and x.requires_grad
        }
        self.positions = list(self.sources)
        self._line, self._module = caller(), _innermost_module()

    @property
    def site(self) -> str:
        modules = (
            named for root in self.sandbox.modules.values() for named in root.named_modules()
        )
        path = next((name for name, module in modules if module is self._module), "")
        return place(self._line) + (f"  (in {path})" if path else "")

    def alone(self, positions: Sequence[int]) -> "OneFunction":
        return OneFunction(self, positions)

    @property
    def backward(self) -> Any:
        return self.op.backward if self.op.vjp is torch.autograd.Function.vjp else self.op.vjp

    def rule(self, position: int) -> tuple[str, Any]:
        return f"the backward of Function {self.name!r}", self.backward

    def input_name(self, position: int) -> str:
        takes_ctx = self.op.setup_context is torch.autograd.Function.setup_context
        return parameter_names(self.forward, position + 1 + takes_ctx)[-1]

    def helpers(self) -> list[Call]:
        gradient = self.alone(self.positions).derivative(by_upstream=True)
        with _watching(self.sandbox) as watch:
            gradient.pullback(gradient.point)(gradient.upstream(gradient.weights))
        return [call for call in watch.calls[1:] if call.positions]


def _innermost_module() -> Any:
    frame: Any = sys._getframe()
    while frame is not None:
        if package_of(frame) == "torch" and _is_module(frame.f_locals.get("self")):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


class OneFunction(_Differentiable):
    """A `torch.autograd.Function` alone, as a function of the inputs that it saw at `positions`."""

    def __init__(self, call: FunctionCall, positions: Sequence[int]) -> None:
        self.call, self.positions = call, positions
        self.point = [_as_array(call.args[i]).astype(np.float64) for i in positions]
        self.upstream_name = parameter_names(call.backward, 2)[1] or "grad_output"

    def _arguments(self, point: Point) -> tuple[list[Any], list[Any]]:
        pairs = zip(self.positions, point, strict=True)
        leaves = {i: _like(self.call.args[i], x).requires_grad_() for i, x in pairs}
        args = [leaves.get(i, x) for i, x in enumerate(self.call.args)]
        return [*leaves.values()], [x.clone() if is_tensor(x) else x for x in args]

    def _apply(self, args: Sequence[Any]) -> list[Any]:
        result, used = self.call.op.apply(*args, **self.call.kwargs), self.call.used
        outputs = enumerate(result if isinstance(result, tuple) else [result])
        chosen = [y for k, y in outputs if (used is None or k in used) and is_tensor(y)]
        return _floats([y for y in chosen if y.requires_grad])

    @contextmanager
    def _running(self, point: Point) -> Iterator[tuple[list[Any], list[Any]]]:
        with self.call.sandbox.running(weights=False):
            leaves, args = self._arguments(point)
            yield leaves, self._apply(args)

    def pullback(self, point: Point) -> Pullback:
        with self._running(point) as (leaves, outputs):
            pass  # another call may come between this one and its backward pass

        def pull(upstream: Sequence[Any]) -> list[Any]:
            with self.call.sandbox.running(weights=False):
                return [*map(_as_array, _pull(outputs, upstream, leaves))]

        return pull

    def lapse(self) -> Lapse | None:
        def contents(tensors: Sequence[Any]) -> list[bytes]:
            return [_as_array(x).tobytes() for x in tensors]

        with self.call.sandbox.running(weights=False):
            leaves, args = self._arguments(self.point)
            inputs = [args[i] for i in self.positions]
            outputs = self._apply(args)
            sent = [*map(_like, outputs, self.upstream(self.weights))]
            before = contents([*sent, *inputs])
            _pull(outputs, sent, leaves)
            after = contents([*sent, *inputs])
        names = [
            f"its argument {n}".strip()
            for n in parameter_names(self.call.backward, 1 + len(sent))[1:]
        ]
        names += [f"the saved input {self.call.input_name(i)}".strip() for i in self.positions]
        for name, old, new in zip(names, before, after, strict=True):
            if old != new:
                cause = "other ops may need the same tensor. Clone it before you change it"
                return Lapse(f"writes to {name}", cause)
        return None
