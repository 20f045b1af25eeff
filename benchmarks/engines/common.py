"""The model and the step, which read the same in this library and in PyTorch."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from benchmarks.workloads import Workload


def build(nn: Any, work: Workload, gpt: Any = None) -> Any:
    """The model, from our `nn` or from PyTorch's, which needs to be given a class for a GPT."""
    *body, outputs = work.sizes
    if work.kind == "gpt":
        return (gpt or nn.GPT)(outputs, work.extent, *body)
    layers = []
    if work.kind == "mlp":
        for a, b in pairwise(body):
            layers += [nn.Linear(a, b), nn.Tanh() if work.activation == "tanh" else nn.ReLU()]
    elif work.kind == "cnn":
        for a, b in pairwise(body):
            layers += [nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        layers.append(nn.Flatten())
    else:

        class LastState(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.gru = nn.GRU(*body, batch_first=True)

            def forward(self, x: Any) -> Any:
                return self.gru(x)[1][0]

        layers.append(LastState())
    return nn.Sequential(*layers, nn.Linear(work.weights()[-2].shape[1], outputs))


def training_step(
    nn: Any, work: Workload, model: Any, optimizer: Any, **backward: bool
) -> Callable[..., Any]:
    criterion = nn.BCEWithLogitsLoss() if work.sizes[-1] == 1 else nn.CrossEntropyLoss()

    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        scores = model(x)
        loss = criterion(scores.reshape(len(y), -1) if work.kind == "gpt" else scores, y)
        loss.backward(**backward)
        optimizer.step()
        return loss

    return step
