"""Which line of the user's program is running, so that a report can point at it."""

import linecache
import sys
import warnings
from functools import lru_cache
from types import FrameType, ModuleType
from typing import Any, NamedTuple

LIBRARY = frozenset({"autograd", "nn", "glassgrad"})
_GO_BETWEENS = LIBRARY | {"numpy", "contextlib"}  # a user's line is never in one of these


__all__ = ["GraphWarning"]


class GraphWarning(UserWarning):
    """A derivative is 0 for a reason that is probably a mistake."""


class Site(NamedTuple):
    """A line of a program. As text it is `file:line: code`, with a cell's name in a notebook."""

    file: str
    line: int

    @property
    def code(self) -> str:
        """The line's source, or "" where it is not available."""
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        ipython = sys.modules.get("IPython")  # its files for cells mean nothing to a reader
        shell = ipython and ipython.get_ipython()
        named = shell and getattr(shell.compile, "format_code_name", None)  # since IPython 8.5
        cell = named and named(self.file)
        place = f"{' '.join(cell)}, line {self.line}" if cell else f"{self.file}:{self.line}"
        return f"{place}: {self.code}" if self.code else place


def package_of(x: Any) -> str:
    """The top-level package in which a frame, a function, a class or a module was written."""
    # A decorator lends its wrapper the `__module__` of what it wraps, but not its globals.
    space = x.f_globals if isinstance(x, FrameType) else getattr(x, "__globals__", None)
    if isinstance(space, dict):
        name = space.get("__name__")
    else:
        name = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None)
    return str(name).partition(".")[0]


def is_library(x: Any) -> bool:
    """Whether a frame, a function, a class or a module is this library's, and not the user's."""
    return package_of(x) in LIBRARY


@lru_cache(maxsize=1024)  # a recorder asks for each frame of each op
def _goes_between(module: str | None) -> bool:
    return str(module).partition(".")[0] in _GO_BETWEENS


def _user_frame() -> tuple[FrameType, int]:
    """The user's innermost frame, and how far it is above the caller's."""
    frame, distance = sys._getframe(1), 0
    while frame.f_back is not None and _goes_between(frame.f_globals.get("__name__")):
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def user_line() -> Site:
    """The innermost line on the call stack that belongs neither to this library nor to NumPy."""
    frame, _ = _user_frame()
    return Site(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    warnings.warn(message, kind, stacklevel=_user_frame()[1] + 1)
