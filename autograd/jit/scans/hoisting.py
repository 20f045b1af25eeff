"""Taking out of a loop what does not wait for the carry, to compute it for all rows at once.

In the gradient of a loop on scalars that is most of the work, and whole rows fill the vectors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autograd.jit.program import Program, Slot
from autograd.jit.scans.body import Body
from autograd.modes import local, switch
from autograd.ops.operands import quiet

_NARROW = 4  # entries in a row; wider ones gain less than their memory costs


@quiet
def hoisted(body: Body, inputs: Sequence[Any]) -> tuple[Body, list[Any]]:
    """A shorter body for the same loop, and its inputs."""
    program = body.program
    carry, sequences, fixed = body.split(program.inputs)
    given = dict(zip(program.inputs, inputs, strict=True))
    known = {x: given[x] for x in (*sequences, *fixed)} | program.constants
    examples = dict(zip(program.inputs, body.examples, strict=True)) | program.constants
    rows, steps = set(sequences), []
    for step in program.steps:
        out, slots = step.output, step.slots
        along = [x for x in slots if x in rows]
        lined_up = step.op.elementwise and all(x.shape == out.shape for x in along)
        fits = not along or (lined_up and math.prod(out.shape) <= _NARROW)
        if not (fits and all(x in known for x in slots)):
            steps.append(step)
            continue
        with switch("tracking", step.tracking and local.modes.tracking):
            known[out] = step.op(*_operands(step.inputs, known), **step.options)
            example = step.op.forward(*_operands(step.inputs, examples), **step.options)
        examples[out] = float(example) if out.weak else np.asarray(example)
        known[out] = np.asarray(known[out]) if isinstance(known[out], np.generic) else known[out]
        rows |= {out} if along else set()

    used = [*(x for step in steps for x in step.inputs), *program.results]
    used = [x for x in used if isinstance(x, Slot) and x in known and x not in program.constants]
    sequences = [x for x in dict.fromkeys(used) if x in rows]
    slots = [*carry, *sequences, *(x for x in dict.fromkeys(used) if x not in rows)]
    shorter = replace(
        body,
        program=Program(slots, program.constants, steps, program.results),
        sequences=len(sequences),
        examples=[examples[x] for x in slots],
        derived={},
    ).interned()
    body.derived["hoisted", id(shorter)] = shorter  # which keeps what is built for it
    return shorter, [(given | known)[x] for x in slots]


def _operands(inputs: Sequence[Any], values: dict[Slot, Any]) -> list[Any]:
    return [values[x] if isinstance(x, Slot) else x for x in inputs]
