"""The body of a loop: how it is recorded, run and shortened."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from autograd.core.op import Op
from autograd.core.tensor import Tensor, as_tensor
from autograd.jit.constants import LARGE, kept
from autograd.jit.errors import Reason
from autograd.jit.interpreter import on_numpy
from autograd.jit.program import Operands, Options, Program, Slot, simplified
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Number
from autograd.modes import Observer, local, switch
from autograd.ops.operands import quiet

_NARROW = 4  # entries in a row that is hoisted; wider ones gain less than their memory costs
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

    def split(self, inputs: Operands) -> tuple[list[Any], list[Any], list[Any]]:
        """The carry, the sequences, and the fixed inputs."""
        a, b = self.carried, self.carried + self.sequences
        return list(inputs[:a]), list(inputs[a:b]), list(inputs[b:])

    @cached_property
    def on_numpy(self) -> Callable[..., list[Any]]:
        """One round, as a function of arrays."""
        return on_numpy(simplified(self.program))

    def __call__(self, inputs: Operands) -> list[Any]:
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
    If it `is_speculative`, only the ops matter and not their values, so inner while loops are
    recorded without being run.
    """

    def __init__(
        self, given: Sequence[Tensor], outer: Observer, native: bool, is_speculative: bool = False
    ) -> None:
        super().__init__(outer, native)
        self.is_speculative = is_speculative or outer.is_speculative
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
        self._require(self._is_tracked_alike(x, slot))
        self._require(slot is not None or not self._varies_outside(data))
        return slot

    def _is_tracked_alike(self, x: Any, slot: Slot | None) -> bool:
        """Whether `x` is tracked exactly if the op that made it gave a tracked result."""
        return bool(getattr(x, "_tracked", False) == (slot in self._tracked))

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
        self, op: Op, inputs: Operands, saved: Operands, options: Options, result: Any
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


@quiet
def hoisted(body: Body, inputs: Sequence[Any]) -> tuple[Body, list[Any]]:
    """A shorter body for the same loop, and its inputs: what needs no carry is computed for all
    rows at once. In the gradient of a loop on scalars, that is most of the work."""
    program = body.program
    carry, sequences, fixed = body.split(program.inputs)
    given = dict(zip(program.inputs, inputs, strict=True))
    known = {x: given[x] for x in (*sequences, *fixed)} | program.constants
    examples = dict(zip(program.inputs, body.examples, strict=True)) | program.constants
    rows, steps = set(sequences), []
    for step in program.steps:
        out, slots = step.output, step.slots
        along = [x for x in slots if x in rows]
        lined_up = step.op.elementwise and all(x.shape == out.shape for x in along)
        fits = not along or (lined_up and math.prod(out.shape) <= _NARROW)
        if not (fits and all(x in known for x in slots)):
            steps.append(step)
            continue
        with switch("tracking", step.tracking and local.modes.tracking):
            known[out] = step.op(*_operands(step.inputs, known), **step.options)
            example = step.op.forward(*_operands(step.inputs, examples), **step.options)
        examples[out] = float(example) if out.weak else np.asarray(example)
        known[out] = np.asarray(known[out]) if isinstance(known[out], np.generic) else known[out]
        rows |= {out} if along else set()

    used = [*(x for step in steps for x in step.inputs), *program.results]
    used = [x for x in used if isinstance(x, Slot) and x in known and x not in program.constants]
    sequences = [x for x in dict.fromkeys(used) if x in rows]
    slots = [*carry, *sequences, *(x for x in dict.fromkeys(used) if x not in rows)]
    shorter = replace(
        body,
        program=Program(slots, program.constants, steps, program.results),
        sequences=len(sequences),
        examples=[examples[x] for x in slots],
        derived={},
    ).interned()
    body.derived["hoisted", id(shorter)] = shorter  # which keeps what is built for it
    return shorter, [(given | known)[x] for x in slots]


def _operands(inputs: Operands, values: dict[Slot, Any]) -> list[Any]:
    return [values[x] if isinstance(x, Slot) else x for x in inputs]
