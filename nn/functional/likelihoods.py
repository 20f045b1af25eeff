"""Losses for predictions that are whole distributions."""

# mypy: no-warn-return-any

import math

from numpy.typing import ArrayLike

from autograd import Tensor, extend
from nn.functional.common import cast_like, folded
from nn.functional.losses import paired, reduced, times

__all__ = ["gaussian_nll_loss", "kl_div", "poisson_nll_loss"]


@folded
def kl_div(
    input: ArrayLike, target: ArrayLike, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """The Kullback-Leibler divergence of predictions y from targets t: t · (log t - log y).

    Args:
        input: log-probabilities, log y.
        target: probabilities t, or with `log_target` their logarithms.
        reduction: "batchmean" divides the sum by the number of rows, which gives the divergence.
            "mean" divides it by all entries; there are also "sum" and "none".
        log_target: whether the target holds logarithms too.
    """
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
    input: ArrayLike,
    target: ArrayLike,
    log_input: bool = True,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """λ - t log λ: the loss of a model that predicts the rate λ of the counts t.

    Args:
        input: log λ, or without `log_input` the rate λ itself.
        target: the counts t.
        log_input: whether the input is log λ, and not λ.
        eps: added to λ before its logarithm is taken.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    y, t = paired(input, target)
    return reduced(y.exp() - t * y if log_input else y - t * (y + eps).log(), reduction)


@folded
def gaussian_nll_loss(
    input: ArrayLike,
    target: ArrayLike,
    var: ArrayLike,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """(log σ² + (y - t)² / σ²) / 2: the loss for a predicted mean y and variance σ².

    Args:
        input: the predictions y.
        target: the true values t, one for each prediction.
        var: the predicted variance σ², for each entry, each row or all.
        full: whether to add the constant log(2π) / 2.
        eps: the least variance.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    y, t = paired(input, target)
    var = cast_like(var, y)
    if var.shape not in (y.shape, y.shape[:-1], (*y.shape[:-1], 1), ()):
        raise ValueError(f"var has shape {var.shape}, but the prediction {y.shape}")
    extend.require_within(var, 0, math.inf, "a variance cannot be {}")
    var = var[..., None] if var.ndim < y.ndim else var
    var = var + (eps - var.detach()).relu()  # a clip would stop a small variance from growing
    losses = 0.5 * (var.log() + (y - t).square() / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)
