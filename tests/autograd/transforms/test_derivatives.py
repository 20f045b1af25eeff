import math
from collections import namedtuple
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import autograd as ag
from autograd import Tensor, Value, grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp

POINT = np.array([1.3, 0.7, 0.8, 1.9, 1.2])


def rosenbrock(x, steepness=100.0):
    return sum(steepness * (x[1:] - x[:-1] ** 2.0) ** 2.0 + (1 - x[:-1]) ** 2.0)


def test_rosenbrock_derivatives_equal_scipys_formulas():
    assert_allclose(grad(rosenbrock)(POINT), optimize.rosen_der(POINT))
    assert_allclose(hessian(rosenbrock)(POINT), optimize.rosen_hess(POINT))
    assert_allclose(hvp(rosenbrock)(POINT, POINT**2), optimize.rosen_hess_prod(POINT, POINT**2))


@pytest.mark.parametrize(
    "how",
    [
        {"fun": value_and_grad(rosenbrock), "jac": True, "method": "L-BFGS-B"},
        {"jac": grad(rosenbrock), "hess": hessian(rosenbrock), "method": "trust-exact"},
        {"jac": grad(rosenbrock), "hessp": hvp(rosenbrock), "method": "trust-ncg"},
    ],
)
def test_scipy_minimises_with_them(how):
    result = optimize.minimize(**{"fun": rosenbrock, **how}, x0=POINT, args=(50.0,))
    assert_allclose(result.x, 1, atol=1e-3)


@pytest.mark.parametrize("x", [0.7, np.array(0.7)])
def test_any_order(x):
    f = np.sin
    for order in range(1, 7):
        f = grad(f)
        assert f(x) == pytest.approx(math.sin(0.7 + order * math.pi / 2))


@pytest.mark.parametrize("number", [float, np.array])
def test_levels_are_not_mixed_up(number):
    one, two, three = map(number, (1.0, 2.0, 3.0))
    assert grad(lambda x: x * grad(lambda y: x * y)(two))(three) == 6
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(one) == 1
    assert grad(lambda x: grad(lambda y: x * y * y)(x))(three) == 12
    assert grad(lambda x: jvp(lambda y: x * y * y, (x,), (x,))[1])(two) == 24
    assert jvp(lambda x: vjp(lambda y: x * y, two)[1](x)[0], (three,), (one,))[1] == 6
    assert grad(lambda x: value_and_grad(lambda y: x * y)(two)[0])(three) == 2
    assert grad(lambda v: hvp(lambda y: y**3)(two, v))(one) == 12


def test_results_have_the_form_of_the_arguments():
    Pair = namedtuple("Pair", "a b")
    tree = {"w": np.ones(2, np.float32), "rest": [Pair(2, np.arange(2)), None], "unused": 1.0}
    result = grad(lambda p: (p["w"] * p["rest"][0].a * p["rest"][0].b).sum())(tree)
    assert_array_equal(result["w"], np.float32([0, 2]), strict=True)
    assert_array_equal(result["rest"][0].b, np.array([2.0, 2.0]), strict=True)
    assert (type(result["rest"][0].a), result["rest"][1], result["unused"]) == (float, None, 0)
    assert grad(lambda a, b, *, c: a * b * c, (-1, 0))(2.0, 3.0, c=10) == (20, 30)
    assert grad(lambda x: 5)(1.0) == 0


def test_no_grad_attribute_is_touched():
    w, x = Tensor([2.0], requires_grad=True), Value(3.0)
    slope = grad(lambda x: (w * x * x).sum())(x)
    assert (w.grad, x.grad) == (None, 0)
    slope.backward()
    assert (w.grad.item(), x.grad) == (6, 4)


def test_results_are_tracked_only_where_that_can_matter():
    cube = value_and_grad(lambda x: (x**3).sum())
    assert [y.requires_grad for y in cube(Tensor([2.0]))] == [False, False]
    assert [y.requires_grad for y in cube(Tensor([2.0], True))] == [True, True]
    with ag.no_grad():
        value, slope = cube(Tensor([2.0], True))
    assert (value.requires_grad, slope.requires_grad, slope.item()) == (False, False, 12)


