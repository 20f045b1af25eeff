"""A training step that native code repeats on batch after batch, with no Python in between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.tensor import Tensor
from autograd.jit.native import draws, kernels
from autograd.jit.native.emit import Code, Index, Pointer
from autograd.jit.native.executable import Executable, _may_flush, _place
from autograd.jit.native.host import HOST
from autograd.jit.native.loops import Loop
from autograd.jit.native.runtime import MAX_ARRAYS, Stage, runtime
from autograd.jit.program import Program, Slot
from autograd.jit.record.cells import Cell

CYCLES_AT_ONCE = 10**7  # of one call, since Ctrl-C has to wait for its end
FEWEST_FOR_LOOP = 16  # batches; for fewer, the loop would save less than it costs to build

Array = NDArray[Any]

_BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.int64)
# The loop's scratch is a list of words: the number of steps to take, which it replaces by the
# number taken, the address of the kernels' scratch, and the address of each call's kernel.
_COUNT, _SCRATCH, _KERNELS = range(3)


@dataclass(frozen=True)
class RepeatKernel:
    """A kernel that makes the calls of a step again and again, or until a check fails.

    With each step, an array moves on by its stride in bytes. A call is given by its units, or by 0
    for a check, and by the array and the byte at which each of its arguments starts. A loop over
    one entry costs less than a call would, and so is inlined.
    """

    strides: tuple[int, ...]
    calls: tuple[tuple[int | Loop, tuple[tuple[int, int], ...]], ...]
    units = 1
    cycles = 0.0

    def emit(self, code: Code) -> None:
        words = Pointer(code, "%scratch", _WORD)
        count = code.emit(f"load i64, ptr {words.at(_COUNT).name}")
        places = range(_SCRATCH, _KERNELS + len(self.calls))
        scratch, *addresses = [code.emit(f"load ptr, ptr {words.at(i).name}") for i in places]
        arrays = code.arguments([_BYTE] * len(self.strides))
        listed = Pointer(code, code.emit(f"alloca ptr, i64 {MAX_ARRAYS}"), _WORD)

        def step(i: Index) -> None:
            stop = [f"store i64 {i}, ptr {words.at(_COUNT).name}", "ret void"]
            for (call, starts), address in zip(self.calls, addresses, strict=True):
                found = [arrays[n].at(byte).at(i, self.strides[n]).name for n, byte in starts]
                if isinstance(call, Loop):
                    at = [Pointer(code, *pair) for pair in zip(found, call.dtypes, strict=True)]
                    call.entry(code, at, call.invariants(code, at), 1)
                elif call:
                    for n, name in enumerate(found):
                        code.lines.append(f"store ptr {name}, ptr {listed.at(n).name}")
                    span = f"i64 0, i64 {call}, ptr {scratch}"
                    code.lines.append(f"call void {address}(ptr {listed.name}, {span})")
                else:
                    flag = code.emit(f"zext i32 {code.emit(f'load i32, ptr {found[0]}')} to i64")
                    code.if_less(0, flag, lambda: code.lines.extend(stop))

        code.loop(0, count, step)


class Repeat(Executable):
    """A step whose first `batched` inputs are its batch. The number of batches is not built in.

    Its first results are stored over the inputs `written`.
    """

    def __init__(self, program: Program, written: Sequence[Slot], batched: int) -> None:
        cells = [Cell(Tensor(0.0), None, True, None, x, i) for i, x in enumerate(written)]
        self._calls: list[kernels.Call] = []
        super().__init__(program, cells)
        self._host, self._flushes = dict(vars(HOST)), _may_flush(program, cells)
        self._returned, self._batched = program.results[len(cells) :], batched
        self._constants = [x for x in self.externals if isinstance(x, np.ndarray)]
        cycles = sum(kernel.cycles for kernel, _ in self._calls if kernel)
        is_random = any(isinstance(kernel, draws.RandomFill) for kernel, _ in self._calls)
        fits = len(self.externals) + 2 <= MAX_ARRAYS
        can_loop = self.is_serial and fits and not is_random
        self._most = max(1, int(CYCLES_AT_ONCE / (cycles + 1))) if can_loop else 1

    def _native_stage(self, calls: list[kernels.Call]) -> Stage:
        self._calls += calls
        return super()._native_stage(calls)

    def is_for_this_host(self) -> bool:
        """Whether the processor's features and the number of threads are still as it was built."""
        return self._host == vars(HOST)

    def run(self, batches: Sequence[Array], data: list[Array], numbers: list[float]) -> list[Array]:
        """Step on the first batches, up to one that fails a check. Give what the steps return.

        The batches lie along the first axis of their arrays. The other inputs follow in order.
        """
        count = min(len(batches[0]), self._most)
        count = count if count >= FEWEST_FOR_LOOP else 1
        for i, number in enumerate(numbers):
            self.numbers[i] = number  # type: ignore[call-overload]  # a view of floats
        given = [x if x.flags.c_contiguous else x.copy() for x in (*batches, *data)]
        results = [np.empty((count, *x.shape), x.dtype) for x in self._returned]
        arrays = (self.arena, self.workspace, *self._constants, *given, *results)
        if count == 1:
            for stage in self.stages:
                if stage(arrays):
                    return [x[:0] for x in results]
            return results
        stage, words = self._loop
        words[_COUNT] = count
        stage(arrays)
        taken = words.item(_COUNT)
        return results if taken == count else [x[:taken] for x in results]

    @cached_property
    def _loop(self) -> tuple[Stage, NDArray[np.int64]]:
        inputs = [x for x in self.program.inputs if not x.weak]
        strides = [0] * (2 + len(self._constants))
        strides += [_bytes(x) * (i < self._batched) for i, x in enumerate(inputs)]
        strides += map(_bytes, self._returned)
        calls = tuple((_call(kernel), tuple(map(_place, views))) for kernel, views in self._calls)
        addresses, libraries = kernels.build([loop := RepeatKernel(tuple(strides), calls)])
        self._libraries += libraries
        called = [self._addresses[kernel] if kernel else 0 for kernel, _ in self._calls]
        words = np.array([0, self._scratch.ctypes.data, *called], _WORD)
        places = [word for n in range(len(strides)) for word in (n, 0)]
        stage = runtime().stage([[addresses[loop], 1, 1, len(strides), *places]], words)
        return runtime().flushing(stage) if self._flushes else stage, words


def _call(kernel: kernels.Kernel | None) -> int | Loop:
    if isinstance(kernel, Loop) and kernel.shape == (1,):
        return kernel
    return kernel.units if kernel else 0


def _bytes(slot: Slot) -> int:
    return prod(slot.shape) * slot.dtype.itemsize
