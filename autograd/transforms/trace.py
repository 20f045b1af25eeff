"""One call of a function, with the graph that its derivatives come from.

Each call gives the function new nodes of its own, and sweeps only the paths that start at them.
So nested calls cannot confuse their variables, and no `.grad` is touched.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors
from autograd.core.tensor import Tensor, as_tensor
from autograd.core.value import Value, as_value
from autograd.memory.saved import Releaser
from autograd.modes import is_mapping, local, no_grad, switch
from autograd.ops.complex_numbers import real_part
from autograd.ops.elementwise import identity
from autograd.ops.operands import NO_OPTIONS, is_complex, shape_of
from autograd.ops.shape import astype, concatenate, operand
from autograd.support import trees
from autograd.support.site import GraphWarning, warn
from autograd.transforms.batch import is_mapped

# To a transform, a dataclass is a container.
leaves = partial(trees.leaves, records=True)
rebuilt = partial(trees.rebuilt, records=True)
matching_leaves = partial(trees.matching_leaves, records=True)

Function = Callable[..., Any]
# What transforms take and give. A dataclass of these is one too, which a union cannot say.
Tree: TypeAlias = (
    "Tensor | Value | NDArray[np.floating[Any]] | float | Sequence[Tree] | Mapping[str, Tree]"
)
Argnums = int | Sequence[int]


_BYPASSED = (
    "the function reaches {} by another name, and not through its argument, so the derivative "
    "comes out as 0. Compute with the argument: for a module, use nn.functional_call(module, "
    "parameters, args). Or call backward() and read .grad."
)


def _described(nodes: Sequence[Any]) -> str:
    """A few tracked nodes, in words."""
    words = [
        (repr(x.label) if x.label else f"a tracked {type(x).__name__}")
        + (
            f" of shape {x.shape}"
            if x.shape or is_mapped(x)
            else f" ({float(np.asarray(x._data)):g})"
        )
        for x in nodes[:3]
    ]
    return ", ".join(words) + (f" and {len(nodes) - 3} more" if nodes[3:] else "")


def captured_nodes(graph: Iterable[Node], since: int) -> list[Node]:
    """The tracked inputs of these nodes that were made before the serial number `since`."""
    inputs = (pair for node in graph for pair in zip(node.inputs, node.needed, strict=True))
    return list({x: None for x, need in inputs if need and x.serial < since})


class Trace:
    """One call of `function(point)`, with the graph from the point to the result.

    `context` has the other arguments. With `has_aux`, the function returns its result in a pair.
    `sources` are the nodes for the leaves of the point, and `root` joins those of the result.
    The call has an outer graph if its result depends on tracked nodes of the caller's: then its
    derivatives must be differentiable too. None for `has_outer_graph` has that found out.
    """

    def __init__(
        self,
        function: Function,
        point: Any,
        context: Any = None,
        has_outer_graph: bool | None = None,
        has_aux: bool = False,
    ) -> None:
        self.point = point
        self.as_nodes = returns_nodes([*leaves(point), context])
        self._as_tensors = False  # a float's gradient is then a 0-d Tensor, not a Value
        self._fresh: set[Node] = set()  # the tracked leaves made here of plain arguments
        # With plain results nobody gets the graph, so it need keep only what the rules read.
        on_node = local.modes.on_node or (None if self.as_nodes else Releaser())
        with switch("tracking", True), switch("differentiating", True), switch("on_node", on_node):
            self.sources: list[Any] = [identity(self._tracked(x)) for x in leaves(point)]
            # The function gets nodes of its own, and so may assign to their entries.
            self.result = function(rebuilt(point, map(identity, self.sources)))
            if has_aux:
                self.result, self._aux = _pair(self.result)
            self.outputs = [identity(_as_node(y)) for y in leaves(self.result)]
            if not self.outputs:
                raise TypeError(f"cannot differentiate a function that returns {self.result!r}")
            self.root = raveled(self.outputs)
        self._since = min((x.serial for x in (*self.sources, *self._fresh)), default=0)
        self._has_outer_graph = (
            self._find_outer_graph() if has_outer_graph is None else has_outer_graph
        )

    @cached_property
    def graph(self) -> list[Any]:
        """The nodes that the call has made on the way to the root."""
        return ancestors(self.root, self._since)

    def _tracked(self, x: Any) -> Node:
        if isinstance(x, Node) and x.requires_grad:
            return x
        is_number = isinstance(x, float | int | np.integer)
        leaf = Value(x) if is_number else Tensor(x, requires_grad=True)
        if isinstance(x, Tensor) and x._rank > Tensor._rank:
            leaf = x._result_type._leaf(leaf._data).requires_grad_()
        self._fresh.add(leaf)
        return leaf

    def _find_outer_graph(self) -> bool:
        """Whether the result depends on tracked nodes that the caller could differentiate by."""
        sources = set(self.sources)
        older = captured_nodes((node for node in self.graph if node not in sources), self._since)
        unused, reached = sources.difference(self.graph), set(older)
        if bypassed := [
            x.inputs[0] for x in self.sources if x in unused and x.inputs[0] in reached
        ]:
            warn(_BYPASSED.format(_described(bypassed)), GraphWarning)
        if older and local.modes.tracking and not self.as_nodes:  # plain results would cut them off
            self.as_nodes = True
            self._as_tensors = any(isinstance(x, Tensor) for x in older)
        return self._reaches_outer_graph(self.graph)

    def _reaches_outer_graph(self, graph: list[Node]) -> bool:
        return self.as_nodes and any(
            x.requires_grad and x not in self._fresh and (x.op is None or x.serial < self._since)
            for node in graph
            for x in (node, *node.inputs)
            if isinstance(x, Node)
        )

    def _exported(self, y: Any, has_outer_graph: bool) -> Any:
        if has_outer_graph and local.modes.tracking:
            return self.output(identity(y))
        with no_grad():
            return self.output(identity(y) if isinstance(y, Tensor) else y.detach())

    def output(self, node: Any) -> Any:
        """A value or a derivative, as the caller gets it."""
        return as_tensor(node) if self._as_tensors else to_output(node, self.as_nodes)

    def value(self) -> Any:
        """The function's result, as the caller gets it."""
        return rebuilt(
            self.result, (self._exported(y, self._has_outer_graph) for y in self.outputs)
        )

    def aux(self) -> Any:
        """The second half of what the function returned, as the caller gets it."""

        def given(y: Any) -> Any:
            is_node = isinstance(y, Node)
            return (
                self._exported(y, self._reaches_outer_graph(ancestors(y, self._since)))
                if is_node
                else y
            )

        parts = leaves(self._aux)  # a tree without nodes stays the object that it is
        has_nodes = any(isinstance(y, Node) for y in parts)
        return rebuilt(self._aux, map(given, parts)) if has_nodes else self._aux

    def transposed(self) -> "Trace":
        """The trace of `pull`. That is linear, so its own pullback is the Jacobian itself."""
        root = self.root
        zeros = 0.0 if isinstance(root, Value) else np.zeros(root.shape, _float(root))
        return Trace(
            lambda weights: self.pull(weights, True), zeros, has_outer_graph=self._has_outer_graph
        )

    def pull(self, weights: Any, as_nodes: bool) -> list[Any]:
        """The gradient of sum(weights * root) for each source, as a node."""
        tracked = self._has_outer_graph or (isinstance(weights, Node) and weights.requires_grad)
        create_graph = as_nodes and tracked and local.modes.tracking
        if isinstance(self.root, Tensor) or is_mapped(weights):
            weights = astype(as_tensor(weights), _float(self.root))
        elif not isinstance(weights, Value):
            weights = as_value(weights)
        sources = set(self.sources)
        found = sweep(self.root, weights, sources=sources, create_graph=create_graph, keep=sources)
        with switch("tracking", create_graph):
            return [as_gradient_of(x, found.get(x)) for x in self.sources]

    def pullback(self, cotangent: Any) -> Any:
        """The gradient of sum(cotangent * result), as the caller gets it."""
        parts = checked_leaves(self.result, cotangent, "cotangent")
        nodes = self.as_nodes or returns_nodes(leaves(cotangent))
        gradients = self.pull(raveled(parts), nodes)
        is_same_kind = nodes == self.as_nodes
        return rebuilt(self.point, map(self.output, gradients) if is_same_kind else gradients)


