"""How data from outside becomes the arrays that ops work on, safe from later writes."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.ops.operands import Operand, dtype_of

_WORTH_SHARING = 512  # bytes; the copy of a smaller array costs less than its node
_snapshots: weakref.WeakValueDictionary[Any, NDArray[Any]] = weakref.WeakValueDictionary()


def as_array(data: Any, copy: bool | None = None) -> NDArray[Any]:
    """Users' data as an array of numbers or booleans."""
    if type(data) is not np.ndarray and hasattr(data, "filled") and hasattr(data, "mask"):
        raise TypeError("a masked array would lose its mask: use .filled(value) first")
    array = np.array(data, copy=copy)
    if array.dtype.kind == "O":  # a table with columns of several types, or huge integers
        if not all(hasattr(x, "__float__") and not isinstance(x, Operand) for x in array.flat):
            kind = type(data).__name__
            found = f"this {kind} holds other things" if array.ndim else f"got a {kind}"
            raise TypeError(f"expected numbers, but {found}")
        array = array.astype(np.float64)
    if array.dtype.kind not in "fiubc":
        raise TypeError(f"expected numbers or booleans, got data of dtype {array.dtype}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_real_array(data: Any, copy: bool | None = None) -> NDArray[Any]:
    """`as_array`, for code that is written for real numbers."""
    array = as_array(data, copy)
    if array.dtype.kind == "c":
        raise TypeError("expected real numbers or booleans, got complex numbers")
    return array


def as_constant(x: Any, weak: bool) -> Any:
    """An operand that is not a node. If `weak`, NumPy's scalars become Python's."""
    if type(x) in (float, int, bool, complex) or (type(x) is np.ndarray and x.dtype.kind in "fiub"):
        return x
    if isinstance(x, (np.inexact, np.integer, np.bool_)):
        return x.item() if weak else np.asarray(x)
    return int(x) if isinstance(x, int) else as_array(x)


def with_constants(
    inputs: Sequence[Any], data: Sequence[Any], kept: bool
) -> tuple[tuple[Any, ...], list[Any]]:
    """An op's inputs and their raw data, with all that is no node as a number or an array.

    Types are promoted as in NumPy, except that no scalar widens an array of floats. Data that is
    to be `kept` in a graph is a snapshot.
    """
    weak = any(isinstance(x, (Operand, np.ndarray)) and dtype_of(x).kind in "fc" for x in inputs)
    operands, raws = list(inputs), list(data)
    for i, x in enumerate(inputs):
        if not isinstance(x, Operand):
            operands[i] = x = as_constant(x, weak)
            raws[i] = snapshot(x) if kept else x
    return tuple(operands), raws


def snapshot(x: Any) -> Any:
    """An array as it is now, whatever is written to it later. Anything else as it is.

    For as long as the array stays the same, all graphs share one copy of it.
    """
    if not isinstance(x, np.ndarray):
        return x
    if x.nbytes < _WORTH_SHARING or x.dtype.kind not in "fiub" or x.itemsize > 8:
        return x.copy("K")
    if 0 in x.strides:  # what broadcasting repeats is kept once
        once = x[tuple(slice(None if step else 1) for step in x.strides)]
        if once.shape != x.shape:
            return np.broadcast_to(snapshot(once), x.shape)
    place, bits = (x.ctypes.data, x.shape, x.strides, x.dtype), f"u{x.itemsize}"
    kept = _snapshots.get(place)
    if kept is None or not np.array_equal(kept.view(bits), x.view(bits)):
        kept = _snapshots[place] = x.copy("K")
        kept.flags.writeable = False
    return kept
