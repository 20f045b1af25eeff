"""Tensors that stand in for arrays and floats while a step runs, so that their ops are seen.

Whatever the plain function would compute from them alone is a stand-in too. Each answers a hash,
a type test or a print as the array or the number would.
"""

from __future__ import annotations

import operator
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Self

import numpy as np

from autograd.core.node import Node, raw
from autograd.core.tensor import Tensor
from autograd.modes import local
from autograd.ops import elementwise, shape
from autograd.ops.op import Op
from autograd.ops.operands import like_numpy
from autograd.support.site import is_library, package_of

_KEEP_WEAK = frozenset(x for x in vars(elementwise).values() if isinstance(x, Op)) - {
    elementwise.identity,
    shape.cast,
}
_OPERATORS = "add subtract multiply divide floor_divide remainder power negative absolute"
_ARITHMETIC = frozenset(getattr(elementwise, name) for name in _OPERATORS.split())
_set_class = vars(object)["__class__"].__set__


@dataclass
class Doings:
    """What the stand-ins of one call have been used for."""

    compared: bool = False  # a `Truth` was made
    given: set[int] = field(default_factory=set)  # the ids of those that are the arguments
    made: list[weakref.ref[Tensor]] = field(default_factory=list)
    lent: list[tuple[Any, bytes]] = field(default_factory=list)  # to `np.asarray`, with its bytes
    fallible: list[tuple[Number, Callable[[Any, Any], Any]]] = field(default_factory=list)


class _Call(threading.local):
    doings: Doings | None = None
    for_numpy = False  # one of NumPy's functions has asked for the ops that run now


_call = _Call()


@contextmanager
def standing_in(doings: Doings) -> Iterator[None]:
    """A block at whose end each `Array` that was made in it becomes an ordinary Tensor."""
    outer, _call.doings = _call.doings, doings
    try:
        yield
    finally:
        _call.doings = outer
        for reference in doings.made:
            if (tensor := reference()) is not None:
                _set_class(tensor, Tensor)


def marked(tensor: Tensor, kind: type[Array]) -> Tensor:
    """Make a new Tensor a stand-in, for as long as the call lasts."""
    if _call.doings is not None:
        _set_class(tensor, kind)
        _call.doings.compared |= kind is Truth
        _call.doings.made.append(weakref.ref(tensor))
    return tensor


