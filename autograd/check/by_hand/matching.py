"""Which of the gradients that a user's code returns belongs to which variable."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from autograd.check.engine.variables import is_numbers
from autograd.check.function import UserFunction
from autograd.check.report import listing
from autograd.memory.arrays import as_array
from autograd.support import trees

Gradients = dict[int, Any]  # arrays, sparse matrices or linear operators, by the variable's number
Fits = Callable[[int, tuple[int, ...]], bool]  # whether a variable's gradient may have a shape
Part = tuple[tuple[Any, ...], Any]  # the keys that lead to an array, and the array or None


def same_layout(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two shapes differ only in axes of length 1, as a column does from a vector."""
    return [n for n in a if n != 1] == [n for n in b if n != 1]


class Matcher(NamedTuple):
    """Assigns what a user's code returns to the variables of a function."""

    function: UserFunction
    fits: Fits
    option: str  # "expected=" or "backward=", for messages
    fixed: Collection[int]  # the variables that need no gradient

    def match(self, given: object) -> Gradients:
        """The gradient of each variable that has one in `given`.

        Dicts go by name, and the rest by order. Of the ways to read `given`, the first counts
        whose shapes all fit, or else the first of all.
        """
        given = trees.mapped(self.function.to_numpy, given)
        readings = [found for found in _readings(given, self) if found]
        fitting = (
            found for found in readings if all(self.fits(i, g.shape) for i, g in found.items())
        )
        if trees.leaves(given) and not readings:
            names = listing([variable.name for variable in self.function.variables])
            raise ValueError(
                f"{self.option} gave more gradients than there are inputs to check: {names}"
            )
        best = next(chain(fitting, readings), {})
        return {i: gradient for i, gradient in best.items() if i not in self.fixed}


def _readings(given: Any, matcher: Matcher) -> Iterator[Gradients | None]:
    """The ways in which SciPy and the courses lay out gradients, the likeliest first."""
    function = matcher.function
    everything = list(range(len(function.variables)))
    inputs = [i for i in everything if function.variables[i].argument is not None] or everything
    whole = array = None
    with suppress(TypeError, ValueError):  # it is ragged, or holds a dict or None
        array = _as_gradient(given)
        whole = _assigned([((), array)], inputs, matcher)
    # A list of rows is one matrix, as solve_ivp's `jac(t, y)` may give.
    rows = is_numbers(given) and isinstance(given[0], list)
    if rows or (len(everything) == 1 and not (isinstance(given, tuple) and len(given) == 1)):
        yield whole
    if isinstance(given, dict):
        yield _by_name(list(_parts(given)), everything, matcher)
        return
    branches = list(given) if trees.is_container(given) else [given]
    if len(branches) == function.arity > 1:  # one for each argument, with None for labels
        by_argument: list[Gradients | None] = []
        for k, branch in enumerate(branches):
            own = [i for i in inputs if function.variables[i].argument == k]
            parts = list(_parts(branch)) if trees.leaves(branch) else []
            by_argument.append(_assigned(parts, own, matcher))
        if None not in by_argument:
            yield {
                i: gradient
                for gradients in by_argument
                for i, gradient in (gradients or {}).items()
            }
    parts = [part for k, branch in enumerate(branches) for part in _parts(branch, (k,))]
    yield _assigned(parts, inputs, matcher)
    yield whole
    if inputs != everything:
        yield _assigned(parts, everything, matcher)
    if isinstance(array, np.ndarray) and array.ndim and 1 < array.shape[-1] <= len(inputs):
        # A column for each of the last arguments, as curve_fit's `jac(t, a, b)` gives.
        last = inputs[-array.shape[-1] :]
        if all(function.point[i].ndim == 0 for i in last):
            yield dict(zip(last, np.moveaxis(array, -1, 0), strict=True))


def _as_gradient(x: Any) -> Any:
    """An array; SciPy's sparse matrices and linear operators stay as they are."""
    return x if hasattr(x, "tocsr") or hasattr(x, "rmatvec") else np.array(as_array(x))


def _parts(x: Any, keys: tuple[Any, ...] = ()) -> Iterator[Part]:
    if trees.is_container(x) and not is_numbers(x):
        for key, branch in trees.branches(x):
            yield from _parts(branch, (*keys, str(key) if isinstance(x, dict) else key))
    else:
        yield keys, None if x is None else _as_gradient(x)


def _assigned(parts: list[Part], variables: list[int], matcher: Matcher) -> Gradients | None:
    """Parts go to variables in order. If there are fewer, they skip the fixed and the unfitting."""
    if len(parts) > len(variables):
        return None
    wanted = [i for i in variables if i not in matcher.fixed]
    variables = wanted if len(parts) <= len(wanted) else variables
    named = [part for part in parts if any(isinstance(key, str) for key in part[0])]
    gradients = _by_name(named, variables, matcher)
    rest = [gradient for keys, gradient in parts if not any(isinstance(key, str) for key in keys)]
    free = [i for i in variables if i not in gradients]
    ahead = iter(free)
    places = [next((i for i in ahead if x is None or matcher.fits(i, x.shape)), -1) for x in rest]
    pairs = zip(free if -1 in places else places, rest, strict=False)
    return gradients | {i: gradient for i, gradient in pairs if gradient is not None}


def _by_name(parts: list[Part], variables: list[int], matcher: Matcher) -> Gradients:
    """Each part goes to the variable whose name ends as its keys do; "dw" may stand for "w"."""
    names = {i: matcher.function.variables[i].name for i in variables}
    gradients: Gradients = {}
    for keys, gradient in parts:
        words = _words(" ".join(map(str, keys)))
        scores = {
            i: _likeness(words, _words(name)) for i, name in names.items() if i not in gradients
        }
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or not scores[best]:
            key = next(key for key in reversed(keys) if isinstance(key, str))
            checked = listing(list(names.values()))
            raise ValueError(
                f"{matcher.option} names {key!r}, but only these are checked: {checked}"
            )
        gradients[best] = gradient
    return {i: gradient for i, gradient in gradients.items() if gradient is not None}


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", name)


def _likeness(given: list[str], name: list[str]) -> float:
    """How many of the last words of two names are the same."""
    score = 0.0
    for ours, theirs in zip(reversed(name), reversed(given), strict=False):
        if theirs not in (ours, f"d{ours}"):
            break
        score += 1 if theirs == ours else 0.9
    return score + 0.5 * (given == name)
