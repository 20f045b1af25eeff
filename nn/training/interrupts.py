"""Ctrl-C, or a notebook's Stop: it ends a lone fit gently, and a loop over fits for good."""

import ast
import linecache
import signal
import sys
import sysconfig
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType

from autograd import extend
from nn.training.history import History

LOOPS = (
    *(ast.For, ast.AsyncFor, ast.While),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)

# Code that has no source (`python -c`, a cell under `%%time`) shows that it is a loop only when it
# comes back. This is such a program, if a fit in it was interrupted, and the line that it was at.
_stopped_at: tuple[weakref.ref[CodeType], int] | None = None


@contextmanager
def presses_of_ctrl_c() -> Iterator[list[int]]:
    """Note the first Ctrl-C in a list, so that the step can finish. A second one acts at once."""
    presses: list[int] = []

    def note(number: int, frame: object) -> None:
        if presses:
            raise KeyboardInterrupt
        presses.append(number)

    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, note)
    try:
        yield presses
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def report_interruption(history: History) -> None:
    """If Ctrl-C cut the run short: warn after a lone fit, and stop a loop over fits."""
    global _stopped_at
    if history.stopped != "interrupted":
        return
    message = f"training was interrupted after {history.epochs} epoch(s)"
    callers = _callers()
    if any(map(_is_looping, callers)):
        raise KeyboardInterrupt(message)
    if callers and not _source(top := callers[-1]) and top.f_code.co_name == "<module>":
        _stopped_at = weakref.ref(top.f_code), top.f_lineno
    extend.warn(f"{message}; the model is usable")


def refuse_next_round() -> None:
    """Before a run: stop a program that has come round again to a fit that was interrupted."""
    global _stopped_at
    if _stopped_at is not None and (code := _stopped_at[0]()) is not None:
        line = _stopped_at[1]
        if any(frame.f_code is code and frame.f_lineno <= line for frame in _callers()):
            _stopped_at = None
            raise KeyboardInterrupt("the fit before this one was interrupted")


def _callers() -> list[FrameType]:
    """The user's frames in this cell or script, and those between them, such as a search's.

    What lies further out, such as a kernel or a test runner, has loops that are not over fits.
    """
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not extend.is_library(frame):
            frames.append(frame)
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back
    while frames and _is_installed(frames[-1].f_code.co_filename):
        frames.pop()
    return frames


def _is_installed(file: str) -> bool:
    homes = tuple(map(sysconfig.get_path, ("stdlib", "scripts")))
    return file.startswith((*homes, "<frozen")) or "-packages" in file


def _source(frame: FrameType) -> str:
    return "".join(linecache.getlines(frame.f_code.co_filename))


def _is_looping(frame: FrameType) -> bool:
    """Whether the line that `frame` is at stands in a loop of its own function."""
    try:
        tree = ast.parse(_source(frame))
    except SyntaxError:  # the file has been edited since
        return False
    looping = False
    for node in ast.walk(tree):  # from the outside in
        if isinstance(node, (*LOOPS, ast.FunctionDef, ast.AsyncFunctionDef)) and (
            node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
        ):
            looping = isinstance(node, LOOPS)
    return looping
