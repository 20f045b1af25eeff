"""How a tensor is changed without falsifying a graph.

An array that a graph or a view holds is never written to: the tensor gets a new one, which is copy
on write. The exception is an array that the user holds, from `.data`. That one is written in place,
and graphs get copies of it. A write to a view is a write to its base.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node
from autograd.core.op import Op
from autograd.memory import versions
from autograd.memory.arrays import as_array, as_constant
from autograd.memory.layout import Layout, is_contiguous, same_view_of
from autograd.memory.ownership import data_to_save, is_held_by_user, is_pinned
from autograd.memory.views import View, is_number, plain, refresh
from autograd.modes import escape, local, no_grad
from autograd.ops import index, shape
from autograd.ops.batching import BatchedArray
from autograd.ops.operands import is_complex
from autograd.ops.persistent import PersistentArray

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


def setitem(tensor: Tensor, key: Any, values: Any) -> None:
    """`tensor[key] = values`."""
    values = shape.operand(values) if shape.holds_node(values) else as_constant(values, True)
    require_writable(tensor)
    if getattr(values, "_view", None) is not None:
        if _shows_at(tensor, key, values._view):  # the end of `t[i] += v`
            return
        refresh(values)
    if tensor._view is not None and not tensor._view.is_alias:
        _set_in_base(tensor, key, values)
    elif local.modes.tracking and (tensor._tracked or getattr(values, "requires_grad", False)):
        become(tensor, tensor.at[key].set(values))
    elif tensor._view is not None:
        _set_in_base(tensor, key, values)
    elif not local.modes.observer and (  # in place, unless that takes a copy for a few entries
        key is ... or not tensor._copy_on_write or not is_pinned(tensor)
    ):
        key, values = plain(key), plain(values)
        _own_array(tensor)[key] = (
            shape.astype(values, tensor.dtype) if is_complex(values) else values
        )
    else:  # this gives a PersistentArray, so that filling a tensor in a loop is linear here too
        bind(tensor, tensor.at[key].set(values))


def _shows_at(tensor: Tensor, key: Any, view: View) -> bool:
    """Whether `view` is `tensor[key]` itself, so that assigning it there changes nothing."""
    if view.base is not tensor or len(view.steps) != 1 or view.is_untracked or view.is_alias:
        return False
    (step,), (fixed, arrays) = view.steps, index.split_key(key)
    return step.function is index.gather and not arrays and step.options["key"] == fixed


def _set_in_base(tensor: Tensor, key: Any, values: Any) -> None:
    """`tensor[key] = values` for a view or an alias."""
    view = tensor._view
    assert view is not None
    if view.base._data.shape != view.base_shape:
        refresh(tensor)
        tensor[key] = values
        return
    if local.modes.observer is not None and shape.holds_node(key):  # a traced index
        key, values = ..., tensor.at[key].set(values)
    if values is tensor:
        values = tensor.copy()
    if not (tensor._tracked or local.modes.observer):  # let the base be written in place
        tensor._data = shape.shape_only(tensor, tensor.dtype)
        view.source, view.is_blank = None, True
    if view.is_alias:
        with no_grad():
            view.assign(plain(key), values)
    else:
        view.assign(plain(key), values)


def update(tensor: Tensor, op: Op, other: Any) -> Any:
    """`tensor ∘= other`."""
    view = tensor._view
    if not tensor._data.ndim and not tensor._has_0d_views:
        # A sum may also start from a snapshot, or from `Tensor(0.0)` and go on with tracked terms.
        is_tracked = local.modes.tracking and getattr(other, "requires_grad", False)
        starts_sum = view.base is None if view else is_tracked and not tensor._tracked
        if starts_sum or is_number(tensor):
            return op(tensor, other)
    require_writable(tensor)
    result = op(tensor, other)
    if result.shape != tensor.shape or not np.can_cast(result.dtype, tensor.dtype, "same_kind"):
        raise ValueError(
            f"cannot update a {tensor.dtype} tensor of shape {tensor.shape} in place "
            f"with a {result.dtype} result of shape {result.shape}"
        )
    result = shape.astype(result, tensor.dtype)
    if view is not None:
        tensor[...] = result
    elif result._tracked:
        become(tensor, result)
    else:
        bind(tensor, result)
    return tensor


def require_writable(tensor: Tensor) -> None:
    """Raise, with the cure, if a write could not land or would falsify a gradient."""
    view, base = tensor._view, tensor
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


def replace(tensor: Tensor, result: Tensor) -> None:
    """Take the shape, the data and the record of `result`, and stop being a view."""
    new = result.copy()
    announce(tensor, "data")
    if new._tracked:
        require_writable(tensor)
        versions.take_record(tensor, new)
    elif tensor.op is not None:
        raise RuntimeError("a node of a graph cannot change its shape under no_grad()")
    tensor._data, tensor._copy_on_write, tensor._view, tensor._layout = new._data, True, None, None
    tensor._grad = None


def become(tensor: Tensor, result: Tensor) -> None:
    """Take over the record and the data of `result`."""
    announce(tensor, "data")
    versions.take_record(tensor, result)
    bind(tensor, result)
    versions.break_cycles(tensor)


def announce(tensor: Tensor, field: str) -> None:
    """Tell the observer that "data", "grad" or "requires_grad" is about to change."""
    observer = local.modes.observer
    if observer is not None:
        observer.writes(tensor, field)


def bind(tensor: Tensor, new: Any) -> None:
    """Take a new array, or the array of an op's result. The old one stays with its graphs."""
    if tensor._view is not None:
        with no_grad():
            tensor[...] = new
        return
    announce(tensor, "data")
    if isinstance(new, Node):
        new = cast("Tensor", new)
        refresh(new)
        new = new._data if new._copy_on_write else data_to_save(new)
    if not tensor._copy_on_write and is_held_by_user(tensor) and type(new) is not BatchedArray:
        tensor._data[...] = new
        return
    old = tensor._data
    if tensor._layout is None and type(old) is np.ndarray and not old.flags.c_contiguous:
        tensor._layout = Layout(old)
    tensor._data = (
        new if isinstance(new, (np.ndarray, PersistentArray, BatchedArray)) else np.asarray(new)
    )
    tensor._copy_on_write = True


