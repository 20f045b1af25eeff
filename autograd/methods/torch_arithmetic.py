"""The entrywise methods and the products that only PyTorch has, as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from autograd import linalg, special
from autograd.methods.torch_shapes import OpError, T
from autograd.ops import contractions, elementwise, logic, products, reduce
from autograd.ops import shape as shapes
from autograd.ops.operands import shape_of

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


def add(input: T, other: Tensor | float, *, alpha: float = 1) -> T:
    """`input + alpha * other`."""
    return elementwise.add(input, _scaled(other, alpha))


def sub(input: T, other: Tensor | float, *, alpha: float = 1) -> T:
    """`input - alpha * other`."""
    return elementwise.subtract(input, _scaled(other, alpha))


def _scaled(x: Tensor | float, factor: float) -> Tensor | float:
    # A factor that is a tensor is not compared, since a compiled step could not repeat that.
    return x if type(factor) in (int, float) and factor == 1 else factor * x


def mul(input: T, other: Tensor | float) -> T:
    """`input * other`."""
    return elementwise.multiply(input, other)


def div(input: T, other: Tensor | float, *, rounding_mode: str | None = None) -> T:
    """`input / other`, rounded down if `rounding_mode` is "floor", or towards 0 if "trunc"."""
    if rounding_mode is None:
        return elementwise.divide(input, other)
    if rounding_mode not in ("floor", "trunc"):
        raise OpError(f"rounding_mode must be None, 'floor' or 'trunc', got {rounding_mode!r}")
    down = elementwise.floor_divide(input, other)
    return down if rounding_mode == "floor" else down + ((down < 0) & logic.as_mask(input % other))


def floor_divide(input: T, other: Tensor | float) -> T:
    """`input // other`."""
    return elementwise.floor_divide(input, other)


def remainder(input: T, other: Tensor | float) -> T:
    """`input % other`, which has the sign of `other`."""
    return elementwise.remainder(input, other)


def fmod(input: T, other: Tensor | float) -> T:
    """The remainder of a division, with the sign of `input`."""
    return cast(T, np.fmod(input, other))


def neg(input: T) -> T:
    """`-input`."""
    return elementwise.negative(input)


def trunc(input: T) -> T:
    """`input` rounded towards 0."""
    return cast(T, np.trunc(input) if input.dtype.kind == "f" else input.copy())


def rsqrt(input: T) -> T:
    """`1 / sqrt(input)`."""
    return 1 / elementwise.sqrt(input)


def acos(input: T) -> T:
    """The angle whose cosine is `input`."""
    return elementwise.arccos(input)


def asin(input: T) -> T:
    """The angle whose sine is `input`."""
    return elementwise.arcsin(input)


def atan(input: T) -> T:
    """The angle whose tangent is `input`."""
    return elementwise.arctan(input)


def atan2(input: T, other: Tensor) -> T:
    """The angle of the point whose y is `input` and whose x is `other`."""
    return elementwise.arctan2(input, other)


def atanh(input: T) -> T:
    """The inverse of tanh."""
    return elementwise.arctanh(input)


def lgamma(input: T) -> T:
    """The logarithm of the absolute value of the gamma function."""
    return special.gammaln(input)


def logit(input: T, eps: float | None = None) -> T:
    """log(input / (1 - input)), after `input` is clamped to [eps, 1 - eps] if `eps` is given."""
    return cast(T, special.logit(input if eps is None else clamp(input, eps, 1 - eps)))


def clamp(input: T, min: Tensor | float | None = None, max: Tensor | float | None = None) -> T:
    """`input`, raised to `min` where it is below and lowered to `max` where it is above."""
    return cast(T, elementwise.clip(input, min, max))


def clamp_min(input: T, min: Tensor | float) -> T:
    """`input`, raised to `min` where it is below."""
    return clamp(input, min, None)


def clamp_max(input: T, max: Tensor | float) -> T:
    """`input`, lowered to `max` where it is above."""
    return clamp(input, None, max)


def where(input: T, condition: Tensor, other: Tensor | float) -> T:
    """`input` where `condition` holds, else `other`."""
    return cast(T, elementwise.where(condition, input, other))


def lerp(input: T, end: Tensor, weight: Tensor | float) -> T:
    """The point that lies the share `weight` of the way from `input` to `end`."""
    return input + weight * (end - input)


def addcmul(input: T, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> T:
    """`input + value * tensor1 * tensor2`."""
    return input + value * tensor1 * tensor2


def addcdiv(input: T, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> T:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


def nan_to_num(
    input: T, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> T:
    """`input` with `nan` for NaN, and `posinf` and `neginf` or the largest floats for infinity."""
    return cast(T, np.nan_to_num(input, nan=nan, posinf=posinf, neginf=neginf))


# Comparisons and logic


def eq(input: T, other: Tensor | float) -> T:
    """`input == other`, entry by entry."""
    return logic.equal(input, other)


def ne(input: T, other: Tensor | float) -> T:
    """`input != other`, entry by entry."""
    return logic.not_equal(input, other)


def lt(input: T, other: Tensor | float) -> T:
    """`input < other`, entry by entry."""
    return logic.less(input, other)


def le(input: T, other: Tensor | float) -> T:
    """`input <= other`, entry by entry."""
    return logic.less_equal(input, other)


def gt(input: T, other: Tensor | float) -> T:
    """`input > other`, entry by entry."""
    return logic.greater(input, other)


def ge(input: T, other: Tensor | float) -> T:
    """`input >= other`, entry by entry."""
    return logic.greater_equal(input, other)


def logical_not(input: T) -> T:
    """Booleans: where `input` is 0."""
    return logic.logical_not(input)


def logical_and(input: T, other: Tensor) -> T:
    """Booleans: where neither `input` nor `other` is 0."""
    return cast(T, logic.bitwise_and(logic.as_mask(input), logic.as_mask(other)))


def logical_or(input: T, other: Tensor) -> T:
    """Booleans: where `input` or `other` is not 0."""
    return cast(T, logic.bitwise_or(logic.as_mask(input), logic.as_mask(other)))


def logical_xor(input: T, other: Tensor) -> T:
    """Booleans: where exactly one of `input` and `other` is not 0."""
    return cast(T, logic.bitwise_xor(logic.as_mask(input), logic.as_mask(other)))


def isclose(
    input: T, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> T:
    """Where |input - other| <= atol + rtol * |other|. NaN is close to NaN only if `equal_nan`."""
    return cast(
        T, input._result_type._leaf(np.asarray(np.isclose(input, other, rtol, atol, equal_nan)))
    )


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose(input, other, rtol, atol, equal_nan)` holds everywhere."""
    return bool(np.allclose(input, other, rtol, atol, equal_nan))


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether `input` and `other` have the same shape and entries."""
    return shape_of(input) == shape_of(other) and bool(reduce.all(eq(input, other)))


# Products and matrices


def _product(name: str, input: T, other: Tensor, *ranks: int) -> T:
    a, b = shape_of(input), shape_of(other)
    if (len(a), len(b)) != ranks or a[:-2] != b[:-2]:
        raise OpError(f"{name} cannot take the shapes {a} and {b}: matmul broadcasts")
    return products.matmul(input, other)


def mv(input: T, vec: Tensor) -> T:
    """The product of a matrix and a vector."""
    return _product("mv", input, vec, 2, 1)


def mm(input: T, mat2: Tensor) -> T:
    """The product of two matrices."""
    return _product("mm", input, mat2, 2, 2)


def bmm(input: T, mat2: Tensor) -> T:
    """The products of two batches of matrices, without broadcasting."""
    return _product("bmm", input, mat2, 3, 3)


def _added(input: Tensor, product: T, beta: float, alpha: float) -> T:
    # With beta = 0 the input is not read, so it may hold NaN.
    return cast(
        T, _scaled(product, alpha) if beta == 0 else _scaled(input, beta) + _scaled(product, alpha)
    )


def addmm(input: T, mat1: T, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> T:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    return _added(input, mm(mat1, mat2), beta, alpha)


def baddbmm(input: T, batch1: T, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> T:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    return _added(input, bmm(batch1, batch2), beta, alpha)


def inner(input: T, other: Tensor) -> T:
    """The sums of two tensors' products along their last axes."""
    return cast(T, contractions.inner(input, other))


def kron(input: T, other: Tensor) -> T:
    """The Kronecker product of two tensors."""
    return cast(T, contractions.kron(input, other))


def cross(input: T, other: Tensor, dim: int | None = None) -> T:
    """The cross products of `input` and `other` along `dim`, or the first axis of length 3."""
    shape = np.broadcast_shapes(shape_of(input), shape_of(other))
    axis = shape.index(3) if dim is None else dim
    a, b = (shapes.moveaxis(shapes.broadcast_to(x, shape), axis, -1) for x in (input, other))
    return cast(T, shapes.moveaxis(contractions.cross(a, b), -1, axis))


def det(input: T) -> T:
    """The determinant of a matrix, or of each in a batch."""
    return cast(T, linalg.det(input))


def inverse(input: T) -> T:
    """The inverse of a matrix, or of each in a batch."""
    return cast(T, linalg.inv(input))