def test_jacobians_of_trees_agree_with_the_products():
    def f(p):
        return {"v": p["m"] @ p["x"] * p["s"], "n": p["s"] ** 2, "empty": p["x"][:0]}

    m, x = np.arange(6.0).reshape(2, 3), np.array([1.0, -1.0, 2.0])
    p = {"m": m, "x": x, "s": 3.0}
    J = jacobian(f)(p)
    assert_array_equal(J["v"]["x"], 3 * m)
    assert_array_equal(J["v"]["m"], 3 * np.eye(2)[:, :, None] * x)
    assert_array_equal(J["v"]["s"], m @ x)
    assert (J["n"]["s"], J["n"]["x"].tolist(), J["empty"]["m"].shape) == (6, [0, 0, 0], (0, 2, 3))

    _, tangent = jvp(f, p, {"s": 1.0, "x": x, "m": 0 * m})
    assert_array_equal(tangent["v"], J["v"]["x"] @ x + J["v"]["s"])
    (back,) = vjp(f, p)[1]({"empty": [], "n": 1.0, "v": [1.0, 2.0]})
    assert back["s"] == 6 + J["v"]["s"] @ [1, 2]
    assert hessian(lambda a, b: a * a * b, (0, 1))(2.0, 3.0) == ((6, 4), (4, 0))


def test_a_tall_jacobian_costs_a_sweep_for_each_column_and_keeps_nan_in_its_place():
    t = np.linspace(-1, 1, 200_000)  # the rows of reverse mode would take hours
    J = jacobian(lambda p: p[0] * np.exp(p[1] * t))(np.array([2.0, 0.5]))
    assert_allclose(J, np.stack([np.exp(t / 2), 2 * t * np.exp(t / 2)], 1))
    t = np.linspace(-1, 1, 10)
    J = jacobian(lambda a: np.sqrt(ag.relu(a * t)))(np.array(1.0))
    assert_allclose(J, np.sqrt(np.maximum(t, 0)) / 2)


def test_aux_is_handed_on_and_not_differentiated():
    def f(x):
        return (x**2).sum(), {"doubled": 2 * x, "note": "text"}

    slope, aux = grad(f, has_aux=True)(POINT)
    assert_array_equal(slope, 2 * POINT)
    assert_array_equal(aux["doubled"], 2 * POINT, strict=True)
    (value, aux), slope = value_and_grad(f, has_aux=True)(POINT)
    assert (value, aux["note"]) == ((POINT**2).sum(), "text")
    assert_array_equal(grad(lambda x: grad(f, has_aux=True)(x)[1]["doubled"].sum())(POINT), 2)


def test_a_dataclass_has_a_gradient_of_its_own_kind():
    @dataclass(frozen=True)
    class Curve:
        weights: np.ndarray
        height: float
        degree: int = 3
        name: str = "cubic"
        scale: float = field(default=2.0, metadata={"static": True})

        def __post_init__(self):
            assert self.height > 0

    def f(c):
        return c.scale * sum(c.weights[i] ** c.degree for i in range(c.degree)) - c.height

    slope = grad(f)(Curve(POINT[:3], 1))
    assert_allclose(slope.weights, 6 * POINT[:3] ** 2)
    assert (type(slope), slope.height, slope.degree, slope.scale) == (Curve, -1, 3, 2)


def test_the_function_may_update_its_argument():
    def f(x):
        x -= x.mean()
        return (x * x).sum()

    assert_allclose(grad(f)(POINT), 2 * (POINT - POINT.mean()))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grad(math.exp)(1.0), "np.exp"),
        (lambda: grad(np.exp)(POINT), r"shape \(5,\).*jacobian"),
        (lambda: grad(lambda x: (x, x))(1.0), "tuple"),
        (lambda: grad(np.exp, has_aux=True)(1.0), r"\(value, aux\)"),
        (lambda: grad(lambda x: None)(1.0), "None"),
        (lambda: grad(np.exp, 1)(1.0), "argnums=1"),
        (lambda: grad(np.add, (0, -2))(1.0, 1.0), "different"),
        (lambda: jacobian(np.exp, POINT), "second call"),
        (lambda: jvp(np.exp, (POINT,), (POINT[:2],)), r"\(2,\).*\(5,\)"),
        (lambda: vjp(np.exp, POINT)[1](1.0), "cotangent"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()
