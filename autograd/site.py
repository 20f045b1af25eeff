"""Which line of the user's program is running, so that a report can point at it."""

import linecache
import opcode
import sys
from types import FrameType
from typing import NamedTuple

_LIBRARIES = frozenset({"autograd", "nn", "numpy", "contextlib"})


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
        cell = shell and shell.compile.format_code_name(self.file)
        place = f"{' '.join(cell)}, line {self.line}" if cell else f"{self.file}:{self.line}"
        return f"{place}: {self.code}" if self.code else place


def user_line() -> Site:
    """The innermost line on the call stack that belongs neither to this library nor to NumPy."""
    frame = sys._getframe(1)
    while frame.f_back is not None and _is_library(frame):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)


def is_assigning(frame: FrameType | None) -> bool:
    """Whether `frame` is in the middle of an `a[i] = v`."""
    return frame is not None and frame.f_code.co_code[frame.f_lasti] == opcode.opmap["STORE_SUBSCR"]


def is_discarding(frame: FrameType | None) -> bool:
    """Whether `frame` is in a call that is a whole statement, so that its result is dropped."""
    ahead = frame.f_code.co_code[frame.f_lasti + 2 :: 2] if frame else b""
    return next((x for x in ahead if x != opcode.opmap["CACHE"]), None) == opcode.opmap["POP_TOP"]


def _is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES
