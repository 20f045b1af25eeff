"""Singular points, infinities, ties and other places where engines go wrong."""

import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Tensor, Value, grad, hessian, jacobian, value_and_grad

inf, nan = math.inf, math.nan
either_node = pytest.mark.parametrize(
    "node", [Value, lambda x: Tensor(x, requires_grad=True)], ids=["Value", "Tensor"]
)


@either_node
@pytest.mark.parametrize("exponent", [int, float, np.uint8, Value, np.array, Tensor])
def test_polynomial_at_zero(node, exponent):
    def f(x):
        return sum(x ** exponent(n) for n in range(4))

    x = node(0.0)
    f(x).backward()
    assert float(x.grad) == 1
    assert grad(grad(f))(x).item() == 2
    assert grad(grad(grad(f)))(x).item() == 6


def test_unsigned_exponents():
    assert grad(lambda x: (x ** np.arange(4, dtype=np.uint8)).sum())(np.array(50.0)) == 7601


@either_node
def test_negative_base_with_a_tracked_exponent(node):
    base, exponent = node(-3.0), node(2.0)
    out = base**exponent
    out.backward()
    assert_array_equal([out.item(), float(base.grad), float(exponent.grad)], [9, -6, nan])


@either_node
@pytest.mark.parametrize(
    ("f", "at", "value", "slope"),
    [
        (lambda x: x**0.5, -4.0, nan, nan),
        (lambda x: x**0.5, 0.0, 0, inf),
        (lambda x: x**-1, 0.0, inf, -inf),
        (lambda x: x**400, 10.0, inf, inf),
        (lambda x: 0**x, 2.0, 0, 0),
        (lambda x: (-2) ** x, 0.5, nan, nan),
        (lambda x: 1 / x, 0.0, inf, -inf),
        (lambda x: x / 0, 1.0, inf, inf),
        (lambda x: x % 0, 1.0, nan, 1),
        (ag.log, 0.0, -inf, inf),
        (ag.log, -1.0, nan, -1),
        (ag.exp, 1000.0, inf, inf),
        (ag.arcsin, 2.0, nan, nan),
        (ag.sigmoid, 1000.0, 1, 0),
        (ag.sigmoid, -1000.0, 0, 0),
        (ag.tanh, 1000.0, 1, 0),
        (ag.tanh, -1000.0, -1, 0),
        (ag.softplus, 1000.0, 1000, 1),
        (ag.softplus, -1000.0, 0, 0),
        (lambda x: -ag.softplus(-x), 0.0, -math.log(2), 0.5),
        (lambda x: ag.logaddexp(x, -inf), -inf, -inf, 0),
        (lambda x: ag.logaddexp(x, 0), 1000.0, 1000, 1),
        (lambda x: ag.hypot(x, 0), 0.0, 0, 0),
        (ag.relu, 0.0, 0, 0),
        (ag.relu, nan, nan, 1),
        (abs, 0.0, 0, 0),
        (lambda x: ag.clip(x, 0, 1), 1.0, 1, 1),
        (lambda x: ag.maximum(x, 2), 2.0, 2, 0.5),
        (lambda x: ag.minimum(x, x), 2.0, 2, 1),
        (lambda x: ag.where(x > 0, ag.sqrt(x), 0), -1.0, 0, nan),
        (lambda x: ag.where(x > 0, ag.sqrt(ag.where(x > 0, x, 1)), 0), -1.0, 0, 0),
    ],
)
def test_values_and_slopes_at_the_edges(node, f, at, value, slope):
    for create_graph in (False, True):
        x = node(at)
        out = f(x)
        out.backward(create_graph=create_graph)
        assert type(out) is type(x)
        with ag.no_grad():
            assert_allclose([out.item(), float(x.grad)], [value, slope])


