"""The array in a Tensor, and how it is changed without falsifying a graph.

An array that a graph has seen is never written to: an update binds a new one, and `.data` hands
out a copy of one that something else holds.
"""

from __future__ import annotations

import bisect
import sys
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core import devices, sharing
from autograd.core.arrays import as_array, as_constant, snapshot
from autograd.core.node import Node, ancestors
from autograd.core.ownership import held_elsewhere
from autograd.modes import local, switch
from autograd.ops import index, shape
from autograd.ops.batching import Examples
from autograd.ops.op import Op
from autograd.spellings.indexing import TensorMethods
from autograd.support.origins import Origin, origin_of
from autograd.support.site import GraphWarning, package_of, warn

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


class Mutable(Node, TensorMethods):
    """The half of a Tensor that changes."""

    __slots__ = ("__weakref__", "_alias", "_earlier", "_shared", "_tracked")
    _alias: sharing.Alias | None  # its place in memory that NumPy would share
    _earlier: list[Mutable]  # what it was before each tracked `t[i] = v`, if there has been one
    _shared: bool  # False while a user may hold the array itself, from `.data`
    _tracked: bool

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor build a graph. It can be set on a leaf."""
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if not isinstance(tracked, bool | np.bool_):
            cure = ". For a shape, write zeros(2, 3)" if type(tracked) is int else ""
            raise TypeError(f"requires_grad must be True or False, got {tracked!r}{cure}")
        if self.op is not None and not tracked:
            raise RuntimeError("only a leaf can stop being tracked: use .detach()")
        if tracked and self.dtype.kind != "f":
            raise TypeError(f"only floats have gradients, but the dtype is {self.dtype}")
        self._announce("requires_grad")
        self._tracked = bool(tracked)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` and return the tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def device(self) -> str:
        """Where the data lies, which is "cpu"."""
        return devices.device_of(self._data)

    @property
    def data(self) -> NDArray[Any]:
        """The array. Writing to it changes the tensor, and no graph that is already built."""
        observer = local.modes.observer
        if observer is not None and (stand_in := observer.lends(self)) is not None:
            return stand_in  # type: ignore[no-any-return]
        self._read(".data")
        array = self._own_array()
        if self._alias is not None and self._alias.parent is not None:
            sharing.lend(self, array, is_own=True)
        return array

    @data.setter
    def data(self, data: Any) -> None:
        if data is self._data:  # the end of `t.data -= step`
            sharing.wrote(self)
            return
        warn_of_cut(data, "assigning to .data")
        with switch("tracking", False):
            new = data.copy() if isinstance(data, Mutable) else self._leaf(as_array(data, True))
            if self.dtype.kind == "f":
                new = shape.astype(new, self.dtype)
        if new.shape != self.shape:
            self._announce("grad")
            self._grad = None
        self._bind(new)
        self._alias = None  # as a name that is bound anew shares nothing with the old array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = super().__array__(dtype, copy)
        is_view = not copy and array.dtype == self.dtype  # as NumPy would have it
        # A package may see that it got a copy, and use it as scratch space, as scikit-learn does.
        if is_view and origin_of(package_of(sys._getframe(1))) is Origin.USER:
            sharing.lend(self, array, is_own=False)
        return array

    def detach(self) -> Tensor:
        """The same data as an untracked tensor."""
        with switch("tracking", False):
            twin: Tensor = self.copy()
        sharing.share(twin, self, None, {})
        return twin

    def zero_(self) -> Self:
        """Set every entry to 0 and return the tensor, as in `w.grad.zero_()`."""
        self[...] = 0
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        modes = local.modes
        values = shape.operand(values) if shape.holds_node(values) else as_constant(values, True)
        if modes.tracking and (self._tracked or getattr(values, "requires_grad", False)):
            self._refuse_leaf("`t = t.at[i].set(v)`")
            self._become(self._with(key, values))
        elif modes.observer is None:  # in place, so that filling a tensor in a loop is linear
            self._own_array()[key] = values
        else:
            self._bind(self._with(key, values))
        if self._alias is not None:
            sharing.wrote(self, index.plain_key(key), values)

    def _with(self, key: Any, values: Any) -> Any:
        """`self.at[key].set(values)`, which here is no use of the entries that stay."""
        values = values.copy() if values is self else values
        alias, self._alias = self._alias, None
        try:
            return self.at[key].set(values)
        finally:
            self._alias = alias

    def _update(self, op: Op, other: Any) -> Any:
        """`self ∘= other`."""
        self._refuse_leaf("`t = t + u`")
        result = op(self, other)
        if result._tracked:
            return self._succeeded_by(result)
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ValueError(
                f"cannot update a {self.dtype} tensor of shape {self.shape} in place "
                f"with a {result.dtype} result of shape {result.shape}"
            )
        self._bind(shape.astype(result, self.dtype))
        sharing.wrote(self)
        return self

    def _succeeded_by(self, result: Any) -> Any:
        """`result`, for an update that leaves other names for this tensor behind."""
        if self.shape and result.shape == self.shape:
            sharing.replace(self, result)
        return result

    def _shows(self, result: Any, key: index.Key) -> None:
        """Note that NumPy would have given `result`, which is `self[key]`, as a view."""
        if not local.modes.sweeping:
            sharing.share(result, self, index.gather, {"key": key})

    def _instead_of_in_place(self, result: Any) -> Any:
        """`result`, which NumPy would have written into this tensor."""
        result._alias = sharing.Unclaimed(result, self)
        return result

    def _refuse_leaf(self, cure: str) -> None:
        if local.modes.tracking and self._tracked and self.op is None:
            raise RuntimeError(
                "a tracked leaf cannot be changed in place while a graph is being built. "
                f"Update it inside `with no_grad():`, or write {cure} for a new node."
            )

    def _become(self, result: Mutable) -> None:
        """Take over the record of `result`. The nodes that have used this one keep the old."""
        self._announce("data")
        earlier = object.__new__(type(result))._start(self._data)
        for field in ("op", "inputs", "needed", "seen", "options", "scope", "serial", "_tracked"):
            setattr(earlier, field, getattr(self, field))
            setattr(self, field, getattr(result, field))
        earlier._grad, earlier.label = self._grad, self.label
        for heir, source in ((earlier, self), (self, result)):
            with suppress(AttributeError):  # only an observer notes the line
                heir.site = source.site
        self._data, self._grad, self._shared = result._data, None, True
        self._earlier = getattr(self, "_earlier", [])
        self._earlier.append(earlier)
        # The walk points those nodes to the old record now, which leaves no reference cycle.
        with suppress(RuntimeError):  # a freed graph is for backward() to report
            ancestors(self, since=earlier.serial)

    def _before(self, user: Node) -> Node:
        versions = self._earlier
        earlier = versions[bisect.bisect_left(versions, user.serial, key=attrgetter("serial")) - 1]
        user.inputs = tuple([earlier if x is self else x for x in user.inputs])
        return earlier

    def _read(self, how: str) -> Any:
        if self._alias is not None:
            self._alias.use()
        return super()._read(how)

    def _announce(self, field: str) -> None:
        observer = local.modes.observer
        if observer is not None:
            observer.writes(self, field)

    def _bind(self, new: Any) -> None:
        """Take a new array, or the array of an op's result. The old one stays with its graphs."""
        self._announce("data")
        if isinstance(new, Mutable):
            new = new._data if new._shared else new._snapshot()
        self._data = new if type(new) is Examples else np.asarray(new)
        self._shared = True

    def _own_array(self) -> NDArray[Any]:
        """The array, which no graph and no other tensor holds from now on."""
        if self._shared:
            if held_elsewhere(self) or not _is_own(self._data):
                self._data = np.array(self._data)
            self._shared = False
        data: NDArray[Any] = self._data
        return data

    def _snapshot(self) -> Any:
        """The data for an op to keep, safe from whoever still holds what `.data` gave them."""
        if held_elsewhere(self):
            return snapshot(self._data)
        self._shared = True
        return self._data


def warn_of_cut(x: Any, how: str) -> None:
    """Warn if `how` takes the value of a tracked node inside a transform, which is a mistake."""
    modes = local.modes
    if modes.differentiating and modes.tracking and isinstance(x, Node) and x.requires_grad:
        warn(
            f"{how} cuts the graph that is being differentiated, so no gradient comes back "
            "through it. To run a module with other weights, use nn.functional_call(module, "
            "weights, args); if the cut is meant, pass x.detach().",
            GraphWarning,
        )


def refuse_tracked(x: object, how: str) -> None:
    """Raise if `how` takes the value of a tracked node inside a transform."""
    modes = local.modes
    if modes.differentiating and modes.tracking and isinstance(x, Node) and x.requires_grad:
        raise TypeError(
            f"{how} would cut the graph that is being differentiated. To run a module with other "
            "weights, use nn.functional_call(module, weights, args); if the cut is meant, pass "
            "x.detach()."
        )


def _is_own(array: Any) -> bool:
    """Whether `array` is no view of another, and can be written to."""
    return type(array) is np.ndarray and array.base is None and array.flags.writeable
