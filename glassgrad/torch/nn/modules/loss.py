"""Losses as modules, with PyTorch's order of arguments."""

# mypy: disable-error-code="assignment, misc, override"

import nn
from glassgrad.torch._tensor import Tensor
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.functional.losses import Flag, reduction_of
from glassgrad.torch.nn.modules.module import Module
from nn.layers import losses

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss",
    "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss", "PoissonNLLLoss", "SmoothL1Loss",
    "SoftMarginLoss", "TripletMarginLoss",
]  # fmt: skip


class _Loss(losses._Loss, Module):
    """The base of the losses, which calls `_function` with the tensors and the settings."""

    def __init__(
        self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None:
        self._keep(reduction=reduction_of(size_average, reduce, reduction))

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return ""


class _WeightedLoss(_Loss):
    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(weight=weight, reduction=reduction_of(size_average, reduce, reduction))


class MSELoss(_Loss, nn.MSELoss):
    """`functional.mse_loss` as a module."""

    _function = F.mse_loss


class L1Loss(_Loss, nn.L1Loss):
    """`functional.l1_loss` as a module."""

    _function = F.l1_loss


class HuberLoss(_Loss, nn.HuberLoss):
    """`functional.huber_loss` as a module."""

    _function = F.huber_loss

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self._keep(delta=delta, reduction=reduction)


class SmoothL1Loss(_Loss, nn.SmoothL1Loss):
    """`functional.smooth_l1_loss` as a module."""

    _function = F.smooth_l1_loss

    def __init__(
        self,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        self._keep(beta=beta, reduction=reduction_of(size_average, reduce, reduction))


class BCELoss(_WeightedLoss, nn.BCELoss):
    """`functional.binary_cross_entropy` as a module."""

    _function = F.binary_cross_entropy


class BCEWithLogitsLoss(_Loss, nn.BCEWithLogitsLoss):
    """`functional.binary_cross_entropy_with_logits` as a module."""

    _function = F.binary_cross_entropy_with_logits

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        self._keep(
            weight=weight,
            pos_weight=pos_weight,
            reduction=reduction_of(size_average, reduce, reduction),
        )


class NLLLoss(_WeightedLoss, nn.NLLLoss):
    """`functional.nll_loss` as a module."""

    _function = F.nll_loss

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        ignore_index: int = -100,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction_of(size_average, reduce, reduction),
        )


class CrossEntropyLoss(_WeightedLoss, nn.CrossEntropyLoss):
    """`functional.cross_entropy` as a module."""

    _function = F.cross_entropy

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: Flag = None,
        ignore_index: int = -100,
        reduce: Flag = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self._keep(
            weight=weight,
            ignore_index=ignore_index,
            label_smoothing=label_smoothing,
            reduction=reduction_of(size_average, reduce, reduction),
        )


class KLDivLoss(_Loss, nn.KLDivLoss):
    """`functional.kl_div` as a module."""

    _function = F.kl_div

    def __init__(
        self,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        self._keep(log_target=log_target, reduction=reduction_of(size_average, reduce, reduction))


class PoissonNLLLoss(_Loss, nn.PoissonNLLLoss):
    """`functional.poisson_nll_loss` as a module."""

    _function = F.poisson_nll_loss

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: Flag = None,
        eps: float = 1e-8,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(
            log_input=log_input,
            full=full,
            eps=eps,
            reduction=reduction_of(size_average, reduce, reduction),
        )


class GaussianNLLLoss(nn.GaussianNLLLoss, _Loss):
    """`nn.GaussianNLLLoss`."""


class MarginRankingLoss(_Loss, nn.MarginRankingLoss):
    """`functional.margin_ranking_loss` as a module."""

    _function = F.margin_ranking_loss

    def __init__(
        self,
        margin: float = 0.0,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(margin=margin, reduction=reduction_of(size_average, reduce, reduction))


class CosineEmbeddingLoss(_Loss, nn.CosineEmbeddingLoss):
    """`functional.cosine_embedding_loss` as a module."""

    _function = F.cosine_embedding_loss

    def __init__(
        self,
        margin: float = 0.0,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(margin=margin, reduction=reduction_of(size_average, reduce, reduction))


class TripletMarginLoss(_Loss, nn.TripletMarginLoss):
    """`functional.triplet_margin_loss` as a module."""

    _function = F.triplet_margin_loss

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(
            margin=margin,
            p=p,
            eps=eps,
            swap=swap,
            reduction=reduction_of(size_average, reduce, reduction),
        )


class SoftMarginLoss(_Loss):
    """`functional.soft_margin_loss` as a module."""

    _function = F.soft_margin_loss


class HingeEmbeddingLoss(_Loss):
    """`functional.hinge_embedding_loss` as a module."""

    _function = F.hinge_embedding_loss

    def __init__(
        self,
        margin: float = 1.0,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(margin=margin, reduction=reduction_of(size_average, reduce, reduction))


class MultiLabelSoftMarginLoss(_WeightedLoss):
    """`functional.multilabel_soft_margin_loss` as a module."""

    _function = F.multilabel_soft_margin_loss


class MultiMarginLoss(_WeightedLoss):
    """`functional.multi_margin_loss` as a module."""

    _function = F.multi_margin_loss

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: Flag = None,
        reduce: Flag = None,
        reduction: str = "mean",
    ) -> None:
        self._keep(
            p=p,
            margin=margin,
            weight=weight,
            reduction=reduction_of(size_average, reduce, reduction),
        )
