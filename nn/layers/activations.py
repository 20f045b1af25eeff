"""Activation functions as modules."""

# mypy: no-warn-return-any

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, Value
from nn import functional as F
from nn.functional.common import positive
from nn.init import constant_
from nn.module import Module

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "HardThreshold",
    "Identity",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
]  # fmt: skip

T = TypeVar("T")
Activation = str | Callable[..., Any]


class Identity(Module):
    """Passes its input on. It ignores its arguments, so that it can stand in for any layer.

    Args:
        *arguments: ignored.
        **options: ignored.
    """

    def __init__(self, *arguments: object, **options: object) -> None:
        pass

    def forward(self, x: T) -> T:
        """`x` as it is."""
        return x


class _InPlace(Module):
    """An activation that can write its result into its input.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    inplace = False

    def __init__(self, inplace: bool = False) -> None:
        if inplace:  # only then is it a setting to show
            self.inplace = True


class ReLU(_InPlace):
    """The rectifier, max(x, 0): the usual activation. Its slope is 1 where x > 0, and else 0.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.

    >>> ReLU()([-1.0, 2.0]).tolist()
    [0.0, 2.0]
    """

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.relu(x, self.inplace)


class Sigmoid(Module):
    """The logistic function y = 1 / (1 + exp(-x)), from 0 to 1. Its slope is y (1 - y)."""

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.sigmoid(x)


class Tanh(Module):
    """The hyperbolic tangent y, from -1 to 1. Its slope is 1 - y²."""

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.tanh(x)


class SiLU(_InPlace):
    """x · sigmoid(x), a smooth ReLU that is also called swish.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.silu(x, self.inplace)


class ReLU6(_InPlace):
    """A ReLU that stops at 6: min(max(x, 0), 6).

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.relu6(x, self.inplace)


class SELU(_InPlace):
    """An ELU that is scaled to keep mean 0 and variance 1.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.selu(x, self.inplace)


class Mish(_InPlace):
    """x · tanh(softplus(x)), a smooth ReLU.

    Args:
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.mish(x, self.inplace)


class PReLU(Module):
    """A leaky ReLU that learns its slope below 0, as its `weight`.

    Args:
        num_parameters: the number of slopes: 1, or the number of channels (axis 1).
        init: the slopes' first value.
        dtype: the parameters' type of float. None is float32.
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.num_parameters = positive("num_parameters", num_parameters)
        self.weight = self._new_parameter("weight", (num_parameters,), dtype)
        constant_(self.weight, init)
        self.to(device=device)

    def forward(self, x: ArrayLike) -> Tensor:
        """The activation of `x`."""
        return F.prelu(x, self.weight)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return f"num_parameters={self.num_parameters}"


class LogSigmoid(Module):
    """log(sigmoid(x))."""

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.logsigmoid(x)


class _Adjustable(Module):
    """An activation whose attributes are its settings."""

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return ", ".join(f"{k}={v!r}" for k, v in vars(self).items() if k not in dir(Module))


class HardThreshold(_Adjustable):
    """1 where x reaches the threshold, else 0. Its slope is 0, so descent cannot train it.

    Args:
        threshold: the least x that gives 1.
    """

    def __init__(self, threshold: float = 0.0) -> None:
        self.threshold = threshold

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.hard_threshold(x, self.threshold)


class LeakyReLU(_Adjustable, _InPlace):
    """A ReLU with a slope below 0: x where it is positive, else negative_slope · x.

    Args:
        negative_slope: the slope where x is below 0.
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.leaky_relu(x, self.negative_slope, self.inplace)


class ELU(_Adjustable, _InPlace):
    """The exponential linear unit: x where it is positive, else alpha · (exp(x) - 1).

    Args:
        alpha: how far below 0 the result can go.
        inplace: whether the result is written into the input, if that is a Tensor.
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.elu(x, self.alpha, self.inplace)


class GELU(_Adjustable):
    """The smooth ReLU of transformers: x · Φ(x), with the normal distribution function Φ.

    Args:
        approximate: "none" for the exact function, or "tanh".
    """

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.gelu(x, self.approximate)


class Softplus(_Adjustable):
    """log(1 + exp(beta · x)) / beta, a smooth ReLU.

    Args:
        beta: the sharpness of the bend. The larger, the nearer to a ReLU.
    """

    def __init__(self, beta: float = 1.0) -> None:
        self.beta = beta

    def forward(self, x: ArrayLike) -> Tensor | Value:
        """The activation of `x`."""
        return F.softplus(x, self.beta)


class Softmax(_Adjustable):
    """Turns scores into probabilities: exp(x), scaled to add up to 1 along `dim`.

    Leave it out before `CrossEntropyLoss`, which takes the raw scores.
    """

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: ArrayLike) -> Tensor:
        """The activation of `x`."""
        return F.softmax(x, self.dim)


class LogSoftmax(_Adjustable):
    """log(softmax(x)), the input that `NLLLoss` expects.

    Args:
        dim: the axis along which the probabilities add up to 1.
    """

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: ArrayLike) -> Tensor:
        """The activation of `x`."""
        return F.log_softmax(x, self.dim)


BY_NAME: dict[str, type[Module]] = {
    "relu": ReLU,
    "tanh": Tanh,
    "sigmoid": Sigmoid,
    "logistic": Sigmoid,
    "leaky_relu": LeakyReLU,
    "elu": ELU,
    "gelu": GELU,
    "silu": SiLU,
    "softplus": Softplus,
    "softmax": Softmax,
    "hard_threshold": HardThreshold,
    "identity": Identity,
}


def make_activation(activation: Activation) -> Callable[..., Any]:
    """A layer of its own, from a name, a module class, a module or a function."""
    if isinstance(activation, str) and activation in BY_NAME:
        return BY_NAME[activation]()
    if not callable(activation):
        raise ValueError(
            f"unknown activation {activation!r}: give a function, a module, "
            f"or one of {', '.join(BY_NAME)}"
        )
    if isinstance(activation, type):
        layer: Callable[..., Any] = activation()
        return layer
    return copy.deepcopy(activation) if isinstance(activation, Module) else activation
