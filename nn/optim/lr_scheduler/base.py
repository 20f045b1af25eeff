"""What all learning-rate schedules share, and the two that combine others."""

import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, ClassVar

from nn import migrations
from nn.optim.optimizer import Optimizer

__all__ = ["ChainedScheduler", "LRScheduler", "SequentialLR"]


def require_whole(name: str, value: float, least: int = 1) -> None:
    """Refuse a count that is no whole number from `least` up."""
    if not least <= value < math.inf or value != int(value):
        raise ValueError(f"{name} must be a whole number, {least} or more, got {value!r}")


def for_each_group(name: str, given: Any, groups: int) -> list[Any]:
    """A setting that is given once for all parameter groups, or once for each."""
    each = list(given) if isinstance(given, list | tuple) else [given] * groups
    if len(each) != groups:
        raise ValueError(f"{name} has {len(each)} entries for {groups} group(s)")
    return each


class LRScheduler:
    """The base of the schedules. A subclass defines `get_lr()`, from `last_epoch` and `base_lrs`.

    Schedules that run at once on one optimiser multiply. Some compute their rate from the first
    rate, and would erase what another has done: `LambdaLR`, `OneCycleLR`,
    `CosineAnnealingWarmRestarts`, `SequentialLR` at a milestone, and a schedule whose rate rises
    from zero or from `eta_min`. That is an error, in a `ChainedScheduler` or side by side. Write
    the product as one `LambdaLR`.

    A schedule's `state_dict()` includes its rates, so it may be made and loaded before or after its
    optimiser is loaded.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        last_epoch: only -1, as PyTorch's subclasses pass it on. To resume, call `load_state_dict`.
    """

    needs_metric: ClassVar[bool] = False  # whether `step` takes the loss
    steps_per_batch: ClassVar[bool] = False  # whether it counts batches, and not epochs

    __setstate__ = migrations.set_state

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule needs an optimiser, not {type(optimizer).__name__}")
        if last_epoch != -1:
            raise ValueError("last_epoch must be -1: resume with load_state_dict(state) instead")
        self.optimizer = optimizer
        self.base_lrs: list[float] = []
        self.last_epoch = 0
        # What `optimizer._rate_changes` would be if no other schedule had changed a rate since
        # this one's first step. It is None until then.
        self._expected_changes: int | None = None
        self._set_rates()

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for epoch `last_epoch`."""
        raise NotImplementedError

    def get_last_lr(self) -> list[float]:
        """The rate that each parameter group has now."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self) -> None:
        """Move on by one epoch."""
        with self._stepping():
            self.last_epoch += 1
            self._set_rates()

    def _is_absolute(self, epoch: int) -> bool:
        """Whether the rate of `epoch` comes from `base_lrs`, and not from the rate before it."""
        return False

    @contextmanager
    def _stepping(self) -> Iterator[None]:
        """Count a step's change of the rates, and refuse one that undoes another schedule's."""
        optimizer, rates = self.optimizer, self.get_last_lr()
        before = optimizer._rate_changes
        expected = before if self._expected_changes is None else self._expected_changes
        if expected != before and self._is_absolute(self.last_epoch + 1):
            raise _conflict(self, self.last_epoch + 1)
        yield
        if optimizer._rate_changes == before:  # or else a part of this schedule has counted it
            optimizer._rate_changes += self.get_last_lr() != rates
        self._expected_changes = expected + optimizer._rate_changes - before

    def _set_rates(self) -> None:
        groups = self.optimizer.param_groups
        for group in groups[len(self.base_lrs) :]:
            group.setdefault("initial_lr", group["lr"])
            self.base_lrs.append(group["initial_lr"])
        for group, lr in zip(groups, self.get_lr(), strict=True):
            if not 0 <= lr < math.inf:
                raise ValueError(f"the schedule gives a rate of {lr} for epoch {self.last_epoch}")
            group["lr"] = float(lr)

    def _restart(self) -> None:
        """Go back to epoch 0, from the rates that the optimiser has now."""
        self.last_epoch, self._expected_changes = 0, None
        self._set_rates()

    def state_dict(self) -> dict[str, Any]:
        """The schedule's position, settings and rates, without the optimiser and any functions."""
        left_out = ("optimizer", "lr_lambdas", "_schedulers", "_expected_changes")
        state = {k: v for k, v in vars(self).items() if k not in left_out}
        return {**state, "base_lrs": list(self.base_lrs), "_last_lr": self.get_last_lr()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`, and give the optimiser the rates that it had then."""
        state, needed = dict(state_dict), self.state_dict().keys() - {"_last_lr"}
        rates = state.pop("_last_lr", ())  # without them, the optimiser keeps the rates it has
        if state.keys() != needed:
            raise ValueError(
                f"the state is from another kind of schedule than {type(self).__name__}: it has "
                f"{sorted(state)}, but {sorted(needed)} are needed"
            )
        for group, lr in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = lr
        vars(self).update(state, base_lrs=list(state["base_lrs"]), _expected_changes=None)


def _conflict(scheduler: LRScheduler, epoch: int) -> ValueError:
    return ValueError(
        f"{type(scheduler).__name__} sets the rate anew in epoch {epoch}, which would erase what "
        "another schedule of this optimiser does. Write their product as one LambdaLR, or run "
        "them one after the other with SequentialLR."
    )


class _Combined(LRScheduler):
    """A schedule that is made of others, whose states are part of its own.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        schedulers: the schedules, all of one optimiser.
    """

    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        if not schedulers:
            raise ValueError(f"{type(self).__name__} needs at least one schedule")
        optimizer = optimizer or schedulers[0].optimizer
        for scheduler in schedulers:
            if scheduler.optimizer is not optimizer:
                raise ValueError(f"the {type(scheduler).__name__} belongs to another optimiser")
            if scheduler.needs_metric:
                raise ValueError(f"{type(scheduler).__name__} needs the loss: step it by itself")
        self._schedulers = list(schedulers)
        super().__init__(optimizer)

    @property
    def steps_per_batch(self) -> bool:  # type: ignore[override]
        return any(scheduler.steps_per_batch for scheduler in self._schedulers)

    def get_lr(self) -> list[float]:
        """The rate of each parameter group for this epoch."""
        return self.get_last_lr()

    def state_dict(self) -> dict[str, Any]:
        """The state, as plain data."""
        return super().state_dict() | {"parts": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from `state_dict`."""
        parts = state_dict.get("parts", ())
        kinds = [part.keys() for part in parts]
        if kinds != [s.state_dict().keys() for s in self._schedulers]:
            raise ValueError(f"the state is not from a {type(self).__name__} of these schedules")
        super().load_state_dict(state_dict)
        del vars(self)["parts"]
        for scheduler, part in zip(self._schedulers, parts, strict=True):
            scheduler.load_state_dict(part)


class SequentialLR(_Combined):
    """One schedule after another, such as a warm-up and then a cosine.

    Args:
        optimizer: the one whose learning rate is set, now and at each `step()`.
        schedulers: the schedules, all of one optimiser.
        milestones: the epochs at which the next schedule takes over, and starts from the first
            rate.
    """

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int]
    ) -> None:
        if len(milestones) != len(schedulers) - 1 or any(a >= b for a, b in pairwise(milestones)):
            raise ValueError(
                f"{len(schedulers)} schedules need {len(schedulers) - 1} rising milestones, "
                f"got {list(milestones)}"
            )
        self.milestones = list(milestones)
        super().__init__(optimizer, schedulers)
        self._restart()

    def _restart(self) -> None:
        self.last_epoch, self._expected_changes = -1, None
        self.step()
        self._expected_changes = None

    def _is_absolute(self, epoch: int) -> bool:
        current = bisect.bisect_right(self.milestones, epoch)
        start = [0, *self.milestones][current]
        return epoch == start or self._schedulers[current]._is_absolute(epoch - start)

    def step(self) -> None:
        """Move on by one epoch."""
        with self._stepping():
            self.last_epoch += 1
            current = self._schedulers[bisect.bisect_right(self.milestones, self.last_epoch)]
            if self.last_epoch in (0, *self.milestones):
                for group, base in zip(self.optimizer.param_groups, current.base_lrs, strict=False):
                    group["lr"] = base
                current._restart()
            else:
                current.step()


class ChainedScheduler(_Combined):
    """Several schedules at once: each epoch steps all `schedulers`, which share one `optimizer`.

    Their factors multiply. One that computes its rate from the first rate, as `LambdaLR`,
    `OneCycleLR` and `CosineAnnealingWarmRestarts` do, would erase the others, and is refused.
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)
        for scheduler in schedulers if len(schedulers) > 1 else ():
            for epoch in (1, *getattr(scheduler, "milestones", ())):
                if scheduler._is_absolute(epoch):
                    raise _conflict(scheduler, epoch)

    def _is_absolute(self, epoch: int) -> bool:
        return any(scheduler._is_absolute(epoch) for scheduler in self._schedulers)

    def _restart(self) -> None:
        self.last_epoch = 0
        for scheduler in self._schedulers:
            scheduler._restart()

    def step(self) -> None:
        """Move on by one epoch."""
        with self._stepping():
            self.last_epoch += 1
            for scheduler in self._schedulers:
                scheduler.step()
