"""PyTorch's methods that end in an underscore. Each is `t[...] = f(t, ...)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.creation import rand, randint, randn
from autograd.core.tensor import Tensor, as_tensor
from autograd.ops.operands import shape_of
from autograd.pytorch.sampling import with_generator


def in_place(name: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    """The method that writes `function(self, ...)` into the tensor."""

    def method(self: Tensor, *arguments: Any, **options: Any) -> Tensor:
        result = function(self, *arguments, **options)
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ValueError(
                f"{name}_ cannot write a {result.dtype} result of shape {result.shape} into a "
                f"{self.dtype} tensor of shape {self.shape}"
            )
        self[...] = result
        return self

    method.__doc__ = f"Write the result of `{name}` into this tensor, and return the tensor."
    vars(method)["__wrapped__"] = function  # which has the signature
    return method


def reshaping(name: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    """`in_place`, for a function that changes only the shape."""

    def method(self: Tensor, *arguments: Any, **options: Any) -> Tensor:
        self._replace(function(self, *arguments, **options))
        return self

    method.__doc__ = f"Give this tensor the shape that `{name}` would, and return it."
    vars(method)["__wrapped__"] = function
    return method


def copy_(self: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Write `src` into this tensor, and return the tensor. `non_blocking` has no effect."""
    self[...] = src
    return self


def fill_(self: Tensor, value: Any) -> Tensor:
    """Set every entry to `value`, and return the tensor."""
    if shape_of(value):
        raise ValueError(f"fill_ takes one number, got the shape {shape_of(value)}: use copy_")
    return copy_(self, value)


def fill_diagonal_(self: Tensor, fill_value: Any) -> Tensor:
    """Set the diagonal to `fill_value`, and return the tensor."""
    self[(np.arange(min(self.shape)),) * self.ndim] = fill_value
    return self


@with_generator
def normal_(self: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill with normal draws of the given `mean` and `std`, and return the tensor."""
    return copy_(self, mean + std * randn(self.shape, device=self.device))


@with_generator
def uniform_(self: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill with uniform draws from `a` up to `b`, and return the tensor."""
    return copy_(self, a + (b - a) * rand(self.shape, device=self.device))


@with_generator
def bernoulli_(self: Tensor, p: Any = 0.5) -> Tensor:
    """Fill with 1 with the probability `p`, else with 0, and return the tensor."""
    return copy_(self, rand(self.shape, device=self.device) < as_tensor(p))


@with_generator
def random_(self: Tensor, low: int, high: int | None = None) -> Tensor:
    """Fill with the draws of `randint(low, high)`, and return the tensor."""
    return copy_(self, randint(low, high, self.shape, device=self.device))
