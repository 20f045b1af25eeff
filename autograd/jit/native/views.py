"""Strided views of buffers, and the tasks that read and write them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.program import Step
from autograd.ops.operands import Shape


@dataclass(eq=False)
class Buffer:
    """Room for `size` entries: from byte `start` of array number `base` of the call."""

    size: int
    dtype: np.dtype[Any]
    fixed: bool = False  # its place is given, and not left to the memory plan
    base: int = 0  # 0 is the program's own arena
    start: int = 0


@dataclass(frozen=True)
class View:
    """An array inside a buffer. Strides count entries, and are 0 on an axis of length 1."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def new(shape: Shape, dtype: np.dtype[Any], order: Sequence[int] | None = None) -> View:
        """A new buffer. `order` lists the axes from the slowest in memory to the fastest."""
        strides, step = [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], step = step, step * shape[axis]
        return View(Buffer(step, dtype), (), ()).strided(shape, strides)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.buffer.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        """The axes from the slowest in memory to the fastest; those that repeat come first."""
        return tuple(
            sorted(range(len(self.shape)), key=lambda i: -abs(self.strides[i] or math.inf))
        )

    @property
    def place(self) -> tuple[Any, ...]:
        """Equal for views of the same memory, such as an input and the result that replaces it."""
        return self.buffer.base or self.buffer, self.offset, self.strides

    @property
    def is_repeated(self) -> bool:
        """Whether broadcasting shows some entry more than once."""
        return any(n > 1 and not step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, in C order."""
        return self.size == self.buffer.size and not self.offset and self.is_laid_out()

    def is_laid_out(self, order: Sequence[int] | None = None) -> bool:
        """Whether the entries are contiguous, with the axes in the given order."""
        return self.strides == View.new(self.shape, self.dtype, order).strides

    def strided(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> View:
        """Another view of the same buffer, `skip` entries further on."""
        steps = tuple(step if n != 1 else 0 for n, step in zip(shape, strides, strict=True))
        return View(self.buffer, tuple(shape), steps, self.offset + skip)

    def transposed(self, axes: Sequence[int]) -> View:
        return self.strided([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    def broadcast(self, shape: Shape) -> View:
        return self.strided(shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def squeezed(self) -> View:
        return self.transposed([i for i, n in enumerate(self.shape) if n != 1])

    def __getitem__(self, key: Any) -> View:
        """NumPy's basic indexing, for a key that is known to be in range."""
        parts = list(key) if isinstance(key, tuple) else [key]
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

    def reshaped(self, shape: Shape) -> View | None:
        """The same entries in a new shape, or None if strides cannot describe that."""
        runs, steps = merged(self.shape, [self.strides])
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

    def over(self, memory: NDArray[Any]) -> NDArray[Any]:
        """This view as a NumPy array, given the array that holds its buffer."""
        width = self.dtype.itemsize
        start = self.buffer.start + self.offset * width if self.size else 0
        return np.ndarray(self.shape, self.dtype, memory, start, [s * width for s in self.strides])

    def moved(self, buffer: Buffer) -> View:
        return replace(self, buffer=buffer)


def merged(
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


REDUCTIONS = ("sum", "max", "min")
_NOT_LOOPS = "dot", "transpose", "move", "gather", "put", "accumulate", "draw", "check", "numpy"


@dataclass(eq=False)
class Task:
    """`out = kind(*inputs)`, over views of one shape and Python numbers.

    Where `out` repeats along an axis, that axis is reduced. The kinds that are not loops are
    those with kernels of their own, "check", which stops the program if its input is not 0, and
    "numpy", which runs `step` and keeps each view's own shape.
    """

    kind: str
    out: View
    inputs: tuple[Any, ...]
    dtype: np.dtype[Any]  # what the inputs are converted to
    step: Step | None = None
    summed_axes: int = 0  # of a "dot", whose axes are (*outer, rows, columns, *summed)
    skips_padding: bool = False  # of a "dot": where `a` is -0.0, there is no term
    piece: bool = False  # one of several writes into a buffer

    @property
    def is_loop(self) -> bool:
        return self.kind not in _NOT_LOOPS

    @property
    def has_effect(self) -> bool:
        """Whether it has to run even if nothing reads its result."""
        return self.kind in ("draw", "check", "numpy")

    @property
    def result(self) -> View:
        """`out`, without the axes that a product sums over."""
        return self.out[..., *[0] * self.summed_axes] if self.summed_axes else self.out

    @property
    def views(self) -> list[View]:
        """The inputs that are arrays."""
        return [x for x in self.inputs if isinstance(x, View)]

    def reading(self, others: Mapping[View, View]) -> Task:
        """This task, with some of its inputs exchanged."""
        inputs = (others.get(x, x) if isinstance(x, View) else x for x in self.inputs)
        return replace(self, inputs=tuple(inputs))


Group = list[Task]  # what one call of a kernel does
