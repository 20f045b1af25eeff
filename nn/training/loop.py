"""The training loop itself: epochs of steps, with a progress bar and a safe Ctrl-C."""

import math
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import starmap
from typing import Any, Literal

import numpy as np

from autograd import Tensor, extend
from nn.module import Module
from nn.training.batches import Array, Batches
from nn.training.history import History

Step = Callable[..., Tensor]
StepFor = Callable[[int, Sequence[Array]], Step]
Auto = bool | Literal["auto"]

LONG_RUN_SECONDS = 2.0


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
def _presses_of_ctrl_c() -> Iterator[list[int]]:
    """Note the first Ctrl-C in a list, so that the step can finish. A second one acts at once."""
    presses: list[int] = []

    def note(number: int, frame: object) -> None:
        if presses:
            raise KeyboardInterrupt
        presses.append(number)

    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, note)
    try:
        yield presses
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


class _Progress:
    """A bar of steps. On "auto" it appears only when the run has proved to be long."""

    def __init__(self, choice: Auto, steps: int, epochs: int, history: History) -> None:
        wait = LONG_RUN_SECONDS if choice == "auto" else 0.0 if choice else np.inf
        self.due = time.monotonic() + wait
        self.steps, self.epochs, self.history = steps, epochs, history
        self.done = 0
        self.bar: Any = None

    def advance(self, steps: int) -> None:
        self.done += steps
        if time.monotonic() >= self.due:
            self._show()

    def _show(self) -> None:
        if self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(total=self.steps * self.epochs, initial=self.done, unit="step")
        epoch = -(-self.done // self.steps)
        self.bar.set_description(f"epoch {epoch}/{self.epochs}", refresh=False)
        self.bar.set_postfix_str(self.history._latest(), refresh=False)
        self.bar.update(self.done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self._show()
            self.bar.close()


def run_epochs(
    step_for: StepFor,
    batches: Batches,
    epochs: int,
    history: History,
    review: Callable[[Any, Any], str | None],
    *,
    losses: Sequence[str] = ("loss",),
    after_step: Callable[[float, Array], object] | None = None,
    progress: Auto = "auto",
) -> None:
    """Run epochs until they are spent, `review` gives a reason to stop, or Ctrl-C is pressed.

    `step_for(epoch, batch)` gives the function that trains on such a batch and returns its loss, or
    a vector if `losses` names several. `review` is given the epoch's mean loss and its first.
    """
    require_count("epochs", epochs, least=0)
    require_auto("progress", progress)
    read: Callable[[Tensor], Any] = Tensor.item if len(losses) == 1 else Tensor.numpy
    history.update({name: [] for name in losses})
    bar = _Progress(progress, len(batches), epochs, history)

    @np.errstate(all="ignore")  # an overflow is reported as divergence, by `review`
    def run_epoch(epoch: int, presses: list[int]) -> tuple[Any, Any]:
        total, first = 0.0, None
        for rows, chunk in batches.chunks():
            step, subtotal = step_for(epoch, chunk[0]), 0.0
            undisturbed = after_step is None and len(losses) == 1
            results = extend.losses(step, chunk) if undisturbed else map(read, starmap(step, chunk))
            for i in range(len(chunk)):
                if presses:
                    raise KeyboardInterrupt
                loss = next(results)
                subtotal += loss
                if first is None:
                    first = loss
                if after_step is not None:
                    after_step(loss, rows[i])
            total += subtotal * rows.shape[1]
            bar.advance(len(chunk))
            if not is_finite(total):
                break
        return total / len(batches.data), first

    try:
        with closing(bar), _presses_of_ctrl_c() as presses:
            for epoch in range(epochs):
                history.stopped = review(*run_epoch(epoch, presses))
                if presses:
                    raise KeyboardInterrupt
                if history.stopped:
                    return
        history.stopped = "epochs"
    except KeyboardInterrupt:
        history.stopped = "interrupted"


def warn_if_interrupted(history: History) -> None:
    """Tell the caller of a training function that Ctrl-C cut it short."""
    if history.stopped == "interrupted":
        message = f"training was interrupted after {history.epochs} epoch(s); the model is usable"
        warnings.warn(message, stacklevel=3)
