"""The dtype of floats for which none is asked."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.tensor import Tensor
from autograd.support.site import is_library

__all__ = ["get_default_dtype", "set_default_dtype"]

_chosen: np.dtype[Any] | None = None


def set_default_dtype(d: DTypeLike | None) -> None:
    """Give the float dtype `d` to new layers, `tensor`, `zeros`, `randn` and their kin.

    None goes back to the start, where `zeros`, `randn` and their kin give NumPy's float64 and the
    others float32. It holds for the whole process, so set it first: layers that exist and steps
    that are compiled stay as they are.
    """
    global _chosen
    if d is not None and np.dtype(d).kind != "f":
        raise TypeError(f"the default dtype must be one of floats, got {np.dtype(d)}")
    _chosen = None if d is None else np.dtype(d)


def get_default_dtype() -> np.dtype[Any]:
    """The dtype of new layers and of `tensor([1.0])`: float32, until `set_default_dtype`."""
    return np.dtype(np.float32) if _chosen is None else _chosen


def with_default(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`make`, which follows `set_default_dtype` where it would give float64 for plain numbers."""
    counts = make.__name__ in ("arange", "full")  # which give integers for integers

    @functools.wraps(make)
    def function(*arguments: Any, **options: Any) -> Tensor:
        if _chosen is None or is_library(sys._getframe(1)):
            return make(*arguments, **options)
        plain = (type(None), int, float, np.integer, tuple, list)
        given = [*arguments, *(x for k, x in options.items() if k not in ("device", "generator"))]
        is_open = all(isinstance(x, plain) for x in given)  # no dtype, and no data that has one
        if is_open and (not counts or any(isinstance(x, float) for x in given)):
            options["dtype"] = _chosen
        return make(*arguments, **options)

    return function
