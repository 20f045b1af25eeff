"""Writing LLVM IR: loops, and vectors that work with Python's operators.

Kernels are written with explicit vectors and in SSA form, so they need no optimisation passes,
which would take longer than all the rest of a build.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from autograd.jit.native.ir import Dtype

if TYPE_CHECKING:
    from autograd.jit.native.kernels import Kernel

Index = int | str  # an i64: known now, or the name of a register
Span = tuple[Index, Index]  # start and stop
LoopBody = Callable[..., "Sequence[Vector] | None"]  # it returns the next loop-carried values
BOOL = np.dtype(np.bool_)


def ceil_div(length: int, most: int) -> int:
    """`length / most`, rounded up."""
    return -(-length // most)


def scalar_type(dtype: Dtype, in_memory: bool = False) -> str:
    """LLVM's name for a dtype. A boolean is a bit in a register and a byte in memory."""
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype == BOOL and not in_memory else f"i{8 * dtype.itemsize}"


def _literal(x: float, dtype: Dtype) -> str:
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return "0x" + struct.pack(">d", float(dtype.type(x))).hex()
    return str(int(bool(x) if dtype == BOOL else x))


class Code:
    """The body of a kernel, whose parameters are `%arrays`, `%start`, `%stop` and `%scratch`."""

    def __init__(self, name_of: Callable[[Kernel], str]) -> None:
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._name_of = name_of  # another kernel, which it adds to the module
        self._block = "entry"
        self._count = 0

    def _name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def emit(self, instruction: str) -> str:
        """Append an instruction, and give the name of its result."""
        name = f"%{self._name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *arguments: str) -> str:
        """Call an intrinsic or a function of the C library. Arguments are "type value"."""
        types = [x[: x.index(">") + 1] if x[0] == "<" else x.split()[0] for x in arguments]
        self.declarations.add(f"declare {result} @{function}({', '.join(types)})")
        call = f"call {result} @{function}({', '.join(arguments)})"
        if result == "void":
            self.lines.append(call)
            return ""
        return self.emit(call)

    def run(self, kernel: Kernel, arrays: str) -> None:
        """Call another kernel, for all of its units."""
        arguments = f"ptr {arrays}, i64 0, i64 {kernel.units}, ptr %scratch"
        self.lines.append(f"call void {self._name_of(kernel)}({arguments})")

    def _start(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self._block = block

    def loop(
        self,
        start: Index,
        stop: Index,
        body: LoopBody,
        carried: Sequence[Vector] = (),
    ) -> list[Vector]:
        """Run `body(i, *carried)` for i from `start` to `stop`, at least once.

        The body returns the next values of `carried`, and the loop gives the last.
        """
        if isinstance(start, int) and stop == start + 1:
            return list(body(start, *carried) or ())
        before, block, i = self._block, self._name(), f"%{self._name()}"
        values = [x.named(f"%{self._name()}") for x in carried]
        self.lines.append(f"br label %{block}")
        self._start(block)
        at = len(self.lines)
        results = list(body(i, *values) or ())
        following = self.emit(f"add nsw i64 {i}, 1")
        self.lines[at:at] = [
            f"{i} = phi i64 [{start}, %{before}], [{following}, %{self._block}]",
            *(
                f"{x.name} = phi {x.type} [{first.name}, %{before}], [{last.name}, %{self._block}]"
                for x, first, last in zip(values, carried, results, strict=True)
            ),
        ]
        more, after = self.emit(f"icmp slt i64 {following}, {stop}"), self._name()
        self.lines.append(f"br i1 {more}, label %{block}, label %{after}")
        self._start(after)
        return results

    def if_less(
        self,
        a: Index,
        b: Index,
        body: Callable[[], object],
        otherwise: Callable[[], object] = tuple,
    ) -> None:
        """Run `body` if a < b."""
        if isinstance(a, int) and isinstance(b, int):
            (body if a < b else otherwise)()
            return
        then, other, after = self._name(), self._name(), self._name()
        test = self.emit(f"icmp slt i64 {a}, {b}")
        self.lines.append(f"br i1 {test}, label %{then}, label %{other}")
        for block, branch in ((then, body), (other, otherwise)):
            self._start(block)
            branch()
            self.lines.append(f"br label %{after}")
        self._start(after)

    def unless(
        self, rare: Vector, usual: Sequence[Vector], special: Callable[[], Sequence[Vector]]
    ) -> list[Vector]:
        """`usual`, or `special()` if any lane of `rare` is true. Only then is that computed."""
        bits = self.emit(f"bitcast {rare} to i{rare.lanes}")
        test = self.emit(f"icmp ne i{rare.lanes} {bits}, 0")
        before, then, after = self._block, self._name(), self._name()
        unlikely = '!prof !{!"branch_weights", i32 1, i32 1000}'
        self.lines.append(f"br i1 {test}, label %{then}, label %{after}, {unlikely}")
        self._start(then)
        others, last = special(), self._block
        self.lines.append(f"br label %{after}")
        self._start(after)
        return [
            x.named(self.emit(f"phi {x.type} [{x.name}, %{before}], [{other.name}, %{last}]"))
            for x, other in zip(usual, others, strict=True)
        ]

    def blocks(
        self,
        length: int,
        width: int,
        body: LoopBody,
        carried: Sequence[Vector] = (),
        span: Span | None = None,
    ) -> list[Vector]:
        """Run `body(i, count, *carried)` over `length` entries in blocks; the last may be short.

        A `span` limits the run to some of the blocks, and then nothing can be carried.
        """
        full, rest = divmod(length, width)

        def whole(i: Index, *values: Vector) -> Sequence[Vector] | None:
            return body(i, width, *values)

        if span is None or full + bool(rest) == 1:
            carried = self.loop(0, full, whole, carried) if full else carried
            return list((body(full, rest, *carried) or ()) if rest else carried)
        start, stop = span
        if not rest:
            return self.loop(start, stop, whole)
        self.if_less(start, full, lambda: self.loop(start, self.smaller(stop, full), whole))
        self.if_less(full, stop, lambda: body(full, rest))
        return []

    def interleave(self, count: int, body: Callable[[int], object]) -> None:
        """Emit `body(n)` for each n below `count`, with their instructions interleaved.

        That hides the latency of a long chain of dependent instructions. `body` must not branch.
        """
        start, strands = len(self.lines), []
        for n in range(count):
            body(n)
            strands.append(self.lines[start:])
            del self.lines[start:]
        self.lines += [line for lines in zip_longest(*strands) for line in lines if line]

    def plus(self, a: Index, b: Index) -> Index:
        known = isinstance(a, int) and isinstance(b, int)
        return int(a) + int(b) if known else self.emit(f"add nsw i64 {a}, {b}")

    def minus(self, a: Index, b: Index) -> Index:
        return self.plus(a, self.times(b, -1))

    def times(self, a: Index, n: int) -> Index:
        return a * n if isinstance(a, int) else self.emit(f"mul nsw i64 {a}, {n}")

    def smaller(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return self.call("i64", "llvm.smin.i64", f"i64 {a}", f"i64 {b}")

    def span(self, i: Index, size: int, length: int) -> Span:
        """Where part `i` starts and stops, if `length` things are cut into parts of `size`."""
        start = self.times(i, size)
        stop = self.plus(start, size)
        return start, self.smaller(stop, length) if length % size else stop

    def unravel(self, number: Index, lengths: Sequence[int]) -> list[Index]:
        """The position in an array of the given shape that has this flat number."""
        digits: list[Index] = []
        for n in reversed(lengths[1:]):
            digits.append(0 if n == 1 else self.emit(f"urem i64 {number}, {n}"))
            number = number if n == 1 else self.emit(f"udiv i64 {number}, {n}")
        return [0 if lengths[0] == 1 else number, *digits[::-1]] if lengths else []

    def arguments(self, dtypes: Sequence[Dtype]) -> list[Pointer]:
        """The arrays that the kernel is given."""
        places = [self.emit(f"getelementptr ptr, ptr %arrays, i64 {i}") for i in range(len(dtypes))]
        names = [self.emit(f"load ptr, ptr {place}") for place in places]
        return [Pointer(self, name, dtype) for name, dtype in zip(names, dtypes, strict=True)]

    def constant(self, x: float | Sequence[float], dtype: Dtype, lanes: int) -> Vector:
        """A vector of one number, or of a list with a number for each lane."""
        kind = scalar_type(dtype)
        if isinstance(x, Sequence):
            entries = [f"{kind} {_literal(entry, dtype)}" for entry in x]
        else:
            entries = [f"{kind} {_literal(x, dtype)}"] * lanes
        return Vector(self, f"<{', '.join(entries)}>", dtype, lanes)

    def mask(self, count: int, lanes: int) -> Vector:
        """True in the first `count` lanes."""
        return self.constant([i < count for i in range(lanes)], BOOL, lanes)


@dataclass(frozen=True)
class Pointer:
    """The address of an entry of an array."""

    code: Code
    name: str
    dtype: Dtype

    def at(self, i: Index, stride: int = 1) -> Pointer:
        """`i * stride` entries further on."""
        if i == 0 or stride == 0:
            return self
        skip = i if stride == 1 else self.code.times(i, stride)
        name = self.code.emit(f"getelementptr {self._kind}, ptr {self.name}, i64 {skip}")
        return Pointer(self.code, name, self.dtype)

    def moved(self, position: Sequence[Index], strides: Sequence[int]) -> Pointer:
        """The entry at a position on the first few axes."""
        for i, stride in zip(position, strides, strict=False):
            self = self.at(i, stride)
        return self

    def prefetch(self, near: bool = False) -> None:
        """Start to bring this entry into the second-level cache, or the first. It cannot fault."""
        how = "i32 0", f"i32 {2 + near}", "i32 1"
        self.code.call("void", "llvm.prefetch.p0", f"ptr {self.name}", *how)

    @property
    def _kind(self) -> str:
        return scalar_type(self.dtype, in_memory=True)

    def _masked(self, verbs: tuple[str, str], lanes: int, stride: int) -> tuple[str, str]:
        """The intrinsic that touches some of the lanes, and its address argument."""
        suffix = f"v{lanes}{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        if stride == 1:
            return f"llvm.masked.{verbs[0]}.{suffix}.p0", f"ptr {self.name}"
        steps = self.code.constant([i * stride for i in range(lanes)], np.dtype(np.int64), lanes)
        places = self.code.emit(f"getelementptr {self._kind}, ptr {self.name}, {steps}")
        return f"llvm.masked.{verbs[1]}.{suffix}.v{lanes}p0", f"<{lanes} x ptr> {places}"

    def load(self, lanes: int, count: int | None = None, stride: int = 1) -> Vector:
        """`count` entries, `stride` apart. Memory beyond them is never touched."""
        code, count = self.code, lanes if count is None else count
        vector = f"<{lanes} x {self._kind}>"
        if stride == 0 or lanes == 1:
            entry = code.emit(f"load {self._kind}, ptr {self.name}, align 1")
            name = code.emit(f"insertelement {vector} poison, {self._kind} {entry}, i64 0")
            name = code.emit(
                f"shufflevector {vector} {name}, {vector} poison, <{lanes} x i32> zeroinitializer"
            )
        elif stride == 1 and count == lanes:
            name = code.emit(f"load {vector}, ptr {self.name}, align 1")
        else:
            function, place = self._masked(("load", "gather"), lanes, stride)
            mask = str(code.mask(count, lanes))
            name = code.call(vector, function, place, "i32 1", mask, f"{vector} zeroinitializer")
        if self.dtype == BOOL:
            name = code.emit(f"icmp ne {vector} {name}, zeroinitializer")
        return Vector(code, name, self.dtype, lanes)

    def store(self, x: Vector, count: int | None = None, stride: int = 1) -> None:
        """Write the first `count` lanes, `stride` apart."""
        code, count = self.code, x.lanes if count is None else count
        x = x.to(np.dtype(np.uint8)) if x.dtype == BOOL else x
        if count == 1:
            entry = code.emit(f"extractelement {x}, i64 0")
            code.lines.append(f"store {self._kind} {entry}, ptr {self.name}, align 1")
        elif stride == 1 and count == x.lanes:
            code.lines.append(f"store {x}, ptr {self.name}, align 1")
        else:
            function, place = self._masked(("store", "scatter"), x.lanes, stride)
            code.call("void", function, str(x), place, "i32 1", str(code.mask(count, x.lanes)))


def _operator(on_floats: str, on_integers: str, reflected: bool = False) -> Callable[..., Vector]:
    def method(self: Vector, other: Vector | float) -> Vector:
        a, b = (self.splat(other), self) if reflected else (self, self.splat(other))
        instruction = on_floats if self.dtype.kind == "f" else on_integers
        return self.named(self.code.emit(f"{instruction} {a}, {b.name}"))

    return method


def _comparison(on_floats: str, on_integers: str) -> Callable[..., Vector]:
    def method(self: Vector, other: Vector | float) -> Vector:
        sign = "" if on_integers in ("eq", "ne") else "s" if self.dtype.kind == "i" else "u"
        test = f"fcmp {on_floats}" if self.dtype.kind == "f" else f"icmp {sign}{on_integers}"
        name = self.code.emit(f"{test} {self}, {self.splat(other).name}")
        return Vector(self.code, name, BOOL, self.lanes)

    return method


@dataclass(frozen=True, eq=False)
class Vector:
    """A register, or a constant. Its operators append instructions with IEEE meaning."""

    code: Code
    name: str
    dtype: Dtype
    lanes: int

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {scalar_type(self.dtype)}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def named(self, name: str) -> Vector:
        return Vector(self.code, name, self.dtype, self.lanes)

    def splat(self, x: Vector | float) -> Vector:
        """A number as a vector of this type."""
        return x if isinstance(x, Vector) else self.code.constant(x, self.dtype, self.lanes)

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", True)
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _comparison("olt", "lt"), _comparison("ole", "le")
    __gt__, __ge__ = _comparison("ogt", "gt"), _comparison("oge", "ge")
    equals, differs = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __neg__(self) -> Vector:
        return self.named(self.code.emit(f"fneg {self}")) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Vector:
        return self ^ -1

    def select(self, a: Vector | float, b: Vector | float) -> Vector:
        """`a` where this mask is true, else `b`. One of the two may be a number."""
        like = next(x for x in (a, b) if isinstance(x, Vector))
        return like.named(self.code.emit(f"select {self}, {like.splat(a)}, {like.splat(b)}"))

    def intrinsic(self, name: str, *others: Vector | float) -> Vector:
        """One of LLVM's functions of floats."""
        function = f"llvm.{name}.v{self.lanes}f{8 * self.dtype.itemsize}"
        arguments = [str(self.splat(x)) for x in (self, *others)]
        return self.named(self.code.call(self.type, function, *arguments))

    def fma(self, factor: Vector | float, term: Vector | float) -> Vector:
        """self * factor + term, in one instruction where the processor has it."""
        return self.intrinsic("fmuladd", factor, term)

    def shuffle(self, other: Vector, lanes: Sequence[int]) -> Vector:
        """The given lanes of this vector followed by `other`."""
        picks = self.code.constant(list(lanes), np.dtype(np.int32), len(lanes))
        name = self.code.emit(f"shufflevector {self}, {other}, {picks}")
        return Vector(self.code, name, self.dtype, len(lanes))

    def _converted(self, instruction: str, dtype: Dtype) -> Vector:
        result = Vector(self.code, "", dtype, self.lanes)
        return result.named(self.code.emit(f"{instruction} {self} to {result.type}"))

    def bitcast(self) -> Vector:
        """A float's bits as an integer, or the other way round."""
        kind = "i" if self.dtype.kind == "f" else "f"
        return self._converted("bitcast", np.dtype(f"{kind}{self.dtype.itemsize}"))

    def to(self, dtype: Dtype) -> Vector:
        """NumPy's `astype`. A float that becomes an integer must be within its range."""
        signed, wider = self.dtype.kind == "i", dtype.itemsize > self.dtype.itemsize
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.differs(0)
        if self.dtype.kind == "f" and dtype.kind != "f":
            return self._converted("fptosi" if dtype.kind == "i" else "fptoui", dtype)
        if self.dtype.kind == "f":
            return self._converted("fpext" if wider else "fptrunc", dtype)
        if dtype.kind == "f":
            return self._converted("sitofp" if signed else "uitofp", dtype)
        if wider or self.dtype == BOOL:
            return self._converted("sext" if signed else "zext", dtype)
        return self._converted(
            "trunc" if dtype.itemsize < self.dtype.itemsize else "bitcast", dtype
        )
