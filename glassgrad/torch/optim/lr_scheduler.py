"""`torch.optim.lr_scheduler`: the schedules of `nn.optim`, with PyTorch's signatures."""

# mypy: disable-error-code="assignment, misc"

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from autograd import extend
from glassgrad.torch._adapters import refuse_options
from glassgrad.torch._missing import lacks
from nn.optim import Optimizer
from nn.optim import lr_scheduler as schedules
from nn.optim.lr_scheduler.curves import Factors

__all__ = [
    "ChainedScheduler", "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts",
    "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR",
    "OneCycleLR", "PolynomialLR", "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip
__getattr__ = lacks(__name__)


# With `last_epoch`, PyTorch starts these at the optimiser's rate, and has the others take a step.
_KEEP_RATE_WHEN_RESUMED = (
    schedules.CosineAnnealingLR, schedules.ExponentialLR, schedules.LinearLR,
    schedules.MultiplicativeLR, schedules.PolynomialLR,
)  # fmt: skip


def _refuse_resuming(last_epoch: int) -> None:
    refuse_options("a schedule: resume with load_state_dict()", last_epoch=last_epoch != -1)


def _require_initial_rates(optimizer: Optimizer, last_epoch: int) -> None:
    if last_epoch != -1 and not all("initial_lr" in group for group in optimizer.param_groups):
        raise KeyError("with last_epoch, each group needs 'initial_lr': load the optimiser's state")


@contextmanager
def _resumed(schedule: "LRScheduler", optimizer: Optimizer, last_epoch: int) -> Iterator[None]:
    """Around a constructor: go to the epoch after `last_epoch`, from the optimiser's rates."""
    _require_initial_rates(optimizer, last_epoch)
    groups = optimizer.param_groups
    rates = [group["lr"] for group in groups]
    yield
    if last_epoch != -1:
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate
        schedule.last_epoch = last_epoch + 1
        if not isinstance(schedule, _KEEP_RATE_WHEN_RESUMED):
            schedule._set_rates()


class LRScheduler(schedules.LRScheduler):
    """The base of the schedules. A subclass defines `get_lr()`, or `step()` itself.

    Unlike in `nn`, a schedule may overwrite the rate that another has set.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        _require_initial_rates(optimizer, last_epoch)
        self.optimizer, self.last_epoch, self._expected_changes = optimizer, last_epoch, None
        self.base_lrs = [g.setdefault("initial_lr", g["lr"]) for g in optimizer.param_groups]
        self._step_count = 0
        self.step()

    def _is_absolute(self, epoch: int) -> bool:
        return False

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or go to `epoch`."""
        if hasattr(self, "_step_count"):  # only a user's subclass reads it
            self._step_count += 1
        if epoch is None:
            super().step()
        elif extend.is_library(type(self).get_lr):  # each rate may come from the one before
            refuse_options("step()", **{"a fraction of an epoch": epoch != int(epoch)})
            for group, rate in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
                group["lr"] = rate
            self._restart()
            for _ in range(int(epoch)):
                super().step()
        else:
            self.last_epoch = epoch
            self._set_rates()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`. The optimiser keeps its rates until the next step."""
        groups = self.optimizer.param_groups
        settings = [dict(group) for group in groups]
        super().load_state_dict(state_dict)
        for group, old in zip(groups, settings, strict=True):
            group.update(old)


_LRScheduler = LRScheduler


class StepLR(LRScheduler, schedules.StepLR):
    """`nn.optim.StepLR`."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.StepLR.__init__(self, optimizer, step_size, gamma)


class MultiStepLR(LRScheduler, schedules.MultiStepLR):
    """`nn.optim.MultiStepLR`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.MultiStepLR.__init__(self, optimizer, milestones, gamma)


class ExponentialLR(LRScheduler, schedules.ExponentialLR):
    """`nn.optim.ExponentialLR`."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.ExponentialLR.__init__(self, optimizer, gamma)


class ConstantLR(LRScheduler, schedules.ConstantLR):
    """`nn.optim.ConstantLR`."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.ConstantLR.__init__(self, optimizer, factor, total_iters)


class LinearLR(LRScheduler, schedules.LinearLR):
    """`nn.optim.LinearLR`."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.LinearLR.__init__(self, optimizer, start_factor, end_factor, total_iters)


class PolynomialLR(LRScheduler, schedules.PolynomialLR):
    """`nn.optim.PolynomialLR`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.PolynomialLR.__init__(self, optimizer, total_iters, power)


class CosineAnnealingLR(LRScheduler, schedules.CosineAnnealingLR):
    """`nn.optim.CosineAnnealingLR`."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.CosineAnnealingLR.__init__(self, optimizer, T_max, eta_min)


class LambdaLR(LRScheduler, schedules.LambdaLR):
    """`nn.optim.LambdaLR`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Factors, last_epoch: int = -1) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.LambdaLR.__init__(self, optimizer, lr_lambda)


class MultiplicativeLR(LRScheduler, schedules.MultiplicativeLR):
    """`nn.optim.MultiplicativeLR`."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Factors, last_epoch: int = -1) -> None:
        with _resumed(self, optimizer, last_epoch):
            schedules.MultiplicativeLR.__init__(self, optimizer, lr_lambda)


class CosineAnnealingWarmRestarts(LRScheduler, schedules.CosineAnnealingWarmRestarts):
    """`nn.optim.CosineAnnealingWarmRestarts`."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        _refuse_resuming(last_epoch)
        schedules.CosineAnnealingWarmRestarts.__init__(self, optimizer, T_0, T_mult, eta_min)

    step = schedules.CosineAnnealingWarmRestarts.step


class OneCycleLR(LRScheduler, schedules.OneCycleLR):
    """`nn.optim.OneCycleLR`."""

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
        last_epoch: int = -1,
    ) -> None:
        _refuse_resuming(last_epoch)
        schedules.OneCycleLR.__init__(
            self,
            optimizer,
            max_lr,
            total_steps,
            epochs,
            steps_per_epoch,
            pct_start,
            anneal_strategy,
            cycle_momentum,
            base_momentum,
            max_momentum,
            div_factor,
            final_div_factor,
            three_phase,
        )


class SequentialLR(LRScheduler, schedules.SequentialLR):
    """`nn.optim.SequentialLR`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        _refuse_resuming(last_epoch)
        schedules.SequentialLR.__init__(self, optimizer, schedulers, milestones)


class ChainedScheduler(LRScheduler, schedules.ChainedScheduler):
    """`nn.optim.ChainedScheduler`."""

    __init__ = schedules.ChainedScheduler.__init__


class ReduceLROnPlateau(LRScheduler, schedules.ReduceLROnPlateau):
    """`nn.optim.ReduceLROnPlateau`, with PyTorch's relative threshold also for a negative best."""

    __init__ = schedules.ReduceLROnPlateau.__init__
    step = schedules.ReduceLROnPlateau.step

    def _improves(self, value: float) -> bool:
        if self.threshold_mode == "abs":
            return super()._improves(value)
        if self.mode == "min":
            return value < self.best * (1 - self.threshold)
        return value > self.best * (1 + self.threshold)
