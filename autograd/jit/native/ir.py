"""The back end's intermediate form: buffers, strided views of them, and tasks on those views.

Reshapes, slices, transposes and broadcasts are only views, and cost nothing. A buffer is written
once, by one task or in several pieces, before anything else reads it.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.program import Step
from autograd.ops.operands import Shape

Dtype = np.dtype[Any]
BasicIndex = int | slice | EllipsisType | None


@dataclass(eq=False)
class Buffer:
    """Memory for `size` entries.

    Native code is called with a tuple of arrays. The buffer lies in the one at position `base`,
    from byte `start` on.
    """

    size: int
    dtype: Dtype
    fixed: bool = False  # a constant, input or result, which the memory plan does not place
    base: int = 0  # 0 is the array of constants
    start: int = 0


@dataclass(frozen=True)
class BufferView:
    """An array inside a buffer. Strides count entries, and are 0 on an axis of length 1."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def new(shape: Shape, dtype: Dtype, order: Sequence[int] | None = None) -> BufferView:
        """A new buffer. `order` lists the axes from the slowest in memory to the fastest."""
        strides, step = [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], step = step, step * shape[axis]
        return BufferView(Buffer(step, dtype), (), ()).strided(shape, strides)

    @property
    def dtype(self) -> Dtype:
        return self.buffer.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        """The axes from the slowest in memory to the fastest; broadcast axes come first."""
        return tuple(
            sorted(range(len(self.shape)), key=lambda i: -abs(self.strides[i] or math.inf))
        )

    @property
    def place(self) -> Hashable:
        """Equal for views of the same memory, such as an input and the result that replaces it."""
        return self.buffer.base or self.buffer, self.offset, self.strides

    @property
    def is_broadcast(self) -> bool:
        """Whether broadcasting shows some entry more than once."""
        return any(n > 1 and not step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, in C order."""
        return self.size == self.buffer.size and not self.offset and self.is_contiguous()

    def is_contiguous(self, order: Sequence[int] | None = None) -> bool:
        """Whether the entries are contiguous, with the axes in the given order."""
        return self.strides == BufferView.new(self.shape, self.dtype, order).strides

    def strided(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> BufferView:
        """Another view of the same buffer, `skip` entries further on."""
        steps = tuple(step if n != 1 else 0 for n, step in zip(shape, strides, strict=True))
        return BufferView(self.buffer, tuple(shape), steps, self.offset + skip)

    def transposed(self, axes: Sequence[int]) -> BufferView:
        return self.strided([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    def broadcast(self, shape: Shape) -> BufferView:
        return self.strided(shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def squeezed(self) -> BufferView:
        return self.transposed([i for i, n in enumerate(self.shape) if n != 1])

    def __getitem__(self, key: BasicIndex | tuple[BasicIndex, ...]) -> BufferView:
        """NumPy's basic indexing, for a key that is known to be in range."""
        parts: list[Any] = list(key) if isinstance(key, tuple) else [key]
        parts += [] if Ellipsis in parts else [Ellipsis]
        at = parts.index(Ellipsis)
        rest = len(self.shape) - sum(part is not None for part in parts) + 1
        parts[at : at + 1] = [slice(None)] * rest
        axes = iter(zip(self.shape, self.strides, strict=True))
        shape, strides, skip = [], [], 0
        for part in parts:
            n, step = (1, 0) if part is None else next(axes)
            taken = range(n)[slice(None) if part is None else part]
            if isinstance(taken, range):
                shape.append(len(taken))
                strides.append(step * taken.step)
            skip += step * (taken.start if isinstance(taken, range) else taken)
        return self.strided(shape, strides, skip)

    def reshaped(self, shape: Shape) -> BufferView | None:
        """The same entries in a new shape, or None if strides cannot describe that."""
        runs, steps = coalesce_axes(self.shape, [self.strides])
        left = list(zip(runs, steps[0], strict=True))
        strides, (room, step) = [], (1, 0)
        for n in reversed(shape):
            if room == 1 and left:
                room, step = left.pop()
            if room % n:
                return None
            strides.append(step)
            room, step = room // n, step * n
        return self.strided(shape, strides[::-1])

    def as_array(self, memory: NDArray[Any]) -> NDArray[Any]:
        """This view as a NumPy array, given the array that holds its buffer."""
        width = self.dtype.itemsize
        start = self.buffer.start + self.offset * width if self.size else 0
        return np.ndarray(self.shape, self.dtype, memory, start, [s * width for s in self.strides])

    def moved(self, buffer: Buffer) -> BufferView:
        return replace(self, buffer=buffer)


def coalesce_axes(
    shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> tuple[Shape, tuple[Shape, ...]]:
    """The fewest loops that walk several views: neighbouring axes become one where all allow it."""
    lengths: list[int] = []
    steps: list[list[int]] = [[] for _ in strides]
    for axis, n in enumerate(shape):
        if n == 1:
            continue
        pairs = list(zip(steps, strides, strict=True))
        if lengths and all(done[-1] == view[axis] * n for done, view in pairs):
            n *= lengths.pop()
            for done in steps:
                done.pop()
        lengths.append(n)
        for done, view in pairs:
            done.append(view[axis])
    return tuple(lengths), tuple(map(tuple, steps))


Operand = BufferView | float
REDUCTIONS = ("sum", "max", "min")
_NOT_LOOPS = "dot", "transpose", "move", "gather", "put", "accumulate", "draw", "check", "numpy"


@dataclass(eq=False)
class Task:
    """`out = kind(*inputs)`, over views of one shape and Python numbers.

    A kind is an elementwise function of `maths.FUNCTIONS`, a reduction over the axes on which
    `out` has stride 0, or one of these, which cannot be fused into a loop:

    - "dot", "transpose", "gather", "put", "accumulate" and "draw" have kernels of their own
    - "move" copies an array that is about to be assigned to; see `donation`
    - "check" stops the program if its input is not 0
    - "numpy" calls the forward function of `step`, and its views keep their own shapes
    """

    kind: str
    out: BufferView
    inputs: tuple[Operand, ...]
    dtype: Dtype  # what the inputs are converted to
    step: Step | None = None
    summed_axes: int = 0  # of a "dot", whose axes are (*outer, rows, columns, *summed)
    skips_padding: bool = False  # of a "dot": where `a` is -0.0, there is no term
    piece: bool = False  # whether it is one of several writes into its buffer

    @property
    def is_loop(self) -> bool:
        return self.kind not in _NOT_LOOPS

    @property
    def has_effect(self) -> bool:
        """Whether it has to run even if nothing reads its result."""
        return self.kind in ("draw", "check", "numpy")

    @property
    def result(self) -> BufferView:
        """`out`, without the axes that a product sums over."""
        return self.out[..., *[0] * self.summed_axes] if self.summed_axes else self.out

    @property
    def views(self) -> list[BufferView]:
        """The inputs that are arrays."""
        return [x for x in self.inputs if isinstance(x, BufferView)]

    def reading(self, others: Mapping[BufferView, BufferView]) -> Task:
        """This task, with some of its inputs exchanged."""
        inputs = (others.get(x, x) if isinstance(x, BufferView) else x for x in self.inputs)
        return replace(self, inputs=tuple(inputs))


Group = list[Task]  # what one call of a kernel does
