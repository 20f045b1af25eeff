"""When a kernel is worth building. That follows from counts of calls, never from a clock.

A kernel rounds differently from NumPy, so a seeded run repeats only if it changes over at the same
call each time. The counts therefore belong to the thread and to its random generator: `seed(n)`
starts them afresh, even though the kernels of an earlier run are still in the cache. So does saving
or loading a checkpoint, after which the unbroken run and the resumed one count alike.
"""

from __future__ import annotations

import importlib.util
import threading
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, TypeVar

from autograd.ops.random import generator

K = TypeVar("K")

LEAST_CALLS = 3  # with one signature: the same formula, settings, shapes, strides and dtypes
LEAST_AGE = 192  # calls of any formula since a signature's first: more than most steps make
RAREST = 512  # a signature must have had one in so many of those calls
PRICE = 1 << 22  # the entries that formulas have to work through to earn one build
DOUBLING = 8  # the price doubles with so many kernels that have not paid off yet
PAID_OFF = 256  # calls
MOST_KERNELS = 256
MOST_SIGNATURES = 4096
MOST_RUNS = 8  # generators of one thread whose counts are kept

_cache: dict[Hashable, Any] = {}  # the kernel for each signature, or None if it can have none


class _Tally:
    __slots__ = ("calls", "first", "is_due", "kernel")

    def __init__(self, first: int) -> None:
        self.first, self.calls, self.is_due = first, 0, False
        self.kernel: Any = None


class _Run:
    """The counts for one thread and one generator."""

    def __init__(self) -> None:
        self.tallies: dict[Hashable, _Tally] = {}
        self.calls = self.credit = self.kernels = self.unpaid = 0

    def kernel(self, signature: Hashable, entries: int, build: Callable[[], K | None]) -> K | None:
        self.calls += 1
        self.credit += entries
        if (tally := self.tallies.get(signature)) is None:
            if len(self.tallies) >= MOST_SIGNATURES or self.kernels >= MOST_KERNELS:
                self.tallies, self.kernels = {}, 0
            tally = self.tallies[signature] = _Tally(self.calls)
        tally.calls += 1
        if tally.is_due:
            self.unpaid -= tally.calls == PAID_OFF
        elif LEAST_AGE <= self.calls - tally.first <= RAREST * tally.calls:
            price = PRICE << (self.unpaid // DOUBLING)
            if tally.calls >= LEAST_CALLS and self.credit >= price:
                tally.kernel, tally.is_due, tally.calls = _cached(signature, build), True, 0
                self.credit -= price
                self.kernels += 1
                self.unpaid += 1
        kernel: K | None = tally.kernel
        return kernel


def _cached(signature: Hashable, build: Callable[[], object]) -> object:
    """Two threads may both build a kernel, which does no harm."""
    if (kernel := _cache.get(signature, build)) is not build:
        return kernel
    kernel = build()
    if len(_cache) >= MOST_KERNELS:
        _cache.clear()
    _cache[signature] = kernel
    return kernel


class _Local(threading.local):
    def __init__(self) -> None:
        self.runs: dict[object, _Run] = {}


_local = _Local()


@cache
def has_llvm() -> bool:
    """Whether llvmlite is installed. Importing it, and the compiler, waits for the first build."""
    return importlib.util.find_spec("llvmlite") is not None


def restart_kernel_counts() -> None:
    """Forget the calls that this thread has made with the current generator."""
    _local.runs.pop(generator(), None)


def _current_run() -> _Run:
    runs, current = _local.runs, generator()
    run = runs.pop(current, None) or _Run()
    runs[current] = run  # the most recently used comes last
    if len(runs) > MOST_RUNS:
        del runs[next(iter(runs))]
    return run


def is_too_early(entries: int) -> bool:
    """Count a call if the run cannot pay for its first kernel yet, and tell whether that is so.

    It spares a small call the time that its signature would take.
    """
    if not has_llvm():
        return True
    run = _current_run()
    if run.kernels or run.credit + entries >= PRICE:
        return False
    run.calls += 1
    run.credit += entries
    return True


def kernel_for(signature: Hashable, entries: int, build: Callable[[], K | None]) -> K | None:
    """Count a call on so many `entries`, and give its kernel if it is time to use one."""
    return _current_run().kernel(signature, entries, build) if has_llvm() else None
