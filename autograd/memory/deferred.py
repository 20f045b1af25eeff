"""What `backward()` frees of a large graph. It is computed again if anyone reads it.

The inner gradients would take as much memory as the values, and few are ever looked at. Reading
one of them repeats the sweep, once for all. A very large graph, which stays alive for as long as
its loss, also frees values that one op can bring back.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core.node import Node
from autograd.memory.ownership import references_to
from autograd.modes import switch
from autograd.ops.operands import quiet
from autograd.ops.persistent import PersistentArray

LEAST_BYTES = 1 << 16  # of an array that is freed
GRADIENTS_FROM = 1 << 23  # bytes of all such values in a graph
VALUES_FROM = 1 << 26
MOST_PENDING = 4  # sweeps; each holds all its graph's values, even if just one node is still alive

Gradients = dict[Node, Any]
FREED = object()  # in place of a gradient, until `defer` is called
_pending: deque[weakref.ref[_SecondSweep]] = deque()


class DeferredArray(PersistentArray):
    """An array that `compute` gives when it is first used."""

    __slots__ = ("_compute",)

    def __init__(self, like: NDArray[Any], compute: Callable[[], Any]) -> None:
        super().__init__(np.broadcast_to(np.zeros((), like.dtype), like.shape))
        del self.strides  # which only the real array can tell
        self._array, self._is_private, self._compute = None, False, compute

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._array is None:
            # No tool is to see it, and it must not count among the calls that earn kernels.
            with switch("observer", None), switch("multiply", None):
                self._array = np.asarray(quiet(self._compute)())
        return np.array(self._array, dtype, copy=copy)


class _SecondSweep:
    """A sweep over copies of a graph's nodes. The nodes themselves would make a reference cycle."""

    def __init__(self, sweep: Callable[[], Gradients]) -> None:
        self._sweep: Callable[[], Gradients] | None = sweep
        self.wanted = weakref.WeakValueDictionary[int, DeferredArray]()  # by a copy's serial

    def gradient(self, serial: int) -> Any:
        """Fill in all the gradients that are still wanted, and give one of them."""
        if (sweep := self._sweep) is not None:
            for node, gradient in sweep().items():
                if (deferred := self.wanted.get(node.serial)) is not None:
                    deferred._array = np.asarray(gradient)
            self._sweep = None
        return self.wanted[serial]._array


def _large(nodes: Collection[Node]) -> dict[Node, int]:
    """The results of ops that are worth freeing, with their bytes."""
    return {
        x: out.nbytes
        for x in nodes
        if x.saved and type(out := x.saved[0]) is np.ndarray and out.nbytes >= LEAST_BYTES
    }


def spare_gradients(order: Sequence[Node]) -> Collection[Node]:
    """The nodes whose gradients a sweep may replace by `FREED`."""
    if not (large := _large(order)) or sum(large.values()) < GRADIENTS_FROM:
        return ()
    if any(map(_may_run_users_code, order)):
        return ()  # which may have side effects, or give another answer the second time
    return {x for x in large if not hasattr(x, "_retains")}


def _may_run_users_code(x: Node) -> bool:
    has_rule = x.op is not None and (not x.op.pure or x.op.name == "fixed_point")
    return has_rule or bool(getattr(x, "_grad_hooks", None))


def defer(gradients: Gradients, start: Any, sweep: Callable[[Node, Any], Gradients]) -> None:
    """Finish a sweep from the gradient `start`: put a `DeferredArray` wherever one is `FREED`."""
    _free_values(gradients)
    copies: dict[Node, Node] = {}
    for x in gradients:  # they are in topological order, so the last is the root
        inputs = tuple([copies[y] if isinstance(y, Node) else None for y in x.inputs])
        copies[x] = object.__new__(Node)._start(None, x.op, inputs, x.needed, x.saved, x.options)
    second = _SecondSweep(partial(sweep, copies[x], start))
    for x, copy in copies.items():
        if gradients[x] is FREED and x.saved:
            compute = partial(second.gradient, copy.serial)
            gradients[x] = second.wanted[copy.serial] = DeferredArray(x.saved[0], compute)
    _pending.append(weakref.ref(second))
    if len(_pending) > MOST_PENDING and (oldest := _pending.popleft()()):
        for deferred in list(oldest.wanted.values())[:1]:
            np.asarray(deferred)


def _free_values(nodes: Collection[Node]) -> None:
    """Free the largest values that only the graph refers to, and keep those that they come from."""
    large = _large(nodes)
    if sum(large.values()) < VALUES_FROM:
        return
    users = _positions_of_users(large, order := list(nodes))
    # Apart from those of its users, a node that the caller has dropped has the fewest references.
    counts = {x: references_to([x]) - len(users[x]) for x in large}
    fewest = min(counts.values())
    for x in sorted(large, key=large.__getitem__, reverse=True):
        assert x.op is not None and x.saved is not None
        (out, *inputs), readers = x.saved, [order[i] for i in users[x]]
        # It must come back bit for bit, since the rule of `max` tests for equality.
        if not x.op._repeatable or getattr(x, "_view", None):
            continue
        if counts[x] > fewest or x._data is not out or not all(map(_is_real, inputs)):
            continue
        if any(type(y._data) is DeferredArray for y in readers):
            continue
        x._data = deferred = DeferredArray(out, partial(x.op.forward, *inputs, **x.options))
        for y in (x, *readers):
            y.saved = y.saved and tuple([deferred if z is out else z for z in y.saved])


def _positions_of_users(used: Collection[Node], order: list[Node]) -> dict[Node, list[int]]:
    positions: dict[Node, list[int]] = {x: [] for x in used}
    for i, node in enumerate(order):
        for x in node.inputs:
            if isinstance(x, Node) and x in positions:
                positions[x].append(i)
    return positions


def _is_real(data: object) -> bool:
    """Whether it is neither deferred nor a placeholder from `saved.py`, which is a broadcast."""
    return 0 not in data.strides if type(data) is np.ndarray else isinstance(data, int | float)
