"""The kernel for a fused group of elementwise tasks and the reductions that end them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.jit.native import maths
from autograd.jit.native.emit import BOOL, Code, Index, LoopBody, Pointer, Span, Vector
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import (
    REDUCTIONS,
    Buffer,
    BufferView,
    Dtype,
    Operand,
    Task,
    coalesce_axes,
)
from autograd.ops.operands import Shape

_LONG_FORMULA = 20  # instructions
_LONG_LOOP = 1 << 9  # entries, from which a loop is worth more code
_LONG_SUM = 512  # terms for each lane, beyond which float32 is added up in float64
Instruction = tuple[Any, ...]
Store = tuple[int, int, str | None]


@dataclass(frozen=True)
class Loop:
    """What a loop computes. Equal loops share their machine code.

    Each item of `body` makes a value: ("load", array), ("number", text, dtype), ("to", value,
    dtype) or (function, *values). Each of `stores` is (array, value, reduction or None).
    """

    shape: Shape  # the last axis is the one that the vectors run along
    reduced: tuple[bool, ...]
    dtypes: tuple[Dtype, ...]
    strides: tuple[Shape, ...]
    body: tuple[Instruction, ...]
    stores: tuple[Store, ...]
    lanes: int
    rows: int = 1  # whose instructions are interleaved, if each is a single vector

    @property
    def _kept(self) -> list[int]:
        return [axis for axis, reduced in enumerate(self.reduced) if not reduced]

    @property
    def units(self) -> int:
        """The iterations of the outermost loop that is not reduced, which are independent."""
        return -(-self.shape[self._kept[0]] // self._width(self._kept[0])) if self._kept else 1

    @property
    def cycles(self) -> float:
        """A rough cost."""
        each = sum(maths.COSTS.get(line[0], 1) for line in self.body) / 3 + 2 * len(self.dtypes)
        return math.prod(self.shape) / self.lanes * each

    def _width(self, axis: int) -> int:
        return {1: self.lanes, 2: self.rows}.get(len(self.shape) - axis, 1)

    def emit(self, code: Code) -> None:
        arrays = code.arguments(self.dtypes)
        invariants = self.invariants(code, arrays)
        reductions = [store for store in self.stores if store[2]]
        summed = [axis for axis, reduced in enumerate(self.reduced) if reduced]

        def walk(
            axes: list[int],
            at: list[Pointer],
            count: int,
            inner: LoopBody,
            carried: Sequence[Vector],
            span: Span | None = None,
        ) -> Sequence[Vector] | None:
            if not axes:
                return inner(at, count, *carried)
            axis, width = axes[0], self._width(axes[0])

            def body(i: Index, taken: int, *values: Vector) -> Sequence[Vector] | None:
                moved = [p.at(i, s[axis] * width) for p, s in zip(at, self.strides, strict=True)]
                if axis == len(self.shape) - 1 or width == 1:
                    return walk(axes[1:], moved, taken if width > 1 else count, inner, values)

                def row(n: int) -> None:
                    there = [p.at(n, s[axis]) for p, s in zip(moved, self.strides, strict=True)]
                    walk(axes[1:], there, count, inner, ())

                code.interleave(taken, row)
                return None

            return code.blocks(self.shape[axis], width, body, carried, span)

        def entry(at: list[Pointer], count: int, *totals: Vector) -> list[Vector]:
            values, results = self.entry(code, at, invariants, count), []
            for total, (_, value, reduction) in zip(totals, reductions, strict=True):
                new = maths.COMBINE[str(reduction)](total, values[value].to(total.dtype))
                results.append(
                    code.mask(count, self.lanes).select(new, total) if count < self.lanes else new
                )
            return results

        def kept_entry(at: list[Pointer], count: int) -> None:
            starts = [self._start(code, self.dtypes[array], how) for array, _, how in reductions]
            totals = walk(summed, at, count, entry, starts) or ()
            for total, (array, _, how) in zip(totals, reductions, strict=True):
                if self.reduced[-1]:
                    total, count = _across_lanes(total, maths.COMBINE[str(how)]), 1
                at[array].store(total.to(self.dtypes[array]), count, self.strides[array][-1])

        walk(self._kept, arrays, self.lanes, kept_entry, (), ("%start", "%stop"))

    def invariants(self, code: Code, arrays: Sequence[Pointer]) -> dict[int, Vector]:
        """The values that are the same for all entries."""
        return self._values(code, arrays, {}, None)

    def entry(
        self, code: Code, at: Sequence[Pointer], invariants: dict[int, Vector], count: int
    ) -> dict[int, Vector]:
        """Compute one vector of entries, and store what is not reduced."""
        values = self._values(code, at, invariants, count)
        for array, value, reduction in self.stores:
            if reduction is None:
                at[array].store(values[value], count, self.strides[array][-1])
        return values

    def _values(
        self, code: Code, at: Sequence[Pointer], invariants: dict[int, Vector], count: int | None
    ) -> dict[int, Vector]:
        """The values for one vector of entries; without a `count`, those that never vary."""
        values = dict(invariants)
        for i, (kind, *parts) in enumerate(self.body):
            if i in values:
                continue
            if kind == "number":
                number = float.fromhex(parts[0]) if isinstance(parts[0], str) else parts[0]
                values[i] = code.constant(number, parts[1], self.lanes)
            elif kind == "load":
                if count is not None or not any(self.strides[parts[0]]):
                    values[i] = at[parts[0]].load(self.lanes, count, self.strides[parts[0]][-1])
            elif kind == "to":
                if parts[0] in values:
                    values[i] = values[parts[0]].to(parts[1])
            elif all(part in values for part in parts):
                values[i] = maths.FUNCTIONS[kind](*(values[part] for part in parts))
        return values

    def _start(self, code: Code, dtype: Dtype, reduction: str | None) -> Vector:
        if reduction == "sum":
            terms = math.prod(
                n for n, reduced in zip(self.shape, self.reduced, strict=True) if reduced
            )
            long = dtype.kind == "f" and terms > _LONG_SUM * (self.lanes if self.reduced[-1] else 1)
            return code.constant(0, np.dtype(np.float64) if long else dtype, self.lanes)
        low, high = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
        if dtype.kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return code.constant(low if reduction == "max" else high, dtype, self.lanes)


def _across_lanes(x: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    while x.lanes > 1:
        half = x.lanes // 2
        x = combine(x.shuffle(x, range(half)), x.shuffle(x, range(half, x.lanes)))
    return x


def loop_body(
    group: Sequence[Task], stored: Collection[Buffer], first: Sequence[BufferView] = ()
) -> tuple[tuple[Instruction, ...], tuple[Store, ...], list[BufferView]]:
    """The body, the stores and the arrays of a loop. Only `stored` buffers are written."""
    views = list(first)
    lines: dict[Instruction, int] = {}
    made: dict[BufferView, int] = {}
    stores = []

    def line(*parts: Hashable) -> int:
        return lines.setdefault(parts, len(lines))

    def array(view: BufferView) -> int:
        views.extend([] if view in views else [view])
        return views.index(view)

    def value(x: Operand, dtype: Dtype) -> int:
        if not isinstance(x, BufferView):
            return line("number", x.hex() if isinstance(x, float) else int(x), dtype)
        source = made[x] if x in made else line("load", array(x))
        return source if x.dtype == dtype else line("to", source, dtype)

    for task in group:
        mask = maths.MASK_POSITION.get(task.kind)
        inputs = [value(x, BOOL if i == mask else task.dtype) for i, x in enumerate(task.inputs)]
        reduction = task.kind if task.kind in REDUCTIONS else None
        made[task.out] = inputs[0] if reduction else line(task.kind, *inputs)
        if task.out.buffer in stored:
            stores.append((array(task.out), made[task.out], reduction))
    return tuple(lines), tuple(stores), views


def _unroll_factor(group: Sequence[Task]) -> int:
    """How many vectors to compute at once, to hide the latency of a long formula."""
    kinds = {task.kind for task in group}
    is_long = any(maths.COSTS.get(kind, 1) >= _LONG_FORMULA for kind in kinds)
    return HOST.registers // 8 if is_long and not kinds & maths.BRANCHING else 1


def lanes_for(group: Sequence[Task], shape: Shape) -> int:
    """The entries that a loop over this shape should take at once."""
    arrays = [x for task in group for x in (task.out, *task.views) if any(x.strides)]
    lanes = HOST.vector_bytes // (8 if any(x.dtype.itemsize == 8 for x in arrays) else 4)
    several = lanes * _unroll_factor(group)
    if math.prod(shape) < _LONG_LOOP or shape[-1] <= lanes:
        return lanes
    return min(several, 1 << (shape[-1] - 1).bit_length())


def describe(group: Sequence[Task], stored: Collection[Buffer]) -> tuple[Loop, list[BufferView]]:
    """The loop for a group, and the views to call it with."""
    body, stores, views = loop_body(group, stored)
    # Follow the memory order that most of the arrays have, so that vectors are contiguous.
    whole = [x.order for x in views if not x.is_broadcast] or [x.order for x in views]
    order = max(whole[::-1], key=whole.count)
    marker = next((t.out for t in group if t.kind in REDUCTIONS), views[stores[0][0]])
    walked = [x.transposed(order) for x in (marker, *views)]
    shape, (marks, *strides) = coalesce_axes(walked[0].shape, [x.strides for x in walked])
    reduced = tuple(not step for step in marks)
    if not shape:
        shape, reduced, strides = (1,), (False,), [(0,)] * len(views)

    lanes = lanes_for(group, shape)
    if any(reduced) and not reduced[-1] and len(body) < 8 and lanes * 4 <= HOST.vector_bytes:
        lanes *= 4 if shape[-1] % (4 * lanes) == 0 else 1  # several sums at once, down the rows
    lanes = min(lanes, 1 << (shape[-1] - 1).bit_length())
    dtypes = tuple(x.dtype for x in views)
    short_rows = len(shape) > 1 and shape[-1] <= lanes <= HOST.vector_bytes // 4
    rows = _unroll_factor(group) if short_rows and not any(reduced[:-1]) and shape[-2] >= 16 else 1
    return Loop(shape, reduced, dtypes, tuple(strides), body, stores, lanes, rows), views
