"""The progress bar of a fit: one line of text, with the loss curves under it in a notebook."""

import math
import sys
import time
from html import escape
from typing import Any

from nn.plot import svg
from nn.training.history import History

LONG_RUN_SECONDS = 2.0
REFRESH_SECONDS = 0.1
DRAWING_SHARE = 0.02  # the most of a run's time that a notebook's updates may take
# The bar has a fixed width. By default tqdm gives it what the text leaves, which may be nothing.
WITH_BAR = "{l_bar}{bar:10}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]"
WITHOUT_BAR = "{desc}: {n_fmt} steps [{elapsed}{postfix}]"


class NotebookLine:
    """A file for tqdm that shows the latest line and the loss curves in an output of its own.

    Unlike a widget, that is saved with the notebook. Unlike stdout, it is not broken up by prints.
    """

    encoding = "utf-8"

    def __init__(self, history: History, epochs: int) -> None:
        from IPython.display import DisplayHandle

        self.handle, self.is_shown = DisplayHandle(), False
        self.history, self.epochs = history, epochs

    def write(self, text: str) -> None:
        if line := text.strip():
            show = self.handle.update if self.is_shown else self.handle.display
            data = {"text/plain": line}
            losses = {name: curve for name, curve in self.history.items() if name.endswith("loss")}
            if self.epochs > 1 and any(losses.values()):
                data["text/html"] = f"<pre>{escape(line)}</pre>{svg.curves(losses, self.epochs)}"
            show(data, raw=True)
            self.is_shown = True

    def flush(self) -> None:
        pass


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Progress:
    """Shows the share of the planned steps that `history` has counted.

    Attributes:
        due: the `time.monotonic()` from which `show` should be called. With a `choice` of "auto",
            the first is when the run has proved to be long.
    """

    def __init__(self, choice: object, steps: int | None, epochs: int, history: History) -> None:
        wait = LONG_RUN_SECONDS if choice == "auto" else 0.0 if choice else math.inf
        self.due = time.monotonic() + wait
        self.total, self.epochs, self.history = steps and steps * epochs, epochs, history
        self._bar: Any = None  # tqdm has no annotations

    def show(self, epoch: int, steps: int, ending: str = "") -> None:
        """Draw the line for so many `steps`, of which the last was in `epoch`, counted from 0."""
        title, scores = f"epoch {epoch + 1}/{self.epochs}{ending}", self.history._latest()
        wait, in_notebook = REFRESH_SECONDS, _in_notebook()
        if self._bar is None:
            from tqdm import tqdm

            output = NotebookLine(self.history, self.epochs) if in_notebook else None
            self._bar = tqdm(
                desc=title,
                total=self.total,
                initial=steps,
                postfix=scores,
                bar_format=WITH_BAR if self.total else WITHOUT_BAR,
                smoothing=0,
                **({"file": output, "position": 0} if output else {}),
            )
        else:
            self._bar.n, self._bar.desc, self._bar.postfix = steps, title, scores
            start = time.monotonic()
            self._bar.refresh()
            if in_notebook:
                wait = max(wait, (time.monotonic() - start) / DRAWING_SHARE)
        self.due = time.monotonic() + wait

    def close(self, epoch: int, steps: int) -> None:
        """Leave the line at the share that was done, with the reason if that is not all."""
        if self._bar is not None:
            reason = self.history.stopped
            self.show(epoch, steps, "" if reason == "epochs" else f" ({reason or 'failed'})")
            self._bar.ncols = None  # the last line may wrap, so no score is cut off
            self._bar.close()
