"""Seeing which functions a call really runs, by whatever route, through Python's profile hook."""

from __future__ import annotations

import logging
import os
import random
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, Protocol, TypeVar

from autograd.core.checks import checked_output
from autograd.jit.errors import Reason, Refusal
from autograd.jit.exclusive import without_gc
from autograd.jit.guards.effects import is_compiler, is_effect, module_of
from autograd.support.origins import Origin
from autograd.support.site import Site, package_of

T = TypeVar("T")
# Calls are not followed into these: imports happen once, and the rest reports on the step.
_SKIPPED_PACKAGES = {"importlib", "_frozen_importlib", "linecache", "warnings", "_py_warnings"}
# Each replay runs the forward function of a user's op anew, so that needs no guards.
_SKIPPED_CODE = {checked_output.__code__, Site.__str__.__code__}
_UNSEEDED = Refusal(Reason.DRAWS, ("a generator without a seed",))


class Listener(Protocol):
    """Who is told what a call runs."""

    def origin(self, x: object) -> Origin:
        """Whose code a frame runs."""

    def enter(self, frame: FrameType) -> None:
        """A function is about to run for the first time."""

    def logs(self, logger: logging.Logger, level: int) -> None:
        """A logger is asked whether it would write a message."""

    def acts(self, refusal: Refusal) -> None:
        """Something happens that a replay would leave out."""


def profiled(call: Callable[[], T], listener: Listener) -> T:
    """`call()`, during which `listener` is kept informed. Another profiler goes on working."""
    seen: dict[int, tuple[CodeType, dict[str, Any], Origin]] = {}
    skipped: FrameType | None = None  # nothing is followed until this frame returns
    outer: Any = sys.getprofile()
    forward = outer if callable(outer) else None

    def check(module: str, function: str, frame: FrameType | None) -> None:
        """`frame` calls a function. Python's own code acts for the nearest caller that is not."""
        direct = frame
        while frame is not None and listener.origin(frame) is Origin.PYTHON:
            frame = frame.f_back
        if frame is None or is_compiler(frame):
            return
        origin = listener.origin(frame)
        is_indirect = origin is Origin.USER and frame is not direct
        if is_effect(module, function, Origin.PYTHON if is_indirect else origin):
            name = function if module == "builtins" else f"{module.lstrip('_')}.{function}"
            site = Site(frame.f_code.co_filename, frame.f_lineno)
            listener.acts(Refusal(Reason.SIDE_EFFECT, (name,), site, origin is not Origin.USER))

    def on_logging(frame: FrameType) -> None:
        if frame.f_code is logging.Logger.isEnabledFor.__code__:
            listener.logs(frame.f_locals["self"], frame.f_locals["level"])
        elif frame.f_code is logging.Logger.handle.__code__:
            assert skipped is not None
            check("logging", skipped.f_code.co_name, skipped.f_back)

    def on_call(frame: FrameType) -> None:
        nonlocal skipped
        code, package, origin = frame.f_code, package_of(frame), listener.origin(frame)
        if code in _SKIPPED_CODE or package in _SKIPPED_PACKAGES or package == "logging":
            skipped = frame
            on_logging(frame)
            return
        if code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
            listener.acts(_UNSEEDED)
        elif origin is Origin.PYTHON:
            name = "environ" if frame.f_globals is vars(os) and "." in code.co_qualname else None
            check(package, name or code.co_name, frame.f_back)
        known = seen.get(id(code))
        if known is None or known[1] is not frame.f_globals:
            seen[id(code)] = code, frame.f_globals, origin
            listener.enter(frame)

    def hook(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal skipped
        if forward is not None:
            forward(frame, event, argument)
        if skipped is not None:
            if event == "call":
                on_logging(frame)
            elif frame is skipped and event == "return":
                skipped = None
        elif event == "call":
            known = seen.get(id(frame.f_code))
            if known is None or known[1] is not frame.f_globals or known[2] is Origin.PYTHON:
                on_call(frame)
        elif event == "c_call":
            known = seen.get(id(frame.f_code))
            if argument is os.urandom:
                listener.acts(_UNSEEDED)
            elif argument is open or argument is print or not known or known[2] is not library:
                module, function = module_of(argument), argument.__name__
                if is_effect(module, function, Origin.USER):  # the strictest test, and a quick one
                    check(module, function, frame)

    def run() -> T:
        try:
            sys.setprofile(hook)
            result = call()
            is_undisturbed = sys.getprofile() is hook and bool(seen)
        finally:
            sys.setprofile(forward)
            if outer is not forward and hasattr(outer, "enable"):  # cProfile, up to Python 3.11
                outer.enable()
        if not is_undisturbed:
            listener.acts(Refusal(Reason.PROFILED, may_be_setup=True))
        return result

    library = Origin.LIBRARY
    return without_gc(run)


def unprofiled(call: Callable[[], T]) -> T:
    """`call()`, hidden from `profiled`. It is for the compiler's own work during a step."""
    hook = sys.getprofile()
    if not callable(hook):
        return call()
    try:
        sys.setprofile(None)
        return call()
    finally:
        sys.setprofile(hook)
