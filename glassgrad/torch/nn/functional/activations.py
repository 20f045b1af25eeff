"""Activations whose PyTorch signature differs from `nn`'s, and those that only PyTorch has."""

# `nn`'s activations may return a Value, but only for a Value.
# mypy: no-warn-return-any, disable-error-code="return-value"

from numpy.typing import DTypeLike

from autograd import Tensor, extend, where
from nn import functional as F
from nn.functional.common import folded, written

__all__ = [
    "celu", "elu_", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu_", "log_softmax", "relu", "relu_", "softmax", "softmin", "softplus", "softshrink",
    "softsign", "tanhshrink", "threshold",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0). Integers stay integers."""
    if isinstance(input, Tensor) and input.dtype.kind != "f":
        return input.copy_(input.clip(min=0)) if inplace else input.clip(min=0)
    return F.relu(input, inplace)


def relu_(input: Tensor) -> Tensor:
    """`relu` in place."""
    return relu(input, True)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu` in place."""
    return F.leaky_relu(input, negative_slope, True)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`elu` in place."""
    return F.elu(input, alpha, True)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta · x)) / beta, and x itself where beta · x is above `threshold`."""
    smooth = F.softplus(input, beta)
    if threshold >= 20 and smooth.dtype.itemsize < 8:  # the two round to the same number
        return smooth
    return where(input * beta > threshold, input, smooth)


def _scores(input: Tensor, dim: int | None, dtype: DTypeLike | None) -> tuple[Tensor, int]:
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
        extend.warn(f"a softmax without `dim` is deprecated in PyTorch. It takes dim={dim} here.")
    return input if dtype is None else input.astype(dtype), dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DTypeLike | None = None
) -> Tensor:
    """exp(x), scaled to add up to 1 along `dim`."""
    return F.softmax(*_scores(input, dim, dtype))


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DTypeLike | None = None
) -> Tensor:
    """log(softmax(x))."""
    return F.log_softmax(*_scores(input, dim, dtype))


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DTypeLike | None = None
) -> Tensor:
    """softmax(-x)."""
    return softmax(-input, dim, dtype=dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable draw of a class. `eps` has no effect, as in PyTorch."""
    return F.gumbel_softmax(logits, tau, hard, dim=dim)


@folded
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x, clipped to the range from `min_val` to `max_val`, at whose ends the slope is 0."""
    result = where(input <= min_val, min_val, where(input >= max_val, max_val, input))
    return written(input, result.astype(input.dtype, copy=False), inplace)


@folded
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6."""
    return written(input, F.relu6(input + 3) / 6, inplace)


@folded
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · hardsigmoid(x)."""
    return written(input, input * hardsigmoid(input), inplace)


@folded
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """alpha · elu(x / alpha)."""
    return written(input, alpha * F.elu(input / alpha), inplace)


@folded
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x where it is above `threshold`, and else `value`."""
    result = where(input <= threshold, value, input).astype(input.dtype, copy=False)
    return written(input, result, inplace)


@folded
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """x where |x| is above `lambd`, and else 0."""
    return where(abs(input) <= lambd, 0.0, input)


@folded
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """x, moved towards 0 by at most `lambd`."""
    return input - input.clip(-lambd, lambd)


@folded
def softsign(input: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    return input / (1 + abs(input))


@folded
def tanhshrink(input: Tensor) -> Tensor:
    """x - tanh(x)."""
    return input - input.tanh()


@folded
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    if input.shape[dim] % 2:
        raise RuntimeError(f"glu halves the axis {dim}, but its length is {input.shape[dim]}")
    a, b = input.chunk(2, dim)
    return a * b.sigmoid()
