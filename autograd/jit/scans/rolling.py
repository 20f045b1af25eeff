"""Turning a `scan` into a loop: its first steps run as usual, and one of them becomes the body.

That is right only if each later step would do the same. So the step must leave Python's state and
older Tensors alone, and read no value. Any other scan is unrolled.
"""

from functools import partial
from typing import Any

import numpy as np

from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.jit.guards.names import Names
from autograd.jit.guards.profiler import unprofiled
from autograd.jit.guards.watch import Watch
from autograd.jit.record.arguments import is_numeric
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Array, Number
from autograd.jit.scans.body import Body, BodyRecorder
from autograd.jit.scans.control import rolled_cond, rolled_while
from autograd.jit.scans.repeat import Repeat, backward, repeated
from autograd.modes import switch
from autograd.ops.elementwise import identity
from autograd.ops.shape import concatenate, stack
from autograd.transforms.control import Conditional, WhileLoop
from autograd.transforms.loops import Loop, Parts

ControlFlow = Loop | Conditional | WhileLoop
FEWEST_STEPS = 16  # fewer run faster unrolled, and are soon built
_MOST_TRIES = 3  # steps that the parts of a carry may take to settle on a dtype and on tracking


class _RoundRecorder(BodyRecorder):
    """The recorder of a user's step, which may hold another scan, but no sweep."""

    def repeats(self, loop: ControlFlow) -> object:
        return rolled(loop, self)

    def summed(self, node: Any, gradient: Any) -> Any:
        self._require(False)  # whether it builds a graph depends on more than the ops show
        return super().summed(node, gradient)


def rolled(flow: ControlFlow, outer: Recorder) -> object:
    """The results of a `scan`, `cond` or `while_loop`, or None to leave it to Python."""
    if isinstance(flow, Loop):
        return _rolled_scan(flow, outer)
    if outer.refusal:
        return None
    if isinstance(flow, Conditional):
        return rolled_cond(flow, outer, rolled)
    return rolled_while(flow, outer, rolled)


def _rolled_scan(loop: Loop, outer: Recorder) -> tuple[Parts, Parts]:
    """The results of `loop`, which the recorder `outer` sees as one op if that is possible."""
    if loop.length < FEWEST_STEPS:
        return loop.unrolled(loop.init, [])
    watch = unprofiled(partial(Watch, Names(), loop.function, {}))
    carry, y = watch.run(partial(loop.step, loop.init, loop.row(0)))
    ys = [y]
    for done in range(1, 1 + _MOST_TRIES):
        row = loop.row(done)
        has_nodes = any(isinstance(x, Node) for x in (*carry, *row, *y))
        if not (has_nodes and all(map(_is_array, (*carry, *row))) and _is_pure(watch)):
            break
        if not (all(isinstance(x, Tensor) for x in (*carry, *row)) or outer.may_use_tracers()):
            break
        given = [_as_tensor(x) for x in (*carry, *row)]
        recorder = _RoundRecorder(given, outer, outer.native)
        try:
            with switch("observer", recorder):
                carry, y = watch.run(partial(loop.step, given[: len(carry)], given[len(carry) :]))
        except (AttributeError, TypeError):  # it may need NumPy's own arrays
            if not _is_pure(watch) or all(isinstance(x, Tensor) for x in (*carry, *row)):
                raise
            break
        ys.append(y)
        if recorder.refusal or not _is_pure(watch):
            break
        if not all(isinstance(x, Tensor) and type(x) is not Number for x in (*carry, *y)):
            break
        if list(map(_kind, carry)) == list(map(_kind, given[: len(carry)])):
            with switch("observer", recorder):
                body = recorder.body([*carry, *y], len(carry), len(row))
            if body is None or not _has_gradient(body, [*given, *recorder.fixed]):
                break
            return _rest(loop, body, carry, ys, recorder.fixed)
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
    if not results or results[0].dtype.kind != "f":
        return False
    needed = [x._tracked for x in inputs]
    return not any(needed) or backward(body, needed, range(len(results))) is not None


def _is_pure(watch: Watch) -> bool:
    return not watch.identities and unprofiled(watch.objection) is None


def _is_array(x: Any) -> bool:
    if isinstance(x, Node):
        return isinstance(x, Tensor) and type(x) is not Number
    return is_numeric(np.asarray(x) if isinstance(x, np.generic) else x)


def _as_tensor(x: Any) -> Tensor:
    """A Tensor of its own, since one may be two parts of the carry, or be used directly too."""
    return x.copy() if isinstance(x, Tensor) else Array._leaf(np.array(x))


def _kind(x: Tensor) -> tuple[Any, ...]:
    return type(x), x.dtype, x._tracked


def _like(x: Tensor, like: Tensor) -> Tensor:
    """A part of the loop's result, as the kind of Tensor that the step gives for it."""
    with switch("tracking", like._tracked):
        x = (Tensor if isinstance(like, Array) else like)._apply(identity, (x,), {})
    return Array._leaf(x._data) if isinstance(like, Array) else x
