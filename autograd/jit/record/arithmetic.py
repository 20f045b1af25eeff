"""Where Python's floats raise and an op would go on: `1 / 0.0`, `10.0 ** 400`, `(-1.0) ** 0.5`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autograd.jit.guards.names import Guard, Names
from autograd.jit.program import Program, Slot


def arithmetic_guards(
    program: Program,
    sources: Mapping[Slot, str],
    fallible: Mapping[Slot, Callable[[Any, Any], Any]],
    names: Names,
) -> list[Guard]:
    """A guard that works the `fallible` numbers out with Python's own operators, if there are any.

    Where one raises, the call is not replayed, and so raises as the plain function does.
    """
    needed, lines = set(fallible), []
    for step in reversed(program.steps):
        if step.output in needed:
            needed.update(x for x in step.inputs if isinstance(x, Slot))
            function = names.of(fallible.get(step.output, step.op.forward))
            inputs = [f"n{x.number}" if isinstance(x, Slot) else names.of(x) for x in step.inputs]
            call = f"{function}({', '.join(inputs)}, **{names.of(step.options)})"
            lines.append(f"n{step.output.number} := float({call})")
    for slot in needed & (sources.keys() | program.constants.keys()):
        source = sources.get(slot) or names.of(program.constants[slot])
        lines.append(f"n{slot.number} := float({source})")
    test = f"[{', '.join(reversed(lines))}]"
    return [Guard(test, "arithmetic on a float has no real result")] if fallible else []
