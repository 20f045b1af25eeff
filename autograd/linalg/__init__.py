"""Linear algebra, with the names and arguments of `np.linalg`, or else of `scipy.linalg`.

Leading axes are a batch.
"""

from autograd.linalg.factors import *
from autograd.linalg.factors import EighResult as EighResult  # pickles name this module
from autograd.linalg.factors import SlogdetResult as SlogdetResult
from autograd.linalg.factors import expm as expm
from autograd.linalg.norms import *
from autograd.linalg.systems import *
from autograd.linalg.systems import cho_factor as cho_factor
from autograd.linalg.systems import cho_solve as cho_solve
from autograd.linalg.systems import solve_triangular as solve_triangular

__all__ = "cholesky cond det eigh eigvalsh inv lstsq matrix_norm norm pinv qr slogdet solve svd svdvals vector_norm".split()  # noqa
