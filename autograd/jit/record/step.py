"""The recorder of a whole step, which also notes what the step does to tensors that outlive it."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd.core.node import topological_order
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.jit.errors import Reason, Refusal
from autograd.jit.guards.bytecode import is_updating_data
from autograd.jit.guards.names import is_plain
from autograd.jit.program import Operands, Options, Slot, Step, frozen
from autograd.jit.record.arguments import Arguments, Tracers, mapped, result_type
from autograd.jit.record.cells import UNTOUCHED, Cell, Result, Setting
from autograd.jit.record.journal import Journal
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Array, Number, Tracer
from autograd.jit.scans.rolling import ControlFlow, rolled
from autograd.memory import views
from autograd.modes import local, switch
from autograd.ops import elementwise
from autograd.ops.logic import require_within
from autograd.support import trees
from autograd.support.site import Site, is_library, user_line


class StepRecorder(Recorder):
    """Records a dry run, in which the arguments' `tracers` are inputs, or else the real call.

    A real call must not be given tracers. Where it would need one, `needs_dry_run` is set.
    """

    def __init__(
        self, journal: Journal, arguments: Arguments, native: bool, tracers: Tracers | None = None
    ) -> None:
        super().__init__(journal, native)
        journal.memory.alias = self.alias
        self.lines: list[Site] = []  # one for each step
        self.sources: dict[Slot, str] = {}  # for the inputs that no cell holds: an expression
        self.cells: dict[int, Cell] = {}
        self.settings: dict[tuple[int, str], Setting] = {}
        self.template: Any = None  # the result, with a `Result` for each Tensor
        self.needs_dry_run = self.compares_floats = False
        self._journal, self._names, self._is_dry = journal, arguments.names, tracers is not None
        self._paths = {id(t): path for path, t in reversed(arguments.tensors.items())}
        self.grads: dict[int, tuple[Tensor, Cell]] = {}  # the .grads that the call has found
        self._in_sweep = False
        self._errors = _raised_errors()
        for path, tracer in (tracers or {}).items():
            self.sources[self.add_input(tracer)] = path
        self._from_arguments = set(self.sources)
        for tensor in arguments.tensors.values():
            if has_base(tensor) and self.may_use_tracers():
                # The next call may pass another view, so this one is an input apart from its base.
                journal.before.add(tensor)
                tensor._refresh()
                tensor._view = views.DETACHED

    def may_use_tracers(self) -> bool:
        if not (self._is_dry or self.refusal):
            self.needs_dry_run = True
            self.refuse(Reason.ESCAPES, "it needs tracers")
        return self._is_dry

    def _cell(self, tensor: Tensor) -> Cell | None:
        if tensor.serial > self._start or id(tensor) in self.grads or isinstance(tensor, Tracer):
            return None
        if id(tensor) not in self.cells:
            path = self._paths.get(id(tensor))
            self.cells[id(tensor)] = Cell(tensor, path, tensor._tracked, tensor._view)
        return self.cells[id(tensor)]

    def _own_input(self, tensor: Tensor) -> Slot:
        # Two tensors may share an array now and part later, so each gets an identity of its own.
        # That also makes its views stale, and so the ops that lead to them are recorded.
        if tensor._copy_on_write:
            tensor._data = tensor._data.view()
        elif self.may_use_tracers():  # the user holds the array, and ops get copies of it
            tensor._data, tensor._copy_on_write = np.array(tensor._data), True
        return self.add_input(tensor)

    def _record(self, op: Op, operands: Operands, options: Options, result: Tensor) -> Step | None:
        sweeping = local.modes.sweeping
        if not sweeping and _raised_errors() > self._errors:
            self.refuse(Reason.RAISES_ON_DATA)
        step = super()._record(op, operands, options, result)
        if step is None:
            return None
        # The user's line is slow to find, and stays the same throughout a sweep.
        self.lines.append(self.lines[-1] if sweeping and self._in_sweep else user_line())
        self._in_sweep = sweeping
        if not (sweeping or self._from_arguments.isdisjoint(step.slots)):
            self._from_arguments.add(step.output)
            is_test = step.output.dtype == bool and op.elementwise
            self.compares_floats |= is_test and all(x.weak for x in step.slots)
            if isinstance(result, Number) and result.kind in (float, int) and _may_raise(step):
                # The replay then fails, and the plain function raises, as for `1 / 0.0`.
                require_within(result * 1.0, -1e308, 1e308, "a float is {}")
        return step

    # The observer's hooks

    def reads(self, tensor: Tensor, field: str) -> None:
        super().reads(tensor, field)
        cell = self._cell(tensor)
        if cell is None:
            return
        if field == "data" and cell.data_before is UNTOUCHED and not has_base(tensor):
            cell.data_before = self._own_input(tensor)
        elif field == "grad" and cell.grad_before is cell.grad_after is UNTOUCHED:
            cell.grad_before, grad = None, tensor._grad
            if not isinstance(grad, Tensor):  # None, or that of an inner node of an older graph
                return
            is_known = id(grad) in self.grads or id(grad) in self.cells or id(grad) in self._paths
            if grad._tracked or grad._view is not None or is_known:
                self.refuse(Reason.SHARED_GRAD)
            super().reads(grad, "data")
            cell.grad_before = self._own_input(grad)
            self.grads[id(grad)] = grad, cell

    def writes(self, tensor: Tensor, field: str) -> None:
        super().writes(tensor, field)
        if field == "data" and id(tensor) in self.grads:
            self.grads[id(tensor)][1].updates_grad = True
        cell = self._cell(tensor)
        if cell is not None and field == "data":
            self.reads(tensor, "data")
        elif cell is not None and field == "grad":
            cell.grad_after = None  # `finish` looks at what is there in the end

    def repeats(self, loop: ControlFlow) -> object:
        return None if self.refusal else rolled(loop, self)

    def lends(self, tensor: Tensor) -> Tensor | None:
        """In `p.data -= lr * p.grad`, no array leaves the statement, so a tracer will do."""
        frame = sys._getframe(2)  # the one that has asked for the property `data`
        if self.refusal or is_library(frame) or not is_updating_data(frame):
            return None
        if not self.may_use_tracers():
            return None
        with switch("tracking", False):
            return Array._leaf(Tensor._apply(elementwise.identity, (tensor,), {})._data)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        def number(x: Any, source: str) -> Any:
            if not isinstance(x, int | float | np.number):
                self.refuse(Reason.SETTING_TYPE, key)
                return x
            tracer = Number._leaf(float(x))
            self.sources[self.add_input(tracer)] = source
            return tracer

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
        if setting.has_changed():
            self.refuse(Reason.CHANGES_SETTING, key)
            return holder[key]
        return setting.tracer

    # The end of the call

    def finish(self, returned: Any, wants_graph: bool) -> None:
        """Note what the call returns and leaves behind. This recorder must be the observer."""
        if wants_graph and any(map(self._keeps_graph, trees.leaves(returned))):
            self._refuse_call(Reason.RETURNS_GRAPH, "tensor")
        if self.refusal:
            return
        self.template = mapped(self._template, returned)
        for cell in list(self.cells.values()):
            self._close(cell)
        for setting in self.settings.values():
            if setting.has_changed():  # it was put back, or its holder was made in the call
                self._refuse_call(Reason.CHANGES_SETTING, setting.key)

    def _refuse_call(self, reason: Reason, *details: object) -> None:
        self.refusal = self.refusal or Refusal(reason, details)

    def _keeps_graph(self, returned: object) -> bool:
        if self._journal.stored or not isinstance(returned, Tensor) or returned.op is None:
            return False
        # A transform's result is tracked, though only back to leaves that the call itself made.
        return not self._journal.swept or any(
            x.serial < self._start and x.requires_grad for x in topological_order(returned)
        )

    def _result(self, tensor: Tensor) -> int:
        self.program.results.append(self.slot_of(tensor))
        return len(self.program.results) - 1

    def _template(self, x: object) -> object:
        if isinstance(x, Tensor):
            return Result(self._result(x), result_type(x))
        if not is_plain(x):
            self._refuse_call(Reason.RESULT_TYPE, type(x).__name__)
        return x

    def _close(self, cell: Cell) -> None:
        tensor, grad = cell.tensor, cell.tensor._grad
        if tensor._tracked != cell.tracked:
            self._refuse_call(Reason.CHANGES_TENSOR, "requires_grad")
        if tensor._view is not cell.view:
            self._refuse_call(Reason.CHANGES_TENSOR, "base")
        if cell.data_before is not UNTOUCHED and self.slot_of(tensor) != cell.data_before:
            cell.data_after = self._result(tensor)
            before, after = cell.data_before, self.program.results[-1]
            if (after.shape, after.dtype) != (before.shape, before.dtype):
                self._refuse_call(Reason.CHANGES_TENSOR, "shape or dtype")
        if not isinstance(grad, Tensor) or cell.grad_before is cell.grad_after is UNTOUCHED:
            return
        if grad._tracked:
            self._refuse_call(Reason.LEAVES_GRAPH, "a .grad (create_graph=True)")
        if id(grad) in self.cells:
            self._refuse_call(Reason.SHARED_GRAD)
        unchanged = self.slot_of(grad) == cell.grad_before
        cell.grad_after = UNTOUCHED if unchanged else self._result(grad)
        cell.grad_type = result_type(grad)


def has_base(tensor: Tensor) -> bool:
    """Whether `tensor` is a view that follows another tensor."""
    return tensor._view is not None and tensor._view.base is not None


def _may_raise(step: Step) -> bool:
    """Whether Python's floats raise, or turn complex, where this step gives infinity or NaN."""
    divides = step.op in (elementwise.divide, elementwise.floor_divide, elementwise.remainder)
    return step.op is elementwise.power or (divides and type(step.inputs[1]) is Slot)


def _raised_errors() -> set[str]:
    return {kind for kind, response in np.geterr().items() if response == "raise"}
