"""GPT-2's network (Radford and others, 2019): a stack of causal self-attention over tokens."""

# mypy: no-warn-return-any

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd import Tensor, concatenate, extend, no_grad, rand, seed, sort, split, where
from nn import functional as F
from nn import init
from nn.functional.attention import join_heads, split_heads
from nn.functional.common import positive, probability, shape_error
from nn.layers import GELU, Dropout, Embedding, LayerNorm, Linear, ModuleList, Sequential
from nn.module import Module
from nn.summary import evaluating

__all__ = ["GPT"]

Cache = dict[Module, tuple[Tensor, Tensor]]  # the keys and values that each attention has seen


class CausalSelfAttention(Module):
    """Each token attends to itself and to those before it."""

    def __init__(self, n_embd: int, n_head: int, dropout: float) -> None:
        self.n_head, self.dropout = n_head, dropout
        self.c_attn = Linear(n_embd, 3 * n_embd)
        self.c_proj = Linear(n_embd, n_embd)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        q, k, v = (split_heads(part, self.n_head) for part in split(self.c_attn(x), 3, -1))
        if cache is not None:
            if self in cache:
                k, v = concatenate([cache[self][0], k], -2), concatenate([cache[self][1], v], -2)
            cache[self] = k, v
        new, seen = q.shape[-2], k.shape[-2]
        mask = None if new in (1, seen) else np.tri(new, seen, seen - new, bool)
        dropout = self.dropout if self.training else 0.0
        out = F.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal=new == seen)
        return self.c_proj(join_heads(out))


class Block(Module):
    """Attention passes information between tokens, and an MLP then works on each by itself."""

    def __init__(self, n_embd: int, n_head: int, dropout: float) -> None:
        self.ln_1 = LayerNorm(n_embd)
        self.attn = CausalSelfAttention(n_embd, n_head, dropout)
        self.ln_2 = LayerNorm(n_embd)
        wide, narrow = Linear(n_embd, 4 * n_embd), Linear(4 * n_embd, n_embd)
        self.mlp = Sequential({"c_fc": wide, "act": GELU("tanh"), "c_proj": narrow})
        self.drop = Dropout(dropout)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        x = x + self.drop(self.attn(self.ln_1(x), cache))
        return x + self.drop(self.mlp(self.ln_2(x)))


