"""One training step, and the choice between running it eagerly and compiling it."""

import functools
import inspect
import math
from collections.abc import Iterable, Sequence

import autograd
from autograd import Op, Tensor, topological_order
from autograd.extend import (
    as_tensor,
    constant,
    generator,
    is_library,
    peek,
    private_generator,
    warn,
)
from nn.module import Module
from nn.optim import LBFGS, Optimizer, clip_grad_norm_
from nn.training.batches import Array, Batch, Source
from nn.training.data import LIKELY_EPOCHS, Plan
from nn.training.loop import Auto, Step, StepFor, mode, require_auto
from nn.training.objective import Penalty
from nn.training.static import static_steps

# Rough costs in seconds, which decide only when to compile. They are constants, and not
# measurements, so that a seeded run takes the same path, and rounds the same way, on any machine.
BUILD = 0.2
BUILD_PER_NODE = 1e-3
SAVED_PER_NODE = 18e-6
SAVED_PER_ENTRY = 2.5e-9
FEWEST_STEPS = 16  # the first three are recorded, and so run eagerly anyway
MANY_EPOCHS = 100


def training_steps(
    plan: Plan,
    optimizer: Optimizer,
    parameters: list[Tensor],
    *,
    penalty: Penalty | None,
    max_grad_norm: float | None,
    compile: Auto,
    epochs: int,
    open_ended: bool,
) -> StepFor:
    """The step of `fit`, eager or compiled as `eager_or_compiled` decides."""
    objective, lbfgs = plan.objective, optimizer if isinstance(optimizer, LBFGS) else None
    if lbfgs and max_grad_norm is not None:
        raise ValueError("max_grad_norm would falsify the gradients from which LBFGS learns")
    # L-BFGS calls the step as its closure. Its own state changes too often to be compiled in.
    update = None if lbfgs else optimizer.step

    def step(*batch: Tensor) -> Tensor:
        for p in parameters:
            p.grad = None
        loss = objective(*batch) if penalty is None else objective(*batch) + penalty()
        loss.backward(retain_graph=False)
        if max_grad_norm is not None:
            clip_grad_norm_(parameters, max_grad_norm)
        if update is not None:
            update()
        return loss

    model, parts, batches = objective.model, (objective.loss, penalty, optimizer), plan.training
    repeats = lbfgs.param_groups[0]["max_iter"] if lbfgs else 1
    steps = repeats * (batches.steps or 0)
    is_long = epochs >= MANY_EPOCHS  # then a last, shorter batch is compiled with the others
    is_worth_recording = steps * epochs >= FEWEST_STEPS if compile == "auto" else compile is True
    starts: list[float] = []

    def chosen(choice: Auto) -> StepFor:
        step_for = eager_or_compiled(
            step,
            choice,
            model=model,
            parts=parts,
            forward=objective,
            batches=batches,
            epochs=epochs,
            repeats=repeats,
            open_ended=open_ended,
        )
        return quasi_newton(model, lbfgs, step_for) if lbfgs else step_for

    def native_from(shape: tuple[int, ...], needed: float) -> float:
        alike = steps if is_long else repeats * batches.steps_like(shape)
        likely = plan.likely_epochs if open_ended else epochs
        starts.append(
            0 if compile is True else first_compiled_epoch(needed / alike, epochs, likely)
        )
        return starts[0] if is_long else starts[-1]

    if plan.is_static and is_worth_recording:
        static_parts = model, objective.loss, penalty, max_grad_norm
        if shared := static_steps(
            step, static_parts, optimizer, lambda: chosen(False), native_from
        ):
            return shared
    return chosen(compile)


def is_ours(part: object) -> bool:
    """Whether `part` is this library's code throughout, which is known to compile faithfully."""
    if isinstance(part, Op):
        return part.builtin
    if isinstance(part, functools.partial):
        inner = [part.func, *part.args, *part.keywords.values()]
    elif isinstance(part, Module | Optimizer):
        holders: Sequence[object] = part.modules() if isinstance(part, Module) else [part]
        inner = [x for holder in holders for x in (type(holder), *vars(holder).values())]
        inner = [x for x in inner if not isinstance(x, Module)]
    else:
        return callable(part) and is_library(part) and is_library(inspect.unwrap(part))
    return all(is_ours(x) for x in inner if callable(x))


