"""Running a program on NumPy: a generated function with one line for each op."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.core.checks import checked_output
from autograd.jit.guards.names import Names
from autograd.jit.program import Program, Slot, Step
from autograd.ops import index, products


def on_numpy(program: Program, by_columns: bool = False) -> Callable[..., list[Any]]:
    """A function from the inputs of `program` to its results, which may be views of them.

    It raises if an op does, or if a user's op gives another shape than it did when recorded.
    The caller has to silence NumPy's warnings. With `by_columns`, a product with short rows is
    laid out column by column, and so is what is computed from it entry by entry.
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
            forward = _by_columns(step) if by_columns else step.op.forward
            call = f"{name(forward)}({', '.join(inputs)})"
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


def with_fixed_inputs(
    program: Program, fixed: Sequence[Slot]
) -> Callable[..., Callable[..., list[Any]]]:
    """`on_numpy` in two calls. The first takes the `fixed` inputs, and runs all ops that it can.

    It gives a function of the other inputs, which keeps narrow matrices column by column.
    """
    known, once, each = {*fixed, *program.constants}, [], []
    for step in program.steps:
        if step.op.pure and known.issuperset(step.slots):
            once.append(step)
            known.add(step.output)
        else:
            each.append(step)
    used = dict.fromkeys([*(x for step in each for x in step.slots), *program.results])
    passed, others = [x for x in used if x in known], [x for x in program.inputs if x not in known]
    first = on_numpy(Program(list(fixed), program.constants, once, passed))
    second = on_numpy(Program([*passed, *others], {}, each, program.results), by_columns=True)
    orders: list[Any] = ["F" if _is_narrow(x) and x not in fixed else "K" for x in passed]

    def given(*inputs: Any) -> Callable[..., list[Any]]:
        values = zip(first(*inputs), orders, strict=True)
        return partial(second, *[np.asarray(x, order=order) for x, order in values])

    return given


def _is_narrow(x: Slot) -> bool:
    """Whether a matrix has short rows, for each of which NumPy's loops have a fixed cost."""
    return len(x.shape) == 2 and 1 < x.shape[1] <= min(32, x.shape[0] // 4)


def _by_columns(step: Step) -> Callable[..., Any]:
    """The step's function; for a narrow product, the transpose of the product of the transposes."""
    if _is_narrow(step.output):
        if step.op is products.linear:
            return lambda x, weight, bias: (weight @ x.T).T + bias
        if step.op is products.matmul:
            return lambda a, b: (b.T @ a.T).T
    return step.op.forward
