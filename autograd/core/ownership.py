"""Who else holds an array. This is the one file that counts references.

A count is compared with what the same expression gives for an object that nobody else holds, so
no number is assumed. On an interpreter where that test cannot tell the two apart, every array
counts as held, and is copied before it is written to.
"""

import sys
from types import SimpleNamespace
from typing import Any

holders = getattr(sys, "getrefcount", lambda x: sys.maxsize)


def _count(tensor: Any) -> int:
    return holders(tensor._data)


def _alone() -> int:
    """The count of an array that only its tensor holds, or 0 if counts tell nothing."""
    probe = SimpleNamespace(_data=[])
    alone, _second_holder = _count(probe), probe._data
    return alone if _count(probe) == alone + 1 else 0


_ALONE = _alone()


def held_elsewhere(tensor: Any) -> bool:
    """Whether anything but `tensor` may hold its array."""
    return _count(tensor) > _ALONE
