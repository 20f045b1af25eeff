"""Layers that take the size of their input from the first call."""

from typing import Any

import numpy as np

from autograd import Tensor, extend
from nn.functional.common import shape_error
from nn.layers.dense import Linear
from nn.layers.normalization import BatchNorm1d, BatchNorm2d
from nn.layers.windows import Conv2d
from nn.module import Module

__all__ = ["LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv2d", "LazyLinear"]


class _Lazy(Module):
    """Its tensors are empty at first. The first call fills them, and makes it the plain layer."""

    _plain: Any
    _axis: int  # of the input, where the size is read

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._settings = arguments, options
        vars(self).update(vars(self._plain(options.get("groups", 1), *arguments, **options)))
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.data = np.zeros(0) if tensor.ndim else tensor.data

    def forward(self, x: Any) -> Tensor:
        x = extend.as_tensor(x)
        if not -x.ndim <= self._axis < x.ndim:
            raise shape_error(type(self).__name__, f"with an axis {self._axis}", x)
        extend.escape("a lazy layer makes its parameters")
        arguments, options = self._settings
        layer = self._plain(x.shape[self._axis], *arguments, **options)
        for name, value in vars(layer).items():
            if isinstance(value, Tensor):  # an optimiser may hold the empty ones already
                vars(self)[name].data = value.detach()
            else:
                vars(self)[name] = value
        del self._settings
        self.__class__ = self._plain
        result: Tensor = self.forward(x)
        return result


class LazyLinear(_Lazy):
    """`Linear` without its first argument, `in_features`, which the first call supplies."""

    _plain, _axis = Linear, -1


class LazyConv2d(_Lazy):
    """`Conv2d` without its first argument, `in_channels`, which the first call supplies."""

    _plain, _axis = Conv2d, -3


class LazyBatchNorm1d(_Lazy):
    """`BatchNorm1d` without its first argument, `num_features`, which the first call supplies."""

    _plain, _axis = BatchNorm1d, 1


class LazyBatchNorm2d(_Lazy):
    """`BatchNorm2d` without its first argument, `num_features`, which the first call supplies."""

    _plain, _axis = BatchNorm2d, 1
