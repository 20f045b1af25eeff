"""A node's value or gradient: a float for a Value, and an array for a Tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Data = float | Array


def is_finite(data: Data) -> bool:
    """Whether a number or an array is free of NaN and infinity."""
    return math.isfinite(data) if type(data) is float else bool(np.isfinite(data).all())


def is_scalar(data: Data) -> bool:
    """Whether `data` is one number."""
    return type(data) is float or np.size(data) == 1


def is_real_scalar(data: Data) -> bool:
    """Whether `data` is one number, and not a complex one."""
    return type(data) is float or (np.size(data) == 1 and np.isrealobj(data))


def is_zero(data: Data) -> bool:
    """Whether every entry is 0."""
    return data == 0 if type(data) is float else not np.any(data)


def as_float(data: Data) -> float:
    """The one number in `data`."""
    return data if type(data) is float else float(np.asarray(data).item())


def real_view(array: Array) -> Array:
    """What is shaded and summarised: the entries, or the absolute values of complex ones."""
    return np.abs(array) if array.dtype.kind == "c" else array


def magnitudes(array: Array) -> Array:
    """The absolute values, in float64."""
    return np.abs(real_view(array), dtype=np.float64)


def one_like(data: Data) -> Data:
    """The gradient that a result has with respect to itself."""
    return 1.0 if type(data) is float else np.ones_like(data)
