"""Recording the calls of ops that have a user's backward, and running each alone."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import Node

from autograd.check.differentiable import (
    Array,
    Data,
    Direction,
    Point,
    Pullback,
    Violation,
    as_real,
    flat,
    is_symmetric,
    norm,
)
from autograd.check.function import OpCall, Rule
from autograd.check.naming import caller, parameter_names, place
from autograd.check.pytorch.graph import (
    Origin,
    Tensors,
    TorchDifferentiable,
    from_real,
    gradient_arrays,
    is_differentiable,
    is_tracked,
    is_transformed,
    origin,
    to_numpy,
    to_real,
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

    def isolated(self, positions: Sequence[int]) -> "IsolatedCall":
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


class IsolatedCall(TorchDifferentiable):
    """An op alone, as a function of the inputs that it saw at `positions`."""

    def __init__(self, call: TorchCall, positions: Sequence[int]) -> None:
        self.call, self.positions = call, positions
        self.point = [as_real(to_numpy(call.args[i])) for i in positions]
        self.complex_inputs = [k for k, i in enumerate(positions) if call.args[i].is_complex()]
        self.upstream_name = parameter_names(call.backward, 2)[1] or "grad_output"

    def _arguments(self, point: Point) -> tuple[Tensors, list[Any]]:
        """The leaves, and the arguments with a copy of each tensor, which the op may write to."""
        pairs = zip(self.positions, point, strict=True)
        leaves = {i: from_real(x, self.call.args[i]).requires_grad_() for i, x in pairs}
        args = [leaves.get(i, x) for i, x in enumerate(self.call.args)]
        return [*leaves.values()], [x.clone() if isinstance(x, torch.Tensor) else x for x in args]

    def _apply(self, args: Sequence[Any]) -> Tensors:
        result, used = self.call.apply(*args, **self.call.kwargs), self.call.used
        outputs = enumerate(result if isinstance(result, tuple) else [result])
        chosen = [y for k, y in outputs if (used is None or k in used) and is_differentiable(y)]
        return [y for y in chosen if is_tracked(y)]

    @contextmanager
    def run(
        self, point: Point, interceptor: Interceptor | None = None
    ) -> Iterator[tuple[Tensors, Tensors]]:
        self.call.sandbox.state.restore()
        with self.call.sandbox.running(interceptor=interceptor, parameters=False):
            leaves, args = self._arguments(point)
            yield leaves, self._apply(args)

    def pullback(self, point: Point) -> Pullback:
        with self.run(point) as (leaves, outputs):
            pass  # another call may come between this one and its backward pass

        def pull(upstream: Sequence[Data]) -> list[Data | None]:
            with self.call.sandbox.running(parameters=False):
                return gradient_arrays(vjp(outputs, upstream, leaves))

        return pull

    def pushforward(self, direction: Direction) -> Array | None:
        with self.call.sandbox.running(parameters=False), forward_ad.dual_level():
            args = self._arguments(self.point)[1]
            for i, delta in direction.items():
                x = args[self.positions[i]]
                args[self.positions[i]] = forward_ad.make_dual(x, from_real(delta, x))
            try:
                duals = [*map(forward_ad.unpack_dual, self._apply(args))]
            except NotImplementedError:  # the jvp says that it does not cover this call
                return None
            return flat(to_real(torch.zeros_like(y) if t is None else t) for y, t in duals)

    def returned_shapes(self) -> dict[int, tuple[int, ...]]:
        upstream = self.upstream(self.weights)
        with self.run(self.point) as (_, outputs):
            returned = self.call.backward(outputs[0].grad_fn, *map(from_real, upstream, outputs))
            returned = returned if isinstance(returned, tuple) else [returned]
            gradients = enumerate(returned[position] for position in self.positions)
            return {i: to_real(g).shape for i, g in gradients if g is not None}

    def violation(self) -> Violation | None:
        return self._write_to_argument() or self._needs_contiguous()

    def _write_to_argument(self) -> Violation | None:
        def contents(tensors: Tensors) -> list[bytes]:
            return [to_numpy(x).tobytes() for x in tensors]

        upstream = self.upstream(self.weights)  # which may take a call of its own
        with self.call.sandbox.running(parameters=False):
            leaves, args = self._arguments(self.point)
            inputs = [args[i] for i in self.positions]
            outputs = self._apply(args)
            sent = [*map(from_real, upstream, outputs)]
            before = contents([*sent, *inputs])
            vjp(outputs, sent, leaves)
            after = contents([*sent, *inputs])
        arguments = parameter_names(self.call.backward, 1 + len(sent))[1:]
        names = [f"its argument {name}".strip() for name in arguments]
        names += [f"the saved input {self.call.input_name(i)}".strip() for i in self.positions]
        for name, old, new in zip(names, before, after, strict=True):
            if old != new:
                cause = "other ops may need the same tensor. Clone it before you change it"
                return Violation(f"writes to {name}", cause)
        return None

    def _needs_contiguous(self) -> Violation | None:
        """Whether the gradient depends on how the upstream gradient lies in memory."""
        upstream, tolerance = self.upstream(self.weights), max(1e-6, 1000 * self.precision)

        def gradient(layout: Callable[[torch.Tensor], torch.Tensor]) -> Array:
            with self.run(self.point) as (leaves, outputs):
                sent = [layout(g) for g in map(from_real, upstream, outputs)]
                return flat(self.filled(gradient_arrays(vjp(outputs, sent, leaves))))

        for after, layout in _LAYOUTS.items():
            right = gradient(lambda g, layout=layout: layout(g).contiguous())  # type: ignore[misc]
            try:
                found = gradient(layout)
            except Exception as error:
                outcome = f"raises {type(error).__name__}: {error}"
            else:
                if np.allclose(found, right, 0, tolerance * norm(right), equal_nan=True):
                    continue
                outcome = "gives other numbers"
            name = self.upstream_name
            cause = f"start with {name} = {name}.contiguous(). After {after}, it {outcome}"
            return Violation("assumes that its upstream gradient is contiguous", cause)
        return None


def _transposed(g: torch.Tensor) -> torch.Tensor:
    """The same entries, in column-major order and with gaps."""
    axes = [*range(g.ndim)][::-1]
    return (
        torch.stack([g.permute(axes), torch.zeros_like(g).permute(axes)], -1)
        .contiguous()[..., 0]
        .permute(axes)
    )


def _broadcast(g: torch.Tensor) -> torch.Tensor:
    """One number for all entries. The memory after it holds others, in case a rule reads on."""
    return g.as_strided(g.shape, [0] * g.ndim)


# The layouts in which PyTorch hands on a gradient, by what comes after the op.
_LAYOUTS = {"a transpose or a slice": _transposed, "a sum()": _broadcast}
