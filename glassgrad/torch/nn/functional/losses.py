"""`nn`'s losses with PyTorch's order of arguments, broadcasting and dtypes, and a few more."""

# mypy: no-warn-return-any

import numpy as np

import autograd
from autograd import Tensor, extend, where
from glassgrad.torch import _tensor
from glassgrad.torch._adapters import refuse_options
from nn import functional as F
from nn.functional.common import folded
from nn.functional.losses import logistic_losses, paired, reduced, soft_cross_entropy

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cosine_embedding_loss",
    "cross_entropy", "hinge_embedding_loss", "huber_loss", "kl_div", "l1_loss",
    "margin_ranking_loss", "mse_loss", "multi_margin_loss", "multilabel_soft_margin_loss",
    "nll_loss", "poisson_nll_loss", "smooth_l1_loss", "soft_margin_loss", "triplet_margin_loss",
]  # fmt: skip

Flag = bool | None


def reduction_of(size_average: Flag, reduce: Flag, reduction: str) -> str:
    """`reduction`, unless one of the two deprecated flags is given."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def _promoted(input: Tensor, target: Tensor) -> Tensor:
    """`input` in the wider float of the two. `nn` would narrow the target."""
    if isinstance(target, _tensor.Tensor) and target.dtype.kind == "f":
        return input.astype(np.promote_types(input.dtype, target.dtype), copy=False)
    return input


def _broadcast(input: Tensor, target: Tensor, warn: bool = True) -> tuple[Tensor, Tensor]:
    """Both in one shape. Data that is no tensor of this package is paired as in `nn`."""
    input = _promoted(input, target)
    if not isinstance(target, _tensor.Tensor) or input.shape == target.shape:
        return input, target
    if warn:
        extend.warn(
            f"the target of shape {tuple(target.shape)} is broadcast with the input of shape "
            f"{tuple(input.shape)}, as in PyTorch. That is rarely meant: give them one shape."
        )
    shape = np.broadcast_shapes(input.shape, target.shape)
    return input.broadcast_to(shape), target.broadcast_to(shape)


def _require_same_shape(input: Tensor, target: Tensor) -> None:
    if isinstance(target, _tensor.Tensor) and input.shape != target.shape:
        raise ValueError(
            f"the target has shape {tuple(target.shape)}, but the input {tuple(input.shape)}"
        )


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared error."""
    refuse_options("mse_loss", weight=weight is not None)
    reduction = reduction_of(size_average, reduce, reduction)
    return F.mse_loss(*_broadcast(input, target), reduction=reduction)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute error."""
    refuse_options("l1_loss", weight=weight is not None)
    reduction = reduction_of(size_average, reduce, reduction)
    return F.l1_loss(*_broadcast(input, target), reduction=reduction)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and a straight line from there on."""
    refuse_options("huber_loss", weight=weight is not None)
    return F.huber_loss(*_broadcast(input, target), reduction, delta)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The squared error over 2 `beta` up to `beta`, and then a line of slope 1."""
    reduction = reduction_of(size_average, reduce, reduction)
    return F.smooth_l1_loss(*_broadcast(input, target), reduction=reduction, beta=beta)


@folded
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """-t log y - (1 - t) log(1 - y), for probabilities y."""
    _require_same_shape(input, target)
    reduction = reduction_of(size_average, reduce, reduction)
    if input.dtype.itemsize < 4:  # float16 cannot hold the numbers below
        return F.binary_cross_entropy(input, target, weight, reduction=reduction)
    # Where y (1 - y) is under 1e-12, PyTorch divides the slope by 1e-12 in its place. There the
    # loss is a constant, plus a straight line that is 0 at y.
    y, t = Tensor.detach(input), Tensor.detach(target)
    is_saturated = y * (1 - y) < 1e-12
    losses = F.binary_cross_entropy(where(is_saturated, y, input), target, reduction="none")
    losses = losses + where(is_saturated, input - y, 0) * ((y - t) * 1e12).astype(losses.dtype)
    return reduced(losses if weight is None else losses * weight, reduction)


@folded
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of the sigmoid of `input`."""
    _require_same_shape(input, target)
    reduction = reduction_of(size_average, reduce, reduction)
    z, t = paired(_promoted(input, target), target)
    return logistic_losses(z, t, weight, pos_weight, reduction)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag = None,
    ignore_index: int = -100,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of the right class."""
    reduction = reduction_of(size_average, reduce, reduction)
    return F.nll_loss(input, target, weight, ignore_index=ignore_index, reduction=reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag = None,
    ignore_index: int = -100,
    reduce: Flag = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-t · log softmax(`input`), for class indices, or floats in the shape of `input`."""
    how = reduction_of(size_average, reduce, reduction)
    is_soft = isinstance(target, _tensor.Tensor) and target.dtype.kind == "f"
    if is_soft and target.shape == input.shape and ignore_index < 0:
        return _soft_cross_entropy(_promoted(input, target), target, weight, label_smoothing, how)
    return F.cross_entropy(
        input,
        target,
        weight,
        ignore_index=ignore_index,
        reduction=how,
        label_smoothing=label_smoothing,
    )


