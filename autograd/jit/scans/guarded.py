"""The ops of a compiled `cond` and `while_loop`, and their gradients.

Both repeat a body, and take a boolean as one more input, the guard. If that is false, the body
does not run: the carry stays as it is, and the other results are zeros.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.tensor import Tensor
from autograd.jit.guards.profiler import unprofiled
from autograd.jit.record.tracers import Number
from autograd.jit.scans.body import Body
from autograd.jit.scans.repeat import PackedOp, Repeat, backward, keeping, repeated
from autograd.modes import local, no_grad, switch
from autograd.ops.operands import Shape, shape_of
from autograd.transforms.derivatives import vjp
from autograd.transforms.segments import Progress, in_segments

_SEGMENT_BYTES = 1 << 20  # of carries, that the gradient of a `While` holds at once


class Branch(Repeat):
    """One round of a body that has no carry and no sequences, if the guard is true."""

    name, guarded = "cond", True

    def __init__(self, body: Body) -> None:
        super().__init__(body, 1, False)
        self.shapes = [x.shape for x in body.program.results]

    def _vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """The gradient is the body's gradient, under the same guard."""
        reached = self.take_reached()
        back = backward(self.body, needed[:-1], reached)
        if back is None:
            raise NotImplementedError("this derivative of a cond cannot be compiled")
        if not back.totals:
            return [None] * len(inputs)
        if "branch" not in back.body.derived:
            flat = replace(back.body, carried=0, sequences=0, derived={})
            back.body.derived["branch"] = flat.interned()
        zeros = [np.zeros(x.shape, x.dtype) for x in back.body.program.results]
        constants = [x if isinstance(g, Tensor) else x._data for x in back.constants]
        operands = [*zeros, *(self.part(g, i) for i in reached), *inputs[:-1], *constants]
        results = Branch(back.body.derived["branch"]).results([*operands, inputs[-1]])
        found = dict(zip(back.totals, results, strict=True))
        return [found.get(i) for i in range(len(inputs))]


