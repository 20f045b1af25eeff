"""Fusion: which tasks share one loop, so that what passes between them stays in registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from autograd.jit.native.epilogues import with_epilogues
from autograd.jit.native.ir import REDUCTIONS, Buffer, Group, Task
from autograd.jit.native.rematerialize import rematerialized

MAX_TASKS = 48
MAX_ARRAYS = 12  # beyond this a loop runs out of registers and of hardware prefetch streams
_LARGE = 1 << 15


def fused(tasks: list[Task], results: Collection[Buffer]) -> list[Group]:
    """Group the tasks into kernels, in an order that can be run. Dead tasks are dropped."""
    return with_epilogues(rematerialized(_hoist(_sink(tasks, results)), results), results)


def _sink(tasks: list[Task], results: Collection[Buffer]) -> list[Group]:
    """From the last task to the first, move each into the loop of its first reader."""
    groups: list[Group] = []  # backwards, so the first reader has the highest position
    first_reader: dict[Buffer, int] = {}
    next_move: dict[Buffer, int] = {}  # the readers of a buffer stay ahead of its donation
    for task in reversed(tasks):
        at = first_reader.get(task.out.buffer)
        if at is None and task.out.buffer not in results and not task.has_effect:
            continue
        limit = max((next_move.get(x.buffer, -1) for x in task.views), default=-1)
        if at is not None and at > limit and not task.piece and _can_fuse([task], groups[at]):
            groups[at].insert(0, task)
        else:
            at = len(groups)
            groups.append([task])
        for view in task.views:
            first_reader[view.buffer] = max(at, first_reader.get(view.buffer, 0))
            if task.kind == "move":
                next_move[view.buffer] = at
    return groups[::-1]


def _hoist(groups: list[Group]) -> list[Group]:
    """From the first group to the last, move each into the loop that makes its last input."""
    done: list[Group] = []
    last_writer: dict[Buffer, int] = defaultdict(lambda: -1)
    for group in groups:
        at = max((last_writer[x.buffer] for task in group for x in task.views), default=-1)
        if at >= 0 and not any(task.piece for task in group) and _can_fuse(done[at], group):
            done[at] += group
        else:
            at = len(done)
            done.append(group)
        last_writer.update({task.out.buffer: at for task in group})
    return done


def _can_fuse(first: Group, second: Group) -> bool:
    """Whether one loop can do `first` and then `second` for each entry in turn."""
    both, shape = first + second, first[0].out.shape
    if len(both) > MAX_TASKS or not all(t.is_loop and t.out.shape == shape for t in both):
        return False
    written = {task.out.buffer: task for task in first}
    for view in (x for task in second for x in task.views if x.buffer in written):
        writer = written[view.buffer]
        if view != writer.out or writer.piece or writer.kind in REDUCTIONS:
            return False
    made = {task.out.buffer for task in both}
    if (
        len({x for t in both for x in t.views if x.buffer not in made and any(x.strides)})
        > MAX_ARRAYS
    ):
        return False
    reduced = {tuple(not s for s in t.out.strides) for t in both if t.kind in REDUCTIONS}
    if len(reduced) == 1 and any(t.kind in REDUCTIONS for t in second) and len(first) > 1:
        # A reduction down the slowest axis walks memory in a bad order, and cannot be threaded.
        out = first[-1].out
        return out.size < _LARGE or len(shape) < 2 or not reduced.pop()[out.order[0]]
    return len(reduced) <= 1
