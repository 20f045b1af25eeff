"""Comparing a dry run on tracers with the plain call: by the code that runs, and by the numbers.

Python has ways to tell a tracer from an array that no object has a say in, such as `isinstance`,
`type` and `is`. Whichever of them a step uses, it takes another branch or gives another answer.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.support.site import Site

T = TypeVar("T")
Instructions = dict[tuple[int, int], Site]  # by the id of their code, and their offset in it


def with_instructions(
    call: Callable[[], T], codes: Collection[CodeType], expected: Instructions | None = None
) -> tuple[T, Instructions]:
    """`call()`, and the instructions of `codes` that it has run.

    If those are not the `expected` ones, it raises `Untraceable`, and does so before an
    instruction that is not expected can have any effect.
    """
    ran: Instructions = {}
    followed = set(map(id, codes))

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        if id(frame.f_code) not in followed:
            return None
        frame.f_trace, frame.f_trace_opcodes = on_instruction, True
        return on_instruction

    def on_instruction(frame: FrameType, event: str, argument: object) -> Any:
        if event == "opcode" and (place := (id(frame.f_code), frame.f_lasti)) not in ran:
            ran[place] = Site(frame.f_code.co_filename, frame.f_lineno or 0)
            if expected is not None and place not in expected:
                raise _other_branch(ran[place])
        return on_instruction

    if not codes:
        return call(), ran
    outer = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless some frame has asked
    try:
        sys.settrace(on_call)
        result = call()
    finally:
        sys.settrace(outer)
    for place, site in (expected or {}).items():
        if place not in ran:
            raise _other_branch(site)
    return result, ran


def _other_branch(site: Site) -> Untraceable:
    return Untraceable(Refusal(Reason.TRACER_DIFFERS, ("takes another branch",), site))


def are_close(ours: Sequence[object], theirs: Sequence[object], share: float) -> bool:
    """Whether arrays and numbers agree to a `share` of the largest entry, and the rest exactly.

    One scale serves for all, since a gradient that should be zero is nothing but rounding.
    """
    if len(ours) != len(theirs):
        return False
    pairs = []
    for x, y in zip(ours, theirs, strict=True):
        a, b = np.asarray(x), np.asarray(y)
        if a.dtype.kind in "fiubc" and b.dtype.kind in "fiubc":
            if a.shape != b.shape or (a.dtype.kind == b.dtype.kind == "f" and a.dtype != b.dtype):
                return False
            if a.tobytes() != b.tobytes():
                pairs.append((x, y))  # not the arrays, which a recipe may let go of
        elif type(x) is not type(y) or not np.array_equal(a, b):
            return False
    floats = (a for a in map(np.asarray, ours if pairs else ()) if a.dtype.kind in "fc")
    largest = max((float(abs(a).max(where=np.isfinite(a), initial=0)) for a in floats), default=0)
    for x, y in pairs:
        a, b = np.asarray(x), np.asarray(y)
        noise = 64 * float(np.finfo(a.dtype).eps) if a.dtype.kind in "fc" else 0
        if not np.allclose(a * 1.0, b * 1.0, 0, share * largest + noise, True):
            return False
    return True
