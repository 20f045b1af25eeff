"""The model of a graph that all pictures read: nodes, their uses, and the data that ops saw."""

from __future__ import annotations

import copy
import gc
import itertools
import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from autograd.core.backward import HOOKS, sweep
from autograd.core.node import Node, raw, require_graph, topological_order
from autograd.core.tensor import Tensor
from autograd.modes import Scope, switch
from autograd.ops.operands import quiet
from autograd.support import trees
from autograd.viz.adapters import micrograd
from autograd.viz.adapters.nodes import by_source
from autograd.viz.composites import Expansion, box_name, is_composite
from autograd.viz.data import Data, is_finite, is_zero, one_like
from autograd.viz.derivatives import Use, joined, pull_back
from autograd.viz.names import Names, UserNames
from autograd.viz.text import norm, printable

Results = Node | Sequence[Node] | Mapping[Any, Node]
Operand = Node | float


class Graph:
    """`nodes` in topological order, with their `values`, `operands`, `uses` and `names`.

    An operand is a node or a number: bare arrays become untracked nodes, and unnamed untracked
    scalars become numbers. `depths` holds every scope, each after its parent. `roots` holds the
    results, each with the symbol that it gets if it has no name, and `root` is the last one made.
    """

    def __init__(self, results: Any, names: UserNames | None, action: str) -> None:
        self.roots: dict[Node, str] = {}
        named = list(_results(results, "" if isinstance(results, dict) else "out"))
        converted = micrograd.convert([x for _, x in named if micrograd.is_micrograd_node(x)])
        for symbol, given in named:
            result = converted.get(id(given), given)
            _require_result(result, action, symbol if given is not results else "")
            self.roots.setdefault(result, symbol)
        if not self.roots:
            raise ValueError(f"there is nothing to {action}: no result was given")
        order = topological_order(joined(list(self.roots), [None] * len(self.roots)))[:-1]
        self._by_source = by_source(order)
        self._expansion = Expansion([], (), {})
        self._finite: dict[Node, bool] = {}
        self._arrays: dict[int, Node] = {}
        self.operand_names: dict[Scope, dict[Node, str]] = {}
        self._find_scopes(order)
        self.has_modules = any(scope and scope.owner is not None for scope in self.depths)
        self.names = Names(list(filter(None, self.depths)), names, self._by_source)
        if isinstance(results, dict):
            self.names.given.update({id(x): symbol for x, symbol in self.roots.items()})
        self._index(order)

    def _find_scopes(self, order: list[Node]) -> None:
        self.depths: dict[Scope | None, int] = {None: 0}
        for scope in dict.fromkeys(map(attrgetter("scope"), order)):
            self._enter(scope)
        for scope in self.depths:
            if scope and (operands := scope.operands) and scope not in self.operand_names:
                named = [(self.node_for(x), name) for name, x in operands.items()][::-1]
                self.operand_names[scope] = {x: name for x, name in named if isinstance(x, Node)}

    def _index(self, order: list[Node]) -> None:
        self._order, self.root = order, order[-1]
        self.values: dict[Node, Data] = {}
        self.operands: dict[Node, Sequence[Operand]] = {}
        self.uses: dict[Node, list[Use]] = {root: [] for root in self.roots}
        self.changed: dict[Node, None] = {}  # the nodes that got new data between two uses
        self._read([node for node in order if node.op is not None])
        for root in self.roots:
            self.values.setdefault(root, raw(root))
        self.nodes = list(self.values)

    @cached_property
    def numbers(self) -> dict[Node, int]:
        """The position of each node in `nodes`."""
        return dict(zip(self.nodes, itertools.count()))

    def node_for(self, x: object) -> Any:
        """The node shown for a PyTorch tensor, a micrograd node or an opened composite, or `x`."""
        return self._expansion.shown(self._by_source.get(id(x), x))

    def opened(
        self, composites: Collection[Node], gradients: Mapping[Node, Data]
    ) -> tuple[Graph, Mapping[Node, Data]]:
        """This graph and its gradients, with the ops of each formula in place of `composites`."""
        if not composites:
            return self, gradients
        graph = copy.copy(self)
        for cached in ("masked", "numbers"):
            vars(graph).pop(cached, None)
        expansion = Expansion(self._order, set(composites), self._expansion.replacements)
        graph._expansion = expansion
        tables = expansion.operand_names | self.operand_names
        graph.operand_names = {
            scope: {expansion.shown(x): name for x, name in names.items()}
            for scope, names in tables.items()
        }
        graph.roots = {expansion.shown(x): symbol for x, symbol in self.roots.items()}
        for node in composites:
            expansion.shown(node).label = self.names.of(node) or expansion.shown(node).label
        graph._find_scopes(expansion.order)
        graph._index(expansion.order)
        return graph, expansion.with_inner_gradients(gradients)

    def opened_at_anomalies(
        self, composites: Iterable[Node], gradients: Mapping[Node, Data]
    ) -> tuple[Graph, Mapping[Node, Data], dict[Node, str]]:
        """`opened`, also where NaN or infinity first appears, and the `first_anomalies` then."""
        anomalies = self.first_anomalies(gradients)
        graph, gradients = self.opened({*composites, *filter(is_composite, anomalies)}, gradients)
        return graph, gradients, anomalies if graph is self else graph.first_anomalies(gradients)

    def composites(self, names: bool | Container[str] = True) -> list[Node]:
        """The composite ops that have one of these names. True is all of them, and False none."""
        found = filter(is_composite, self.operands if names else ())
        return [x for x in found if isinstance(names, bool) or box_name(x) in names]

    def _enter(self, scope: Scope | None) -> None:
        new = []
        while scope is not None and scope not in self.depths:
            new.append(scope)
            scope = scope.parent
        for scope in reversed(new):
            self.depths[scope] = self.depths[scope.parent] + 1

    def _read(self, ops: list[Node]) -> None:
        values, uses, replaced = self.values, self.uses, self._expansion.replacements
        for node in ops:
            operands, seen = node.inputs, node.saved  # a leaf may have been given new data since
            seen = seen or tuple(topological_order(node))  # raises if the graph has been freed
            if replaced:
                operands = tuple(map(self._expansion.shown, operands))
            if False in node.needed:
                operands = tuple([
                    x if needed or type(x) is float else self._constant(x, data, node.scope)
                    for x, needed, data in zip(operands, node.needed, seen[1:], strict=False)
                ])  # fmt: skip
            for position, x in enumerate(operands):
                if isinstance(x, Node):
                    first = values.setdefault(x, data := seen[position + 1])
                    if first is not data and not np.array_equal(first, data, equal_nan=True):
                        self.changed[x] = None
                    if x in uses:
                        uses[x].append((node, position))
                    else:
                        uses[x] = [(node, position)]
            self.operands[node], values[node] = operands, seen[0]

    def _constant(self, x: Any, data: Data, scope: Scope | None) -> Any:
        if type(x) is float or type(x) is int:
            return x
        if not isinstance(x, Node):
            if id(x) not in self._arrays:
                with switch("scope", scope):
                    self._arrays[id(x)] = Tensor._leaf(np.asarray(x))
            x = self._arrays[id(x)]
        return x if np.ndim(data) or x.op or self.names.of(x) else np.asarray(data).item()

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

    def stored_gradients(self) -> dict[Node, Data]:
        """Each `.grad`, provided that a backward pass has come through a result."""
        if all(root._grad is None for root in self.roots):
            return {}
        return {
            x: g if type(g) is float else raw(g) for x in self.nodes if (g := x._grad) is not None
        }

    def fresh_gradients(self, action: str) -> dict[Node, Data]:
        """What `backward()` would find, leaving every `.grad` alone."""
        if len(self.roots) > 1:
            raise TypeError(
                f"cannot {action} several results: a gradient starts from one number. Pick one, "
                "or add them up."
            )
        value = self.values[self.root]
        if np.size(value) != 1:
            raise ValueError(
                f"cannot {action} a result of shape {np.shape(value)}: a gradient starts from one "
                "number. Reduce it with .sum() or .mean(), or pick an entry."
            )
        with switch("observer", None):
            gradients = sweep(self.root, one_like(value))
        return {x: g for x, g in gradients.items() if g is not None}

    def cleared_gradients(self, gradients: Mapping[Node, Data]) -> dict[Node, Data]:
        """This graph's gradients for leaves whose `.grad` is None or 0, as after zero_grad()."""
        leaves = [x for x in self.nodes if x.op is None and x.requires_grad and x not in self.roots]
        leaves = [x for x in leaves if x not in gradients or is_zero(gradients[x])]
        if self._by_source or not leaves:  # another engine's zero may be the fault to be seen
            return {}
        totals = pull_back(gradients, [self.uses[x] for x in leaves])
        found = zip(leaves, totals, strict=True)
        return {x: g for x, g in found if g is not None and not (x in gradients and is_zero(g))}

    @quiet
    def mismatched(self, gradients: Mapping[Node, Data], nodes: Iterable[Node]) -> dict[Node, Data]:
        """The nodes whose gradient differs from the sum of their uses' vjps, each with that sum."""
        nodes = [x for x in nodes if x in gradients and x not in self.roots]
        nodes = [x for x in nodes if x.serial not in HOOKS]  # a hook may change it on purpose
        found = {}
        for x, total in zip(
            nodes, pull_back(gradients, [self.uses[x] for x in nodes]), strict=True
        ):
            if total is not None and np.shape(total) == np.shape(gradients[x]):
                stored = np.asarray(gradients[x])
                if norm(stored - total) > np.finfo(stored.dtype).eps ** 0.4 * norm(total):
                    found[x] = total
        return found

    @cached_property
    def masked(self) -> set[Node]:
        """The nodes whose only flaw is a −∞ that was put in on purpose, as by a causal mask."""
        found = set[Node]()
        for node, data in self.values.items():
            if not self._has_finite_value(node) and np.asarray(data).real.max() < math.inf:
                operands = self.operands.get(node, ())
                if not node.requires_grad or any(
                    x in found if isinstance(x, Node) else x == -math.inf for x in operands
                ):
                    found.add(node)
        return found if found.isdisjoint(self.roots) else set()  # a mask is gone by the end

    def _has_finite_value(self, node: Node) -> bool:
        if node not in self._finite:
            self._finite[node] = is_finite(self.values[node])
        return self._finite[node]

    def is_finite_node(self, node: Node, gradients: Mapping[Node, Data]) -> bool:
        """Whether a node's value and gradient are free of NaN, and of any infinity but a mask's."""
        value_is_finite = self._has_finite_value(node) or node in self.masked
        return value_is_finite and is_finite(gradients.get(node, 0.0))

    def first_anomalies(self, gradients: Mapping[Node, Data]) -> dict[Node, str]:
        """The nodes where infinity and NaN first appear, on the way forward and on the way back."""
        if _are_finite_numbers([*self.values.values(), *gradients.values()]):
            return {}
        backward = {x: gradients[x] for x in reversed(self.nodes) if x in gradients}
        found: dict[str, Node] = {}
        for ending, arrays in (("", self.values), (" gradient", backward)):
            for node, data in arrays.items():
                finite = is_finite(data) if ending else self._has_finite_value(node)
                if not finite and (ending or node not in self.masked):
                    kind = "NaN" if np.isnan(data).any() else "infinite" if ending else "infinity"
                    found.setdefault(f"first {kind}{ending}", node)
            if "first NaN" in found:  # NaN in the gradients is then only a consequence
                break
        anomalies: dict[Node, str] = {}
        for text, node in found.items():
            if node.op is None and (origin := getattr(node, "_origin", None)):
                text += f", from {origin.op}"
            anomalies[node] = f"{anomalies[node]}, {text}" if node in anomalies else text
        return anomalies

    def checked_marks(self, marked: Mapping[Node, str] | None) -> Mapping[Node, str]:
        """The user's texts for nodes, provided that those are in this graph."""
        marked = {} if marked is None else marked
        if isinstance(marked, Mapping):
            marked = {self.node_for(x): words for x, words in marked.items()}
        if not isinstance(marked, Mapping) or not all(isinstance(x, Node) for x in marked):
            raise TypeError("marked must map nodes to texts, as in marked={z: 'look here'}")
        for node, words in marked.items():
            if node not in self.values:
                raise ValueError(
                    f"the node marked {words!r} is not part of the graph that is drawn"
                )
        return marked


def _results(tree: Any, symbol: str) -> Iterator[tuple[str, Any]]:
    if not trees.is_container(tree):
        yield printable(symbol), tree
        return
    for key, branch in trees.branches(tree):
        if branch is not None:
            yield from _results(branch, f"{symbol}[{key}]" if symbol else str(key))


def _require_result(result: Any, action: str, which: str) -> None:
    try:
        if isinstance(result, float):
            raise TypeError(
                f"cannot {action} a float, which has no graph. Start from a Value; a .grad is "
                "one after backward(create_graph=True)."
            )
        if not isinstance(result, Node) and hasattr(result, "grad_fn"):
            raise TypeError(
                f"cannot {action} a PyTorch tensor, whose graph does not keep the values. Record "
                "the code that makes it: autograd.capture(lambda: loss_fn(model(x), y))."
            )
        require_graph(result, action)
    except (TypeError, RuntimeError) as error:
        if which:
            error.add_note(f"This is about the result {which!r}.")
        raise


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector, which would traverse a large graph again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _are_finite_numbers(data: list[Any]) -> bool:
    """Whether all are finite floats: a fast path for large graphs of Values."""
    return set(map(type, data)) == {float} and math.isfinite(sum(data))
