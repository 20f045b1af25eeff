"""The methods of Values and Tensors that reduce, as functions of the node `x`.

A call that NumPy takes has NumPy's meaning. One that only PyTorch takes, such as any call with
`dim=`, has PyTorch's.
"""

from __future__ import annotations

from types import EllipsisType
from typing import TYPE_CHECKING, TypeVar, cast, overload

from numpy.typing import ArrayLike, DTypeLike

from autograd import linalg
from autograd.methods import torch_reductions
from autograd.methods.torch_reductions import ValuesIndices
from autograd.ops import elementwise, reduce, statistics
from autograd.ops.operands import Operand, dtype_of, shape_of
from autograd.ops.shape import Axes

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor
    from autograd.methods.node import NodeMethods

A = TypeVar("A")
N = TypeVar("N", bound="NodeMethods")


def either(numpys: A, pytorchs: A | None, default: object = None) -> A:
    """The value of an argument that has a name in each library."""
    if pytorchs is None:
        return numpys
    if numpys != default:
        raise TypeError("two of the arguments mean the same: give NumPy's or PyTorch's")
    return pytorchs


def _dtype_or_flag(
    second: DTypeLike | bool | None, keepdims: bool
) -> tuple[DTypeLike | None, bool]:
    """The dtype and `keepdims`. PyTorch's `t.sum(1, True)` has the flag in the dtype's place."""
    return (None, second) if isinstance(second, bool) else (second, keepdims)


def _is_second_operand(x: object) -> bool:
    """Whether the first argument of `max` is a tensor that cannot be an axis."""
    return isinstance(x, Operand) and (bool(shape_of(x)) or dtype_of(x).kind == "f")


def _refuse_with_pytorchs(dtype: object, initial: object, where: object) -> None:
    if dtype is not None or initial is not None or where is not True:
        raise TypeError("`dtype`, `initial` and `where` go with NumPy's `axis` and `keepdims`")


def _variance_arguments(
    axis: Axes | None,
    dtype: DTypeLike | bool | None,
    ddof: float,
    correction: float | None,
    dim: Axes | EllipsisType | None,
    unbiased: bool | None,
    keepdim: bool | None,
) -> tuple[Axes | None, DTypeLike | None, float]:
    """NumPy's `axis`, `dtype` and `ddof` for a call of `var` or `std`."""
    if isinstance(axis, bool):  # t.std(False)
        axis, unbiased = None, axis
    if isinstance(dtype, bool):  # t.std(0, False)
        dtype, unbiased = None, dtype
    if dim is ... and unbiased is None and keepdim is None:
        return axis, dtype, ddof
    if ddof:
        raise TypeError("`ddof` goes with NumPy's `axis`: with `dim`, give `correction`")
    axis = either(axis, None if dim is ... else dim)
    return axis, dtype, int(unbiased is not False and correction is None)


def sum(
    x: N,
    axis: Axes | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
    dim: Axes | None = None,
    keepdim: bool = False,
) -> N:
    """The sum over the given axes, or over all of them."""
    dtype, keepdims = _dtype_or_flag(dtype, keepdims or keepdim)
    axis = either(axis, dim)
    return cast(N, reduce.sum(x, axis, dtype, keepdims=keepdims, initial=initial, where=where))


def mean(
    x: N,
    axis: Axes | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    dim: Axes | None = None,
    keepdim: bool = False,
) -> N:
    """The mean over the given axes, or over all of them."""
    dtype, keepdims = _dtype_or_flag(dtype, keepdims or keepdim)
    axis = either(axis, dim)
    return cast(N, reduce.mean(x, axis, dtype, keepdims=keepdims, where=where))


def prod(
    x: N,
    axis: Axes | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
    dim: Axes | None = None,
    keepdim: bool = False,
) -> N:
    """The product over the given axes, or over all of them."""
    dtype, keepdims = _dtype_or_flag(dtype, keepdims or keepdim)
    axis = either(axis, dim)
    return cast(N, statistics.prod(x, axis, dtype, keepdims=keepdims, initial=initial, where=where))


