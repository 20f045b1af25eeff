"""Schedules that set an optimiser's learning rate from the number of epochs that have passed."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nn.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "LRScheduler", "LambdaLR", "StepLR"]


class LRScheduler:
    """The base of the schedules. A subclass defines `get_lr()`, from `last_epoch`."""

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule needs an optimiser, not {type(optimizer).__name__}")
        self.optimizer = optimizer
        self.base_lrs: list[float] = []
        self.last_epoch = 0
        self._set_rates()

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for epoch `last_epoch`."""
        raise NotImplementedError

    def get_last_lr(self) -> list[float]:
        """The rate that each parameter group has now."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self) -> None:
        """Move on by one epoch."""
        self.last_epoch += 1
        self._set_rates()

    def _set_rates(self) -> None:
        groups = self.optimizer.param_groups
        for group in groups[len(self.base_lrs) :]:
            group.setdefault("initial_lr", group["lr"])
            self.base_lrs.append(group["initial_lr"])
        for group, lr in zip(groups, self.get_lr(), strict=True):
            if not 0 <= lr < math.inf:
                raise ValueError(f"the schedule gives a rate of {lr} for epoch {self.last_epoch}")
            group["lr"] = float(lr)

    def state_dict(self) -> dict[str, Any]:
        """The schedule's position and settings, without the optimiser and any functions."""
        state = {k: v for k, v in vars(self).items() if k not in ("optimizer", "lr_lambdas")}
        return {**state, "base_lrs": list(self.base_lrs)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`. The rates in force are in the optimiser's state."""
        if state_dict.keys() != self.state_dict().keys():
            raise ValueError(
                f"the state is from another kind of schedule than {type(self).__name__}: it has "
                f"{sorted(state_dict)}, but {sorted(self.state_dict())} are needed"
            )
        vars(self).update(state_dict, base_lrs=list(state_dict["base_lrs"]))


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        if step_size < 1 or step_size != int(step_size):
            raise ValueError(f"step_size must be a whole number, 1 or more, got {step_size!r}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [lr * self.gamma if due else lr for lr in self.get_last_lr()]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine wave that is `T_max` epochs long."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be above 0, got {T_max!r}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        # Each rate comes from the last, so a rate set by hand or by another schedule counts.
        rates, low = self.get_last_lr(), self.eta_min
        if self.last_epoch == 0:
            return rates
        before, now = self._height(self.last_epoch - 1), self._height(self.last_epoch)
        if before == 0:  # the wave rises again
            return [lr + (base - low) * now for lr, base in zip(rates, self.base_lrs, strict=True)]
        return [low + (lr - low) * now / before for lr in rates]

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2


class LambdaLR(LRScheduler):
    """The first rate times `lr_lambda(epoch)`, with one function for all groups or one for each."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
    ) -> None:
        self.lr_lambdas = lr_lambda
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:
        given, groups = self.lr_lambdas, len(self.base_lrs)
        factors = [given] * groups if callable(given) else given
        if len(factors) != groups:
            raise ValueError(f"lr_lambda has {len(factors)} functions for {groups} group(s)")
        return [base * f(self.last_epoch) for base, f in zip(self.base_lrs, factors, strict=True)]
