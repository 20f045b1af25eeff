"""Who else holds an array. This is the one file that counts references.

A count is compared with what the same expression gives for an object that nobody else holds, so
no number is assumed. On an interpreter where that test cannot tell the two apart, every array
counts as held, and is copied before it is written to.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.memory.arrays import snapshot

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

holders = getattr(sys, "getrefcount", lambda x: sys.maxsize)


def _count(tensor: Any) -> int:
    return holders(tensor._data)


def _alone() -> int:
    """The count of an array that only its tensor holds, or 0 if counts tell nothing."""
    probe = SimpleNamespace(_data=[])
    alone, _second_holder = _count(probe), probe._data
    return alone if _count(probe) == alone + 1 else 0


_ALONE = _alone()


def _count_first(entry: list[Any]) -> int:
    return holders(entry[0])


# The count of an object that only a list holds. In a list, passing it on adds no reference to it.
_ONLY_IN_LIST = _count_first([[]])


def references_to(entry: list[Any]) -> int:
    """How many references there are to the one item of `entry`, besides the list's own."""
    return _count_first(entry) - _ONLY_IN_LIST if _ALONE else sys.maxsize


def held_elsewhere(tensor: Tensor) -> bool:
    """Whether anything but `tensor` may hold its array."""
    return _count(tensor) > _ALONE


def is_held_by_user(tensor: Tensor) -> bool:
    """Whether a user holds the array, or another one with the same memory."""
    return not tensor._copy_on_write and (held_elsewhere(tensor) or tensor._data.base is not None)


def is_pinned(tensor: Tensor) -> bool:
    """Whether a write in place could show in a graph or in another tensor."""
    if held_elsewhere(tensor) or type(tensor._data) is not np.ndarray:
        return True
    return tensor._data.base is not None or not tensor._data.flags.writeable


def not_overwritable(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Those whose arrays native code must not write to: pinned, or not aligned in C order."""
    return [
        x
        for x in tensors
        if holders(x._data) > _ALONE or x._data.base is not None or not x._data.flags.carray
    ]


def data_to_save(tensor: Tensor) -> Any:
    """The data for an op to keep, safe from whoever still holds what `.data` gave them."""
    if is_held_by_user(tensor):
        return snapshot(tensor._data)
    tensor._copy_on_write = True
    return tensor._data
