"""Models that scientists fit, each against a result that owes nothing to this library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import nn
from autograd import Tensor, grad, hessian, jacobian, linalg, scan, value_and_grad, vmap


@pytest.mark.full
def test_a_gaussian_process_equals_scikit_learns():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 30)
    y = np.sin(x) + 0.2 * rng.normal(size=30)

    def surprise(logs):
        variance, length, noise = np.exp(logs)
        covariance = variance * np.exp(-0.5 * ((x[:, None] - x) / length) ** 2) + noise * np.eye(30)
        root = np.linalg.cholesky(covariance)
        misfit = y @ linalg.cho_solve((root, True), y)
        return 0.5 * misfit + np.log(np.diag(root)).sum() + 15 * np.log(2 * np.pi)

    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    theirs = GaussianProcessRegressor(kernel, alpha=0).fit(x[:, None], y)
    value, slope = theirs.log_marginal_likelihood(np.zeros(3), eval_gradient=True)
    assert_allclose(np.hstack(value_and_grad(surprise)(np.zeros(3))), -np.hstack([value, slope]))
    ours = optimize.minimize(value_and_grad(surprise), np.zeros(3), jac=True)
    assert_allclose(ours.x, theirs.kernel_.theta, atol=1e-3)


def test_a_negative_binomial_regression_maximises_scipys_likelihood():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(200), rng.normal(size=200)])
    counts = rng.negative_binomial(3, 3 / (3 + np.exp(X @ [1.0, 0.6])))

    def surprise(p):
        mean, r = np.exp(X @ p[:2]), np.exp(p[2])
        ways = special.gammaln(counts + r) - special.gammaln(r) - special.gammaln(counts + 1)
        odds = special.xlogy(r, r / (r + mean)) + special.xlogy(counts, mean / (r + mean))
        return -(ways + odds).sum()

    def scipys(p):
        r = np.exp(p[2])
        return -stats.nbinom.logpmf(counts, r, r / (r + np.exp(X @ p[:2]))).sum()

    how = {"jac": grad(surprise), "hess": hessian(surprise), "method": "trust-exact"}
    ours = optimize.minimize(surprise, np.zeros(3), **how)
    theirs = optimize.minimize(scipys, np.zeros(3), method="Nelder-Mead", tol=1e-7)
    assert_allclose(ours.x, theirs.x, atol=1e-5)
    assert_allclose(ours.fun, theirs.fun, 1e-12)


@pytest.mark.full
def test_an_odes_parameters_equal_a_fit_through_scipys_solver():
    times, start, h = np.linspace(0.1, 4, 40), np.array([2.0, 1.0]), 0.1

    def change(y, p):
        return y * (p[:2] * [1, -1] + p[2:] * [-1, 1] * y[::-1])

    def scipys(p):
        how = {"t_eval": times, "rtol": 1e-10, "atol": 1e-10, "method": "DOP853"}
        return integrate.solve_ivp(lambda t, y: change(y, p), (0, 4), start, **how).y.T

    def ours(p):
        def runge_kutta(y, _):
            a = change(y, p)
            b = change(y + h / 2 * a, p)
            c = change(y + h / 2 * b, p)
            y = y + h / 6 * (a + 2 * b + 2 * c + change(y + h * c, p))
            return y, y

        return scan(runge_kutta, start, length=40)[1]

    seen = scipys(np.array([1.1, 0.9, 0.6, 0.5])) + np.random.default_rng(0).normal(
        0, 0.05, (40, 2)
    )
    guess = np.array([1.0, 1.0, 0.5, 0.5])
    theirs = optimize.least_squares(lambda p: (scipys(p) - seen).ravel(), guess, "3-point")

    def residuals(p):
        return (ours(p) - seen).ravel()

    fit = optimize.least_squares(residuals, guess, jacobian(residuals))
    assert_allclose(fit.x, theirs.x, 1e-4)
    assert_allclose(fit.jac, theirs.jac, atol=1e-3)


def test_a_maml_step_equals_the_one_worked_out_by_hand():
    rng, rate = np.random.default_rng(0), 0.1
    X, y = rng.normal(size=(5, 2, 6, 3)), rng.normal(size=(5, 2, 6))  # tasks, then train and test
    model = nn.Linear(3, 1, bias=False).double()
    start = model.weight.numpy()[0]

    def loss(weights, X, y):
        return ((nn.functional_call(model, weights, X)[:, 0] - y) ** 2).mean() / 2

    def after_learning(X, y):
        weights = dict(model.named_parameters())
        slopes = grad(loss)(weights, X[0], y[0])
        return loss({name: w - rate * slopes[name] for name, w in weights.items()}, X[1], y[1])

    optimizer = nn.optim.SGD(model.parameters(), lr=0.5)
    vmap(after_learning)(Tensor(X), y).mean().backward()
    optimizer.step()

    total = 0
    for (A, B), (a, b) in zip(X, y, strict=True):
        adapted = start - rate * A.T @ (A @ start - a) / 6
        total += (np.eye(3) - rate * A.T @ A / 6) @ B.T @ (B @ adapted - b) / 6
    assert_allclose(model.weight.numpy()[0], start - 0.5 * total / 5)
