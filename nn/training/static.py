"""An estimator's training step, recorded once and shared by all fits that run the same ops.

An estimator builds its own model, so nothing but the step changes it during a fit. The step can
therefore be looked up by a description of its parts, in place of `compile`'s guards.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Op, Tensor, extend
from nn.module import Module
from nn.optim import LBFGS, SGD, Optimizer
from nn.optim.lbfgs import FlatLoss
from nn.optim.update import _branch, updates
from nn.training.batches import Array, Batch
from nn.training.loop import ManySteps, Step, StepFor

if TYPE_CHECKING:
    from autograd.jit.static import Replay

# Rough costs in seconds, which decide only when a step runs natively. As those in `steps.py`, they
# are constants, so that a seeded fit rounds the same way whatever has been built before.
BUILD = 0.15  # the shortest build, including the import of the compiler
BUILD_PER_OP = 7.5e-4
SAVED_PER_OP = 4e-6
SAVED_PER_OP_OF_LBFGS = 1e-6  # whose own arithmetic stays on NumPy
SAVED_PER_ENTRY = 1e-9

_PLAIN = frozenset({type(None), bool, int, float, str})


class _Unknown(Exception):
    """A part of the step cannot be described, as with a user's code, which may read anything."""


class Structure:
    """A description of the parts of a step: modules, an optimiser, functions and their arguments.

    Attributes:
        key: equal for two steps only if they run the same ops.
        tensors: the parameters, the buffers and the optimiser's state, in a fixed order.
        settings: dicts of hyperparameters, such as an optimiser's groups. Their numbers are inputs
            of the program, so the key tells only whether each is zero.
    """

    def __init__(self, parts: Sequence[object]) -> None:
        self.tensors: dict[Tensor, int] = {}
        self.settings: list[dict[str, Any]] = []
        self.key = self._of(parts)

    def add(self, part: object) -> None:
        """Describe one more part."""
        self.key = *self.key, self._of(part)

    def _of(self, x: Any) -> Any:
        if (kind := type(x)) in _PLAIN or isinstance(x, np.generic):
            return kind, x
        if isinstance(x, Tensor):
            position = self.tensors.setdefault(x, len(self.tensors))
            return kind, position, x.shape, x.dtype, x.requires_grad
        if kind is list or kind is tuple:
            return tuple([self._of(item) for item in x])
        if kind is partial:
            return self._of([x.func, x.args, *x.keywords.items()])
        if kind is dict:
            self.settings.append(x)
            return *x, *[self._of(v) if type(v) in (list, str) else _branch(v) for v in x.values()]
        if isinstance(x, Module) and extend.is_library(kind) and not (x._hooks or x._is_lazy):
            parts = [list(v.items()) if isinstance(v, dict) else v for v in vars(x).values()]
            return kind, *vars(x), self._of([kind.forward, *parts])
        if isinstance(x, Optimizer) and extend.is_library(kind):
            states = [list(x.state.get(p, {}).items()) for p in x._parameters()]
            return kind, self._of([kind.step, kind._update, x.param_groups, states])
        if kind is FunctionType and _is_fixed(x):
            return x
        if isinstance(x, Op) and x.builtin:
            return x
        raise _Unknown


def _is_fixed(function: Callable[..., Any]) -> bool:
    """Whether a function is the library's and no closure: that of `vmap(f)` holds a user's `f`."""
    inner = inspect.unwrap(function)
    captured = inner.__code__.co_freevars if isinstance(inner, FunctionType) else ()
    is_closure = captured not in ((), ("__class__",))  # the latter is there for `super()`
    return extend.is_library(function) and extend.is_library(inner) and not is_closure


def static_steps(
    step: Step,
    parts: Sequence[object],
    optimizer: Optimizer,
    eager: Callable[[], StepFor],
    native_from: Callable[[tuple[int, ...], float], float],
) -> StepFor | None:
    """`step`, which is made of `parts` and `optimizer`, or None unless all are the library's.

    Its program runs on NumPy at first, and as native code from the epoch `native_from(shape, n)`,
    where `shape` is that of a batch of X, and it takes n steps to earn back the time of the build.
    If the step cannot be recorded, `eager()` takes its place.
    """
    lbfgs, parameters = isinstance(optimizer, LBFGS), optimizer._parameters()
    parameters = [p for p in parameters if p.requires_grad]
    try:
        structure = Structure(parts)
        if not lbfgs:  # L-BFGS is no part of the program, which gives it the loss and gradients
            _set_up(optimizer)
            structure.add(optimizer)
    except (_Unknown, RecursionError):  # the latter for a module that holds its parent
        return None

    def results(*batch: Tensor) -> list[Tensor]:
        loss = step(*batch)
        return [loss, *map(_gradient, parameters)] if lbfgs else [loss]

    shared = extend.static_step(results, structure.key, [*structure.tensors], structure.settings)
    known: dict[tuple[int, ...], tuple[float, Step, Step]] = {}

    def forms_for(batch: Batch) -> tuple[float, Step, Step]:
        """The first native epoch, and the steps before it and from then on."""
        replay = shared.replay(batch)
        # L-BFGS keeps its last evaluation for the next step, so that must be repeatable.
        if replay is None or (lbfgs and not replay.is_pure):
            return math.inf, (form := eager()(0, batch)), form
        per_op = SAVED_PER_OP_OF_LBFGS if lbfgs else SAVED_PER_OP
        saved = per_op * replay.ops + SAVED_PER_ENTRY * replay.entries
        start = native_from(batch[0].shape, max(BUILD, BUILD_PER_OP * replay.ops) / saved)
        if isinstance(optimizer, LBFGS):
            return start, *_quasi_newton(optimizer, parameters, replay, batch)
        return start, ManySteps(replay.on_numpy), ManySteps(replay.natively)

    def step_for(epoch: int, batch: Batch) -> Step:
        if (shape := batch[0].shape) not in known:
            known[shape] = forms_for(batch)
        start, before, after = known[shape]
        return before if epoch < start else after

    return step_for


@extend.quiet
def _set_up(optimizer: Optimizer) -> None:
    """Give an optimiser its state, by an update that is not applied."""
    if type(optimizer) is SGD and not optimizer.defaults["momentum"]:
        return
    groups = optimizer.param_groups
    entries = [(p, p, group) for group in groups for p in group["params"] if p.requires_grad]
    updates(optimizer._directed, entries, optimizer.state)


def _gradient(p: Tensor) -> Tensor:
    return extend.constant(np.zeros(p.shape, p.dtype)) if p.grad is None else p.grad


def _quasi_newton(
    optimizer: LBFGS, parameters: list[Tensor], replay: Replay, batch: Batch
) -> tuple[Step, Step]:
    """Steps of L-BFGS on the one batch of a fit, on NumPy and natively."""
    loss = FlatLoss(parameters, replay.on_one_batch(batch))

    def step(batches: Sequence[Array]) -> list[Array]:
        optimizer._descend(loss)
        return [np.array(loss.evaluate()[:1])]

    def native_step(batches: Sequence[Array]) -> list[Array]:
        loss.function = lambda: replay.natively(batches)
        return step(batches)

    return ManySteps(step), ManySteps(native_step)
