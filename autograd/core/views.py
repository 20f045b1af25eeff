"""Views: tensors that show entries of another tensor, their base, as NumPy's slices do.

A view remembers the ops that lead to it from its base. Once the base has changed, the view is
stale, and replays those ops when it is next read. A write to a view is an assignment to the base.
So the graph, `vmap` and `compile` see only ordinary ops.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node
from autograd.modes import local, no_grad, switch
from autograd.ops.drafts import Draft
from autograd.ops.elementwise import identity
from autograd.ops.index import Key, broadcast_for_assignment, gather, getitem, join_key, split_key
from autograd.ops.operands import NO_OPTIONS, Shape, shape_of
from autograd.ops.shape import broadcast, reshape, reshaped

if TYPE_CHECKING:
    from autograd.core.mutable import Mutable

MOST_STEPS = 8  # a longer chain of views becomes one step, so that it cannot grow in a loop
BROADCAST = "a broadcast, a diagonal or a sliding window"


class Step(NamedTuple):
    """`function(x, *indices, **options)` gives a view of `x`, which is a tensor or an array."""

    function: Callable[..., Any]
    options: Mapping[str, Any] = NO_OPTIONS
    indices: Sequence[Any] = ()

    def __call__(self, x: Any) -> Any:
        return self.function(x, *self.indices, **self.options)


class Layout:
    """How NumPy would keep a base in memory, which decides whether a reshape is a view."""

    def __init__(self, data: Any, order: Literal["C", "K"] = "K") -> None:
        self.shape: Shape = data.shape
        self.axes = tuple(range(data.ndim))  # from the slowest to the fastest
        if order == "K" and 0 not in data.strides:
            self.axes = tuple(sorted(self.axes, key=lambda axis: -abs(data.strides[axis])))

    @cached_property
    def positions(self) -> NDArray[np.integer[Any]]:
        """An array with this layout, in which each entry is its own index in the flattened base."""
        size = math.prod(self.shape)
        numbers = np.arange(size, dtype=np.int32 if size < 2**31 else np.int64).reshape(self.shape)
        return np.array(numbers.transpose(self.axes), order="C").transpose(np.argsort(self.axes))


class View:
    """What links a view to its base. A snapshot has one too, with no base, to be read-only."""

    read_only = ""  # if it is, what kind of tensor this is, for the error
    is_untracked = False  # it was taken from a tracked base under no_grad
    is_alias = False  # it shares only data with its base, and is itself the base of its views
    _positions: Any = None

    def __init__(self, base: Any, steps: tuple[Step, ...] = ()) -> None:
        self.base, self.steps = base, steps
        if base is not None:
            self.base_shape = base._data.shape
            self.mark_current()

    def mark_current(self) -> None:
        """Note the state of the base that the view now shows.

        Holding the array keeps it from being written in place, so a write always replaces it. A
        user's write to the array from `.data` cannot be seen, so then the view is always stale.
        """
        base = self.base
        data = base._data if base._shared else None
        self.source = weakref.ref(data) if type(data) is Draft else data
        self.serial = base.serial if base._tracked else None

    def is_stale(self) -> bool:
        """Whether the base has changed since the view was computed."""
        base, source = self.base, self.source
        if source is not base._data and not (
            type(source) is weakref.ref and source() is base._data
        ):
            return True
        return not self.has_record()

    def has_record(self) -> bool:
        """Whether the base is still the node of the graph that the view was computed from."""
        return self.serial == (self.base.serial if self.base._tracked else None)

    def then(self, step: Step) -> View:
        """The link of the view that `step` takes of this one."""
        view = View(self.base, (*self.steps, step))
        view.read_only, view.is_untracked = self.read_only, self.is_untracked
        if self._positions is not None:
            view._positions = step(self.positions())
        if len(view.steps) > MOST_STEPS:
            view.steps = (Step(take, indices=(view.positions(),)),)
        return view

    def positions(self) -> Any:
        """For each entry, its index in the flattened base. A traced index makes this a Tensor."""
        if self._positions is None:
            self._positions = self.replay(layout_of(self.base).positions)
        if isinstance(self._positions, Node) and local.modes.observer is None:
            self._positions = np.asarray(self._positions._data)
        return self._positions

    def replay(self, x: Any) -> Any:
        """This view of `x`, which has the shape of the base."""
        for step in self.steps:
            x = step(x)
        return x

    def compute(self, size: int) -> Any:
        """The view as a new node, at the cost of its `size` entries or of the ops it came from."""
        base = self.base
        with switch("tracking", not (self.is_untracked or self.is_alias)):
            if size < base._data.size and costs_a_copy(base):
                first = self.steps[0]
                if len(self.steps) == 1 and first.function is gather:
                    return index(base, first.indices, first.options["key"])
                return take(base, self.positions())
            return self.replay(base) if self.steps else identity(base)

    def assign(self, key: Any, values: Any) -> None:
        """Write `values` to the entries of the base that are at `key` in the view."""
        base, steps = self.base, self.steps
        if not steps:
            base[key] = values
        elif key is Ellipsis and len(steps) == 1 and steps[0].function is gather:
            base[join_key(steps[0].options["key"], iter(steps[0].indices))] = values
        else:
            positions = getitem(self.positions(), key)
            place, shape = _place(positions, base._data.shape)
            if shape_of(values):
                values = reshape(broadcast_for_assignment(values, shape_of(positions)), shape)
            base[place] = values


def snapshot_link(kind: str) -> View:
    """The link of every read-only tensor of one kind that follows no base."""
    view = View(None)
    view.read_only = kind
    return view


DETACHED = snapshot_link("a snapshot, as detach() and state_dict() give")
ENTRY = snapshot_link("one entry of a tensor, which is a number and no view")


def layout_of(base: Mutable) -> Layout:
    """A base gets its layout when that is first needed. Until then, its array's stands for it."""
    if base._layout is None or base._layout.shape != base._data.shape:
        base._layout = Layout(base._data)
    return base._layout


