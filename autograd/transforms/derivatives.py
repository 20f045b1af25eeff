"""Derivatives of functions: `grad`, `jacobian`, `hessian` and their products with vectors.

Each call gives the function new nodes of its own, and sweeps only the paths that start at them.
So nested calls cannot confuse their variables, and no `.grad` is touched.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.backward import sweep
from autograd.core.node import Node, ancestors
from autograd.core.tensor import Tensor, as_tensor
from autograd.core.value import Value, as_value
from autograd.modes import local, switch
from autograd.ops.elementwise import identity
from autograd.ops.operands import dtype_of, shape_of
from autograd.ops.shape import astype, concatenate, operand, ravel, reshape, stack
from autograd.support.room import require_room
from autograd.support.site import GraphWarning, warn
from autograd.support.trees import leaves, matching_leaves, rebuilt

__all__ = ["grad", "hessian", "hvp", "jacobian", "jvp", "value_and_grad", "vjp"]


Function = Callable[..., Any]
Argnums = int | Sequence[int]


_CUT = (
    "this transform was given plain arguments, so it returns plain numbers and arrays. But its "
    "function also uses {}, and no gradient will get there through them. If one should, pass a "
    "Tensor as an argument; if not, call the transform under no_grad()."
)
_BYPASSED = (
    "the function reaches {} by another name, and not through its argument, so the derivative "
    "comes out as 0. Compute with the argument: for a module, use nn.functional_call(module, "
    "parameters, args). Or call backward() and read .grad."
)


def _named(nodes: Sequence[Any]) -> str:
    """A few tracked nodes, in words."""
    words = [
        (repr(x.label) if x.label else f"a tracked {type(x).__name__}")
        + (f" of shape {x.shape}" if x.shape else f" ({float(np.asarray(x._data)):g})")
        for x in nodes[:3]
    ]
    return ", ".join(words) + (f" and {len(nodes) - 3} more" if nodes[3:] else "")


class _Trace:
    """One call of `function(point)`, with the graph from the point to the result."""

    def __init__(
        self, function: Function, point: Any, context: Any = None, has_past: bool | None = None
    ) -> None:
        self.point = point
        self.gives_nodes = _wants_nodes((point, context))
        self._own: set[Node] = set()
        with switch("tracking", True), switch("differentiating", True):
            self.sources = [identity(self._tracked(x)) for x in leaves(point)]
            # The function gets nodes of its own, and so may assign to their entries.
            self.result = function(rebuilt(point, map(identity, self.sources)))
            self.outputs = [identity(_as_node(y)) for y in leaves(self.result)]
            if not self.outputs:
                raise TypeError(f"cannot differentiate a function that returns {self.result!r}")
            several = len(self.outputs) > 1
            self.root = concatenate(self.outputs, axis=None) if several else self.outputs[0]
        self._has_past = self._look_behind() if has_past is None else has_past

    def _tracked(self, x: Any) -> Node:
        if isinstance(x, Node) and x.requires_grad:
            return x
        is_number = isinstance(x, float | int | np.integer)
        leaf = Value(x) if is_number else Tensor(x, requires_grad=True)
        self._own.add(leaf)
        return leaf

    def _look_behind(self) -> bool:
        """Whether the result depends on tracked nodes that the caller could differentiate by."""
        since = min((x.serial for x in (*self.sources, *self._own)), default=0)
        graph, sources = ancestors(self.root, since), set(self.sources)
        older = {
            x: None
            for node in graph
            if node not in sources
            for x, need in zip(node.inputs, node.needed, strict=True)
            if need and x.serial < since
        }
        unused = sources.difference(graph)
        if bypassed := [x.inputs[0] for x in self.sources if x in unused and x.inputs[0] in older]:
            warn(_BYPASSED.format(_named(bypassed)), GraphWarning)
        elif older and local.modes.tracking and not self.gives_nodes:
            warn(_CUT.format(_named(list(older))), GraphWarning)
        return self.gives_nodes and any(
            x.requires_grad and x not in self._own and (x.op is None or x.serial < since)
            for node in graph
            for x in (node, *node.inputs)
            if isinstance(x, Node)
        )

    def value(self) -> Any:
        """The function's result, as the caller gets it."""
        linked = self._has_past and local.modes.tracking
        outputs = (
            y.copy() if linked else y.detach().copy() if y.shape else y.detach()
            for y in self.outputs
        )
        return rebuilt(self.result, (_handed_out(y, self.gives_nodes) for y in outputs))

    def pull(self, weights: Any, gives_nodes: bool) -> list[Any]:
        """The gradient of sum(weights * root) for each source, as a node."""
        tracked = self._has_past or (isinstance(weights, Node) and weights.requires_grad)
        create_graph = gives_nodes and tracked and local.modes.tracking
        if isinstance(self.root, Tensor):
            weights = astype(as_tensor(weights), self.root.dtype)
        elif not isinstance(weights, Value):
            weights = as_value(weights)
        found = sweep(self.root, weights, sources=self.sources, create_graph=create_graph)
        with switch("tracking", create_graph):
            return [_like(x, found.get(x)) for x in self.sources]

    def pullback(self, cotangent: Any) -> Any:
        """The gradient of sum(cotangent * result), as the caller gets it."""
        parts = _fitting(self.result, cotangent, "cotangent")
        weights = concatenate(map(ravel, parts)) if len(parts) > 1 else parts[0]
        nodes = self.gives_nodes or _wants_nodes(cotangent)
        return rebuilt(self.point, (_handed_out(g, nodes) for g in self.pull(weights, nodes)))


