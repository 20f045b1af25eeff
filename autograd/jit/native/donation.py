"""Assignments in place, so that n of them cost n rows and not n copies of the array.

Each version of an array has a buffer of its own, which a "move" task fills from the one before. If
the old version is never read again, it donates its buffer and the move is dropped. The passes that
reorder tasks need not know of that to be right; they only take care not to prolong its life.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autograd.jit.native.ir import Buffer, BufferView, Group

_MIN_ENTRIES = 256  # a smaller array is copied, by a loop that can fuse with its neighbours


def can_donate(x: BufferView) -> bool:
    """Whether `x` is the whole of a temporary buffer that is worth handing on."""
    return x.is_whole and not x.buffer.fixed and x.size >= _MIN_ENTRIES


def donors(groups: Iterable[Group]) -> set[Buffer]:
    """The buffers that a move reads."""
    return {task.views[0].buffer for task, *_ in groups if task.kind == "move"}


def with_donations(groups: list[Group]) -> list[Group]:
    """The groups, in their final order, with each move either dropped or made a plain copy."""
    last_read = {x.buffer: at for at, group in enumerate(groups) for t in group for x in t.views}
    donor_of: dict[Buffer, Buffer] = {}

    def renamed(x: BufferView) -> BufferView:
        return x.moved(donor_of[x.buffer]) if x.buffer in donor_of else x

    done = []
    for at, group in enumerate(groups):
        if (first := group[0]).kind == "move":
            (old,) = first.views
            if last_read[old.buffer] == at and not (old.buffer.fixed or first.out.buffer.fixed):
                donor_of[first.out.buffer] = renamed(old).buffer
                continue
            group = [replace(first, kind="copy")]
        if donor_of:
            group = [
                replace(t.reading({x: renamed(x) for x in t.views}), out=renamed(t.out))
                for t in group
            ]
        done.append(group)
    return done
