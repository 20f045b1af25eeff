"""The memory plan: where each buffer lives, with room reused once its last reader is done."""

from __future__ import annotations

from collections.abc import Sequence

from autograd.jit.memory import ALIGNMENT
from autograd.jit.native.views import Buffer, View

WORKSPACE = 1  # its position among the arrays of a call


def rounded_bytes(buffer: Buffer) -> int:
    """The room that a buffer takes in memory."""
    return -(-buffer.size * buffer.dtype.itemsize // ALIGNMENT) * ALIGNMENT


def place(calls: Sequence[Sequence[View]]) -> int:
    """Put each buffer of these calls that has no place in the workspace, and return its size."""
    last_use = {view.buffer: i for i, views in enumerate(calls) for view in views}
    gaps: list[tuple[int, int]] = []  # start and stop; the latest is still in the cache
    end = 0
    for i, views in enumerate(calls):
        buffers = [b for b in dict.fromkeys(view.buffer for view in views) if not b.fixed]
        for buffer in (b for b in buffers if b.base != WORKSPACE):
            needed = rounded_bytes(buffer)
            fitting = [gap for gap in reversed(gaps) if gap[1] - gap[0] >= needed]
            fitting = fitting or [gap for gap in gaps if gap[1] == end]  # which can grow
            start, stop = gap = min(fitting, key=lambda x: x[1] - x[0], default=(end, end))
            gaps = [x for x in gaps if x != gap] + [(start + needed, stop)] * (
                start + needed < stop
            )
            buffer.base, buffer.start, end = WORKSPACE, start, max(end, start + needed)
        for buffer in (b for b in buffers if last_use[b] == i):
            start, stop = buffer.start, buffer.start + rounded_bytes(buffer)
            joined = [(start, stop), *(x for x in gaps if x[0] == stop or x[1] == start)]
            gaps = [x for x in gaps if x not in joined] + [(min(joined)[0], max(joined)[1])]
    return end
