"""PyTorch functions that are recorded step by step, so that their attention maps can be seen."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import FunctionType

import torch
import torch.nn.functional as F

Label = Callable[[torch.Tensor, str], None]


def attention(
    label: Label,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """`scaled_dot_product_attention` as a formula: PyTorch's kernel never stores the weights."""
    if is_causal and attn_mask is not None:
        raise RuntimeError("scaled_dot_product_attention takes attn_mask or is_causal, not both")
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    for tensor, name in ((query, "q"), (key, "k"), (value, "v")):
        label(tensor, name)
    scores = query @ key.transpose(-2, -1) * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=query.device).tril()
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attn_mask, -math.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    label(scores, "scores")
    blind = scores.isneginf().all(-1, keepdim=True)  # PyTorch gives such a query zeros, not NaN
    if blind.any():
        weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    else:
        weights = scores.softmax(-1)
    label(weights, "weights")
    return (F.dropout(weights, dropout_p) if dropout_p else weights).to(value.dtype) @ value


def multi_head_attention(label: Label, *args: object, **kwargs: object) -> object:
    """PyTorch's own Python code, without the first line that hands the whole call to a mode."""
    original = F.multi_head_attention_forward
    namespace = original.__globals__ | {"has_torch_function": lambda tensors: False}
    body = FunctionType(original.__code__, namespace, None, original.__defaults__)
    return body(*args, **kwargs)


# For each function: its formula, and the name of the box around the steps, if they get one.
FORMULAS: dict[object, tuple[Callable[..., object], str | None]] = {
    F.scaled_dot_product_attention: (attention, "attention"),
    F.multi_head_attention_forward: (multi_head_attention, None),
}
