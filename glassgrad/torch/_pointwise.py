"""PyTorch's functions that work entry by entry, where every Tensor's methods do not supply them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, cast, overload

import numpy as np

from autograd import special
from autograd.methods import torch_arithmetic as arithmetic
from autograd.methods.torch_shapes import nonzero
from autograd.ops import elementwise, logic
from glassgrad.torch._arguments import delivered

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

__all__ = [
    "abs",
    "acosh",
    "add",
    "asinh",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "digamma",
    "div",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fmax",
    "fmin",
    "frac",
    "heaviside",
    "hypot",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "maximum",
    "minimum",
    "mul",
    "pow",
    "rad2deg",
    "reciprocal",
    "relu",
    "round",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "square",
    "sub",
    "tan",
    "tanh",
    "where",
    "xlogy",
]  # fmt: skip


def abs(input: Tensor) -> Tensor:
    """The absolute value of each entry."""
    return elementwise.abs(input)


def exp(input: Tensor) -> Tensor:
    """e to the power of each entry."""
    return elementwise.exp(input)


def expm1(input: Tensor) -> Tensor:
    """exp(x) - 1 for each entry x."""
    return elementwise.expm1(input)


def log(input: Tensor) -> Tensor:
    """The natural logarithm of each entry."""
    return elementwise.log(input)


def log1p(input: Tensor) -> Tensor:
    """log(1 + x) for each entry x."""
    return elementwise.log1p(input)


def log2(input: Tensor) -> Tensor:
    """The logarithm to the base 2 of each entry."""
    return elementwise.log2(input)


def log10(input: Tensor) -> Tensor:
    """The logarithm to the base 10 of each entry."""
    return elementwise.log10(input)


def sqrt(input: Tensor) -> Tensor:
    """The square root of each entry."""
    return elementwise.sqrt(input)


def square(input: Tensor) -> Tensor:
    """The square of each entry."""
    return elementwise.square(input)


def reciprocal(input: Tensor) -> Tensor:
    """1 / x for each entry x."""
    return elementwise.reciprocal(input)


def sign(input: Tensor) -> Tensor:
    """The sign of each entry."""
    return elementwise.sign(input)


def sin(input: Tensor) -> Tensor:
    """The sine of each entry."""
    return elementwise.sin(input)


def cos(input: Tensor) -> Tensor:
    """The cosine of each entry."""
    return elementwise.cos(input)


def tan(input: Tensor) -> Tensor:
    """The tangent of each entry."""
    return elementwise.tan(input)


def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine of each entry."""
    return elementwise.sinh(input)


def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine of each entry."""
    return elementwise.cosh(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent of each entry."""
    return elementwise.tanh(input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-x)) for each entry x."""
    return elementwise.sigmoid(input)


def relu(input: Tensor) -> Tensor:
    """max(x, 0) for each entry x."""
    return elementwise.relu(input)


def erf(input: Tensor) -> Tensor:
    """The error function of each entry."""
    return elementwise.erf(input)


def asinh(input: Tensor) -> Tensor:
    """The inverse of sinh."""
    return elementwise.arcsinh(input)


def acosh(input: Tensor) -> Tensor:
    """The inverse of cosh."""
    return elementwise.arccosh(input)


def exp2(input: Tensor) -> Tensor:
    """2 to the power of each entry."""
    return 2.0**input


def floor(input: Tensor) -> Tensor:
    """Each entry rounded down."""
    return elementwise.floor(input) if input.dtype.kind == "f" else input.copy()


def ceil(input: Tensor) -> Tensor:
    """Each entry rounded up."""
    return elementwise.ceil(input) if input.dtype.kind == "f" else input.copy()


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Each entry rounded to `decimals` places, half to even."""
    return cast("Tensor", elementwise.round(input, decimals))


def frac(input: Tensor) -> Tensor:
    """What is left of each entry after `trunc`."""
    return input - arithmetic.trunc(input)


def erfc(input: Tensor) -> Tensor:
    """1 - erf(x) for each entry x."""
    return special.erfc(input)


def erfinv(input: Tensor) -> Tensor:
    """The inverse of erf."""
    return special.erfinv(input)


