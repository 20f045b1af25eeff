"""A node of the graph, and the order in which a graph is walked."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from operator import attrgetter
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from autograd.modes import Scope, escape, local
from autograd.ops.elementwise import identity
from autograd.ops.op import Op, Operand

__all__ = ["topological_order"]

NO_OPTIONS: Mapping[str, Any] = MappingProxyType({})
COMPILED = Scope("compile")  # the scope of whatever a compiled function returns
next_serial = itertools.count().__next__


class Node(Operand):
    """A result, with the record of how it came about.

    `op` is None for a leaf. `inputs` are the op's arguments in order, constants included, and
    `needed` says which of them were tracked. `seen` is the raw output and then the raw inputs
    as the op saw them, so that later updates cannot falsify the graph; it is None where the
    record has been dropped. `serial` counts up as nodes are made. `site` is the user's line,
    and exists only where an observer has noted it.
    """

    __slots__ = (
        "_data", "_grad", "inputs", "label", "needed", "op", "options", "scope", "seen",
        "serial", "site",
    )  # fmt: skip

    _data: Any
    _grad: Any
    op: Op | None
    inputs: tuple[Any, ...]
    needed: tuple[bool, ...]
    seen: tuple[Any, ...] | None
    options: Mapping[str, Any]
    label: str
    scope: Scope | None
    serial: int
    site: Any

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this node build a graph."""
        return True

    @classmethod
    def _leaf(cls, data: Any) -> Self:
        """A node around `data` itself, with no copy and no checks."""
        node = object.__new__(cls)
        node._start(data)
        return node

    def _start(self, data: Any) -> None:
        self._data = data
        self._grad = self.op = None
        self.inputs = self.needed = self.seen = ()
        self.options = NO_OPTIONS
        self.label = ""
        self.scope = local.modes.scope
        self.serial = next_serial()

    @classmethod
    def _stand_in(cls, node: Node, data: Any) -> Self:
        """A node that holds `data` and hands its gradient on to `node`."""
        twin = cls._leaf(data)
        if node.requires_grad and local.modes.tracking:
            twin._link(identity, (node,), (True,), (data, data), NO_OPTIONS)
        return twin

    def _link(
        self,
        op: Op,
        inputs: tuple[Any, ...],
        needed: tuple[bool, ...],
        seen: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.needed = needed
        self.seen = seen
        self.options = options

    def _store(self, gradient: Any) -> None:
        """Take the result of a sweep as `.grad`: added to it in a leaf, in its place elsewhere."""
        raise NotImplementedError

    def _read(self, how: str) -> Any:
        """The raw data, for a use that the graph does not follow."""
        escape(how, self)
        return self._data

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is not None:
            raise TypeError(
                f"cannot copy or pickle the result of {self.op.name!r}, because its graph would "
                "be lost. Only leaves can be copied: use .detach() for the value alone."
            )
        data = self._read("copying or pickling")
        grad = self._grad
        if isinstance(grad, Node) and grad.op is not None:  # left by create_graph=True
            grad = type(grad)._leaf(grad._data)
        state = {"label": self.label, "_grad": grad, **getattr(self, "__dict__", {})}
        data = data.copy() if isinstance(data, np.ndarray) else data
        return type(self)._restore, (data, self.requires_grad), (None, state)

    @classmethod
    def _restore(cls, data: Any, requires_grad: bool) -> Self:
        return cls._leaf(data)


def raw(x: Any) -> Any:
    """The data of a node, or `x` itself. For the engine's readers, which must not write to it."""
    return x._data if isinstance(x, Node) else x


def require_graph(node: Any, action: str) -> None:
    """Raise, with the cure, unless `node` is tracked. `action` completes "cannot ..."."""
    if not isinstance(node, Node):
        raise TypeError(f"cannot {action} a {type(node).__name__}: it is not a Value or a Tensor")
    if node.scope is COMPILED and not node.requires_grad:
        raise RuntimeError(
            f"cannot {action} the result of a compiled function, which has no graph. Call "
            "backward() inside the step, or call the plain function to get the graph."
        )
    if node.op is None and node.seen is None:
        raise RuntimeError(f"cannot {action} a Value made under no_grad(), which has no graph")
    if not node.requires_grad:
        raise RuntimeError(
            f"cannot {action} a tensor that is not tracked. Make the inputs with "
            "Tensor(..., requires_grad=True), and compute outside no_grad() and compile()."
        )


def topological_order(root: Node) -> list[Node]:
    """`root` and every node that it was computed from, each after its inputs.

    >>> from autograd import Value
    >>> a, b = Value(2.0), Value(3.0)
    >>> [node.data for node in topological_order(a * b + a)]
    [2.0, 3.0, 6.0, 8.0]
    """
    return ancestors(root, since=0)


def ancestors(root: Node, since: int) -> list[Node]:
    """`topological_order`, without the nodes whose serial number is below `since`."""
    found, order = {root}, [root]
    for node in order:  # the list grows as it is read
        if node.seen is None and node.op is not None:
            raise RuntimeError(
                f"the graph behind {node.op.name!r} was freed by backward(retain_graph=False), "
                "which fit() also uses. Run the forward pass again to get a new one."
            )
        for x in node.inputs:
            if isinstance(x, Node) and x not in found and x.serial >= since:
                found.add(x)
                order.append(x)
    order.sort(key=attrgetter("serial"))  # a node is always made after its inputs
    return order
