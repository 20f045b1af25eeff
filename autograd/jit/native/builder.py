"""A list of tasks under construction, with the array operations that lowerings are written in."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native.ir import Buffer, BufferView, Dtype, Operand, Task
from autograd.ops.operands import Shape

BOOL = np.dtype(np.bool_)
_FLAG = np.dtype(np.int32)
_TILED_COPY = 256  # entries from which a transposing copy is done in register tiles
_LONG_REDUCTION = 1 << 16


class Builder:
    """Each method appends tasks and gives the view of their result."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.constants: dict[Buffer, NDArray[Any]] = {}
        self.cache: dict[Hashable, BufferView] = {}  # results that lowerings share, such as copies
        self.generator = self.constant(np.zeros(1, np.int64))  # the random generator's address

    def constant(self, array: NDArray[Any]) -> BufferView:
        """An array that is known at build time. An axis of equal slices is broadcast."""
        shape = array.shape
        for axis in range(array.ndim if array.size else 0):
            first = array.take([0], axis)
            if np.broadcast_to(first, array.shape).tobytes() == array.tobytes():
                array = first
        view = BufferView.new(array.shape, array.dtype)
        view.buffer.fixed = True
        self.constants[view.buffer] = array
        return view.broadcast(shape)

    def known(self, x: BufferView) -> NDArray[Any] | None:
        """The entries of `x`, if it is a view of a constant."""
        array = self.constants.get(x.buffer)
        return None if array is None else x.as_array(np.ascontiguousarray(array))

    def write(
        self,
        kind: str,
        out: BufferView,
        *inputs: Operand,
        dtype: Dtype | None = None,
        piece: bool = True,
    ) -> None:
        """Apply an elementwise function or a reduction into an existing view."""
        inputs = tuple(
            x.broadcast(out.shape).squeezed() if isinstance(x, BufferView) else x for x in inputs
        )
        dtype = out.dtype if dtype is None else dtype
        self.tasks.append(Task(kind, out.squeezed(), inputs, dtype, piece=piece))

    def map(
        self, kind: str, *inputs: Operand, dtype: Dtype | None = None, result: Dtype | None = None
    ) -> BufferView:
        """An elementwise function, computed in `dtype`, or else in that of the first view.

        `result` is the dtype of the output, if that is another.
        """
        views = [x for x in inputs if isinstance(x, BufferView)]
        shape = np.broadcast_shapes(*(x.shape for x in views))
        dtype = views[0].dtype if dtype is None else dtype
        # Work that would only be repeated along an axis is done once.
        wide = [x.broadcast(shape) for x in views]
        once = tuple(
            slice(None if any(x.strides[i] for x in wide) else 1) for i in range(len(shape))
        )
        inputs = tuple(x.broadcast(shape)[once] if isinstance(x, BufferView) else x for x in inputs)
        views = [x for x in inputs if isinstance(x, BufferView)]

        # The result is laid out like its inputs; images stay channels-last once they are.
        whole = [x for x in views if not x.is_broadcast]
        unusual = [x for x in whole if x.squeezed().order != tuple(range(len(x.squeezed().shape)))]
        like = unusual if unusual and (len(shape) > 2 or len(unusual) == len(whole)) else []
        out = BufferView.new(
            views[0].shape, dtype if result is None else result, like[0].order if like else None
        )
        inputs = tuple(
            self.contiguous(x, out.order)
            if isinstance(x, BufferView) and _transposes(x, out)
            else x
            for x in inputs
        )
        self.write(kind, out, *inputs, dtype=dtype, piece=False)
        return out.broadcast(shape)

    def predicate(self, kind: str, *inputs: Operand, dtype: Dtype | None = None) -> BufferView:
        """An elementwise function that gives booleans."""
        return self.map(kind, *inputs, dtype=dtype, result=BOOL)

    def cast(self, x: BufferView, dtype: Dtype) -> BufferView:
        return x if x.dtype == dtype else self.map("copy", x, dtype=dtype)

    def copy(self, x: BufferView, order: Sequence[int] | None = None) -> BufferView:
        """A contiguous copy in a buffer of its own."""
        out = BufferView.new(x.shape, x.dtype, order)
        self.fill(out, x, piece=False)
        return out

    def fill(self, out: BufferView, x: Operand, piece: bool = True) -> None:
        """Copy a view or a number into `out`."""
        if isinstance(x, BufferView) and x.shape == out.shape and _transposes(x, out):
            self.tasks.append(Task("transpose", out.squeezed(), (x.squeezed(),), x.dtype))
        elif out.size:
            self.write("copy", out, x, piece=piece)

    def contiguous(self, x: BufferView, order: Sequence[int] | None = None) -> BufferView:
        """`x`, contiguous with its axes in the given order."""
        if x.is_contiguous(order):
            return x
        key = x, tuple(range(len(x.shape)) if order is None else order)
        if key not in self.cache:
            self.cache[key] = self.copy(x, order)
        return self.cache[key]

    def reshape(self, x: BufferView, shape: Shape) -> BufferView:
        view = x.reshaped(shape) or self.contiguous(x).reshaped(shape)
        assert view is not None
        return view

    def reduce(
        self, kind: str, x: BufferView, axis: Shape, dtype: Dtype | None = None
    ) -> BufferView:
        """A reduction that keeps the reduced axes, at length 1."""
        long_axes = [i for i in x.order if x.shape[i] > 1]
        first = long_axes[0] if len(long_axes) > 2 and x.size >= _LONG_REDUCTION else None
        if first in axis and len(set(axis) & set(long_axes)) > 1:
            # Keeping the slowest axis for a second pass gives the threads something to share.
            x = self.reduce(kind, x, tuple(i for i in axis if i != first), dtype)
        shape = tuple(1 if i in axis else n for i, n in enumerate(x.shape))
        out = BufferView.new(shape, x.dtype if dtype is None else dtype, x.order)
        kind = kind if math.prod(shape) < x.size else "copy"
        self.write(kind, out.broadcast(x.shape), x, piece=False)
        return out

    def check(self, wrong: BufferView) -> None:
        """Stop the program if any entry is true."""
        flag = self.reduce("max", wrong, tuple(range(len(wrong.shape))), _FLAG)
        self.tasks.append(Task("check", BufferView.new((), _FLAG), (flag,), _FLAG))

    def dot(
        self,
        out: BufferView,
        a: BufferView,
        b: BufferView,
        summed_axes: int,
        skips_padding: bool = False,
    ) -> None:
        """out = Σ a · b over views with the axes (*outer, rows, columns, *summed)."""
        self.tasks.append(
            Task(
                "dot", out, (a, b), out.dtype, summed_axes=summed_axes, skips_padding=skips_padding
            )
        )


def _transposes(x: BufferView, out: BufferView) -> bool:
    """Whether copying `x` to `out` is worth a kernel that transposes tiles in registers."""
    if x.size < _TILED_COPY or x.dtype != out.dtype or x.dtype.kind != "f" or x.is_broadcast:
        return False
    if 1 not in x.strides or 1 not in out.strides or x.strides.index(1) == out.strides.index(1):
        return False
    return min(x.shape[x.strides.index(1)], x.shape[out.strides.index(1)]) >= 4
