import math

import numpy as np
import pytest

import autograd
import nn
from nn import init

FAN_IN, FAN_OUT = 50 * 9, 100 * 9


@pytest.mark.parametrize(
    ("fill", "options", "variance"),
    [
        (init.xavier_uniform_, {}, 2 / (FAN_IN + FAN_OUT)),
        (init.xavier_normal_, {"gain": 3}, 18 / (FAN_IN + FAN_OUT)),
        (init.kaiming_uniform_, {}, 2 / FAN_IN),
        (init.kaiming_uniform_, {"a": math.sqrt(5)}, 1 / (3 * FAN_IN)),
        (init.kaiming_normal_, {"mode": "fan_out", "nonlinearity": "relu"}, 2 / FAN_OUT),
        (init.kaiming_normal_, {"nonlinearity": "tanh"}, 25 / 9 / FAN_IN),
        (init.uniform_, {"a": -1, "b": 1}, 1 / 3),
        (init.normal_, {"std": 2}, 4),
    ],
)
def test_variance_and_distribution(fill, options, variance):
    weight = nn.Conv2d(50, 100, 3).weight
    assert fill(weight, **options) is weight
    values = weight.numpy()
    assert values.dtype == np.float32
    assert np.mean(values**2) == pytest.approx(variance, rel=0.03)
    assert (abs(values).max() < math.sqrt(3.001 * variance)) == ("uniform" in fill.__name__)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (4, 2, 3)])
def test_orthogonal(shape):
    matrix = init.orthogonal_(nn.Parameter(np.zeros(shape)), gain=2).numpy().reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2)


def test_a_seed_repeats_the_weights():
    def weights(n):
        with autograd.seed(n):
            return nn.Linear(3, 2).weight.tolist()

    assert weights(1) == weights(1) != weights(2)


def test_refusals():
    layer = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="bias"):
        init.xavier_uniform_(layer.bias)
    with pytest.raises(ValueError, match="fan_in"):
        init.kaiming_normal_(layer.weight, mode="in")


def test_filling_a_view_fills_that_part_of_the_parameter():
    weight = nn.Parameter(np.zeros((2, 2)))
    init.ones_(weight[0])
    with autograd.no_grad():
        init.constant_(weight.T[1], 2)
    assert weight.tolist() == [[1, 2], [0, 2]] and weight.op is None
