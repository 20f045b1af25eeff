"""`cond` and `while_loop`: control flow that depends on the data, and still maps and compiles.

Each flattens its arguments into a `Conditional` or a `WhileLoop`. That runs as Python's `if` or
`while`, unless `compile` is recording and makes a real branch or loop of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.node import Node, raw
from autograd.core.tensor import Tensor, as_tensor
from autograd.modes import is_mapping, local, switch
from autograd.ops.elementwise import identity, select
from autograd.ops.logic import as_mask
from autograd.ops.operands import dtype_of, shape_of
from autograd.ops.shape import astype, reshape, stack
from autograd.transforms.batch import BatchTrace, is_mapped
from autograd.transforms.loops import copied, same_structure
from autograd.transforms.segments import Progress, in_segments
from autograd.transforms.trace import Function, leaves, rebuilt, returns_nodes, to_output

__all__ = ["cond", "while_loop"]

R = TypeVar("R")
Carry = TypeVar("Carry")
Tensors = list[Tensor]
_SEGMENT = 8  # iterations whose graph is held at once, in a loop that `recomputes`


@dataclass(frozen=True)
class Conditional:
    """The results of the first of two `branches` if `predicate` is true, or else of the second."""

    predicate: Tensor
    branches: Sequence[Callable[[], Tensors]]
    functions: Sequence[Function]  # the user's, which the branches call


@dataclass(frozen=True)
class WhileLoop:
    """If `enter` is true: for each row `x` of `xs`, `carry, again = step(carry, x)` while `again`.

    Without `xs` there is one empty row, which makes it a plain `while`. With them, the loop also
    gives the first part of the carry as it is at the end of each row.
    """

    step: Callable[[Tensors, Tensors], tuple[Tensors, Tensor]]
    init: Tensors
    enter: Tensor
    xs: Tensors
    functions: Sequence[Function]  # the user's, which `step` calls
    recomputes: bool = False  # the backward pass calls `step` again, which saves the graph's memory
    # One call of the user's function, if `step` is many such calls among the library's own ops.
    # `compile` then watches only this for side effects, which is quicker.
    sample: Callable[[], object] | None = None

    @property
    def length(self) -> int:
        """The number of rows."""
        return len(self.xs[0]) if self.xs else 1

    def run(self) -> tuple[Tensors, Tensors]:
        """The last carry; and in a list, if there are `xs`, its first part for each row."""
        loop = _masked(self) if is_mapping() else self
        carry, ys = loop._run()
        return carry[: len(self.init)], ys

    def _run(self) -> tuple[Tensors, Tensors]:
        modes, observer = local.modes, local.modes.observer
        if isinstance(observer, BatchTrace) and observer.watcher.records:
            # `compile` sees only whole batches. A `grad` inside the vmap needs the other graph.
            if not (modes.differentiating and modes.tracking):
                return _on_batches(self, observer)
        elif observer is not None and (results := observer.repeats(self)):
            return results  # type: ignore[no-any-return]
        if not self.enter:
            return self.init, []
        if self.recomputes and observer is None and modes.tracking:
            return in_segments(partial(self._advance, most=_SEGMENT), self.init, self.length)
        return self._advance(self.init, 0, most=np.inf)[:2]

    def _advance(self, carry: Tensors, row: int, most: float) -> Progress:
        """Go on from `row` for at `most` so many iterations."""
        ys, done = [], 0
        while row < self.length and done < most:
            carry, again = self.step(carry, [x[row] for x in self.xs])
            done += 1
            if not again:
                ys += carry[:1] if self.xs else []
                row += 1
        return Progress(carry, [stack(ys)] if ys else [], row)


def cond(
    pred: ArrayLike, true_fun: Callable[..., R], false_fun: Callable[..., R], *operands: object
) -> R:
    """`true_fun(*operands)` if `pred` is true, or else `false_fun(*operands)`.

    Unlike an `if`, it compiles to a branch, and works under `vmap`, which runs both functions
    and picks for each example. So both must give the same structure and shapes.

    Args:
        pred: one boolean or number.
        true_fun: what is computed if `pred` is true.
        false_fun: what is computed otherwise.
        *operands: the arguments of either function.

    >>> from autograd import grad
    >>> grad(lambda x: cond(x > 0, np.sqrt, np.negative, x))(-4.0)
    -1.0
    """
    if not (callable(true_fun) and callable(false_fun)):
        raise TypeError("cond takes two functions, as in cond(x > 0, np.sqrt, np.negative, x)")
    predicate, observer = _predicate(pred, "the predicate of cond"), local.modes.observer
    first: list[R] = []

    def call(function: Callable[..., R], parts: Sequence[Any]) -> R:
        result = function(*rebuilt(operands, map(copied, parts)))
        numbers = (np.array(y)[()] if type(y) in (float, int) else y for y in leaves(result))
        return rebuilt(result, numbers)  # type: ignore[no-any-return]

    def branch(function: Callable[..., R], parts: Sequence[Any]) -> Tensors:
        result = call(function, parts)
        first.append(result)
        return [as_tensor(y) for y in same_structure(first[0], result, "result of false_fun")]

    parts = leaves(operands)
    if isinstance(pred, Tensor) and isinstance(observer, BatchTrace):
        if is_mapped(predicate) or observer.watcher.records:
            yes = branch(true_fun, [_gated(predicate, x) for x in parts])
            no = branch(false_fun, [_gated(~predicate, x) for x in parts])
            return rebuilt(first[0], map(partial(select, predicate), yes, no))  # type: ignore[no-any-return]
    elif isinstance(pred, Tensor) and observer is not None:
        branches = [partial(branch, function, parts) for function in (true_fun, false_fun)]
        if results := observer.repeats(Conditional(predicate, branches, (true_fun, false_fun))):
            return rebuilt(first[0], results)  # type: ignore[no-any-return]
    return call(true_fun if predicate else false_fun, parts)


def while_loop(
    cond_fun: Callable[[Carry], ArrayLike], body_fun: Callable[[Carry], Carry], init_val: Carry
) -> Carry:
    """Replace a value by `body_fun(value)` while `cond_fun(value)` is true, and return it.

    Unlike a `while`, it compiles to a loop, and under `vmap` each example stops in its own time.
    The gradient goes back through the iterations that ran.

    Args:
        cond_fun: a function of the value that gives one boolean.
        body_fun: a function that gives the next value, with the same structure and shapes.
        init_val: the first value: numbers, arrays or nodes, which can be nested. The two functions
            get a Tensor for each.

    >>> while_loop(lambda x: x < 100, lambda x: x * 3, 1.0)
    np.float64(243.0)

    The gradient's memory grows with the number of iterations. Under `vmap`, the loop runs until its
    last example has finished.

    To record this loop or a `cond`, `compile` calls each function once, whether or not the data
    leads there. The step runs eagerly if one changes anything outside itself, draws random numbers,
    reads a value, raises or applies an `Op` of your own. It also does for a complex value, an
    integer beyond 2**53, and a loop that lies in both a `vmap` and a `grad`.
    """

    def goes_on(carry: Tensors) -> Tensor:
        result = cond_fun(rebuilt(init_val, map(identity, carry)))
        return _predicate(result, "the result of cond_fun")

    def step(carry: Tensors, _: Tensors) -> tuple[Tensors, Tensor]:
        result = body_fun(rebuilt(init_val, map(identity, carry)))
        parts = same_structure(init_val, result, "value that body_fun returns")
        carry = [_as_carry(x, old.dtype) for x, old in zip(parts, carry, strict=True)]
        return carry, goes_on(carry)

    init = as_carry(leaves(init_val))
    carry, _ = WhileLoop(step, init, goes_on(init), [], (body_fun, cond_fun)).run()
    return rebuilt(init_val, as_results(carry, init_val))  # type: ignore[no-any-return]


def as_carry(parts: Sequence[Any]) -> Tensors:
    """A new Tensor for each part. Python's floats take the dtype of the float arrays among them."""
    dtypes = [dtype_of(x) for x in parts if not isinstance(raw(x), float)]
    floats = [dtype for dtype in dtypes if dtype.kind == "f"] or [np.dtype(np.float64)]
    return [_as_carry(x, np.result_type(*floats)) for x in parts]


