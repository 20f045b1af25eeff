"""`fixed_point`: the solution of x = f(x), differentiated by the implicit function theorem.

The iterations build no graph. At the solution, the gradient `u` that reaches `f`'s result solves
u = g + u ∂f/∂x, which is a fixed point too; the parameters then get u ∂f/∂θ.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from autograd.core.backward import _as_nodes
from autograd.core.node import Node, ancestors, next_serial
from autograd.core.op import Op, Primitive
from autograd.core.tensor import Tensor, as_tensor
from autograd.memory.saved import keeping_saved_arrays
from autograd.modes import local, no_grad, switch
from autograd.ops import reduce
from autograd.ops.batching import broadcast_batch
from autograd.ops.elementwise import absolute, identity, maximum, select
from autograd.ops.logic import isfinite, require_within
from autograd.ops.shape import astype, concatenate, reshape
from autograd.transforms.control import WhileLoop, as_carry, as_floats, as_results
from autograd.transforms.derivatives import vjp
from autograd.transforms.loops import same_structure
from autograd.transforms.mapping import vmap
from autograd.transforms.trace import Function, leaves, rebuilt

__all__ = ["fixed_point"]

X = TypeVar("X")
# The ops of one call of `f`. Each has the positions of its inputs in a list of values, which
# starts with x and all other operands, and to which each op appends its result.
Tape = tuple[tuple[Op, tuple[int, ...], Mapping[str, Any]], ...]


def fixed_point(
    f: Callable[..., X], x0: X, *args: object, tol: float | None = None, max_iter: int = 10_000
) -> X:
    """The `x` for which `f(x, *args)` is `x`, found by applying `f` again and again from `x0` on.

    It is differentiable by `args` and by whatever else `f` uses, and the gradient's memory does
    not depend on the number of iterations. It raises `ValueError` if they do not converge.

    Args:
        f: a function that brings points near the solution nearer to it, such as a Newton step.
        x0: the first guess: numbers, arrays or nodes, which can be nested. It gets no gradient.
        *args: further arguments of `f`.
        tol: it stops once no entry changes by more than this times the largest entry. None is
            2e-12 in float64, and 6e-6 in float32.
        max_iter: the most iterations.

    >>> from autograd import grad
    >>> root = lambda a: fixed_point(lambda x, a: (x + a / x) / 2, 1.0, a)
    >>> root(4.0), grad(root)(4.0)
    (np.float64(2.0), 0.25)
    """
    if max_iter < 1 or not (tol is None or tol >= 0):
        raise ValueError(f"fixed_point needs max_iter >= 1 and tol >= 0, got {max_iter} and {tol}")
    with no_grad():
        guess = [as_floats(x) for x in as_carry(leaves(x0))]
        first = _parts(f, x0, guess, args)  # it tells the dtypes

    def split(vector: Tensor) -> list[Tensor]:
        edges = pairwise(accumulate((x.size for x in first), initial=0))
        pairs = zip(first, edges, strict=True)
        return [astype(reshape(vector[a:b], x.shape), x.dtype) for x, (a, b) in pairs]

    def step(vector: Tensor) -> Tensor:
        parts = split(identity(vector)) if len(first) > 1 else [identity(vector)]
        return _joined(_parts(f, x0, parts, args))

    tol = tol if tol is not None else max(float(np.finfo(x.dtype).eps) for x in first) ** 0.75
    with no_grad():
        x, excess = _iterate(step, _joined(first), tol, max_iter, f)
    cure = "The function must be a contraction near the solution: try (x + f(x)) / 2, or Newton's."
    require_within(isfinite(excess), 1, 1, f"fixed_point has reached NaN or infinity. {cure}")
    message = f"fixed_point has not converged in {max_iter} iterations. Raise max_iter or tol. "
    require_within(excess, -np.inf, 0, message + cure)
    if local.modes.tracking and step(x).requires_grad:
        since = next_serial()
        source = identity(x).requires_grad_()
        with keeping_saved_arrays():
            tape, operands = _recorded(identity(step(source)), source, since)
        x = fixed_point_p(x, *operands, tape=tape, axes=(), tol=tol, max_iter=max_iter)
    return rebuilt(x0, as_results(split(x) if len(first) > 1 else [x], (x0, args)))  # type: ignore[no-any-return]


def _parts(f: Function, x0: object, parts: list[Tensor], args: Sequence[object]) -> list[Tensor]:
    result = same_structure(x0, f(rebuilt(x0, parts), *args), "result of f")
    return [as_floats(x) for x in as_carry(result)]


def _joined(parts: list[Tensor]) -> Tensor:
    return concatenate(parts, axis=None) if len(parts) > 1 else parts[0]


def _iterate(
    step: Callable[[Tensor], Tensor], x: Tensor, tol: float, max_iter: int, f: Function
) -> tuple[Tensor, Tensor]:
    """The last iterate, and by how much its change has exceeded the tolerance."""
    if not x.size:
        return x, as_tensor(0.0)

    def advance(carry: list[Tensor], _: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        x, first_size, _excess, done = carry
        new = step(x)
        size, change = reduce.max(absolute(new)), reduce.max(absolute(new - x))
        first_size = select(done == 0, size, first_size)
        # Without the second term, a solution at 0 would never count as reached.
        excess = change - tol * maximum(size, tol * first_size)
        return [new, first_size, excess, done + 1], (excess > 0) & (done + 1 < max_iter)

    zero = as_tensor(np.zeros((), x.dtype).real)
    init = [x, zero, zero, as_tensor(0.0)]
    (x, _, excess, _), _ = WhileLoop(advance, init, as_tensor(True), [], (f,)).run()
    return x, excess


def _recorded(root: Tensor, source: Tensor, since: int) -> tuple[Tape, list[Any]]:
    """The ops from `source` to `root`, and their other operands, such as a module's weights."""
    graph = [node for node in ancestors(root, since) if node.op is not None]
    inner: set[Node] = {source, *graph}
    operands: dict[object, Any] = {}
    calls = []
    for node in graph:
        assert node.saved is not None
        keys: list[object] = []
        saved = zip(node.inputs, node.saved[1:], _as_nodes(node, node.saved)[1:], strict=True)
        for x, data, operand in saved:
            if isinstance(x, Node) and x in inner:
                keys.append(x)
            else:
                keys.append((id(x), id(data)))
                operands.setdefault(keys[-1], operand)
        calls.append((node, keys))
    positions = {key: i for i, key in enumerate([source, *operands, *graph])}
    tape = tuple((x.op, tuple(positions[k] for k in keys), x.options) for x, keys in calls if x.op)
    return tape, list(operands.values())


