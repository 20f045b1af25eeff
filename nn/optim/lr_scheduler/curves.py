"""Schedules that follow one curve.

Where it can, a schedule gives each rate from the last one. So a rate set by hand counts, and
several schedules on one optimiser multiply.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from nn.optim.lr_scheduler.base import LRScheduler, for_each_group, require_whole
from nn.optim.optimizer import Optimizer

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "ExponentialLR",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "PolynomialLR",
    "StepLR",
]

Factors = Callable[[int], float] | Sequence[Callable[[int], float]]


class _Scaling(LRScheduler):
    """A schedule whose rate is the first one times `_factor(epoch)`.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
    """

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _is_absolute(self, epoch: int) -> bool:
        return epoch > 0 and self._factor(epoch - 1) == 0 != self._factor(epoch)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        before = self._factor(self.last_epoch - 1) if self.last_epoch else 1.0
        now = self._factor(self.last_epoch)
        if before == 0:
            return [base * now for base in self.base_lrs]
        return [lr * (now / before) for lr in self.get_last_lr()]


class StepLR(LRScheduler):
    """Multiply the `optimizer`'s rate by `gamma` every `step_size` epochs.

    >>> import nn
    >>> optimizer = nn.optim.SGD(nn.Linear(2, 1).parameters(), lr=1.0)
    >>> scheduler = StepLR(optimizer, step_size=2, gamma=0.5)
    >>> for epoch in range(4):
    ...     print(scheduler.get_last_lr())
    ...     optimizer.step()
    ...     scheduler.step()
    [1.0]
    [1.0]
    [0.5]
    [0.5]
    """

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        require_whole("step_size", step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [lr * self.gamma if due else lr for lr in self.get_last_lr()]


class MultiStepLR(LRScheduler):
    """Multiply the `optimizer`'s rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1) -> None:
        self.milestones, self.gamma = sorted(milestones), gamma
        for milestone in self.milestones:
            require_whole("a milestone", milestone, least=0)
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        factor = self.gamma ** self.milestones.count(self.last_epoch)
        return [lr * factor for lr in self.get_last_lr()]


class ExponentialLR(LRScheduler):
    """Multiply the `optimizer`'s rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        self.gamma = gamma
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        return [lr * self.gamma if self.last_epoch else lr for lr in self.get_last_lr()]


class ConstantLR(_Scaling):
    """Use `factor` times the `optimizer`'s rate for `total_iters` epochs, and then all of it."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5) -> None:
        require_whole("total_iters", total_iters, least=0)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Scaling):
    """A warm-up or a decay along a straight line.

    The `optimizer`'s rate goes from `start_factor` to `end_factor` times itself in `total_iters`
    epochs, and stays there.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
    ) -> None:
        require_whole("total_iters", total_iters)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer)

    def _factor(self, epoch: int) -> float:
        share = min(epoch / self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * share


class PolynomialLR(_Scaling):
    """The `optimizer`'s rate times (1 − epoch / `total_iters`) ** `power`, and then zero."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0) -> None:
        require_whole("total_iters", total_iters)
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer)

    def _factor(self, epoch: int) -> float:
        return math.pow(max(1 - epoch / self.total_iters, 0), self.power)


class CosineAnnealingLR(LRScheduler):
    """Lower the `optimizer`'s rate to `eta_min` along half a cosine wave of `T_max` epochs."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be above 0, got {T_max!r}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        # Each rate comes from the last, so a rate set by hand or by another schedule counts.
        rates, low = self.get_last_lr(), self.eta_min
        if self.last_epoch == 0:
            return rates
        before, now = self._height(self.last_epoch - 1), self._height(self.last_epoch)
        if before == 0:  # the wave rises again
            return [lr + (base - low) * now for lr, base in zip(rates, self.base_lrs, strict=True)]
        return [low + (lr - low) * now / before for lr in rates]

    def _is_absolute(self, epoch: int) -> bool:
        return epoch > 0 and self._height(epoch - 1) == 0

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2


class LambdaLR(LRScheduler):
    """The `optimizer`'s first rate times `lr_lambda(epoch)`, a function or one for each group."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Factors) -> None:
        self.lr_lambdas = lr_lambda
        super().__init__(optimizer)

    def _is_absolute(self, epoch: int) -> bool:
        return True

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        factors = for_each_group("lr_lambda", self.lr_lambdas, len(self.base_lrs))
        return [base * f(self.last_epoch) for base, f in zip(self.base_lrs, factors, strict=True)]


class MultiplicativeLR(LRScheduler):
    """The `optimizer`'s last rate times `lr_lambda(epoch)`, a function or one for each group."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Factors) -> None:
        self.lr_lambdas = lr_lambda
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        rates, t = self.get_last_lr(), self.last_epoch
        factors = for_each_group("lr_lambda", self.lr_lambdas, len(rates))
        return [lr * f(t) if t else lr for lr, f in zip(rates, factors, strict=True)]
