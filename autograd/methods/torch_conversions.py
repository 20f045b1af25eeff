"""PyTorch's methods that convert a tensor, describe it or make one like it, as functions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.methods.torch_shapes import OpError, T, constant_like, unpacked
from autograd.modes import switch
from autograd.ops.operands import Operand, dtype_of
from autograd.ops.shape import Axes, as_shape, astype, broadcast_to, operand
from autograd.ops.shape import astype_p as converted

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

Target: TypeAlias = "Tensor | DTypeLike | None"  # an argument of `to`; text may name a device


def require_cpu(device: object) -> None:
    """Raise unless `device` is None or names the CPU."""
    if device is not None and str(device) not in ("cpu", "cpu:0"):
        raise OpError(f"the only device is 'cpu', got {str(device)!r}")


def destination(
    targets: tuple[Target, ...], dtype: DTypeLike | None, device: str | None
) -> tuple[DTypeLike | None, str | None]:
    """The dtype and the device that the arguments of `to` name."""
    for target in targets:
        if isinstance(target, Operand):
            dtype = dtype_of(target)
        elif isinstance(target, str) and target not in np.sctypeDict:
            device = str(target)
        elif target is not None and not isinstance(target, bool):  # which is `non_blocking`
            dtype = np.dtype(target)
    return dtype, device


def to(
    input: T,
    *targets: Target,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> T:
    """The tensor in a `dtype`, on a `device`, or like another tensor. The gradient follows.

    If nothing changes it is the tensor itself, unless `copy`. `non_blocking` has no effect.
    """
    dtype, device = destination(targets, dtype, device)
    require_cpu(device)
    if dtype is not None and np.dtype(dtype) != input.dtype:
        return cast(T, astype(input, dtype))
    return input.copy() if copy else input


def cpu(input: T) -> T:
    """The tensor itself, which is on the CPU."""
    return input


def cuda(input: T, non_blocking: bool = False) -> T:
    """Raise, since there is no GPU."""
    return to(input, "cuda")


def as_type(input: T, dtype: DTypeLike) -> T:
    """The tensor in `dtype`."""
    return to(input, dtype=dtype)


def type_as(input: T, other: Tensor) -> T:
    """The tensor in the dtype of `other`."""
    return to(input, other)


def as_half(input: T) -> T:
    """The tensor as float16."""
    return to(input, dtype=np.float16)


def as_float(input: T) -> T:
    """The tensor as float32."""
    return to(input, dtype=np.float32)


def as_double(input: T) -> T:
    """The tensor as float64."""
    return to(input, dtype=np.float64)


def as_bool(input: T) -> T:
    """The tensor as booleans."""
    return to(input, dtype=np.bool_)


def as_byte(input: T) -> T:
    """The tensor as uint8."""
    return to(input, dtype=np.uint8)


def as_short(input: T) -> T:
    """The tensor as int16."""
    return to(input, dtype=np.int16)


def as_int(input: T) -> T:
    """The tensor as int32."""
    return to(input, dtype=np.int32)


def as_long(input: T) -> T:
    """The tensor as int64."""
    return to(input, dtype=np.int64)


def clone(input: T) -> T:
    """A copy of `input`, through which the gradient flows."""
    return input.copy()


def dim(input: Tensor) -> int:
    """The number of axes."""
    return input.ndim


def numel(input: Tensor) -> int:
    """The number of entries."""
    return math.prod(input.shape)


def element_size(input: Tensor) -> int:
    """The bytes that one entry takes."""
    return input.dtype.itemsize


def is_floating_point(input: Tensor) -> bool:
    """Whether the entries are floats."""
    return input.dtype.kind == "f"


def is_contiguous(input: Tensor) -> bool:
    """Whether the entries lie in memory in row order, with no gaps."""
    return input._is_contiguous()


def contiguous(input: T) -> T:
    """The tensor itself if it `is_contiguous`, or else a copy that is."""
    return input if is_contiguous(input) else input.copy()


def _new(
    input: T, data: ArrayLike, dtype: DTypeLike | None, device: str | None, requires_grad: bool
) -> T:
    require_cpu(device)
    wanted = input.dtype if dtype is None else dtype
    with switch("tracking", False):
        data = operand(data)
        tensor = data if isinstance(data, Operand) else constant_like(input, np.array(data))
        made = input._apply(converted, (tensor,), {"dtype": np.dtype(wanted)})
    return cast(T, made.requires_grad_(requires_grad))


def new_tensor(
    input: T,
    data: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> T:
    """A leaf with a copy of `data`, by default in this tensor's dtype."""
    return _new(input, data, dtype, device, requires_grad)


def new_full(
    input: T,
    size: Axes,
    fill_value: float,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> T:
    """A leaf of the shape `size` that holds `fill_value`, by default in this tensor's dtype."""
    filled = broadcast_to(operand(fill_value), as_shape(size))
    return _new(input, filled, dtype, device, requires_grad)


def new_zeros(
    input: T,
    *shape: Axes,
    size: Axes | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> T:
    """A leaf of zeros, by default in this tensor's dtype."""
    zeros = np.zeros(unpacked(shape) if size is None else as_shape(size), bool)
    return _new(input, zeros, dtype, device, requires_grad)


def new_ones(
    input: T,
    *shape: Axes,
    size: Axes | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> T:
    """A leaf of ones, by default in this tensor's dtype."""
    ones = np.ones(unpacked(shape) if size is None else as_shape(size), bool)
    return _new(input, ones, dtype, device, requires_grad)
