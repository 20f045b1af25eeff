"""A lecture's character MLP on bare tensors, with its own batch norm and generator."""

import torch
import torch.nn.functional as F

words = "ada alan grace edsger barbara donald john frances".split()
stoi = {s: i + 1 for i, s in enumerate(sorted(set("".join(words))))} | {".": 0}
itos, V, block_size = {i: s for s, i in stoi.items()}, len(stoi), 3

N = torch.zeros((V, V), dtype=torch.int32)
X, Y = [], []
for w in words:
    context = [0] * block_size
    for ch in w + ".":
        N[context[-1], stoi[ch]] += 1
        X.append(context)
        Y.append(stoi[ch])
        context = context[1:] + [stoi[ch]]
X, Y = torch.tensor(X), torch.tensor(Y)
P = (N + 1).float()
P /= P.sum(1, keepdims=True)
print(X.shape, X.dtype, f"bigram: {-P[X[:, -1], Y].log().mean():.5f}")

g = torch.Generator().manual_seed(2147483647)
C = torch.randn((V, 4), generator=g)
W1 = torch.randn((12, 16), generator=g) * (5 / 3) / 12**0.5
W2 = torch.randn((16, V), generator=g) * 0.1
bngain, bnbias = torch.ones((1, 16)), torch.zeros((1, 16))
bnmean_running, bnstd_running = torch.zeros((1, 16)), torch.ones((1, 16))
parameters = [C, W1, W2, bngain, bnbias]
print(sum(p.nelement() for p in parameters))
for p in parameters:
    p.requires_grad = True

lossi = []
for i, lr in enumerate(10 ** torch.linspace(0, -1, 8)):
    ix = torch.randint(0, X.shape[0], (16,), generator=g)
    emb = C[X[ix]]
    hpreact = emb.view(emb.shape[0], -1) @ W1
    bnmeani, bnstdi = hpreact.mean(0, keepdim=True), hpreact.std(0, keepdim=True)
    h = torch.tanh(bngain * (hpreact - bnmeani) / bnstdi + bnbias)
    with torch.no_grad():
        bnmean_running = 0.7 * bnmean_running + 0.3 * bnmeani
        bnstd_running = 0.7 * bnstd_running + 0.3 * bnstdi
    logits = h @ W2
    loss = F.cross_entropy(logits, Y[ix])
    for t in (h, logits):
        t.retain_grad()
    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -lr * p.grad
    lossi.append(loss.log10().item())
    print(
        f"{i:7d}: {loss.item():.5f} grad std {h.grad.std():.5f} saturated {(h.abs() > 0.97).float().mean():.4f}"
    )

dlogits = F.softmax(logits, 1)
dlogits[range(16), Y[ix]] -= 1
dlogits /= 16
print(
    torch.allclose(dlogits, logits.grad, atol=1e-7),
    torch.tensor(lossi).view(-1, 4).mean(1).tolist(),
)
context, out = [0] * block_size, []
for _ in range(8):
    hpreact = C[torch.tensor([context])].view(1, -1) @ W1
    probs = F.softmax(
        torch.tanh(bngain * (hpreact - bnmean_running) / bnstd_running + bnbias) @ W2, dim=1
    )
    ix = torch.multinomial(probs, num_samples=1, generator=g).item()
    context = context[1:] + [ix]
    out.append(itos[ix])
print("".join(out))
