"""Determinants, factorisations and the matrix exponential."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from autograd.ops import decompositions, matrices
from autograd.ops.arrange import argsort, flip, pad, take_along_axis, triu
from autograd.ops.elementwise import absolute, where
from autograd.ops.matrices import adjoint
from autograd.ops.operands import Numeric
from autograd.ops.shape import concatenate, operand

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = [
    "cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "expm", "qr", "slogdet", "svd",
    "svdvals",
]  # fmt: skip


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


def det(a: ArrayLike) -> Tensor:
    """The determinant. Its derivatives are right at singular matrices too.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    return matrices.det_p(operand(a))


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    a = operand(a)
    return SlogdetResult(matrices.signdet_p(a), matrices.logdet_p(a))


def cholesky(a: ArrayLike, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.conj().T == a`.

    Only the lower triangle of `a` is read, or the `upper` one, and the gradient lies there.
    """
    a = operand(a)
    return adjoint(matrices.cholesky_p(adjoint(a))) if upper else matrices.cholesky_p(a)


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric or Hermitian matrix, smallest first.

    Only the triangle `UPLO`, "L" or "U", is read, and the gradient lies there.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        UPLO: the triangle that is read: "L" for the lower, "U" for the upper.
    """
    return matrices.eigvalsh_p(operand(a), UPLO=UPLO)


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    """`eigvalsh`, and the eigenvectors as columns. At equal eigenvalues they refuse a gradient.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        UPLO: the triangle that is read: "L" for the lower, "U" for the upper.
    """
    return EighResult(eigvalsh(a, UPLO), matrices.eigenvectors_p(operand(a), UPLO=UPLO))


def eigvals(a: ArrayLike) -> Tensor:
    """The eigenvalues of any square matrix, in no set order. They always have a complex dtype.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    return matrices.eigvals_p(operand(a))


def eig(a: ArrayLike) -> EigResult:
    """`eigvals`, and the eigenvectors as columns of length 1, also in a complex dtype.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    return EigResult(eigvals(a), matrices.eig_p(operand(a)))


def svdvals(a: ArrayLike) -> Tensor:
    """The singular values, largest first.

    Args:
        a: a matrix, or a batch of them along the leading axes.
    """
    return matrices.svdvals_p(operand(a))


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | Tensor:
    """`U`, `S` and `Vh` with `U * S @ Vh == a`, or only `S` if not `compute_uv`.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        full_matrices: whether `U` and `Vh` are filled up to squares.
        compute_uv: whether `U` and `Vh` are returned beside `S`.
        hermitian: whether `a` stands for a symmetric matrix, of which one triangle is read.
    """
    a = operand(a)
    if hermitian:
        values, vectors = eigh(a)
        order = flip(argsort(absolute(values)), -1)
        values = take_along_axis(values, order)
        u = take_along_axis(vectors, order[..., None, :])
        v, s = where(values[..., None, :] < 0, -u, u), absolute(values)
        return SVDResult(u, s, adjoint(v)) if compute_uv else s
    if not compute_uv:
        return svdvals(a)
    u, v = matrices.thin_vectors(a)
    if full_matrices:
        u, v = _complete_basis(u, a, "U"), _complete_basis(v, adjoint(a), "V")
    return SVDResult(u, svdvals(a), adjoint(v))


def qr(a: ArrayLike, mode: str = "reduced") -> QRResult | Tensor:
    """`Q` with orthonormal columns, and the upper triangular `R`, with `Q @ R == a`.

    The `mode` "complete" fills `Q` up to a square; "r" gives only `R`. The
    derivative needs independent leading columns.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr has the modes reduced, complete and r, not {mode!r}")
    a = operand(a)
    if a.ndim < 2:
        raise LinAlgError(f"qr needs a matrix, got shape {a.shape}")
    q = decompositions.qr_p(a[..., : a.shape[-2]])
    r = triu(adjoint(q) @ a)
    if mode == "complete":
        q = _complete_basis(q, a, "Q")
        r = pad(r, [(0, 0)] * (a.ndim - 2) + [(0, a.shape[-2] - r.shape[-2]), (0, 0)])
    return r if mode == "r" else QRResult(q, r)


def _complete_basis(basis: Numeric, a: Numeric, name: str) -> Numeric:
    if basis.shape[-2] == basis.shape[-1]:
        return basis
    return concatenate([basis, decompositions.complement_p(a, of=name)], -1)


def expm(A: ArrayLike) -> Tensor:
    """The exponential of the square matrix `A`, as in `scipy.linalg`."""
    return decompositions.expm_p(operand(A))
