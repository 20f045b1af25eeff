"""A tape: scalar ops in a row, each of which fills a register of its own."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.op import Op
from autograd.ops.elementwise import power
from autograd.ops.operands import quiet, without_domain_errors

WIDTH = 4  # words in an instruction: the op's number, and three registers to read
Registers = NDArray[np.float64]


class Tape:
    """Instruction `i` fills register `i`. Inputs and constants count back from the last register.

    Every register holds a float. A boolean is 0 or 1.
    """

    def __init__(self) -> None:
        self.ops: dict[Op, int] = {}
        self._words: list[int] = []
        self._given: list[float] = []
        self._constants: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._words) // WIDTH

    def given(self, number: float = 0.0) -> int:
        """A new register that no instruction fills."""
        self._given.append(number)
        return -len(self._given)

    def constant(self, number: Any) -> int:
        """The register that holds `number`."""
        key = float(number).hex()  # which tells 0.0 from -0.0
        if key not in self._constants:
            self._constants[key] = self.given(float(number))
        return self._constants[key]

    def append(self, op: Op, a: int, b: int = 0, c: int = 0) -> int:
        """Add an instruction, and give the register of its result."""
        words = self._words
        words += self.ops.setdefault(op, len(self.ops)), a, b, c
        return len(words) // WIDTH - 1

    def registers(self) -> Registers:
        """New registers, with the constants in place."""
        return np.concatenate([np.zeros(len(self)), self._given[::-1]])

    def instructions(self) -> NDArray[np.int32]:
        """A row for each instruction, with the registers counted from the first."""
        rows = np.array(self._words, np.int32).reshape(-1, WIDTH)
        rows[rows < 0] += len(self) + len(self._given)
        return rows


def on_numpy(tape: Tape) -> Callable[[Registers], None]:
    """A function that runs a tape. Equal ops that do not depend on each other share a call."""
    ops, rows = list(tape.ops), tape.instructions()
    depths = [0] * len(tape.registers())
    for i, (a, b, c) in enumerate(rows[:, 1:].tolist()):
        depths[i] = 1 + max(depths[a], depths[b], depths[c])
    ranks = np.array(depths[: len(rows)], np.int64) * len(ops) + rows[:, 0]
    order = np.argsort(ranks, kind="stable")
    edges = np.flatnonzero(np.diff(ranks[order], prepend=-1, append=-1))
    calls = []
    for start, stop in pairwise(edges):
        places = order[start:stop]
        op = ops[rows[places[0], 0]]
        calls.append((op, places, rows[places, 1 : 1 + len(op.rules)].T.astype(np.intp)))

    @quiet
    def run(registers: Registers) -> None:
        for op, places, inputs in calls:
            operands = registers[inputs]
            registers[places] = op.forward(*operands)
            if op is power:  # whose special cases NumPy gives differently for arrays and for floats
                for i in np.flatnonzero(~np.isfinite(operands[0]) | (operands[0] == 0)):
                    registers[places[i]] = without_domain_errors(
                        op.forward, *operands[:, i].tolist()
                    )

    return run
