"""Hooks on tensors: functions that see a gradient, and may replace it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from autograd.core.backward import HOOKS
from autograd.core.node import Node
from autograd.modes import escape, switch
from autograd.ops.elementwise import identity
from autograd.ops.operands import NO_OPTIONS

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

Hook = Callable[[Any], "Tensor | None"]


class RemovableHandle:
    """What registering a hook returns. `remove()`, or the end of a `with` block, takes it off."""

    def __init__(self, remove: Callable[[], object]) -> None:
        self._remove = remove

    def remove(self) -> None:
        """Take the hook off. A second call does nothing."""
        self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks(dict[object, Hook]):
    """The hooks of one node, which the sweep calls with its whole gradient."""

    def __init__(self, tensor_type: type[Tensor]) -> None:
        self.tensor_type = tensor_type

    def __call__(self, gradient: Any) -> Any:
        escape("a hook fires")  # a program of ops would leave it out
        # A copy, since several nodes may share one gradient and a hook may write to it.
        kind = self.tensor_type
        if isinstance(gradient, Node):
            g = kind._apply(identity, (gradient,), NO_OPTIONS)
        else:
            g = kind._leaf(np.array(gradient))
        with switch("sweeping", False):
            for hook in list(self.values()):
                new = hook(g)
                if new is not None and not isinstance(new, Node):
                    raise TypeError(f"a hook returns a Tensor or None, not a {type(new).__name__}")
                g = g if new is None else g._as_gradient(new)
        return g.copy() if isinstance(gradient, Node) else g.copy()._data


def add_hook(tensor: Tensor, hook: Hook) -> RemovableHandle:
    """Have the sweep call `hook` with the gradient of `tensor`, for as long as its node lives."""
    if not callable(hook):
        raise TypeError(f"a hook is a function of the gradient, got a {type(hook).__name__}")
    escape("a hook is registered")
    # The tensor owns its hooks, so that one which refers to the tensor does not keep it alive.
    serial, key = tensor.serial, object()
    hooks = getattr(tensor, "_grad_hooks", None)
    if hooks is None:
        hooks = tensor._grad_hooks = Hooks(tensor._result_type)
        weakref.finalize(hooks, HOOKS.pop, serial, None)
    hooks[key], HOOKS[serial] = hook, weakref.proxy(hooks)
    return RemovableHandle(partial(_remove, serial, key))


def _remove(serial: int, key: object) -> None:
    hooks = HOOKS.get(serial)
    if isinstance(hooks, Hooks):
        hooks.pop(key, None)
        if not hooks:
            del HOOKS[serial]
