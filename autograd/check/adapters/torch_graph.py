"""Reading PyTorch's tensors and graphs, and taking gradients without touching `.grad`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.check.adapters.torch_sandbox import is_float, is_tensor, torch
from autograd.check.subject import Point, Pullback, Subject
from autograd.support import trees


def is_torch_module(x: Any) -> bool:
    return isinstance(x, torch.nn.Module)


def as_numpy(x: Any) -> Any:
    if not is_tensor(x):
        return x
    x = x.float() if x.dtype == torch.bfloat16 else x  # which NumPy lacks
    return np.array((x if x.layout == torch.strided else x.to_dense()).numpy(force=True))


def floats_of(result: Any) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = [torch.tensor(y) if isinstance(y, float) else y for y in trees.leaves(result)]
    parts = [torch.view_as_real(y) if is_tensor(y) and y.is_complex() else y for y in parts]
    return [y for y in parts if is_float(y)]


def like(x: Any, array: Any, wide: bool = False) -> Any:
    return torch.tensor(array, dtype=torch.float64 if wide else x.dtype, device=x.device)


def edge(x: Any) -> Any:
    return torch.autograd.graph.get_gradient_edge(x)


def pull_back(
    outputs: Sequence[Any], upstream: Sequence[Any], leaves: Sequence[Any], graph: bool = False
) -> list[Any]:
    """The gradient of each leaf, or None. No `.grad` is touched."""
    pairs = [(y, g) for y, g in zip(outputs, upstream, strict=True) if y.requires_grad]
    if not pairs:
        return [None] * len(leaves)
    # Given tensors, `grad` would pass through the sandbox's mode, and the rules run outside it.
    ends, starts = [edge(y) for y, _ in pairs], [*map(edge, leaves)]
    upstream = [g if is_tensor(g) else like(y, g) for y, g in pairs]
    return [*torch.autograd.grad(ends, starts, upstream, True, graph, allow_unused=True)]


def users_behind(nodes: Iterable[Any]) -> dict[Any, list[tuple[Any, int]]]:
    """The graph behind some nodes: for each node, who uses it, and which of its outputs."""
    users: dict[Any, list[tuple[Any, int]]] = {node: [] for node in nodes}
    waiting = list(users)
    for node in waiting:  # the list grows as it is read
        for source, output in node.next_functions:
            if source is not None:
                waiting += [] if source in users else [source]
                users.setdefault(source, []).append((node, output))
    return users


def leaves_behind(nodes: Iterable[Any]) -> dict[int, Any]:
    return {
        id(node.variable): node.variable
        for node in users_behind(nodes)
        if hasattr(node, "variable")
    }


class TorchSubject(Subject):
    """A subject that builds a graph of PyTorch's."""

    def _running(self, point: Point) -> Any:
        """A context for one call. It gives the leaves and the outputs."""
        raise NotImplementedError

    def outputs(self, point: Point) -> list[Any]:
        with self._running(point) as (_, outputs):
            return [*map(as_numpy, outputs)]

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Any]) -> list[Any]:
            with self._running(point) as (leaves, outputs):
                return [*map(as_numpy, pull_back(outputs, upstream, leaves))]

        return pull

    def pullback_twice(self, point: Point, upstream: Sequence[Any]) -> Pullback:
        def pull(second: Sequence[Any]) -> list[Any]:
            with self._running(point) as (leaves, outputs):
                first = [
                    like(y, g).requires_grad_() for y, g in zip(outputs, upstream, strict=True)
                ]
                found = pull_back(outputs, first, leaves, graph=True)
                gradients = [
                    x.detach() if g is None else g for g, x in zip(found, leaves, strict=True)
                ]
                return [*map(as_numpy, pull_back(gradients, second, [*leaves, *first]))]

        return pull
