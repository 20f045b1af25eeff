"""Normalisation: shift and scale to mean 0 and variance 1, then by a learned weight and bias."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, extend
from nn.functional.common import (
    cast_like,
    floats,
    folded,
    narrowed,
    positive,
    shape_error,
    untracked,
    widened,
)

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]


def _input(input: ArrayLike, *state: ArrayLike | None) -> Tensor:
    """The input in the dtype of the layer, if that has any tensor to tell it by."""
    like = next((tensor for tensor in state if isinstance(tensor, Tensor)), None)
    return floats(input if like is None else cast_like(input, like))


def _moments(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the deviations from it, and their mean square."""
    x = widened(x)
    mean = x.mean(axes, keepdims=True)
    deviation = x - mean
    return mean, deviation, deviation.square().mean(axes, keepdims=True)


def _follow(running: Tensor | None, latest: Tensor, momentum: float | Tensor) -> None:
    if running is not None:
        untracked("momentum", momentum)
        latest = extend.peek(latest).reshape(running.shape)
        extend.assign(running, (1 - momentum) * extend.peek(running) + momentum * latest)


@folded
def batch_norm(
    input: ArrayLike,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1) over all other axes.

    In training, the batch's own statistics are used, and the running ones move towards them by
    the share `momentum`. Otherwise the running ones are used.

    Args:
        input: the input, of shape (batch, channels, ...).
        running_mean: a tensor with an entry for each channel, which training updates; or None.
        running_var: a tensor with an entry for each channel, which training updates; or None.
        weight: a factor for each channel, or None.
        bias: a number to add to each channel, or None.
        training: whether to use the batch's statistics, and not the running ones.
        momentum: the share of the way that the running statistics move towards each batch's.
        eps: added to the variance, so that the divisor is never 0.
    """
    if not all(r is None or isinstance(r, Tensor) for r in (running_mean, running_var)):
        raise TypeError("the running statistics must be Tensors, so that they can be updated")
    x = _input(input, weight, running_mean)
    _require_channels("batch_norm", x, running_mean, running_var, weight, bias)
    if training:
        axes = 0, *range(2, x.ndim)
        n = math.prod(x.shape[axis] for axis in axes)
        if n < 2:
            raise ValueError(
                "batch normalisation needs more than one value for each channel in training, but "
                f"got shape {x.shape}. Use larger batches, or call eval() first to predict."
            )
        out, mean, variance = _by_batch(x, weight, bias, axes, eps)
        _follow(running_mean, mean, momentum)
        _follow(running_var, variance * (n / (n - 1)), momentum)  # the unbiased estimate
        return out
    if running_mean is None or running_var is None:
        raise ValueError("outside training, batch_norm needs running_mean and running_var")
    return _by_statistics(x, running_mean, running_var, weight, bias, eps)


@extend.on_kernels("batch_norm")
def _by_batch(
    x: Tensor, weight: ArrayLike | None, bias: ArrayLike | None, axes: tuple[int, ...], eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and the mean and the variance of each channel."""
    mean, deviation, variance = _moments(x, axes)
    out = _standardized(x, deviation, variance, weight, bias, eps)
    return out, Tensor.detach(mean), Tensor.detach(variance)


@extend.on_kernels("batch_norm")
def _by_statistics(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    eps: float,
) -> Tensor:
    per_channel = (1, -1, *[1] * (x.ndim - 2))
    deviation = widened(x) - mean.reshape(per_channel)
    return _standardized(x, deviation, widened(variance).reshape(per_channel), weight, bias, eps)


def _standardized(
    x: Tensor,
    deviation: Tensor,
    variance: Tensor,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    eps: float,
) -> Tensor:
    # The two factors are joined while they are still small, which saves a pass over the batch.
    gain = 1 if weight is None else cast_like(weight, x).reshape(variance.shape)
    return _rescaled(deviation * (gain / (variance + eps).sqrt()), None, bias, x)


