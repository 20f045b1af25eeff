"""What the adapters for other libraries' autodiff share."""

import math
import sys
from collections.abc import Callable
from typing import Any

from autograd.check.adapters.causes import KINKS_ADD_UP, MASK_THE_INPUT
from autograd.check.compare import Probe
from autograd.check.program import Findings, Program, described
from autograd.check.report import Fault


class Borrowed:
    """A library that the user has imported. Nothing here can import it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __bool__(self) -> bool:
        return sys.modules.get(self._name) is not None

    def __getattr__(self, name: str) -> Any:
        if (
            name.startswith("__") or not self
        ):  # tools ask any object for its `__wrapped__` and the like
            raise AttributeError(name)
        vars(self)[name] = found = getattr(sys.modules[self._name], name)
        return found


class Foreign(Program):
    """A function of another library's arrays. It runs in float64 if it is `wide`."""

    ways_out: str  # how a value may leave that library's graph

    def record(self) -> None:
        """Call the function at the point, noting the calls of ops with rules of their own."""
        raise NotImplementedError

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        if not math.isfinite(probe.analytic):
            culprit = described(findings.singular) or self.first_nan() or "an op"
            fault.cause = f"{culprit} has no finite slope at its input, and {MASK_THE_INPUT}"
        elif probe.kink:
            fault.cause = KINKS_ADD_UP
        elif probe.slopes is not None and probe.slopes.error < 1e-3 * probe.miss:
            fault.cause = (
                f"no rule that was run alone is wrong. Look for {self.ways_out}, or for ops that "
                "sit on their kinks here, as in relu(x) - relu(-x) at 0"
            )
        return bool(fault.cause)

    def first_nan(self) -> str:
        """The op at which the backward pass first gives NaN, if the library tells."""
        return ""


def recorded(make: Callable[[bool], Foreign]) -> Foreign:
    """The function in float64, or in its own dtypes if it runs in no others."""

    def attempt(wide: bool) -> Foreign:
        program = make(wide)
        program.record()
        return program

    fallback = None
    for wide in (True, False):
        try:
            program = attempt(wide)
            fallback = fallback or program
            _ = program.analytic
        except Exception:  # if only the backward pass raises, a rule is to blame for it
            if not wide and fallback is None:
                raise
        else:
            note = "it does not run in float64, so it was checked in its own dtypes, less sharply"
            program.notes = [*program.notes, *[note] * (not wide)]
            return program
    assert fallback is not None
    return fallback
