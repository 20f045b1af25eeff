"""`fit`: a model, data, a loss and an optimiser, put together into a training run."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from autograd import Tensor, no_grad
from nn.module import Module
from nn.optim import LBFGS, Adam, LRScheduler, Optimizer, clip_grad_norm_
from nn.training.batches import Array, text_classes
from nn.training.history import History
from nn.training.interrupts import report_interruption
from nn.training.loop import Auto, gradients_kept, mode, require_count, run_epochs
from nn.training.objective import Loss, Metrics, Objective, named_metrics
from nn.training.sources import sources
from nn.training.spread import Remote, on_dask
from nn.training.steps import eager_or_compiled, quasi_newton
from nn.training.stopping import EarlyStopping
from nn.training.streams import is_stream
from nn.training.watch import MOST_GROWTH, DivergenceWatch

__all__ = ["fit"]

AfterStep = Callable[[float, Array], object]


@on_dask("fit")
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
    patience: int | EarlyStopping | None = None,
    max_loss_growth: float | None = MOST_GROWTH,
    callback: Callable[[History], object] | None = None,
    after_step: AfterStep | None = None,
    progress: Auto = "auto",
    compile: Auto = "auto",
) -> History:
    """Train `model` to lower `loss(model(X), y)`. Without `y`, the target is X itself.

    Ctrl-C ends the run after a whole step, with a warning, and returns the history so far. In a
    loop over fits it raises KeyboardInterrupt. Each `.grad` is left as it was found.

    Args:
        model: the module, whose weights are changed in place.
        X: the rows; or, with no `y`, an iterable of batches `(X, y)`, such as a DataLoader, which
            is read anew in each epoch. The rows of a Dask collection stay where they are.
        y: the label or the target of each row.
        loss: a function or a module `(output, y)`.
        optimizer: one that holds the model's parameters. None is Adam at its default rate.
        batch_size: the rows in each step; None for all of them. "auto" is 32, or all with LBFGS.
        shuffle: whether each epoch takes the rows in a new order. Ready-made batches keep theirs.
        sample_weight: a factor for each row's loss. In a mean, the factors are scaled to average 1.
        penalty: a function that returns a tensor to add to the loss of each batch.
        max_grad_norm: clip the gradients to this norm before each step.
        scheduler: stepped after each epoch, with the loss that `patience` watches if it needs one.
            One that counts batches, such as OneCycleLR, is stepped after each batch.
        validation: `(X, y)`, an iterable of batches, or the fraction of the rows to hold out.
        metrics: "accuracy" or functions `(output, y)` of arrays, in a list, or a dict that names
            them. One whose first parameter is `y_true`, as in scikit-learn, is given `(y, output)`.
        patience: stop after this many epochs without a lower validation loss (or training loss, if
            there is no validation), and end with the best weights. An `EarlyStopping` carries its
            count from call to call.
        max_loss_growth: a loss this many times the first one raises `DivergenceError`, as NaN does.
        after_step: called with the loss and the row numbers of each batch, after its update.

    Returns:
        A `History`: a dict with the loss and each metric, epoch by epoch.

    >>> import nn
    >>> X, y = nn.datasets.moons()
    >>> model = nn.MLP([2, 16, 2], "tanh")
    >>> history = fit(model, X, y, loss=nn.CrossEntropyLoss(), epochs=40, metrics="accuracy",
    ...               optimizer=nn.optim.Adam(model.parameters(), lr=0.03))
    >>> history["accuracy"][-1] > 0.95
    True

    X, y: rows and their targets; or, with no y, an iterable of batches `(X, y)`, such as a
        DataLoader, which is read anew in each epoch. The rows of a Dask collection stay where
        they are.
    loss: a function or a module `(output, y)`.
    epochs: the most passes over the data.
    optimizer: Adam at its default rate if there is none.
    batch_size: rows a step; None for all of them. "auto" is 32, or all of them with LBFGS.
    shuffle: whether each epoch takes the rows in a new order. Ready-made batches keep theirs.
    sample_weight: a factor for each row's loss. In a mean, the factors are scaled to average 1.
    penalty: a function that returns a tensor to add to the loss of each batch.
    max_grad_norm: clip the gradients to this norm before each step.
    scheduler: stepped after each epoch, with the loss that `patience` watches if it needs one.
        One that counts batches, such as OneCycleLR, is stepped after each batch.
    validation: `(X, y)`, an iterable of batches, or the fraction of the rows to hold out.
    metrics: "accuracy" or functions `(output, y)` of arrays, in a list, or a dict that names them.
        One whose first parameter is `y_true`, as in scikit-learn, is given `(y, output)`.
    patience: stop after this many epochs without a lower validation loss (or training loss, if
        there is no validation), and end with the best weights. An `EarlyStopping` carries its
        count from call to call.
    max_loss_growth: a loss this many times the first one raises `DivergenceError`, as NaN does.
    callback: called with the history after each epoch; a result of True stops the run.
    after_step: called with the loss and the row numbers of each batch, after its update.
    progress: a bar always, never, or on "auto" once the run has taken two seconds.
    compile: on "auto", when the work pays for it and all the code is this library's own.

    Ctrl-C ends the run after a whole step, with a warning, and returns the history so far. In
    a loop over fits it raises KeyboardInterrupt. Each `.grad` is left as it was found.
    """
    refuse_pytorchs(model=model, loss=loss, optimizer=optimizer, scheduler=scheduler)
    optimizer = optimizer_for(model, optimizer, scheduler)
    for name, hook in {"penalty": penalty, "callback": callback, "after_step": after_step}.items():
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be a function, got a {type(hook).__name__}")
    lbfgs = optimizer if isinstance(optimizer, LBFGS) else None
    if lbfgs and max_grad_norm is not None:
        raise ValueError("max_grad_norm would falsify the gradients from which LBFGS learns")
    if max_loss_growth is not None and not max_loss_growth > 1:
        raise ValueError(f"max_loss_growth must be above 1, or None, got {max_loss_growth!r}")
    stopping = (
        EarlyStopping(patience) if not isinstance(patience, EarlyStopping | None) else patience
    )
    require_count("epochs", epochs, least=0)
    if batch_size != "auto" and is_stream(X):
        raise TypeError("the batches of an iterable have their own size: leave out batch_size")

    history, measures = History(), named_metrics(metrics, loss)
    parameters = list(dict.fromkeys([*model.parameters(), *optimizer._parameters()]))
    size = (None if lbfgs else 32) if batch_size == "auto" else batch_size
    if isinstance(X, Remote):
        history.classes = X.classes
        objective, (batches, in_order, held_out) = X.plan(model, loss, parameters, size, shuffle)
    else:
        history.classes = None if y is None else text_classes(y)
        objective = Objective(model, loss, history.classes)
        batches, in_order, held_out = sources(
            model,
            X,
            y,
            sample_weight,
            validation,
            classes=history.classes,
            size=size,
            shuffle=shuffle,
            summed=objective.reduction == "sum",
        )
    for source, passes in (batches, epochs + bool(measures)), (held_out, epochs):
        if source is not None and passes > 1 and not source.repeatable:
            raise TypeError(
                "an iterator can be read only once, but each epoch reads the batches anew, and so "
                "do metrics. Pass a DataLoader, a list, or an object whose __iter__ starts over."
            )
    # L-BFGS steps from outside, and `compile` must not see its memory, which always changes.
    update = None if lbfgs else optimizer.step

    def step(*batch: Tensor) -> Tensor:
        for p in parameters:
            p.grad = None
        total = objective.add_gradient(batch, penalty)
        if max_grad_norm is not None:
            clip_grad_norm_(parameters, max_grad_norm)
        if update is not None:
            update()
        return total

    def whole_loss() -> float:
        with no_grad():
            extra = float(penalty()) if penalty else 0.0
        return objective.evaluate(in_order, {})["loss"] + extra

    def review(mean_loss: float, first_loss: float) -> str | None:
        epoch = history.epochs + 1
        watch.require_finite(epoch, mean_loss)
        if max_loss_growth is not None:
            guess = 0.0 if lbfgs else first_loss  # L-BFGS reports the loss after its step
            watch.limit_growth(epoch, mean_loss, guess, max_loss_growth)
        scores = objective.evaluate(in_order, measures) if measures else {}
        scores["loss"] = mean_loss
        if held_out is not None:
            scores |= {f"val_{k}": v for k, v in objective.evaluate(held_out, measures).items()}
        history._add(scores)
        watched = scores.get("val_loss", mean_loss)
        step_epoch(scheduler, watched)
        exhausted = stopping is not None and stopping.step(watched, model)
        if asks_to_stop(callback, history, model):
            return "callback"
        if lbfgs and lbfgs.converged and batches.steps == 1:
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
    if stopping is not None:
        stopping._resume(model)
    is_over = stopping is not None and stopping.exhausted
    measure = whole_loss if in_order.repeatable else None
    watch = DivergenceWatch(model, optimizer, scheduler, stopping, data=batches, measure=measure)
    touched = [*parameters, *(loss.parameters() if isinstance(loss, Module) else ())]
    with mode(model, training=True), gradients_kept(touched), watch.over(history):
        run_epochs(
            step_for,
            batches,
            0 if is_over else epochs,
            history,
            review,
            after_step=with_schedule(scheduler, after_step),
            progress=progress,
            is_blank=objective.is_blank,
        )
    if is_over:
        history.stopped = "patience"
    if stopping is not None:
        history.best_epoch = stopping.restore(model)
    report_interruption(history)
    return history


def refuse_pytorchs(**parts: object) -> None:
    """Its classes have our names, so any later error would say "expected Tensor, not Tensor"."""
    for name, part in parts.items():
        origins = [getattr(x, "__module__", None) for x in (part, *type(part).__mro__)]
        if any(str(origin).partition(".")[0] == "torch" for origin in origins):
            raise TypeError(f"the {name} is PyTorch's: use the one of that name from this nn")


def step_epoch(scheduler: Any, loss: float) -> None:
    """Move on a schedule that counts epochs, or that watches the `loss`."""
    if scheduler is not None and not scheduler.steps_per_batch:
        scheduler.step(*[loss] * scheduler.needs_metric)


def with_schedule(scheduler: LRScheduler | None, after_step: AfterStep | None) -> AfterStep | None:
    """`after_step`, which first moves on a schedule that counts batches."""
    if scheduler is None or not scheduler.steps_per_batch:
        return after_step

    def both(loss: float, rows: Array) -> None:
        scheduler.step()
        if after_step is not None:
            after_step(loss, rows)

    return both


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
