"""The array functions as methods. Values have them too, as NumPy's scalars do."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd import linalg
from autograd.core.node import NO_OPTIONS
from autograd.ops import arrange, contractions, elementwise, products, reduce, statistics
from autograd.ops import shape as shapes
from autograd.spellings import numpy_options as extras
from autograd.spellings.operators import Operators
from autograd.support.site import is_discarding


class ArrayMethods(Operators):
    """`t.f(...)` is `autograd.f(t, ...)`."""

    __slots__ = ()

    @property
    def T(self) -> Any:
        """The same entries with the axes reversed."""
        return shapes.transpose(self)

    @property
    def mT(self) -> Any:
        """The same entries with the last two axes exchanged."""
        return shapes.swapaxes(self, -1, -2)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        """The same entries in a new shape, in which one length may be -1."""
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Any:
        """Reorder the axes as NumPy does; by default, reverse them."""
        whole = len(axes) == 1 and (axes[0] is None or isinstance(axes[0], Iterable))
        return shapes.transpose(self, axes[0] if whole else axes or None)

    def copy(self) -> Any:
        """A node of its own with the same data; the gradient flows through."""
        return self._apply(elementwise.identity, (self,), NO_OPTIONS)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Any:
        """The data in another dtype. The gradient passes between float dtypes only."""
        result = shapes.astype(self, dtype)
        return self._apart(result) if copy else result

    def flatten(self, order: str = "C") -> Any:
        """The entries as a vector."""
        return self._apart(shapes.ravel(self, order))

    def _apart(self, result: Any) -> Any:
        """NumPy promises a copy, so an update of the result must not reach `self`."""
        return self.copy() if result is self and not self.requires_grad else result

    def matmul(self, other: Any) -> Any:
        """`self @ other`."""
        return products.matmul(self, other)

    def sort(
        self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Any:
        """A sorted copy. NumPy's `t.sort()` as a statement would do nothing, so it raises."""
        if is_discarding(sys._getframe().f_back):
            raise RuntimeError("a Tensor is not sorted in place: write t = np.sort(t)")
        return arrange.sort(self, axis, kind, stable=stable)

    def nonzero(self) -> Any:
        """The positions of the entries that are not 0, as an array for each axis."""
        return np.nonzero(self)

    sum = extras.np_sum
    mean = extras.np_mean
    max = extras.np_max
    min = extras.np_min
    argmax = reduce.argmax
    argmin = reduce.argmin
    any = reduce.any
    all = reduce.all
    logsumexp = reduce.logsumexp
    softmax = reduce.softmax
    log_softmax = reduce.log_softmax
    prod = extras.np_prod
    cumsum = statistics.cumsum
    cumprod = statistics.cumprod
    var = extras.np_var
    std = extras.np_std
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
