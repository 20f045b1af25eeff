"""A network that solves u'' = -u, with lazy layers, an optimiser of its own, and L-BFGS."""

import math

import torch
import torch.nn as nn
from torch.autograd import grad
from torch.optim.lr_scheduler import _LRScheduler
from torch.optim.optimizer import Optimizer, required

torch.manual_seed(123)
torch.set_default_dtype(torch.float64)


class Lion(Optimizer):
    def __init__(self, params, lr=required, betas=(0.9, 0.99)):
        super().__init__(params, dict(lr=lr, betas=betas))

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                if len(state) == 0:
                    state["exp_avg"] = torch.zeros_like(p, memory_format=torch.preserve_format)
                p.add_(
                    state["exp_avg"].clone().mul_(beta1).add(p.grad, alpha=1 - beta1).sign_(),
                    alpha=-group["lr"],
                )
                state["exp_avg"].mul_(beta2).add_(p.grad, alpha=1 - beta2)


class Warmup(_LRScheduler):
    def __init__(self, optimizer, steps, last_epoch=-1):
        self.steps = steps
        super().__init__(optimizer, last_epoch)

    def get_lr(self):
        return [lr * min(1, (self.last_epoch + 1) / self.steps) for lr in self.base_lrs]


def init_weights(module):
    if type(module) == nn.Linear:
        nn.init.xavier_normal_(module.weight)
        module.bias.data.fill_(0.01)


net = nn.Sequential(nn.LazyLinear(8), nn.Tanh(), nn.LazyLinear(1))
t = torch.linspace(0, math.pi, 12).view(-1, 1).requires_grad_(True)
net(t)
net.apply(init_weights)
print(net)


def residual():
    u = net(t)
    du = grad(u, t, torch.ones_like(u), create_graph=True)[0]
    ddu = grad(du.sum(), t, create_graph=True)[0]
    return nn.MSELoss()(ddu, -u) + u[0, 0] ** 2 + (du[0, 0] - 1) ** 2


optimizer = Lion(net.parameters(), lr=0.02)
scheduler = Warmup(optimizer, 3)
for epoch in range(6):
    if epoch == 3:
        state, optimizer = optimizer.state_dict(), Lion(net.parameters(), lr=1.0)
        optimizer.load_state_dict(state)
    optimizer.zero_grad()
    loss = residual()
    loss.backward()
    optimizer.step()
    scheduler.step()
    print(f"epoch {epoch}: {loss.item():.6e} {loss.dtype}")

optimizer = torch.optim.LBFGS(
    net.parameters(), max_iter=4, history_size=10, line_search_fn="strong_wolfe"
)


def closure():
    optimizer.zero_grad()
    loss = residual()
    loss.backward()
    return loss


for _ in range(3):
    print(f"L-BFGS: {optimizer.step(closure).item():.6e}")
