"""Threshold neurons, and a weighted sum whose rounding cannot flip a hard threshold."""

# mypy: no-warn-return-any

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, extend
from nn import functional as F
from nn.functional.common import cast_like, folded, positive
from nn.layers import Linear, Sequential
from nn.module import Module, Parameter

__all__ = ["McCullochPitts"]

Floats = NDArray[np.floating]


def _rounding(dtype: np.dtype[np.floating]) -> float:
    """The share of the size of its terms by which a sum may miss 0 and still be a tie."""
    return 8 * float(np.finfo(dtype).eps)


@folded
def exact_ties(z: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The sum z = w · x + b, made exactly 0 where rounding alone keeps it from 0.

    0.1 + 0.2 - 0.3 is not 0 in floats, and a hard threshold would turn that into another answer
    than the one worked out by hand. The gradient is left as it is.
    """
    size = abs(extend.peek(x)) @ abs(extend.peek(weight)).T
    if bias is not None:
        size = size + abs(extend.peek(bias))
    value = extend.peek(z)
    return z - value * (abs(value) <= _rounding(z.dtype) * size)


class WeightedSum(Linear):
    """A Linear layer for a hard threshold to follow."""

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        x = cast_like(x, self.weight)
        return exact_ties(F.linear(x, self.weight, self.bias), x, self.weight, self.bias)

    def _outputs_of(self, X: Floats, exact: Callable[[Floats], Floats]) -> Callable[[], Floats]:
        """A quick function that gives the output for `X`, with the weights of the moment.

        Only the rows that may hold a tie are passed to `exact`, which runs the layer.
        """
        share = 2 * _rounding(X.dtype)
        size = X.shape[1] * float(max(X.max(), -X.min()))  # no row has a larger Σ |x|

        def outputs() -> Floats:
            weight = extend.peek(self.weight)
            bias = np.zeros(len(weight), X.dtype) if self.bias is None else extend.peek(self.bias)
            z: Floats = extend.linear.forward(X, weight, bias)
            near = abs(z) <= share * (size * abs(weight).max() + max(map(abs, bias.tolist())))
            if np.count_nonzero(near):
                rows = near.any(1)
                z[rows] = exact(X[rows])
            return z

        return outputs


class _Logic(Module):
    """A module whose outputs are 0 or 1."""

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """The outputs as a plain array of integers.

        Args:
            X: one input vector, or rows of them.
        """
        outputs: NDArray[Any] = self(X).numpy()
        if np.isnan(outputs).any():
            raise ValueError("X holds NaN or infinity, for which a threshold neuron has no answer")
        return outputs.astype(np.int64)


class ThresholdNetwork(_Logic, Sequential):
    """Layers of threshold neurons."""


class McCullochPitts(_Logic):
    """A neuron that gives 1 when the weighted sum of its inputs reaches the threshold, else 0.

    It takes one input vector, or rows of them. The weights are set by hand: a step has no slope to
    learn from.

    Args:
        weights: one for each input. A matrix makes a layer, with a neuron for each row.
        threshold: the sum at which the neuron fires.

    >>> rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> McCullochPitts([1, 1], threshold=1.5).predict(rows)
    array([0, 0, 0, 1])
    >>> McCullochPitts.XOR().predict(rows)
    array([0, 1, 1, 0])
    """

    def __init__(self, weights: ArrayLike, threshold: ArrayLike) -> None:
        weights = extend.as_tensor(weights).numpy().astype(np.float64)
        threshold = extend.as_tensor(threshold).numpy().astype(np.float64)
        if weights.ndim not in (1, 2) or threshold.shape not in ((), weights.shape[:-1]):
            raise ValueError(
                "give a vector of weights and one threshold, or a row of weights and a threshold "
                f"for each neuron; got shapes {weights.shape} and {threshold.shape}"
            )
        if not (np.isfinite(weights).all() and np.isfinite(threshold).all()):
            raise ValueError("the weights and the threshold must be finite numbers")
        self.single = weights.ndim == 1
        self.weight = Parameter(np.atleast_2d(weights), label="weight")
        self.bias = Parameter(np.zeros(len(self.weight)) - threshold, label="bias")

    @property
    def weights(self) -> NDArray[np.float64]:
        """The weights, in the shape that they were given in."""
        weights: NDArray[Any] = self.weight.numpy()
        return weights[0] if self.single else weights

    @property
    def threshold(self) -> float | NDArray[np.float64]:
        """The sum at which the neuron fires, which is minus its `bias`."""
        thresholds = 0.0 - self.bias.numpy()
        return thresholds.item() if self.single else thresholds

    def forward(self, x: ArrayLike) -> Tensor:
        """The output for `x`."""
        x, inputs = cast_like(x, self.weight), self.weight.shape[1]
        if x.shape[-1:] != (inputs,):
            raise ValueError(
                f"this neuron takes {inputs} input(s), so the shape must be ({inputs},) or "
                f"(rows, {inputs}), but it is {x.shape}"
            )
        z = exact_ties(F.linear(x, self.weight, self.bias), x, self.weight, self.bias)
        return extend.as_tensor(F.hard_threshold(z.squeeze(-1) if self.single else z))

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"weights={self.weights.tolist()}, threshold={np.asarray(self.threshold).tolist()}"

    @classmethod
    def AND(cls, n_inputs: int = 2) -> "McCullochPitts":
        """Fires when all inputs are on.

        Args:
            n_inputs: the number of inputs.
        """
        return cls(np.ones(positive("n_inputs", n_inputs)), n_inputs - 0.5)

    @classmethod
    def OR(cls, n_inputs: int = 2) -> "McCullochPitts":
        """Fires when any input is on.

        Args:
            n_inputs: the number of inputs.
        """
        return cls(np.ones(positive("n_inputs", n_inputs)), 0.5)

    @classmethod
    def NOT(cls) -> "McCullochPitts":
        """Fires when its one input is off."""
        return cls([-1], -0.5)

    @classmethod
    def XOR(cls) -> ThresholdNetwork:
        """No single neuron computes XOR. This network has two hidden ones: OR, but not AND."""
        return ThresholdNetwork(cls([[1, 1], [1, 1]], [0.5, 1.5]), cls([1, -1], 0.5))
