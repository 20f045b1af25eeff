"""A Wasserstein GAN with a gradient penalty, normalised weights and PixelShuffle."""

import numpy as np
import torch
import torch.autograd as autograd
import torch.nn as nn
from torch.autograd import Variable
from torch.nn.utils import parameters_to_vector, spectral_norm, weight_norm

np.random.seed(0)
torch.manual_seed(0)
cuda = True if torch.cuda.is_available() else False
Tensor = torch.cuda.FloatTensor if cuda else torch.FloatTensor

generator = nn.Sequential(
    weight_norm(nn.Linear(3, 16)),
    nn.PReLU(),
    nn.Unflatten(1, (4, 2, 2)),
    nn.PixelShuffle(2),
    nn.ReflectionPad2d(1),
    nn.Conv2d(1, 1, 3),
    nn.Tanh(),
)
critic = nn.Sequential(
    spectral_norm(nn.Conv2d(1, 3, 3, stride=2, padding=1, bias=False)),
    nn.InstanceNorm2d(3, affine=True),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Flatten(),
    nn.utils.parametrizations.spectral_norm(nn.Linear(12, 4)),
    nn.Softplus(),
    nn.Linear(4, 1, bias=False),
)
nn.init.xavier_uniform_(critic[0].weight.data, gain=nn.init.calculate_gain("leaky_relu", 0.2))
print(list(critic.state_dict()), list(generator[0].state_dict()))
optimizer_G = torch.optim.RMSprop(generator.parameters(), lr=0.005)
optimizer_D = torch.optim.SGD(critic.parameters(), lr=0.01)


def gradient_penalty(real, fake):
    alpha = Tensor(np.random.random((real.size(0), 1, 1, 1)))
    mixed = (alpha * real + ((1 - alpha) * fake)).requires_grad_(True)
    ones = Variable(Tensor(real.shape[0], 1).fill_(1.0), requires_grad=False)
    gradients = autograd.grad(
        outputs=critic(mixed),
        inputs=mixed,
        grad_outputs=ones,
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )[0]
    return ((gradients.reshape(gradients.size(0), -1).norm(2, dim=1) - 1) ** 2).mean()


for step in range(5):
    real = Variable(torch.rand(6, 1, 4, 4).type(Tensor))
    z = Variable(Tensor(np.random.normal(0, 1, (6, 3))))
    optimizer_D.zero_grad()
    fake = generator(z)
    d_loss = (
        -torch.mean(critic(real))
        + torch.mean(critic(fake))
        + 10 * gradient_penalty(real.data, fake.data)
    )
    d_loss.backward()
    optimizer_D.step()
    for p in critic.parameters():
        p.data.clamp_(-1, 1)

    critic.requires_grad_(False)
    optimizer_G.zero_grad()
    g_loss = -critic(generator(z)).mean()
    g_loss.backward()
    optimizer_G.step()
    critic.requires_grad_(True)
    print("[D loss: %f] [G loss: %f]" % (d_loss.item(), g_loss.item()))
print(f"{parameters_to_vector(generator.parameters()).norm().item():.4f}")
