"""Sparse matrices whose entries have gradients, with the constructors of `scipy.sparse`.

For a constant matrix, SciPy's own will do: it multiplies with Tensors, and `spsolve` takes it.
"""

from autograd.scipy.sparse import linalg
from autograd.scipy.sparse.matrix import (
    SparseArray,
    coo_array,
    csc_array,
    csr_array,
    diags,
    diags_array,
)

__all__ = ["SparseArray", "coo_array", "csc_array", "csr_array", "diags", "diags_array", "linalg"]
