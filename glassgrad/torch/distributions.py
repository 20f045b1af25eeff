"""`torch.distributions`: those of `nn.distributions`, with PyTorch's signatures and tensors.

Parameters and values are checked whatever `validate_args` says, but for a value of `Bernoulli`.
"""

# mypy: no-warn-return-any, disable-error-code="override"

from collections.abc import Sequence
from typing import Any

import numpy as np

import autograd
from glassgrad.torch._adapters import add_aliases
from glassgrad.torch._dtypes import Size, as_numpy
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor, as_torch, leaf_copy
from nn import distributions
from nn.distributions import kl_divergence

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Dirichlet", "Distribution", "Exponential", "Gamma",
    "Independent", "Laplace", "LogNormal", "Multinomial", "MultivariateNormal", "Normal",
    "OneHotCategorical", "Poisson", "Uniform", "kl_divergence",
]  # fmt: skip
__getattr__ = lacks(__name__)

Number = Tensor | float


def _tensors(*values: Number | None) -> list[Any]:
    """Tensors of this package. A number gets the dtype of the tensors, or else the default one."""
    floats = [x.dtype for x in values if isinstance(x, autograd.Tensor) and x.dtype.kind == "f"]
    dtype = as_numpy(floats[0] if floats else None)
    return [
        x if x is None else as_torch(x) if isinstance(x, autograd.Tensor) else leaf_copy(x, dtype)
        for x in values
    ]


def _clamped(probs: autograd.Tensor) -> autograd.Tensor:
    """Probabilities kept off 0 and 1, as PyTorch keeps them before it takes their logarithm."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clip(eps, 1 - eps)


class Distribution(distributions.Distribution):
    """The base of the distributions."""

    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, Size(value) if name in ("batch_shape", "event_shape") else value)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set what `validate_args=None` means."""
        Distribution._validate_args = value


class Normal(distributions.Normal, Distribution):
    """`nn.distributions.Normal`."""

    def __init__(self, loc: Number, scale: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(loc, scale))

    @property
    def mode(self) -> autograd.Tensor:
        """The most likely draw."""
        return self.loc

    def icdf(self, value: Tensor) -> autograd.Tensor:
        """The quantile: the number below which the share `value` of the draws lie."""
        return self.loc + self.scale * autograd.special.ndtri(value)


class Laplace(distributions.Laplace, Distribution):
    """`nn.distributions.Laplace`."""

    def __init__(self, loc: Number, scale: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(loc, scale))


class LogNormal(distributions.LogNormal, Distribution):
    """`nn.distributions.LogNormal`."""

    def __init__(self, loc: Number, scale: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(loc, scale))


class Uniform(distributions.Uniform, Distribution):
    """`nn.distributions.Uniform`."""

    def __init__(self, low: Number, high: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(low, high))


class Exponential(distributions.Exponential, Distribution):
    """`nn.distributions.Exponential`."""

    def __init__(self, rate: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(rate))


class Poisson(distributions.Poisson, Distribution):
    """`nn.distributions.Poisson`."""

    def __init__(self, rate: Number, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(rate))


class Gamma(distributions.Gamma, Distribution):
    """`nn.distributions.Gamma`."""

    def __init__(
        self, concentration: Number, rate: Number, validate_args: bool | None = None
    ) -> None:
        super().__init__(*_tensors(concentration, rate))


class Beta(distributions.Beta, Distribution):
    """`nn.distributions.Beta`."""

    def __init__(
        self, concentration1: Number, concentration0: Number, validate_args: bool | None = None
    ) -> None:
        super().__init__(*_tensors(concentration1, concentration0))


class Dirichlet(distributions.Dirichlet, Distribution):
    """`nn.distributions.Dirichlet`."""

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        super().__init__(*_tensors(concentration))


class MultivariateNormal(distributions.MultivariateNormal, Distribution):
    """`nn.distributions.MultivariateNormal`."""

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(*_tensors(loc, covariance_matrix, precision_matrix, scale_tril))


class Bernoulli(distributions.Bernoulli, Distribution):
    """`nn.distributions.Bernoulli`."""

    def __init__(
        self,
        probs: Number | None = None,
        logits: Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(*_tensors(probs, logits))
        if validate_args is not None:
            self._validate_args = validate_args
        if logits is None:
            self.logits = _clamped(self.probs).log() - (-_clamped(self.probs)).log1p()

    def log_prob(self, value: Tensor) -> autograd.Tensor:
        """The log-probability of `value`, which without validation may lie between 0 and 1."""
        if self._validate_args:
            return super().log_prob(value)
        zero, one = self._log_probs()
        return (1 - value) * zero + value * one


class Categorical(distributions.Categorical, Distribution):
    """`nn.distributions.Categorical`."""

    def __init__(
        self,
        probs: Number | None = None,
        logits: Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(*_tensors(probs, logits))
        if logits is None:
            self.logits = _clamped(self.probs).log()

    @property
    def mode(self) -> autograd.Tensor:
        """The most likely class."""
        return self.probs.argmax(-1)


class Multinomial(distributions.Multinomial, Distribution):
    """`nn.distributions.Multinomial`."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Number | None = None,
        logits: Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(total_count, *_tensors(probs, logits))
        self._classes = Categorical(probs, logits)
        self.logits = self._classes.logits


class OneHotCategorical(distributions.OneHotCategorical, Multinomial):
    """`nn.distributions.OneHotCategorical`."""

    def __init__(
        self,
        probs: Number | None = None,
        logits: Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits)


class Independent(distributions.Independent, Distribution):
    """`nn.distributions.Independent`."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(base_distribution, reinterpreted_batch_ndims)


_FILES = [
    "bernoulli", "beta", "categorical", "dirichlet", "distribution", "exponential", "gamma",
    "independent", "kl", "laplace", "log_normal", "multinomial", "multivariate_normal", "normal",
    "one_hot_categorical", "poisson", "uniform",
]  # fmt: skip
add_aliases(__name__, _FILES)
