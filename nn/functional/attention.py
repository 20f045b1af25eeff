"""Attention: each query takes a weighted mean of the values, by how well it fits their keys."""

# mypy: no-warn-return-any

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, extend, where
from nn.functional.common import cast_like, floats, folded, narrowed, probability, widened
from nn.functional.dense import dropout_mask, masked

__all__ = ["scaled_dot_product_attention"]

_LONG = 256  # queries, from which causal attention works on a quarter of them at a time


def as_mask(name: str, mask: ArrayLike) -> Tensor:
    """A mask of booleans or floats. Integers could be meant as either, so they are refused."""
    mask = extend.as_tensor(mask)
    if mask.dtype.kind not in "bf":
        raise TypeError(
            f"{name} must hold booleans, or floats to add to the scores, but has the dtype "
            f"{mask.dtype}. Compare it with 0, or use .astype(bool)."
        )
    return mask


def attention_weights(
    query: Tensor,
    key: Tensor,
    masks: Iterable[Tensor],
    is_causal: bool,
    scale: float | None = None,
    start: int = 0,
) -> Tensor:
    """softmax(Q Kᵀ · scale) over the keys that `masks` allow; 0 for a query that is left none.

    For causal attention, `start` is the position of the first query.
    """
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = (widened(query) * scale) @ widened(key).mT
    scores.label = "scores"
    allowed: Any = np.tri(query.shape[-2], key.shape[-2], start, bool) if is_causal else None
    lowest, bias = float(np.finfo(scores.dtype).min), None
    for mask in masks:
        lengths = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
        if mask.ndim > scores.ndim or any(n not in (1, m) for n, m in lengths):
            raise ValueError(
                f"the mask has shape {mask.shape}, which does not fit the scores, whose shape "
                f"(..., queries, keys) is {scores.shape}"
            )
        if mask.dtype.kind == "f":
            if mask.dtype.itemsize > scores.dtype.itemsize:  # its lowest float would become -inf
                mask = where(mask == -math.inf, mask, mask.clip(min=lowest))
            with np.errstate(over="ignore"):  # two lowest floats add up to -inf, which forbids
                bias = mask.astype(scores.dtype) + (0 if bias is None else bias)
            mask = bias != -math.inf
        allowed = mask if allowed is None else mask & allowed
    if bias is not None:
        # The best allowed score is moved to 0, or a bias of `lowest` would tie with forbidden keys.
        scores = where(allowed, scores + where(allowed, bias, 0.0), lowest)
        scores = scores - autograd.max(Tensor.detach(scores), -1, keepdims=True)
    if allowed is not None:
        # The lowest float weighs nothing, as -inf would, and `detect_anomaly` lets it pass.
        scores = where(allowed, scores, lowest)
    weights = scores.softmax(-1)
    weights.label = "weights"
    return narrowed(weights * allowed if isinstance(allowed, Tensor) else weights, query)


@folded
def scaled_dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention: softmax(Q Kᵀ / √features) V. A query that may attend to no key gives zeros.

    Args:
        query: Q, of shape (..., queries, features).
        key: K, of shape (..., keys, features).
        value: V, of shape (..., keys, outputs).
        attn_mask: it broadcasts to (..., queries, keys). True lets a pair attend, and floats are
            added to the scores.
        dropout_p: the share of the weights that is dropped, on every call.
        is_causal: whether query i sees only the keys up to i.
        scale: the factor of the scores. None is 1 / √features.
        enable_gqa: whether groups of query heads (axis -3) share the fewer heads of keys and
            values.

    Returns:
        A weighted mean of the values for each query, of shape (..., queries, outputs).

    >>> same = [[0.0], [0.0]]
    >>> scaled_dot_product_attention(same, same, [[2.0], [4.0]], is_causal=True).tolist()
    [[2.0], [3.0]]
    """
    q = extend.as_tensor(floats(query))
    k, v = cast_like(key, q), cast_like(value, q)
    shapes = f"the query has shape {q.shape}, the key {k.shape} and the value {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(
            "attention needs queries and keys with the same features (the last axis), and a "
            f"value for each key (the axis before it), but {shapes}"
        )
    if enable_gqa:
        if min(q.ndim, k.ndim, v.ndim) < 3 or any(q.shape[-3] % x.shape[-3] for x in (k, v)):
            raise ValueError(f"the heads of keys and values must divide the query's, but {shapes}")
        k, v = (autograd.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    extend.name_operands({"q": q, "k": k, "v": v})
    mask = None if attn_mask is None else as_mask("attn_mask", attn_mask)
    p, kept = probability("dropout_p", dropout_p), None
    if p:
        batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2])
        kept = dropout_mask((*batch, q.shape[-2], k.shape[-2]), p)
    return _attention(q, k, v, mask, kept, is_causal, scale, p)


@extend.on_kernels("attention", core=lambda *arguments: 2)
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    kept: Tensor | None,
    is_causal: bool,
    scale: float | None,
    p: float,
) -> Tensor:
    def attended(q: Tensor, k: Tensor, v: Tensor, kept: Tensor | None, start: int) -> Tensor:
        weights = attention_weights(q, k, [] if mask is None else [mask], is_causal, scale, start)
        return (weights if kept is None else masked(weights, kept, p)) @ v

    if not is_causal or mask is not None or (queries := q.shape[-2]) < _LONG:
        return attended(q, k, v, kept, 0)
    # A block of queries sees no key after its last, which spares 3/8 of the work.
    parts = []
    for start, stop in pairwise([*(16 * (i * queries // 64) for i in range(4)), queries]):
        rows, seen = slice(start, stop), slice(stop)
        stays = None if kept is None else kept[..., rows, seen]
        parts.append(attended(q[..., rows, :], k[..., seen, :], v[..., seen, :], stays, start))
    return autograd.concatenate(parts, -2)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(..., steps, heads · features) as (..., heads, steps, features)."""
    return x.reshape(*x.shape[:-1], heads, x.shape[-1] // heads).swapaxes(-2, -3)


def join_heads(x: Tensor) -> Tensor:
    """Undo `split_heads`."""
    *batch, heads, steps, features = x.shape
    return x.swapaxes(-2, -3).reshape(*batch, steps, heads * features)
