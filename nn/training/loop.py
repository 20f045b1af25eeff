"""One epoch of steps, and the state that a model is in while it trains."""

import io
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import Any, Literal

import numpy as np

from autograd import Tensor, extend
from nn.module import Module
from nn.training.batches import Array, Batch, Source, Stacked
from nn.training.interrupts import Interrupts
from nn.training.progress import Progress

Step = Callable[..., Tensor]
StepFor = Callable[[int, Batch], Step]
AfterStep = Callable[[float, Array], object]
Auto = bool | Literal["auto"]

NOTHING_COUNTS = "no label counts for the loss: each is its ignore_index, or has a weight of 0"


class ManySteps:
    """A step that can also train on many batches in one call. `run` is a method of `Replay`."""

    def __init__(self, run: Callable[[Sequence[Array]], list[Array]]) -> None:
        self.run = run

    def __call__(self, *batch: Array) -> Tensor:
        return extend.constant(self.run([x[None] for x in batch])[0][0, ...])

    def losses(self, stacked: Sequence[Array]) -> Iterator[list[float]]:
        """Train on the batches along the first axis of the arrays, and give the losses in runs."""
        while True:
            yield (losses := self.run(stacked)[0].tolist())
            if len(losses) == len(stacked[0]):
                return
            stacked = [x[len(losses) :] for x in stacked]


def require_count(name: str, number: object, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or number < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, got {number!r}")


def require_auto(name: str, choice: object) -> None:
    """Refuse anything but True, False and "auto"."""
    if choice not in (True, False, "auto"):
        raise ValueError(f"{name} must be True, False or 'auto', got {choice!r}")


def is_finite(loss: float | Array) -> bool:
    """Whether a loss, or each of several, is finite. NumPy's test is as slow as a small step."""
    return math.isfinite(loss.sum() if isinstance(loss, np.ndarray) else loss)


class mode(io.IOBase):
    """Train or evaluate for a block, then give each module back the mode it had.

    A model that is training already is left as it is, so a part of it can be held in `eval()`.
    Any `parameters` get back their `.grad`. As with `autograd`'s switches, the modes are restored
    by C code alone (`IOBase.__exit__` calls `close`), which a second Ctrl-C cannot cut short.
    """

    closed = True  # or IOBase would call `close` again when this object is freed

    def __init__(self, model: Module, training: bool, parameters: Sequence[Tensor] = ()) -> None:
        self.model, self.training, self.parameters = model, training, parameters

    def __enter__(self) -> None:  # type: ignore[override]
        modes = [(module, "training", module.training) for module in self.model.modules()]
        grads = [(p, "grad", p.grad) for p in self.parameters]
        vars(self)["close"] = partial(deque, starmap(object.__setattr__, modes + grads), 0)
        try:
            if not (self.training and self.model.training):
                self.model.train(self.training)
        except BaseException:
            self.close()
            raise


def training(model: Module, parameters: Iterable[Tensor], loss: object = None) -> mode:
    """Training mode for a block, after which `parameters`, and the loss's, have their old `.grad`.

    Otherwise the user's next `backward()` would add to the gradient of the last batch.
    """
    return mode(
        model, True, [*parameters, *(loss.parameters() if isinstance(loss, Module) else ())]
    )


class Loop:
    """The epochs of a run. In a `with` block, iterate over it and call `train_epoch` for each.

    The iteration ends when the epochs are spent or `history.stopped` has been set. In the block,
    a progress bar is shown, and Ctrl-C raises only once the current step is done.

    Args:
        step_for: given the epoch and a batch, the function that trains on batches of that shape.
            That returns the loss, or a vector of them if `losses` has several names.
        after_step: called with the loss and the row numbers of each batch.
        is_blank: whether a batch has no label that counts, so that its NaN loss is harmless.
    """

    def __init__(
        self,
        step_for: StepFor,
        batches: Source,
        epochs: int,
        interrupts: Interrupts,
        *,
        losses: Sequence[str] = ("loss",),
        after_step: AfterStep | None = None,
        progress: Auto = "auto",
        is_blank: Callable[[Batch], bool] = lambda batch: False,
    ) -> None:
        require_auto("progress", progress)
        self.step_for, self.batches, self.epochs = step_for, batches, epochs
        self.after_step, self.is_blank, self.is_scalar = after_step, is_blank, len(losses) == 1
        self.history, self.ctrl_c = interrupts.history, interrupts.handler
        self.history.update({name: [] for name in losses})
        self.bar = Progress(progress, batches.steps, epochs, self.history)
        self.epoch = 0

    def __enter__(self) -> None:
        self.ctrl_c.deferring = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt) or self.ctrl_c.pressed:
            self.history.stopped = "interrupted"
        self.bar.close(self.epoch, self.history._steps)

    def __iter__(self) -> Iterator[int]:
        for epoch in range(self.epochs):
            if self.history.stopped:
                return
            self.epoch = epoch
            yield epoch
            if self.ctrl_c.pressed:
                raise KeyboardInterrupt
        self.history.stopped = self.history.stopped or "epochs"

    @extend.quiet  # the caller reports an overflow as divergence
    def train_epoch(self) -> tuple[Any, Any]:
        """Take a step on each batch. Return the mean loss of the rows, and the first batch's loss.

        Each is a float, or an array for several losses. A loss that is not finite ends the epoch.
        """
        total, first, counted = 0.0, None, 0
        for rows, chunk in self.batches.chunks():
            losses = self._steps(rows, chunk)
            if not is_finite(summed := sum(losses)):
                bad = [chunk[i] for i, loss in enumerate(losses) if not is_finite(loss)]
                if not (bad and all(map(self.is_blank, bad))):
                    return summed, first
                summed = sum(losses := list(filter(is_finite, losses)))
            if first is None and losses:
                first = losses[0]
            total += summed * rows.shape[1]
            counted += len(losses) * rows.shape[1]
        if not counted:
            raise ValueError(NOTHING_COUNTS)
        return total / counted, first

    def _steps(self, rows: Array, chunk: Sequence[Batch]) -> list[Any]:
        """Train on a run of equally shaped batches, and return the loss of each."""
        step, after_step = self.step_for(self.epoch, chunk[0]), self.after_step
        results: Iterable[Sequence[Any]]  # the losses of the steps between two looks at Ctrl-C
        if after_step is not None or not self.is_scalar:
            each = map(Tensor.item if self.is_scalar else Tensor.numpy, starmap(step, chunk))
            results = zip(each)
        elif isinstance(step, ManySteps) and isinstance(chunk, Stacked):
            results = step.losses(chunk.arrays)
        else:
            results = zip(extend.losses(step, chunk))
        ctrl_c, bar, done, now = self.ctrl_c, self.bar, self.history._steps, time.monotonic
        last = (self.epoch + 1) * (self.batches.steps or 0)
        has_bar = bar.due < math.inf
        losses: list[Any] = []
        try:
            for latest in results:
                losses += latest
                if after_step is not None:
                    after_step(losses[-1], rows[len(losses) - 1])
                if has_bar and now() >= bar.due:
                    bar.show(self.epoch, done + len(losses))
                if ctrl_c.pressed and done + len(losses) != last:  # a whole epoch is recorded first
                    raise KeyboardInterrupt
        finally:
            self.history._steps = done + len(losses)
        return losses