def _wants_nodes(arguments: Any) -> bool:
    return local.modes.differentiating or any(isinstance(x, Node) for x in leaves(arguments))


def _as_node(y: Any) -> Any:
    return y if isinstance(y, Node) else Value(y) if isinstance(y, float | int) else Tensor(y)


def _like(source: Any, gradient: Any) -> Any:
    """A gradient as the same kind of node as its source; zeros where none arrived."""
    if isinstance(source, Value):
        return as_value(0.0 if gradient is None else gradient)
    if gradient is None:
        return Tensor(np.zeros(source.shape, source.dtype))
    return astype(as_tensor(gradient), source.dtype).copy()  # sources may share one gradient


def _handed_out(node: Any, as_node: bool) -> Any:
    if as_node:
        return node
    return node.data if isinstance(node, Value) else node.numpy() if node.ndim else node.numpy()[()]


def _fitting(tree: Any, vector: Any, what: str) -> list[Any]:
    """The leaves of `vector`, which must have the structure and the shapes of `tree`."""
    parts = [operand(part) for part in matching_leaves(tree, vector, what)]
    for x, part in zip(leaves(tree), parts, strict=True):
        if shape_of(x) != part.shape:
            raise ValueError(f"the {what} has shape {part.shape} where {shape_of(x)} is needed")
    return parts