def _as_carry(x: Any, dtype: np.dtype[Any]) -> Tensor:
    is_weak = isinstance(raw(x), float) and dtype.kind == "f"
    return identity(astype(as_tensor(x), dtype) if is_weak else as_tensor(x))


def as_floats(x: Tensor) -> Tensor:
    """`x`, in float64 if it holds integers or booleans."""
    return x if x.dtype.kind in "fc" else astype(x, np.float64)


def as_results(parts: Tensors, arguments: object) -> list[Any]:
    """`parts` as they are, or as plain numbers and arrays if nothing calls for nodes."""
    as_nodes = local.modes.observer is not None or returns_nodes(leaves(arguments))
    as_nodes = as_nodes or any(x.requires_grad for x in parts)
    return [to_output(x, as_nodes) for x in parts]


def _predicate(x: Any, what: str) -> Tensor:
    if x is None or callable(x) or np.prod(shape_of(x)) != 1:
        got = f"shape {shape_of(x)}" if shape_of(x) else f"a {type(x).__name__}"
        raise TypeError(
            f"{what} must be one boolean, but it is {got}. Reduce an array with any() or all(), "
            "or choose entry by entry with np.where."
        )
    mask: Tensor = as_mask(as_tensor(x))
    return reshape(mask, ()) if mask.shape else mask


