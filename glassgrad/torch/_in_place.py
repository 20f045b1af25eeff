"""PyTorch's methods that end in an underscore, beyond those of every Tensor, as functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from autograd.methods import torch_arithmetic as arithmetic
from autograd.methods import torch_random as draws
from autograd.methods.torch_in_place import copy_, overwrite, reshape_in_place
from autograd.methods.torch_random import HasStream
from autograd.methods.torch_shapes import unpacked
from autograd.ops.shape import Axes
from glassgrad.torch import _pointwise, _shapes

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor


def add_(input: Tensor, other: Tensor | float, *more: Tensor, alpha: float = 1) -> Tensor:
    """`add` in place. It also takes the deprecated order `add_(alpha, other)`."""
    scale, term = (other * alpha, *more) if more else (alpha, other)
    return overwrite(input, arithmetic.add(input, term, alpha=scale))  # type: ignore[arg-type]


def sub_(input: Tensor, other: Tensor | float, *more: Tensor, alpha: float = 1) -> Tensor:
    """`sub` in place. It also takes the deprecated order `sub_(alpha, other)`."""
    scale, term = (other * alpha, *more) if more else (alpha, other)
    return overwrite(input, arithmetic.sub(input, term, alpha=scale))  # type: ignore[arg-type]


def exponential_(input: Tensor, lambd: float = 1, *, generator: HasStream | None = None) -> Tensor:
    """Fill with exponential draws of the rate `lambd`, and return the tensor."""
    return copy_(input, -(-draws.uniform(type(input), input.shape, generator)).log1p() / lambd)


def log_normal_(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: HasStream | None = None
) -> Tensor:
    """Fill with draws whose logarithm is normal with `mean` and `std`, and return the tensor."""
    return copy_(input, (mean + std * draws.normal(type(input), input.shape, generator)).exp())


def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Exchange two axes of the tensor itself, and return it."""
    return reshape_in_place(input, _shapes.transpose(input, dim0, dim1))


def resize_(input: Tensor, *sizes: Axes) -> Tensor:
    """Give the tensor another shape, and return it. Entries are cut off, or zeros added."""
    resized = input.new_zeros(unpacked(sizes)).view(-1)
    kept = min(input.numel(), resized.numel())
    resized[:kept] = input.reshape(-1)[:kept]
    return reshape_in_place(input, resized.view(*sizes))


def erf_(input: Tensor) -> Tensor:
    """`erf` in place. It returns the tensor."""
    return overwrite(input, _pointwise.erf(input))


def erfinv_(input: Tensor) -> Tensor:
    """`erfinv` in place. It returns the tensor."""
    return overwrite(input, _pointwise.erfinv(input))


def expm1_(input: Tensor) -> Tensor:
    """`expm1` in place. It returns the tensor."""
    return overwrite(input, _pointwise.expm1(input))


def log1p_(input: Tensor) -> Tensor:
    """`log1p` in place. It returns the tensor."""
    return overwrite(input, _pointwise.log1p(input))


def log2_(input: Tensor) -> Tensor:
    """`log2` in place. It returns the tensor."""
    return overwrite(input, _pointwise.log2(input))


def reciprocal_(input: Tensor) -> Tensor:
    """`reciprocal` in place. It returns the tensor."""
    return overwrite(input, _pointwise.reciprocal(input))


def square_(input: Tensor) -> Tensor:
    """`square` in place. It returns the tensor."""
    return overwrite(input, _pointwise.square(input))


def tan_(input: Tensor) -> Tensor:
    """`tan` in place. It returns the tensor."""
    return overwrite(input, _pointwise.tan(input))


def frac_(input: Tensor) -> Tensor:
    """`frac` in place. It returns the tensor."""
    return overwrite(input, _pointwise.frac(input))


def rsqrt_(input: Tensor) -> Tensor:
    """`rsqrt` in place. It returns the tensor."""
    return overwrite(input, arithmetic.rsqrt(input))


def trunc_(input: Tensor) -> Tensor:
    """`trunc` in place. It returns the tensor."""
    return overwrite(input, arithmetic.trunc(input))


def logical_not_(input: Tensor) -> Tensor:
    """`logical_not` in place. It returns the tensor."""
    return overwrite(input, arithmetic.logical_not(input))


def eq_(input: Tensor, other: Tensor | float) -> Tensor:
    """`eq` in place. It returns the tensor."""
    return overwrite(input, arithmetic.eq(input, other))


def ne_(input: Tensor, other: Tensor | float) -> Tensor:
    """`ne` in place. It returns the tensor."""
    return overwrite(input, arithmetic.ne(input, other))


def lt_(input: Tensor, other: Tensor | float) -> Tensor:
    """`lt` in place. It returns the tensor."""
    return overwrite(input, arithmetic.lt(input, other))


def le_(input: Tensor, other: Tensor | float) -> Tensor:
    """`le` in place. It returns the tensor."""
    return overwrite(input, arithmetic.le(input, other))


def gt_(input: Tensor, other: Tensor | float) -> Tensor:
    """`gt` in place. It returns the tensor."""
    return overwrite(input, arithmetic.gt(input, other))


def ge_(input: Tensor, other: Tensor | float) -> Tensor:
    """`ge` in place. It returns the tensor."""
    return overwrite(input, arithmetic.ge(input, other))


def fmod_(input: Tensor, other: Tensor | float) -> Tensor:
    """`fmod` in place. It returns the tensor."""
    return overwrite(input, arithmetic.fmod(input, other))


def remainder_(input: Tensor, other: Tensor | float) -> Tensor:
    """`remainder` in place. It returns the tensor."""
    return overwrite(input, arithmetic.remainder(input, other))


def floor_divide_(input: Tensor, other: Tensor | float) -> Tensor:
    """`floor_divide` in place. It returns the tensor."""
    return overwrite(input, arithmetic.floor_divide(input, other))


def logical_and_(input: Tensor, other: Tensor) -> Tensor:
    """`logical_and` in place. It returns the tensor."""
    return overwrite(input, arithmetic.logical_and(input, other))


def logical_or_(input: Tensor, other: Tensor) -> Tensor:
    """`logical_or` in place. It returns the tensor."""
    return overwrite(input, arithmetic.logical_or(input, other))


def nan_to_num_(
    input: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`nan_to_num` in place. It returns the tensor."""
    return overwrite(input, arithmetic.nan_to_num(input, nan, posinf, neginf))


def addmm_(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm` in place. It returns the tensor."""
    return overwrite(input, arithmetic.addmm(input, mat1, mat2, beta=beta, alpha=alpha))


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Tensor:
    """`index_fill` in place. It returns the tensor."""
    return overwrite(input, _shapes.index_fill(input, dim, index, value))


def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`index_copy` in place. It returns the tensor."""
    return overwrite(input, _shapes.index_copy(input, dim, index, source))


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`index_put` in place. It returns the tensor."""
    return overwrite(input, _shapes.index_put(input, indices, values, accumulate))


def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter` in place. It returns the tensor."""
    return overwrite(input, _shapes.masked_scatter(input, mask, source))
