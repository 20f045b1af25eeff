"""A recorded step as a flat list of ops, and the clean-up that every back end wants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.core.op import Op
from autograd.ops import index, logic
from autograd.ops.operands import Shape

Operands: TypeAlias = Sequence[Any]  # of an op: numbers, arrays or nodes
Options: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Slot:
    """An array of the program. A `weak` one is a Python float, which never widens float32."""

    number: int
    shape: Shape
    dtype: np.dtype[Any]
    weak: bool = False


@dataclass(frozen=True)
class Step:
    """One op. Its inputs are slots and Python numbers."""

    op: Op
    inputs: tuple[Any, ...]
    options: Options
    output: Slot
    tracking: bool = True  # False under `no_grad`, which matters to the gradient of a loop's body

    @property
    def slots(self) -> list[Slot]:
        """The inputs that are not Python numbers."""
        return [x for x in self.inputs if isinstance(x, Slot)]

    def key(self) -> tuple[object, ...]:
        """Equal for steps that compute the same thing."""
        return self.op, frozen(self.inputs), frozen(self.options)


@dataclass
class Program:
    """Steps that compute `results` from `inputs` and `constants`."""

    inputs: list[Slot] = field(default_factory=list)
    constants: dict[Slot, NDArray[Any]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    results: list[Slot] = field(default_factory=list)

    def difference(self, other: Program) -> int | None:
        """The position of the first step in which two programs differ, or None if they agree."""

        def same_constants(slots: list[Slot]) -> bool:  # equal ones are kept once
            return all(self.constants.get(x) is other.constants.get(x) for x in slots)

        for position, (a, b) in enumerate(zip(self.steps, other.steps, strict=False)):
            if a.key() != b.key() or a.output != b.output or not same_constants(a.slots):
                return position
        ends = [(p.inputs, len(p.steps), p.results) for p in (self, other)]
        if ends[0] == ends[1] and same_constants(self.results):
            return None
        return min(len(self.steps), len(other.steps))


class LoopForm(NamedTuple):
    """How a loop calls its body.

    The body's first `carried` inputs and results are the carry. Its next `sequences` inputs get one
    row each time, and the rest stay the same. A `guarded` loop has one more input, a boolean, and
    runs only if that is true. One that `repeats_rows` stays on a row while the last result of the
    body, a float64, is not 0.
    """

    carried: int
    sequences: int
    reverse: bool
    guarded: bool
    repeats_rows: bool


def frozen(x: object) -> object:
    """A hashable form of `x` that tells 1 from 1.0 and 0.0 from -0.0, and finds NaN equal."""
    if isinstance(x, tuple | list):
        return type(x), *map(frozen, x)
    if isinstance(x, Mapping):
        return tuple((key, frozen(item)) for key, item in x.items())
    if isinstance(x, np.ndarray):
        return x.shape, x.dtype, x.tobytes()
    if isinstance(x, int | float | slice | np.generic):
        return repr(x)
    return x if x.__hash__ is not None else id(x)


def _must_run(step: Step) -> bool:
    """Whether a step matters even if nothing uses its result: it draws, or it may raise."""
    indexed = step.op in (index.gather, index.put) and index.ARRAY in step.options["key"]
    return not step.op.pure or step.op is logic.within_p or indexed


def simplified(program: Program) -> Program:
    """The program without repeated and unused steps. The recorder has already folded constants."""
    renamed: dict[Slot, Slot] = {}
    known: dict[Any, Slot] = {}
    steps = []
    for step in program.steps:
        inputs = tuple(renamed.get(x, x) if isinstance(x, Slot) else x for x in step.inputs)
        step = Step(step.op, inputs, step.options, step.output, step.tracking)
        first = known.setdefault((step.key(), step.output.weak), step.output)
        if step.op.pure and first != step.output:
            renamed[step.output] = first
        else:
            steps.append(step)

    results = [renamed.get(x, x) for x in program.results]
    used, kept = set(results), []
    for step in reversed(steps):
        if step.output in used or _must_run(step):
            used.update(step.slots)
            kept.append(step)
    constants = {slot: array for slot, array in program.constants.items() if slot in used}
    return Program(program.inputs, constants, kept[::-1], results)