@pytest.mark.parametrize(
    ("f", "at", "value", "gradient"),
    [
        *((lambda x, p=p: ag.norm(x, p), [0, 0], 0, [0, 0]) for p in (None, 1, 3, 0.5, inf, -1)),
        (ag.norm, [3e200, 4e200], 5e200, [0.6, 0.8]),
        (ag.norm, [3e-200, 4e-200], 5e-200, [0.6, 0.8]),
        (ag.std, [5, 5, 5], 0, [0, 0, 0]),
        (ag.std, [0.1] * 3, 0, [0, 0, 0]),
        (ag.prod, [2, 0, 5], 0, [0, 10, 0]),
        (ag.prod, [2, 0, 0], 0, [0, 0, 0]),
        (ag.prod, [], 1, []),
        (lambda x: x.cumprod().sum(), [2, 0, 5], 2, [1, 12, 0]),
        (ag.logsumexp, [-inf, -inf], -inf, [0, 0]),
        (ag.logsumexp, [-inf, 1000], 1000, [0, 1]),
        (lambda x: x.softmax() @ [3, 5], [-inf, 2], 5, [0, 0]),
        (lambda x: x.log_softmax()[0], [-1000, 1000], -2000, [1, -1]),
        (ag.max, [1, 7, 7], 7, [0, 0.5, 0.5]),
        (lambda x: x.min(1).sum(), [[1, 1], [2, 3]], 3, [[0.5, 0.5], [1, 0]]),
        (lambda x: x.take([1, 1, 1, 2]).sum(), [4, 5, 6], 21, [0, 3, 1]),
        (lambda x: ag.zeros(2).at[[0, 0]].set(x).sum(), [4, 5], 5, [0, 1]),
        (lambda x: ag.einsum("ii->", x), [[1, 2], [3, 4]], 5, np.eye(2)),
        (lambda x: (x * [1, 2, 3]).sum(), [[1], [2]], 18, [[6], [6]]),
        (lambda x: (x @ np.ones((0, 3))).sum(), np.ones((2, 0)), 0, np.ones((2, 0))),
        (lambda x: x[x > 9].sum(), [1, 2], 0, [0, 0]),
        (ag.linalg.det, [[1, 2], [2, 4]], 0, [[4, -2], [-2, 1]]),
        (ag.linalg.det, [[0]], 0, [[1]]),
        (lambda x: ag.linalg.slogdet(x)[1], [[1, 2], [2, 4]], -inf, np.full((2, 2), nan)),
    ],
)
def test_gradients_at_the_edges(f, at, value, gradient):
    result = value_and_grad(f)(np.array(at, float))
    assert_allclose(result[0], value, rtol=1e-14)
    assert result[1].shape == np.shape(at)
    assert_allclose(result[1], gradient, rtol=1e-14)


def test_second_derivatives_where_factors_are_zero():
    assert_array_equal(hessian(ag.prod)(np.array([2.0, 0, 0])), [[0, 0, 0], [0, 0, 2], [0, 2, 0]])
    anti = np.fliplr(np.diag([1, -1, -1, 1]))
    assert_allclose(hessian(ag.linalg.det)(np.zeros((2, 2))).reshape(4, 4), anti, atol=1e-15)


def test_the_mean_of_many_float16_entries_has_a_gradient():
    assert (grad(ag.mean)(np.ones(2**17, np.float16)) == 2.0**-17).all()


def test_axes_are_moved_as_in_numpy():
    x = np.zeros((2, 3, 4, *[1] * 25))
    assert ag.moveaxis(Tensor(x), (0, 2), (-1, 0)).shape == np.moveaxis(x, (0, 2), (-1, 0)).shape
    with pytest.raises(ValueError, match="cannot move"):
        ag.moveaxis(x, (0, 1), 2)


def test_a_place_is_given_in_one_index():
    with pytest.raises(TypeError, match=r"at\[i, j\]"):
        ag.zeros(2, 2).at[0][1]


@pytest.mark.parametrize(
    "f",
    [
        lambda a: np.linalg.eigvalsh(a)[0],
        lambda a: np.linalg.eigvalsh(a, "U")[1],
        lambda a: np.linalg.eigh(a).eigenvectors[0, 1] ** 2,
        lambda a: np.linalg.eigh(a, "U").eigenvectors[0, 1] ** 2,
        lambda a: np.linalg.cholesky(a)[2, 1],
        lambda a: np.linalg.cholesky(a, upper=True)[1, 2],
    ],
)
def test_the_gradient_lies_in_the_triangle_that_is_read(f):
    a = np.array([[1.0, 0.1, -0.2], [0.5, 2.0, 0.3], [0.7, 0.0, 3.0]])
    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
    for g, derivative in ((f, grad(f)), (grad(f), hessian(f))):
        differences = np.array([(g(a + step) - g(a - step)) / 2e-6 for step in steps])
        assert_allclose(derivative(a).reshape(differences.shape), differences, atol=1e-8)


