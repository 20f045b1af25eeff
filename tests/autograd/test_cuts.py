"""Nothing cuts a graph in silence: no transform, no conversion and no option of NumPy's."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
from autograd import GraphWarning, Tensor, Value, grad, no_grad

TRANSFORMS = [
    lambda f, x: grad(f)(x),
    lambda f, x: ag.jacobian(f)(x),
    lambda f, x: ag.hessian(f)(x),
    lambda f, x: ag.vjp(f, x)[0],
    lambda f, x: ag.jvp(f, x, x)[1],
    lambda f, x: ag.hvp(f)(x, x),
]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_plain_results_that_depend_on_a_tracked_tensor_are_reported(transform):
    w = Tensor(2.0, requires_grad=True, label="w")

    def f(x):
        return (w * x**3).sum()

    with pytest.warns(GraphWarning, match=r"'w'.*pass a Tensor.*no_grad") as caught:
        result = transform(f, np.ones(3))
    assert [x.filename for x in caught] == [__file__]
    with no_grad():
        assert_array_equal(transform(f, np.ones(3)), result)
    assert transform(f, Tensor(np.ones(3))).requires_grad


def test_a_tensor_as_the_argument_keeps_the_gradient():
    w = Tensor(2.0, requires_grad=True)
    dx = grad(lambda x: (w * x).sum())(Tensor(np.ones(3)))
    (w + (dx**2).sum()).backward()
    assert w.grad == 13


def test_constants_and_own_leaves_are_no_cut():
    c = Tensor([1.0, 2.0])
    assert grad(lambda x: (c * x * Value(3.0)).sum())(1.0) == 9


def test_an_argument_that_is_reached_by_another_name_is_reported():
    w = Tensor([1.0, 2.0], requires_grad=True, label="w")
    with pytest.warns(GraphWarning, match=r"'w'.*functional_call"):
        grad(lambda ps: (w * w).sum())([w])
    assert grad(lambda v: (v * w).sum())(w).tolist() == [1, 2]


@pytest.mark.parametrize("make", [lambda: Value(1.0), lambda: Tensor(1.0)])
def test_assigning_to_data_inside_a_transform_is_reported(make):
    def f(w):
        (holder := make()).data = w
        return holder * 2

    with pytest.warns(GraphWarning, match=r"\.data cuts"):
        grad(f)(3.0)


def test_a_matrix_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"1,000,000 × 1,000,000.*hvp"):
        ag.hessian(lambda x: (x**3).sum())(np.ones(1_000_000))


@pytest.mark.parametrize(
    "cut",
    [
        lambda a, x: np.max(a, initial=x),
        lambda a, x: a.sum(initial=x),
        lambda a, x: np.add.reduce(a, initial=x),
        lambda a, x: a.fill(x),
        lambda a, x: np.fromiter([x], float),
        lambda a, x: exec("a[0] = x", {"a": a, "x": x}),
    ],
)
def test_a_node_that_numpy_takes_as_a_number_is_reported(cut):
    with pytest.warns(GraphWarning, match="cuts its graph"):
        cut(np.zeros(2), Tensor([1.0, 5.0], requires_grad=True)[1])


def test_an_open_conversion_is_silent():
    losses = [Tensor(2.0, requires_grad=True)]
    numbers = [float(losses[0]), math.sqrt(losses[-1]) ** 2, *map(float, losses)]
    numbers += [eval("float(x)", {"x": losses[0]}), float("%f" % losses[0])]  # noqa: UP031
    for number in map(float, losses):
        numbers.append(number)
    assert numbers == pytest.approx([2] * 6)


def test_assignment_into_an_array_names_the_cure_also_where_numpy_hides_the_error():
    out, x = np.zeros(2), Tensor([1.0, 2.0], requires_grad=True)
    with pytest.warns(GraphWarning, match="zeros_like"), pytest.raises(ValueError):
        out[0] += x[0] ** 2


def test_a_tracked_initial_value_gets_its_gradient():
    x = Tensor([1.0, 5.0], requires_grad=True)
    (np.max(Tensor([2.0, 3.0]), initial=x[1]) + ag.sum(np.ones(2), initial=x[0])).backward()
    assert x.grad.tolist() == [1, 1]
