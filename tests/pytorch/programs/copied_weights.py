"""Weights from another library's file, copied in by each of the usual means."""

import numpy as np
import torch
from torch import nn

rng = np.random.default_rng(0)
shapes = {
    "wte": (11, 8),
    "fc/w": (8, 12),
    "fc/b": (12,),
    "ln/g": (12,),
    "qk/w": (12, 16),
    "out/w": (16, 11),
}
np.savez("weights.npz", **{k: rng.normal(0, 0.5, s).astype("float32") for k, s in shapes.items()})
params = dict(np.load("weights.npz"))


class RMSNorm(nn.Module):
    def __init__(self, dim, eps=1e-6):
        super().__init__()
        self.eps, self.weight = eps, nn.Parameter(torch.ones(dim))

    def forward(self, x):
        return (x.float() * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)).type_as(
            x
        ) * self.weight


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.wte = nn.Embedding(11, 8)
        self.fc = nn.Linear(8, 12, True, None, torch.float32)
        self.norm = RMSNorm(12)
        self.q, self.k = nn.Linear(12, 8, bias=False), nn.Linear(12, 8, bias=False)
        self.out = nn.Linear(16, 11, bias=False)

    def forward(self, tokens):
        h = self.norm(nn.functional.gelu(self.fc(self.wte(tokens)), approximate="tanh"))
        return self.out(torch.cat([self.q(h), self.k(h)], -1))


def assign(left, right):
    if left.shape != right.shape:
        raise ValueError(f"Shape mismatch. Left: {left.shape}, Right: {right.shape}")
    return torch.nn.Parameter(torch.tensor(right))


model = Model()  # not seeded: every weight comes from the file
sd = model.state_dict()
with torch.no_grad():
    sd["fc.weight"].copy_(torch.from_numpy(params["fc/w"]).t())
    model.fc.bias[:] = torch.as_tensor(params["fc/b"])
    model.out.weight.copy_(torch.Tensor(params["out/w"]).T)
model.state_dict()["wte.weight"].copy_(torch.from_numpy(params["wte"]))
q, k = np.split(params["qk/w"], 2, axis=-1)
model.q.weight = assign(model.q.weight, q.T)
model.k.weight.data = torch.from_numpy(k.T.copy())
pointer = model
for part in "norm/weight".split("/"):
    pointer = getattr(pointer, part)
pointer.data.numpy()[...] = params["ln/g"]

tokens = torch.LongTensor([[1, 4, 9, 3, 3, 7], [0, 2, 5, 10, 8, 6]])
optimizer = torch.optim.SGD(
    model.parameters(), lr=0.05, momentum=0.9, nesterov=True, weight_decay=1e-3
)
for step in range(5):
    logits = model(tokens[:, :-1])
    loss = nn.functional.cross_entropy(logits.transpose(1, 2), tokens[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"{loss.item():.5f} {loss.dtype}")
print(torch.equal(sd["fc.weight"], model.fc.weight), torch.argmax(logits, dim=-1))
try:
    model.load_state_dict({"fc.weight": torch.zeros(1)})
except RuntimeError:
    print("does not fit")
