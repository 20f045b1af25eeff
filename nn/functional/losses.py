"""Losses. Each takes the prediction, then the target, and reduces by "mean", "sum" or "none"."""

# mypy: no-warn-return-any

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, extend, where
from nn.functional.common import (
    cast_like,
    floats,
    folded,
    narrowed,
    probability,
    untracked,
    widened,
)

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "hinge_loss",
    "huber_loss", "l1_loss", "mse_loss", "nll_loss", "perceptron_loss", "smooth_l1_loss",
    "zero_one_loss",
]  # fmt: skip


Data = Tensor | NDArray[Any]  # labels are bare arrays, and Tensors only while a step is compiled
D = TypeVar("D", Tensor, NDArray[Any])


def check_reduction(reduction: str) -> str:
    """The name of a reduction, checked."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    return reduction


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """The mean or the sum of the losses, or for "none" all of them."""
    if reduction == "mean":
        return losses.mean()
    return losses.sum() if check_reduction(reduction) == "sum" else losses


def _pairs_with(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Whether two shapes are the same, or one is the other as a column."""
    return a == b or a == (*b, 1) or b == (*a, 1)


def paired(input: ArrayLike, target: ArrayLike) -> tuple[Tensor, Tensor]:
    """The prediction, and the target in its shape and dtype.

    Broadcasting (n, 1) against (n,) would compare every row with every other, and still train.
    """
    y = extend.as_tensor(floats(input))
    t = cast_like(target, y)
    if not _pairs_with(y.shape, t.shape):
        raise ValueError(
            f"the prediction has shape {y.shape}, but the target {t.shape}. "
            "This loss needs one target for each predicted number."
        )
    t = t if t.shape == y.shape else t.reshape(y.shape)
    return y, t if t is target else _as_target(t)


def _as_target(data: ArrayLike) -> Tensor:
    """Targets that a loss has converted, under the name that drawings show."""
    tensor = data if isinstance(data, Tensor) else extend.constant(data)
    tensor.label = "target"
    return tensor


def _weights(weight: ArrayLike, like: Tensor, name: str = "weight") -> Tensor:
    """Factors for the entries of `like`; for a column of predictions, a vector is a column too."""
    weight = cast_like(weight, like)
    if (*weight.shape, 1) == like.shape:
        return weight.reshape(like.shape)
    lengths = zip(weight.shape[::-1], like.shape[::-1], strict=False)
    if weight.ndim > like.ndim or any(n not in (1, m) for n, m in lengths):
        raise ValueError(f"{name} has shape {weight.shape}, but the prediction {like.shape}")
    return weight


# Regression


@folded
def mse_loss(input: ArrayLike, target: ArrayLike, *, reduction: str = "mean") -> Tensor:
    """The squared error (y - t)², the usual loss for regression.

    Args:
        input: the predictions y.
        target: the true values t, one for each prediction.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.

    >>> mse_loss([[1.0], [2.0]], [1.0, 4.0]).item()
    2.0
    """
    y, t = paired(input, target)
    return reduced((y - t).square(), reduction)


