"""Where CPython's tuples and NumPy's arrays keep their pointers, which native code reads."""

import ctypes
import sys

import numpy as np

TUPLE_ITEMS = tuple.__basicsize__  # where the addresses of a tuple's items begin
ARRAY_DATA = object.__basicsize__  # where an ndarray has the address of its entries


def mismatch() -> str | None:
    """How this interpreter or this NumPy differs from what the driver assumes, if it does."""
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != 8:
        return "it needs a 64-bit CPython"  # elsewhere, an id may not even be an address
    arrays = np.zeros(3), np.zeros(5)[2:]
    for i, array in enumerate(arrays):
        if ctypes.c_void_p.from_address(id(arrays) + TUPLE_ITEMS + 8 * i).value != id(array):
            return "this Python lays out its tuples in an unknown way"
        if ctypes.c_void_p.from_address(id(array) + ARRAY_DATA).value != array.ctypes.data:
            return "this NumPy lays out its arrays in an unknown way"
    return None
