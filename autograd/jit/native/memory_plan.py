"""The memory plan: where each buffer lives, with room reused once its last reader is done."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import count

from autograd.jit.native.ir import Buffer, BufferView
from autograd.jit.native.memory import ALIGNMENT

WORKSPACE = 1  # the position, among the arrays of a call, of the one for temporary buffers
_Gap = tuple[int, int, int]  # length, age and start


def rounded_bytes(buffer: Buffer) -> int:
    """The room that a buffer takes in memory."""
    return -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT


def place(calls: Sequence[Sequence[BufferView]]) -> int:
    """Give each temporary buffer of these calls a place in the workspace, and return its size."""
    last_use = {view.buffer: i for i, views in enumerate(calls) for view in views}
    heap = _Heap()
    for i, views in enumerate(calls):
        buffers = [b for b in dict.fromkeys(view.buffer for view in views) if not b.fixed]
        for buffer in buffers:
            if buffer.base != WORKSPACE:
                buffer.base, buffer.start = WORKSPACE, heap.allocate(rounded_bytes(buffer))
        for buffer in buffers:
            if last_use[buffer] == i:
                heap.free(buffer.start, buffer.start + rounded_bytes(buffer))
    return heap.size


class _Heap:
    """A best-fit allocator. Of equal gaps it takes the newest, which is still in the cache."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[_Gap] = []  # sorted
        self._starting: dict[int, _Gap] = {}
        self._stopping: dict[int, _Gap] = {}
        self._ages = count(0, -1)

    def allocate(self, length: int) -> int:
        """Where `length` bytes start. If no gap fits, the heap grows."""
        if not length:
            return 0
        best = bisect_left(self._gaps, (length,))
        gap = self._gaps[best] if best < len(self._gaps) else self._stopping.get(self.size)
        start, stop = self._take(gap) if gap else (self.size, self.size)
        self.size = max(self.size, start + length)
        self.free(start + length, stop)
        return start

    def free(self, start: int, stop: int) -> None:
        """Make these bytes a gap, merged with its neighbours."""
        if start >= stop:
            return
        if before := self._stopping.get(start):
            start = self._take(before)[0]
        if after := self._starting.get(stop):
            stop = self._take(after)[1]
        self._starting[start] = self._stopping[stop] = gap = stop - start, next(self._ages), start
        insort(self._gaps, gap)

    def _take(self, gap: _Gap) -> tuple[int, int]:
        length, _, start = gap
        del self._gaps[bisect_left(self._gaps, gap)]
        del self._starting[start], self._stopping[start + length]
        return start, start + length
