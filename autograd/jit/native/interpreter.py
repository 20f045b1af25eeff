"""The loop that runs a tape of scalar ops. It is the same few instructions for any graph."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autograd.core.op import Op
from autograd.jit.native import kernels, maths
from autograd.jit.native.emit import BOOL, Code, Index, Pointer, Vector
from autograd.jit.scalars.tape import WIDTH, Registers, Tape

_WORD, _FLOAT = np.dtype(np.int32), np.dtype(np.float64)
_COMMONEST = "add", "multiply"
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


@dataclass(frozen=True)
class Interpreter:
    """A kernel whose units are instructions. It knows these ops, each with its number of inputs."""

    ops: tuple[tuple[str, int], ...]
    units = 1
    cycles = 0.0

    def emit(self, code: Code) -> None:
        words, registers = code.arguments([_WORD, _FLOAT])

        def instruction(i: Index) -> None:
            number, *places = (_index(words.at(i, WIDTH).at(n)) for n in range(WIDTH))

            def run(name: str, count: int) -> None:
                inputs: list[Vector] = [registers.at(place).load(1) for place in places[:count]]
                if (mask := maths.MASK_POSITION.get(name)) is not None:
                    inputs[mask] = inputs[mask].to(BOOL)
                registers.at(i).store(maths.FUNCTIONS[name](*inputs).to(_FLOAT))

            def choose(n: int) -> None:
                if n < len(self.ops):
                    code.if_less(number, n + 1, lambda: run(*self.ops[n]), lambda: choose(n + 1))

            choose(0)

        code.loop("%start", "%stop", instruction)


def _index(word: Pointer) -> str:
    code = word.code
    return code.emit(f"zext i32 {code.emit(f'load i32, ptr {word.name}')} to i64")


def _function(op: Op) -> str:
    """The key in `maths.FUNCTIONS` that agrees with the op on floats."""
    takes_sqrt = op.name == "power" and np.isnan(op.forward(-np.inf, 0.5))
    return "power_or_sqrt" if takes_sqrt else op.name


def compile_tape(tape: Tape) -> Callable[[Registers], None] | None:
    """A function that runs a tape, unless one of its ops has no native code."""
    if not tape.ops or any(op.name not in maths.FUNCTIONS for op in tape.ops):
        return None
    ops = sorted(tape.ops, key=lambda op: (op.name not in _COMMONEST, op.name))
    rows = tape.instructions()
    rows[:, 0] = np.array([ops.index(op) for op in tape.ops])[rows[:, 0]]
    kernel = Interpreter(tuple((_function(op), len(op.rules)) for op in ops))
    addresses, libraries = kernels.build([kernel])
    function = _KERNEL(addresses[kernel])

    def run(registers: Registers, held: object = libraries) -> None:
        arrays = (ctypes.c_void_p * 2)(rows.ctypes.data, registers.ctypes.data)
        function(arrays, 0, len(rows), None)

    return run
