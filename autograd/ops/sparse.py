"""Products with a sparse matrix, and its linear systems. SciPy computes them.

The matrix is three vectors, as in SciPy's COO format: its `entries`, and the `rows` and `columns`
in which they stand. Entries in one place add up. The other operand is a dense matrix.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Op, Primitive
from autograd.ops import reduce
from autograd.ops.complex_numbers import conj
from autograd.ops.operands import Numeric, Shape
from autograd.ops.shape import moveaxis, operand, reshape, stack
from autograd.support.extras import scipy

Bands = tuple[int, int] | None  # how many diagonals there are below and above the main one


class Sparse(Protocol):
    """One of SciPy's sparse matrices, or of `autograd.scipy.sparse`."""

    @property
    def shape(self) -> Shape: ...

    def tocoo(self) -> Any:
        """The matrix with the attributes `data`, `row` and `col`."""


def _matrix(entries: Numeric, rows: Numeric, columns: Numeric, x: Numeric, height: int) -> Any:
    dtype = np.result_type(entries.dtype, x.dtype)
    triplets = np.asarray(entries, dtype), (np.asarray(rows), np.asarray(columns))
    return scipy("sparse").coo_array(triplets, (height, len(x)))


def _multiply(entries: Numeric, rows: Numeric, columns: Numeric, x: Numeric, height: int) -> Any:
    product = _matrix(entries, rows, columns, x, height) @ np.asarray(x)
    return product.reshape(height, x.shape[1])


def _solve(entries: Numeric, rows: Numeric, columns: Numeric, b: Numeric, bands: Bands) -> Any:
    b = np.asarray(b, np.result_type(entries.dtype, b.dtype, np.float32))
    if not b.size:
        return b
    if bands is not None:
        diagonals = np.zeros((sum(bands) + 1, len(b)), b.dtype)
        np.add.at(diagonals, (bands[1] + rows - columns, columns), entries)
        if not diagonals.any():  # for one unknown, SciPy would divide by 0
            raise np.linalg.LinAlgError("singular matrix")
        return scipy("linalg").solve_banded(bands, diagonals, b, check_finite=False)
    try:
        factors = scipy("sparse.linalg").splu(_matrix(entries, rows, columns, b, len(b)).tocsc())
    except RuntimeError as error:
        raise np.linalg.LinAlgError(f"the sparse matrix is singular: {error}") from None
    return factors.solve(b)


def _entries_gradient(left: Numeric, rows: Numeric, columns: Numeric, right: Numeric) -> Numeric:
    """The entries of `left @ right.conj().T` in the given places."""
    return reduce.sum(left[rows] * conj(right[columns]), -1)


def _multiply_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], height: int
) -> list[Numeric | None]:
    entries, rows, columns, x = inputs
    for_entries = _entries_gradient(g, rows, columns, x) if needed[0] else None
    for_x = sparse_matmul_p(conj(entries), columns, rows, g, height=len(x)) if needed[3] else None
    return [for_entries, None, None, for_x]


def _solve_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], bands: Bands
) -> list[Numeric | None]:
    entries, rows, columns, _ = inputs
    for_b = sparse_solve_p(conj(entries), columns, rows, g, bands=bands and bands[::-1])
    return [-_entries_gradient(for_b, rows, columns, out) if needed[0] else None, None, None, for_b]


def _batch(op: Any, inputs: Sequence[Any], mapped: Sequence[bool], size: int, **how: Any) -> Any:
    """Where the examples share the matrix, they become more columns."""
    *matrix, x = inputs
    if any(mapped[:3]) and size:
        pairs = list(zip(inputs, mapped, strict=True))
        return stack([op(*(y[i] if has else y for y, has in pairs), **how) for i in range(size)])
    if any(mapped[:3]):
        return np.zeros((0, how.get("height", x.shape[-2]), x.shape[-1]), x.dtype)
    out = op(*matrix, reshape(moveaxis(x, 0, 1), (x.shape[1], size * x.shape[2])), **how)
    return moveaxis(reshape(out, (len(out), size, x.shape[2])), 1, 0)


sparse_matmul_p: Op = Primitive("sparse_matmul", _multiply, vjp=_multiply_vjp, batch=_batch)
sparse_solve_p: Op = Primitive("sparse_solve", _solve, vjp=_solve_vjp, batch=_batch)


def is_sparse(kind: type) -> bool:
    """Whether this is a class of sparse matrices."""
    return hasattr(kind, "tocoo")


def sparse_matmul(a: Sparse, x: ArrayLike, from_the_right: bool = False) -> Numeric:
    """`a @ x`, or `x @ a`, where `x` is a vector, a matrix or a batch of matrices."""
    dense = operand(x)
    axis = -1 if from_the_right or dense.ndim == 1 else -2
    shape = a.shape[::-1] if from_the_right else a.shape
    if len(shape) != 2 or not dense.ndim or dense.shape[axis] != shape[1]:
        pair = (dense.shape, a.shape) if from_the_right else (a.shape, dense.shape)
        raise ValueError(
            "a product with a sparse matrix cannot take shapes {} and {}".format(*pair)
        )
    coo, dense = a.tocoo(), moveaxis(dense, axis, 0)
    places = (coo.col, coo.row) if from_the_right else (coo.row, coo.col)
    columns = reshape(dense, (shape[1], int(np.prod(dense.shape[1:]))))
    product = sparse_matmul_p(coo.data, *places, columns, height=shape[0])
    return moveaxis(reshape(product, (shape[0], *dense.shape[1:])), 0, axis).copy()
