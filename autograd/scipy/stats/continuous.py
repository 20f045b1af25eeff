"""The families of densities of one variable."""

import math
from typing import Any

from autograd.core.tensor import Tensor
from autograd.ops import special
from autograd.ops.elementwise import (
    absolute,
    arctan2,
    erf,
    exp,
    hypot,
    log,
    log1p,
    select,
    sign,
    softplus,
    sqrt,
    tan,
)
from autograd.scipy.stats import tails
from autograd.scipy.stats.family import Continuous, Formula, log_complement
from autograd.special import densities

__all__ = [
    "beta", "cauchy", "chi2", "expon", "gamma", "gumbel_r", "halfcauchy", "halfnorm", "invgamma",
    "laplace", "logistic", "lognorm", "norm", "pareto", "t", "uniform", "weibull_min",
]  # fmt: skip

_POSITIVE = 0.0, math.inf


def _mirrored(lower: Formula) -> Formula:
    """A tail of a symmetric density, from the formula for the lower one."""
    return lambda z, *shapes, upper: lower(-z if upper else z, *shapes)


def _mirrored_quantile(lower: Formula) -> Formula:
    return lambda q, *shapes, upper: -lower(q, *shapes) if upper else lower(q, *shapes)


def _from_hazard(hazard: Formula, inverse: Formula) -> dict[str, Any]:
    """The formulas of a family whose upper tail is exp(-hazard)."""

    def log_tail(z: Tensor, *shapes: Tensor, upper: bool) -> Tensor:
        return -hazard(z, *shapes) if upper else log_complement(-hazard(z, *shapes))

    def quantile(q: Tensor, *shapes: Tensor, upper: bool) -> Any:
        return inverse(-log(q) if upper else -log1p(-q), *shapes)

    return {"log_tail": log_tail, "quantile": quantile}


def _log_mass_of_hazard(log_hazard: Tensor) -> Tensor:
    """log(1 - exp(-exp(log_hazard))), also where the hazard is too small for a float."""
    is_tiny = log_hazard < -40
    return select(is_tiny, log_hazard, log_complement(-exp(select(is_tiny, 0.0, log_hazard))))


# Symmetric families

_normal_quantile = _mirrored_quantile(special.ndtri)
norm = Continuous(
    "norm",
    (),
    densities.normal,
    _mirrored(special.log_ndtr),
    _mirrored(special.ndtr),
    quantile=_normal_quantile,
)


def _laplace_logcdf(z: Tensor) -> Tensor:
    return select(z < 0, z - math.log(2), log1p(-exp(-select(z < 0, 0.0, z)) / 2))


laplace = Continuous(
    "laplace",
    (),
    densities.laplace,
    _mirrored(_laplace_logcdf),
    quantile=_mirrored_quantile(lambda q: select(q < 0.5, log(2 * q), -log(2 - 2 * q))),
)
logistic = Continuous(
    "logistic",
    (),
    lambda z: -softplus(z) - softplus(-z),
    _mirrored(lambda z: -softplus(-z)),
    quantile=_mirrored_quantile(lambda q: log(q) - log1p(-q)),
)


def _log1p_square(z: Tensor) -> Tensor:
    """log(1 + z²), also where the square would overflow."""
    is_small = absolute(z) < 1
    return select(is_small, log1p(select(is_small, z, 0.0) ** 2), 2 * log(hypot(1.0, z)))


def _cauchy_logcdf(z: Tensor) -> Tensor:
    smaller = arctan2(1.0, select(z < 0, -z, z)) / math.pi
    return select(z < 0, log(smaller), log1p(-smaller))


def _cauchy_quantile(q: Tensor) -> Tensor:
    far = select(q < 0.5, -1.0, 1.0) / tan(math.pi * select(q < 0.5, q, 1 - q))
    return select(absolute(q - 0.5) < 0.25, tan(math.pi * (q - 0.5)), far)


cauchy = Continuous(
    "cauchy",
    (),
    lambda z: -_log1p_square(z) - math.log(math.pi),
    _mirrored(_cauchy_logcdf),
    quantile=_mirrored_quantile(_cauchy_quantile),
)


def _t_log_peak(df: Tensor) -> Tensor:
    return -log(df) / 2 - special.betaln(df / 2, 0.5)


def _t_logcdf(z: Tensor, df: Tensor) -> Tensor:
    is_central = z * z < 1e-8 * df / (df + 1)  # the logit is singular at 0: use Taylor's series
    near, far = select(is_central, z, 0.0), select(is_central, 1.0, z)
    central = log1p(2 * exp(_t_log_peak(df)) * near * (1 - (df + 1) / (6 * df) * near * near))
    both = tails.log_beta_tail_at_logit(log(df) - 2 * log(absolute(far)), df / 2, 0.5, False)  # type: ignore[arg-type]
    smaller = both - math.log(2)
    outer = select(far < 0, smaller, log1p(-exp(smaller)))
    return select(is_central, central - math.log(2), outer)


def _t_quantile(q: Tensor, df: Tensor) -> Tensor:
    is_central = absolute(q - 0.5) < 1e-9
    both = 2 * select(is_central, 0.25, select(q < 0.5, q, 1 - q))
    x = special.betaincinv(df / 2, 0.5, both)  # df / (df + t²)
    rest = special.betaincinv(0.5, df / 2, select(x > 0.5, 1 - both, 0.5))  # where 1 - x cancels
    rest = select((x > 0.5) & (both > 1e-3), rest, 1 - x)
    central = (q - 0.5) / exp(_t_log_peak(df))
    return select(is_central, central, sign(q - 0.5) * sqrt(df * rest / x))


