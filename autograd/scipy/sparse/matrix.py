"""A sparse matrix with a fixed pattern, and the ways to make one."""

# mypy: no-warn-return-any
from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd.core.tensor import Tensor
from autograd.ops.operands import shape_of
from autograd.ops.shape import broadcast_to, concatenate, operand
from autograd.ops.sparse import Sparse, is_sparse, sparse_matmul
from autograd.support.extras import scipy


class SparseArray:
    """A matrix with `data[i]` in the row `row[i]` and the column `col[i]`; equal places add up.

    It has `@`, `.T`, sums with other sparse matrices, and products with numbers. Make one with
    `coo_array`, `csr_array`, `csc_array` or `diags_array`.

    Args:
        data: the entries, which may be a tracked Tensor.
        row: the row of each entry.
        col: the column of each entry.
        shape: the numbers of rows and columns.
    """

    ndim = 2
    __array_ufunc__ = None  # so arrays and Tensors leave their operators to this class

    def __init__(
        self, data: ArrayLike, row: ArrayLike, col: ArrayLike, shape: Sequence[int]
    ) -> None:
        self.data, self.shape = operand(data).copy(), tuple(shape)
        if len(self.shape) != 2 or self.data.ndim != 1:
            got = f"{self.shape} and {self.data.shape}"
            raise ValueError(f"a sparse matrix has two axes and a vector of entries, got {got}")
        self.row, self.col = map(self._positions, (row, col), self.shape)

    def _positions(self, given: ArrayLike, length: int) -> NDArray[np.intp]:
        positions = np.asarray(given)
        if positions.shape != self.data.shape:
            raise ValueError(f"there are {positions.size} indices for {self.data.size} entries")
        if positions.size and not (positions.dtype.kind in "iu" and positions.min() >= 0):
            raise ValueError("the indices of a sparse matrix must be integers from 0 on")
        if positions.size and positions.max() >= length:
            raise ValueError(f"the index {positions.max()} lies outside the shape {self.shape}")
        return positions.astype(np.intp)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self.data.dtype

    @property
    def T(self) -> SparseArray:
        """The transpose."""
        return SparseArray(self.data, self.col, self.row, self.shape[::-1])

    def tocoo(self) -> SparseArray:
        """The matrix itself: there is only one format."""
        return self

    tocsr = tocsc = tocoo

    def toarray(self) -> Tensor:
        """The dense matrix."""
        return self @ np.eye(self.shape[1], dtype=self.dtype)

    def __matmul__(self, other: Any) -> Any:
        if not is_sparse(type(other)):
            return sparse_matmul(self, other)
        right = coo_array(other)
        if self.shape[1] != right.shape[0]:
            raise ValueError(f"cannot multiply matrices of shapes {self.shape} and {right.shape}")
        # A term for each entry here and each entry in the row of `right` that its column names.
        order = np.argsort(right.row, kind="stable")
        first, last = (np.searchsorted(right.row[order], self.col, side) for side in _SIDES)
        i = np.repeat(np.arange(len(self.col)), last - first)
        j = order[np.arange(len(i)) + (last - np.cumsum(last - first))[i]]
        shape = self.shape[0], right.shape[1]
        return SparseArray(self.data[i] * right.data[j], self.row[i], right.col[j], shape)

    def __rmatmul__(self, other: Any) -> Any:
        if is_sparse(type(other)):
            return coo_array(other) @ self
        return sparse_matmul(self, other, from_the_right=True)

    def __add__(self, other: Sparse) -> SparseArray:
        if not is_sparse(type(other)) or other.shape != self.shape:
            raise TypeError(
                f"only a sparse matrix of shape {self.shape} can be added to this one. For a dense "
                "sum, use toarray()."
            )
        both = self, coo_array(other)
        rows, columns = zip(*((x.row, x.col) for x in both), strict=True)
        data = concatenate([x.data for x in both])
        return SparseArray(data, np.concatenate(rows), np.concatenate(columns), self.shape)

    def __mul__(self, factor: ArrayLike) -> SparseArray:
        return SparseArray(self.data * _number(factor), self.row, self.col, self.shape)

    def __truediv__(self, divisor: ArrayLike) -> SparseArray:
        return SparseArray(self.data / _number(divisor), self.row, self.col, self.shape)

    def __neg__(self) -> SparseArray:
        return self * -1

    def __sub__(self, other: Sparse) -> SparseArray:
        return -(-self + other)

    def __rsub__(self, other: Sparse) -> SparseArray:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"<SparseArray of shape {self.shape} with {self.data.size} {self.dtype} entries>"


