"""A variational autoencoder: once with the formulas written out, once with distributions."""

import torch
import torch.utils.data
from torch import nn, optim
from torch.distributions import Bernoulli, Independent, Normal
from torch.distributions.kl import kl_divergence
from torch.nn import functional as F

torch.manual_seed(1)
images = (torch.rand(24, 1, 4, 4) > 0.6).float()
loader = torch.utils.data.DataLoader(images, batch_size=8, shuffle=True, drop_last=True)


class VAE(nn.Module):
    def __init__(self, latent: int = 3):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(16, 12), nn.SiLU(), nn.Linear(12, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, 12), nn.ReLU(), nn.Linear(12, 16), nn.Unflatten(1, (1, 4, 4))
        )

    def forward(self, x: torch.Tensor):
        mu, logvar = self.encoder(x).chunk(2, dim=-1)
        std = logvar.mul(0.5).exp_()
        return torch.sigmoid(self.decoder(torch.randn_like(std).mul(std).add_(mu))), mu, logvar

    def elbo(self, x):
        mu, logvar = torch.chunk(self.encoder(x), 2, dim=1)
        q = Normal(mu, F.softplus(logvar) + 1e-6)
        p = Independent(Bernoulli(logits=self.decoder(q.rsample())), 3)
        return (p.log_prob(x) - kl_divergence(q, Normal(0.0, 1.0)).sum(-1)).mean()


def loss_function(recon_x, x, mu, logvar):
    BCE = F.binary_cross_entropy(recon_x.view(-1, 16), x.view(-1, 16), reduction="sum")
    return BCE - 0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())


model = VAE()
optimizer = optim.Adam(model.parameters(), lr=1e-2)
for epoch in range(4):
    train_loss = 0
    for data in loader:
        optimizer.zero_grad()
        recon, mu, logvar = model(data)
        loss = (
            loss_function(recon, data, mu, logvar) / len(data) if epoch < 2 else -model.elbo(data)
        )
        loss.backward()
        train_loss += loss
        optimizer.step()
    print("====> Epoch: {} Average loss: {:.5f}".format(epoch, train_loss / len(loader)))

with torch.inference_mode():
    sample = model.decoder(torch.randn(2, 3)).sigmoid().cpu()
print(sample.shape, sample[0, 0, 0])
