"""Limits on the size of gradients, for use between `backward()` and `step()`."""

import functools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from autograd import Tensor, no_grad
from nn.optim.optimizer import distinct_tensors

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(
    parameters: Tensor | Iterable[Tensor], name: str, limit: float | Tensor
) -> dict[Tensor, Tensor]:
    if not isinstance(limit, Tensor) and not limit >= 0:
        raise ValueError(f"{name} must be 0 or more, got {limit!r}")
    tensors = distinct_tensors(parameters)
    if not tensors and isinstance(parameters, Iterator):
        raise ValueError(
            "there is nothing to clip: `parameters` is an iterator that is empty or was used up "
            "before. Keep the parameters in a list, or call model.parameters() each time."
        )
    return {p: p.grad for p in tensors if p.grad is not None}


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0
) -> Tensor:
    """Scale the gradients, taken as one vector, down to `max_norm`. Returns the norm they had.

    An iterator of parameters that is used up is refused, here and in `clip_grad_value_`.

    Args:
        parameters: a tensor or several, whose `.grad` is replaced.
        max_norm: the largest norm that is left alone.
        norm_type: the order of the norm, such as 2 or `math.inf`.

    >>> w = Tensor([3.0, 4.0], requires_grad=True)
    >>> (w * w / 2).sum().backward()
    >>> clip_grad_norm_([w], 1.0).item(), w.grad
    (5.0, Tensor([0.6, 0.8]))
    """
    grads, order = _gradients(parameters, "max_norm", max_norm), float(norm_type)
    if not order > 0:
        raise ValueError(f"norm_type must be above 0, got {norm_type!r}")
    filled = [g for g in grads.values() if g.size]
    if not filled:
        return Tensor(0.0)
    if order == math.inf:
        norm = functools.reduce(Tensor.maximum, [abs(g).max() for g in filled])
    else:  # in float64, since the squares of exploding gradients overflow float32
        wide = [g.astype(np.float64) for g in filled]
        powers = [(g * g if order == 2 else abs(g) ** order).sum() for g in wide]
        norm = sum(powers[1:], powers[0]) ** (1 / order)
    scale = np.minimum(max_norm / (norm + 1e-6), 1.0)
    for p, g in grads.items():
        p.grad = g * scale.astype(g.dtype)
    total: Tensor = norm.astype(np.result_type(*(g.dtype for g in filled)))
    return total


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each entry of the gradients of `parameters` to ±`clip_value`."""
    for p, g in _gradients(parameters, "clip_value", clip_value).items():
        p.grad = g.clip(-clip_value, clip_value)
