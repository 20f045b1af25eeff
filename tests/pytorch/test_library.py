"""The ops and `nn` give the same numbers for `glassgrad.torch`'s tensors as for `autograd`'s.

They would not if they called a method that has another meaning there, such as `max` or `repeat`.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from glassgrad import torch
from tests.autograd import op_cases
from tests.autograd.op_cases.complex_numbers import CASES as COMPLEX
from tests.nn.layers import test_every_layer as layers

pytestmark = pytest.mark.full


def derivatives(function, arrays, make):
    """The result and its gradients. Their rules run on nodes, as they do for higher orders."""
    inputs = [make(x).requires_grad_(x.dtype.kind == "f") for x in arrays]
    loss = layers.loss_of(result := function(*inputs))
    if loss.requires_grad:
        loss.backward(create_graph=True)
    found = [*layers.leaves(result), *(x.grad for x in inputs if x.grad is not None)]
    return [autograd.Tensor.numpy(x) for x in found]


def assert_same(function, arrays):
    found = (derivatives(function, arrays, make) for make in (torch.tensor, autograd.Tensor))
    for ours, plain in zip(*found, strict=True):
        assert_allclose(ours, plain, 1e-10, 1e-10, strict=True)


@pytest.mark.parametrize("case", [x for x in op_cases.CASES if x not in COMPLEX], ids=repr)
def test_ops(case):
    assert_same(case.function, [np.asarray(x) for x in case.arrays(np.random.default_rng(0))])


@pytest.mark.parametrize("case", COMPLEX, ids=repr)
def test_complex_results_are_refused(case):
    with pytest.raises(TypeError, match="no complex tensors"):
        case.function(*map(torch.tensor, case.arrays(np.random.default_rng(0))))


@pytest.mark.parametrize("case", layers.CASES, ids=str)
def test_layers(case):
    assert_same(case.build().double(), [case.input()])


def test_models_and_fit():
    tokens = np.array([[1, 5, 2], [0, 3, 3]])
    gpt = nn.GPT(9, 8, 1, 2, 8).double().eval()
    assert_same(gpt, [tokens])
    ours, plain = (gpt.generate(x, 3, top_k=1) for x in (torch.tensor(tokens), tokens))
    assert np.array_equal(ours, plain)
    X, y = nn.datasets.moons()
    losses = []
    for make in (torch.tensor, np.asarray):
        with autograd.seed(0):
            history = nn.fit(nn.MLP([2, 2]), make(X), make(y), loss=nn.CrossEntropyLoss(), epochs=2)
        losses.append(history["loss"])
    assert_allclose(*losses)
