"""A PyTorch function or module, as a function of its inputs and parameters."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.check import quiet
from autograd.check.adapters.causes import ONE_TRIANGLE, blame_cuts
from autograd.check.adapters.foreign import Foreign
from autograd.check.adapters.torch_calls import ACCIDENTS, FunctionCall, forward_names, watching
from autograd.check.adapters.torch_graph import (
    TorchSubject,
    as_numpy,
    edge,
    floats_of,
    is_torch_module,
    leaves_behind,
    like,
    users_behind,
)
from autograd.check.adapters.torch_sandbox import TorchSandbox, is_float, is_tensor, torch
from autograd.check.adapters.variables import listed
from autograd.check.compare import Probe
from autograd.check.naming import (
    argument_names,
    distinct,
    known_names,
    named_leaves,
    visible,
)
from autograd.check.program import Feed, Findings, Variable, held_fixed
from autograd.check.report import Fault
from autograd.check.subject import Array, Point, is_symmetric
from autograd.support import trees


def is_pytorchs(f: Any, inputs: Sequence[Any], params: Any) -> bool:
    """Whether `gradcheck` was given PyTorch's tensors or modules."""
    if not torch:
        return False
    given = trees.leaves([f, getattr(f, "__self__", None), inputs, params])
    given += [] if inputs or params else visible(f).values()
    return any(is_tensor(x) or is_torch_module(x) for x in given)


def _is_function(x: Any) -> bool:
    return isinstance(x, type) and issubclass(x, torch.autograd.Function)


def _argument_names(f: Any, count: int) -> list[str]:
    op = getattr(f, "__self__", None)
    names = forward_names(op, count) if _is_function(op) else [""] * count
    return [name or other for name, other in zip(names, argument_names(f, count), strict=True)]


class TorchProgram(TorchSubject, Foreign):
    """The user's function of tensors, and of the parameters that it uses."""

    source = "PyTorch"
    ways_out = (
        "a hook that changes a gradient, a write through .data, a Function under torch.vmap or "
        "torch.func, an embedding's padding_idx"
    )

    def __init__(self, f: Any, inputs: Sequence[Any], params: Any, wide: bool) -> None:
        if _is_function(f):
            f = f.apply
        self.f, self.arity, self.sandbox = f, len(inputs), TorchSandbox(wide)
        self.params = None if params is None else list(listed(params, torch.Tensor))
        for x in trees.leaves([f, getattr(f, "__self__", None), inputs, params, visible(f)]):
            if is_torch_module(x):
                self.sandbox.include(x)
        if not any(map(is_tensor, trees.leaves(inputs))) and is_torch_module(f):
            inputs = [_as_input(x, f) for x in inputs]
        self.inputs, self.variables, self.leaves, self.point = inputs, [], list[Any](), []
        self._leaf_for: dict[int, Any] = {}
        named = enumerate(zip(_argument_names(f, len(inputs)), inputs, strict=True))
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
            self.point = [*self.point, as_numpy(x).astype(np.float64)]

    def _lent(self, point: Point) -> list[tuple[Any, Any]]:
        pairs = zip(self.leaves, point, strict=True)
        return [(leaf, like(leaf, x, self.sandbox.wide)) for leaf, x in pairs]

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
            yield self.leaves, floats_of(self.f(*self._arguments(self.tracking)))

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        with self.sandbox.running(self._lent(point)):
            return trees.mapped(as_numpy, f(*self._arguments(tracked=False)))

    def explore(self, f: Callable[..., Any]) -> Any:
        return self.sandbox.explore(lambda: self.call(f, self.point))

    def needs_graph(self) -> bool:
        return super().needs_graph() or not self.variables

    def lifted(self, array: Array) -> Any:
        return like(self.leaves[0], array)

    def lowered(self, x: Any) -> Any:
        return as_numpy(x)

    def record(self) -> None:
        self.tracking = True
        with watching(self.sandbox):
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
        matrices = leaves_behind(node for _, node, _ in self.watch.matrices)
        variables = enumerate(zip(self.leaves, self.point, strict=True))
        self.symmetric = [
            i for i, (leaf, x) in variables if id(leaf) in matrices and is_symmetric(x)
        ]

    def _trace(self) -> None:
        with (
            quiet.heard(),
            watching(self.sandbox) as self.watch,
            self._running(self.point) as (_, outputs),
        ):
            self.watch.busy += 1
            self.ends = [edge(y)[:2] for y in outputs if y.requires_grad]
            self.users = users_behind(node for node, _ in self.ends)

    def _add_parameters(self) -> None:
        """Those that were given, or else each tracked leaf that the function uses."""
        params = self.params
        if params is None:
            self._trace()
            lost = [cut.node for cut in self.watch.cuts if cut.how in ACCIDENTS.values()]
            used = leaves_behind([*self.users, *lost])
            params = list(listed(self.f, torch.Tensor)) if is_torch_module(self.f) else []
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
        found = leaves_behind(nodes)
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
    first = next(module.parameters(), tensor)
    return tensor.to(first.device, first.dtype if tensor.is_floating_point() else None)