def _soft_cross_entropy(
    z: Tensor, t: Tensor, weight: Tensor | None, smoothing: float, reduction: str
) -> Tensor:
    with autograd.scope("cross_entropy", folded=True):
        return soft_cross_entropy(
            z.log_softmax(min(1, z.ndim - 1)), t, weight, smoothing, reduction
        )


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """t · (log t - `input`), for log-probabilities as the input."""
    reduction = reduction_of(size_average, reduce, reduction)
    y, t = _broadcast(input, target, warn=False)
    if reduction == "batchmean" and input.ndim:  # the batch is the input's, before broadcasting
        return F.kl_div(y, t, reduction="sum", log_target=log_target) / len(input)
    return F.kl_div(y, t, reduction=reduction, log_target=log_target)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: Flag = None,
    eps: float = 1e-8,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """λ - t log λ, for a predicted rate λ or its logarithm."""
    refuse_options("poisson_nll_loss", full=full)
    reduction = reduction_of(size_average, reduce, reduction)
    y, t = _broadcast(input, target, warn=False)
    return F.poisson_nll_loss(y, t, log_input, eps=eps, reduction=reduction)


@folded
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin - target · (input1 - input2)). Unlike in `nn`, a target of 0 stays 0."""
    losses = (margin - target * (input1 - input2)).clip(min=0)
    return reduced(losses, reduction_of(size_average, reduce, reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """1 - cos where the target is 1, max(0, cos - margin) where it is -1, and else 0."""
    signs = target.sign().broadcast_to(np.broadcast_shapes(input1.shape, input2.shape)[:-1])
    losses = F.cosine_embedding_loss(input1, input2, signs, margin, reduction="none")
    return reduced(losses * (abs(target) == 1), reduction_of(size_average, reduce, reduction))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin + d(anchor, positive) - d(anchor, negative))."""
    how = reduction_of(size_average, reduce, reduction)
    return F.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, reduction=how)


@folded
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """log(1 + exp(-target · input))."""
    return reduced((-target * input).softplus(), reduction_of(size_average, reduce, reduction))


@folded
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """The input where the target is 1, and max(0, margin - input) where it is -1."""
    losses = where(target != -1, input, 0.0) + where(target != 1, (margin - input).clip(min=0), 0.0)
    return reduced(losses, reduction_of(size_average, reduce, reduction))


@folded
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean over the classes of `binary_cross_entropy_with_logits`."""
    losses = F.binary_cross_entropy_with_logits(input, target, weight, reduction="none")
    return reduced(losses.mean(-1), reduction_of(size_average, reduce, reduction))


@folded
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: Flag = None,
    reduce: Flag = None,
    reduction: str = "mean",
) -> Tensor:
    """The multiclass SVM's loss: the mean over the classes of max(0, margin - lead) ** p."""
    right = F.one_hot(target, input.shape[-1]) == 1
    lead = autograd.sum(where(right, input, 0.0), -1, keepdims=True) - input
    losses = where(right, 0.0, (margin - lead).relu() ** p).mean(-1)
    losses = losses if weight is None else losses * weight[target]
    return reduced(losses, reduction_of(size_average, reduce, reduction))