def set_data(tensor: Tensor, data: Any) -> None:
    """`tensor.data = data`, which gives a base another array, and writes through a view."""
    if data is tensor._data:  # the end of `t.data -= step`
        return
    refuse_tracked(data, "assigning to .data")
    with no_grad():
        new = data.copy() if hasattr(data, "_view") else tensor._leaf(as_array(data, True))
        if tensor.dtype.kind in "fc":
            new = shape.astype(new, tensor.dtype)
        view = tensor._view
        if view and not view.is_alias and (view.read_only or new.shape == tensor.shape):
            tensor[...] = new
            return
    if new.shape != tensor.shape:
        announce(tensor, "grad")
        tensor._grad = None
    announce(tensor, "data")
    tensor._data, tensor._copy_on_write, tensor._view, tensor._layout = new._data, True, None, None


def _own_array(tensor: Tensor) -> NDArray[Any]:
    """The array of a base, which no graph and no other tensor holds from now on."""
    if tensor._copy_on_write:
        if is_pinned(tensor):
            tensor._data = np.array(tensor._data, order="C" if is_contiguous(tensor) else "K")
        tensor._copy_on_write = False
    data: NDArray[Any] = tensor._data
    return data


def writable_array(tensor: Tensor) -> NDArray[Any]:
    """An array through which the tensor can be written to, or else a read-only one."""
    view = tensor._view
    if view is None:
        return _own_array(tensor)
    if not view.read_only:
        escape(".data", view.base)
        whole = writable_array(view.base)
        array = view.replay(whole)
        if type(array) is np.ndarray and (np.may_share_memory(array, whole) or not array.size):
            return array
        if (array := same_view_of(whole, view.base, view.positions())) is not None:
            return array  # of a long chain of views, whose one step copies
    array = np.asarray(tensor._data).view()
    array.flags.writeable = False
    return array


def refuse_tracked(x: object, how: str) -> None:
    """Raise if `how` takes the value of a tracked node inside a transform."""
    modes = local.modes
    if modes.differentiating and modes.tracking and isinstance(x, Node) and x.requires_grad:
        raise TypeError(
            f"{how} would cut the graph that is being differentiated. To run a module with other "
            "weights, use nn.functional_call(module, weights, args); if the cut is meant, pass "
            "x.detach()."
        )
