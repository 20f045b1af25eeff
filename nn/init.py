"""Initial weights. Each function fills a tensor, or a slice of one, in place and returns it.

>>> import nn
>>> layer = nn.Linear(3, 2)
>>> _ = xavier_uniform_(layer.weight), zeros_(layer.bias)
"""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, extend, no_grad
from nn.functional.common import untracked

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

T = TypeVar("T", bound=Tensor)


def _fill(tensor: T, values: NDArray[Any]) -> T:
    if not isinstance(tensor, Tensor | np.ndarray):  # an array such as layer.weight.data
        raise TypeError(f"expected a tensor such as layer.weight, got {type(tensor).__name__}")
    with no_grad():
        tensor[...] = values.astype(tensor.dtype)
    return tensor


def constant_(tensor: T, val: float) -> T:
    """Fill with one value.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        val: the value.

    Returns:
        The tensor.
    """
    return _fill(tensor, np.full(tensor.shape, untracked("an initial value", val)))


def zeros_(tensor: T) -> T:
    """Fill with 0.

    Args:
        tensor: the parameter, or the part of one, to fill in place.

    Returns:
        The tensor.
    """
    return constant_(tensor, 0.0)


def ones_(tensor: T) -> T:
    """Fill with 1.

    Args:
        tensor: the parameter, or the part of one, to fill in place.

    Returns:
        The tensor.
    """
    return constant_(tensor, 1.0)


def uniform_(tensor: T, a: float = 0.0, b: float = 1.0) -> T:
    """Draw uniformly between `a` and `b`.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        a: the lower end.
        b: the upper end.

    Returns:
        The tensor.
    """
    return _fill(tensor, extend.generator().uniform(a, b, tensor.shape))


def normal_(tensor: T, mean: float = 0.0, std: float = 1.0) -> T:
    """Draw from a normal distribution.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        mean: the mean of the normal distribution.
        std: its standard deviation.

    Returns:
        The tensor.
    """
    return _fill(tensor, extend.generator().normal(mean, std, tensor.shape))


def trunc_normal_(
    tensor: T, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> T:
    """Fill `tensor` from the normal distribution with `mean` and `std`, cut off at `a` and `b`.

    Returns:
        The tensor.
    """
    from statistics import NormalDist  # slow to import

    normal = NormalDist(mean, std)
    low, high = normal.cdf(a), normal.cdf(b)
    if not low < high:
        raise ValueError(f"a normal with mean {mean} and std {std} has no draws from {a} to {b}")
    shares = extend.generator().uniform(low, high, tensor.shape).clip(1e-300, 1 - 1e-16)
    return _fill(tensor, np.vectorize(normal.inv_cdf, [float])(shares).clip(a, b))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights that makes up for an activation; `param` is a leaky slope.

    Args:
        nonlinearity: the activation that follows, such as "relu", "leaky_relu", "tanh" or "linear".
        param: the slope of "leaky_relu" below 0. None is 0.01.

    Returns:
        A number, such as √2 for "relu".
    """
    slope = 0.01 if param is None else param
    gains = {
        **dict.fromkeys(["linear", "sigmoid"], 1.0),
        **{f"{kind}{rank}d": 1.0 for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)},
        "selu": 0.75,
        "tanh": 5 / 3,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + slope**2)),
    }
    if nonlinearity not in gains:
        raise ValueError(f"no gain is known for {nonlinearity!r}; choose from {', '.join(gains)}")
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    """How many inputs feed an output, and how many outputs an input feeds."""
    if len(tensor.shape) < 2:
        raise ValueError(
            f"this initialiser is for weights with two or more axes, got shape {tensor.shape}. "
            "Give a bias zeros_ instead."
        )
    outputs, inputs, *kernel = tensor.shape
    return {"fan_in": inputs * math.prod(kernel), "fan_out": outputs * math.prod(kernel)}


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fans = _fans(tensor)
    if mode not in fans:
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(fans[mode])


def _uniform_with_std(tensor: T, std: float) -> T:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std)


def xavier_uniform_(tensor: T, gain: float = 1.0) -> T:
    """Glorot's initialisation for tanh and sigmoid layers, with uniform draws.

    Their variance is gain² · 2 / (fan_in + fan_out), with the numbers of inputs and outputs.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        gain: a factor for the weights, such as `calculate_gain` gives.

    Returns:
        The tensor.
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain))


def xavier_normal_(tensor: T, gain: float = 1.0) -> T:
    """Glorot's initialisation for tanh and sigmoid layers, with normal draws.

    Their variance is gain² · 2 / (fan_in + fan_out), with the numbers of inputs and outputs.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        gain: a factor for the weights, such as `calculate_gain` gives.

    Returns:
        The tensor.
    """
    return normal_(tensor, 0.0, _xavier_std(tensor, gain))


def kaiming_uniform_(
    tensor: T, a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> T:
    """He's initialisation for ReLU layers: uniform draws with the variance gain² / fan.

    The fan is the number of a unit's inputs, or of its outputs. The gain is `calculate_gain`'s.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        a: the slope below 0 of the leaky ReLU that follows.
        mode: "fan_in" keeps the size of the activations, and "fan_out" that of the gradients.
        nonlinearity: the activation that follows, such as "relu", "leaky_relu", "tanh" or "linear".

    Returns:
        The tensor.
    """
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity))


def kaiming_normal_(
    tensor: T, a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> T:
    """He's initialisation for ReLU layers: normal draws with the variance gain² / fan.

    The fan is the number of a unit's inputs, or of its outputs. The gain is `calculate_gain`'s.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        a: the slope below 0 of the leaky ReLU that follows.
        mode: "fan_in" keeps the size of the activations, and "fan_out" that of the gradients.
        nonlinearity: the activation that follows, such as "relu", "leaky_relu", "tanh" or "linear".

    Returns:
        The tensor.
    """
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity))


def orthogonal_(tensor: T, gain: float = 1.0) -> T:
    """Orthonormal rows, or columns if those are fewer: for recurrent weights.

    Args:
        tensor: the parameter, or the part of one, to fill in place.
        gain: a factor for the weights, such as `calculate_gain` gives.

    Returns:
        The tensor.
    """
    rows, columns = tensor.shape[0], _fans(tensor)["fan_in"]
    q, r = np.linalg.qr(extend.generator().normal(size=(max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))  # without this, QR's sign convention would bias the draw
    return _fill(tensor, gain * (q.T.copy() if rows < columns else q).reshape(tensor.shape))
