"""Hooks on modules: functions that see, and may replace, what goes in and out of a call."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, extend
from autograd.extend import RemovableHandle

Hook = Callable[..., Any]
Gradients = tuple[Tensor | None, ...]


@dataclass(frozen=True, eq=False)
class _Entry:
    when: str
    function: Hook
    with_kwargs: bool


class Hookable:
    """The part of a Module that has hooks. They fire on every call, in the order of registering."""

    _hooks: tuple[_Entry, ...] = ()  # replaced and never changed, so that `compile` notices

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The output. Call the module itself, as in `layer(x)`, which also names its nodes.

        Args:
            *args: whatever the subclass takes.
            **kwargs: whatever the subclass takes.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a forward() method")

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`, and return a handle with `remove()`.

        A result other than None replaces the arguments. With `with_kwargs` it may be `(args,
        kwargs)`.

        Args:
            hook: the function to call.
            prepend: whether it runs before the hooks that are there.
            with_kwargs: whether it also gets the keyword arguments, after `args`.
        """
        return self._register(_Entry("before", hook, with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`, and return a handle with `remove()`.

        A result other than None replaces the output.

        Args:
            hook: the function to call.
            prepend: whether it runs before the hooks that are there.
            with_kwargs: whether it also gets the keyword arguments, after `args`.
        """
        return self._register(_Entry("after", hook, with_kwargs), prepend)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when the sweep gets here, and return a handle.

        A result other than None replaces that tuple.

        Args:
            hook: the function to call.
            prepend: whether it runs before the hooks that are there.
        """
        return self._register(_Entry("entering", hook, False), prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` in the sweep, and return a handle.

        The tuples have a gradient or None for each positional argument and each output. A result
        other than None replaces `grad_input`.

        The hook is skipped in a sweep that starts inside the module, from a tensor that a forward
        hook kept.

        Args:
            hook: the function to call.
            prepend: whether it runs before the hooks that are there.
        """
        return self._register(_Entry("leaving", hook, False), prepend)

    def _register(self, entry: _Entry, prepend: bool) -> RemovableHandle:
        if not callable(entry.function):
            raise TypeError(f"a hook is a function, got a {type(entry.function).__name__}")
        extend.escape("a hook is registered")
        self._hooks = (entry, *self._hooks) if prepend else (*self._hooks, entry)
        return RemovableHandle(partial(self._unregister, entry))

    def _unregister(self, entry: _Entry) -> None:
        self._hooks = tuple(other for other in self._hooks if other is not entry)

    def _hooked(self, /, *args: Any, **kwargs: Any) -> Any:
        """`forward`, with the hooks around it."""
        extend.escape("a hook fires")  # a program of ops would leave it out
        before, after, entering, leaving = (
            [entry for entry in self._hooks if entry.when == when]
            for when in ("before", "after", "entering", "leaving")
        )
        for entry in before:
            new = entry.function(self, args, *[kwargs] * entry.with_kwargs)
            if new is not None and entry.with_kwargs:
                args, kwargs = new
            elif new is not None:
                args = new if isinstance(new, tuple) else (new,)
        backward = _BackwardHooks(self, entering, leaving) if entering or leaving else None
        if backward:
            args = backward.watch_inputs(args)
        output = self.forward(*args, **kwargs)
        for entry in after:
            new = entry.function(self, args, *[kwargs] * entry.with_kwargs, output)
            output = output if new is None else new
        if backward is None:
            return output
        if not isinstance(output, tuple):
            return backward.watch_outputs((output,))[0]
        return getattr(output, "_make", tuple)(backward.watch_outputs(output))


class _BackwardHooks:
    """The backward hooks of one call.

    A sweep may start inside the call, from a tensor that a forward hook has kept, and then there
    is no `grad_output`. So a marker leads from the inputs to the outputs: its gradient is 1 in a
    sweep that came through the outputs, and 0 in any other, for which the hooks are skipped.
    """

    def __init__(self, module: Hookable, entering: list[_Entry], leaving: list[_Entry]) -> None:
        self.module, self.entering, self.leaving = module, entering, leaving
        self.marker: Tensor | None = None
        self.has_inputs, self.input_count = False, 0
        self.grad_output: Gradients = ()

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.input_count = len(args)
        self.has_inputs = bool(self.leaving) and any(map(_is_tracked, args))
        if self.has_inputs:
            args, self.marker = _joined(args, None, self._leave)
        return args

    def watch_outputs(self, outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        marker, self.marker = self.marker, None  # its hook holds this object: leave no cycle
        if not any(map(_is_tracked, outputs)):
            return outputs
        return _joined(outputs, marker, self._enter)[0]

    def _enter(self, grad_output: Gradients, marker: Tensor) -> Gradients:
        for entry in self.entering:
            grad_output = _replaced(grad_output, entry.function(self.module, grad_output))
        self.grad_output = grad_output
        if not self.has_inputs:  # the sweep will never get to them
            self._leave((None,) * self.input_count, None)
        return grad_output

    def _leave(self, grad_input: Gradients, marker: Tensor | None) -> Gradients:
        for entry in self.leaving if marker is None or marker.item() else ():
            new = entry.function(self.module, grad_input, self.grad_output)
            grad_input = _replaced(grad_input, new)
        return grad_input


def _replaced(old: Gradients, new: object) -> Gradients:
    if new is None:
        return old
    if not isinstance(new, tuple | list) or len(new) != len(old):
        raise TypeError(f"this backward hook must return None or a tuple of {len(old)} gradient(s)")
    for was, now in zip(old, new, strict=True):
        if was is not None and getattr(now, "shape", None) != was.shape:
            raise ValueError(f"a backward hook must keep the shape {was.shape} of a gradient")
    return tuple(new)


def _is_tracked(x: object) -> bool:
    return isinstance(x, Tensor) and x.requires_grad


def _joined(
    values: Sequence[Any], marker: Tensor | None, hook: Callable[[Gradients, Tensor], Gradients]
) -> tuple[tuple[Any, ...], Tensor]:
    """`values` and a marker, led through one node, so that `hook` gets all their gradients."""
    tracked = {i: (x.shape, x.dtype) for i, x in enumerate(values) if _is_tracked(x)}
    count, one = len(values), np.ones(1, np.float16)  # the narrowest float widens nothing

    def join(parts: Sequence[Any], last: ArrayLike) -> Tensor:
        return autograd.concatenate([*(parts[i] for i in tracked), last], None)

    def split(joint: Tensor, others: Sequence[Any]) -> tuple[tuple[Any, ...], Tensor]:
        parts, end = list(others), 0
        for i, (shape, dtype) in tracked.items():
            start, end = end, end + math.prod(shape)
            parts[i] = joint[start:end].reshape(shape).astype(dtype).copy()
        return tuple(parts), joint[end:]

    joint = join(values, one if marker is None else marker)
    if joint.requires_grad:  # it is not under no_grad
        joint.register_hook(lambda g: join(hook(*split(g, [None] * count)), one))
    return split(joint, values)
