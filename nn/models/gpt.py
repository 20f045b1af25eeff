"""GPT-2's network (Radford and others, 2019): a stack of causal self-attention over tokens."""

# mypy: no-warn-return-any

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, concatenate, extend, no_grad, rand, seed, sort, split, where
from nn import functional as F
from nn import init
from nn.functional.attention import join_heads, split_heads
from nn.functional.common import positive, probability, shape_error
from nn.layers import GELU, Dropout, Embedding, LayerNorm, Linear, ModuleList, Sequential
from nn.module import Module
from nn.storage import container
from nn.summary import evaluating

__all__ = ["GPT"]

LayerCache = dict[str, Tensor]  # the "keys" and "values" that one attention has seen
Cache = dict[int, LayerCache]  # by the number of the block


class CausalSelfAttention(Module):
    """Each token attends to itself and to those before it."""

    def __init__(self, n_embd: int, n_head: int, dropout: float) -> None:
        self.n_head, self.dropout = n_head, dropout
        self.c_attn = Linear(n_embd, 3 * n_embd)
        self.c_proj = Linear(n_embd, n_embd)

    def forward(self, x: Tensor, cache: LayerCache | None = None) -> Tensor:
        """The output for `x` and `cache`."""
        q, k, v = (split_heads(part, self.n_head) for part in split(self.c_attn(x), 3, -1))
        if cache is not None:
            if cache:
                k, v = concatenate([cache["keys"], k], -2), concatenate([cache["values"], v], -2)
            cache.update(keys=k, values=v)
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

    def forward(self, x: Tensor, cache: LayerCache | None = None) -> Tensor:
        """The output for `x` and `cache`."""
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
        dtype: the parameters' type of float. None is float32.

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
        device: str | None = None,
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

    def forward(self, tokens: ArrayLike, *, cache: Cache | None = None) -> Tensor:
        """Scores of shape (batch, steps, vocab_size) for the token that follows each one.

        Args:
            tokens: integers of shape (batch, steps). The batch axis may be left out.
            cache: a dict, empty at first, in which the keys and values are kept. A further call
                with it takes only the tokens that follow. A copy of it continues on its own.
        """
        return F.linear(self._features(tokens, cache), self.wte.weight)

    def _features(self, tokens: ArrayLike, cache: Cache | None) -> Tensor:
        tokens = _checked(tokens)
        if cache and cache.keys() != set(range(len(self.h))):
            raise ValueError(
                f"the cache is not from a GPT of {len(self.h)} blocks: start with {{}}"
            )
        start = cache[0]["keys"].shape[-2] if cache else 0
        stop = start + tokens.shape[-1]
        if stop > self.block_size:
            raise ValueError(f"this GPT sees at most {self.block_size} tokens, but got {stop}")
        x = self.drop(self.wte(tokens) + self.wpe(np.arange(start, stop)))
        # Copies, so that an exception in a later block leaves the cache as it was.
        grown = {} if cache is None else {i: dict(cache.get(i, {})) for i in range(len(self.h))}
        for i, block in enumerate(self.h):
            x = block(x, grown.get(i))
        if cache is not None:
            cache.update(grown)
        return self.ln_f(x)

    def generate(
        self,
        tokens: ArrayLike,
        max_new_tokens: int,
        temperature: float = 1.0,
        top_k: int | None = None,
        *,
        top_p: float | None = None,
        eos_token_id: int | None = None,
        use_cache: bool = True,
    ) -> Tensor | list[Tensor]:
        """`tokens`, followed by `max_new_tokens` more, each drawn from the model's prediction.

        Dropout is off, and no graph is built.

        Args:
            tokens: the prompt: integers of shape (steps,) or (batch, steps). A list of prompts of
                unequal length gives a list of texts, each as if it had been passed alone.
            max_new_tokens: the most tokens to add.
            temperature: what the scores are divided by. 0 always takes the likeliest token.
            top_k: draw only among this many of the likeliest. Of equal scores, the first counts.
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
        draw = partial(_drawn, temperature=temperature, top_k=top_k, top_p=top_p)
        if isinstance(tokens, list | tuple) and len({np.shape(x) for x in tokens}) > 1:
            return [
                self._continued(x, max_new_tokens, draw, eos_token_id, use_cache) for x in tokens
            ]
        return self._continued(tokens, max_new_tokens, draw, eos_token_id, use_cache)

    def _continued(
        self,
        tokens: ArrayLike,
        max_new_tokens: int,
        draw: Callable[[Tensor], Tensor],
        eos_token_id: int | None,
        use_cache: bool,
    ) -> Tensor:
        text, cache = _checked(tokens).copy(), Cache() if use_cache else None
        ended: Any = False
        with no_grad(), evaluating(self):
            for _ in range(max_new_tokens):
                if text.shape[-1] > self.block_size:  # every token now has a new position
                    cache = None
                unseen = text[..., -(1 if cache else self.block_size) :]
                scores = F.linear(self._features(unseen, cache)[..., -1:, :], self.wte.weight)
                token = draw(scores)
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

        The model is in eval mode. Nothing is downloaded. The weights may be stored in bfloat16.

        Args:
            path: the folder with config.json and model.safetensors, or the file of weights in it.
            dropout: the share that is dropped if it is trained further.
        """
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
        for name, array in container.read(weights)[1].items():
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


def _checked(tokens: ArrayLike) -> Tensor:
    if isinstance(tokens, str):
        raise TypeError("GPT takes the numbers of tokens, not text: encode it first")
    tokens = extend.as_tensor(tokens)
    if tokens.ndim not in (1, 2) or not tokens.shape[-1]:
        raise shape_error("GPT", "(batch, steps) or (steps,), with at least one step", tokens)
    return tokens


def _drawn(scores: Tensor, temperature: float, top_k: int | None, top_p: float | None) -> Tensor:
    """A token for each row of scores."""
    extend.require_within(scores, -math.inf, math.inf, "the model's scores are {}")
    if temperature == 0:
        return scores.argmax(-1)
    scores = scores.astype(np.float64)
    scores = (scores - np.max(scores, -1, keepdims=True)) / temperature
    if top_k is not None or top_p is not None:
        best = -sort(-scores, -1)[..., :top_k]
        shares, limit = best.softmax(-1), math.inf if top_p is None else top_p
        kept = (shares.cumsum(-1) - shares < limit) | (np.arange(best.shape[-1]) == 0)
        # Of the tokens that tie with the last one kept, only as many stay as there is room for.
        last = np.min(where(kept, best, math.inf), -1, keepdims=True)
        room = (kept & (best == last)).sum(-1, keepdims=True)
        stays = (scores > last) | ((scores == last) & ((scores == last).cumsum(-1) <= room))
        scores = where(stays, scores, -math.inf)
    # With Gumbel noise added, a score is the largest with the probability that softmax gives it.
    return (scores - (-rand(scores.shape).log()).log()).argmax(-1)
