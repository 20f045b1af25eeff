"""A residual network with a frozen body and a new head, the best weights kept, and Grad-CAM."""

import copy
from collections import OrderedDict

import torch
import torch.nn as nn
import torch.optim as optim
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset, random_split

torch.manual_seed(7)
labels = torch.arange(30) % 2
images = torch.randn(30, 3, 8, 8) + labels.view(-1, 1, 1, 1)
parts = dict(zip(["train", "val"], random_split(TensorDataset(images, labels), [20, 10])))
dataloaders = {
    x: DataLoader(parts[x], batch_size=10, shuffle=x == "train", pin_memory=False) for x in parts
}


class BasicBlock(nn.Module):
    def __init__(self, inplanes: int, planes: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inplanes, planes, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(planes)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = nn.Sequential()
        if stride != 1:
            self.shortcut = nn.Sequential(
                nn.Conv2d(inplanes, planes, 1, stride), nn.BatchNorm2d(planes)
            )

    def forward(self, x: Tensor) -> Tensor:
        out = self.bn1(self.conv1(x))
        out += self.shortcut(x)
        self.relu(out)
        return out


model = nn.Sequential(
    OrderedDict(
        [
            ("stem", nn.Conv2d(3, 4, 3, padding="same")),
            ("pool", nn.MaxPool2d(kernel_size=3, stride=2, padding=1)),
            ("layer1", BasicBlock(4, 4)),
            ("layer2", BasicBlock(4, 6, 2)),
            ("avgpool", nn.AdaptiveAvgPool2d((1, 1))),
            ("flatten", nn.Flatten()),
            ("fc", nn.Linear(6, 10)),
        ]
    )
)
for m in model.modules():
    if isinstance(m, nn.Conv2d):
        nn.init.kaiming_normal_(m.weight, mode="fan_out", nonlinearity="relu")
    elif isinstance(m, _BatchNorm):
        nn.init.constant_(m.weight, 0.9)
for param in model[:3].parameters():
    param.requires_grad = False
model.fc = nn.Linear(model.fc.in_features, 2)

criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0]))
optimizer = optim.SGD(
    [
        {"params": model.layer2.parameters(), "lr": 0.01, "tag": "body"},
        {"params": model.fc.parameters()},
    ],
    lr=0.1,
    momentum=0.9,
)
scheduler = lr_scheduler.OneCycleLR(
    optimizer, [0.01, 0.2], epochs=3, steps_per_epoch=len(dataloaders["train"])
)
best_acc, best = -1.0, None
for epoch in range(3):
    for phase in ["train", "val"]:
        model.train(phase == "train")
        running_loss, corrects = 0.0, 0
        for inputs, targets in dataloaders[phase]:
            optimizer.zero_grad()
            with torch.set_grad_enabled(phase == "train"):
                outputs = model(inputs)
                _, preds = torch.max(outputs, 1)
                loss = criterion(outputs, targets)
                if phase == "train":
                    loss.backward()
                    optimizer.step()
                    scheduler.step()
            running_loss += loss.item() * inputs.size(0)
            corrects += torch.sum(preds == targets.data)
        acc = corrects.double() / len(parts[phase])
        print(f"{phase} Loss: {running_loss:.5f} Acc: {acc:.4f}")
        if phase == "val" and acc > best_acc:
            best_acc, best = acc, copy.deepcopy(model.state_dict())
model.load_state_dict(best)

seen = {}
layer = model._modules.get("layer2").conv1
hooks = [
    layer.register_forward_hook(lambda m, i, o: seen.update(features=o.detach())),
    layer.register_full_backward_hook(lambda m, gi, go: seen.update(gradient=go[0])),
]
model(images[:1].clone().requires_grad_())[0].max().backward()
cam = (seen["gradient"].mean(dim=(2, 3), keepdim=True) * seen["features"]).sum(1, keepdim=True)
print(
    nn.functional.interpolate(cam, size=(3, 3), mode="bilinear", align_corners=False)
    .squeeze()
    .tolist()
)
for hook in hooks:
    hook.remove()
