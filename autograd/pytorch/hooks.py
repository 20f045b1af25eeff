"""Hooks on tensors: functions that see a gradient, and may replace it."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from autograd.core.backward import HOOKS
from autograd.core.node import Node, raw, require_graph
from autograd.core.tensor import Tensor
from autograd.modes import escape, switch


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


class _Hooks(dict[object, Callable[[Tensor], Any]]):
    """The hooks of one node, which the sweep calls with its whole gradient."""

    def __call__(self, gradient: Any) -> Any:
        escape("a hook fires")  # a program of ops would leave it out
        # A copy, since several nodes may share one gradient and a hook may write to it.
        g = gradient.copy() if isinstance(gradient, Tensor) else Tensor(raw(gradient))
        with switch("sweeping", False):
            for hook in list(self.values()):
                new = hook(g)
                if new is not None and not isinstance(new, Tensor):
                    raise TypeError(f"a hook returns a Tensor or None, not a {type(new).__name__}")
                g = g if new is None else g._as_gradient(new)
        return g.copy() if isinstance(gradient, Node) else g.copy()._data


def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> RemovableHandle:
    """Call `hook(gradient)` whenever this tensor's gradient is complete, and return a handle.

    If the hook returns a tensor, that is the gradient from there on.
    """
    require_graph(self, "register a hook on")
    if not callable(hook):
        raise TypeError(f"a hook is a function of the gradient, got a {type(hook).__name__}")
    escape("a hook is registered")
    if self.serial not in HOOKS:
        HOOKS[self.serial] = _Hooks()
        weakref.finalize(self, HOOKS.pop, self.serial, None)
    hooks, key = HOOKS[self.serial], object()
    assert isinstance(hooks, _Hooks)
    hooks[key] = hook
    return RemovableHandle(partial(_remove, self.serial, key))


def _remove(serial: int, key: object) -> None:
    hooks = HOOKS.get(serial)
    if isinstance(hooks, _Hooks):
        hooks.pop(key, None)
        if not hooks:
            del HOOKS[serial]
