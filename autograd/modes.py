"""What is switched on in this thread: tracking, the current scope, the observer, the generator."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

__all__ = ["no_grad", "scope"]


@dataclass(eq=False, slots=True)
class Scope:
    """One entry into a `scope` block, or one call of a module. Nodes made inside point to it."""

    name: str
    parent: Scope | None = None
    owner: Any = None  # the module whose call this is
    folded: bool = False  # drawn as one box unless it is opened


class Observer:
    """The one hook into the engine. Anomaly detection, gradcheck and compile each install one."""

    records = False  # True makes the sweep run the rules on nodes, so that `forward` sees them
    maps = False  # True for vmap, which runs ops and users' rules itself: see transforms/batch.py

    def forward(
        self,
        op: Any,
        inputs: Sequence[Any],
        seen: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        """An op has run on at least one node. `seen` is the raw output, then the raw inputs."""

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        """The rule of `node.op` has given the gradient for `node.inputs[position]`."""

    def summed(self, node: Any, gradient: Any) -> Any:
        """The whole gradient of `node` is added up. Return an equal to keep instead, or None."""

    def returned(self, scope: Scope, result: Any) -> None:
        """A module, or a function with a scope of its own, has given its result."""

    def reads(self, tensor: Any, field: str) -> None:
        """The "data" or "grad" of a Tensor is about to be used, without leaving the engine."""

    def writes(self, tensor: Any, field: str) -> None:
        """The "data", "grad" or "requires_grad" of a Tensor is about to be replaced."""

    def escape(self, how: str, node: Any = None) -> None:
        """Something is happening that ops do not describe, such as `.item()` on `node`."""

    def level_of(self, op: Any, inputs: Sequence[Any]) -> Any:
        """The running `vmap` that must map this op over its examples, or None."""

    def repeats(self, loop: Any) -> Any:
        """Return the results of a `scan`, or None to have it run step by step."""

    def lends(self, tensor: Any) -> Any:
        """Return what `tensor.data` should give in place of the array, or None for the array."""

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        """Return a number that may change from call to call, such as a learning rate."""
        return holder[key]


@dataclass(eq=False, slots=True)
class Modes:
    """The switches of one thread."""

    tracking: bool = True
    differentiating: bool = False  # inside a transform, where cutting the graph is a mistake
    sweeping: bool = False  # the ops that run now are part of a gradient rule
    scope: Scope | None = None
    observer: Observer | None = None
    generator: np.random.Generator | None = None  # None stands for the shared one


class _Local(threading.local):
    def __init__(self) -> None:
        self.modes = Modes()


local = _Local()


class switch:
    """Set one of this thread's modes for the length of a `with` block."""

    __slots__ = ("_before", "_name", "_value")

    def __init__(self, name: str, value: Any) -> None:
        self._name, self._value = name, value

    def __enter__(self) -> None:
        self._before = getattr(local.modes, self._name)
        setattr(local.modes, self._name, self._value)

    def __exit__(self, *exception: object) -> None:
        setattr(local.modes, self._name, self._before)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without building a graph, in a `with` block or a decorated function.

    >>> from autograd import Tensor
    >>> w = Tensor([1.0, 2.0], requires_grad=True)
    >>> with no_grad():
    ...     (w * 2).requires_grad
    False
    """
    with switch("tracking", False):
        yield


@contextmanager
def scope(name: str, *, folded: bool = False) -> Iterator[None]:
    """Group the nodes made in a block or a decorated function; `draw` puts a box around them.

    A `folded` scope is drawn as a single box unless the drawing is asked to open it.
    """
    with switch("scope", Scope(str(name), local.modes.scope, None, folded)):
        yield


class sweeping:
    """The modes in which gradient rules run, for the length of a `with` block."""

    __slots__ = ("_before", "_create_graph")

    def __init__(self, create_graph: bool) -> None:
        self._create_graph = create_graph

    def __enter__(self) -> None:
        modes = local.modes
        self._before = modes.tracking, modes.sweeping, modes.differentiating
        modes.tracking, modes.sweeping = self._create_graph, True
        modes.differentiating |= self._create_graph

    def __exit__(self, *exception: object) -> None:
        modes = local.modes
        modes.tracking, modes.sweeping, modes.differentiating = self._before


def observing(observer: Observer) -> switch:
    """Install `observer` for a `with` block, and tell the one it displaces."""
    escape("another tool watches the ops")
    return switch("observer", observer)


def is_mapping() -> bool:
    """Whether the code runs inside `vmap`."""
    observer = local.modes.observer
    return observer is not None and observer.maps


def escape(how: str, node: Any = None) -> None:
    """Tell the observer, if there is one, of something that ops do not describe."""
    observer = local.modes.observer
    if observer is not None:
        observer.escape(how, node)
