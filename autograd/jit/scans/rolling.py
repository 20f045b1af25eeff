"""Turning a `scan` into a loop: its first steps run as usual, and one of them becomes the body.

That is right only if each later step would do the same. So the step must leave Python's state and
older Tensors alone, and read no value. Any other scan is unrolled.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.jit.guards.names import Names
from autograd.jit.guards.watch import Watch
from autograd.jit.record.arguments import is_numeric
from autograd.jit.record.stand_ins import Array, Number, marked
from autograd.jit.scans.body import Body, Scribe
from autograd.jit.scans.repeat import Repeat, backward, repeated
from autograd.modes import Observer, switch
from autograd.ops.shape import concatenate, stack
from autograd.transforms.loops import Loop, Parts

FEWEST_STEPS = 16  # fewer run faster unrolled, and are soon built
_MOST_TRIES = 3  # steps that the parts of a carry may take to settle on a dtype and on tracking


class _Scribe(Scribe):
    """The scribe of a user's step, which may hold another scan, but no sweep."""

    def repeats(self, loop: Loop) -> tuple[Parts, Parts]:
        return rolled(loop, self, self.varies, self.native)

    def summed(self, node: Any, gradient: Any) -> Any:
        self.failed = True  # whether it builds a graph depends on more than the ops show
        return self.outer.summed(node, gradient)


def rolled(
    loop: Loop, outer: Observer, varies: Callable[[Any], bool], native: bool
) -> tuple[Parts, Parts]:
    """The results of `loop`, for a recorder. See `Scribe` for the other arguments."""
    if loop.length < FEWEST_STEPS:
        return loop.unrolled(loop.init, [])
    with _unwatched():
        watch = Watch(Names(), loop.function, {}, True)
    with watch.over_call(lambda frame: None):
        carry, y = loop.step(loop.init, loop.row(0))
    ys = [y]
    for done in range(1, 1 + _MOST_TRIES):
        row = loop.row(done)
        has_nodes = any(isinstance(x, Node) for x in (*carry, *row, *y))
        if not (has_nodes and all(map(_is_array, (*carry, *row))) and _is_pure(watch)):
            break
        given = [_as_tensor(x) for x in (*carry, *row)]
        scribe = _Scribe(given, outer, varies, native)
        try:
            with switch("observer", scribe), watch.over_call(lambda frame: None):
                carry, y = loop.step(given[: len(carry)], given[len(carry) :])
        except (AttributeError, TypeError):  # it may need NumPy's own arrays
            if not _is_pure(watch):
                raise
            break
        ys.append(y)
        if scribe.failed or not _is_pure(watch):
            break
        if not all(isinstance(x, Tensor) and type(x) is not Number for x in (*carry, *y)):
            break
        if list(map(_kind, carry)) == list(map(_kind, given[: len(carry)])):
            body = scribe.body([*carry, *y], len(carry), len(row))
            if body is None or not _has_gradient(body, [*given, *scribe.fixed]):
                break
            return _rest(loop, body, carry, ys, scribe.fixed)
    return loop.unrolled(carry, ys)


def _rest(
    loop: Loop, body: Body, carry: Parts, ys: list[Parts], fixed: Parts
) -> tuple[Parts, Parts]:
    """The results of `loop`, whose first steps have given `carry` and `ys`."""
    count, order = loop.length - len(ys), -1 if loop.reverse else 1
    sequences = [x[:count] if loop.reverse else x[len(ys) :] for x in loop.xs]
    parts = repeated(Repeat(body, count, loop.reverse), [*carry, *sequences, *fixed])
    parts = [_like(x, like) for x, like in zip(parts, [*carry, *ys[-1]], strict=False)]
    firsts = map(stack, zip(*ys[::order], strict=True))
    pairs = zip(firsts, parts[len(carry) :], strict=True)
    return parts[: len(carry)], [concatenate(pair[::order]) for pair in pairs]


def _has_gradient(body: Body, inputs: list[Tensor]) -> bool:
    results = body.program.results
    if results[0].dtype.kind != "f":
        return False
    needed = [x._tracked for x in inputs]
    return not any(needed) or backward(body, needed, range(len(results))) is not None


@contextmanager
def _unwatched() -> Iterator[None]:
    """The watch over the whole call would take another watch's doings for reflection."""
    hook = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(hook)


def _is_pure(watch: Watch) -> bool:
    with _unwatched():
        is_odd = watch.objection or watch.identities or watch.has_side_effects()
        return not is_odd and watch.is_untouched()


def _is_array(x: Any) -> bool:
    if isinstance(x, Node):
        return isinstance(x, Tensor) and type(x) is not Number
    return is_numeric(np.asarray(x) if isinstance(x, np.generic) else x)


def _as_tensor(x: Any) -> Tensor:
    """A Tensor of its own, since one may be two parts of the carry, or be used directly too."""
    return x.copy() if isinstance(x, Tensor) else marked(Tensor._leaf(np.array(x)), Array)


def _kind(x: Tensor) -> tuple[Any, ...]:
    return type(x), x.dtype, x._tracked


def _like(x: Tensor, like: Tensor) -> Tensor:
    """A part of the loop's result, as the kind of Tensor that the step gives for it."""
    with switch("tracking", like._tracked):
        x = x.copy()
    return marked(x, Array) if isinstance(like, Array) else x
