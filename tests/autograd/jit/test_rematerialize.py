"""A recorded call lets go of its intermediate arrays, and nothing that it can see changes."""

import tracemalloc
import warnings

import numpy as np
import pytest

import autograd
from autograd import Op, Tensor
from autograd.jit.record import rematerialize
from nn import functional as F

cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)


@pytest.fixture
def rematerializing(monkeypatch):
    monkeypatch.setattr(rematerialize, "LEAST_BYTES", 16)
    monkeypatch.setattr(rematerialize, "BUDGET", 0)


def deep(x, w):
    layers = [x]
    for _ in range(4):
        layers.append(layers[-1] + F.gelu(F.dropout(layers[-1] @ w, 0.2), "tanh")[:, ::-1])
    return layers[1:], cube(layers[-1].softmax(-1)).sum()


def inner_values_and_gradients(x, w, memory):
    layers, loss = deep(x, w)
    loss.backward()
    return *(h.detach() for h in layers), *(h.grad for h in layers)


def two_sweeps(x, w, memory):
    layers, loss = deep(x, w)
    loss.backward()
    (loss * layers[1].mean()).backward()


def second_derivative(x, w, memory):
    autograd.grad(lambda w: deep(x, w)[1])(w).square().sum().backward()


def an_old_value_is_stored(x, w, memory):
    layers, loss = deep(x, w)
    loss.backward()
    autograd.extend.assign(memory, layers[0])


def an_update_follows(x, w, memory):
    deep(x, w)[1].backward()
    with autograd.no_grad():
        memory *= 0.9
        memory[1:4] += (w.grad * w.grad + 1).sqrt()
        w -= 0.01 * w.grad / memory[1:4]
        return memory.T.exp()


def a_value_is_read(x, w, memory):
    layers, loss = deep(x, w)
    loss.backward()
    return Tensor(layers[0].grad.tolist()) + layers[1].data


def the_graph_is_returned(x, w, memory):
    return deep(x, w)[1]


REPLAYED = [
    inner_values_and_gradients,
    two_sweeps,
    second_derivative,
    an_old_value_is_stored,
    an_update_follows,
]


@pytest.mark.parametrize("step", [*REPLAYED, a_value_is_read, the_graph_is_returned])
def test_all_stays_as_in_the_plain_call(step, rematerializing):
    def history(wrap):
        autograd.seed(0)
        rng, memory, seen = np.random.default_rng(0), Tensor(np.zeros((5, 3))), []
        w = Tensor(rng.normal(size=(3, 3)), requires_grad=True)
        f = wrap(lambda x: step(x, w, memory))
        for _ in range(4):
            w.grad = None
            out = f(rng.normal(size=(5, 3)))
            if step is the_graph_is_returned:
                out.backward()
            results = out if isinstance(out, tuple) else [] if out is None else [out]
            seen += [x.data.flatten() for x in (*results, w.grad, memory)]
        return np.concatenate(seen)

    with warnings.catch_warnings(action="ignore", category=autograd.CompileWarning):
        actual = history(lambda f: autograd.compile(f, "numpy", strict=step in REPLAYED))
    np.testing.assert_allclose(actual, history(lambda f: f), rtol=1e-10, atol=1e-14)


def test_recorded_calls_take_a_fraction_of_the_memory_of_their_graph(monkeypatch):
    x = np.random.default_rng(0).normal(size=(1024, 32))

    def gradient_and_peak(budget):
        monkeypatch.setattr(rematerialize, "BUDGET", budget)
        w = Tensor(np.eye(32), requires_grad=True)

        @autograd.compile(backend="numpy", strict=True)
        def step(h):
            w.grad = None
            for _ in range(6):
                h = F.gelu(h @ w, "tanh")
            h.sum().backward()

        tracemalloc.start()
        try:
            step(x)
            return w.grad.data, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (expected, whole), (actual, peak) = gradient_and_peak(1 << 40), gradient_and_peak(1 << 20)
    np.testing.assert_array_equal(actual, expected)
    assert peak < whole / 3
