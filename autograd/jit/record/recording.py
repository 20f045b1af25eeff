"""A recording: one call's program, with the guards that say which other calls it describes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from autograd.core.backward import HOOKS
from autograd.core.ownership import held_elsewhere
from autograd.jit.guards.names import Guard, Names
from autograd.jit.guards.watch import Watch
from autograd.jit.program import Slot, frozen
from autograd.jit.record.arguments import Arguments, call_eagerly
from autograd.jit.record.arithmetic import arithmetic_guards
from autograd.jit.record.cells import UNTOUCHED, Cell
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.second_opinion import AGREES, second_opinion
from autograd.jit.record.trial import Trial
from autograd.jit.scans.rolling import rolled
from autograd.modes import local

ANOTHER_ANSWER = "it gives another answer with Tensors in place of its arrays and floats"


class Recording:
    """Calls `function` once, eagerly, and keeps all that a replay needs.

    `refusal` says why such a call can never be replayed. `unsettled` says what Python state the
    call changed, which a first call may do and later ones may not. `bare` says that stand-ins
    change what the function means, so that it has to be given the caller's own arguments.
    A call that is not watched `closely` is much quicker, and gives a program but no true guards.
    For `values`, see `Trial`. With `native`, the loop of a `scan` runs as native code at once.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        as_numpy: bool = False,
        closely: bool = True,
        values: bool = False,
        native: bool = False,
    ) -> None:
        self.names = names = Names()
        arguments = Arguments(args, kwargs, names)
        watch = Watch(names, function, arguments.objects, closely)
        recorder = Recorder(arguments, partial(rolled, native=native))
        trial = Trial(function, arguments, watch, recorder, values)
        self.refusal, self.bare = trial.misunderstanding, trial.bare
        written = not trial.undone and arguments.write_back()
        if trial.undone:
            self.returned = trial.again(args, kwargs)
        else:
            if written:
                recorder.refusal = recorder.refusal or "it changes an argument in place"
            self.returned = recorder.finish(trial.returned, wants_graph=not as_numpy)
            recorder.restore()
        trial.returned = None  # its graph would stay throughout the second opinion
        recorder.thrift.close()

        self.program, self.lines = recorder.program, recorder.lines
        self.sources, self.template = recorder.sources, recorder.template
        self.cells = list(recorder.cells.values())
        self.shapes, self.ran_users_code = arguments.shapes(), watch.ran_users_code
        tracking = local.modes.tracking
        self.signature = [
            Guard(f"local.modes.tracking is {tracking}", "no_grad() was entered or left"),
            *arguments.guards,
        ]
        if ... in watch.identities and not self.refusal:
            self.signature += arguments.identity_guards(names.identities())
        if not (self.refusal or recorder.refusal):
            fallible = recorder.fallible(arguments)
            self.signature += arithmetic_guards(self.program, self.sources, fallible, names)
        self.guards = [
            *self.signature,
            *watch.lasting([(x.holder, x.key) for x in recorder.settings.values()]),
            *self._setting_guards(recorder),
            *self._tensor_guards(arguments, watch),
        ]
        self.shape_guards = {
            slot: Guard(names.laid_out(array, slot), "a tensor has another shape or dtype")
            for slot, array in self.arrays().items()
        }
        stream = watch.drawn_from()
        drawn = stream and f"it draws from {stream}; use autograd.rand and its kin"
        self.refuse(recorder.refusal or drawn or watch.refusal)
        change = None if self.refusal else watch.change()
        self.unsettled = watch.objection or (
            change and f"each call changes Python state ({change})"
        )
        if not self.unsettled:
            for setting in recorder.settings.values():
                self.refuse(setting.change())  # it was put back, or its holder was made in the call
        repeatable = recorder.can_undo() and not (recorder.borrowed or watch.has_side_effects())
        if (
            arguments.inputs
            and watch.ran_users_code
            and repeatable
            and not (trial.misunderstanding or written)
        ):
            self._ask_again(partial(call_eagerly, function, args, kwargs, True), watch, recorder)

    def _ask_again(self, plainly: Callable[[], Any], watch: Watch, recorder: Recorder) -> None:
        if watch.is_untouched() and not self.unsettled:
            plain = second_opinion(plainly, self.returned, recorder)
            if plain is not AGREES:
                self.returned, self.bare, self.refusal = plain, True, ANOTHER_ANSWER

    def refuse(self, reason: str | None) -> None:
        """Keep calls with such arguments eager, whatever else changes, if there is a reason."""
        self.refusal = self.refusal or reason

    @cached_property
    def first_broken(self) -> Callable[[Any, Any], str | None]:
        """A function that says why a call is not of this kind."""
        return self.names.first_broken([*self.guards, *self.shape_guards.values()])

    @cached_property
    def first_broken_argument(self) -> Callable[[Any, Any], str | None]:
        """A function that says why the arguments of a call are not of this kind."""
        return self.names.first_broken(self.signature)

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

    def _setting_guards(self, recorder: Recorder) -> list[Guard]:
        """An optimiser may skip what a zero setting switches off, so a zero has to stay one."""
        guards = []
        for setting in recorder.settings.values():
            holder, key = setting.holder, setting.key
            place, value = f"{self.names.of(holder)}[{key!r}]", holder[key]
            if isinstance(value, tuple | list):
                guards.append(Guard(f"len({place}) == {len(value)}", f"{key} changed"))
            elif key != "lr" and isinstance(value, int | float):
                test = f"{place} {'!=' if value else '=='} 0"
                guards.append(Guard(test, f"{key} was switched on or off"))
        return guards

    def _tensor_guards(self, arguments: Arguments, watch: Watch) -> list[Guard]:
        guards, name = [], self.names.of
        fixed = {id(cell.tensor) for cell in self.cells if cell.path is None} | set(watch.tensors)
        earlier: list[str] = []
        for path, tensor in arguments.tensors.items():
            # Uses of one tensor under two names cannot be told apart, so they must stay one.
            tests = [
                f"{path} is {name(tensor)}"
                if id(tensor) in fixed
                else f"id({path}) not in {name(fixed)}",
                *(f"({path} is {p}) is {arguments.tensors[p] is tensor}" for p in earlier),
            ]
            guards += [
                Guard(" and ".join(tests), f"{path} is another tensor than was expected"),
                Guard(f"{path}._tracked is {tensor._tracked}", f"{path}.requires_grad changed"),
                Guard(f"{path}._data.shape == {tensor.shape}", f"{path} has another shape"),
                Guard(f"{path}._data.dtype == {name(tensor.dtype)}", f"{path} has another dtype"),
                Guard(f"({path}.op is None) is {tensor.op is None}", f"{path} has another graph"),
            ]
            earlier.append(path)

        serials = {cell.tensor.serial for cell in self.cells if cell.path is None}
        unhooked = [f"{name(HOOKS)}.keys().isdisjoint({name(serials)})"]
        unhooked += [f"{path}.serial not in {name(HOOKS)}" for path in earlier]
        guards.append(Guard(f"not {name(HOOKS)} or {' and '.join(unhooked)}", "a hook was added"))

        read = {id(cell.tensor) for cell in self.cells if cell.data_before is not UNTOUCHED}
        for label, tensor in watch.tensors.values():
            if id(tensor) not in read:
                test = self.names.laid_out(name(tensor), tensor)
                guards.append(Guard(test, f"{label} changed"))
        for cell in self.cells:
            holder = self.holder(cell)
            if id(cell.tensor) not in watch.tensors:
                guards.append(
                    Guard(f"{holder}._tracked is {cell.tracked}", "requires_grad changed")
                )
            if cell.through_data:
                test = f"{holder}._shared or not {name(held_elsewhere)}({holder})"
                guards.append(Guard(test, "an array from .data is kept"))
            if cell.grad_before is None:
                guards.append(Guard(f"{holder}._grad is None", "a .grad is no longer None"))
            elif cell.grad_before is not UNTOUCHED:
                guards.append(Guard(f"not {holder}._grad._tracked", "a .grad is now None"))
        return guards

    def disagreement(self, other: Recording) -> str | None:
        """Where the programs of two recordings differ, if they do."""
        position = self.program.difference(other.program)
        ends = [(frozen(r.template), [cell.key() for cell in r.cells]) for r in (self, other)]
        if position is None and ends[0] == ends[1]:
            return None
        where = "what they return or update"
        if position is not None and position < len(self.lines):
            where = f"{self.program.steps[position].op.name} ({self.lines[position]})"
        return where
