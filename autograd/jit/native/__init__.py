"""The native back end, which turns a recorded program into machine code with llvmlite.

The passes, in order: `lower` turns ops into tasks on strided views of buffers, `fuse` groups the
tasks into kernels, `chains` runs neighbouring kernels slice by slice, `memory_plan` places the
buffers, and `kernels` emits and compiles LLVM IR. `executable` calls them all.

llvmlite takes longer to import than the rest of the library, so the first build imports it.
"""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from autograd.jit.native import layout
from autograd.jit.native.isolation import isolated

if TYPE_CHECKING:
    from autograd.jit.native.executable import Executable
    from autograd.jit.native.repeat import Repeat
    from autograd.jit.native.scan import LoopStage, Scan
    from autograd.jit.native.strided import StridedExecutable
    from autograd.jit.program import LoopForm, Program, Slot
    from autograd.jit.record.cells import Cell
    from autograd.jit.scalars.tape import Registers, Tape
    from autograd.ops.operands import Shape

OLDEST_LLVMLITE = 0, 44  # the first that can parse opaque pointers


def missing_requirement() -> str | None:
    """What has to be installed before this back end can run, if anything."""
    oldest = "{}.{}".format(*OLDEST_LLVMLITE)
    if importlib.util.find_spec("llvmlite") is None:
        return f'llvmlite: pip install "llvmlite>={oldest}"'

    def load() -> str:
        import llvmlite  # this alone is quick: LLVM is in `llvmlite.binding`

        return str(llvmlite.__version__)

    version = isolated(load)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_LLVMLITE:
        return f"llvmlite {oldest} or later, but {version} is installed: pip install -U llvmlite"
    return None


@cache
def is_usable() -> bool:
    """Whether this back end works here."""
    return missing_requirement() is None and not layout.mismatch()


def build_program(program: Program, cells: Sequence[Cell]) -> Executable:
    """Compile a program. `cells` tell which of its results replace a tensor's data or gradient."""

    def load() -> type[Executable]:
        from autograd.jit.native.executable import Executable

        return Executable

    return isolated(load)(program, cells)


def build_strided(
    program: Program, strides: Mapping[Slot, Shape], orders: Mapping[int, Shape], in_place: bool
) -> StridedExecutable:
    """Compile a program for eager code. See `strided.StridedExecutable` for the arguments."""

    def load() -> type[StridedExecutable]:
        from autograd.jit.native.strided import StridedExecutable

        return StridedExecutable

    return isolated(load)(program, strides, orders, in_place)


def build_scan(
    body: Program, form: LoopForm, length: int, given: Sequence[tuple[int, int]]
) -> LoopStage:
    """Compile a loop that runs `body` on `length` rows. See `scan.LoopStage` for `given`."""

    def load() -> type[Scan]:
        from autograd.jit.native.scan import Scan

        return Scan

    return isolated(load)(body, form).stage(length, given)


def build_repeat(program: Program, written: Sequence[Slot], batched: int) -> Repeat:
    """Compile a step that is run on many batches a call. See `repeat.Repeat` for the arguments."""

    def load() -> type[Repeat]:
        from autograd.jit.native.repeat import Repeat

        return Repeat

    return isolated(load)(program, written, batched)


def build_tape(tape: Tape) -> Callable[[Registers], None] | None:
    """A function that runs a tape of scalar ops, or None if one of them has no native code."""

    def load() -> Callable[[Tape], Callable[[Registers], None] | None]:
        from autograd.jit.native.interpreter import compile_tape

        return compile_tape

    return isolated(load)(tape)
