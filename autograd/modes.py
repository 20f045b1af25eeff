"""What is switched on in this thread: tracking, the current scope, the observer, the generator."""

from __future__ import annotations

import inspect
import io
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

__all__ = ["no_grad", "scope"]

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Scope:
    """One entry into a `scope` block, or one call of a module. Nodes made inside point to it."""

    name: str
    parent: Scope | None = None
    owner: Any = None  # the module whose call this is
    folded: bool = False  # drawn as one box unless it is opened
    operands: Mapping[str, object] | None = None  # what drawings call the nodes that enter it


class Escape(StrEnum):
    """The escapes that an observer treats specially. Any other is reported as plain text."""

    PRINTING = "printing"
    FORMATTING = "formatting"
    TRUTH = "a truth test"
    INTEGER = "int()"
    VALUE_CHANGED = "a Value is changed"
    GENERATOR = "the generator is used directly"
    OBSERVER = "another tool watches the ops"


class Observer:
    """The one hook into the engine. Anomaly detection, gradcheck and compile each install one."""

    records = False  # True makes the sweep run the rules on nodes, so that `forward` sees them
    reports_cuts = False  # True lets `float()` take a tracked node, which is an error otherwise
    is_speculative = False  # True while code runs only to have its ops recorded, not for its values
    maps = False  # True for vmap, which runs ops and users' rules itself: see transforms/batch.py

    def forward(
        self,
        op: Any,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        """An op has run on at least one node. `saved` is the raw output, then the raw inputs."""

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
        """Return the results of a `scan`, `while_loop` or `cond`, or None to have Python run it."""

    def lends(self, tensor: Any) -> Any:
        """Return what `tensor.data` should give in place of the array, or None for the array."""

    def applies_to_values(self, op: Any, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """Return the result of an op on Values, or None to have the engine compute it."""

    def reads_value(self, value: Any, field: str) -> Any:
        """Return what the "data" or "grad" of a Value should give, or None for its own number."""

    def writes_value(self, value: Any, field: str, number: Any, adds: bool = False) -> bool:
        """Return True to take over setting the "data" or "grad" of a Value, or adding to it."""
        return False

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        """Return a number that may change from call to call, such as a learning rate."""
        return holder[key]


@dataclass(eq=False)
class Modes:
    """The switches of one thread."""

    tracking: bool = True
    differentiating: bool = False  # inside a transform, where cutting the graph is a mistake
    sweeping: bool = False  # the ops that run now are part of a gradient rule
    scope: Scope | None = None
    observer: Observer | None = None
    on_node: Callable[[Any], None] | None = None  # frees unread arrays: see memory/saved.py
    generator: np.random.Generator | None = None  # None stands for the shared one
    flush_subnormals: bool = False  # steps that are compiled now may take subnormal numbers as zero
    multiply: Callable[[Any, Any], Any] | None = None  # may give a matrix product in place of BLAS


class _Local(threading.local):
    def __init__(self) -> None:
        self.modes = Modes()


local = _Local()


class switch(io.IOBase):
    """Set one of this thread's modes in a `with` block, or in each call of a decorated function.

    Ctrl-C can strike as any Python function is entered, so an `__exit__` written in Python might
    never restore the mode. That of `IOBase` is in C, and calls `close`, which is in C here too.
    """

    closed = True  # or IOBase would call `close` again when this object is freed

    def __init__(self, name: str, value: object) -> None:
        self._changes = {name: value}

    def _new_modes(self) -> Mapping[str, object]:
        return self._changes

    def __enter__(self) -> None:  # type: ignore[override]
        modes, changes = vars(local.modes), self._new_modes()
        vars(self)["close"] = partial(modes.update, {name: modes[name] for name in changes})
        modes |= changes  # no call comes after this, and so no interrupt

    def _copy(self) -> switch:
        """The same switch for another `with` block, which may be nested or in another thread."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                f"cannot decorate the async function {function.__name__}, since modes belong to "
                "the thread, which other tasks share. Use a `with` block between two awaits."
            )

        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            with self._copy():
                return function(*args, **kwargs)

        def generator(*args: P.args, **kwargs: P.kwargs) -> Generator[object, object, object]:
            """Switch whenever the generator runs, and switch back at each `yield`."""
            body = cast("Generator[object, Any, object]", function(*args, **kwargs))
            resume: Callable[[], object] = body.__next__
            while True:
                try:
                    with self._copy():
                        item = resume()
                except StopIteration as end:
                    return end.value
                try:
                    resume = partial(body.send, (yield item))
                except BaseException as error:
                    resume = partial(body.throw, error)

        wrapper = generator if inspect.isgeneratorfunction(function) else call
        return cast("Callable[P, T]", wraps(function)(wrapper))


def no_grad() -> switch:
    """Compute without building a graph, in a `with` block or a decorated function or generator.

    >>> from autograd import Tensor
    >>> w = Tensor([1.0, 2.0], requires_grad=True)
    >>> with no_grad():
    ...     (w * 2).requires_grad
    False
    """
    return switch("tracking", False)


class _NewScope(switch):
    def __init__(self, name: str, folded: bool) -> None:
        self._name, self._folded = name, folded

    def _new_modes(self) -> Mapping[str, object]:
        return {"scope": Scope(self._name, local.modes.scope, None, self._folded)}


def scope(name: str, *, folded: bool = False) -> switch:
    """Group the nodes made in a block or a decorated function; `draw` puts a box around them.

    A `folded` scope is drawn as a single box unless the drawing is asked to open it.

    Args:
        name: the title of the box.
        folded: whether it is drawn closed.
    """
    return _NewScope(str(name), folded)


class sweeping(switch):
    """The modes in which gradient rules run."""

    def __init__(self, create_graph: bool) -> None:
        self._changes = {"tracking": create_graph, "sweeping": True}
        if create_graph:
            self._changes["differentiating"] = True


def observing(observer: Observer) -> switch:
    """Install `observer` for a `with` block, and tell the one it displaces."""
    escape(Escape.OBSERVER)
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