@overload
def max(
    x: N,
    axis: Axes | Tensor | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
) -> N: ...
@overload
def max(x: N, *, dim: int, keepdim: bool = False) -> ValuesIndices[Tensor]: ...
@overload
def max(
    x: N, axis: int, dtype: DTypeLike | bool | None = None, *, keepdim: bool = ...
) -> N | ValuesIndices[Tensor]: ...
def max(
    x: N,
    axis: Axes | Tensor | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
    dim: int | None = None,
    keepdim: bool | None = None,
) -> N | ValuesIndices[Tensor]:
    """The largest entry. Entries that tie share the gradient equally.

    With PyTorch's `dim=` or `keepdim=` the result is `(values, indices)`. Given another tensor,
    it is the `maximum` of the two.
    """
    if _is_second_operand(axis):
        return cast(N, elementwise.maximum(cast("Tensor", x), cast("Tensor", axis)))
    is_pytorchs = dim is not None or keepdim is not None or isinstance(dtype, bool)
    dtype, keepdims = _dtype_or_flag(dtype, keepdims or bool(keepdim))
    along = either(cast("int | None", axis), dim)
    if is_pytorchs and along is not None:
        _refuse_with_pytorchs(dtype=dtype, initial=initial, where=where)
        return torch_reductions.max_along(cast("Tensor", x), along, keepdims)
    return cast(N, reduce.max(x, along, dtype, keepdims=keepdims, initial=initial, where=where))


@overload
def min(
    x: N,
    axis: Axes | Tensor | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
) -> N: ...
@overload
def min(x: N, *, dim: int, keepdim: bool = False) -> ValuesIndices[Tensor]: ...
@overload
def min(
    x: N, axis: int, dtype: DTypeLike | bool | None = None, *, keepdim: bool = ...
) -> N | ValuesIndices[Tensor]: ...
def min(
    x: N,
    axis: Axes | Tensor | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: ArrayLike = True,
    dim: int | None = None,
    keepdim: bool | None = None,
) -> N | ValuesIndices[Tensor]:
    """The smallest entry. Entries that tie share the gradient equally.

    With PyTorch's `dim=` or `keepdim=` the result is `(values, indices)`. Given another tensor,
    it is the `minimum` of the two.
    """
    if _is_second_operand(axis):
        return cast(N, elementwise.minimum(cast("Tensor", x), cast("Tensor", axis)))
    is_pytorchs = dim is not None or keepdim is not None or isinstance(dtype, bool)
    dtype, keepdims = _dtype_or_flag(dtype, keepdims or bool(keepdim))
    along = either(cast("int | None", axis), dim)
    if is_pytorchs and along is not None:
        _refuse_with_pytorchs(dtype=dtype, initial=initial, where=where)
        return torch_reductions.min_along(cast("Tensor", x), along, keepdims)
    return cast(N, reduce.min(x, along, dtype, keepdims=keepdims, initial=initial, where=where))


def argmax(
    x: N,
    axis: int | None = None,
    keepdim: bool = False,
    *,
    keepdims: bool = False,
    dim: int | None = None,
) -> N:
    """The position of the first largest entry."""
    return cast(N, reduce.argmax(x, either(axis, dim), keepdims=keepdims or keepdim))


def argmin(
    x: N,
    axis: int | None = None,
    keepdim: bool = False,
    *,
    keepdims: bool = False,
    dim: int | None = None,
) -> N:
    """The position of the first smallest entry."""
    return cast(N, reduce.argmin(x, either(axis, dim), keepdims=keepdims or keepdim))


def any(
    x: N,
    axis: Axes | None = None,
    keepdim: bool = False,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    dim: Axes | None = None,
) -> N:
    """Whether some entry is true."""
    return cast(N, reduce.any(x, either(axis, dim), keepdims=keepdims or keepdim, where=where))


