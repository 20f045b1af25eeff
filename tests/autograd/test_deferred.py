"""A large graph frees inner gradients and values, and nobody can tell from `.grad` or `.data`."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
from autograd import Op, Tensor, Value, topological_order
from autograd.memory import deferred
from autograd.modes import switch
from tests.autograd.op_cases import CASES


@pytest.fixture
def deferring(monkeypatch):
    for name in ("LEAST_BYTES", "GRADIENTS_FROM", "VALUES_FROM"):
        monkeypatch.setattr(deferred, name, 0)


def is_deferred(node):
    return isinstance(node._grad, deferred.DeferredArray)


def graph():
    w = Tensor(np.random.default_rng(0).normal(size=(20, 20)), requires_grad=True)
    h = (w @ w.T * Value(0.1)).tanh()
    h = ((h + 1).exp() * w).cos().sin()
    h[1] = h[0] * w[2]
    z = autograd.checkpoint(lambda h: h.sin() * h)(h) * (1 + 2j)
    return w, (abs(z)[::2] + autograd.where(h[:10].relu(), h[10:], 0.0)).sum(1)


def test_every_gradient_is_what_it_would_have_been(request):
    def swept():
        (w, out), weights = graph(), Tensor(np.arange(10.0))
        out.backward(weights)
        w.data[...], weights.data[...] = 0, 0  # later changes must not show
        return topological_order(out)

    expected = swept()
    request.getfixturevalue("deferring")
    nodes = swept()
    assert sum(map(is_deferred, nodes)) > 10 and not any(map(is_deferred, expected))
    assert sum(isinstance(node._data, deferred.DeferredArray) for node in nodes) >= 3
    for ours, theirs in zip(nodes, expected, strict=True):
        assert_array_equal(ours.data, theirs.data, strict=True)
        assert_array_equal(ours.grad, theirs.grad, strict=True)


@pytest.mark.usefixtures("deferring")
@pytest.mark.parametrize("case", CASES, ids=repr)
@pytest.mark.sampled(3)
def test_a_second_backward_adds_the_same_again(case):
    xs = [Tensor(x, requires_grad=True) for x in case.arrays(np.random.default_rng(0))]
    loss = (case.function(*((x * 1.0).copy() * 1.0 for x in xs)) ** 3).sum()
    loss.backward()
    first = [x.grad.numpy() for x in xs]
    loss.backward()
    for x, once in zip(xs, first, strict=True):
        assert_allclose(x.grad.numpy(), 2 * once, 1e-12, 1e-12)


@pytest.mark.usefixtures("deferring")
def test_a_product_that_might_round_differently_is_kept():
    rng = np.random.default_rng(0)
    x, w = Tensor(rng.normal(size=(6, 3)), requires_grad=True), rng.normal(size=(3, 4))
    with switch("multiply", lambda a, b: np.nextafter(a @ b, np.inf)):  # as a kernel may
        ((h := x * 1.0) @ w).max(0).sum().backward()
    assert_allclose(h.grad.numpy(), x.grad.numpy(), atol=1e-12)


@pytest.mark.usefixtures("deferring")
def test_a_value_that_the_caller_holds_stays():
    h = (Tensor([1.0, 2.0], requires_grad=True) * 3).sin().cos()
    (h * 2).exp().sum().backward()
    assert type(h._data) is np.ndarray


@pytest.mark.usefixtures("deferring")
def test_a_gradient_outlives_the_result_and_the_graph_makes_no_cycle():
    w = Tensor([1.0, 2.0], requires_grad=True)
    h = w * 3
    loss = (h * h).sum()
    loss.backward()
    gc.disable()
    try:
        alive, loss = weakref.ref(loss), None
        assert alive() is None
    finally:
        gc.enable()
    assert is_deferred(h)
    assert h.grad.tolist() == [6.0, 12.0]
    assert w.grad.tolist() == [18.0, 36.0]


@pytest.mark.usefixtures("deferring")
def test_a_drawing_shows_the_gradients():
    w = Tensor([1.0, 2.0], requires_grad=True)
    loss = ((w * 3).sin() * 7.25).sum()
    loss.backward()
    before = str(autograd.draw(loss))
    assert all(node.grad is not None for node in topological_order(loss))
    assert "7.25" in before and before == str(autograd.draw(loss))


@pytest.mark.usefixtures("deferring")
@pytest.mark.parametrize("way", ["hook", "rule", "checkpoint"])
def test_a_users_code_runs_once(way):
    calls = []
    noted = Op("noted", np.copy, lambda g, out, x: calls.append(1) or g)
    h = Tensor([1.0, 2.0], requires_grad=True) * 3
    if way == "hook":
        (y := h + 0).register_hook(lambda g: calls.append(1))
    else:
        y = noted(h) if way == "rule" else autograd.checkpoint(lambda h: noted(h) + 0)(h)
    (y * y).sum().backward()
    assert h.grad.tolist() == [6.0, 12.0] and calls == [1]


@pytest.mark.usefixtures("deferring")
def test_retain_grad_spares_the_second_sweep():
    h = Tensor([1.0, 2.0], requires_grad=True) * 3
    h.retain_grad()
    (h * h).sum().backward()
    assert not is_deferred(h)


def test_a_very_large_graph_frees_about_half_of_its_values(monkeypatch):
    monkeypatch.setattr(deferred, "VALUES_FROM", 0)
    h = w = Tensor(np.zeros(1 << 15), requires_grad=True)
    tracemalloc.start()
    try:
        for _ in range(40):
            h = h.sin()
        h.sum().backward()
        assert tracemalloc.get_traced_memory()[0] < 25 * w.numpy().nbytes
    finally:
        tracemalloc.stop()


def test_memory_holds_the_values_and_a_kept_node_does_not_hold_its_whole_graph():
    w, kept = Tensor(np.zeros(1 << 15), requires_grad=True), []
    size = 40 * w.numpy().nbytes
    tracemalloc.start()
    try:
        for step in range(12):
            kept.append(h := w + 0)
            for _ in range(40):
                h = h.sin()
            h.sum().backward()
            assert tracemalloc.get_traced_memory()[0] < size * (
                1.5 + min(step, deferred.MOST_PENDING)
            )
    finally:
        tracemalloc.stop()
    assert_allclose([h.grad.numpy() for h in kept], 1)
