"""Recording a `cond` or a `while_loop` as a real branch or loop.

The user's functions are called once, only to see their ops, whether or not the data would reach
them. So they must change nothing outside themselves and read no value. If they do, the recording
is dropped before it has had any effect, and Python runs the `if` or the `while`.

An op has one result, so all parts of a carry are held in float64, and converted in the body.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autograd.core.op import Op
from autograd.core.tensor import Tensor, as_tensor
from autograd.jit.guards.names import Names
from autograd.jit.guards.profiler import unprofiled
from autograd.jit.guards.watch import Watch
from autograd.jit.record.recorder import Recorder
from autograd.jit.scans.body import Body, BodyRecorder
from autograd.jit.scans.guarded import Branch, While
from autograd.jit.scans.repeat import InternalOp
from autograd.modes import local, switch
from autograd.ops.elementwise import identity, select
from autograd.ops.logic import require_within
from autograd.ops.operands import NO_OPTIONS
from autograd.ops.shape import astype
from autograd.transforms.control import Conditional, Tensors, WhileLoop

T = TypeVar("T")
Roll = Callable[[Any, Recorder], Any]  # makes one op of control flow inside a body
_EXACT = 2.0**53 - 1  # float64 holds all integers up to this
_to_integer = InternalOp("to_integer", lambda x, dtype: np.asarray(x).astype(dtype), None)


class _Unrecordable(BaseException):
    """Ends a recording. It is no Exception, so that the user's handlers let it through."""


class _Kind(NamedTuple):
    """What a part of a carry, or a result of a branch, is in the user's code."""

    cls: type[Tensor]
    dtype: np.dtype[Any]
    tracked: bool

    @staticmethod
    def of(x: Tensor) -> _Kind:
        return _Kind(x._result_type, x.dtype, x.requires_grad and local.modes.tracking)

    def joined(self, other: _Kind) -> _Kind:
        """The kind that can hold both."""
        cls = max(self.cls, other.cls, key=lambda cls: cls._rank)
        return _Kind(cls, np.result_type(self.dtype, other.dtype), self.tracked or other.tracked)

    def restored(self, x: Tensor) -> Tensor:
        """A float64 Tensor as one of this kind."""
        with switch("tracking", self.tracked):
            is_integer = self.dtype.kind in "iu"
            x = _to_integer(x, dtype=self.dtype) if is_integer else astype(x, self.dtype)
            return self.cls._apply(identity, (x,), NO_OPTIONS)  # type: ignore[no-any-return]


def _widened(x: Tensor) -> Tensor:
    if x.dtype.kind == "c" or x.dtype.itemsize > 8:
        raise _Unrecordable
    if x.dtype.kind in "iu" and x.dtype.itemsize == 8:
        require_within(x, -_EXACT, _EXACT, "a compiled loop or branch cannot hold the integer {}")
    return astype(x, np.float64)


def _placeholder(x: Tensor, tracked: bool, dtype: Any = None) -> Tensor:
    """An input of a body, with the present value of `x`."""
    leaf = x._result_type._leaf(np.array(x._data, dtype))
    leaf._tracked = tracked
    return leaf


class _SpeculativeRecorder(BodyRecorder):
    """Records code that may not be meant to run, and stops it before it can have an effect."""

    passes_ops_on = False

    def __init__(self, given: Sequence[Tensor], outer: Recorder, roll: Roll) -> None:
        self._roll = roll
        self._views: set[Tensor] = set()  # older ones, whose serial a refresh may have raised
        super().__init__(given, outer, outer.native, is_speculative=True)

    def _key(self, x: Any, data: Any) -> Any:
        return x if isinstance(x, Tensor) and x in self._views else super()._key(x, data)

    def reads(self, tensor: Tensor, field: str) -> None:
        is_older_view = tensor._view is not None and tensor.serial < self._start
        super().reads(tensor, field)
        if is_older_view:  # its value outlives the body, so the outer program has to compute it
            self._views.add(tensor)
            with switch("observer", self.outer), switch("tracking", True):
                tensor._refresh()

    def _require(self, condition: bool) -> None:
        if not condition:
            raise _Unrecordable

    def _is_tracked_alike(self, x: Any, slot: Any) -> bool:
        # A `grad` in the body makes tracked leaves of untracked values.
        return super()._is_tracked_alike(x, slot) or (x.op is None and x.serial > self._start)

    def level_of(self, op: Op, inputs: Sequence[Any]) -> None:
        self._require(op.pure)  # this hook is the one that comes before the op runs

    def repeats(self, loop: Any) -> Any:
        return self._roll(loop, self)

    def writes(self, tensor: Tensor, field: str) -> None:
        if field != "requires_grad" or tensor.serial < self._start:
            super().writes(tensor, field)

    def escape(self, how: str, node: Any = None) -> None:
        super().escape(how, node)
        self._require(not self.refusal)


