"""Parameter: a tensor that a module trains."""

from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, extend

__all__ = ["Parameter"]


class Parameter(Tensor):
    """A tracked tensor that a Module lists among its `parameters()`.

    An array of floats keeps its dtype; lists, numbers and integers become float32.

    Args:
        data: the first value: a tensor, an array, a list or a number.
        requires_grad: whether gradients are computed, so that training changes the value.
        dtype: its type of float.
        label: its name in drawings and messages.

    >>> Parameter([1.0, 2.0]).requires_grad
    True
    """

    __slots__ = ()

    def __init__(
        self,
        data: ArrayLike,
        requires_grad: bool = True,
        dtype: DTypeLike | None = None,
        label: str = "",
    ) -> None:
        if isinstance(data, Tensor):
            extend.refuse_tracked(data, "making a Parameter of a tracked tensor")
            data = Tensor.detach(data)
        if dtype is None and not (isinstance(data, Tensor | np.ndarray) and data.dtype.kind == "f"):
            dtype = np.float32
        Tensor.__init__(self, data, requires_grad, dtype, label)

    def _replaced_by(self, tensor: Tensor) -> Self:
        """A parameter of this class and label that hands its gradient on to `tensor`."""
        node = tensor.copy()
        node.__class__, node.label = type(self), self.label
        return cast(Self, node)
