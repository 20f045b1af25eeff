"""What is minimised and what is measured: the loss of a batch, and metrics."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any, SupportsFloat

import numpy as np

from autograd import Tensor, no_grad, where
from autograd.extend import as_tensor, constant, in_class_of, is_library, private_generator, quiet
from nn.functional import losses
from nn.module import Module, Parameter
from nn.training.batches import Array, Batch, Source
from nn.training.loop import NOTHING_COUNTS, mode

Loss = Callable[..., Tensor]
Penalty = Callable[[], Tensor]
Metric = Callable[[Array, Array], SupportsFloat]
Metrics = str | Metric | Iterable[str | Metric] | Mapping[str, str | Metric]

COMPARE_DIRECTLY = ("binary_cross_entropy", "mse_loss", "l1_loss", "huber_loss")
BY_CLASS = ("cross_entropy", "nll_loss")


def _unreduced(loss: Loss) -> tuple[Loss, str]:
    """`loss` as a function that gives the loss of each row, and how it would have reduced them."""
    if isinstance(loss, Module) and hasattr(loss, "reduction"):
        per_row = copy.copy(loss)
        vars(per_row)["reduction"] = "none"
        return per_row, loss.reduction
    function = loss.func if isinstance(loss, functools.partial) else loss
    is_ours = isinstance(function, FunctionType) and is_library(function)
    if (not is_ours or _has_reduction(function)) and (
        reduction := inspect.signature(loss).parameters.get("reduction")
    ):
        return functools.partial(loss, reduction="none"), reduction.default
    return loss, "mean"


@functools.lru_cache  # a signature takes longer to read than a small epoch does to run
def _has_reduction(function: Loss) -> bool:
    return "reduction" in inspect.signature(function).parameters


def _library_name(loss: Loss) -> str | None:
    """The name of the library's loss function that `loss` is, or is made from."""
    function = getattr(loss, "_function", getattr(loss, "func", loss))
    name = getattr(function, "__name__", None)
    return name if name in losses.__all__ and is_library(function) else None


def _setting(loss: Loss, name: str, default: object = None) -> Any:
    """A setting of a loss that is a module, or a `functools.partial` of a function."""
    return getattr(loss, "keywords", {}).get(name, getattr(loss, name, default))


def _require_all_classes(classes: list[str], output: Tensor, y: Tensor) -> None:
    """Text labels are numbered in sorted order, so with one absent, others would shift."""
    expected = 2 if output.size == y.size else output.shape[min(1, output.ndim - 1)]
    if len(classes) != expected:
        raise ValueError(
            f"y holds {len(classes)} different text label(s), such as {classes[0]!r}, but the "
            f"model's output is for {expected} classes. If they stand for numbers, convert them; "
            "if some classes are absent, pass class indices."
        )


