"""Emits the loops of a matrix product, whose blocking `products.Product` has chosen.

While a tile is computed, what comes next is prefetched, which hides the latency of memory.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

from autograd.jit.native.emit import Code, Index, Pointer, Span, Vector, ceil_div
from autograd.jit.native.memory import ALIGNMENT
from autograd.jit.native.transposes import transpose_tile
from autograd.ops.operands import Shape

if TYPE_CHECKING:
    from autograd.jit.native.products import Product

_BURST = 8  # terms between two turns of prefetching
_BUNDLE = 8  # strips of a that are packed at once
_UNROLLED = 1 << 25  # products, from which a burst is worth unrolling
_NEAR = 1 << 12  # entries of a block that stays in the first-level cache
Prefetch = Callable[[Index], None]  # takes the number of the turn


class BlockEmitter:
    """One band of rows and one block of columns. `i` numbers a strip, `j` a panel, `k` a term."""

    def __init__(self, p: Product, code: Code, arrays: list[Pointer], number: Index) -> None:
        self.p, self.code, self.row = p, code, len(p.outer)
        *position, band, self.block = code.unravel(number, p.grid)
        self.strips = code.span(band, p.spans[0], ceil_div(p.rows, p.height))
        self.panels = code.span(self.block, p.spans[1], ceil_div(p.columns, p.panel))
        self.a, self.b = arrays[0].moved(position, p.a), arrays[1].moved(position, p.b)
        self.out = arrays[-1].moved(position, p.out) if p.keeps_out else None
        strides = p.epilogue.strides[1:] if p.epilogue else ()
        self.others = [
            (arrays[2 + n].moved(position, s), s[-2], s[-1]) for n, s in enumerate(strides)
        ]

        # Scratch memory holds a block of b, a bundle of a, and a strip of the output.
        self.a_lanes = 1 << (p.height - 1).bit_length()
        self.a_strip = (p.depth + 2) * self.a_lanes  # so that strips start in different cache sets
        self.packed_b = Pointer(code, "%scratch", p.dtype)
        self.packed_a = self.packed_b.at(p.depth * p.width * p.packs_b)
        self.staged = self.packed_a.at(_BUNDLE * self.a_strip * p.packs_a)

    def emit(self) -> None:
        p, code = self.p, self.code

        def one_pass(number: Index) -> None:
            self.pass_number, self.terms = number, code.span(number, p.depth, p.terms)
            if p.packs_b:
                code.blocks(p.columns, p.panel, self._pack_b, span=self.panels)
            code.loop(*self.strips, self._strip)

        code.loop(0, p.passes, one_pass)

    def _in_last_pass(self, body: Callable[[], object]) -> None:
        self.code.if_less(self.p.passes - 2, self.pass_number, body)

    def _counts(self, width: int) -> list[int]:
        """The lanes in use in each vector of a row."""
        return [min(self.p.lanes, width - start) for start in range(0, width, self.p.lanes)]

    def _strip(self, i: Index) -> None:
        p, code = self.p, self.code
        if self.out:
            out, gap = self.out.at(i, p.height * p.out[self.row]), p.out[self.row]
        else:
            out, gap = self.staged.at(self.panels[0], -p.panel), p.width
        a, steps = self.a.at(i, p.height * p.a[self.row]), p.a[self.row :]
        if p.packs_a:
            a, steps = self._packed_a(i), (1, 0, self.a_lanes)

        def tiles(i: Index, height: int) -> None:
            def tile(j: Index, width: int) -> None:
                ahead = self._prefetches(i, j, height, width)
                totals = self._totals(a, steps, self._panel_of_b(j), height, width, ahead)
                if p.skips_padding:  # padding adds 0 or NaN, so only a NaN needs the slow way
                    total = reduce(operator.add, totals)
                    again = partial(self._totals, a, steps, self._panel_of_b(j), height, width, [])
                    totals = code.unless(total.differs(total), totals, lambda: again(skips=True))
                self._store(totals, out.at(j, p.panel), gap, width)

            code.blocks(p.columns, p.panel, tile, span=self.panels)

        code.blocks(p.rows, p.height, tiles, span=(i, code.plus(i, 1)))
        if p.epilogue:
            self._in_last_pass(lambda: self._epilogue(i, out, gap))

    def _totals(
        self,
        a: Pointer,
        steps: Shape,
        b: Pointer,
        height: int,
        width: int,
        ahead: list[Prefetch],
        skips: bool = False,
    ) -> list[Vector]:
        """The sums of one tile, row by row. If it `skips`, a -0.0 in `a` gives no term."""
        p, code, counts = self.p, self.code, self._counts(width)
        down = (p.panel,) if p.packs_b else p.b[self.row + 2 :]

        def add(
            axis: int, a: Pointer, b: Pointer, totals: Sequence[Vector], span: Span | None = None
        ) -> list[Vector]:
            def term(k: Index, *totals: Vector) -> list[Vector]:
                return add(axis + 1, a.at(k, steps[2 + axis]), b.at(k, down[axis]), totals)

            if axis < len(p.summed):
                start, stop = span or (0, p.summed[axis])
                return code.loop(start, stop, term, totals)
            vectors = [b.at(v, p.lanes).load(p.lanes, count) for v, count in enumerate(counts)]
            for v in range(len(counts) if ahead and p.depth * p.width > _NEAR else 0):
                b.at(_BURST * down[0] + v * p.lanes).prefetch(near=True)
            remaining, results = iter(totals), []
            for i in range(height):
                entry = a.at(i, steps[0]).load(p.lanes, stride=0)
                is_padding = entry.bitcast().equals(entry.splat(-0.0).bitcast()) if skips else None
                for vector in vectors:
                    factor = is_padding.select(0, vector) if is_padding else vector
                    results.append(entry.fma(factor, next(remaining)))
            return results

        def burst(turn: Index, *totals: Vector) -> list[Vector]:
            for fetch in ahead:
                fetch(turn)
            start = code.plus(self.terms[0], code.times(turn, _BURST))
            stop = code.plus(start, _BURST)
            is_ragged = p.terms % _BURST or p.depth % _BURST
            if not is_ragged and (height, width) == (p.height, p.panel) and p.products > _UNROLLED:
                at, rows, sums = a.at(start, steps[2]), b.at(start, down[0]), list(totals)
                for k in range(_BURST):
                    sums = add(1, at.at(k, steps[2]), rows.at(k, down[0]), sums)
                return sums
            stop = code.smaller(stop, self.terms[1]) if is_ragged else stop
            return add(0, a, b, totals, (start, stop))

        zeros = [code.constant(0, p.dtype, p.lanes)] * (height * len(counts))
        if not ahead:
            return add(0, a, b, zeros, self.terms if len(p.summed) == 1 else None)
        terms = code.plus(code.minus(self.terms[1], self.terms[0]), _BURST - 1)
        return code.loop(0, code.emit(f"udiv i64 {terms}, {_BURST}"), burst, zeros)

    def _store(self, totals: list[Vector], out: Pointer, gap: int, width: int) -> None:
        counts, lanes = self._counts(width), self.p.lanes

        def store(adding: bool) -> None:
            for n, total in enumerate(totals):
                i, v = divmod(n, len(counts))
                place = out.at(i * gap + v * lanes)
                place.store(total + place.load(lanes, counts[v]) if adding else total, counts[v])

        self.code.if_less(self.pass_number, 1, lambda: store(False), lambda: store(True))

    def _epilogue(self, i: Index, out: Pointer, gap: int) -> None:
        p, code, loop = self.p, self.code, self.p.epilogue
        assert loop is not None
        top, bottom = code.span(i, p.height, p.rows)
        arrays = [(out.at(top, -gap), gap, 1), *self.others]
        invariants = loop.invariants(code, [x for x, _, _ in arrays])
        vectors = code.span(self.block, p.width // loop.lanes, ceil_div(p.columns, loop.lanes))

        def row(r: Index) -> None:
            def vector(v: Index, count: int) -> None:
                at = [x.at(r, down).at(v, across * loop.lanes) for x, down, across in arrays]
                loop.entry(code, at, invariants, count)

            code.blocks(p.columns, loop.lanes, vector, span=vectors)

        code.loop(top, bottom, row)

    # Packing. These pointers are to where term 0 would be, so that `k` needs no adjusting.

    def _panel_of_b(self, j: Index) -> Pointer:
        p = self.p
        if not p.packs_b:
            return self.b.at(j, p.panel)
        place = self.code.minus(j, self.panels[0])
        return self.packed_b.at(place, p.depth * p.panel).at(self.terms[0], -p.panel)

    def _pack_b(self, j: Index, width: int) -> None:
        p, code, lanes = self.p, self.code, self.p.lanes
        across, down = p.b[-2:]
        b, packed = self.b.at(j, p.panel * across), self._panel_of_b(j)

        def copy_row(k: Index) -> None:
            for v, count in enumerate(self._counts(width)):
                source = b.at(k, down).at(v, lanes)
                source.at(2 * _BURST, down).prefetch()
                packed.at(k, p.panel).at(v, lanes).store(source.load(lanes, count))

        def transpose_columns(v: Index, count: int) -> None:
            def transpose(k: Index, terms: int) -> None:
                source = b.at(v, lanes * across).at(k, lanes)
                target = packed.at(v, lanes).at(k, lanes * p.panel)
                for column in range(count if p.prefetch[2] else 0):
                    source.at(lanes + column, across).prefetch()
                transpose_tile(source, across, count, terms, target, p.panel, lanes)

            span = code.span(self.pass_number, ceil_div(p.depth, lanes), ceil_div(p.terms, lanes))
            code.blocks(p.terms, lanes, transpose, span=span)

        if across == 1:
            code.loop(*self.terms, copy_row)
        else:
            code.blocks(width, lanes, transpose_columns)

    def _in_bundle(self, i: Index) -> Index:
        return self.code.emit(f"urem i64 {self.code.minus(i, self.strips[0])}, {_BUNDLE}")

    def _packed_a(self, i: Index) -> Pointer:
        """Strip `i`. The first of a bundle packs them all, so that each line is read once."""
        p, code, place = self.p, self.code, self._in_bundle(i)
        packed = self.packed_a.at(self.terms[0], -self.a_lanes)

        def copy_term(k: Index) -> None:
            def copy(strip: Index, height: int) -> None:
                entries = self.a.at(k, p.a[-1]).at(strip, p.height).load(self.a_lanes, height)
                packed.at(k, self.a_lanes).at(code.minus(strip, i), self.a_strip).store(entries)

            bundle = i, code.smaller(code.plus(i, _BUNDLE), self.strips[1])
            code.blocks(p.rows, p.height, copy, span=bundle)

        code.if_less(place, 1, lambda: code.loop(*self.terms, copy_term))
        return packed.at(place, self.a_strip)

    def _prefetches(self, i: Index, j: Index, height: int, width: int) -> list[Prefetch]:
        """What a tile prefetches: its part of each output, and a share of the next rows of a."""
        p, code, fetches = self.p, self.code, []
        turns = ceil_div(p.depth, _BURST)

        def of_tile(x: Pointer, down: int) -> Prefetch:
            return _prefetcher(x.at(i, p.height * down).at(j, p.panel), height, down, width, turns)

        if late := [of_tile(*self.others[n][:2]) for n in p.prefetch_others]:
            fetches.append(lambda turn: self._in_last_pass(lambda: [f(turn) for f in late]))
        if self.out and p.prefetch[0]:
            fetches.append(of_tile(self.out, p.out[self.row]))
        down, along = p.a[self.row], p.a[-1]
        if p.prefetch[1] and (along == 1 or p.packs_a):
            strips, place = (_BUNDLE, self._in_bundle(i)) if p.packs_a else (1, 0)
            a = self.a.at(code.minus(i, place), p.height * down).at(self.terms[0], along)
            shape = (p.depth, along, strips * p.height) if p.packs_a else (p.height, down, p.depth)
            of_a = _prefetcher(a.at(strips * p.height * down), *shape, strips * p.spans[1] * turns)
            tiles = code.plus(code.times(place, p.spans[1]), code.minus(j, self.panels[0]))
            before = code.times(tiles, turns)
            fetches.append(lambda turn: of_a(code.plus(before, turn)))
        return fetches if turns >= 4 else []


def _prefetcher(corner: Pointer, rows: int, gap: int, width: int, turns: int) -> Prefetch:
    """Brings a rectangle into the cache, in at most `turns` turns."""
    code, line = corner.code, ALIGNMENT // corner.dtype.itemsize
    lines = ceil_div(width, line)
    across = min(lines, ceil_div(rows * lines, turns))  # the lines and the rows of one turn
    across = next(n for n in range(across, lines + 1) if lines % n == 0)
    down = ceil_div(rows, turns)

    def some(turn: Index) -> None:
        row, column = code.unravel(turn, (ceil_div(rows, down), lines // across))
        first = corner.at(row, down * gap).at(column, across * line)
        for i in range(down):
            for j in range(across):
                first.at(i * gap + j * line).prefetch()

    return lambda turn: code.if_less(
        turn, ceil_div(rows, down) * lines // across, lambda: some(turn)
    )
