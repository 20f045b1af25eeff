"""The record of a training run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nn.plot import learning_curves

__all__ = ["History"]

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class History(dict[str, list[float]]):
    """Plain numbers, one for each epoch: "loss", "val_loss", each metric, and "val_" + its name.

    `history["loss"]` and `history.loss` are the same list.

    "loss" is the mean over the epoch's batches as they were trained on, with the penalty. The
    others are measured after the epoch, in eval mode. "accuracy" leaves out the labels that are the
    loss's `ignore_index`, and counts each output where a row has several labels.

    A batch in which no label counts, because each is the `ignore_index` or has a class weight of 0,
    has a gradient of zero and is left out of the means.

    Attributes:
        stopped: why the run ended: "epochs", "patience", "callback", "converged" or "interrupted".
        best_epoch: with `patience`, the epoch whose weights were kept, counted from 1 over all the
            epochs that its EarlyStopping has seen.
        classes: with text labels, the label that each output stands for.
    """

    stopped: str | None = None
    best_epoch: int | None = None
    classes: list[str] | None = None
    _steps = 0  # with those of an unfinished epoch

    @property
    def epochs(self) -> int:
        """The number of finished epochs."""
        return max(map(len, self.values()), default=0)

    def plot(self, ax: Axes | None = None, *, log: bool = False) -> Axes:
        """Draw each curve against the epoch, and return the matplotlib axes.

        Args:
            ax: the matplotlib axes to draw on. With None, new ones are made.
            log: whether the vertical axis is logarithmic.
        """
        return learning_curves(self, ax, log=log)

    def __getattr__(self, name: str) -> list[float]:
        if name not in self:
            raise AttributeError(f"this history has no {name!r}: it has {', '.join(self)}")
        return self[name]

    def _add(self, numbers: dict[str, float]) -> None:
        for name, number in numbers.items():
            self.setdefault(name, []).append(float(number))

    def _latest(self) -> str:
        return ", ".join(f"{name}={curve[-1]:.4g}" for name, curve in self.items() if curve)

    def __repr__(self) -> str:
        parts = [f"epochs={self.epochs}", self._latest(), f"stopped={self.stopped!r}"]
        return f"History({', '.join(filter(None, parts))})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would list every number of a dict
