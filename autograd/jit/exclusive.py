"""Process-wide things that a call holds for a while, and that a forked child must get back.

Only the forking thread lives on in a child, so nobody there would ever release them.
"""

import gc
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakSet

from autograd.support.forks import after_fork

T = TypeVar("T")
_pausers: set[int] = set()  # the threads that have switched the garbage collector off


class Mutex:
    """Holds a `lock`, which is replaced by a free one in a forked child."""

    def __init__(self) -> None:
        self.reset()
        _mutexes.add(self)

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.owner: object = None  # for the holder to set, if it wants to notice re-entry


_mutexes: WeakSet[Mutex] = WeakSet()


def without_gc(call: Callable[[], T]) -> T:
    """`call()`, with the garbage collector paused.

    Its callbacks and finalisers would pass for the step's code, and it would search a growing
    graph again and again in vain.
    """
    if not gc.isenabled():
        return call()
    thread = threading.get_ident()
    try:
        _pausers.add(thread)
        gc.disable()
        return call()
    finally:
        gc.enable()
        _pausers.discard(thread)


@after_fork
def _release_all() -> None:
    for mutex in _mutexes:
        mutex.reset()
    if _pausers:
        _pausers.clear()
        gc.enable()
