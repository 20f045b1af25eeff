"""Matrix products."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Op, Primitive
from autograd.modes import local
from autograd.ops.batching import Mapped, align_batch_axes
from autograd.ops.elementwise import add
from autograd.ops.operands import Numeric, Shape, shape_of
from autograd.ops.shape import reshape, sum_to, swapaxes, transpose

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["matmul"]


def _as_matrices(g: Numeric, a: Numeric, b: Numeric) -> tuple[Numeric, Numeric, Numeric]:
    """Vectors as matrices, as `@` takes them: a row on the left, a column on the right."""
    if b.ndim == 1:
        b, g = reshape(b, (*b.shape, 1)), reshape(g, (*shape_of(g), 1))
    if a.ndim == 1:
        a, g = reshape(a, (1, *a.shape)), reshape(g, (*g.shape[:-1], 1, g.shape[-1]))
    return g, a, b


def _rows(x: Numeric) -> Numeric:
    """All leading axes as one."""
    return x if x.ndim == 2 else reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _matmul_left(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    g, left, right = _as_matrices(g, a, b)
    return reshape(sum_to(matmul(g, swapaxes(right, -1, -2)), left.shape), a.shape)


def _matmul_right(g: Numeric, out: Numeric, a: Numeric, b: Numeric) -> Numeric:
    g, left, right = _as_matrices(g, a, b)
    if right.ndim == 2:  # one product over the whole batch, not a sum of many
        g, left = _rows(g), _rows(left)
    return reshape(sum_to(matmul(swapaxes(left, -1, -2), g), right.shape), b.shape)


def _matmul(a: Numeric, b: Numeric) -> Numeric:
    if (multiply := local.modes.multiply) is not None and (out := multiply(a, b)) is not None:
        return out
    try:
        return np.matmul(a, b)
    except ValueError:
        raise _mismatch(shape_of(a), shape_of(b)) from None


def _mismatch(left: Shape, right: Shape) -> ValueError:
    return ValueError(
        f"cannot multiply shapes {left} @ {right}: the last axis on the left "
        "must match the rows on the right, and any batch axes must broadcast"
    )


def _matmul_batch(op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int) -> Numeric:
    (a, b), (left, right) = (
        inputs,
        (len(shape_of(x)) - has for x, has in zip(inputs, mapped, strict=True)),
    )
    if not left or not right or a.shape[-1] != b.shape[-min(right, 2)]:
        raise _mismatch(shape_of(a)[mapped[0] :], shape_of(b)[mapped[1] :])
    if not mapped[1] and right <= 2:  # one large product is faster than many small ones
        return reshape(op(_rows(a), b), (*a.shape[:-1], *b.shape[1:]))
    if not mapped[0] and left <= 2 and (right == 1 or b.shape[2:] == (1,)):
        out = op(reshape(b, b.shape[:2]), transpose(a))
        return reshape(out, (*out.shape, *b.shape[2:]))
    a, b = align_batch_axes(
        [a[..., None, :] if left == 1 else a, b[..., None] if right == 1 else b], mapped
    )
    out = a * b if a.shape[-1] == 1 else op(a, b)  # an outer product has nothing to add up
    *batch, rows, columns = out.shape
    return reshape(out, (*batch, *[rows] * (left > 1), *[columns] * (right > 1)))


@Primitive.declare(_matmul, _matmul_left, _matmul_right, batch=_matmul_batch)
def matmul(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The matrix product `a @ b`, as in NumPy. Axes before the last two are a batch.

    With the gradient g of the result, a matrix a gets g @ b.T, and a matrix b gets a.T @ g.

    Args:
        a: a vector, or matrices of shape (..., m, k).
        b: a vector, or matrices of shape (..., k, n).

    >>> from autograd import Tensor
    >>> w = Tensor([[1.0, 2.0]], requires_grad=True)
    >>> (w @ Tensor([3.0, 4.0])).sum().backward()
    >>> w.grad
    Tensor([[3., 4.]])
    """


def _times(a: Numeric, b: Numeric) -> Numeric:
    """`a @ b` for two matrices. On small arrays, `dot` takes half the time.

    On large ones it is the slower, since it first fills its result with zeros.
    """
    return a.dot(b) if type(a) is type(b) is np.ndarray and a.size + b.size < 16384 else a @ b


def _linear(x: Numeric, weight: Numeric, bias: Numeric) -> Numeric:
    if x.ndim != 2:
        return _linear(_rows(x), weight, bias).reshape(*x.shape[:-1], len(weight))
    out = _times(x, weight.T)
    if type(bias) is np.ndarray and bias.dtype is out.dtype and bias.shape == out.shape[1:]:
        out += bias
        return out
    return out + bias


def _linear_input(g: Numeric, out: Numeric, x: Numeric, weight: Numeric, bias: Numeric) -> Numeric:
    return _times(g, weight) if x.ndim == 2 else reshape(_rows(g) @ weight, x.shape)


def _linear_batch(op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int) -> Numeric:
    x, weight, bias = inputs
    if not (mapped[1] or mapped[2]) and len(shape_of(bias)) <= 1:
        return op(x, weight, bias)
    factors, has = (x, swapaxes(weight, -1, -2)), mapped[0] or mapped[1]
    product = _matmul_batch(matmul, factors, mapped[:2], size) if has else matmul(*factors)
    return add(*align_batch_axes([product, bias], [has, mapped[2]]))


# x @ weight.T + bias as one op: a layer is then one box in a drawing and one step of the sweep.
# Where x is a matrix, the bias may be one too, as in a recurrent step.
linear = Primitive(
    "linear",
    _linear,
    _linear_input,
    lambda g, out, x, weight, bias: _times(_rows(g).T, _rows(x)),
    lambda g, out, x, weight, bias: sum_to(_rows(g), shape_of(bias)),
    batch=_linear_batch,
)
