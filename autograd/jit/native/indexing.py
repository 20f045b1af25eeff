"""Indexing with arrays of integers: its lowerings, and the kernel that they share.

An ordinary loop turns the indices into offsets. The kernel then moves one row for each offset,
where a row is what the key leaves of the other axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autograd.jit.native.builder import Builder
from autograd.jit.native.emit import Code, Index, Pointer
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import BufferView, Dtype, Operand, Task, coalesce_axes
from autograd.ops.index import ARRAY, Key
from autograd.ops.operands import Shape

OFFSET = np.dtype(np.int64)


def are_integers(arrays: Sequence[Operand]) -> bool:
    """Whether no index is a mask."""
    return all(isinstance(x, BufferView) and x.dtype.kind in "iu" for x in arrays)


def gather(
    builder: Builder, x: BufferView, key: Key, arrays: Sequence[BufferView], shape: Shape
) -> BufferView:
    """`x[key]`, which has the given shape."""
    table, offsets, at = _located(builder, x, key, arrays)
    rows = BufferView.new((offsets.size, *table.shape[1:]), x.dtype)
    builder.tasks.append(
        Task("gather", rows, (table, builder.reshape(offsets, rows.shape[:1])), x.dtype)
    )
    n = len(offsets.shape)
    order = [*range(n, n + at), *range(n), *range(n + at, len(shape))]
    return builder.reshape(rows, (*offsets.shape, *table.shape[1:])).transposed(order)


def scatter(
    builder: Builder,
    kind: str,
    x: BufferView,
    key: Key,
    arrays: Sequence[BufferView],
    values: Operand,
) -> None:
    """`x[key] = values` for the kind "put"; for "accumulate", `np.add.at(x, key, values)`."""
    table, offsets, at = _located(builder, x, key, arrays)
    n, row = len(offsets.shape), table.shape[1:]
    if not isinstance(values, BufferView):
        values = builder.constant(np.array(values, x.dtype))
    values = builder.cast(values, x.dtype).broadcast((*row[:at], *offsets.shape, *row[at:]))
    order = [*range(at, at + n), *range(at), *range(at + n, len(values.shape))]
    rows = builder.reshape(values.transposed(order), (offsets.size, *row))
    inputs = rows, builder.reshape(offsets, rows.shape[:1]), table
    builder.tasks.append(Task(kind, table, inputs, x.dtype, piece=True))


def _located(
    builder: Builder, x: BufferView, key: Key, arrays: Sequence[BufferView]
) -> tuple[BufferView, BufferView, int]:
    """`x[key]` as rows at offsets.

    Returns the row at offset 0, broadcast once for each offset; the offsets; and the axis of
    `x[key]` at which NumPy puts the axes of the index arrays.
    """
    unnamed = len(x.shape) - sum(part is not None and part is not ... for part in key)
    widths = [unnamed if part is ... else int(type(part) is not int) for part in key]
    axes = [sum(widths[:i]) for i, part in enumerate(key) if part == ARRAY]
    x = x[tuple(slice(None) if part == ARRAY else part for part in key)]
    offsets = _offsets(builder, arrays, [(x.shape[axis], x.strides[axis]) for axis in axes])
    row = x.transposed([axis for axis in range(len(x.shape)) if axis not in axes])
    picking = [i for i, part in enumerate(key) if part == ARRAY or type(part) is int]
    together = picking[-1] - picking[0] < len(picking)
    return row.broadcast((offsets.size, *row.shape)), offsets, axes[0] if together else 0


def _offsets(
    builder: Builder, indices: Sequence[BufferView], axes: list[tuple[int, int]]
) -> BufferView:
    """Σ index · stride, for axes that are given by their lengths and strides."""
    known = [
        entries.astype(OFFSET) % length * stride
        for index, (length, stride) in zip(indices, axes, strict=True)
        if (entries := builder.known(index)) is not None
        and -length <= int(entries.min()) <= int(entries.max()) < length
    ]
    if len(known) == len(indices):  # no loop and no check are needed
        return builder.constant(np.asarray(sum(known)))
    offsets, *more = (
        builder.map("multiply", _checked(builder, index, length), stride)
        for index, (length, stride) in zip(indices, axes, strict=True)
    )
    for other in more:
        offsets = builder.map("add", offsets, other)
    return offsets


def _checked(builder: Builder, index: BufferView, length: int) -> BufferView:
    """`index` with its negative entries wrapped. One out of range stops the program."""
    if (index, length) not in builder.cache:
        i = builder.cast(index, OFFSET)
        i = builder.map(
            "where", builder.predicate("less", i, 0), builder.map("add", i, length), i, dtype=OFFSET
        )
        safe = builder.cache[index, length] = builder.map("clip", i, 0, length - 1)
        builder.check(builder.predicate("not_equal", safe, i))
    return builder.cache[index, length]


@dataclass(frozen=True)
class RowMover:
    """Moves rows between a table, where they lie at given offsets, and an array of them all."""

    kind: str  # "gather", "put" or "accumulate"
    shape: Shape  # the number of rows, and then the axes of one
    table: Shape  # strides
    rows: Shape
    offsets: int
    dtype: Dtype

    @staticmethod
    def describe(task: Task) -> tuple[RowMover, list[BufferView]]:
        source, offsets, *_ = task.views
        table, rows = (source, task.out) if task.kind == "gather" else (task.out, source)
        row, steps = coalesce_axes(rows.shape[1:], [x.strides[1:] for x in (table, rows)])
        row, steps = (row, steps) if row else ((1,), ((0,), (0,)))
        strides = (0, *steps[0]), (rows.strides[0], *steps[1]), offsets.strides[0]
        return RowMover(task.kind, (offsets.size, *row), *strides, task.dtype), [
            table,
            rows,
            offsets,
        ]

    @property
    def units(self) -> int:
        return self.shape[0] if self.kind == "gather" else 1  # two writes may meet in one place

    @property
    def cycles(self) -> float:
        return math.prod(self.shape) / 4 + 4 * self.shape[0]

    def emit(self, code: Code) -> None:
        table, rows, offsets = code.arguments([self.dtype, self.dtype, OFFSET])
        lanes = min(
            HOST.vector_bytes // self.dtype.itemsize, 1 << (self.shape[-1] - 1).bit_length()
        )
        apart, step = self.table[-1], self.rows[-1]

        def move(axis: int, place: Pointer, row: Pointer) -> None:
            def vector(i: Index, count: int) -> None:
                there, here = place.at(i, lanes * apart), row.at(i, lanes * step)
                if self.kind == "gather":
                    here.store(there.load(lanes, count, apart), count, step)
                    return
                new = here.load(lanes, count, step)
                new = new if self.kind == "put" else there.load(lanes, count, apart) + new
                there.store(new, count, apart)

            def deeper(i: Index) -> None:
                move(axis + 1, place.at(i, self.table[axis]), row.at(i, self.rows[axis]))

            if axis == len(self.shape) - 1:
                code.blocks(self.shape[axis], lanes, vector)
            else:
                code.loop(0, self.shape[axis], deeper)

        def one(i: Index) -> None:
            offset = code.emit(f"load i64, ptr {offsets.at(i, self.offsets).name}, align 1")
            move(1, table.at(offset), rows.at(i, self.rows[0]))

        if self.kind == "gather":
            code.loop("%start", "%stop", one)
        else:
            code.loop(0, self.shape[0], one)
