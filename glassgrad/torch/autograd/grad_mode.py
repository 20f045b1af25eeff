"""The switches for building graphs. Each is a `with` block or a decorator."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar, overload

from autograd.modes import local, switch

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]

P = ParamSpec("P")
R = TypeVar("R")


def is_grad_enabled() -> bool:
    """Whether ops build a graph here, which they do not under `no_grad`."""
    return local.modes.tracking


@overload
def no_grad() -> switch: ...
@overload
def no_grad(function: Callable[P, R]) -> Callable[P, R]: ...
def no_grad(function: Callable[P, R] | None = None) -> switch | Callable[P, R]:
    """Build no graph in a `with` block, or in a function under `@no_grad()` or `@no_grad`."""
    mode = switch("tracking", False)
    return mode if function is None else mode(function)


@overload
def enable_grad() -> switch: ...
@overload
def enable_grad(function: Callable[P, R]) -> Callable[P, R]: ...
def enable_grad(function: Callable[P, R] | None = None) -> switch | Callable[P, R]:
    """Build a graph in a `with` block or a decorated function, even inside `no_grad`."""
    mode = switch("tracking", True)
    return mode if function is None else mode(function)


@overload
def inference_mode(mode: bool = True) -> switch: ...
@overload
def inference_mode(mode: Callable[P, R]) -> Callable[P, R]: ...
def inference_mode(mode: bool | Callable[P, R] = True) -> switch | Callable[P, R]:
    """`no_grad`; or `enable_grad` if `mode` is False."""
    return no_grad(mode) if callable(mode) else switch("tracking", not mode)


class set_grad_enabled(switch):
    """Build graphs or not, as `mode` says: from now on, or in a `with` block or a function."""

    def __init__(self, mode: bool) -> None:
        super().__init__("tracking", bool(mode))
        # Whether a `with` or a function follows is not known yet. If one does, it undoes this.
        self._before: bool | None = local.modes.tracking
        local.modes.tracking = bool(mode)

    def _undo(self) -> None:
        if self._before is not None:
            local.modes.tracking, self._before = self._before, None

    def __enter__(self) -> None:  # type: ignore[override]
        self._undo()
        super().__enter__()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        self._undo()
        return super().__call__(function)
