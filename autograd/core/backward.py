"""The one backward sweep: the chain rule, applied in reverse topological order."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from numpy import ndarray

from autograd.core.checks import match_input, users_parts
from autograd.core.node import Node, ancestors, raw
from autograd.memory.deferred import FREED, defer, spare_gradients
from autograd.modes import Observer, local, sweeping
from autograd.ops.index import SparseGradient
from autograd.ops.operands import like_numpy, quiet

Gradients = dict[Node, Any]
HOOKS: dict[int, Callable[[Any], Any]] = {}  # by a node's serial: a function of its whole gradient


def backward(root: Node, gradient: Any, create_graph: bool, retain_graph: bool) -> None:
    """Sweep from `root`, then store each node's gradient as its `.grad`."""
    if create_graph and not retain_graph:
        raise ValueError("create_graph=True needs retain_graph=True: the new graph uses the old")
    # Nothing is stored until the sweep is over, so a rule that raises leaves every .grad alone.
    lazy = retain_graph and not create_graph and type(raw(root)) is ndarray
    found = sweep(root, gradient, create_graph=create_graph, retain_graph=retain_graph, lazy=lazy)
    with sweeping(create_graph):
        for node, total in found.items():
            node._store(total, create_graph)


@quiet
def sweep(
    root: Node,
    gradient: Any,
    *,
    sources: Collection[Node] | None = None,
    create_graph: bool = False,
    retain_graph: bool = True,
    keep: Collection[Node] | None = None,
    lazy: bool = False,
) -> Gradients:
    """The gradient of each node behind `root`, given that of `root`; None where none arrives.

    With `sources`, only the paths that start at those nodes are followed. With the set `keep`, the
    gradients of other inner nodes are freed on the way. With `lazy`, large ones are freed, and
    computed again if they are read. Rules run on raw floats and arrays, unless they must build a
    graph of their own or be seen by a recorder.
    """
    observer = local.modes.observer
    on_nodes = create_graph or (observer is not None and observer.records)
    order = ancestors(root, since=0) if sources is None else _between(sources, root)
    gradients: Gradients = dict.fromkeys(order)
    gradients[root] = gradient if on_nodes else raw(gradient)
    spare = spare_gradients(order) if lazy and not observer else ()

    with sweeping(create_graph):
        while order:
            node = order.pop()
            g = gradients[node]
            if g is None:
                continue
            if type(g) is SparseGradient or observer or HOOKS:
                g, gradients[node] = _completed(node, g, observer)
            if node.op is None:
                continue
            _chain_rule(node, g, gradients, sources is not None, on_nodes, observer)
            if not retain_graph:
                node.inputs, node.needed, node.saved = (), (), None
                del gradients[node]
            elif keep and node not in keep:
                del gradients[node]
            elif spare and node in spare:
                gradients[node] = FREED
    if spare:
        defer(gradients, raw(gradient), sweep)
    return gradients


def _chain_rule(
    node: Node, g: Any, totals: Gradients, pruned: bool, on_nodes: bool, observer: Observer | None
) -> None:
    """Add to the total of each tracked input of `node` its part of the gradient `g`.

    If `pruned`, inputs without a total are skipped. If `on_nodes`, the rules get nodes, not arrays.
    """
    op, inputs, needed, saved, options = node.op, node.inputs, node.needed, node.saved, node.options
    assert op is not None and saved is not None
    if pruned:
        needed = tuple([need and x in totals for need, x in zip(needed, inputs, strict=True)])
    arguments = (g,) + (_as_nodes(node, saved) if on_nodes else saved)  # g, out and the inputs
    parts = None
    if not op.builtin:
        parts = users_parts(op, g, arguments[1:], needed, options)
    elif op.vjp is not None:
        parts = op.vjp(g, arguments[1], arguments[2:], needed, **options)

    for i, x in enumerate(inputs):
        if not needed[i]:
            continue
        if parts is not None:
            part = parts[i]
        elif (rule := op.rules[i]) is None:
            continue
        else:
            try:
                part = rule(*arguments, **options) if options else rule(*arguments)
            except (ZeroDivisionError, OverflowError):  # Python's floats raise where NumPy's do not
                part = like_numpy(rule, arguments, options)
        kind, like = type(part), saved[i + 1]  # most parts already match their input
        if kind is not type(like) or not (
            kind is float
            or (kind is ndarray and part.shape == like.shape and part.dtype is like.dtype)
        ):
            if part is None:
                continue
            part = part if kind is SparseGradient else match_input(part, op, saved, i, on_nodes)
        if observer and kind is not SparseGradient:
            observer.backward(node, i, g, part)
        total = totals[x]
        totals[x] = part if total is None else total + part


def _completed(node: Node, g: Any, observer: Observer | None) -> Any:
    """A node's gradient, dense and after its hooks: once to pass on, and once for its `.grad`."""
    g = g.whole() if type(g) is SparseGradient else g
    g = HOOKS[node.serial](g) if node.serial in HOOKS else g
    kept = observer and observer.summed(node, g)
    return g, g if kept is None else kept


def _between(sources: Collection[Node], root: Node) -> list[Node]:
    """The nodes on a path from one of `sources` to `root`, in topological order."""
    reached, order = set(sources), []
    for node in ancestors(root, since=min((x.serial for x in sources), default=root.serial)):
        if node in reached or any(isinstance(x, Node) and x in reached for x in node.inputs):
            reached.add(node)
            order.append(node)
    return order


def _as_nodes(node: Node, saved: tuple[Any, ...]) -> tuple[Any, ...]:
    """The output and the inputs as nodes, each with the data that the op saw."""
    return tuple(
        data
        if not isinstance(x, Node)
        else (x if x._data is data and not x._is_stale() else x._with_data(x, data))
        for x, data in zip((node, *node.inputs), saved, strict=True)
    )
