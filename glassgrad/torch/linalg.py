"""Linear algebra with PyTorch's arguments and defaults. Leading axes are a batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, cast

import numpy as np
from numpy.linalg import LinAlgError

from autograd import linalg
from autograd.methods import torch_arithmetic
from autograd.methods.torch_arithmetic import det
from autograd.methods.torch_arithmetic import inverse as inv
from autograd.ops import products
from autograd.ops.shape import Axes
from glassgrad.torch._arguments import numpy_keywords
from glassgrad.torch._missing import lacks
from glassgrad.torch._products import matmul, matrix_exp, matrix_power
from glassgrad.torch._tensor import Tensor

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv",
    "lstsq", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vecdot",
    "vector_norm",
]  # fmt: skip
__getattr__ = lacks(__name__)


class Slogdet(NamedTuple):
    """What `slogdet` gives."""

    sign: Tensor
    logabsdet: Tensor


class Eigh(NamedTuple):
    """What `eigh` gives."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    """What `svd` gives."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    """What `qr` gives."""

    Q: Tensor
    R: Tensor


class Lstsq(NamedTuple):
    """What `lstsq` gives. As with PyTorch's default driver, two of the fields are empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@numpy_keywords
def norm(
    input: Tensor, ord: float | str | None = None, dim: Axes | None = None, keepdim: bool = False
) -> Tensor:
    """A vector or matrix norm, by the number of axes; by default, the root of the squares' sum."""
    return cast(Tensor, linalg.norm(input, ord, dim, keepdim))


@numpy_keywords
def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes | None = None, keepdim: bool = False
) -> Tensor:
    """The norm of order `ord` of the entries along `dim`, or of all, taken as one vector."""
    return cast(Tensor, linalg.vector_norm(x, axis=dim, keepdims=keepdim, ord=ord))


def matrix_norm(
    input: Tensor, ord: float | str = "fro", dim: Sequence[int] = (-2, -1), keepdim: bool = False
) -> Tensor:
    """The norm of order `ord` of each matrix."""
    return cast(Tensor, linalg.norm(input, ord, dim, keepdim))


def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number in the matrix norm of order `p`; by default, 2."""
    return cast(Tensor, linalg.cond(input, p))


def slogdet(A: Tensor) -> Slogdet:
    """The sign of the determinant, and the logarithm of its absolute value."""
    return Slogdet._make(linalg.slogdet(A))


def _with_symmetric_gradient(A: Tensor, lower: bool) -> Tensor:
    """`A`, whose triangle stands for a symmetric matrix, so that both triangles get a gradient."""
    if not A.requires_grad:
        return A
    half = (A + A.mT) / 2
    triangle = (A if lower else A.mT).detach().tril()
    fixed = triangle + triangle.tril(-1).mT
    return fixed + (half - half.detach())


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.mT == A`, or its transpose."""
    return cast(Tensor, linalg.cholesky(_with_symmetric_gradient(A, not upper), upper=upper))


def eigh(A: Tensor, UPLO: str = "L") -> Eigh:
    """The eigenvalues of a symmetric matrix, smallest first, and the eigenvectors as columns."""
    return Eigh._make(linalg.eigh(_with_symmetric_gradient(A, UPLO == "L"), UPLO))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, smallest first."""
    return cast(Tensor, linalg.eigvalsh(_with_symmetric_gradient(A, UPLO == "L"), UPLO))


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """`U`, `S` and `Vh` with `U * S @ Vh == A`."""
    return SVD._make(linalg.svd(A, full_matrices))


def svdvals(A: Tensor) -> Tensor:
    """The singular values, largest first."""
    return cast(Tensor, linalg.svdvals(A))


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """`Q` with orthonormal columns and the upper triangular `R`. In the mode "r", `Q` is empty."""
    factors = linalg.qr(A, mode)
    return QR._make((A.new_zeros(0), factors) if mode == "r" else factors)


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The `X` with `A @ X == B`, or without `left` with `X @ A == B`.

    If `B` has the shape of `A` without its last axis, it is a vector for each matrix.
    """
    if not left:
        return solve(A.mT, B.mT).mT
    if B.shape == A.shape[:-1]:
        return cast(Tensor, linalg.solve(A, B[..., None])[..., 0])
    return cast(Tensor, linalg.solve(A, B))


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve` for one triangle of `A`, whose diagonal counts as 1 if `unitriangular`."""
    if not left:
        return solve_triangular(A.mT, B.mT, upper=not upper, unitriangular=unitriangular).mT
    return cast(
        Tensor, linalg.solve_triangular(A, B, 0, not upper, unitriangular, check_finite=False)
    )


def _tolerance(A: Tensor, rtol: float | None) -> float:
    return max(A.shape[-2:]) * float(np.finfo(A.dtype).eps) if rtol is None else rtol


def pinv(
    A: Tensor, rcond: float | None = None, hermitian: bool = False, *, rtol: float | None = None
) -> Tensor:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0.

    By default that is the rounding error of the dtype. `rcond` is its older name.
    """
    return cast(Tensor, linalg.pinv(A, _tolerance(A, rcond if rtol is None else rtol), hermitian))


def matrix_rank(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """How many singular values are above `rtol` times the largest, as in `pinv`."""
    values = svdvals(A.detach())
    return (values > _tolerance(A, rtol) * values[..., :1]).sum(-1)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None) -> Lstsq:
    """The shortest `X` that minimises the length of `A @ X - B`, as the field `solution`."""
    is_vector = B.shape == A.shape[:-1] or B.ndim == 1
    inverse = pinv(A.double(), _tolerance(A, rcond))
    X = (inverse @ (B[..., None] if is_vector else B)).to(A.dtype)
    rank = matrix_rank(A, rtol=rcond)
    return Lstsq(X[..., 0] if is_vector else X, A.new_zeros(0), rank, A.new_zeros(0))


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of several matrices."""
    return reduce(products.matmul, tensors)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products of the vectors along `dim`."""
    return (x * y).sum(dim)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors along `dim`."""
    return torch_arithmetic.cross(input, other, dim)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A diagonal of each matrix."""
    return A.diagonal(offset, dim1, dim2)
