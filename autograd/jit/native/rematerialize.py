"""Rematerialisation: computing again what would be slower to store and load.

The backward pass of a formula such as GELU reads most of the values that its forward pass made.
They all follow from one array, and in a few cycles.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from autograd.jit.native.donation import donors
from autograd.jit.native.ir import REDUCTIONS, Buffer, BufferView, Group, Task
from autograd.jit.native.maths import COSTS

_BEYOND_CACHE = 1 << 16  # entries
_ROUND_TRIP = 24  # instructions that take as long as a vector's way to memory and back


def rematerialized(groups: list[Group], results: Collection[Buffer]) -> list[Group]:
    """The groups, with large loops repeating the cheap work of earlier ones."""
    donated = donors(groups)
    maker = {
        task.out: (at, task)
        for at, group in enumerate(groups)
        for task in group
        if task.is_loop and task.kind not in REDUCTIONS and not task.piece
        if task.out.size >= _BEYOND_CACHE and donated.isdisjoint(x.buffer for x in task.views)
    }
    stored = set(results)  # the buffers that are written to memory in any case
    for group in groups:
        stored |= {x.buffer for t in group for x in t.views if not t.is_loop or x not in maker}
    free = {view: made for view, made in maker.items() if view.buffer not in stored}

    groups = list(groups)
    for at, group in enumerate(groups):
        wanted: dict[int, list[BufferView]] = defaultdict(list)
        for view in _loads(group):
            if view in free and view.size >= _BEYOND_CACHE:
                wanted[free[view][0]].append(view)
        for source, views in wanted.items():
            again = _needed([t for t in groups[source] if t.out in free], {x.buffer for x in views})
            new = {x for x in _loads(again) if not x.is_broadcast} - {*_loads(groups[at])}
            cost = sum(COSTS.get(task.kind, 1) for task in again)
            # A value that is not stored saves a write and a read, and a new operand costs a read.
            if len(new) <= len(views) and cost <= _ROUND_TRIP * (len(views) - len(new) / 2):
                copies = {t.out: t.out.moved(replace(t.out.buffer)) for t in again}
                again = [replace(t.reading(copies), out=copies[t.out]) for t in again]
                groups[at] = again + [task.reading(copies) for task in groups[at]]
            else:
                for view in views:
                    del free[view]

    used = set(results)
    return [group for group in (_needed(g, used) for g in reversed(groups)) if group][::-1]


def _loads(group: Group) -> list[BufferView]:
    made = {task.out for task in group}
    return list(dict.fromkeys(x for task in group for x in task.views if x not in made))


def _needed(group: Group, used: set[Buffer]) -> list[Task]:
    """The tasks that lead to the `used` buffers, to which those that they read are added."""
    kept = []
    for task in reversed(group):
        if task.out.buffer in used or task.has_effect:
            used.update(x.buffer for x in task.views)
            kept.append(task)
    return kept[::-1]