class While(Repeat):
    """A loop that stays on each row for as long as the last result of its body is not 0.

    The result before that counts the rounds so far. Those counts tell the gradient which plain
    `Repeat` the loop has amounted to.
    """

    name, guarded, repeats_rows = "while_loop", True, True

    def __init__(self, body: Body, length: int, tracked: Sequence[int]) -> None:
        super().__init__(body, length, False)
        self._tracked = tracked  # the parts of the carry that depend on tracked Tensors

    def take_reached(self) -> list[int]:
        # The gradient of the rows soon spreads through the carry. If it is there from the start,
        # as zeros, one body serves all rounds.
        reached = super().take_reached()
        return sorted({*reached, *self._tracked}) if self.body.sequences else reached

    def _forward(self, *inputs: Any) -> NDArray[Any]:
        observer = local.modes.observer
        if observer is not None and observer.is_speculative:
            return self.on_numpy([*map(np.asarray, inputs[:-1]), np.array(False)])  # it may not end
        return super()._forward(*inputs)

    def _vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        with no_grad():
            counts = self.part(out, len(self.shapes) - 2)
        return _pulled_back(self, g, [*inputs, counts], [*needed, False])[:-1]

    @property
    def segment(self) -> int:
        """The most rounds whose carries the gradient holds at once."""
        return max(8, _SEGMENT_BYTES // (8 * self._edges[self.body.carried]))

    def gradients(
        self, inputs: Sequence[Any], needed: Sequence[bool], cotangents: Mapping[int, Any]
    ) -> list[NDArray[Any]]:
        """The gradient of `expanded` for one segment, on arrays, which saves building a graph."""
        body, ends = self.body, inputs[-1].astype(np.intp)
        carry, sequences, fixed = body.split(inputs[:-2])
        rows = np.searchsorted(ends, np.arange(ends[-1]), "right")
        loop = Repeat(keeping(body), len(rows), False)
        operands = [*carry, *(x[rows] for x in sequences), *map(np.asarray, fixed)]
        out = loop.forward(*operands)
        g = np.zeros_like(out)
        for i, cotangent in cotangents.items():
            loop.reach(i)
            loop.part(g, i)[... if i < body.carried else ends - 1] = cotangent
        gradients = loop._vjp(g, out, operands, needed[:-2])
        for i in range(body.carried, body.carried + body.sequences):
            if gradients[i] is not None:
                gradients[i] = np.add.reduceat(gradients[i], [0, *ends[:-1]])
        chosen = [(inputs[i], gradients[i]) for i, need in enumerate(needed) if need]
        return [np.zeros_like(x) if gradient is None else gradient for x, gradient in chosen]

    def expanded(self, inputs: Sequence[Any]) -> list[Tensor]:
        """The carry and the rows, from differentiable ops. The counts follow the op's inputs."""
        body, ends = self.body, inputs[-1]._data.astype(np.intp)
        carry, sequences, fixed = body.split(inputs[:-2])
        total, most = int(ends[-1]), self.segment

        def advance(carry: list[Tensor], start: int) -> Progress:
            stop = min(start + most, total)
            rows = np.searchsorted(ends, np.arange(start, stop), "right")
            operands = [*carry, *(x[rows] for x in sequences), *fixed]
            parts = repeated(Repeat(body, stop - start, False), operands)
            lasts = ends[(start < ends) & (ends <= stop)] - 1 - start
            blocks = [parts[body.carried][lasts]] if sequences and len(lasts) else []
            return Progress(parts[: body.carried], blocks, stop)

        if not total:
            return [*carry, Tensor(np.zeros(self.shapes[body.carried]))]
        carry, ys = advance(carry, 0)[:2] if total <= most else in_segments(advance, carry, total)
        return [*carry, *ys]


@dataclass(unsafe_hash=True)
class Pullback(PackedOp):
    """The gradients of the `needed` inputs of `op`, from those of its results at `positions`.

    Its inputs are those of `op.expanded`, and then those gradients. It sweeps the expanded graph
    in each call, since the length of that depends on the data.
    """

    op: While | Pullback
    needed: tuple[bool, ...]
    positions: tuple[int, ...]
    gradient_shapes: tuple[Shape, ...]

    def __post_init__(self) -> None:
        super().__init__("while_loop_vjp", self.gradient_shapes)

    def _forward(self, *inputs: Any) -> NDArray[Any]:
        with switch("observer", None), no_grad():
            parts = unprofiled(partial(self._on_arrays, inputs))
        return np.concatenate(parts, axis=None, dtype=np.float64)

    def _on_arrays(self, inputs: Sequence[Any]) -> list[NDArray[Any]]:
        op, count = self.op, len(self.needed)
        if isinstance(op, While) and 0 < inputs[count - 1][-1] <= op.segment:
            cotangents = dict(zip(self.positions, inputs[count:], strict=True))
            return op.gradients(inputs[:count], self.needed, cotangents)
        nodes = [Number._leaf(x) if type(x) is float else Tensor(x) for x in inputs]
        return [x._data for x in self.expanded(nodes)]

    def _vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        return _pulled_back(self, g, inputs, needed)

    def expanded(self, inputs: Sequence[Any]) -> list[Tensor]:
        """The results, from differentiable ops."""
        count = len(self.needed)
        chosen = [i for i, need in enumerate(self.needed) if need]

        def function(*primals: Tensor) -> list[Tensor]:
            moved = dict(zip(chosen, primals, strict=True))
            results = self.op.expanded([moved.get(i, inputs[i]) for i in range(count)])
            return [results[i] for i in self.positions]

        _, pullback = vjp(function, *(inputs[i] for i in chosen))
        return list(pullback(list(inputs[count:])))


def _pulled_back(
    op: While | Pullback, g: Any, inputs: Sequence[Any], needed: Sequence[bool]
) -> list[Any]:
    reached = op.take_reached()
    shapes = tuple(shape_of(x) for x, need in zip(inputs, needed, strict=True) if need)
    pullback = Pullback(op, tuple(needed), tuple(reached), shapes)
    gradients = iter(pullback.results([*inputs, *(op.part(g, i) for i in reached)]))
    return [next(gradients) if need else None for need in needed]
