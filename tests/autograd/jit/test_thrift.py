"""A recorded call lets go of its intermediate arrays, and nothing that it can see changes."""

import tracemalloc
import warnings

import numpy as np
import pytest

import autograd
import nn
from autograd import Op, Tensor
from autograd.jit.record import thrift
from nn import functional as F

cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)


@pytest.fixture
def thrifty(monkeypatch):
    monkeypatch.setattr(thrift, "LEAST_BYTES", 16)
    monkeypatch.setattr(thrift, "BUDGET", 0)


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


def a_value_is_read(x, w, memory):
    layers, loss = deep(x, w)
    loss.backward()
    return Tensor(layers[0].grad.tolist()) + layers[1].data


def the_graph_is_returned(x, w, memory):
    return deep(x, w)[1]


REPLAYED = [inner_values_and_gradients, two_sweeps, second_derivative, an_old_value_is_stored]


@pytest.mark.parametrize("step", [*REPLAYED, a_value_is_read, the_graph_is_returned])
def test_all_stays_as_in_the_plain_call(step, thrifty):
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


@pytest.mark.full
def test_a_compiled_transformer_takes_far_less_memory_than_its_graph(monkeypatch):
    monkeypatch.setattr(thrift, "LEAST_BYTES", 1 << 14)
    monkeypatch.setattr(thrift, "BUDGET", 1 << 20)
    monkeypatch.setattr(autograd.jit.audit, "FIRST", 2)
    tokens = np.random.default_rng(0).integers(0, 20, (16, 65))

    def losses_and_peak(wrap):
        autograd.seed(0)
        model = nn.GPT(20, 64, n_layer=4, n_head=2, n_embd=32)
        optimizer = nn.optim.AdamW(model.parameters())

        @wrap
        def step(x, y):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x).reshape(-1, 20), y.reshape(-1))
            loss.backward()
            optimizer.step()
            return loss

        tracemalloc.start()
        try:
            losses = [step(tokens[:, :-1], tokens[:, 1:]).item() for _ in range(6)]
            return losses, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    eager, eager_peak = losses_and_peak(lambda f: f)
    compiled, peak = losses_and_peak(autograd.compile(backend="native", strict=True))
    np.testing.assert_allclose(compiled, eager, rtol=1e-5)
    assert peak < 0.6 * eager_peak
