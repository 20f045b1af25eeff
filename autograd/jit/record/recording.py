"""A recording: one call's program, with the guards that say which other calls it describes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from autograd.core.backward import HOOKS
from autograd.core.node import raw, refreshed
from autograd.core.tensor import Tensor
from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.jit.guards.bytecode import VARIABLE
from autograd.jit.guards.names import Guard
from autograd.jit.program import Slot, frozen
from autograd.jit.record.arguments import Args, Kwargs, mapped, result_tensor, result_type
from autograd.jit.record.call import Call
from autograd.jit.record.cells import UNTOUCHED, Cell, Result
from autograd.jit.record.compare import are_close
from autograd.jit.record.journal import Journal
from autograd.jit.record.step import StepRecorder, has_base
from autograd.memory.layout import Layout
from autograd.memory.ownership import _ALONE as ALONE
from autograd.memory.ownership import is_held_by_user
from autograd.modes import local, switch
from autograd.ops.shape import reshape_p
from autograd.support import trees

ANOTHER_ANSWER = Refusal(Reason.TRACER_DIFFERS, ("gives another answer",))
_ROUNDING = 1e-3  # of the largest entry: NumPy and an op may add up in different orders


class Recording:
    """What is kept of a call that has run. With a `refusal`, calls of its kind run eagerly.

    `signature` has the guards on the arguments, and `guards` also those on all other state.
    """

    def __init__(self, call: Call) -> None:
        self.names, self.refusal = call.names, call.refusal
        self.shapes, self.ran_users_code = call.arguments.shapes(), bool(call.watch.users_code)
        tracking = f"local.modes.tracking is {local.modes.tracking}"
        self.signature = [Guard(tracking, "no_grad() was entered or left")]
        self.guards = self.signature
        self.array_guards: dict[Slot, Guard] = {}  # on the tensors that are inputs
        self.eager_calls = 0  # for which the refusal has served
        self.debugger = sys.gettrace()  # it reads values, and so may be the cause of a refusal

    def refuse(self, reason: Reason, *details: object) -> None:
        """Keep calls with such arguments eager. The first reason counts."""
        self.refusal = self.refusal or Refusal(reason, details)

    @cached_property
    def first_broken(self) -> Callable[[Args, Kwargs], str | None]:
        """A function that says why a call is not of this kind."""
        return self.names.first_broken([*self.guards, *self.array_guards.values()])

    @cached_property
    def first_broken_argument(self) -> Callable[[Args, Kwargs], str | None]:
        """A function that says why the arguments of a call are not of this kind."""
        return self.names.first_broken(self.signature)


class TensorRecording(Recording):
    """The program of a step on Tensors. `compares` is for `Call.dry_run`."""

    def __init__(self, call: Call, wants_graph: bool, compares: bool) -> None:
        super().__init__(call)
        self.signature += call.arguments.guards
        self.refusal = call.arguments.refusal or self.refusal or _shared_memory(call)
        if VARIABLE in call.watch.identities:
            self.signature += call.arguments.identity_guards(call.watch.takes_ids)
        is_large = call.journal.stored and call.journal.memory.is_needed
        is_traced = call.recorder is None or call.recorder.needs_dry_run
        if is_large and (self.refusal.may_be_setup if self.refusal else is_traced):
            call.result = mapped(_without_graph, call.result)  # another large graph will follow
        if self.refusal:
            return
        try:
            if (recorder := call.recorder) is None or recorder.needs_dry_run:
                recorder = _traced(call, wants_graph, compares)
            else:
                with switch("observer", recorder):
                    recorder.finish(call.result, wants_graph)
        except Untraceable as stop:
            self.refusal = stop.refusal
            return
        self.refusal = recorder.refusal
        if recorder.compares_floats and call.watch.identities - {VARIABLE}:
            self.refuse(Reason.IDENTITY, "a comparison of floats")
        if not recorder.grads.keys().isdisjoint(call.watch.tensors):
            self.refuse(Reason.SHARED_GRAD)
        if self.refusal:
            return
        self.program, self.lines = recorder.program, recorder.lines
        self.sources, self.template = recorder.sources, recorder.template
        self.cells = list(recorder.cells.values())
        self.guards = [
            *self.signature,
            *call.watch.lasting([(x.holder, x.key) for x in recorder.settings.values()]),
            *self._setting_guards(recorder),
            *self._argument_guards(call),
            *self._memory_order_guards(call),
            *self._tensor_guards(call),
        ]
        self.array_guards = self._array_guards()
        recorder.grads.clear()  # a guard counts the references to them

    def as_replayed(self, result: Any) -> Any:
        """The result of the recorded call in the form that a replay gives: new, with no graph."""
        parts = iter(trees.leaves(self.template))

        def converted(x: Any) -> Any:
            part = None if x is None else next(parts)
            return result_tensor(np.array(_data(x)), part.kind) if type(part) is Result else x

        return mapped(converted, result)

    def holder(self, cell: Cell) -> str:
        """An expression for the Tensor of a cell."""
        return cell.path or self.names.of(cell.tensor)

    def arrays(self) -> dict[Slot, str]:
        """An expression for each input of the program that a cell holds."""
        places = {}
        for cell in self.cells:
            places[cell.data_before] = f"{self.holder(cell)}._data"
            places[cell.grad_before] = f"{self.holder(cell)}._grad._data"
        return {slot: place for slot, place in places.items() if isinstance(slot, Slot)}

    def disagreement(self, other: Recording, any_shapes: bool = False) -> str | None:
        """Where the program of `other` differs. With `any_shapes`, a user's op may give any."""
        if other.refusal or not isinstance(other, TensorRecording):
            return None
        at = self.program.difference(other.program)
        if at is not None and at < min(len(self.lines), len(other.lines)):
            ours, theirs = self.program.steps[at], other.program.steps[at]
            is_allowed = any_shapes and not ours.op.pure and ours.key() == theirs.key()
            return None if is_allowed else f"{ours.op.name} ({self.lines[at]})"
        ends = [(frozen(r.template), [cell.key() for cell in r.cells]) for r in (self, other)]
        return None if at is None and ends[0] == ends[1] else "what is returned or updated"

    # Guards

    def _not_held_by_user(self, tensor: str) -> str:
        return f"({tensor}._copy_on_write or not {self.names.of(is_held_by_user)}({tensor}))"

    def _array_guards(self) -> dict[Slot, Guard]:
        """Guards on the cells' arrays, which need no test while a replay's own array is there."""
        tests = {slot: self.names.laid_out(array, slot) for slot, array in self.arrays().items()}
        for cell in self.cells:
            if cell.data_after is not UNTOUCHED:
                holder = self.holder(cell)
                own = f"{holder}._view is None and {self._not_held_by_user(holder)}"
                tests[cell.data_before] += f" and {own}"
        reason = "a tensor has another shape or dtype, or shares its memory"
        return {slot: Guard(test, reason) for slot, test in tests.items()}

    def _setting_guards(self, recorder: StepRecorder) -> list[Guard]:
        """An optimiser may skip what a zero setting switches off, so a zero has to stay one."""
        guards = []
        for holder, key, *_ in recorder.settings.values():
            place, value = f"{self.names.of(holder)}[{key!r}]", holder[key]
            if isinstance(value, tuple | list):
                guards.append(Guard(f"len({place}) == {len(value)}", f"{key} changed"))
            elif key != "lr" and isinstance(value, int | float):
                test = f"{place} {'!=' if value else '=='} 0"
                guards.append(Guard(test, f"{key} was switched on or off"))
        return guards

    def _argument_guards(self, call: Call) -> list[Guard]:
        guards, name, tensors = [], self.names.of, call.arguments.tensors
        written = [cell for cell in self.cells if cell.data_after is not UNTOUCHED]
        bases = name({id(cell.tensor) for cell in written})
        takes_views = not any(cell.path for cell in written)
        for path, tensor in tensors.items():
            view = f" or {name(_is_view_apart_from)}({path}, {bases})" if takes_views else ""
            same_layout = self.names.laid_out(f"{path}._data", tensor._data)
            guards += [
                Guard(f"{path}._view is None{view}", f"{path} is a view"),
                Guard(f"{path}._tracked is {tensor._tracked}", f"{path}.requires_grad changed"),
                Guard(same_layout, f"{path} has another shape or dtype"),
                Guard(f"({path}.op is None) is {tensor.op is None}", f"{path} has another graph"),
            ]
            if "label" in call.watch.words:
                same_label = f"{path}.label == {name(tensor.label)}"
                guards.append(Guard(same_label, f"{path} has another label"))
        # Uses of one tensor under two names cannot be told apart, so they must stay one.
        outer = [cell for cell in self.cells if cell.path is None]
        known = {id(cell.tensor) for cell in outer} | set(call.watch.tensors)
        known |= {id(cell.view.base) for cell in outer if cell.view is not None}
        return guards + self.names.same_aliasing(tensors, known)

    def _memory_order_guards(self, call: Call) -> list[Guard]:
        """Whether a reshape is a view depends on the order of the arguments' axes in memory."""
        has_reshape = any(step.op is reshape_p for step in self.program.steps)
        if not has_reshape and call.watch.words.isdisjoint({"contiguous", "is_contiguous"}):
            return []
        tensors = {f"{path}._data": x._data for path, x in call.arguments.tensors.items()}
        order = self.names.of(_memory_order)
        return [
            Guard(
                f"{place}.strides == {x.strides} or {order}({place}) == {_memory_order(x)}",
                f"{place.removesuffix('._data')} has another order in memory",
            )
            for place, x in (call.arguments.arrays | tensors).items()
            if x.ndim > 1
        ]

    def _tensor_guards(self, call: Call) -> list[Guard]:
        name, watched = self.names.of, call.watch.tensors
        serials = {cell.tensor.serial for cell in self.cells if cell.path is None}
        unhooked = [f"{name(HOOKS)}.keys().isdisjoint({name(serials)})"]
        unhooked += [f"{path}.serial not in {name(HOOKS)}" for path in call.arguments.tensors]
        guards = [Guard(f"not {name(HOOKS)} or {' and '.join(unhooked)}", "a hook was added")]

        read = {id(cell.tensor) for cell in self.cells if cell.data_before is not UNTOUCHED}
        for label, tensor in watched.values():
            if id(tensor) not in read:
                test = self.names.laid_out(f"{name(tensor)}._data", tensor._data)
                guards.append(Guard(test, f"{label} changed"))
        for cell in self.cells:
            holder, tests = self.holder(cell), {}
            grad = f"{holder}._grad"
            if id(cell.tensor) not in watched:
                tests["requires_grad changed"] = f"{holder}._tracked is {cell.tracked}"
            if cell.data_after is UNTOUCHED and not cell.path:
                tests["a tensor has another base"] = self.names.same(f"{holder}._view", cell.view)
            if cell.grad_before is None:
                tests["a .grad is no longer None"] = f"{grad} is None"
            elif cell.grad_before is not UNTOUCHED:
                tests["a .grad is now None"] = f"not {grad}._tracked and {grad}._view is None"
            if cell.updates_grad:  # a replay stores a new .grad, which others would not see
                alone = f"holders({grad}) <= {ALONE} and {self._not_held_by_user(grad)}"
                tests["a .grad that is updated in place is kept elsewhere"] = alone
            guards += [Guard(test, reason) for reason, test in tests.items()]
        return guards


