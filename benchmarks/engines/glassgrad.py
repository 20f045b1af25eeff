"""Our step: "eager", eager and "freeing" its graph, or compiled for "numpy" or "native"."""

from typing import Any

import autograd
import nn
from benchmarks.engines.common import build, training_step
from benchmarks.workloads import Workload


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    model = build(nn, work)
    model.load_state_dict(dict(zip(model.state_dict(), work.weights(), strict=True)))
    optimizer = getattr(nn.optim, work.optimizer)(model.parameters(), lr=work.rate)
    options = {"retain_graph": False} if variant == "freeing" else {}
    step = training_step(nn, work, model, optimizer, **options)
    if variant in ("eager", "freeing"):
        return step, [tuple(map(autograd.Tensor, batch)) for batch in work.batches()]
    return autograd.compile(step, backend=variant, strict=True), work.batches()
