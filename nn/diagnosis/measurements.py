"""What the checks read: one traced pass, and a few steps of training on the same batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nn.diagnosis.subject import Subject
from nn.diagnosis.trace import Array, Call, ancestors, descendants

STEPS = 6  # of each trial; a diagnosis runs two trials at most

# Ops and functions by name, ours and PyTorch's.
PRODUCTS = {"linear", "matmul", "mm", "addmm", "einsum", "lstm", "gru", "rnn_tanh", "rnn_relu"}
REARRANGING = {
    "reshape", "view", "flatten", "unflatten", "transpose", "permute", "T", "t", "swapaxes",
    "squeeze", "unsqueeze", "contiguous", "index", "identity", "copy", "clone", "astype", "to",
    "float", "split", "chunk", "dropout", "dropout2d",
}  # fmt: skip
ON_SCORES = {"cross_entropy", "binary_cross_entropy_with_logits"}
ON_NUMBERS = {"mse_loss", "l1_loss", "huber_loss", "smooth_l1_loss"}
LOSSES = {*ON_SCORES, *ON_NUMBERS, "nll_loss", "binary_cross_entropy"}


def norm(x: Array | None) -> float:
    """The Euclidean norm, without overflow; 0 for a gradient that did not arrive."""
    if x is None:
        return 0.0
    quick = math.sqrt(abs(np.vdot(x, x))) if x.dtype.kind == "f" else 0.0
    return (
        quick if 1e-15 < quick < math.inf else float(np.linalg.norm(abs(x).astype(float).ravel()))
    )


def rms(x: Array) -> float:
    """The root of the mean square."""
    return norm(x) / math.sqrt(max(x.size, 1))


def behind_rearranging(call: Call) -> Call:
    """The call that computed the entries of `call`, which may only have moved them."""
    while call.name in REARRANGING and call.inputs:
        call = call.inputs[0]
    return call


@dataclass(eq=False)
class Layer:
    """A weight matrix or a kernel, with the calls that apply it: several in a recurrence."""

    name: str
    weight: Call
    calls: list[Call] = field(default_factory=list)

    @cached_property
    def activation(self) -> float:
        """The size of an entry of its output."""
        return max(rms(call.value) for call in self.calls)

    @cached_property
    def gradient(self) -> float:
        """The norm of the loss's gradient by its output."""
        return math.hypot(*(norm(call.gradient) for call in self.calls))


class Trial(NamedTuple):
    """The loss before each step and after the last; by name, the last weights and gradients."""

    losses: list[float]
    weights: dict[str, Array]
    gradients: dict[str, float]


