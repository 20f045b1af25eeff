"""NumPy's rarer arguments, such as `dtype` and `copy`, composed around the plain functions."""

from collections.abc import Callable
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.ops import arrange, contractions, shape
from autograd.ops.operands import Numeric
from autograd.ops.shape import Axes, as_shape, broadcast_to_p, reshape


def _in_dtype(join: Callable[..., Numeric]) -> Callable[..., Numeric]:
    """Give a function that joins arrays NumPy's argument `dtype`."""

    def function(
        arrays: Numeric, axis: int | EllipsisType | None = ..., *, dtype: DTypeLike | None = None
    ) -> Numeric:
        joined = join(arrays) if axis is ... else join(arrays, axis)
        if dtype is not None and not np.can_cast(joined.dtype, dtype, "same_kind"):
            raise TypeError(f"cannot join {joined.dtype} data as {np.dtype(dtype)}: use astype")
        return joined if dtype is None else shape.astype(joined, dtype)

    return function


def np_reshape(x: Numeric, shape: Axes, order: str = "C", copy: bool | None = None) -> Numeric:
    result = reshape(x, shape, order)
    return result.copy() if copy else result


def np_broadcast_to(x: Numeric, shape: Axes) -> Numeric:
    return broadcast_to_p(x, shape=as_shape(shape))  # read-only, also where the shape stays


def np_astype(x: Numeric, dtype: DTypeLike, copy: bool = True) -> Numeric:
    result = shape.astype(x, dtype)
    return shape.copy_if_node(x, "K") if copy and result is x else result


def np_einsum(*arguments: Any, optimize: Any = True, dtype: DTypeLike | None = None) -> Numeric:
    if dtype is not None:
        arguments = tuple(shape.astype(x, dtype) if hasattr(x, "dtype") else x for x in arguments)
    return contractions.einsum(*arguments, optimize=optimize)


def np_take(
    x: Numeric, indices: Numeric, axis: int | None = None, *, mode: str = "raise"
) -> Numeric:
    """The entries at the given positions along an axis, or in the flattened array."""
    x, axis = arrange.with_axis(x, axis)
    if mode != "raise":
        indices = np.arange(x.shape[axis]).take(np.asarray(indices), mode=mode)  # type: ignore[call-overload]
    return arrange.take(x, indices, axis)


np_concatenate = _in_dtype(shape.concatenate)
np_stack = _in_dtype(shape.stack)
np_hstack = _in_dtype(arrange.hstack)
np_vstack = _in_dtype(arrange.vstack)
