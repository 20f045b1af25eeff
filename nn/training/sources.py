"""From the data that `fit` is given to the batches that it trains and measures on."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nn.layers.normalization import _BatchNorm
from nn.module import Module
from nn.training.batches import Batches, Dataset, Source
from nn.training.loop import require_count
from nn.training.streams import Stream, is_stream

EVALUATION_ROWS = 256


class Sources(NamedTuple):
    """The batches to train on, the same rows to measure on, and any rows to validate on."""

    training: Source
    in_order: Source
    held_out: Source | None


def sources(
    model: Module,
    X: Any,
    y: Any,
    weights: Any,
    validation: Any,
    *,
    classes: list[str] | None,
    size: Any,
    shuffle: bool,
    summed: bool,
) -> Sources:
    """Check the data, and cut it into batches of `size` rows unless it comes in batches.

    `classes` are the text labels of y, if any. `summed` says that the loss is a sum, not a mean.
    """
    dtype, held_out = working_dtype(model), None
    is_fraction = isinstance(validation, int | float | np.number)
    if is_stream(X):
        if y is not None or weights is not None or is_fraction:
            raise TypeError(
                "an iterable of batches holds its own targets and cannot be split, so it takes no "
                "y, no sample_weight and no fraction as validation. Pass rows as an array."
            )
        training: Source = Stream(X, dtype)
        in_order, rows = training, EVALUATION_ROWS
    else:
        given = (X,) if y is None else (X, y)
        data = Dataset.of(given if weights is None else (X, given[-1], weights), dtype, classes)
        if is_fraction:
            data, held_out = data.split(float(validation))
        data = data if summed else _averaging_one(data)
        training = batches = training_batches(model, data, size, shuffle)
        # A sum over a larger batch could not be compared with the training loss.
        rows = batches.size if summed else max(batches.size, EVALUATION_ROWS)
        in_order = Batches(data, rows, shuffle=False)
    if validation is None:
        return Sources(training, in_order, None)
    if is_stream(validation):
        checks: Source = Stream(validation, dtype)
    else:
        held_out = held_out or _validation_rows(X, y, validation, dtype, classes)
        checks = Batches(held_out if summed else _averaging_one(held_out), rows, shuffle=False)
    checks.require_finite("the validation ")
    return Sources(training, in_order, checks)


def working_dtype(model: Module) -> np.dtype[Any] | None:
    """The dtype of the parameters, if they share one."""
    dtypes = {p.dtype for p in model.parameters()}
    return dtypes.pop() if len(dtypes) == 1 else None


def training_batches(model: Module, data: Dataset, size: Any, shuffle: bool) -> Batches:
    """Batches that `model` can train on."""
    if shuffle not in (True, False):
        raise ValueError(f"shuffle must be True or False, got {shuffle!r}")
    if size is not None:
        require_count("batch_size", size)
    # The name finds a batch norm that a user has written from nothing.
    normalises = any(
        isinstance(m, _BatchNorm) or type(m).__name__.startswith("BatchNorm")
        for m in model.modules()
    )
    return Batches(data, size, shuffle, pairs=normalises)


def _validation_rows(
    X: Any, y: Any, validation: Any, dtype: Any, classes: list[str] | None
) -> Dataset:
    is_pair = isinstance(validation, tuple | list) and len(validation) in (2, 3)
    if y is None and not isinstance(validation, tuple) and not (is_pair and is_stream(X)):
        _require_same_columns("X", X, validation)
        return Dataset.of([validation], dtype)
    if not is_pair:
        raise TypeError(
            "validation must be a fraction, (X, y), (X, y, sample_weight) or an iterable of batches"
        )
    _require_same_columns("X", X, validation[0])
    _require_same_columns("y", y, validation[1])
    return Dataset.of(validation, dtype, classes)


def _require_same_columns(name: str, training: Any, validation: Any) -> None:
    ours, theirs = (list(getattr(table, "columns", ())) for table in (training, validation))
    if ours and theirs and ours != theirs:
        raise ValueError(
            f"the validation {name} has the columns {theirs}, but {name} has {ours}, in that order"
        )


def _averaging_one(data: Dataset) -> Dataset:
    """Scale any weights over the whole set: batch by batch, a single row's would cancel."""
    if len(data.arrays) < 3:
        return data
    X, y, weights = data.arrays
    if not (mean := weights[data.rows].mean()):
        raise ValueError("sample_weight is 0 for all the training rows, or all those held out")
    return replace(data, arrays=(X, y, weights / mean))
