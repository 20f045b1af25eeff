"""The array functions as methods. Values have them too, as NumPy's scalars do."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd import linalg
from autograd.ops import arrange, contractions, elementwise, products, reduce, statistics
from autograd.ops import shape as shapes
from autograd.ops.operands import NO_OPTIONS, Result
from autograd.spellings import numpy_options as extras
from autograd.spellings.operators import Operators


class ArrayMethods(Operators):
    """`t.f(...)` is `autograd.f(t, ...)`."""

    __slots__ = ()

    @property
    def T(self) -> Result:
        """The same entries with the axes reversed."""
        return shapes.transpose(self)

    @property
    def mT(self) -> Result:
        """The same entries with the last two axes exchanged."""
        return shapes.swapaxes(self, -1, -2)

    def reshape(self, *shape: Any, order: str = "C") -> Result:
        """The same entries in a new shape, in which one length may be -1.

        >>> from autograd import arange
        >>> arange(6).reshape(2, -1).shape
        (2, 3)
        """
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Result:
        """Reorder the axes as NumPy does; by default, reverse them."""
        whole = len(axes) == 1 and (axes[0] is None or isinstance(axes[0], Iterable))
        return shapes.transpose(self, axes[0] if whole else axes or None)

    def copy(self) -> Result:
        """A node of its own with the same data; the gradient flows through."""
        return self._apply(elementwise.identity, (self,), NO_OPTIONS)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Result:
        """The data in another dtype. The gradient passes between float dtypes only."""
        result = shapes.astype(self, dtype)
        return extras.np_copy(self) if copy and result is self else result

    def flatten(self, order: str = "C") -> Result:
        """A copy of the entries as a vector."""
        return shapes.apart(shapes.ravel(self, order))

    def matmul(self, other: Any) -> Result:
        """`self @ other`."""
        return products.matmul(self, other)

    def sort(
        self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Result:
        """A sorted copy."""
        return arrange.sort(self, axis, kind, stable=stable)

    def nonzero(self) -> Any:
        """The positions of the entries that are not 0, as an array for each axis."""
        return np.nonzero(self)

    sum = reduce.sum
    mean = reduce.mean
    max = reduce.max
    min = reduce.min
    argmax = reduce.argmax
    argmin = reduce.argmin
    any = reduce.any
    all = reduce.all
    logsumexp = reduce.logsumexp
    softmax = reduce.softmax
    log_softmax = reduce.log_softmax
    prod = statistics.prod
    cumsum = statistics.cumsum
    cumprod = statistics.cumprod
    var = statistics.var
    std = statistics.std
    trace = statistics.trace
    norm = linalg.norm

    ravel = shapes.ravel
    swapaxes = shapes.swapaxes
    moveaxis = shapes.moveaxis
    squeeze = shapes.squeeze
    expand_dims = shapes.expand_dims
    broadcast_to = shapes.broadcast_to
    take = extras.np_take
    take_along_axis = arrange.take_along_axis
    argsort = arrange.argsort
    split = arrange.split
    tile = arrange.tile
    repeat = arrange.repeat
    flip = arrange.flip
    roll = arrange.roll
    pad = arrange.pad
    diff = arrange.diff
    diag = arrange.diag
    diagonal = arrange.diagonal
    tril = arrange.tril
    triu = arrange.triu

    dot = contractions.dot
    outer = contractions.outer
    tensordot = contractions.tensordot
