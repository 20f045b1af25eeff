"""The graph behind a node, indexed for its readers, with the data that its ops saw."""

from __future__ import annotations

import gc
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.core.backward import sweep
from autograd.core.node import NO_OPTIONS, Node, raw, require_graph, topological_order
from autograd.core.tensor import Tensor
from autograd.modes import Scope, switch
from autograd.ops.op import Op
from autograd.viz.names import Names

Use = tuple[Node, int]  # a node and the position of one of its inputs


class Graph:
    """`nodes` in topological order, with their `values`, `operands`, `uses` and `names`.

    An operand is a node or a number: bare arrays become untracked nodes, and unnamed untracked
    scalars become numbers. `depths` holds every scope, each after its parent.
    """

    def __init__(self, root: Any, names: Mapping[Any, Any] | None, action: str) -> None:
        if isinstance(root, float):
            raise TypeError(
                f"cannot {action} a float, which has no graph. Start from a Value; a .grad is "
                "one after backward(create_graph=True)."
            )
        require_graph(root, action)
        order = topological_order(root)
        self.root: Node = root
        self.depths: dict[Scope | None, int] = {None: 0}
        for node in order:
            if node.scope not in self.depths:
                self._enter(node.scope)
        self.names = Names(filter(None, self.depths), names)
        self.values: dict[Node, Any] = {}
        self.operands: dict[Node, list[Any]] = {}
        self.uses: dict[Node, list[Use]] = {root: []}
        self.changed: dict[Node, None] = {}  # the nodes that got new data between two uses
        self._arrays: dict[int, Node] = {}
        for node in order:
            if node.op is not None:
                self._read(node)
        self.values.setdefault(root, raw(root))
        self.nodes = list(self.values)

    def _enter(self, scope: Scope | None) -> None:
        new = []
        while scope is not None and scope not in self.depths:
            new.append(scope)
            scope = scope.parent
        for scope in reversed(new):
            self.depths[scope] = self.depths[scope.parent] + 1

    def _read(self, node: Node) -> None:
        assert node.seen is not None
        operands = self.operands[node] = []
        for position, x in enumerate(node.inputs):
            data = node.seen[position + 1]  # a leaf may have been given new data since
            if not node.needed[position]:
                x = self._constant(x, data, node.scope)
            if isinstance(x, Node):
                first = self.values.setdefault(x, data)
                if first is not data and not np.array_equal(first, data, equal_nan=True):
                    self.changed[x] = None
                self.uses.setdefault(x, []).append((node, position))
            operands.append(x)
        self.values[node] = node.seen[0]

    def _constant(self, x: Any, data: Any, scope: Scope | None) -> Any:
        if type(x) is float or type(x) is int:
            return x
        if not isinstance(x, Node):
            if id(x) not in self._arrays:
                with switch("scope", scope):
                    self._arrays[id(x)] = Tensor._leaf(np.asarray(x))
            x = self._arrays[id(x)]
        return x if np.ndim(data) or self.names.of(x) else np.asarray(data).item()

    def common_scope(self, scopes: Sequence[Scope | None]) -> Scope | None:
        """The innermost scope around all of `scopes`."""
        common = scopes[0]
        for other in dict.fromkeys(scopes):
            while common is not other:
                if common is None or other is None:
                    return None
                if self.depths[common] >= self.depths[other]:
                    common = common.parent
                else:
                    other = other.parent
        return common

    def stored_gradients(self) -> dict[Node, Any]:
        """Each `.grad`, provided that a backward pass has come through the root."""
        if self.root._grad is None:
            return {}
        return {x: raw(x._grad) for x in self.nodes if x._grad is not None}

    def fresh_gradients(self, action: str) -> dict[Node, Any]:
        """What `backward()` would find, leaving every `.grad` alone."""
        value = self.values[self.root]
        if np.size(value) != 1:
            raise ValueError(
                f"cannot {action} a result of shape {np.shape(value)}: a gradient starts from one "
                "number. Reduce it with .sum() or .mean(), or pick an entry."
            )
        with switch("observer", None):
            gradients = sweep(self.root, one_like(value))
        return {x: g for x, g in gradients.items() if g is not None}

    def first_troubles(self, gradients: Mapping[Node, Any]) -> dict[Node, str]:
        """The nodes where infinity and NaN first appear, on the way forward and on the way back."""
        backward = {x: gradients[x] for x in reversed(self.nodes) if x in gradients}
        found: dict[str, Node] = {}
        for ending, arrays in (("", self.values), (" gradient", backward)):
            for node, data in arrays.items():
                if not is_finite(data):
                    kind = "NaN" if np.isnan(data).any() else "infinite" if ending else "infinity"
                    found.setdefault(f"first {kind}{ending}", node)
            if "first NaN" in found:  # the gradients only suffer from it
                break
        troubles: dict[Node, str] = {}
        for text, node in found.items():
            troubles[node] = f"{troubles[node]}, {text}" if node in troubles else text
        return troubles


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Pause the cycle collector, which would walk a large graph again for every few lists made."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def is_finite(data: Any) -> bool:
    """Whether a number or an array is free of NaN and infinity."""
    return math.isfinite(data) if type(data) is float else bool(np.isfinite(data).all())


def is_scalar(data: Any) -> bool:
    """Whether `data` is one number."""
    return type(data) is float or np.size(data) == 1


def one_like(data: Any) -> Any:
    """The gradient that a result has with respect to itself."""
    return 1.0 if type(data) is float else np.ones_like(data)


def pull(upstream: Mapping[Node, Any], bundles: Sequence[Sequence[Use]]) -> list[Any]:
    """One step of the chain rule: what each bundle of uses of a node hands back to it, or None.

    `upstream` holds the gradients of the users. The engine's own sweep does the work, on a copy
    of the users that is cut off from the rest of the graph.
    """
    ends = [Node._leaf(None) for _ in bundles]
    inputs: dict[Node, list[Any]] = {}
    for end, bundle in zip(ends, bundles, strict=True):
        for user, position in bundle:
            if user.needed[position] and upstream.get(user) is not None:
                if user not in inputs:
                    inputs[user] = [None] * len(user.inputs)
                inputs[user][position] = end
    copies, seen = [], []
    for user, ins in inputs.items():
        assert user.op is not None and user.seen is not None
        copy = Node._leaf(None)
        copy._link(
            user.op, tuple(ins), tuple([x is not None for x in ins]), user.seen, user.options
        )
        copies.append(copy)
        seen.append(user.seen[0])
    top = Node._leaf(None)
    start = Op("start", float, vjp=lambda *_: [upstream[user] for user in inputs])
    top._link(start, tuple(copies), (True,) * len(copies), (1.0, *seen), NO_OPTIONS)
    with switch("observer", None):
        gradients = sweep(top, 1.0)
    return [gradients.get(end) for end in ends]
