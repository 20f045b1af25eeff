"""The kernel for matrix products and convolutions: its blocking. `tiles` emits the code.

A tile of the output stays in registers while the terms go by. For each term, one row of b is
loaded as vectors, and multiplied by one entry of a for each row of the tile. Around that, as in
Goto and van de Geijn's "Anatomy of high-performance matrix multiplication":

    for each block of b, which is packed into the second-level cache,
        for each strip of a, as high as a tile,
            for each panel of the block, as wide as a tile: add to that tile of the output
            after the last terms, run the epilogue on the strip of the output
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from autograd.jit.native import loops
from autograd.jit.native.emit import Code, ceil_div
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import Buffer, BufferView, Dtype, Group, coalesce_axes
from autograd.jit.native.tiles import BlockEmitter
from autograd.ops.operands import Shape

_BLOCK_BYTES = 400 << 10  # of b; it shares the second-level cache with what streams through
_DEPTH = 384  # the most terms of a block
_FEW_ROWS = 256  # up to this, a is small enough for a block to be 4 kB deep
_WIDTH = 1024  # the most columns of a block
_CACHED = 1 << 15  # entries of an array that is likely to be in the cache already
_NEAR = 1 << 17  # entries of an array that stays in the second-level cache while b goes by
_WORTH_SHARING = 1 << 20  # products, from which the work is split up for the threads


def _even_size(length: int, most: int) -> int:
    """The size of the fewest parts of at most `most`, if the last is to be much like the others."""
    return ceil_div(length, ceil_div(length, most))


@dataclass(frozen=True)
class Product:
    """out = Σ a · b over the axes (*outer, rows, columns, *summed), and then the `epilogue`.

    The epilogue's axes are (*outer, rows, columns), and its first array is `out`.
    """

    outer: Shape
    rows: int
    columns: int
    summed: Shape
    out: Shape  # the strides of each array along all these axes
    a: Shape
    b: Shape
    dtype: Dtype
    prefetch: tuple[bool, ...]  # for out, a and b: whether it is worth prefetching
    threads: int
    skips_padding: bool  # where `a` is -0.0, there is no term
    epilogue: loops.Loop | None = None
    prefetch_others: tuple[int, ...] = ()  # the epilogue's other arrays that are worth prefetching
    keeps_out: bool = True  # whether `out` is stored; otherwise only the epilogue reads it

    @staticmethod
    def describe(
        group: Group, stored: Collection[Buffer], threads: int
    ) -> tuple[Product, list[BufferView]]:
        task, *rest = group
        views = [task.out, *task.views]
        shape, at = task.out.shape, len(task.out.shape) - task.summed_axes - 1
        body, stores, others = loops.loop_body(rest, stored, [task.result])
        front, before = coalesce_axes(shape[:at], [x.strides[:at] for x in (*views, *others)])
        if not front or before[2][-1]:  # the rows of a tile have to share b
            front, before = (*front, 1), tuple((*x, 0) for x in before)
        summed, after = coalesce_axes(shape[at + 1 :], [x.strides[at + 1 :] for x in views])
        across = [x.strides[at] if shape[at] > 1 else 1 for x in views]
        out, a, b = ((*x, y, *z) for x, y, z in zip(before[:3], across, after, strict=True))
        prefetch = tuple(len(summed) == 1 and x.buffer.size > 2 * _NEAR for x in views)
        sizes = front[:-1], front[-1], shape[at], summed
        product = Product(*sizes, out, a, b, task.dtype, prefetch, threads, task.skips_padding)
        if rest:
            space, dtypes = (*front, shape[at]), tuple(x.dtype for x in others)
            strides = tuple((*s, x.strides[at]) for s, x in zip(before[3:], others, strict=True))
            lanes = math.gcd(loops.lanes_for(rest, space), product.width)
            large = [(i, x) for i, x in enumerate(others[1:]) if x.buffer.size > _CACHED]
            places = {x.place: i for i, x in large if not x.is_broadcast and len(summed) == 1}
            product = replace(
                product,
                epilogue=loops.Loop(space, (), dtypes, strides, body, stores, lanes),
                prefetch_others=tuple(places.values()),
                keeps_out=task.out.buffer in stored or product.passes > 1,
            )
        return product, [*task.views, *others[1:], *[task.out] * product.keeps_out]

    # The tile

    @cached_property
    def lanes(self) -> int:
        return HOST.vector_bytes // self.dtype.itemsize

    @cached_property
    def panel(self) -> int:
        """The columns of a tile."""
        return self.lanes * _even_size(ceil_div(self.columns, self.lanes), HOST.registers // 8)

    @cached_property
    def height(self) -> int:
        """The rows of a tile: as many as have registers, or a few less that divide evenly."""
        vectors = self.panel // self.lanes
        most = min(self.rows, 14, (HOST.registers - vectors - 1) // vectors)
        enough = (
            most if self.products > 16 * _WORTH_SHARING else min(most, ceil_div(8, vectors) + 1)
        )
        even = (n for n in range(most, enough - 1, -1) if self.rows % n == 0)
        return next(even, _even_size(self.rows, most))

    # The block

    @cached_property
    def terms(self) -> int:
        return math.prod(self.summed)

    @cached_property
    def products(self) -> int:
        return math.prod(self.outer) * self.rows * self.columns * self.terms

    @cached_property
    def depth(self) -> int:
        """The terms of a block. Those of a convolution, on several axes, are never split."""
        most = 4096 // self.dtype.itemsize if self.rows <= _FEW_ROWS else _DEPTH
        if len(self.summed) != 1 or self.terms <= most:
            return self.terms
        most = most if self.a[-1] == 1 else most // 2  # each term of a may be on a new page
        return self.lanes * _even_size(ceil_div(self.terms, self.lanes), most // self.lanes)

    @property
    def passes(self) -> int:
        """Into how many blocks the terms are split. Each adds to the output."""
        return ceil_div(self.terms, self.depth)

    @cached_property
    def spans(self) -> tuple[int, int]:
        """The strips and the panels in one unit of work."""
        strips, panels = ceil_div(self.rows, self.height), ceil_div(self.columns, self.panel)
        fitting = min(_WIDTH, _BLOCK_BYTES // (self.depth * self.dtype.itemsize))
        blocks = ceil_div(panels, 1 if self.keeps_a else max(1, fitting // self.panel))
        wanted = (
            ceil_div(self.threads, math.prod(self.outer)) if self.products > _WORTH_SHARING else 1
        )
        # Threads that share out the rows each pack all of b. Otherwise they each read all of a.
        if blocks > 1 or self.columns > self.rows:
            blocks = ceil_div(panels, ceil_div(panels, ceil_div(blocks, wanted) * wanted))
        bands = wanted // math.gcd(wanted, blocks) if blocks < 4 * wanted else 1
        return ceil_div(strips, bands), ceil_div(panels, blocks)

    @property
    def width(self) -> int:
        """The columns of a block."""
        return self.spans[1] * self.panel

    @cached_property
    def grid(self) -> Shape:
        """The independent parts: the outer axes, bands of rows and blocks of columns."""
        bands = ceil_div(self.rows, self.spans[0] * self.height)
        return *self.outer, bands, ceil_div(self.columns, self.width)

    # Packing

    @cached_property
    def keeps_a(self) -> bool:
        """Whether all of a stays in the cache. Then b goes by once, in blocks of one panel."""
        fits = len(self.summed) == 1 and self.rows * self.terms <= _NEAR
        return fits and self.products > _WORTH_SHARING

    @cached_property
    def packs_b(self) -> bool:
        """Whether a block of b is first copied to scratch memory, panel after panel."""
        across, *down = self.b[len(self.outer) + 1 :]
        if len(down) != 1 or across != 1:
            assert across == 1 or len(down) == 1
            return across != 1
        spread = abs(down[0]) > self.panel and self.depth * abs(down[0]) > _CACHED // 4
        return spread and self.rows >= 4 * self.height

    @cached_property
    def packs_a(self) -> bool:
        """Whether a is copied too: down a column, all its terms would want the same cache set."""
        far_apart = len(self.summed) == 1 and self.depth * abs(self.a[-1]) > _CACHED // 4
        return far_apart and not self.keeps_a and self.a[len(self.outer)] == 1

    # As a kernel

    @property
    def units(self) -> int:
        return math.prod(self.grid)

    @property
    def cycles(self) -> float:
        multiplying = self.products / self.columns * ceil_div(self.columns, self.lanes) / 2
        return multiplying + (self.epilogue.cycles if self.epilogue else 0)

    def emit(self, code: Code) -> None:
        others = self.epilogue.dtypes[1:] if self.epilogue else ()
        arrays = code.arguments([self.dtype, self.dtype, *others, *[self.dtype] * self.keeps_out])
        code.loop("%start", "%stop", lambda number: BlockEmitter(self, code, arrays, number).emit())
