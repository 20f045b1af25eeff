"""Views: tensors that show entries of another tensor, their base, as NumPy's slices do.

A view remembers the ops that lead to it from its base. Once the base has changed, the view is
stale, and replays those ops when it is next read. A write to a view is an assignment to the base.
So the graph, `vmap` and `compile` see only ordinary ops.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.core.node import Node
from autograd.memory import versions
from autograd.memory.layout import key_for, layout_of, reshapes_without_copy
from autograd.memory.ownership import is_held_by_user
from autograd.modes import local, no_grad, switch
from autograd.ops import index as index_ops
from autograd.ops.elementwise import identity
from autograd.ops.index import (
    Key,
    are_integers,
    broadcast_for_assignment,
    gather,
    join_key,
    split_key,
)
from autograd.ops.operands import NO_OPTIONS, Numeric, shape_of
from autograd.ops.persistent import PersistentArray
from autograd.ops.shape import broadcast_to_p, reshape, reshape_p

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

MOST_STEPS = 8  # a longer chain of views becomes one step, so that it cannot grow in a loop
BROADCAST = "a broadcast, a diagonal, a sliding window, or a real or imaginary part"


class Step(NamedTuple):
    """`function(x, *indices, **options)` gives a view of `x`, which is a tensor or an array."""

    function: Callable[..., Any]
    options: Mapping[str, Any] = NO_OPTIONS
    indices: Sequence[Any] = ()

    def __call__(self, x: Any) -> Any:
        return self.function(x, *self.indices, **self.options)

    @property
    def is_traced(self) -> bool:
        """Whether it indexes by a node, whose number `vmap` or `compile` must not look at."""
        return bool(self.indices) and isinstance(self.indices[0], Node)


class View:
    """What links a view to its base. A snapshot has one too, with no base, to be read-only."""

    read_only = ""  # if it is, what kind of tensor this is, for the error
    is_untracked = False  # it was taken from a tracked base under no_grad
    is_alias = False  # it shares only data with its base, and is itself the base of its views
    is_blank = False  # after a write through it, it holds no data until it is next read
    _positions: Any = None

    def __init__(self, base: Any, steps: tuple[Step, ...] = ()) -> None:
        self.base, self.steps = base, steps
        if base is not None:
            self.base_shape = base._data.shape
            self.mark_current()

    def mark_current(self) -> None:
        """Note the state of the base that the view now shows.

        `source` is the base's array. Holding it keeps it from being written in place, so a write
        always replaces it. A user's write to the array from `.data` cannot be seen, so then the
        source is None and the view is always stale. `serial` is that of the base's node.
        """
        base = self.base
        data = base._data if base._copy_on_write else None
        self.source = weakref.ref(data) if type(data) is PersistentArray else data
        self.serial, self.is_blank = base.serial if base._tracked else None, False

    def is_stale(self) -> bool:
        """Whether the base has changed since the view was computed."""
        base, source = self.base, self.source
        array = source() if type(source) is weakref.ref else source
        return array is not base._data or not self.has_record()

    def has_record(self) -> bool:
        """Whether the base is still the node of the graph that the view was computed from."""
        return self.serial == (self.base.serial if self.base._tracked else None)

    def then(self, step: Step) -> View:
        """The link of the view that `step` takes of this one."""
        view = View(self.base, (*self.steps, step))
        view.read_only, view.is_untracked = self.read_only, self.is_untracked
        if self._positions is not None:
            view._positions = step(self.positions())
        if len(view.steps) > MOST_STEPS and not any(step.is_traced for step in view.steps):
            view.steps = (Step(take, indices=(view.positions(),)),)
        return view

    def positions(self) -> Any:
        """For each entry, its index in the flattened base. A traced index makes this a Tensor."""
        if self._positions is None:
            self._positions = self.replay(layout_of(self.base).positions)
        if isinstance(self._positions, Node) and local.modes.observer is None:
            self._positions = np.asarray(self._positions._data)
        return self._positions

    def strided(self) -> Any:
        """`positions`, with the strides of NumPy's view. A traced index counts as 0."""
        if not any(step.is_traced for step in self.steps):
            return self.positions()
        x = layout_of(self.base).positions
        for step in self.steps:
            x = x[join_key(step.options["key"], repeat(0))] if step.is_traced else step(x)
        return x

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
                    return _gather(base, first.indices, first.options["key"])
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
            positions = index_ops.getitem(self.positions(), key)
            place, shape = key_for(positions, base._data.shape)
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


def is_number(tensor: Tensor) -> bool:
    """Whether a 0-d tensor stands for one of NumPy's scalars, as a sum or an entry does.

    A number has no views, and `+=` makes a new one. A 0-d tensor made from data is an array.
    """
    if tensor._view is not None:
        return tensor._view is ENTRY
    return tensor.op is not None or getattr(tensor, "_is_number", False)


def link(result: Tensor, source: Tensor, step: Step, read_only: bool = False) -> None:
    """Make `result`, which is `step(source)`, a view if NumPy's result would be one."""
    parent, function = source._view, step.function
    result._view = None
    if not source._has_0d_views:
        if type(source._data) is float or (not source._data.ndim and is_number(source)):
            return
        if not result._data.ndim and function is gather and ... not in step.options["key"]:
            result._view = ENTRY
            return
    if function is reshape_p and not reshapes_without_copy(source, result, step.__call__):
        return
    if parent is not None and parent.base is None:
        result._view = parent
        return
    view = View(source, (step,)) if parent is None or parent.is_alias else parent.then(step)
    if read_only or function is broadcast_to_p or (parent and parent.read_only):
        view.read_only = BROADCAST
    if view.base._tracked and not result._tracked:
        view.is_untracked = True
    result._view = view