def _tracer(f: Function, argnums: Argnums) -> Callable[..., _Trace]:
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

    def trace(*args: Any, **kwargs: Any) -> _Trace:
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
        return _Trace(at, point if several else point[0], (args, kwargs))

    return trace


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Like `grad`, but the new function returns the value of `f` and the gradient."""
    tracer = _tracer(f, argnums)

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = tracer(*args, **kwargs)
        if isinstance(trace.result, dict | list | tuple) or trace.root.size != 1:
            is_tree = isinstance(trace.result, dict | list | tuple)
            got = f"a {type(trace.result).__name__}" if is_tree else f"shape {trace.root.shape}"
            raise ValueError(
                f"grad needs a function that returns one number, but it returned {got}. "
                "Reduce the result with sum() or mean(), or use jacobian."
            )
        return trace.value(), trace.pullback(np.ones(trace.root.shape, trace.root.dtype))

    return both


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of `f`, a function that returns one number, by the argument(s) `argnums`.

    An argument is a number, an array, a node, or nested lists, tuples and dicts of them, and its
    gradient has the same form. Results are plain numbers and arrays, unless an argument is a node
    or another transform encloses the call.

    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)
    """
    both = value_and_grad(f, argnums)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """All first derivatives of `f`: the axes of the result, then those of the argument.

    >>> jacobian(lambda x: x * x)(np.array([1.0, 2.0]))
    array([[2., 0.],
           [0., 4.]])
    """
    tracer = _tracer(f, argnums)

    def derivatives(*args: Any, **kwargs: Any) -> Any:
        trace = tracer(*args, **kwargs)
        size, nodes = trace.root.size, trace.gives_nodes
        require_room(
            3 * size * sum(x.size * x.dtype.itemsize for x in trace.sources),  # rows, stack, result
            f"a matrix of {size:,} × {sum(x.size for x in trace.sources):,} derivatives",
            "Multiply by it without building it: hvp for a Hessian, jvp or vjp for a Jacobian.",
        )
        rows = (
            trace.pull(np.eye(1, size, i).reshape(trace.root.shape), nodes) for i in range(size)
        )

        def blocks(y: Any) -> Any:
            mine = [next(rows) for _ in range(y.size)]
            parts = [_block([row[i] for row in mine], y, x) for i, x in enumerate(trace.sources)]
            return rebuilt(trace.point, (_handed_out(part, nodes) for part in parts))

        return rebuilt(trace.result, map(blocks, trace.outputs))

    return derivatives


def _block(rows: list[Any], y: Any, x: Any) -> Any:
    """The derivatives of `y` by `x`, from the gradient of each entry of `y`."""
    if not rows:
        return Tensor(np.zeros(y.shape + x.shape, x.dtype))
    return reshape(stack(rows), y.shape + x.shape) if y.shape else rows[0]


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """All second derivatives of `f`: the Jacobian of its Jacobian."""
    return jacobian(jacobian(f, argnums), argnums)


def vjp(f: Function, *primals: Any) -> tuple[Any, Function]:
    """`f(*primals)`, and a function that turns a gradient of it into one for each primal.

    >>> value, pullback = vjp(lambda a, b: a * b, 2.0, 3.0)
    >>> value, pullback(1.0)
    (6.0, (3.0, 2.0))
    """
    trace = _Trace(lambda point: f(*point), primals)
    return trace.value(), trace.pullback


def jvp(f: Function, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative in the direction `tangents`.

    Both are tuples with an entry for each argument; anything else is the one argument.

    >>> jvp(lambda a, b: a * b, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    if not isinstance(primals, tuple):
        primals, tangents = (primals,), (tangents,)
    direction = rebuilt(primals, _fitting(primals, tangents, "tangent"))
    trace = _Trace(lambda point: f(*point), primals, tangents)
    # The pullback is linear in its argument, so its own pullback is the Jacobian itself.
    zeros = [0.0 if isinstance(y, Value) else np.zeros(y.shape, _float(y)) for y in trace.outputs]
    point = rebuilt(trace.result, zeros)
    transposed = _Trace(trace.pullback, point, (primals, tangents), trace._has_past)
    return trace.value(), transposed.pullback(direction)


def _float(y: Any) -> Any:
    return dtype_of(y) if dtype_of(y).kind == "f" else np.float64


def hvp(f: Function) -> Function:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` times `v`, without the matrix.

    >>> hvp(lambda x: (x**3).sum())(np.array([1.0, 2.0]), np.array([1.0, 0.0]))
    array([6., 0.])
    """
    tracer = _tracer(grad(f), 0)

    def product(x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        _fitting(x, v, "vector")
        return tracer(x, *args, **kwargs).pullback(v)  # the Hessian is symmetric

    return product
