"""Arrays that are filled piece by piece, at the cost of the pieces.

A graph keeps every version of an array, so n assignments would make n copies of it. Instead, the
newest version takes the memory over, and the one before it keeps only what was overwritten.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from autograd.modes import local
from autograd.support.forks import after_fork

LEAST_BYTES = 1024  # a smaller array is simply copied
_VERSION_BYTES = 512  # about what a version takes, besides the entries that it keeps
_lock = threading.RLock()


@after_fork
def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


class PersistentArray(NDArrayOperatorsMixin):
    """One version of an array. It never changes, and any use but indexing makes an array of it."""

    __slots__ = (
        "__weakref__",
        "_array",
        "_is_private",
        "_overwritten",
        "_undo",
        "dtype",
        "ndim",
        "shape",
        "size",
        "strides",
    )
    flags = SimpleNamespace(c_contiguous=False, writeable=False)  # it is no block of memory

    def __init__(self, array: NDArray[Any]) -> None:
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim
        self.size, self.strides = array.size, array.strides
        self._array: Any = array  # None once the next version has taken it
        self._is_private = True  # nobody has been shown the memory
        self._overwritten = 0  # bytes that the earlier versions of this memory keep
        self._undo: Any = None  # the next version, a key and what was there; or a lazy view

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        with _lock:
            if callable(self._undo):
                self._array, self._undo = self._undo(), None
            elif self._array is None:
                version, changes = self, []
                while version._array is None:
                    version, *change = version._undo
                    changes.append(change)
                array = np.array(version._array)
                for key, entries in reversed(changes):
                    array[key] = entries
                self._array, self._undo = array, None
            self._is_private = False
            return np.array(self._array, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: Any, /, *inputs: Any, **options: Any) -> Any:
        arrays = [np.asarray(x) if x is self else x for x in inputs]
        written = any(x is self for x in options.get("out", ()))
        return NotImplemented if written else getattr(ufunc, method)(*arrays, **options)

    def __getitem__(self, key: Any) -> Any:
        with _lock:
            return np.array(self._array[key]) if self._is_private else np.asarray(self)[key]

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (np.asarray(self),)


def lazy_view(x: Any, view: Callable[[Any], Any]) -> Any:
    """`view(x)`. A large view of an array that is being filled is computed only if it is used.

    Otherwise a loop with `t.T[i]` or `t[0][i]` would copy most of `t` in each round.
    """
    if type(x) is not PersistentArray or local.modes.observer or local.modes.sweeping:
        return view(x)
    like = view(np.broadcast_to(np.zeros((), x.dtype), x.shape))
    is_large = like.ndim and (8 * like.size > x.size or like.nbytes > 64 * LEAST_BYTES)
    if not (is_large and (x._is_private or callable(x._undo))):
        return view(x)
    lazy = PersistentArray(like)
    lazy._array, lazy._is_private, lazy._undo = None, False, partial(view, x)
    del lazy.strides  # which only the real view can tell
    return lazy


def _is_time_to_copy(x: PersistentArray) -> bool:
    """An old version keeps all later ones alive up to the next copy, so one must come in time."""
    return bool(x._overwritten > 16 * x._array.nbytes)


def with_entries(x: Any, key: tuple[Any, ...], values: Any) -> Any:
    """`x` as it would be after `x[key] = values`. `x` itself stays as it is."""
    with _lock:
        if type(x) is PersistentArray and x._is_private and not _is_time_to_copy(x):
            array, before = x._array, x[key]
            array[key] = values
            key = tuple(np.array(part) if isinstance(part, np.ndarray) else part for part in key)
            new = PersistentArray(array)
            new._overwritten = x._overwritten + before.nbytes + _VERSION_BYTES
            x._array, x._is_private, x._undo = None, False, (new, key, before)
            return new
    array = np.array(x)
    array[key] = values
    return PersistentArray(array) if array.nbytes >= LEAST_BYTES and array.ndim else array
