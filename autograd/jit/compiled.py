"""`compile`: when to record a call, when to replay one, and when to stay eager."""

from __future__ import annotations

import functools
import importlib.util
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from autograd.jit.arguments import Arguments
from autograd.jit.guards import Names
from autograd.jit.program import simplified
from autograd.jit.recording import Recording
from autograd.jit.replay import FAILED, MISS, Replay, replay_natively, replay_on_numpy
from autograd.modes import local

__all__ = ["CompileError", "CompileWarning", "compile"]

MOST_RECORDINGS = 8
MOST_UNSETTLED = 2  # calls in a row that may set up Python state, such as an optimiser's


class CompileError(RuntimeError):
    """A step with `strict=True` could not be compiled. The call itself has run, eagerly."""


class CompileWarning(UserWarning):
    """A step runs eagerly: its results are right, but it is no faster."""


class Report(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Compiled:
    """A function that replays recordings of itself. See `compile`."""

    def __init__(self, function: Callable[..., Any], backend: str, strict: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._backend, self._strict = function, backend, strict
        self._name = getattr(function, "__name__", type(function).__name__)
        self._replays: list[Replay] = []
        self._functions: list[Callable[[Any, Any], Any]] = []  # one for each replay
        self._known: list[Recording] = []  # built, refused, or waiting for a second call to agree
        self._built: dict[Recording, str] = {}
        self._unsettled = 0
        self._notes: Counter[str] = Counter()
        self._warned = False
        self._lock = threading.Lock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        modes = local.modes
        if modes.observer is not None or modes.differentiating:
            return self._function(*args, **kwargs)  # whoever is watching needs to see the ops
        # A program has one set of buffers. The time limit frees a step that waits for a thread.
        if not (self._lock.acquire(False) or self._lock.acquire(timeout=1)):
            return self._once("another thread was running the step", args, kwargs)
        try:
            for function in self._functions:
                result = function(args, kwargs)
                if result is FAILED:
                    return self._once("an op raised, or gave another shape", args, kwargs)
                if result is not MISS:
                    self._unsettled = 0
                    return result
            return self._learn(args, kwargs)
        finally:
            self._lock.release()

    def _losses(self, batches: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """See `extend.losses`."""
        rest, modes = deque(batches), local.modes
        while rest:
            for replay in self._replays if not (modes.observer or modes.differentiating) else ():
                yield from replay.stream(rest, {}) if rest else ()
            if rest:
                yield self(*rest.popleft()).item()

    def _once(self, reason: str, args: Any, kwargs: Any) -> Any:
        """Run this one call eagerly, so that it raises whatever the plain function raises."""
        self._notes[f"ran eagerly: {reason}"] += 1
        return Recording(self._function, args, kwargs).returned

    def _learn(self, args: Any, kwargs: Any) -> Any:
        """Run a call that no replay fits."""
        first, change = None, None
        for known in self._known:
            change = known.first_broken(args, kwargs)
            if change is None:
                first = known
                break
        if first in self._built:
            return self._once("a setting is not a number", args, kwargs)
        refusal = first.refusal if first else None
        if first is None and len(self._known) >= MOST_RECORDINGS:
            refusal = f"it has been recorded {MOST_RECORDINGS} times, and now {change}"
        if refusal:
            arguments = Arguments(args, kwargs, Names())
            try:
                returned = self._function(*arguments.args, **arguments.kwargs)
            finally:
                arguments.write_back()
            self._refuse(refusal)
            return returned

        recording = Recording(self._function, args, kwargs)
        returned, recording.returned = recording.returned, None
        self._unsettled = self._unsettled + 1 if recording.unsettled else 0
        if self._unsettled > MOST_UNSETTLED:
            recording.refuse(f"each call changes Python state ({recording.unsettled})")
        if first is not None:
            self._known.remove(first)
            if not recording.unsettled:
                recording.refuse(recording.disagreement(first))
        elif change:
            self._notes[f"recorded again: {change}"] += 1

        if recording.refusal:
            self._known.append(recording)
            self._refuse(recording.refusal)
        elif not recording.unsettled:
            if first is not None:
                self._build(recording)
            self._known.append(recording)
        return returned

    def _refuse(self, reason: str) -> None:
        self._notes[f"ran eagerly: {reason}"] += 1
        if self._strict:
            raise CompileError(f"{self._name} cannot be compiled: {reason}")
        if not self._warned:
            self._warned = True
            warnings.warn(f"{self._name} runs eagerly: {reason}", CompileWarning, stacklevel=4)

    def _build(self, recording: Recording) -> None:
        start = time.perf_counter()
        program = simplified(recording.program)
        if self._backend == "native":
            # llvmlite takes longer to import than the rest of the library.
            from autograd.jit.native.machine import Machine

            machine = Machine(program, recording.cells)
            self._replays.append(replay_natively(recording, machine))
            lines = machine.description
        else:
            self._replays.append(replay_on_numpy(recording, program))
            lines = [f"{len(program.steps)} calls to NumPy"]
        self._functions.append(self._replays[-1].function())
        shapes = ", ".join(str(x.shape) for x in recording.sources if not x.weak)
        self._built[recording] = "\n  ".join(
            [
                f"program {len(self._built) + 1}{shapes and ' for '}{shapes}: "
                f"{len(recording.program.steps)} ops recorded, {len(program.steps)} kept, "
                f"built in {time.perf_counter() - start:.2f} s",
                *lines,
            ]
        )

    def report(self) -> Report:
        """What was fused, what went to BLAS or NumPy, and why calls were recorded or eager."""
        lines = [f"{self._name}, {self._backend} back end", *self._built.values()]
        if not self._built:
            lines.append("nothing is built: that takes two calls whose recordings agree")
        lines += [f"{n} call{'s' * (n > 1)} {note}" for note, n in self._notes.items()]
        return Report("\n".join(lines))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """As a method, give each instance recordings of its own, which end with it."""
        if instance is None or not hasattr(self._function, "__get__"):
            return self
        if not hasattr(instance, "__dict__"):
            return MethodType(self, instance)
        bound = vars(instance).setdefault("__compiled__", _Methods())
        if self not in bound or bound[self]._function.__self__ is not instance:
            bound = vars(instance)["__compiled__"] = _Methods(bound)  # a copy may share the old
            bound[self] = Compiled(
                MethodType(self._function, instance), self._backend, self._strict
            )
        return bound[self]

    def __reduce__(self) -> tuple[Any, ...]:
        function = self._function
        if isinstance(function, FunctionType):
            # Pickle finds a function by its name, which under `@compile` leads to this wrapper.
            found: Any = sys.modules.get(function.__module__)
            for name in function.__qualname__.split("."):
                found = getattr(found, name, None)
            if found is self:
                function.__qualname__ += ".__wrapped__"
        return Compiled, (function, self._backend, self._strict)

    def __repr__(self) -> str:
        return f"<compiled {self._name}>"


class _Methods(dict[Compiled, Any]):
    """The compiled methods of one instance. A copy or a pickle of it starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()


def compile(
    step: Callable[..., Any] | None = None, backend: str = "auto", strict: bool = False
) -> Any:
    """Make a function of Tensors fast: a whole training step, or a forward pass under `no_grad`.

    The first calls run eagerly and are recorded. Later ones replay the recording, as native code
    (`backend="native"`, which needs llvmlite) or on NumPy (`"numpy"`); `"auto"` takes the best
    there is. A step that cannot be replayed runs eagerly and warns once with the reason, or
    raises if `strict`. `step.report()` tells what happened.

    >>> from autograd import Tensor, no_grad
    >>> w = Tensor([0.0], requires_grad=True)
    >>> @compile
    ... def step(target):
    ...     w.grad = None
    ...     ((w - target) ** 2).sum().backward()
    ...     with no_grad():
    ...         w[...] = w - 0.25 * w.grad
    >>> for _ in range(30):
    ...     step(3.0)
    >>> round(w.item(), 6)
    3.0
    """
    if step is None:
        return functools.partial(compile, backend=backend, strict=strict)
    if not callable(step):
        raise TypeError(f"compile takes a function, got a {type(step).__name__}")
    if backend not in ("auto", "numpy", "native"):
        raise ValueError(f"backend must be 'auto', 'numpy' or 'native', got {backend!r}")
    has_llvm = importlib.util.find_spec("llvmlite") is not None
    if backend == "native" and not has_llvm:
        raise ImportError("the native back end needs llvmlite: pip install llvmlite")
    if backend == "auto":
        backend = "native" if has_llvm else "numpy"
    return Compiled(step, backend, strict)
