"""How alike two vectors are, and the losses that pull embeddings together or push them apart."""

# mypy: no-warn-return-any

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, linalg, minimum, where
from nn.functional.common import cast_like, floats, folded, narrowed, untracked, widened
from nn.functional.losses import paired, reduced, signed

__all__ = [
    "cosine_embedding_loss", "cosine_similarity", "margin_ranking_loss", "normalize",
    "pairwise_distance", "triplet_margin_loss",
]  # fmt: skip


@folded
def normalize(input: ArrayLike, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """`input` divided by its `p`-norm along `dim`, or by `eps` where that is larger.

    >>> normalize([[3.0, 4.0]]).tolist()
    [[0.6, 0.8]]
    """
    x = floats(input)
    wide = widened(x)
    return narrowed(
        wide / linalg.norm(wide, untracked("p", p), dim, keepdims=True).clip(min=eps), x
    )


@folded
def cosine_similarity(x1: ArrayLike, x2: ArrayLike, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between `x1` and `x2` along `dim`. No length is below `eps`."""
    a = floats(x1)
    b = cast_like(x2, a)
    shape = np.broadcast_shapes(a.shape, b.shape)
    a, b = (normalize(x.broadcast_to(shape), 2, dim, eps) for x in (a, b))
    return (a * b).sum(dim)


@folded
def pairwise_distance(
    x1: ArrayLike, x2: ArrayLike, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1` - `x2` + `eps` along the last axis, which stays if `keepdim`."""
    a = floats(x1)
    return linalg.norm(a - cast_like(x2, a) + eps, untracked("p", p), -1, keepdim)


@folded
def margin_ranking_loss(
    input1: ArrayLike,
    input2: ArrayLike,
    target: ArrayLike,
    margin: float = 0.0,
    *,
    reduction: str = "mean",
) -> Tensor:
    """max(0, `margin` - t · (`input1` - `input2`)), reduced by `reduction`.

    The `target` t is 1 where the first should be the larger, and -1 where the second.
    """
    a, b = paired(input1, input2)
    lead, t = signed(a - b, target)
    return reduced((margin - t * lead).clip(min=0), reduction)


@folded
def cosine_embedding_loss(
    input1: ArrayLike,
    input2: ArrayLike,
    target: ArrayLike,
    margin: float = 0.0,
    *,
    reduction: str = "mean",
) -> Tensor:
    """1 - cos where `target` is 1, and max(0, cos - `margin`) where -1, reduced by `reduction`.

    cos is the cosine similarity of a row of `input1` and that of `input2`.
    """
    cosine, t = signed(cosine_similarity(input1, input2, -1), target)
    return reduced(where(t > 0, 1 - cosine, (cosine - margin).clip(min=0)), reduction)


@folded
def triplet_margin_loss(
    anchor: ArrayLike,
    positive: ArrayLike,
    negative: ArrayLike,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """max(0, `margin` + d(`anchor`, `positive`) - d(`anchor`, `negative`)), reduced by `reduction`.

    d is `pairwise_distance` with `p` and `eps`. With `swap`, the negative's distance is that to
    the nearer of the other two.
    """
    near, far = (pairwise_distance(anchor, x, p, eps) for x in (positive, negative))
    if swap:
        far = minimum(far, pairwise_distance(cast_like(positive, far), negative, p, eps))
    return reduced((margin + near - far).clip(min=0), reduction)
