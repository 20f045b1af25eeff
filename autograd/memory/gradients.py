"""The inner gradients of a large graph, which are computed again if anyone reads them.

They would take as much memory as the graph's values, and most are never looked at. So `backward()`
frees them on its way, and leaves a `DeferredGradient` as each one's `.grad`. Reading any of those
repeats the sweep, once for all of them.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core.node import Node
from autograd.modes import switch
from autograd.ops.persistent import PersistentArray

LEAST_BYTES = 1 << 16  # of a gradient that is deferred
LEAST_TOTAL = 1 << 23  # bytes of all those of a graph
MOST_PENDING = 4  # sweeps; each holds all its graph's values, even if just one node is still alive

Sweep = Callable[[Node, Any], Mapping[Node, Any]]
_pending: deque[weakref.ref[_SecondSweep]] = deque()


class DeferredGradient(PersistentArray):
    """The gradient of an inner node. Any use of it gives the array."""

    __slots__ = ("_sweep",)

    def __init__(self, like: NDArray[Any], sweep: _SecondSweep) -> None:
        super().__init__(like)
        del self.strides  # which only the real array can tell
        self._array, self._is_private, self._sweep = None, False, sweep

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._sweep.run()
        return np.array(self._array, dtype, copy=copy)


class _SecondSweep:
    """A sweep over copies of a graph's nodes. The nodes themselves would make a reference cycle."""

    def __init__(self, root: Node, gradient: Any, sweep: Sweep) -> None:
        self._start: tuple[Node, Any] | None = root, gradient
        self._sweep = sweep
        self.wanted = weakref.WeakValueDictionary[Node, DeferredGradient]()

    def run(self) -> None:
        if (start := self._start) is None:
            return
        # No tool is to see it, and it must not count among the calls that earn kernels.
        with switch("observer", None), switch("multiply", None):
            gradients = self._sweep(*start)
        for node, deferred in self.wanted.copy().items():
            deferred._array = gradients[node]
        self._start, self.wanted = None, weakref.WeakValueDictionary()


def deferred_gradients(order: Sequence[Node], gradient: Any, sweep: Sweep) -> dict[Node, Any]:
    """A stand-in for each gradient that is worth deferring, in a sweep from the last of `order`."""
    large = {
        x: out
        for x in order
        if x.saved and type(out := x.saved[0]) is np.ndarray and out.nbytes >= LEAST_BYTES
    }
    if not large or sum(out.nbytes for out in large.values()) < LEAST_TOTAL:
        return {}
    copies: dict[Node, Node] = {}
    for x in order:
        if not (x.op is None or x.op.pure) or getattr(x, "_grad_hooks", None):
            return {}  # a user's rule or hook may have side effects, or give another answer
        inputs = tuple([copies[y] if isinstance(y, Node) else None for y in x.inputs])
        copies[x] = object.__new__(Node)._start(None, x.op, inputs, x.needed, x.saved, x.options)
    second = _SecondSweep(copies[order[-1]], gradient, sweep)
    _pending.append(weakref.ref(second))
    if len(_pending) > MOST_PENDING and (oldest := _pending.popleft()()):
        oldest.run()
    deferred = {
        x: DeferredGradient(out, second) for x, out in large.items() if not hasattr(x, "_retains")
    }
    second.wanted.update({copies[x]: g for x, g in deferred.items()})
    return deferred
