"""PyTorch's methods that end in an underscore, as functions. Each is `t[...] = f(t, ...)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from autograd.methods import torch_arithmetic as arithmetic
from autograd.methods import torch_random as draws
from autograd.methods import torch_shapes as shapes
from autograd.methods.torch_random import HasStream
from autograd.methods.torch_shapes import OpError, T
from autograd.ops import arrange, elementwise, random
from autograd.ops.operands import shape_of
from autograd.ops.shape import Axes

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


def overwrite(input: T, result: Tensor) -> T:
    """Write the `result` of an op on `input` into `input`, whose shape and dtype must hold it."""
    if result.shape != input.shape or not np.can_cast(result.dtype, input.dtype, "same_kind"):
        raise OpError(
            f"cannot write a {result.dtype} result of shape {result.shape} into a "
            f"{input.dtype} tensor of shape {input.shape}"
        )
    input[...] = result
    return input


def copy_(input: T, src: ArrayLike, non_blocking: bool = False) -> T:
    """Write `src` into the tensor, and return the tensor. `non_blocking` has no effect."""
    input[...] = src
    return input


def fill_(input: T, value: Tensor | float) -> T:
    """Set every entry to `value`, and return the tensor."""
    if shape_of(value):
        raise OpError(f"fill_ takes one number, got the shape {shape_of(value)}: use copy_")
    return copy_(input, value)


def fill_diagonal_(input: T, fill_value: float) -> T:
    """Set the diagonal to `fill_value`, and return the tensor."""
    input[(np.arange(min(input.shape)),) * input.ndim] = fill_value
    return input


# Random draws


def normal_(
    input: T, mean: float = 0.0, std: float = 1.0, *, generator: HasStream | None = None
) -> T:
    """Fill with normal draws of the given `mean` and `std`, and return the tensor."""
    return copy_(input, mean + std * draws.normal(type(input), input.shape, generator))


def uniform_(input: T, a: float = 0.0, b: float = 1.0, *, generator: HasStream | None = None) -> T:
    """Fill with uniform draws from `a` up to `b`, and return the tensor."""
    return copy_(input, a + (b - a) * draws.uniform(type(input), input.shape, generator))


def bernoulli_(input: T, p: Tensor | float = 0.5, *, generator: HasStream | None = None) -> T:
    """Fill with 1 with the probability `p`, else with 0, and return the tensor."""
    return copy_(input, draws.uniform(type(input), input.shape, generator) < p)


def random_(
    input: T, low: int, high: int | None = None, *, generator: HasStream | None = None
) -> T:
    """Fill with integers from `low` up to `high`, or from 0 up to `low`, and return the tensor."""
    low, high = (0, low) if high is None else (low, high)
    bounds = {"low": low, "high": high, "shape": tuple(input.shape)}
    return copy_(input, draws.draw(type(input), random.integers, generator, **bounds))


# Shapes


def reshape_in_place(input: T, result: Tensor) -> T:
    """Give `input` itself the shape of `result`, which is a rearrangement of it."""
    input._replace(result)
    return input


def squeeze_(input: T, dim: Axes | None = None) -> T:
    """Give the tensor the shape that `squeeze` would, and return it."""
    return reshape_in_place(input, shapes.squeeze(input, dim))


def unsqueeze_(input: T, dim: int) -> T:
    """Give the tensor the shape that `unsqueeze` would, and return it."""
    return reshape_in_place(input, shapes.unsqueeze(input, dim))


def t_(input: T) -> T:
    """Transpose the matrix itself, and return it."""
    return reshape_in_place(input, shapes.t(input))


# Functions of the entries


def abs_(input: T) -> T:
    """`abs` in place. It returns the tensor."""
    return overwrite(input, elementwise.abs(input))


def ceil_(input: T) -> T:
    """`ceil` in place. It returns the tensor."""
    return overwrite(input, elementwise.ceil(input))


def cos_(input: T) -> T:
    """`cos` in place. It returns the tensor."""
    return overwrite(input, elementwise.cos(input))


def exp_(input: T) -> T:
    """`exp` in place. It returns the tensor."""
    return overwrite(input, elementwise.exp(input))


def floor_(input: T) -> T:
    """`floor` in place. It returns the tensor."""
    return overwrite(input, elementwise.floor(input))


def log_(input: T) -> T:
    """`log` in place. It returns the tensor."""
    return overwrite(input, elementwise.log(input))


def relu_(input: T) -> T:
    """`relu` in place. It returns the tensor."""
    return overwrite(input, elementwise.relu(input))


def sigmoid_(input: T) -> T:
    """`sigmoid` in place. It returns the tensor."""
    return overwrite(input, elementwise.sigmoid(input))


def sign_(input: T) -> T:
    """`sign` in place. It returns the tensor."""
    return overwrite(input, elementwise.sign(input))


def sin_(input: T) -> T:
    """`sin` in place. It returns the tensor."""
    return overwrite(input, elementwise.sin(input))


def sqrt_(input: T) -> T:
    """`sqrt` in place. It returns the tensor."""
    return overwrite(input, elementwise.sqrt(input))


def tanh_(input: T) -> T:
    """`tanh` in place. It returns the tensor."""
    return overwrite(input, elementwise.tanh(input))


def neg_(input: T) -> T:
    """`neg` in place. It returns the tensor."""
    return overwrite(input, -input)


def round_(input: T, decimals: int = 0) -> T:
    """`round` in place. It returns the tensor."""
    return overwrite(input, elementwise.round(input, decimals))


def add_(input: T, other: Tensor | float, *, alpha: float = 1) -> T:
    """`add` in place. It returns the tensor."""
    return overwrite(input, arithmetic.add(input, other, alpha=alpha))


def sub_(input: T, other: Tensor | float, *, alpha: float = 1) -> T:
    """`sub` in place. It returns the tensor."""
    return overwrite(input, arithmetic.sub(input, other, alpha=alpha))


def mul_(input: T, other: Tensor | float) -> T:
    """`mul` in place. It returns the tensor."""
    return overwrite(input, input * other)


def div_(input: T, other: Tensor | float, *, rounding_mode: str | None = None) -> T:
    """`div` in place. It returns the tensor."""
    return overwrite(input, arithmetic.div(input, other, rounding_mode=rounding_mode))


def pow_(input: T, exponent: Tensor | float) -> T:
    """`pow` in place. It returns the tensor."""
    return overwrite(input, input**exponent)


def addcmul_(input: T, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> T:
    """`addcmul` in place. It returns the tensor."""
    return overwrite(input, arithmetic.addcmul(input, tensor1, tensor2, value=value))


def addcdiv_(input: T, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> T:
    """`addcdiv` in place. It returns the tensor."""
    return overwrite(input, arithmetic.addcdiv(input, tensor1, tensor2, value=value))


def lerp_(input: T, end: Tensor, weight: Tensor | float) -> T:
    """`lerp` in place. It returns the tensor."""
    return overwrite(input, arithmetic.lerp(input, end, weight))


def clamp_(input: T, min: Tensor | float | None = None, max: Tensor | float | None = None) -> T:
    """`clamp` in place. It returns the tensor."""
    return overwrite(input, arithmetic.clamp(input, min, max))


def clamp_min_(input: T, min: Tensor | float) -> T:
    """`clamp_min` in place. It returns the tensor."""
    return overwrite(input, arithmetic.clamp(input, min, None))


def clamp_max_(input: T, max: Tensor | float) -> T:
    """`clamp_max` in place. It returns the tensor."""
    return overwrite(input, arithmetic.clamp(input, None, max))


def tril_(input: T, diagonal: int = 0) -> T:
    """`tril` in place. It returns the tensor."""
    return overwrite(input, arrange.tril(input, diagonal))


def triu_(input: T, diagonal: int = 0) -> T:
    """`triu` in place. It returns the tensor."""
    return overwrite(input, arrange.triu(input, diagonal))


def masked_fill_(input: T, mask: ArrayLike, value: Tensor | float) -> T:
    """`masked_fill` in place. It returns the tensor."""
    return overwrite(input, shapes.masked_fill(input, mask, value))


def index_add_(input: T, dim: int, index: ArrayLike, source: Tensor, *, alpha: float = 1) -> T:
    """`index_add` in place. It returns the tensor."""
    return overwrite(input, shapes.index_add(input, dim, index, source, alpha=alpha))


def scatter_(
    input: T,
    dim: int,
    index: ArrayLike,
    src: Tensor | float | None = None,
    *,
    value: float | None = None,
) -> T:
    """`scatter` in place. It returns the tensor."""
    return overwrite(input, shapes.scatter(input, dim, index, src, value=value))


def scatter_add_(input: T, dim: int, index: ArrayLike, src: Tensor) -> T:
    """`scatter_add` in place. It returns the tensor."""
    return overwrite(input, shapes.scatter_add(input, dim, index, src))
