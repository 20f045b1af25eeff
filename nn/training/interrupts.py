"""Ctrl-C, or a notebook's Stop, in a fit: the step finishes, then KeyboardInterrupt is raised."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Self

from nn.training.history import History


class _Handler:
    """A SIGINT handler that calls the `previous` one, and can hold its KeyboardInterrupt back."""

    def __init__(self, previous: Callable[[int, FrameType | None], object]) -> None:
        self.previous = previous
        self.deferring = self.pressed = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.previous(number, frame)
        except KeyboardInterrupt:
            at_once, self.pressed = self.pressed or not self.deferring, True
            if at_once:
                self.uninstall()  # now, since the exception may land in `__exit__` and cut it short
                raise

    def uninstall(self) -> None:
        if isinstance(signal.getsignal(signal.SIGINT), _Handler):
            signal.signal(signal.SIGINT, self.previous)


class Interrupts:
    """A block that ends with KeyboardInterrupt if Ctrl-C was pressed in it, whatever else happens.

    The exception carries `history`. Once the training loop has set `handler.deferring`, the first
    press only sets `handler.pressed`, which the loop polls between steps; a second one raises at
    once. Nested blocks share one handler, so an estimator's bookkeeping after `nn.fit` is protected
    as the steps were.
    """

    def __init__(self, history: History) -> None:
        self.history = history

    def __enter__(self) -> Self:
        # Python runs signal handlers in the main thread only.
        is_main = threading.current_thread() is threading.main_thread()
        current = signal.getsignal(signal.SIGINT) if is_main else None
        self._installs = callable(current) and not isinstance(current, _Handler)
        if isinstance(current, _Handler):
            self.handler = current
        else:
            self.handler = _Handler(current if callable(current) else signal.default_int_handler)
        if self._installs:
            signal.signal(signal.SIGINT, self.handler)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._installs:
            self.handler.uninstall()
        if isinstance(error, KeyboardInterrupt):
            self._annotated(error)
        elif self.handler.pressed or self.history.stopped == "interrupted":
            # Also in place of another error, which a search would catch before it went on.
            raise self._annotated(KeyboardInterrupt()) from error

    def _annotated(self, interrupt: KeyboardInterrupt) -> KeyboardInterrupt:
        self.history.stopped = "interrupted"
        vars(interrupt)["history"] = self.history
        interrupt.args = (f"training was interrupted after {self.history.epochs} epoch(s)",)
        return interrupt
