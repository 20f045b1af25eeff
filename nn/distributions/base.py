"""The base class of the distributions, and the checks of their parameters and values."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, extend

__all__ = ["Distribution", "Independent"]

Shape = tuple[int, ...]


def _has_dtype(value: ArrayLike) -> bool:
    """Whether it is, or holds, an array or a tensor. NumPy's scalars count as Python's do."""
    if isinstance(value, list | tuple):
        return any(map(_has_dtype, value))
    return not np.isscalar(value)


def parameters(**values: ArrayLike) -> list[Tensor]:
    """`values` as tensors of one float dtype and one shape. Python's numbers alone give float32."""
    typed = {name: extend.as_tensor(x) for name, x in values.items() if _has_dtype(x)}
    dtype = np.result_type(np.float32, *[x.dtype for x in typed.values() if x.dtype.kind == "f"])
    tensors = {
        k: extend.as_tensor(x).astype(dtype, copy=False) for k, x in (values | typed).items()
    }
    shape = np.broadcast_shapes(*[x.shape for x in tensors.values()])
    for name, x in tensors.items():
        extend.require_within(x, -math.inf, math.inf, f"{name} cannot be {{}}")
    return [x.broadcast_to(shape) for x in tensors.values()]


def promoted(value: ArrayLike, like: Tensor) -> Tensor:
    """`value` in the dtype of the parameter `like`, unless it is a Tensor of wider floats."""
    x = extend.as_tensor(value)
    is_float_tensor = isinstance(value, Tensor) and x.dtype.kind == "f"
    dtype = np.promote_types(x.dtype, like.dtype) if is_float_tensor else like.dtype
    return x if x.dtype == dtype else x.astype(dtype)


def double(x: Tensor) -> Tensor:
    """`x` in float64, for a formula whose terms cancel."""
    return x if x.dtype == np.float64 else x.astype(np.float64)


def open_uniform(shape: Sequence[int]) -> Tensor:
    """Uniform draws in float64 that are neither 0 nor 1, where quantiles are infinite."""
    return autograd.rand(tuple(shape), dtype=np.float64).clip(2.0**-54, 1)


def require_positive(name: str, x: Tensor) -> None:
    """Refuse a parameter that is not above 0 and finite."""
    info = np.finfo(x.dtype)
    message = f"{name} must be above 0 and finite, got {{}}"
    extend.require_within(x, float(info.smallest_subnormal), float(info.max), message)


class Distribution:
    """A batch of distributions of shape `batch_shape`, each over draws of shape `event_shape`.

    A draw has the shape `(*sample_shape, *batch_shape, *event_shape)`.

    Draws follow `autograd.seed`, and are made anew in a compiled step. Probabilities are never
    clipped, so logarithms and gradients are right in the tails. A value of the wrong shape or
    outside the support is an error.

    `Multinomial` and `Poisson` have no `entropy`, and `Categorical` has no `mean` or `variance`.
    The discrete distributions have no `rsample`. `Gamma`, `Beta`, `Dirichlet`, `Poisson` and
    `Multinomial.log_prob` need SciPy.
    """

    has_rsample: bool = False
    batch_shape: Shape = ()
    event_shape: Shape = ()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws, `sample_shape` of them, through which no gradient flows."""
        with autograd.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws, `sample_shape` of them, as a differentiable function of the parameters."""
        raise NotImplementedError(
            f"a draw from {type(self).__name__} has no gradient: use sample() and log_prob()"
        )

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density, or of the probability, of `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob()")

    def entropy(self) -> Tensor:
        """The entropy of each distribution of the batch, in nats."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy()")

    @property
    def mean(self) -> Tensor:
        """The expected draw."""
        raise NotImplementedError(f"{type(self).__name__} has no mean")

    @property
    def variance(self) -> Tensor:
        """The variance of each entry of a draw."""
        raise NotImplementedError(f"{type(self).__name__} has no variance")

    @property
    def stddev(self) -> Tensor:
        """The root of the variance."""
        return self.variance.sqrt()

    def _shape(self, sample_shape: Sequence[int]) -> Shape:
        return (*sample_shape, *self.batch_shape, *self.event_shape)

    def _require_shape(self, shape: Shape) -> None:
        """A value ends in the event shape exactly, and broadcasts with the batch shape before."""
        cut = len(shape) - len(self.event_shape)
        pairs = zip(reversed(shape[:cut]), reversed(self.batch_shape), strict=False)
        if shape[cut:] != self.event_shape or any(1 != m != n != 1 for m, n in pairs):
            raise ValueError(f"a value of shape {shape} does not fit {self!r}")

    def _checked(
        self, value: ArrayLike, like: Tensor, low: float = -math.inf, high: float = math.inf
    ) -> Tensor:
        """`promoted(value, like)`, once its shape fits and it lies from `low` to `high`."""
        x = promoted(value, like)
        self._require_shape(x.shape)
        name = type(self).__name__
        message = f"the value {{}} is outside the support of {name}, from {low:g} to {high:g}"
        extend.require_within(x, low, high, message)
        return x

    def __repr__(self) -> str:
        shapes = f"batch_shape={self.batch_shape}, event_shape={self.event_shape}"
        return f"{type(self).__name__}({shapes})"


class Independent(Distribution):
    """`base_distribution`, with its last `reinterpreted_batch_ndims` batch axes as one event."""

    def __init__(self, base_distribution: Distribution, reinterpreted_batch_ndims: int) -> None:
        base, n = base_distribution, reinterpreted_batch_ndims
        if not 0 <= n <= len(base.batch_shape):
            raise ValueError(f"the batch shape {base.batch_shape} has no {n} axes to reinterpret")
        self.base_dist, self.reinterpreted_batch_ndims = base, n
        kept = len(base.batch_shape) - n
        self.batch_shape = base.batch_shape[:kept]
        self.event_shape = base.batch_shape[kept:] + base.event_shape
        self.has_rsample = base.has_rsample

    def _summed(self, x: Tensor) -> Tensor:
        return autograd.sum(x, tuple(range(-self.reinterpreted_batch_ndims, 0)))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, outside the graph."""
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape`, with gradients for the parameters."""
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: ArrayLike) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        self._require_shape(np.shape(value))
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        return self._summed(self.base_dist.entropy())

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        return self.base_dist.mean

    @property
    def variance(self) -> Tensor:
        """The variance."""
        return self.base_dist.variance
