"""`Function`: an op in PyTorch's form, with a forward and a backward method on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any, ParamSpec, TypeVar

import numpy as np

import autograd
from autograd.core.node import Node, raw
from autograd.core.op import Op
from autograd.modes import is_mapping, local, switch
from autograd.ops.shape import concatenate
from glassgrad.torch._creation import zeros_like
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor, as_torch, leaf_copy

__all__ = ["Function", "FunctionCtx", "once_differentiable"]
__getattr__ = lacks(__name__)

P = ParamSpec("P")
R = TypeVar("R")


class FunctionCtx:
    """What one call of a `Function` keeps for its `backward`. It takes any attribute."""

    saved_tensors: tuple[Tensor, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    _untracked: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor) -> None:
        """Keep `tensors`, as `saved_tensors`."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Leave `outputs` untracked. `backward` is given zeros for them."""
        self._untracked = outputs


def once_differentiable(backward: Callable[P, R]) -> Callable[P, R]:
    """Mark a `backward` that cannot be differentiated, so that asking for that raises."""

    def checked(*arguments: P.args, **options: P.kwargs) -> R:
        if local.modes.tracking:
            raise RuntimeError("create_graph=True has met a backward that is once_differentiable")
        return backward(*arguments, **options)

    return checked


class Function:
    """An op in PyTorch's form: subclass it, and call `apply`.

    The static method `forward(ctx, *inputs)` gives a tensor or a tuple of them. `backward(ctx,
    *gradients)` takes a gradient for each, and gives one or None for each input.

    >>> class Cube(Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         return g * 3 * ctx.saved_tensors[0] ** 2
    >>> x = Tensor([2.0]).requires_grad_()
    >>> Cube.apply(x).backward()
    >>> x.grad
    tensor([12.])
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """What `forward` returns for `inputs`, as nodes whose rule is `backward`."""
        call = _Call(cls, inputs)
        nodes = tuple(as_torch(inputs[i]) for i in call.places)
        # As its wrapper, the rule leads a report of `gradcheck` to the user's `backward`.
        rule = update_wrapper(partial(call.vjp), getattr(cls, "backward", call.vjp), (), ())
        op = Op(cls.__name__, call.forward, vjp=rule)
        observer = local.modes.observer
        if nodes and (observer is None or observer.maps or not observer.records):
            return call.results(op(*nodes), nodes)
        # `compile` is shown the ops inside forward and backward, and so can fuse them. It knows a
        # result by its array, which the node therefore shares.
        with switch("tracking", False):
            copies = [x.copy() for x in nodes]
        seen = tuple(map(raw, copies))
        result = call.run(copies, seen)
        if local.modes.tracking and any(call.needed) and result.is_floating_point():
            needed = tuple(x.requires_grad for x in nodes)
            result = object.__new__(Tensor)._start(
                raw(result), op, nodes, needed, (raw(result), *seen)
            )
        return call.results(result, nodes)


class _Call:
    """One use of a Function. `gradcheck` and `vmap` run its op again, on other inputs.

    An op has one output, so several are joined into one vector, and cut out of that again.
    """

    def __init__(self, kind: type[Function], inputs: Sequence[object]) -> None:
        self.kind = kind
        self.places = [i for i, x in enumerate(inputs) if isinstance(x, Node)]
        self.needed = tuple(isinstance(x, Node) and x.requires_grad for x in inputs)
        self.arguments = [None if isinstance(x, Node) else x for x in inputs]

    def forward(self, *arrays: Any) -> Any:
        """The op's forward function."""
        with switch("observer", None):
            return raw(self.run([leaf_copy(x, None) for x in arrays], arrays))

    def run(self, tensors: Sequence[Tensor], arrays: Sequence[Any]) -> Tensor:
        """Call the user's `forward` on `tensors`, which hold `arrays`, with a new context."""
        self.arrays, self.context = arrays, FunctionCtx()
        self.context.needs_input_grad = self.needed
        for i, x in zip(self.places, tensors, strict=True):
            self.arguments[i] = x
        with switch("tracking", False), switch("sweeping", False):
            if hasattr(self.kind, "setup_context"):
                self.result = self.kind.forward(*self.arguments)
                self.kind.setup_context(self.context, tuple(self.arguments), self.result)
            else:
                self.result = self.kind.forward(self.context, *self.arguments)
            self.several = isinstance(self.result, tuple)
            self.outputs = self.result if self.several else (self.result,)
            for y in self.outputs:
                if not isinstance(y, autograd.Tensor):
                    name, found = self.kind.__name__, type(y).__name__
                    raise TypeError(f"{name}.forward must return tensors, not a {found}")
            if not self.several:
                return as_torch(self.result).copy()
            floats = [*filter(self._has_gradient, self.outputs)]
            return as_torch(concatenate(floats or [np.zeros(0)], None))

    def _has_gradient(self, y: Tensor) -> bool:
        return y.dtype.kind == "f" and all(y is not x for x in self.context._untracked)

    def _apart(self, joined: Any) -> list[Tensor | None]:
        """The op's output or its gradient, as a part for each output that has a gradient."""
        joined = as_torch(joined)
        if not self.several:
            return [joined if self._has_gradient(self.result) else None]
        parts, end = [], 0
        for y in self.outputs:
            start, end = end, end + y.numel() * self._has_gradient(y)
            part = joined[start:end].astype(y.dtype)
            parts.append(part.reshape(y.shape).copy() if self._has_gradient(y) else None)
        return parts

    def results(self, joined: Tensor, nodes: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
        """What `apply` returns, given the op's output and its inputs."""
        parts = enumerate(self._apart(joined))
        results = tuple(self._untracked(i, nodes) if x is None else x for i, x in parts)
        return results if self.several else results[0]

    def _untracked(self, i: int, nodes: Sequence[Tensor]) -> Tensor:
        """An output that has no gradient, and so is no part of the op's."""
        if not (nodes and is_mapping()):
            return leaf_copy(self.outputs[i], None)

        def output(*arrays: Any) -> Any:  # `outputs` are those of the last example alone
            self.forward(*arrays)
            return np.asarray(self.outputs[i])

        with switch("tracking", False):
            return as_torch(Op(self.kind.__name__, output, *[None] * len(nodes))(*nodes))

    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """The op's rule, which calls the user's `backward`."""
        on_nodes = any(isinstance(x, Node) for x in (g, out))
        arrays = [raw(x) for x in inputs]
        pairs = zip(arrays, self.arrays, strict=True)
        if not all(a is b or np.array_equal(a, b, equal_nan=True) for a, b in pairs):
            self.forward(*arrays)
        parts = zip(self.outputs, self._apart(g), strict=True)
        gradients = [zeros_like(y) if part is None else part.copy() for y, part in parts]
        saved = self.context.saved_tensors
        try:
            if local.modes.tracking:
                self.context.saved_tensors = self._as_nodes(saved, out, inputs)
            with switch("sweeping", False):
                found = self.kind.backward(self.context, *gradients)
        finally:
            self.context.saved_tensors = saved
        found = found if isinstance(found, tuple | list) else (found,)
        if len(found) < len(self.needed) or any(x is not None for x in found[len(self.needed) :]):
            raise TypeError(
                f"{self.kind.__name__}.backward must return a gradient or None for each of the "
                f"{len(self.needed)} input(s), but returned {len(found)}"
            )
        found = [found[i] for i in self.places]
        return [x if on_nodes or x is None else autograd.Tensor.numpy(as_torch(x)) for x in found]

    def _as_nodes(
        self, saved: tuple[Tensor, ...], out: Any, inputs: Sequence[Any]
    ) -> tuple[Tensor, ...]:
        """For higher derivatives: `saved`, with the graph's nodes for inputs and outputs."""
        nodes = {id(self.arguments[i]): x for i, x in zip(self.places, inputs, strict=True)}
        pairs = zip(self.outputs, self._apart(out), strict=True)
        nodes |= {id(y): part for y, part in pairs if part is not None}
        return tuple(as_torch(nodes[id(x)]) if id(x) in nodes else x for x in saved)