def link(result: Mutable, source: Mutable, step: Step, read_only: bool = False) -> None:
    """Make `result`, which is `step(source)`, a view if NumPy's result would be one."""
    parent, function = source._view, step.function
    result._view = None
    if not source._has_0d_views:
        is_array = parent is not ENTRY if parent else source.op is None
        if type(source._data) is float or not (source._data.ndim or is_array):
            return
        if not result._data.ndim and function is gather and ... not in step.options["key"]:
            result._view = ENTRY
            return
    if function is reshaped and not _reshapes_without_copy(source, result, step):
        return
    if parent is not None and parent.base is None:
        result._view = parent
        return
    view = View(source, (step,)) if parent is None or parent.is_alias else parent.then(step)
    if read_only or function is broadcast or (parent and parent.read_only):
        view.read_only = BROADCAST
    if view.base._tracked and not result._tracked:
        view.is_untracked = True
    result._view = view


def alias(tensor: Mutable) -> Any:
    """An untracked tensor that shares the data of `tensor`, as PyTorch's `detach()` does."""
    with no_grad():
        twin = identity(tensor)
    view = tensor._view
    if view is not None and view.base is None:
        twin._view = view
        return twin
    base, steps = (tensor, ()) if view is None or view.is_alias else (view.base, view.steps)
    if base._view is None and base.op is not None:
        # The data moves to a leaf that both are aliases of, so that the twin keeps no graph alive.
        owner = base._result_type._leaf(base._data)
        owner._shared, base._shared = base._shared, True
        base._view = View(owner)
        base._view.is_alias = True
    shared = View(base) if base._view is None else View(base._view.base)
    for step in steps if base._view is None else (*base._view.steps, *steps):
        shared = shared.then(step)
    shared.is_alias, shared.read_only = True, view.read_only if view else ""
    twin._view = shared
    return twin


def _in_memory(tensor: Mutable) -> Any:
    """An array with the strides that NumPy's would have in place of `tensor`."""
    view = tensor._view
    if view is None or view.base is None or view.is_alias:
        base, view = tensor, None
    else:
        base = view.base
    data = base._data
    if base._layout is None and base._shared and type(data) is np.ndarray and data.flags.forc:
        return tensor._data
    return layout_of(base).positions if view is None else view.positions()


def is_contiguous(tensor: Mutable) -> bool:
    """Whether NumPy's array would lie in one block, last axis fastest."""
    view, data = tensor._view, tensor._data
    if (view is None or view.is_alias) and not (type(data) is np.ndarray and data.flags.forc):
        axes = [axis for axis in layout_of(tensor).axes if data.shape[axis] > 1]
        return axes == sorted(axes)
    array = _in_memory(tensor)
    return not isinstance(array, np.ndarray) or array.flags.c_contiguous


def _reshapes_without_copy(source: Mutable, result: Mutable, step: Step) -> bool:
    if is_contiguous(source):
        return True
    array = _in_memory(source)
    return np.may_share_memory(result._data if array is source._data else step(array), array)


def costs_a_copy(base: Mutable) -> bool:
    """Whether an op on all of `base` leads to a copy of it, now or at the next write."""
    return type(base._data) is Draft or base._is_lent()


def index(x: Any, arrays: Sequence[Any], key: Key) -> Any:
    """`gather`. Of an array that a user holds, it copies only the part, if no graph needs all."""
    modes = local.modes
    if getattr(x, "_shared", True) or modes.observer or (x._tracked and modes.tracking):
        return gather(x, *arrays, key=key)
    part = gather(x._result_type._leaf(x._data) if x._is_lent() else x, *arrays, key=key)
    if not x._shared:
        part._data = np.array(part._data)
        if not arrays:
            link(part, x, Step(gather, {"key": key}))
    return part


def take(base: Any, positions: Any) -> Any:
    """The entries at `positions` in the flattened `base`, at the cost of those alone."""
    place, _ = _place(positions, base.shape)
    key, arrays = split_key(place)
    entries = index(base, arrays, key)
    shape = shape_of(positions)
    return entries if shape_of(entries) == shape else reshaped(entries, shape=shape)


def _place(positions: Any, shape: Shape) -> tuple[Key, Shape]:
    """A key for `positions` in a flattened array of `shape`, and the shape of what it selects.

    It has slices where those will do, since their gradients and compiled code are cheaper.
    """
    indices = [positions // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)]
    if not isinstance(positions, Node) and positions.size:
        ranges = [_range_through(np.ravel(index)) for index in indices]
        block = tuple(map(len, ranges))
        if math.prod(block) == positions.size and all(
            (np.reshape(index, block) == grid).all()
            for index, grid in zip(indices, np.ix_(*ranges), strict=True)
        ):
            slices = (slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in ranges)
            return (*slices, ...), block
    return tuple(indices), shape_of(positions)


def _range_through(index: NDArray[np.integer[Any]]) -> range:
    """The range from the first entry to the last, in steps like the first that `index` takes."""
    first, last = int(index[0]), int(index[-1])
    step = int(index[np.argmax(index != first)]) - first or 1
    return range(first, last + (1 if step > 0 else -1), step)
