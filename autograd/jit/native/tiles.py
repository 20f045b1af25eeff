"""The kernels that work on a tile of vectors in registers: products and transposing copies."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autograd.jit.native.emit import Code, Dtype, Index, Pointer, Vector
from autograd.jit.native.host import HOST, SCRATCH_BYTES
from autograd.jit.native.views import Task, View, merged
from autograd.ops.operands import Shape

_WORTH_SHARING = 1 << 20  # products, from which the rows are split up for the threads


def _moved(at: Pointer, position: list[Index], strides: Shape) -> Pointer:
    for i, stride in zip(position, strides, strict=False):
        at = at.at(i, stride)
    return at


def _turn_over(
    source: Pointer, gap: int, rows: int, columns: int, target: Pointer, target_gap: int, lanes: int
) -> None:
    """Copy a tile of `rows` by `columns`, each at most `lanes`, so that rows become columns."""
    zero = source.code.constant(0, source.dtype, lanes)
    tile = [source.at(i, gap).load(lanes, columns) if i < rows else zero for i in range(lanes)]
    half = lanes // 2
    low = [lane for i in range(half) for lane in (i, lanes + i)]
    high = [half + lane for lane in low]
    for _ in range(lanes.bit_length() - 1):  # log₂(lanes) perfect shuffles make a transpose
        tile = [tile[i].shuffle(tile[half + i], part) for i in range(half) for part in (low, high)]
    for i in range(columns):
        target.at(i, target_gap).store(tile[i], rows)


@dataclass(frozen=True)
class Transpose:
    """A copy between arrays whose fastest axes differ. Those two axes come last."""

    shape: Shape
    source: Shape
    target: Shape
    dtype: Dtype

    @staticmethod
    def describe(task: Task) -> tuple[Transpose, list[View]]:
        views = [task.inputs[0], task.out]
        walked = [x.transposed(task.out.order) for x in views]
        shape, strides = merged(walked[0].shape, [x.strides for x in walked])
        last = [strides[1].index(1), strides[0].index(1)]
        order = [axis for axis in range(len(shape)) if axis not in last] + last
        shape, source, target = (tuple(x[axis] for axis in order) for x in (shape, *strides))
        return Transpose(shape, source, target, task.dtype), views

    @property
    def lanes(self) -> int:
        return HOST.vector_bytes // self.dtype.itemsize

    @property
    def units(self) -> int:
        return math.prod(self.shape[:-2]) if self.shape[:-2] else -(-self.shape[-1] // self.lanes)

    @property
    def cycles(self) -> float:
        return math.prod(self.shape) / 2

    def emit(self, code: Code) -> None:
        source, target = code.arguments([self.dtype] * 2)
        *outer, rows, columns = self.shape
        lanes, gap, target_gap = self.lanes, self.source[-2], self.target[-1]

        def matrix(source: Pointer, target: Pointer, span: Any) -> None:
            def strip(j: Index, width: int) -> None:
                def tile(i: Index, height: int) -> None:
                    start = source.at(j, lanes).at(i, lanes * gap)
                    end = target.at(j, lanes * target_gap).at(i, lanes)
                    _turn_over(start, gap, height, width, end, target_gap, lanes)

                code.blocks(rows, lanes, tile)

            code.blocks(columns, lanes, strip, span=span)

        def unit(number: Index) -> None:
            position = code.digits(number, outer)
            matrix(
                _moved(source, position, self.source), _moved(target, position, self.target), None
            )

        if outer:
            code.loop("%start", "%stop", unit)
        else:
            matrix(source, target, ("%start", "%stop"))


@dataclass(frozen=True)
class Product:
    """out = Σ a · b over the axes (*outer, rows, columns, *summed), for matmul and convolutions.

    A tile of the output stays in registers while the summed axes go by. For each term, one row of
    b is loaded as vectors, and multiplied by one entry of a for each row of the tile.
    """

    outer: Shape
    rows: int
    columns: int
    summed: Shape
    out: Shape  # the strides of each array along all these axes
    a: Shape
    b: Shape
    dtype: Dtype

    @staticmethod
    def describe(task: Task) -> tuple[Product, list[View]]:
        views = [task.out, *task.inputs]
        shape, at = task.out.shape, len(task.out.shape) - task.summed_axes - 1
        front, before = merged(shape[:at], [x.strides[:at] for x in views])
        if not front or before[2][-1]:  # the rows of a tile have to share b
            front, before = (*front, 1), tuple((*x, 0) for x in before)
        summed, after = merged(shape[at + 1 :], [x.strides[at + 1 :] for x in views])
        across = [x.strides[at] if shape[at] > 1 else 1 for x in views]
        out, a, b = ((*x, y, *z) for x, y, z in zip(before, across, after, strict=True))
        return Product(front[:-1], front[-1], shape[at], summed, out, a, b, task.dtype), views

    @cached_property
    def lanes(self) -> int:
        return HOST.vector_bytes // self.dtype.itemsize

    @cached_property
    def panel(self) -> int:
        """The columns of a tile."""
        vectors = -(-self.columns // self.lanes)
        panels = -(-vectors // (HOST.registers // 8))
        return self.lanes * -(-vectors // panels)

    @cached_property
    def height(self) -> int:
        """The rows of a tile: as many as have registers, or a few less that divide evenly."""
        vectors = self.panel // self.lanes
        most = min(self.rows, 14, (HOST.registers - vectors - 1) // vectors)
        enough = most if self._products > 16 * _WORTH_SHARING else min(most, -(-8 // vectors) + 1)
        tiles = -(-self.rows // most)
        level = -(-self.rows // tiles)  # so that the last tile is not much lower than the others
        return next((n for n in range(most, enough - 1, -1) if self.rows % n == 0), level)

    @cached_property
    def _products(self) -> int:
        return math.prod((*self.outer, self.rows, self.columns, *self.summed))

    @cached_property
    def _grid(self) -> Shape:
        """The independent parts: the outer axes, the panels, and a few bands of rows."""
        panels, tiles = -(-self.columns // self.panel), -(-self.rows // self.height)
        wanted = 2 * HOST.threads if self._products > _WORTH_SHARING and HOST.threads > 1 else 1
        bands = min(tiles, -(-wanted // (panels * math.prod(self.outer))))
        return *self.outer, panels, -(-tiles // -(-tiles // bands))

    @property
    def units(self) -> int:
        return math.prod(self._grid)

    @property
    def cycles(self) -> float:
        return self._products / self.columns * -(-self.columns // self.lanes) / 2

    @cached_property
    def _packs(self) -> bool:
        """Whether each panel of b is first copied to scratch memory, as contiguous rows."""
        across, *down = self.b[len(self.outer) + 1 :]
        if len(down) != 1 or self.summed[0] * self.panel * self.dtype.itemsize > SCRATCH_BYTES:
            assert across == 1
            return False
        far_apart = abs(down[0]) * self.dtype.itemsize >= 1024
        return across != 1 or (far_apart and self.summed[0] >= 64 and self.rows >= 4 * self.height)

    def emit(self, code: Code) -> None:
        arrays = code.arguments([self.dtype] * 3)
        row, column = len(self.outer), len(self.outer) + 1
        tiles = -(-self.rows // self.height)
        band = -(-tiles // self._grid[-1])

        def unit(number: Index) -> None:
            *position, j, part = code.digits(number, self._grid)
            out, a, b = (
                _moved(at, position, strides)
                for at, strides in zip(arrays, (self.out, self.a, self.b), strict=True)
            )
            first = code.emit(f"mul i64 {part}, {band}")
            span = first, code.smaller(code.emit(f"add i64 {first}, {band}"), tiles)

            def panel(j: Index, width: int) -> None:
                rows_of_b, down = b.at(j, self.panel * self.b[column]), self.b[column + 1 :]
                if self._packs:
                    rows_of_b, down = self._packed(code, rows_of_b, width), (self.panel,)

                def tile(i: Index, height: int) -> None:
                    corner = out.at(j, self.panel).at(i, self.height * self.out[row])
                    rows_of_a = a.at(i, self.height * self.a[row])
                    self._tile(code, corner, rows_of_a, rows_of_b, down, height, width)

                code.blocks(self.rows, self.height, tile, span=span if self._grid[-1] > 1 else None)

            code.blocks(self.columns, self.panel, panel, span=(j, code.emit(f"add i64 {j}, 1")))

        code.loop("%start", "%stop", unit)

    def _counts(self, width: int) -> list[int]:
        """The lanes in use in each vector of a row."""
        return [min(self.lanes, width - start) for start in range(0, width, self.lanes)]

    def _packed(self, code: Code, b: Pointer, width: int) -> Pointer:
        scratch, lanes = Pointer(code, "%scratch", self.dtype), self.lanes
        across, down = self.b[-2:]

        def copy_row(k: Index) -> None:
            for j, count in enumerate(self._counts(width)):
                row = b.at(k, down).at(j, lanes).load(lanes, count)
                scratch.at(k, self.panel).at(j, lanes).store(row)

        def turn_strip(j: Index, count: int) -> None:
            def turn(k: Index, terms: int) -> None:
                source = b.at(j, lanes * across).at(k, lanes)
                target = scratch.at(j, lanes).at(k, lanes * self.panel)
                _turn_over(source, across, count, terms, target, self.panel, lanes)

            code.blocks(self.summed[0], lanes, turn)

        if across == 1:
            code.loop(0, self.summed[0], copy_row)
        else:
            code.blocks(width, lanes, turn_strip)
        return scratch

    def _tile(
        self, code: Code, out: Pointer, a: Pointer, b: Pointer, down: Shape, height: int, width: int
    ) -> None:
        row, counts, lanes = len(self.outer), self._counts(width), self.lanes

        def add_terms(axis: int, a: Pointer, b: Pointer, totals: Any) -> list[Vector]:
            if axis < len(self.summed):
                step = self.a[row + 2 + axis]

                def body(k: Index, *totals: Vector) -> list[Vector]:
                    return add_terms(axis + 1, a.at(k, step), b.at(k, down[axis]), totals)

                return code.loop(0, self.summed[axis], body, totals)
            vectors = [b.at(j, lanes).load(lanes, count) for j, count in enumerate(counts)]
            remaining, results = iter(totals), []
            for i in range(height):
                entry = a.at(i, self.a[row]).load(lanes, stride=0)
                results += [entry.times_plus(vector, next(remaining)) for vector in vectors]
            return results

        zeros = [code.constant(0, self.dtype, lanes)] * (height * len(counts))
        for n, total in enumerate(add_terms(0, a, b, zeros)):
            i, j = divmod(n, len(counts))
            out.at(i * self.out[row] + j * lanes).store(total, counts[j])