class StandIn(Tensor):
    """A Tensor in the place of something else."""

    __slots__ = ()

    def _example(self) -> Any:
        """An object of the type that the plain function would have here."""
        raise NotImplementedError

    def _plain(self, how: str) -> Any:
        """What the plain function would have here. A step that asks cannot be replayed."""
        data, kind = self._read(how), type(self._example())
        return np.asarray(data) if kind is np.ndarray else kind(data)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` and `match` look here if the real class is not what they ask for."""
        frame = sys._getframe(1)
        while frame.f_back is not None and package_of(frame) == "abc":
            frame = frame.f_back
        return type(self) if is_library(frame) else type(self._example())

    def __hash__(self) -> int:
        by_identity = is_library(sys._getframe(1))  # the engine keeps nodes in sets
        return object.__hash__(self) if by_identity else hash(self._plain("hashing"))

    def __repr__(self) -> str:
        return repr(self._plain("printing"))

    def __str__(self) -> str:
        return str(self._plain("printing"))

    def __array_ufunc__(self, *arguments: Any, **options: Any) -> Any:
        with _for_numpy():
            return super().__array_ufunc__(*arguments, **options)

    def __array_function__(self, *arguments: Any, **options: Any) -> Any:
        with _for_numpy():
            return super().__array_function__(*arguments, **options)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        if any(isinstance(x, Node) and not isinstance(x, StandIn) for x in inputs):
            return Tensor._apply(op, inputs, options)
        has_truth = any(type(x) is Truth for x in inputs)
        scalars = all(type(x) in (Number, Truth, float, int, bool) or _is_numpys(x) for x in inputs)
        as_numbers = op in _ARITHMETIC and not _call.for_numpy if has_truth else op in _KEEP_WEAK
        if scalars and as_numbers:
            return Number._computed(op, inputs, options)
        if local.modes.sweeping or _is_for_a_layer(sys._getframe(1)):
            return Tensor._apply(op, inputs, options)
        is_pythons = scalars and not _call.for_numpy and all(map(_is_pythons, inputs))
        result = Tensor._apply(op, tuple(_as_numpy_takes(x, inputs) for x in inputs), options)
        is_truth = is_pythons and result.dtype == bool and not result.shape
        return marked(result, Truth if is_truth else Array)


class Array(StandIn):
    """An array, or one of NumPy's scalars."""

    __slots__ = ()

    def _example(self) -> Any:
        return np.zeros(1, self.dtype) if self.shape else self.dtype.type()

    def _update(self, op: Op, other: Any) -> Any:
        if self.shape or _call.doings is None or id(self) in _call.doings.given:
            return super()._update(op, other)
        return op(self, other)  # a scalar never changes, so another name keeps the old one

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = super().__array__(dtype, copy)
        if _call.doings is not None and not copy and self.shape and array.dtype == self.dtype:
            _call.doings.lent.append((array, array.tobytes()))  # NumPy would give the array itself
        return array


def _fallible(name: str) -> tuple[Any, Any]:
    """An operator and its reflection, which raise where they do for Python's floats."""
    function = getattr(operator, name)

    def method(name: str, order: int) -> Any:
        def checked(self: Any, other: Any) -> Any:
            operands, doings = (self, other)[::order], _call.doings
            if is_library(sys._getframe(1)) or not all(map(_is_pythons, operands)):
                return getattr(Tensor, name)(self, other)
            float(function(*(float(raw(x)) for x in operands)))  # a complex number is a TypeError
            result = getattr(Tensor, name)(self, other)
            if doings and (function is operator.pow or isinstance(operands[1], StandIn)):
                doings.fallible.append((result, function))
            return result

        return checked

    return method(f"__{name}__", 1), method(f"__r{name}__", -1)


class _Scalar(StandIn):
    """One of Python's own numbers."""

    __slots__ = ()
    __truediv__, __rtruediv__ = _fallible("truediv")
    __floordiv__, __rfloordiv__ = _fallible("floordiv")
    __mod__, __rmod__ = _fallible("mod")
    __pow__, __rpow__ = _fallible("pow")


class Truth(_Scalar, Array):
    """The `bool` from a comparison of floats. In arithmetic it is 0 or 1, unlike NumPy's."""

    __slots__ = ()

    def _example(self) -> Any:
        return False

    def __invert__(self) -> Any:
        return -1 - self


class Number(_Scalar):
    """A number that may differ from call to call. Like Python's, it never widens float32.

    It is held as a float. `kind` is the type that it has in the plain function.
    """

    __slots__ = ("kind",)
    kind: Any
    shape = ()
    size = 1
    ndim = 0
    dtype = np.dtype(np.float64)

    @classmethod
    def _leaf(cls, data: Any) -> Self:
        number = super()._leaf(float(data))
        number.kind = type(data) if _is_numpys(data) else float
        return number

    @classmethod
    def _computed(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Number:
        examples = [_example(x) for x in inputs]
        inputs = tuple(x.item() if _is_numpys(x) else x for x in inputs)
        if op is not elementwise.multiply or type(inputs[1]) is not float:
            inputs = tuple(x * 1.0 if type(x) is Truth else x for x in inputs)
        data = [raw(x) for x in inputs]
        result = cls._leaf(float(like_numpy(op.forward, data, options)))
        if _call.for_numpy or any(map(_is_numpys, examples)):
            result.kind = np.result_type(*examples, 1.0).type
        elif float not in map(type, examples) and op in _ARITHMETIC - {elementwise.divide}:
            result.kind = int
        observer = local.modes.observer
        if observer is not None:
            observer.forward(op, inputs, (result._data, *data), options, result)
        return result

    def _example(self) -> Any:
        return self.kind()

    def _update(self, op: Op, other: Any) -> Any:
        return op(self, other)

    def __itruediv__(self, other: Any) -> Any:  # type: ignore[misc]
        return NotImplemented  # as for a float: Python then takes the plain operator

    __ifloordiv__ = __imod__ = __ipow__ = __itruediv__


def _example(x: Any) -> Any:
    return x._example() if isinstance(x, StandIn) else x


@contextmanager
def _for_numpy() -> Iterator[None]:
    outer, _call.for_numpy = _call.for_numpy, True
    try:
        yield
    finally:
        _call.for_numpy = outer


def _is_pythons(x: Any) -> bool:
    return type(_example(x)) in (float, int, bool)


def _is_numpys(x: Any) -> bool:
    return issubclass(type(x), np.generic)


def _as_numpy_takes(x: Any, inputs: tuple[Any, ...]) -> Any:
    """An operand of an op on arrays, in the form that gives the dtype that NumPy would give."""
    if _is_numpys(x):
        return np.asarray(x)
    if type(x) is not Number or x.kind is float:
        return x
    if x.kind is not int:
        return Tensor._apply(shape.cast, (x,), {"dtype": np.dtype(x.kind)})
    has_floats = any(type(y) is not Number and np.asarray(raw(y)).dtype.kind == "f" for y in inputs)
    return x if has_floats else x._plain("arithmetic with integers")


def _is_for_a_layer(frame: FrameType | None) -> bool:
    """Whether `nn` asks for this op, and so would have turned an array into a Tensor first."""
    while frame is not None and package_of(frame) in ("autograd", "numpy", "contextlib"):
        frame = frame.f_back
    return frame is not None and is_library(frame)
