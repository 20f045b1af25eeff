"""Divergence: telling that a run has blown up, undoing it, and naming the cause."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Self

import numpy as np

from autograd import Tensor
from nn.module import Module
from nn.optim import LRScheduler, Optimizer
from nn.training.batches import Array, Source
from nn.training.history import History
from nn.training.loop import is_finite
from nn.training.stopping import EarlyStopping, Weights

__all__ = ["DivergenceError"]

MOST_GROWTH = 1000.0  # a loss this many times the first one has diverged
LARGE_START = 1e3  # a first loss above this points to targets that are far from 1 in size
SATURATED = 1e4  # scores this large leave a sigmoid or a softmax without any slope


class DivergenceError(ValueError):
    """The loss or the weights blew up in training.

    It is raised when the loss turns NaN or grows to `max_loss_growth` times the first one, or when
    a weight or a running statistic turns infinite. The message names the epoch and the likely
    cause: an entry of the data whose square overflows, float16, a loss that was not finite from the
    start, or else the learning rate. The weights are put back to those before the run, or with
    `patience` to the best ones.

    An estimator also raises it when saturated outputs leave the loss no better than at the start.
    No rate is too large for a perceptron.
    """


def has_blown_up(loss: float, first: float, growth: float = MOST_GROWTH) -> bool:
    """Whether `loss` is `growth` times the `first`. One below 1 is fine, whatever the start."""
    return loss > max(growth * abs(first), 1)


class DivergenceWatch:
    """Raises when a run blows up, after putting back the state from before it, or the best one.

    Args:
        growth: a loss this many times the first one has diverged. None is no limit.
        data: the batches to search for a NaN or a huge number, as the cause of a failure.
        measure: returns the model's loss on all the data.
    """

    def __init__(
        self,
        model: Module,
        optimizer: Optimizer,
        scheduler: LRScheduler | None = None,
        stopping: EarlyStopping | None = None,
        growth: float | None = MOST_GROWTH,
        data: Source | None = None,
        measure: Callable[[], float] | None = None,
    ) -> None:
        if growth is not None and not growth > 1:
            raise ValueError(f"max_loss_growth must be above 1, or None, got {growth!r}")
        self.model, self.optimizer, self.stopping = model, optimizer, stopping
        self.growth, self.data, self.measure = growth, data, measure
        self.scheduler = scheduler
        self.weights: Weights = {}
        self.states: list[tuple[Optimizer | LRScheduler, dict[str, Any]]] = []
        self.has_buffers = bool(model.buffers())
        self.first_loss: float | None = None
        self.measured = self.failed = False

    def start(self) -> Self:
        """Note the state to go back to."""
        # A subclass's state_dict() may share memory with the weights. Module's is a snapshot.
        self.weights = Module.state_dict(self.model)
        parts = (self.optimizer, self.scheduler)
        self.states = [(part, part.state_dict()) for part in parts if part is not None]
        return self

    @contextmanager
    def over(self, history: History) -> Iterator[None]:
        """`start`, and check the weights after the run, whose last step may have made them NaN."""
        self.start()
        try:
            yield
        except KeyboardInterrupt:
            self._require_finite_state(history.epochs + 1)
            raise
        except ValueError as error:  # a loss may refuse a NaN, from the weights or from the data
            if self.failed:
                raise
            self._require_finite_state(history.epochs + 1)
            entry = self.data.first_not_finite() if self.data is not None else None
            if entry and type(error) is ValueError:
                raise ValueError(f"{entry} Training failed with: {error}") from error
            raise
        self._require_finite_state(history.epochs)

    def require_finite(self, epoch: int, loss: float | Array) -> None:
        """Fail if an epoch's loss is not finite, or a running statistic, which no loss shows."""
        if not is_finite(loss):
            self._fail(epoch, f"the loss is {loss}")
        if self.has_buffers:
            self._require_finite_state(epoch)

    def _require_finite_state(self, epoch: int) -> None:
        for name, tensor in self.model._state().items():
            if name in self.weights and not _finite(tensor) and _finite(self.weights[name]):
                self._fail(epoch, f"{name} is no longer finite")

    def limit_growth(self, epoch: int, loss: float, guess: float) -> None:
        """Fail if `loss` is `growth` times the loss at the start, of which `guess` is an estimate.

        The estimate comes from one batch, which can be far easier than the rest. So before failing,
        the loss of the starting weights is measured on all the data.
        """
        if (growth := self.growth) is None:
            return
        if self.first_loss is None:
            self.first_loss = guess if self.measure else max(guess, loss)
        if has_blown_up(loss, self.first_loss, growth) and has_blown_up(
            loss, first := self._measured_first_loss(), growth
        ):
            self._fail(epoch, f"the loss grew from {first:.4g} to {loss:.4g}")

    def limit_scores(self, epoch: int, loss: float, size: float) -> None:
        """Behind a sigmoid, a softmax or a tanh, a run can blow up and leave its loss small."""
        if size >= SATURATED and loss > 0.99 * (first := self._measured_first_loss()):
            self._fail(
                epoch,
                f"the scores are about {size:.2g} by now, which saturates the outputs, and the "
                f"loss went from {first:.4g} to {loss:.4g}",
            )

    def _measured_first_loss(self) -> float:
        if self.measure is not None and not self.measured:
            now = Module.state_dict(self.model)
            try:
                Module.load_state_dict(self.model, self.weights)
                self.first_loss, self.measured = self.measure(), True
            finally:
                Module.load_state_dict(self.model, now)
        return self.first_loss or 0.0

    def _fail(self, epoch: int, symptom: str) -> NoReturn:
        self.failed = True
        rates = ", ".join(sorted({f"{group['lr']:g}" for group in self.optimizer.param_groups}))
        Module.load_state_dict(self.model, self.weights)
        for part, state in self.states:
            part.load_state_dict(state)
        kept = "as before this run"
        if self.stopping is not None and (best_epoch := self.stopping.restore(self.model)):
            kept = f"those of epoch {best_epoch}, the best"
        if self.data is not None and (entry := self.data.first_not_finite()):
            raise ValueError(entry) from None
        raise DivergenceError(
            f"training diverged in epoch {epoch}: {symptom}. {self._cause(rates)} "
            f"The weights are {kept}."
        )

    def _cause(self, rates: str) -> str:
        """What to do about it. The rate is blamed only where nothing else explains the failure."""
        dtypes = [p.dtype for p in self.model.parameters()]
        dtype: np.dtype[Any] = min(dtypes, key=lambda kind: kind.itemsize, default=np.dtype(float))
        limit = float(np.finfo(dtype).max)
        scale = "standardise the inputs (scale each column to mean 0 and variance 1)"
        if self.data is not None and (entry := self.data.first_beyond(math.sqrt(limit))):
            return (
                f"{entry}, and {dtype} cannot hold its square. If it stands for a missing value, "
                f"fill it; if not, {scale}{', or call model.float()' * (dtype.itemsize == 2)}."
            )
        if dtype.itemsize == 2:
            return (
                f"The model is in float16, which overflows above {limit:g}: call model.float(). "
                f"If that does not help, try a smaller learning rate than {rates}."
            )
        if not math.isfinite(first := self._measured_first_loss()):
            return (
                f"The loss is {first} with the starting weights too, so the rate is not the cause. "
                "autograd.detect_anomaly() names the op."
            )
        if first > LARGE_START:
            scale += f". The loss began at {first:.4g}, so any large targets need scaling too"
        return f"Try a smaller learning rate than {rates}, and {scale}."


def _finite(tensor: Tensor) -> bool:
    return bool(np.isfinite(tensor.numpy()).all())
