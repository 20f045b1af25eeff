"""`scan` as a native loop: a compiled body is run along sequences, with no Python in between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native import kernels
from autograd.jit.native.emit import Code, Index, Pointer
from autograd.jit.native.executable import Executable
from autograd.jit.native.ir import BufferView
from autograd.jit.native.loops import Loop
from autograd.jit.native.memory import private
from autograd.jit.native.runtime import MAX_ARRAYS, Stage, runtime
from autograd.jit.program import Program, Slot

_BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.int64)
# A loop's own memory comes first among its arrays. Then come its result and its inputs.
_ARENA, _WORKSPACE, _CARRY, _SCRATCH, _RESULT, _INPUTS = range(6)


class Address(NamedTuple):
    """A byte of an array. It moves by `step` in each iteration, or `alternates` back and forth."""

    array: int
    start: int = 0
    step: int = 0
    alternates: bool = False


Copy = tuple[Address, Address, int]  # to, from, and how many bytes


@dataclass(frozen=True)
class ScanKernel:
    """A kernel that calls the kernels of the body, `length` times over.

    A call is given by its units, or by 0 for a check. A loop over one entry costs less than a call
    would, and so is inlined. The scratch is a list of words: whether a check has failed, the
    addresses of the loop's own memory, and those of the kernels.
    """

    length: int
    given: int  # arrays
    before: tuple[Copy, ...]
    calls: tuple[tuple[int | Loop, tuple[Address, ...]], ...]
    after: tuple[Copy, ...]
    units = 1
    cycles = 0.0

    def emit(self, code: Code) -> None:
        words = Pointer(code, "%scratch", _WORD)
        count = _RESULT + len(self.calls)
        addresses = [code.emit(f"load ptr, ptr {words.at(1 + i).name}") for i in range(count)]
        arrays = [Pointer(code, name, _BYTE) for name in addresses[:_RESULT]]
        arrays += code.arguments([_BYTE] * self.given)
        listed = Pointer(code, code.emit(f"alloca ptr, i64 {MAX_ARRAYS}"), _WORD)

        def copy(copies: Sequence[Copy]) -> None:
            for *places, size in copies:
                ends = [f"ptr {arrays[x.array].at(x.start).name}" for x in places]
                code.call("void", "llvm.memcpy.p0.p0.i64", *ends, f"i64 {size}", "i1 0")

        def address(x: Address, i: Index) -> str:
            moves = code.emit(f"and i64 {i}, 1") if x.alternates else i
            return arrays[x.array].at(x.start).at(moves, x.step).name

        def fail() -> None:
            code.lines += ["store i64 1, ptr %scratch", "ret void"]

        def iteration(i: Index) -> None:
            for (call, places), kernel in zip(self.calls, addresses[_RESULT:], strict=True):
                found = [address(x, i) for x in places]
                if isinstance(call, Loop):
                    at = [Pointer(code, *pair) for pair in zip(found, call.dtypes, strict=True)]
                    call.entry(code, at, call.invariants(code, at), 1)
                elif call:
                    for n, name in enumerate(found):
                        code.lines.append(f"store ptr {name}, ptr {listed.at(n).name}")
                    span = f"i64 0, i64 {call}, ptr {addresses[_SCRATCH]}"
                    code.lines.append(f"call void {kernel}(ptr {listed.name}, {span})")
                else:
                    flag = code.emit(f"load i32, ptr {found[0]}")
                    code.if_less(0, code.emit(f"zext i32 {flag} to i64"), fail)

        code.lines.append("store i64 0, ptr %scratch")
        copy(self.before)
        code.loop(0, self.length, iteration)
        copy(self.after)


class Scan(Executable):
    """The body of a loop over `rows`.

    Its first `carried` inputs and results are the carry. The next `sequences` inputs get one row
    each time, and the rest stay the same.
    The loop's result is one vector: the last carry, then all rows of each other result.
    """

    def __init__(self, program: Program, carried: int, sequences: int, rows: range) -> None:
        self._calls: list[kernels.Call] = []
        super().__init__(program, ())
        inputs, results = program.inputs, program.results
        sizes = [_bytes(x) * (1 if i < carried else len(rows)) for i, x in enumerate(results)]
        starts = [0, *accumulate(sizes)]
        half = starts[carried]  # the carry alternates between the halves of its memory
        self._carry = private((2 * half,), _BYTE)

        def along(array: int, start: int, row: Slot) -> Address:
            return Address(array, start + rows.start * _bytes(row), rows.step * _bytes(row))

        places: dict[Slot | int, Address] = {}
        self._before: list[Copy] = []
        self._after = [(Address(_RESULT), Address(_CARRY, len(rows) % 2 * half), half)]
        for i, x in enumerate(inputs):
            given = places[x] = Address(_INPUTS + i)
            if i < carried:
                places[x] = Address(_CARRY, starts[i], half, alternates=True)
                places[i] = Address(_CARRY, starts[i] + half, -half, alternates=True)
                self._before.append((Address(_CARRY, starts[i]), given, _bytes(x)))
            elif i < carried + sequences:
                places[x] = along(given.array, 0, x)
            elif x.weak:  # the arena begins with the numbers
                self._before.append((Address(_ARENA, 8 * self.number_at[x]), given, 8))
        places |= {i: along(_RESULT, starts[i], results[i]) for i in range(carried, len(results))}
        self._length = len(rows)
        self._places = [Address(_ARENA), Address(_WORKSPACE)]
        self._places += [places[x] for x in self.externals if isinstance(x, Slot | int)]

    def _native_stage(self, calls: list[kernels.Call]) -> Stage:
        self._calls += calls
        return super()._native_stage(calls)

    def stage(self, given: Sequence[tuple[int, int]]) -> Stage:
        """A stage that runs the loop, and gives a true value if a check fails.

        `given` says where the result and each input start: in which array of a call, at which byte.
        """
        # A body that is worth threads, or that needs NumPy, can afford Python between iterations.
        if not self.is_serial or not self._calls or len(given) > MAX_ARRAYS:
            return lambda arrays: self._by_stages([_flat(arrays[i])[at:] for i, at in given])

        def place(view: BufferView) -> Address:
            whole = self._places[view.buffer.base]
            skip = view.buffer.start + view.offset * view.dtype.itemsize
            return whole._replace(start=whole.start + skip)

        calls = tuple((_call(k), tuple(map(place, views))) for k, views in self._calls)
        driver = ScanKernel(
            self._length, len(given), tuple(self._before), calls, tuple(self._after)
        )
        addresses, libraries = kernels.build([driver])
        self._libraries += libraries
        own = [x.ctypes.data for x in self._memory()]
        words = np.array(
            [0, *own, *(self._addresses[k] if k else 0 for k, _ in self._calls)], _WORD
        )
        row = [addresses[driver], 1, 1, len(given), *(word for pair in given for word in pair)]
        run = runtime().stage([row], words)
        # `held` keeps the machine code and the loop's memory alive.
        return lambda arrays, held=self: run(arrays) or bool(words.item(0))  # type: ignore[misc]

    def _memory(self) -> list[NDArray[np.uint8]]:
        return [self.arena, self.workspace, self._carry, self._scratch]

    def _by_stages(self, given: list[NDArray[np.uint8]]) -> bool:
        """What a `ScanKernel` does, in Python, on the bytes of the result and the inputs."""
        arrays = [*self._memory(), *given]

        def at(x: Address, i: int = 0) -> NDArray[np.uint8]:
            return arrays[x.array][x.start + x.step * (i % 2 if x.alternates else i) :]

        for to, source, size in self._before:
            at(to)[:size] = at(source)[:size]
        for i in range(self._length):
            moved = tuple([at(x, i) for x in self._places])
            if any(stage(moved) for stage in self.stages):
                return True
        for to, source, size in self._after:
            at(to)[:size] = at(source)[:size]
        return False


def _call(kernel: kernels.Kernel | None) -> int | Loop:
    if isinstance(kernel, Loop) and kernel.shape == (1,):
        return kernel
    return kernel.units if kernel else 0


def _bytes(slot: Slot) -> int:
    return prod(slot.shape) * slot.dtype.itemsize


def _flat(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(_BYTE)
