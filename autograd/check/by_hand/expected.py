"""`expected=`: a gradient or a Jacobian that was derived by hand."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.check.by_hand.base import HandDerived
from autograd.check.by_hand.matching import Gradients, Matcher, same_layout
from autograd.check.compare import Measurement
from autograd.check.differentiable import Array, Data, Point, Pullback, flat
from autograd.check.function import Remarks, UserFunction
from autograd.check.naming import (
    FixedNames,
    definition,
)
from autograd.check.report import Fault, listing
from autograd.core.node import Node
from autograd.support import trees


class ExpectedGradient(HandDerived):
    """A function with its gradient or Jacobian, or with a function of the inputs that gives it.

    `graph` is the same function on Tensors, if it runs on them. A failure then shows its number.
    """

    source, hand_derived = "your formula", "the expected gradient"

    def __init__(
        self,
        host: UserFunction,
        expected: Any,
        fixed: FixedNames,
        graph: UserFunction | None = None,
    ) -> None:
        super().__init__(host, fixed)
        self.expected, self.graph = expected, graph
        self.matcher = Matcher(host, self._fits, "expected=", self.fixed)
        self.base_outputs, self.point_only = host.base_outputs, not callable(expected)
        self.jacobian = self.host.base.size > 1
        self.hand_derived = "the expected Jacobian" if self.jacobian else self.hand_derived
        self._at_point = derivatives = self._evaluate(host.point)
        self._choose(derivatives)
        for i, derivative in derivatives.items():
            self._check_shape(i, derivative.shape)

    @property
    def code(self) -> list[Callable[..., Any]]:
        return [self.f] if self.point_only else [self.f, self.expected]

    def _evaluate(self, point: Point) -> Gradients:
        given = self.expected if self.point_only else self.host.call_plain(self.expected, point)
        if not trees.leaves(given):
            raise ValueError("expected= gave no gradient. If it is a function, it must return one.")
        derivatives = self.matcher.match(given)
        # A function gives the gradient of its first argument, as in SciPy. An array may be any's.
        inputs = [i for i, v in enumerate(self.host.variables) if v.argument is not None]
        if self.point_only and len(derivatives) == 1 and not trees.is_container(given):
            (derivative,) = derivatives.values()
            if (
                len(
                    fitting := [
                        i for i in inputs if i not in self.fixed and self._fits(i, derivative.shape)
                    ]
                )
                > 1
            ):
                names = listing([self.host.variables[i].name for i in fitting])
                raise ValueError(
                    f"expected= must give a gradient for each of {names}, or be a dict by name"
                )
        return derivatives

    def _layouts(self, i: int) -> list[tuple[int, ...]]:
        """The shapes that the derivative by variable `i` may have."""
        x, outputs = self.host.point[i], self.host.base.size
        out = np.shape(self.base_outputs[0]) if len(self.base_outputs) == 1 else (outputs,)
        return [(*out, *x.shape), *([(outputs, *x.shape), (outputs, x.size)] * self.jacobian)]

    def _is_diagonal(self, i: int, shape: tuple[int, ...]) -> bool:
        """Whether `shape` is that of the slopes of a function that works entry by entry."""
        x = self.host.point[i]
        return self.jacobian and x.size == self.host.base.size and same_layout(shape, x.shape)

    def _fits(self, i: int, shape: tuple[int, ...]) -> bool:
        return self._is_diagonal(i, shape) or any(same_layout(shape, s) for s in self._layouts(i))

    def _check_shape(self, i: int, shape: tuple[int, ...]) -> None:
        if not self._fits(i, shape):
            name, x, wanted = self.host.variables[i].name, self.host.point[i], self._layouts(i)[0]
            need = f", so its Jacobian has shape {wanted}, outputs first" if self.jacobian else ""
            hint = " Is it transposed?" if same_layout(shape[::-1], wanted) else ""
            if len(self.base_outputs) > 1 and np.size(self.base_outputs[0]) == 1:
                hint += " If the function returns (value, gradient), pass expected=True."
            notes = "".join(f" Note: {note}." for note in self.host.notes)
            raise ValueError(
                f"{self.hand_derived} of {name} has shape {shape}, "
                f"but {name} has shape {x.shape}{need}.{hint}{notes}"
            )

    def outputs(self, point: Point) -> list[Data]:
        return self.host.outputs(self._host_point(point))

    def pullback(self, point: Point) -> Pullback:
        here = point is self.point or self.point_only
        derivatives = self._at_point if here else self._evaluate(self._host_point(point))
        return lambda upstream: [
            self._times(flat(upstream), i, derivatives[i]) for i in self.chosen
        ]

    def _times(self, weights: Array, i: int, derivative: Any) -> Array:
        """The weights times a Jacobian, in its dtype, which tells how exact it can be."""
        x, used = self.host.point[i], np.flatnonzero(weights)  # 0 times an infinite slope is NaN
        if self._is_diagonal(i, derivative.shape):
            product = np.where(weights != 0, weights * np.ravel(derivative), 0)
        elif hasattr(derivative, "tocsr"):
            product = derivative.reshape(weights.size, x.size).tocsr()[used].T @ weights[used]
        elif hasattr(derivative, "rmatvec"):
            product = derivative.rmatvec(weights)
        else:
            product = weights[used] @ derivative.reshape(weights.size, x.size)[used]
        dtype = derivative.dtype if derivative.dtype.kind == "f" else np.float64
        return np.asarray(product, dtype).reshape(x.shape)

    def corrections(self, i: int) -> dict[str, Array]:
        derivative = self._at_point[self.chosen[i]]
        corrections = {}
        if self.jacobian and derivative.shape == (self.base.size, self.base.size):
            transposed = self._times(self.weights, self.chosen[i], derivative.T)
            corrections["the Jacobian is transposed"] = transposed
        return corrections

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        name = self.variables[i].name
        fault.title = f"{self.hand_derived} of {name} is wrong"
        fault.defined = "" if self.point_only else definition(self.expected)
        if self._is_diagonal(self.chosen[i], self._at_point[self.chosen[i]].shape):
            fault.cause = (
                f"it has the shape of {name}, so it stands for the diagonal of the Jacobian. That "
                "is all of it only if the function works entry by entry"
            )
        self._explain_flat(i, fault, measured)
        return True

    def cross_check(self, i: int, entry: int, measured: Measurement) -> str:
        """What the function's own graph gives, if it has one that agrees with the differences."""
        if self.graph is not None and not self.jacobian:
            with suppress(Exception):  # the graph is not what the user asked about
                slope = self.graph.analytic[self.chosen[i]].flat[entry]
                if abs(slope - measured.numeric) < measured.mismatch / 100:
                    return f"the code that was derived by hand; the graph also gives {slope:.6g}"
        return ""

    def root(self, faults: Sequence[Fault]) -> Node | None:
        return self.graph.root(faults) if self.graph else None
