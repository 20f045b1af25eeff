"""Where Python's floats raise and an op would go on: `1 / 0.0`, `10.0 ** 400`, `(-1.0) ** 0.5`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from autograd.core.op import Op
from autograd.jit.guards.names import Guard, Names
from autograd.jit.program import Program, Slot, Step
from autograd.ops import elementwise

_OPERATORS: dict[Op, Callable[[Any, Any], Any]] = {
    elementwise.divide: operator.truediv,
    elementwise.floor_divide: operator.floordiv,
    elementwise.remainder: operator.mod,
    elementwise.power: operator.pow,
}


def may_raise(step: Step) -> bool:
    """Whether a step on Python's floats raises for some values of its inputs."""
    return step.op is elementwise.power or (step.op in _OPERATORS and type(step.inputs[1]) is Slot)


def arithmetic_guards(
    program: Program, sources: Mapping[Slot, str], fallible: Collection[Slot], names: Names
) -> list[Guard]:
    """A guard that works the `fallible` numbers out with Python's own operators, if there are any.

    Where one raises, the call is not replayed, and so raises as the plain function does.
    """
    needed, lines = set(fallible), []
    for step in reversed(program.steps):
        if step.output in needed:
            needed.update(step.slots)
            function = names.of(_OPERATORS[step.op] if step.output in fallible else step.op.forward)
            inputs = [f"n{x.number}" if isinstance(x, Slot) else names.of(x) for x in step.inputs]
            call = f"{function}({', '.join(inputs)}, **{names.of(step.options)})"
            lines.append(f"n{step.output.number} := float({call})")
    for slot in needed & (sources.keys() | program.constants.keys()):
        source = sources.get(slot) or names.of(program.constants[slot])
        lines.append(f"n{slot.number} := float({source})")
    test = f"[{', '.join(reversed(lines))}]"
    return [Guard(test, "arithmetic on a float has no real result")] if fallible else []
