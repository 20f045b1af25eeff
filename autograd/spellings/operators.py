"""What Values and Tensors have in common: operators, elementwise methods and conversions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core.node import NO_OPTIONS, Node
from autograd.modes import local
from autograd.ops import elementwise, logic, shape
from autograd.ops.op import Op, Operand
from autograd.spellings import protocols
from autograd.support.site import is_assigning


def unary(op: Op) -> Callable[[Any], Any]:
    """A method that applies `op`."""

    def method(self: Any) -> Any:
        return self._apply(op, (self,), NO_OPTIONS)

    method.__name__, method.__doc__ = op.name, f"{op.name}(self), entry by entry."
    return method


def binary(op: Op) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The methods for `node ∘ other` and for `other ∘ node`."""

    def left(self: Any, other: Any) -> Any:
        lead = other if isinstance(other, Operand) and other._rank > self._rank else self
        return lead._apply(op, (self, other), NO_OPTIONS)

    def right(self: Any, other: Any) -> Any:
        return op(other, self)

    return left, right


def _in_place(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        return self._update(op, other)

    return method


def _equality(op: Op) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        numeric = isinstance(other, Operand | float | int | list | tuple) or hasattr(other, "shape")
        return op(self, other) if numeric else NotImplemented

    return method


class Operators(Node):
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
    __iadd__ = _in_place(elementwise.add)
    __isub__ = _in_place(elementwise.subtract)
    __imul__ = _in_place(elementwise.multiply)
    __itruediv__ = _in_place(elementwise.divide)
    __ifloordiv__ = _in_place(elementwise.floor_divide)
    __imod__ = _in_place(elementwise.remainder)
    __ipow__ = _in_place(elementwise.power)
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

    def item(self) -> Any:
        """The one entry as a Python number, outside the graph."""
        return self._number(".item()")

    def numpy(self) -> NDArray[Any]:
        """A copy of the data as an array, outside the graph."""
        return np.array(self._read(".numpy()"))

    def to_numpy(self) -> NDArray[Any]:
        """`numpy()`, under the name that matplotlib looks for."""
        return self.numpy()

    def _number(self, how: str) -> Any:
        data = np.asarray(self._read(how))
        if data.size != 1:
            raise ValueError(f"{how} needs exactly one entry, but the shape is {data.shape}")
        return data.item()

    def __float__(self) -> float:
        if local.modes.tracking and self.requires_grad:
            if is_assigning(sys._getframe().f_back):  # NumPy calls float() for `a[i] = node`
                raise TypeError(
                    "assignment into an array would cut the graph of a tracked node. Collect the "
                    "nodes in a list and stack() it; .item() leaves the graph on purpose."
                )
            if local.modes.differentiating:
                raise TypeError(
                    "float() of a tracked node would cut the graph that is being differentiated. "
                    "Use np.exp for math.exp, and so on; .item() leaves the graph on purpose."
                )
        return float(self._number("float()"))

    def __int__(self) -> int:
        return int(self._number("int()"))

    def __bool__(self) -> bool:
        return bool(self._number("a truth test"))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        data = np.asarray(self._read("formatting"))
        return np.array2string(data, separator=", ", formatter={"all": lambda x: format(x, spec)})

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a node gives NumPy a copy of its data; .data is the array itself")
        return np.asarray(protocols.to_array(self, "conversion to an array"), dtype)

    @property
    def _mask(self) -> Any:
        """`np.ma` takes any object's `_data` without asking, but it also looks for this."""
        protocols.to_array(self, "arithmetic with a masked array", "Use its .filled(value).")
        return np.ma.nomask

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return protocols.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return protocols.call(function, arguments, options)
