"""The graph of micrograd, or of an engine written after it, as this engine's nodes.

A node of such an engine has `data`, `grad`, and its inputs in `_prev` or `_children`. Its rule is a
`_backward()` that adds to the inputs' `grad`, or a tuple `_local_grads`. Gradients and local
derivatives are the engine's own, so a student's mistake shows in the picture.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.viz.adapters.nodes import ForeignTensor, ForeignValue, foreign_op

_INPUTS = ("_prev", "_children", "prev", "children", "_parents", "parents")
_SIGNS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power", "@": "matmul"}
_POWER = re.compile(r"\*\* ?(-?\d+\.?\d*(?:e-?\d+)?)")  # micrograd puts the exponent in the name


def is_micrograd_node(x: object) -> bool:
    """Whether `x` has the attributes of a micrograd `Value`, and is not one of this engine's."""
    if isinstance(x, Node | type) or not any(hasattr(x, name) for name in _INPUTS):
        return False
    return hasattr(x, "data") and hasattr(x, "grad")


def convert(roots: Sequence[Any]) -> dict[int, Node]:
    """A node for each of `roots` and for all that they were computed from, by `id`."""
    nodes: dict[int, Node] = {}
    order = list(_topological_order(roots))
    # Every grad starts as 0, so only a result's tells whether backward() has run.
    has_gradients = any(x.grad is not None and np.any(x.grad) for x in roots)
    for x, children in order:
        data = _number_or_array(x.data)
        node = ForeignValue._leaf(data) if type(data) is float else ForeignTensor._leaf(data)
        if children:
            name, operands = _op_and_operands(x, children)
            inputs = tuple(y if type(y) is float else nodes[id(y)] for y in operands)
            seen = (data, *(y._data if isinstance(y, Node) else y for y in inputs))
            needed = tuple(isinstance(y, Node) for y in inputs)
            op = foreign_op(name, partial(_vjp, x, operands))
            node._start(data, op, inputs, needed, seen)
        if isinstance(node, ForeignTensor):
            node._tracked = True
        node.label, node.scope = str(getattr(x, "label", None) or ""), None
        node.source = partial(lambda x: x, x)  # a class with __slots__ has no weak references
        if has_gradients and x.grad is not None:
            node._grad = _number_or_array(x.grad + 0 * data)
        nodes[id(x)] = node
    return nodes


def _number_or_array(data: Any) -> Any:
    array = np.array(data)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"a node's data and grad must be real numbers or arrays, got {data!r:.60}")
    return array.astype(float) if array.ndim else float(array)


def _children(x: Any) -> list[Any]:
    children = next(getattr(x, name) for name in _INPUTS if hasattr(x, name)) or ()
    if bad := [y for y in children if not is_micrograd_node(y)]:
        raise TypeError(f"an input of {x!r:.60} is a {type(bad[0]).__name__}, and not a node")
    if not isinstance(children, set | frozenset):
        return list(children)
    # A set has lost the order of the operands, but the rule's closure knows which was `self`.
    rule = getattr(x, "_backward", None)
    first = inspect.getclosurevars(rule).nonlocals.get("self") if inspect.isfunction(rule) else None
    return sorted(children, key=lambda y: y is not first)


def _topological_order(roots: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each node with its inputs, depth first. A loop, since a long sum would exhaust recursion."""
    visited: set[int] = set()
    stack: list[tuple[Any, list[Any] | None]] = [(x, None) for x in reversed(roots)]
    while stack:
        x, children = stack.pop()
        if children is not None:
            yield x, children
        elif id(x) not in visited:
            visited.add(id(x))
            children = _children(x)
            stack += [(x, children), *((y, None) for y in reversed(children))]


def _op_and_operands(x: Any, children: list[Any]) -> tuple[str, list[Any]]:
    sign = str(getattr(x, "_op", None) or getattr(x, "op", None) or "op")
    if len(children) == 1 and (power := _POWER.fullmatch(sign)):
        return "power", [*children, float(power[1])]
    if len(children) == 1 and sign in ("+", "*"):
        child = np.asarray(children[0].data)
        if np.array_equal(x.data, child + child if sign == "+" else child * child):
            children = children * 2  # the set of the inputs of x * x has one member
    return _SIGNS.get(sign, sign), children


def _vjp(
    x: Any, operands: list[Any], g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]
) -> list[Any]:
    """Run the engine's own rule on the data that was recorded, and put back what it changes."""
    if hasattr(x, "_local_grads"):
        return [g * local for local in x._local_grads]
    if not hasattr(x, "_backward"):
        raise TypeError(f"this {type(x).__name__} has no _backward() to give its local derivatives")
    nodes = [(y, data) for y, data in zip(operands, inputs, strict=True) if type(y) is not float]
    saved = [(y, y.data, y.grad) for y, _ in [*nodes, (x, out)]]
    try:
        for y, data in nodes:
            y.data, y.grad = data, np.zeros_like(data) if np.ndim(data) else 0.0
        x.data, x.grad = out, np.array(g) if np.ndim(g) else float(g)
        x._backward()
        # The rule adds up both parts of x * x, which are equal.
        return [
            None if type(y) is float else y.grad / sum(y is z for z in operands) for y in operands
        ]
    finally:
        for y, data, grad in saved:
            y.data, y.grad = data, grad
