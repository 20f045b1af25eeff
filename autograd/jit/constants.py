"""Unchanging copies of arrays. Equal ones are kept once, however many recordings want them."""

import zlib
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

LARGE = 1 << 16  # bytes; an array over this size is worth the trouble of not copying it

_kept: WeakValueDictionary[Any, NDArray[Any]] = WeakValueDictionary()


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def kept(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only array with the entries that `array` has now."""
    entries = _bytes_of(array)
    key = array.shape, array.dtype, zlib.crc32(entries)
    copy = _kept.get(key)
    if copy is None or not matches(array, copy):
        copy = _kept[key] = np.ndarray(array.shape, array.dtype, bytearray(entries))
        copy.flags.writeable = False
    return copy


def matches(array: NDArray[Any], copy: NDArray[Any]) -> bool:
    """Whether `array` equals, bit for bit, a `copy` that came from `kept`."""
    memory: Any = copy.base  # a bytearray, which compares itself with a buffer in one pass
    alike = array.shape == copy.shape and array.dtype == copy.dtype
    return alike and bool(memory == _bytes_of(array))
