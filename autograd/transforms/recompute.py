"""A formula of many ops as one node, whose inner values are computed again when they are needed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd.core.backward import HOOKS, sweep
from autograd.core.node import Node, ancestors, next_serial
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.memory.saved import keeping_saved_arrays
from autograd.modes import Scope, local, no_grad, switch
from autograd.ops.elementwise import identity
from autograd.ops.operands import NO_OPTIONS
from autograd.support import trees

__all__ = ["checkpoint"]

P = ParamSpec("P")
R = TypeVar("R")
Formula = Callable[[Sequence[Tensor]], Tensor]


class Composite(Op):
    """An op that stands for a `formula` of other ops, and has no gradient rule of its own.

    Running the formula again must give the same values, with no side effects. So for a user's
    function it is a record of the ops. `operands` has a name for each input.
    """

    builtin = True
    pure = True

    def __init__(self, name: str, formula: Formula, operands: Sequence[str]) -> None:
        self.name, self.formula, self.operands = name, formula, tuple(operands)
        self.rules = ()

    def forward(self, *arrays: NDArray[Any]) -> NDArray[Any]:
        """The value of the formula."""
        with no_grad():
            result: NDArray[Any] = self.formula([Tensor._leaf(x) for x in arrays])._data
        return result

    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """Build the formula's graph again, and sweep it. That serves every order of derivative."""
        create_graph = local.modes.tracking
        with switch("tracking", True):
            operands = [_operand(x, need) for x, need in zip(inputs, needed, strict=True)]
            root = self.formula(operands)
        sources = [x for x, need in zip(operands, needed, strict=True) if need]
        found = sweep(root, g, sources=sources, create_graph=create_graph, keep={*sources})
        return [found.get(x) for x in operands]

    def applied(self, inputs: Sequence[Tensor], data: Sequence[Any]) -> Tensor:
        """The result of this op on `inputs`, which hold `data`."""
        kind, out = max(inputs, key=lambda x: x._rank)._result_type, self.forward(*data)
        is_tracked = local.modes.tracking and any(x._tracked for x in inputs)
        return self.node(kind, out, inputs, data) if is_tracked else kind._leaf(out)

    def node(
        self, kind: type[Tensor], out: Any, inputs: Sequence[Tensor], data: Sequence[Any]
    ) -> Tensor:
        """The tracked result `out` of this op on `inputs`, which held `data`."""
        needed = tuple([x._tracked for x in inputs])
        return object.__new__(kind)._start(out, self, tuple(inputs), needed, (out, *data))


def _operand(x: Any, is_needed: bool) -> Tensor:
    """A node of its own for an input, so that the sweep can tell two equal inputs apart."""
    if isinstance(x, Tensor):
        operand: Tensor = Tensor._apply(identity, (x,), NO_OPTIONS)
    else:
        operand = Tensor._leaf(x)
    operand._tracked |= is_needed
    return operand


class _Input(NamedTuple):
    """Among the inputs of a step: the value with this number on the tape."""

    number: int


class _Step(NamedTuple):
    op: Op
    inputs: tuple[Any, ...]
    options: Mapping[str, Any]
    label: str
    scope: Scope | None
    kept: Any  # the output of a user's op, which might give another one on a second call


class Tape:
    """The ops of a graph, without its values. Calling it builds the graph again.

    Its values are numbered: first the `inputs`, which are the Tensors from before the graph and
    its tracked leaves, with the `data` that they had; and then the result of each step.
    """

    def __init__(self, graph: Sequence[Node], since: int) -> None:
        inner = set(graph)
        outside: dict[tuple[Node, int], tuple[Tensor, Any]] = {}
        for node in graph:
            for x, need, data in _edges(node):
                if isinstance(x, Tensor) and x not in inner and (need or x.serial < since):
                    outside[x, id(data)] = x, data
        numbers: dict[object, _Input] = {key: _Input(i) for i, key in enumerate([*outside, *graph])}
        self.inputs = [x for x, _ in outside.values()]
        self.data = [data for _, data in outside.values()]
        self.steps = []
        for node in graph:
            assert node.op is not None and node.saved is not None
            inputs = tuple(
                numbers.get(x if x in inner else (x, id(data)), data)
                if isinstance(x, Node)
                else data
                for x, _, data in _edges(node)
            )
            kept = None if node.op.pure else node.saved[0]
            self.steps.append(_Step(node.op, inputs, node.options, node.label, node.scope, kept))

    def __call__(self, operands: Sequence[Tensor]) -> Tensor:
        values = list(operands)
        with switch("sweeping", True):  # whatever the ops warn of, they have warned of before
            for step in self.steps:
                inputs = tuple(values[x.number] if type(x) is _Input else x for x in step.inputs)
                values.append(node := _applied(step, inputs))
                node.label, node.scope = step.label, step.scope
        return values[-1]


