"""Recording a step on Values: after the real call, a dry run on symbols writes the tape."""

from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from autograd.core.value import Value
from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.jit.guards.names import Guard, is_plain, same_items
from autograd.jit.program import frozen
from autograd.jit.record.arguments import contents, is_numeric, is_tree, mapped
from autograd.jit.record.call import Call
from autograd.jit.record.recording import Recording
from autograd.jit.scalars.recorder import TapeRecorder
from autograd.jit.scalars.symbols import EXACT, TypedSymbol
from autograd.modes import switch
from autograd.support import trees

MOST_NUMBERS = 1_000_000  # each gets a symbol of its own


class FlatArguments:
    """Arguments, taken apart. Calls of one `structure` differ only in `numbers` and `values`.

    A whole number counts among the numbers only if `integers` says so, or in an array.
    """

    def __init__(self, arguments: Any, integers: bool) -> None:
        self.structure: list[Any] = []
        self.numbers: list[Any] = []
        self.values: list[Value] = []
        self._integers = integers
        self._take(arguments)

    def _is_number(self, x: Any) -> bool:
        kind = type(x)
        if kind is float or issubclass(kind, np.floating):
            return True
        return self._integers and (kind is int or issubclass(kind, np.integer)) and abs(x) < EXACT

    def _take(self, x: Any) -> None:
        structure, kind = self.structure, type(x)
        structure.append(kind)
        if kind is float or self._is_number(x):
            self.numbers.append(x)
        elif kind is Value:
            structure.append(x.op is None)
            self.values.append(x)
        elif is_tree(x):
            structure.append(frozen(list(x)) if kind is dict else len(x))
            for item in x.values() if kind is dict else x:
                self._take(item)
        elif is_input(x):
            structure += x.shape, x.dtype
            self.numbers += x.ravel().tolist()
        else:
            structure.append(frozen(x) if is_plain(x) or kind is MethodType else id(x))

    def with_symbols(self, x: Any, symbol: Callable[[type], Any]) -> Any:
        """A copy of the arguments, with `symbol(its type)` in the place of each of `numbers`."""
        if self._is_number(x):
            return symbol(type(x))
        if is_tree(x):
            return trees.remade(x, lambda _, item: self.with_symbols(item, symbol))
        if is_input(x):
            symbols = (symbol(x.dtype.type) for _ in range(x.size))
            return np.fromiter(symbols, object, x.size).reshape(x.shape)
        return x


def is_input(x: Any) -> bool:
    """Whether `x` is an array whose entries a tape can take."""
    return is_numeric(x) and x.size <= MOST_NUMBERS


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
        if call.watch.tensors or call.arguments.tensors or call.step.as_tensors:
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
        """Write the tape by a dry run, with symbols for the numbers. Say why not, if it fails."""
        self.inputs: list[int] = []

        def symbol(kind: type) -> TypedSymbol:
            self.inputs.append(self.recorder.tape.given())
            return TypedSymbol(self.recorder, self.inputs[-1], kind)

        def run(journal: object) -> None:
            self.recorder = TapeRecorder()
            args, kwargs = traced = self.parts.with_symbols(self._given, symbol)
            before = contents(traced)
            with switch("observer", self.recorder):
                result = call.step(*args, **kwargs)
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
            fixed = call.watch.reached_values
            expected = name(_firsts(fixed + given))
            test = f"{name(_firsts)}({name(fixed)} + parts.values) == {expected}"
            self.guards.append(Guard(test, "an argument is another Value than was expected"))


def _firsts(values: list[Value]) -> list[int]:
    """For each Value, the first position that has it."""
    first: dict[Value, int] = {}
    return [first.setdefault(x, i) for i, x in enumerate(values)]