_SIDES: Any = "left", "right"


def _number(x: ArrayLike) -> ArrayLike:
    if shape_of(x):
        raise TypeError("a sparse matrix is scaled by one number. For a matrix product, use @.")
    return x


def coo_array(arg1: Any, shape: Sequence[int] | None = None) -> SparseArray:
    """A sparse matrix from `(data, (row, col))`, or from one of SciPy's.

    Args:
        arg1: the entries with their places, or a sparse matrix.
        shape: the numbers of rows and columns. None is just enough for the entries.

    >>> w = Tensor([2.0, 3.0], requires_grad=True)
    >>> (coo_array((w, ([0, 1], [1, 0]))) @ np.array([1.0, 10.0])).sum().backward()
    >>> w.grad
    Tensor([10.,  1.])
    """
    if is_sparse(type(arg1)):
        coo = arg1.tocoo()
        return SparseArray(coo.data, coo.row, coo.col, shape or coo.shape)
    if not (isinstance(arg1, tuple) and len(arg1) == 2 and np.ndim(arg1[1]) == 2):
        raise TypeError("a sparse matrix is made of (data, (row, col)), or of one of SciPy's")
    data, (row, col) = arg1
    return SparseArray(data, row, col, shape or (int(np.max(row)) + 1, int(np.max(col)) + 1))


def _compressed(kind: str, arg1: Any, shape: Sequence[int] | None) -> SparseArray:
    if not (isinstance(arg1, tuple) and len(arg1) == 3):
        return coo_array(arg1, shape)
    data, indices, indptr = arg1
    pattern = getattr(scipy("sparse"), kind)(
        (np.ones(len(indices)), indices, indptr), shape
    ).tocoo()
    return SparseArray(data, pattern.row, pattern.col, pattern.shape)


def csr_array(arg1: Any, shape: Sequence[int] | None = None) -> SparseArray:
    """`coo_array`, which also takes compressed rows: `(data, indices, indptr)`.

    Args:
        arg1: the entries with their places, or a sparse matrix.
        shape: the numbers of rows and columns. None is just enough for the entries.
    """
    return _compressed("csr_array", arg1, shape)


def csc_array(arg1: Any, shape: Sequence[int] | None = None) -> SparseArray:
    """`coo_array`, which also takes compressed columns: `(data, indices, indptr)`.

    Args:
        arg1: the entries with their places, or a sparse matrix.
        shape: the numbers of rows and columns. None is just enough for the entries.
    """
    return _compressed("csc_array", arg1, shape)


def diags_array(
    diagonals: Any,
    offsets: int | Sequence[int] = 0,
    shape: Sequence[int] | None = None,
    format: str | None = None,
) -> SparseArray:
    """A sparse matrix from its diagonals.

    Args:
        diagonals: a vector for each offset, or a number for all its entries. With one offset that
            is not in a list, the vector itself.
        offsets: 0 is the main diagonal, and those above it count up.
        shape: the numbers of rows and columns. None is the square that fits the first diagonal.
        format: SciPy's storage format, which makes no difference here.
    """
    if np.ndim(offsets) == 0 and len(shape_of(diagonals)) < 2:
        diagonals = [diagonals]
    ks, vectors = [int(k) for k in np.atleast_1d(offsets)], [operand(x) for x in diagonals]
    if len(ks) != len(vectors):
        raise ValueError(f"there are {len(vectors)} diagonals for {len(ks)} offsets")
    m, n = shape or (vectors[0].size + abs(ks[0]),) * 2
    rows = [np.arange(max(0, -k), min(m, n - k)) for k in ks]
    for k, x, row in zip(ks, vectors, rows, strict=True):
        if x.ndim > 1 or (x.size != 1 and x.size < len(row)):
            raise ValueError(f"diagonal {k} needs {len(row)} entries, got shape {x.shape}")
    pairs = zip(vectors, rows, strict=True)
    data = concatenate([broadcast_to(x.ravel()[: len(row)], row.shape) for x, row in pairs])
    columns = [row + k for row, k in zip(rows, ks, strict=True)]
    return SparseArray(data, np.concatenate(rows), np.concatenate(columns), (m, n))


diags = diags_array
