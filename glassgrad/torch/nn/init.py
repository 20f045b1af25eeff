"""`torch.nn.init`: the initialisers of `nn.init`. Those that draw also take a `generator`."""

import functools
from collections.abc import Callable

import numpy as np

from autograd import Tensor
from autograd.modes import switch
from glassgrad.torch._missing import lacks
from glassgrad.torch.random import Generator
from nn import init
from nn.init import calculate_gain, constant_, ones_, zeros_

__all__ = [
    "calculate_gain", "constant_", "eye_", "kaiming_normal_", "kaiming_uniform_", "normal_",
    "ones_", "orthogonal_", "trunc_normal_", "uniform_", "xavier_normal_", "xavier_uniform_",
    "zeros_",
]  # fmt: skip
__getattr__ = lacks(__name__)


def _with_generator(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(fill)
    def filling(*args: object, generator: Generator | None = None, **kwargs: object) -> Tensor:
        if generator is None:
            return fill(*args, **kwargs)
        with switch("generator", generator.stream):
            return fill(*args, **kwargs)

    return filling


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    rows, columns = tensor.shape
    return init._fill(tensor, np.eye(rows, columns))


# The names without an underscore are deprecated in PyTorch, and still common.
uniform_ = uniform = _with_generator(init.uniform_)
normal_ = normal = _with_generator(init.normal_)
trunc_normal_ = _with_generator(init.trunc_normal_)
xavier_uniform_ = xavier_uniform = _with_generator(init.xavier_uniform_)
xavier_normal_ = xavier_normal = _with_generator(init.xavier_normal_)
kaiming_uniform_ = kaiming_uniform = _with_generator(init.kaiming_uniform_)
kaiming_normal_ = kaiming_normal = _with_generator(init.kaiming_normal_)
orthogonal_ = orthogonal = _with_generator(init.orthogonal_)
constant, eye = constant_, eye_


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    fans = init._fans(tensor)
    return fans["fan_in"], fans["fan_out"]


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    return init._fans(tensor)[mode.lower()]
