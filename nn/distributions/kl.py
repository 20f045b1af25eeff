"""The Kullback-Leibler divergence between two distributions of one kind."""

# mypy: no-warn-return-any

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor, extend, linalg, special, where
from nn.distributions.base import Distribution, Independent, double
from nn.distributions.continuous import (
    Exponential,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    Uniform,
)
from nn.distributions.discrete import Bernoulli, Categorical, OneHotCategorical, Poisson
from nn.distributions.gamma import Beta, Dirichlet, Gamma, expected_logs

__all__ = ["kl_divergence"]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(`p` ‖ `q`) in nats, for each distribution of the batch, by its closed formula.

    Both must be of one kind, which may not be `Multinomial`.

    >>> kl_divergence(Normal(1.0, 1.0), Normal(0.0, 1.0)).item()
    0.5
    """
    for kind, formula in _FORMULAS.items():
        if isinstance(p, kind) and isinstance(q, kind):
            if p.event_shape != q.event_shape:
                raise ValueError(f"the events have the shapes {p.event_shape} and {q.event_shape}")
            return formula(p, q)
    raise NotImplementedError(
        f"there is no formula for {type(p).__name__} and {type(q).__name__}. Estimate it: the "
        "mean of p.log_prob(x) - q.log_prob(x) over draws x from p."
    )


def _normal(p: Normal, q: Normal) -> Tensor:
    log_ratio = p.scale.log() - q.scale.log()  # the ratio itself may underflow
    return ((2 * log_ratio).expm1() + ((p.loc - q.loc) / q.scale) ** 2) / 2 - log_ratio


def _laplace(p: Laplace, q: Laplace) -> Tensor:
    log_ratio, gap = p.scale.log() - q.scale.log(), abs(p.loc - q.loc)
    return (log_ratio - gap / p.scale).expm1() + gap / q.scale - log_ratio


def _exponential(p: Exponential, q: Exponential) -> Tensor:
    log_ratio = q.rate.log() - p.rate.log()
    return log_ratio.expm1() - log_ratio


def _multivariate(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    trace = (linalg.solve(q.scale_tril, p.scale_tril) ** 2).sum((-2, -1))
    return (
        (trace + (q._standardised(p.loc) ** 2).sum(-1) - p.event_shape[0]) / 2
        + q._half_log_det()
        - p._half_log_det()
    )


def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = double(p.concentration), double(q.concentration), double(q.rate) / p.rate
    shapes = (a - b) * special.digamma(a) - special.gammaln(a) + special.gammaln(b)
    divergence = shapes - b * ratio.log() + a * (ratio - 1)
    return divergence.astype(np.promote_types(p.rate.dtype, q.rate.dtype))


def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = double(p.concentration), double(q.concentration)
    constants = extend.densities.log_multivariate_beta(b) - extend.densities.log_multivariate_beta(
        a
    )
    divergence = constants + ((a - b) * expected_logs(a)).sum(-1)
    return divergence.astype(np.promote_types(p.concentration.dtype, q.concentration.dtype))


def _poisson(p: Poisson, q: Poisson) -> Tensor:
    divergence = special.kl_div(double(p.rate), double(q.rate))
    return divergence.astype(np.promote_types(p.rate.dtype, q.rate.dtype))


def _relative_entropy(log_p: Tensor, log_q: Tensor) -> Tensor:
    """p log(p / q), which is 0 where p is, and otherwise infinite where q is 0."""
    possible = log_p > -math.inf
    finite = possible & (log_q > -math.inf)
    term = log_p.exp() * (where(finite, log_p, 0) - where(finite, log_q, 0))
    return where(possible & ~finite, math.inf, term)


def _categorical(p: Categorical, q: Categorical) -> Tensor:
    if (m := p.logits.shape[-1]) != (n := q.logits.shape[-1]):
        raise ValueError(f"p has {m} classes, but q has {n}")
    return _relative_entropy(p.logits, q.logits).sum(-1)


def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    zero, one = map(_relative_entropy, p._log_probs(), q._log_probs())
    return zero + one


_FORMULAS: dict[type, Callable[[Any, Any], Tensor]] = {
    Normal: _normal,
    LogNormal: _normal,
    Laplace: _laplace,
    MultivariateNormal: _multivariate,
    Uniform: _uniform,
    Exponential: _exponential,
    Gamma: _gamma,
    Beta: lambda p, q: _dirichlet(p._dirichlet(), q._dirichlet()),
    Dirichlet: _dirichlet,
    Bernoulli: _bernoulli,
    Categorical: _categorical,
    OneHotCategorical: _categorical,
    Poisson: _poisson,
    Independent: lambda p, q: p._summed(kl_divergence(p.base_dist, q.base_dist)),
}