def through_eigh(function):
    def f(a):
        w, v = np.linalg.eigh(a)
        return ((v * function(w)) @ v.T)[1, 0]

    return f


@pytest.mark.parametrize(
    "derivative",
    [
        grad(through_eigh(np.exp)),
        grad(through_eigh(np.log)),
        hessian(lambda a: np.log(np.linalg.eigvalsh(2 * a)).sum()),
        grad(lambda a: np.linalg.svd(a).U[0, 1]),
    ],
)
def test_a_term_that_equal_eigenvalues_leave_unknown_is_refused(derivative):
    with pytest.raises(ValueError, match="equal eigenvalues"):
        derivative(np.eye(2))


TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q


@pytest.mark.parametrize("turn", [np.eye(3), TURN])
def test_vectors_count_as_used_where_the_function_of_their_values_is_zero(turn):
    def logarithm(a):
        w, v = np.linalg.eigh(a)
        return ((v * np.log(w)) @ v.T).sum()

    with pytest.raises(ValueError, match="equal eigenvalues"):
        grad(logarithm)(turn * [1, 1, 2] @ turn.T)


def test_the_first_principal_axis_of_data_with_more_columns_than_rows():
    def axis(x):
        return np.linalg.eigh(x.T @ x).eigenvectors[0, -1] ** 2

    assert ag.gradcheck(axis, np.random.default_rng(0).normal(size=(3, 8)))


@pytest.mark.parametrize("length", [ag.norm, ag.std, lambda x: ag.hypot(x[0], x[1])])
def test_a_length_has_no_second_derivative_at_the_origin(length):
    assert np.isnan(np.diag(hessian(lambda x: length(x) ** 2)(np.zeros(2)))).all()
    assert_array_equal(ag.jvp(length, np.zeros(2), np.ones(2)), [0, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logsumexp_keeps_a_small_rest(dtype):
    x = np.array([[0, -50], [-50, 0], [0, 0]], dtype)
    assert_allclose(ag.logsumexp(Tensor(x), 1), [math.exp(-50)] * 2 + [math.log(2)], rtol=1e-6)


@pytest.mark.parametrize(
    "key",
    [
        (), ..., None, -1, True, (0, ..., 1), (slice(None, None, -2), None), [], [0, 0, -1],
        ([0, 1], slice(None), [1, 1]), (1, [[0], [0]], [2, 3]), np.array(1), (..., [3, 3]),
        np.arange(6).reshape(2, 3) % 2 == 0, (slice(None), [True, False, True], 0), range(2),
    ],
    ids=str,
)  # fmt: skip
def test_every_kind_of_key(key):
    x = np.arange(24.0).reshape(2, 3, 4)  # each entry is its own position
    assert_array_equal(jacobian(lambda x: x[key])(x), x[key][..., None, None, None] == x)

    values = 100 + np.arange(x[key].size, dtype=float).reshape(x[key].shape)
    expected, added = x.copy(), x.copy()
    expected[key] = values
    np.add.at(added, key, values)
    assert_array_equal(Tensor(x).at[key].add(values), added)
    assert_array_equal(Tensor(x).at[key].set(values), expected)
    for_x, for_values = grad(lambda x, v: x.at[key].set(v).sum(), (0, 1))(x, values)
    assert_array_equal(for_x, expected == x)
    assert_array_equal(for_values, np.isin(values, expected))


def erf_by_series(x):
    """To 28 digits, since the last places of `math.erf` depend on the platform."""
    if abs(x) > 6:
        return math.copysign(1, x)
    total = term = x = Decimal(x)
    for n in itertools.count(3, 2):
        term *= 2 * x * x / n
        if total == (total := total + term):
            return float(total * (-x * x).exp() * Decimal("1.128379167095512573896158903"))  # 2/√π


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erf_is_accurate_to_the_last_places(dtype):
    sizes = np.concatenate([np.linspace(0, 7, 4_001), np.logspace(-30, 0, 500), [inf]])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    expected = np.array([erf_by_series(point) for point in x.tolist()], dtype)
    np.testing.assert_array_max_ulp(ag.erf(x), expected, 3)
    assert np.isnan(ag.erf(np.array([nan], dtype)))


@pytest.mark.parametrize("other", [ag.Value(2.0), Tensor([2.0, 3.0]), 0.5])
def test_max_of_two_names_maximum(other):
    with pytest.raises(TypeError, match="maximum"):
        ag.max(Tensor([1.0, 4.0]), other)
