"""Linear algebra with the names, arguments and defaults of `scipy.linalg`.

SciPy's `overwrite_a`, `overwrite_b` and `check_finite` are accepted, and make no difference.
"""

from typing import Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from autograd import linalg
from autograd.core.tensor import Tensor
from autograd.linalg import cho_solve, expm, norm, solve_triangular, svdvals
from autograd.ops.arrange import pad, tril, triu
from autograd.ops.complex_numbers import conj
from autograd.ops.matrices import matrix_transpose
from autograd.ops.matrix_equations import sqrtm_p, sylvester_p
from autograd.ops.shape import concatenate, operand, reshape
from autograd.ops.sparse import sparse_solve_p

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "eigvalsh", "expm", "inv",
    "lstsq", "norm", "pinv", "qr", "solve", "solve_banded", "solve_continuous_lyapunov",
    "solve_sylvester", "solve_triangular", "solveh_banded", "sqrtm", "svd", "svdvals", "toeplitz",
]  # fmt: skip


class Hints(TypedDict, total=False):
    """SciPy's options for speed."""

    overwrite_a: bool
    overwrite_ab: bool
    overwrite_b: bool
    check_finite: bool


def _ignore(hints: Hints) -> None:
    if unknown := hints.keys() - Hints.__optional_keys__:
        raise TypeError(f"the argument {min(unknown)!r} is not supported")


def _adjoint(a: Tensor) -> Tensor:
    return conj(matrix_transpose(a))


# Linear systems


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    *,
    assume_a: str | None = None,
    transposed: bool = False,
    **hints: Unpack[Hints],
) -> Tensor:
    """The `x` for which `a @ x` is `b`.

    Args:
        a: a square matrix, or a batch of them along the leading axes.
        b: a vector, or a matrix with one in each column.
        lower: whether it is the lower triangle of a symmetric `a` that is read, not the upper.
        assume_a: "gen" for any matrix; "sym", "her" or "pos" for one of which a triangle is read;
            "upper triangular" or "lower triangular".
        transposed: whether the system is that of `a.T`.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    a = operand(a)
    if assume_a in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        half, strict = (tril(a), tril(a, -1)) if lower else (triu(a), triu(a, 1))
        a = half + (matrix_transpose(strict) if assume_a[0] == "s" else _adjoint(strict))
    elif assume_a in ("upper triangular", "lower triangular"):
        a = triu(a) if assume_a[0] == "u" else tril(a)
    elif assume_a not in (None, "gen", "general"):
        raise ValueError(f"assume_a={assume_a!r} is not supported. For bands, use solve_banded.")
    a = matrix_transpose(a) if transposed else a
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a), b, check_finite=False)
    return linalg.solve(a, b)


def _banded(l_and_u: tuple[int, int], ab: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The entries of a matrix that is stored by its diagonals, and their rows and columns."""
    below, above = l_and_u
    if min(below, above) < 0 or ab.ndim != 2 or len(ab) != below + above + 1:
        raise ValueError(f"{below} + {above} + 1 diagonals cannot be stored in shape {ab.shape}")
    diagonal, column = np.indices(ab.shape).reshape(2, -1)
    row = column + diagonal - above
    inside = (row >= 0) & (row < ab.shape[1])
    return ab[diagonal[inside], column[inside]], row[inside], column[inside]


def _solve_banded(
    matrix: tuple[ArrayLike, ...], bands: tuple[int, int], n: int, b: Tensor
) -> Tensor:
    if b.ndim not in (1, 2) or len(b) != n:
        raise ValueError(f"cannot solve a system of {n} equations for one of shape {b.shape}")
    x = sparse_solve_p(*matrix, b[:, None] if b.ndim == 1 else b, bands=bands)
    return reshape(x, b.shape).copy()


