"""`inexact=`: checking a whole function in which some ops have a wrong slope on purpose.

Finite differences cannot confirm a gradient that passes through a straight-through estimator. So
each such op is replaced by a surrogate with about the same value at the point and a known slope:

    surrogate(x) = op(x0) + (x - x0)

where x0 is the op's input at the point. Gradients pass through it unchanged, so everything before
and after the op is still checked. With several inputs, x is their sum. An input whose shape is not
the output's enters as the sum of its entries. With no input, as for `detach`, it is a constant.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autograd.check.differentiable import Array


class Surrogates:
    """The values of the surrogates. Each library's adapter puts them in place of the ops."""

    def __init__(self, names: Collection[str], positions: dict[str, set[int]]) -> None:
        self.names = names
        self.positions = positions  # of the inputs to which each op's own rule gives a gradient
        self.recording = True  # during the first call, which is at the point
        self._recorded: defaultdict[tuple[str, tuple[int, ...]], list[tuple[Array, Array]]]
        self._recorded = defaultdict(list)

    @property
    def met(self) -> set[str]:
        """The names of the ops that were replaced."""
        return {name for name, _ in self._recorded}

    def value(self, name: str, x: Array | None, out: Array) -> Array:
        """What replaces the output `out` of an op, whose inputs `combined` are `x`."""
        calls = self._recorded[name, out.shape]
        key = np.array(out if x is None else np.broadcast_to(x, out.shape))
        if self.recording or not calls:
            # Rounding makes ties, on which max() and the like have kinks. The shift breaks them.
            calls.append((key, out + 1e-3 * np.tanh(np.real(key - out))))
        # JAX does not keep the order of calls, so each is recognised by being close to its record.
        x0, out0 = min(reversed(calls), key=lambda call: np.nansum(np.abs(call[0] - key)))
        return np.array(out0 if x is None else out0 + (key - x0), out.dtype)


def combined(inputs: Sequence[Any], shape: Sequence[int]) -> Any:
    """The `x` of a surrogate with an output of this shape, or None; for any library's arrays."""
    terms = [x if tuple(x.shape) == tuple(shape) else x.sum() for x in inputs]
    return sum(terms[1:], terms[0]) if terms else None
