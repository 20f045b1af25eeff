"""An executable for eager code, which takes and gives arrays in whatever layout they have."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from autograd.core.tensor import Tensor
from autograd.jit.native.builder import Builder
from autograd.jit.native.executable import Executable
from autograd.jit.native.ir import Buffer, BufferView, Group, Task
from autograd.jit.native.memory import trim_heap, untouched
from autograd.jit.native.runtime import Stage
from autograd.jit.program import Program, Slot
from autograd.jit.record.cells import Cell
from autograd.ops.operands import Shape, quiet
from autograd.support.forks import after_fork


class _Shared:
    """One workspace serves all of these executables, so they run one at a time."""

    lock = threading.RLock()
    workspace = untouched(0)


@after_fork
def _renew_lock() -> None:
    _Shared.lock = threading.RLock()


class StridedExecutable(Executable):
    """A program whose inputs have the given `strides`, in entries.

    `orders` has, for some results by position, the axes from the slowest in memory to the fastest.
    Any other lies as its last kernel writes it, so images stay channels-last from layer to layer.
    With `in_place`, the results are written over the first so many inputs, which are in C order.
    """

    def __init__(
        self,
        program: Program,
        strides: Mapping[Slot, Shape],
        orders: Mapping[int, Shape],
        in_place: bool,
    ) -> None:
        self._strides, self._orders, self._uses_numpy = strides, orders, False
        # For each result: its shape in memory, its dtype, and the transpose that gives its shape.
        self._outputs: list[tuple[Shape, np.dtype[Any], Shape | None]] = []
        cells = [
            Cell(Tensor._leaf(None), None, False, None, data_before=slot, data_after=position)
            for position, slot in enumerate(program.inputs[: len(program.results) * in_place])
        ]
        super().__init__(replace(program), cells)
        self._bytes, self.workspace = len(self.workspace), untouched(0)
        trim_heap()  # of what the recording and LLVM have used
        self._constants = [x for x in self.externals if isinstance(x, np.ndarray)]

    def _numpy_stage(self, task: Task) -> Stage:
        self._uses_numpy = True
        return quiet(super()._numpy_stage(task))

    def _external(self, key: Slot | int | NDArray[Any], slot: Slot) -> BufferView:
        view = super()._external(key, slot)
        if key is not slot or slot not in self._strides:
            return view
        view = view.strided(slot.shape, self._strides[slot])
        view.buffer.size = 1 + sum(
            (n - 1) * s for n, s in zip(view.shape, view.strides, strict=True)
        )
        return view

    def _bind_results(
        self, builder: Builder, views: dict[Slot, BufferView], cells: Sequence[Cell]
    ) -> tuple[list[Group], set[Buffer]]:
        if cells:
            return super()._bind_results(builder, views, cells)
        slots = []
        for position, slot in enumerate(self.program.results):
            view, back = views[slot], None
            order = self._orders.get(position, view.order)
            if order != tuple(sorted(order)):
                turned, back = view.transposed(order), tuple(np.argsort(order).tolist())
                slot = Slot(-2 - position, turned.shape, slot.dtype)
                views[slot] = turned
            slots.append(slot)
            self._outputs.append((slot.shape, slot.dtype, back))
        self.program.results = slots
        return super()._bind_results(builder, views, cells)

    def __call__(
        self, arrays: Sequence[NDArray[Any]], numbers: Sequence[float] = ()
    ) -> list[NDArray[Any]] | None:
        """New arrays with the results, or None if a check on the inputs has failed."""
        results = [np.empty(shape, dtype) for shape, dtype, _ in self._outputs]
        with _Shared.lock:
            if len(_Shared.workspace) < self._bytes:
                _Shared.workspace = untouched(self._bytes)
            workspace = _Shared.workspace
            if self._uses_numpy:  # which needs plain blocks of memory, and may call other kernels
                arrays, workspace = [_span(x) for x in arrays], untouched(self._bytes)
            for i, number in enumerate(numbers):
                self.numbers[i] = number  # type: ignore[call-overload]
            everything = (self.arena, workspace, *self._constants, *arrays, *results)
            for stage in self.stages:
                if stage(everything):
                    return None
        return [
            x if back is None else x.transpose(back)
            for x, (_, _, back) in zip(results, self._outputs, strict=True)
        ]


def _span(x: NDArray[Any]) -> NDArray[Any]:
    """The memory from the first entry of `x` to its last, as a vector."""
    last = sum((n - 1) * stride for n, stride in zip(x.shape, x.strides, strict=True))
    return as_strided(x, (1 + last // x.itemsize,), (x.itemsize,))
