"""The observer that every recorded call runs under. It keeps what is needed to repeat the call."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.checks import checked_output
from autograd.core.node import Node, next_serial, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.jit.errors import Reason, Refusal
from autograd.jit.program import Operands, Options
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.rematerialize import Rematerializer
from autograd.jit.scans.guarded import While
from autograd.jit.scans.rolling import ControlFlow, rolled
from autograd.jit.snapshot import Snapshot
from autograd.modes import Observer, local
from autograd.support.site import user_line
from autograd.transforms.control import WhileLoop


class Journal(Observer):
    """Saves each tensor from outside the call, in `before`, just before it is first used.

    The forward function of a user's op may have side effects, so it must run once for each real
    call. A dry run is therefore given the results from the journal of the `real` call.
    """

    records = True

    def __init__(self, real: Journal | None = None, native: bool = False) -> None:
        self.native: bool = real.native if real else native
        self.before = Snapshot()
        self.written: set[int] = set()  # the ids of the tensors whose data has been replaced
        self.reads_grad: dict[int, bool] = {}  # by a tensor's id: whether before it is replaced
        self.swept = self.stored = False  # a sweep has run, and then a .grad has been set
        self.refusal: Refusal | None = None
        self.met_values = self._transforms_floats = False
        self.memory = Rematerializer()
        self._is_dry = real is not None
        self._start = next_serial()
        self._loops: list[While] = []  # held, so that a dry run finds their bodies built
        self._results: list[tuple[Op, list[Any], NDArray[Any]]] = []
        self._reused = deque(real._results if real else ())

    def reads(self, tensor: Tensor, field: str) -> None:
        if tensor.serial < self._start:
            self.before.add(tensor)
            if field == "grad":
                self.reads_grad.setdefault(id(tensor), True)

    def writes(self, tensor: Tensor, field: str) -> None:
        if field == "grad" and tensor.serial < self._start:
            self.reads_grad.setdefault(id(tensor), False)
        self.reads(tensor, field)
        self.stored |= field == "grad" and self.swept
        # The new weights and state of a dry run are only compared, one after the other.
        self.memory.takes_updates = self.stored and self._is_dry
        if field == "data" and tensor.serial < self._start:
            self.written.add(id(tensor))

    def escape(self, how: str, node: Any = None) -> None:
        if isinstance(node, Tensor):
            self.reads(node, "data")
        elif isinstance(node, Value):
            self._meet_values()
        elif not (self.met_values or self._transforms_floats):  # such as a hook that is registered
            self.refusal = self.refusal or Refusal(Reason.ESCAPES, (how,), user_line())

    def forward(
        self, op: Op, inputs: Operands, saved: Operands, options: Options, result: Any
    ) -> None:
        if any(isinstance(x, Value) for x in inputs):
            self._meet_values()
        if isinstance(op, While):
            self._loops.append(op)
        if not op.builtin:
            self._results.append((op, [np.array(x) for x in saved[1:]], np.array(saved[0])))
        self.memory.add(op, inputs, saved, options, result)

    def backward(self, node: Node, position: int, upstream: Any, contribution: Any) -> None:
        self.swept = True

    def summed(self, node: Node, gradient: Any) -> Any:
        return self.memory.summed(node, gradient)

    def repeats(self, loop: ControlFlow) -> object:
        """Run an `odeint` as a compiled loop already: its steps would take seconds in Python."""
        is_solver = isinstance(loop, WhileLoop) and loop.recomputes
        return rolled(loop, Recorder(self, self.native)) if is_solver else None

    def level_of(self, op: Op, inputs: Operands) -> Journal | None:
        """Have the engine call `run` in place of a user's op."""
        return self if self._reused and not op.builtin else None

    def run(self, op: Op, inputs: Operands, options: Options) -> NDArray[Any]:
        """The result that `op` had in the real call, if it had the same inputs there."""
        same_op, same_inputs, result = self._reused[0]
        data = [raw(x) for x in inputs]
        if same_op.name == op.name and [*map(np.shape, data)] == [x.shape for x in same_inputs]:
            pairs = zip(data, same_inputs, strict=True)
            if all(np.allclose(a, b, 1e-3, 1e-6, equal_nan=True) for a, b in pairs):
                self._reused.popleft()
                return result
        return np.asarray(checked_output(op, data, options, tracked=False))

    def _meet_values(self, *event: Any, **named: Any) -> None:
        """A step on Values is traced in another way, and runs much faster with no observer."""
        # A transform makes Values of floats, but in a dry run it gets tracers, which are Tensors.
        self._transforms_floats |= local.modes.differentiating and not self.met_values
        if self._transforms_floats:
            return
        self.met_values = True
        observer = local.modes.observer
        if observer is self or getattr(observer, "outer", None) is self:
            local.modes.observer = None

    applies_to_values = reads_value = _meet_values
