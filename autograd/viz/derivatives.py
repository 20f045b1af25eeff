"""Single steps of the chain rule, computed by the engine's own rules. For all pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from autograd.core.backward import sweep
from autograd.core.node import Node, topological_order
from autograd.core.op import Op
from autograd.modes import switch
from autograd.ops.index import gather
from autograd.viz.data import Data, as_float, is_real_scalar, is_scalar, one_like

Use = tuple[Node, int]  # a node and the position of one of its inputs


def carries_gradient(use: Use) -> bool:
    """Whether gradient can flow back through a use."""
    user, i = use
    return bool(user.op and user.needed[i] and (user.op.vjp or user.op.rules[i]))


def is_slice(use: Use) -> bool:
    """Whether a use takes entries out of an array, so that its vjp only pads with zeros.

    The norm of what it hands back is then that of the user's gradient. Taking that saves a whole
    array for each row of a loop, which would be quadratic.
    """
    user, position = use
    if user.op is not gather or position != 0 or not user.needed[0]:
        return False
    return user.saved is not None and not is_scalar(user.saved[1])


def joined(nodes: Sequence[Node], gradients: Sequence[Data | None]) -> Node:
    """A single root above `nodes`, whose vjp hands them these gradients."""
    start = Op("start", float, vjp=lambda *_: list(gradients))
    saved = (1.0, *(x.saved[0] if x.saved else None for x in nodes))
    return object.__new__(Node)._start(None, start, tuple(nodes), (True,) * len(nodes), saved)


def pull_back(upstream: Mapping[Node, Data], bundles: Sequence[Sequence[Use]]) -> list[Any]:
    """For each bundle of uses of one node, the sum of their vjps, or None if no gradient flows.

    `upstream` holds the gradients of the users. The engine's sweep does the work, on copies of
    the users that are cut off from the rest of the graph.
    """
    ends = [Node._leaf(None) for _ in bundles]
    inputs: dict[Node, list[Node | None]] = {}
    for end, bundle in zip(ends, bundles, strict=True):
        for user, position in bundle:
            if user.saved is None:
                topological_order(user)  # raises, and says that the graph has been freed since
            if user.needed[position] and upstream.get(user) is not None:
                if user not in inputs:
                    inputs[user] = [None] * len(user.inputs)
                inputs[user][position] = end
    # In the order of the real sweep, each sum is rounded as it was there.
    users, copies = sorted(inputs, key=attrgetter("serial")), []
    for user in users:
        assert user.op is not None and user.saved is not None
        ins, copy = tuple(inputs[user]), object.__new__(Node)
        needed = tuple([x is not None for x in ins])
        copies.append(copy._start(None, user.op, ins, needed, user.saved, user.options))
    with switch("observer", None):
        gradients = sweep(joined(copies, [upstream[user] for user in users]), 1.0)
    return [gradients.get(end) for end in ends]


def local_derivatives(bundles: Sequence[Sequence[Use]]) -> list[float | None]:
    """∂user/∂input for each bundle of uses. None unless it links real numbers with a gradient."""

    def is_between_numbers(use: Use) -> bool:
        saved = use[0].saved or (0.0,) * (use[1] + 2)
        return is_real_scalar(saved[0]) and is_real_scalar(saved[use[1] + 1])

    bundles = [uses if all(map(is_between_numbers, uses)) else [] for uses in bundles]
    try:
        ones = {y: one_like(y.saved[0]) for uses in bundles for y, _ in uses if y.saved}
        found = pull_back(ones, bundles)
    except Exception:
        # A picture helps to find a broken rule; raising its error is left to backward().
        return [None] * len(bundles)
    return [None if x is None else as_float(x) for x in found]
