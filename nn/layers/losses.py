"""Losses as modules. Each holds the settings of the function that it is named after."""

# mypy: no-warn-return-any

from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from autograd import Tensor
from nn import functional as F
from nn.functional.losses import check_reduction
from nn.module import Module

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HingeLoss", "HuberLoss", "KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss", "NLLLoss",
    "PerceptronLoss", "PoissonNLLLoss", "SmoothL1Loss", "TripletMarginLoss", "ZeroOneLoss",
]  # fmt: skip


class _Loss(Module):
    """Calls `_function` with the prediction, the target and the settings.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function: ClassVar[Callable[..., Any]]
    _more_reductions: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *, reduction: str = "mean") -> None:
        self._keep(reduction=reduction)

    def _keep(self, **settings: Any) -> None:
        if settings["reduction"] not in self._more_reductions:
            check_reduction(settings["reduction"])
        self._settings = tuple(settings)
        for name, setting in settings.items():
            if name.endswith("weight"):
                self.register_buffer(name, setting)
            else:
                setattr(self, name, setting)

    def forward(self, input: ArrayLike, target: ArrayLike) -> Tensor:
        """The loss of `input` and `target`."""
        return self._of(input, target)

    def _of(self, *tensors: ArrayLike) -> Tensor:
        settings = {name: getattr(self, name) for name in self._settings}
        return type(self)._function(*tensors, **settings)

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        plain = [name for name in self._settings if name not in self._buffer_names]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in plain)


class MSELoss(_Loss):
    """The squared error (y - t)², the usual loss for regression. Call it as `loss(y, t)`.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.

    >>> MSELoss()([1.0, 2.0], [1.0, 4.0]).item()
    2.0
    """

    _function = F.mse_loss


class L1Loss(_Loss):
    """The absolute error |y - t|, which outliers sway less than the squared one.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.l1_loss


class HuberLoss(_Loss):
    """(y - t)² / 2 up to an error of `delta`, and a straight line from there on.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        delta: the size of the error at which the parabola turns into a straight line.
    """

    _function = F.huber_loss

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self._keep(reduction=reduction, delta=delta)


class HingeLoss(_Loss):
    """The SVM's loss, max(0, margin - t · z), for scores z and targets of ±1, or of 0 and 1.

    Args:
        margin: how far ahead the right answer must be to have no loss.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.hinge_loss

    def __init__(self, *, margin: float = 1.0, reduction: str = "mean") -> None:
        self._keep(margin=margin, reduction=reduction)


class PerceptronLoss(_Loss):
    """The perceptron's loss for scores z and classes t = ±1: -t · z where t · z ≤ 0, else 0.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.perceptron_loss


class ZeroOneLoss(_Loss):
    """1 for each mistake. Its gradient is 0.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.zero_one_loss


class BCELoss(_Loss):
    """The loss for two classes: -t log y - (1 - t) log(1 - y), for probabilities y.

    Args:
        weight: a factor for each entry's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.binary_cross_entropy

    def __init__(self, weight: ArrayLike | None = None, *, reduction: str = "mean") -> None:
        self._keep(weight=weight, reduction=reduction)


class BCEWithLogitsLoss(_Loss):
    """The loss for two classes, on raw scores z: `BCELoss` of sigmoid(z), exact for any z.

    Args:
        weight: a factor for each entry's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        pos_weight: a factor for the loss of the positive class, for each output.

    >>> round(BCEWithLogitsLoss()([0.0], [1.0]).item(), 4)
    0.6931
    """

    _function = F.binary_cross_entropy_with_logits

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        reduction: str = "mean",
        pos_weight: ArrayLike | None = None,
    ) -> None:
        self._keep(weight=weight, reduction=reduction, pos_weight=pos_weight)


