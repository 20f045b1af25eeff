"""Seeing what a call really runs, through Python's profile hook, and which of it is a side effect.

The standard library is the only way out of a Python process, so it is listed by what is known to
be harmless, and any other call into it counts.
"""

from __future__ import annotations

import io
import logging
import os
import random
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from autograd.core.checks import checked_output
from autograd.jit.errors import Reason, Refusal
from autograd.jit.exclusive import without_gc
from autograd.modes import switch
from autograd.support.origins import Origin
from autograd.support.site import Site, package_of

if TYPE_CHECKING:
    from autograd.jit.guards.watch import Watch

T = TypeVar("T")
# Calls are not followed into these: imports happen once, and the rest reports on the step.
_SKIPPED_PACKAGES = {"importlib", "_frozen_importlib", "linecache", "warnings", "_py_warnings"}
# Each replay runs the forward function of a user's op anew, so that needs no guards.
_SKIPPED_CODE = {checked_output.__code__, Site.__str__.__code__}
_UNSEEDED = Refusal(Reason.DRAWS, ("a generator without a seed",))


# These modules work only on their arguments, which are guarded. A leading "_" is ignored.
_PURE = frozenset(
    """abc argparse array ast base64 binascii bisect builtins calendar cmath codecs collections
    collections_abc contextlib copy copyreg dataclasses datetime dis enum fractions functools
    hashlib heapq inspect itertools json keyword math numbers opcode operator pickle pprint random
    re reprlib sre statistics string struct textwrap types typing unicodedata weakref weakrefset
    zlib""".split()  # noqa: SIM905
)
# Packages use these for their own bookkeeping. In the user's code they are side effects.
_BOOKKEEPING = frozenset({"contextvars", "gc", "imp", "sys", "thread", "threading", "warnings"})
_FILES = frozenset({"io", "nt", "posix"})
_HARMLESS_NAMES = frozenset({"fspath", "getpid", "getvalue", "RLock"})
# Exceptions in modules that are otherwise pure: the console, files and the clock.
_CLOCK = {"now", "today", "utcnow"}
_IMPURE_NAMES = {"print", "input", "breakpoint", "open", "fromfile", "tofile", *_CLOCK}
_NUMPY_SETTINGS = frozenset({"geterr", "seterr", "get_printoptions", "set_printoptions"})


def module_of(builtin: BuiltinFunctionType) -> str:
    """The top-level module that a function or a method in C belongs to."""
    owner = builtin.__self__
    if isinstance(owner, io.IOBase) and not isinstance(owner, switch):  # as from `no_grad()`
        return "io"
    kind = owner if isinstance(owner, type) else type(owner)
    name = owner.__name__ if isinstance(owner, ModuleType) else kind.__module__
    return str(name).partition(".")[0]


def is_effect(module: str, function: str, caller: Origin) -> bool:
    """Whether a replay could not leave out a call of `module.function` from such code."""
    if module not in sys.stdlib_module_names and module != "numpy":
        return False  # its own calls are seen in their turn
    module = module.lstrip("_")
    if function in _HARMLESS_NAMES or function in _IMPURE_NAMES:
        return function in _IMPURE_NAMES
    if module == "numpy":
        return caller is Origin.USER and function in _NUMPY_SETTINGS
    if caller is Origin.LIBRARY:
        return module in _FILES
    return module not in _PURE and (caller is Origin.USER or module not in _BOOKKEEPING)


def unseen_effect(words: set[str]) -> str | None:
    """An effect that code with these names and texts may have unseen by the profile hook.

    The hook is not told of calls of classes, of Cython's functions, or from C to C.
    """
    if clocks := words & {"datetime64", "Timestamp", "to_datetime"}:
        return min(clocks) if words & _CLOCK else None
    return "print" if {"map", "print"} <= words else None


def reseeds(x: object, attributes: set[str]) -> bool:
    """Whether code that takes these attributes of `x` may reset a random generator.

    That can leave the generator just as the call found it, and so must be told from the code.
    """
    home = x.__name__ if isinstance(x, ModuleType) else str(type(x).__module__)
    is_generator = home == "random" or home.startswith("numpy.random")
    return is_generator and not attributes.isdisjoint({"seed", "setstate", "set_state"})


def is_compiler(frame: FrameType) -> bool:
    """Whether `frame` runs code of `compile` itself, which is no part of the step."""
    return str(frame.f_globals.get("__name__")).startswith("autograd.jit")


def profiled(call: Callable[[], T], watch: Watch) -> T:
    """`call()`, during which `watch` is told what runs. Another profiler goes on working."""
    seen: dict[int, tuple[CodeType, dict[str, Any], Origin]] = {}
    skipped: FrameType | None = None  # nothing is followed until this frame returns
    outer: Any = sys.getprofile()
    forward = outer if callable(outer) else None

    def check(module: str, function: str, frame: FrameType | None) -> None:
        """`frame` calls a function. Python's own code acts for the nearest caller that is not."""
        direct = frame
        while frame is not None and watch.origin(frame) is Origin.PYTHON:
            frame = frame.f_back
        if frame is None or is_compiler(frame):
            return
        origin = watch.origin(frame)
        is_indirect = origin is Origin.USER and frame is not direct
        if is_effect(module, function, Origin.PYTHON if is_indirect else origin):
            name = function if module == "builtins" else f"{module.lstrip('_')}.{function}"
            site = Site(frame.f_code.co_filename, frame.f_lineno)
            watch.acts(Refusal(Reason.SIDE_EFFECT, (name,), site, origin is not Origin.USER))

    def on_logging(frame: FrameType) -> None:
        if frame.f_code is logging.Logger.isEnabledFor.__code__:
            watch.logs(frame.f_locals["self"], frame.f_locals["level"])
        elif frame.f_code is logging.Logger.handle.__code__:
            assert skipped is not None
            check("logging", skipped.f_code.co_name, skipped.f_back)

    def on_call(frame: FrameType) -> None:
        nonlocal skipped
        code, package, origin = frame.f_code, package_of(frame), watch.origin(frame)
        if code in _SKIPPED_CODE or package in _SKIPPED_PACKAGES or package == "logging":
            skipped = frame
            on_logging(frame)
            return
        if code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
            watch.acts(_UNSEEDED)
        elif origin is Origin.PYTHON:
            name = "environ" if frame.f_globals is vars(os) and "." in code.co_qualname else None
            check(package, name or code.co_name, frame.f_back)
        known = seen.get(id(code))
        if known is None or known[1] is not frame.f_globals:
            seen[id(code)] = code, frame.f_globals, origin
            watch.enter(frame)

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
                watch.acts(_UNSEEDED)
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
            watch.acts(Refusal(Reason.PROFILED, may_be_setup=True))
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
