"""`Parameter`: a tensor that a module registers when it is assigned as an attribute."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

import autograd
import nn
from autograd import extend
from glassgrad.torch._dtypes import get_default_dtype
from glassgrad.torch._tensor import Tensor, leaf_copy

__all__ = ["Parameter"]


class Parameter(Tensor, nn.Parameter):
    """A leaf that shares the memory of `data`, and that `Module.parameters()` lists."""

    def __new__(
        cls,
        data: autograd.Tensor | NDArray[np.floating] | None = None,
        requires_grad: bool = True,
        *,
        label: str = "",
    ) -> Self:
        extend.refuse_tracked(data, "making a Parameter of a tracked tensor")
        if isinstance(data, Tensor):
            leaf = data.detach()
        elif isinstance(data, autograd.Tensor | np.ndarray):
            leaf = leaf_copy(data, None)
        elif data is None:
            leaf = Tensor._leaf(np.empty(0, get_default_dtype()))
        else:
            raise TypeError(f"a Parameter is made of a tensor, not of a {type(data).__name__}")
        leaf.__class__, leaf.label = cls, label
        leaf.requires_grad = bool(requires_grad)
        return cast(Self, leaf)

    def __init__(self, *args: object, **kwargs: object) -> None:
        """Nothing is left to do: subclasses override `__new__`, as they do in PyTorch."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has no `.grad`, which PyTorch keeps only for other tensors."""
        restore, arguments, (_, state) = super().__reduce__()
        return restore, arguments, (None, state | {"_grad": None})

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
