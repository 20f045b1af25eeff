"""Whole matrices of derivatives. Many rows share one sweep, which `vmap` maps over them."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.modes import local
from autograd.ops.elementwise import where
from autograd.ops.logic import isnan, require_within
from autograd.ops.operands import is_complex
from autograd.ops.shape import astype, concatenate, reshape, stack
from autograd.support.memory_limit import require_room
from autograd.transforms.batch import BatchTrace
from autograd.transforms.trace import (
    Argnums,
    Function,
    Trace,
    Tree,
    as_gradient_of,
    rebuilt,
    tracing,
)

__all__ = ["hessian", "jacobian"]

_MAX_ENTRIES = 1 << 22  # in the gradients of one backward pass, so that they fit the cache
# How many plain backward passes one under vmap costs, for a node that is a Value or a Tensor.
_VALUE_OVERHEAD, _TENSOR_OVERHEAD = 48, 6


def jacobian(f: Function, argnums: Argnums = 0) -> Callable[..., Tree]:
    """All first derivatives of `f` by the argument(s) `argnums`: the result's axes, then theirs.

    The work grows with the number of results or of arguments' entries, whichever is smaller.

    Returns:
        A function with the arguments of `f`, which gives the derivatives.

    >>> jacobian(lambda x: x * x)(np.array([1.0, 2.0]))
    array([[2., 0.],
           [0., 4.]])

    A backward pass gives a row. With more than twice as many rows as columns, it computes the
    columns, by differentiating that pass. With an `Op` of your own it always takes the rows, since
    that op's rule may have no derivative. A matrix too large for memory raises `MemoryError`.
    """
    traced = tracing(f, argnums)

    def derivatives(*args: Any, **kwargs: Any) -> Any:
        trace = traced(*args, **kwargs)
        if is_complex(trace.root):
            raise TypeError(
                "jacobian and hessian need real results, since a complex one has two derivatives "
                "by a complex number. Use np.stack([z.real, z.imag]), or jvp or vjp."
            )
        size, nodes = trace.root.size, trace.as_nodes
        require_room(
            3 * size * sum(x.size * x.dtype.itemsize for x in trace.sources),  # rows, stack, result
            f"a matrix of {size:,} × {sum(x.size for x in trace.sources):,} derivatives",
            "Multiply by it without building it: hvp for a Hessian, jvp or vjp for a Jacobian.",
        )
        if not trace.root.shape:
            blocks = [trace.pull(1.0, nodes)]
        else:
            matrices = _matrices(trace)
            edges = pairwise(accumulate((y.size for y in trace.outputs), initial=0))
            blocks = [
                [_block(m[a:b], y, x) for m, x in zip(matrices, trace.sources, strict=True)]
                for y, (a, b) in zip(trace.outputs, edges, strict=True)
            ]
        parts = (rebuilt(trace.point, map(trace.output, row)) for row in blocks)
        return rebuilt(trace.result, parts)

    return derivatives


def hessian(f: Function, argnums: Argnums = 0) -> Callable[..., Tree]:
    """All second derivatives of `f` by the argument(s) `argnums`: the Jacobian of its Jacobian.

    Returns:
        A function with the arguments of `f`, which gives the derivatives.

    >>> hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def _block(rows: Any, y: Any, x: Any) -> Any:
    """The derivatives of `y` by `x`, in their shape."""
    block = reshape(rows, y.shape + x.shape)
    return block.copy() if y.shape else as_gradient_of(x, block)


def _matrices(trace: Trace) -> list[Any]:
    """For each source, its gradient for each entry of the root, as the rows of a matrix."""
    sizes, nodes = [x.size for x in trace.sources], trace.as_nodes
    # Forward mode differentiates the rules, and a user's are not known to allow that.
    builtin = all(node.op is None or node.op.builtin for node in trace.graph)
    if (
        not builtin
        or any(map(is_complex, trace.sources))
        or not 0 < 2 * sum(sizes) < trace.root.size
    ):
        return _rows(trace, nodes)
    (columns,) = _rows(trace.transposed(), nodes)
    matrices = [columns[a:b].T for a, b in pairwise(accumulate(sizes, initial=0))]
    try:  # a check, unlike an `if`, also works in vmap and compile
        require_within(isnan(columns), 0, 0, "")
    except ValueError:  # a NaN from 0 * inf, as in sqrt(relu(x)), which reverse mode may avoid
        pairs = zip(matrices, _rows(trace, nodes), strict=True)
        matrices = [where(isnan(forward), back, forward) for forward, back in pairs]
    return [astype(m, x.dtype) for m, x in zip(matrices, trace.sources, strict=True)]


def _rows(trace: Trace, nodes: bool) -> list[Any]:
    """`_matrices` in reverse mode."""
    root, graph, observer = trace.root, trace.graph, local.modes.observer
    if not root.size:
        return [Tensor(np.zeros((0, x.size), x.dtype)) for x in trace.sources]
    step = min(root.size, _MAX_ENTRIES // sum(node.size for node in graph))
    costs = [_VALUE_OVERHEAD if isinstance(node, Value) else _TENSOR_OVERHEAD for node in graph]
    overhead = sum(costs) / len(costs)

    def basis(start: int, count: int) -> Any:
        count = min(count, root.size - start)
        return np.eye(count, root.size, start, root.dtype).reshape(count, *root.shape)

    def together(start: int) -> list[Any]:
        weights = Tensor._leaf(basis(start, step))
        level = BatchTrace(len(weights))
        gradients = level.call(lambda: trace.pull(level.wrap(weights), nodes))
        return [level.unwrap(g) for g in gradients]

    # `detect_anomaly` and `gradcheck` name the entry at fault, so they get one row at a time.
    if step < overhead or (observer is not None and not observer.records):
        rows = [trace.pull(basis(i, 1).reshape(root.shape), nodes) for i in range(root.size)]
        batches = map(stack, zip(*rows, strict=True))
    else:
        chunks = zip(*map(together, range(0, root.size, step)), strict=True)
        batches = (concatenate(parts) if parts[1:] else parts[0] for parts in chunks)  # type: ignore[assignment]
    return [reshape(m, (root.size, x.size)) for m, x in zip(batches, trace.sources, strict=True)]