def alias(tensor: Tensor) -> Any:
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
        owner._copy_on_write, base._copy_on_write = base._copy_on_write, True
        base._view = View(owner)
        base._view.is_alias = True
    shared = View(base) if base._view is None else View(base._view.base)
    for step in steps if base._view is None else (*base._view.steps, *steps):
        shared = shared.then(step)
    shared.is_alias, shared.read_only = True, view.read_only if view else ""
    twin._view = shared
    return twin


def costs_a_copy(base: Tensor) -> bool:
    """Whether an op on all of `base` leads to a copy of it, now or at the next write."""
    return type(base._data) is PersistentArray or is_held_by_user(base)


def _gather(x: Tensor, arrays: Sequence[Numeric], key: Key) -> Tensor:
    """`gather`. Of an array that a user holds, it copies only the part, if no graph needs all."""
    modes = local.modes
    if getattr(x, "_copy_on_write", True) or modes.observer or (x._tracked and modes.tracking):
        return gather(x, *arrays, key=key)
    part: Tensor = gather(
        x._result_type._leaf(x._data) if is_held_by_user(x) else x, *arrays, key=key
    )
    if not x._copy_on_write:
        part._data = np.array(part._data)
        if not arrays:
            link(part, x, Step(gather, {"key": key}))
    return part


def take(base: Tensor, positions: Numeric) -> Tensor:
    """The entries at `positions` in the flattened `base`, at the cost of those alone."""
    place, _ = key_for(positions, base.shape)
    key, arrays = split_key(place)
    entries = _gather(base, arrays, key)
    shape = shape_of(positions)
    return entries if shape_of(entries) == shape else reshape_p(entries, shape=shape)


def getitem(tensor: Tensor, key: Any) -> Tensor:
    """`tensor[key]`."""
    fixed, arrays = ((key,), []) if type(key) is int else split_key(key)
    view, modes = tensor._view, local.modes
    is_view = not arrays or are_integers(arrays)  # as in `t[t.argmax()]`
    if arrays and is_view and modes.observer is None:
        fixed, arrays = join_key(fixed, map(int, arrays)), []

    result: Tensor
    if (
        view
        and not (view.is_alias or modes.observer)
        and (is_stale(tensor) or (view.base is not None and type(tensor._data) is PersistentArray))
        and view.base._data.shape == view.base_shape
        and costs_a_copy(view.base)
    ):
        # Only the part is read, or a loop that writes and reads would copy the base each time.
        positions = gather(view.positions(), *map(plain, arrays), key=fixed)
        with switch("tracking", modes.tracking and tensor.requires_grad):
            result = take(view.base, positions)
        result._view = None
    else:
        result = _gather(tensor, arrays, fixed)
        if not arrays:
            return result
    if is_view:
        link(result, tensor, Step(gather, {"key": fixed}, [x.copy() for x in arrays]))
        if arrays and result._view is not None and result._view.base is not None:
            layout_of(result._view.base)  # the result's own array is a copy, with other strides
    return result


def is_stale(tensor: Tensor) -> bool:
    """Whether `tensor` is a view whose base has changed since it was computed."""
    view = tensor._view
    if view is None or view.base is None:
        return False
    if view.base._view is not None:
        refresh(view.base)
    return view.base._data.shape == view.base_shape and view.is_stale()


def refresh(tensor: Tensor) -> None:
    """Bring a view up to date with its base."""
    view = tensor._view
    if view is None or (base := view.base) is None:
        return
    if local.modes.observer is not None:
        local.modes.observer.reads(base, "data")
    if is_stale(tensor):
        new = view.compute(tensor._data.size)
        is_freed = tensor.saved is None and tensor.op is not None  # by backward()
        if not (view.is_alias or view.is_untracked) and (is_freed or not view.has_record()):
            versions.take_record(tensor, new)
        tensor._data = new._data
        view.mark_current()
    elif base._data.shape != view.base_shape:  # the base is another array now
        if view.is_blank:
            raise RuntimeError(
                "this view has lost its entries, since its base was given another shape. "
                "Take a .copy() of the view before that."
            )
        tensor._view = DETACHED if view.read_only else None


def link_composed(
    tensor: Tensor,
    result: Any,
    function: Callable[..., Any],
    options: Mapping[str, Any],
    writable: bool,
) -> None:
    """Make `result`, which is `function(tensor, **options)`, a view, though its ops may copy."""
    link(result, tensor, Step(function, options), read_only=not writable)
    if type(tensor._data) is np.ndarray and tensor._copy_on_write and local.modes.observer is None:
        result._data = function(tensor._data, **options)  # a view, where the ops have copied
    elif result._view is not None and result._view.base is not None:
        layout_of(result._view.base)


def plain(x: Any) -> Any:
    """A key or values, with arrays in place of nodes."""
    if isinstance(x, tuple):
        return tuple(map(plain, x))
    return np.asarray(x._read("indexing")) if isinstance(x, Node) else x
