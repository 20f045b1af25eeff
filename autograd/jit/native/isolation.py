"""Running work so that other threads, Ctrl-C and forks never see it half done.

llvmlite takes its lock and hands over the ownership of C++ objects in Python code. An exception
from a signal handler at the wrong moment leaves the lock held, or has an object freed twice. Signal
handlers run only in the main thread, so such work gets a thread of its own.
"""

from __future__ import annotations

import _thread
import atexit
import os
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_lock = threading.RLock()


def isolated(work: Callable[[], T]) -> T:
    """Run `work` to its end, one at a time. A fork or the interpreter's exit waits for it.

    Ctrl-C ends only the caller's wait. `work` must not itself call this function.
    """
    results: list[T] = []
    errors: list[BaseException] = []
    done = threading.Lock()

    def run() -> None:
        try:
            with _lock:
                results.append(work())
        except BaseException as error:
            errors.append(error)
        finally:
            done.release()

    done.acquire()
    _thread.start_new_thread(run, ())  # Thread.start is Python code, which Ctrl-C can break off
    done.acquire()
    if errors:
        raise errors.pop()
    return results.pop()


@atexit.register
def _wait() -> None:
    """LLVM's static destructors would crash a thread that is still compiling."""
    with _lock:
        pass


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )
