"""The array in a Tensor, and how it is changed without falsifying a graph.

An array that a graph or a view holds is never written to: an update gives the tensor a new one. The
exception is an array that the user holds, from `.data`. That one is updated in place, and graphs
get copies of it. A tracked update also gives the tensor a new record, and the nodes that were
computed from it before keep the old.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from autograd.core import views
from autograd.core.arrays import as_array, as_constant, snapshot
from autograd.core.node import Node
from autograd.core.ownership import held_elsewhere
from autograd.core.views import Layout, Step, View
from autograd.modes import escape, local, no_grad, switch
from autograd.ops import index, shape
from autograd.ops.batching import Examples
from autograd.ops.drafts import Draft
from autograd.ops.elementwise import identity
from autograd.ops.op import Op
from autograd.ops.operands import NO_OPTIONS
from autograd.spellings.indexing import TensorMethods

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

_RECORD = ("op", "inputs", "needed", "seen", "options", "scope", "serial", "_tracked")
_LONGEST_WALK = 200  # nodes; past them, a reference cycle is left to the garbage collector


class Mutable(Node, TensorMethods):
    """The half of a Tensor that changes."""

    __slots__ = ("__weakref__", "_earlier", "_layout", "_shared", "_tracked", "_view")
    _earlier: list[Mutable]  # what it was before each tracked update, if there has been one
    _layout: Layout | None
    _shared: bool  # False while a user may hold the array itself, from `.data`
    _tracked: bool
    _view: View | None

    _result_type: ClassVar[type[Tensor]]  # of op results and gradients: a Parameter's is Tensor
    _has_0d_views: ClassVar[bool] = False  # in PyTorch `t[0]` of a vector is a view, not a number

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor build a graph. It can be set on a leaf."""
        view = self._view
        if view is not None and view.base is not None and not (view.is_alias or view.is_untracked):
            return bool(view.base._tracked)
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if not isinstance(tracked, bool | np.bool_):
            cure = ". For a shape, write zeros(2, 3)" if type(tracked) is int else ""
            raise TypeError(f"requires_grad must be True or False, got {tracked!r}{cure}")
        self._refresh()
        if self.op is not None and not tracked:
            raise RuntimeError("only a leaf can stop being tracked: use .detach()")
        if tracked and self.dtype.kind != "f":
            raise TypeError(f"only floats have gradients, but the dtype is {self.dtype}")
        self._announce("requires_grad")
        if tracked and not self._tracked and not (self._view and self._view.is_alias):
            self._view = None
        self._tracked = bool(tracked)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor. A view becomes a leaf with its own data."""
        self.requires_grad = requires_grad
        return self

    @property
    def device(self) -> str:
        """Where the data lies, which is "cpu"."""
        return "cpu"

    # Reading

    @property
    def data(self) -> NDArray[Any]:
        """The array. Writing to it changes the tensor, and no graph that is already built."""
        observer = local.modes.observer
        if observer is not None and (tracer := observer.lends(self)) is not None:
            return tracer  # type: ignore[no-any-return]
        self._read(".data")
        return self._writable_array()

    @data.setter
    def data(self, data: Any) -> None:
        if data is self._data:  # the end of `t.data -= step`
            return
        refuse_tracked(data, "assigning to .data")
        with no_grad():
            new = data.copy() if isinstance(data, Mutable) else self._leaf(as_array(data, True))
            if self.dtype.kind == "f":
                new = shape.astype(new, self.dtype)
            view = self._view
            if view and not view.is_alias and (view.read_only or new.shape == self.shape):
                self[...] = new
                return
        if new.shape != self.shape:
            self._announce("grad")
            self._grad = None
        self._announce("data")
        self._data, self._shared, self._view, self._layout = new._data, True, None, None

    def copy(self, order: Literal["C", "K"] = "C") -> Tensor:
        """A tensor of its own with the same data; the gradient flows through.

        Args:
            order: "C" lays the entries out last axis fastest, and "K" as they lie now.
        """
        twin: Tensor = self._apply(identity, (self,), NO_OPTIONS)
        data = twin._data  # which the two share until one of them is written to
        if type(data) is np.ndarray and data.flags.c_contiguous:
            return twin
        if type(data) is np.ndarray and local.modes.observer is None:
            twin._data = np.array(data, order=order)
        elif order == "C":  # an observer follows the array, so only the layout is noted
            twin._layout = Layout(twin, "C")
        return twin

    def detach(self) -> Tensor:
        """A read-only snapshot of the data, outside the graph. Its `.copy()` can be written to."""
        with no_grad():
            twin: Tensor = self._apply(identity, (self,), NO_OPTIONS)
        twin._view = views.DETACHED
        return twin

    def __getitem__(self, key: Any) -> Tensor:
        fixed, arrays = ((key,), []) if type(key) is int else index.split_key(key)
        view, modes = self._view, local.modes
        is_view = not arrays or index.are_integers(arrays)  # as in `t[t.argmax()]`
        if arrays and is_view and modes.observer is None:
            fixed, arrays = index.join_key(fixed, map(int, arrays)), []

        result: Tensor
        if view and not (view.is_alias or modes.observer) and self._is_costly_to_refresh():
            positions = index.gather(view.positions(), *map(_plain, arrays), key=fixed)
            with switch("tracking", modes.tracking and self.requires_grad):
                result = views.take(view.base, positions)
            result._view = None
        else:
            result = views.index(self, arrays, fixed)
            if not arrays:
                return result
        if is_view:
            views.link(result, self, Step(index.gather, {"key": fixed}, [x.copy() for x in arrays]))
        return result

    def _is_costly_to_refresh(self) -> bool:
        """Whether a loop that writes to a view and indexes it would copy the base in each round."""
        return self._is_stale() and views.costs_a_copy(self._view.base)  # type: ignore[union-attr]

    def _is_stale(self) -> bool:
        view = self._view
        if view is None or view.base is None:
            return False
        if view.base._view is not None:
            view.base._refresh()
        return view.base._data.shape == view.base_shape and view.is_stale()

    def _refresh(self) -> None:
        """Bring a view up to date with its base."""
        view = self._view
        if view is None or (base := view.base) is None:
            return
        if local.modes.observer is not None:
            local.modes.observer.reads(base, "data")
        if self._is_stale():
            new = view.compute(self._data.size)
            if not (view.is_alias or view.is_untracked or view.has_record()):
                self._take_record(new)
            self._data = new._data
            view.mark_current()
        elif base._data.shape != view.base_shape:  # the base is another array now
            self._view = views.DETACHED if view.read_only else None

    def _read(self, how: str) -> Any:
        if self._view is not None:
            if local.modes.observer is not None:
                local.modes.observer.reads(self, "data")
            self._refresh()
        return super()._read(how)

    def _link(
        self, result: Any, function: Callable[..., Any], options: Mapping[str, Any], writable: bool
    ) -> None:
        views.link(result, self, Step(function, options), read_only=not writable)
        if type(self._data) is np.ndarray and self._shared and local.modes.observer is None:
            result._data = function(self._data, **options)  # a view, where the ops have copied
        elif result._view is not None and result._view.base is not None:
            views.layout_of(result._view.base)

    def _is_contiguous(self) -> bool:
        self._refresh()
        return views.is_contiguous(self)

    # Writing

    def zero_(self) -> Self:
        """Set every entry to 0 and return the tensor, as in `w.grad.zero_()`."""
        self[...] = 0
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        values = shape.operand(values) if shape.holds_node(values) else as_constant(values, True)
        self._require_writable()
        if isinstance(values, Mutable) and values._view is not None:
            if self._shows_at(key, values._view):  # the end of `t[i] += v`
                return
            values._refresh()
        if self._view is not None and not self._view.is_alias:
            self._set_in_base(key, values)
        elif local.modes.tracking and (self._tracked or getattr(values, "requires_grad", False)):
            self._become(self.at[key].set(values))
        elif self._view is not None:
            self._set_in_base(key, values)
        elif not local.modes.observer and (key is ... or not self._shared or not self._is_pinned()):
            key, values = _plain(key), _plain(values)
            self._own_array()[key] = values
        else:  # this gives a Draft, so that filling a tensor in a loop is linear here too
            self._bind(self.at[key].set(values))

    def _shows_at(self, key: Any, view: View) -> bool:
        """Whether `view` is that of `self[key]`."""
        if view.base is not self or len(view.steps) != 1 or view.is_untracked or view.is_alias:
            return False
        (step,), (fixed, arrays) = view.steps, index.split_key(key)
        return step.function is index.gather and not arrays and step.options["key"] == fixed

    def _set_in_base(self, key: Any, values: Any) -> None:
        view = self._view
        assert view is not None
        if view.base._data.shape != view.base_shape:
            self._refresh()
            self[key] = values
            return
        if local.modes.observer is not None and shape.holds_node(key):  # a traced index
            key, values = ..., self.at[key].set(values)
        if values is self:
            values = self.copy()
        if not (self._tracked or local.modes.observer):  # let the base be written in place
            self._data, view.source = shape.hollow(self, self.dtype), None
        if view.is_alias:
            with no_grad():
                view.assign(_plain(key), values)
        else:
            view.assign(_plain(key), values)

    def _update(self, op: Op, other: Any) -> Any:
        """`self ∘= other`."""
        view = self._view
        if not self._data.ndim and not self._has_0d_views:
            is_tracked = self._tracked or getattr(other, "requires_grad", False)
            is_number = view.base is None if view else local.modes.tracking and is_tracked
            if is_number and not (self._tracked and self.op is None):
                return op(self, other)
        self._require_writable()
        result = op(self, other)
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ValueError(
                f"cannot update a {self.dtype} tensor of shape {self.shape} in place "
                f"with a {result.dtype} result of shape {result.shape}"
            )
        result = shape.astype(result, self.dtype)
        if view is not None:
            self[...] = result
        elif result._tracked:
            self._become(result)
        else:
            self._bind(result)
        return self

    def _require_writable(self) -> None:
        view, base = self._view, self
        if view is not None and view.read_only:
            raise ValueError(
                f"this tensor is read-only, since it is {view.read_only}. Write to the tensor "
                "that it came from, under no_grad() if that is a tracked leaf, or to a .copy()."
            )
        if view is not None and not view.is_alias:
            base = view.base
        if not (local.modes.tracking and base._tracked):
            return
        if base.op is None:
            raise RuntimeError(
                "a tracked leaf and its views cannot be changed in place while a graph is being "
                "built. Update it inside `with no_grad():`, or change a .copy() of it."
            )
        if view is not None and view.is_untracked:
            raise RuntimeError(
                "this view of a tracked tensor was taken under no_grad(), so a write to it would "
                "cut the graph. Take the view and write to it on the same side of no_grad()."
            )

    def _replace(self, result: Mutable) -> None:
        """Take the shape, the data and the record of `result`, and stop being a view."""
        new = result.copy()
        self._announce("data")
        if new._tracked:
            self._require_writable()
            self._take_record(new)
        elif self.op is not None:
            raise RuntimeError("a node of a graph cannot change its shape under no_grad()")
        self._data, self._shared, self._view, self._layout = new._data, True, None, None
        self._grad = None

    # The record

    def _become(self, result: Mutable) -> None:
        """Take over the record and the data of `result`."""
        self._announce("data")
        self._take_record(result)
        self._bind(result)
        self._break_cycles()

    def _take_record(self, result: Mutable) -> None:
        """Become the node `result`, and keep what this one was for the nodes that have used it."""
        earlier = self._result_type._leaf(self._data if self._shared else self._snapshot())
        for field in _RECORD:
            setattr(earlier, field, getattr(self, field))
            setattr(self, field, getattr(result, field))
        earlier._grad, earlier.label, self._grad = self._grad, self.label, None
        for node, source in ((earlier, self), (self, result)):
            with suppress(AttributeError):  # only an observer notes the line
                node.site = source.site
        self._earlier = getattr(self, "_earlier", [])
        self._earlier.append(earlier)

    def _before(self, user: Node) -> Node:
        versions = self._earlier
        earlier = versions[bisect.bisect_left(versions, user.serial, key=attrgetter("serial")) - 1]
        user.inputs = tuple([earlier if x is self else x for x in user.inputs])
        return earlier

    def _break_cycles(self) -> None:
        """Point the nodes that lead here to the earlier records of this tensor and of its views.

        Any walk of the graph does that too. Done now, it lets the graph be freed as soon as its
        output is dropped.
        """
        since, nodes, found = self._earlier[-1].serial, [self], {id(self)}
        for node in islice(nodes, _LONGEST_WALK):  # the list grows as it is read
            for x in node.inputs:
                if not isinstance(x, Node):
                    continue
                view = getattr(x, "_view", None)
                if view and view.base is self and not view.is_alias and x.serial < node.serial:
                    x._take_record(self._leaf(x._data))  # type: ignore[attr-defined]
                    view.serial = None
                if x.serial >= node.serial:
                    x = x._before(node)
                if x.serial > since and id(x) not in found:
                    found.add(id(x))
                    nodes.append(x)

    # The array

    def _announce(self, field: str) -> None:
        observer = local.modes.observer
        if observer is not None:
            observer.writes(self, field)

    def _bind(self, new: Any) -> None:
        """Take a new array, or the array of an op's result. The old one stays with its graphs."""
        if self._view is not None:
            with no_grad():
                self[...] = new
            return
        self._announce("data")
        if isinstance(new, Mutable):
            new._refresh()
            new = new._data if new._shared else new._snapshot()
        if not self._shared and self._is_lent() and type(new) is not Examples:
            self._data[...] = new
            return
        old = self._data
        if self._layout is None and type(old) is np.ndarray and not old.flags.c_contiguous:
            self._layout = Layout(old)
        self._data = new if isinstance(new, (np.ndarray, Draft, Examples)) else np.asarray(new)
        self._shared = True

    def _is_lent(self) -> bool:
        """Whether a user holds the array, or another one with the same memory."""
        return not self._shared and (held_elsewhere(self) or self._data.base is not None)

    def _is_pinned(self) -> bool:
        """Whether a write in place could show in a graph or in another tensor."""
        if held_elsewhere(self) or type(self._data) is not np.ndarray:
            return True
        return self._data.base is not None or not self._data.flags.writeable

    def _own_array(self) -> NDArray[Any]:
        """The array of a base, which no graph and no other tensor holds from now on."""
        if self._shared:
            if self._is_pinned():
                self._data = np.array(self._data, order="C" if views.is_contiguous(self) else "K")
            self._shared = False
        data: NDArray[Any] = self._data
        return data

    def _writable_array(self) -> NDArray[Any]:
        """An array through which this tensor can be written to, or else a read-only one."""
        view = self._view
        if view is None:
            return self._own_array()
        if not view.read_only:
            escape(".data", view.base)
            whole = view.base._writable_array()
            array = view.replay(whole)
            if type(array) is np.ndarray and (np.may_share_memory(array, whole) or not array.size):
                return array
        array = np.asarray(self._data).view()
        array.flags.writeable = False
        return array

    def _snapshot(self) -> Any:
        """The data for an op to keep, safe from whoever still holds what `.data` gave them."""
        if self._is_lent():
            return snapshot(self._data)
        self._shared = True
        return self._data


def _plain(x: Any) -> Any:
    """A key or values, with arrays in place of nodes."""
    if isinstance(x, tuple):
        return tuple(map(_plain, x))
    return np.asarray(x._read("indexing")) if isinstance(x, Node) else x


def refuse_tracked(x: object, how: str) -> None:
    """Raise if `how` takes the value of a tracked node inside a transform."""
    modes = local.modes
    if modes.differentiating and modes.tracking and isinstance(x, Node) and x.requires_grad:
        raise TypeError(
            f"{how} would cut the graph that is being differentiated. To run a module with other "
            "weights, use nn.functional_call(module, weights, args); if the cut is meant, pass "
            "x.detach()."
        )