class GPT(Module):
    """A language model: at each token, a score for each token that could come next.

    The token embeddings are also the output layer.

    Args:
        vocab_size: the number of different tokens.
        block_size: the most tokens that it sees at once.
        n_layer: the number of blocks.
        n_head: the attention heads in each block.
        n_embd: the features of each token, which the heads share equally.
        dropout: the share that is dropped in training.

    >>> model = GPT(vocab_size=27, block_size=16, n_layer=2, n_head=2, n_embd=8)
    >>> model([[3, 1, 20]]).shape, model.generate([3, 1, 20], 5).shape
    ((1, 3, 27), (8,))
    """

    def __init__(
        self,
        vocab_size: int,
        block_size: int = 256,
        n_layer: int = 4,
        n_head: int = 4,
        n_embd: int = 128,
        dropout: float = 0.0,
        *,
        device: Any = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.vocab_size = positive("vocab_size", vocab_size)
        self.block_size = positive("block_size", block_size)
        if positive("n_embd", n_embd) % positive("n_head", n_head):
            raise ValueError(f"{n_head} heads cannot share {n_embd} features equally")
        self.wte = Embedding(vocab_size, n_embd)
        self.wpe = Embedding(block_size, n_embd)
        self.drop = Dropout(dropout)
        blocks = range(positive("n_layer", n_layer))
        self.h = ModuleList(Block(n_embd, n_head, dropout) for _ in blocks)
        self.ln_f = LayerNorm(n_embd)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                init.zeros_(parameter)
            elif parameter.ndim == 2:  # what all blocks add up to should not grow with their number
                parts = 2 * n_layer if "c_proj" in name else 1
                init.normal_(parameter, std=0.02 / math.sqrt(parts))
        self.to(dtype, device=device)

    def forward(self, tokens: Any, *, cache: Cache | None = None) -> Tensor:
        """Scores of shape (batch, steps, vocab_size) for the token that follows each one.

        Args:
            tokens: integers of shape (batch, steps). The batch axis may be left out.
            cache: a dict, empty at first, in which the keys and values are kept. A further call
                with it takes only the tokens that follow.
        """
        return F.linear(self._features(tokens, cache), self.wte.weight)

    def _features(self, tokens: Any, cache: Cache | None) -> Tensor:
        tokens = _checked(tokens)
        start = next(iter(cache.values()))[0].shape[-2] if cache else 0
        stop = start + tokens.shape[-1]
        if stop > self.block_size:
            raise ValueError(f"this GPT sees at most {self.block_size} tokens, but got {stop}")
        x = self.drop(self.wte(tokens) + self.wpe(np.arange(start, stop)))
        for block in self.h:
            x = block(x, cache)
        return self.ln_f(x)

    def generate(
        self,
        tokens: Any,
        max_new_tokens: int,
        temperature: float = 1.0,
        top_k: int | None = None,
        *,
        top_p: float | None = None,
        eos_token_id: int | None = None,
        use_cache: bool = True,
    ) -> Tensor:
        """`tokens`, followed by `max_new_tokens` more, each drawn from the model's prediction.

        Dropout is off, and no graph is built.

        Args:
            tokens: the prompt: integers of shape (steps,) or (batch, steps).
            max_new_tokens: the most tokens to add.
            temperature: what the scores are divided by. 0 always takes the likeliest token.
            top_k: draw only among this many of the likeliest.
            top_p: draw only among the fewest that hold this probability.
            eos_token_id: a row that has given this token repeats it, and the loop ends when all
                have.
            use_cache: keep keys and values, until the text outgrows `block_size` and its window
                moves.
        """
        if not temperature >= 0 or max_new_tokens < 0:
            raise ValueError("temperature and max_new_tokens must not be negative")
        top_k = None if top_k is None else positive("top_k", top_k)
        top_p = None if top_p is None else probability("top_p", top_p)
        text, cache = _checked(tokens).copy(), Cache() if use_cache else None
        ended: Any = False
        with no_grad(), evaluating(self):
            for _ in range(max_new_tokens):
                if text.shape[-1] > self.block_size:  # every token now has a new position
                    cache = None
                unseen = text[..., -(1 if cache else self.block_size) :]
                scores = F.linear(self._features(unseen, cache)[..., -1:, :], self.wte.weight)
                token = _drawn(scores, temperature, top_k, top_p)
                if eos_token_id is not None:
                    token = where(ended, eos_token_id, token)
                    ended = token == eos_token_id
                text = concatenate([text, token], -1)
                if eos_token_id is not None and ended.all():
                    break
        return text.astype(np.int64)

    @classmethod
    def from_pretrained(cls, path: str | os.PathLike[str], *, dropout: float = 0.0) -> GPT:
        """A GPT-2 of any size, distilgpt2 included, from Hugging Face's files on this computer.

        The model is in eval mode. Nothing is downloaded.

        Args:
            path: the folder with config.json and model.safetensors, or the file of weights in it.
            dropout: the share that is dropped if it is trained further.
        """
        from safetensors.numpy import load_file

        weights = Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)
        for file in (weights, weights.with_name("config.json")):
            if not file.is_file():
                raise FileNotFoundError(
                    f"there is no file {str(file)!r}. from_pretrained downloads nothing: get "
                    "config.json and model.safetensors first, and pass their folder."
                )
        config = json.loads(weights.with_name("config.json").read_text("utf-8"))
        for key, usual in _GPT2.items():
            if config.get(key, usual) != usual:
                raise ValueError(f"GPT needs {key}={usual!r}, but config.json has {config[key]!r}")
        sizes = (config[k] for k in ("vocab_size", "n_positions", "n_layer", "n_head", "n_embd"))
        with seed(0):  # weights that are about to be replaced should not use up the user's draws
            model = cls(*sizes, dropout=dropout)  # type: ignore[misc]
        state = {}
        for name, array in load_file(weights).items():
            # Those files also hold the causal masks, and have their matrices as (inputs, outputs).
            if not name.endswith((".attn.bias", ".attn.masked_bias", "lm_head.weight")):
                state[name.removeprefix("transformer.")] = array.T if ".c_" in name else array
        model.load_state_dict(state)
        return model.eval()


# The settings in config.json that would make it another network.
_GPT2 = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def _checked(tokens: Any) -> Tensor:
    if isinstance(tokens, str):
        raise TypeError("GPT takes the numbers of tokens, not text: encode it first")
    tokens = extend.as_tensor(tokens)
    if tokens.ndim not in (1, 2) or not tokens.shape[-1]:
        raise shape_error("GPT", "(batch, steps) or (steps,), with at least one step", tokens)
    return tokens


def _drawn(scores: Any, temperature: float, top_k: int | None, top_p: float | None) -> Tensor:
    """A token for each row of scores."""
    if temperature == 0:
        return scores.argmax(-1)
    scores = scores.astype(np.float64) / temperature
    if top_k is not None or top_p is not None:
        best = -sort(-scores, -1)[..., :top_k]
        if top_p is not None:
            shares = best.softmax(-1)
            best = where(shares.cumsum(-1) - shares < top_p, best, best[..., :1])
        scores = where(scores >= best.min(-1, keepdims=True), scores, -math.inf)
    # With Gumbel noise added, a score is the largest with the probability that softmax gives it.
    return (scores - (-rand(scores.shape).log()).log()).argmax(-1)
