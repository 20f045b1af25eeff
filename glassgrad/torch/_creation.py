"""New tensors: from data, constant and counted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import autograd
from autograd import extend
from autograd.methods.torch_conversions import require_cpu
from autograd.methods.torch_shapes import unpacked
from autograd.ops.shape import Axes, as_shape, broadcast_to, operand
from glassgrad.torch import _dtypes
from glassgrad.torch._dtypes import as_numpy
from glassgrad.torch._promotion import promote_types, result_type
from glassgrad.torch._tensor import Tensor, as_torch, filled_or_copied, leaf_copy

__all__ = [
    "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "HalfTensor",
    "IntTensor", "LongTensor", "ShortTensor", "arange", "as_tensor", "empty", "empty_like", "eye",
    "from_numpy", "full", "full_like", "is_tensor", "linspace", "logspace", "ones", "ones_like",
    "tensor", "tril_indices", "triu_indices", "zeros", "zeros_like",
]  # fmt: skip


def finished(tensor: Tensor, device: str | None, requires_grad: bool) -> Tensor:
    """A new `tensor`, after the two arguments that every function for one has."""
    require_cpu(device)
    if requires_grad and not tensor.is_floating_point():
        raise RuntimeError(f"only floats have gradients, but the dtype is {tensor.dtype}")
    return tensor.requires_grad_() if requires_grad else tensor


def given_shape(lengths: tuple[Axes, ...], size: Axes | None) -> tuple[int, ...]:
    """The shape of `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if bool(lengths) == (size is not None):
        raise TypeError("give the shape once: as lengths, or as `size`")
    return unpacked(lengths) if size is None else as_shape(size)


def _inferred_dtype(data: object) -> np.dtype[Any]:
    """The dtype of `tensor(data)`: that of arrays and tensors, and the default for a float."""
    if isinstance(data, Sequence) and not isinstance(data, str):
        kinds = set(map(type, data))
        # One of each type is enough for numbers, and that is quick for a long list.
        parts = [kind() for kind in kinds] if kinds <= {float, int, bool} else data
        dtypes = {_inferred_dtype(x) for x in parts} or {as_numpy(None)}
        found = dtypes.pop()
        for other in dtypes:
            found = promote_types(found, other)
        return found
    if type(data) in (float, int, bool):
        return result_type([data])
    return (
        np.dtype(data.dtype) if isinstance(data, autograd.Tensor) else extend.as_array(data).dtype
    )


def tensor(
    data: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A new leaf with a copy of `data`. Without a `dtype`, Python's floats become float32.

    >>> tensor([1.0, 2.0], requires_grad=True)
    tensor([1., 2.], requires_grad=True)
    """
    dtype = _inferred_dtype(data) if dtype is None else dtype
    return finished(leaf_copy(data, dtype), device, requires_grad)


def as_tensor(data: ArrayLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """`data` as a tensor, with no copy where it is a tensor or an array of that `dtype`."""
    if isinstance(data, np.ndarray | autograd.Tensor) and data.dtype.kind in "fiub":
        return from_numpy(data).to(device, None if dtype is None else as_numpy(dtype))
    return tensor(data, dtype, device=device)


def from_numpy(ndarray: NDArray[Any] | autograd.Tensor) -> Tensor:
    """A tensor that shares the memory of `ndarray`."""
    if isinstance(ndarray, autograd.Tensor):  # NumPy's functions give a tensor for a tensor
        return as_torch(ndarray)
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected a NumPy array, got a {type(ndarray).__name__}")
    return extend.from_array(ndarray, Tensor)


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, autograd.Tensor)


def zeros(
    *lengths: Axes,
    size: Axes | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of zeros: `zeros(2, 3)` or `zeros((2, 3))`."""
    array = np.zeros(given_shape(lengths, size), as_numpy(dtype))
    return finished(Tensor._leaf(array), device, requires_grad)


def ones(
    *lengths: Axes,
    size: Axes | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of ones: `ones(2, 3)` or `ones((2, 3))`."""
    array = np.ones(given_shape(lengths, size), as_numpy(dtype))
    return finished(Tensor._leaf(array), device, requires_grad)


def full(
    size: Axes,
    fill_value: Tensor | float,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with `fill_value` throughout. An integer gives int64, and a float float32."""
    kind = np.dtype(operand(fill_value).dtype).kind
    dtype = as_numpy(dtype, {"f": None, "b": bool}.get(kind, np.int64))
    filled = broadcast_to(operand(fill_value), size)
    return finished(leaf_copy(filled, dtype), device, requires_grad)


def zeros_like(
    input: Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
    memory_format: _dtypes.memory_format | None = None,
) -> Tensor:
    """Zeros with the shape and dtype of `input`."""
    return full_like(input, 0, dtype=dtype, device=device, requires_grad=requires_grad)


def ones_like(
    input: Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
    memory_format: _dtypes.memory_format | None = None,
) -> Tensor:
    """Ones with the shape and dtype of `input`."""
    return full_like(input, 1, dtype=dtype, device=device, requires_grad=requires_grad)


def full_like(
    input: Tensor,
    fill_value: Tensor | float,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`fill_value`, with the shape and dtype of `input`."""
    dtype = as_numpy(dtype, input.dtype)
    return full(input.shape, fill_value, dtype=dtype, device=device, requires_grad=requires_grad)


empty, empty_like = zeros, zeros_like


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A matrix with ones on its diagonal."""
    return finished(Tensor._leaf(np.eye(n, m, dtype=as_numpy(dtype))), device, requires_grad)


def _number(x: Tensor | float) -> float:
    number: float = x.item() if isinstance(x, autograd.Tensor | np.generic) else x
    return number


def arange(
    start: float | None = None,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers `step` apart: `arange(end)`, or `arange(start, end)`. The end is left out."""
    first, last = (0, start) if end is None else (0 if start is None else start, end)
    if last is None or not step:
        raise TypeError("arange needs an end, and a step that is not 0")
    first, last, step = bounds = [_number(x) for x in (first, last, step)]
    # Unlike np.arange, this takes each entry from the start, so rounding errors do not add up.
    numbers = first + step * np.arange(max(0, math.ceil((last - first) / step)))
    array = numbers.astype(as_numpy(dtype, result_type(bounds)))
    return finished(Tensor._leaf(array), device, requires_grad)


def linspace(
    start: float,
    end: float,
    steps: int,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`."""
    array = np.linspace(_number(start), _number(end), steps).astype(as_numpy(dtype))
    return finished(Tensor._leaf(array), device, requires_grad)


def logspace(
    start: float,
    end: float,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` numbers from `base ** start` to `base ** end`, with one ratio between neighbours."""
    array = np.logspace(_number(start), _number(end), steps, base=base).astype(as_numpy(dtype))
    return finished(Tensor._leaf(array), device, requires_grad)


