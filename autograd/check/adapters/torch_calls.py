"""Watching PyTorch code for the ops that have a user's backward, and running each alone."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd.check.adapters.torch_graph import (
    TorchSubject,
    as_numpy,
    edge,
    floats_of,
    is_torch_module,
    like,
    pull_back,
)
from autograd.check.adapters.torch_sandbox import (
    TorchSandbox,
    is_float,
    is_tensor,
    is_transformed,
    torch,
)
from autograd.check.naming import (
    caller,
    parameter_names,
    place,
)
from autograd.check.program import Call
from autograd.check.subject import Lapse, Point, Pullback, is_symmetric
from autograd.support import trees
from autograd.support.site import Site, package_of

ACCIDENTS = {
    "item": ".item()", "tolist": ".tolist()", "__float__": "float()", "tensor": "torch.tensor()",
    "numpy": ".numpy()", "data": ".data",
}  # fmt: skip
_SYMMETRIC = {"cholesky", "linalg_cholesky", "linalg_cholesky_ex", "linalg_eigh", "linalg_eigvalsh"}


class _Cut(NamedTuple):
    how: str
    site: Site
    node: Any


class _Watch:
    """What one call of the function does: its custom Functions, its cuts, its factorisations."""

    def __init__(self, sandbox: TorchSandbox) -> None:
        self.sandbox, self.thread = sandbox, threading.get_ident()
        self.calls: list[FunctionCall] = []
        self.cuts: list[_Cut] = []
        self.matrices: list[tuple[str, Any, bool]] = []  # where, the node, and whether symmetric
        self.busy = 0  # inside a Function, leaving the graph is as it should be

    def _note(self, f: Any, tensors: Sequence[Any], result: Any) -> None:
        tracked = [x for x in tensors if x.requires_grad and not is_transformed(x)]
        if self.busy or not tracked:
            return
        name = getattr(f, "__name__", "")
        name = (
            f.__self__.__name__ if name == "__get__" and hasattr(f.__self__, "__name__") else name
        )
        how = ACCIDENTS.get(name, ".detach()" if name == "detach" else "")
        if not how and not torch.is_grad_enabled() and is_float(result):
            how = "no_grad()"
        if how:
            self.cuts += [_Cut(how, caller(), edge(x).node) for x in tracked]
        elif name in _SYMMETRIC:
            where = f"{name.removeprefix('linalg_')!r} at {place(caller())}"
            self.matrices.append((where, edge(tracked[0]).node, is_symmetric(as_numpy(tracked[0]))))

    def run(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call one function of PyTorch's."""
        if not self.busy and _is_operator(f):
            return self.apply(OperatorCall, f, f, args, kwargs)
        result = f(*args, **kwargs)
        self._note(f, [x for x in trees.leaves((args, kwargs)) if is_tensor(x)], result)
        return result

    def apply(
        self,
        kind: type["FunctionCall"],
        op: Any,
        run: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> Any:
        """Call an op that has a backward of its own."""
        if threading.get_ident() != self.thread or any(map(is_transformed, args)):
            return run(*args, **kwargs)
        self.busy += 1
        try:
            args = [self.sandbox.stand_in(x) if is_tensor(x) else x for x in args]
            watched = torch.is_grad_enabled() and (
                kind is OperatorCall or package_of(op) != "torch"
            )
            call = kind(op, args, kwargs, self.sandbox) if watched else None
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
def watching(sandbox: TorchSandbox) -> Iterator[_Watch]:
    """Watch `Function.apply` in the base class, which `f = MyFunction.apply` reaches as well."""
    watch, base = _Watch(sandbox), torch.autograd.Function.__base__

    def apply(op: Any, /, *args: Any, **kwargs: Any) -> Any:
        return watch.apply(FunctionCall, op, super(base, op).apply, args, kwargs)

    base.apply, sandbox.listener = classmethod(apply), watch.run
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
    kind = "Function"

    def __init__(
        self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], sandbox: TorchSandbox
    ) -> None:
        self.op, self.kwargs, self.sandbox = op, kwargs, sandbox
        self._identify()
        self.args = [x.detach().clone() if is_tensor(x) else x for x in args]
        self.sources = {
            i: edge(x).node for i, x in enumerate(args) if is_float(x) and x.requires_grad
        }
        self.positions = list(self.sources)
        self._line, self._module = caller(), _innermost_module()

    def _identify(self) -> None:
        op = self.op
        self.name, self.forward, self.apply = op.__name__, op.forward, op.apply
        self.backward = op.backward if op.vjp is torch.autograd.Function.vjp else op.vjp

    @property
    def site(self) -> str:
        modules = (
            named for root in self.sandbox.modules.values() for named in root.named_modules()
        )
        path = next((name for name, module in modules if module is self._module), "")
        return place(self._line) + (f"  (in {path})" if path else "")

    def alone(self, positions: Sequence[int]) -> "OneFunction":
        return OneFunction(self, positions)

    def rule(self, position: int) -> tuple[str, Any]:
        return f"the backward of {self.kind} {self.name!r}", self.backward

    def input_name(self, position: int) -> str:
        return forward_names(self.op, position + 1)[-1]

    def helpers(self) -> list[Call]:
        gradient = self.alone(self.positions).derivative(by_upstream=True)
        with watching(self.sandbox) as watch:
            gradient.pullback(gradient.point)(gradient.upstream(gradient.weights))
        return [call for call in watch.calls[1:] if call.positions]


