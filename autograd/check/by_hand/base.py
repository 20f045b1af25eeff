"""What the adapters for `expected=` and `backward=` share."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from autograd.check.compare import Measurement
from autograd.check.differentiable import Point
from autograd.check.function import UserFunction
from autograd.check.naming import FixedNames
from autograd.check.report import Fault, listing


class HandDerived(UserFunction):
    """A function whose values come from another adapter, `host`, and its gradient from the user."""

    def __init__(self, host: UserFunction, fixed: FixedNames) -> None:
        if host.complex_inputs:
            raise TypeError("with expected= or backward=, pass complex inputs as two real ones")
        self.host, self.f, self.state = host, host.f, host.state
        self.fixed = {i for i, variable in enumerate(host.variables) if fixed.covers(variable.name)}

    def to_numpy(self, x: Any) -> Any:
        return self.host.to_numpy(x)

    def reference_result(self, reference: Callable[..., Any]) -> Any:
        return self.host.reference_result(reference)

    def _choose(self, chosen: Collection[int]) -> None:
        """Take some of the host's variables as this function's, and hold the others constant."""
        host = self.host
        self.chosen = sorted(chosen)
        self.variables = [host.variables[i] for i in self.chosen]
        self.point = [host.point[i] for i in self.chosen]
        self.symmetric = [k for k, i in enumerate(self.chosen) if i in host.symmetric]
        rest = [v for i, v in enumerate(host.variables) if i not in chosen and i not in self.fixed]
        names = listing([variable.name for variable in rest])
        self.notes = [
            *host.notes,
            *[f"not checked, as no gradient is given: {names}"] * bool(names),
        ]

    def _host_point(self, point: Point) -> Point:
        moved = dict(zip(self.chosen, point, strict=True))
        return [moved.get(i, x) for i, x in enumerate(self.host.point)]

    def _explain_flat(self, i: int, fault: Fault, measured: Measurement) -> None:
        """Give the cause if the function ignores variable `i`."""
        if measured.slopes is not None and measured.slopes.flat and not measured.slopes.plateaus:
            x = self.point[i]
            if not self.moved({i: np.arange(1, x.size + 1).reshape(x.shape)}, 1e-3).any():
                fault.cause = f"the function's value does not change with {self.variables[i].name}"
                if self.variables[i].argument is not None:
                    fault.cause += ". If it reads that array from elsewhere, pass it in params="
