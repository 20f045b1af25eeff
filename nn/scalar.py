"""A neural network made of Values, with micrograd's interface. Each weight is a node to look at.

>>> model = MLP(2, [3, 1], activation="tanh")
>>> model([1.0, -2.0]).backward()
>>> len(model.parameters()), model.parameters()[0].label
(13, 'w0')
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import mul
from typing import Any

import autograd
from autograd import Value
from autograd.extend import call_in_scope, generator

__all__ = ["MLP", "Layer", "Module", "Neuron"]

Activation = str | Callable[[Any], Any]
_ACTIVATIONS = {
    "relu": ("ReLU", autograd.relu),
    "tanh": ("Tanh", autograd.tanh),
    "sigmoid": ("Sigmoid", autograd.sigmoid),
    "softplus": ("Softplus", autograd.softplus),
    "identity": ("Linear", None),
}


class Module:
    """Something with parameters: the Values and Modules in its attributes, or in lists there."""

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """The output. Call the module itself, as in `model(x)`, which also names its nodes.

        Args:
            *inputs: whatever the subclass takes.
            **options: whatever the subclass takes.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return call_in_scope(type(self).__name__, self, False, self.forward, *inputs, **options)

    def _members(self) -> Iterable[tuple[str, Any]]:
        for name, member in vars(self).items():
            if isinstance(member, list | tuple):
                yield from ((f"{name}.{i}", x) for i, x in enumerate(member))
            else:
                yield name, member

    def named_children(self) -> list[tuple[str, "Module"]]:
        """The modules directly inside this one, with their names."""
        return [(name, x) for name, x in self._members() if isinstance(x, Module)]

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, with a name such as "layers.0.neurons.1.w.0"."""
        names: dict[Value, str] = {}
        for name, x in self._members():
            if isinstance(x, Module):
                for inner, parameter in x.named_parameters():
                    names.setdefault(parameter, f"{name}.{inner}")
            elif isinstance(x, Value) and x.op is None:
                names.setdefault(x, name)
        return [(name, parameter) for parameter, name in names.items()]

    def parameters(self) -> list[Value]:
        """Each parameter once."""
        return [parameter for _, parameter in self.named_parameters()]

    def zero_grad(self) -> None:
        """Set the gradient of each parameter to 0."""
        for parameter in self.parameters():
            parameter.grad = 0.0


class Neuron(Module):
    """activation(w · x + b), or the bare sum if `nonlin` is False.

    The weights start uniform in (-1, 1), repeatably after `autograd.seed`, and the bias at 0.

    Args:
        nin: the number of inputs.
        nonlin: whether the activation is applied.
        activation: "relu", "tanh", "sigmoid", "softplus", "identity" or a function.
    """

    def __init__(self, nin: int, nonlin: bool = True, *, activation: Activation = "relu") -> None:
        if not callable(activation) and activation not in _ACTIVATIONS:
            raise ValueError(
                f"activation must be a function or one of {list(_ACTIVATIONS)}, got {activation!r}"
            )
        if nonlin not in (True, False):
            raise TypeError(f"nonlin is True or False; did you mean activation={nonlin!r}?")
        self.w = [Value(w, f"w{i}") for i, w in enumerate(generator().uniform(-1, 1, nin))]
        self.b = Value(0.0, "b")
        self.nonlin = nonlin
        self.activation = activation

    def forward(self, x: Any) -> Any:
        """The output for `x`."""
        x = _as_list(x)
        if len(x) != len(self.w):
            raise ValueError(f"this neuron has {len(self.w)} weights but got {len(x)} inputs")
        total = sum(map(mul, self.w, x), self.b)
        activation = self._activation()[1]
        return total if activation is None else activation(total)

    def _activation(self) -> tuple[str, Callable[[Any], Any] | None]:
        chosen = self.activation if self.nonlin else "identity"
        if isinstance(chosen, str):
            return _ACTIVATIONS[chosen]
        return getattr(chosen, "name", getattr(chosen, "__name__", "")).title(), chosen

    def __repr__(self) -> str:
        return f"{self._activation()[0]}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons on the same inputs. It gives a list, or one Value if `nout` is 1.

    Args:
        nin: the number of inputs.
        nout: the number of neurons.
        nonlin: whether the activation is applied.
        activation: "relu", "tanh", "sigmoid", "softplus", "identity" or a function.
    """

    def __init__(
        self, nin: int, nout: int, nonlin: bool = True, *, activation: Activation = "relu"
    ) -> None:
        if nout < 1:
            raise ValueError(f"a layer needs at least one neuron, got {nout}")
        self.neurons = [Neuron(nin, nonlin, activation=activation) for _ in range(nout)]

    def forward(self, x: Any) -> Any:
        """The output for `x`."""
        x = _as_list(x)
        out = [neuron(x) for neuron in self.neurons]
        return out[0] if len(out) == 1 else out

    def __repr__(self) -> str:
        return f"Layer of [{', '.join(map(repr, self.neurons))}]"


class MLP(Module):
    """Layers of `nouts[0]`, `nouts[1]`, ... neurons. The last has no activation.

    Args:
        nin: the number of inputs.
        nouts: the number of neurons in each layer.
        activation: "relu", "tanh", "sigmoid", "softplus", "identity" or a function.

    >>> len(MLP(2, [4, 1]).parameters())
    17
    """

    def __init__(self, nin: int, nouts: Sequence[int], *, activation: Activation = "relu") -> None:
        self.layers = [
            Layer(before, after, i < len(nouts), activation=activation)
            for i, (before, after) in enumerate(pairwise([nin, *nouts]), start=1)
        ]

    def forward(self, x: Any) -> Any:
        """The output for `x`."""
        for layer in self.layers:
            x = layer(x)
        return x

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(repr, self.layers))}]"


def _as_list(x: Any) -> list[Any]:
    """One example's inputs. A lone number, such as a layer of one neuron gives, is one input."""
    if isinstance(x, list):
        return x
    axes: int = getattr(x, "ndim", 1)
    if axes > 1:
        raise ValueError(f"a scalar network takes one example at a time, got shape {x.shape}")
    return list(x) if isinstance(x, Iterable) and axes else [x]