def returns_nodes(arguments: Any) -> bool:
    """Whether a transform with these arguments gives nodes, and not plain numbers and arrays."""
    inside = local.modes.differentiating or is_mapping()
    return inside or any(isinstance(x, Node) for x in trees.leaves(arguments))


def raveled(parts: Sequence[Any]) -> Any:
    """One part as it is, or the entries of several in one vector."""
    return concatenate(parts, axis=None) if len(parts) > 1 else parts[0]


def _pair(result: Any) -> Any:
    if not isinstance(result, tuple | list) or len(result) != 2:
        got = type(result).__name__
        raise TypeError(f"with has_aux, the function must return (value, aux), but it gave a {got}")
    return result


def _as_node(y: Any) -> Any:
    return y if isinstance(y, Node) else Value(y) if isinstance(y, float | int) else Tensor(y)


def _float(x: Any) -> Any:
    return x.dtype if x.dtype.kind in "fc" else np.float64


def as_gradient_of(source: Any, gradient: Any) -> Any:
    """A gradient as the same kind of node as its source; zeros where none arrived."""
    if gradient is not None and not is_complex(source):  # it may have been joined to complex ones
        gradient = real_part(gradient)
    if isinstance(source, Value) and not is_mapped(gradient):
        return as_value(0.0 if gradient is None else gradient)
    kind = source._result_type if isinstance(source, Tensor) else Tensor
    if gradient is None:
        return kind._leaf(np.zeros(source.shape, source.dtype))
    # A node of its own, since sources may share one gradient.
    return kind._apply(identity, (astype(as_tensor(gradient), _float(source)),), NO_OPTIONS)


