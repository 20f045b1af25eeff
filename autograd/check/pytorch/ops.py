"""Recording the calls of ops that have a user's backward, and the cuts in a graph."""

import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import Node

from autograd.check.differentiable import (
    is_symmetric,
)
from autograd.check.function import OpCall, Rule
from autograd.check.naming import caller, parameter_names, place
from autograd.check.pytorch.graph import (
    Origin,
    from_real,
    is_differentiable,
    is_transformed,
    origin,
    to_numpy,
    vjp,
)
from autograd.check.pytorch.interception import (
    Function,
    Interceptor,
    cut_kind,
    has_setup_context,
    in_forward,
    op_name,
)
from autograd.check.pytorch.isolated import IsolatedCall
from autograd.check.pytorch.sandbox import TorchSandbox
from autograd.support import trees
from autograd.support.site import Site, package_of

# These read one triangle of a matrix, and give the gradient for a symmetric one.
_SYMMETRIC = {"cholesky", "linalg_cholesky", "linalg_cholesky_ex", "linalg_eigh", "linalg_eigvalsh"}


class Cut(NamedTuple):
    """A place where a tracked value went on without its graph."""

    how: str
    site: Site
    origin: Origin


class Factorisation(NamedTuple):
    """A call of one of the functions in `_SYMMETRIC`."""

    where: str
    origin: Origin
    is_symmetric: bool


class Recorder(Interceptor):
    """The custom ops, the cuts and the factorisations in one run of a function."""

    def __init__(self, sandbox: TorchSandbox) -> None:
        self.sandbox = sandbox
        self.calls: list[TorchCall] = []
        self.cuts: list[Cut] = []
        self.factorisations: list[Factorisation] = []
        self._alive: list[object] = []  # a Function's node may be freed with its outputs

    def call(self, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = op_name(f)
        if "::" in name and not name.startswith(("aten::", "prims::", "profiler::")):
            return self._call_operator(f, args, kwargs)
        result = f(*args, **kwargs)
        tensors = [x for x in trees.leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        tracked = [x for x in tensors if x.requires_grad and not is_transformed(x)]
        if tracked and not in_forward() and (how := cut_kind(f, result)):
            self.cuts += [Cut(how, caller(), origin(x)) for x in tracked]
            self._alive.append(tracked)
        elif tracked and name in _SYMMETRIC:
            where = f"{name.removeprefix('linalg_')!r} at {place(caller())}"
            matrix = tracked[0]
            self.factorisations.append(
                Factorisation(where, origin(matrix), is_symmetric(to_numpy(matrix)))
            )
            self._alive.append(matrix)
        return result

    def _call_operator(
        self, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        if not torch.is_grad_enabled() or any(map(is_transformed, args)):
            return f(*args, **kwargs)
        call = OperatorCall(f, args, kwargs, self.sandbox)
        result = f(*args, **kwargs)
        tracked = [y for y in trees.leaves(result) if is_differentiable(y) and y.requires_grad]
        if tracked:
            call.graph_node = tracked[0].grad_fn
            self.calls.append(call)
            self._alive.append(result)
        return result

    def function_starts(
        self, node: BackwardCFunction, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        if package_of(node._forward_cls) != "torch":
            self.calls.append(call := FunctionCall(node._forward_cls, args, kwargs, self.sandbox))
            call.graph_node = node


class TorchCall(OpCall):
    """One call of an op with a backward of its own."""

    op: Any
    apply: Callable[..., Any]
    backward: Rule
    graph_node: Node
    used: set[int] | None = None  # the outputs that lead on to the function's; None for all

    def __init__(
        self, op: object, args: Sequence[Any], kwargs: dict[str, Any], sandbox: TorchSandbox
    ) -> None:
        self.op, self.kwargs, self.sandbox = op, kwargs, sandbox
        self.args = [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in args]
        self.sources = {
            i: origin(x)
            for i, x in enumerate(args)
            if is_differentiable(x) and x.requires_grad and x.layout == torch.strided
        }
        self.positions = list(self.sources)
        self._line, self._module = caller(_outside_forward()), _innermost_module()

    @property
    def site(self) -> str:
        modules = (
            named for root in self.sandbox.modules.values() for named in root.named_modules()
        )
        path = next((name for name, module in modules if module is self._module), "")
        return place(self._line) + (f"  (in {path})" if path else "")

    def isolated(self, positions: Sequence[int]) -> IsolatedCall:
        return IsolatedCall(self, positions)

    def rule_calls(self) -> list[OpCall]:
        op, recorder = self.isolated(self.positions), Recorder(self.sandbox)
        upstream = op.upstream(op.weights)
        with op.run(op.point, recorder) as (leaves, outputs):
            first = [g.requires_grad_() for g in map(from_real, upstream, outputs)]
            vjp(outputs, first, leaves, create_graph=True)
        return [call for call in recorder.calls[1:] if call.positions]


class FunctionCall(TorchCall):
    """One call of a `torch.autograd.Function`."""

    def __init__(
        self, op: Function, args: Sequence[Any], kwargs: dict[str, Any], sandbox: TorchSandbox
    ) -> None:
        super().__init__(op, args, kwargs, sandbox)
        self.name, self.forward, self.apply = op.__name__, op.forward, op.apply
        self.backward = op.backward if op.vjp is torch.autograd.Function.vjp else op.vjp
        self.has_jvp = op.jvp is not torch.autograd.Function.jvp

    def rule(self, position: int) -> tuple[str, Rule]:
        return f"the backward of Function {self.name!r}", self.backward

    def jvp_rule(self) -> tuple[str, Rule]:
        return f"the jvp of Function {self.name!r}", self.op.jvp

    def input_name(self, position: int) -> str:
        return forward_names(self.op, position + 1)[-1]


class OperatorCall(TorchCall):
    """One call of an operator from `torch.library`, or from an extension."""

    def __init__(
        self,
        op: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        sandbox: TorchSandbox,
    ) -> None:
        super().__init__(op, args, kwargs, sandbox)
        self.name, self.apply = op_name(op), op
        # PyTorch has no public way to these two. Without them, a report only lacks a line.
        made = getattr(torch._library.custom_ops, "OPDEFS", {}).get(self.name)
        self.forward = getattr(made, "_init_fn", None)
        self.backward = getattr(made, "_backward_fn", None) or op

    def rule(self, position: int) -> tuple[str, Rule]:
        return f"the backward of operator {self.name!r}", self.backward

    def input_name(self, position: int) -> str:
        return parameter_names(self.forward, position + 1)[-1]


def forward_names(op: Function, count: int) -> list[str]:
    """What a Function calls its first inputs."""
    takes_ctx = not has_setup_context(op)
    return parameter_names(op.forward, count + takes_ctx)[takes_ctx:]


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _outside_forward() -> FrameType | None:
    """The frame that called `apply`, if the profile hook is running for a Function's `forward`."""
    hooks = (frame for frame in _frames() if frame.f_code is Interceptor._profile.__code__)
    return next((hook.f_back and hook.f_back.f_back for hook in hooks), None)


def _innermost_module() -> torch.nn.Module | None:
    owners = (frame.f_locals.get("self") for frame in _frames() if package_of(frame) == "torch")
    return next((x for x in owners if isinstance(x, torch.nn.Module)), None)