def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return special.digamma(input)


def sinc(input: Tensor) -> Tensor:
    """sin(πx) / (πx) for each entry x, and 1 at 0."""
    return cast("Tensor", np.sinc(input / 1))


def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return input * (math.pi / 180)


def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return input * (180 / math.pi)


def isnan(input: Tensor) -> Tensor:
    """Booleans: where `input` is NaN."""
    return logic.isnan(input)


def isinf(input: Tensor) -> Tensor:
    """Booleans: where `input` is infinite."""
    return logic.isinf(input)


def isfinite(input: Tensor) -> Tensor:
    """Booleans: where `input` is neither infinite nor NaN."""
    return logic.isfinite(input)


def isposinf(input: Tensor) -> Tensor:
    """Booleans: where `input` is +∞."""
    return cast("Tensor", input == math.inf)


def isneginf(input: Tensor) -> Tensor:
    """Booleans: where `input` is -∞."""
    return cast("Tensor", input == -math.inf)


def bitwise_not(input: Tensor) -> Tensor:
    """`~input`."""
    return logic.invert(input)


def bitwise_and(input: Tensor, other: Tensor | float) -> Tensor:
    """`input & other`."""
    return logic.bitwise_and(input, other)


def bitwise_or(input: Tensor, other: Tensor | float) -> Tensor:
    """`input | other`."""
    return logic.bitwise_or(input, other)


def bitwise_xor(input: Tensor, other: Tensor | float) -> Tensor:
    """`input ^ other`."""
    return logic.bitwise_xor(input, other)


def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of `input` and `other`, entry by entry."""
    return elementwise.maximum(input, other)


def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of `input` and `other`, entry by entry."""
    return elementwise.minimum(input, other)


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""
    return elementwise.logaddexp(input, other)


def hypot(input: Tensor, other: Tensor) -> Tensor:
    """sqrt(input² + other²), without overflow."""
    return elementwise.hypot(input, other)


def xlogy(input: Tensor, other: Tensor | float) -> Tensor:
    """`input * log(other)`, and 0 where `input` is 0."""
    return special.xlogy(input, other)


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at it."""
    return cast("Tensor", elementwise.where(input == 0, values, (input > 0).astype(input.dtype)))


def add(
    input: Tensor, other: Tensor | float, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`input + alpha * other`."""
    return delivered(arithmetic.add(input, other, alpha=alpha), out)


def sub(
    input: Tensor, other: Tensor | float, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """`input - alpha * other`."""
    return delivered(arithmetic.sub(input, other, alpha=alpha), out)


def mul(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    """`input * other`."""
    return delivered(arithmetic.mul(input, other), out)


def div(
    input: Tensor,
    other: Tensor | float,
    *,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`input / other`, rounded down if `rounding_mode` is "floor", or towards 0 if "trunc"."""
    return delivered(arithmetic.div(input, other, rounding_mode=rounding_mode), out)


def pow(input: Tensor | float, exponent: Tensor | float) -> Tensor:
    """`input ** exponent`."""
    return cast("Tensor", elementwise.power(input, exponent))


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Tensor | float, other: Tensor | float) -> Tensor: ...
def where(
    condition: Tensor, input: Tensor | float | None = None, other: Tensor | float | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`input` where `condition` holds, else `other`. Alone, the positions at which it holds."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    if input is None or other is None:
        raise TypeError("where takes a condition alone, or with both `input` and `other`")
    return cast("Tensor", elementwise.where(condition, input, other))


def signbit(input: Tensor) -> Tensor:
    """Booleans: where `input` is negative, or is -0."""
    return (input < 0) | (1 / input < 0)


def copysign(input: Tensor, other: Tensor | float) -> Tensor:
    """The absolute value of `input`, with the sign of `other`."""
    return cast("Tensor", np.copysign(input / 1, other))


def fmax(input: Tensor, other: Tensor) -> Tensor:
    """`maximum`, which passes over a NaN."""
    return cast("Tensor", np.fmax(input, other))


def fmin(input: Tensor, other: Tensor) -> Tensor:
    """`minimum`, which passes over a NaN."""
    return cast("Tensor", np.fmin(input, other))
