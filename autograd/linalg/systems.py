"""Inverses, and the solutions of linear systems."""

from __future__ import annotations

from types import EllipsisType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from autograd.linalg.factors import cholesky, svdvals
from autograd.ops import decompositions, matrices, reduce
from autograd.ops.complex_numbers import squared_magnitude
from autograd.ops.elementwise import where
from autograd.ops.logic import isfinite, require_within
from autograd.ops.matrices import adjoint, hermitian_from_lower, matrix_transpose
from autograd.ops.operands import Numeric
from autograd.ops.shape import astype, operand

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["cho_factor", "cho_solve", "inv", "lstsq", "pinv", "solve", "solve_triangular"]


def solve(a: ArrayLike, b: ArrayLike) -> Tensor:
    """The `x` for which `a @ x` is `b`, a vector or a matrix.

    >>> from autograd import Tensor
    >>> solve(Tensor([[2.0, 0.0], [0.0, 4.0]]), [2.0, 2.0])
    Tensor([1. , 0.5])
    """
    a, b = operand(a), operand(b)
    return matrices.solve_p(a, b[:, None])[..., 0] if b.ndim == 1 else matrices.solve_p(a, b)


def inv(a: ArrayLike) -> Tensor:
    """The inverse of a matrix.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    return matrices.inv_p(operand(a))


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Tensor:
    """`solve` for the upper triangle of `a`, or the `lower` one, as in `scipy.linalg`.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        b: the right-hand side: a vector, or a matrix with one in each column.
        trans: 1 or "T" solves for the transpose of the triangle, 2 or "C" for its conjugate.
        lower: whether the triangle is the lower one.
        unit_diagonal: whether the diagonal is read as ones.
        check_finite: whether NaN or an infinity in the arguments is an error.
    """
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', got {trans!r}")
    a, b = operand(a), operand(b)
    if a.ndim < 2 or not b.ndim or not a.shape[-2] == a.shape[-1] == b.shape[-2:][0]:
        raise ValueError(f"cannot solve a system of shape {a.shape} for one of {b.shape}")
    for x in (a, b) if check_finite else ():
        require_within(isfinite(x), 1, 1, "array must not contain infs or NaNs")
    if unit_diagonal:
        a = where(np.eye(a.shape[-1], dtype=bool), 1, a)
    if trans not in (0, "N"):
        a, lower = matrix_transpose(a) if trans in (1, "T") else adjoint(a), not lower
    x = decompositions.solve_triangular_p(a, b[:, None] if b.ndim == 1 else b, lower=bool(lower))
    return x[..., 0] if b.ndim == 1 else x


def cho_factor(a: ArrayLike, lower: bool = False) -> tuple[Tensor, bool]:
    """The upper Cholesky factor of `a`, or the `lower` one, in the form that `cho_solve` takes."""
    return cholesky(a, upper=not lower), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool], b: ArrayLike, *, check_finite: bool = True
) -> Tensor:
    """`solve` for the matrix that has the Cholesky factor `c`, as in `scipy.linalg`.

    Args:
        c_and_lower: the factor, and whether it is the lower one, as `cho_factor` gives them.
        b: the right-hand side: a vector, or a matrix with one in each column.
        check_finite: whether NaN or an infinity in the arguments is an error.
    """
    if not isinstance(c_and_lower, tuple | list) or len(c_and_lower) != 2:
        raise TypeError("cho_solve takes the factor with its kind: cho_solve((L, True), b)")
    (c, lower), b = c_and_lower, operand(b)
    c = c if lower else adjoint(operand(c))
    half = solve_triangular(c, b[:, None] if b.ndim == 1 else b, 0, True, check_finite=check_finite)
    x = solve_triangular(c, half, 2, True, check_finite=False)
    return x[..., 0] if b.ndim == 1 else x


def pinv(
    a: ArrayLike,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | EllipsisType | None = ...,
) -> Tensor:
    """The pseudo-inverse of `a`. Singular values up to `rcond` times the largest count as 0.

    By default that is 1e-15. `rtol` is another name for it, with `None` for the rounding error.
    `hermitian` says that the lower triangle of `a` stands for a symmetric matrix.
    """
    a = _floats(a)
    if rtol is not ...:
        if rcond is not None:
            raise ValueError("rcond and rtol are two names for one thing: give one")
        rcond = _rounding(a) if rtol is None else rtol
    if hermitian:
        a = hermitian_from_lower(a)
    return decompositions.pinv_p(a, cutoff=1e-15 if rcond is None else float(rcond))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest `x` that minimises the length of `a @ x - b`, a vector or each column.

    Args:
        a: one matrix; there is no batch.
        b: the right-hand side: a vector, or a matrix with one in each column.
        rcond: singular values up to this times the largest count as 0. None is the rounding error.

    Returns:
        `x`, the sums of the squared residuals, the rank and the singular values. As in NumPy, the
        second is empty unless `a` has more rows than columns, and independent columns.
    """
    a, b = _floats(a), _floats(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"lstsq cannot fit shape {a.shape} to shape {b.shape}")
    dtype = np.result_type(a.dtype, b.dtype)
    a, b = (astype(x, np.result_type(x.dtype, np.float64)) for x in (a, b))  # as NumPy does
    cutoff = _rounding(a) if rcond is None else rcond if 0 <= rcond < 1 else 2.0**-53
    inverse, s = pinv(a, cutoff), svdvals(a)
    x = inverse @ b
    x = x + inverse @ (b - a @ x)  # this makes the residuals as small as a stable solver's
    rank = reduce.sum(s > cutoff * s[:1], dtype=np.int32)
    squares = reduce.sum(squared_magnitude(b - a @ x), 0, keepdims=b.ndim == 1)
    # The shape depends on the rank. A check, unlike an `if`, also works in vmap and compile.
    try:
        require_within(rank, a.shape[1], a.shape[1], "")
    except ValueError:
        squares = squares[:0]
    squares = squares if len(a) > a.shape[1] else squares[:0]
    real = np.finfo(dtype).dtype
    return astype(x, dtype), astype(squares, real), rank, astype(s, real)


def _floats(x: ArrayLike) -> Tensor:
    x = operand(x)
    return x if x.dtype.kind in "fc" else astype(x, np.float64)


def _rounding(a: Numeric) -> float:
    return float(max(a.shape[-2:]) * np.finfo(a.dtype).eps)