@folded
def l1_loss(input: ArrayLike, target: ArrayLike, *, reduction: str = "mean") -> Tensor:
    """The absolute error |y - t|, which outliers sway less than the squared one.

    Args:
        input: the predictions y.
        target: the true values t, one for each prediction.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    y, t = paired(input, target)
    return reduced(abs(y - t), reduction)


@folded
def huber_loss(
    input: ArrayLike, target: ArrayLike, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """(y - t)² / 2 up to an error of `delta`, and a straight line from there on.

    Args:
        input: the predictions y.
        target: the true values t, one for each prediction.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        delta: the size of the error at which the parabola turns into a straight line.
    """
    if not delta > 0:
        raise ValueError(f"delta must be positive, got {delta}")
    y, t = paired(input, target)
    error = y - t
    capped = error.clip(-delta, delta)
    return reduced(capped * (error - 0.5 * capped), reduction)


@folded
def smooth_l1_loss(
    input: ArrayLike, target: ArrayLike, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """(y - t)² / (2 `beta`) up to an error of `beta`, and then a line of slope 1.

    Args:
        input: the predictions y.
        target: the true values t, one for each prediction.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        beta: the size of the error at which the parabola turns into a straight line.
    """
    if beta == 0:
        untracked("a beta of 0", beta)
        return l1_loss(input, target, reduction=reduction)
    if not beta > 0:
        raise ValueError(f"beta must not be negative, got {beta}")
    return huber_loss(input, target, reduction, beta) / beta


# Two classes


def signed(input: ArrayLike, target: ArrayLike) -> tuple[Tensor, Tensor]:
    """The scores, and targets of ±1 or of 0 and 1 as ±1."""
    z, t = paired(input, target)
    t = extend.peek(t)
    message = "this loss takes targets of -1 and 1, or of 0 and 1, but got {}"
    extend.require_within(t * (abs(t) != 1), 0, 0, message)
    return z, _as_target(2 * (t > 0).astype(z.dtype) - 1)


@folded
def hinge_loss(
    input: ArrayLike, target: ArrayLike, *, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """max(0, margin - t · z), for scores z and targets of ±1, or of 0 and 1.

    Args:
        input: raw scores z, before any sigmoid.
        target: the class of each score: -1 and 1, or 0 and 1.
        margin: how far ahead the right answer must be to have no loss.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    z, t = signed(input, target)
    return reduced((margin - z * t).relu(), reduction)


@folded
def perceptron_loss(input: ArrayLike, target: ArrayLike, *, reduction: str = "mean") -> Tensor:
    """-t · z where t · z ≤ 0, else 0. A score of 0 counts as wrong, so zero weights can move.

    Args:
        input: raw scores z, before any sigmoid.
        target: the class of each score: -1 and 1, or 0 and 1.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    z, t = signed(input, target)
    agreement = z * t
    return reduced(where(agreement > 0, 0.0, 0.0 - agreement), reduction)


@folded
def zero_one_loss(input: ArrayLike, target: ArrayLike, *, reduction: str = "mean") -> Tensor:
    """1 for each mistake. Its gradient is 0, so descent cannot move.

    One score for each target predicts the positive class where it is above 0. Rows of scores,
    with class indices as targets, predict the class of the largest.

    Args:
        input: raw scores z, before any sigmoid.
        target: the class of each score, or of each row of scores.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    z, target = extend.as_tensor(floats(input)), extend.as_tensor(target)
    if _pairs_with(z.shape, target.shape):
        z, t = signed(z, target)
        return reduced(abs(z.sign().relu() - (t > 0)), reduction)
    labels, _, axis = _labels(z, target, None)
    wrong = z.argmax(axis, keepdims=True) != labels
    # The zero term ties the result to the graph, so that backward() can show the zero slope.
    return reduced((0 * z.sign().sum(axis, keepdims=True) + wrong).sum(axis), reduction)


def _require_binary(t: Tensor) -> None:
    extend.require_within(t, 0, 1, "a binary target must be between 0 and 1, but got {}")


def times(share: Tensor, x: Tensor) -> Tensor:
    """share · x, in which 0 · ∞ counts as 0."""
    counts = share != 0
    return share * where(counts | x.isfinite() if share.requires_grad else counts, x, 0.0)


def _floored_log(p: Tensor) -> Tensor:
    """log(p), but at least -100, and with a finite slope at 0."""
    impossible = p == 0
    return where(impossible, -100.0, (p + impossible).log()).clip(min=-100)


