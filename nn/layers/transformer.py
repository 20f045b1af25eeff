"""The transformer (Vaswani and others, 2017), with PyTorch's arguments and state keys."""

# mypy: no-warn-return-any

import copy
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, extend
from nn import init
from nn.functional.common import cast_like, positive
from nn.layers.activations import Activation, make_activation
from nn.layers.attention import MultiheadAttention
from nn.layers.containers import ModuleList
from nn.layers.dense import Dropout, Linear
from nn.layers.normalization import LayerNorm
from nn.module import Module

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip


class _Layer(Module):
    """Attentions and then a small MLP, each with a skip around it, a norm and dropout.

    Args:
        d_model: the features of each step.
        nhead: the number of heads, which share the features equally.
        dim_feedforward: the hidden units of the MLP.
        dropout: the share that is dropped in training, in and after each part.
        activation: that of the MLP: a name, a module or a function.
        layer_norm_eps: the `eps` of the layer norms.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features).
        norm_first: whether each layer norm comes before its part, and not after the skip.
        bias: whether the linear layers and the norms have biases.
        dtype: the parameters' type of float. None is float32.
    """

    _attentions: ClassVar[tuple[str, ...]]
    _make_activation = staticmethod(make_activation)
    self_attn: MultiheadAttention

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        linear, drop = self._class_for(Linear), self._class_for(Dropout)
        norm = self._class_for(LayerNorm)
        for name in self._attentions:
            attention = self._class_for(MultiheadAttention)(
                d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype
            )
            self.add_module(name, attention)
        self.linear1 = linear(d_model, dim_feedforward, bias, dtype=dtype)
        self.dropout = drop(dropout)
        self.linear2 = linear(dim_feedforward, d_model, bias, dtype=dtype)
        self.norm_first = norm_first
        parts = range(1, len(self._attentions) + 2)
        for i in parts:
            self.add_module(f"norm{i}", norm(d_model, layer_norm_eps, bias=bias, dtype=dtype))
        for i in parts:
            self.add_module(f"dropout{i}", drop(dropout))
        self.activation = self._make_activation(activation)
        self.to(device=device)

    def _with_skip(self, i: int, part: Callable[[Tensor], Tensor], x: ArrayLike) -> Tensor:
        norm, dropout = getattr(self, f"norm{i}"), getattr(self, f"dropout{i}")
        x = cast_like(x, self.linear1.weight)
        return x + dropout(part(norm(x))) if self.norm_first else norm(x + dropout(part(x)))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attending(
    attention: MultiheadAttention,
    memory: ArrayLike | None,
    mask: ArrayLike | None,
    padding: ArrayLike | None,
    is_causal: bool | None,
) -> Callable[[Tensor], Tensor]:
    """The function by which a sequence attends to `memory`, or to itself if that is None."""

    def attend(x: ArrayLike) -> Tensor:
        source = x if memory is None else memory
        masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": bool(is_causal)}
        return attention(x, source, source, need_weights=False, **masks)[0]

    return attend


