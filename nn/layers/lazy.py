"""Layers that take the size of their input from the first call."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, extend, seed
from nn.functional.common import shape_error
from nn.layers.dense import Linear
from nn.layers.normalization import BatchNorm1d, BatchNorm2d
from nn.layers.windows import Conv2d
from nn.module import Module

__all__ = ["LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv2d", "LazyLinear"]


class _Lazy(Module):
    """Its tensors are empty at first. A call or a state fills them and makes it the plain layer.

    Args:
        *arguments: that layer's arguments, from the second on.
        **options: its keyword arguments.
    """

    _is_lazy = True
    _plain: ClassVar[type[Module]]
    _axis: ClassVar[int]  # of the input, where the size is read

    def __init__(self, *arguments: object, **options: object) -> None:
        self._settings = arguments, options
        with seed(0):  # these weights are thrown away, so they take none of the user's draws
            vars(self).update(vars(self._made(self._groups())))
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.ndim:
                tensor.data = Tensor(np.zeros(0, tensor.dtype))

    def _groups(self) -> int:
        bound = inspect.signature(self._plain).bind(1, *self._settings[0], **self._settings[1])
        return int(bound.arguments.get("groups", 1))

    def _made(self, size: int) -> Module:
        make: Callable[..., Module] = self._class_for(self._plain)
        return make(size, *self._settings[0], **self._settings[1])

    def _sized_for(self, state: Mapping[str, NDArray[Any]], prefix: str) -> Module | None:
        for name in ("weight", "running_mean"):
            if (array := state.get(prefix + name)) is not None and array.ndim and array.size:
                layer = self._made(array.shape[min(1, array.ndim - 1)] * self._groups())
                return layer.to(vars(self)[name].dtype)
        return None

    def _materialize(self, layer: Module) -> None:
        for name, value in vars(layer).items():
            if isinstance(value, Tensor):  # an optimiser may hold the empty ones already
                own = vars(self)[name]
                own.data = Tensor.detach(value).astype(own.dtype)
            else:
                vars(self)[name] = value
        del self._settings
        self.__class__ = type(layer)  # type: ignore[assignment]

    def forward(self, x: ArrayLike) -> Tensor:
        """Make the parameters for the shape of the first input, and apply the layer."""
        x = extend.as_tensor(x)
        if not -x.ndim <= self._axis < x.ndim:
            raise shape_error(type(self).__name__, f"with an axis {self._axis}", x)
        extend.escape("a lazy layer makes its parameters")
        self._materialize(self._made(x.shape[self._axis]))
        return self.forward(x)


class LazyLinear(_Lazy):
    """`Linear` without its first argument, `in_features`, which the first call supplies.

    Args:
        *arguments: that layer's arguments, from the second on.
        **options: its keyword arguments.
    """

    _plain, _axis = Linear, -1


class LazyConv2d(_Lazy):
    """`Conv2d` without its first argument, `in_channels`, which the first call supplies.

    Args:
        *arguments: that layer's arguments, from the second on.
        **options: its keyword arguments.
    """

    _plain, _axis = Conv2d, -3


class LazyBatchNorm1d(_Lazy):
    """`BatchNorm1d` without its first argument, `num_features`, which the first call supplies.

    Args:
        *arguments: that layer's arguments, from the second on.
        **options: its keyword arguments.
    """

    _plain, _axis = BatchNorm1d, 1


class LazyBatchNorm2d(_Lazy):
    """`BatchNorm2d` without its first argument, `num_features`, which the first call supplies.

    Args:
        *arguments: that layer's arguments, from the second on.
        **options: its keyword arguments.
    """

    _plain, _axis = BatchNorm2d, 1
