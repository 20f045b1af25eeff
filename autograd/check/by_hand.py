"""Checking a gradient that was derived by hand against finite differences and the graph."""

from collections.abc import Iterator
from typing import Any

from autograd.check.blame import worst_entry
from autograd.check.compare import Comparer, Comparison, Settings
from autograd.check.function import Function
from autograd.check.patterns import pattern
from autograd.check.report import Fault, listing
from autograd.check.subject import Array
from autograd.core.arrays import as_array
from autograd.core.node import raw
from autograd.support import trees


def claims_of(function: Function, expected: Any) -> list[Array | None]:
    """The claimed gradient of each variable; None where there is no claim."""
    if function.base.size != 1:
        raise ValueError(
            f"expected= needs a function that returns one number, not {function.base.size}"
        )
    if callable(expected):
        function.sandbox.reset(function.sandbox.working)
        expected = function.sandbox.call(expected, function.arguments)
    if expected is None or (isinstance(expected, dict) and not expected):
        raise ValueError("expected= gave no gradient. If it is a function, it must return one.")
    names = [variable.name for variable in function.variables]
    if not isinstance(expected, dict):
        inputs = [v.name for v in function.variables if v.kind == "input"] or names
        parts = expected if isinstance(expected, tuple | list) else [expected]
        if len(inputs) == 1 and (len(parts) != 1 or isinstance(expected, list)):
            parts = [expected]
        if len(parts) != len(inputs):
            raise ValueError(f"expected= must give a gradient for each of {listing(inputs)}")
        expected = dict(zip(inputs, parts, strict=True))
    claims: list[Array | None] = [None] * len(names)
    for name, given in expected.items():
        if name not in names:
            raise ValueError(f"expected= names {name!r}, but only these are checked: {names}")
        i = names.index(name)
        claim = as_array(trees.rebuilt(given, map(raw, trees.leaves(given)))).astype(float)
        if claim.shape != function.point[i].shape:
            raise ValueError(
                f"the expected gradient of {name} has shape {claim.shape}, "
                f"but {name} has shape {function.point[i].shape}"
            )
        claims[i] = claim
    return claims


def compare(
    function: Function, settings: Settings, claims: list[Array | None], graph: list[Comparison]
) -> Iterator[tuple[int, Comparison, Fault | None]]:
    """For each variable with a claim: its number, the comparison, and the fault if it is wrong."""
    analytic = function.analytic
    filled = [a if claim is None else claim for a, claim in zip(analytic, claims, strict=True)]
    comparer = Comparer(function, settings, few=64, claims=filled)
    unclaimed = {i for i, claim in enumerate(claims) if claim is None}
    for i, comparison in enumerate(comparer.compare(unclaimed)):
        name, fault = function.variables[i].name, None
        if comparison.status == "differs":
            entry = worst_entry(comparer, i, comparison, name, "your formula")
            fault = Fault(f"the expected gradient of {name} is wrong", affected=[name])
            fault.entry = f"{entry}, the graph gives {analytic[i].flat[comparison.worst]:.6g}"
            fault.pattern = pattern(filled[i], comparison)
            if graph[i].status == "agrees":
                fault.cause = "the graph and finite differences agree with each other"
        if i not in unclaimed:
            yield i, comparison, fault
