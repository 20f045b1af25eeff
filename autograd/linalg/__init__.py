"""Linear algebra, with the names and arguments of `np.linalg`. Leading axes are a batch."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.modes import no_grad
from autograd.ops import matrices, reduce
from autograd.ops.elementwise import absolute, gate, nonzero, power, where
from autograd.ops.matrices import flipped
from autograd.ops.op import shape_of
from autograd.ops.reduce import axes_of, kept
from autograd.ops.shape import Axes, astype, moveaxis, operand
from autograd.ops.statistics import length

__all__ = ["cholesky", "det", "eigh", "eigvalsh", "inv", "norm", "slogdet", "solve", "svdvals"]


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


def solve(a: Any, b: Any) -> Any:
    """The `x` for which `a @ x` is `b`, a vector or a matrix."""
    a, b = operand(a), operand(b)
    return matrices.solved(a, b[:, None])[..., 0] if b.ndim == 1 else matrices.solved(a, b)


def inv(a: Any) -> Any:
    """The inverse of a matrix."""
    return matrices.inverse(operand(a))


def det(a: Any) -> Any:
    """The determinant. Its derivatives are right at singular matrices too."""
    return matrices.determinant(operand(a))


def slogdet(a: Any) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size."""
    a = operand(a)
    return SlogdetResult(matrices.determinant_sign(a), matrices.log_determinant(a))


def cholesky(a: Any, *, upper: bool = False) -> Any:
    """The lower triangular `L` with `L @ L.T == a`.

    `a` stands for a symmetric matrix, so its gradient is symmetric, as in PyTorch and JAX.
    """
    a = operand(a)
    return flipped(matrices.triangular_root(flipped(a))) if upper else matrices.triangular_root(a)


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """The eigenvalues of a symmetric matrix, smallest first. The gradient is symmetric."""
    return matrices.eigenvalues(operand(a), UPLO=UPLO)


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """`eigvalsh`, and the eigenvectors as columns. Those of equal eigenvalues have no gradient."""
    return EighResult(eigvalsh(a, UPLO), matrices.eigenvectors(operand(a), UPLO=UPLO))


def svdvals(a: Any) -> Any:
    """The singular values, largest first."""
    return matrices.singular_values(operand(a))


def norm(x: Any, ord: Any = None, axis: Axes | None = None, keepdims: bool = False) -> Any:
    """A vector or matrix norm; by default, the root of the sum of squares. At 0 the gradient is 0.

    >>> from autograd import Tensor
    >>> norm(Tensor([3.0, 4.0]))
    Tensor(5.)
    """
    x = operand(x)
    x, axes = x if x.dtype.kind == "f" else astype(x, np.float64), axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return length(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(absolute(x), ord, axes[0])
    elif len(axes) == 2 and ord in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        pair = axes if axis is None else normalize_axis_tuple(axis, x.ndim)
        result = _matrix_norm(moveaxis(x, pair, (-2, -1)), ord)
    else:
        raise ValueError(f"there is no norm of order {ord!r} over axes {axes} of {shape_of(x)}")
    return kept(result, x, axes) if keepdims else result


def _vector_norm(sizes: Any, order: float, axis: int) -> Any:
    if abs(order) == math.inf:
        return reduce.max(sizes, axis) if order > 0 else reduce.min(sizes, axis)
    if order in (0, 1):
        return reduce.sum(sizes if order else sizes != 0, axis, sizes.dtype)
    if not sizes.size:
        return power(reduce.sum(sizes, axis), 1 / order)
    # In units of the entry that weighs most, the powers can neither overflow nor all vanish. The
    # result is the same in any unit, so the unit needs no gradient.
    with no_grad():
        unit = _vector_norm(sizes, math.copysign(math.inf, order), axis)
        unit = where((unit > 0) & (unit < math.inf), unit, 1.0)
    sizes = sizes / kept(unit, sizes, (axis,))
    # Zeros stay out of the powers, whose slope may be infinite there.
    powers = power(sizes, order) if order >= 1 else gate(power(nonzero(sizes), order), sizes != 0)
    total = reduce.sum(powers, axis)
    positive = total != 0 if order > 0 else reduce.all(sizes != 0, axis)
    return unit * gate(power(nonzero(total), 1 / order), positive)


def _matrix_norm(x: Any, order: Any) -> Any:
    if order == "nuc":
        return reduce.sum(svdvals(x), -1)
    sizes = (
        svdvals(x) if abs(order) == 2 else reduce.sum(absolute(x), -2 if abs(order) == 1 else -1)
    )
    return reduce.max(sizes, -1) if order > 0 else reduce.min(sizes, -1)
