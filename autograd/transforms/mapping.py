"""`vmap` and `scan`: a function of one example over a batch, and of one step over a sequence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.node import Node, ancestors
from autograd.core.tensor import Tensor, as_tensor
from autograd.ops.operands import dtype_of, shape_of
from autograd.ops.shape import moveaxis, stack
from autograd.support import trees
from autograd.transforms.batch import Level
from autograd.transforms.trace import (
    Function,
    handed_out,
    leaves,
    matching_leaves,
    older_inputs,
    rebuilt,
    wants_nodes,
    warn_of_cut,
)

__all__ = ["scan", "vmap"]


def vmap(
    f: Function, in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Function:
    """A function that gives `f` of each example in a batch, with no loop in Python.

    `in_axes` says along which axis the examples lie: one axis for all positional arguments, or a
    tuple with an entry for each. `None` gives all examples the same argument. An entry for nested
    arguments can be nested like them. Keyword arguments have the examples along axis 0.
    `out_axes` says likewise where the examples go in the results. `axis_size` is their number,
    and is needed only if no argument has them.

    >>> vmap(np.dot, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    if not callable(f):
        raise TypeError(f"expected a function to map, got a {type(f).__name__}")

    def batched(*args: Any, **kwargs: Any) -> Any:
        given = leaves((args, kwargs))
        axes = _axes(args, in_axes, "in_axes") + _axes(kwargs, 0, "in_axes")
        wholes = [_examples_first(x, axis) for x, axis in zip(given, axes, strict=True)]
        sizes = {len(x) for x, axis in zip(wholes, axes, strict=True) if axis is not None}
        sizes |= set() if axis_size is None else {axis_size}
        if len(sizes) != 1:
            found = f"they have {sorted(sizes)}" if sizes else "in_axes names no axis"
            raise ValueError(f"vmap needs one number of examples in its arguments, but {found}")

        with Level(sizes.pop()) as level:
            ones = [x if i is None else level.enter(x) for x, i in zip(wholes, axes, strict=True)]
            positional, named = rebuilt((args, kwargs), ones)
            result = f(*positional, **named)
            outputs = [y.copy() if isinstance(y, Node) and y.shape else y for y in leaves(result)]
        places = _axes(result, out_axes, "out_axes")
        outputs = [_left(level, y, axis) for y, axis in zip(outputs, places, strict=True)]

        if wants_nodes(given):
            return rebuilt(result, outputs)
        graphs = (ancestors(y, level.start) for y in outputs if isinstance(y, Node))
        warn_of_cut(older_inputs([node for graph in graphs for node in graph], level.start))
        return rebuilt(result, (handed_out(y, False) for y in outputs))

    return batched


def _axes(tree: Any, axes: Any, what: str) -> list[int | None]:
    """The axis of each leaf of `tree`. One axis can stand for a whole branch."""
    if axes is None or (isinstance(axes, int | np.integer) and not isinstance(axes, bool)):
        return [axes] * len(leaves(tree))
    if not trees.is_container(axes, records=True):
        raise TypeError(f"{what} must hold integers and None, got {axes!r}")
    pairs = trees.matching_branches(tree, axes, what)
    return [axis for branch, inner in pairs for axis in _axes(branch, inner, what)]


def _examples_first(x: Any, axis: int | None) -> Any:
    if axis is None:  # an array becomes a Tensor, so that an example can index it
        return as_tensor(x) if type(x) is np.ndarray and x.dtype.kind in "fiub" else x
    ndim = len(shape_of(x))
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"vmap cannot take examples along axis {axis} of a {type(x).__name__} of shape "
            f"{shape_of(x)}. Give it None in in_axes; if it is an entry of a list, pass an array."
        )
    return moveaxis(as_tensor(x), axis, 0).copy() if axis else as_tensor(x).copy()


def _left(level: Level, y: Any, axis: int | None) -> Any:
    """A result as it is outside the vmap."""
    if axis is None:
        if level.has(y):
            raise ValueError("out_axes is None for a result that differs between the examples")
        return y
    return moveaxis(level.leave(y), 0, axis) if axis else level.leave(y)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`, from `init` on.

    The results are the last carry and the stacked `y`s. Each of these can be nested, and the carry
    must keep its structure and shapes. Without `xs`, `f` gets `None`, `length` times. `reverse`
    starts at the last `x`; each `y` still stands where its `x` does.

    >>> scan(lambda total, x: (total + x, total), 0.0, np.array([1.0, 2.0, 3.0]))
    (np.float64(6.0), array([0., 1., 3.]))
    """
    sequences = [x if isinstance(x, Node) else np.asarray(x) for x in leaves(xs)]
    if not all(x.shape for x in sequences):
        raise ValueError("scan needs a first axis in each part of xs: pass arrays, not lists")
    lengths = {len(x) for x in sequences} | (set() if length is None else {length})
    if len(lengths) != 1 or min(lengths) < 0:
        raise ValueError(
            f"scan needs one number of steps, but xs and length give {sorted(lengths)}"
        )

    def step(carry: Any, parts: list[Any]) -> tuple[Any, Any]:
        # `f` gets copies, so that a `+=` in it reaches neither the caller's data nor an earlier y.
        result = f(_copied(carry), _copied(rebuilt(xs, parts)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"scan needs f to return (carry, y), got a {type(result).__name__}")
        _parts_like(init, result[0], "carry that f returns")
        return result[0], result[1]

    carry, ys, steps = init, [], range(lengths.pop())
    for i in reversed(steps) if reverse else steps:
        carry, y = step(carry, [x[i] for x in sequences])
        ys.append(y)
    if not ys:  # only a call can tell the shapes
        _, y = step(carry, [np.zeros(x.shape[1:], x.dtype) for x in sequences])
        return carry, rebuilt(y, (np.zeros((0, *shape_of(x)), dtype_of(x)) for x in leaves(y)))
    rows = [_parts_like(ys[0], y, "y of each step") for y in (reversed(ys) if reverse else ys)]
    return carry, rebuilt(ys[0], map(stack, zip(*rows, strict=True)))


def _copied(tree: Any) -> Any:
    return rebuilt(
        tree, (x.copy() if isinstance(x, Tensor | np.ndarray) else x for x in leaves(tree))
    )


def _parts_like(tree: Any, other: Any, what: str) -> list[Any]:
    """The leaves of `other`, which must have the structure and the shapes of `tree`."""
    parts = matching_leaves(tree, other, what)
    if len(leaves(other)) != len(parts):
        raise ValueError(f"the {what} has {len(leaves(other))} parts where {len(parts)} are needed")
    for x, part in zip(leaves(tree), parts, strict=True):
        if shape_of(x) != shape_of(part):
            raise ValueError(f"the {what} has shape {shape_of(part)} where {shape_of(x)} is needed")
    return parts
