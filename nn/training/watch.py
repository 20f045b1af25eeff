"""Two watchers of a run: one for divergence, and one for the best weights."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from autograd.extend import peek
from nn.module import Module
from nn.optim import LRScheduler, Optimizer
from nn.training.batches import Dataset
from nn.training.history import History
from nn.training.loop import is_finite

__all__ = ["DivergenceError"]


class DivergenceError(ValueError):
    """The loss or the weights blew up in training."""


class BestWeights:
    """Keeps the weights with the lowest loss, and tells when `patience` epochs brought no lower."""

    def __init__(self, model: Module, patience: int) -> None:
        self.model, self.patience = model, patience
        self.loss, self.epoch = math.inf, 0
        self.weights = model.state_dict()

    def exhausted(self, epoch: int, loss: float) -> bool:
        if loss < self.loss:
            self.weights, self.loss, self.epoch = self.model.state_dict(), loss, epoch
        return epoch - self.epoch >= self.patience

    def restore(self) -> int | None:
        """Give the model the best weights, if an epoch has ended, and return their epoch."""
        if self.epoch:
            self.model.load_state_dict(self.weights)
        return self.epoch or None


class DivergenceWatch:
    """Raises when a run blows up, after putting back the state from before it, or the `best`."""

    def __init__(
        self,
        model: Module,
        data: Dataset,
        optimizer: Optimizer,
        scheduler: LRScheduler | None,
        best: BestWeights | None = None,
    ) -> None:
        self.model, self.data, self.optimizer, self.best = model, data, optimizer, best
        self.weights = model.state_dict()
        self.states = [(x, x.state_dict()) for x in (optimizer, scheduler) if x is not None]
        self.first_loss: float | None = None
        self.measured = False

    def require_finite(self, epoch: int, loss: Any) -> None:
        if not is_finite(loss):
            self._fail(epoch, f"the loss is {loss}")

    @contextmanager
    def over(self, history: History) -> Iterator[None]:
        """Check the weights after a run: NaN may come in its last step, or make a loss raise."""
        try:
            yield
        except ValueError as error:
            self._require_finite_weights(history.epochs + 1)
            if re.search(r"\bnan\b", str(error)):
                self.data.require_finite()
            raise
        self._require_finite_weights(history.epochs)

    def _require_finite_weights(self, epoch: int) -> None:
        for name, p in self.model.named_parameters():
            if not np.isfinite(peek(p)).all() and np.isfinite(peek(self.weights[name])).all():
                self._fail(epoch, f"{name} is no longer finite")

    def limit_growth(
        self, epoch: int, loss: float, guess: float, growth: float, measure: Callable[[], float]
    ) -> None:
        """Fail if `loss` is `growth` times the first loss, for which `guess` stands in at first.

        One batch can be far easier than the rest, so before failing, `measure` the starting weights
        on all the data. A loss below 1 has not blown up, however well the model started.
        """
        if self.first_loss is None:
            self.first_loss = guess
        if loss > max(growth * abs(self.first_loss), 1) and not self.measured:
            now = self.model.state_dict()
            try:
                self.model.load_state_dict(self.weights)
                self.first_loss, self.measured = measure(), True
            finally:
                self.model.load_state_dict(now)
        if loss > max(growth * abs(self.first_loss), 1):
            self._fail(epoch, f"the loss grew from {self.first_loss:.4g} to {loss:.4g}")

    def _fail(self, epoch: int, symptom: str) -> NoReturn:
        rates = {f"{group['lr']:g}" for group in self.optimizer.param_groups}
        self.model.load_state_dict(self.weights)
        self.model.zero_grad()
        for part, state in self.states:
            part.load_state_dict(state)
        best_epoch = self.best and self.best.restore()
        kept = f"those of epoch {best_epoch}, the best" if best_epoch else "as before this run"
        self.data.require_finite()  # then the data is at fault, and not the rate
        raise DivergenceError(
            f"training diverged in epoch {epoch}: {symptom}. Try a smaller learning rate than "
            f"{', '.join(sorted(rates))}, and standardise the inputs (scale each column to mean 0 "
            f"and variance 1). The weights are {kept}."
        )