def to_output(node: Any, as_node: bool) -> Any:
    """`node` itself if `as_node`, or else its data as a plain number or array."""
    if as_node or not isinstance(node, Tensor | Value):
        return node
    if isinstance(node, Value):
        return node.data
    array = Tensor.numpy(node)
    return array if array.ndim else array[()]


def checked_leaves(tree: Any, vector: Any, what: str) -> list[Any]:
    """The leaves of `vector`, which must have the structure and the shapes of `tree`."""
    parts = [operand(part) for part in matching_leaves(tree, vector, what)]
    for x, part in zip(leaves(tree), parts, strict=True):
        if shape_of(x) != part.shape:
            raise ValueError(f"the {what} has shape {part.shape} where {shape_of(x)} is needed")
    return parts


def tracing(f: Function, argnums: Argnums, has_aux: bool = False) -> Callable[..., Trace]:
    """A function with the arguments of `f` that traces it by those that `argnums` names."""
    numbers = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not callable(f):
        raise TypeError(f"expected a function to differentiate, got a {type(f).__name__}")
    if not numbers or not all(isinstance(n, int | np.integer) for n in numbers):
        raise TypeError(
            f"argnums must be an integer or a tuple of them, got {argnums!r}. "
            "The point goes in a second call: grad(f)(x)."
        )
    several = isinstance(argnums, Sequence)

    def trace(*args: Any, **kwargs: Any) -> Trace:
        chosen = [n % len(args) for n in numbers if -len(args) <= n < len(args)]
        if len(set(chosen)) != len(numbers):
            raise TypeError(
                f"argnums={argnums} must name different positional arguments, "
                f"and {len(args)} were given"
            )

        def at(point: Any) -> Any:
            moved = dict(zip(chosen, point if several else [point], strict=True))
            return f(*[moved.get(i, x) for i, x in enumerate(args)], **kwargs)

        point = tuple(args[i] for i in chosen)
        return Trace(at, point if several else point[0], (args, kwargs), has_aux=has_aux)

    return trace
