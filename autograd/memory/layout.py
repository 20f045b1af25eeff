"""Where NumPy would keep a tensor's entries in memory, and where a view's lie in its base."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node
from autograd.ops.index import Key
from autograd.ops.operands import Shape, shape_of

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


class Layout:
    """How NumPy would keep a base in memory, which decides whether a reshape is a view."""

    def __init__(self, data: Any) -> None:
        self.shape: Shape = data.shape
        self.axes = tuple(range(data.ndim))  # from the slowest to the fastest
        if 0 not in data.strides:
            self.axes = tuple(sorted(self.axes, key=lambda axis: -abs(data.strides[axis])))

    @cached_property
    def positions(self) -> NDArray[np.integer[Any]]:
        """An array with this layout, in which each entry is its own index in the flattened base."""
        size = math.prod(self.shape)
        dtype: type[np.integer[Any]] = np.int32 if size < 2**31 else np.int64
        numbers = np.arange(size, dtype=dtype).reshape(self.shape)
        return np.array(numbers.transpose(self.axes), order="C").transpose(np.argsort(self.axes))


def layout_of(base: Tensor) -> Layout:
    """A base gets its layout when that is first needed. Until then, its array's stands for it."""
    if base._layout is None or base._layout.shape != base._data.shape:
        base._layout = Layout(base._data)
    return base._layout


def _in_memory(tensor: Tensor) -> Any:
    """An array with the strides that NumPy's would have in place of `tensor`."""
    view = tensor._view
    if view is None or view.base is None or view.is_alias:
        base, view = tensor, None
    else:
        base = view.base
    data = base._data
    if (
        base._layout is None
        and base._copy_on_write
        and type(data) is np.ndarray
        and data.flags.forc
    ):
        return tensor._data
    return layout_of(base).positions if view is None else view.strided()


def is_contiguous(tensor: Tensor) -> bool:
    """Whether NumPy's array would lie in one block, last axis fastest."""
    view, data = tensor._view, tensor._data
    if (view is None or view.is_alias) and not (type(data) is np.ndarray and data.flags.forc):
        axes = [axis for axis in layout_of(tensor).axes if data.shape[axis] > 1]
        return axes == sorted(axes)
    return bool(_in_memory(tensor).flags.c_contiguous)


def reshapes_without_copy(source: Tensor, result: Tensor, step: Callable[[Any], Any]) -> bool:
    """Whether NumPy would give `result`, which is the reshape `step` of `source`, as a view."""
    if is_contiguous(source):
        return True
    array = _in_memory(source)
    return np.may_share_memory(result._data if array is source._data else step(array), array)


def same_view_of(array: NDArray[Any], base: Tensor, positions: NDArray[Any]) -> NDArray[Any] | None:
    """The view of `array` that `positions` is of the base's, if the two are laid out alike."""
    whole = layout_of(base).positions
    if not np.may_share_memory(positions, whole) or any(
        n > 1 and a * whole.itemsize != b * array.itemsize
        for n, a, b in zip(array.shape, array.strides, whole.strides, strict=True)
    ):
        return None
    start: Key = tuple(slice(i, None) for i in np.unravel_index(positions.flat[0], array.shape))
    first = array[*start, ...]
    strides = [step // whole.itemsize * array.itemsize for step in positions.strides]
    return np.lib.stride_tricks.as_strided(first, positions.shape, strides)


def key_for(positions: Any, shape: Shape) -> tuple[Key, Shape]:
    """A key for `positions` in a flattened array of `shape`, and the shape of what it selects.

    It has slices where those will do, since their gradients and compiled code are cheaper.
    """
    indices = [positions // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)]
    if not isinstance(positions, Node) and positions.size:
        ranges = [_range_through(np.ravel(index)) for index in indices]
        block = tuple(map(len, ranges))
        if math.prod(block) == positions.size and all(
            (np.reshape(index, block) == grid).all()
            for index, grid in zip(indices, np.ix_(*ranges), strict=True)
        ):
            slices = (slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in ranges)
            return (*slices, ...), block
    return tuple(indices), shape_of(positions)


def _range_through(index: NDArray[np.integer[Any]]) -> range:
    """The range from the first entry to the last, in steps like the first that `index` takes."""
    first, last = int(index[0]), int(index[-1])
    step = int(index[np.argmax(index != first)]) - first or 1
    return range(first, last + (1 if step > 0 else -1), step)
