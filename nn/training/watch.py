"""Two watchers of a run: one for divergence, and one for the best weights."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from autograd.extend import peek
from nn.module import Module
from nn.optim import Optimizer
from nn.training.batches import Dataset


class DivergenceError(ValueError):
    """The loss or the weights blew up in training."""


class DivergenceWatch:
    """Raises when a run blows up, after putting the model and the optimiser back as they were."""

    def __init__(self, model: Module, optimizer: Optimizer, data: Dataset) -> None:
        self.model, self.data = model, data
        self.weights = model.state_dict()
        self.optimizer, self.optimizer_state = optimizer, optimizer.state_dict()
        self.first_loss: float | None = None
        self.measured = False

    def require_finite(self, epoch: int, loss: Any) -> None:
        if not np.isfinite(loss).all():
            self._fail(epoch, f"the loss is {loss}")

    def require_finite_weights(self, epoch: int) -> None:
        """Catch a last step that went wrong, and NaN weights that a threshold hides."""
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
        self.optimizer.load_state_dict(self.optimizer_state)
        self.data.require_finite()  # then the data is at fault, and not the rate
        raise DivergenceError(
            f"training diverged in epoch {epoch}: {symptom}. Try a smaller learning rate than "
            f"{', '.join(sorted(rates))}, and standardise the inputs (scale each column to mean 0 "
            "and variance 1). The weights are as they were before this run."
        )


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