t = Continuous(
    "t",
    ("df",),
    lambda z, df: _t_log_peak(df) - (df + 1) / 2 * _log1p_square(z / sqrt(df)),
    _mirrored(_t_logcdf),
    quantile=_mirrored_quantile(_t_quantile),
)

# The gamma and beta families

gamma = Continuous(
    "gamma",
    ("a",),
    densities.gamma,
    tails.log_gamma_tail,
    tails.gamma_tail,
    quantile=tails.gamma_quantile,
    support=_POSITIVE,
)
chi2 = Continuous(
    "chi2",
    ("df",),
    lambda z, df: densities.gamma(z / 2, df / 2) - math.log(2),
    lambda z, df, upper: tails.log_gamma_tail(z / 2, df / 2, upper),
    lambda z, df, upper: tails.gamma_tail(z / 2, df / 2, upper),
    quantile=lambda q, df, upper: 2 * tails.gamma_quantile(q, df / 2, upper),
    support=_POSITIVE,
)
invgamma = Continuous(
    "invgamma",
    ("a",),
    lambda z, a: densities.gamma(1 / z, a) - 2 * log(z),
    lambda z, a, upper: tails.log_gamma_tail(1 / z, a, not upper),
    lambda z, a, upper: tails.gamma_tail(1 / z, a, not upper),
    quantile=lambda q, a, upper: 1 / tails.gamma_quantile(q, a, not upper),
    support=_POSITIVE,
    is_open=True,
)
beta = Continuous(
    "beta",
    ("a", "b"),
    densities.beta,
    tails.log_beta_tail,
    tails.beta_tail,
    quantile=lambda q, a, b, upper: (
        1 - special.betaincinv(b, a, q) if upper else special.betaincinv(a, b, q)
    ),
    support=(0.0, 1.0),
)
uniform = Continuous(
    "uniform",
    (),
    lambda z: 0.0 * z,
    lambda z, upper: log1p(-z) if upper else log(z),
    lambda z, upper: 1 - z if upper else z,
    quantile=lambda q, upper: 1 - q if upper else q,
    support=(0.0, 1.0),
)

# Other families

expon = Continuous(
    "expon", (), lambda z: -z, support=_POSITIVE, **_from_hazard(lambda z: z, lambda h: h)
)
pareto = Continuous(
    "pareto",
    ("b",),
    lambda z, b: log(b) - (b + 1) * log(z),
    support=(1.0, math.inf),
    **_from_hazard(lambda z, b: b * log(z), lambda h, b: exp(h / b)),
)
weibull_min = Continuous(
    "weibull_min",
    ("c",),
    lambda z, c: log(c) + special.xlogy(c - 1, z) - z**c,
    lambda z, c, upper: -(z**c) if upper else _log_mass_of_hazard(c * log(z)),
    quantile=lambda q, c, upper: (-log(q) if upper else -log1p(-q)) ** (1 / c),
    support=_POSITIVE,
)
gumbel_r = Continuous(
    "gumbel_r",
    (),
    lambda z: -z - exp(-z),
    lambda z, upper: _log_mass_of_hazard(-z) if upper else -exp(-z),
    quantile=lambda q, upper: -log(-log1p(-q) if upper else -log(q)),
)
lognorm = Continuous(
    "lognorm",
    ("s",),
    lambda z, s: densities.normal(log(z) / s) - log(s) - log(z),
    lambda z, s, upper: special.log_ndtr((-1 if upper else 1) * log(z) / s),
    quantile=lambda q, s, upper: exp(s * _normal_quantile(q, upper=upper)),
    support=_POSITIVE,
    is_open=True,
)


def _halfnorm_log_tail(z: Tensor, upper: bool) -> Tensor:
    near, far = select(z < 1, z, 1.0), select(z < 1, 1.0, z)
    below, above = erf(near / math.sqrt(2)), special.log_ndtr(-far) + math.log(2)
    return (
        select(z < 1, log1p(-below), above)
        if upper
        else select(z < 1, log(below), log1p(-exp(above)))
    )


halfnorm = Continuous(
    "halfnorm",
    (),
    lambda z: densities.normal(z) + math.log(2),
    _halfnorm_log_tail,
    quantile=lambda q, upper: math.sqrt(2) * (special.erfcinv(q) if upper else special.erfinv(q)),
    support=_POSITIVE,
)


def _halfcauchy_log_tail(z: Tensor, upper: bool) -> Tensor:
    below, above = arctan2(z, 1.0) * (2 / math.pi), arctan2(1.0, z) * (2 / math.pi)
    wanted, other = (above, below) if upper else (below, above)
    return select(wanted < 0.5, log(wanted), log1p(-select(wanted < 0.5, 0.0, other)))


halfcauchy = Continuous(
    "halfcauchy",
    (),
    lambda z: -_log1p_square(z) - math.log(math.pi / 2),
    _halfcauchy_log_tail,
    quantile=lambda q, upper: tan(math.pi / 2 * q) ** (-1 if upper else 1),
    support=_POSITIVE,
)
