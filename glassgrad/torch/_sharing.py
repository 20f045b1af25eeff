"""`t.detach()` and `t.data = u`, with PyTorch's sharing of memory.

In the engine, an alias follows its base tensor. In PyTorch it follows the memory, so when `t.data`
is given other memory, the aliases of `t` must stay with the old. That makes `old = p.data;
p.data = new; ...; p.data = old` work.
"""

from __future__ import annotations

import operator
import weakref
from typing import TYPE_CHECKING

import autograd
from autograd import extend
from autograd.memory.views import View
from autograd.modes import escape, local, no_grad

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

# For each tensor that has had aliases, by its id: those that are alive, by theirs.
_ALIASES: dict[int, weakref.WeakValueDictionary[int, Tensor]] = {}


def alias(tensor: Tensor) -> Tensor:
    """An untracked tensor that shares the memory of `tensor`."""
    return _noted(extend.alias(tensor))


def _noted(twin: Tensor) -> Tensor:
    if twin._view is not None and (base := twin._view.base) is not None:
        if id(base) not in _ALIASES:
            _ALIASES.setdefault(id(base), weakref.WeakValueDictionary())
            weakref.finalize(base, _ALIASES.pop, id(base), None)
        _ALIASES[id(base)][id(twin)] = twin
    return twin


def _aliases_of(base: Tensor) -> list[Tensor]:
    found = _ALIASES[id(base)].values() if id(base) in _ALIASES else ()
    return [x for x in found if x._view is not None and x._view.base is base]


def _take_memory(tensor: Tensor, source: Tensor) -> None:
    """Move the array of the base `source` to `tensor`, together with the aliases of `source`."""
    tensor._data, tensor._copy_on_write = source._data, source._copy_on_write
    tensor._view, tensor._layout = None, source._layout
    for twin in _aliases_of(source):
        assert twin._view is not None
        twin._view.base, twin._view.source = tensor, None  # with no source, it is read anew
        _noted(twin)


def rebind(tensor: Tensor, source: Tensor) -> None:
    """`tensor.data = source`: from now on the two share memory, in the shape and dtype of that."""
    extend.refuse_tracked(source, "assigning to .data")
    if tensor.requires_grad and not source.is_floating_point():
        raise RuntimeError(f"a tracked tensor holds floats, but the new .data is {source.dtype}")
    view = source._view
    home = tensor if tensor._view is None or not tensor._view.is_alias else tensor._view.base
    if source is tensor or (
        view and view.is_alias and view.base is home and _is_like(view, tensor)
    ):
        return  # the end of `t.data -= step`
    if local.modes.observer is not None:
        if view is None and source.dtype == tensor.dtype and not _aliases_of(tensor):
            autograd.Tensor.data.fset(tensor, source)  # type: ignore[attr-defined]
            return
        escape(".data is given memory that another tensor has")
    gradient = tensor._grad if source.shape == tensor.shape else None
    if _aliases_of(tensor) or (view is not None and view.base is tensor):
        shown = alias(source)
        _take_memory(type(shown)._leaf(None), tensor)
        source, view = shown, shown._view
    if view is None and not source.requires_grad:
        # The tensor becomes the base, since that is the faster to update, and `source` follows it.
        _take_memory(tensor, source)
        _follow(source, tensor)
    else:
        _follow(tensor, source)
    if tensor.op is None:
        with no_grad():
            tensor.grad = gradient


def _is_like(view: View, tensor: Tensor) -> bool:
    """Whether an alias with this link shows the same entries of their base as `tensor` does."""
    steps = () if tensor._view is None else tensor._view.steps
    return len(steps) == len(view.steps) and all(map(operator.is_, steps, view.steps))


def _follow(tensor: Tensor, source: Tensor) -> None:
    """Make `tensor` an alias of `source`."""
    twin = extend.alias(source)
    tensor._data, tensor._copy_on_write = twin._data, True
    tensor._view, tensor._layout = twin._view, None
    _noted(tensor)
