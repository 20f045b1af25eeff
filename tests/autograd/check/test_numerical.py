"""`numerical_grad` against derivatives that are known in closed form."""

import math

import numpy as np
import pytest

import autograd
from autograd import Tensor, numerical_grad


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (math.sin, 1.0, math.cos(1)),
        (math.log, 1e-7, 1e7),
        (math.exp, 30, math.exp(30)),
        (lambda x: x**2, 1.2e10, 2.4e10),
        (lambda x: math.sin(1000 * x), 0.3, 1000 * math.cos(300)),
        (lambda x: x.data**3, 2.0, 12.0),
        (lambda x: abs(x) + x, 0.0, 1.0),  # on a kink, the mean of the two slopes
    ],
)
def test_numbers(f, x, slope):
    found = numerical_grad(f)(x)
    assert type(found) is float and found == pytest.approx(slope, rel=1e-8)


def test_arrays_through_code_that_has_no_graph():
    a = np.array([[2.0, 1.0], [0.5, 3.0]])
    u, _, vt = np.linalg.svd(a)
    found = numerical_grad(lambda a: np.linalg.svd(a, compute_uv=False).sum())(a)
    np.testing.assert_allclose(found, u @ vt, atol=1e-9)


def test_argnums_trees_and_keywords_as_in_grad():
    def f(p, x, scale=1.0):
        return scale * (p["w"] * x).sum() + p["b"] ** 2

    w, x = np.array([1.0, 2.0]), Tensor([3.0, 4.0], dtype=np.float32)
    by_p, by_x = numerical_grad(f, argnums=(0, 1))({"w": w, "b": 3.0}, x, scale=2.0)
    np.testing.assert_allclose([*by_p["w"], by_p["b"], *by_x], [6, 8, 6, 2, 4], rtol=1e-9)
    assert x.dtype == np.float32


def test_a_given_step_is_the_plain_central_difference():
    assert numerical_grad(lambda x: x**3, step=0.5)(1.0) == 3 + 0.5**2


def test_draws_are_replayed_and_the_generator_is_left_alone():
    found = numerical_grad(lambda x: (x * autograd.randn(3)).sum())(np.ones(3))
    np.testing.assert_allclose(found, autograd.randn(3).numpy(), rtol=1e-9)


def test_bad_use_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="one floating-point number"):
        numerical_grad(autograd.sin)(np.ones(2))
    with pytest.raises(RuntimeError, match="different results"):
        numerical_grad(lambda x: x * rng.random())(1.0)
    with pytest.raises(TypeError, match="second call"):
        numerical_grad(math.sin, 1.0)
    with pytest.raises(TypeError, match="1 were given"):
        numerical_grad(math.sin, 1)(1.0)
    with pytest.raises(ValueError, match="step must be"):
        numerical_grad(math.sin, step=-1)
