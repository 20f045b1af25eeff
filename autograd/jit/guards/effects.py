"""Which calls have a side effect, or read something that no guard can follow.

The standard library is the only way out of a Python process, so it is listed by what is known to
be harmless, and any other call into it counts.
"""

from __future__ import annotations

import io
import sys
from types import BuiltinFunctionType, FrameType, ModuleType

from autograd.modes import switch
from autograd.support.origins import Origin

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
_IMPURE_NAMES = frozenset(
    {"print", "input", "breakpoint", "open", "fromfile", "tofile", "now", "today", "utcnow"}
)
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
        return min(clocks) if words & {"now", "today", "utcnow"} else None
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
