"""The recorder: it watches one eager call and notes each op in a flat program."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograd.core.node import Node, next_serial, raw, topological_order
from autograd.core.ownership import held_elsewhere
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.jit.constants import kept, matches
from autograd.jit.guards.bytecode import is_updating_data
from autograd.jit.guards.names import is_plain
from autograd.jit.program import Program, Slot, Step, frozen
from autograd.jit.record.arguments import Arguments, mapped, result_tensor
from autograd.jit.record.cells import UNTOUCHED, Cell, Loan, Result, Setting
from autograd.jit.record.stand_ins import Array, Number, StandIn, marked
from autograd.jit.record.thrift import Thrift
from autograd.modes import Observer, local, switch
from autograd.ops import elementwise, index
from autograd.ops.op import Op
from autograd.ops.random import generator
from autograd.support import trees
from autograd.support.site import Site, is_library, user_line


class Recorder(Observer):
    """Follows arrays by identity: each one is an input, the output of a step, or a constant."""

    records = True

    def __init__(self, arguments: Arguments, rolled: Callable[..., Any]) -> None:
        self._rolled = rolled  # makes a real loop of a scan
        self.program = Program()
        self.lines: list[Site] = []  # one for each step
        self.sources: dict[Slot, str] = {}  # for the inputs that no cell holds: an expression
        self.cells: dict[int, Cell] = {}
        self.settings: dict[tuple[int, str], Setting] = {}
        self.lost_write: Callable[[], None] | None = None  # called just before it is reported
        self.met_values: Callable[[], None] = lambda: None  # called before any is changed
        self._reversible, self.borrowed = True, False
        self.template: Any = None
        self.refusal = arguments.refusal
        self._names = arguments.names
        self._paths = {id(t): path for path, t in reversed(arguments.tensors.items())}
        self._slots: dict[int, tuple[Slot, Callable[[], Any]]] = {}
        self._constants: dict[int, Slot] = {}
        self._before: list[tuple[Tensor, Any, Any, bool]] = []
        self._count = 0
        self._grads: dict[int, Tensor] = {}
        self._loans: dict[int, Loan] = {}
        self._swept = self._stored = self._in_sweep = False
        self._start, self._draws = next_serial(), generator().bit_generator.state
        self.thrift = Thrift(self._same)
        self._errors = _raised_errors()
        for path, tensor in arguments.inputs.items():
            self._grads[id(tensor)] = tensor  # like a gradient, it needs no cell of its own
            self.sources[self._input(tensor)] = path

    # Slots

    def _new(self, x: Any) -> Slot:
        """A slot for an array or a Number."""
        slot = Slot(self._count, x.shape, x.dtype, isinstance(x, Number))
        self._count += 1
        self._slots[id(x)] = slot, weakref.ref(x)
        return slot

    def _input(self, tensor: Tensor) -> Slot:
        slot = self._new(tensor if isinstance(tensor, Number) else tensor._data)
        self.program.inputs.append(slot)
        return slot

    def _known(self, x: Any) -> Slot | None:
        slot, alive = self._slots.get(id(x), (None, lambda: None))
        return slot if alive() is x else None

    def _same(self, x: Any, twin: Any) -> None:
        if (slot := self._known(x)) is not None:
            self._slots[id(twin)] = slot, weakref.ref(twin)

    def fallible(self, arguments: Arguments) -> dict[Slot, Any]:
        """The numbers for which Python's operator may raise, with that operator."""
        slots = ((self._known(x), function) for x, function in arguments.doings.fallible)
        return {slot: function for slot, function in slots if slot is not None}

    def _slot(self, x: Any) -> Slot:
        """The slot of an array or a Number. One from outside the program is a constant."""
        slot, constants = self._known(x), self.program.constants
        if slot is not None and slot not in constants:
            return slot
        if isinstance(x, Number):
            self.refuse("a float argument of an earlier call is used")
        array = np.asarray(raw(x))
        if slot is None or not matches(array, constants[slot]):
            copy = kept(array)
            slot = self._constants[id(copy)] = self._constants.get(id(copy)) or self._new(x)
            self._slots[id(x)], constants[slot] = (slot, weakref.ref(x)), copy
        return slot

    def _slot_of(self, tensor: Tensor) -> Slot:
        self.reads(tensor, "data")
        tensor._refresh()
        return self._slot(tensor if isinstance(tensor, Number) else tensor._data)

    def _result(self, tensor: Tensor) -> int:
        self.program.results.append(self._slot_of(tensor))
        return len(self.program.results) - 1

    def _cell(self, tensor: Tensor) -> Cell | None:
        if tensor.serial > self._start or id(tensor) in self._grads or isinstance(tensor, Number):
            return None
        if id(tensor) not in self.cells:
            self.cells[id(tensor)] = Cell(tensor, self._paths.get(id(tensor)), tensor._tracked)
            self._before.append((tensor, None, tensor._grad, tensor._tracked))
            if tensor.op is not None:
                self.refuse("it uses a tensor whose graph was built outside it")
        return self.cells[id(tensor)]

    def _own_input(self, tensor: Tensor) -> Slot:
        # Two tensors may share an array now and part later, so each gets an identity of its own.
        if self.records and not tensor._shared and held_elsewhere(tensor):
            self._loans[id(tensor)], self.borrowed = Loan(tensor), True
        elif self.records:
            tensor._data, tensor._shared = tensor._data.view(), True
        self._before.append((tensor, tensor._data, tensor._grad, tensor._tracked))
        return self._input(tensor)

    # The observer's hooks

    def refuse(self, reason: str) -> None:
        """Note the first reason why this call cannot be replayed."""
        self.refusal = self.refusal or f"{reason} ({user_line()})"

    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        seen: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        if not all(isinstance(x, Tensor) for x in (result, *inputs) if isinstance(x, Node)):
            self._meet_values()
            self._reversible = False
        if not local.modes.sweeping and _raised_errors() > self._errors:
            self.refuse("it has NumPy raise errors, which is a branch on the data")
        if self.refusal:
            return
        slots = tuple(
            self._slot(x if isinstance(x, Number) else data)
            if isinstance(x, Tensor | np.ndarray)
            else data
            for x, data in zip(inputs, seen[1:], strict=True)
        )
        varying = [x for x in slots if isinstance(x, Slot) and x not in self.program.constants]
        if op is index.gather and any(x.dtype == bool and x in varying for x in slots[1:]):
            self.refuse("indexing with a mask gives a shape that depends on the data; use where()")
        if varying or not op.pure:  # otherwise the result is a constant, noted when it is used
            output = self._new(result if isinstance(result, Number) else seen[0])
            self.program.steps.append(Step(op, slots, dict(options), output))
            self.lines.append(self._line())
            self.thrift.forward(op, inputs, seen, options, result)

    def _meet_values(self) -> None:
        self.met_values()
        self.refuse("it computes with Values, but also uses Tensors or has side effects")

    def _line(self) -> Site:
        """The user's line. It is slow to find, and stays the same throughout a sweep."""
        sweeping = local.modes.sweeping
        line = self.lines[-1] if sweeping and self._in_sweep else user_line()
        self._in_sweep = sweeping
        return line

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        self._swept = True

    def summed(self, node: Any, gradient: Any) -> Any:
        return self.thrift.summed(node, gradient)

    def reads(self, tensor: Tensor, field: str) -> None:
        if (loan := self._loans.get(id(tensor))) and loan.renew():
            self.refuse("it writes to an array that was kept from .data")
        cell = self._cell(tensor)
        if cell is None:
            return
        if field == "data" and cell.data_before is UNTOUCHED:
            cell.data_before = self._own_input(tensor)
        elif field == "grad" and cell.grad_before is cell.grad_after is UNTOUCHED:
            grad = tensor._grad
            cell.grad_before = None if grad is None else self._own_input(grad)
            if grad is not None:
                if grad._tracked or id(grad) in self._grads or id(grad) in self.cells:
                    self.refuse("a .grad is tracked, or is used under another name too")
                self._grads[id(grad)] = grad

    def writes(self, tensor: Tensor, field: str) -> None:
        self._stored |= field == "grad" and self._swept
        cell = self._cell(tensor)
        if cell is not None and field == "data":
            self.reads(tensor, "data")
        elif cell is not None and field == "grad":
            cell.grad_after = None  # `finish` looks at what is there in the end

    def escape(self, how: str, node: Any = None) -> None:
        if isinstance(node, Value) or "a Value" in how:
            self._meet_values()
        if how == ".data" and id(node) in self._loans:
            self.restore()
            self.records = False  # from here on, ops keep the arrays apart as they always do
        if self.lost_write and how.startswith("a write is lost"):
            self.lost_write()
        if isinstance(node, Tensor) and not isinstance(node, Number) and node.serial > self._start:
            slot = self._known(node._data)
            if slot is None or slot in self.program.constants:
                return
        self.refuse(how if node is None else f"a value is read by {how}")
        if node is not None and not isinstance(node, StandIn):
            self._reversible &= isinstance(node, Tensor) and how != ".data"

    def repeats(self, loop: Any) -> Any:
        def varies(array: Any) -> bool:
            return (slot := self._known(array)) is not None and slot not in self.program.constants

        return None if self.refusal else self._rolled(loop, self, varies)

    def lends(self, tensor: Tensor) -> Any:
        """In `p.data -= lr * p.grad`, no array leaves the statement, so a stand-in will do."""
        frame = sys._getframe(3)  # above the core's `data` and PyTorch's spelling of it
        if self.refusal or is_library(frame) or not is_updating_data(frame):
            return None
        self.reads(tensor, "data")
        if id(tensor) in self._loans:  # that array has to see the update
            return None
        if cell := self._cell(tensor):
            cell.through_data = True
        with switch("tracking", False):
            return marked(Tensor._apply(elementwise.identity, (tensor,), {}), Array)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        def number(x: Any, source: str) -> Any:
            if not isinstance(x, int | float | np.number):
                self.refuse(f"the setting {key!r} is no plain number; set it between calls")
                return x
            tensor = Number._leaf(float(x))
            self.sources[self._input(tensor)] = source
            return tensor

        if self.refusal:
            return holder[key]
        if (id(holder), key) not in self.settings:
            value, place = holder[key], f"{self._names.of(holder)}[{key!r}]"
            if isinstance(value, tuple | list):
                value = tuple(number(x, f"{place}[{i}]") for i, x in enumerate(value))
            else:
                value = number(value, place)
            self.settings[id(holder), key] = Setting(holder, key, frozen(holder[key]), value)
        setting = self.settings[id(holder), key]
        if change := setting.change():
            self.refuse(change)
            return holder[key]
        return setting.stand_in

    # The end of the call

    def finish(self, returned: Any, wants_graph: bool) -> Any:
        """Note what the call leaves behind, and give what it returns as a compiled call would."""
        if wants_graph and any(map(self._keeps_graph, trees.leaves(returned))):
            self.refusal = self.refusal or (
                "it returns a tracked tensor and never calls backward(), so the caller may need "
                "the graph; compile the whole step, or call it under no_grad()"
            )
            return returned
        self.template = mapped(self._template, returned)
        for cell in list(self.cells.values()):
            self._close(cell)
        return mapped(_without_graph, returned)

    def can_undo(self) -> bool:
        """Whether `undo` can put back all that the call has done to nodes."""
        return self._reversible and all(c.tensor.serial < self._start for c in self.cells.values())

    def changed_tensors(self) -> list[Tensor]:
        """The tensors that `undo` may change."""
        return list({id(tensor): tensor for tensor, *_ in self._before}.values())

    def undo(self) -> None:
        """Give the tensors that outlive the call, and the generator, what they had before it."""
        generator().bit_generator.state = self._draws
        for tensor, data, grad, tracked in reversed(self._before):
            tensor._grad, tensor._tracked = grad, tracked
            if data is not None:
                tensor._data, tensor._shared = data, True
        self.restore()

    def restore(self) -> None:
        """Join each tensor again to the array that the user has kept from its `.data`."""
        while self._loans:
            self._loans.popitem()[1].end()

    def _keeps_graph(self, returned: Any) -> bool:
        if self._stored or not isinstance(returned, Tensor) or returned.op is None:
            return False
        # A transform's result is tracked, though only back to leaves that the call itself made.
        return not self._swept or any(
            x.serial < self._start and x.requires_grad for x in topological_order(returned)
        )

    def _template(self, x: Any) -> Any:
        if isinstance(x, Tensor):
            return Result(self._result(x))
        if not is_plain(x):
            self.refusal = self.refusal or f"it returns a {type(x).__name__}, not Tensors"
        return x

    def _close(self, cell: Cell) -> None:
        tensor, grad = cell.tensor, cell.tensor._grad
        if tensor._tracked != cell.tracked:
            self.refusal = self.refusal or "it changes requires_grad"
        if cell.data_before is not UNTOUCHED and self._slot_of(tensor) != cell.data_before:
            cell.data_after = self._result(tensor)
            if (tensor.shape, tensor.dtype) != (cell.data_before.shape, cell.data_before.dtype):
                self.refusal = self.refusal or "it changes the shape or dtype of a tensor"
        if grad is None or cell.grad_before is cell.grad_after is UNTOUCHED:
            return
        if grad._tracked:
            self.refusal = self.refusal or "it leaves a graph on a .grad (create_graph=True)"
        unchanged = self._slot_of(grad) == cell.grad_before
        cell.grad_after = UNTOUCHED if unchanged else self._result(grad)


def _raised_errors() -> set[str]:
    return {kind for kind, response in np.geterr().items() if response == "raise"}


def _without_graph(x: Any) -> Any:
    return result_tensor(np.array(x._data)) if isinstance(x, Tensor) else x
