"""Random draws, by NumPy's own C functions, so that they are the numbers of the eager step.

NumPy's manual describes these functions under "C API for random", and finds them in this way.
"""

from __future__ import annotations

import ctypes
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from autograd.jit.native.builder import Builder
from autograd.jit.native.emit import Code
from autograd.jit.native.ir import BufferView, Dtype, Task
from autograd.jit.native.isolation import isolated
from autograd.jit.native.llvm import provide
from autograd.jit.native.runtime import Arrays, Stage
from autograd.jit.program import Step
from autograd.ops.random import generator

ADDRESS = np.dtype(np.int64)
_FILLS = {
    ("rand", "float64"): "random_standard_uniform_fill",
    ("rand", "float32"): "random_standard_uniform_fill_f",
    ("randn", "float64"): "random_standard_normal_fill",
    ("randn", "float32"): "random_standard_normal_fill_f",
    ("randint", "int64"): "random_bounded_uint64_fill",
}


@cache
def _is_found(function: str) -> bool:
    """Make a function known to native code, if this build of NumPy shows it."""
    try:
        isolated(lambda: provide(function, ctypes.CDLL(np.random._generator.__file__)))
    except (AttributeError, OSError):
        return False
    return True


def lower(builder: Builder, step: Step) -> BufferView | None:
    """The task for a draw, or None if it has to go through Python."""
    out, options = step.output, step.options
    function = _FILLS.get((step.op.name, out.dtype.name))
    plain = all(type(options.get(bound, 0)) is int for bound in ("low", "high"))
    if function is None or not plain or not _is_found(function):
        return None
    result = BufferView.new(out.shape, out.dtype)
    builder.tasks.append(Task("draw", result, (builder.generator,), out.dtype, step))
    return result


@dataclass(frozen=True)
class RandomFill:
    """The kernel, which fills its first array. The second points to the generator's state."""

    function: str
    count: int
    bounds: tuple[int, ...]
    dtype: Dtype
    units = 1
    cycles = 0.0  # it is not shared among threads, whatever it costs

    @staticmethod
    def describe(task: Task) -> tuple[RandomFill, list[BufferView]]:
        assert task.step is not None
        bounds = tuple(task.step.options[x] for x in ("low", "high") if x in task.step.options)
        function = _FILLS[task.step.op.name, task.dtype.name]
        return RandomFill(function, math.prod(task.out.shape), bounds, task.dtype), [
            task.out,
            *task.views,
        ]

    def emit(self, code: Code) -> None:
        out, address = code.arguments([self.dtype, ADDRESS])
        state, sizes = code.emit(f"load ptr, ptr {address.name}"), [f"i64 {self.count}"]
        if self.bounds:  # the least, the range, the count, and no masked rejection
            low, high = self.bounds
            sizes = [f"i64 {low}", f"i64 {high - 1 - low}", *sizes, "i32 0"]
        code.call("void", self.function, f"ptr {state}", *sizes, f"ptr {out.name}")


def with_generator(stage: Stage, address: memoryview) -> Stage:
    """`stage`, run on this thread's generator, which no other may use meanwhile."""

    def locked(arrays: Arrays) -> bool:
        bits = generator().bit_generator
        with bits.lock:
            address[0] = bits.ctypes.bit_generator.value
            return stage(arrays)

    return locked