def solve_banded(
    l_and_u: tuple[int, int], ab: ArrayLike, b: ArrayLike, **hints: Unpack[Hints]
) -> Tensor:
    """`solve` for a banded matrix, in time and memory that grow only with its length.

    Args:
        l_and_u: how many diagonals there are below and above the main one.
        ab: the diagonals as rows, the highest first: `ab[u + i - j, j]` is `a[i, j]`.
        b: a vector, or a matrix with one in each column.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    ab, bands = operand(ab), (int(l_and_u[0]), int(l_and_u[1]))
    return _solve_banded(_banded(bands, ab), bands, ab.shape[1], operand(b))


def solveh_banded(
    ab: ArrayLike, b: ArrayLike, *, lower: bool = False, **hints: Unpack[Hints]
) -> Tensor:
    """`solve_banded` for a symmetric or Hermitian matrix.

    Args:
        ab: the diagonals from the highest to the main one, or from that down if `lower`.
        b: a vector, or a matrix with one in each column.
        lower: whether `ab` has the lower triangle.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    ab = operand(ab)
    width = len(ab) - 1
    entries, row, column = _banded((width, 0) if lower else (0, width), ab)
    off = np.flatnonzero(row != column)
    entries = concatenate([entries, conj(entries[off])])
    matrix = entries, np.append(row, column[off]), np.append(column, row[off])
    return _solve_banded(matrix, (width, width), ab.shape[1], operand(b))


def solve_sylvester(a: ArrayLike, b: ArrayLike, q: ArrayLike) -> Tensor:
    """The `x` for which `a @ x + x @ b` is `q`.

    Args:
        a: a matrix of shape (m, m).
        b: a matrix of shape (n, n).
        q: a matrix of shape (m, n).
    """
    return sylvester_p(operand(a), operand(b), operand(q))


def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Tensor:
    """The `x` for which `a @ x + x @ a.conj().T` is `q`.

    Args:
        a: a square matrix.
        q: a matrix of the same shape.
    """
    return solve_sylvester(a, _adjoint(operand(a)), q)


def lstsq(
    a: ArrayLike, b: ArrayLike, cond: float | None = None, **hints: Unpack[Hints]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares solution of `a @ x = b`, its squared residuals, the rank, `svdvals(a)`.

    Args:
        a: a matrix.
        b: a vector, or a matrix with one in each column.
        cond: singular values up to this times the largest count as 0. None is the rounding error.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    x, squares, rank, values = linalg.lstsq(a, b, cond)
    return x, squares[0] if x.ndim == 1 and squares.size else squares, rank, values


# Inverses, determinants and functions of a matrix


def inv(a: ArrayLike, **hints: Unpack[Hints]) -> Tensor:
    """The inverse.

    Args:
        a: a square matrix, or a batch of them along the leading axes.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    return linalg.inv(a)


def pinv(a: ArrayLike, *, rtol: float | None = None, **hints: Unpack[Hints]) -> Tensor:
    """The pseudo-inverse.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        rtol: singular values up to this times the largest count as 0. None is the rounding error.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    return linalg.pinv(a, rtol=rtol)


def det(a: ArrayLike, **hints: Unpack[Hints]) -> Tensor:
    """The determinant.

    Args:
        a: a square matrix, or a batch of them along the leading axes.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    return linalg.det(a)


def sqrtm(A: ArrayLike) -> Tensor:
    """The principal square root. It has a derivative also where eigenvalues are equal.

    Args:
        A: a square matrix, or a batch of them along the leading axes.
    """
    return sqrtm_p(operand(A))


# Factorisations


def cholesky(a: ArrayLike, lower: bool = False, **hints: Unpack[Hints]) -> Tensor:
    """The upper triangular `U` with `U.T @ U == a`. Unlike NumPy's, the default is not the lower.

    Args:
        a: a positive definite matrix. Only the factor's triangle is read.
        lower: whether to give the lower factor, `U.T`.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    return linalg.cholesky(a, upper=not lower)


def cho_factor(a: ArrayLike, lower: bool = False, **hints: Unpack[Hints]) -> tuple[Tensor, bool]:
    """`cholesky`, in the form that `cho_solve` takes.

    Args:
        a: a positive definite matrix. Only the factor's triangle is read.
        lower: whether to give the lower factor.
        **hints: SciPy's options for speed.
    """
    return cholesky(a, lower, **hints), lower


@overload
def eigh(
    a: ArrayLike, b: ArrayLike | None = None, *, lower: bool = True,
    eigvals_only: Literal[False] = False, **hints: Unpack[Hints],
) -> tuple[Tensor, Tensor]: ...  # fmt: skip
@overload
def eigh(
    a: ArrayLike, b: ArrayLike | None = None, *, lower: bool = True,
    eigvals_only: Literal[True], **hints: Unpack[Hints],
) -> Tensor: ...  # fmt: skip
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    **hints: Unpack[Hints],
) -> tuple[Tensor, Tensor] | Tensor:
    """The `w` and the columns `v` with `a @ v == w * v`, or `w * (b @ v)`, smallest `w` first.

    Args:
        a: a symmetric or Hermitian matrix.
        b: a positive definite matrix.
        lower: whether it is the lower triangles that are read, not the upper.
        eigvals_only: whether to give only `w`.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    a = operand(a) if lower else _adjoint(operand(a))
    if b is None:
        return linalg.eigvalsh(a) if eigvals_only else tuple(linalg.eigh(a))  # type: ignore[return-value]
    root = linalg.cholesky(b if lower else _adjoint(operand(b)))
    half = solve_triangular(root, tril(a) + _adjoint(tril(a, -1)), lower=True)
    a = solve_triangular(root, _adjoint(half), lower=True)
    if eigvals_only:
        return linalg.eigvalsh(a)
    values, vectors = linalg.eigh(a)
    return values, solve_triangular(_adjoint(root), vectors)


def eigvalsh(
    a: ArrayLike, b: ArrayLike | None = None, *, lower: bool = True, **hints: Unpack[Hints]
) -> Tensor:
    """The eigenvalues that `eigh` gives.

    Args:
        a: a symmetric or Hermitian matrix.
        b: a positive definite matrix.
        lower: whether it is the lower triangles that are read, not the upper.
        **hints: SciPy's options for speed.
    """
    return eigh(a, b, lower=lower, eigvals_only=True, **hints)


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, **hints: Unpack[Hints]
) -> tuple[Tensor, Tensor, Tensor] | Tensor:
    """`U`, `s` and `Vh` with `U * s @ Vh == a`.

    Args:
        a: a matrix, or a batch of them along the leading axes.
        full_matrices: whether `U` and `Vh` are filled up to squares.
        compute_uv: whether `U` and `Vh` are returned beside `s`.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    return linalg.svd(a, full_matrices, compute_uv)


