"""The op that repeats a body, and its gradient: another such op, which runs the other way."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.backward import sweep
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.jit import native
from autograd.jit.exclusive import Mutex
from autograd.jit.guards.profiler import unprofiled
from autograd.jit.program import LoopForm, Operands, simplified
from autograd.jit.record.tracers import Number
from autograd.jit.scans.body import Body, BodyRecorder, as_operand, hoisted
from autograd.modes import Observer, local, switch
from autograd.ops.operands import NO_OPTIONS, Shape, quiet
from autograd.ops.shape import astype, concatenate

if TYPE_CHECKING:
    from autograd.jit.native.scan import LoopStage


class InternalOp(Op):
    """An op that is trusted like a row of the op table, though it is none."""

    builtin = pure = True


class PackedOp(InternalOp):
    """An op with several results of these `shapes`, which it packs into one vector."""

    def __init__(self, name: str, shapes: Sequence[Shape]) -> None:
        super().__init__(name, self._forward, vjp=self._vjp)
        self.shapes = list(shapes)
        self._edges = [0, *accumulate(map(math.prod, shapes))]
        self._reached: set[int] = set()
        self._is_taken = False

    def _forward(self, *inputs: Any) -> NDArray[Any]:
        raise NotImplementedError

    def _vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        raise NotImplementedError

    def part(self, whole: Any, i: int) -> Any:
        """One result, or its gradient, from the vector."""
        return whole[self._edges[i] : self._edges[i + 1]].reshape(self.shapes[i])

    def parts(self, whole: Any) -> list[Any]:
        """All results, from the vector."""
        parts = [self.part(whole, i) for i in range(len(self.shapes))]
        return [_Arrival(self, i)(x) if isinstance(x, Tensor) else x for i, x in enumerate(parts)]

    def results(self, inputs: Sequence[Any]) -> list[Any]:
        """Apply the op. The results are Tensors if an input is one, and otherwise arrays."""
        if any(isinstance(x, Tensor) for x in inputs):
            return self.parts(Tensor._apply(self, tuple(inputs), NO_OPTIONS))
        return self.parts(self.forward(*inputs))

    def reach(self, i: int) -> None:
        """Note that the present sweep has a gradient for a result."""
        if self._is_taken:
            self._reached, self._is_taken = set(), False
        self._reached.add(i)

    def take_reached(self) -> list[int]:
        """The results that have a gradient. The others must not be given zeros: 0 * inf is NaN."""
        self._is_taken = True  # not cleared yet, since `vmap` may apply this op once per example
        return sorted(self._reached)


@dataclass(unsafe_hash=True)
class Repeat(PackedOp):
    """`length` rounds of a body. Its results are the last carry, and then the rows of each `y`."""

    body: Body
    length: int
    reverse: bool
    name = "scan"
    guarded = repeats_rows = False  # see guarded.py

    def __post_init__(self) -> None:
        results, carried = enumerate(self.body.program.results), self.body.carried
        shapes = [x.shape if i < carried else (self.length, *x.shape) for i, x in results]
        super().__init__(self.name, shapes)

    @quiet
    def _forward(self, *inputs: Any) -> NDArray[Any]:
        body, arrays = self.body, [np.asarray(x, order="C") for x in inputs]
        if body.native:
            key = "stage", self.name, self.reverse
            if key not in body.derived:
                given = [(i, 0) for i in range(1 + len(inputs))]
                body.derived[key] = unprofiled(partial(self.native_stage, given)), Mutex()
            stage, mutex = body.derived[key]
            whole = np.empty(self._edges[-1], body.program.results[0].dtype)
            with mutex.lock:  # it has one set of buffers
                stage.length = self.length
                if not stage((whole, *arrays)):
                    return whole
        return self.on_numpy(arrays)  # if a native check has failed, this raises the op's error

    def on_numpy(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        """The packed results, computed round by round in Python."""
        body, edges = self.body, self._edges
        whole = np.zeros(edges[-1], body.program.results[0].dtype)
        outputs = [whole[a:b] for a, b in pairwise(edges)]
        tables = [x.reshape(self.length, -1) for x in outputs[body.carried :]]
        carry, sequences, fixed = body.split(arrays[:-1] if self.guarded else arrays)
        length = 0 if self.guarded and not arrays[-1] else self.length
        for row in range(length)[:: -1 if self.reverse else 1]:
            while True:
                results = body.on_numpy(*carry, *(x[row, ...] for x in sequences), *fixed)
                carry = results[: body.carried]
                if not (self.repeats_rows and results[-1]):
                    break
            for table, y in zip(tables, results[body.carried :], strict=True):
                table[row] = y.reshape(-1)
        for output, last in zip(outputs, carry, strict=False):
            output[...] = last.reshape(-1)
        return whole

    def native_stage(self, given: Sequence[tuple[int, int]]) -> "LoopStage":
        """The loop as a stage of a native program. See `native.build_scan`."""
        body = self.body
        form = LoopForm(body.carried, body.sequences, self.reverse, self.guarded, self.repeats_rows)
        return native.build_scan(simplified(body.program), form, self.length, given)

    def _vjp(self, g: Any, out: Any, inputs: Operands, needed: Sequence[bool]) -> list[Any]:
        """Go back round by round until the same parts of the carry have a gradient in each, and
        then through all other rounds in one loop."""
        body, carried = self.body, self.body.carried
        reached = self.take_reached()
        _, sequences, fixed = body.split(inputs)
        parts = self.parts(out) if keeping(body) is body else repeated(self, inputs, keeps=True)
        ys = [i for i in reached if i >= carried]
        rows = [*(parts[-carried:] if carried else []), *sequences, *(self.part(g, i) for i in ys)]
        carry = {i: self.part(g, i) for i in reached if i < carried}
        totals: dict[int, Any] = {}
        pieces: list[tuple[int, dict[int, Any]]] = []  # so many rows of the sequences' gradients
        left, dtype = self.length, body.program.results[0].dtype
        while left and (carry or ys):
            back = backward(body, needed, [*carry, *ys])
            if back is None:
                raise NotImplementedError("this derivative of a scan cannot be compiled")
            count = left if back.carry == [*carry] else 1
            start, left = self.length - left if self.reverse else left - count, left - count
            sums = [totals.get(i, np.zeros(inputs[i].shape, dtype)) for i in back.totals]
            span = [x if count == self.length else x[start : start + count] for x in rows]
            found = back.run([*carry.values(), *sums], span, fixed, count, not self.reverse)
            carry = {i: found[i] for i in back.carry}
            totals |= {i: found[i] for i in back.totals}
            pieces.append((count, {i: found[i] for i in back.rows}))
        pieces = [*pieces, (left, {})][:: 1 if self.reverse else -1]
        for i in {i for _, piece in pieces for i in piece}:
            x = inputs[i]
            blocks = [p.get(i, np.zeros((n, *x.shape[1:]), dtype)) for n, p in pieces if n]
            totals[i] = concatenate(blocks) if len(blocks) > 1 else blocks[0]
        return [(carry | totals).get(i) for i in range(len(inputs))]


class _Arrival(InternalOp):
    """The identity, which tells a loop that a gradient has come to one of its parts."""

    def __init__(self, loop: PackedOp, part: int) -> None:
        def rule(g: Any, out: Any, x: Any) -> Any:
            loop.reach(part)
            return g

        super().__init__("identity", lambda x: x, rule, batch=lambda op, inputs, *_: op(*inputs))

    def __eq__(self, other: object) -> bool:
        return type(other) is _Arrival

    def __hash__(self) -> int:
        return 0


def repeated(loop: Repeat, inputs: Operands, keeps: bool = False) -> list[Any]:
    """The last carry and the stacked `y`s. If it `keeps`, or is tracked, each carry follows."""
    tensors = [x for x in inputs if isinstance(x, Tensor)]
    if keeps or (local.modes.tracking and any(x._tracked for x in tensors)):
        loop = Repeat(keeping(loop.body), loop.length, loop.reverse)
    return loop.results(inputs)


def keeping(body: Body) -> Body:
    """A body whose `y` ends with the carry that it was given, which the gradient will need."""
    program = body.program
    carry, ys = program.inputs[: body.carried], program.results[body.carried :]
    if not carry or ys[-len(carry) :] == carry:
        return body
    if "keeping" not in body.derived:
        program = replace(program, results=program.results + carry)
        body.derived["keeping"] = replace(body, program=program, derived={}).interned()
    longer: Body = body.derived["keeping"]
    return longer


@dataclass
class Backward:
    """One round of a loop's gradient. Its lists are positions among the forward body's inputs.

    Its carry is the gradient of the forward carry, and the `totals` of fixed inputs so far. Its
    sequences are the forward body's carry and sequences, and the gradients of `y`. It gives the
    gradients of `carry`, the new `totals`, and the gradients of the sequences' `rows`.
    """

    carry: list[int]
    totals: list[int]
    rows: list[int]
    constants: list[Tensor]  # large ones, its last inputs
    body: Body

    def run(
        self, carry: list[Any], rows: list[Any], fixed: list[Any], count: int, reverse: bool
    ) -> dict[int, Any]:
        """The gradients after `count` rounds, by their position."""
        body, positions = self.body, [*self.carry, *self.totals, *self.rows]
        is_recorded = any(isinstance(x, Tensor) for x in (*carry, *rows))
        fixed = [*fixed, *(x if is_recorded else x._data for x in self.constants)]
        if not positions:
            return {}
        if count == 1:
            found = dict(zip(positions, body([*carry, *(x[0] for x in rows), *fixed]), strict=True))
            return found | {i: found[i][None] for i in self.rows}
        inputs = [*carry, *rows, *fixed]
        if is_recorded and local.modes.observer is not None:  # it pays only in a compiled program
            body, inputs = hoisted(body, inputs)
        return dict(zip(positions, repeated(Repeat(body, count, reverse), inputs), strict=False))


def backward(body: Body, needed: Sequence[bool], reached: Collection[int]) -> Backward | None:
    """The gradient for the `needed` inputs from the `reached` results, if ops can describe it."""
    key = tuple(needed), tuple(reached)
    if key not in body.derived:
        with switch("observer", None), switch("tracking", True), switch("sweeping", False):
            body.derived[key] = _derived(body, needed, reached)
    back: Backward | None = body.derived[key]
    return back


@quiet
def _derived(body: Body, needed: Sequence[bool], reached: Collection[int]) -> Backward | None:
    slots, results, carried = body.program.inputs, body.program.results, body.carried
    first_fixed = carried + body.sequences
    inputs = [
        Number._leaf(x) if slot.weak else _leaf(x, i < carried or needed[i])
        for i, (x, slot) in enumerate(zip(body.examples, slots, strict=True))
    ]
    weights = {i: _leaf(np.zeros(results[i].shape, results[i].dtype)) for i in reached}
    dtype = results[0].dtype
    totals = {i: _leaf(np.zeros(x.shape, dtype)) for i, x in enumerate(slots) if i >= first_fixed}
    carry = [x for i, x in weights.items() if i < carried]
    rows = [*inputs[:first_fixed], *(x for i, x in weights.items() if i >= carried)]

    recorder = BodyRecorder(
        [*carry, *rows, *inputs[first_fixed:]], Observer(), body.native, is_speculative=True
    )
    with switch("observer", recorder):
        outputs = body(inputs)
        seed = InternalOp("seed", lambda *_: np.zeros(()), vjp=lambda *_: list(weights.values()))
        with switch("observer", None):
            root = Tensor._apply(seed, tuple(outputs[i] for i in weights), NO_OPTIONS)
        sources = [x for x in inputs if x._tracked]
        found = sweep(root, Tensor(1.0), sources=sources, create_graph=True)
        gradients = {i: found[x] for i, x in enumerate(inputs) if found.get(x) is not None}
        summed = [i for i in gradients if i >= first_fixed]
        for place, i in enumerate(summed, len(carry)):  # the totals are carried too
            recorder.add_input(totals[i])
            recorder.program.inputs.insert(place, recorder.program.inputs.pop())
            gradients[i] = totals[i] + gradients[i]
        to_carry = [i for i in gradients if i < carried]
        to_rows = [i for i in gradients if carried <= i < first_fixed]
        narrow = [i for i in to_rows if np.can_cast(slots[i].dtype, dtype)]
        gradients |= {i: astype(gradients[i], dtype) for i in narrow}
    parts = [as_operand(gradients[i]) for i in (*to_carry, *summed, *to_rows)]
    back = recorder.body(parts, len(carry) + len(summed), len(rows))
    return None if back is None else Backward(to_carry, summed, to_rows, recorder.fixed, back)


def _leaf(array: NDArray[Any], tracked: bool = True) -> Tensor:
    leaf = Tensor._leaf(array.view())
    leaf._tracked = tracked
    return leaf
