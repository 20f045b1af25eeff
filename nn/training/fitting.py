"""`fit`: a model, data, a loss and an optimiser, put together into a training run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from autograd import Tensor, no_grad
from nn.module import Module
from nn.optim import LBFGS, Adam, LRScheduler, Optimizer, clip_grad_norm_
from nn.training.batches import Array, Batches, Dataset, text_classes
from nn.training.history import History
from nn.training.loop import Auto, mode, require_count, run_epochs, warn_if_interrupted
from nn.training.objective import Loss, Metrics, Objective, named_metrics
from nn.training.steps import eager_or_compiled, quasi_newton
from nn.training.watch import BestWeights, DivergenceWatch

__all__ = ["fit"]

EVALUATION_ROWS = 256


def fit(
    model: Module,
    X: Any,
    y: Any = None,
    *,
    loss: Loss,
    optimizer: Optimizer | None = None,
    epochs: int,
    batch_size: int | Literal["auto"] | None = "auto",
    shuffle: bool = True,
    sample_weight: Any = None,
    penalty: Callable[[], Tensor] | None = None,
    max_grad_norm: float | None = None,
    scheduler: LRScheduler | None = None,
    validation: Any = None,
    metrics: Metrics | None = None,
    patience: int | None = None,
    max_loss_growth: float | None = 1000.0,
    callback: Callable[[History], object] | None = None,
    after_step: Callable[[float, Array], object] | None = None,
    progress: Auto = "auto",
    compile: Auto = "auto",
) -> History:
    """Train `model` to lower `loss(model(X), y)`. Without `y`, the target is X itself.

    >>> import nn
    >>> X, y = nn.datasets.moons()
    >>> model = nn.MLP([2, 16, 2], "tanh")
    >>> history = fit(model, X, y, loss=nn.CrossEntropyLoss(), epochs=40, metrics="accuracy",
    ...               optimizer=nn.optim.Adam(model.parameters(), lr=0.03))
    >>> history["accuracy"][-1] > 0.95
    True

    optimizer: Adam at its default rate if there is none.
    batch_size: rows a step; None for all of them. "auto" is 32, or all of them with LBFGS.
    sample_weight: a factor for each row's loss. In a mean, the factors are scaled to average 1.
    penalty: a function that returns a tensor to add to the loss of each batch.
    max_grad_norm: clip the gradients to this norm before each step.
    scheduler: stepped after each epoch.
    validation: `(X, y)`, or the fraction of the rows to hold out.
    metrics: "accuracy" or functions `(output, y)` of arrays, in a list, or a dict that names them.
    patience: stop after this many epochs without a lower validation loss (or training loss, if
        there is no validation), and end with the best weights.
    max_loss_growth: a loss this many times the first one raises `DivergenceError`, as NaN does.
    callback: called with the history after each epoch; a result of True stops the run.
    after_step: called with the loss and the row numbers of each batch, after its update.
    progress: a bar always, never, or on "auto" once the run has taken two seconds.
    compile: on "auto", when the work pays for it and all the code is this library's own.

    Ctrl-C ends the run after a whole step, with a warning, and returns the history so far.
    """
    optimizer = optimizer_for(model, optimizer, scheduler)
    for name, hook in {"penalty": penalty, "callback": callback, "after_step": after_step}.items():
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be a function, got a {type(hook).__name__}")
    lbfgs = optimizer if isinstance(optimizer, LBFGS) else None
    if lbfgs and max_grad_norm is not None:
        raise ValueError("max_grad_norm would falsify the gradients from which LBFGS learns")
    if max_loss_growth is not None and not max_loss_growth > 1:
        raise ValueError(f"max_loss_growth must be above 1, or None, got {max_loss_growth!r}")
    if patience is not None:
        require_count("patience", patience)
    require_count("epochs", epochs, least=0)

    history = History()
    history.classes = None if y is None else text_classes(y)
    training, held_out = _datasets(model, X, y, sample_weight, validation, history.classes)
    objective, measures = Objective(model, loss, history.classes), named_metrics(metrics, loss)
    if objective.reduction != "sum":
        training, held_out = _averaging_one(training), held_out and _averaging_one(held_out)
    size = (None if lbfgs else 32) if batch_size == "auto" else batch_size
    batches = training_batches(model, training, size, shuffle)
    # A sum over a larger batch could not be compared with the training loss.
    rows = batches.size if objective.reduction == "sum" else max(batches.size, EVALUATION_ROWS)
    in_order = Batches(training, rows, shuffle=False)
    checks = held_out and Batches(held_out, rows, shuffle=False)
    parameters = list(dict.fromkeys([*model.parameters(), *optimizer._parameters()]))
    # L-BFGS steps from outside, and `compile` must not see its memory, which always changes.
    update = None if lbfgs else optimizer.step

    def step(*batch: Tensor) -> Tensor:
        for p in parameters:
            p.grad = None
        total = objective(*batch)
        if penalty is not None:
            total = total + penalty()
        total.backward(retain_graph=False)
        if max_grad_norm is not None:
            clip_grad_norm_(parameters, max_grad_norm)
        if update is not None:
            update()
        return total

    @no_grad()
    def whole_loss() -> float:
        return objective.evaluate(in_order, {})["loss"] + (float(penalty()) if penalty else 0.0)

    best = None if patience is None else BestWeights(model, patience)
    watch = DivergenceWatch(model, training, optimizer, scheduler, best)

    def review(mean_loss: float, first_loss: float) -> str | None:
        epoch = history.epochs + 1
        watch.require_finite(epoch, mean_loss)
        if max_loss_growth is not None:
            guess = 0.0 if lbfgs else first_loss  # L-BFGS reports the loss after its step
            watch.limit_growth(epoch, mean_loss, guess, max_loss_growth, whole_loss)
        scores = objective.evaluate(in_order, measures) if measures else {}
        scores["loss"] = mean_loss
        if checks:
            scores |= {f"val_{k}": v for k, v in objective.evaluate(checks, measures).items()}
        history._add(scores)
        if scheduler is not None:
            scheduler.step()
        exhausted = best is not None and best.exhausted(epoch, scores.get("val_loss", mean_loss))
        if asks_to_stop(callback, history, model):
            return "callback"
        if lbfgs and lbfgs.converged and len(batches) == 1:
            return "converged"
        return "patience" if exhausted else None

    step_for = eager_or_compiled(
        step,
        compile,
        model=model,
        parts=(loss, penalty, optimizer),
        forward=objective,
        batches=batches,
        epochs=epochs,
        repeats=lbfgs.param_groups[0]["max_iter"] if lbfgs else 1,
        open_ended=any(x is not None for x in (lbfgs, patience, callback)),
    )
    if lbfgs:
        step_for = quasi_newton(model, lbfgs, step_for)
    with mode(model, training=True), watch.over(history):
        run_epochs(
            step_for, batches, epochs, history, review, after_step=after_step, progress=progress
        )
    if best is not None:
        history.best_epoch = best.restore()
    warn_if_interrupted(history)
    return history


def optimizer_for(
    model: Module, optimizer: Optimizer | None, scheduler: LRScheduler | None
) -> Optimizer:
    """The optimiser, once it is certain that it can change this model."""
    if not isinstance(model, Module):
        cure = "model.fit(X, y)" if hasattr(model, "fit") else "nn.Sequential(function)"
        raise TypeError(f"fit trains an nn.Module, not a {type(model).__name__}: use {cure}")
    trainable = {p for p in model.parameters() if p.requires_grad}
    if optimizer is None and scheduler is not None:
        optimizer = scheduler.optimizer
    if not trainable and (optimizer is None or model.parameters()):
        raise ValueError(f"{type(model).__name__} has no parameters that are not frozen")
    if optimizer is None:
        return Adam(model.parameters())
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be one like nn.optim.Adam(model.parameters()), got {optimizer!r}"
        )
    if trainable and trainable.isdisjoint(optimizer._parameters()):
        raise ValueError(
            "the optimiser holds none of this model's trainable parameters. Was it made for "
            "another model, or before this one was made anew?"
        )
    if scheduler is not None and scheduler.optimizer is not optimizer:
        raise ValueError("the scheduler belongs to another optimiser")
    return optimizer


def asks_to_stop(
    callback: Callable[[History], object] | None, history: History, model: Module
) -> bool:
    """Whether `callback` answers True. What `plot` or `write` happens to return is no answer."""
    if callback is None:
        return False
    modes = [(module, module.training) for module in model.modules()]
    answer = callback(history)
    if not model.training:  # it called eval() to predict, which must not end dropout for good
        for module, training in modes:
            module.training = training
    return (answer is True or getattr(answer, "dtype", None) == np.bool_) and bool(answer)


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
    normalises = any(type(m).__name__.startswith("BatchNorm") for m in model.modules())
    return Batches(data, size, shuffle, pairs=normalises)


def _datasets(
    model: Module, X: Any, y: Any, weights: Any, validation: Any, classes: list[str] | None
) -> tuple[Dataset, Dataset | None]:
    """The rows to train on, and any to validate on."""
    dtype = working_dtype(model)
    given = (X, X if y is None else y, weights)[: 3 if weights is not None else 1 + (y is not None)]
    training = Dataset.of(given, dtype, classes)
    if validation is None:
        return training, None
    if isinstance(validation, int | float | np.number):
        training, held_out = training.split(float(validation))
    elif y is None and not isinstance(validation, tuple):
        _require_same_columns("X", X, validation)
        held_out = Dataset.of([validation], dtype)
    elif isinstance(validation, tuple | list) and len(validation) in (2, 3):
        _require_same_columns("X", X, validation[0])
        _require_same_columns("y", y, validation[1])
        held_out = Dataset.of(validation, dtype, classes)
    else:
        raise TypeError("validation must be a fraction, (X, y) or (X, y, sample_weight)")
    held_out.require_finite("the validation ")
    return training, held_out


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
