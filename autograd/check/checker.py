"""`gradcheck`: it picks the adapter for the user's kind of code, and holds the inquiry."""

import functools
import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from autograd.check import quiet
from autograd.check.adapters.by_hand import Formula, Pair
from autograd.check.adapters.foreign import Foreign, recorded
from autograd.check.adapters.jax import JaxProgram, is_jaxs
from autograd.check.adapters.pytorch import TorchProgram, is_pytorchs
from autograd.check.adapters.sandbox import Sandbox, sandboxed
from autograd.check.adapters.variables import holds_arrays, on_arrays, on_nodes
from autograd.check.compare import Settings
from autograd.check.inquiry import Inquiry
from autograd.check.program import Program
from autograd.check.report import GradcheckError, Report
from autograd.support.site import package_of, warn

__all__ = ["gradcheck"]


def gradcheck(
    f: Callable[..., Any],
    *inputs: Any,
    order: int = 1,
    raise_on_failure: bool = True,
    params: Any = None,
    expected: Any = None,
    backward: Callable[..., Any] | None = None,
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
    if expected is True:
        f, expected = _part(f, 0), _part(f, 1)

    with quiet.muted(), sandboxed() as sandbox:
        code = _Code(f, inputs, params, sandbox)
        reports = [
            Inquiry(
                _worth_checking(program),
                Settings(step, rtol, atol),
                order if program.has_graph else 1,
            ).run()
            for program in code.programs(expected, backward, order)
        ]
    report = reports[0] if len(reports) == 1 else reports[0].joined(reports[1])
    if report.verdict == "fail" and raise_on_failure:
        raise GradcheckError(report)
    if report.verdict == "inconclusive":
        warn(str(report), RuntimeWarning)
    return report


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


def _worth_checking(program: Program) -> Program:
    if not any(x.size for x in program.point):
        raise ValueError(
            "gradcheck has nothing to check: no input holds numbers, and the function uses no "
            "tracked Value or Tensor. Pass the point, as in gradcheck(f, x), or give params=."
        )
    if not program.base.size:
        raise ValueError(
            "gradcheck has nothing to check: the function returned no floating-point number"
        )
    return program


class _Code:
    """The user's function and its inputs, which can be run with a graph or without one."""

    def __init__(
        self, f: Callable[..., Any], inputs: Sequence[Any], params: Any, sandbox: Sandbox
    ) -> None:
        # An iterator, such as `model.parameters()`, could be read only once.
        params = list(params) if isinstance(params, Iterator) else params
        self.f, self.inputs, self.params, self.sandbox = f, inputs, params, sandbox
        self.foreign: Callable[[bool], Foreign] | None = None
        if is_pytorchs(f, inputs, params):
            self.foreign = lambda wide: TorchProgram(f, inputs, params, wide)
        elif is_jaxs(f, inputs):
            if params is not None:
                raise ValueError("a JAX function takes its parameters as an input, not by params=")
            self.foreign = lambda wide: JaxProgram(f, inputs, wide)

    def with_graph(self) -> Program:
        if self.foreign is not None:
            return recorded(self.foreign)
        return on_nodes(self.f, self.inputs, self.params, self.sandbox)

    def without_graph(self) -> Program:
        if self.foreign is not None:
            return self.foreign(True)
        return on_arrays(self.f, self.inputs, self.params, self.sandbox)

    def programs(self, expected: Any, backward: Any, order: int) -> list[Program]:
        """What there is to check: a graph, a gradient derived by hand, or both."""
        if backward is not None:
            if self.params is not None and not holds_arrays(self.params):
                raise TypeError("with backward=, params= takes NumPy arrays, in a list or a dict")
            return [Pair(self.without_graph(), backward)]
        if expected is None:
            try:
                return [self.with_graph()]
            except Exception as error:
                if self.foreign is None and self.params is None and "jax" in _packages(error):
                    # JAX's users pass NumPy's arrays as freely as its own.
                    return [recorded(lambda wide: JaxProgram(self.f, self.inputs, wide))]
                if self.foreign is None and _is_about_types(error):
                    error.add_note(_OTHER_CODE)
                if len(self.inputs) == 1 and isinstance(self.inputs[0], tuple):
                    error.add_note("gradcheck passes a tuple on whole. Did you mean (f, *inputs)?")
                raise
        plain = self._plain() if self.params is None or holds_arrays(self.params) else None
        if plain is not None and order == 2:
            try:
                self.with_graph()
            except Exception as error:
                raise ValueError(
                    "order=2 needs a graph, and this function builds none. Check a Hessian as the "
                    "Jacobian of the gradient: gradcheck(gradient, x, expected=hessian)."
                ) from error
        if plain is None or order == 2:
            graph = _worth_checking(self.with_graph())
            return [graph, Formula(graph, expected, witness=graph)]
        return self._beside(plain, expected)

    def _plain(self) -> Program | None:
        """The function without a graph, unless it is written for one."""
        plain = self.without_graph()
        try:
            if plain.needs_graph():
                return None
        except Exception as error:
            try:
                self.with_graph()
            except Exception:
                if not isinstance(error, AttributeError):  # as from `x.exp()` on an array
                    raise error from None
            return None
        return _worth_checking(plain)

    def _beside(self, plain: Program, expected: Any) -> list[Program]:
        """A formula for code on plain arrays. If the code has a graph too, that is a witness."""
        graph, discord = None, None
        with suppress(Exception), quiet.unheard():
            graph = self.with_graph()
            discord = graph.discord()
        same = graph is not None and discord is None and graph.variables == plain.variables
        formula = Formula(plain, expected, witness=graph if same else None)
        if discord is not None:
            formula.notes = [*formula.notes, f"{discord.title}: {discord.entry}"]
        # Rules of the user's own are checked as well. All else in the graph is not in question.
        if same and graph is not None and any(not call.builtin for call in graph.calls):
            return [graph, formula]
        return [formula]


_OTHER_CODE = (
    "gradcheck calls this function with Tensors. For code on plain arrays, give its gradient as "
    "expected= or backward=. For PyTorch, pass its tensors as the inputs."
)


def _is_about_types(error: Exception) -> bool:
    """Whether a function failed inside a library that does not know our Tensors."""
    return bool(_packages(error) & {"scipy", "sklearn", "torch"}) or "Tensor" in str(error)


def _packages(error: Exception) -> set[str]:
    """The packages that an error passed through. JAX drops its own frames, and leaves a note."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    noted = any("JAX" in note for note in getattr(error, "__notes__", ()))
    return {*map(package_of, frames), *["jax"] * noted}