@folded
def binary_cross_entropy(
    input: ArrayLike, target: ArrayLike, weight: ArrayLike | None = None, *, reduction: str = "mean"
) -> Tensor:
    """-t log y - (1 - t) log(1 - y) for probabilities y, with each logarithm at least -100.

    A saturated sigmoid passes no gradient: `binary_cross_entropy_with_logits` has no such fault.

    Args:
        input: probabilities y, from 0 to 1.
        target: t, from 0 to 1, for each entry.
        weight: a factor for each entry's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    y, t = paired(input, target)
    _require_binary(t)
    message = "expected probabilities, but got {}. For scores, use binary_cross_entropy_with_logits"
    extend.require_within(y, 0, 1, message)
    losses = -(t * _floored_log(y)) - (1 - t) * _floored_log(1 - y)
    return reduced(losses if weight is None else losses * _weights(weight, y), reduction)


@folded
def binary_cross_entropy_with_logits(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
    pos_weight: ArrayLike | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(z), exact for any z. `pos_weight` scales the first term.

    Args:
        input: raw scores z, before any sigmoid.
        target: t, from 0 to 1, for each entry.
        weight: a factor for each entry's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        pos_weight: a factor for the loss of the positive class, for each output.

    >>> binary_cross_entropy_with_logits([-200.0], [1]).item()
    200.0
    """
    z, t = paired(input, target)
    _require_binary(t)
    return logistic_losses(z, t, weight, pos_weight, reduction)


def logistic_losses(
    z: Tensor, t: Tensor, weight: ArrayLike | None, pos_weight: ArrayLike | None, reduction: str
) -> Tensor:
    """`binary_cross_entropy_with_logits`, with no check that the targets lie from 0 to 1."""
    if pos_weight is not None:
        positive = _weights(pos_weight, z, "pos_weight") * t
        losses = times(positive, (-z).softplus()) + times(1 - t, z.softplus())
    else:
        losses = extend.logistic_loss(z, t)
    return reduced(losses if weight is None else losses * _weights(weight, z), reduction)


# Many classes


def _class_axis(scores: Tensor) -> int:
    if not scores.shape:
        raise ValueError("this loss needs a score for each class, but the prediction is one number")
    return min(1, scores.ndim - 1)


def _along(vector: D, scores: Tensor, axis: int) -> D:
    """One entry for each class, shaped to broadcast against the scores."""
    after = scores.ndim - axis - 1
    return vector.reshape(-1, *[1] * after) if after else vector


def _class_weights(weight: ArrayLike, scores: Tensor, axis: int) -> Tensor:
    weight = cast_like(weight, scores)
    if weight.shape != (scores.shape[axis],):
        raise ValueError(f"weight has shape {weight.shape}, for {scores.shape[axis]} classes")
    return _along(weight, scores, axis)


def _labels(scores: Tensor, target: Tensor, ignore_index: int | None) -> tuple[Data, Data, int]:
    """Checked labels with the class axis at length 1, their one-hot mask, and that axis."""
    axis, shape = _class_axis(scores), scores.shape
    before, classes, after = shape[:axis], shape[axis], shape[axis + 1 :]
    if target.shape not in ((*before, *after), (*before, 1, *after)):
        raise ValueError(
            f"the prediction has shape {shape}, with {classes} classes on axis {axis}, so class "
            f"indices must have shape {(*before, *after)}, but the target has {target.shape}"
        )
    labels = extend.peek(target).reshape(*before, 1, *after)
    if labels.dtype.kind in "ub":  # these cannot be compared with a negative ignore_index
        labels = labels.astype(np.int64)
    chosen = labels == _along(np.arange(classes), scores, axis)
    if ignore_index is not None and 0 <= ignore_index < classes:
        chosen = chosen & (labels != ignore_index)
    if isinstance(chosen, np.ndarray) and np.count_nonzero(chosen) == labels.size:
        return labels, chosen, axis  # each label has found its class
    unknown = ~chosen.any(axis, keepdims=True)
    if ignore_index is not None:
        unknown = unknown & (labels != ignore_index)
    message = (
        f"with {classes} classes, labels are whole numbers from 0 to {classes - 1}, got {{}}. "
        "The model needs one output for each class."
    )
    extend.require_within(labels * unknown, 0, 0, message)
    return labels, chosen, axis


