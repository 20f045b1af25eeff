"""A compiled program: its kernels, its memory, and the stages that a call goes through."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.constants import LARGE
from autograd.jit.native import chains, draws, kernels, loops
from autograd.jit.native.builder import Builder
from autograd.jit.native.donation import with_donations
from autograd.jit.native.fuse import fused
from autograd.jit.native.host import HOST, KERNEL_SCRATCH, SCRATCH_BYTES
from autograd.jit.native.indexing import RowMover
from autograd.jit.native.ir import REDUCTIONS, Buffer, BufferView, Group, Task
from autograd.jit.native.lower import DTYPES, lower
from autograd.jit.native.memory import private, trim_heap, untouched
from autograd.jit.native.memory_plan import WORKSPACE, place, rounded_bytes
from autograd.jit.native.products import Product
from autograd.jit.native.runtime import Arrays, Stage, runtime
from autograd.jit.native.transposes import Transpose
from autograd.jit.program import Program, Slot, Step
from autograd.jit.record.cells import Cell
from autograd.modes import local
from autograd.ops import elementwise

_WORTH_THREADS = 50_000  # cycles; less does not pay for moving the data to another core
_LARGE_WORKSPACE = 1 << 25  # bytes
_NAMES = {
    "dot": "product over {}",
    "transpose": "transposing copy of {}",
    "gather": "gather of {}",
    "put": "indexed write of {}",
    "accumulate": "indexed sum of {}",
    "draw": "random draw of {}",
    "check": "range check",
}
_BYTE = np.dtype(np.uint8)


class Executable:
    """Runs the passes on a program, and holds what they give.

    To run it, store the float inputs in `numbers`, at the positions in `number_at`. Then call each
    of `stages` with the tuple `(arena, workspace, *arrays)`. A stage is a run of native kernels or
    one NumPy op. If one raises or returns true, no input has been changed.

    `arena` holds the constants and `workspace` the temporary buffers. `externals` says what each of
    the `arrays` must be: the input of that slot, room for the result at that position, or that
    large constant. A result that replaces a tensor's data or gradient is written over the input.
    """

    def __init__(self, program: Program, cells: Sequence[Cell]) -> None:
        self.program = program
        self.externals: list[Slot | int | NDArray[Any]] = []
        weak = [slot for slot in program.inputs if slot.weak]
        self.number_at = {slot: i for i, slot in enumerate(weak)}
        numbers = Buffer(len(weak), np.dtype(np.float64), fixed=True)

        builder = Builder()
        views = {
            slot: self._external(array, slot) if _is_large(array) else builder.constant(array)
            for slot, array in program.constants.items()
        }
        for slot in program.inputs:
            is_number = slot in self.number_at
            views[slot] = (
                BufferView(numbers, (), (), self.number_at[slot])
                if is_number
                else self._external(slot, slot)
            )
        lower(builder, program, views)
        groups, results = self._bind_results(builder, views, cells)

        stored = results | {x.buffer for g in groups for x in _reads(g)}
        runs = chains.runs(groups)
        calls = [
            chains.Chain.describe(run, stored, partial(_describe, threads=1))
            if len(run.groups) > 1
            else _describe(run.groups[0], stored, HOST.threads)
            for run in runs
        ]
        end = 0
        for buffer in (numbers, *builder.constants):
            buffer.start, end = end, end + rounded_bytes(buffer)
        self.arena = private((end,), _BYTE)
        self.workspace = untouched(place([views for _, views in calls]))
        for buffer, array in builder.constants.items():
            BufferView.new(array.shape, array.dtype).moved(buffer).as_array(self.arena)[...] = array
        self.numbers = BufferView(numbers, (len(weak),), (1,)).as_array(self.arena).data

        self._addresses, self._libraries = kernels.build(k for k, _ in calls if k is not None)
        needs = {Product: KERNEL_SCRATCH, chains.Chain: SCRATCH_BYTES}
        self._scratch = untouched(max((needs.get(type(k), 0) for k, _ in calls), default=0))
        self._generator = builder.generator.as_array(self.arena).data
        self.stages: list[Stage] = []
        firsts = [run.groups[0][0] for run in runs]
        for native, stage in groupby(
            zip(firsts, calls, strict=True), lambda x: x[0].kind != "numpy"
        ):
            if native:
                self.stages.append(self._native_stage([call for _, call in stage]))
            else:
                self.stages += [self._numpy_stage(task) for task, _ in stage]
        self.description = _description(runs, calls)
        self.is_threaded = any(kernel and _chunks(kernel) > 1 for kernel, _ in calls)
        self.is_serial = not self.is_threaded and all(task.kind != "numpy" for task in firsts)
        if self.is_serial and _may_flush(program, cells):
            self.stages = [runtime().flushing(stage) for stage in self.stages]
        self._is_rested = True
        if len(self.workspace) > _LARGE_WORKSPACE:
            self.stages.insert(0, self._make_room)

    def rest(self) -> None:
        """Give the workspace's memory back until the next call."""
        self.workspace, self._is_rested = untouched(len(self.workspace)), True

    def _make_room(self, arrays: Arrays) -> bool:
        """Before the workspace fills, give back the memory of the recorded calls."""
        if self._is_rested:
            self._is_rested = False
            trim_heap()
        return False

    def _external(self, key: Slot | int | NDArray[Any], slot: Slot) -> BufferView:
        self.externals.append(key)
        view = BufferView.new(slot.shape, slot.dtype)
        view.buffer.fixed, view.buffer.base = True, WORKSPACE + len(self.externals)
        return view

    def _bind_results(
        self, builder: Builder, views: dict[Slot, BufferView], cells: Sequence[Cell]
    ) -> tuple[list[Group], set[Buffer]]:
        """Fuse the tasks, and have each result end up in its external array.

        A result is computed right there if that is safe, and else copied at the end. Returns the
        groups, and the buffers that must be stored although no task reads them.
        """
        data = {c.data_after: c for c in cells if isinstance(c.data_after, int)}
        grads = {c.grad_after: c for c in cells if isinstance(c.grad_after, int)}
        pairs: dict[Buffer, tuple[int, BufferView]] = {}
        for position, slot in enumerate(self.program.results):
            before = data[position].data_before if position in data else None
            before = grads[position].grad_before if position in grads else before
            target = views[before] if isinstance(before, Slot) else self._external(position, slot)
            view = views[slot]
            if not view.is_whole or view.buffer.fixed or view.buffer in pairs:
                source, view = view, BufferView.new(view.shape, view.dtype)
                _copy(builder, view, source)
            pairs[view.buffer] = position, target

        groups = fused(builder.tasks, pairs)
        readers = defaultdict(list)
        first_writer: dict[Buffer, int] = {}
        for at, group in enumerate(groups):
            for task in group:
                first_writer.setdefault(task.out.buffer, at)
                for x in task.views:
                    readers[x.buffer].append((at, x))
        # Nothing that the caller can see may change while the call can still fail, and data may
        # change only in the last stage, which Ctrl-C cannot cut short.
        stops = [at for at, (task, *_) in enumerate(groups) if task.kind in ("check", "numpy")]
        failures = [at for at in stops if not _is_blas(groups[at][0])]
        stops, failures = [-1, *stops], [-1, *failures]
        last, late = Builder(), Builder()
        for buffer, (position, target) in pairs.items():
            at = first_writer.get(buffer, -1)
            replaces = position in data or (position in grads and readers[target.buffer])
            barrier = stops[-1] if replaces else failures[-1] if position in grads else -1
            if at > barrier and all(
                reader < at or (reader == at and _reads_before_writing(groups[at], buffer, x))
                for reader, x in readers[target.buffer]
            ):
                buffer.fixed, buffer.base = True, target.buffer.base
            elif target.size:
                _copy(last if target.dtype in DTYPES else late, target, target.moved(buffer))
        groups += [[task] for task in (*last.tasks, *late.tasks)]
        return with_donations(groups), {*pairs, *(target.buffer for _, target in pairs.values())}

    def _native_stage(self, calls: list[kernels.Call]) -> Stage:
        rows = []
        for kernel, views in calls:
            head = (
                [0, 0, 0]
                if kernel is None
                else [self._addresses[kernel], kernel.units, _chunks(kernel)]
            )
            places = map(_place, views)
            rows.append([*head, len(views), *(word for pair in places for word in pair)])
        stage = runtime().stage(rows, self._scratch)
        is_random = any(isinstance(kernel, draws.RandomFill) for kernel, _ in calls)
        return draws.with_generator(stage, self._generator) if is_random else stage

    def _numpy_stage(self, task: Task) -> Stage:
        step = task.step
        assert step is not None
        if loop := getattr(step.op, "native_stage", None):
            scan: Stage = loop([_place(x) for x in (task.out, *task.views)])
            return scan
        weak = [isinstance(x, Slot) and x.weak for x in step.inputs]
        direct = step.op.name == "matmul" and _is_blas(task)

        def stage(arrays: Arrays) -> bool:
            out = task.out.as_array(arrays[task.out.buffer.base])
            inputs = [
                x.as_array(arrays[x.buffer.base]) if isinstance(x, BufferView) else x
                for x in task.inputs
            ]
            inputs = [float(x) if is_weak else x for x, is_weak in zip(inputs, weak, strict=True)]
            if direct:
                np.matmul(inputs[0], inputs[1], out=out)
                return False
            result = np.asarray(step.op.forward(*inputs, **step.options))
            if (result.shape, result.dtype) != (out.shape, out.dtype):
                return True
            out[...] = result
            return False

        return stage


