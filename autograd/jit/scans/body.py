"""The body of a loop, and the observer that writes it down."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from autograd.core.node import Node, next_serial, raw
from autograd.core.tensor import Tensor
from autograd.jit.constants import LARGE, kept
from autograd.jit.program import Program, Slot, Step
from autograd.jit.record.stand_ins import Number
from autograd.modes import Observer, local, switch
from autograd.ops.op import Op

_known: WeakValueDictionary[Any, Body] = WeakValueDictionary()


@dataclass(eq=False)
class Body:
    """A program from the carry, a row of each sequence and what is fixed, to the carry and `y`.

    All of its results have one dtype.
    """

    program: Program
    carried: int  # the first so many inputs and results are the carry
    sequences: int  # and so many inputs follow it
    tracking: list[bool]  # for each step, whether gradients pass through it
    examples: list[Any]  # inputs on which no step raises
    native: bool
    derived: dict[Any, Any] = field(default_factory=dict)  # what has been made from it so far

    def interned(self) -> Body:
        """The one object for all equal bodies, so that recordings agree and build it once."""
        program = self.program
        steps = tuple((step.key(), step.output) for step in program.steps)
        constants = tuple((slot, id(array)) for slot, array in program.constants.items())
        ends = tuple(program.inputs), tuple(program.results), self.carried, self.sequences
        return _known.setdefault((steps, constants, ends, *self.tracking, self.native), self)

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """The carry, the sequences, and the fixed inputs."""
        a, b = self.carried, self.carried + self.sequences
        return list(inputs[:a]), list(inputs[a:b]), list(inputs[b:])

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """One round on Tensors, with a graph."""
        program = self.program
        nodes = {slot: Tensor._leaf(array.view()) for slot, array in program.constants.items()}
        nodes |= dict(zip(program.inputs, inputs, strict=True))
        for step, tracking in zip(program.steps, self.tracking, strict=True):
            operands = tuple(nodes[x] if isinstance(x, Slot) else x for x in step.inputs)
            apply = Number._computed if step.output.weak else Tensor._apply
            with switch("tracking", tracking):
                nodes[step.output] = apply(step.op, operands, step.options)
        return [nodes[x] for x in program.results]


class Scribe(Observer):
    """Writes down the ops from `given` on, and tells the `outer` observer all that it hears.

    `fixed` collects the Tensors from before. `varies(array)` says if the outer program computes an
    array. `failed` means that ops alone do not describe what has happened.
    """

    records = True

    def __init__(
        self, given: Sequence[Tensor], outer: Observer, varies: Callable[[Any], bool], native: bool
    ) -> None:
        self.outer, self.varies, self.native = outer, varies, native
        self.fixed: list[Tensor] = []
        self.failed = False
        self._program, self._start = Program(), next_serial()
        self._tracking: list[bool] = []
        self._examples: list[Any] = []
        self._slots: dict[int, tuple[Slot, bool, Any]] = {}  # the object is held, to keep its id
        for x in given:
            self._input(x)

    def _new(self, key: Any, like: Any, tracked: bool) -> Slot:
        slot = Slot(len(self._slots), like.shape, like.dtype, isinstance(like, Number))
        self._slots[id(key)] = slot, tracked, key
        return slot

    def _input(self, x: Tensor) -> Slot:
        self._program.inputs.append(self._new(x, x, x._tracked))
        self._examples.append(x._data if isinstance(x, Number) else np.array(x._data))
        return self._program.inputs[-1]

    def _slot(self, x: Any, data: Any) -> Slot:
        """A new Tensor is known by its array, since an update binds it to another."""
        is_tensor = isinstance(x, Tensor)
        is_fixed = is_tensor and (x.serial < self._start or isinstance(x, Number))
        key, tracked = x if is_fixed else data, is_tensor and x._tracked
        if id(key) in self._slots:
            slot, was_tracked, _ = self._slots[id(key)]
            self.failed |= tracked != was_tracked
            if slot not in self._program.constants or kept(data) is self._program.constants[slot]:
                return slot
        if is_fixed:
            self.fixed.append(x)
            return self._input(x)
        self.failed |= tracked or self.varies(data) or id(key) in self._slots
        if np.asarray(data).nbytes > LARGE:  # native code gets such an array as an input
            self.fixed.append(Tensor._leaf(kept(np.asarray(data)).view()))
            return self._input(self.fixed[-1])
        slot = self._new(key, data, False)
        self._program.constants[slot] = kept(np.asarray(data))
        return slot

    def body(self, results: Sequence[Tensor], carried: int, sequences: int) -> Body | None:
        """What has been written down, if that is all that the results depend on."""
        program = self._program
        program.results = [self._slot(x, x._data) for x in results]
        is_empty = any(0 in x.shape for x in (*program.inputs, *program.results))
        if self.failed or is_empty or len({x.dtype for x in program.results}) != 1:
            return None
        parts = self._tracking, self._examples, self.native
        return Body(program, carried, sequences, *parts).interned()

    # The observer's hooks

    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        seen: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        self.outer.forward(op, inputs, seen, options, result)
        nodes = [x for x in (result, *inputs) if isinstance(x, Node)]
        self.failed |= not op.pure or not all(isinstance(x, Tensor) for x in nodes)
        if self.failed:
            return
        slots = tuple(
            self._slot(x, data) if isinstance(x, Tensor | np.ndarray) else data
            for x, data in zip(inputs, seen[1:], strict=True)
        )
        key = result if isinstance(result, Number) else raw(result)
        self._program.steps.append(
            Step(op, slots, dict(options), self._new(key, result, result._tracked))
        )
        self._tracking.append(local.modes.tracking)

    def reads(self, tensor: Any, field: str) -> None:
        self.failed |= field != "data"
        self.outer.reads(tensor, field)

    def writes(self, tensor: Any, field: str) -> None:
        self.failed |= field != "data" or tensor.serial < self._start
        self.outer.writes(tensor, field)

    def escape(self, how: str, node: Any = None) -> None:
        self.failed = True
        self.outer.escape(how, node)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        return self.outer.setting(holder, key)

    def backward(self, *news: Any) -> None:
        self.outer.backward(*news)
