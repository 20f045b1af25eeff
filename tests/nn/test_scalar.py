import numpy as np
import pytest

import autograd
from autograd import Value
from nn.scalar import MLP, Layer, Neuron


@pytest.mark.parametrize("form", [list, tuple, np.array, lambda x: list(map(Value, x))])
def test_sigmoid_network_gradients_are_the_textbooks_deltas(form):
    model, x = MLP(2, [3, 1], activation="sigmoid"), np.array([0.5, -1.0])
    hidden, (last,) = (layer.neurons for layer in model.layers)
    W, v = np.array([[w.data for w in n.w] for n in hidden]), np.array([w.data for w in last.w])
    a = 1 / (1 + np.exp(-W @ x))
    ((model(form(x)) - 1) ** 2).backward()
    delta = 2 * (v @ a - 1)
    np.testing.assert_allclose([w.grad for w in last.w], delta * a)
    expected = np.outer(delta * v * a * (1 - a), x)
    np.testing.assert_allclose([[w.grad for w in n.w] for n in hidden], expected)


def test_it_learns_xor():
    model = MLP(2, [4, 1], activation="tanh")
    data = [([0, 0], -1), ([0, 1], 1), ([1, 0], 1), ([1, 1], -1)]
    for _ in range(200):
        loss = sum((model(x) - y) ** 2 for x, y in data)
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= 0.05 * p.grad
    assert loss.data < 0.01


def test_each_weight_is_a_named_node_of_the_graph():
    model = MLP(1, [1, 2, 1])
    names = dict(model.named_parameters())
    assert names["layers.1.neurons.1.w.0"] is model.layers[1].neurons[1].w[0]
    assert len(names) == 9
    assert set(names.values()) <= set(autograd.topological_order(model(2.0)))
    assert [name for name, _ in model.named_children()] == ["layers.0", "layers.1", "layers.2"]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="2 weights but got 3"):
        Layer(2, 2)([1, 2, 3])
    with pytest.raises(ValueError, match="one example at a time"):
        Layer(2, 2)(np.ones((2, 2)))
    with pytest.raises(ValueError, match="tanh"):
        Neuron(2, activation="than")
    with pytest.raises(TypeError, match="activation='tanh'"):
        Neuron(2, "tanh")


@pytest.mark.full
def test_it_equals_micrograd():
    import micrograd.nn

    ours, theirs = MLP(3, [4, 4, 1]), micrograd.nn.MLP(3, [4, 4, 1])
    for p, q in zip(ours.parameters(), theirs.parameters(), strict=True):
        q.data = p.data
    for model in (ours, theirs):
        model([1.0, -2.0, 0.5]).backward()
    assert repr(ours) == repr(theirs)
    assert [p.grad for p in ours.parameters()] == pytest.approx(
        [p.grad for p in theirs.parameters()]
    )
