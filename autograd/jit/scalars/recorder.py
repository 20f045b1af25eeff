"""The observer of a dry run on Values, which writes the tape and changes no Value.

Each Value that the run makes holds a symbol in place of its number. The engine's own sweep then
applies the ops' own rules to those symbols, and so the gradient is written on the tape as well.
"""

from typing import Any, NoReturn

from autograd.core.node import next_serial
from autograd.core.op import Op
from autograd.core.value import Value
from autograd.jit.errors import Reason
from autograd.jit.program import Operands, Options
from autograd.jit.scalars.symbols import NUMBERS, Symbol, TapeWriter, TypedSymbol, is_test
from autograd.modes import Observer, local

Field = tuple[Value, str]  # the "_data" or the "_grad" of a Value that outlives the call


class TapeRecorder(TapeWriter, Observer):
    """`loads` has the register for each field that the step reads before it writes it.

    `fields` has what each field that it uses holds in the end.
    """

    def __init__(self) -> None:
        super().__init__()
        self.loads: dict[Field, int] = {}
        self.fields: dict[Field, Symbol | None] = {}
        self.swept = False
        self._start = next_serial()

    def outlives(self, value: Value) -> bool:
        """Whether a Value was there before the call."""
        return value.serial < self._start

    def get(self, value: Value, field: str) -> Symbol:
        """What a field holds now. A missing gradient is 0."""
        if value.serial > self._start:
            x = getattr(value, field)
        elif (value, field) in self.fields:
            x = self.fields[value, field]
        else:
            self.loads[value, field] = self.tape.given()
            self._set(value, field, x := Symbol(self, self.loads[value, field]))
        return x if type(x) is Symbol else self._symbol(0.0 if x is None else x)

    def _set(self, value: Value, field: str, x: Symbol | None) -> None:
        if value.serial > self._start:
            setattr(value, field, x)
        elif type(value) is not Value:
            self.give_up(Reason.NOT_ON_VALUES, f"the subclass {type(value).__name__}")
        else:
            self.fields[value, field] = x

    def _symbol(self, x: object) -> Symbol:
        if isinstance(x, Value):
            self.give_up(Reason.NOT_ON_VALUES, "a Value in the place of its .data")
        return Symbol(self, self.register(x))

    # The observer's hooks

    def applies_to_values(self, op: Op, inputs: Operands, options: Options) -> Any:
        modes, seen, needed = local.modes, [], []
        if modes.differentiating:
            self.give_up(Reason.NOT_ON_VALUES, "a transform, or create_graph=True,")
        for x in inputs:
            needed.append(is_value := isinstance(x, Value))
            if is_value:
                x = self.get(x, "_data")
            elif type(x) is not float:
                x = float(x) if isinstance(x, NUMBERS) else self._symbol(x)
            seen.append(x)
        register = self.computed(op, seen, options)
        if is_test(op):
            return TypedSymbol(self, register, bool)
        out, result = Symbol(self, register), object.__new__(Value)
        if not modes.tracking:
            return result._start(out, saved=None)
        return result._start(out, op, tuple(inputs), tuple(needed), (out, *seen))

    def reads_value(self, value: Value, field: str) -> TypedSymbol:
        return TypedSymbol(self, self.get(value, f"_{field}").register)

    def writes_value(self, value: Value, field: str, number: Any, adds: bool = False) -> bool:
        if adds and (self.outlives(value) or value._grad is not None):
            number = self.get(value, "_grad") + number
        self._set(value, f"_{field}", None if number is None else self._symbol(number))
        return True

    def summed(self, node: Any, gradient: Any) -> Symbol:
        self.swept = True  # a plain float would be stored in `.grad` without a word to the observer
        return gradient if type(gradient) is Symbol else self._symbol(gradient)

    def escape(self, how: str, node: Any = None) -> None:
        if node is not None and not isinstance(node, Value):
            self._meet_tensors()
        self.give_up(Reason.ESCAPES if node is None else Reason.READS_VALUE, how)

    def _meet_tensors(self, *event: Any, **named: Any) -> NoReturn:
        self.give_up(Reason.MIXES_VALUES)

    forward = reads = writes = setting = _meet_tensors