def all(
    x: N,
    axis: Axes | None = None,
    keepdim: bool = False,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
    dim: Axes | None = None,
) -> N:
    """Whether every entry is true."""
    return cast(N, reduce.all(x, either(axis, dim), keepdims=keepdims or keepdim, where=where))


def logsumexp(
    x: N,
    axis: Axes | None = None,
    keepdim: bool = False,
    *,
    keepdims: bool = False,
    dim: Axes | None = None,
) -> N:
    """log(sum(exp(x))) without overflow."""
    return cast(N, reduce.logsumexp(x, either(axis, dim), keepdims=keepdims or keepdim))


def var(
    x: N,
    axis: Axes | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    dim: Axes | EllipsisType | None = ...,
    unbiased: bool | None = None,
    keepdim: bool | None = None,
) -> N:
    """The variance: the sum of squared distances from the mean, divided by n - ddof.

    With PyTorch's `dim=`, `unbiased=` or `keepdim=`, the divisor is n - 1 by default.
    """
    axis, dtype, ddof = _variance_arguments(axis, dtype, ddof, correction, dim, unbiased, keepdim)
    keepdims = keepdims or bool(keepdim)
    return cast(
        N,
        statistics.var(
            x,
            axis,
            dtype,
            ddof=ddof,
            keepdims=keepdims,
            correction=correction,
            where=where,
            mean=mean,
        ),
    )


def std(
    x: N,
    axis: Axes | None = None,
    dtype: DTypeLike | bool | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    dim: Axes | EllipsisType | None = ...,
    unbiased: bool | None = None,
    keepdim: bool | None = None,
) -> N:
    """The standard deviation, with n - ddof as the divisor.

    With PyTorch's `dim=`, `unbiased=` or `keepdim=`, the divisor is n - 1 by default.
    """
    axis, dtype, ddof = _variance_arguments(axis, dtype, ddof, correction, dim, unbiased, keepdim)
    keepdims = keepdims or bool(keepdim)
    return cast(
        N,
        statistics.std(
            x,
            axis,
            dtype,
            ddof=ddof,
            keepdims=keepdims,
            correction=correction,
            where=where,
            mean=mean,
        ),
    )


def softmax(x: N, axis: Axes | None = -1, *, dim: int | None = None) -> N:
    """exp(x), scaled to add up to 1 along `axis`."""
    return cast(N, reduce.softmax(x, either(axis, dim, -1)))


def log_softmax(x: N, axis: Axes | None = -1, *, dim: int | None = None) -> N:
    """log(softmax(x)), exact also where the softmax rounds to 0."""
    return cast(N, reduce.log_softmax(x, either(axis, dim, -1)))


def cumsum(
    x: N, axis: int | None = None, dtype: DTypeLike | None = None, *, dim: int | None = None
) -> N:
    """The running sum along an axis, or through the flattened array."""
    return cast(N, statistics.cumsum(x, either(axis, dim), dtype))


def cumprod(
    x: N, axis: int | None = None, dtype: DTypeLike | None = None, *, dim: int | None = None
) -> N:
    """The running product along an axis, or through the flattened array."""
    return cast(N, statistics.cumprod(x, either(axis, dim), dtype))


def norm(
    x: N,
    ord: float | str | None = None,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    p: float | str | None = None,
    dim: Axes | None = None,
    keepdim: bool | None = None,
) -> N:
    """A vector or matrix norm; by default, the root of the sum of squares.

    With PyTorch's `p=`, `dim=` or `keepdim=`, the entries are taken as one vector.
    """
    if p is None and dim is None and keepdim is None:
        return cast(N, linalg.norm(x, ord, axis, keepdims))
    keepdims = keepdims or bool(keepdim)
    return cast(
        N, torch_reductions.norm(cast("Tensor", x), either(ord, p), either(axis, dim), keepdims)
    )
