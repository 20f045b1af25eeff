"""The one backward sweep: the chain rule, applied in reverse topological order."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from autograd.core.node import Node, ancestors, raw, require_graph
from autograd.modes import local, switch
from autograd.ops.index import Patch, patched
from autograd.ops.op import Op, dtype_of, hint, like_numpy, locked, shape_of, without_domain_errors
from autograd.ops.shape import astype, sum_to


def backward(root: Node, gradient: Any, create_graph: bool, retain_graph: bool) -> None:
    """Sweep from `root`, then store each node's gradient as its `.grad`."""
    require_graph(root, "call backward() on")
    if create_graph and not retain_graph:
        raise ValueError("create_graph=True needs retain_graph=True: the new graph uses the old")
    # Nothing is stored until the sweep is over, so a rule that raises leaves every .grad alone.
    gradients = sweep(root, gradient, create_graph=create_graph, retain_graph=retain_graph)
    with switch("tracking", create_graph):
        for node, total in gradients.items():
            node._store(total)


@np.errstate(all="ignore")
def sweep(
    root: Node,
    gradient: Any,
    *,
    sources: Collection[Node] | None = None,
    create_graph: bool = False,
    retain_graph: bool = True,
) -> dict[Node, Any]:
    """The gradient of each node behind `root`, given that of `root`; None where none arrives.

    With `sources`, only the paths that start at those nodes are followed. Rules run on raw floats
    and arrays, unless they must build a graph of their own or be seen by a recorder.
    """
    modes = local.modes
    observer = modes.observer
    on_nodes = create_graph or (observer is not None and observer.records)
    order = ancestors(root, since=0) if sources is None else _descendants(root, sources)
    gradients: dict[Node, Any] = dict.fromkeys(order)
    gradients[root] = gradient if on_nodes else raw(gradient)
    patches: dict[Node, list[Patch]] = {}

    with (
        switch("tracking", create_graph),
        switch("sweeping", True),
        switch("differentiating", create_graph or modes.differentiating),
    ):
        while order:
            node = order.pop()
            g = gradients[node]
            if patches and node in patches:
                whole = patched(patches.pop(node))
                g = gradients[node] = whole if g is None else g + whole
            if observer is not None and g is not None:
                observer.summed(node, g)
            op, inputs, needed, seen = node.op, node.inputs, node.needed, node.seen
            if op is None or seen is None or g is None:
                continue
            if sources is not None:
                needed = tuple([n and x in gradients for n, x in zip(needed, inputs, strict=True)])
            arguments = _as_nodes(node, seen) if on_nodes else seen
            options, parts = node.options, None
            if not op.builtin:
                parts = _users_parts(op, g, arguments, needed, options)
            elif op.vjp is not None:
                parts = op.vjp(g, arguments[0], arguments[1:], needed, **options)

            for i, x in enumerate(inputs):
                if not needed[i]:
                    continue
                if parts is None:
                    if (rule := op.rules[i]) is None:
                        continue
                    try:
                        part = rule(g, *arguments, **options) if options else rule(g, *arguments)
                    except (ZeroDivisionError, OverflowError):
                        part = like_numpy(rule, (g, *arguments), options)
                elif (part := parts[i]) is None:
                    continue
                kind, like = type(part), seen[i + 1]
                if kind is Patch:
                    patches.setdefault(x, []).append(part)
                    continue
                fits = kind is type(like) and (
                    kind is float
                    or (
                        kind is np.ndarray and part.shape == like.shape and part.dtype is like.dtype
                    )
                )
                if not fits:
                    part = _fitted(part, op, seen, i, on_nodes)
                if observer is not None:
                    observer.backward(node, i, g, part)
                total = gradients[x]
                gradients[x] = part if total is None else total + part

            if not retain_graph:
                node.inputs, node.needed, node.seen = (), (), None
                del gradients[node]
    return gradients


def _descendants(root: Node, sources: Collection[Node]) -> list[Node]:
    """The nodes on a path from one of `sources` to `root`, in topological order."""
    reached, order = set(sources), []
    for node in ancestors(root, since=min((x.serial for x in sources), default=root.serial)):
        if node in reached or any(isinstance(x, Node) and x in reached for x in node.inputs):
            reached.add(node)
            order.append(node)
    return order


def _as_nodes(node: Node, seen: Sequence[Any]) -> tuple[Any, ...]:
    """The output and the inputs as nodes, with stand-ins for those that have new data."""
    return tuple(
        x._stand_in(x, data) if isinstance(x, Node) and x._data is not data else x
        for x, data in zip((node, *node.inputs), seen, strict=True)
    )


def _users_parts(
    op: Op, g: Any, arguments: Sequence[Any], needed: Sequence[bool], options: Mapping[str, Any]
) -> Sequence[Any]:
    """The gradients of all inputs, from rules that are not the library's, held to the contract."""
    arguments = [*map(locked, (g, *arguments))]

    def all_at_once(g: Any, out: Any, *inputs: Any) -> Any:
        assert op.vjp is not None
        return op.vjp(g, out, inputs, needed, **options)

    try:
        if op.vjp is not None:
            parts = like_numpy(all_at_once, arguments, {})
        else:
            parts = [
                without_domain_errors(rule, *arguments, **options) if rule and need else None
                for rule, need in zip(op.rules, needed, strict=True)
            ]
    except Exception as error:
        error.add_note(f"This was in a gradient rule of op {op.name!r}.{hint(error)}")
        raise
    if not isinstance(parts, tuple | list) or len(parts) != len(needed):
        raise TypeError(
            f"the vjp of op {op.name!r} must return a list or tuple with a gradient or None "
            f"for each of its {len(needed)} input(s)"
        )
    for i, part in enumerate(parts):
        if isinstance(part, tuple) or (part is None and op.rules and op.rules[i] and needed[i]):
            raise TypeError(
                f"the rule of op {op.name!r} for input {i} must return that input's gradient, "
                f"not {'None' if part is None else 'a tuple'}"
            )
    return parts


def _fitted(part: Any, op: Op, seen: Sequence[Any], position: int, on_nodes: bool) -> Any:
    """What a rule returned, in the shape and dtype of its input."""
    like = seen[position + 1]
    part = part if on_nodes else raw(part)
    shape, have = shape_of(like), shape_of(part)
    if have != shape:
        if not _is_joint_shape(have, seen[1:]):
            raise ValueError(
                f"the rule of op {op.name!r} for input {position} returned shape {have}, "
                f"but that input has shape {shape}"
            )
        part = sum_to(part, shape)
    dtype = dtype_of(part)
    if dtype.kind not in "fiub":
        raise TypeError(f"the rule of op {op.name!r} for input {position} returned {dtype} data")
    if type(like) is float:
        return part if isinstance(part, Node) else float(part)
    return astype(np.asarray(part) if isinstance(part, np.generic) else part, like.dtype)


def _is_joint_shape(shape: tuple[int, ...], inputs: Sequence[Any]) -> bool:
    """Whether the inputs broadcast to `shape`: only then can a larger gradient be meant."""
    shapes = [shape_of(x) for x in inputs]
    try:
        return shape == np.broadcast_shapes(*shapes)
    except ValueError:
        return False