def _may_flush(program: Program, cells: Sequence[Cell]) -> bool:
    """Whether it is a training step that an estimator lets take subnormal numbers as zero."""
    trains = any(cell.tracked and isinstance(cell.data_after, int) for cell in cells)
    takes_log = any(step.op is elementwise.log for step in program.steps)  # which would give -inf
    return local.modes.flush_subnormals and trains and not takes_log


def _place(x: BufferView) -> tuple[int, int]:
    """In which array of a call a view starts, and at which byte."""
    return x.buffer.base, x.buffer.start + x.offset * x.dtype.itemsize


def _is_large(array: NDArray[Any]) -> bool:
    """Whether a constant is large, and is not a broadcast of a smaller array."""
    axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    return array.nbytes > LARGE and not any(
        np.array_equal(array.take(0, axis), array.take(-1, axis))
        and (array == array.take([0], axis)).all()
        for axis in axes
    )


def _copy(builder: Builder, out: BufferView, x: BufferView) -> None:
    if x.dtype in DTYPES and x.size:
        builder.fill(out, x, piece=False)
    else:
        slot = Slot(-1, x.shape, x.dtype)
        step = Step(elementwise.identity, (slot,), {}, slot)
        builder.tasks.append(Task("numpy", out, (x,), x.dtype, step))


