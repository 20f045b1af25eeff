"""`reference=`: comparing a function's value with that of a function known to be right."""

from collections.abc import Callable

import numpy as np

from autograd.check.compare import Settings
from autograd.check.differentiable import as_real, epsilon, flat
from autograd.check.function import UserFunction
from autograd.check.naming import definition
from autograd.check.patterns import distinguished, output_name
from autograd.check.report import Fault
from autograd.support import trees


def compare_with_reference(
    function: UserFunction, reference: Callable[..., object], settings: Settings
) -> Fault | None:
    """How the outputs at the point differ from those of `reference`, if they do."""
    result = trees.leaves(function.reference_result(reference), records=True)
    arrays = [np.asarray(function.to_numpy(y)) for y in result]
    wanted = [y for y in arrays if y.dtype.kind in "fc"] or [
        y for y in arrays if y.dtype.kind in "iub"
    ]
    if not wanted:
        raise TypeError("reference= must return the numbers that the function should return")
    if function.hand_derived:  # it may return a cache or a gradient as well, as the function does
        wanted = wanted[: len(function.base_outputs)]

    fault = Fault("the function's value differs from the reference's")
    fault.defined = definition(function.f)
    ours, theirs = [np.shape(y) for y in function.base_outputs], [as_real(y).shape for y in wanted]
    if ours != theirs:
        ours_text, theirs_text = (" and ".join(map(str, shapes)) for shapes in (ours, theirs))
        fault.cause = f"its result has shape {ours_text}, and the reference's has {theirs_text}"
        return fault

    eps = epsilon([*function.base_outputs, *(y.real for y in wanted)])
    rtol = max(1e-6, 100 * eps) if settings.rtol is None else settings.rtol
    want = flat(map(as_real, wanted))
    # A small entry may be what is left of terms as large as the others, with their round-off.
    floor = max(1e-12, 10 * eps) * np.abs(want[np.isfinite(want)]).max(initial=0)
    wrong = ~np.isclose(function.base, want, rtol, settings.atol + floor, equal_nan=True)
    if not wrong.any():
        return None
    worst = int(np.argmax(np.where(wrong, np.abs(function.base - want), 0)))
    got, right = distinguished(function.base[worst], want[worst])
    fault.entry = f"{output_name(function, worst)} is {got}, and the reference gives {right}"
    fault.difference = f"in {wrong.sum()} of the {wrong.size} entries" * (wrong.size > 1)
    return fault
