"""Losses for predictions that are whole distributions."""

# mypy: no-warn-return-any

import math
from typing import Any

from autograd import Tensor, extend
from nn.functional.common import cast_like, folded
from nn.functional.losses import paired, reduced, times

__all__ = ["gaussian_nll_loss", "kl_div", "poisson_nll_loss"]


@folded
def kl_div(input: Any, target: Any, *, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """The Kullback-Leibler divergence of predictions y from targets t: t · (log t - log y)."""
    log_y, t = paired(input, target)
    if log_target:
        t, log_t = t.exp(), t
    else:
        message = "kl_div takes probabilities as the target, but got {}: see `log_target`"
        extend.require_within(t, 0, math.inf, message)
        log_t = (t + (t == 0)).log()
    losses = times(t, log_t) - times(t, log_y)
    if reduction == "batchmean":
        return losses.sum() / (len(losses) if losses.ndim else 1)
    return reduced(losses, reduction)


@folded
def poisson_nll_loss(
    input: Any, target: Any, log_input: bool = True, *, eps: float = 1e-8, reduction: str = "mean"
) -> Tensor:
    """λ - t log λ: the loss of a model that predicts the rate λ of the counts t."""
    y, t = paired(input, target)
    return reduced(y.exp() - t * y if log_input else y - t * (y + eps).log(), reduction)


@folded
def gaussian_nll_loss(
    input: Any,
    target: Any,
    var: Any,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """(log σ² + (y - t)² / σ²) / 2: the loss for a predicted mean y and variance σ²."""
    y, t = paired(input, target)
    var = cast_like(var, y)
    if var.shape not in (y.shape, y.shape[:-1], (*y.shape[:-1], 1), ()):
        raise ValueError(f"var has shape {var.shape}, but the prediction {y.shape}")
    extend.require_within(var, 0, math.inf, "a variance cannot be {}")
    var = var[..., None] if var.ndim < y.ndim else var
    var = var + (eps - var.detach()).relu()  # a clip would stop a small variance from growing
    losses = 0.5 * (var.log() + (y - t).square() / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)
