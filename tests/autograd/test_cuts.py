"""Nothing cuts a graph unasked: no transform, no conversion and no option of NumPy's."""

import math
import operator

import numpy as np
import pytest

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
def test_results_that_depend_on_a_tracked_tensor_from_outside_are_tracked(transform):
    w = Tensor(2.0, requires_grad=True)

    def f(x):
        return (w * x**3).sum()

    transform(f, np.ones(3)).sum().backward()
    with no_grad():
        plain = transform(f, np.ones(3))
    assert not isinstance(plain, Tensor)
    assert w.grad == plain.sum() / 2  # each is linear in w


@pytest.mark.parametrize("w", [Value(2.0), Tensor(2.0, requires_grad=True)], ids=type)
def test_the_slope_at_a_float_keeps_the_graph(w):
    slope = grad(lambda x: w * x * x)(3.0)
    (w + slope).backward()
    assert (type(slope), w.grad) == (type(w), 7)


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
def test_assigning_to_data_inside_a_transform_is_refused(make):
    def f(w):
        (holder := make()).data = w
        return holder * 2

    with pytest.raises(TypeError, match=r"\.data would cut"):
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
        lambda a, x: operator.setitem(a, 0, x),
        lambda a, x: math.exp(x),
        lambda a, x: float(x),
    ],
)
@pytest.mark.parametrize("node", [lambda: Value(5.0), lambda: Tensor([1.0, 5.0], True)[1]])
def test_a_node_that_is_taken_as_a_number_is_refused(cut, node):
    with pytest.raises((TypeError, ValueError)) as caught:
        cut(np.zeros(2), node())
    assert ".item()" in str(caught.value.__cause__ or caught.value)  # NumPy may wrap the error


@pytest.mark.parametrize("retain_graph", [True, False])
@pytest.mark.parametrize("w", [Value(2.0), Tensor(2.0, requires_grad=True)], ids=type)
def test_float_takes_a_result_whose_gradient_is_not_needed(w, retain_graph):
    loss = w * w
    loss.backward(retain_graph=retain_graph)
    with no_grad():
        untracked = w * 3
        assert float(w) == 2
    assert (float(loss), math.sqrt(loss), float(untracked)) == (4, 2, 6)
    with pytest.raises(TypeError, match=r"np\.exp"):
        math.exp(w)  # a leaf goes on into the next graph


def test_a_tracked_initial_value_gets_its_gradient():
    x = Tensor([1.0, 5.0], requires_grad=True)
    (np.max(Tensor([2.0, 3.0]), initial=x[1]) + ag.sum(np.ones(2), initial=x[0])).backward()
    assert x.grad.tolist() == [1, 1]
