"""New tensors: constant, counted and random."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd.core.node import Node
from autograd.core.op import Op
from autograd.core.tensor import Tensor, as_tensor
from autograd.dispatch.numpy_names import FUNCTIONS
from autograd.methods.torch_conversions import require_cpu
from autograd.ops import random
from autograd.ops.operands import Numeric, Shape, dtype_of, shape_of, stack_if_list
from autograd.ops.shape import Axes, as_shape, astype, broadcast_to, holds_node, shape_only

__all__ = [
    "arange", "eye", "full", "full_like", "linspace", "ones", "ones_like", "rand", "rand_like",
    "randint", "randn", "randn_like", "randperm", "zeros", "zeros_like",
]  # fmt: skip


def _shape(lengths: tuple[Numeric, ...]) -> Shape:
    return as_shape(lengths[0] if len(lengths) == 1 else lengths)


def zeros(
    *shape: Axes,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """A tensor of zeros: `zeros(2, 3)` or `zeros((2, 3))`.

    Args:
        *shape: the lengths of the axes, one by one or as a tuple.
        dtype: the type of the entries. None is float64.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.

    >>> zeros(2, requires_grad=True).tolist()
    [0.0, 0.0]
    """
    return Tensor(np.zeros(_shape(shape), dtype), requires_grad, dtype, device=device)


def ones(
    *shape: Axes,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """A tensor of ones: `ones(2, 3)` or `ones((2, 3))`.

    Args:
        *shape: the lengths of the axes, one by one or as a tuple.
        dtype: the type of the entries. None is float64.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    return Tensor(np.ones(_shape(shape), dtype), requires_grad, dtype, device=device)


