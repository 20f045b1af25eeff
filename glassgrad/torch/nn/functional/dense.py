"""Dense products, look-ups, dropout and norms, where PyTorch has more than `nn`."""

# mypy: no-warn-return-any

import numpy as np

import autograd
from autograd import Tensor, where
from glassgrad.torch._adapters import refuse_options
from nn import functional as F
from nn.functional.common import folded, shape_error, written

__all__ = [
    "bilinear", "dropout1d", "dropout2d", "dropout3d", "embedding", "embedding_bag", "linear",
    "local_response_norm",
]  # fmt: skip


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias. The weight may also be a vector."""
    if weight.ndim == 1:
        return input @ weight if bias is None else input @ weight + bias
    return F.linear(input, weight, bias)


@folded
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input1 @ W @ input2 + bias, for each matrix W of `weight`."""
    out = ((input1[..., None, None, :] @ weight)[..., 0, :] * input2[..., None, :]).sum(-1)
    return out if bias is None else out + bias


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the indices `input`.

    Rows that are longer than `max_norm` are first scaled down in place. A gradient is dense, with
    the same values, whatever `sparse` says.
    """
    refuse_options("embedding", scale_grad_by_freq=scale_grad_by_freq)
    if max_norm is not None:
        with autograd.no_grad():
            rows = F.embedding(input, weight)
            norms = autograd.linalg.norm(rows, norm_type, -1, keepdims=True)
            weight[input] = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return F.embedding(input, weight, padding_idx)


@folded
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum or mean of each bag's rows. A bag is a row of `input`, or starts at an offset."""
    refuse_options("embedding_bag", **{f"mode={mode!r}": mode not in ("sum", "mean")})
    if input.ndim != (2 if offsets is None else 1):
        raise shape_error("embedding_bag", "(bags, length), or (indices,) with offsets", input)
    indices = input.reshape(-1)
    places = np.arange(len(indices))
    if offsets is None:
        count, bags = len(input), places // input.shape[1]
    else:
        count = len(offsets) - bool(include_last_offset)
        bags = np.searchsorted(Tensor.numpy(offsets), places, "right") - 1
    rows = embedding(indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    padding = -1 if padding_idx is None else range(len(weight))[padding_idx]
    counted = (indices != padding).astype(rows.dtype)[:, None]
    factors = counted if per_sample_weights is None else counted * per_sample_weights.reshape(-1, 1)

    def by_bag(x: Tensor) -> Tensor:  # the extra row is for what lies behind the last offset
        return x.new_zeros((count + 1, x.shape[1])).at[bags].add(x)[:count]

    sums = by_bag(rows * factors)
    return sums if mode == "sum" else sums / by_bag(counted).clip(min=1)


def _drop_channels(rank: int, x: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    if x.ndim not in (rank + 1, rank + 2):
        raise shape_error(f"dropout{rank}d", f"(batch, channels) and {rank} more axes", x)
    if not training:
        return x
    return written(x, x * F.dropout(x.new_ones((*x.shape[:-rank], *[1] * rank)), p), inplace)


@folded
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of sequences."""
    return _drop_channels(1, input, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of images. On rows of features it is plain `dropout`."""
    return (F.dropout if input.ndim == 2 else F.dropout2d)(input, p, training, inplace)


@folded
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of volumes."""
    return _drop_channels(3, input, p, training, inplace)


@folded
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """x / (k + alpha · the mean of x² over `size` neighbouring channels) ** beta."""
    squares = F.pad(input.square().moveaxis(1, -1), (size // 2, (size - 1) // 2))
    return input / (k + alpha * squares.unfold(-1, size, 1).mean(-1).moveaxis(-1, 1)) ** beta