class NLLLoss(_Loss):
    """Minus the log-probability of the right class, for the output of `LogSoftmax`.

    Args:
        weight: a factor for each class. With class indices, the mean is a weighted one.
        ignore_index: a class index whose rows count for nothing, such as padding.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.nll_loss

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        ignore_index: int | None = -100,
        reduction: str = "mean",
    ) -> None:
        self._keep(weight=weight, ignore_index=ignore_index, reduction=reduction)


class CrossEntropyLoss(_Loss):
    """The usual loss for classes: -t · log softmax(z). Call it as `loss(z, t)`.

    z holds raw scores of shape (rows, classes), with no softmax before it. t holds the class index
    of each row, or one-hot rows or probabilities.

    Args:
        weight: a factor for each class. With class indices, the mean is a weighted one.
        ignore_index: a class index whose rows count for nothing, such as padding.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        label_smoothing: the share of each target that is spread evenly over all classes.

    >>> round(CrossEntropyLoss()([[0.0, 0.0]], [1]).item(), 4)
    0.6931
    """

    _function = F.cross_entropy

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        ignore_index: int | None = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self._keep(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )


class SmoothL1Loss(_Loss):
    """(y - t)² / (2 `beta`) up to an error of `beta`, and then a line of slope 1.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
        beta: the size of the error at which the parabola turns into a straight line.
    """

    _function = F.smooth_l1_loss

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        self._keep(reduction=reduction, beta=beta)


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence t · (log t - log y). Call it as `loss(log_y, t)`.

    Args:
        reduction: "batchmean" divides the sum by the number of rows, which gives the divergence.
            "mean" divides it by all entries; there are also "sum" and "none".
        log_target: whether the target holds logarithms too.
    """

    _function = F.kl_div
    _more_reductions = ("batchmean",)

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        self._keep(reduction=reduction, log_target=log_target)


class PoissonNLLLoss(_Loss):
    """λ - t log λ: the loss of a model that predicts the rate λ of the counts t.

    Args:
        log_input: whether the input is log λ, and not λ.
        eps: added to λ before its logarithm is taken.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.poisson_nll_loss

    def __init__(
        self, log_input: bool = True, *, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        self._keep(log_input=log_input, eps=eps, reduction=reduction)


class GaussianNLLLoss(_Loss):
    """(log σ² + (y - t)² / σ²) / 2, for a predicted mean y and variance σ²: `loss(y, t, σ²)`.

    Args:
        full: whether to add the constant log(2π) / 2.
        eps: the least variance.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.gaussian_nll_loss

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        self._keep(full=full, eps=eps, reduction=reduction)

    def forward(self, input: ArrayLike, target: ArrayLike, var: ArrayLike) -> Tensor:  # type: ignore[override]
        """The loss of `input`, `target` and `var`."""
        return self._of(input, target, var)


class _PairLoss(_Loss):
    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        self._keep(margin=margin, reduction=reduction)

    def forward(self, input1: ArrayLike, input2: ArrayLike, target: ArrayLike) -> Tensor:  # type: ignore[override]
        """The loss of `input1`, `input2` and `target`."""
        return self._of(input1, input2, target)


class MarginRankingLoss(_PairLoss):
    """max(0, margin - t · (a - b)), where t is 1 if a should be the larger, and else -1.

    Args:
        margin: how far ahead the right answer must be to have no loss.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.margin_ranking_loss


class CosineEmbeddingLoss(_PairLoss):
    """For pairs of rows: 1 - cos where the target is 1, and max(0, cos - margin) where -1.

    Args:
        margin: the cosine up to which a pair with the target -1 has no loss.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.cosine_embedding_loss


class TripletMarginLoss(_Loss):
    """max(0, margin + d(anchor, positive) - d(anchor, negative)), with the distance d.

    Args:
        margin: how far ahead the right answer must be to have no loss.
        p: the order of the norm. 2 is the Euclidean one.
        eps: added to each difference.
        swap: whether the negative's distance is that to the nearer of the anchor and the positive.
        reduction: "mean" or "sum" of the losses, or "none" to keep each.
    """

    _function = F.triplet_margin_loss

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
    ) -> None:
        self._keep(margin=margin, p=p, eps=eps, swap=swap, reduction=reduction)

    def forward(self, anchor: ArrayLike, positive: ArrayLike, negative: ArrayLike) -> Tensor:  # type: ignore[override]
        """The loss of `anchor`, `positive` and `negative`."""
        return self._of(anchor, positive, negative)
