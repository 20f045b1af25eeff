"""The progress bar: a widget in a notebook, and a line in a terminal."""

import math
import sys
import time
import warnings
from typing import Any

from nn.training.history import History

LONG_RUN_SECONDS = 2.0


class Progress:
    """A bar of steps. On "auto" it appears only when the run has proved to be long."""

    def __init__(self, choice: object, steps: int | None, epochs: int, history: History) -> None:
        wait = LONG_RUN_SECONDS if choice == "auto" else 0.0 if choice else math.inf
        self.due = time.monotonic() + wait
        self.total, self.epochs, self.history = steps and steps * epochs, epochs, history
        self.done = self.epoch = 0
        self.bar: Any = None

    def advance(self, epoch: int, steps: int) -> None:
        self.epoch, self.done = epoch, self.done + steps
        if time.monotonic() >= self.due:
            self._show()

    def _show(self) -> None:
        if self.bar is None:
            with warnings.catch_warnings(action="ignore"):  # without ipywidgets, it draws in text
                from tqdm.auto import tqdm

            # A notebook shows all that goes to stderr in red, as if it were an error.
            ipython = sys.modules.get("IPython")
            file = sys.stdout if hasattr(ipython and ipython.get_ipython(), "kernel") else None
            self.bar = tqdm(total=self.total, initial=self.done, unit="step", file=file)
        self.bar.set_description(f"epoch {self.epoch + 1}/{self.epochs}", refresh=False)
        self.bar.set_postfix_str(self.history._latest(), refresh=False)
        self.bar.update(self.done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            if self.history.stopped:  # a widget that ends short of its total turns red
                self.bar.total = self.done
                if hasattr(self.bar, "container"):
                    self.bar.container.children[1].max = self.done
            self._show()
            self.bar.close()
