"""Running a program on NumPy: a generated function with one line for each op."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.checks import checked_output
from autograd.jit.guards.names import Names
from autograd.jit.program import Program, Slot
from autograd.ops import index


def on_numpy(program: Program) -> Callable[..., list[Any]]:
    """A function from the inputs of `program` to its results, which may be views of them.

    It raises if an op does, or if a user's op gives another shape than it did when recorded.
    The caller has to silence NumPy's warnings.
    """
    names = Names()
    name = names.of

    def variable(x: object) -> str:
        if not isinstance(x, Slot):
            return name(x)
        return name(program.constants[x]) if x in program.constants else f"s{x.number}"

    last_use = {x: step for step in program.steps for x in step.slots}
    kept = {*program.results, *program.constants}
    lines = [f"{variable(x)} = float({variable(x)})" for x in program.inputs if x.weak]
    for step in program.steps:
        out, inputs = variable(step.output), [variable(x) for x in step.inputs]
        if step.op.builtin:
            inputs += [f"**{name(step.options)}"] if step.options else []
            call = f"{name(step.op.forward)}({', '.join(inputs)})"
        else:
            operands = f"{name(step.op)}, [{', '.join(inputs)}], {name(step.options)}"
            call = f"{name(checked_output)}({operands}, False)"
        # An assignment gives a PersistentArray, which the next one can update without a copy.
        convert = "float" if step.output.weak else "" if step.op is index.put else name(np.asarray)
        lines.append(f"{out} = {convert}({call})")
        if not step.op.pure:
            expected = name((step.output.shape, step.output.dtype))
            lines.append(f"if ({out}.shape, {out}.dtype) != {expected}: raise ValueError")
        lines += [f"del {variable(x)}" for x in {*step.slots} - kept if last_use[x] is step]
    # A step's output is an array already, unless it is a float or a PersistentArray.
    arrays = {x.output for x in program.steps if not (x.output.weak or x.op is index.put)}
    results = [f"{'' if x in arrays else name(np.asarray)}({variable(x)})" for x in program.results]
    lines.append(f"return [{', '.join(results)}]")
    return names.function(lines, map(variable, program.inputs))
