"""Seeds, generators and random tensors. A seed gives other numbers than it does in PyTorch."""

from __future__ import annotations

import json
import math
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

import autograd
from autograd import extend
from autograd.methods import torch_random as draws
from autograd.methods.torch_conversions import require_cpu
from autograd.methods.torch_random import bernoulli, multinomial
from autograd.modes import switch
from autograd.ops import random as ops
from autograd.ops.operands import Shape, shape_of
from autograd.ops.shape import Axes, as_shape
from glassgrad.torch import _dtypes
from glassgrad.torch._creation import finished, given_shape
from glassgrad.torch._dtypes import as_numpy
from glassgrad.torch._missing import lacks
from glassgrad.torch._promotion import result_type
from glassgrad.torch._tensor import Tensor

__all__ = [
    "Generator", "bernoulli", "get_rng_state", "initial_seed", "manual_seed", "multinomial",
    "normal", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm",
    "seed", "set_rng_state",
]  # fmt: skip
__getattr__ = lacks(__name__)


class Generator:
    """A random stream of its own, for the argument `generator=`.

    Attributes:
        stream: the NumPy generator that the numbers come from.
    """

    device = _dtypes.CPU
    _seed = 0  # a new one starts from a fixed seed, as PyTorch's does

    def __init__(self, device: str = "cpu") -> None:
        require_cpu(device)
        self.stream = np.random.default_rng(self._seed)

    def manual_seed(self, seed: int) -> Self:
        """Start the stream anew from `seed`, and return the generator."""
        self._seed = int(seed) % 2**64
        self.stream = np.random.default_rng(self._seed)
        return self

    def seed(self) -> int:
        """Start the stream anew from a random seed, and return that."""
        return self.manual_seed(np.random.default_rng().integers(2**63).item()).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """Where the stream is now, as bytes that `set_state` takes."""
        text = json.dumps(self.stream.bit_generator.state).encode()
        return Tensor._leaf(np.frombuffer(text, np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from where `get_state` was called, and return the generator."""
        try:
            self.stream.bit_generator.state = json.loads(bytes(new_state.tolist()))
        except ValueError:
            raise ValueError("this is no state from glassgrad.torch's get_state()") from None
        return self


_initial_seed: int | None = None


def _default_generator() -> Generator:
    current = Generator()
    current.stream = extend.generator()
    return current


def manual_seed(seed: int) -> Generator:
    """Make the draws that follow repeatable, and return the stream as a `Generator`."""
    global _initial_seed
    _initial_seed = int(seed) % 2**64
    autograd.seed(_initial_seed)
    current = _default_generator()
    current._seed = _initial_seed
    return current


def seed() -> int:
    """`manual_seed` with a random seed, which it returns."""
    return manual_seed(Generator().seed()).initial_seed()


def initial_seed() -> int:
    """The last seed. If none was set, a random one is set now."""
    return seed() if _initial_seed is None else _initial_seed


def get_rng_state() -> Tensor:
    """Where the default stream is now, as bytes that `set_rng_state` takes."""
    return _default_generator().get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Have the default stream go on from where `get_rng_state` was called."""
    _default_generator().set_state(new_state)


def _drawn(kind: str, shape: Shape, generator: Generator | None, dtype: DTypeLike | None) -> Tensor:
    """Uniform or normal draws. NumPy has them in float32 and float64 only."""
    dtype = as_numpy(dtype)
    if dtype.kind != "f":
        raise TypeError(f"{kind} draws are floats, but the dtype is {dtype}")
    draw = draws.uniform if kind == "uniform" else draws.normal
    wide = draw(Tensor, shape, generator, np.promote_types(dtype, np.float32))
    if kind == "uniform" and dtype == np.float16:
        wide = (wide * 2048).floor() / 2048  # rounding to the nearest could give 1
    return wide.to(dtype)


def rand(
    *lengths: Axes,
    size: Axes | None = None,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform draws from [0, 1)."""
    drawn = _drawn("uniform", given_shape(lengths, size), generator, dtype)
    return finished(drawn, device, requires_grad)


def randn(
    *lengths: Axes,
    size: Axes | None = None,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draws from the standard normal distribution."""
    drawn = _drawn("normal", given_shape(lengths, size), generator, dtype)
    return finished(drawn, device, requires_grad)


def rand_like(
    input: Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`rand`, with the shape and dtype of `input`."""
    dtype = as_numpy(dtype, input.dtype)
    return rand(input.shape, dtype=dtype, device=device, requires_grad=requires_grad)


def randn_like(
    input: Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randn`, with the shape and dtype of `input`."""
    dtype = as_numpy(dtype, input.dtype)
    return randn(input.shape, dtype=dtype, device=device, requires_grad=requires_grad)


def randint(
    low: int | None = None,
    high: Axes | None = None,
    size: Axes | None = None,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Integers below `high`: `randint(high, size)`, or `randint(low, high, size)`."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if high is None or not isinstance(size, tuple | list):
        raise TypeError("randint needs a bound and a shape, as in randint(10, (2, 3))")
    (first, last), shape = as_shape([low or 0, high]), as_shape(size)
    drawn = draws.draw(Tensor, ops.integers, generator, low=first, high=last, shape=shape)
    return finished(drawn.to(as_numpy(dtype, np.int64)), device, requires_grad)


def randint_like(
    input: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """`randint`, with the shape and dtype of `input`."""
    return randint(low, high, input.shape, dtype=as_numpy(dtype, input.dtype), device=device)


def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """The integers below `n` in random order."""
    drawn = draws.draw(Tensor, ops.permutation, generator, n=int(n))
    return finished(drawn.to(as_numpy(dtype, np.int64)), device, False)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Axes | None = None,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draws from normal distributions, in the shape `size` or that of `mean` and `std`."""
    extend.require_within(std, 0, math.inf, "std must not be negative, got {}")
    dtype = as_numpy(dtype, result_type([mean, std, 1.0]))
    shape = np.broadcast_shapes(shape_of(mean), shape_of(std)) if size is None else as_shape(size)
    with switch("tracking", False):
        drawn: Tensor = (mean + std * _drawn("normal", shape, generator, dtype)).to(dtype)
    return finished(drawn, device, requires_grad)
