"""Epilogue fusion: an elementwise loop runs inside the matrix product that feeds it.

It is applied to each strip of rows as soon as that is finished, while it is still in the cache.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from autograd.jit.native.donation import donors
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import REDUCTIONS, Buffer, BufferView, Group, Task

_MIN_ENTRIES = 1 << 13  # entries; a smaller result is still in the cache for the next loop


def with_epilogues(groups: list[Group], results: Collection[Buffer]) -> list[Group]:
    """The groups, with the first reader of each product joined to it where that is possible."""
    order = _Schedule(groups, results)
    for at, (dot, *_) in enumerate(groups):
        readers = order.readers[dot.out.buffer]
        if dot.kind == "dot" and readers and dot.out.buffer.size >= _MIN_ENTRIES:
            reader = min(readers, key=order.position.__getitem__)
            if epilogue := _in_terms_of(dot.result, order.groups[reader]):
                order.join(at, reader, epilogue)
    return [order.groups[i] for i in sorted(order.groups, key=order.position.__getitem__)]


def _in_terms_of(result: BufferView, group: Group) -> Group | None:
    """The tasks of a loop that reads each entry of `result` once, over the axes of `result`."""
    read, *others = {x for task in group for x in task.views if x.buffer is result.buffer}
    columns, lanes = result.shape[-1], HOST.vector_bytes // 4
    if others or read.size != result.size or not read.is_contiguous(read.order):
        return None
    if any(not task.is_loop or task.kind in REDUCTIONS for task in group):
        return None
    if any(task.kind == "sqrt" for task in group):  # Adam's update is faster as a loop of its own
        return None
    if columns < 2 * lanes and columns % lanes:  # too many lanes would be idle
        return None
    turned: dict[BufferView, BufferView] = {}
    for view in {x for task in group for x in (task.out, *task.views)}:
        flat = view.transposed(read.order).reshaped(result.transposed(result.order).shape)
        if flat is None:
            return None
        turned[view] = flat.transposed(np.argsort(result.order).tolist())
    if any(x.strides[-1] not in (0, 1) for x in turned.values()):
        return None
    return [replace(task.reading(turned), out=turned[task.out]) for task in group]


class _Schedule:
    """Numbered groups, which run in the order of their positions. A group can be moved."""

    def __init__(self, groups: list[Group], results: Collection[Buffer]) -> None:
        self.groups, self.results = dict(enumerate(groups)), results
        self.donors = donors(groups)
        self.position = {i: (i, i) for i in self.groups}
        self.stops = [i for i, (task, *_) in enumerate(groups) if task.kind in ("check", "numpy")]
        self.readers: dict[Buffer, set[int]] = defaultdict(set)
        self.writers: dict[Buffer, set[int]] = defaultdict(set)
        for i, group in self.groups.items():
            for task in group:
                self.writers[task.out.buffer].add(i)
                for x in task.views:
                    self.readers[x.buffer].add(i)

    def join(self, dot: int, loop: int, epilogue: Group) -> None:
        """Make one group of the two, if one of them can move to the other."""
        if (scalars := self._between(dot, loop)) is not None:
            for i in scalars:
                self.position[i] = dot - 1, self.position[i][1]
            self.position[loop] = self.position[dot]
        elif not any(task.piece for task in epilogue):
            return  # the product could wait, but its operands would have to be kept that long
        elif any(x.buffer in self.donors for x in self.groups[dot][0].views):
            return
        (task,) = self.groups.pop(dot)
        self.groups[loop], self.position[dot] = [task, *epilogue], self.position[loop]

    def _between(self, dot: int, loop: int) -> list[int] | None:
        """The groups that must come along if `loop` moves up to `dot`; None if it cannot move."""

        def passed(numbers: Collection[int]) -> set[int]:
            return {
                i for i in numbers if self.position[dot] < self.position[i] < self.position[loop]
            }

        tasks: list[Task] = self.groups[loop]
        if any(passed(self.writers[task.out.buffer]) for task in tasks):
            return None
        if any(task.out.buffer in self.results for task in tasks):
            # An update is written over the old data only after their last use, and the last check.
            old = [x.buffer for task in tasks for x in task.views if x.buffer.base]
            if passed(self.stops) or any(passed(self.readers[buffer]) for buffer in old):
                return None
        needed = [loop]
        for i in needed:  # the list grows as it is read
            earlier = {j for t in self.groups[i] for x in t.views for j in self.writers[x.buffer]}
            for j in passed(earlier) - {*needed}:
                task = self.groups[j][0] if j in self.groups else None
                if not task or not task.is_loop or task.piece or task.out.shape:
                    return None
                needed.append(j)
        return needed[1:]
