"""`scan`: a function of one step, over a sequence.

`scan` flattens its nested arguments into a `Loop`. `Loop.unrolled` calls the step in Python, unless
`compile` is recording and makes a real loop of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from autograd.core.node import Node, next_serial
from autograd.core.tensor import Tensor
from autograd.modes import local, no_grad
from autograd.ops.elementwise import identity
from autograd.ops.operands import dtype_of, quiet, shape_of
from autograd.ops.shape import stack
from autograd.transforms.mapping import vmap
from autograd.transforms.trace import leaves, matching_leaves, rebuilt

__all__ = ["scan"]

Carry = TypeVar("Carry")
Y = TypeVar("Y")
Parts = Sequence[Any]  # numbers, arrays and nodes, without any nesting
_ARRAYS = Tensor, np.ndarray


@dataclass(frozen=True)
class Loop:
    """`carry, y = step(carry, x)`, `length` times. Each part has the same shape in every step."""

    step: Callable[[Parts, Parts], tuple[Parts, Parts]]
    init: Parts
    xs: Parts  # each has `length` rows
    length: int
    reverse: bool
    function: Callable[..., Any]  # the user's, which `step` calls

    def run(self) -> tuple[Parts, Parts]:
        """The last carry, and each part of `y` with a row for each step."""
        if not self.length:
            return self.init, self._no_rows()
        observer = local.modes.observer
        return (observer and observer.repeats(self)) or self.unrolled(self.init, [])

    def _no_rows(self) -> Parts:
        """The `y`s of a loop without steps. Only a call can tell their shapes."""
        try:
            _, y = quiet(self.step)(self.init, [np.zeros(x.shape[1:], x.dtype) for x in self.xs])
        except (ValueError, ArithmeticError):  # zeros can be invalid, as for `solve`: use no rows
            carry = [np.zeros((0, *shape_of(x)), dtype_of(x)) for x in self.init]
            with no_grad():
                ys = vmap(lambda carry, x: list(self.step(carry, x)[1]))(carry, list(self.xs))
            return [np.zeros(y.shape, y.dtype) for y in ys]
        return [np.zeros((0, *shape_of(x)), dtype_of(x)) for x in y]

    def row(self, done: int) -> Parts:
        """The `x` that follows so many steps."""
        return [x[self.length - 1 - done if self.reverse else done] for x in self.xs]

    def unrolled(self, carry: Parts, ys: list[Parts]) -> tuple[Parts, Parts]:
        """`run`, step by step, after the steps that have given `carry` and `ys`."""
        order = -1 if self.reverse else 1
        while len(ys) < self.length:
            carry, y = self.step(carry, self.row(len(ys)))
            ys.append(y)
        return carry, [stack(column) for column in zip(*ys[::order], strict=True)]


def scan(
    f: Callable[[Carry, Any], tuple[Carry, Y]],
    init: Carry,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Carry, Y]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`, from `init` on.

    The carry, `xs` and `y` can each be nested. The carry must keep its structure and shapes.

    Args:
        f: the body of the loop.
        init: the first carry.
        xs: the inputs, with the steps along the first axis. With None, `f` gets None.
        length: the number of steps. It is needed only without `xs`.
        reverse: whether to start at the last `x`. Each `y` still stands where its `x` does.

    Returns:
        The last carry, and the stacked `y`s.

    >>> scan(lambda total, x: (total + x, total), 0.0, np.array([1.0, 2.0, 3.0]))
    (np.float64(6.0), array([0., 1., 3.]))
    """
    sequences: list[Any] = [x if isinstance(x, Node) else np.asarray(x) for x in leaves(xs)]
    if not all(x.shape for x in sequences):
        raise ValueError("scan needs a first axis in each part of xs: pass arrays, not lists")
    lengths = {len(x) for x in sequences} | (set() if length is None else {length})
    if len(lengths) != 1 or min(lengths) < 0:
        found = f"xs and length give {sorted(lengths)}" if lengths else "has neither xs nor length"
        raise ValueError(f"scan needs one number of steps, but {found}")
    first_y: list[Any] = []

    def step(carry: Parts, x: Parts) -> tuple[Parts, Parts]:
        start = next_serial()
        result = f(rebuilt(init, map(copied, carry)), rebuilt(xs, map(copied, x)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"scan needs f to return (carry, y), got a {type(result).__name__}")
        if not first_y:
            first_y.append(result[1])
        carry = same_structure(init, result[0], "carry that f returns")
        y = same_structure(first_y[0], result[1], "y of each step")
        return carry, [copied(part) if _outlives_step(part, start) else part for part in y]

    carry, ys = Loop(step, leaves(init), sequences, lengths.pop(), reverse, f).run()
    return rebuilt(init, carry), rebuilt(first_y[0], ys)


def copied(x: Any) -> Any:
    """A copy, so that a `+=` in the step reaches neither the caller's data nor an earlier `y`."""
    return identity(x) if isinstance(x, Tensor) else x.copy() if isinstance(x, np.ndarray) else x


def _outlives_step(y: Any, start: int) -> bool:
    """Whether a later step could write to `y`, since it may be or show an array from outside."""
    return y._view is not None or y.serial < start if isinstance(y, Tensor) else True


def same_structure(tree: Any, other: Any, what: str) -> list[Any]:
    """The leaves of `other`, which must have the structure and the shapes of `tree`."""
    if type(other) in _ARRAYS and type(tree) in _ARRAYS and other.shape == tree.shape:
        return [other]  # as in most steps, for which a walk would cost more than their ops
    parts = matching_leaves(tree, other, what)
    if len(leaves(other)) != len(parts):
        raise ValueError(f"the {what} has {len(leaves(other))} parts where {len(parts)} are needed")
    for x, part in zip(leaves(tree), parts, strict=True):
        if shape_of(x) != shape_of(part):
            raise ValueError(f"the {what} has shape {shape_of(part)} where {shape_of(x)} is needed")
    return parts