@folded
def layer_norm(
    input: ArrayLike,
    normalized_shape: int | Sequence[int],
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example over its last axes, which have the shape `normalized_shape`.

    Args:
        input: of shape (..., *normalized_shape).
        normalized_shape: the shape of the last axes, which are normalised together; or one length.
        weight: factors in the shape `normalized_shape`, or None.
        bias: numbers to add, in the shape `normalized_shape`, or None.
        eps: added to the variance, so that the divisor is never 0.
    """
    x = _input(input, weight)
    axes = _last_axes("LayerNorm", x, normalized_shape, weight, bias)
    return _layer_norm(x, _optional(weight, x), _optional(bias, x), axes, eps)


def _optional(parameter: ArrayLike | None, like: Tensor) -> Tensor | None:
    return None if parameter is None else cast_like(parameter, like)


@extend.on_kernels("layer_norm", core=lambda x, weight, bias, axes, eps: len(axes))
def _layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, axes: tuple[int, ...], eps: float
) -> Tensor:
    _, deviation, variance = _moments(x, axes)
    out = deviation * (1 / (variance + eps).sqrt())
    out = out if weight is None else out * weight
    return narrowed(out if bias is None else out + bias, x)


@folded
def rms_norm(
    input: ArrayLike,
    normalized_shape: int | Sequence[int],
    weight: ArrayLike | None = None,
    eps: float | None = None,
) -> Tensor:
    """x / √(mean(x²) + `eps`) · `weight`, with the mean over the last axes.

    Args:
        input: of shape (..., *normalized_shape).
        normalized_shape: the shape of the last axes, which are normalised together; or one length.
        weight: factors in the shape `normalized_shape`, or None.
        eps: added to the mean square. None is the precision of the floats.
    """
    x = _input(input, weight)
    axes = _last_axes("RMSNorm", x, normalized_shape, weight, None)
    return _rms_norm(x, _optional(weight, x), axes, eps)


@extend.on_kernels("rms_norm", core=lambda x, weight, axes, eps: len(axes))
def _rms_norm(x: Tensor, weight: Tensor | None, axes: tuple[int, ...], eps: float | None) -> Tensor:
    wide = widened(x)
    eps = float(np.finfo(wide.dtype).eps) if eps is None else eps
    out = wide / (wide.square().mean(axes, keepdims=True) + eps).sqrt()
    return narrowed(out if weight is None else out * weight, x)


def _last_axes(
    name: str,
    x: Tensor,
    lengths: int | Sequence[int],
    weight: ArrayLike | None,
    bias: ArrayLike | None,
) -> tuple[int, ...]:
    """The last axes of `x`, once they and the parameters are found to have these lengths."""
    shape = tuple(lengths) if isinstance(lengths, Sequence) else (lengths,)
    if x.shape[-len(shape) :] != shape:
        raise shape_error(f"{name}({shape})", f"(..., {', '.join(map(str, shape))})", x)
    for kind, vector in {"weight": weight, "bias": bias}.items():
        if vector is not None and (given := cast_like(vector, x).shape) != shape:
            raise ValueError(f"{name}({shape}) needs a {kind} of that shape, but got {given}")
    return tuple(range(-len(shape), 0))


@folded
def group_norm(
    input: ArrayLike,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example within each of `num_groups` groups of channels (axis 1).

    Args:
        input: the input, of shape (batch, channels, ...).
        num_groups: the number of equal groups that the channels fall into.
        weight: a factor for each channel, or None.
        bias: a number to add to each channel, or None.
        eps: added to the variance, so that the divisor is never 0.
    """
    x = _input(input, weight)
    _require_channels("group_norm", x, weight, bias)
    if x.shape[1] % positive("num_groups", num_groups):
        raise ValueError(f"{num_groups} groups must divide the channels (axis 1) of {x.shape}")
    return _group_norm(x, weight, bias, num_groups, eps)


@extend.on_kernels("group_norm")
def _group_norm(
    x: Tensor, weight: ArrayLike | None, bias: ArrayLike | None, num_groups: int, eps: float
) -> Tensor:
    groups = x.reshape(len(x), num_groups, math.prod(x.shape[1:]) // num_groups)
    _, deviation, variance = _moments(groups, (2,))
    return _rescaled((deviation / (variance + eps).sqrt()).reshape(x.shape), weight, bias, x)


@folded
def instance_norm(
    input: ArrayLike,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1) of each example by itself.

    Args:
        input: the input, of shape (batch, channels, ...).
        running_mean: a tensor with an entry for each channel, which training updates; or None.
        running_var: a tensor with an entry for each channel, which training updates; or None.
        weight: a factor for each channel, or None.
        bias: a number to add to each channel, or None.
        use_input_stats: whether to use each example's own statistics, and not the running ones.
        momentum: the share of the way that the running statistics move towards each batch's.
        eps: added to the variance, so that the divisor is never 0.
    """
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    x = _input(input, weight, running_mean)
    _require_channels("instance_norm", x, running_mean, running_var, weight, bias)
    if (n := math.prod(x.shape[2:])) < 2:
        raise shape_error("instance_norm", "(batch, channels, ...) with several pixels", x)
    mean, deviation, variance = _moments(x, tuple(range(2, x.ndim)))
    _follow(running_mean, mean.detach().mean(0), momentum)
    _follow(running_var, variance.detach().mean(0) * (n / (n - 1)), momentum)
    return _rescaled(deviation / (variance + eps).sqrt(), weight, bias, x)


def _require_channels(name: str, x: Tensor, *vectors: ArrayLike | None) -> None:
    for vector in vectors:
        if x.ndim < 2 or (vector is not None and np.shape(vector)[0] != x.shape[1]):
            channels = "channels" if vector is None else np.shape(vector)[0]
            raise shape_error(name, f"(batch, {channels}, ...)", x)


def _rescaled(out: Tensor, weight: ArrayLike | None, bias: ArrayLike | None, x: Tensor) -> Tensor:
    """The normalised `x`, with each channel's weight and bias."""
    per_channel = (1, -1, *[1] * (x.ndim - 2))
    out = out if weight is None else out * cast_like(weight, x).reshape(per_channel)
    return narrowed(out if bias is None else out + cast_like(bias, x).reshape(per_channel), x)
