"""Special functions have the right value and two derivatives, also far out in the tails."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

from autograd import Tensor, Value, grad, special, value_and_grad

TAILS = {
    "gammaln": (lambda mp, x: mp.loggamma(x), [1e-100, 1e-8, 7.5, 1e8, 1e100]),
    "gamma": (lambda mp, x: mp.gamma(x), [-150.5, -2.999, 1e-8, 150.0]),
    "rgamma": (lambda mp, x: mp.rgamma(x), [-30.5, -3.0, 0.0, 150.0]),
    "digamma": (lambda mp, x: mp.digamma(x), [-40.3, 1e-8, 1e12]),
    "erf": (lambda mp, x: mp.erf(x), [1e-30, 5.0]),
    "erfc": (lambda mp, x: mp.erfc(x), [-5.0, 1e-3, 25.0]),
    "erfcx": (lambda mp, x: mp.exp(x * x) * mp.erfc(x), [-20.0, 1.99, 2.01, 30.0, 1e8]),
    "erfinv": (lambda mp, y: mp.erfinv(y), [-1 + 1e-15, 1e-30]),
    "erfcinv": (lambda mp, y: mp.erfinv(1 - y), [1e-40, 2 - 1e-12]),
    "ndtr": (lambda mp, x: mp.ncdf(x), [-37.0, 9.0]),
    "log_ndtr": (lambda mp, x: mp.log(mp.ncdf(x)), [-1e8, -1e3, -40.0, 0.0, 6.0, 15.0]),
    "ndtri": (lambda mp, p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [1e-40, 1 - 1e-15]),
    "expit": (lambda mp, x: 1 / (1 + mp.exp(-x)), [-600.0, 0.0, 40.0, 100.0]),
    "log_expit": (lambda mp, x: -mp.log1p(mp.exp(-x)), [-100.0, 0.0, 600.0]),
    "logit": (lambda mp, p: mp.log(p / (1 - p)), [1e-100, 0.5 + 1e-5, 1 - 1e-15]),
    "entr": (lambda mp, x: -x * mp.log(x), [1e-100, 1e100]),
    "i0e": (lambda mp, x: mp.besseli(0, x) * mp.exp(-abs(x)), [-30.0, 0.5]),
}


def assert_two_derivatives(ours, exact, x):

    with mpmath.workdps(200):
        step = mpmath.mpf(abs(x) if 0 < abs(x) < 1e-6 or abs(x) > 1e9 else 1) / 10**40
        expected = [mpmath.diff(lambda t: exact(mpmath, t), x, n, h=step) for n in range(3)]
    for kind in (float, np.array):
        found = [float(f(kind(x))) for f in (ours, grad(ours), grad(grad(ours)))]
        assert_allclose(found, [float(mpmath.chop(y, 1e-305)) for y in expected], 1e-9, 1e-305)


@pytest.mark.parametrize(("name", "x"), [(k, x) for k, (_, xs) in TAILS.items() for x in xs])
@pytest.mark.sampled(5)
def test_the_tails_equal_exact_arithmetic(name, x):
    assert_two_derivatives(getattr(special, name), TAILS[name][0], x)


@pytest.mark.parametrize(("a", "b"), [(1e12, 2.0), (1e7, 0.5), (1e-8, 3.0), (40.0, 2.4)])
def test_betaln_of_very_unequal_arguments(a, b):
    for ours in (lambda a: special.betaln(a, b), lambda a: special.betaln(b, a)):
        assert_two_derivatives(ours, lambda mp, a: mp.log(mp.beta(a, b)), a)


ORDERED = {"jn", "yn", "jv", "yv", "iv", "ive", "kv", "kve"}


@pytest.mark.parametrize(
    "name", [x for x in special.__all__ if isinstance(getattr(scipy.special, x), np.ufunc)]
)
def test_values_are_scipys_at_the_edges_of_the_domain(name):
    theirs = getattr(scipy.special, name)
    points = [-300.5, -3.0, -2.5, -1.0, -0.5, 0.0, 0.3, 1.0, 2.0, 800.0, math.nan]
    arrays = [*np.meshgrid(*[points] * theirs.nin)]
    arrays[0] = np.ones_like(arrays[0], int) if name in ORDERED else arrays[0]
    assert_allclose(getattr(special, name)(*map(Tensor, arrays)), theirs(*arrays), 1e-12)


def test_entropies_have_slopes_where_a_probability_is_zero():
    p, q = np.array([0.0, 0.0, 0.5]), np.array([0.0, 0.5, 0.25])
    assert grad(lambda q: special.xlogy(p, q).sum())(q).tolist() == [0, 0, 2]
    assert grad(lambda q: special.xlog1py(p, q - 1).sum())(q).tolist() == [0, 0, 2]
    assert grad(lambda q: special.rel_entr(p, q).sum())(q).tolist() == [0, 0, -2]


@pytest.mark.parametrize("how", [{}, {"axis": 1, "keepdims": True}, {"axis": (0, 1)}, {"axis": 0}])
def test_logsumexp_with_weights(how):
    a = np.array([[1000.0, 1001.0, 3000.0], [-math.inf, 999.5, 1000.0]])
    b = np.array([[2.0, -3.0, 0.0], [1.0, 0.5, 1.0]])
    expected = scipy.special.logsumexp(a, b=b, return_sign=True, **how)
    assert_allclose(special.logsumexp(Tensor(a), b=b, return_sign=True, **how), expected)
    slope = grad(lambda a: special.logsumexp(a, b=abs(b), **how).sum())(a)
    weighted = np.where(b == 0, -math.inf, a) + np.log(abs(b) + (b == 0))
    assert_allclose(slope, scipy.special.softmax(weighted, how.get("axis")))


def test_the_plain_functions_equal_scipys():
    x = np.array([[1.2, 3.0], [4.5, 2.0]])
    for name in ("softmax", "log_softmax", "logsumexp", "factorial"):
        assert_allclose(getattr(special, name)(Tensor(x)), getattr(scipy.special, name)(x))
    value, slope = value_and_grad(special.multigammaln)(2.5, 3)
    assert value == pytest.approx(scipy.special.multigammaln(2.5, 3))
    assert slope == pytest.approx(scipy.special.psi([2.5, 2, 1.5]).sum())
    with pytest.raises(ValueError, match="needs a >"):
        special.multigammaln(Tensor(x), 4)


def test_a_missing_derivative_is_refused_by_name():
    with pytest.raises(NotImplementedError, match=r"jv.*not by `v`"):
        special.jv(Value(2.0), 1.0).backward()


def test_without_scipy_the_error_names_the_cure():
    program = "import sys; sys.modules['scipy'] = None; import autograd; autograd.special.gamma(1.)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install scipy" in done.stderr


@pytest.mark.parametrize("n", [0.0, 1.0, 2.0, 5.0])
def test_binom_has_slopes_where_it_is_zero(n):
    def triples(n):
        return special.binom(n, 3.0)

    assert_allclose(grad(triples)(n), (3 * n * n - 6 * n + 2) / 6)
    assert_allclose(grad(grad(triples))(n), n - 1, atol=1e-12)
    by_k = mpmath.diff(lambda k: mpmath.binomial(n, k), 3)
    assert_allclose(grad(special.binom, 1)(n, 3.0), float(by_k))
