"""The layers of neurons in a model, read from the graph of one forward pass."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd import Tensor, Value, topological_order
from nn import scalar
from nn.plot.common import Array, plain, weight_matrices
from nn.summary import trial_run

_WITHOUT_EFFECT = {"reshape", "astype", "identity", "index", "exact_ties", "dropout"}


@dataclass
class Neurons:
    """One layer: a row of `weight` for each neuron, and what they all gave for the input."""

    weight: Array
    bias: Array | None
    outputs: Array
    functions: list[str] = field(default_factory=list)
    has_threshold: bool = False  # shown as minus the bias


def wiring(module: Any, x: Any) -> tuple[Array, list[Neurons]]:
    """The input as a vector (zeros if `x` is None), and the layers that it goes through."""
    if isinstance(module, scalar.Module):
        return _scalar_layers(module, x)
    matrices = list(weight_matrices(module).values())
    if any(matrix.ndim > 2 for matrix in matrices):
        raise _not_a_chain(module, "convolutions")
    first = matrices[0]
    inputs = _one_example(x, first.shape[-1])
    start = Tensor(inputs[None], requires_grad=True, dtype=first.dtype)
    with trial_run(module):
        result = module(start)
    if not isinstance(result, Tensor):
        raise _not_a_chain(module, "an output that is not one tensor")
    if not result.requires_grad:
        raise ValueError("network() follows the graph of a forward pass: call it outside no_grad()")

    layers: list[Neurons] = []
    reached: dict[Any, int] = {start: 0}  # how many layers lie between the input and a node
    for node in topological_order(result):
        behind = {reached[y] for y in node.inputs if isinstance(y, Tensor) and y in reached}
        if node.op is None or not behind:
            continue
        if behind != {len(layers)}:
            raise _not_a_chain(module, "a connection that skips a layer")
        _read(node, layers, reached, module)
        reached[node] = len(layers)
    sizes = [len(inputs), *(layer.outputs.size for layer in layers)]
    if not layers or [layer.weight.shape for layer in layers] != [
        *zip(sizes[1:], sizes, strict=False)
    ]:
        raise _not_a_chain(module, "layers of another kind")
    return inputs, layers


def _read(node: Any, layers: list[Neurons], reached: dict[Tensor, int], module: Any) -> None:
    """Start a layer at a product with weights; count any other op towards the layer before."""
    out, *operands = node.saved
    fixed = [not (isinstance(y, Tensor) and y in reached) for y in node.inputs]
    name = node.scope.name if node.scope and node.scope.folded else node.op.name
    if node.op.name in ("linear", "matmul") and fixed[1]:
        weight = operands[1] if node.op.name == "linear" else operands[1].T
        bias = operands[2] if node.op.name == "linear" else None
        threshold = hasattr(node.scope and node.scope.owner, "threshold")
        layers.append(Neurons(np.atleast_2d(weight), bias, out.ravel(), [], threshold))
    elif layers:
        layer = layers[-1]
        layer.outputs = out.ravel()
        if name == "add" and any(fixed) and layer.bias is None and not layer.functions:
            layer.bias = np.ravel(np.broadcast_to(operands[fixed.index(True)], out.shape))
        elif name not in _WITHOUT_EFFECT and name not in layer.functions:
            layer.functions.append(name)
    elif name not in _WITHOUT_EFFECT:
        raise _not_a_chain(module, f"{name} before its first dense layer")


def _scalar_layers(module: Any, x: Any) -> tuple[Array, list[Neurons]]:
    if not isinstance(module, scalar.MLP | scalar.Layer | scalar.Neuron):
        raise _not_a_chain(module, "modules other than nn.scalar's Neuron, Layer and MLP")
    groups = [getattr(layer, "neurons", [layer]) for layer in getattr(module, "layers", [module])]
    inputs = outputs = _one_example(x, len(groups[0][0].w))
    layers = []
    for neurons in groups:
        outputs = np.array([neuron(outputs.tolist()).item() for neuron in neurons])
        weight = np.array([[w.item() for w in neuron.w] for neuron in neurons])
        bias = np.array([neuron.b.item() for neuron in neurons])
        function = repr(neurons[0]).partition("Neuron")[0].lower()
        layers.append(Neurons(weight, bias, outputs, [] if function == "linear" else [function]))
    return inputs, layers


def _one_example(x: Any, size: int) -> Array:
    if x is None:
        return np.zeros(size)
    if isinstance(x, list | tuple):
        x = [entry.item() if isinstance(entry, Value) else entry for entry in x]
    example = plain(x).astype(np.float64)
    if example.size != size:
        raise ValueError(
            f"x must be one example of {size} number(s), but has shape {example.shape}"
        )
    return example.ravel()


def _not_a_chain(module: Any, what: str) -> ValueError:
    return ValueError(
        f"network() draws a chain of dense layers, but this {type(module).__name__} has {what}. "
        "Use autograd.draw(model(x), depth=1)."
    )
