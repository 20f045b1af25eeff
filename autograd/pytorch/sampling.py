"""PyTorch's random draws. They are made of the engine's, so they follow the seed and compile."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from autograd.core.creation import rand, randn
from autograd.core.tensor import Tensor, as_tensor
from autograd.modes import escape, switch
from autograd.ops import logic, order, random
from autograd.ops.operands import dtype_of, shape_of
from autograd.pytorch.defaults import get_default_dtype
from autograd.pytorch.reductions import topk

__all__ = ["Generator", "bernoulli", "manual_seed", "multinomial", "normal"]


class Generator:
    """A random stream of its own, for the argument `generator=`. It serves every `device`."""

    def __init__(self, device: Any = None) -> None:
        self.stream = np.random.default_rng(0)  # PyTorch's, too, starts from a fixed seed

    def manual_seed(self, seed: int) -> Self:
        """Start the stream anew from `seed`, and return the generator."""
        self.stream = np.random.default_rng(seed)
        return self


def manual_seed(seed: int) -> Generator:
    """Do what `autograd.seed(seed)` does, and return the stream as a `Generator`."""
    random.seed(seed)
    current = Generator()
    current.stream = random.generator()
    return current


def with_generator(draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Give a function that draws numbers the keyword `generator`."""

    @functools.wraps(draw)
    def function(*arguments: Any, generator: Generator | None = None, **options: Any) -> Tensor:
        if generator is None:
            return draw(*arguments, **options)
        if not isinstance(generator, Generator):
            raise TypeError(f"expected an autograd.Generator, got a {type(generator).__name__}")
        escape("a draw has a generator of its own")
        with switch("generator", generator.stream):
            return draw(*arguments, **options)

    return function


@with_generator
def multinomial(input: Any, num_samples: int, replacement: bool = False) -> Tensor:
    """`num_samples` positions for each row of `input`, drawn in proportion to its entries.

    Without `replacement`, no position comes twice in a row. `generator=` gives another stream.

    >>> multinomial([0.0, 2.0, 0.0], 3, replacement=True)
    Tensor([1, 1, 1])
    """
    weights = as_tensor(input).detach().astype(np.float64)
    if weights.ndim not in (1, 2):
        raise ValueError(f"multinomial takes a vector or rows of them, got shape {weights.shape}")
    if num_samples < 1:
        raise ValueError(f"num_samples must be at least 1, got {num_samples}")
    most = float(np.finfo(np.float64).max)
    logic.require_within(weights, 0, most, "weights must be finite and not negative, got {}")
    least = 1 if replacement else num_samples
    needs = f"this draw needs {least} weight(s) above 0 in each row, but one has {{}}"
    logic.require_within((weights > 0).sum(-1), least, math.inf, needs)
    if num_samples > 1 and not replacement:
        # In a race of exponential clocks, the order of arrival is that of draws without return.
        noise = -(1 - rand(weights.shape, device=weights.device)).log()
        return topk(weights.log() - noise.log(), num_samples).indices
    edges = weights.cumsum(-1)
    edges = edges / edges[..., -1:]
    points = rand(*weights.shape[:-1], num_samples, device=weights.device)
    found: Tensor = order.search(edges, points, side="right")
    return found


@with_generator
def bernoulli(input: Any) -> Tensor:
    """1 with the probability in each entry of `input`, else 0. It takes `generator=`."""
    p = as_tensor(input)
    logic.require_within(p, 0, 1, "probabilities must be between 0 and 1, got {}")
    drawn: Tensor = (rand(p.shape, device=p.device) < p).astype(p.dtype)
    return drawn


@with_generator
def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draws from normal distributions, in the shape `size` or that of `mean` and `std`.

    They are a leaf on `device`, tracked if `requires_grad`, and float32 unless `dtype` or the
    arguments say otherwise. `generator=` gives another stream.
    """
    logic.require_within(std, 0, math.inf, "std must not be negative, got {}")
    tensors = [x for x in (mean, std) if isinstance(x, Tensor | np.ndarray)]
    if dtype is None:
        dtypes = map(dtype_of, tensors)
        dtype = np.result_type(np.float32, *dtypes) if tensors else get_default_dtype()
    device = tensors[0].device if device is None and tensors else device
    shape = np.broadcast_shapes(shape_of(mean), shape_of(std)) if size is None else size
    with switch("tracking", False):
        drawn: Tensor = (mean + std * randn(shape, device=device)).astype(dtype)
    return drawn.requires_grad_(requires_grad)
