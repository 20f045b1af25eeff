"""Normalisation: shift and scale to mean 0 and variance 1, then by a learned weight and bias."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from typing import Any

from autograd import Tensor, extend
from nn.functional.common import cast_like, floats, folded, narrowed, shape_error, widened

__all__ = ["batch_norm", "layer_norm"]


def _input(input: Any, *state: Any) -> Any:
    """The input in the dtype of the layer, if that has any tensor to tell it by."""
    like = next((tensor for tensor in state if isinstance(tensor, Tensor)), None)
    return floats(input if like is None else cast_like(input, like))


def _moments(x: Any, axes: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """The mean, the deviations from it, and their mean square."""
    x = widened(x)
    mean = x.mean(axes, keepdims=True)
    deviation = x - mean
    return mean, deviation, deviation.square().mean(axes, keepdims=True)


def _follow(running: Tensor | None, latest: Any, momentum: Any) -> None:
    if running is not None:
        latest = extend.peek(latest).reshape(running.shape)
        extend.assign(running, (1 - momentum) * extend.peek(running) + momentum * latest)


@folded
def batch_norm(
    input: Any,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1) over all other axes.

    In training, the batch's own statistics are used, and the running ones move towards them by
    the share `momentum`. Otherwise the running ones are used.
    """
    if not all(r is None or isinstance(r, Tensor) for r in (running_mean, running_var)):
        raise TypeError("the running statistics must be Tensors, so that they can be updated")
    x = _input(input, weight, running_mean)
    for vector in (running_mean, running_var, weight, bias):
        if x.ndim < 2 or (vector is not None and len(vector) != x.shape[1]):
            channels = "channels" if vector is None else len(vector)
            raise shape_error("batch_norm", f"(batch, {channels}, ...)", x)
    axes, per_channel = (0, *range(2, x.ndim)), (1, -1, *[1] * (x.ndim - 2))
    if training:
        n = math.prod(x.shape[axis] for axis in axes)
        if n < 2:
            raise ValueError(
                "batch normalisation needs more than one value for each channel in training, but "
                f"got shape {x.shape}. Use larger batches, or call eval() first to predict."
            )
        mean, deviation, variance = _moments(x, axes)
        _follow(running_mean, mean, momentum)
        _follow(running_var, variance.detach() * (n / (n - 1)), momentum)  # the unbiased estimate
    elif running_mean is None or running_var is None:
        raise ValueError("outside training, batch_norm needs running_mean and running_var")
    else:
        deviation = widened(x) - running_mean.reshape(per_channel)
        variance = widened(running_var).reshape(per_channel)
    # The two factors are joined while they are still small, which saves a pass over the batch.
    gain = 1 if weight is None else cast_like(weight, x).reshape(per_channel)
    out = deviation * (gain / (variance + eps).sqrt())
    return narrowed(out if bias is None else out + cast_like(bias, x).reshape(per_channel), x)


@folded
def layer_norm(
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example over its last axes, which have the shape `normalized_shape`."""
    shape = (
        tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    )
    x = _input(input, weight)
    if x.shape[-len(shape) :] != shape:
        raise shape_error(f"LayerNorm({shape})", f"(..., {', '.join(map(str, shape))})", x)
    for name, vector in {"weight": weight, "bias": bias}.items():
        if vector is not None and (given := cast_like(vector, x).shape) != shape:
            raise ValueError(f"LayerNorm({shape}) needs a {name} of that shape, but got {given}")
    _, deviation, variance = _moments(x, tuple(range(-len(shape), 0)))
    out = deviation / (variance + eps).sqrt()
    out = out if weight is None else out * cast_like(weight, x)
    return narrowed(out if bias is None else out + cast_like(bias, x), x)