def zeros_like(
    x: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """Zeros with the shape and dtype of `x`.

    Args:
        x: the tensor or the array to take after.
        dtype: the type of the entries. None is that of `x`.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    dtype = dtype_of(x) if dtype is None else dtype
    return zeros(shape_of(x), dtype=dtype, requires_grad=requires_grad, device=device)


def ones_like(
    x: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """Ones with the shape and dtype of `x`.

    Args:
        x: the tensor or the array to take after.
        dtype: the type of the entries. None is that of `x`.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    dtype = dtype_of(x) if dtype is None else dtype
    return ones(shape_of(x), dtype=dtype, requires_grad=requires_grad, device=device)


def full(
    shape: Axes,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """A tensor with `fill_value` throughout. A tracked `fill_value` keeps its gradient.

    Args:
        shape: the lengths of the axes.
        fill_value: the value of every entry.
        dtype: the type of the entries. With None, it follows from the arguments.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    value = as_tensor(fill_value)
    filled: Tensor = broadcast_to(value if dtype is None else astype(value, dtype), shape).copy()
    require_cpu(device)
    return filled if filled.requires_grad else Tensor(filled, requires_grad, dtype, device=device)


def full_like(
    x: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """`fill_value`, with the shape and dtype of `x`.

    Args:
        x: the tensor or the array to take after.
        fill_value: the value of every entry.
        dtype: the type of the entries. None is that of `x`.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    dtype = dtype_of(x) if dtype is None else dtype
    return full(shape_of(x), fill_value, dtype, requires_grad=requires_grad, device=device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = np.float64,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """A matrix with ones on its `k`th diagonal.

    Args:
        N: the number of rows.
        M: the number of columns. None is `N`.
        k: which diagonal: 0 is the main one, 1 that above it, and -1 that below.
        dtype: the type of the entries.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    return Tensor(np.eye(N, M, k), requires_grad, dtype, device=device)


def arange(
    *bounds: float,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """Evenly spaced numbers: `arange(stop)`, `arange(start, stop)` or with a step as well.

    Args:
        *bounds: `stop`, or `start, stop`, or `start, stop, step`. The stop is left out.
        dtype: the type of the entries. With None, it follows from the arguments.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    return Tensor(
        np.arange(*cast(tuple[float], bounds), dtype=dtype), requires_grad, dtype, device=device
    )


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`. Tracked ends keep their gradient.

    Args:
        start: the first number.
        stop: the last number.
        num: how many numbers.
        endpoint: whether `stop` is among them.
        dtype: the type of the entries. None is float64.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    if not holds_node((start, stop)):
        return Tensor(
            np.linspace(cast(float, start), cast(float, stop), num, endpoint, dtype=dtype),
            requires_grad,
            dtype,
            device=device,
        )
    start = stack_if_list(start)
    span = stack_if_list(stop) - start
    share = np.linspace(0, 1, num, endpoint).reshape(-1, *[1] * span.ndim)
    points: Tensor = start + span * share.astype(np.result_type(span.dtype, 1.0))
    points = points if dtype is None else astype(points, dtype)
    require_cpu(device)
    return points if points.requires_grad else Tensor(points, requires_grad, dtype, device=device)


def _drawn(op: Op, device: str | None, requires_grad: bool = False, **options: Any) -> Tensor:
    require_cpu(device)
    tensor: Tensor = Tensor._apply(op, (), options)
    return tensor.requires_grad_(requires_grad)


def rand(
    *shape: Axes,
    dtype: DTypeLike = np.float64,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """Uniform draws from [0, 1).

    Args:
        *shape: the lengths of the axes, one by one or as a tuple.
        dtype: the type of the entries.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    return _drawn(random.uniform, device, requires_grad, shape=_shape(shape), dtype=np.dtype(dtype))


def randn(
    *shape: Axes,
    dtype: DTypeLike = np.float64,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """Draws from the standard normal distribution.

    Args:
        *shape: the lengths of the axes, one by one or as a tuple.
        dtype: the type of the entries.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.

    >>> randn(2, 3, requires_grad=True).shape
    (2, 3)
    """
    return _drawn(random.normal, device, requires_grad, shape=_shape(shape), dtype=np.dtype(dtype))


def rand_like(
    x: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """`rand`, with the shape and dtype of `x`.

    Args:
        x: the tensor or the array to take after.
        dtype: the type of the entries. None is that of `x`.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    dtype = dtype_of(x) if dtype is None else dtype
    return rand(shape_of(x), dtype=dtype, requires_grad=requires_grad, device=device)


def randn_like(
    x: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    requires_grad: bool = False,
    device: str | None = None,
) -> Tensor:
    """`randn`, with the shape and dtype of `x`.

    Args:
        x: the tensor or the array to take after.
        dtype: the type of the entries. None is that of `x`.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
    """
    dtype = dtype_of(x) if dtype is None else dtype
    return randn(shape_of(x), dtype=dtype, requires_grad=requires_grad, device=device)


def randint(
    low: int,
    high: int | None = None,
    size: Axes = (),
    *,
    dtype: DTypeLike = np.int64,
    device: str | None = None,
) -> Tensor:
    """Integers from `low` up to, but without, `high`; with one bound, from 0 up to that.

    Args:
        low: the smallest integer; or, without `high`, the bound.
        high: one more than the largest integer.
        size: the lengths of the axes.
        dtype: the type of the entries.
    """
    low, high = (0, low) if high is None else (low, high)
    drawn = _drawn(random.integers, device, low=low, high=high, shape=as_shape(size))
    return astype(drawn, dtype)


def randperm(n: int, *, device: str | None = None) -> Tensor:
    """The integers below `n` in random order."""
    return _drawn(random.permutation, device, n=n)


def _like(make: Callable[..., NDArray[Any]]) -> Callable[..., Tensor]:
    """NumPy's `zeros_like` and its kin give a Tensor for a node, so `out += t` keeps the graph."""

    def function(x: Node, dtype: DTypeLike | None = None, *, shape: Axes | None = None) -> Tensor:
        kind = x._result_type if isinstance(x, Tensor) else Tensor
        like = x._data if type(x._data) is np.ndarray else shape_only(x)  # for its layout
        return kind._leaf(make(like, dtype_of(x) if dtype is None else dtype, shape=shape))

    return function


FUNCTIONS.update(
    {
        np.zeros_like: _like(np.zeros_like),
        np.empty_like: _like(np.zeros_like),
        np.ones_like: _like(np.ones_like),
        np.full_like: full_like,
        np.linspace: linspace,
    }
)
