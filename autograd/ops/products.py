"""Matrix products."""

import math
from typing import Any

import numpy as np

from autograd.ops.op import Primitive
from autograd.ops.operands import shape_of
from autograd.ops.shape import reshape, sum_to, swapaxes

__all__ = ["matmul"]


def _as_matrices(g: Any, a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Give a vector the axis that `@` lends it: a row on the left, a column on the right."""
    if b.ndim == 1:
        b, g = reshape(b, (*b.shape, 1)), reshape(g, (*shape_of(g), 1))
    if a.ndim == 1:
        a, g = reshape(a, (1, *a.shape)), reshape(g, (*g.shape[:-1], 1, g.shape[-1]))
    return g, a, b


def _rows(x: Any) -> Any:
    """All leading axes as one."""
    return x if x.ndim == 2 else reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _matmul_left(g: Any, out: Any, a: Any, b: Any) -> Any:
    g, left, right = _as_matrices(g, a, b)
    return reshape(sum_to(g @ swapaxes(right, -1, -2), left.shape), a.shape)


def _matmul_right(g: Any, out: Any, a: Any, b: Any) -> Any:
    g, left, right = _as_matrices(g, a, b)
    if right.ndim == 2:  # one product over the whole batch, not a sum of many
        g, left = _rows(g), _rows(left)
    return reshape(sum_to(swapaxes(left, -1, -2) @ g, right.shape), b.shape)


def _matmul(a: Any, b: Any) -> Any:
    try:
        return np.matmul(a, b)
    except ValueError:
        raise ValueError(
            f"cannot multiply shapes {shape_of(a)} @ {shape_of(b)}: the last axis on the left "
            "must match the rows on the right, and any batch axes must broadcast"
        ) from None


matmul = Primitive("matmul", _matmul, _matmul_left, _matmul_right)
matmul.__doc__ = "`a @ b`, for vectors, matrices and batches of matrices, as in NumPy."


def _times(a: Any, b: Any) -> Any:
    """`a @ b` for two matrices. On small arrays, `dot` takes half the time."""
    return a.dot(b) if type(a) is type(b) is np.ndarray else a @ b


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    if x.ndim != 2:
        return _linear(_rows(x), weight, bias).reshape(*x.shape[:-1], len(weight))
    return _times(x, weight.T) + bias


def _linear_input(g: Any, out: Any, x: Any, weight: Any, bias: Any) -> Any:
    return _times(g, weight) if x.ndim == 2 else reshape(_rows(g) @ weight, x.shape)


# x @ weight.T + bias as one op: a layer is then one box in a drawing and one step of the sweep.
# Where x is a matrix, the bias may be one too, as in a recurrent step.
linear = Primitive(
    "linear",
    _linear,
    _linear_input,
    lambda g, out, x, weight, bias: _times(_rows(g).T, _rows(x)),
    lambda g, out, x, weight, bias: sum_to(_rows(g), shape_of(bias)),
)
