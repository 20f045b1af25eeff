"""Early stopping: when to give up on a run, and which weights to end it with."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd import Tensor
from nn.module import Module
from nn.training.history import History
from nn.training.loop import require_count

__all__ = ["EarlyStopping"]

Weights = dict[str, Tensor]


class EarlyStopping:
    """Tells when the loss has stopped falling, and keeps the weights with the lowest one.

    `nn.fit` takes one as its `patience`, and goes on with it from call to call, for one model. In
    a loop of your own, call `step` after each epoch and `restore` at the end.

    It holds the count and the best and the last weights, so two calls of `fit` equal one unbroken
    run, and a checkpoint can hold it. Once its patience is spent, `fit` makes no more epochs with
    it. `fit` refuses it for a model whose parameters are neither its last nor its best.

    Args:
        patience: how many epochs in a row may fail to improve on the lowest loss. None is any
            number.
        min_delta: a fall of this much or less is no improvement.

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
        # A subclass's state_dict() may share memory with the weights. Module's is a snapshot.
        self.last_weights = None if model is None else Module.state_dict(model)
        if loss < self.best_loss:
            self.best_loss, self.best_epoch = loss, self.epochs
            self.best_weights = self.last_weights
        return self.exhausted

    def restore(self, model: Module) -> int | None:
        """Give `model` the best weights and return their epoch, from 1; None if there are none."""
        if self.best_weights is None:
            return None
        Module.load_state_dict(model, self.best_weights)
        return self.best_epoch

    @contextmanager
    def _watching(self, model: Module, history: History) -> Iterator[None]:
        """A call of `fit`. It starts from the last weights of the call before, and ends with the
        best, also after Ctrl-C. So several calls train as one unbroken run would."""
        if self.epochs and not _has_parameters(model, self.last_weights):
            if not (self.last_weights and _has_parameters(model, self.best_weights)):
                raise ValueError(
                    f"this EarlyStopping has watched {self.epochs} epoch(s) of other weights than "
                    "the model has now. It belongs to one run: make a new one, or pass a number "
                    "as patience."
                )
            Module.load_state_dict(model, self.last_weights)
        if self.exhausted:
            history.stopped = "patience"
        ends_with_best = True
        try:
            yield
        except Exception:
            ends_with_best = False
            raise
        finally:
            self.last_weights = Module.state_dict(model)
            if ends_with_best:
                history.best_epoch = self.restore(model)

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


def _has_parameters(model: Module, weights: Weights | None) -> bool:
    """Buffers are not compared, since a mere prediction in training mode changes a batch norm's."""
    return weights is not None and all(
        name in weights and np.array_equal(p.numpy(), weights[name].numpy(), equal_nan=True)
        for name, p in model.named_parameters()
    )
