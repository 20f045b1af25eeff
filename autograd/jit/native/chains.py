"""Loop tiling across kernels: a chain of neighbouring kernels runs on one slice at a time.

Attention is a product, the three passes of a softmax, and another product. As a chain, one head
goes through all five before the next one starts, and its scores never leave the cache. Layer norm
becomes one pass in the same way. A part is a slice of the first few axes.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from autograd.jit.native.emit import Code, Index, Pointer
from autograd.jit.native.host import HOST, KERNEL_SCRATCH, SCRATCH_BYTES
from autograd.jit.native.ir import Buffer, BufferView, Group
from autograd.jit.native.kernels import Call, Kernel
from autograd.jit.native.memory_plan import place
from autograd.ops.operands import Shape

_MIN_ENTRIES = 1 << 16  # entries of the array at which a chain starts
_LARGEST_PART = 1 << 16  # entries
_USUAL_PART = 1 << 13
_MAX_ARRAYS = 100
_BYTE = np.dtype(np.uint8)


def _views(group: Group) -> list[BufferView]:
    return [x for task in group for x in (task.out, *task.views)]


@dataclass
class Run:
    """The groups of one call. Several form a chain, whose parts slice the first `axes` axes."""

    groups: list[Group]
    axes: int = 0
    private: set[Buffer] = field(default_factory=set)  # buffers that no other call uses

    def starts(self, disjoint: Collection[Buffer], updates: Collection[Buffer]) -> bool:
        """Choose the axes by the first group, and tell whether that can begin a chain."""
        shape = self.groups[0][0].result.shape
        sizes = [math.prod(shape[axis:]) for axis in range(len(shape) + 1)]
        self.axes = max(1, sum(size > _LARGEST_PART for size in sizes))
        if sizes[0] < _MIN_ENTRIES or self.axes >= len(shape):
            return False
        count = math.prod(self.cut()[0])
        is_even = count % HOST.threads == 0 or count >= 4 * HOST.threads
        is_coarse = sizes[0] // count >= _USUAL_PART // 8
        return is_even and is_coarse and self.takes(self.groups[0], disjoint, updates)

    def takes(
        self, group: Group, disjoint: Collection[Buffer], updates: Collection[Buffer]
    ) -> bool:
        """Whether each part of `group` needs only the same part of what has been written so far.

        `disjoint` has the buffers whose entries are written once, `updates` those that lie over
        an input of the program.
        """
        task, axes = group[0], self.axes
        if task.kind == "dot":  # each part has to have a b of its own, or it would pack it again
            fits = len(task.result.shape) >= axes + 2 and any(task.views[1].strides[:axes])
        elif task.kind == "transpose":
            fits = all(1 not in x.strides[:axes] for x in _views(group))
        else:
            fits = task.is_loop
        front = self.groups[0][0].out.shape[:axes]
        if not fits or task.out.shape[:axes] != front:
            return False
        if any(
            t.out.buffer in updates or t.out.transposed(range(axes)).is_broadcast for t in group
        ):
            return False  # it overwrites an input, or it sums over the parts
        read = {x.buffer for g in self.groups if g is not group for t in g for x in t.views}
        if any(t.out.buffer in read for t in group):
            return False
        written = defaultdict(set)
        for earlier in (t for g in self.groups for t in g):
            written[earlier.out.buffer].add(self._footprint(earlier.out))
        uses = [x for t in group for x in t.views]
        uses += [t.out for t in group if t.out.buffer not in disjoint]
        alike = all(written[x.buffer] <= {self._footprint(x)} for x in uses)
        views = {x for g in (*self.groups, group) for x in _views(g)}
        # The members are described by their first parts, in which x and x[:1] would look the same.
        firsts = {x[(slice(1),) * axes] for x in views}
        return alike and len(firsts) == len(views) <= _MAX_ARRAYS

    def cut(self) -> tuple[Shape, int]:
        """The grid of parts, and how long a part is on the grid's last axis."""
        *outer, length = self.groups[0][0].out.shape[: self.axes]
        largest = max(math.prod(g[0].result.shape[self.axes :]) for g in self.groups)
        each = max(n for n in range(1, max(1, _USUAL_PART // largest) + 1) if length % n == 0)
        return (*outer, length // each), each

    def _footprint(self, x: BufferView) -> Hashable:
        """Equal for views whose parts cover the same memory."""
        rest = sorted((s, n) for s, n in zip(x.strides, x.shape, strict=True) if s)
        return x.offset, x.strides[: self.axes], *rest


def runs(groups: list[Group]) -> list[Run]:
    """Partition the groups into calls. A small one that would break a chain is run after it."""
    users = Counter(buffer for group in groups for buffer in {x.buffer for x in _views(group)})
    covered: Counter[Buffer] = Counter()
    for task in (task for group in groups for task in group):
        covered[task.out.buffer] += task.result.size
    disjoint = {buffer for buffer, entries in covered.items() if entries == buffer.size}

    sharing = Counter(buffer.base for buffer in users)
    updates = {buffer for buffer in covered if buffer.base and sharing[buffer.base] > 1}

    done, waiting = [], groups[::-1]
    while waiting:
        done.append(run := Run([waiting.pop()]))
        if not run.starts(disjoint, updates):
            continue
        later: list[Group] = []
        while waiting:
            group, blocked = waiting[-1], {x.buffer for g in later for x in _views(g)}
            pending = {task.out.buffer for g in later for task in g}
            is_free = pending.isdisjoint(x.buffer for x in _views(group))
            is_free &= blocked.isdisjoint(task.out.buffer for task in group)
            if is_free and run.takes(group, disjoint, updates):
                run.groups.append(waiting.pop())
            elif group[0].is_loop and group[0].out.size < _MIN_ENTRIES and len(later) < 8:
                later.append(waiting.pop())
            else:
                break
        waiting += reversed(later)
        own = Counter(buffer for g in run.groups for buffer in {x.buffer for x in _views(g)})
        pieces = {task.out.buffer for g in run.groups for task in g if task.piece}
        run.private = {b for b, n in own.items() if n == users[b] and not b.fixed} - pieces
    return done


@dataclass(frozen=True)
class Chain:
    """The kernel. For each part, it calls each member on addresses that it works out."""

    grid: Shape
    steps: tuple[Shape, ...]  # for each array, the bytes from one part to the next along each axis
    # A member's arrays are (number, 0), or (None, start) in the thread's scratch memory.
    members: tuple[tuple[Kernel, tuple[tuple[int | None, int], ...]], ...]

    @staticmethod
    def describe(run: Run, stored: set[Buffer], describe: Callable[..., Call]) -> Call:
        """The call for a run, given the function that describes a single group."""
        grid, each = run.cut()
        lengths = *[1] * (run.axes - 1), each
        key = tuple(map(slice, lengths))
        parts = {x: x[key] for group in run.groups for x in _views(group)}

        for private in (run.private, set()):  # the second try, if they do not fit the scratch
            cut = parts | _compacted({x: part for x, part in parts.items() if x.buffer in private})
            origin = {part.buffer: x.buffer for x, part in cut.items()}
            kept = {new for new, old in origin.items() if old in stored}
            groups = [[replace(t.reading(cut), out=cut[t.out]) for t in g] for g in run.groups]
            calls = [describe(group, kept) for group in groups]
            own = [[x for x in views if origin[x.buffer] in private] for _, views in calls]
            if place(own) <= SCRATCH_BYTES - KERNEL_SCRATCH:
                break

        whole = {part: x for x, part in parts.items()}
        arrays = list(dict.fromkeys(x for _, views in calls for x in views if x in whole))
        members = tuple(
            (
                kernel,
                tuple(
                    (arrays.index(x), 0) if x in whole else (None, x.buffer.start) for x in views
                ),
            )
            for kernel, views in calls
            if kernel is not None
        )
        steps = tuple(
            tuple(s * n * x.dtype.itemsize for s, n in zip(whole[x].strides, lengths, strict=False))
            for x in arrays
        )
        return Chain(grid, steps, members), arrays

    @property
    def units(self) -> int:
        return math.prod(self.grid)

    @property
    def cycles(self) -> float:
        return self.units * sum(kernel.cycles for kernel, _ in self.members)

    def emit(self, code: Code) -> None:
        arrays = code.arguments([_BYTE] * len(self.steps))
        table = code.emit(f"alloca ptr, i64 {max(len(places) for _, places in self.members)}")
        scratch = Pointer(code, "%scratch", _BYTE).at(KERNEL_SCRATCH)

        def part(number: Index) -> None:
            position = code.unravel(number, self.grid)
            moved = [x.moved(position, s) for x, s in zip(arrays, self.steps, strict=True)]
            for kernel, places in self.members:
                for i, (array, start) in enumerate(places):
                    address = scratch.at(start) if array is None else moved[array]
                    entry = code.emit(f"getelementptr ptr, ptr {table}, i64 {i}")
                    code.lines.append(f"store ptr {address.name}, ptr {entry}")
                code.run(kernel, table)

        code.loop("%start", "%stop", part)


def _compacted(parts: dict[BufferView, BufferView]) -> dict[BufferView, BufferView]:
    """The same parts, each in a buffer that has room for one part only."""
    buffers: dict[Buffer, Buffer] = {}
    for x, part in parts.items():
        steps, size = {0: 0}, 1
        for stride, n in sorted(zip(part.strides, part.shape, strict=True)):
            if stride:
                steps[stride], size = size, size * n
        buffer = buffers.setdefault(x.buffer, Buffer(size, x.dtype))
        parts[x] = BufferView(buffer, part.shape, tuple(steps[s] for s in part.strides))
    return parts
