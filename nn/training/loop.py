"""The training loop itself: epochs of steps, with a progress bar and a safe Ctrl-C."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import starmap
from typing import Any, Literal

import numpy as np

from autograd import Tensor, extend
from nn.module import Module
from nn.training import interrupts
from nn.training.batches import Array, Source
from nn.training.history import History
from nn.training.progress import Progress

Step = Callable[..., Tensor]
StepFor = Callable[[int, Sequence[Array]], Step]
Auto = bool | Literal["auto"]

NOTHING_COUNTS = "no label counts for the loss: each is its ignore_index, or has a weight of 0"


def require_count(name: str, number: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or number < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, got {number!r}")


def require_auto(name: str, choice: Any) -> None:
    """Refuse anything but True, False and "auto"."""
    if choice not in (True, False, "auto"):
        raise ValueError(f"{name} must be True, False or 'auto', got {choice!r}")


def is_finite(loss: Any) -> bool:
    """Whether a loss, or each of several, is finite. NumPy would take as long as a small step."""
    return math.isfinite(loss if isinstance(loss, float) else loss.sum())


@contextmanager
def mode(model: Module, training: bool) -> Iterator[None]:
    """Train or evaluate for a block, then give each module back the mode it had.

    A model that is training already is left as it is, so a part of it can be held in `eval()`.
    """
    before = [(module, module.training) for module in model.modules()]
    if not (training and model.training):
        model.train(training)
    try:
        yield
    finally:
        for module, was_training in before:
            module.training = was_training


@contextmanager
def gradients_kept(parameters: Iterable[Tensor]) -> Iterator[None]:
    """Give each parameter its `.grad` back after a block, or the next `backward()` would add to
    the gradient of the last batch."""
    before = [(p, p.grad) for p in parameters]
    try:
        yield
    finally:
        for p, grad in before:
            p.grad = grad


def run_epochs(
    step_for: StepFor,
    batches: Source,
    epochs: int,
    history: History,
    review: Callable[[Any, Any], str | None],
    *,
    losses: Sequence[str] = ("loss",),
    after_step: Callable[[float, Array], object] | None = None,
    progress: Auto = "auto",
    is_blank: Callable[[Sequence[Array]], bool] = lambda batch: False,
) -> None:
    """Run epochs until they are spent, `review` gives a reason to stop, or Ctrl-C is pressed.

    `step_for(epoch, batch)` gives the function that trains on such a batch and returns its loss, or
    a vector if `losses` names several. `review` is given the epoch's mean loss and its first.
    The mean leaves out a batch whose loss is NaN if it `is_blank`: if nothing in it counts.
    """
    require_count("epochs", epochs, least=0)
    require_auto("progress", progress)
    read: Callable[[Tensor], Any] = Tensor.item if len(losses) == 1 else Tensor.numpy
    history.update({name: [] for name in losses})
    interrupts.refuse_next_round()
    bar = Progress(progress, batches.steps, epochs, history)

    @np.errstate(all="ignore")  # an overflow is reported as divergence, by `review`
    def run_epoch(epoch: int, presses: list[int]) -> tuple[Any, Any]:
        total, first, counted = 0.0, None, 0
        for rows, chunk in batches.chunks():
            step, seen = step_for(epoch, chunk[0]), []
            undisturbed = after_step is None and len(losses) == 1
            results = extend.losses(step, chunk) if undisturbed else map(read, starmap(step, chunk))
            for i in range(len(chunk)):
                if presses:
                    raise KeyboardInterrupt
                seen.append(next(results))
                if after_step is not None:
                    after_step(seen[-1], rows[i])
            bar.advance(epoch, len(chunk))
            if not is_finite(sum(seen)):
                spoilt = [i for i, loss in enumerate(seen) if not is_finite(loss)]
                if not all(is_blank(chunk[i]) for i in spoilt) or not spoilt:
                    return sum(seen), first
                seen = list(filter(is_finite, seen))
            first = seen[0] if first is None and seen else first
            total, counted = total + sum(seen) * rows.shape[1], counted + len(seen) * rows.shape[1]
        if not counted:
            raise ValueError(NOTHING_COUNTS)
        return total / counted, first

    with closing(bar):
        try:
            with interrupts.presses_of_ctrl_c() as presses:
                for epoch in range(epochs):
                    history.stopped = review(*run_epoch(epoch, presses))
                    if presses:
                        raise KeyboardInterrupt
                    if history.stopped:
                        return
            history.stopped = "epochs"
        except KeyboardInterrupt:
            history.stopped = "interrupted"
