"""`numerical_grad`: a gradient from finite differences alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.check.differences import FIRST_STEP, Line
from autograd.check.differentiable import Array, as_data_of
from autograd.check.engine.function import OnArrays, OnNodes
from autograd.check.engine.sandbox import Sandbox
from autograd.check.engine.variables import as_leaf
from autograd.check.function import UserFunction, Variable
from autograd.check.isolation import run_isolated, unmuted
from autograd.check.snapshot import Snapshot
from autograd.core.node import Node, raw, refreshed
from autograd.modes import no_grad
from autograd.support import trees

__all__ = ["numerical_grad"]


def numerical_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, step: float | None = None
) -> Callable[..., Any]:
    """Like `grad`, but by finite differences, in float64, with no use of the graph.

    So `f` may be any code, on plain arrays or on Tensors, that returns one number. The plain
    central difference is (f(x + step) - f(x - step)) / (2 step).

    Args:
        f: the function to differentiate.
        argnums: the position of the argument to differentiate by, or a tuple of positions.
        step: the step of a plain central difference. With None, one is searched for each entry.

    Returns:
        A function with the arguments of `f`, which gives the gradient.

    >>> import math
    >>> round(numerical_grad(math.sin)(0.0), 9)
    1.0
    """
    numbers: list[Any] = list(argnums) if isinstance(argnums, list | tuple) else [argnums]
    if not callable(f):
        raise TypeError(f"expected a function to differentiate, got a {type(f).__name__}")
    if not numbers or not all(isinstance(n, int | np.integer) for n in numbers):
        raise TypeError(
            f"argnums must be an integer or a tuple of them, got {argnums!r}. "
            "The point goes in a second call: numerical_grad(f)(x)."
        )
    if step is not None and not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number, got {step!r}")

    def gradient(*args: Any, **kwargs: Any) -> Any:
        chosen = [n % len(args) for n in numbers if -len(args) <= n < len(args)]
        if len(set(chosen)) != len(numbers):
            raise TypeError(
                f"argnums={argnums} must name different positional arguments, "
                f"and {len(args)} were given"
            )
        point = tuple(args[i] for i in chosen)
        leaves = [as_leaf(raw(refreshed(x))) for x in trees.leaves(point)]
        moved = dict(zip(chosen, trees.rebuilt(point, leaves), strict=True))

        @no_grad()
        def of_point(*xs: Any) -> Any:
            given = dict(zip(moved, xs, strict=True))
            return f(*(given.get(i, x) for i, x in enumerate(args)), **kwargs)

        plain = not any(isinstance(x, Node) for x in trees.leaves(point))

        def measure() -> list[Array]:
            sandbox, variables = Sandbox(Snapshot()), dict.fromkeys(leaves, Variable("", 0))
            sandbox.state.add_layers_of(f)
            kinds = (OnArrays, OnNodes) if plain else (OnNodes, OnArrays)
            made = (kind(of_point, list(moved.values()), variables, sandbox) for kind in kinds)
            return _slopes(_first_that_runs(made), step)

        found = zip(leaves, run_isolated(measure), strict=True)
        slopes = [as_data_of(x._data, g) for x, g in found]
        result = trees.rebuilt(point, slopes)
        return result if isinstance(argnums, list | tuple) else result[0]

    return gradient


def _first_that_runs(functions: Iterable[UserFunction]) -> UserFunction:
    """The function on the kind of data that it was given, or else on the kind that it needs."""
    errors = []
    for function in functions:
        try:
            function.first_call(function.f)  # finds the float32 tensors that it uses
        except Exception as error:
            errors.append(error)
        else:
            return function
    raise errors[isinstance(errors[0], AttributeError)]  # as from `x.exp()` on an array


def _slopes(function: UserFunction, step: float | None) -> list[Array]:
    with unmuted():
        function.values(function.point)
    if function.base.size != 1:
        raise ValueError(
            "numerical_grad needs a function that returns one floating-point number, but it "
            f"returned {function.base.size}. Reduce the result with sum() or mean()."
        )
    if not function.repeatable():
        raise RuntimeError(
            "two calls at the same point gave different results, so differences mean nothing. "
            "Make a random generator inside the function, from a fixed seed."
        )
    gradients = [np.full(x.shape, np.nan) for x in function.point]
    for i, (x, gradient) in enumerate(zip(function.point, gradients, strict=True)):
        for j in np.flatnonzero(np.isfinite(x) & function.finite[0]).tolist():
            line = function.along_entry(i, j, function.weights)
            gradient.flat[j] = _slope(line) if step is None else line.central(step)
    return gradients


def _slope(line: Line) -> float:
    """Three central differences where they settle it, else the full extrapolation."""
    step = 100 * FIRST_STEP * line.longest
    long, middle, short = (line.central(step / k) for k in (1, 2, 4))
    first, second = (4 * middle - long) / 3, (4 * short - middle) / 3
    if abs(first - second) + line.noise / step < 1e-10 * abs(second):
        return second
    return line.slopes().best