class Objective:
    """The loss of a model on a batch: `(X,)`, whose target is X, `(X, y)` or `(X, y, weights)`."""

    def __init__(self, model: Module, loss: Loss, classes: list[str] | None = None) -> None:
        if isinstance(loss, type) or not callable(loss):
            raise TypeError(
                "loss must be a function or a module, such as nn.functional.cross_entropy or "
                f"nn.MSELoss(), got {loss!r}"
            )
        self.model, self.loss = model, loss
        # A module of `glassgrad.torch` is written for that package's tensors. Its parameters are
        # of a subclass, in which the batches are then given to it and to a loss of the user's.
        self.like = next((p for p in model.parameters() if type(p) is not Parameter), None)
        self.name = _library_name(loss)
        self.row_losses, self.reduction = _unreduced(loss)
        self.classes = classes if self.name else None  # others may use labels otherwise
        self.ignored = _setting(loss, "ignore_index", -100)
        weight = _setting(loss, "weight") if self.name in BY_CLASS else None
        self.by_class = None if weight is None else as_tensor(weight).numpy()
        # A batch with only classes of weight 0 has a NaN gradient, unless its labels are ignored.
        self.weightless: list[int] = []
        if not (weight is None or self.ignored is None or _setting(loss, "label_smoothing")):
            self.weightless = np.flatnonzero(self.by_class == 0).tolist()

    def __call__(self, X: Tensor, *targets: Tensor) -> Tensor:
        return self.of_output(self.output(X), *(targets or (X,)))

    def output(self, X: Tensor) -> Any:
        """The model's output, which may be anything that the loss takes."""
        return self.model(X if self.like is None else in_class_of(self.like, X))

    def of_output(self, output: Any, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """The loss of the model's `output`."""
        if self.classes and isinstance(output, Tensor):
            _require_all_classes(self.classes, output, y)
        for label in self.weightless if self.weightless and y.shape != output.shape else ():
            y = where(y == label, np.array(self.ignored), y)
        if self.like is not None and self.name is None:
            y = in_class_of(self.like, y)
        loss: Tensor = self.loss(output, y) if weights is None else self.row_losses(output, y)
        if not isinstance(loss, Tensor):
            raise TypeError(f"the loss must return a Tensor, not a {type(loss).__name__}")
        if weights is not None:
            if loss.shape[:1] != weights.shape:
                raise ValueError(
                    "sample_weight needs a loss that takes reduction='none', or that returns a "
                    f"loss for each row, but for {len(weights)} rows it gave shape {loss.shape}"
                )
            loss = loss * weights.astype(loss.dtype).reshape(-1, *[1] * (loss.ndim - 1))
            loss = loss.sum() if self.reduction == "sum" else loss.mean()
        return loss.mean() if loss.shape else loss

    @quiet
    def is_blank(self, batch: Batch) -> bool:
        """Whether the loss is a mean over no labels: NaN with no gradient, from a finite output."""
        X, *rest = map(constant, batch)
        with mode(self.model, training=False), private_generator(0), no_grad():
            output = self.output(X)
        if not (rest and isinstance(output, Tensor)):
            return False
        if not all(np.isfinite(x.numpy()).all() for x in (output, *rest)):
            return False
        probe = Tensor.detach(output).copy().requires_grad_()
        loss = self.of_output(probe, *rest)
        if not (math.isnan(loss.item()) and loss.requires_grad):
            return False
        loss.backward()
        return probe.grad is None or not probe.grad.numpy().any()

    def weight_of(self, batch: Batch, output: Tensor) -> float:
        """What a batch counts for in a mean: its rows, or the labels that the loss divides by."""
        if self.name not in BY_CLASS or self.reduction != "mean" or len(batch) != 2:
            return len(batch[0])
        if batch[1].shape == output.shape:  # probabilities
            return len(batch[0])
        labels = batch[1][batch[1] != self.ignored].astype(int)
        return len(labels) if self.by_class is None else float(self.by_class[labels].sum())

    @quiet
    def evaluate(self, batches: Source, metrics: Mapping[str, Metric]) -> dict[str, float]:
        """The mean loss and the metrics, in eval mode."""
        total, counted, outputs, targets = 0.0, 0.0, [], []
        with mode(self.model, training=False):
            for batch in batches:
                X, *rest = map(constant, batch)
                with no_grad():
                    output, rest = self.output(X), rest or [X]
                    loss = self.of_output(output, *rest).item()
                weight = self.weight_of(batch, output)
                if weight and not (math.isnan(loss) and self.is_blank(batch)):
                    total, counted = total + loss * weight, counted + weight
                if metrics:
                    outputs.append(output.numpy())
                    targets.append(rest[0].numpy())
        if not counted:
            raise ValueError(f"among the rows to measure on, {NOTHING_COUNTS}")
        scores = {"loss": total / counted}
        if metrics:  # on all rows at once, since a metric need not be a mean
            output, y = np.concatenate(outputs), np.concatenate(targets)
            scores.update({name: float(metric(output, y)) for name, metric in metrics.items()})
        return scores


def _accuracy(output: Array, y: Array, *, loss: Loss) -> float:
    """The share of right classes; where a row can have several labels or none, of right outputs."""
    return float(_hits(output, y, loss, _threshold(output, y, loss)).mean())


def _threshold(output: Array, y: Array, loss: Loss) -> float | None:
    """The output above which the answer is yes. None if the largest output names the class."""
    name = _library_name(loss)
    if not (output.ndim == 1 or output.shape[1] == 1 or _several_labels(output, y, name)):
        return None
    if y.min() < -1 or y.max() > 1:
        raise ValueError(
            "accuracy compares a single output with targets of 0 and 1, or of -1 and 1, but "
            f"y runs from {y.min():g} to {y.max():g}"
        )
    # Outputs that the loss compares with 0 and 1 change class at ½, and logits at 0.
    direct = name in COMPARE_DIRECTLY if name else output.min() >= 0 and output.max() <= 1
    return 0.5 if direct and y.min() >= 0 else 0.0


def _hits(output: Array, y: Array, loss: Loss, threshold: float | None) -> Array:
    """For each answer that counts, whether it is right."""
    if threshold is not None:
        return np.equal(output.ravel() > threshold, y.ravel() > 0.5)
    predicted = output.argmax(axis=1)
    labels = y.argmax(axis=1) if y.shape == output.shape else y.reshape(predicted.shape)
    return np.asarray((predicted == labels)[labels != _setting(loss, "ignore_index", -100)])


def _several_labels(output: Array, y: Array, loss: str | None) -> bool:
    """Whether each output answers a question of its own, so that y is not one-hot."""
    if y.shape != output.shape or loss == "cross_entropy":
        return False
    return bool(np.isin(y, (-1, 0, 1)).all() and ((y > 0).sum(axis=1) != 1).any())


def named_metrics(metrics: Metrics | None, loss: Loss) -> dict[str, Metric]:
    """Each metric as a function, under the name that the history gives it."""
    if isinstance(metrics, Mapping):
        given = list(metrics.items())
    else:
        listed = [metrics] if isinstance(metrics, str) or callable(metrics) else metrics or ()
        given = [
            (m if isinstance(m, str) else getattr(m, "__name__", type(m).__name__), m)
            for m in listed
        ]
    named: dict[str, Metric] = {}
    for name, metric in given:
        if metric == "accuracy":
            metric = functools.partial(_accuracy, loss=loss)
        if not callable(metric):
            raise ValueError(f"a metric is 'accuracy' or a function(output, y), got {metric!r}")
        if name in named or name == "loss" or name.startswith("val_"):
            raise ValueError(f"the name {name!r} is taken: pass metrics as a dict with other names")
        named[name] = _output_first(metric)
    return named


def _output_first(metric: Metric) -> Metric:
    """scikit-learn's and Keras's metrics take the targets first, and call them `y_true`."""
    with suppress(ValueError):  # some builtins have no signature
        if next(iter(inspect.signature(metric).parameters), None) == "y_true":
            return lambda output, y: metric(y, output)
    return metric
