"""Attention and the transformer."""

# mypy: disable-error-code="misc, override"

from collections.abc import Callable

from numpy.typing import DTypeLike

import autograd
import nn
from autograd import Tensor
from glassgrad.torch._dtypes import as_numpy
from glassgrad.torch._tensor import as_torch
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import Module
from nn.layers.activations import Activation

__all__ = [
    "MultiheadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer",
    "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip


class MultiheadAttention(nn.MultiheadAttention, Module):
    """`nn.MultiheadAttention`."""

    reset_parameters = _reset_parameters = nn.MultiheadAttention._reset_projections

    def _requested_weights(self, weights: Tensor) -> Tensor:
        """With `need_weights`, PyTorch gives NaN for a query that may attend to no key."""
        has_keys = weights.detach().sum(-1, keepdims=True) > 0
        return autograd.where(has_keys, weights, float("nan"))


class _Layer(Module):
    @staticmethod
    def _make_activation(activation: Activation) -> Callable[..., Tensor]:
        """A function for a name, where `nn` has a module."""
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(f"activation should be relu/gelu, not {activation}")
        return getattr(F, activation) if isinstance(activation, str) else activation


class TransformerEncoderLayer(_Layer, nn.TransformerEncoderLayer):
    """`nn.TransformerEncoderLayer`."""


class TransformerDecoderLayer(_Layer, nn.TransformerDecoderLayer):
    """`nn.TransformerDecoderLayer`."""


class TransformerEncoder(nn.TransformerEncoder, Module):
    """`nn.TransformerEncoder`.

    In inference, PyTorch leaves the padding of a batch out where it can, and gives zeros for those
    steps before the last norm. So does this class, under the same conditions.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor = enable_nested_tensor

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        """`src` through all layers, each of which gets the masks and `is_causal`."""
        x, padding = src, src_key_padding_mask
        for layer in self.layers:
            x = layer(x, src_mask=mask, is_causal=bool(is_causal), src_key_padding_mask=padding)
        if padding is not None and mask is None and self._skips_padding(x):
            is_padding = padding != 0
            is_at_the_end = (is_padding[:, 1:] >= is_padding[:, :-1]).all()
            x = autograd.where((is_padding & is_at_the_end)[..., None], 0.0, x)
        return x if self.norm is None else self.norm(x)

    def _skips_padding(self, x: Tensor) -> bool:
        layer = self.layers[0]
        if not (self.enable_nested_tensor and isinstance(layer, TransformerEncoderLayer)):
            return False
        attention, activation = layer.self_attn, layer.activation
        return (
            not (layer.training or layer.norm_first or x.requires_grad or attention.num_heads % 2)
            and (activation in (F.relu, F.gelu) or isinstance(activation, nn.ReLU | nn.GELU))
            and (x.ndim == 3 and attention.batch_first and attention.in_proj_bias is not None)
        )


class TransformerDecoder(nn.TransformerDecoder, Module):
    """`nn.TransformerDecoder`."""


class Transformer(nn.Transformer, Module):
    """`nn.Transformer`."""

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: str | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        """The causal mask for `sz` steps: -inf above the diagonal, and else 0."""
        return as_torch(nn.Transformer.generate_square_subsequent_mask(sz, device, as_numpy(dtype)))