class Measurements:
    """One batch's pass through the copy. What costs more passes is measured on first use.

    Attributes:
        X, y: the batch.
        spare: as many other rows.
        parameters: by name, the leaves of those that the pass used.
        from_data: the calls that depend on X.
        layers: in the order of their first use.
    """

    def __init__(self, subject: Subject, X: Array, y: Array, spare: Array) -> None:
        self.subject, self.X, self.y, self.spare = subject, X, y, spare
        trace = subject.trace(X, y)
        self.calls, self.output, self.loss = trace.calls, trace.output, trace.loss
        self.first_loss = float(self.loss.value.item())
        self.module_names = {id(module): name for name, module in subject.model.named_modules()}
        self.tensors: dict[str, Any] = dict(subject.model.named_parameters())
        names = {id(p): name for name, p in self.tensors.items()}
        self.parameters = {names[id(c.source)]: c for c in self.calls if id(c.source) in names}
        inputs = [c for c in self.calls if not c.name and c.node.label == "X"]
        self.from_data = descendants(inputs, self.calls)
        self.in_model = ancestors(self.output)
        self.layers = self._layers()

    def _layers(self) -> list[Layer]:
        names = {call: name for name, call in self.parameters.items() if call.value.ndim > 1}
        layers: dict[Call, Layer] = {}
        for call in self.calls:
            if call.name in PRODUCTS or call.name.startswith(("conv", "embedding")):
                for weight in filter(names.__contains__, map(behind_rearranging, call.inputs)):
                    layer = layers.setdefault(weight, Layer(owner_of(names[weight]), weight))
                    layer.calls.append(call)
        return list(layers.values())

    def layer_before(self, call: Call) -> Layer | None:
        """The layer that ran last among those that `call` depends on."""
        behind = ancestors(call)
        layers = {c: layer for layer in self.layers for c in layer.calls if c in behind}
        return next((layers[c] for c in reversed(self.calls) if c in layers), None)

    @cached_property
    def loss_name(self) -> str:
        """The known loss function that is given the model's output as it is, or ""."""
        output = behind_rearranging(self.output)
        for call in self.calls:
            if call.name in LOSSES and output in map(behind_rearranging, call.inputs):
                return call.name
        return ""

    @cached_property
    def chance(self) -> float | None:
        """The loss of a guess that ignores X, where the loss function is a known one."""
        output, y = self.output.value, self.y
        if self.loss_name in ON_NUMBERS and y.size == output.size:
            guess = np.broadcast_to(y.mean(0), y.shape).reshape(output.shape)
        elif self.loss_name in ON_SCORES:
            guess = np.zeros(output.shape)
        elif self.loss_name == "binary_cross_entropy":
            guess = np.full(output.shape, 0.5)
        elif self.loss_name == "nll_loss" and output.ndim == 2:
            guess = np.full(output.shape, -math.log(output.shape[1]))
        else:
            return None
        if not self.subject.returns_one_tensor:
            return None
        return float(
            self.subject.loss_of(self.subject.tensor(guess.astype(output.dtype)), y).item()
        )

    @property
    def has_learnt(self) -> bool:
        """Whether the model is well below chance already, so that odd statistics do no harm."""
        return self.chance is not None and 0 <= self.first_loss < 0.5 * self.chance

    @cached_property
    def trial(self) -> Trial:
        """A few steps with the user's optimiser, or with the Adam that `fit` would make."""
        return self.train(1.0)

    def train(self, factor: float) -> Trial:
        """Train a further copy on the batch, at `factor` times the rate."""
        subject = self.subject
        model, optimizer = subject.copies()
        named = dict(model.named_parameters())
        if (
            optimizer is None or type(optimizer).__name__ == "LBFGS"
        ):  # a step of that is many passes
            optimizer = subject.default_optimizer(list(named.values()))
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * factor
        losses: list[float] = []
        for step in range(STEPS + 1):
            with subject.seeded():  # with the same dropout masks, only the steps change the loss
                try:
                    loss = subject.loss_of(model(subject.tensor(self.X)), self.y)
                except (ValueError, RuntimeError):  # a loss may refuse the NaN of a diverged model
                    if all(norm(subject.array(p)) < 1e10 for p in named.values()):
                        raise
                    losses.append(math.nan)
                    break
            losses.append(loss.item())
            if step == STEPS or not (math.isfinite(losses[-1]) and loss.requires_grad):
                break
            model.zero_grad()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        reached = {name: p.grad for name, p in named.items() if p.grad is not None}
        return Trial(
            losses,
            {name: subject.array(p) for name, p in named.items()},
            {name: norm(subject.array(grad)) for name, grad in reached.items()},
        )

    def name_of(self, layer: Layer) -> str:
        """The dotted name of a layer's weight."""
        return next(name for name, call in self.parameters.items() if call is layer.weight)

    def update(self, layer: Layer) -> float:
        """How far a step moves a layer's weights, as a share of their norm."""
        before, steps = layer.weight.value, max(len(self.trial.losses) - 1, 1)
        moved = norm(self.trial.weights[self.name_of(layer)] - before) / steps
        return moved / size if (size := norm(before)) else math.nan


def owner_of(parameter: str) -> str:
    """The dotted name of a parameter's module; for one of the model itself, its own name."""
    return parameter.rpartition(".")[0] or parameter


def listed(names: Sequence[str], most: int = 4) -> str:
    """The first few of some names, each once."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" * (len(names) > most))
