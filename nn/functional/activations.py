"""Activation functions. Those that work entry by entry also take a Value."""

# mypy: no-warn-return-any

import math
from typing import Any

import autograd
from autograd import Tensor, Value, where
from nn.functional.common import floats, folded

__all__ = [
    "elu", "gelu", "hard_threshold", "leaky_relu", "log_softmax", "logsigmoid", "relu", "sigmoid",
    "silu", "softmax", "softplus", "tanh",
]  # fmt: skip


def relu(input: Any) -> Tensor | Value:
    """max(x, 0)."""
    return floats(input).relu()


def sigmoid(input: Any) -> Tensor | Value:
    """1 / (1 + exp(-x))."""
    return floats(input).sigmoid()


def tanh(input: Any) -> Tensor | Value:
    """The hyperbolic tangent."""
    return floats(input).tanh()


def softplus(input: Any, beta: float = 1.0) -> Tensor | Value:
    """log(1 + exp(beta · x)) / beta, a smooth ReLU."""
    x = floats(input)
    return x.softplus() if beta == 1 else (beta * x).softplus() / beta


@folded
def logsigmoid(input: Any) -> Tensor | Value:
    """log(sigmoid(x)), exact also where the sigmoid rounds to 0."""
    return -(-floats(input)).softplus()


@folded
def hard_threshold(input: Any, threshold: float = 0.0) -> Tensor | Value:
    """1 where x reaches the threshold, else 0. Its slope is 0, so descent cannot train it.

    >>> hard_threshold([-1.0, 0.0, 2.0])
    Tensor([0., 1., 1.])
    """
    return ((floats(input) - threshold).sign() + 1).sign()


@folded
def leaky_relu(input: Any, negative_slope: float = 0.01) -> Tensor | Value:
    """x where it is positive, else negative_slope · x."""
    x = floats(input)
    return where(x > 0, x, negative_slope * x)


@folded
def elu(input: Any, alpha: float = 1.0) -> Tensor | Value:
    """x where it is positive, else alpha · (exp(x) - 1)."""
    x = floats(input)
    return where(x > 0, x, alpha * x.clip(max=0).expm1())  # the clip keeps exp from overflowing


@folded
def gelu(input: Any, approximate: str = "none") -> Tensor | Value:
    """x · Φ(x), with the normal distribution function Φ, or its approximation by "tanh"."""
    x = floats(input)
    if approximate == "none":
        return 0.5 * x * (1 + (x / math.sqrt(2)).erf())
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())
    raise ValueError(f"approximate must be 'none' or 'tanh', got {approximate!r}")


@folded
def silu(input: Any) -> Tensor | Value:
    """x · sigmoid(x)."""
    x = floats(input)
    return x * x.sigmoid()


def softmax(input: Any, dim: int = -1) -> Tensor:
    """exp(x), scaled to add up to 1 along `dim`."""
    return autograd.softmax(floats(input), dim)


def log_softmax(input: Any, dim: int = -1) -> Tensor:
    """log(softmax(x)), exact also where the softmax rounds to 0."""
    return autograd.log_softmax(floats(input), dim)
