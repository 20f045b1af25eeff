"""Running one call of a PyTorch op alone, and testing its rule for more than its numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch.autograd import forward_ad

from autograd.check.differentiable import (
    Array,
    Data,
    Direction,
    Point,
    Pullback,
    Violation,
    as_real,
    flat,
    norm,
)
from autograd.check.naming import parameter_names
from autograd.check.pytorch.graph import (
    Tensors,
    TorchDifferentiable,
    from_real,
    gradient_arrays,
    is_differentiable,
    is_tracked,
    to_numpy,
    to_real,
    vjp,
)
from autograd.check.pytorch.interception import (
    Interceptor,
)

if TYPE_CHECKING:
    from autograd.check.pytorch.ops import TorchCall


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
        def pull(upstream: Sequence[Data]) -> list[Data | None]:
            with self.run(point) as (leaves, outputs):
                return gradient_arrays(vjp(outputs, upstream, leaves))

        return pull

    def gradients_after(self, other: Self) -> list[Array]:
        upstream, others_upstream = (op.upstream(op.weights) for op in (self, other))
        with self.run(self.point) as (leaves, outputs):
            others_leaves, args = other._arguments(other.point)
            vjp(other._apply(args), others_upstream, others_leaves)
            return self.filled(gradient_arrays(vjp(outputs, upstream, leaves)))

    def pushforward(self, direction: Direction) -> Array | None:
        with self.call.sandbox.running(parameters=False):
            self.call.sandbox.undo.add(_exit_dual_levels, forward_ad._current_level)
            forward_ad.enter_dual_level()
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


def _exit_dual_levels(level: int) -> None:
    while forward_ad._current_level > level:
        forward_ad.exit_dual_level()


def _transposed(g: torch.Tensor) -> torch.Tensor:
    """The same entries, in column-major order and with gaps."""
    axes = [*reversed(range(g.ndim))]
    spaced = torch.zeros([*g.permute(axes).shape, 2], dtype=g.dtype, device=g.device)
    return spaced[..., 0].permute(axes).copy_(g)


def _broadcast(g: torch.Tensor) -> torch.Tensor:
    """One number for all entries. The memory after it holds others, in case a rule reads on."""
    return g.as_strided(g.shape, [0] * g.ndim)


# The layouts in which PyTorch hands on a gradient, by what comes after the op.
_LAYOUTS = {"a transpose or a slice": _transposed, "a sum()": _broadcast}