def _edges(node: Node) -> zip[tuple[Any, bool, Any]]:
    assert node.saved is not None
    return zip(node.inputs, node.needed, node.saved[1:], strict=True)


def _applied(step: _Step, inputs: tuple[Any, ...]) -> Tensor:
    if step.kept is not None:
        needed = tuple(isinstance(x, Tensor) and x._tracked for x in inputs)
        saved = step.kept, *(x._data if isinstance(x, Tensor) else x for x in inputs)
        return object.__new__(Tensor)._start(
            step.kept, step.op, inputs, needed, saved, step.options
        )
    if isinstance(step.op, Composite):
        inputs = tuple(x if isinstance(x, Tensor) else Tensor._leaf(x) for x in inputs)
        if local.modes.observer is not None:
            return step.op.formula(inputs)
    result: Tensor = Tensor._apply(step.op, inputs, step.options)
    return result


def _inner_nodes(result: Tensor, since: int) -> list[Node]:
    """The results of ops, from the serial number `since` on, that lead to `result`."""
    result._refresh()
    if not result._tracked or result.serial < since:
        return []
    return [node for node in ancestors(result, since) if node.op is not None]


def _collapsed(name: str, graph: list[Node], since: int) -> Tensor:
    """One node in place of a `graph` from `_inner_nodes`; or its last, if it has to be kept."""
    result = graph[-1]
    assert isinstance(result, Tensor)
    inner, view = set(graph), result._view
    if (
        (view is not None and view.base not in inner)  # a write to it has to reach its base
        or any(node.serial in HOOKS for node in graph)
        or not all(_is_plain(x, need, data, inner) for n in graph for x, need, data in _edges(n))
        or type(result._data) is not np.ndarray
    ):
        return result
    tape = Tape(graph, since)
    inputs, data = tape.inputs, tape.data
    tape.inputs, tape.data = [], []  # the node holds them, until its graph is freed
    op = Composite(name, tape, [x.label for x in inputs])
    vars(op)["pure"] = all(step.op.pure for step in tape.steps)
    assert result.saved is not None
    node = op.node(type(result), result.saved[0], inputs, data)
    node.label, node._layout = result.label, result._layout
    return node


def _is_plain(x: object, need: bool, data: object, inner: set[Node]) -> bool:
    """Whether an input is a constant, or a Tensor that is what it was when the op took it."""
    if not isinstance(x, Node):
        return True
    if not isinstance(x, Tensor) or x._tracked != need:
        return False
    return x not in inner or (x.saved is not None and x.saved[0] is data)


def checkpoint(f: Callable[P, R]) -> Callable[P, R]:
    """`f`, whose graph keeps only its inputs and results: `backward()` computes the rest again.

    That trades a second forward pass for memory. It is the ops that run again, not the Python
    code, so `f` may use a module's parameters, draw random numbers or update running statistics.
    What needs no gradient, such as a dropout mask, is kept. `compile` plans memory by itself.

    Args:
        f: a function or a module that returns a Tensor, or a tuple, list or dict of them.

    >>> from autograd import Tensor, topological_order
    >>> x = Tensor([0.0, 1.0], requires_grad=True)
    >>> y = checkpoint(lambda x: (x * x).sin().exp())(x)
    >>> len(topological_order(y))
    2
    >>> y.sum().backward()
    >>> x.grad.numpy().round(3)
    array([0.   , 2.507])

    The results of your own `Op`s are kept too. If `f` registers a hook on an inner result, or
    computes with Values, its graph is kept whole. Inside `vmap`, it is simply `f`.
    """
    if not callable(f):
        raise TypeError(f"checkpoint takes a function, got a {type(f).__name__}: checkpoint(f)(x)")
    name = getattr(f, "__name__", type(f).__name__).replace("<lambda>", "checkpoint")

    @functools.wraps(f, updated=())
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        since = next_serial()
        with keeping_saved_arrays():
            result = f(*args, **kwargs)
        if local.modes.observer is not None or not local.modes.tracking:
            return result
        given = {id(x) for x in trees.leaves((args, kwargs))}  # `f` may have written to them
        parts, nodes = trees.leaves(result), {}
        for y in parts:
            if isinstance(y, Tensor) and id(y) not in given and id(y) not in nodes:
                graph = _inner_nodes(y, since)
                if len(graph) > 1:
                    nodes[id(y)] = _collapsed(name, graph, since)
        return trees.rebuilt(result, (nodes.get(id(y), y) for y in parts)) if nodes else result

    return call
