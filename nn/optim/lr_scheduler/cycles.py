"""Schedules whose rate both rises and falls."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

from nn.optim.lr_scheduler.base import LRScheduler, for_each_group, require_whole
from nn.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingWarmRestarts", "OneCycleLR"]


def _cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _linear(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine wave from the `optimizer`'s rate down to `eta_min`, again and again.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        T_0: the length of the first wave, in epochs.
        T_mult: each wave is this many times as long as the one before.
        eta_min: the lowest rate.
    """

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0
    ) -> None:
        require_whole("T_0", T_0)
        require_whole("T_mult", T_mult)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.fraction = 0.0
        super().__init__(optimizer)

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or go to `epoch`, which may have a fraction."""
        if epoch is not None and not 0 <= epoch < math.inf:
            raise ValueError(f"epoch must be 0 or more, got {epoch!r}")
        if epoch is not None:
            self.last_epoch, self.fraction = int(epoch) - 1, epoch % 1
        super().step()

    def _is_absolute(self, epoch: int) -> bool:
        return True

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        t, length = self.last_epoch + self.fraction, self.T_0
        while self.T_mult > 1 and t >= length:
            t, length = t - length, length * self.T_mult
        return [_cosine(base, self.eta_min, t % length / length) for base in self.base_lrs]


class OneCycleLR(LRScheduler):
    """Raise the `optimizer`'s rate, then lower it far below its start. Step it after each batch.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        max_lr: the peak, for all groups or for each.
        total_steps: the length of the cycle, in batches.
        epochs: with `steps_per_epoch`, another way to give that length.
        steps_per_epoch: the batches in an epoch.
        pct_start: the share of the cycle in which the rate rises.
        anneal_strategy: the shape of each phase, "cos" or "linear".
        cycle_momentum: whether the momentum, or Adam's β₁, moves against the rate.
        base_momentum: the momentum at the peak of the rate.
        max_momentum: the momentum at the start and at the end.
        div_factor: the first rate is the peak divided by this.
        final_div_factor: the last rate is the first divided by this.
        three_phase: fall back to the first rate as fast as it rose, and only then to the last.
    """

    steps_per_batch = True

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch")
            total_steps = epochs * steps_per_epoch
        require_whole("total_steps", total_steps)
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be between 0 and 1, got {pct_start!r}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', got {anneal_strategy!r}")
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(f"{type(optimizer).__name__} has no momentum: cycle_momentum=False")
        groups = optimizer.param_groups
        peaks = for_each_group("max_lr", max_lr, len(groups))
        lows = for_each_group("base_momentum", base_momentum, len(groups))
        highs = for_each_group("max_momentum", max_momentum, len(groups))

        # The corners of the cycle: their steps, and for each group the rate and momentum there.
        rise = pct_start * total_steps - 1
        self.corners = [0, rise, *[2 * rise] * three_phase, total_steps - 1]
        self.rates, self.momenta = [], []
        for group, peak, low, high in zip(groups, peaks, lows, highs, strict=True):
            first = group["initial_lr"] = peak / div_factor
            self.rates.append([first, peak, *[first] * three_phase, first / final_div_factor])
            self.momenta += [[high, low, *[high] * three_phase, high]] * cycle_momentum
        self.total_steps, self.anneal_strategy = total_steps, anneal_strategy
        super().__init__(optimizer)

    def _between(self, values: list[float]) -> float:
        t = min(self.last_epoch, self.corners[-1])
        anneal = _cosine if self.anneal_strategy == "cos" else _linear
        for (start, a), (end, b) in pairwise(zip(self.corners, values, strict=True)):
            if start < end and t <= end:
                return anneal(a, b, (t - start) / (end - start))
        return values[0]

    def step(self) -> None:
        """Move on by one batch."""
        if self.last_epoch >= self.total_steps:
            raise ValueError(f"OneCycleLR was stepped more than its {self.total_steps} total_steps")
        super().step()

    def _is_absolute(self, epoch: int) -> bool:
        return True

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        return [self._between(rates) for rates in self.rates]

    def _set_rates(self) -> None:
        super()._set_rates()
        for group, momenta in zip(self.optimizer.param_groups, self.momenta, strict=False):
            if "betas" in group:
                group["betas"] = (self._between(momenta), group["betas"][1])
            else:
                group["momentum"] = self._between(momenta)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from `state_dict`."""
        super().load_state_dict(state_dict)
        self._set_rates()
