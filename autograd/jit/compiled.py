"""`compile`, and the function that it makes."""

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any, overload

from autograd.jit import backends
from autograd.jit.cache import Cache, Report
from autograd.jit.errors import CompileError as CompileError  # where released pickles find it
from autograd.jit.errors import CompileWarning as CompileWarning
from autograd.jit.exclusive import Mutex
from autograd.jit.record.arguments import as_array_result, mapped
from autograd.jit.replay import MISS, Replay, Signal
from autograd.modes import local

__all__ = ["compile"]


class Compiled:
    """A function that replays recordings of itself. See `compile`."""

    def __init__(
        self, function: Callable[..., Any], backend: str, strict: bool, as_numpy: bool = False
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._options = function, (backend, strict, as_numpy)
        self._as_numpy, self._is_new = as_numpy, True
        self._cache = Cache(function, backend, strict, as_numpy)
        self._mutex = Mutex()  # a program has one set of buffers

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        modes, mutex, cache = local.modes, self._mutex, self._cache
        if modes.observer is not None or modes.differentiating or modes is mutex.owner:
            result = self._function(*args, **kwargs)  # whoever is watching needs to see the ops
            return result if modes.differentiating else self._delivered(result)
        with mutex.lock:
            try:
                mutex.owner = modes  # which stands for this thread
                for replay in cache.replays:
                    result = replay.call(args, kwargs)
                    if result is not MISS:
                        break
                else:
                    return self._delivered(cache.on_miss(args, kwargs))
                if type(result) is Signal:
                    result = cache.on_signal(replay, result, args, kwargs)
                elif replay is not cache.latest:
                    cache.prefer(replay)
            finally:
                mutex.owner = None
        return self._delivered(result) if self._as_numpy else result

    def _delivered(self, result: Any) -> Any:
        return mapped(as_array_result, result) if self._as_numpy else result

    def _losses(self, batches: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """See `extend.losses`."""
        rest, modes = deque(batches), local.modes
        if len(rest) > 1 and self._is_new and not (modes.observer or modes.differentiating):
            # The first step sets up the optimiser's state, so a recording of it would be wasted.
            self._is_new = False
            yield self._function(*rest.popleft()).item()
        while rest:
            watched = modes.observer or modes.differentiating
            for replay in () if watched else tuple(self._cache.replays):
                yield from replay.stream(rest, {}) if rest and type(replay) is Replay else ()
            if rest:
                yield self(*rest.popleft()).item()

    def report(self) -> Report:
        """What was fused, what went to BLAS or NumPy, and why calls were recorded or eager."""
        return self._cache.report()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """As a method, give each instance recordings of its own, which end with it."""
        if instance is None or not hasattr(self._function, "__get__"):
            return self
        if not hasattr(instance, "__dict__"):
            return MethodType(self, instance)
        bound = vars(instance).setdefault("__compiled__", _Methods())
        if self not in bound or bound[self]._function.__self__ is not instance:
            bound = vars(instance)["__compiled__"] = _Methods(bound)  # a copy may share the old
            bound[self] = Compiled(MethodType(self._function, instance), *self._options)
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
        return Compiled, (function, *self._options)

    def __repr__(self) -> str:
        return f"<compiled {self._cache.name}>"


class _Methods(dict[Compiled, Any]):
    """The compiled methods of one instance. A copy or a pickle of it starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()


@overload
def compile(
    step: Callable[..., Any], backend: str = ..., strict: bool = ..., *, as_numpy: bool = ...
) -> Compiled: ...
@overload
def compile(
    step: None = None, backend: str = ..., strict: bool = ..., *, as_numpy: bool = ...
) -> Callable[[Callable[..., Any]], Compiled]: ...
def compile(
    step: Callable[..., Any] | None = None,
    backend: str = "auto",
    strict: bool = False,
    *,
    as_numpy: bool = False,
) -> Compiled | Callable[[Callable[..., Any]], Compiled]:
    """Make a function of Tensors fast: a whole training step, or a forward pass under `no_grad`.

    The first calls run eagerly and are recorded, and later ones replay the recording. A step that
    cannot be replayed, such as one that prints or reads a file, stays eager and warns once.

    Args:
        step: the function. Without it, the result is a decorator with the other settings.
        backend: "native" for machine code, which needs llvmlite; "numpy"; or "auto" for the best
            there is.
        strict: whether a step that cannot be replayed raises `CompileError`.
        as_numpy: whether results are arrays and not Tensors, as SciPy's optimisers want them.

    Returns:
        A function that is called like `step`. Its `report()` tells what happened.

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

    Beyond the causes that the manual lists, a step runs eagerly if it:

    - catches an error that an op raised, or sets `np.errstate` to raise. Rule the error out first.
    - can reach what cannot be watched: an iterator, an open file, `sys.modules`, an object that
      cannot be pickled, or over 20,000 objects. Pass in only what it needs.
    - updates a tensor that shares its memory with an argument, or with an array kept from `.data`.
    - tells an array from a Tensor, by `isinstance` or `is`. Convert with `Tensor(X)` without
      asking.

    A call has a dry run only if it has changed nothing but tensors, so no side effect comes twice.
    A debugger stops in it, and other threads should leave the step's state alone meanwhile. A step
    that fails on arrays because it uses a Tensor's methods is undone and given Tensors from then
    on, unless it has had a side effect. The forward function of your own `Op` runs on every replay.

    Parameters, buffers and `.grad` are left as the eager step leaves them, and a snapshot, a kept
    gradient or an older graph stays as it was. A label or an index out of range raises the eager
    error, and leaves the parameters untouched. An eager call gives Tensors for arrays too. Each
    instance has its own recordings of a method. Inside a transform, `gradcheck`, `detect_anomaly`
    or another compiled step, the result is simply the plain function.
    """
    if step is None:
        return functools.partial(compile, backend=backend, strict=strict, as_numpy=as_numpy)
    if not callable(step):
        raise TypeError(f"compile takes a function, got a {type(step).__name__}")
    return Compiled(step, backends.chosen(backend), strict, as_numpy)