def forward_names(op: Any, count: int) -> list[str]:
    """What a `torch.autograd.Function` calls its first inputs."""
    takes_ctx = op.setup_context is torch.autograd.Function.setup_context
    return parameter_names(op.forward, count + takes_ctx)[takes_ctx:]


def _is_operator(f: Any) -> bool:
    """Whether `f` is in `torch.ops`, and comes from outside PyTorch."""
    name = getattr(f, "_qualified_op_name", None) or getattr(f, "_name", None)
    in_ops = type(f).__module__ == "torch._ops" and isinstance(name, str)
    return in_ops and not str(name).startswith(("aten::", "prims::", "profiler::"))


class OperatorCall(FunctionCall):
    """One call of an operator from `torch.library`, or from an extension."""

    kind = "operator"

    def _identify(self) -> None:
        self.name, self.apply = str(self.op).removesuffix(".default").replace(".", "::", 1), self.op
        # PyTorch has no public way to these two. Without them, a report only lacks a line.
        made = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(self.name)
        self.forward = getattr(made, "_init_fn", None)
        self.backward = getattr(made, "_backward_fn", None) or self.op

    def input_name(self, position: int) -> str:
        return parameter_names(self.forward, position + 1)[-1]


def _innermost_module() -> Any:
    frame: Any = sys._getframe()
    while frame is not None:
        if package_of(frame) == "torch" and is_torch_module(frame.f_locals.get("self")):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


class OneFunction(TorchSubject):
    """A `torch.autograd.Function` alone, as a function of the inputs that it saw at `positions`."""

    def __init__(self, call: FunctionCall, positions: Sequence[int]) -> None:
        self.call, self.positions = call, positions
        self.point = [as_numpy(call.args[i]).astype(np.float64) for i in positions]
        self.upstream_name = parameter_names(call.backward, 2)[1] or "grad_output"

    def _arguments(self, point: Point) -> tuple[list[Any], list[Any]]:
        pairs = zip(self.positions, point, strict=True)
        leaves = {i: like(self.call.args[i], x).requires_grad_() for i, x in pairs}
        args = [leaves.get(i, x) for i, x in enumerate(self.call.args)]
        return [*leaves.values()], [x.clone() if is_tensor(x) else x for x in args]

    def _apply(self, args: Sequence[Any]) -> list[Any]:
        result, used = self.call.apply(*args, **self.call.kwargs), self.call.used
        outputs = enumerate(result if isinstance(result, tuple) else [result])
        chosen = [y for k, y in outputs if (used is None or k in used) and is_tensor(y)]
        return floats_of([y for y in chosen if y.requires_grad])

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
                return [*map(as_numpy, pull_back(outputs, upstream, leaves))]

        return pull

    def lapse(self) -> Lapse | None:
        def contents(tensors: Sequence[Any]) -> list[bytes]:
            return [as_numpy(x).tobytes() for x in tensors]

        upstream = self.upstream(self.weights)  # which may take a call of its own
        with self.call.sandbox.running(weights=False):
            leaves, args = self._arguments(self.point)
            inputs = [args[i] for i in self.positions]
            outputs = self._apply(args)
            sent = [*map(like, outputs, upstream)]
            before = contents([*sent, *inputs])
            pull_back(outputs, sent, leaves)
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
