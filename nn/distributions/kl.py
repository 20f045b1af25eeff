"""The Kullback-Leibler divergence between two distributions of one kind."""

# mypy: no-warn-return-any

import math
from collections.abc import Callable
from typing import Any

from autograd import Tensor, linalg, where
from nn.distributions.base import Distribution, Independent
from nn.distributions.continuous import (
    Exponential,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    Uniform,
)
from nn.distributions.discrete import Bernoulli, Categorical, OneHotCategorical

__all__ = ["kl_divergence"]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(`p` ‖ `q`) in nats, for each distribution of the batch, by its closed formula.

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


def _normal(p: Any, q: Any) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio**2 + ((p.loc - q.loc) / q.scale) ** 2 - 1) / 2 - ratio.log()


def _laplace(p: Any, q: Any) -> Tensor:
    ratio, gap = p.scale / q.scale, abs(p.loc - q.loc)
    return ratio * (-gap / p.scale).exp() + gap / q.scale - ratio.log() - 1


def _multivariate(p: Any, q: Any) -> Tensor:
    trace = (linalg.solve(q.scale_tril, p.scale_tril) ** 2).sum((-2, -1))
    return (
        (trace + q._distance(p.loc) - p.event_shape[0]) / 2 + q._half_log_det() - p._half_log_det()
    )


def _uniform(p: Any, q: Any) -> Tensor:
    return where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


def _term(p: Any, log_p: Any, q: Any, log_q: Any) -> Any:
    """p log(p / q), which is 0 where p is, and otherwise infinite where q is 0."""
    absent = p == 0
    term = p * (where(absent, 0, log_p) - where(absent, 0, log_q))
    return where((q == 0) & ~absent, math.inf, term)


def _categorical(p: Any, q: Any) -> Tensor:
    return _term(p.probs, p.logits, q.probs, q.logits).sum(-1)


def _bernoulli(p: Any, q: Any) -> Tensor:
    ones = _term(p.probs, p.log_prob(1), q.probs, q.log_prob(1))
    return ones + _term(1 - p.probs, p.log_prob(0), 1 - q.probs, q.log_prob(0))


_FORMULAS: dict[type, Callable[[Any, Any], Tensor]] = {
    Normal: _normal,
    LogNormal: _normal,
    Laplace: _laplace,
    MultivariateNormal: _multivariate,
    Uniform: _uniform,
    Exponential: lambda p, q: q.rate / p.rate - (q.rate / p.rate).log() - 1,
    Bernoulli: _bernoulli,
    Categorical: _categorical,
    OneHotCategorical: _categorical,
    Independent: lambda p, q: p._summed(kl_divergence(p.base_dist, q.base_dist)),
}
