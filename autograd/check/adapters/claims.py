"""Which of the gradients that a user's code returns belongs to which variable."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.check.adapters.variables import is_numbers
from autograd.check.program import Program
from autograd.check.report import listing
from autograd.memory.arrays import as_array
from autograd.support import trees

Claims = dict[int, Any]  # by the number of the variable
Fits = Callable[[int, tuple[int, ...]], bool]  # whether a variable's gradient may have a shape
Part = tuple[tuple[Any, ...], Any]  # the keys that lead to an array, and the array or None


def same_layout(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two shapes differ only in axes of length 1, as a column does from a vector."""
    return [n for n in a if n != 1] == [n for n in b if n != 1]


def matched(given: Any, program: Program, fits: Fits, who: str) -> Claims:
    """The gradient of each variable that has one in `given`.

    Dicts go by name, and the rest by order. Of the ways to read `given`, the first counts whose
    shapes all fit, or else the first of all.
    """
    given = trees.mapped(program.lowered, given)
    readings = [claims for claims in _readings(given, program, fits, who) if claims]
    for claims in readings:
        if all(fits(i, claim.shape) for i, claim in claims.items()):
            return claims
    if readings:
        return readings[0]
    if not trees.leaves(given):
        raise ValueError(f"{who} gave no gradient. If it is a function, it must return one.")
    names = listing([variable.name for variable in program.variables])
    raise ValueError(f"{who} gave more gradients than there are inputs to check: {names}")


def _readings(given: Any, program: Program, fits: Fits, who: str) -> Iterator[Claims | None]:
    everything = list(range(len(program.variables)))
    inputs = [i for i in everything if program.variables[i].argument is not None] or everything
    whole = array = None
    with suppress(TypeError, ValueError):  # it is ragged, or holds a dict or None
        array = _as_claim(given)
        whole = _assigned([((), array)], program, inputs, fits, who)
    # A list of rows is one matrix, as solve_ivp's `jac(t, y)` may give.
    rows = is_numbers(given) and isinstance(given[0], list)
    if rows or (len(everything) == 1 and not (isinstance(given, tuple) and len(given) == 1)):
        yield whole
    if isinstance(given, dict):
        yield _by_name(list(_parts(given)), program, everything, who)
        return
    branches = list(given) if trees.is_container(given) else [given]
    if len(branches) == program.arity > 1:  # one for each argument, with None for labels
        by_argument: list[Claims | None] = []
        for k, branch in enumerate(branches):
            own = [i for i in inputs if program.variables[i].argument == k]
            parts = list(_parts(branch)) if trees.leaves(branch) else []
            by_argument.append(_assigned(parts, program, own, fits, who))
        if None not in by_argument:
            yield {i: claim for claims in by_argument for i, claim in (claims or {}).items()}
    parts = [part for k, branch in enumerate(branches) for part in _parts(branch, (k,))]
    yield _assigned(parts, program, inputs, fits, who)
    yield whole
    if inputs != everything:
        yield _assigned(parts, program, everything, fits, who)
    if isinstance(array, np.ndarray) and array.ndim and 1 < array.shape[-1] <= len(inputs):
        # A column for each of the last arguments, as curve_fit's `jac(t, a, b)` gives.
        last = inputs[-array.shape[-1] :]
        if all(program.point[i].ndim == 0 for i in last):
            yield dict(zip(last, np.moveaxis(array, -1, 0), strict=True))


def _as_claim(x: Any) -> Any:
    """An array; SciPy's sparse matrices and linear operators stay as they are."""
    return x if hasattr(x, "tocsr") or hasattr(x, "rmatvec") else np.array(as_array(x))


def _parts(x: Any, keys: tuple[Any, ...] = ()) -> Iterator[Part]:
    if trees.is_container(x) and not is_numbers(x):
        for key, branch in trees.branches(x):
            yield from _parts(branch, (*keys, str(key) if isinstance(x, dict) else key))
    else:
        yield keys, None if x is None else _as_claim(x)


def _assigned(
    parts: list[Part], program: Program, variables: list[int], fits: Fits, who: str
) -> Claims | None:
    """Parts go to variables in order. If there are fewer, they skip those that they do not fit."""
    if len(parts) > len(variables):
        return None
    named = [part for part in parts if any(isinstance(key, str) for key in part[0])]
    claims = _by_name(named, program, variables, who)
    rest = [claim for keys, claim in parts if not any(isinstance(key, str) for key in keys)]
    free = [i for i in variables if i not in claims]
    ahead = iter(free)
    places = [next((i for i in ahead if x is None or fits(i, x.shape)), -1) for x in rest]
    pairs = zip(free if -1 in places else places, rest, strict=False)
    return claims | {i: claim for i, claim in pairs if claim is not None}


def _by_name(parts: list[Part], program: Program, variables: list[int], who: str) -> Claims:
    """Each part goes to the variable whose name ends as its keys do; "dw" may stand for "w"."""
    names = {i: program.variables[i].name for i in variables}
    claims: Claims = {}
    for keys, claim in parts:
        words = _words(" ".join(map(str, keys)))
        scores = {i: _likeness(words, _words(name)) for i, name in names.items() if i not in claims}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or not scores[best]:
            key = next(key for key in reversed(keys) if isinstance(key, str))
            checked = listing(list(names.values()))
            raise ValueError(f"{who} names {key!r}, but only these are checked: {checked}")
        claims[best] = claim
    return {i: claim for i, claim in claims.items() if claim is not None}


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", name)


def _likeness(given: list[str], name: list[str]) -> float:
    score = 0.0
    for ours, theirs in zip(reversed(name), reversed(given), strict=False):
        if theirs not in (ours, f"d{ours}"):
            break
        score += 1 if theirs == ours else 0.9
    return score + 0.5 * (given == name)
