"""The memory plan: where each buffer lives, with room reused once its last reader is done."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from autograd.jit.memory import ALIGNMENT
from autograd.jit.native.views import Buffer, View


def rounded_bytes(buffer: Buffer) -> int:
    """The room that a buffer takes in the arena."""
    return -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT


def place(calls: Sequence[Sequence[View]], start: int) -> int:
    """Give a start to each buffer of these calls that has none; return the end of the arena."""
    last_use = {view.buffer: i for i, views in enumerate(calls) for view in views}
    free: dict[int, list[int]] = defaultdict(list)  # by size; the latest is still in the cache
    room: dict[Buffer, int] = {}
    for i, views in enumerate(calls):
        buffers = [b for b in dict.fromkeys(view.buffer for view in views) if not b.fixed]
        for buffer in (b for b in buffers if b not in room):
            needed = rounded_bytes(buffer)
            sizes = [
                size for size, starts in free.items() if starts and needed <= size <= 4 * needed
            ]
            room[buffer] = min(sizes, default=needed)
            if sizes:
                buffer.start = free[room[buffer]].pop()
            else:
                buffer.start, start = start, start + needed
        for buffer in (b for b in buffers if last_use[b] == i):
            free[room[buffer]].append(buffer.start)
    return start