def _gated(mask: Tensor, x: Any) -> Any:
    """`x`, which takes no gradient where `mask` is false, not even a NaN."""
    if not (isinstance(x, Node) and x.requires_grad):
        return x
    return select(mask, as_tensor(x), Tensor.detach(as_tensor(x)))


def _masked(loop: WhileLoop) -> WhileLoop:
    """The loop under `vmap`: it runs while any example is active, and only those are updated.

    A finished example repeats its last iteration in vain. The next one might raise, or put NaN
    into a gradient.
    """
    count, level = len(loop.init), local.modes.observer
    assert isinstance(level, BatchTrace)

    def step(state: Tensors, x: Tensors) -> tuple[Tensors, Tensor]:
        carry, before, active = state[:count], state[count:-1], state[-1]
        before = list(map(partial(select, active), carry, before))
        after, again = loop.step(before, x)
        carry, active = list(map(partial(select, active), after, carry)), again & active
        again = level.any_example(active)
        return [*carry, *before, active | ~again], again  # all are active again in the next row

    init = [*loop.init, *(_gated(loop.enter, x) for x in loop.init), loop.enter]
    return replace(loop, step=step, init=init, enter=level.any_example(loop.enter))


def _on_batches(loop: WhileLoop, level: BatchTrace) -> tuple[Tensors, Tensors]:
    """Run a masked loop outside the vmap, with a carry that holds all examples."""

    def step(batches: Tensors, x: Tensors) -> tuple[Tensors, Tensor]:
        def inside() -> tuple[Tensors, Tensor]:
            carry, again = loop.step([*map(level.wrap, batches)], [*map(level.wrap, x)])
            return [*map(level.unwrap, carry)], again

        return level.resume(inside)

    init, xs = [*map(level.unwrap, loop.init)], [*map(level.unwrap, loop.xs)]
    with switch("observer", level.outer):
        xs = [x.swapaxes(0, 1) for x in xs]
        carry, ys = replace(loop, step=step, init=init, xs=xs, sample=None)._run()
        ys = [y.swapaxes(0, 1) for y in ys]
    return [*map(level.wrap, carry)], [*map(level.wrap, ys)]
