"""What `torch.autograd` has: gradients of tensors, `Function`, and the switches of tracking."""

from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from functools import wraps
from typing import Any

import numpy as np

from autograd import transforms
from autograd.core.backward import sweep
from autograd.core.creation import zeros_like
from autograd.core.node import Node, require_graph
from autograd.core.tensor import Tensor, as_tensor
from autograd.modes import escape, local, switch
from autograd.ops.op import Op
from autograd.ops.shape import concatenate

__all__ = ["Function", "enable_grad", "inference_mode", "is_grad_enabled", "set_grad_enabled"]


def is_grad_enabled() -> bool:
    """Whether ops build a graph here, which they do not under `no_grad`."""
    return local.modes.tracking


class _Tracking(ContextDecorator):
    def __init__(self, mode: bool) -> None:
        self._mode = bool(mode)

    def _recreate_cm(self) -> Any:
        return switch("tracking", self._mode)

    def __enter__(self) -> None:
        self._before, local.modes.tracking = local.modes.tracking, self._mode

    def __exit__(self, *exception: object) -> None:
        local.modes.tracking = self._before


def enable_grad() -> _Tracking:
    """A `with` block or a decorator in which a graph is built, even inside `no_grad`."""
    return _Tracking(True)


def inference_mode(mode: bool = True) -> _Tracking:
    """A `with` block or a decorator like `no_grad`. If `mode` is False, like `enable_grad`."""
    return _Tracking(not mode)


class set_grad_enabled(_Tracking):
    """Build graphs or not, as `mode` says: from now on, or in a `with` block or a function."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()  # whether a `with` follows is not known yet

    def __enter__(self) -> None:
        local.modes.tracking = self._mode

    def __call__(self, function: Any) -> Any:
        self.__exit__()
        return super().__call__(function)


def _listed(x: Any) -> list[Any]:
    return [x] if isinstance(x, Node | np.ndarray) else list(x)


def _joined(outputs: Any, gradients: Any) -> tuple[Tensor, Tensor]:
    """One root for several outputs, and its gradient."""
    roots, weights = _listed(outputs), []
    given = [None] * len(roots) if gradients is None else _listed(gradients)
    if len(given) != len(roots):
        raise ValueError(f"there are {len(roots)} output(s), but {len(given)} gradient(s)")
    with switch("tracking", True):
        for y, g in zip(roots, given, strict=True):
            require_graph(y, "differentiate")
            if g is None and y.size != 1:
                raise ValueError(f"an output of shape {y.shape} needs a gradient of that shape")
            weights.append(as_tensor(y)._as_gradient(np.ones(y.shape) if g is None else g))
        root = concatenate(map(as_tensor, roots), None)
        return root, concatenate(weights, None).astype(root.dtype)


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs`, weighted by `grad_outputs`, for each of `inputs`.

    No `.grad` changes, and the graph always stays. `create_graph` makes the results
    differentiable. An input that the outputs do not use is an error, or None if `allow_unused`.
    """
    sources = _listed(inputs)
    for x in sources:
        require_graph(x, "differentiate by")
    found = sweep(*_joined(outputs, grad_outputs), sources=sources, create_graph=create_graph)
    results = []
    for i, x in enumerate(sources):
        g = found.get(x)
        if g is None and not allow_unused:
            raise RuntimeError(f"the outputs do not depend on input {i}: pass allow_unused=True")
        with switch("tracking", create_graph):
            results.append(None if g is None else as_tensor(g).astype(x.dtype))
    return tuple(results)


def backward(
    tensors: Any, grad_tensors: Any = None, retain_graph: Any = None, create_graph: bool = False
) -> None:
    """`backward()` on several tensors at once."""
    root, gradient = _joined(tensors, grad_tensors)
    root.backward(gradient, create_graph=create_graph)


def gradcheck(
    func: Callable[..., Any], inputs: Any, *, raise_exception: bool = True, **tolerances: float
) -> bool:
    """`autograd.gradcheck(func, *inputs)`, which chooses the step and the tolerances itself."""
    from autograd import check

    if unknown := tolerances.keys() - {"eps", "atol", "rtol"}:
        raise TypeError(f"gradcheck has no argument {', '.join(sorted(unknown))}")
    return bool(check.gradcheck(func, *_listed(inputs), raise_on_failure=raise_exception))


