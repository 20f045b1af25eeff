"""Native loops and branches: a compiled body is run again and again, with no Python in between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native import kernels
from autograd.jit.native.emit import Code, Index, Pointer, Vector
from autograd.jit.native.executable import Executable
from autograd.jit.native.ir import BufferView, Task
from autograd.jit.native.loops import Loop
from autograd.jit.native.memory import private
from autograd.jit.native.runtime import MAX_ARRAYS, Arrays, Stage, runtime
from autograd.jit.program import LoopForm, Program, Slot

_BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.int64)
# A loop's own memory comes first among its arrays. Then come its result and its inputs.
_ARENA, _WORKSPACE, _CARRY, _SCRATCH, _RESULT, _INPUTS = range(6)
# A loop's scratch is a list of words: whether a check has failed, the number of rows, the
# addresses of its own memory, and for each call the address of the kernel and of its scratch.
_FAILED, _LENGTH, _ADDRESSES = range(3)
_MOST_INLINED = 24  # calls in a body; a longer one would take twice as long to build
_CHECK, _INNER_LOOP = 0, -1  # among a loop's calls, in place of a kernel's number of units


class Address(NamedTuple):
    """A byte of an array: `start`, plus `per_row` for each row that the loop has.

    It moves by `step` with each row. If it `alternates`, it moves there and back with each round.
    """

    array: int
    start: int = 0
    step: int = 0
    per_row: int = 0
    alternates: bool = False


Copy = tuple[Address, Address, int]  # to, from, and how many bytes


@dataclass(frozen=True)
class _Register(Pointer):
    """An entry of the carry that stays in a register: `values[start]`, and not in memory."""

    values: dict[int, Vector]
    start: int

    def load(self, lanes: int, count: int | None = None, stride: int = 1) -> Vector:
        return self.values[self.start]

    def store(self, x: Vector, count: int | None = None, stride: int = 1) -> None:
        self.values[self.start] = x


@dataclass(frozen=True)
class ScanKernel:
    """A kernel that makes the `calls` of the body for each row.

    A call that is given as a `Loop` is inlined: its work, on one entry, costs less than a call.
    """

    given: int  # arrays
    before: tuple[Copy, ...]
    calls: tuple[tuple[int | Loop, tuple[Address, ...]], ...]
    after: Copy
    guard: Address | None
    again: Address | None  # a float64 that repeats the row unless it is 0
    row_bytes: int  # of all results but the carry, which a false guard sets to zero
    units = 1
    cycles = 0.0

    def _registers(self) -> dict[int, np.dtype[Any]]:
        """The dtype of each entry of the carry, by its byte, if only inlined calls touch it.

        Each round then need not wait for a store and a load.
        """
        entries = {}
        for call, places in self.calls:
            for i, x in enumerate(places):
                if x.array == _CARRY:
                    if self.again or not isinstance(call, Loop):
                        return {}
                    entries[x.start % self.after[2]] = call.dtypes[i]
        return entries

    def emit(self, code: Code) -> None:
        words = Pointer(code, "%scratch", _WORD)
        length = code.emit(f"load i64, ptr {words.at(_LENGTH).name}")
        places = [words.at(_ADDRESSES + i).name for i in range(_RESULT + 2 * len(self.calls))]
        addresses = [code.emit(f"load ptr, ptr {place}") for place in places]
        arrays = [Pointer(code, name, _BYTE) for name in addresses[:_RESULT]]
        arrays += code.arguments([_BYTE] * self.given)
        listed = Pointer(code, code.emit(f"alloca ptr, i64 {MAX_ARRAYS}"), _WORD)
        rounds = code.emit("alloca i64")
        every = [x for _, places in self.calls for x in places] + [self.again or Address(_ARENA)]
        starts = {x: arrays[x.array].at(x.start).at(length, x.per_row) for x in every}

        registers, values = self._registers(), dict[int, Vector]()

        def address(x: Address, row: Index = 0, done: Index = 0) -> str:
            start = starts.get(x) or arrays[x.array].at(x.start)
            return start.at(code.emit(f"and i64 {done}, 1") if x.alternates else row, x.step).name

        def copy(to: Address, source: Address, size: int, done: Index = 0) -> None:
            ends = [f"ptr {address(x, 0, done)}" for x in (to, source)]
            code.call("void", "llvm.memcpy.p0.p0.i64", *ends, f"i64 {size}", "i1 0")

        def fail_if(kind: str, place: str) -> None:
            flag = code.emit(f"load {kind}, ptr {place}")
            flag = flag if kind == "i64" else code.emit(f"zext {kind} {flag} to i64")
            stop = ["store i64 1, ptr %scratch", "ret void"]
            code.if_less(0, flag, lambda: code.lines.extend(stop))

        def one_round(row: Index, done: Index) -> None:
            own = addresses[_RESULT::2], addresses[_RESULT + 1 :: 2]
            for (call, places), kernel, scratch in zip(self.calls, *own, strict=True):
                found = [address(x, row, done) for x in places]
                if isinstance(call, Loop):
                    at = [Pointer(code, *pair) for pair in zip(found, call.dtypes, strict=True)]
                    for n, x in enumerate(places):
                        if registers and x.array == _CARRY:
                            at[n] = _Register(code, found[n], at[n].dtype, values, x.start)
                    call.entry(code, at, call.invariants(code, at), 1)
                elif call == _CHECK:
                    fail_if("i32", found[0])
                else:
                    for n, name in enumerate(found):
                        code.lines.append(f"store ptr {name}, ptr {listed.at(n).name}")
                    span = f"i64 0, i64 {abs(call)}, ptr {scratch}"
                    code.lines.append(f"call void {kernel}(ptr {listed.name}, {span})")
                    if call == _INNER_LOOP:
                        fail_if("i64", scratch)

        def repeated_round(row: Index) -> None:
            assert self.again is not None
            done = code.emit(f"load i64, ptr {rounds}")
            one_round(row, done)
            code.lines.append(f"store i64 {code.plus(done, 1)}, ptr {rounds}")
            again = code.emit(f"load double, ptr {address(self.again, row)}")
            test = code.emit(f"fcmp une double {again}, 0.0")
            code.lines.append(f"%limit = select i1 {test}, i64 {np.iinfo(_WORD).max}, i64 0")

        def round_in_registers(row: Index, *carry: Vector) -> list[Vector]:
            values.update(zip(registers, carry, strict=True))
            one_round(row, 0)
            return [values[start + self.after[2]] for start in registers]

        def run() -> None:
            if registers:
                homes = [Pointer(code, arrays[_CARRY].at(i).name, x) for i, x in registers.items()]
                last = code.loop(0, length, round_in_registers, [x.load(1) for x in homes])
                for home, x in zip(homes, last, strict=True):
                    home.store(x)
            elif self.again is None:
                code.loop(0, length, lambda row: one_round(row, row))
                code.lines.append(f"store i64 {length}, ptr {rounds}")
            else:  # `loop` reads its limit after each round, and gives no values to carry here
                code.loop(
                    0, length, lambda row: code.loop(0, "%limit", lambda _: repeated_round(row))
                )

        def skip() -> None:
            rows, size = arrays[_RESULT].at(self.after[2]), code.times(length, self.row_bytes)
            code.call(
                "void", "llvm.memset.p0.i64", f"ptr {rows.name}", "i8 0", f"i64 {size}", "i1 0"
            )

        code.lines += ["store i64 0, ptr %scratch", f"store i64 0, ptr {rounds}"]
        for each in self.before:
            copy(*each)
        if self.guard is None:
            run()
        else:
            guard = code.emit(f"load i8, ptr {address(self.guard)}")
            code.if_less(0, code.emit(f"zext i8 {guard} to i64"), run, skip)
        copy(*self.after, code.emit(f"load i64, ptr {rounds}"))


class Scan(Executable):
    """The body of a loop. The loop's result is one vector: the last carry, then each `y`'s rows."""

    def __init__(self, program: Program, form: LoopForm) -> None:
        self._calls: list[tuple[kernels.Kernel | LoopStage | None, list[BufferView]]] = []
        self._needs_python = False
        super().__init__(program, ())
        inputs, results, carried = program.inputs, program.results, form.carried
        starts = [0, *accumulate(map(_bytes, results))]
        half = starts[carried]  # the carry alternates between the halves of its memory
        self._carry = private((2 * half,), _BYTE)

        def along(array: int, start: int, per_row: int, size: int) -> Address:
            if form.reverse:
                return Address(array, start - size, -size, per_row + size)
            return Address(array, start, size, per_row)

        places: dict[Slot | int, Address] = {}
        self._before: list[Copy] = []
        self._after = Address(_RESULT), Address(_CARRY, 0, half, alternates=True), half
        for i, x in enumerate(inputs):
            given = places[x] = Address(_INPUTS + i)
            if i < carried:
                places[x] = Address(_CARRY, starts[i], half, alternates=True)
                places[i] = Address(_CARRY, starts[i] + half, -half, alternates=True)
                self._before.append((Address(_CARRY, starts[i]), given, _bytes(x)))
            elif i < carried + form.sequences:
                places[x] = along(given.array, 0, 0, _bytes(x))
            elif x.weak:  # the arena begins with the numbers
                self._before.append((Address(_ARENA, 8 * self.number_at[x]), given, 8))
        for i in range(carried, len(results)):
            places[i] = along(_RESULT, half, starts[i] - half, _bytes(results[i]))
        self._guard = Address(_INPUTS + len(inputs)) if form.guarded else None
        self._again = places[len(results) - 1] if form.repeats_rows else None
        self._row_bytes = starts[-1] - half
        self._places = [Address(_ARENA), Address(_WORKSPACE)]
        self._places += [places[x] for x in self.externals if isinstance(x, Slot | int)]

    def _native_stage(self, calls: list[kernels.Call]) -> Stage:
        self._calls += calls
        return super()._native_stage(calls)

    def _numpy_stage(self, task: Task) -> Stage:
        stage = super()._numpy_stage(task)
        if isinstance(stage, LoopStage) and stage.address:
            self._calls.append((stage, [task.out, *task.views]))
        else:
            self._needs_python = True
        return stage

    def stage(self, length: int, given: Sequence[tuple[int, int]]) -> LoopStage:
        """The loop over `length` rows."""
        words, address = [0, length], 0
        # A body that is worth threads, or that needs NumPy, can afford Python between rounds.
        if not (self._needs_python or self.is_threaded or len(given) > MAX_ARRAYS):
            address = self._driver(len(given))
            words += [x.ctypes.data for x in self._memory()]
            for call, _ in self._calls:
                if isinstance(call, LoopStage):
                    words += [call.address, call.words.ctypes.data]
                else:
                    words += [self._addresses[call] if call else 0, self._scratch.ctypes.data]
        return LoopStage(self, address, np.array(words, _WORD), given)

    def _driver(self, given: int) -> int:
        """The address of the kernel that runs the whole loop."""

        def place(view: BufferView) -> Address:
            whole = self._places[view.buffer.base]
            skip = view.buffer.start + view.offset * view.dtype.itemsize
            return whole._replace(start=whole.start + skip)

        inlines = len(self._calls) <= _MOST_INLINED
        calls = tuple((_call(k, inlines), tuple(map(place, views))) for k, views in self._calls)
        ends = self._after, self._guard, self._again, self._row_bytes
        driver = ScanKernel(given, tuple(self._before), calls, *ends)
        addresses, libraries = kernels.build([driver])
        self._libraries += libraries
        return addresses[driver]

    def _memory(self) -> list[NDArray[np.uint8]]:
        return [self.arena, self.workspace, self._carry, self._scratch]

    def by_stages(self, length: int, given: list[NDArray[np.uint8]]) -> bool:
        """What a `ScanKernel` does, in Python, on the bytes of the result and the inputs."""
        arrays, row, done = [*self._memory(), *given], 0, 0

        def at(x: Address) -> NDArray[np.uint8]:
            moved = x.step * (done % 2 if x.alternates else row)
            return arrays[x.array][x.start + x.per_row * length + moved :]

        for to, source, size in self._before:
            at(to)[:size] = at(source)[:size]
        to, source, size = self._after
        if self._guard and not at(self._guard)[0]:
            at(to)[size : size + length * self._row_bytes] = 0
            row = length
        while row < length:
            moved = tuple([at(x) for x in self._places])
            if any(stage(moved) for stage in self.stages):
                return True
            done += 1
            row += not (self._again and at(self._again)[:8].any())
        at(to)[:size] = at(source)[:size]
        return False


class LoopStage:
    """A stage that runs a loop, and gives a true value if a check fails.

    `given` says where the result and each input start: in which array of a call, at which byte.
    `address` is that of its kernel, which an outer loop can call, or 0 if it needs Python.
    """

    def __init__(
        self, body: Scan, address: int, words: NDArray[np.int64], given: Sequence[tuple[int, int]]
    ) -> None:
        self._body, self.address, self.words, self._given = body, address, words, given
        row = [address, 1, 1, len(given), *(word for pair in given for word in pair)]
        self._run = runtime().stage([row], words) if address else None

    @property
    def length(self) -> int:
        """The number of rows, at least 1. It can be changed between calls."""
        return self.words.item(_LENGTH)

    @length.setter
    def length(self, length: int) -> None:
        self.words[_LENGTH] = length

    def __call__(self, arrays: Arrays) -> bool:
        if self._run is None:
            return self._body.by_stages(
                self.length, [_flat(arrays[i])[at:] for i, at in self._given]
            )
        return self._run(arrays) or bool(self.words.item(_FAILED))


def _call(kernel: kernels.Kernel | LoopStage | None, inlines: bool) -> int | Loop:
    if isinstance(kernel, LoopStage):
        return _INNER_LOOP
    if inlines and isinstance(kernel, Loop) and kernel.shape == (1,):
        return kernel
    return kernel.units if kernel else _CHECK


def _bytes(slot: Slot) -> int:
    return prod(slot.shape) * slot.dtype.itemsize


def _flat(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(_BYTE)
