"""The op that repeats a body, and its gradient: another such op, which runs the other way."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.backward import sweep
from autograd.core.tensor import Tensor
from autograd.jit import native
from autograd.jit.program import Slot, simplified
from autograd.jit.record.stand_ins import Number
from autograd.jit.scans.body import Body, Scribe
from autograd.jit.scans.hoisting import hoisted
from autograd.modes import Observer, local, switch
from autograd.ops.op import Op
from autograd.ops.operands import NO_OPTIONS, Shape
from autograd.ops.shape import reshape


class _Ours(Op):
    builtin = pure = True


@dataclass(unsafe_hash=True)
class Repeat(_Ours):
    """`length` rounds of a body. The result is one vector: the last carry, then the rows of `y`.

    `reached` has the parts that a gradient has come to. The others must be left out of the sweep,
    and not be given zeros, since 0 * inf is NaN.
    """

    body: Body
    length: int
    reverse: bool
    reached: set[int] = field(default_factory=set, compare=False)

    def __post_init__(self) -> None:
        super().__init__("scan", self._forward, vjp=self._vjp)
        self.shapes: list[Shape] = [
            x.shape if i < self.body.carried else (self.length, *x.shape)
            for i, x in enumerate(self.body.program.results)
        ]
        self._edges = np.cumsum([0, *map(math.prod, self.shapes)]).tolist()

    def part(self, whole: Any, i: int) -> Any:
        """One part of the result, or of its gradient."""
        return reshape(whole[self._edges[i] : self._edges[i + 1]], self.shapes[i])

    def parts(self, whole: Any) -> list[Any]:
        """The parts of the result."""
        return [_Arrival(self, i)(self.part(whole, i)) for i in range(len(self.shapes))]

    def _forward(self, *inputs: Any) -> NDArray[Any]:
        body, edges = self.body, self._edges
        whole = np.empty(edges[-1], body.program.results[0].dtype)
        arrays = [np.asarray(x, order="C") for x in inputs]
        if body.native:
            key = "stage", self.length, self.reverse
            if key not in body.derived:
                given = [(i, 0) for i in range(1 + len(inputs))]
                body.derived[key] = self.native_stage(given), threading.Lock()
            stage, lock = body.derived[key]
            with lock:  # it has one set of buffers
                if not stage((whole, *arrays)):
                    return whole
        outputs = [whole[edges[i] : edges[i + 1]].reshape(s) for i, s in enumerate(self.shapes)]
        _on_numpy(body, arrays, outputs, self._rows())  # which raises, if a native check has failed
        return whole

    def _rows(self) -> range:
        return range(self.length)[:: -1 if self.reverse else 1]

    def native_stage(self, given: Sequence[tuple[int, int]]) -> Callable[[Any], Any]:
        """The loop as a stage of a machine. See `native.build_scan`."""
        body, program = self.body, simplified(self.body.program)
        return native.build_scan(program, body.carried, body.sequences, self._rows(), given)

    def _vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        body, carried = self.body, self.body.carried
        _, sequences, fixed = body.split(inputs)
        parts = self.parts(out) if _keeping(body) is body else repeated(self, inputs, keeps=True)
        starts = parts[-carried:] if carried else []
        back = backward(body, needed, self.reached)
        if back is None:
            raise NotImplementedError("this derivative of a scan cannot be compiled")
        carry = [self.part(g, i) for i in back.carry]
        totals = [np.zeros(inputs[i].shape, inputs[i].dtype) for i in back.totals]
        rows = [*starts, *sequences, *(self.part(g, i) for i in back.ys)]
        gradients: list[Any] = [None] * len(inputs)
        if back.body is not None:
            body, given = back.body, [*carry, *totals, *rows, *fixed, *back.constants]
            if isinstance(g, Tensor):  # otherwise the call is over, and nothing records the sweep
                body, given = hoisted(body, given)
            found = repeated(Repeat(body, self.length, not self.reverse), given)
            for i, gradient in zip([*back.carry, *back.totals, *back.rows], found, strict=False):
                gradients[i] = gradient
        return gradients


class _Arrival(_Ours):
    """The identity, which tells a loop that a gradient has come to one of its parts."""

    def __init__(self, loop: Repeat, part: int) -> None:
        def rule(g: Any, out: Any, x: Any) -> Any:
            loop.reached.add(part)
            return g

        super().__init__("identity", lambda x: x, rule, batch=lambda op, inputs, *_: op(*inputs))

    def __eq__(self, other: object) -> bool:
        return type(other) is _Arrival

    def __hash__(self) -> int:
        return 0


def repeated(loop: Repeat, inputs: Sequence[Any], keeps: bool = False) -> list[Any]:
    """The last carry and the stacked `y`s. If it `keeps`, or is tracked, each carry follows."""
    tensors = [x for x in inputs if isinstance(x, Tensor)]
    if keeps or (local.modes.tracking and any(x._tracked for x in tensors)):
        loop = Repeat(_keeping(loop.body), loop.length, loop.reverse)
    whole = Tensor._apply(loop, tuple(inputs), NO_OPTIONS) if tensors else loop.forward(*inputs)
    return loop.parts(whole)


def _keeping(body: Body) -> Body:
    """A body whose `y` ends with the carry that it was given, which the gradient will need."""
    program = body.program
    carry, ys = program.inputs[: body.carried], program.results[body.carried :]
    if not carry or ys[-len(carry) :] == carry:
        return body
    if "keeping" not in body.derived:
        program = replace(program, results=program.results + carry)
        body.derived["keeping"] = replace(body, program=program, derived={}).interned()
    keeping: Body = body.derived["keeping"]
    return keeping


def _on_numpy(body: Body, inputs: list[Any], outputs: list[Any], rows: range) -> None:
    program = simplified(body.program)
    inputs = [float(x) if at.weak else x for x, at in zip(inputs, program.inputs, strict=True)]
    carry, sequences, fixed = body.split(inputs)
    for row in rows:
        given = [*carry, *(x[row, ...] for x in sequences), *fixed]
        values: dict[int, Any] = {x.number: array for x, array in program.constants.items()}
        values.update(zip([x.number for x in program.inputs], given, strict=True))
        for step in program.steps:
            operands = [values[x.number] if type(x) is Slot else x for x in step.inputs]
            result = step.op.forward(*operands, **step.options)
            values[step.output.number] = float(result) if step.output.weak else np.asarray(result)
        results = [values[x.number] for x in program.results]
        carry = results[: body.carried]
        for output, y in zip(outputs[body.carried :], results[body.carried :], strict=True):
            output[row] = y
    for output, last in zip(outputs, carry, strict=False):
        output[...] = last


@dataclass
class Backward:
    """The body of a gradient, with the positions that its parts have in the forward body.

    It carries the gradients of `carry` and the `totals` of fixed inputs. Its sequences are the
    forward body's carry and sequences, and the gradients of `ys`. It gives those of the `rows`.
    """

    carry: list[int]
    ys: list[int]
    totals: list[int] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    constants: list[Tensor] = field(default_factory=list)  # large ones, its last inputs
    body: Body | None = None  # if no gradient gets anywhere


def backward(body: Body, needed: Sequence[bool], reached: Collection[int]) -> Backward | None:
    """The gradient for the `needed` inputs from the `reached` results, if ops can describe it."""
    key = tuple(needed), frozenset(reached)
    if key not in body.derived:
        with switch("observer", None), switch("tracking", True), switch("sweeping", False):
            body.derived[key] = _derived(body, needed, set(reached))
    back: Backward | None = body.derived[key]
    return back


def _derived(body: Body, needed: Sequence[bool], reached: set[int]) -> Backward | None:
    slots, results, carried = body.program.inputs, body.program.results, body.carried
    first_fixed = carried + body.sequences
    inputs = [
        Number._leaf(x) if slot.weak else _leaf(x, i < carried or needed[i])
        for i, (x, slot) in enumerate(zip(body.examples, slots, strict=True))
    ]
    back = Backward(sorted(reached & {*range(carried)}), sorted(reached - {*range(carried)}))
    back.totals = [i for i in range(first_fixed, len(slots)) if needed[i]]
    weights = {i: _leaf(np.zeros(results[i].shape, results[i].dtype)) for i in sorted(reached)}
    totals = [_leaf(np.zeros_like(body.examples[i])) for i in back.totals]
    carry = [*(weights[i] for i in back.carry), *totals]
    rows = [*inputs[:first_fixed], *(weights[i] for i in back.ys)]

    scribe = Scribe(
        [*carry, *rows, *inputs[first_fixed:]], Observer(), lambda x: False, body.native
    )
    with switch("observer", scribe), np.errstate(all="ignore"):
        outputs = body(inputs)
        seed = _Ours("seed", lambda *outputs: np.zeros(()), vjp=lambda *_: list(weights.values()))
        with switch("observer", None):
            root = Tensor._apply(seed, tuple(outputs[i] for i in weights), NO_OPTIONS)
        sources = [x for x in inputs if x._tracked]
        found = sweep(root, Tensor(1.0), sources=sources, create_graph=True)
        gradients = {i: found[x] for i, x in enumerate(inputs) if found.get(x) is not None}
        if more := {i for i in gradients if i < carried} - reached:  # from the round before
            with switch("observer", None):
                return _derived(body, needed, reached | more)
        if idle := [i for i in back.totals if i not in gradients]:  # whose .grad must stay None
            with switch("observer", None):
                return _derived(body, [x and i not in idle for i, x in enumerate(needed)], reached)
        if not gradients:
            return back
        back.rows = [i for i in range(carried, first_fixed) if i in gradients]
        parts = [gradients.get(i, np.zeros(slots[i].shape, slots[i].dtype)) for i in back.carry]
        parts += [total + gradients[i] for i, total in zip(back.totals, totals, strict=True)]
        parts += [gradients[i] for i in back.rows]
    parts = [x if isinstance(x, Tensor) else Tensor._leaf(np.asarray(x)) for x in parts]
    back.body, back.constants = scribe.body(parts, len(carry), len(rows)), scribe.fixed
    return None if back.body is None else back


def _leaf(array: NDArray[Any], tracked: bool = True) -> Tensor:
    leaf = Tensor._leaf(array.view())
    leaf._tracked = tracked
    return leaf