def tril_indices(row: int, col: int, offset: int = 0) -> Tensor:
    """The rows and the columns of the entries on and below a diagonal of a `row` × `col` matrix."""
    return Tensor._leaf(np.stack(np.tril_indices(row, offset, col)))


def triu_indices(row: int, col: int, offset: int = 0) -> Tensor:
    """The rows and the columns of the entries on and above a diagonal of a `row` × `col` matrix."""
    return Tensor._leaf(np.stack(np.triu_indices(row, offset, col)))


class _TensorType(type):
    """The class of `FloatTensor` and its kin, which make plain tensors and test for a dtype."""

    dtype: np.dtype[Any]  # so NumPy takes the class for a dtype, as in `t.type(FloatTensor)`

    def __call__(cls, *data: ArrayLike) -> Tensor:
        return filled_or_copied(data, cls.dtype)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor) and x.dtype == cls.dtype


class FloatTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype float32."""

    dtype = np.dtype("float32")


class DoubleTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype float64."""

    dtype = np.dtype("float64")


class HalfTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype float16."""

    dtype = np.dtype("float16")


class LongTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype int64."""

    dtype = np.dtype("int64")


class IntTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype int32."""

    dtype = np.dtype("int32")


class ShortTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype int16."""

    dtype = np.dtype("int16")


class CharTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype int8."""

    dtype = np.dtype("int8")


class ByteTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype uint8."""

    dtype = np.dtype("uint8")


class BoolTensor(metaclass=_TensorType):
    """`Tensor(...)` with the dtype bool."""

    dtype = np.dtype("bool")
