"""Everyday problems as a scientist writes them, each against an independent result."""

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import fixed_point, grad, hessian, value_and_grad
from autograd.scipy import linalg, sparse, stats
from autograd.scipy.integrate import odeint


def minimised(f, start, **options):
    return scipy.optimize.minimize(f, start, jac=True, **options).x


def test_a_conductivity_is_recovered_through_a_sparse_solve():
    """-div(k grad u) = 1 on a square, with u = 0 on its edge, and k = exp(p @ (1, x, y))."""
    n = 12
    d, eye = scipy.sparse.diags([1.0, -1.0], [0, -1], (n + 1, n)) * (n + 1), scipy.sparse.eye(n)
    slopes = scipy.sparse.vstack([scipy.sparse.kron(d, eye), scipy.sparse.kron(eye, d)]).tocsr()
    cells = np.indices((n, n)).reshape(2, -1).T / n
    basis = np.c_[np.ones(slopes.shape[0]), abs(slopes) @ cells / (2 * n + 2)]

    def temperature(p):
        return sparse.linalg.spsolve(
            slopes.T @ sparse.diags(np.exp(basis @ p)) @ slopes, np.ones(n * n)
        )

    def dense(p):
        g = slopes.toarray()
        return np.linalg.solve(g.T @ (np.exp(basis @ p)[:, None] * g), np.ones(n * n))

    assert_allclose(temperature(np.zeros(3)).max(), 0.0737, 0.02)  # the series for a constant k
    true = np.array([0.3, -1.0, 0.6])
    seen = dense(true)
    misfit = value_and_grad(lambda p: 1e3 * ((temperature(p) - seen) ** 2).sum())
    assert_allclose(minimised(misfit, np.zeros(3)), true, 1e-5)


@pytest.mark.full
def test_the_rates_of_predators_and_prey_are_fitted_as_scipy_fits_them():
    def slope(y, t, p):
        return [p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]]

    def residuals(p, solver):
        return (solver(slope, [10.0, 5.0], t, (p,)) - seen).ravel()

    t, start = np.linspace(0, 5, 12), np.array([1.0, 0.5, 0.12, 0.5])
    seen = scipy.integrate.odeint(slope, [10.0, 5.0], t, ([1.1, 0.4, 0.1, 0.4],))
    seen += np.random.default_rng(0).normal(0, 0.1, seen.shape)
    theirs = scipy.optimize.least_squares(
        residuals, start, "3-point", args=[scipy.integrate.odeint]
    )
    loss = value_and_grad(lambda p: (residuals(np.exp(p), odeint) ** 2).sum())
    fast = autograd.compile(loss, as_numpy=True, strict=True)
    assert_allclose(np.exp(minimised(fast, np.log(start))), theirs.x, 1e-3)


def test_a_gaussian_process_has_the_textbooks_gradient():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 25)
    y, squares = np.sin(x) + rng.normal(0, 0.2, 25), (x[:, None] - x) ** 2

    def covariance(p):
        return p[0] * np.exp(-squares / p[1]) + p[2] * np.eye(25)

    def by_density(p):
        return stats.multivariate_normal.logpdf(y, cov=covariance(p))

    def by_factor(p):
        factor = linalg.cho_factor(covariance(p))
        return -y @ linalg.cho_solve(factor, y) / 2 - np.log(np.diag(factor[0])).sum()

    p = np.array([0.8, 1.5, 0.1])
    inverse, shape = np.linalg.inv(covariance(p)), np.exp(-squares / p[1])
    inner = np.outer(inverse @ y, inverse @ y) - inverse
    parts = shape, p[0] * shape * squares / p[1] ** 2, np.eye(25)
    assert_allclose(by_density(p), scipy.stats.multivariate_normal.logpdf(y, cov=covariance(p)))
    for f in by_density, by_factor:
        assert_allclose(grad(f)(p), [(inner * part).sum() / 2 for part in parts])


def test_a_hierarchical_model_has_its_exact_posterior_and_evidence():
    """Eight group means around a common one. It is Gaussian, so Laplace's method is exact."""
    rng = np.random.default_rng(0)
    y, errors = rng.normal(5, 8, 8), rng.uniform(5, 15, 8)

    def log_joint(z, spread):
        prior = stats.norm.logpdf(z[0], 0, 10) + stats.norm.logpdf(z[1:], z[0], spread).sum()
        return prior + stats.norm.logpdf(y, z[1:], errors).sum()

    def log_posterior(spread):
        precision = -hessian(log_joint)(np.zeros(9), spread)
        mode = linalg.solve(precision, grad(log_joint)(np.zeros(9), spread))
        evidence = log_joint(mode, spread) - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
        return evidence + stats.halfcauchy.logpdf(spread, scale=5)

    def exact(spread):
        evidence = scipy.stats.multivariate_normal.logpdf(
            y, cov=100 + np.diag(spread**2 + errors**2)
        )
        return evidence + scipy.stats.halfcauchy.logpdf(spread, scale=5)

    value, slope = value_and_grad(log_posterior)(4.0)
    assert_allclose([value, slope], [exact(4.0), (exact(4 + 1e-5) - exact(4 - 1e-5)) / 2e-5], 1e-6)


def test_an_implicit_layer_has_the_gradient_of_its_iterations_without_their_graph():
    autograd.seed(0)
    inner, outer = nn.Linear(6, 6).double(), nn.Linear(3, 6).double()
    x, weights = np.random.default_rng(0).normal(size=(5, 3)), [inner.weight, outer.weight]

    def layer(z, x):
        return np.tanh(inner(z) + outer(x))

    z = fixed_point(layer, np.zeros((5, 6)), x)
    assert len(autograd.topological_order(z)) < 15
    (z**2).sum().backward()
    implicit, z = [w.grad for w in weights], np.zeros((5, 6))
    for w in weights:
        w.grad = None
    for _ in range(100):
        z = layer(z, x)
    (z**2).sum().backward()
    for w, gradient in zip(weights, implicit, strict=True):
        assert_allclose(gradient, w.grad, 1e-8)
