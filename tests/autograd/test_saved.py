"""A transform of plain arrays frees what no rule reads, and its results stay the same."""

import tracemalloc

import numpy as np
import pytest

import autograd
from autograd import Tensor, grad, jvp, topological_order
from autograd.memory import saved
from benchmarks.fluid import mismatch
from tests.autograd.op_cases import CASES


@pytest.fixture
def freeing_at_once(monkeypatch):
    """Every array counts as large, and is looked at after every op."""
    monkeypatch.setattr(saved, "FREE_AFTER", 0)
    monkeypatch.setattr(saved, "LEAST_SIZE", 0)
    never_raised = property(lambda self: 0, lambda self, limit: None)
    monkeypatch.setattr(saved.Releaser, "_limit", never_raised, raising=False)


def assert_same_with_and_without(f, *arrays):
    """Two derivatives at plain arrays, against those at Tensors, whose graph keeps everything."""
    gradient = grad(f, tuple(range(len(arrays))))
    lean = [*gradient(*arrays), *jvp(gradient, arrays, arrays)[1]]
    tensors = tuple(map(Tensor, arrays))
    whole = [*gradient(*tensors), *jvp(gradient, tensors, arrays)[1]]
    for ours, theirs in zip(lean, whole, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), 1e-12, 1e-12, equal_nan=False)


@pytest.mark.usefixtures("freeing_at_once")
@pytest.mark.parametrize("case", CASES, ids=repr)
@pytest.mark.sampled(3)
def test_no_rule_reads_what_is_freed(case):
    def f(*xs):
        out = case.function(*(x * 1.0 for x in xs)) + 0.5  # only the graph holds inputs and result
        return (out**3).sum()

    assert_same_with_and_without(f, *case.arrays(np.random.default_rng(0)))


def with_writes(x):
    y = x * 2
    row = y[0]
    for _ in range(3):
        y += x
        y[1] = np.sin(row) * y[1]
    return (row * y).sum()


def with_a_hook(x):
    y = x + 1
    y.register_hook(lambda g: 2 * g)
    y = y * x
    return (np.exp(y - 1) + 1).sum()


def with_a_checkpoint(x):
    inner = autograd.checkpoint(lambda y: np.sin(y + np.ones((2, 2)) + 1) + 1)
    return (inner(x + 1) ** 2).sum()


def with_a_fixed_point(x):
    return autograd.fixed_point(
        lambda y, a: np.cos(y + np.ones((2, 2)) + a) / 2, x * 0, x + 1
    ).sum()


@pytest.mark.usefixtures("freeing_at_once")
@pytest.mark.parametrize("f", [with_writes, with_a_hook, with_a_checkpoint, with_a_fixed_point])
def test_what_reads_the_graph_still_works(f):
    assert_same_with_and_without(f, np.array([[0.1, 0.2], [0.3, 0.4]]))


@pytest.mark.usefixtures("freeing_at_once")
def test_what_the_caller_holds_or_gets_stays_whole():
    held, w = [], Tensor([1.0, 2.0], requires_grad=True)
    grad(lambda x: (held.append(x + 1), (held[0] + 1 + 1).sum())[1])(np.zeros(2))
    assert held[0].tolist() == [1, 1]
    value, _ = autograd.value_and_grad(lambda x: (x * w + 1 + 1 + 1).sum())(np.ones(2))
    assert all(np.isfinite(node.numpy()).all() for node in topological_order(value))


def test_the_gradient_of_a_fluid_takes_a_fraction_of_its_whole_graph():
    def peak(velocity):
        tracemalloc.start()
        try:
            grad(lambda velocity: mismatch(np, velocity, steps=5))(velocity)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    velocity = np.random.default_rng(0).normal(0, 0.3, (2, 100, 100))
    assert peak(velocity) < 0.4 * peak(Tensor(velocity))
