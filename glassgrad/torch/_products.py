"""PyTorch's products of vectors and matrices, beyond those of every Tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from autograd import linalg
from autograd.methods import torch_arithmetic as arithmetic
from autograd.ops import contractions, products
from autograd.ops.shape import Axes
from glassgrad.torch._arguments import delivered

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

__all__ = [
    "addmv", "cdist", "cholesky_solve", "dot", "einsum", "logdet", "matmul", "matrix_exp",
    "matrix_power", "mm", "outer", "svd", "tensordot",
]  # fmt: skip


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input @ other`."""
    return delivered(products.matmul(input, other), out)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    return delivered(arithmetic.mm(input, mat2), out)


def _require_vectors(name: str, *tensors: Tensor) -> None:
    if any(x.ndim != 1 for x in tensors):
        shapes = " and ".join(str(tuple(x.shape)) for x in tensors)
        raise RuntimeError(f"{name} takes two vectors, got the shapes {shapes}")


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The dot product of two vectors."""
    _require_vectors("dot", input, tensor)
    return products.matmul(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each entry of one vector with each of another."""
    _require_vectors("outer", input, vec2)
    return cast("Tensor", contractions.outer(input, vec2))


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""
    return beta * input + alpha * arithmetic.mv(mat, vec)


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Axes] = 2) -> Tensor:
    """Sums of products over the last `dims` axes of `a` and the first of `b`, or listed axes."""
    return cast("Tensor", contractions.tensordot(a, b, dims))


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Sums of products in Einstein's notation. The operands may also come in one list."""
    listed = len(operands) == 1 and isinstance(operands[0], list | tuple)
    return cast("Tensor", contractions.einsum(equation, *(operands[0] if listed else operands)))


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`, in the `p`-norm."""
    return cast(
        "Tensor", linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], axis=-1, ord=p)
    )


def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a square matrix, or of its inverse if `n` is negative."""
    return cast("Tensor", np.linalg.matrix_power(input, n).copy())


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of a square matrix."""
    return cast("Tensor", linalg.expm(input))


def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant: NaN where that is negative."""
    sign, size = linalg.slogdet(input)
    return cast("Tensor", size + sign.log())


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The `X` with `A @ X == input`, where `input2` is the Cholesky factor of `A`."""
    return cast("Tensor", linalg.cho_solve((input2, not upper), input, check_finite=False))


class SVD(NamedTuple):
    """What `torch.svd` gives."""

    U: Tensor
    S: Tensor
    V: Tensor


def svd(input: Tensor, some: bool = True) -> SVD:
    """The older form of `linalg.svd`, which gives `V` and not its transpose."""
    u, s, vh = cast(SVD, linalg.svd(input, full_matrices=not some))
    return SVD(u, s, vh.mT)
