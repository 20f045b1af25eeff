"""NumPy's rarer arguments, such as `where` and `initial`, composed around the plain functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import linalg
from autograd.ops import arrange, contractions, elementwise, shape, statistics
from autograd.ops import reduce as reductions
from autograd.ops.elementwise import gate
from autograd.ops.logic import as_mask
from autograd.ops.shape import operand, reshape


def _named_after(plain: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """For `help` and for errors. `functools.wraps` would also hide the new arguments."""
    function.__name__ = function.__qualname__ = plain.__name__
    function.__doc__ = plain.__doc__
    return function


def _with_extras(
    reduction: Callable[..., Any], combine: Callable[..., Any], neutral: float
) -> Callable[..., Any]:
    """Give a reduction NumPy's arguments `initial` and `where`."""

    def function(
        x: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        if initial is None and where is True and dtype is None:
            return reduction(x, axis, keepdims=keepdims)
        if initial is None and where is not True and math.isinf(neutral):
            raise ValueError("with `where`, max and min need `initial` for the case of no entries")
        start = neutral if initial is None or not math.isinf(neutral) else initial
        x = x if where is True else elementwise.where(where, x, start)
        if initial is not None and math.isinf(neutral) and not x.size:
            return reductions.sum(x, axis, keepdims=keepdims) + initial
        result = reduction(
            x, axis, keepdims=keepdims, **({} if dtype is None else {"dtype": dtype})
        )
        return result if initial is None else combine(result, initial)

    return _named_after(reduction, function)


def np_mean(
    x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    """The mean over the given axes, or over all of them."""
    if where is True:
        return reductions.mean(x, axis, dtype, keepdims=keepdims)
    x = operand(x) / 1  # integers become floats
    total = np_sum(x, axis, dtype, keepdims=keepdims, where=where)
    chosen = shape.broadcast_to(as_mask(where), x.shape)
    return total / reductions.sum(chosen, axis, total.dtype, keepdims=keepdims)


def _with_extras_of_spread(spread: Callable[..., Any]) -> Callable[..., Any]:
    """Give `var` or `std` NumPy's arguments `correction`, `where` and `mean`."""

    def function(
        x: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        correction: float | None = None,
        where: Any = True,
        mean: Any = None,
    ) -> Any:
        if correction is not None and ddof:
            raise ValueError("ddof and correction are two names for one thing: give one")
        ddof = ddof if correction is None else correction
        if where is True and mean is None:
            return spread(x, axis, dtype, ddof=ddof, keepdims=keepdims)
        x = operand(x) / 1
        x = x if dtype is None else shape.astype(x, dtype)
        chosen = shape.broadcast_to(as_mask(where), x.shape)
        mean = np_mean(x, axis, keepdims=True, where=where) if mean is None else mean
        centred = gate(x - mean, chosen)
        freedom = elementwise.relu(reductions.sum(chosen, axis, x.dtype, keepdims=keepdims) - ddof)
        if spread is statistics.var:
            return reductions.sum(centred * centred, axis, keepdims=keepdims) / freedom
        return linalg.norm(centred, None, axis, keepdims) / elementwise.sqrt(freedom)

    return _named_after(spread, function)


def _in_dtype(join: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function that joins arrays NumPy's argument `dtype`."""

    def function(arrays: Any, axis: Any = ..., *, dtype: Any = None) -> Any:
        joined = join(arrays) if axis is ... else join(arrays, axis)
        if dtype is not None and not np.can_cast(joined.dtype, dtype, "same_kind"):
            raise TypeError(f"cannot join {joined.dtype} data as {np.dtype(dtype)}: use astype")
        return joined if dtype is None else shape.astype(joined, dtype)

    return function


def _copied(result: Any, copy: bool | None) -> Any:
    return elementwise.identity(result) if copy else result


def np_reshape(x: Any, shape: Any, order: str = "C", copy: bool | None = None) -> Any:
    return _copied(reshape(x, shape, order), copy)


def np_astype(x: Any, dtype: Any, copy: bool = True) -> Any:
    return _copied(shape.astype(x, dtype), copy)


def np_einsum(*arguments: Any, optimize: Any = True, dtype: Any = None) -> Any:
    if dtype is not None:
        arguments = tuple(shape.astype(x, dtype) if hasattr(x, "dtype") else x for x in arguments)
    return contractions.einsum(*arguments, optimize=optimize)


def np_take(x: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    """The entries at the given positions along an axis, or in the flattened array."""
    x, axis = arrange.with_axis(x, axis)
    if mode != "raise":
        indices = np.arange(x.shape[axis]).take(np.asarray(indices), mode=mode)  # type: ignore[call-overload]
    return arrange.take(x, indices, axis)


np_sum = _with_extras(reductions.sum, elementwise.add, 0)
np_prod = _with_extras(statistics.prod, elementwise.multiply, 1)
np_max = _with_extras(reductions.max, elementwise.maximum, -math.inf)
np_min = _with_extras(reductions.min, elementwise.minimum, math.inf)
np_var = _with_extras_of_spread(statistics.var)
np_std = _with_extras_of_spread(statistics.std)
np_concatenate = _in_dtype(shape.concatenate)
np_stack = _in_dtype(shape.stack)
np_hstack = _in_dtype(arrange.hstack)
np_vstack = _in_dtype(arrange.vstack)
