"""New tensors: constant, counted and random."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.op import Op, Shape, dtype_of, shape_of
from autograd.ops import random
from autograd.ops.shape import as_shape
from autograd.tensor import Tensor


def _shape(lengths: tuple[Any, ...]) -> Shape:
    return as_shape(lengths[0] if len(lengths) == 1 else lengths)


def zeros(*shape: Any, dtype: DTypeLike | None = None, requires_grad: bool = False) -> Tensor:
    """A tensor of zeros: `zeros(2, 3)` or `zeros((2, 3))`."""
    return Tensor(np.zeros(_shape(shape), dtype), requires_grad, dtype)


def ones(*shape: Any, dtype: DTypeLike | None = None, requires_grad: bool = False) -> Tensor:
    """A tensor of ones: `ones(2, 3)` or `ones((2, 3))`."""
    return Tensor(np.ones(_shape(shape), dtype), requires_grad, dtype)


def zeros_like(x: Any, dtype: DTypeLike | None = None, *, requires_grad: bool = False) -> Tensor:
    """Zeros with the shape and dtype of `x`."""
    dtype = dtype_of(x) if dtype is None else dtype
    return zeros(shape_of(x), dtype=dtype, requires_grad=requires_grad)


def ones_like(x: Any, dtype: DTypeLike | None = None, *, requires_grad: bool = False) -> Tensor:
    """Ones with the shape and dtype of `x`."""
    dtype = dtype_of(x) if dtype is None else dtype
    return ones(shape_of(x), dtype=dtype, requires_grad=requires_grad)


def _drawn(op: Op, requires_grad: bool = False, **options: Any) -> Tensor:
    tensor: Tensor = Tensor._apply(op, (), options)
    return tensor.requires_grad_(requires_grad)


def rand(*shape: Any, dtype: DTypeLike = np.float64, requires_grad: bool = False) -> Tensor:
    """Uniform draws from [0, 1)."""
    return _drawn(random.uniform, requires_grad, shape=_shape(shape), dtype=np.dtype(dtype))


def randn(*shape: Any, dtype: DTypeLike = np.float64, requires_grad: bool = False) -> Tensor:
    """Draws from the standard normal distribution."""
    return _drawn(random.normal, requires_grad, shape=_shape(shape), dtype=np.dtype(dtype))


def randint(low: int, high: int, size: Any = ()) -> Tensor:
    """Integers from `low` up to, but without, `high`."""
    return _drawn(random.integers, low=low, high=high, shape=as_shape(size))


def randperm(n: int) -> Tensor:
    """The integers below `n` in random order."""
    return _drawn(random.permutation, n=n)
