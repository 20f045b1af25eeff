"""Early stopping: when to give up on a run, and which weights to end it with."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd import Tensor, extend
from nn.module import Module
from nn.training.loop import require_count

__all__ = ["EarlyStopping"]

Weights = dict[str, Tensor]


class EarlyStopping:
    """Tells when the loss has stopped falling, and keeps the weights with the lowest one.

    Args:
        patience: how many epochs in a row may fail to improve on the lowest loss. None is any
            number.
        min_delta: a fall of this much or less is no improvement.

    `nn.fit` takes one as its `patience`, and goes on with it from call to call. In a loop of your
    own, call `step` after each epoch and `restore` at the end.

    >>> stopping = EarlyStopping(patience=2)
    >>> [stopping.step(loss) for loss in (3.0, 1.0, 2.0, 1.5)], stopping.best_epoch
    ([False, False, False, True], 2)
    """

    def __init__(self, patience: int | None, min_delta: float = 0.0) -> None:
        if patience is not None:
            require_count("patience", patience)
        if not 0 <= min_delta < math.inf:
            raise ValueError(f"min_delta must be a number that is 0 or more, got {min_delta!r}")
        self.patience, self.min_delta = patience and int(patience), float(min_delta)
        self.epochs = self.best_epoch = self.stalled = 0
        self.best_loss = math.inf
        self.best_weights: Weights | None = None
        self.last_weights: Weights | None = None

    @property
    def exhausted(self) -> bool:
        """Whether the last `patience` epochs brought no improvement."""
        return self.patience is not None and self.stalled >= self.patience

    def step(self, loss: float | Tensor, model: Module | None = None) -> bool:
        """Note an epoch's `loss`, with the weights of any `model`. True says to stop."""
        loss = loss.item() if isinstance(loss, Tensor) else float(loss)
        self.epochs += 1
        self.stalled = 0 if self.best_loss - loss > self.min_delta else self.stalled + 1
        self.last_weights = None if model is None else model.state_dict()
        if loss < self.best_loss:
            self.best_loss, self.best_epoch = loss, self.epochs
            self.best_weights = self.last_weights
        return self.exhausted

    def restore(self, model: Module) -> int | None:
        """Give `model` the best weights and return their epoch, from 1; None if there are none."""
        if self.best_weights is None:
            return None
        model.load_state_dict(self.best_weights)
        return self.best_epoch

    def _resume(self, model: Module) -> None:
        """Undo `restore`, since a run that had not been broken off would not have gone back."""
        if self.last_weights is None or _same(now := model.state_dict(), self.last_weights):
            return
        if _same(now, self.best_weights or {}):
            model.load_state_dict(self.last_weights)
        else:
            extend.warn(
                f"this EarlyStopping has watched {self.epochs} epoch(s) of other weights than the "
                "model has now, and may put the best of those back. For a new run, make a new one."
            )

    def state_dict(self) -> dict[str, Any]:
        """The settings, the counts and the weights, for a checkpoint."""
        return dict(vars(self))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`. One that does not fit is refused and changes nothing."""
        if not isinstance(state_dict, Mapping) or state_dict.keys() != vars(self).keys():
            raise ValueError(f"the state of an EarlyStopping has the keys {sorted(vars(self))}")
        vars(self).update(state_dict)

    def __repr__(self) -> str:
        return f"EarlyStopping(patience={self.patience}, min_delta={self.min_delta})"


def _same(a: Weights, b: Weights) -> bool:
    return a.keys() == b.keys() and all(np.array_equal(a[k].numpy(), b[k].numpy()) for k in a)