def _traced(call: Call, wants_graph: bool, compares: bool) -> StepRecorder:
    """The recorder of a dry run on tracers, whose outcome agrees with the real call's."""
    tensors = [x for x in call.journal.before if isinstance(x, Tensor)]
    bases = [x for x in tensors if not has_base(x)]
    expected = _outcome(call.result, tensors, bases)

    def run(journal: Journal) -> StepRecorder:
        tracers = call.arguments.tracers()
        recorder = StepRecorder(journal, call.arguments, call.step.native, tracers)
        with switch("observer", recorder):
            result, has_changed = call.arguments.call_with(call.step, tracers)
            if has_changed:
                raise Untraceable(Refusal(Reason.CHANGES_ARGUMENT))
            recorder.finish(result, wants_graph)
        # An optimiser may magnify the rounding of a gradient, so its update is not compared.
        groups = list(zip(_outcome(result, tensors, bases), expected, strict=True))
        groups = groups[:-1] if recorder.settings else groups
        if not (recorder.refusal or all(are_close(a, b, _ROUNDING) for a, b in groups)):
            raise Untraceable(ANOTHER_ANSWER)
        return recorder

    return call.dry_run(run, compares)


def _outcome(result: Any, tensors: list[Tensor], bases: list[Tensor]) -> list[list[Any]]:
    """What a call has made, in groups of one scale. The data of tracked tensors comes last."""
    data = [(x._tracked, x._data if x._copy_on_write else np.array(x._data)) for x in bases]
    return [
        *([_data(x)] for x in trees.leaves(result)),
        [_data(x._grad) for x in tensors],
        [array for tracked, array in data if not tracked],
        [array for tracked, array in data if tracked],
    ]


