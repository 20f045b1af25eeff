"""`gradcheck`: its arguments, and what it does with the verdict."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

from autograd.check.adapters import Adapters
from autograd.check.compare import Settings
from autograd.check.isolation import run_isolated, unmuted
from autograd.check.naming import FixedNames
from autograd.check.report import GradcheckError, Report, listing
from autograd.check.whole import FunctionChecker
from autograd.support.site import warn
from autograd.viz.notebook import release_on_rerun

__all__ = ["gradcheck"]


def gradcheck(
    f: Callable[..., Any],
    *inputs: object,
    order: int = 1,
    raise_on_failure: bool = True,
    params: object = None,
    expected: object = None,
    backward: Callable[..., Any] | None = None,
    reference: Callable[..., Any] | None = None,
    fixed: str | Iterable[str] = (),
    inexact: str | Iterable[str] = (),
    step: float | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
) -> Report:
    """Check the gradients of `f(*inputs)` against finite differences, and name the op at fault.

    It runs in float64, and nothing is left changed. An inconclusive check warns.

    Args:
        f: a function or a module, of this engine, of PyTorch or of JAX. With `expected` or
            `backward`, any code on plain arrays.
        *inputs: the point. Its floats are checked, and its integers are held fixed.
        order: 2 adds second derivatives.
        raise_on_failure: whether a wrong gradient raises `GradcheckError`, or gives a false report.
        params: a module, list or dict to check, in place of every tracked leaf that `f` uses. With
            `expected` or `backward`, they may be NumPy arrays that `f` reads, as a layer's weights.
        expected: a gradient or Jacobian derived by hand, or a function of the inputs that gives it.
            True says that `f` returns `(value, gradient)`, as `jac=True` does in SciPy.
        backward: `backward(dout, cache)` gives the inputs' gradients, and `f` gives `(out, cache)`.
        reference: a function of the same inputs, whose value that of `f` must equal.
        fixed: the names of float inputs or parameters that are meant to get no gradient.
        inexact: the names of ops that depart from the true slope on purpose, as a straight-through
            estimator does. Everything else is still checked.
        step: the longest step to take, in place of a search.
        rtol: the relative difference allowed on top of the estimated numerical error.
        atol: likewise, the absolute difference.

    Returns:
        A report, which is true only if the check passed. Print it, or read its `verdict` and its
        `culprits`, the names of the ops at fault.

    >>> import math
    >>> from autograd import Op
    >>> gradcheck(lambda x, y: x * y.sin(), 2.0, 3.0).verdict
    'pass'
    >>> cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 2 * x**2)
    >>> gradcheck(lambda x: cube(x).tanh(), 0.5, raise_on_failure=False).culprits
    ['cube']
    >>> gradcheck(math.sin, 1.0, expected=math.cos).verdict
    'pass'

    The report also has `checked` and `affected`, the names of the inputs and of those behind a
    fault; `rows`, with each one's `name`, `shape`, `verdict` and largest `difference` (NaN if none
    was measured); `doubts`, the reasons for an inconclusive check; and `notes`. Each of its
    `faults` has a `title`, `op`, `position`, `pattern`, `difference`, `entry`, `cause`, `defined`,
    `called`, `affected` and `nodes`. `draw()` and `explore()` mark the faults in the graph.

    Inputs and results may be nested, and complex. If some tensors are tracked, only those are
    checked. Integers are checked as floats if nothing else is, or if `f` needs them to be nodes.
    `fixed=["p"]` covers `p["w"]` too. Along a random direction, `step` is relative to the size of
    the data. `atol` is 0 and `rtol` 1e-6, or 1.2e-5 if the graph casts to float32. An `rtol` that
    you give is relative to the steepest of an input's slopes that are off.

    Each call of `f` starts from the same state, which is restored even after an exception or
    Ctrl-C: tensors, buffers, the global generators, and the attributes of the modules and layers
    that `f` is or names. A layer is any object of your own that is callable or has a `forward`.
    With `backward`, so is whatever both functions name. An array of over 4 million entries, and
    what a list of over 1,000 items holds, count as data and are not restored. Checks in several
    threads take turns, and other threads must leave the model and those generators alone meanwhile.
    """
    __tracebackhide__ = True  # pytest then shows the user's line and the report, and no more
    if not callable(f):
        raise TypeError(
            f"gradcheck needs a function or a module first, got a {type(f).__name__}. It calls it "
            "many times: pass `lambda: loss(model(X), y)`, not the loss itself."
        )
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, got {order!r}")
    if step is not None and not 0 < step < math.inf:
        raise ValueError(f"step must be a positive number, got {step!r}")
    if not (0 <= (rtol or 0) < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, got {rtol} and {atol}")
    if backward is not None and not callable(backward):
        raise TypeError(f"backward must be a function of (dout, cache), got {backward!r}")
    if backward is not None and (expected is not None or order == 2):
        raise ValueError("backward= checks first derivatives: it goes with no expected= or order=2")
    if reference is not None and not callable(reference):
        raise TypeError(
            f"reference must be a function of the inputs, got a {type(reference).__name__}"
        )
    fixed_names, inexact_names = FixedNames(_names("fixed", fixed)), _names("inexact", inexact)
    if inexact_names and (backward is not None or expected is not None):
        raise ValueError("inexact= names ops of a graph: it goes with no expected= or backward=")
    if expected is True:
        f, expected = _part(f, 0), _part(f, 1)

    def check() -> Report:
        functions = Adapters(f, inputs, params, fixed_names).to_check(expected, backward, order)
        with unmuted():  # the user hears the warnings of one call, at the point
            functions[0].values(functions[0].point)
        settings, reports = Settings(step, rtol, atol), list[Report]()
        for function in functions:
            checker = FunctionChecker(
                function, settings, 1 if function.hand_derived else order, inexact_names
            )
            reports.append(checker.run(None if reports else reference))
        return functools.reduce(Report.joined, reports)

    report = run_isolated(check)
    release_on_rerun(report)
    if fixed_names.names:
        report.notes.append(f"held fixed, as fixed= asks: {listing(fixed_names.names)}")
    if report.verdict == "fail" and raise_on_failure:
        raise GradcheckError(report)
    if report.verdict == "inconclusive":
        warn(str(report), RuntimeWarning)
    return report


def _names(option: str, given: str | Iterable[str]) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(
                f"{option}= takes a list of names, but it holds a {type(name).__name__}"
            )
    return names


def _part(f: Callable[..., Any], index: int) -> Callable[..., Any]:
    """One half of a function that returns its value and its gradient."""

    @functools.wraps(f, updated=())
    def part(*inputs: Any) -> Any:
        result = f(*inputs)
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise TypeError(
                "with expected=True, the function must return (value, gradient), but it returned "
                f"a {type(result).__name__}"
            )
        return result[1:] if index and len(result) > 2 else result[index]

    return part
