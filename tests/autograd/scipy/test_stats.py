"""`autograd.scipy.stats` against SciPy, finite differences, and asymptotic series in the tails."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import autograd
from autograd import Tensor, grad, vmap
from autograd.scipy import stats

CONTINUOUS = {
    **dict.fromkeys(["norm", "laplace", "logistic", "cauchy", "uniform", "expon"], ()),
    **dict.fromkeys(["gumbel_r", "halfnorm", "halfcauchy"], ()),
    **dict.fromkeys(["t", "gamma", "chi2", "invgamma", "pareto", "weibull_min"], (2.5,)),
    "lognorm": (0.7,),
    "beta": (2.5, 0.8),
}
DISCRETE = {
    "poisson": (3.5,), "bernoulli": (0.3,), "binom": (9, 0.3), "nbinom": (2.5, 0.4), "geom": (0.2,)
}  # fmt: skip
TAILS = "cdf", "logcdf", "sf", "logsf"


def methods(name, which):
    return [[getattr(getattr(m, name), method) for m in (stats, scipy.stats)] for method in which]


def differences(f, point, h=1e-6):
    steps = h * np.eye(len(point))
    return [(f(*(point + step)) - f(*(point - step))) / (2 * h) for step in steps]


def test_every_family_is_tested():
    vectors = {"dirichlet", "multinomial", "multivariate_normal"}
    assert {*CONTINUOUS, *DISCRETE, *vectors} == set(stats.__all__)


@pytest.mark.parametrize(("name", "shapes"), CONTINUOUS.items())
@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")
def test_a_density_agrees_with_scipy(name, shapes):
    x = np.array([-30, -1, 0.5, 0.6, 1.3, 2.4, 2.5, 4, 12, np.nan])
    q = np.array([-0.1, 0, 1e-9, 0.2, 0.5, 0.7, 1 - 1e-4, 1, np.nan])
    for points, which in (x, ("pdf", "logpdf", *TAILS)), (q, ("ppf", "isf")):
        for ours, theirs in methods(name, which):
            assert_allclose(
                ours(points, *shapes, 0.5, 2), theirs(points, *shapes, 0.5, 2), 1e-6, 1e-15
            )
            assert np.isnan(ours(0.5, *shapes, scale=-1.0))
            assert ours(Tensor(points.astype("f4")), *shapes).dtype == np.float32
    ends, frozen = [-np.inf, np.inf], getattr(stats, name)(*shapes)
    assert_allclose([frozen.cdf(ends), frozen.pdf(ends)], [[0, 1], [0, 0]])


@pytest.mark.parametrize(("name", "shapes"), CONTINUOUS.items())
def test_a_density_is_differentiable_by_everything(name, shapes):
    for q in 0.1, 0.5, 0.95:
        x = getattr(scipy.stats, name).ppf(q, *shapes, 0.5, 2)
        for first, which in (x, ("logpdf", *TAILS)), (q, ("ppf", "isf")):
            point = np.array([first, *shapes, 0.5, 2])
            for ours, theirs in methods(name, which):
                slopes = grad(lambda p, f=ours: f(*p))(point)
                assert_allclose(
                    slopes, differences(theirs, point), 1e-5, 1e-6, err_msg=f"{ours} {q}"
                )


@pytest.mark.parametrize(("name", "shapes"), DISCRETE.items())
def test_a_discrete_family_agrees_with_scipy(name, shapes):
    k = np.array([-1, 0, 1, 1.5, 4, 9, 25])
    for ours, theirs in methods(name, ("pmf", "logpmf", *TAILS)):
        assert_allclose(ours(k, *shapes), theirs(k, *shapes), 1e-9, 1e-15)
        assert_allclose(ours(k + 2, *shapes, loc=2), ours(k, *shapes))
        for at in k[np.isfinite(theirs(k, *shapes))]:
            slope = grad(ours, len(shapes))(at, *shapes)
            last = lambda p, f=theirs, at=at: f(at, *shapes[:-1], p)  # noqa: E731
            assert_allclose(slope, differences(last, np.array(shapes[-1:]))[0], 1e-5, 1e-8)


@pytest.mark.parametrize("a", [1e-4, 0.05, 1.0, 7.0, 300.0, 1e5])
def test_the_tails_hold_for_small_and_large_shapes(a):
    q = np.array([1e-200, 1e-12, 0.01, 0.3, 0.5, 0.9, 0.999])
    for name, shapes in ("gamma", [a]), ("t", [a]), ("beta", [a, 0.3]), ("beta", [40, a]):
        family = getattr(scipy.stats, name)
        x = np.append(family.ppf(q, *shapes), family.isf(q, *shapes))
        x = x[(abs(x) > 1e-300) & (abs(x) < 1e150)]
        for (ours, _), (_, mass) in zip(
            methods(name, TAILS[1::2]), methods(name, TAILS[::2]), strict=True
        ):
            assert_allclose(np.exp(ours(x, *shapes)), mass(x, *shapes), 1e-8, 1e-300, err_msg=name)


def test_logarithms_go_on_where_the_mass_underflows():
    a, x = 2.5, 5000.0
    series = 1 + (a - 1) / x + (a - 1) * (a - 2) / x**2
    upper = (a - 1) * np.log(x) - x - scipy.special.gammaln(a) + np.log(series)
    assert_allclose(stats.gamma.logsf(x, a), upper, 1e-13)
    by_x, by_a = grad(stats.gamma.logsf, (0, 1))(x, a)
    assert_allclose([by_x, by_a], [-1 / series, np.log(x) - scipy.special.psi(a) + 1 / x], 1e-7)
    assert_allclose(stats.beta.logcdf(1e-300, 5, 1), 5 * np.log(1e-300))
    assert_allclose(grad(stats.norm.logcdf)(-1e3), 1e3 + 1e-3)
    assert_allclose(grad(stats.t.logsf)(1e200, 3.0), -3e-200)
    assert_allclose(stats.poisson.logcdf(1, 2000.0), np.log(2001) - 2000)
    assert_allclose(stats.binom.logsf(1999, 2000, 0.1), 2000 * np.log(0.1))
    assert_allclose(stats.gumbel_r.logsf(1e3), -1e3)


def test_values_outside_the_support_leave_the_gradient_alone():
    def mass(p):  # of the intervals that are open at either end
        return stats.lognorm.cdf(np.array([-np.inf, -1, 0, 2, np.inf]), p[0], scale=p[1]).sum()

    expected = differences(lambda s, c: scipy.stats.lognorm.cdf(2, s, 0, c), np.array([0.5, 1.5]))
    assert_allclose(grad(mass)(np.array([0.5, 1.5])), expected, 1e-6)


def test_distributions_over_vectors():
    rng = np.random.default_rng(0)
    x, mean, root = rng.normal(size=(4, 3)), rng.normal(size=3), rng.normal(size=(3, 3))
    cov = root @ root.T + np.eye(3)
    for arguments in (x, mean, cov), (x[0], mean, np.diag(cov)), (x, mean, 2), (x[:, 0], 1.0, 2.0):
        ours, theirs = (m.multivariate_normal(*arguments[1:]) for m in (stats, scipy.stats))
        assert_allclose(ours.logpdf(arguments[0]), theirs.logpdf(arguments[0]), strict=True)
        assert_allclose(ours.entropy(), theirs.entropy())
    v = np.linalg.solve(cov, x[0] - mean)
    by_cov = grad(stats.multivariate_normal.logpdf, 2)(x[0], mean, cov)
    assert_allclose(by_cov, (np.outer(v, v) - np.linalg.inv(cov)) / 2)
    p, alpha = rng.dirichlet([1, 2, 3], 2).T, [0.5, 2, 3]
    assert_allclose(stats.dirichlet.logpdf(p[:2], alpha), scipy.stats.dirichlet.logpdf(p, alpha))
    counts = [[1, 0, 4], [1, 1, 1]], 5, p[:, 0]
    assert_allclose(stats.multinomial.pmf(*counts), scipy.stats.multinomial.pmf(*counts))


def test_frozen_mapped_compiled_and_imported_as_a_module():
    from autograd.scipy.stats.t import logsf

    df, fast = np.array([1.0, 4.0, 30.0]), autograd.compile(vmap(grad(logsf, 1)), strict=True)
    for x in 0.0, 2.0, -3.0, 40.0:
        expected = differences(lambda h, x=x: scipy.stats.t.logsf(x, df + h), np.zeros(1))[0]
        assert_allclose(fast(np.full(3, x), df), expected, 1e-5, 1e-9)
    assert stats.gamma(2, scale=3).cdf(4) == stats.gamma.cdf(4, a=2, scale=3)
    with pytest.raises(TypeError, match="a, loc, scale"):
        stats.gamma.cdf(4, rate=3)
