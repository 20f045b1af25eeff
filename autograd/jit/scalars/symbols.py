"""Numbers that are not known yet. Computing with them writes instructions on a tape."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from autograd.jit.scalars.tape import Tape
from autograd.ops import elementwise, logic
from autograd.ops.op import Op
from autograd.ops.operands import NO_OPTIONS
from autograd.spellings.operators import Operators, binary
from autograd.support.site import user_line

WITH_TENSORS = "it computes with Values together with Tensors or arrays"
NUMBERS = float, int, np.floating, np.integer, np.bool_
EXACT = 2.0**53  # up to here, a float can stand for an integer
_TRUTHS, _WHOLE = {bool, np.bool_}, {bool, np.bool_, int, np.int64}
_PYTHONS = {bool, int, float}
_STAY_WHOLE = {"add", "subtract", "multiply", "negative", "abs", "identity"}
_MAY_RAISE = {"divide", "power", "floor_divide", "remainder"}


class Untraceable(BaseException):
    """Ends a trace, past any `except Exception` of the user's."""


class Page:
    """A tape that is being written. The registers in `bounded` must stay below `EXACT`."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.bounded: list[int] = []
        self.refusal: str | None = None

    def give_up(self, reason: str) -> NoReturn:
        """End the trace."""
        self.refusal = self.refusal or f"{reason} ({user_line()})"
        raise Untraceable

    def register(self, x: Any) -> int:
        """The register of an Entry or a plain number."""
        if isinstance(x, Entry):
            return x.register
        return self.tape.constant(x) if isinstance(x, NUMBERS) else self.give_up(WITH_TENSORS)

    def computed(self, op: Op, inputs: Any, options: Mapping[str, Any] = NO_OPTIONS) -> int:
        """The register for the result of an op."""
        if options or not (op.builtin and op.elementwise) or len(inputs) != len(op.rules):
            self.give_up(f"the op {op.name!r} is not compiled for Values")
        if op is elementwise.identity:
            return self.register(inputs[0])
        if op is elementwise.gate:
            op, inputs = elementwise.select, (inputs[1], inputs[0], 0.0)
        elif op is logic.logical_not:
            op, inputs = logic.equal, (inputs[0], 0.0)
        return self.tape.append(op, *map(self.register, inputs))


def _written_out(op: Op) -> Callable[[Any, Any], Any]:
    """A quick operator for the sums and products that make up most tapes."""
    general = binary(op)[0]

    def method(a: Entry, b: Any) -> Any:
        if type(a) is not Entry or type(b) is not Entry:
            return general(a, b)
        out = object.__new__(Entry)
        out.page, out.register = a.page, a.page.tape.append(op, a.register, b.register)
        return out

    return method


class Entry(Operators):
    """The number in a register, as a gradient rule sees it."""

    __slots__ = ("page", "register")
    _rank = 0
    requires_grad = False
    shape, ndim, size, dtype = (), 0, 1, np.dtype(np.float64)

    def __init__(self, page: Page, register: int) -> None:
        self.page, self.register = page, register

    def _apply(self, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:  # type: ignore[override]
        return Entry(self.page, self.page.computed(op, inputs, options))

    def _read(self, how: str) -> NoReturn:
        self.page.give_up(f"a Value's number is read by {how}")

    def _update(self, op: Op, other: Any) -> Any:
        return op(self, other)

    __add__, __mul__ = _written_out(elementwise.add), _written_out(elementwise.multiply)
    __and__, __rand__ = binary(elementwise.minimum)
    __or__, __ror__ = binary(elementwise.maximum)


class Symbol(Entry):
    """A number that the step itself handles: an argument, a `.data`, a `.grad` or a comparison.

    `kind` is the type that it has in the plain function.
    """

    __slots__ = ("kind",)

    def __init__(self, page: Page, register: int, kind: type = float) -> None:
        self.page, self.register, self.kind = page, register, kind

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` looks here if the real class is not what it asks for."""
        return self.kind

    def _apply(self, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:  # type: ignore[override]
        # In a comparison, NumPy hands its scalars over as arrays.
        inputs = tuple(x[()] if type(x) is np.ndarray else x for x in inputs)
        page, kinds = self.page, {x.__class__ for x in inputs}
        register = page.computed(op, inputs, options)
        kind = _kind_of_result(op, kinds)
        if kind is None:
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            page.give_up(f"beside Values, {op.name} of {names} is not compiled")
        if kind in _WHOLE - _TRUTHS:
            register = page.tape.append(elementwise.add, register, page.register(0))  # never -0
        if kind in _WHOLE - _TRUTHS or op.name in _MAY_RAISE:  # where Python's floats would raise
            page.bounded.append(register)
        return Symbol(page, register, kind)

    def _read(self, how: str) -> NoReturn:
        self.page.give_up(f"a Value's number or an argument is read by {how}")

    def __hash__(self) -> int:
        self._read("hashing")

    def __index__(self) -> int:
        self._read("indexing")

    def __repr__(self) -> str:
        self._read("printing")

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