def _is_blas(task: Task) -> bool:
    return (
        task.step is not None and task.step.op.builtin and task.step.op.name in ("matmul", "linear")
    )


def _reads(group: Group) -> list[BufferView]:
    """What a group takes from memory, and not from its own registers."""
    made = {task.result for task in group if not task.piece}
    return [x for task in group for x in task.views if x not in made]


def _reads_before_writing(group: Group, buffer: Buffer, old: BufferView) -> bool:
    """Whether a group reads each entry of `old` just before it writes that entry of `buffer`."""
    writer = next(task for task in group if task.out.buffer is buffer)
    plain = writer.is_loop and not writer.piece and writer.kind not in REDUCTIONS
    return plain and old.moved(buffer) == writer.out


def _describe(group: Group, stored: set[Buffer], threads: int) -> kernels.Call:
    task = group[0]
    if task.is_loop:
        return loops.describe(group, stored)
    if task.kind == "dot":
        return Product.describe(group, stored, threads)
    if task.kind == "transpose":
        return Transpose.describe(task)
    if task.kind in ("gather", "put", "accumulate"):
        return RowMover.describe(task)
    if task.kind == "draw":
        return draws.RandomFill.describe(task)
    return None, task.views if task.kind == "check" else [task.out, *task.views]


def _chunks(kernel: kernels.Kernel) -> int:
    if HOST.threads == 1 or kernel.cycles < _WORTH_THREADS:
        return 1
    return min(kernel.units, HOST.threads * (1 if kernel.cycles < 2 * _WORTH_THREADS else 8))


def _description(runs: list[chains.Run], calls: list[kernels.Call]) -> list[str]:
    """A line for each kind of call, for `report()`."""
    lines: Counter[str] = Counter()
    for run, (kernel, _) in zip(runs, calls, strict=True):
        line = "; ".join(map(_line, run.groups))
        line = f"in {kernel.units} parts: {line}" if kernel and len(run.groups) > 1 else line
        lines[line + (" (threaded)" if kernel and _chunks(kernel) > 1 else "")] += 1
    distinct = len({kernel for kernel, _ in calls} - {None})
    head = f"{len(calls)} calls, {distinct} distinct native kernels"
    return [head, *(f"{line} ({n} times)" if n > 1 else line for line, n in lines.items())]


def _line(group: Group) -> str:
    task, shape = group[0], "x".join(map(str, group[0].out.shape)) or "a scalar"
    kinds = ", ".join(t.kind for t in group if t.is_loop)
    if task.step is not None and hasattr(task.step.op, "native_stage"):
        return f"native loop: {task.step.op.name}, giving {shape}"
    if task.kind == "numpy" and task.step is not None:
        return f"{'BLAS' if _is_blas(task) else 'NumPy'}: {task.step.op.name}, giving {shape}"
    if task.is_loop:
        return f"{'fused' if len(group) > 1 else 'loop'} over {shape}: {kinds or 'copy'}"
    return _NAMES[task.kind].format(shape) + (kinds and f", then {kinds}")
