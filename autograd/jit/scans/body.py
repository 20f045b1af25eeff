"""The body of a loop, and the recorder that writes it down."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from autograd.core.op import Op
from autograd.core.tensor import Tensor, as_tensor
from autograd.jit.constants import LARGE, kept
from autograd.jit.errors import Reason
from autograd.jit.interpreter import on_numpy
from autograd.jit.program import Program, Slot, simplified
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Number
from autograd.modes import Observer, local, switch

_known: WeakValueDictionary[object, Body] = WeakValueDictionary()


@dataclass(eq=False)
class Body:
    """A program from the carry, a row of each sequence and what is fixed, to the carry and `y`.

    All of its results have one dtype.
    """

    program: Program
    carried: int  # the first so many inputs and results are the carry
    sequences: int  # and so many inputs follow it
    examples: list[Any]  # inputs on which no step raises
    native: bool
    derived: dict[object, Any] = field(default_factory=dict)  # what has been made from it so far

    def interned(self) -> Body:
        """The one object for all equal bodies, so that recordings agree and build it once."""
        program = self.program
        steps = tuple((step.key(), step.output, step.tracking) for step in program.steps)
        constants = tuple((slot, id(array)) for slot, array in program.constants.items())
        ends = tuple(program.inputs), tuple(program.results), self.carried, self.sequences
        return _known.setdefault((steps, constants, ends, self.native), self)

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """The carry, the sequences, and the fixed inputs."""
        a, b = self.carried, self.carried + self.sequences
        return list(inputs[:a]), list(inputs[a:b]), list(inputs[b:])

    @cached_property
    def on_numpy(self) -> Callable[..., list[Any]]:
        """One round, as a function of arrays."""
        return on_numpy(simplified(self.program))

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """One round. If there are Tensors among the inputs, it is made of ops, and has a graph."""
        if not any(isinstance(x, Tensor) for x in inputs):
            return self.on_numpy(*inputs)
        program, tracking = self.program, local.modes.tracking
        nodes = {slot: Tensor._leaf(array.view()) for slot, array in program.constants.items()}
        nodes |= dict(zip(program.inputs, map(as_operand, inputs), strict=True))
        for step in program.steps:
            operands = tuple(nodes[x] if isinstance(x, Slot) else x for x in step.inputs)
            apply = Number._computed if step.output.weak else Tensor._apply
            with switch("tracking", tracking and step.tracking):
                nodes[step.output] = apply(step.op, operands, step.options)
        return [nodes[x] for x in program.results]


def as_operand(x: Any) -> Tensor:
    """An array as a Tensor. A Tensor stays what it is, also if it is a tracer."""
    return x if isinstance(x, Tensor) else as_tensor(x)


class BodyRecorder(Recorder):
    """Records one round of a loop, whose first inputs are `given`.

    Each Tensor from before the round that it uses becomes one more input, and is put in `fixed`.
    """

    def __init__(self, given: Sequence[Tensor], outer: Observer, native: bool) -> None:
        super().__init__(outer, native)
        self.fixed: list[Tensor] = []
        self._examples: dict[Slot, Any] = {}
        self._tracked: set[Slot] = set()
        for x in given:
            self.add_input(x)

    def may_use_tracers(self) -> bool:
        return isinstance(self.outer, Recorder) and self.outer.may_use_tracers()

    def _require(self, condition: bool) -> None:
        """If it does not hold, later rounds may differ from this one, and the loop is unrolled."""
        if not condition:
            self.refuse(Reason.ESCAPES, "its rounds may differ")

    def _key(self, x: Any, data: Any) -> Any:
        # Two older Tensors may share an array, and yet each have a gradient of its own.
        return x if isinstance(x, Tensor) and x.serial < self._start else super()._key(x, data)

    def add_input(self, tensor: Tensor) -> Slot:
        slot = super().add_input(tensor)
        self._examples[slot] = tensor._data if slot.weak else np.array(tensor._data)
        self._tracked |= {slot} if tensor._tracked else set()
        return slot

    def _variable(self, x: Any, data: Any) -> Slot | None:
        slot = super()._variable(x, data)
        if slot is None and isinstance(x, Tensor) and self._key(x, data) is x:
            self.fixed.append(x)
            return self.add_input(x)
        self._require(getattr(x, "_tracked", False) == (slot in self._tracked))
        self._require(slot is not None or not self._varies_outside(data))
        return slot

    def _varies_outside(self, data: object) -> bool:
        outer = self.outer
        while isinstance(outer, Recorder) and not outer.varies(data):
            outer = outer.outer
        return isinstance(outer, Recorder)

    def _constant(self, x: Any, data: Any) -> Slot:
        if np.asarray(data).nbytes <= LARGE:
            return super()._constant(x, data)
        self.fixed.append(Tensor._leaf(kept(np.asarray(data)).view()))  # native code wants an input
        return self.add_input(self.fixed[-1])

    def body(self, results: Sequence[Tensor], carried: int, sequences: int) -> Body | None:
        """What has been recorded, if that is all that the results depend on."""
        program = self.program
        program.results = [self.slot_of(x) for x in results]
        is_empty = any(0 in x.shape for x in (*program.inputs, *program.results))
        if self.refusal or is_empty or len({x.dtype for x in program.results}) > 1:
            return None
        examples = [self._examples[x] for x in program.inputs]
        return Body(program, carried, sequences, examples, self.native).interned()

    # The observer's hooks

    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        self._require(op.pure)
        super().forward(op, inputs, saved, options, result)
        if not self.refusal and result._tracked and (slot := self._known(saved[0])):
            self._tracked.add(slot)

    def reads(self, tensor: Tensor, field: str) -> None:
        self._require(field == "data")
        super().reads(tensor, field)

    def writes(self, tensor: Tensor, field: str) -> None:
        self._require(field == "data" and tensor.serial > self._start)
        super().writes(tensor, field)
