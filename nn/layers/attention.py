"""Attention with several heads."""

# mypy: no-warn-return-any

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, concatenate, pad, split, zeros_like
from nn import functional as F
from nn import init
from nn.functional.attention import as_mask, attention_weights, join_heads, split_heads
from nn.functional.common import cast_like, positive, probability, shape_error
from nn.layers.dense import Linear
from nn.module import Module

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    """`num_heads` attentions side by side, each on its own share of `embed_dim` features.

    Call it as `layer(query, key, value)`, which gives the outputs and the attention weights.

    Args:
        embed_dim: the features of each step.
        num_heads: the number of heads, which share the features equally.
        dropout: the share of the attention weights that is dropped in training.
        bias: whether the projections have biases.
        add_bias_kv: whether a learned key and value are appended.
        add_zero_attn: whether a key and a value of zeros are appended.
        kdim: the features of the keys. None is `embed_dim`.
        vdim: the features of the values. None is `embed_dim`.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features).
        dtype: the parameters' type of float. None is float32.

    >>> x = np.zeros((5, 20, 8))
    >>> out, weights = MultiheadAttention(8, 2, batch_first=True)(x, x, x)
    >>> out.shape, weights.shape
    ((5, 20, 8), (5, 20, 20))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.embed_dim = n = positive("embed_dim", embed_dim)
        self.num_heads = positive("num_heads", num_heads)
        if n % num_heads:
            raise ValueError(f"{num_heads} heads cannot share {n} features equally")
        self.head_dim = n // num_heads
        self.kdim = n if kdim is None else positive("kdim", kdim)
        self.vdim = n if vdim is None else positive("vdim", vdim)
        self.dropout = probability("dropout", dropout)
        self.add_zero_attn, self.batch_first = add_zero_attn, batch_first
        joint = self.kdim == self.vdim == n
        self.in_proj_weight = (
            self._new_parameter("in_proj_weight", (3 * n, n), dtype) if joint else None
        )
        self.q_proj_weight = None if joint else self._new_parameter("q_proj_weight", (n, n), dtype)
        self.k_proj_weight = (
            None if joint else self._new_parameter("k_proj_weight", (n, self.kdim), dtype)
        )
        self.v_proj_weight = (
            None if joint else self._new_parameter("v_proj_weight", (n, self.vdim), dtype)
        )
        self.in_proj_bias = self._new_parameter("in_proj_bias", (3 * n,), dtype) if bias else None
        self.bias_k = self._new_parameter("bias_k", (1, 1, n), dtype) if add_bias_kv else None
        self.bias_v = self._new_parameter("bias_v", (1, 1, n), dtype) if add_bias_kv else None
        self.out_proj = self._class_for(Linear)(n, n, bias, dtype=dtype)
        self.reset_parameters()
        self.to(device=device)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        self.out_proj.reset_parameters()
        self._reset_projections()

    def _reset_projections(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("proj_weight"):
                init.xavier_uniform_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)
            elif name in ("bias_k", "bias_v"):
                init.xavier_normal_(parameter)

    def forward(
        self,
        query: ArrayLike,
        key: ArrayLike,
        value: ArrayLike,
        key_padding_mask: ArrayLike | None = None,
        need_weights: bool = True,
        attn_mask: ArrayLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Let each query take a weighted mean of the values, by how well it matches their keys.

        Args:
            query: of shape (queries, batch, features) unless `batch_first`; or with no batch axis.
            key: likewise, with a step for each key.
            value: likewise, with a step for each key.
            key_padding_mask: of shape (batch, keys). True forbids, and floats are added to the
                scores.
            need_weights: whether to return the attention weights, or None in their place.
            attn_mask: of shape (queries, keys) or (batch · heads, queries, keys). True forbids, and
                floats are added to the scores.
            average_attn_weights: whether the weights are the mean of the heads', or have an axis of
                heads.
            is_causal: whether query i sees only the keys up to i.

        Returns:
            The outputs, shaped like `query`, and the weights, of shape (batch, queries, keys).
        """
        inputs = [cast_like(x, self.out_proj.weight) for x in (query, key, value)]
        self._check(*inputs)
        swapped = inputs[0].ndim == 3 and not self.batch_first
        q, k, v = (
            x.swapaxes(0, 1) if swapped else x
            for x in self._projected(inputs, query is key is value)
        )
        masks = self._masks(key_padding_mask, attn_mask, q.shape[:-2], q.shape[-2], k.shape[-2])
        if self.bias_k is not None or self.add_zero_attn:
            if is_causal:  # the appended keys are open to all
                masks.append(as_mask("attn_mask", np.tri(q.shape[-2], k.shape[-2], dtype=bool)))
            k, v, is_causal = self._appended(k, self.bias_k), self._appended(v, self.bias_v), False
            masks = [_opened(mask, k.shape[-2]) for mask in masks]

        q, k, v = (split_heads(x, self.num_heads) for x in (q, k, v))
        weights = attention_weights(q, k, masks, is_causal)
        weights = self._requested_weights(weights) if need_weights and masks else weights
        weights = F.dropout(weights, self.dropout, self.training)
        out = self.out_proj(join_heads(weights @ v))
        out = out.swapaxes(0, 1) if swapped else out
        if not need_weights:
            return out, None
        return out, weights.mean(-3) if average_attn_weights else weights

    def _requested_weights(self, weights: Tensor) -> Tensor:
        """The masked weights, where they are asked for. `glassgrad.torch` overrides this."""
        return weights

    def _check(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        name = f"MultiheadAttention({self.embed_dim}, {self.num_heads})"
        axes = "batch, steps" if self.batch_first else "steps, batch"
        for x, features in [(query, self.embed_dim), (key, self.kdim), (value, self.vdim)]:
            if x.ndim not in (2, 3) or x.ndim != query.ndim or x.shape[-1] != features:
                raise shape_error(name, f"({axes}, {features})", x)
        batch = 0 if self.batch_first else 1
        one_batch = query.ndim == 2 or query.shape[batch] == key.shape[batch]
        if not one_batch or key.shape[:-1] != value.shape[:-1]:
            raise ValueError(
                f"{name} expects inputs of shape ({axes}, features) with one batch size, and a "
                f"value for each key, but got {query.shape}, {key.shape} and {value.shape}"
            )

    def _projected(self, inputs: list[Tensor], all_same: bool) -> list[Tensor]:
        weight, bias = self.in_proj_weight, self.in_proj_bias
        if weight is not None and all_same:  # one large product is quicker than three
            return split(F.linear(inputs[0], weight, bias), 3, -1)
        apart = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights: Sequence[Any] = apart if weight is None else split(weight, 3)
        return [*map(F.linear, inputs, weights, [None] * 3 if bias is None else split(bias, 3))]

    def _masks(
        self,
        padding: ArrayLike | None,
        pairs: ArrayLike | None,
        batch: tuple[int, ...],
        queries: int,
        keys: int,
    ) -> list[Tensor]:
        """The masks with True for what is allowed, to fit (batch, heads, queries, keys)."""
        masks = []
        if padding is not None:
            padding = _shaped("key_padding_mask", padding, (*batch, keys))
            masks.append(padding.reshape(*batch, 1, 1, keys))
        if pairs is not None:
            each = (self.num_heads * (batch[0] if batch else 1), queries, keys)
            pairs = _shaped("attn_mask", pairs, (queries, keys), each)
            masks.append(pairs if pairs.ndim == 2 else pairs.reshape(*batch, -1, queries, keys))
        return [~mask if mask.dtype.kind == "b" else mask for mask in masks]

    def _appended(self, x: Tensor, learned: Tensor | None) -> Tensor:
        zero = zeros_like(x[..., :1, :])
        rows = [] if learned is None else [zero + learned[0]]
        return concatenate([x, *rows, *[zero] * self.add_zero_attn], -2)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"{self.embed_dim}, num_heads={self.num_heads}, batch_first={self.batch_first}"


def _shaped(name: str, mask: ArrayLike, *shapes: tuple[int, ...]) -> Tensor:
    mask = as_mask(name, mask)
    if mask.shape not in shapes:
        raise ValueError(
            f"{name} must have the shape {' or '.join(map(str, shapes))}, but has {mask.shape}. "
            "If the batch and the steps are mixed up, see `batch_first`."
        )
    return mask


def _opened(mask: Tensor, keys: int) -> Tensor:
    """`mask`, extended to `keys` keys, of which the new ones are allowed."""
    widths = [*[(0, 0)] * (mask.ndim - 1), (0, keys - mask.shape[-1])]
    return pad(mask, widths, constant_values=mask.dtype.kind == "b")
