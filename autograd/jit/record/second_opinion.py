"""A net under the stand-ins: a recorded call is made once more, with the caller's own arguments.

Python has ways to tell a stand-in from an array that no object has a say in, such as `is`.
Whichever of them a step uses, the two calls then give different answers.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from autograd.core.node import raw
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.thrift import Thrift
from autograd.modes import switch
from autograd.ops.random import generator
from autograd.support import trees

AGREES: Any = object()
_ROUNDING = 1e-3  # of the largest entry: NumPy and an op may add up in different orders


def second_opinion(plainly: Callable[[], Any], returned: Any, recorder: Recorder) -> Any:
    """Take back the call that gave `returned`, and call `plainly`. One of the two takes effect.

    That is the recorded call if the answer is `AGREES`. Any other answer is the plain call's.
    """
    tensors, bits = recorder.changed_tensors(), generator().bit_generator
    after, draws = [(t, t._data, t._grad, t._tracked) for t in tensors], bits.state
    gradients = [raw(t._grad) for t in tensors]
    recorder.undo()
    thrift = Thrift()
    try:
        with closing(thrift), switch("observer", thrift if recorder.thrift.was_needed else None):
            plain = plainly()
    except Exception:  # it is written for Tensors, and the plain function has no answer
        pass
    else:
        ours, theirs = ([raw(x) for x in trees.leaves(y)] for y in (returned, plain))
        same_results = len(ours) == len(theirs) and all(
            _close([a], [b]) for a, b in zip(ours, theirs, strict=True)
        )
        if not (same_results and _close(gradients, [raw(t._grad) for t in tensors])):
            return plain
    for tensor, data, grad, tracked in after:
        tensor._data, tensor._grad, tensor._tracked, tensor._shared = data, grad, tracked, True
    bits.state = draws
    return AGREES


def _close(ours: list[Any], theirs: list[Any]) -> bool:
    """One scale serves for all, since a gradient that should be zero is nothing but rounding."""
    pairs = []
    for x, y in zip(ours, theirs, strict=True):
        a, b = np.asarray(x), np.asarray(y)
        if a.dtype.kind in "fiub" and b.dtype.kind in "fiub":
            if a.shape != b.shape or (a.dtype.kind == b.dtype.kind == "f" and a.dtype != b.dtype):
                return False
            pairs.append((a, b))
        elif type(x) is not type(y) or x != y:
            return False
    sizes = (np.abs(a.astype(float)).max(where=np.isfinite(a), initial=0) for a, _ in pairs)
    allowed = _ROUNDING * max(sizes, default=0)
    return all(
        np.allclose(a.astype(float), b.astype(float), 0, allowed + _noise(a.dtype), equal_nan=True)
        for a, b in pairs
    )


def _noise(dtype: np.dtype[Any]) -> float:
    return 64 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0
