"""Reading PyTorch's tensors and graphs, and taking gradients."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.autograd.graph import Node, get_gradient_edge

from autograd.check.differentiable import Array, Data, Differentiable, Point, Pullback, real_data
from autograd.support import trees

Tensors = list[torch.Tensor]
Origin: TypeAlias = Node | torch.Tensor  # a value's place in a graph: its node, or the leaf


def is_differentiable(x: object) -> bool:
    """Whether `x` is a tensor of a dtype that can have a gradient."""
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def is_tracked(x: torch.Tensor) -> bool:
    """`requires_grad`, which is wrongly true for a view that was taken under `no_grad`."""
    cut = x.grad_fn is None and x._base is not None and x._base.requires_grad
    return bool(x.requires_grad) and not cut


def is_transformed(x: object) -> bool:
    """Whether `x` is a wrapper of `torch.func`'s, which means nothing outside its transform."""
    return isinstance(x, torch.Tensor) and torch.func.debug_unwrap(x, recurse=False) is not x


def to_numpy(x: Any) -> Any:
    """A copy of a tensor as an array; anything else as it is."""
    if not isinstance(x, torch.Tensor):
        return x
    x = x.float() if x.dtype == torch.bfloat16 else x  # which NumPy lacks
    return np.array((x if x.layout == torch.strided else x.to_dense()).numpy(force=True))


def to_real(x: torch.Tensor) -> Array:
    """A tensor as real numbers of its own precision, in the layout of `as_real`."""
    array: Array = real_data(to_numpy(x))
    return array


def from_real(array: Data, like: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """The inverse of `to_real`, on the device of `like`, and in its dtype unless one is given."""
    array = np.asarray(array)
    array = np.asarray(array[..., 0] + 1j * array[..., 1]) if like.is_complex() else array
    return torch.tensor(array.copy("C"), dtype=dtype or like.dtype, device=like.device)


def outputs_of(result: object) -> Tensors:
    """The parts of a result that can have a gradient."""
    leaves = trees.leaves(result, records=True)
    parts = [torch.tensor(y) if isinstance(y, float) else y for y in leaves]
    return [y.to_dense() for y in parts if is_differentiable(y)]


def origin(x: torch.Tensor) -> Origin:
    return x if x.grad_fn is None else x.grad_fn


def consumers(nodes: Iterable[Node]) -> dict[Node, list[tuple[Node, int]]]:
    """The graph behind some nodes: for each node, who uses it, and which of its outputs."""
    found: dict[Node, list[tuple[Node, int]]] = {node: [] for node in nodes}
    waiting = list(found)
    for node in waiting:  # the list grows as it is read
        for source, output in node.next_functions:
            if source is not None:
                waiting += [] if source in found else [source]
                found.setdefault(source, []).append((node, output))
    return found


def leaves_behind(values: Iterable[Origin]) -> dict[int, torch.Tensor]:
    """The leaves that some tensors or nodes were computed from, by id."""
    origins = [origin(x) if isinstance(x, torch.Tensor) else x for x in values]
    leaves = [x for x in origins if isinstance(x, torch.Tensor)]
    nodes = consumers(x for x in origins if not isinstance(x, torch.Tensor))
    leaves += [node.variable for node in nodes if hasattr(node, "variable")]
    return {id(leaf): leaf for leaf in leaves}


def _seeds(
    outputs: Tensors, upstream: Sequence[torch.Tensor | Data]
) -> tuple[list[torch.autograd.graph.GradientEdge], Tensors]:
    """Where a backward pass starts, and with which gradients.

    Given tensors and not edges, PyTorch would suspend the sandbox's mode during the pass.
    """
    pairs = [(y, g) for y, g in zip(outputs, upstream, strict=True) if is_tracked(y)]
    gradients = [g if isinstance(g, torch.Tensor) else from_real(g, y) for y, g in pairs]
    return [get_gradient_edge(y) for y, _ in pairs], gradients


def vjp(
    outputs: Tensors,
    upstream: Sequence[torch.Tensor | Data],
    leaves: Tensors,
    create_graph: bool = False,
) -> list[torch.Tensor | None]:
    """The gradient of each leaf, or None. No `.grad` is touched."""
    edges, gradients = _seeds(outputs, upstream)
    if not edges:
        return [None] * len(leaves)
    starts = [*map(get_gradient_edge, leaves)]
    return [*torch.autograd.grad(edges, starts, gradients, True, create_graph, allow_unused=True)]


def backward(
    outputs: Tensors, upstream: Sequence[torch.Tensor | Data], leaves: Tensors
) -> list[torch.Tensor | None]:
    """`vjp` through `.grad`, as in training. A reentrant checkpoint works in no other way."""
    edges, gradients = _seeds(outputs, upstream)
    for leaf in leaves:
        leaf.grad = None
    if edges:
        torch.autograd.backward(edges, gradients, retain_graph=True)
    return [leaf.grad for leaf in leaves]


def gradient_arrays(gradients: Sequence[torch.Tensor | None]) -> list[Data | None]:
    return [None if g is None else to_real(g) for g in gradients]


class TorchDifferentiable(Differentiable):
    """A function that builds a graph of PyTorch's."""

    def run(self, point: Point) -> AbstractContextManager[tuple[Tensors, Tensors]]:
        """One call. It gives the variables' leaves and the outputs, which last until its end."""
        raise NotImplementedError

    def outputs(self, point: Point) -> list[Data]:
        with self.run(point) as (_, outputs):
            if point is self.point:
                self.complex_outputs = [k for k, y in enumerate(outputs) if y.is_complex()]
            return [*map(to_real, outputs)]

    def pullback_twice(self, point: Point, upstream: Sequence[Data]) -> Pullback:
        def pull(second: Sequence[Data]) -> list[Data | None]:
            with self.run(point) as (leaves, outputs):
                first = [g.requires_grad_() for g in map(from_real, upstream, outputs)]
                found = zip(vjp(outputs, first, leaves, create_graph=True), leaves, strict=True)
                gradients = [x.detach() if g is None else g.to_dense() for g, x in found]
                return gradient_arrays(vjp(gradients, second, [*leaves, *first]))

        return pull
