"""LoRA twice: by wrapping layers, and by parametrizing their weights. Then the merge."""

import copy
import math

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.nn.utils.parametrize as parametrize

torch.manual_seed(0)
X = torch.randn(32, 6)
y = (X[:, 0] * X[:, 1] > 0).long()
base = nn.Sequential(nn.Linear(6, 10), nn.Tanh(), nn.Linear(10, 2))


class LoRALinear(nn.Module):
    def __init__(self, linear, r=2, alpha=4):
        super().__init__()
        self.linear, self.scaling = linear, alpha / r
        self.lora_A = nn.Parameter(linear.weight.new_zeros((r, linear.in_features)))
        self.lora_B = nn.Parameter(torch.empty(size=(linear.out_features, r)))
        nn.init.kaiming_uniform_(self.lora_A, a=math.sqrt(5))
        nn.init.zeros_(self.lora_B)
        self.merged = False

    def train(self, mode=True):
        super().train(mode)
        if self.merged == mode:
            self.linear.weight.data += (
                (-1 if mode else 1) * (self.lora_B @ self.lora_A) * self.scaling
            )
            self.merged = not mode
        return self

    def forward(self, x):
        result = self.linear(x)
        if not self.merged:
            result += F.linear(F.linear(x, self.lora_A), self.lora_B) * self.scaling
        return result


class LowRank(nn.Module):
    def __init__(self, rows, columns, rank=1):
        super().__init__()
        self.lora_A = nn.Parameter(
            torch.randn(rank, columns) / torch.sqrt(torch.tensor(rank).float())
        )
        self.lora_B = nn.Parameter(torch.zeros((rows, rank)))
        self.enabled = True

    def forward(self, weight):
        return (
            weight + torch.matmul(self.lora_B, self.lora_A).view(weight.shape)
            if self.enabled
            else weight
        )


def finetune(model):
    for name, param in model.named_parameters():
        param.requires_grad = "lora_" in name
    print([name for name, p in model.named_parameters() if p.requires_grad])
    optimizer = torch.optim.AdamW(filter(lambda p: p.requires_grad, model.parameters()), lr=0.05)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=5)
    for step in range(5):
        loss = nn.CrossEntropyLoss(label_smoothing=0.1)(model(X), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        print(f"{step} {loss:.5f} {scheduler.get_last_lr()[0]:.5f}")


model = copy.deepcopy(base)
for name, child in list(model.named_children()):
    if isinstance(child, nn.Linear):
        setattr(model, name, LoRALinear(child))
finetune(model)
before = model(X)
model.eval()
print(torch.allclose(before, model(X), atol=1e-5), f"{model[0].linear.weight.norm():.5f}")
torch.save({k: v for k, v in model.state_dict().items() if "lora_" in k}, "lora.pt")
print(model.load_state_dict(torch.load("lora.pt"), strict=False).missing_keys)

model = copy.deepcopy(base)
for layer in model[::2]:
    parametrize.register_parametrization(layer, "weight", LowRank(*layer.weight.shape))
finetune(model)
model[0].parametrizations["weight"][0].enabled = False
print(torch.equal(model[0].weight, base[0].weight), list(model[2].state_dict()))
parametrize.remove_parametrizations(model[2], "weight")
print(f"{F.cross_entropy(model(X), y).item():.5f}", list(model[2].state_dict()))
