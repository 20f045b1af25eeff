"""Reading PyTorch's autograd graph, whose edges are pairs of a `grad_fn` and an output's number."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd.graph import GradientEdge

Edge = tuple["torch.autograd.graph.Node", int]


def edge_of(tensor: torch.Tensor) -> Edge | None:
    """Where the gradient of a tensor arrives, or None if it gets none."""
    if not tensor.requires_grad:
        return None
    if tensor.grad_fn is not None:
        return tensor.grad_fn, tensor.output_nr
    with torch.enable_grad():  # a leaf's AccumulateGrad shows only behind an op
        grad_fn, number = tensor.clone().grad_fn.next_functions[0]
    return None if grad_fn is None else (grad_fn, number)


def inputs_behind(edge: Edge, known: Container[Edge]) -> list[Edge]:
    """The first `known` edges or leaves on each way back: the inputs of one call."""
    found: dict[Edge, None] = {}
    functions, visited = [edge[0]], {edge[0]}
    for function in functions:  # the list grows as it is read
        for grad_fn, number in function.next_functions:
            if (grad_fn, number) in known or hasattr(grad_fn, "variable"):
                found[grad_fn, number] = None
            elif grad_fn is not None and grad_fn not in visited:
                visited.add(grad_fn)
                functions.append(grad_fn)
    return list(found)


def name_of(edge: Edge) -> str:
    """The op that a `grad_fn` differentiates: "MyReLU" for MyReLUBackward."""
    return re.sub(r"^.*::|Backward\d*$", "", edge[0].name()).replace("AsStrided", "view")


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """The entries, without a copy where NumPy has the layout and the dtype."""
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64):
        tensor = tensor.float()  # NumPy has no bfloat16
    array: NDArray[Any] = tensor.numpy(force=True)
    return array


def gradients(
    output: Edge, upstream: NDArray[Any], inputs: Sequence[Edge]
) -> list[NDArray[Any] | None]:
    """PyTorch's backward pass from one edge to others. It changes no `.grad` and frees nothing."""
    found = torch.autograd.grad(
        [GradientEdge(*output)],
        [GradientEdge(*edge) for edge in inputs],
        [torch.from_numpy(np.array(upstream))],
        retain_graph=True,
        allow_unused=True,
    )
    return [None if gradient is None else to_numpy(gradient) for gradient in found]


class CallVjp:
    """The vjp of one recorded call, computed by the part of PyTorch's graph that the call built."""

    def __init__(self, output: Edge, inputs: Sequence[Edge | None], keep_alive: object) -> None:
        self._output, self._inputs = output, inputs
        self._keep_alive = keep_alive  # an edge to a custom Function does not own it

    def __call__(
        self,
        g: NDArray[Any],
        out: object,
        inputs: object,
        needed: Sequence[bool],
        **options: object,
    ) -> list[NDArray[Any] | None]:
        wanted = [edge for edge, need in zip(self._inputs, needed, strict=True) if edge and need]
        with ExitStack() as stack:
            # In x + f(x), what reaches f(x) must stop there, or it would be counted for x too.
            for grad_fn in {edge[0] for edge in self._inputs if edge}:
                stack.enter_context(grad_fn.register_prehook(lambda gs: (None,) * len(gs)))
            found = dict(zip(wanted, gradients(self._output, g, wanted), strict=True))
        return [found.pop(edge, None) if edge else None for edge in self._inputs]
