"""Numbers that are not known yet. Computing with them writes instructions on a tape."""

from typing import Any, NoReturn

import numpy as np

from autograd.core.op import Op
from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.jit.program import Options
from autograd.jit.scalars.tape import Tape
from autograd.methods.node import NodeMethods
from autograd.methods.operators import binary
from autograd.modes import Escape
from autograd.ops import elementwise, logic
from autograd.ops.operands import NO_OPTIONS
from autograd.support.site import user_line

NUMBERS = float, int, np.floating, np.integer, np.bool_
EXACT = 2.0**53  # up to here, a float can stand for an integer
_TRUTHS, _WHOLE = {bool, np.bool_}, {bool, np.bool_, int, np.int64}
_PYTHONS = {bool, int, float}
_STAY_WHOLE = {"add", "subtract", "multiply", "negative", "abs", "identity"}
_MAY_RAISE = {"divide", "power", "floor_divide", "remainder"}


class TapeWriter:
    """A tape that is being written. The registers in `bounded` must stay below `EXACT`."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.bounded: list[int] = []
        self.refusal: Refusal | None = None  # kept, since a bare `except` may swallow the end

    def give_up(self, reason: Reason, *details: object) -> NoReturn:
        """End the dry run."""
        self.refusal = self.refusal or Refusal(reason, details, user_line())
        raise Untraceable(self.refusal)

    def register(self, x: Any) -> int:
        """The register of a Symbol or a plain number."""
        if isinstance(x, Symbol):
            return x.register
        if not isinstance(x, NUMBERS) and not (type(x) is np.ndarray and x.shape == ()):
            self.give_up(Reason.MIXES_VALUES)
        return self.tape.constant(x)

    def computed(self, op: Op, inputs: Any, options: Options = NO_OPTIONS) -> int:
        """The register for the result of an op."""
        if options or not (op.builtin and op.elementwise) or len(inputs) != len(op.rules):
            self.give_up(Reason.NOT_ON_VALUES, f"the op {op.name!r}")
        if op is elementwise.identity:
            return self.register(inputs[0])
        if op is elementwise.gate:
            op, inputs = elementwise.select, (inputs[1], inputs[0], 0.0)
        elif op is logic.logical_not:
            op, inputs = logic.equal, (inputs[0], 0.0)
        return self.tape.append(op, *map(self.register, inputs))


class Symbol(NodeMethods):
    """The number in a register, as a gradient rule sees it."""

    __slots__ = ("register", "writer")
    _rank = 0
    requires_grad = False
    shape, ndim, size, dtype = (), 0, 1, np.dtype(np.float64)

    def __init__(self, writer: TapeWriter, register: int) -> None:
        self.writer, self.register = writer, register

    def _apply(self, op: Op, inputs: tuple[Any, ...], options: Options) -> Any:  # type: ignore[override]
        return Symbol(self.writer, self.writer.computed(op, inputs, options))

    def _read(self, how: str) -> NoReturn:
        self.writer.give_up(Reason.READS_VALUE, how)

    def _update(self, op: Op, other: Any) -> Any:
        return op(self, other)

    __and__, __rand__ = binary(elementwise.minimum)
    __or__, __ror__ = binary(elementwise.maximum)


class TypedSymbol(Symbol):
    """A number that the step itself handles: an argument, a `.data`, a `.grad` or a comparison.

    `kind` is the type that it has in the plain function.
    """

    __slots__ = ("kind",)

    def __init__(self, writer: TapeWriter, register: int, kind: type = float) -> None:
        self.writer, self.register, self.kind = writer, register, kind

    def _apply(self, op: Op, inputs: tuple[Any, ...], options: Options) -> Any:  # type: ignore[override]
        # In a comparison, NumPy hands its scalars over as arrays.
        inputs = tuple(x[()] if type(x) is np.ndarray else x for x in inputs)
        writer, kinds = self.writer, {getattr(x, "kind", type(x)) for x in inputs}
        register = writer.computed(op, inputs, options)
        kind = _kind_of_result(op, kinds)
        if kind is None:
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            writer.give_up(Reason.NOT_ON_VALUES, f"{op.name} of {names}")
        if kind in _WHOLE - _TRUTHS:
            register = writer.tape.append(elementwise.add, register, writer.register(0))  # never -0
        if kind in _WHOLE - _TRUTHS or op.name in _MAY_RAISE:  # where Python's floats would raise
            writer.bounded.append(register)
        return TypedSymbol(writer, register, kind)

    def __hash__(self) -> int:
        self._read("hashing")

    def __index__(self) -> int:
        self._read("indexing")

    def __repr__(self) -> str:
        self._read(Escape.PRINTING)

    def __and__(self, other: Any) -> Any:
        self._read("an operator on bits")

    __rand__ = __or__ = __ror__ = __and__


def is_test(op: Op) -> bool:
    """Whether an op gives booleans."""
    return getattr(logic, op.name, None) is op


def _kind_of_result(op: Op, kinds: set[type]) -> type | None:
    """The type that the plain function would get, if floats can stand in for that arithmetic."""
    if not kinds <= {*_WHOLE, float, np.float64}:
        return None
    is_pythons = kinds <= _PYTHONS and op.name in _STAY_WHOLE | _MAY_RAISE
    if is_test(op):
        return bool if kinds <= _PYTHONS else np.bool_
    if not kinds <= _WHOLE or op is elementwise.divide:
        return float if is_pythons else np.float64
    if op.name not in _STAY_WHOLE or (kinds <= _TRUTHS and not is_pythons):
        return None
    return int if is_pythons else np.int64
