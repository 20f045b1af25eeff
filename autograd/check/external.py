"""What the adapters for PyTorch and JAX share."""

import math
import re
import sys
from collections.abc import Callable
from types import ModuleType

from autograd.check.causes import KINKS_ADD_UP, MASK_THE_INPUT
from autograd.check.compare import Measurement
from autograd.check.function import Remarks, UserFunction, described
from autograd.check.report import Fault

OLDEST = {"torch": ("PyTorch", (2, 7)), "jax": ("JAX", (0, 7, 2))}


def imported(name: str) -> ModuleType | None:
    """PyTorch or JAX, if the user has imported it. `glassgrad.torch` may run under its name."""
    module = sys.modules.get(name)
    return module if module is not None and module.__name__ == name else None


def require_version(name: str) -> None:
    """Raise if the imported PyTorch or JAX is too old to be checked."""
    (title, oldest), version = OLDEST[name], str(sys.modules[name].__version__)
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < oldest:
        raise RuntimeError(
            f"gradcheck needs {title} {'.'.join(map(str, oldest))} or later, but this is {title} "
            f"{version}. Upgrade it: pip install --upgrade {name}"
        )


class ExternalFunction(UserFunction):
    """A function that another library differentiates."""

    hidden_cuts: str  # what can change that library's gradients without being recorded

    def prepare(self) -> None:
        """Find all variables, and `record` the function."""
        self.record()

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        if not math.isfinite(measured.analytic):
            culprit = described(ops.singular) or self.first_nan() or "an op"
            fault.cause = f"{culprit} has no finite slope at its input, and {MASK_THE_INPUT}"
        elif measured.kink:
            fault.cause = KINKS_ADD_UP
        elif measured.slopes is not None and measured.slopes.error < 1e-3 * measured.mismatch:
            fault.cause = (
                f"no rule that was run alone is wrong. Look for {self.hidden_cuts}, or for ops "
                "that sit on their kinks here, as in relu(x) - relu(-x) at 0"
            )
        return bool(fault.cause)

    def first_nan(self) -> str:
        """The op at which the backward pass first gives NaN, if the library tells."""
        return ""


def in_best_precision(make: Callable[[bool], ExternalFunction]) -> ExternalFunction:
    """The prepared function: `make(True)` in float64 if that runs, else in its own dtypes."""
    fallback = None
    for double in (True, False):
        try:
            function = make(double)
            function.prepare()
            fallback = fallback or function
            _ = function.analytic
        except Exception:  # if only the backward pass raises, a rule is to blame for it
            if not double and fallback is None:
                raise
        else:
            note = "it does not run in float64, so it was checked in its own dtypes, less sharply"
            function.notes = [*function.notes, *[note] * (not double)]
            return function
    assert fallback is not None
    return fallback