def _at_a_point(transform: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(transform)
    def function(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
        with switch("tracking", create_graph):
            if isinstance(inputs, tuple):
                return transform(func, tuple(range(len(inputs))))(*inputs)
            return transform(func)(inputs)

    return function


jacobian, hessian = _at_a_point(transforms.jacobian), _at_a_point(transforms.hessian)


class Context:
    """What one call of a `Function` keeps for its `backward`. It takes any attribute."""

    saved_tensors: tuple[Any, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    _untracked: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep `tensors`, as `saved_tensors`."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Any) -> None:
        """Leave `outputs` untracked. `backward` is given zeros for them."""
        self._untracked = outputs


class Function:
    """An op in PyTorch's form: subclass it, and call `apply`. `Op` is the shorter way.

    The static method `forward(ctx, *inputs)` gives a tensor or a tuple of them. `backward(ctx,
    *gradients)` takes a gradient for each, and gives one or None for each input. A step that uses
    it is not compiled.

    >>> class Cube(Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         return g * 3 * ctx.saved_tensors[0] ** 2
    >>> x = Tensor(2.0, requires_grad=True)
    >>> Cube.apply(x).backward()
    >>> x.grad.item()
    12.0
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """The result of `forward` on `inputs`, as nodes whose rule is `backward`."""
        escape(f"the Function {cls.__name__} runs")  # its context is Python's state
        call = _Call(cls, inputs)
        if not call.places:
            return call.results(call.run())
        op = Op(cls.__name__, lambda *arrays: call.run(*arrays).numpy(), vjp=call.vjp)
        return call.results(op(*[inputs[i] for i in call.places]))


class _Call:
    """One use of a Function. A checker may run the op again, so it knows what it last ran on.

    An op has one output, so several are joined into one vector, and cut out of that again.
    """

    def __init__(self, kind: Any, inputs: Sequence[Any]) -> None:
        self.kind = kind
        self.places = [i for i, x in enumerate(inputs) if isinstance(x, Node)]
        self.needed = tuple(isinstance(x, Node) and x.requires_grad for x in inputs)
        self.arguments = [None if isinstance(x, Node) else x for x in inputs]

    def run(self, *arrays: Any) -> Tensor:
        self.arrays, self.context = arrays, Context()
        self.context.needs_input_grad = self.needed
        for i, array in zip(self.places, arrays, strict=True):
            self.arguments[i] = Tensor(array)
        with switch("tracking", False), switch("observer", None):
            if hasattr(self.kind, "setup_context"):
                self.result = self.kind.forward(*self.arguments)
                self.kind.setup_context(self.context, tuple(self.arguments), self.result)
            else:
                self.result = self.kind.forward(self.context, *self.arguments)
            self.several = isinstance(self.result, tuple)
            self.outputs = self.result if self.several else (self.result,)
            for y in self.outputs:
                if not isinstance(y, Tensor):
                    name, found = self.kind.__name__, type(y).__name__
                    raise TypeError(f"{name}.forward must return Tensors, not a {found}")
            if not self.several:
                return as_tensor(self.result)
            return concatenate([*filter(self._has_gradient, self.outputs)] or [np.zeros(0)], None)

    def _has_gradient(self, y: Tensor) -> bool:
        return y.dtype.kind == "f" and all(y is not x for x in self.context._untracked)

    def _apart(self, joined: Any) -> list[Tensor | None]:
        """The op's output or its gradient, as a part for each output that has a gradient."""
        joined = as_tensor(joined)
        if not self.several:
            return [joined if self._has_gradient(self.result) else None]
        parts, end = [], 0
        for y in self.outputs:
            start, end = end, end + y.size * self._has_gradient(y)
            part = joined[start:end].astype(y.dtype)
            parts.append(part.reshape(y.shape).copy() if self._has_gradient(y) else None)
        return parts

    def results(self, joined: Tensor) -> Any:
        pairs = zip(self.outputs, self._apart(joined), strict=True)
        results = tuple(y.detach() if part is None else part for y, part in pairs)
        return results if self.several else results[0]

    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        on_nodes = any(isinstance(x, Node) for x in (g, out))
        arrays = [x._data if isinstance(x, Node) else x for x in inputs]
        if not all(np.array_equal(a, b, True) for a, b in zip(arrays, self.arrays, strict=True)):
            self.run(*arrays)
        # For higher derivatives, the inputs and the output that were saved stand for their nodes.
        nodes = {id(self.arguments[i]): x for i, x in zip(self.places, inputs, strict=True)}
        pairs = zip(self.outputs, self._apart(out), strict=True)
        nodes |= {id(y): part for y, part in pairs if part is not None}
        pairs = zip(self.outputs, self._apart(g), strict=True)
        gradients = [zeros_like(y) if part is None else part.copy() for y, part in pairs]
        saved = self.context.saved_tensors
        self.context.saved_tensors = tuple(
            as_tensor(nodes[id(x)]) if id(x) in nodes else x for x in saved
        )
        try:
            parts = self.kind.backward(self.context, *gradients)
        finally:
            self.context.saved_tensors = saved
        parts = parts if isinstance(parts, tuple | list) else (parts,)
        if len(parts) < len(self.needed) or any(x is not None for x in parts[len(self.needed) :]):
            raise TypeError(
                f"{self.kind.__name__}.backward must return a gradient or None for each of the "
                f"{len(self.needed)} input(s), but returned {len(parts)}"
            )
        parts = [parts[i] for i in self.places]
        return [x.numpy() if isinstance(x, Tensor) and not on_nodes else x for x in parts]
