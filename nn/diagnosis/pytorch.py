"""The passes of a diagnosis, on a module of PyTorch itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from autograd import capture, topological_order
from autograd.extend import raw
from nn.diagnosis.subject import Subject
from nn.diagnosis.trace import Array, Call, Trace, scopes
from nn.training.batches import Dataset, text_classes


class TorchSubject(Subject):
    """A copy that PyTorch runs, and whose graph comes from `capture`."""

    tensor_type = torch.Tensor
    optimizer_type = torch.optim.Optimizer
    default_optimizer = torch.optim.Adam
    losses_broadcast = True

    def __init__(self, model: Any, loss: Any, optimizer: Any) -> None:
        super().__init__(model, loss, optimizer)
        self.like = next(iter(self.model.parameters()), torch.zeros(()))

    def is_leaf(self, x: Any) -> bool:
        return bool(x.is_leaf)

    def array(self, x: Any) -> Array:
        x = x.detach().to_dense()
        return np.array((x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True))

    def tensor(self, data: Array) -> Any:
        dtype = self.like.dtype if data.dtype.kind == "f" else None
        return torch.tensor(data, dtype=dtype, device=self.like.device)

    def dataset(self, X: object, y: object) -> Dataset:
        given = [self.array(x) if self.is_tensor(x) else x for x in (X, y) if x is not None]
        return Dataset.of(given, None, None if y is None else text_classes(given[1]))

    @contextmanager
    def isolated(self) -> Iterator[None]:
        grads = [p.grad for p in self.originals]
        buffers = [(x, x.clone()) for x in self.original.buffers()]
        try:
            for p in self.originals:
                p.grad = None  # PyTorch would add to it in place
            with torch.enable_grad(), self.seeded():
                yield
        finally:
            for p, grad in zip(self.originals, grads, strict=True):
                p.grad = grad
            for buffer, before in buffers:
                buffer.data.copy_(before)

    @contextmanager
    def seeded(self) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield

    def loss_of(self, output: object, y: Array) -> Any:
        loss = self.loss(output, self.tensor(y))
        return loss.mean() if loss.ndim else loss

    def predict(self, X: Array) -> Array:
        with torch.no_grad():
            return super().predict(X)

    def trace(self, X: Array, y: Array | None) -> Trace:
        def run(X: torch.Tensor) -> list[torch.Tensor]:
            result = self.model(X)
            output = self.first_tensor(result)
            return [output, output if y is None else self.loss_of(result, y)]

        with self.seeded():
            output, loss = capture(run, self.tensor(X))
        calls: dict[Any, Call] = {}
        nodes: list[Any] = [*topological_order(output), *topological_order(loss)]
        for node in sorted(set(nodes), key=lambda node: node.serial):
            owners = [scope.owner for scope in scopes(node.scope) if scope.owner is not None]
            calls[node] = Call(
                node.op.name.strip("_") if node.op else "",
                node,
                raw(node),
                node.requires_grad,
                [calls[x] for x in node.inputs if x in calls],
                source=None if node.op else node.source(),
                module=owners[0].captured_module if owners else None,
                line=getattr(node, "site", None),
                gradient=raw(node.grad),
            )
        return Trace(list(calls.values()), calls[output], calls[loss])