def qr(
    a: ArrayLike, *, mode: Literal["full", "economic", "r"] = "full", **hints: Unpack[Hints]
) -> tuple[Tensor, ...]:
    """`Q` with orthonormal columns, and the upper triangular `R`, with `Q @ R == a`.

    Args:
        a: a matrix whose leading columns are independent.
        mode: "full" gives a square `Q`, "economic" only the columns that are needed, "r" no `Q`.
        **hints: SciPy's options for speed.
    """
    _ignore(hints)
    if mode not in ("full", "economic", "r"):
        raise ValueError(f"qr has the modes full, economic and r, not {mode!r}")
    q, r = linalg.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


# Special matrices


def block_diag(*arrs: ArrayLike) -> Tensor:
    """A matrix with the given ones along its diagonal.

    Args:
        *arrs: matrices. A vector counts as one row.
    """
    blocks = [x if x.ndim > 1 else reshape(x, (1, x.size)) for x in map(operand, arrs or [[]])]
    if any(x.ndim > 2 for x in blocks):
        raise ValueError("block_diag takes matrices, not batches of them")
    edges = np.cumsum([0, *(x.shape[1] for x in blocks)]).tolist()
    widths = [[(0, 0), (edges[i], edges[-1] - edges[i + 1])] for i in range(len(blocks))]
    return concatenate(list(map(pad, blocks, widths)))


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Tensor:
    """The matrix whose diagonals are constant.

    Args:
        c: its first column.
        r: its first row, of which the first entry is ignored. None is the conjugate of `c`.
    """
    c = operand(c)
    r = conj(c) if r is None else operand(r)
    if c.ndim != 1 or r.ndim != 1:
        raise ValueError(f"toeplitz takes vectors, got shapes {c.shape} and {r.shape}")
    return concatenate([r[:0:-1], c])[np.arange(len(c))[:, None] - np.arange(len(r)) + len(r) - 1]
