"""PyTorch's methods that draw numbers. They use the engine's draws, so they follow the seed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.op import Op
from autograd.methods.torch_reductions import topk
from autograd.methods.torch_shapes import OpError, T
from autograd.modes import escape, switch
from autograd.ops import logic, order, random, statistics
from autograd.ops.operands import Shape
from autograd.ops.shape import astype

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


class HasStream(Protocol):
    """PyTorch's `Generator`, as far as the engine knows it."""

    @property
    def stream(self) -> np.random.Generator:
        """The NumPy generator that the numbers come from."""


def draw(kind: type[T], op: Op, generator: HasStream | None, **options: Any) -> T:
    """The result of a random op as a tensor of the class `kind`, from `generator` if given."""
    if generator is None:
        return cast(T, kind._apply(op, (), options))
    if not hasattr(generator, "stream"):
        raise TypeError(f"expected a glassgrad.torch.Generator, got a {type(generator).__name__}")
    escape("a draw has a generator of its own")
    with switch("generator", generator.stream):
        return cast(T, kind._apply(op, (), options))


def uniform(
    kind: type[T], shape: Shape, generator: HasStream | None, dtype: DTypeLike = np.float64
) -> T:
    """Uniform draws from [0, 1), in float32 or float64."""
    return draw(kind, random.uniform, generator, shape=tuple(shape), dtype=np.dtype(dtype))


def normal(
    kind: type[T], shape: Shape, generator: HasStream | None, dtype: DTypeLike = np.float64
) -> T:
    """Draws from the standard normal distribution, in float32 or float64."""
    return draw(kind, random.normal, generator, shape=tuple(shape), dtype=np.dtype(dtype))


def multinomial(
    input: T, num_samples: int, replacement: bool = False, *, generator: HasStream | None = None
) -> T:
    """`num_samples` positions for each row of `input`, drawn in proportion to its entries.

    Without `replacement`, no position comes twice in a row.

    >>> from autograd import Tensor
    >>> Tensor([0.0, 2.0, 0.0]).multinomial(3, replacement=True)
    Tensor([1, 1, 1])
    """
    with switch("tracking", False):
        weights: Tensor = astype(input, np.float64)
    if weights.ndim not in (1, 2):
        raise OpError(f"multinomial takes a vector or rows of them, got shape {weights.shape}")
    if num_samples < 1:
        raise OpError(f"num_samples must be at least 1, got {num_samples}")
    most = float(np.finfo(np.float64).max)
    logic.require_within(weights, 0, most, "weights must be finite and not negative, got {}")
    least = 1 if replacement else num_samples
    needs = f"this draw needs {least} weight(s) above 0 in each row, but one has {{}}"
    logic.require_within((weights > 0).sum(-1), least, math.inf, needs)
    if num_samples > 1 and not replacement:
        # In a race of exponential clocks, the order of arrival is that of draws without return.
        noise = -(1 - uniform(type(input), weights.shape, generator)).log()
        return topk(weights.log() - noise.log(), num_samples).indices
    edges = statistics.cumsum(weights, -1)
    points = uniform(type(input), (*weights.shape[:-1], num_samples), generator)
    return cast(T, order.searchsorted_p(edges / edges[..., -1:], points, side="right"))


def bernoulli(input: T, *, generator: HasStream | None = None) -> T:
    """1 with the probability in each entry of `input`, else 0."""
    logic.require_within(input, 0, 1, "probabilities must be between 0 and 1, got {}")
    return cast(T, astype(uniform(type(input), input.shape, generator) < input, input.dtype))
