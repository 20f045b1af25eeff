"""The data that `fit` is given: the interface that it reads, and the kinds held in this process."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor
from nn.layers.normalization import _BatchNorm
from nn.module import Module
from nn.training.batches import Batches, Dataset, Source, text_classes
from nn.training.loop import require_count
from nn.training.objective import Loss, Metric, Objective
from nn.training.streams import Stream, is_stream

Validation = float | ArrayLike | Iterable[object] | None

EVALUATION_ROWS = 256
LIKELY_EPOCHS = 10  # of a run that may stop early, if nothing more is known of it


class Batching(NamedTuple):
    """How an epoch is to be cut into batches.

    Attributes:
        size: the rows in a batch; None for all of them.
        is_default: whether the user left the size open, so that another may be chosen.
        numbered: whether a hook needs the row numbers of each batch.
    """

    size: int | None
    shuffle: bool
    is_default: bool = False
    numbered: bool = False


class Plan(NamedTuple):
    """The loss, and the batches that a run takes it on.

    Attributes:
        in_order: the training rows again, in batches that suit measuring.
        classes: the text labels of y, if it has any, in the order of their indices.
        likely_epochs: how long a run that may stop early is expected to last.
        is_static: whether the caller promises that only data and rates change between steps.
    """

    objective: Objective
    training: Source
    in_order: Source
    held_out: Source | None
    classes: list[str] | None = None
    likely_epochs: int = LIKELY_EPOCHS
    is_static: bool = False

    def require_passes(self, epochs: int, measured: bool) -> None:
        """Refuse an iterator that would be read twice. `measured` rows are read once more."""
        for source, passes in (self.training, epochs + measured), (self.held_out, epochs):
            if source is not None and passes > 1 and not source.repeatable:
                raise TypeError(
                    "an iterator can be read only once, but each epoch reads the batches anew, and "
                    "so do metrics. Pass a DataLoader, a list, or an object whose __iter__ returns "
                    "a new iterator."
                )

    def scores(self, training_loss: float, metrics: Mapping[str, Metric]) -> dict[str, float]:
        """What the history records of an epoch."""
        scores = self.objective.evaluate(self.in_order, metrics) if metrics else {}
        scores["loss"] = training_loss
        if self.held_out is not None:
            measured = self.objective.evaluate(self.held_out, metrics)
            scores |= {f"val_{name}": score for name, score in measured.items()}
        return scores


class Data(ABC):
    """The training and validation rows of one run."""

    @abstractmethod
    def plan(self, model: Module, loss: Loss, parameters: list[Tensor], batching: Batching) -> Plan:
        """Check the rows, and cut them into batches. `parameters` are all that get a gradient."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the plan holds outside this process."""


@dataclass
class LocalData(Data):
    """Arrays in this process, or an iterable of batches."""

    X: object
    y: object
    sample_weight: object
    validation: Validation

    def plan(self, model: Module, loss: Loss, parameters: list[Tensor], batching: Batching) -> Plan:
        X, y, weights, validation = self.X, self.y, self.sample_weight, self.validation
        classes = None if y is None else text_classes(y)
        objective, dtype = Objective(model, loss, classes), working_dtype(model)
        summed, share, held_out = objective.reduction == "sum", fraction(validation), None
        if is_stream(X):
            if not batching.is_default:
                raise TypeError(
                    "the batches of an iterable have their own size: leave out batch_size"
                )
            if y is not None or weights is not None or share is not None:
                raise TypeError(
                    "an iterable of batches holds its own targets and cannot be split, so it takes "
                    "no y, no sample_weight and no fraction as validation. Pass rows as an array."
                )
            training: Source = Stream(X, dtype)
            in_order, rows = training, EVALUATION_ROWS
        else:
            given = (X,) if y is None else (X, y)
            data = Dataset.of(given if weights is None else (X, given[-1], weights), dtype, classes)
            if share is not None:
                data, held_out = data.split(share)
            data = data if summed else _with_mean_weight_one(data)
            training = batches = training_batches(model, data, batching.size, batching.shuffle)
            # A sum over a larger batch could not be compared with the training loss.
            rows = batches.size if summed else max(batches.size, EVALUATION_ROWS)
            in_order = Batches(data, rows, shuffle=False)
        if validation is None:
            return Plan(objective, training, in_order, None, classes)
        if is_stream(validation):
            checks: Source = Stream(validation, dtype)
        else:
            held_out = held_out or Dataset.of(validation_arrays(X, y, validation), dtype, classes)
            held_out = held_out if summed else _with_mean_weight_one(held_out)
            checks = Batches(held_out, rows, shuffle=False)
        checks.require_finite("the validation ")
        return Plan(objective, training, in_order, checks, classes)


@dataclass
class StaticData(LocalData):
    """The rows of an estimator, which runs no code of the user's that could change its model."""

    likely_epochs: int

    def plan(self, model: Module, loss: Loss, parameters: list[Tensor], batching: Batching) -> Plan:
        plan = super().plan(model, loss, parameters, batching)
        return plan._replace(likely_epochs=self.likely_epochs, is_static=True)


def fraction(validation: Validation) -> float | None:
    """The share of the rows to hold out, if `validation` is a number."""
    return float(validation) if isinstance(validation, int | float | np.number) else None


def working_dtype(model: Module) -> np.dtype[np.generic] | None:
    """The dtype of the parameters, if they share one."""
    dtypes = {p.dtype for p in model.parameters()}
    return dtypes.pop() if len(dtypes) == 1 else None


def require_batching(size: int | None, shuffle: bool) -> None:
    if shuffle not in (True, False):
        raise ValueError(f"shuffle must be True or False, got {shuffle!r}")
    if size is not None:
        require_count("batch_size", size)


def training_batches(model: Module, data: Dataset, size: int | None, shuffle: bool) -> Batches:
    """Batches that `model` can train on: none of a single row, if it has a batch norm."""
    require_batching(size, shuffle)
    # The name finds a batch norm that a user has written from scratch.
    normalises = any(
        isinstance(m, _BatchNorm) or type(m).__name__.startswith("BatchNorm")
        for m in model.modules()
    )
    return Batches(data, size, shuffle, avoid_single_row=normalises)


def validation_arrays(X: object, y: object, validation: Validation) -> Sequence[object]:
    """`validation` as `(X,)`, `(X, y)` or `(X, y, sample_weight)`, with the columns of X and y."""
    given = validation if isinstance(validation, tuple | list) else ()
    if (
        y is None
        and not isinstance(validation, tuple)
        and not (len(given) in (2, 3) and is_stream(X))
    ):
        given = (validation,)
    elif len(given) not in (2, 3):
        raise TypeError(
            "validation must be a fraction, (X, y), (X, y, sample_weight) or an iterable of batches"
        )
    for name, training, held_out in zip("Xy", (X, y), given, strict=False):
        ours, theirs = (list(getattr(table, "columns", ())) for table in (training, held_out))
        if ours and theirs and ours != theirs:
            raise ValueError(
                f"the validation {name} has the columns {theirs}, but {name} has {ours}, in that "
                "order"
            )
    return given


def _with_mean_weight_one(data: Dataset) -> Dataset:
    """Scale any weights over the whole set. Scaled batch by batch, a single row's would cancel."""
    if len(data.arrays) < 3:
        return data
    X, y, weights = data.arrays
    if not (mean := weights[data.rows].mean()):
        raise ValueError("sample_weight is 0 for all the training rows, or all those held out")
    return replace(data, arrays=(X, y, weights / mean))
