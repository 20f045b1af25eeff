"""What all distributions have."""

# mypy: no-warn-return-any

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

import autograd
from autograd import Tensor, extend

__all__ = ["Distribution", "Independent"]

Shape = tuple[int, ...]


def parameters(*values: Any) -> list[Any]:
    """Tensors of one float dtype and one shape. Python's numbers alone become float32."""
    tensors = [x if np.isscalar(x) else autograd.as_tensor(x) for x in values]
    typed = [x for x in tensors if isinstance(x, Tensor)]
    dtype = np.result_type(np.float32, *[x.dtype for x in typed if x.dtype.kind == "f"])
    shape = np.broadcast_shapes(*[x.shape for x in typed])
    device = typed[0].device if typed else None
    return [autograd.as_tensor(x, dtype, device).broadcast_to(shape) for x in tensors]


def require_positive(name: str, x: Any) -> None:
    """Refuse a parameter that is not above 0."""
    least = float(np.finfo(x.dtype).smallest_subnormal)
    extend.require_within(x, least, math.inf, f"{name} must be above 0, got {{}}")


class Distribution:
    """A batch of distributions of shape `batch_shape`, each over draws of shape `event_shape`.

    A draw has the shape `(*sample_shape, *batch_shape, *event_shape)`.
    """

    has_rsample: ClassVar[bool] = False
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

    def log_prob(self, value: Any) -> Tensor:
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

    def _noise(self, draw: Any, sample_shape: Sequence[int], like: Any) -> Any:
        shape = (*sample_shape, *self.batch_shape, *self.event_shape)
        return draw(shape, dtype=like.dtype, device=like.device)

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
        vars(self)["has_rsample"] = base.has_rsample

    def _summed(self, x: Tensor) -> Tensor:
        return x.sum(tuple(range(-self.reinterpreted_batch_ndims, 0)))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Any) -> Tensor:
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._summed(self.base_dist.entropy())

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance
