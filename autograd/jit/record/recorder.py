"""The observer that writes the ops of an eager run into a flat program.

`StepRecorder` extends it for a whole step, and `BodyRecorder` for one round of a `scan`.
"""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autograd.core.node import Node, next_serial, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.jit.constants import kept, matches
from autograd.jit.errors import Reason, Refusal
from autograd.jit.program import Operands, Options, Program, Slot, Step
from autograd.jit.record.tracers import Number
from autograd.modes import Observer, local
from autograd.ops import index
from autograd.support.site import user_line


class Recorder(Observer):
    """Follows arrays by identity: each one is an input, the output of a step, or a constant.

    It passes every event on to the `outer` observer. `refusal` is the first reason why the program
    does not describe the run. `native` says which back end runs the loops that it makes of scans.
    """

    records = True
    passes_ops_on = True  # False if the run is only for the record, and no part of the outer one

    def __init__(self, outer: Observer, native: bool) -> None:
        self.outer, self.native = outer, native
        self.program = Program()
        self.refusal: Refusal | None = None
        self._start = next_serial()  # nodes with a lower serial come from outside the run
        self._slots: dict[int, tuple[Slot, Callable[[], object]]] = {}
        self._constants: dict[int, Slot] = {}
        self._count = 0

    def refuse(self, reason: Reason, *details: object) -> None:
        """Stop recording. The run itself goes on."""
        self.refusal = self.refusal or Refusal(reason, details, user_line())

    def may_use_tracers(self) -> bool:
        """Whether the user's code may be given tracers, which only a dry run allows."""
        return False

    # Slots

    def _key(self, x: Any, data: Any) -> Any:
        """What an operand is known by: its array, since an update gives a Tensor a new one."""
        return x if isinstance(x, Number) else data

    def _new_slot(self, key: Any) -> Slot:
        like = key if isinstance(key, Number) else raw(key)
        slot = Slot(self._count, tuple(like.shape), like.dtype, isinstance(key, Number))
        self._count += 1
        self._slots[id(key)] = slot, weakref.ref(key)
        return slot

    def add_input(self, tensor: Tensor) -> Slot:
        """Make the present data of `tensor` an input of the program."""
        self.program.inputs.append(self._new_slot(self._key(tensor, tensor._data)))
        return self.program.inputs[-1]

    def _known(self, key: object) -> Slot | None:
        slot, alive = self._slots.get(id(key), (None, lambda: None))
        return slot if alive() is key else None

    def alias(self, key: object, twin: object) -> None:
        """Let `twin` stand for the slot of `key`, if that has one."""
        if (slot := self._known(key)) is not None:
            self._slots[id(twin)] = slot, weakref.ref(twin)

    def varies(self, key: object) -> bool:
        """Whether an array or a Number may hold something else in another run."""
        return (slot := self._known(key)) is not None and slot not in self.program.constants

    def _variable(self, x: Any, data: Any) -> Slot | None:
        """The slot of an operand, unless it is a constant."""
        key = self._key(x, data)
        return self._known(key) if self.varies(key) else None

    def _constant(self, x: Any, data: Any) -> Slot:
        """The slot of a constant. A bare array may have been written to since its last use."""
        slot, array, constants = self._known(data), np.asarray(data), self.program.constants
        if slot is None or not matches(array, constants[slot]):
            copy = kept(array)
            slot = self._constants[id(copy)] = self._constants.get(id(copy)) or self._new_slot(copy)
            constants[slot] = copy
            self.alias(copy, array if isinstance(data, float) else data)
        return slot

    def slot_of(self, tensor: Tensor) -> Slot:
        """The slot of what `tensor` holds now."""
        self.reads(tensor, "data")
        tensor._refresh()
        return self._variable(tensor, tensor._data) or self._constant(tensor, tensor._data)

    def is_variable(self, tensor: Tensor) -> bool:
        """Whether `tensor` may hold something else in another run."""
        return self.slot_of(tensor) not in self.program.constants

    def _record(self, op: Op, operands: Operands, options: Options, result: Tensor) -> Step | None:
        """Add a step, unless its result is a constant, which is noted only if it is used."""
        arrays = {i: x for i, x in enumerate(operands) if isinstance(x[0], Tensor | np.ndarray)}
        variables = {i: slot for i, x in arrays.items() if (slot := self._variable(*x))}
        if op.pure and not variables:
            return None
        if op is index.gather and any(i and x.dtype == bool for i, x in variables.items()):
            self.refuse(Reason.MASK)
        inputs = tuple(
            variables.get(i) or self._constant(x, data) if i in arrays else data
            for i, (x, data) in enumerate(operands)
        )
        output = self._new_slot(self._key(result, result._data))
        self.program.steps.append(Step(op, inputs, dict(options), output, local.modes.tracking))
        return self.program.steps[-1]

    # The observer's hooks

    def forward(
        self, op: Op, inputs: Operands, saved: Operands, options: Options, result: Any
    ) -> None:
        if not all(isinstance(x, Tensor) for x in (result, *inputs) if isinstance(x, Node)):
            self.refuse(Reason.MIXES_VALUES)
        if not self.refusal:
            self._record(op, list(zip(inputs, saved[1:], strict=True)), options, result)
        if self.passes_ops_on:
            self.outer.forward(op, inputs, saved, options, result)
        self.alias(saved[0], result._data)  # the journal may have replaced it by a recipe

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        self.outer.backward(node, position, upstream, contribution)

    def summed(self, node: Any, gradient: Any) -> Any:
        return self.outer.summed(node, gradient)

    def reads(self, tensor: Tensor, field: str) -> None:
        self.outer.reads(tensor, field)

    def writes(self, tensor: Tensor, field: str) -> None:
        self.outer.writes(tensor, field)

    def escape(self, how: str, node: Any = None) -> None:
        self.outer.escape(how, node)
        is_new = isinstance(node, Tensor) and node.serial > self._start
        if not is_new or self._variable(node, node._data):  # a constant may be read freely
            self.refuse(Reason.ESCAPES if node is None else Reason.READS_VALUE, how)

    def level_of(self, op: Op, inputs: Operands) -> Any:
        return self.outer.level_of(op, inputs)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        return self.outer.setting(holder, key)

    def applies_to_values(self, op: Op, inputs: Operands, options: Options) -> Any:
        return self.outer.applies_to_values(op, inputs, options)

    def reads_value(self, value: Any, field: str) -> Any:
        return self.outer.reads_value(value, field)
