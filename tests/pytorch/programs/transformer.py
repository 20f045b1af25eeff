"""nn.Transformer on padded sequences, with sinusoidal positions, a warm-up and greedy decoding."""

import math
from typing import Optional

import torch
from torch import Tensor, nn
from torch.nn import Transformer, TransformerEncoder, TransformerEncoderLayer
from torch.optim.lr_scheduler import LambdaLR

torch.manual_seed(0)
DEVICE, PAD, VOCAB, D = torch.device("cpu"), 0, 9, 8
src = torch.randint(2, VOCAB, (6, 5))
src[::2, 3:] = PAD
tgt = torch.cat([torch.ones(6, 1).type_as(src.data), src], dim=1)


class PositionalEncoding(nn.Module):
    def __init__(self, d_model: int, max_len: int = 20):
        super().__init__()
        position = torch.arange(max_len).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
        pe = torch.zeros(1, max_len, d_model)
        pe[0, :, 0::2] = torch.sin(position * div_term)
        pe[0, :, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * math.sqrt(D) + self.pe[:, : x.size(1)].requires_grad_(False)


class Copier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(VOCAB, D), PositionalEncoding(D))
        self.transformer = Transformer(
            D, 2, 1, 1, dim_feedforward=16, dropout=0.0, batch_first=True
        )
        layer = TransformerEncoderLayer(
            D, nhead=2, dim_feedforward=8, dropout=0, activation="gelu", batch_first=True
        )
        self.summary = TransformerEncoder(layer, num_layers=2)
        self.generator = nn.Linear(D, VOCAB)

    def forward(self, src: Tensor, tgt: Tensor, padding: Optional[Tensor] = None):
        mask = nn.Transformer.generate_square_subsequent_mask(tgt.size(1)).to(DEVICE)
        out = self.transformer(
            self.embed(src),
            self.embed(tgt),
            tgt_mask=mask,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        pooled = self.summary(self.embed(src), src_key_padding_mask=padding).mean(
            dim=1, keepdim=True
        )
        return self.generator(out + pooled)


model = Copier().to(DEVICE)
for p in model.parameters():
    if p.dim() > 1:
        nn.init.xavier_uniform_(p)
print(len(model.state_dict()), sum(isinstance(m, nn.LayerNorm) for m in model.modules()))
optimizer = torch.optim.Adam(model.parameters(), lr=0.05, betas=(0.9, 0.98), eps=1e-4)
scheduler = LambdaLR(
    optimizer=optimizer, lr_lambda=lambda s: min((s + 1) ** -0.5, (s + 1) * 3**-1.5)
)
criterion = nn.KLDivLoss(reduction="batchmean")


def loss_of(logits, target):
    true_dist = torch.full_like(logits, 0.1 / (VOCAB - 1)).detach()
    true_dist.scatter_(1, target.data.unsqueeze(1), 0.9)
    true_dist.index_fill_(0, torch.nonzero(target == PAD).squeeze(), 0.0)
    return criterion(logits.log_softmax(-1), true_dist)


for step in range(6):
    loss = loss_of(
        model(src, tgt[:, :-1], src == PAD).flatten(0, 1), tgt[:, 1:].contiguous().view(-1)
    )
    loss.backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    scheduler.step()
    print(f"{loss.data:.5f} lr {optimizer.param_groups[0]['lr']:.5f}")

model.eval()
with torch.no_grad():
    print(
        f"{loss_of(model(src, tgt[:, :-1], src == PAD).flatten(0, 1), tgt[:, 1:].reshape(-1)):.5f}"
    )
    ys = tgt[1:2, :1]
    for _ in range(4):
        _, next_word = torch.max(model(src[1:2], ys)[:, -1], dim=1)
        ys = torch.cat([ys, torch.zeros(1, 1).type_as(src.data).fill_(next_word.data[0])], dim=1)
print(ys)