class TransformerEncoderLayer(_Layer):
    """Self-attention with `nhead` heads on `d_model` features, then an MLP on each step.

    Each of the two parts has a skip around it, and a layer norm.

    Args:
        d_model: the features of each step.
        nhead: the number of heads, which share the features equally.
        dim_feedforward: the hidden units of the MLP.
        dropout: the share that is dropped in training, in and after each part.
        activation: that of the MLP: a name, a module or a function.
        layer_norm_eps: the `eps` of the layer norms.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features).
        norm_first: whether each layer norm comes before its part, and not after the skip.
        bias: whether the linear layers and the norms have biases.
        dtype: the parameters' type of float. None is float32.

    >>> TransformerEncoderLayer(8, 2, 32, batch_first=True)(np.zeros((5, 20, 8))).shape
    (5, 20, 8)
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: ArrayLike,
        src_mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        is_causal: bool | None = False,
    ) -> Tensor:
        """`src`, transformed. The masks and `is_causal` are those of `MultiheadAttention`.

        Args:
            src: the sequences to encode.
            src_mask: which step may not see which, of shape (steps, steps). True forbids, and
                floats are added to the scores.
            src_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            is_causal: whether step i sees only the steps up to i.
        """
        attend = _attending(self.self_attn, None, src_mask, src_key_padding_mask, is_causal)
        return self._with_skip(2, self._feed_forward, self._with_skip(1, attend, src))


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to an encoder's output, then an MLP on each step.

    Args:
        d_model: the features of each step.
        nhead: the number of heads, which share the features equally.
        dim_feedforward: the hidden units of the MLP.
        dropout: the share that is dropped in training, in and after each part.
        activation: that of the MLP: a name, a module or a function.
        layer_norm_eps: the `eps` of the layer norms.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features).
        norm_first: whether each layer norm comes before its part, and not after the skip.
        bias: whether the linear layers and the norms have biases.
        dtype: the parameters' type of float. None is float32.
    """

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention

    def forward(
        self,
        tgt: ArrayLike,
        memory: ArrayLike,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        tgt_is_causal: bool | None = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """`tgt`, transformed in the light of `memory`. Each has `MultiheadAttention`'s masks.

        Args:
            tgt: the sequences that the decoder reads.
            memory: the encoder's output.
            tgt_mask: which step may not see which, of shape (steps, steps). True forbids, and
                floats are added to the scores.
            memory_mask: likewise, of shape (steps of `tgt`, steps of the encoder).
            tgt_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            memory_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            tgt_is_causal: whether step i sees only the steps up to i.
            memory_is_causal: whether step i sees only the encoder's steps up to i.
        """
        own = _attending(self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        other = _attending(
            self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._with_skip(2, other, self._with_skip(1, own, tgt))
        return self._with_skip(3, self._feed_forward, x)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        self.num_layers = positive("num_layers", num_layers)
        self.layers = self._class_for(ModuleList)(copy.deepcopy(layer) for _ in range(num_layers))
        self.norm = norm

    def _through(self, x: ArrayLike, *arguments: object, **options: object) -> Tensor:
        for layer in self.layers:
            x = layer(x, *arguments, **options)
        return extend.as_tensor(x) if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` copies of `encoder_layer`, which start with equal weights, then any `norm`.

    Args:
        encoder_layer: the layer to copy.
        num_layers: the number of copies.
        norm: a module to apply after the last layer, such as a `LayerNorm`.
        enable_nested_tensor: taken for PyTorch's sake. It changes nothing.
        mask_check: taken for PyTorch's sake. It changes nothing.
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

    def forward(
        self,
        src: ArrayLike,
        mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        """`src` through all layers, each of which gets the masks and `is_causal`.

        Args:
            src: the sequences to encode.
            mask: which step may not see which, of shape (steps, steps). True forbids, and floats
                are added to the scores.
            src_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            is_causal: whether step i sees only the steps up to i.
        """
        masks = {"src_mask": mask, "src_key_padding_mask": src_key_padding_mask}
        return self._through(src, **masks, is_causal=bool(is_causal))


class TransformerDecoder(_Stack):
    """`num_layers` copies of `decoder_layer`, which start with equal weights, then any `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: ArrayLike,
        memory: ArrayLike,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """`tgt` through all layers, each of which gets the other arguments.

        Args:
            tgt: the sequences that the decoder reads.
            memory: the encoder's output.
            tgt_mask: which step may not see which, of shape (steps, steps). True forbids, and
                floats are added to the scores.
            memory_mask: likewise, of shape (steps of `tgt`, steps of the encoder).
            tgt_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            memory_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            tgt_is_causal: whether step i sees only the steps up to i.
            memory_is_causal: whether step i sees only the encoder's steps up to i.
        """
        return self._through(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder of `num_encoder_layers` and a decoder of `num_decoder_layers`, each with a norm.

    Embeddings and positions are left to the caller.

    Args:
        d_model: the features of each step.
        nhead: the number of heads, which share the features equally.
        num_encoder_layers: the depth of the encoder.
        num_decoder_layers: the depth of the decoder.
        dim_feedforward: the hidden units of the MLP.
        dropout: the share that is dropped in training, in and after each part.
        activation: that of the MLP: a name, a module or a function.
        custom_encoder: a module in place of the encoder.
        custom_decoder: a module in place of the decoder.
        layer_norm_eps: the `eps` of the layer norms.
        batch_first: whether inputs and outputs are (batch, steps, features), not (steps, batch,
            features).
        norm_first: whether each layer norm comes before its part, and not after the skip.
        bias: whether the linear layers and the norms have biases.
        dtype: the parameters' type of float. None is float32.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        def stack(kind: type[_Stack], layer: type[_Layer], count: int) -> Module:
            sizes = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps
            norm = self._class_for(LayerNorm)(d_model, layer_norm_eps, bias=bias, dtype=dtype)
            first = self._class_for(layer)(*sizes, batch_first, norm_first, bias, dtype=dtype)
            return self._class_for(kind)(first, count, norm)

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)
        self.to(device=device)

    def forward(
        self,
        src: ArrayLike,
        tgt: ArrayLike,
        src_mask: ArrayLike | None = None,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """`tgt`, decoded in the light of the encoded `src`. The masks go to the two stacks.

        Args:
            src: the sequences to encode.
            tgt: the sequences that the decoder reads.
            src_mask: which step may not see which, of shape (steps, steps). True forbids, and
                floats are added to the scores.
            tgt_mask: which step may not see which, of shape (steps, steps). True forbids, and
                floats are added to the scores.
            memory_mask: likewise, of shape (steps of `tgt`, steps of the encoder).
            src_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            tgt_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            memory_key_padding_mask: True at the steps that are padding, of shape (batch, steps).
            src_is_causal: whether step i sees only the steps up to i.
            tgt_is_causal: whether step i sees only the steps up to i.
            memory_is_causal: whether step i sees only the encoder's steps up to i.
        """
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: str | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        """The causal mask for `sz` steps, on `device` and in `dtype`: -inf above the diagonal."""
        return Tensor(
            np.triu(np.full((sz, sz), -np.inf, np.float32 if dtype is None else dtype), 1),
            device=device,
        )
