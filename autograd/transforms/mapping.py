"""`vmap`: a function of one example, over a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from autograd.core.node import Node, ancestors
from autograd.core.tensor import Tensor, as_tensor
from autograd.ops.elementwise import identity
from autograd.ops.operands import shape_of
from autograd.ops.shape import moveaxis
from autograd.support import trees
from autograd.transforms.batch import BatchTrace
from autograd.transforms.trace import (
    captured_nodes,
    leaves,
    rebuilt,
    returns_nodes,
    to_output,
)

__all__ = ["vmap"]

R = TypeVar("R")
Axes: TypeAlias = "int | Sequence[Axes] | Mapping[str, Axes] | None"


def vmap(
    f: Callable[..., R], in_axes: Axes = 0, out_axes: Axes = 0, *, axis_size: int | None = None
) -> Callable[..., R]:
    """A function that gives `f` of each example in a batch, with no loop in Python.

    Args:
        f: a function of one example.
        in_axes: the axis along which the examples lie: one for all positional arguments, or a tuple
            with an entry for each. None gives all examples the same argument. An entry for nested
            arguments can be nested like them. Keyword arguments have the examples along axis 0.
        out_axes: likewise, where the examples go in the results.
        axis_size: the number of examples. It is needed only if no argument has them.

    >>> vmap(np.dot, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    if not callable(f):
        raise TypeError(f"expected a function to map, got a {type(f).__name__}")

    def batched(*args: Any, **kwargs: Any) -> Any:
        given = leaves((args, kwargs))
        axes = _axes(args, in_axes, "in_axes") + _axes(kwargs, 0, "in_axes")
        batches = [_examples_first(x, axis) for x, axis in zip(given, axes, strict=True)]
        sizes = {len(x) for x, axis in zip(batches, axes, strict=True) if axis is not None}
        sizes |= set() if axis_size is None else {axis_size}
        if len(sizes) != 1:
            found = f"they have {sorted(sizes)}" if sizes else "in_axes names no axis"
            raise ValueError(f"vmap needs one number of examples in its arguments, but {found}")

        level = BatchTrace(sizes.pop())

        def on_one_example() -> tuple[Any, list[Any]]:
            ones = [x if i is None else level.wrap(x) for x, i in zip(batches, axes, strict=True)]
            positional, named = rebuilt((args, kwargs), ones)
            result = f(*positional, **named)
            return result, [identity(y) if isinstance(y, Tensor) else y for y in leaves(result)]

        result, outputs = level.call(on_one_example)
        places = _axes(result, out_axes, "out_axes")
        outputs = [_unmapped(level, y, axis) for y, axis in zip(outputs, places, strict=True)]

        graph = (x for y in outputs if isinstance(y, Node) for x in ancestors(y, level.start))
        if returns_nodes(given) or captured_nodes(graph, level.start):
            return rebuilt(result, outputs)
        return rebuilt(result, (to_output(y, False) for y in outputs))

    return batched


def _axes(tree: Any, axes: Any, what: str) -> list[int | None]:
    """The axis of each leaf of `tree`. One axis can stand for a whole branch."""
    if axes is None or (isinstance(axes, int | np.integer) and not isinstance(axes, bool)):
        return [None if axes is None else int(axes)] * len(leaves(tree))
    if not trees.is_container(axes, records=True):
        raise TypeError(f"{what} must hold integers and None, got {axes!r}")
    pairs = trees.matching_branches(tree, axes, what)
    return [axis for branch, inner in pairs for axis in _axes(branch, inner, what)]


def _examples_first(x: Any, axis: int | None) -> Any:
    if axis is None:  # an array becomes a Tensor, so that an example can index it
        return as_tensor(x) if type(x) is np.ndarray and x.dtype.kind in "fiubc" else x
    ndim = len(shape_of(x))
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"vmap cannot take examples along axis {axis} of a {type(x).__name__} of shape "
            f"{shape_of(x)}. Give it None in in_axes; if it is an entry of a list, pass an array."
        )
    return identity(moveaxis(as_tensor(x), axis, 0) if axis else as_tensor(x))


def _unmapped(level: BatchTrace, y: Any, axis: int | None) -> Any:
    """A result as it is outside the vmap."""
    if axis is None:
        if level.is_batched(y):
            raise ValueError("out_axes is None for a result that differs between the examples")
        return y
    return moveaxis(level.unwrap(y), 0, axis) if axis else level.unwrap(y)
