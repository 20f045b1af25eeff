"""A list of tasks under construction, with the array operations that lowerings are written in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native.views import Buffer, Task, View
from autograd.ops.operands import Shape

BOOL = np.dtype(np.bool_)
_FLAG = np.dtype(np.int32)
_TILED_COPY = 256  # entries from which a transposing copy is done in register tiles
_LONG_REDUCTION = 1 << 16


class Tasks:
    """Each method appends tasks and gives the view of their result."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.constants: dict[Buffer, NDArray[Any]] = {}
        self.copies: dict[Any, View] = {}  # rearrangements that are made once and used again
        self.generator = self.constant(np.zeros(1, np.int64))  # the address of its state

    def constant(self, array: NDArray[Any]) -> View:
        """An array that is known when the program is built. Along an even axis it is kept once."""
        shape = array.shape
        for axis in range(array.ndim if array.size else 0):
            first = array.take([0], axis)
            if np.broadcast_to(first, array.shape).tobytes() == array.tobytes():
                array = first
        view = View.new(array.shape, array.dtype)
        view.buffer.fixed = True
        self.constants[view.buffer] = array
        return view.broadcast(shape)

    def known(self, x: View) -> NDArray[Any] | None:
        """The entries of `x`, if it is a view of a constant."""
        array = self.constants.get(x.buffer)
        return None if array is None else x.over(np.ascontiguousarray(array))

    def write(
        self, kind: str, out: View, *inputs: Any, dtype: Any = None, piece: bool = True
    ) -> None:
        """Apply an elementwise function or a reduction into an existing view."""
        inputs = tuple(
            x.broadcast(out.shape).squeezed() if isinstance(x, View) else x for x in inputs
        )
        dtype = out.dtype if dtype is None else dtype
        self.tasks.append(Task(kind, out.squeezed(), inputs, dtype, piece=piece))

    def map(self, kind: str, *inputs: Any, dtype: Any = None, result: Any = None) -> View:
        """An elementwise function in `dtype` (by default the first view's), giving `result`."""
        views = [x for x in inputs if isinstance(x, View)]
        shape = np.broadcast_shapes(*(x.shape for x in views))
        dtype = views[0].dtype if dtype is None else dtype
        # Work that would only be repeated along an axis is done once.
        wide = [x.broadcast(shape) for x in views]
        once = tuple(
            slice(None if any(x.strides[i] for x in wide) else 1) for i in range(len(shape))
        )
        inputs = tuple(x.broadcast(shape)[once] if isinstance(x, View) else x for x in inputs)
        views = [x for x in inputs if isinstance(x, View)]

        # The result is laid out like its inputs; images stay channels-last once they are.
        whole = [x for x in views if not x.is_repeated]
        unusual = [x for x in whole if x.squeezed().order != tuple(range(len(x.squeezed().shape)))]
        like = unusual if unusual and (len(shape) > 2 or len(unusual) == len(whole)) else []
        out = View.new(
            views[0].shape, dtype if result is None else result, like[0].order if like else None
        )
        inputs = tuple(
            self.laid_out(x, out.order) if isinstance(x, View) and _transposes(x, out) else x
            for x in inputs
        )
        self.write(kind, out, *inputs, dtype=dtype, piece=False)
        return out.broadcast(shape)

    def test(self, kind: str, *inputs: Any, dtype: Any = None) -> View:
        """An elementwise function that gives booleans."""
        return self.map(kind, *inputs, dtype=dtype, result=BOOL)

    def cast(self, x: View, dtype: np.dtype[Any]) -> View:
        return x if x.dtype == dtype else self.map("copy", x, dtype=dtype)

    def copy(self, x: View, order: Sequence[int] | None = None) -> View:
        """A contiguous copy in a buffer of its own."""
        out = View.new(x.shape, x.dtype, order)
        self.fill(out, x, piece=False)
        return out

    def fill(self, out: View, x: Any, piece: bool = True) -> None:
        """Copy a view or a number into `out`."""
        if isinstance(x, View) and x.shape == out.shape and _transposes(x, out):
            self.tasks.append(Task("transpose", out.squeezed(), (x.squeezed(),), x.dtype))
        elif out.size:
            self.write("copy", out, x, piece=piece)

    def laid_out(self, x: View, order: Sequence[int] | None = None) -> View:
        """`x`, contiguous with its axes in the given order."""
        if x.is_laid_out(order):
            return x
        key = x, tuple(range(len(x.shape)) if order is None else order)
        if key not in self.copies:
            self.copies[key] = self.copy(x, order)
        return self.copies[key]

    def reshape(self, x: View, shape: Shape) -> View:
        view = x.reshaped(shape) or self.laid_out(x).reshaped(shape)
        assert view is not None
        return view

    def reduce(self, kind: str, x: View, axis: Shape, dtype: Any = None) -> View:
        """A reduction that keeps the reduced axes, at length 1."""
        long_axes = [i for i in x.order if x.shape[i] > 1]
        first = long_axes[0] if len(long_axes) > 2 and x.size >= _LONG_REDUCTION else None
        if first in axis and len(set(axis) & set(long_axes)) > 1:
            # Keeping the slowest axis for a second pass gives the threads something to share.
            x = self.reduce(kind, x, tuple(i for i in axis if i != first), dtype)
        shape = tuple(1 if i in axis else n for i, n in enumerate(x.shape))
        out = View.new(shape, x.dtype if dtype is None else dtype, x.order)
        kind = kind if math.prod(shape) < x.size else "copy"
        self.write(kind, out.broadcast(x.shape), x, piece=False)
        return out

    def check(self, wrong: View) -> None:
        """Stop the program if any entry is true."""
        flag = self.reduce("max", wrong, tuple(range(len(wrong.shape))), _FLAG)
        self.tasks.append(Task("check", View.new((), _FLAG), (flag,), _FLAG))

    def dot(
        self, out: View, a: View, b: View, summed_axes: int, skips_padding: bool = False
    ) -> None:
        """out = Σ a · b over views with the axes (*outer, rows, columns, *summed)."""
        self.tasks.append(
            Task(
                "dot", out, (a, b), out.dtype, summed_axes=summed_axes, skips_padding=skips_padding
            )
        )


def _transposes(x: View, out: View) -> bool:
    """Whether copying `x` to `out` is worth a kernel that turns tiles over in registers."""
    if x.size < _TILED_COPY or x.dtype != out.dtype or x.dtype.kind != "f" or x.is_repeated:
        return False
    if 1 not in x.strides or 1 not in out.strides or x.strides.index(1) == out.strides.index(1):
        return False
    return min(x.shape[x.strides.index(1)], x.shape[out.strides.index(1)]) >= 4
