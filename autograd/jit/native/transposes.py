"""The kernel for a transposing copy, which shuffles a tile of vectors in registers."""

from __future__ import annotations

import math
from dataclasses import dataclass

from autograd.jit.native.emit import Code, Index, Pointer, Span
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import BufferView, Dtype, Task, coalesce_axes
from autograd.ops.operands import Shape


def transpose_tile(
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
    def describe(task: Task) -> tuple[Transpose, list[BufferView]]:
        views = [*task.views, task.out]
        walked = [x.transposed(task.out.order) for x in views]
        shape, strides = coalesce_axes(walked[0].shape, [x.strides for x in walked])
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

        def matrix(source: Pointer, target: Pointer, span: Span | None) -> None:
            def strip(j: Index, width: int) -> None:
                def tile(i: Index, height: int) -> None:
                    start = source.at(j, lanes).at(i, lanes * gap)
                    end = target.at(j, lanes * target_gap).at(i, lanes)
                    transpose_tile(start, gap, height, width, end, target_gap, lanes)

                code.blocks(rows, lanes, tile)

            code.blocks(columns, lanes, strip, span=span)

        def unit(number: Index) -> None:
            position = code.unravel(number, outer)
            matrix(source.moved(position, self.source), target.moved(position, self.target), None)

        if outer:
            code.loop("%start", "%stop", unit)
        else:
            matrix(source, target, ("%start", "%stop"))
