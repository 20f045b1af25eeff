import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from nn import functional as F
from nn import utils

X = np.random.default_rng(0).normal(size=(4, 3))


def test_spectral_norm_divides_by_the_largest_singular_value():
    layer = nn.Linear(3, 5).double()
    w = layer.weight.numpy()
    utils.spectral_norm(layer, n_power_iterations=100)(X)
    assert_allclose(layer.weight.numpy(), w / np.linalg.norm(w, 2), 1e-6)
    assert list(layer.state_dict()) == ["bias", "weight_orig", "weight_u", "weight_v"]


@pytest.mark.parametrize("kind", ["weight_norm", "spectral_norm"])
def test_a_normalised_layer_is_checked_copied_and_restored(kind):
    layer = getattr(utils, kind)(nn.Linear(3, 2).double())
    layer(X)
    expected = layer.eval()(X).numpy()
    assert autograd.gradcheck(layer, X).verdict == "pass"
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_allclose(twin(X).numpy(), expected)
    with pytest.raises(ValueError, match="already"):
        getattr(utils, kind)(layer)
    getattr(utils, f"remove_{kind}")(layer)
    assert sorted(layer.state_dict()) == ["bias", "weight"]
    assert_allclose(layer(X).numpy(), expected)


def test_parameters_go_to_a_vector_and_back():
    layer = nn.Linear(2, 1)
    utils.vector_to_parameters(autograd.arange(3.0), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1]], [2])
    utils.parameters_to_vector(layer.parameters()).square().sum().backward()
    assert layer.bias.grad.item() == 4
    with pytest.raises(ValueError, match="3 entries"):
        utils.vector_to_parameters(autograd.zeros(4), layer.parameters())


def test_gumbel_softmax_draws_classes_by_their_probabilities():
    logits = autograd.Tensor(np.log([[0.2], [0.7], [0.1]]) + np.zeros(4000), True)
    hard = F.gumbel_softmax(logits, hard=True, dim=0)
    assert set(np.unique(hard.numpy())) == {0, 1}
    assert_allclose(hard.mean(1).numpy(), [0.2, 0.7, 0.1], atol=0.03)
    hard[1].sum().backward()
    assert (logits.grad[1] >= 0).all() and (logits.grad[0] <= 0).all() and logits.grad.any()
