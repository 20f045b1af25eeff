"""A recurrent layer on NumPy, for as long as it has no kernel.

Op by op, each step of a sequence would make a dozen small nodes. Here the steps run on bare arrays.
The backward pass knows every state, so it builds one graph of the cell for all steps together. As
the cell works entry by entry, one sweep of that graph gives all its slopes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.composites import blocks
from autograd.composites.dispatch import if_on_kernel
from autograd.core.backward import sweep
from autograd.core.node import refreshed
from autograd.core.tensor import Tensor
from autograd.memory.ownership import data_to_save
from autograd.modes import local, switch
from autograd.ops.operands import Numeric, quiet
from autograd.ops.products import linear
from autograd.ops.shape import concatenate
from autograd.transforms.recompute import Composite

KERNEL_STEPS = 8  # that one kernel runs, so that it serves sequences of any length

Array = NDArray[Any]
# The next state, from the input's share of each gate, the state's share of each, and the state.
Cell = Callable[[Numeric, Numeric, Numeric], Numeric]
Unrolled = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def recurrence(name: str, cell: Cell) -> Callable[[Unrolled], Unrolled]:
    """A decorator for a formula of `x, h, weight, bias` that gives all states of a `Recurrence`."""

    def decorated(formula: Unrolled) -> Unrolled:
        on_kernel, on_numpy = if_on_kernel(name, formula), Recurrence(name, formula, cell)

        def run(x: Tensor, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            runs, start = list[Tensor](), 0
            most = KERNEL_STEPS * max(1, blocks.BLOCK // (KERNEL_STEPS * math.prod(x.shape[1:])))
            while start < len(x):
                rest = runs[-1][-1] if runs else h, weight, bias
                states = on_kernel(x[start : start + KERNEL_STEPS], *rest)
                runs.append(
                    on_numpy.of(x[start : start + most], *rest) if states is None else states
                )
                start += len(runs[-1])
            return concatenate(runs)

        return run

    return decorated


def _by_gate(x: Array, n: int) -> Array:
    """(steps, batch, gates · n) as (gates, steps, batch, n), in one block of memory."""
    return x.reshape(*x.shape[:2], -1, n).transpose(2, 0, 1, 3).copy()


class Recurrence(Composite):
    """All states h[t] = cell(x[t], linear(h[t - 1], weight, bias), h[t - 1]), from a first h."""

    def __init__(self, name: str, formula: Unrolled, cell: Cell) -> None:
        super().__init__(name, lambda inputs: formula(*inputs), ("x", "h", "weight", "bias"))
        self.cell = cell

    def of(self, *inputs: Tensor) -> Tensor:
        """The states, as one node."""
        return self.applied(inputs, [np.asarray(data_to_save(refreshed(x))) for x in inputs])

    @quiet
    def forward(self, *arrays: Array) -> Array:
        x, h, weight, bias = arrays
        n, states = h.shape[-1], []
        weight, bias = weight.reshape(-1, n, n).mT, bias.reshape(-1, 1, n)
        for from_x in _by_gate(x, n).swapaxes(0, 1):
            states.append(h := self.cell(from_x, h @ weight + bias, h))
        return np.array(states)

    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        if type(g) is not np.ndarray or g.dtype.kind != "f" or local.modes.observer is not None:
            return super().vjp(g, out, inputs, needed)
        x, first, weight, bias = inputs
        before = np.concatenate([first[None], out[:-1]])
        shares = linear(before, weight, bias)
        to_x, to_shares, to_h = self._slopes(x, shares, before)
        rules: Sequence[Any] = linear.rules
        for_h, totals, for_shares = 0.0, np.empty_like(out), to_shares.reshape(x.shape)
        for t in reversed(range(len(x))):  # the chain rule, from each state to the one before
            total = np.add(g[t], for_h, out=totals[t])
            to_shares[t] *= total[:, None]  # which makes it the gradient, `for_shares[t]`
            for_h = total * to_h[t] + rules[0](for_shares[t], None, first, weight, bias)
        for_parameters = [rule(for_shares, shares, before, weight, bias) for rule in rules[1:]]
        return [(to_x * totals[:, :, None]).reshape(x.shape), for_h, *for_parameters]

    def _slopes(self, x: Any, shares: Any, h: Array) -> tuple[Array, Array, Array]:
        """The cell's derivatives by its three arguments. The gates are on the last axis but one."""
        x, shares = (_by_gate(y, h.shape[-1]) for y in (x, shares))
        *gates, state = [Tensor._leaf(y).requires_grad_() for y in (*x, *shares, h)]
        with switch("tracking", True):
            root = self.cell(gates[: len(x)], gates[len(x) :], state)
        found = sweep(root, np.ones_like(root._data), retain_graph=False)
        slopes = [found[y] for y in gates]
        return np.stack(slopes[: len(x)], -2), np.stack(slopes[len(x) :], -2), found[state]
