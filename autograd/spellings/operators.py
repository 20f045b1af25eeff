"""What Values and Tensors have in common: operators and elementwise methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autograd.ops import elementwise, logic, shape
from autograd.ops.op import Op
from autograd.ops.operands import NO_OPTIONS, Operand
from autograd.spellings import protocols
from autograd.spellings.conversions import Conversions


def unary(op: Op) -> Callable[[Any], Any]:
    """A method that applies `op`."""

    def method(self: Any) -> Any:
        return self._apply(op, (self,), NO_OPTIONS)

    method.__name__, vars(method)["op"] = op.name, op  # whose docstring it gets
    return method


def binary(op: Op) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The methods for `node ∘ other` and for `other ∘ node`."""

    def left(self: Any, other: Any) -> Any:
        if isinstance(other, Operand):
            return (other if other._rank > self._rank else self)._apply(
                op, (self, other), NO_OPTIONS
            )
        if type(other) is not float and protocols.is_foreign(type(other)):
            return protocols.deferred(op, other, self, other)
        return self._apply(op, (self, other), NO_OPTIONS)

    def right(self: Any, other: Any) -> Any:
        if type(other) is not float and protocols.is_foreign(type(other)):
            return protocols.deferred(op, other, other, self)
        return op(other, self)

    vars(left)["op"] = op
    return left, right


def in_place(op: Op) -> Callable[[Any, Any], Any]:
    """The method for `node ∘= other`."""

    def method(self: Any, other: Any) -> Any:
        if protocols.is_foreign(type(other)):
            raise TypeError(f"cannot update a node in place with a {type(other).__name__}")
        return self._update(op, other)

    return method


def _equality(op: Op) -> Callable[[Any, Any], Any]:
    compare = binary(op)[0]

    def method(self: Any, other: Any) -> Any:
        numeric = isinstance(other, Operand | float | int | list | tuple) or hasattr(other, "shape")
        return compare(self, other) if numeric else NotImplemented

    return method


class Operators(Conversions):
    """A node that works in arithmetic and in NumPy's functions."""

    __slots__ = ()
    __pandas_priority__ = 5000  # makes `series * node` call the node's operator

    __add__, __radd__ = binary(elementwise.add)
    __sub__, __rsub__ = binary(elementwise.subtract)
    __mul__, __rmul__ = binary(elementwise.multiply)
    __truediv__, __rtruediv__ = binary(elementwise.divide)
    __floordiv__, __rfloordiv__ = binary(elementwise.floor_divide)
    __mod__, __rmod__ = binary(elementwise.remainder)
    __pow__, __rpow__ = binary(elementwise.power)
    __iadd__ = in_place(elementwise.add)
    __isub__ = in_place(elementwise.subtract)
    __imul__ = in_place(elementwise.multiply)
    __itruediv__ = in_place(elementwise.divide)
    __ifloordiv__ = in_place(elementwise.floor_divide)
    __imod__ = in_place(elementwise.remainder)
    __ipow__ = in_place(elementwise.power)
    __neg__ = unary(elementwise.negative)
    __pos__ = unary(elementwise.identity)
    __abs__ = abs = unary(elementwise.absolute)

    __lt__, __gt__ = binary(logic.less)[0], binary(logic.greater)[0]
    __le__, __ge__ = binary(logic.less_equal)[0], binary(logic.greater_equal)[0]
    __eq__, __ne__ = _equality(logic.equal), _equality(logic.not_equal)
    __hash__ = object.__hash__  # sets and dicts tell nodes apart by identity

    sign = unary(elementwise.sign)
    floor = unary(elementwise.floor)
    ceil = unary(elementwise.ceil)
    square = unary(elementwise.square)
    sqrt = unary(elementwise.sqrt)
    reciprocal = unary(elementwise.reciprocal)
    exp = unary(elementwise.exp)
    expm1 = unary(elementwise.expm1)
    log = unary(elementwise.log)
    log1p = unary(elementwise.log1p)
    log2 = unary(elementwise.log2)
    log10 = unary(elementwise.log10)
    sin = unary(elementwise.sin)
    cos = unary(elementwise.cos)
    tan = unary(elementwise.tan)
    arcsin = unary(elementwise.arcsin)
    arccos = unary(elementwise.arccos)
    arctan = unary(elementwise.arctan)
    sinh = unary(elementwise.sinh)
    cosh = unary(elementwise.cosh)
    tanh = unary(elementwise.tanh)
    arcsinh = unary(elementwise.arcsinh)
    arccosh = unary(elementwise.arccosh)
    arctanh = unary(elementwise.arctanh)
    erf = unary(elementwise.erf)
    relu = unary(elementwise.relu)
    sigmoid = unary(elementwise.sigmoid)
    softplus = unary(elementwise.softplus)
    isnan = unary(logic.isnan)
    isinf = unary(logic.isinf)
    isfinite = unary(logic.isfinite)
    power = pow = binary(elementwise.power)[0]
    maximum = binary(elementwise.maximum)[0]
    minimum = binary(elementwise.minimum)[0]
    logaddexp = binary(elementwise.logaddexp)[0]
    hypot = binary(elementwise.hypot)[0]
    arctan2 = binary(elementwise.arctan2)[0]
    clip = elementwise.clip
    round = __round__ = elementwise.round

    @staticmethod
    def _stack(parts: Sequence[Any]) -> Any:
        return shape.stack(parts)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def _update(self, op: Op, other: Any) -> Any:
        """`self ∘= other`."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(protocols.is_foreign(type(x)) for x in (*inputs, *options.get("out", ()))):
            return NotImplemented
        return protocols.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if any(protocols.is_foreign(kind, "__array_function__") for kind in types):
            return NotImplemented
        return protocols.call(function, arguments, options)
