"""`fit`: a model, data, a loss and an optimiser, put together into a training run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from autograd import no_grad
from nn.module import Module
from nn.optim import LBFGS, Adam, LRScheduler, Optimizer
from nn.training.batches import Array, is_dask
from nn.training.data import Batching, Data, LocalData, Plan, Validation
from nn.training.history import History
from nn.training.interrupts import Interrupts
from nn.training.loop import AfterStep, Auto, Loop, require_count, training
from nn.training.objective import Loss, Metrics, Penalty, named_metrics
from nn.training.stalling import advise
from nn.training.steps import training_steps
from nn.training.stopping import EarlyStopping
from nn.training.streams import note_loader_state, restore_loader_state
from nn.training.watch import MOST_GROWTH, DivergenceWatch

__all__ = ["fit"]


def fit(
    model: Module,
    X: ArrayLike | Iterable[object] | Data,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    optimizer: Optimizer | None = None,
    epochs: int,
    batch_size: int | Literal["auto"] | None = "auto",
    shuffle: bool = True,
    sample_weight: ArrayLike | None = None,
    penalty: Penalty | None = None,
    max_grad_norm: float | None = None,
    scheduler: LRScheduler | None = None,
    validation: Validation = None,
    metrics: Metrics | None = None,
    patience: int | EarlyStopping | None = None,
    max_loss_growth: float | None = MOST_GROWTH,
    callback: Callable[[History], object] | None = None,
    after_step: AfterStep | None = None,
    progress: Auto = "auto",
    compile: Auto = "auto",
    advice: bool = True,
) -> History:
    """Train `model` to lower `loss(model(X), y)`. Without `y`, the target is X itself.

    Ctrl-C lets the step finish and raises KeyboardInterrupt, whose `.history` is the history so
    far. The model keeps what it has learnt. Each `.grad` is left as it was found.

    Args:
        model: the module, whose weights are changed in place.
        X: the rows; or, with no `y`, an iterable of batches `(X, y)`, such as a DataLoader, which
            is read anew in each epoch. The rows of a Dask collection stay where they are.
        y: the label or the target of each row.
        loss: a function or a module `(output, y)`.
        optimizer: one that holds the model's parameters. None is Adam at its default rate.
        epochs: the most passes over the data.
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
        callback: called with the history after each epoch; a result of True stops the run.
        after_step: called with the loss and the row numbers of each batch, after its update.
        progress: show a bar, and in a notebook the loss curves: True, False, or "auto" once the
            run has taken two seconds.
        compile: compile the step: True, False, or "auto" when the work pays for it and all the code
            is this library's own.
        advice: whether to give a `StalledWarning` if the loss has hardly fallen from chance.

    Returns:
        A `History`: a dict with the loss and each metric, epoch by epoch.

    >>> import nn
    >>> X, y = nn.datasets.moons()
    >>> model = nn.MLP([2, 16, 2], "tanh")
    >>> history = fit(model, X, y, loss=nn.CrossEntropyLoss(), epochs=40, metrics="accuracy",
    ...               optimizer=nn.optim.Adam(model.parameters(), lr=0.03))
    >>> history["accuracy"][-1] > 0.95
    True
    """
    refuse_pytorchs(model=model, loss=loss, optimizer=optimizer, scheduler=scheduler)
    optimizer = optimizer_for(model, optimizer, scheduler)
    require_count("epochs", epochs, least=0)
    _require_functions(penalty=penalty, callback=callback, after_step=after_step)
    stopping = patience if isinstance(patience, EarlyStopping | None) else EarlyStopping(patience)
    measures, history = named_metrics(metrics, loss), History()
    parameters = list(dict.fromkeys([*model.parameters(), *optimizer._parameters()]))
    lbfgs = optimizer if isinstance(optimizer, LBFGS) else None
    size = (None if lbfgs else 32) if batch_size == "auto" else batch_size
    batching = Batching(size, shuffle, batch_size == "auto", after_step is not None)

    with Interrupts(history) as interrupts, closing(_data(X, y, sample_weight, validation)) as data:
        plan = data.plan(model, loss, parameters, batching)
        plan.require_passes(epochs, measured=bool(measures))
        history.classes = plan.classes
        step_for = training_steps(
            plan,
            optimizer,
            parameters,
            penalty=penalty,
            max_grad_norm=max_grad_norm,
            compile=compile,
            epochs=epochs,
            open_ended=any(x is not None for x in (lbfgs, patience, callback)),
        )
        loop = Loop(
            step_for,
            plan.training,
            epochs,
            interrupts,
            after_step=with_schedule(scheduler, after_step),
            progress=progress,
            is_blank=plan.objective.is_blank,
        )
        measure = partial(_total_loss, plan, penalty) if plan.in_order.repeatable else None
        watch = DivergenceWatch(
            model, optimizer, scheduler, stopping, max_loss_growth, plan.training, measure
        )
        best_weights = stopping._watching(model, history) if stopping else nullcontext()
        restore_loader_state(X, optimizer)

        with loop, best_weights, training(model, parameters, loss), watch.over(history):
            for epoch in loop:
                mean_loss, first_loss = loop.train_epoch()
                watch.require_finite(epoch + 1, mean_loss)
                # L-BFGS reports the loss after its step, which says nothing of the start.
                watch.limit_growth(epoch + 1, mean_loss, 0.0 if lbfgs else first_loss)

                scores = plan.scores(mean_loss, measures)
                history._add(scores)
                watched = scores.get("val_loss", mean_loss)
                step_epoch(scheduler, watched)
                note_loader_state(X, optimizer)

                if stopping and stopping.step(watched, model):
                    history.stopped = "patience"
                if lbfgs and lbfgs.converged and plan.training.steps == 1:
                    history.stopped = "converged"
                if asks_to_stop(callback, history, None if plan.is_static else model):
                    history.stopped = "callback"
    if advice:
        advise(history, plan)
    return history


def _data(X: object, y: object, sample_weight: object, validation: Validation) -> Data:
    if isinstance(X, Data):
        return X
    if is_dask(X):
        from nn.training.dask.data import DaskData  # Dask is optional, and slow to import

        return DaskData(X, y, sample_weight, validation)
    return LocalData(X, y, sample_weight, validation)


def _total_loss(plan: Plan, penalty: Penalty | None) -> float:
    """The loss on all the training rows, with the penalty."""
    with plan.in_order.extra_pass(), no_grad():
        loss = plan.objective.evaluate(plan.in_order, {})["loss"]
        return loss + float(penalty()) if penalty else loss


def _require_functions(**hooks: object) -> None:
    for name, hook in hooks.items():
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be a function, got a {type(hook).__name__}")


def refuse_pytorchs(**parts: object) -> None:
    """PyTorch's classes have our names, so a later error would read "Tensor, not Tensor"."""
    for name, part in parts.items():
        origins = [getattr(x, "__module__", None) for x in (part, *type(part).__mro__)]
        if "torch" in [str(origin).partition(".")[0] for origin in origins]:
            raise TypeError(f"the {name} is PyTorch's: use the one of that name from this nn")


def step_epoch(scheduler: LRScheduler | None, loss: float) -> None:
    """Step a scheduler that counts epochs, or that watches the `loss`."""
    if scheduler is not None and not scheduler.steps_per_batch:
        step: Callable[..., None] = scheduler.step
        step(*[loss] * scheduler.needs_metric)


def with_schedule(scheduler: LRScheduler | None, after_step: AfterStep | None) -> AfterStep | None:
    """`after_step`, preceded by the step of a scheduler that counts batches."""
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
    callback: Callable[[History], object] | None, history: History, model: Module | None
) -> bool:
    """Whether `callback` returns True. Other truthy results, as of `file.write`, do not count.

    A `model` that the callback leaves in eval mode gets its modes back.
    """
    if callback is None:
        return False
    modes = [(module, module.training) for module in (() if model is None else model.modules())]
    answer = callback(history)
    if model is not None and not model.training:  # predicting must not end dropout for good
        for module, was_training in modes:
            module.training = was_training
    return (answer is True or getattr(answer, "dtype", None) == np.bool_) and bool(answer)
