"""A JAX function, as a function of the floats in its arguments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from autograd.check.causes import describe_cuts
from autograd.check.compare import Measurement
from autograd.check.differentiable import Data, Point
from autograd.check.external import ExternalFunction
from autograd.check.function import Remarks, Variable, held_fixed
from autograd.check.jax.arrays import JaxDifferentiable, is_array, is_differentiable, to_numpy
from autograd.check.jax.interception import Substituter, guard_settings
from autograd.check.jax.ops import Recorder
from autograd.check.naming import FixedNames, argument_names
from autograd.check.report import Fault
from autograd.check.snapshot import Snapshot


class JaxFunction(JaxDifferentiable, ExternalFunction):
    """The user's function of JAX's arrays, which may be in any pytree."""

    source = "JAX"
    hidden_cuts = "stop_gradient"

    def __init__(
        self,
        f: Callable[..., Any],
        inputs: Sequence[Any],
        state: Snapshot,
        fixed: FixedNames,
        double: bool,
    ) -> None:
        guard_settings()
        self.f, self.arity, self.state = f, len(inputs), state
        if not any(map(is_array, jax.tree.leaves(inputs))):
            inputs = [np.array(x) if isinstance(x, float | complex | list) else x for x in inputs]
        names, self.variables, chosen, left_out = argument_names(f, len(inputs)), [], [], []
        for i, ((k, *path), x) in enumerate(jax.tree_util.tree_leaves_with_path(tuple(inputs))):
            name = names[k.idx] + jax.tree_util.keystr(tuple(path))
            if not (is_array(x) or isinstance(x, float)) or fixed.covers(name):
                continue
            if is_differentiable(x):
                self.variables = [*self.variables, Variable(name, k.idx)]
                chosen.append(i)
            else:
                left_out.append(name)
        self.notes = held_fixed(left_out, "integers or Python's numbers")
        # A module is a pytree too. Each call gets a new one, with its parameters in float64.
        super().__init__((tuple(inputs), f), chosen, [], double)

    def apply(self, tree: tuple[tuple[Any, ...], Callable[..., Any]]) -> object:
        inputs, f = tree
        self.state.restore()
        return f(*inputs)

    @cached_property
    def _substituter(self) -> Substituter | None:
        return None if self.surrogates is None else Substituter(self.surrogates)

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            super().running(),
            self._substituter.installed() if self._substituter else nullcontext(),
        ):
            yield

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        self.state.restore()
        with self.running():
            return f(*self.rebuilt(*jax.device_put(self.arrays(point)))[0])

    def from_numpy(self, array: Data) -> jax.Array:
        return jax.numpy.asarray(array)

    def to_numpy(self, x: Any) -> Any:
        return to_numpy(x)

    def prepare(self) -> None:
        _ = self.base  # which raises if the function does
        self.recorder = Recorder(partial(self.value, traced=[]), self.double)
        self.record()

    def record(self) -> None:
        with self.running():
            self.calls = self.recorder.record(self.arrays(self.point)[0])

    def other_faults(self, measured: bool) -> list[Fault]:
        if self.forward_only:
            note = "checked in forward mode: JAX has no reverse mode for its while_loop"
            self.notes = [*self.notes, note]
        return []

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        sites = [] if self.is_inexact("stop_gradient") else self.recorder.cuts
        if sites and np.isfinite(measured.analytic):
            cuts = [("stop_gradient", site) for site in sites]
            describe_cuts(fault, self.variables[i].name, kind, self.analytic[i], cuts)
        return bool(fault.cause) or super().explain(i, fault, measured, ops, kind)
