import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import autograd as ag
from autograd import Tensor, grad, scan, vmap

X = np.random.default_rng(0).normal(size=(6, 2))


def smoothed(rate, xs, **how):
    return scan(lambda y, x: (rate * y + x,) * 2, np.zeros(xs.shape[1:]), xs, **how)


@pytest.mark.parametrize("kind", [np.array, Tensor])
def test_it_equals_a_filter_in_both_directions(kind):
    last, ys = smoothed(0.5, kind(X))
    assert_allclose(ys, lfilter([1], [1, -0.5], X, 0))
    assert_array_equal(last, ys[-1])
    last, ys = smoothed(0.5, kind(X), reverse=True)
    assert_allclose(ys, lfilter([1], [1, -0.5], X[::-1], 0)[::-1])
    assert_array_equal(last, ys[0])


def test_derivatives_of_a_power():
    def power(a, start):
        return scan(lambda c, _: (c * a, None), start, length=1200)[0]

    assert_allclose(grad(power, (0, 1))(1.001, 2.0), [2400 * 1.001**1199, 1.001**1200])
    assert_allclose(grad(grad(power))(1.001, 1.0), 1200 * 1199 * 1.001**1198)


def test_it_composes_with_vmap_and_compile():
    slopes = ag.compile(vmap(grad(lambda rate: smoothed(rate, X)[0].sum())), "numpy", strict=True)
    for rates in np.random.default_rng(1).normal(size=(4, 3)):
        assert_allclose(slopes(Tensor(rates)), np.polyval(np.polyder(X.sum(1)), rates))


def test_nested_parts_keep_their_form_also_without_steps():
    def step(carry, x):
        return {"sum": carry["sum"] + x[0], "n": carry["n"] + 1}, (x[0] * x[1], None)

    for n in (6, 0):
        carry, (ys, nothing) = scan(step, {"n": 0, "sum": np.zeros(2)}, (X[:n], X[:n, 0]))
        assert (carry["n"], nothing) == (n, None)
        assert_allclose(carry["sum"], X[:n].sum(0))
        assert_array_equal(ys, X[:n] * X[:n, :1], strict=True)


@pytest.mark.parametrize("kind", [np.array, Tensor])
def test_an_update_in_the_step_reaches_nothing_else(kind):
    def step(total, x):
        x *= 2
        total += x
        return total, total

    start, xs = kind(np.zeros(2)), kind(X)
    assert_allclose(scan(step, start, xs)[1], 2 * X.cumsum(0))
    assert_array_equal(start, 0)
    assert_array_equal(xs, X)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((lambda c, x: c, 0.0, X), r"\(carry, y\)"),
        ((lambda c, x: (x, x), 0.0, X), r"carry.*\(2,\)"),
        ((lambda c, x: ((c, c), x), 0.0, X), "2 parts"),
        ((lambda c, x: (c + 1, np.ones(c)), 1, X), "y of each step"),
        ((lambda c, x: (c, x), 0.0, (X, X[:2])), r"\[2, 6\]"),
        ((lambda c, x: (c, x), 0.0), "neither"),
        ((lambda c, x: (c, x), 0.0, [1.0, 2.0]), "not lists"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        scan(*arguments)


def test_a_scan_without_steps_computes_nothing_that_could_fail():
    def step(carry, matrix):
        return np.linalg.solve(matrix, carry), np.linalg.cholesky(matrix)

    carry, ys = scan(step, np.ones(2), np.zeros((0, 2, 2)))
    assert (carry.tolist(), ys.shape) == ([1, 1], (0, 2, 2))


@pytest.mark.parametrize("make", [np.array, Tensor])
def test_each_y_is_what_the_step_returned_then(make):
    total = make([0.0, 0.0])

    def step(carry, x):
        total[0] += x
        return carry, (total, total[:1])

    _, (wholes, parts) = scan(step, 0.0, np.arange(3.0))
    assert wholes[:, 0].tolist() == parts[:, 0].tolist() == [0, 1, 3]
