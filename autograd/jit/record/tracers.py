"""Tracers: Tensors that take the place of arrays and floats in a dry run, so that ops are seen.

Whatever the plain function would compute from them alone is a tracer too, with the dtype that
NumPy or Python would give it. A tracer does not hide that it is a Tensor: a step that can tell
is found out by comparing it with the plain call, and runs eagerly.
"""

from __future__ import annotations

import sys
from typing import Any, Self

import numpy as np

from autograd.core.node import Node, raw
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.jit.program import Options
from autograd.modes import escape, local
from autograd.ops import elementwise, shape
from autograd.ops.operands import like_numpy
from autograd.support.site import is_library

_ON_NUMBERS = {x for x in vars(elementwise).values() if isinstance(x, Op)}
_ON_NUMBERS -= {elementwise.identity, shape.astype_p}
_OPERATORS = "add subtract multiply divide floor_divide remainder power negative absolute"
_ARITHMETIC = frozenset(getattr(elementwise, name) for name in _OPERATORS.split())


class Tracer(Tensor):
    """The base of the three kinds, which decides what kind an op's result is."""

    __slots__ = ()
    _is_tracer = True

    def __hash__(self) -> int:
        if not is_library(sys._getframe(1)):  # the engine keeps nodes in sets, by identity
            escape("hashing", self)
        return object.__hash__(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return super().__array_ufunc__(ufunc, method, *_as_numpy_scalars(inputs), **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return super().__array_function__(function, types, _as_numpy_scalars(arguments), options)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Options) -> Any:
        if nodes := [x for x in inputs if isinstance(x, Node) and not isinstance(x, Tracer)]:
            lead = max(nodes, key=lambda x: x._rank)
            return (lead if isinstance(lead, Tensor) else Tensor)._apply(op, inputs, options)
        are_scalars = all(isinstance(x, Number | Bool | float | int | np.generic) for x in inputs)
        has_bool = any(type(x) is Bool for x in inputs)
        if are_scalars and op in (_ARITHMETIC if has_bool else _ON_NUMBERS):
            return Number._computed(op, inputs, options)
        if local.modes.sweeping:
            return Tensor._apply(op, inputs, options)
        operands = tuple(_as_numpy_takes(x, inputs) for x in inputs)
        result = super(Tracer, Array)._apply(op, operands, options)
        is_bool = result.dtype == bool and not result.shape and all(map(_is_pythons, inputs))
        return Bool._leaf(result._data) if is_bool else result


class Array(Tracer):
    """An array, or one of NumPy's scalars."""

    __slots__ = ()

    def _update(self, op: Op, other: Any) -> Any:
        # NumPy's scalars never change, so another name for one keeps the old number.
        return super()._update(op, other) if self.shape else op(self, other)


Tracer._result_type = Array


class ArrayArgument(Array):
    """An array that the step is given. `+=` changes it even if it has no axes."""

    __slots__ = ()
    _update = Tensor._update


class Bool(Array):
    """The `bool` from a comparison of floats. In arithmetic it is 0 or 1, unlike NumPy's."""

    __slots__ = ()

    def __invert__(self) -> Any:
        return -1 - self


class Number(Tracer):
    """A number that may differ from call to call. Like Python's, it never widens float32.

    It is held as a float. `kind` is the type that it has in the plain function.
    """

    __slots__ = ("kind",)
    kind: type[Any]
    shape = ()
    size = 1  # type: ignore[assignment]
    ndim = 0
    dtype = np.dtype(np.float64)

    @classmethod
    def _leaf(cls, data: Any) -> Self:
        number = super()._leaf(float(data))
        number.kind = type(data) if isinstance(data, np.generic) else float
        return number

    @classmethod
    def _computed(cls, op: Op, inputs: tuple[Any, ...], options: Options) -> Number:
        kinds = [_kind(x) for x in inputs]
        inputs = tuple(x.item() if isinstance(x, np.generic) else x for x in inputs)
        if op is not elementwise.multiply or type(inputs[1]) is not float:
            inputs = tuple(x * 1.0 if type(x) is Bool else x for x in inputs)
        data = [raw(x) for x in inputs]
        result = cls._leaf(float(like_numpy(op.forward, data, options)))
        if any(issubclass(kind, np.generic) for kind in kinds):
            result.kind = np.result_type(*(kind() for kind in kinds), 1.0).type
        elif float not in kinds and op in _ARITHMETIC - {elementwise.divide}:
            result.kind = int
        if (observer := local.modes.observer) is not None:
            observer.forward(op, inputs, (result._data, *data), options, result)
        return result

    def _update(self, op: Op, other: Any) -> Any:
        return op(self, other)


def _kind(x: object) -> type[Any]:
    """The type that a scalar has in the plain function."""
    return x.kind if isinstance(x, Number) else bool if type(x) is Bool else type(x)


def _is_pythons(x: object) -> bool:
    return _kind(x) in (float, int, bool)


def _as_numpy_scalars(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """NumPy's functions give NumPy's scalars, even if they get only Python's."""
    if not all(map(_is_pythons, operands)):
        return operands

    def converted(x: Any) -> Any:
        if isinstance(x, Number):
            x = x * np.float64(1)
        return Array._leaf(x._data) if type(x) is Bool else x

    return tuple(map(converted, operands))


def _as_numpy_takes(x: Any, inputs: tuple[Any, ...]) -> Any:
    """An operand of an op on arrays, in the form that gives the dtype that NumPy would give."""
    if isinstance(x, np.generic):
        return np.asarray(x)
    if type(x) is not Number or x.kind is float:
        return x
    if x.kind is not int:
        return Tensor._apply(shape.astype_p, (x,), {"dtype": np.dtype(x.kind)})
    has_floats = any(
        type(y) is not Number and np.asarray(raw(y)).dtype.kind in "fc" for y in inputs
    )
    return x if has_floats else int(x._read("arithmetic with integers"))
