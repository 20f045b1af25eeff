"""Recording a step on Values: after the real call, a dry run on symbols writes the tape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from autograd.core.value import Value
from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.jit.guards.names import Guard, is_plain, same_items
from autograd.jit.record.arguments import contents, mapped
from autograd.jit.record.call import Call
from autograd.jit.record.recording import Recording
from autograd.jit.scalars.arguments import FlatArguments, is_input
from autograd.jit.scalars.recorder import TapeRecorder
from autograd.jit.scalars.symbols import TypedSymbol
from autograd.modes import switch


@dataclass(frozen=True)
class Output:
    """Stands for a number in what the step returns, or for a new Value with its `grad`."""

    kind: type
    register: int
    grad: int = 0


class ValueRecording(Recording):
    """The tape of a step on Values. `inputs` has a register for each of the arguments' numbers."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._objects = call.arguments.objects  # the guards know them by their ids
        self._given = given = call.arguments.args, call.arguments.kwargs
        self.integers, self.parts = True, FlatArguments(given, integers=True)
        if call.watch.tensors or call.arguments.tensors or call.as_tensors:
            self.refuse(Reason.MIXES_VALUES)
        for x in contents(given):
            is_taken = is_input(x) or is_plain(x) or type(x) is Value
            if hasattr(type(x), "__array__") and not is_taken:
                self.refuse(Reason.NOT_ON_VALUES, f"this {type(x).__name__} as an argument")
        if call.watch.identities:
            self.refuse(Reason.IDENTITY, "a number")
        if not self.refusal:
            self.refusal = self._trace(call)
            fixed = FlatArguments(given, integers=False)
            if self.refusal and len(fixed.numbers) < len(self.parts.numbers):
                self.integers, self.parts = False, fixed  # a whole number is a size or an index
                self.refusal = self._trace(call)
        del self._given
        self._guard(call)

    def _trace(self, call: Call) -> Refusal | None:
        self.inputs: list[int] = []

        def symbol(kind: type) -> TypedSymbol:
            self.inputs.append(self.recorder.tape.given())
            return TypedSymbol(self.recorder, self.inputs[-1], kind)

        def run(journal: object) -> None:
            self.recorder = TapeRecorder()
            args, kwargs = traced = self.parts.with_symbols(self._given, symbol)
            before = contents(traced)
            with switch("observer", self.recorder):
                result = call.function(*args, **kwargs)
            if not same_items(contents(traced), before):
                self.recorder.give_up(Reason.CHANGES_ARGUMENT)
            self.template = mapped(self._output, result)

        try:
            call.dry_run(run, compares=True)
        except Untraceable as stop:
            return stop.refusal
        return self.recorder.refusal

    def _output(self, x: Any) -> Any:
        recorder = self.recorder
        if type(x) is TypedSymbol:
            return Output(x.kind, x.register)
        if type(x) is not Value:
            return x if is_plain(x) else recorder.give_up(Reason.RESULT_TYPE, type(x).__name__)
        if recorder.outlives(x):
            return x
        if x.op is not None and not recorder.swept:
            recorder.give_up(Reason.RETURNS_GRAPH, "Value")
        return Output(Value, recorder.get(x, "_data").register, recorder.get(x, "_grad").register)

    def _guard(self, call: Call) -> None:
        name = self.names.of
        parts = f"(parts := {name(FlatArguments)}((args, kwargs), {self.integers}))"
        test = f"{parts}.structure == {name(self.parts.structure)}"
        self.signature.append(Guard(test, "an argument has another type, size or value"))
        self.guards = [*self.signature, *call.watch.lasting(())]
        if given := self.parts.values:  # one Value under two names must stay one
            fixed = call.watch.reached(Value)
            expected = name(_firsts(fixed + given))
            test = f"{name(_firsts)}({name(fixed)} + parts.values) == {expected}"
            self.guards.append(Guard(test, "an argument is another Value than was expected"))


def _firsts(values: list[Value]) -> list[int]:
    """For each Value, the first position that has it."""
    first: dict[Value, int] = {}
    return [first.setdefault(x, i) for i, x in enumerate(values)]
