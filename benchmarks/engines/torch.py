"""PyTorch: "eager" with its defaults, "fused" at its best, or "compile" through Inductor."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.engines.common import build, training_step
from benchmarks.workloads import Workload


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.ln_1 = heads, nn.LayerNorm(width)
        self.c_attn, self.c_proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.ln_2 = nn.LayerNorm(width)
        wide, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(wide, nn.GELU("tanh"), narrow)

    def forward(self, x: Any) -> Any:
        parts = self.c_attn(self.ln_1(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # the fused kernel
        x = x + self.c_proj(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.ln_2(x))


class GPT(nn.Module):
    def __init__(self, tokens: int, steps: int, layers: int, heads: int, width: int) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(tokens, width), nn.Embedding(steps, width)
        self.h = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: Any) -> Any:
        return F.linear(self.ln_f(self.h(self.wte(tokens) + self.wpe.weight)), self.wte.weight)


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    model = build(nn, work, GPT)
    weights = map(torch.from_numpy, work.weights())
    model.load_state_dict(dict(zip(model.state_dict(), weights, strict=True)))
    batches = [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in work.batches()]
    tuned = variant != "eager"
    if tuned and work.kind == "cnn":
        model = model.to(memory_format=torch.channels_last)
        batches = [(x.to(memory_format=torch.channels_last), y) for x, y in batches]
    kind = getattr(torch.optim, work.optimizer)
    optimizer = kind(model.parameters(), lr=work.rate, fused=tuned or None)
    forward = torch.compile(model) if variant == "compile" else model
    step = training_step(nn, work, forward, optimizer)
    return (lambda x, y: step(x, y).detach()), batches
