"""Activation functions. Those that work entry by entry also take a Value."""

# mypy: no-warn-return-any

import math

from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, Value, extend, where
from nn.functional.common import cast_like, floats, folded, shape_error, written

__all__ = [
    "elu", "gelu", "hard_threshold", "leaky_relu", "log_softmax", "logsigmoid", "mish", "prelu",
    "relu", "relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "tanh",
]  # fmt: skip


def relu(input: ArrayLike, inplace: bool = False) -> Tensor | Value:
    """The rectifier, max(x, 0). Its derivative is 1 where x > 0, and else 0.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.

    >>> relu([-1.0, 2.0]).tolist()
    [0.0, 2.0]
    """
    return written(input, _relu(floats(input)), inplace)


@extend.on_kernels("relu", least=1 << 16)
def _relu(x: Tensor) -> Tensor:
    return x.relu()


def sigmoid(input: ArrayLike) -> Tensor | Value:
    """The logistic function y = 1 / (1 + exp(-x)), from 0 to 1. Its derivative is y (1 - y)."""
    return floats(input).sigmoid()


def tanh(input: ArrayLike) -> Tensor | Value:
    """The hyperbolic tangent y, from -1 to 1. Its derivative is 1 - y²."""
    return floats(input).tanh()


def softplus(input: ArrayLike, beta: float = 1.0) -> Tensor | Value:
    """log(1 + exp(beta · x)) / beta, a smooth ReLU.

    Args:
        beta: the sharpness of the bend. The larger, the nearer to a ReLU.
    """
    x = floats(input)
    return (
        x.softplus()
        if isinstance(beta, int | float) and beta == 1
        else (beta * x).softplus() / beta
    )


@folded
def logsigmoid(input: ArrayLike) -> Tensor | Value:
    """log(sigmoid(x)), exact also where the sigmoid rounds to 0."""
    return -(-floats(input)).softplus()


@folded
def hard_threshold(input: ArrayLike, threshold: float = 0.0) -> Tensor | Value:
    """1 where x reaches the threshold, else 0. Its slope is 0, so descent cannot train it.

    Args:
        threshold: the least x that gives 1.

    >>> hard_threshold([-1.0, 0.0, 2.0])
    Tensor([0., 1., 1.])
    """
    return ((floats(input) - threshold).sign() + 1).sign()


@folded
def leaky_relu(
    input: ArrayLike, negative_slope: float = 0.01, inplace: bool = False
) -> Tensor | Value:
    """x where it is positive, else negative_slope · x.

    Args:
        negative_slope: the slope where x is below 0.
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = floats(input)
    return written(input, where(x > 0, x, negative_slope * x), inplace)


@folded
def elu(input: ArrayLike, alpha: float = 1.0, inplace: bool = False) -> Tensor | Value:
    """x where it is positive, else alpha · (exp(x) - 1).

    Args:
        alpha: how far below 0 the result can go.
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = floats(input)
    below = alpha * x.clip(max=0).expm1()  # the clip keeps exp from overflowing
    return written(input, where(x > 0, x, below), inplace)


@folded
def gelu(input: ArrayLike, approximate: str = "none") -> Tensor | Value:
    """x · Φ(x), with the normal distribution function Φ, or its approximation by "tanh".

    Args:
        approximate: "none" for the exact function, or "tanh".
    """
    x = floats(input)
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', got {approximate!r}")
    return _gelu(x, approximate)


@extend.on_kernels("gelu", core=lambda x, approximate: 1)
def _gelu(x: Tensor, approximate: str) -> Tensor:
    if approximate == "none":
        return x * (0.5 + 0.5 * (x * math.sqrt(0.5)).erf())
    c = math.sqrt(2 / math.pi)
    return x * (0.5 + 0.5 * (x * (c + 0.044715 * c * x * x)).tanh())


@folded
def silu(input: ArrayLike, inplace: bool = False) -> Tensor | Value:
    """x · sigmoid(x), a smooth ReLU that is also called swish.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    return written(input, _silu(floats(input)), inplace)


@extend.on_kernels("silu")
def _silu(x: Tensor) -> Tensor:
    return x * x.sigmoid()


@folded
def relu6(input: ArrayLike, inplace: bool = False) -> Tensor | Value:
    """A ReLU that stops at 6: min(max(x, 0), 6).

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = floats(input)
    return written(input, where(x >= 6, 6.0, x.relu()), inplace)


@folded
def selu(input: ArrayLike, inplace: bool = False) -> Tensor | Value:
    """An ELU that is scaled to keep mean 0 and variance 1.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    return written(input, 1.0507009873554805 * elu(input, 1.6732632423543772), inplace)


@folded
def mish(input: ArrayLike, inplace: bool = False) -> Tensor | Value:
    """x · tanh(softplus(x)), a smooth ReLU.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = floats(input)
    return written(input, x * x.softplus().tanh(), inplace)


@folded
def prelu(input: ArrayLike, weight: ArrayLike) -> Tensor:
    """`leaky_relu` of `input` with the slopes in `weight`: one, or one for each channel."""
    slopes = floats(weight)
    x = cast_like(input, slopes)
    count = math.prod(slopes.shape)
    if count != 1 and x.shape[1:2] != slopes.shape:
        raise shape_error(f"PReLU({count})", f"(batch, {count}, ...)", x)
    return where(x > 0, x, slopes.reshape((-1, *[1] * (x.ndim - 2)) if x.ndim else ()) * x)


def softmax(input: ArrayLike, dim: int = -1) -> Tensor:
    """Scores as probabilities: exp(x), scaled to add up to 1 along `dim`.

    >>> softmax([[0.0, 0.0]]).tolist()
    [[0.5, 0.5]]
    """
    return autograd.softmax(floats(input), dim)


def log_softmax(input: ArrayLike, dim: int = -1) -> Tensor:
    """log(softmax(x)), exact also where the softmax rounds to 0.

    Args:
        dim: the axis along which the probabilities add up to 1.
    """
    return autograd.log_softmax(floats(input), dim)
