"""A denoising diffusion model: a tiny U-Net with attention, and a moving average of its weights."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import einsum, nn

torch.manual_seed(0)
T = 6
betas = torch.linspace(1e-2, 0.3, T, dtype=torch.float64)
alphas_cumprod = torch.cumprod(1.0 - betas, axis=0)
posterior_variance = (
    betas * (1.0 - F.pad(alphas_cumprod[:-1], (1, 0), value=1.0)) / (1.0 - alphas_cumprod)
)


def extract(a, t, shape):
    return a.gather(-1, t.cpu()).reshape(t.shape[0], *((1,) * (len(shape) - 1))).to(torch.float32)


class UNet(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.dim = dim
        self.time = nn.Sequential(nn.Linear(dim, dim), nn.Mish())
        self.downs = nn.ModuleList([])
        self.downs.append(
            nn.ModuleList([nn.Conv2d(1, dim, 3, padding=1), nn.GroupNorm(2, dim), nn.AvgPool2d(2)])
        )
        self.to_qkv = nn.Conv2d(dim, dim * 3, 1, bias=False)
        self.attention = nn.MultiheadAttention(dim, 2, bias=False, batch_first=True)
        self.up = nn.Upsample(scale_factor=2, mode="nearest")
        self.out = nn.Conv2d(2 * dim, 1, 1)

    def forward(self, x, t):
        half = self.dim // 2
        angles = (
            t[:, None]
            * torch.exp(torch.arange(half, device=x.device) * -(math.log(100) / (half - 1)))[
                None, :
            ]
        )
        emb, skips = self.time(torch.cat((angles.sin(), angles.cos()), dim=-1)), []
        for conv, norm, down in self.downs:
            x = F.silu(norm(conv(x)) + emb[(...,) + (None,) * 2])
            skips.append(x)
            x = down(x)
        b, c, h, w = x.shape
        q, k, v = map(lambda y: y.flatten(2), self.to_qkv(x).chunk(3, dim=1))
        sim = einsum("b d i, b d j -> b i j", q * c**-0.5, k)
        attn = (sim - sim.amax(dim=-1, keepdim=True).detach()).softmax(dim=-1)
        tokens = einsum("b i j, b d j -> b i d", attn, v)
        tokens, _ = self.attention(tokens, tokens, tokens)
        x = x + tokens.swapaxes(2, 1).reshape(b, c, h, w)
        return self.out(torch.cat([self.up(x), skips.pop()], dim=1))


model = UNet()
ema = copy.deepcopy(model).eval().requires_grad_(False)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
x0 = torch.rand(4, 1, 4, 4).round() * 2 - 1
for step in range(6):
    t, noise = torch.randint(0, T, (len(x0),)).long(), torch.randn_like(x0)
    noisy = (
        extract(alphas_cumprod.sqrt(), t, x0.shape) * x0
        + extract((1 - alphas_cumprod).sqrt(), t, x0.shape) * noise
    )
    with torch.autocast("cpu", enabled=False):
        loss = F.mse_loss(noise, model(noisy, t))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        for average, current in zip(ema.state_dict().values(), model.state_dict().values()):
            average.mul_(0.5).add_(current, alpha=0.5)
    print("Loss:", round(loss.item(), 5))

img = torch.randn((1, 1, 4, 4))
for i in reversed(range(T)):
    eps = ema(img, torch.full((1,), i, dtype=torch.long))
    img = (img - betas[i] * eps / (1 - alphas_cumprod[i]).sqrt()) / (1 - betas[i]).sqrt()
    img += posterior_variance[i].sqrt() * torch.randn_like(img) if i else 0
print(img.dtype, img.clamp(-1, 1)[0, 0, 0].tolist())
