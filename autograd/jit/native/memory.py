"""Arrays that native code may write into."""

import ctypes
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.ops.operands import Shape

ALIGNMENT = 64  # bytes: a cache line, and the widest vector


class Block(bytearray):
    """The memory of a private array.

    NumPy makes a view hold the last array in its chain of bases. As a Block is no array, every
    view holds the private array itself, whose reference count then tells if anyone can see it.
    """

    __slots__ = ()


def private(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A new aligned array of zeros."""
    block = Block(math.prod(shape) * dtype.itemsize + ALIGNMENT)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % ALIGNMENT
    return np.ndarray(shape, dtype, block, start)


def private_copy(array: NDArray[Any]) -> NDArray[Any]:
    """A new aligned array with the entries of `array`."""
    copy = private(array.shape, array.dtype)
    copy[...] = array
    return copy


def untouched(count: int) -> NDArray[np.uint8]:
    """Aligned bytes, which take no memory until they are used. NumPy asks for huge pages."""
    block = np.empty(count + ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % ALIGNMENT :][:count]


def trim_heap() -> None:
    """Give freed memory back to the system. glibc keeps all that lies below a block in use."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