def _picked(
    log_y: Tensor,
    target: Tensor,
    weight: ArrayLike | None,
    ignore_index: int | None,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """The cross-entropy of log-probabilities against class indices."""
    _, chosen, axis = _labels(log_y, target, ignore_index)
    shares: Any = chosen.astype(log_y.dtype)  # of the kind of `Data` that the labels are
    if weight is not None:
        weight = _class_weights(weight, log_y, axis)
        log_y, shares = log_y * weight, shares * weight
    terms = where(_as_target(chosen), log_y, 0.0)  # a product gives NaN for a class ruled out
    if smoothing:
        spread = where(chosen.any(axis, keepdims=True), log_y, 0.0) / log_y.shape[axis]
        terms = (1 - smoothing) * terms + smoothing * spread
    if reduction == "mean":
        count = -widened(shares).sum()
        count = count if isinstance(count, Tensor) else count.item()  # which an op takes faster
        return narrowed(widened(terms).sum() / count, terms)
    return reduced(-terms.sum(axis), reduction)


@folded
def nll_loss(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    ignore_index: int | None = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of the right class, for the output of `log_softmax`.

    Args:
        input: log-probabilities, of shape (classes,) or (rows, classes, ...).
        target: the index of the right class for each row.
        weight: a factor for each class. With class indices, the mean is a weighted one.
        ignore_index: a class index whose rows count for nothing, such as padding.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """
    log_y = extend.as_tensor(floats(input))
    return _picked(log_y, extend.as_tensor(target), weight, ignore_index, reduction, 0.0)


@folded
def cross_entropy(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    ignore_index: int | None = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The usual loss for classes: -t · log softmax(z), for raw scores z.

    Args:
        input: raw scores z, before any softmax: (classes,) or (rows, classes, ...).
        target: class indices; or one-hot rows or probabilities, shaped like `input`.
        weight: a factor for each class. With class indices, the mean is a weighted one.
        ignore_index: a class index whose rows count for nothing, such as padding.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        label_smoothing: the share of each target that is spread evenly over all classes.

    >>> round(cross_entropy([[0.0, 0.0]], [1]).item(), 4)
    0.6931
    """
    z, target = extend.as_tensor(floats(input)), extend.as_tensor(target)
    axis, smoothing = _class_axis(z), probability("label_smoothing", label_smoothing)
    if target.shape != z.shape or z.shape[axis] == 1:
        return _cross_entropy(z, target, weight, ignore_index, reduction, smoothing)
    if ignore_index is not None and ignore_index != -100:
        raise ValueError("ignore_index needs class indices as the target, not probabilities")
    t = cast_like(target, z)
    message = "a target in the shape of the scores must hold probabilities, but got {}"
    extend.require_within(t, 0, 1, message)
    if target.dtype.kind != "f":  # catches 0/1 labels beside a single score for each row
        message = "integers in the shape of the scores must be one-hot, but they add up to {}"
        extend.require_within(target.sum(axis), 1, 1, message)
    return soft_cross_entropy(z.log_softmax(axis), t, weight, smoothing, reduction)


@extend.on_kernels("cross_entropy", least=256)  # on small scores too, its ops take most of a step
def _cross_entropy(
    z: Tensor,
    target: Tensor,
    weight: ArrayLike | None,
    ignore_index: int | None,
    reduction: str,
    smoothing: float,
) -> Tensor:
    return _picked(
        z.log_softmax(_class_axis(z)), target, weight, ignore_index, reduction, smoothing
    )


def soft_cross_entropy(
    log_y: Tensor, t: Tensor, weight: ArrayLike | None, smoothing: float, reduction: str
) -> Tensor:
    """-t · log y, with no check that the targets t are probabilities."""
    axis = _class_axis(log_y)
    if smoothing:
        t = (1 - smoothing) * t + smoothing / log_y.shape[axis]
    if weight is not None:
        t = t * _class_weights(weight, log_y, axis)
    log_y = where((t == 0) & (log_y == -math.inf), 0.0, log_y)  # 0 · log 0 counts as 0
    return reduced(-(t * log_y).sum(axis), reduction)
