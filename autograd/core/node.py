"""A node of the graph, and the order in which a graph is walked."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Self

from autograd.core.op import Op
from autograd.modes import Scope, escape, local
from autograd.ops.elementwise import identity
from autograd.ops.operands import NO_OPTIONS, Operand

__all__ = ["topological_order"]

COMPILED = Scope("compile")  # the scope of whatever a compiled function returns
next_serial = itertools.count().__next__


class Node(Operand):
    """A result, with the record of how it came about."""

    __slots__ = (
        "_data",
        "_grad",
        "inputs",
        "label",
        "needed",
        "op",
        "options",
        "saved",
        "scope",
        "serial",
        "site",
    )  # fmt: skip

    site: Any  # the user's line, which exists only where an observer has noted it

    def _start(
        self,
        data: Any,
        op: Op | None = None,
        inputs: tuple[Any, ...] = (),
        needed: tuple[bool, ...] = (),
        saved: tuple[Any, ...] | None = (),
        options: Mapping[str, Any] = NO_OPTIONS,
    ) -> Self:
        """Fill in the record."""
        self._data = data
        self._grad: Any = None
        self.op = op  # None for a leaf
        self.inputs = inputs  # the op's arguments in order, constants included
        self.needed = needed  # which of them were tracked
        self.saved = saved  # the raw output and inputs as the op saw them; None if it was dropped
        self.options = options
        self.label = ""
        self.scope = local.modes.scope
        self.serial = next_serial()  # a node is always made after its inputs
        return self

    @classmethod
    def _leaf(cls, data: Any) -> Self:
        """A node around `data` itself, with no copy and no checks."""
        return object.__new__(cls)._start(data)

    @classmethod
    def _with_data(cls, node: Node, data: Any) -> Self:
        """A node that holds `data` and hands its gradient on to `node`."""
        if node.requires_grad and local.modes.tracking:
            return object.__new__(cls)._start(data, identity, (node,), (True,), (data, data))
        return cls._leaf(data)

    def _store(self, gradient: Any, create_graph: bool) -> None:
        """Take the result of a sweep as `.grad`: added to it in a leaf, in its place elsewhere."""
        raise NotImplementedError

    def _version_used_by(self, user: Node) -> Node:
        """What this node was when `user` was made of it: `t[i] = v` gives `t` a new record."""
        raise NotImplementedError

    def _is_stale(self) -> bool:
        """Whether this is a view whose base has changed since it was computed."""
        return False

    def _refresh(self) -> None:
        """Bring a view up to date with its base."""

    def _read(self, how: str) -> Any:
        escape(how, self)
        return self._data


def raw(x: Any) -> Any:
    """The data of a node, or `x` itself, to be read only. A user's node must be `refreshed`."""
    return x._data if isinstance(x, Node) else x


def refreshed(x: Any) -> Any:
    """`x`, brought up to date if it is a view whose base has changed."""
    if isinstance(x, Node):
        x._refresh()
    return x


def topological_order(root: Node) -> list[Node]:
    """`root` and every node that it was computed from, each after its inputs.

    >>> from autograd import Value
    >>> a, b = Value(2.0), Value(3.0)
    >>> [node.data for node in topological_order(a * b + a)]
    [2.0, 3.0, 6.0, 8.0]
    """
    root._refresh()
    return ancestors(root, since=0)


def ancestors(root: Node, since: int) -> list[Node]:
    """`topological_order`, without the nodes whose serial number is below `since`."""
    found, order = {root}, [root]
    for node in order:  # the list grows as it is read
        if node.saved is None and node.op is not None:
            raise RuntimeError(
                f"the graph behind {node.op.name!r} was freed by an earlier backward() or by "
                "fit(). Pass retain_graph=True to that call, or run the forward pass again."
            )
        for x in node.inputs:
            if isinstance(x, Node):
                if x.serial >= node.serial:
                    x = x._version_used_by(node)
                if x not in found and x.serial >= since:
                    found.add(x)
                    order.append(x)
    order.sort(key=attrgetter("serial"))
    return order


def require_graph(node: Any, action: str) -> None:
    """Raise, with the cure, unless `node` is tracked. `action` completes "cannot ..."."""
    if not isinstance(node, Node):
        raise TypeError(f"cannot {action} a {type(node).__name__}: it is not a Value or a Tensor")
    node._refresh()
    if node.scope is COMPILED and (node.saved is None or not node.requires_grad):
        raise RuntimeError(
            f"cannot {action} the result of a compiled function, which has no graph. Call "
            "backward() inside the step, or call the plain function to get the graph."
        )
    if node.op is None and node.saved is None:
        raise RuntimeError(f"cannot {action} a Value made under no_grad(), which has no graph")
    if not node.requires_grad:
        raise RuntimeError(
            f"cannot {action} a tensor that is not tracked. Make the inputs with "
            "Tensor(..., requires_grad=True), and compute outside no_grad() and compile()."
        )