def _without_effects(
    function: Callable[[], T], recorder: _SpeculativeRecorder, users: Sequence[Callable[..., Any]]
) -> T:
    """Record `function`, which calls the functions `users`. They must not change Python's state."""

    def new_watch() -> Watch:
        watch = Watch(Names(), users[0], {})
        for other in users[1:]:
            watch.whole(getattr(other, "__name__", "function"), other)
        watch.settle()
        return watch

    watch = unprofiled(new_watch)
    try:
        with switch("observer", recorder):
            result = watch.run(function)
        if unprofiled(watch.objection):
            raise _Unrecordable
    except (Exception, _Unrecordable):
        unprofiled(watch.restore)
        raise
    return result


def _body(recorder: _SpeculativeRecorder, results: Tensors, carried: int, sequences: int) -> Body:
    with switch("observer", recorder):
        body = unprofiled(partial(recorder.body, results, carried, sequences))
    if body is None or not results:
        raise _Unrecordable
    return body


def rolled_cond(conditional: Conditional, outer: Recorder, roll: Roll) -> Tensors | None:
    """The results of a `cond`, from an op for each branch; or None if it cannot be recorded."""
    predicate = conditional.predicate
    if not outer.is_variable(predicate):
        return None
    kinds: list[list[_Kind]] = []

    def run(branch: Callable[[], Tensors]) -> Tensors:
        results = branch()
        kinds.append([*map(_Kind.of, results)])
        return [*map(_widened, results)]

    try:
        sides = []
        for branch, guard in zip(conditional.branches, (predicate, ~predicate), strict=True):
            recorder = _SpeculativeRecorder([], outer, roll)
            results = _without_effects(partial(run, branch), recorder, conditional.functions)
            op = Branch(_body(recorder, results, 0, 0))
            sides.append(op.results([*recorder.fixed, guard]))
    except (Exception, _Unrecordable):  # Python's `if` raises the error again, if it is a real one
        return None
    pairs = zip(map(_Kind.joined, *kinds), *sides, strict=True)
    return [kind.restored(select(predicate, yes, no)) for kind, yes, no in pairs]


def rolled_while(loop: WhileLoop, outer: Recorder, roll: Roll) -> tuple[Tensors, Tensors] | None:
    """The results of a `WhileLoop`, from one op; or None if it cannot be recorded."""
    try:
        kinds, body, fixed = _settled(loop, outer, roll)
        operands = *loop.init, *loop.xs, *fixed, loop.enter
        if outer.is_speculative and not any(map(outer.is_variable, operands)):
            return None  # its results become constants, so they have to be computed
        inputs = [*map(_widened, loop.init), as_tensor(0.0), *loop.xs, *fixed, loop.enter]
        parts = While(body, loop.length, [i for i, x in enumerate(kinds) if x.tracked]).results(
            inputs
        )
    except (Exception, _Unrecordable):  # Python's `while` raises the error again, if it is real
        return None
    carry = [kind.restored(x) for kind, x in zip(kinds, parts, strict=False)]
    return carry, [kinds[0].restored(parts[body.carried])] if loop.xs else []


def _settled(loop: WhileLoop, outer: Recorder, roll: Roll) -> tuple[list[_Kind], Body, Tensors]:
    """Record the step until it keeps the kinds of the carry. Also gives its fixed inputs."""
    kinds, found = [*map(_Kind.of, loop.init)], list[_Kind]()
    init = [*map(_widened, loop.init)]

    def run(given: Tensors, count: Tensor, row: Tensors) -> Tensors:
        carry, again = loop.step([k.restored(x) for k, x in zip(kinds, given, strict=True)], row)
        found[:] = [kind.joined(_Kind.of(x)) for kind, x in zip(kinds, carry, strict=True)]
        carry, count = [*map(_widened, carry)], count + 1.0
        return [*carry, count, *(carry[:1] if row else []), count, _widened(again)]

    while True:  # a kind only ever widens, or becomes tracked
        carry = [_placeholder(x, kind.tracked) for x, kind in zip(init, kinds, strict=True)]
        count, row = Tensor(0.0), [_placeholder(x[0], _Kind.of(x).tracked) for x in loop.xs]
        recorder = _SpeculativeRecorder([*carry, count, *row], outer, roll)
        function = partial(run, carry, count, row)
        if loop.sample:
            _without_effects(loop.sample, _SpeculativeRecorder([], outer, roll), loop.functions)
            with switch("observer", recorder):
                results = unprofiled(function)
        else:
            results = _without_effects(function, recorder, loop.functions)
        if found == kinds:
            return kinds, _body(recorder, results, len(carry) + 1, len(row)), recorder.fixed
        kinds = found.copy()
