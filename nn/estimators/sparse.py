"""SciPy's sparse matrices as X. Only a batch at a time is made dense, and only if that is cheap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, extend, zeros
from nn.layers import Linear, Sequential
from nn.module import Module

FEW_ENTRIES = 1 << 22  # a matrix up to this size is faster dense, however many zeros it has


class SparseRows:
    """A CSR matrix of floats, which can be counted and indexed as the rows of an array can."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: NDArray[np.generic] | slice) -> "SparseRows":
        return SparseRows(self.matrix[rows])

    def is_better_dense(self, outputs: int = 1) -> bool:
        """Whether the dense rows are about as small as a term for each stored entry and output."""
        return bool(len(self) * self.shape[1] <= max(FEW_ENTRIES, 4 * self.matrix.nnz * outputs))

    def through(self, module: Module) -> Tensor:
        """`module(X)`, for a Linear layer or an MLP."""
        first, *others = module if isinstance(module, Sequential) else [module]
        assert isinstance(first, Linear)
        if self.is_better_dense(first.out_features):
            z = first(extend.constant(self.matrix.toarray(), "X"))
        else:  # each stored x adds x · (its column of weights) to the scores of its row
            X, dtype = self.matrix.tocoo(), first.weight.dtype
            terms = first.weight.T[X.col] * X.data[:, None].astype(dtype)
            z = zeros(len(self), first.out_features, dtype=dtype).at[X.row].add(terms)
            z = z if first.bias is None else z + first.bias
        for layer in others:
            z = layer(z)
        return extend.as_tensor(z)


def forward(module: Module, X: NDArray[np.floating] | SparseRows) -> Tensor:
    """`module(X)`, for dense or sparse rows."""
    z: Tensor = X.through(module) if isinstance(X, SparseRows) else module(extend.constant(X, "X"))
    return z


class ByRowNumber(Module):
    """`module` on rows of `X`, whose numbers are its input. `nn.fit` batches those."""

    def __init__(self, module: Module, X: SparseRows) -> None:
        self.module, self.X, self.training = module, X, module.training

    def forward(self, numbers: Tensor) -> Tensor:
        return self.X[np.asarray(numbers)].through(self.module)
