"""Calls that could lose a write, a gradient or a number."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from nn import functional as F

X = np.array([[0.3, -1.2, 2.0], [-0.4, 0.9, 0.1]])
Y, SIGNS = X[::-1].copy(), np.array([1.0, -1.0])


@pytest.mark.parametrize("name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "SiLU", "Mish"])
def test_inplace_writes_into_the_input_with_the_right_gradient(name):
    x, twin = Tensor(X, True), Tensor(X, True)
    h, expected = x * 2, getattr(nn, name)()(twin * 2)
    assert getattr(nn, name)(inplace=True)(h) is h
    (h * Y).sum().backward()
    (expected * Y).sum().backward()
    assert_allclose(h.numpy(), expected.numpy())
    assert_allclose(x.grad, twin.grad)
    with pytest.raises(RuntimeError, match="leaf"):
        getattr(nn, name)(inplace=True)(x)


SETTINGS = {
    "negative_slope": (lambda s: nn.LeakyReLU(s)(X), 0.2),
    "alpha": (lambda s: nn.ELU(s)(X), 1.0),
    "softplus": (lambda s: nn.Softplus(s)(X), 1.0),
    "prelu": (lambda s: nn.PReLU(init=s)(X), 0.2),
    "dropout": (lambda s: nn.Dropout(s)(X), 0.2),
    "attention_dropout": (lambda s: F.scaled_dot_product_attention(X, X, X, None, s), 0.0),
    "scale": (lambda s: F.scaled_dot_product_attention(X, X, X, scale=s), 0.5),
    "layer_norm": (lambda s: nn.LayerNorm(3, s).double()(X) * Y, 0.1),
    "batch_norm": (lambda s: nn.BatchNorm1d(3, s).double()(X) * Y, 0.1),
    "momentum": (lambda s: F.batch_norm(X, Tensor(X[0]), None, training=True, momentum=s), 0.1),
    "pad": (lambda s: F.pad(X, (1, 1), value=s), 0.0),
    "scale_factor": (lambda s: F.interpolate(X[None], scale_factor=s, mode="linear"), 1.5),
    "delta": (lambda s: nn.HuberLoss(delta=s)(X, Y), 1.0),
    "beta": (lambda s: nn.SmoothL1Loss(beta=s)(X, Y), 1.0),
    "smoothing": (lambda s: nn.CrossEntropyLoss(label_smoothing=s)(X, [0, 1]), 0.1),
    "class_weight": (lambda s: nn.CrossEntropyLoss(s + abs(Y[0]))(X, [0, 1]), 0.1),
    "pos_weight": (lambda s: nn.BCEWithLogitsLoss(pos_weight=s)(X, Y > 0), 2.0),
    "hinge": (lambda s: nn.HingeLoss(margin=s)(X[:, 0], SIGNS), 1.0),
    "triplet_margin": (lambda s: nn.TripletMarginLoss(s)(X, Y, X / 2), 1.0),
    "triplet_p": (lambda s: nn.TripletMarginLoss(p=s)(X, Y, X / 2), 2.0),
    "normalize": (lambda s: F.normalize(X, eps=s), 2.0),
    "least_variance": (lambda s: nn.GaussianNLLLoss(eps=s)(X, Y, abs(X)), 0.5),
    "tau": (lambda s: F.gumbel_softmax(X, s) * Y, 1.0),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_tracked_setting_gets_its_gradient_or_an_error(name):
    function, value = SETTINGS[name]

    def loss(setting):
        with autograd.seed(0):
            return function(setting).sum()

    setting = Tensor(value, True)
    try:
        result = loss(setting)
    except TypeError as error:
        assert "cannot be a tracked tensor" in str(error)
    else:
        result.backward()
        slope = (loss(value + 1e-6).item() - loss(value - 1e-6).item()) / 2e-6
        assert setting.grad.item() == pytest.approx(slope, abs=1e-6)


def test_a_state_that_a_cast_would_change_is_refused_whole():
    layer = nn.BatchNorm1d(1)
    state = layer.state_dict() | {"bias": [0.1]}
    for name, value in [("weight", [1e60]), ("num_batches_tracked", 0.5)]:
        with pytest.raises(ValueError, match=f"{name}.*cannot hold"):
            layer.load_state_dict(state | {name: np.array(value)})
    assert layer.bias.item() == 0
    result = layer.load_state_dict(state | {"weight": [np.inf], "num_batches_tracked": 3.0})
    assert repr(result) == "<All keys matched successfully>"


@pytest.mark.parametrize(
    ("dtype", "value"), [("u1", -100), ("i8", 0.5), ("i8", -np.inf), ("?", 2), ("f2", -1e9)]
)
def test_a_padding_value_that_would_change_is_refused(dtype, value):
    with pytest.raises(ValueError, match="cannot hold"):
        F.pad(np.ones(2, dtype), (1, 0), value=value)
    assert F.pad(np.zeros(1, dtype), (1, 0), value=1.0).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("causal", ["flag", "bool", "inf"])
def test_a_padding_mask_of_the_lowest_float_leaves_weights_that_add_up_to_one(dtype, causal):
    x, future = np.ones((3, 2), np.float32), ~np.tri(3, dtype=bool)
    masks = {"flag": None, "bool": future, "inf": np.where(future, -np.inf, 0)}
    padding = np.array([np.finfo(dtype).min, 0, 0], dtype)
    layer = nn.MultiheadAttention(2, 1)
    _, weights = layer(x, x, x, padding, attn_mask=masks[causal], is_causal=causal == "flag")
    assert_allclose(weights.numpy(), [[1, 0, 0], [0, 1, 0], [0, 0.5, 0.5]], atol=1e-6)
