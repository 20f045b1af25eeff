"""Seeing which functions a call really runs, by whatever route, through Python's profile hook."""

from __future__ import annotations

import gc
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

from autograd.core.contract import checked_output
from autograd.support.origins import Origin, origin_of
from autograd.support.site import Site, package_of, user_line

# What happens in these is a side effect, or happens once, and is no concern of a replay.
_ASIDE = {"logging", "warnings", "_py_warnings", "importlib", "_frozen_importlib", "ipykernel"}
_OURS = {"autograd.core", "autograd.ops", "autograd.jit.record"}  # most calls: a quick way out
_WORLD = {"posix", "nt", "io", "_io", "time", "sys"}
_UNSEEDED = "it draws from a generator without a seed; use autograd.rand and its kin"


def _acts(builtin: Any, frame: FrameType) -> bool:
    """Whether a function in C that the user's code calls does input or output."""
    owner = getattr(builtin, "__self__", None)
    home = owner.__name__ if type(owner) is ModuleType else type(owner).__module__
    outward = home in _WORLD or builtin is print or builtin is input
    return outward and origin_of(package_of(frame)) is Origin.USER


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector. Its callbacks and finalisers would pass for the step's code,
    and it would search a growing graph again and again in vain."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def following(
    entered: Callable[[FrameType], None],
    object_to: Callable[[str], None],
    side_effect: Callable[[], None],
) -> Iterator[None]:
    """Call `entered` as each function is about to run for the first time in this block.

    `object_to` is told of whatever makes the call unrepeatable, or hides a part of it.
    `side_effect` is called if something runs that the world outside may notice.
    """
    seen: dict[int, tuple[Any, Any]] = {}
    aside: FrameType | None = None  # nothing counts until this frame returns
    outer: Any = sys.getprofile()
    forward = outer if callable(outer) else None

    def hook(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal aside
        if forward is not None:
            forward(frame, event, argument)
        if aside is not None:
            if frame is aside and event == "return":
                aside = None
        elif event == "call":
            code = frame.f_code
            known = seen.get(id(code))
            if known is not None and known[1] is frame.f_globals:
                return
            # The forward function of a user's op is run anew by each replay.
            if code is checked_output.__code__ or package_of(frame) in _ASIDE:
                aside = frame
                side_effect()
            elif code is Site.__str__.__code__:  # it reads files and asks IPython, for our sake
                aside = frame
            elif code is threading.Thread.start.__code__:
                object_to(f"it starts a thread ({user_line()})")
            elif code is random.Random.seed.__code__:
                if frame.f_locals["a"] is None:
                    object_to(_UNSEEDED)
            else:
                seen[id(code)] = code, frame.f_globals
                entered(frame)
        elif event == "c_call":
            if argument is os.urandom:
                object_to(_UNSEEDED)
            elif frame.f_globals.get("__package__") not in _OURS and _acts(argument, frame):
                side_effect()

    with uncollected():
        sys.setprofile(hook)
        try:
            yield
        finally:
            undisturbed = sys.getprofile() is hook and bool(seen)  # leaving the block is a call too
            sys.setprofile(forward)
            if outer is not forward and hasattr(outer, "enable"):  # cProfile, up to Python 3.11
                outer.enable()
    if not undisturbed:
        object_to("a debugger or a profiler hides what it runs")
