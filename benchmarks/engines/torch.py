"""PyTorch: "eager" with its defaults, "fused" at its best, or "compile" through Inductor."""

from typing import Any

import torch

from benchmarks.engines.common import build, training_step
from benchmarks.workloads import Workload


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    model = build(torch.nn, work)
    weights = map(torch.from_numpy, work.weights())
    model.load_state_dict(dict(zip(model.state_dict(), weights, strict=True)))
    batches = [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in work.batches()]
    tuned = variant != "eager"
    if tuned and work.kind == "cnn":
        model = model.to(memory_format=torch.channels_last)
        batches = [(x.to(memory_format=torch.channels_last), y) for x, y in batches]
    kind = getattr(torch.optim, work.optimizer)
    optimizer = kind(model.parameters(), lr=work.rate, fused=tuned or None)
    forward = torch.compile(model) if variant == "compile" else model
    step = training_step(torch.nn, work, forward, optimizer)
    return (lambda x, y: step(x, y).detach()), batches
