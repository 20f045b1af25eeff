"""Sparse linear systems, as in `scipy.sparse.linalg`."""

# mypy: no-warn-return-any
from numpy.typing import ArrayLike

from autograd.core.tensor import Tensor
from autograd.ops.shape import operand
from autograd.ops.sparse import Sparse, is_sparse, sparse_solve_p

__all__ = ["spsolve"]


def spsolve(A: Sparse, b: ArrayLike) -> Tensor:
    """The `x` for which `A @ x` is `b`, with gradients for `b` and for the entries of `A`.

    Args:
        A: a square sparse matrix, SciPy's or one of `autograd.scipy.sparse`.
        b: a vector, or a matrix with one in each column. As in SciPy, one column gives a vector.
    """
    if not is_sparse(type(A)):
        raise TypeError("spsolve takes a sparse matrix. For a dense one, use np.linalg.solve.")
    coo, b = A.tocoo(), operand(b)
    if b.ndim not in (1, 2) or A.shape != (len(b), len(b)):
        raise ValueError(f"cannot solve a system of shape {A.shape} for one of {b.shape}")
    x = sparse_solve_p(coo.data, coo.row, coo.col, b[:, None] if b.ndim == 1 else b, bands=None)
    return x[:, 0].copy() if x.shape[1] == 1 else x