def _replay(tape: Tape, *values: Any) -> Any:
    known = list(values)
    for op, positions, options in tape:
        known.append(op(*(known[i] for i in positions), **options))
    return known[-1]


def _as_function(tape: Tape, axes: Sequence[Sequence[int | None]]) -> Function:
    """`f` of x and the other operands. `axes` has an entry for each vmap around `fixed_point`."""
    f: Function = partial(_replay, tape)
    for in_axes in axes:
        f = vmap(f, in_axes)
    return f


def _solve(x: Any, *operands: Any, tape: Tape, axes: Any, tol: float, max_iter: int) -> Any:
    """`x` is the solution already, which one iteration confirms, unless an operand has moved."""
    f = _as_function(tape, axes)
    with switch("observer", None), no_grad():
        return _iterate(lambda x: f(x, *operands), as_tensor(x), tol, max_iter, f)[0]._data


def _vjp(
    g: Any,
    out: Any,
    inputs: Sequence[Any],
    needed: Sequence[bool],
    tape: Tape,
    axes: Sequence[Sequence[int | None]],
    tol: float,
    max_iter: int,
) -> list[Any]:
    f = _as_function(tape, axes)
    chosen = [i for i, need in enumerate(needed) if need]

    def of_parameters(*parameters: Any) -> Any:
        moved = {0: out, **dict(zip(chosen, parameters, strict=True))}
        return f(*(moved.get(i, x) for i, x in enumerate(inputs)))

    _, by_x = vjp(lambda x: f(x, *inputs[1:]), out)
    u = fixed_point(lambda u: g + by_x(u)[0], g, tol=tol, max_iter=max_iter)
    _, by_parameters = vjp(of_parameters, *(inputs[i] for i in chosen))
    gradients = dict(zip(chosen, by_parameters(u), strict=True))
    return [gradients.get(i) for i in range(len(inputs))]


def _batch(
    op: Any, inputs: Sequence[Any], mapped: Sequence[bool], size: int, axes: Any, **options: Any
) -> Any:
    (x,) = broadcast_batch(inputs[:1], mapped[:1], size)
    in_axes = (0, *(0 if has else None for has in mapped[1:]))
    return op(x, *inputs[1:], axes=(*axes, in_axes), **options)


fixed_point_p = Primitive("fixed_point", _solve, vjp=_vjp, batch=_batch)