def _memory_order(array: Any) -> list[int]:
    return [axis for axis in Layout(array).axes if array.shape[axis] > 1]


def _without_graph(x: object) -> object:
    is_inner = isinstance(x, Tensor) and x.op is not None
    return result_tensor(np.array(_data(x)), result_type(x)) if is_inner else x


def _data(x: object) -> Any:
    return raw(refreshed(x))


def _shared_memory(call: Call) -> Refusal | None:
    """Why a replay would hide an update from something else that the call can see."""
    written, tensors = call.journal.written, call.arguments.tensors.values()
    for tensor, before in call.journal.before.lent.items():
        if id(tensor) in written or before.tobytes() != tensor._data.tobytes():
            return Refusal(Reason.SHARED_MEMORY, ("an array that is kept elsewhere; keep a copy",))
    takes_views = not any(id(x) in written for x in tensors)
    is_apart = all(takes_views and _is_view_apart_from(x, written) for x in tensors if x._view)
    return None if is_apart else Refusal(Reason.SHARED_MEMORY, ("an argument, or may do so",))


def _is_view_apart_from(view: Tensor, written: set[int]) -> bool:
    """Bring `view` up to date, and say whether none of its bases is among the `written` tensors."""
    view._refresh()
    while view._view is not None and (view := view._view.base) is not None:
        if id(view) in written:
            return False
    return True
