"""PyTorch's names for entrywise functions and products. Each is also a method."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import linalg, special
from autograd.core.tensor import as_tensor
from autograd.ops import elementwise, logic, products, reduce
from autograd.ops.operands import Result, shape_of

__all__ = [
    "acos", "addcdiv", "addcmul", "addmm", "allclose", "asin", "atan", "atan2", "atanh",
    "baddbmm", "bmm", "cdist", "clamp", "clamp_max", "clamp_min", "det", "div", "eq", "equal", "ge",
    "gt", "inverse", "isclose", "le", "lerp", "lgamma", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logit", "lt", "mm", "mul", "mv", "nan_to_num", "ne", "neg", "rsqrt", "sub",
    "trunc",
]  # fmt: skip

acos, asin, atan = elementwise.arccos, elementwise.arcsin, elementwise.arctan
atan2, atanh = elementwise.arctan2, elementwise.arctanh
mul, neg, pow = elementwise.multiply, elementwise.negative, elementwise.power
eq, ne, logical_not = logic.equal, logic.not_equal, logic.logical_not
lt, le, gt, ge = logic.less, logic.less_equal, logic.greater, logic.greater_equal
det, inverse, lgamma, logit = linalg.det, linalg.inv, special.gammaln, special.logit
clamp = elementwise.clip


def add(input: Any, other: Any, *, alpha: float = 1) -> Result:
    """`input + alpha * other`."""
    return elementwise.add(input, other if alpha == 1 else alpha * other)


def sub(input: Any, other: Any, *, alpha: float = 1) -> Result:
    """`input - alpha * other`."""
    return elementwise.subtract(input, other if alpha == 1 else alpha * other)


def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Result:
    """`input / other`, rounded down if `rounding_mode` is "floor", or towards 0 if "trunc"."""
    if rounding_mode is None:
        return elementwise.divide(input, other)
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', got {rounding_mode!r}")
    down = elementwise.floor_divide(input, other)
    return down if rounding_mode == "floor" else down + ((down < 0) & (input % other != 0))


def trunc(input: Any) -> Result:
    """`input` rounded towards 0."""
    return elementwise.sign(input) * (abs(input) // 1)


def rsqrt(input: Any) -> Result:
    """`1 / sqrt(input)`."""
    return 1 / elementwise.sqrt(input)


def clamp_min(input: Any, min: Any) -> Result:
    """`input`, raised to `min` where it is below."""
    return clamp(input, min, None)


def clamp_max(input: Any, max: Any) -> Result:
    """`input`, lowered to `max` where it is above."""
    return clamp(input, None, max)


def lerp(input: Any, end: Any, weight: Any) -> Result:
    """The point that lies the share `weight` of the way from `input` to `end`."""
    return input + weight * (end - input)


def addcmul(input: Any, tensor1: Any, tensor2: Any, *, value: float = 1) -> Result:
    """`input + value * tensor1 * tensor2`."""
    return input + value * tensor1 * tensor2


def addcdiv(input: Any, tensor1: Any, tensor2: Any, *, value: float = 1) -> Result:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


def nan_to_num(input: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Result:
    """`input` with `nan` for NaN, and `posinf` and `neginf` or the largest floats for infinity."""
    return np.nan_to_num(as_tensor(input), nan=nan, posinf=posinf, neginf=neginf)


def _logical(op: Any, word: str) -> Callable[[Any, Any], Result]:
    def function(input: Any, other: Any) -> Result:
        return op(logic.as_mask(input), logic.as_mask(other))

    function.__doc__ = (
        f"Booleans: `input` {word} `other`, entry by entry. All but 0 counts as True."
    )
    return function


logical_and = _logical(logic.bitwise_and, "and")
logical_or = _logical(logic.bitwise_or, "or")
logical_xor = _logical(logic.bitwise_xor, "xor")


def isclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Result:
    """Where |input - other| <= atol + rtol * |other|. NaN is close to NaN only if `equal_nan`."""
    return as_tensor(np.isclose(as_tensor(input), other, rtol, atol, equal_nan))


def allclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose(input, other, rtol, atol, equal_nan)` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def assert_close(actual: Any, expected: Any, *, rtol: float = 1.3e-6, atol: float = 1e-5) -> None:
    """Raise `AssertionError` unless the two have one shape and are close."""
    a, b = as_tensor(actual).numpy(), as_tensor(expected).numpy()
    if a.shape != b.shape:
        raise AssertionError(f"the shapes {a.shape} and {b.shape} differ")
    np.testing.assert_allclose(a, b, rtol, atol, equal_nan=False)


def equal(input: Any, other: Any) -> bool:
    """Whether `input` and `other` have the same shape and entries."""
    return shape_of(input) == shape_of(other) and bool(reduce.all(eq(input, other)))


def _product(name: str, operands: str, *ranks: int) -> Callable[[Any, Any], Result]:
    def function(input: Any, other: Any) -> Result:
        a, b = shape_of(input), shape_of(other)
        if (len(a), len(b)) != ranks or a[:-2] != b[:-2]:
            raise ValueError(f"{name} cannot take the shapes {a} and {b}: matmul broadcasts")
        return products.matmul(input, other)

    function.__doc__ = f"The product `input @ other` of {operands}, without broadcasting."
    return function


mv = _product("mv", "a matrix and a vector", 2, 1)
mm = _product("mm", "two matrices", 2, 2)
bmm = _product("bmm", "two batches of matrices", 3, 3)


def addmm(input: Any, mat1: Any, mat2: Any, *, beta: float = 1, alpha: float = 1) -> Result:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    return beta * input + alpha * mm(mat1, mat2)


def baddbmm(input: Any, batch1: Any, batch2: Any, *, beta: float = 1, alpha: float = 1) -> Result:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    return beta * input + alpha * bmm(batch1, batch2)


def cdist(x1: Any, x2: Any, p: float = 2.0) -> Result:
    """The distance from each row of `x1` to each row of `x2`, in the `p`-norm."""
    return linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], axis=-1, ord=p)
