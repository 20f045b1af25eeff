"""The operators and methods that Values and Tensors have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Op
from autograd.dispatch import numpy_options as extras
from autograd.dispatch import protocols
from autograd.methods import conversions, reductions, shapes
from autograd.methods.operators import binary, equality, in_place, unary
from autograd.ops import (
    arrange,
    complex_numbers,
    contractions,
    elementwise,
    logic,
    shape,
    statistics,
)
from autograd.ops.operands import NO_OPTIONS, Operand


class NodeMethods(Operand):
    """`t.f(...)` is `autograd.f(t, ...)`, and so is `np.f(t, ...)`."""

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
    __abs__ = unary(elementwise.absolute)

    __lt__, __gt__ = binary(logic.less)[0], binary(logic.greater)[0]
    __le__, __ge__ = binary(logic.less_equal)[0], binary(logic.greater_equal)[0]
    __eq__, __ne__ = equality(logic.equal), equality(logic.not_equal)
    __hash__ = object.__hash__  # sets and dicts tell nodes apart by identity

    def abs(self) -> Self:
        """The absolute value, as `autograd.abs`."""
        return self._apply(elementwise.abs, (self,), NO_OPTIONS)

    def sign(self) -> Self:
        """The sign, as `autograd.sign`."""
        return self._apply(elementwise.sign, (self,), NO_OPTIONS)

    def floor(self) -> Self:
        """The nearest whole number at or below it, as `autograd.floor`."""
        return self._apply(elementwise.floor, (self,), NO_OPTIONS)

    def ceil(self) -> Self:
        """The nearest whole number at or above it, as `autograd.ceil`."""
        return self._apply(elementwise.ceil, (self,), NO_OPTIONS)

    def square(self) -> Self:
        """The square, as `autograd.square`."""
        return self._apply(elementwise.square, (self,), NO_OPTIONS)

    def sqrt(self) -> Self:
        """The square root, as `autograd.sqrt`."""
        return self._apply(elementwise.sqrt, (self,), NO_OPTIONS)

    def reciprocal(self) -> Self:
        """The reciprocal, as `autograd.reciprocal`."""
        return self._apply(elementwise.reciprocal, (self,), NO_OPTIONS)

    def exp(self) -> Self:
        """The exponential, as `autograd.exp`."""
        return self._apply(elementwise.exp, (self,), NO_OPTIONS)

    def expm1(self) -> Self:
        """exp(x) - 1, as `autograd.expm1`."""
        return self._apply(elementwise.expm1, (self,), NO_OPTIONS)

    def log(self) -> Self:
        """The natural logarithm, as `autograd.log`."""
        return self._apply(elementwise.log, (self,), NO_OPTIONS)

    def log1p(self) -> Self:
        """log(1 + x), as `autograd.log1p`."""
        return self._apply(elementwise.log1p, (self,), NO_OPTIONS)

    def log2(self) -> Self:
        """The logarithm to base 2, as `autograd.log2`."""
        return self._apply(elementwise.log2, (self,), NO_OPTIONS)

    def log10(self) -> Self:
        """The logarithm to base 10, as `autograd.log10`."""
        return self._apply(elementwise.log10, (self,), NO_OPTIONS)

    def sin(self) -> Self:
        """The sine of an angle in radians, as `autograd.sin`."""
        return self._apply(elementwise.sin, (self,), NO_OPTIONS)

    def cos(self) -> Self:
        """The cosine of an angle in radians, as `autograd.cos`."""
        return self._apply(elementwise.cos, (self,), NO_OPTIONS)

    def tan(self) -> Self:
        """The tangent of an angle in radians, as `autograd.tan`."""
        return self._apply(elementwise.tan, (self,), NO_OPTIONS)

    def arcsin(self) -> Self:
        """The inverse of the sine, as `autograd.arcsin`."""
        return self._apply(elementwise.arcsin, (self,), NO_OPTIONS)

    def arccos(self) -> Self:
        """The inverse of the cosine, as `autograd.arccos`."""
        return self._apply(elementwise.arccos, (self,), NO_OPTIONS)

    def arctan(self) -> Self:
        """The inverse of the tangent, as `autograd.arctan`."""
        return self._apply(elementwise.arctan, (self,), NO_OPTIONS)

    def sinh(self) -> Self:
        """The hyperbolic sine, as `autograd.sinh`."""
        return self._apply(elementwise.sinh, (self,), NO_OPTIONS)

    def cosh(self) -> Self:
        """The hyperbolic cosine, as `autograd.cosh`."""
        return self._apply(elementwise.cosh, (self,), NO_OPTIONS)

    def tanh(self) -> Self:
        """The hyperbolic tangent, as `autograd.tanh`."""
        return self._apply(elementwise.tanh, (self,), NO_OPTIONS)

    def arcsinh(self) -> Self:
        """The inverse of `sinh`, as `autograd.arcsinh`."""
        return self._apply(elementwise.arcsinh, (self,), NO_OPTIONS)

    def arccosh(self) -> Self:
        """The inverse of `cosh`, as `autograd.arccosh`."""
        return self._apply(elementwise.arccosh, (self,), NO_OPTIONS)

    def arctanh(self) -> Self:
        """The inverse of `tanh`, as `autograd.arctanh`."""
        return self._apply(elementwise.arctanh, (self,), NO_OPTIONS)

    def erf(self) -> Self:
        """The error function, as `autograd.erf`."""
        return self._apply(elementwise.erf, (self,), NO_OPTIONS)

    def relu(self) -> Self:
        """The rectifier, as `autograd.relu`."""
        return self._apply(elementwise.relu, (self,), NO_OPTIONS)

    def sigmoid(self) -> Self:
        """The logistic function, as `autograd.sigmoid`."""
        return self._apply(elementwise.sigmoid, (self,), NO_OPTIONS)

    def softplus(self) -> Self:
        """A smooth `relu` that does not overflow, as `autograd.softplus`."""
        return self._apply(elementwise.softplus, (self,), NO_OPTIONS)

    def isnan(self) -> Self:
        """Whether each entry is NaN, as `autograd.isnan`."""
        return self._apply(logic.isnan, (self,), NO_OPTIONS)

    def isinf(self) -> Self:
        """Whether each entry is +inf or -inf, as `autograd.isinf`."""
        return self._apply(logic.isinf, (self,), NO_OPTIONS)

    def isfinite(self) -> Self:
        """Whether each entry is neither NaN nor infinite, as `autograd.isfinite`."""
        return self._apply(logic.isfinite, (self,), NO_OPTIONS)

    def power(self, other: ArrayLike) -> Self:
        """Each entry to the power `other`."""
        return elementwise.power(self, other)

    def maximum(self, other: ArrayLike) -> Self:
        """The larger of this and `other`, entry by entry."""
        return elementwise.maximum(self, other)

    def minimum(self, other: ArrayLike) -> Self:
        """The smaller of this and `other`, entry by entry."""
        return elementwise.minimum(self, other)

    def logaddexp(self, other: ArrayLike) -> Self:
        """log(exp(self) + exp(`other`)), without overflow."""
        return elementwise.logaddexp(self, other)

    def hypot(self, other: ArrayLike) -> Self:
        """The length of the vector (self, `other`)."""
        return elementwise.hypot(self, other)

    def arctan2(self, other: ArrayLike) -> Self:
        """The angle of the point (`other`, self)."""
        return elementwise.arctan2(self, other)

    pow = power
    clip = elementwise.clip
    round = __round__ = elementwise.round

    sum = reductions.sum
    mean = reductions.mean
    prod = reductions.prod
    max = reductions.max
    min = reductions.min
    argmax = reductions.argmax
    argmin = reductions.argmin
    any = reductions.any
    all = reductions.all
    logsumexp = reductions.logsumexp
    softmax = reductions.softmax
    log_softmax = reductions.log_softmax
    cumsum = reductions.cumsum
    cumprod = reductions.cumprod
    var = reductions.var
    std = reductions.std
    norm = reductions.norm
    trace = statistics.trace
    ravel = shape.ravel
    swapaxes = shape.swapaxes
    moveaxis = shape.moveaxis
    expand_dims = shape.expand_dims
    broadcast_to = shape.broadcast_to
    take = extras.np_take
    take_along_axis = arrange.take_along_axis
    pad = arrange.pad
    dot = contractions.dot
    outer = contractions.outer
    tensordot = contractions.tensordot

    reshape = shapes.reshape
    transpose = shapes.transpose
    copy = shapes.copy
    astype = shapes.astype
    flatten = shapes.flatten
    squeeze = shapes.squeeze
    matmul = shapes.matmul
    sort = shapes.sort
    argsort = shapes.argsort
    nonzero = shapes.nonzero
    split = shapes.split
    repeat = shapes.repeat
    tile = shapes.tile
    flip = shapes.flip
    roll = shapes.roll
    diff = shapes.diff
    diagonal = shapes.diagonal
    diag = shapes.diag
    tril = shapes.tril
    triu = shapes.triu

    item = conversions.item
    numpy = conversions.numpy
    to_numpy = conversions.to_numpy
    __float__ = conversions.to_float
    __complex__ = conversions.to_complex
    __int__ = conversions.to_int
    __bool__ = conversions.to_bool
    __format__ = conversions.formatted
    __array__ = conversions.to_array
    __reduce__ = conversions.reduce_for_pickle

    @property
    def _mask(self) -> Any:
        """`np.ma` takes any object's `_data` without asking, but it also looks for this."""
        protocols.to_array(self, "arithmetic with a masked array", "Use its .filled(value).")
        return np.ma.nomask

    @classmethod
    def _restore(cls: Any, data: Any, requires_grad: bool) -> Any:
        """Pickles name this method."""
        node = cls._leaf(data)
        if node.requires_grad != requires_grad:
            node._tracked = requires_grad
        return node

    @property
    def real(self) -> Self:
        """The real part, as `autograd.real`."""
        return cast(Self, arrange.real(self))

    @property
    def imag(self) -> Self:
        """The imaginary part, as `autograd.imag`."""
        return cast(Self, arrange.imag(self))

    def conj(self) -> Self:
        """The complex conjugate, as `autograd.conj`."""
        return cast(Self, complex_numbers.conj(self))

    conjugate = conj

    def angle(self) -> Self:
        """The angle of each complex number in radians, as `autograd.angle`."""
        return cast(Self, elementwise.angle(self))

    @property
    def T(self) -> Self:
        """The same entries with the axes reversed."""
        return cast(Self, shape.transpose(self))

    @property
    def mT(self) -> Self:
        """The same entries with the last two axes exchanged."""
        return cast(Self, shape.swapaxes(self, -1, -2))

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