def steps_to_pay(loss: Tensor) -> float:
    """After how many steps on a graph like that of `loss` compiling has saved what it cost."""
    nodes = [x for x in topological_order(loss) if isinstance(x, Tensor) and x.requires_grad]
    saved = sum(SAVED_PER_NODE + SAVED_PER_ENTRY * node.size for node in nodes)
    return (BUILD + BUILD_PER_NODE * len(nodes)) / saved if saved else math.inf


def first_compiled_epoch(epochs_to_pay: float, epochs: int, likely: int) -> float:
    """From which epoch, if any, to compile a step whose build pays after so many epochs.

    The run is expected to last `likely` epochs, or five times as long as it has lasted so far.
    """
    start = epochs_to_pay // 4 if epochs_to_pay > likely else 0
    return start if epochs - start >= epochs_to_pay else math.inf


def eager_or_compiled(
    step: Step,
    choice: Auto,
    *,
    model: Module,
    parts: Iterable[object],
    forward: Step,
    batches: Source,
    epochs: int,
    repeats: int = 1,
    open_ended: bool,
) -> StepFor:
    """`step` or its compiled form, for each epoch and shape of batch. Both take arrays.

    On "auto", the `model` and the other `parts` of the step must be the library's own. The work is
    judged by the graph of `forward(*batch)`, with `repeats` steps on each batch. A run that is
    `open_ended` may stop long before its plan.

    A shorter last batch is judged by itself. Of an iterable, only batches shaped like the first are
    compiled on "auto", and only if it has a length.
    """
    require_auto("compile", choice)
    if choice != "auto" and choice and batches.is_remote:
        warn("compile=True has no effect on Dask, where no step sees the rows")
        choice = False
    compiled = functools.cache(lambda: autograd.compile(training_step))
    starts: dict[tuple[int, ...], float] = {}  # the first compiled epoch for each shape of batch

    def training_step(*batch: Array | Tensor) -> Tensor:
        return step(*map(as_tensor, batch))

    def eager(*batch: Array) -> Tensor:
        return step(*map(constant, batch))

    def start_for(batch: Batch) -> float:
        if choice != "auto":
            return 0 if choice else math.inf
        steps = repeats * batches.steps_like(batch[0].shape)
        if steps * epochs < FEWEST_STEPS or not all(
            is_ours(part) for part in (model, *parts) if part is not None
        ):
            return math.inf
        # The trial must move no running statistic and no generator.
        with mode(model, training=False), private_generator(0):
            loss = forward(*map(constant, batch))
        likely = LIKELY_EPOCHS if open_ended else epochs
        return first_compiled_epoch(steps_to_pay(loss) / steps, epochs, likely)

    def step_for(epoch: int, batch: Batch) -> Step:
        if (shape := batch[0].shape) not in starts:
            if choice == "auto" and any(module._is_lazy for module in model.modules()):
                return eager  # or the trial would draw their first weights, whatever the seed
            starts[shape] = start_for(batch)
        return compiled() if epoch >= starts[shape] else eager

    return step_for


def quasi_newton(model: Module, optimizer: LBFGS, form_for: StepFor) -> StepFor:
    """Steps of L-BFGS around a function that only computes a batch's loss and gradients.

    Each step starts where the last one ended, so the evaluation at that point is used again,
    unless evaluating has effects of its own: running statistics, or random draws.
    """
    parameters = optimizer.param_groups[0]["params"]
    has_buffers = bool(model.buffers())
    inputs: list[object] = []  # the batch and the weights of the last evaluation
    results: list[tuple[Tensor, list[Tensor | None]]] = []  # its loss and gradients

    def closure(differentiate: Step, batch: Batch) -> Tensor:
        now = [*batch, *map(peek, parameters)]
        if not inputs or any(a is not b for a, b in zip(inputs, now, strict=True)):
            results[:] = [(differentiate(*batch), [p.grad for p in parameters])]
            inputs[:] = now
        else:
            for p, grad in zip(parameters, results[0][1], strict=True):
                if p.grad is not grad:
                    p.grad = grad
        return results[0][0]

    def step(differentiate: Step, *batch: Array) -> Tensor:
        draws = generator().bit_generator.state
        optimizer.step(lambda: closure(differentiate, batch))
        loss = closure(differentiate, batch)
        if has_buffers or generator().bit_generator.state != draws:
            inputs.clear()
        return loss

    return lambda epoch, batch: functools.partial(step, form_for(epoch, batch))
