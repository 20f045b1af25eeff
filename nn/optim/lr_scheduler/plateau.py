"""The schedule that watches the loss."""

import math
from collections.abc import Sequence
from typing import Literal, SupportsFloat

from nn.optim.lr_scheduler.base import LRScheduler, for_each_group, require_whole
from nn.optim.optimizer import Optimizer
from nn.optim.update import number

__all__ = ["ReduceLROnPlateau"]


class ReduceLROnPlateau(LRScheduler):
    """Lower the `optimizer`'s rate when a metric stops improving. Call `step(metric)`.

    A relative `threshold` is a share of the best value's size. So a flat negative loss is a plateau
    too, which in PyTorch it is not.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        mode: "min" if lower is better, or "max".
        factor: what the rate is multiplied by.
        patience: how many epochs without improvement are let pass.
        threshold: the least change that counts as an improvement.
        threshold_mode: "rel" if that is a share of the best value, or "abs".
        cooldown: how many epochs after a reduction are not counted.
        min_lr: the lowest rate, for all groups or for each.
        eps: a reduction smaller than this is left out.
    """

    needs_metric = True

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0.0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', got {mode!r}")
        if threshold_mode not in ("rel", "abs"):
            raise ValueError(f"threshold_mode must be 'rel' or 'abs', got {threshold_mode!r}")
        if not 0 <= factor < 1:
            raise ValueError(f"factor must be from 0 up to 1, without 1, got {factor!r}")
        require_whole("patience", patience, least=0)
        require_whole("cooldown", cooldown, least=0)
        self.mode, self.factor, self.patience, self.cooldown = mode, factor, patience, cooldown
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.min_lr, self.eps = min_lr, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = 0
        super().__init__(optimizer)

    def _improves(self, value: float) -> bool:
        sign = -1 if self.mode == "min" else 1
        if self.threshold_mode == "rel":
            # The margin is a share of |best|, so that it also lies ahead of a negative best.
            margin = sign * math.copysign(self.threshold, self.best)
            return sign * value > sign * self.best * (1 + margin)
        return sign * value > sign * self.best + self.threshold

    def step(self, metrics: SupportsFloat | None = None) -> None:
        """End an epoch in which the watched quantity was `metrics`."""
        if metrics is None:
            raise TypeError("ReduceLROnPlateau watches a number: call step(validation_loss)")
        if self._improves(value := number(metrics)):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        super().step()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        rates = self.get_last_lr()
        floors = for_each_group("min_lr", self.min_lr, len(rates))
        if self.num_bad_epochs <= self.patience:
            return rates
        lower = [max(lr * self.factor, floor) for lr, floor in zip(rates, floors, strict=True)]
        return [new if lr - new > self.eps else lr for lr, new in zip(rates, lower, strict=True)]
