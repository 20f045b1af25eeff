"""Gradients of tensors that are already computed, and `detect_anomaly`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias, TypeVar, cast

import numpy as np

import autograd
from autograd.core.backward import sweep
from autograd.core.node import Node, require_graph
from autograd.methods.torch_shapes import OpError
from autograd.modes import local, switch
from autograd.ops.shape import concatenate
from glassgrad.torch._tensor import Tensor, as_torch

__all__ = ["Variable", "backward", "detect_anomaly", "grad", "set_detect_anomaly"]

T = TypeVar("T")
Tensors: TypeAlias = Tensor | Sequence[Tensor]
Gradients: TypeAlias = Tensor | Sequence[Tensor | None] | None


def _listed(x: Tensor | Sequence[T]) -> list[T]:
    return cast(list[T], [x] if isinstance(x, Node) else list(x))


def _joined(outputs: Tensors, gradients: Gradients) -> tuple[Tensor, Tensor]:
    """One root for several outputs, and its gradient."""
    roots, weights = _listed(outputs), []
    given = [None] * len(roots) if gradients is None else _listed(gradients)
    if len(given) != len(roots):
        raise OpError(f"there are {len(roots)} output(s), but {len(given)} gradient(s)")
    with switch("tracking", True):
        for y, g in zip(roots, given, strict=True):
            require_graph(y, "differentiate")
            if g is None and y.size != 1:
                raise OpError(f"an output of shape {y.shape} needs a gradient of that shape")
            weights.append(as_torch(y)._as_gradient(np.ones(y.shape) if g is None else g))
        root = as_torch(concatenate(roots, None))
        return root, as_torch(concatenate(weights, None)).to(root.dtype)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs`, weighted by `grad_outputs`, for each of `inputs`.

    No `.grad` changes, and the graph stays. `create_graph` makes the results differentiable. An
    input that the outputs do not use is an error; or None if `allow_unused`; or zeros if
    `materialize_grads`.
    """
    sources = _listed(inputs)
    for x in sources:
        require_graph(x, "differentiate by")
    found = sweep(*_joined(outputs, grad_outputs), sources=sources, create_graph=create_graph)
    results = []
    for i, x in enumerate(sources):
        g = found.get(x)
        if g is None and materialize_grads:
            g = np.zeros(x.shape)
        if g is None and not allow_unused:
            raise RuntimeError(f"the outputs do not depend on input {i}: pass allow_unused=True")
        with switch("tracking", create_graph):
            results.append(None if g is None else as_torch(g).to(x.dtype, copy=True))
    return tuple(results)


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """`backward()` on several tensors at once."""
    root, gradient = _joined(tensors, grad_tensors)
    root.backward(gradient, retain_graph, create_graph)


def detect_anomaly() -> AbstractContextManager[object]:
    """A `with` block that raises at the op that first gives a NaN or an infinity."""
    return autograd.detect_anomaly()


class set_detect_anomaly:
    """Switch `detect_anomaly` on or off: from now on, or until the end of a `with` block."""

    def __init__(self, mode: bool) -> None:
        modes = local.modes
        self._before = modes.observer
        if mode:
            with detect_anomaly():
                watcher = modes.observer
            modes.observer = watcher
        elif modes.observer is not None and isinstance(modes.observer, _watcher_class()):
            modes.observer = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        local.modes.observer = self._before


def _watcher_class() -> type:
    with detect_anomaly():
        return type(local.modes.observer)


class _VariableType(type):
    def __call__(cls, data: Tensor, requires_grad: bool = False) -> Tensor:
        return as_torch(data).detach().requires_grad_(requires_grad)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor)


class Variable(metaclass=_VariableType):
    """The old name of a tensor: `Variable(data, requires_grad)` is a leaf that shares `data`."""
