"""PyTorch's type promotion: the dtype in which an op takes its inputs, where NumPy has another.

Booleans rank below integers, and those below floats. The result has the highest kind among the
inputs. Its width is that of the tensors with axes; only if they are all of a lower kind do the
tensors without axes count, and after them Python's numbers, a float having the default dtype.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import special
from autograd.core.node import raw
from autograd.core.op import Op
from autograd.ops.shape import astype
from glassgrad.torch._dtypes import as_numpy

_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}

# The names of the ops whose inputs are promoted, and of those that give floats for integers.
_JOINING = {
    "add", "subtract", "multiply", "power", "floor_divide", "remainder", "maximum", "minimum",
    "clip", "where", "concatenate", "stack", "less", "less_equal", "greater", "greater_equal",
    "equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "matmul", "einsum",
}  # fmt: skip
_FLOATING = {
    "divide", "sqrt", "reciprocal", "exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp",
    "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "hypot", "sinh", "cosh", "tanh",
    "arcsinh", "arccosh", "arctanh", "sigmoid", "softplus", "erf", "mean", "std", "norm",
    "logsumexp", "softmax", "log_softmax",
    *special.__all__,
}  # fmt: skip
PROMOTING = _JOINING | _FLOATING


def promote_types(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype for two tensors with axes. Unlike in NumPy, no integer widens a float."""
    if _RANK[a.kind] == _RANK[b.kind]:
        return np.promote_types(a, b)
    return a if _RANK[a.kind] > _RANK[b.kind] else b


def _is_number(data: object) -> bool:
    return isinstance(data, float | int | np.generic)


def result_type(inputs: Sequence[object]) -> np.dtype[Any]:
    """The dtype of arithmetic on these tensors, arrays and numbers."""
    groups: list[np.dtype[Any] | None] = [None] * 3  # with axes, without, and numbers
    for data in map(raw, inputs):
        if _is_number(data):
            is_float = isinstance(data, float | np.floating)
            is_bool = isinstance(data, bool | np.bool_)
            place, dtype = 2, as_numpy(None if is_float else bool if is_bool else np.int64)
        else:
            place, dtype = int(not data.shape), data.dtype
        before = groups[place]
        groups[place] = dtype if before is None else promote_types(before, dtype)
    found = [dtype for dtype in groups if dtype is not None]
    return max(found, key=lambda dtype: _RANK[dtype.kind])  # of equals, the first


def _needs_nothing(inputs: Sequence[object]) -> bool:
    """The common case, found quickly: floats of one dtype, and Python's numbers."""
    seen = None
    for x in inputs:
        if type(x) is not float and type(x) is not int:
            dtype = getattr(getattr(x, "_data", x), "dtype", None)
            if dtype is None or (seen is not None and dtype is not seen):
                return False
            seen = dtype
    return seen is not None and seen.kind == "f"


def promoted(op: Op, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The inputs of one of the `PROMOTING` ops, converted so that it gives PyTorch's dtype."""
    skipped = int(op.name == "where")  # the condition
    operands = inputs[skipped:]
    if _needs_nothing(operands):
        return inputs
    data = [raw(x) for x in operands]
    if not all(_is_number(x) or getattr(getattr(x, "dtype", 0), "kind", 0) in _RANK for x in data):
        return inputs  # the engine converts lists and the like and asks again, or refuses them
    dtype = result_type(operands)
    if op.name in _FLOATING and dtype.kind != "f":
        dtype = as_numpy(None)
    if all(map(_is_number, data)):
        return *inputs[:skipped], *(astype(x, dtype) for x in operands)
    # NumPy fits Python's numbers to the arrays by itself, and booleans widen nothing.
    has_dtype = any(not _is_number(x) and x.dtype == dtype for x in data)

    def converted(x: Any, array: Any) -> Any:
        if _is_number(array):
            return x.item() if isinstance(x, np.generic) else x
        fits = array.dtype == dtype or (has_dtype and array.dtype.kind == "b")
        return x if fits else astype(x, dtype)

    return *inputs[:skipped], *map(converted, operands, data)
