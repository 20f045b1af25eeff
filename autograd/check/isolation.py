"""Running a check so that the rest of the process does not notice it.

A check calls the user's function hundreds of times, also outside its domain, and changes
parameters and settings to do so. This module silences the warnings of those calls, in this thread
alone, and undoes the changes, even if Ctrl-C arrives while they are being undone.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

import numpy as np

from autograd.support.forks import after_fork

Result = TypeVar("Result")


class UndoLog:
    """A stack of actions, each of which reverses one change.

    Unlike `contextlib.ExitStack`, it drops an action only once that has finished, so one that is
    interrupted runs again. Add each action before making its change, and make it safe to repeat.
    """

    def __init__(self) -> None:
        self._actions: list[Callable[[], object]] = []

    def add(self, action: Callable[..., object], *arguments: object) -> None:
        self._actions.append(partial(action, *arguments))

    def roll_back(self, length: int = 0) -> None:
        """Run the newest actions, until `length` are left."""
        while len(self._actions) > length:
            try:
                self._actions[-1]()
            except Exception:  # it would only fail again, and block those below it
                self._actions.pop()
                raise
            self._actions.pop()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Roll back what a block adds, at its end."""
        length = len(self._actions)
        try:
            yield
        finally:
            self.roll_back(length)


# Checks take turns, because they rewind the global random generators and may share a model.
_lock = threading.RLock()
_undo_log: ContextVar[UndoLog] = ContextVar("undo_log")
_muted = ContextVar("muted", default=False)


@after_fork
def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()  # the thread that held it does not exist in the child


def undo_log() -> UndoLog:
    """The log of the check that is running."""
    return _undo_log.get()


def run_isolated(check: Callable[[], Result]) -> Result:
    """Call `check` with warnings silenced, and roll back its `undo_log()` afterwards."""
    with _lock:
        return copy_context().run(_run, check)  # which discards what is set in context variables


def _run(check: Callable[[], Result]) -> Result:
    log = UndoLog()
    _undo_log.set(log)
    np.seterr(all="ignore")  # NumPy keeps this in a context variable
    try:
        try:
            if not _muted.get():
                log.add(_remove_filter)
            warnings.filterwarnings("ignore", category=_MutedWarning)
            _muted.set(True)
            return check()
        finally:
            log.roll_back()
    finally:
        log.roll_back()  # what is left if the first one was interrupted


@contextmanager
def unmuted() -> Iterator[None]:
    """Let the warnings of a block through."""
    token = _muted.set(False)
    try:
        yield
    finally:
        _muted.reset(token)


class _MatchesWhileMuted(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _muted.get()


class _MutedWarning(Warning, metaclass=_MatchesWhileMuted):
    """A filter's category that matches every warning of a check, and none of another thread.

    `warnings.catch_warnings` would silence all threads.
    """


def _remove_filter() -> None:
    filters = warnings.filters
    assert isinstance(filters, list)
    filters[:] = [entry for entry in filters if entry[2] is not _MutedWarning]
