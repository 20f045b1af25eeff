"""One training step, and the choice between running it eagerly and compiling it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import autograd
from autograd import Op, Tensor
from autograd.extend import constant, generator, peek
from nn.module import Module
from nn.optim import LBFGS
from nn.training.loop import Auto, Step, require_auto

# Rough costs, which decide only when to compile. They are constants, and not measurements, so
# that a seeded run takes the same path, and rounds the same way, however busy the machine is.
BUILD_SECONDS = 0.3
SAVED_PER_STEP = 120e-6
SAVED_PER_WEIGHT = 4e-9
SPATIAL_BUILD_SECONDS = 2.0  # with convolutions or recurrence
SPATIAL_SAVED_PER_STEP = 3e-3


def _is_ours(part: Any) -> bool:
    """Whether `part` is this library's code throughout, which is known to compile faithfully."""
    if isinstance(part, functools.partial):
        return all(_is_ours(x) for x in (part.func, *part.keywords.values()) if callable(x))
    if isinstance(part, Module):
        held = [x for m in part.modules() for x in (type(m), *vars(m).values()) if callable(x)]
        return all(_is_ours(x) for x in held if not isinstance(x, Module))
    home = getattr(part, "__module__", None) or ""
    return isinstance(part, Op) or home.partition(".")[0] in ("nn", "autograd")


def compile_from(
    choice: Auto, model: Module, parts: Iterable[Any], steps: int, epochs: int, open_ended: bool
) -> int:
    """The first epoch to run compiled, when each has `steps` steps; `epochs` stands for never.

    A run that is `open_ended` may stop long before its plan, so it is expected to last only ten
    epochs, or five times as long as it has lasted so far.
    """
    require_auto("compile", choice)
    if choice != "auto":
        return 0 if choice else epochs
    if not all(_is_ours(part) for part in (model, *parts) if part is not None):
        return epochs
    kinds = [type(module).__name__ for module in model.modules()]
    spatial = any(kind.startswith(("Conv", "RNN", "GRU", "LSTM")) for kind in kinds)
    saved = SPATIAL_SAVED_PER_STEP if spatial else SAVED_PER_STEP
    saved += SAVED_PER_WEIGHT * sum(p.size for p in model.parameters() if p.requires_grad)
    epochs_to_pay = (SPATIAL_BUILD_SECONDS if spatial else BUILD_SECONDS) / (saved * steps)
    start = int(epochs_to_pay / 4) if open_ended and epochs_to_pay > 10 else 0
    return start if epochs - start >= epochs_to_pay else epochs


def eager_then_compiled(step: Step, start: int) -> Callable[[int], Step]:
    """The form of `step` for each epoch. Both forms take arrays, and hand Tensors to `step`."""

    def eager(*batch: Any) -> Tensor:
        return step(*map(constant, batch))

    compiled = functools.cache(lambda: getattr(autograd, "compile", lambda _: eager)(step))
    return lambda epoch: eager if epoch < start else compiled()


def quasi_newton(
    model: Module, optimizer: LBFGS, form_for: Callable[[int], Step]
) -> Callable[[int], Step]:
    """Steps of L-BFGS around a function that only computes a batch's loss and gradients.

    Each step starts where the last one ended, so the evaluation at that point is used again,
    unless evaluating has effects of its own: running statistics, or random draws.
    """
    parameters = optimizer.param_groups[0]["params"]
    has_buffers = bool(model.buffers())
    inputs: list[Any] = []
    results: list[Any] = []

    def closure(differentiate: Step, batch: tuple[Any, ...]) -> Tensor:
        now = [*batch, *map(peek, parameters)]
        if not inputs or any(a is not b for a, b in zip(inputs, now, strict=True)):
            results[:] = differentiate(*batch), [p.grad for p in parameters]
            inputs[:] = now
        else:
            for p, grad in zip(parameters, results[1], strict=True):
                p.grad = grad
        loss: Tensor = results[0]
        return loss

    def step(differentiate: Step, *batch: Any) -> Tensor:
        draws = generator().bit_generator.state
        optimizer.step(lambda: closure(differentiate, batch))
        loss = closure(differentiate, batch)
        if has_buffers or generator().bit_generator.state != draws:
            inputs.clear()
        return loss

    return lambda epoch: functools.partial(step, form_for(epoch))
