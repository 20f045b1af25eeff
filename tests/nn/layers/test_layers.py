"""What the table of layers does not reach: containers, dropout, edge cases and refusals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import Tensor, Value
from nn import functional as F

rng = np.random.default_rng


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (nn.Linear(3, 2), (5, 4), "(..., 3)"),
        (nn.Linear(3, 2, bias=False), (), "(..., 3)"),
        (nn.Conv1d(3, 2, 3), (5, 4, 9), "(batch, 3, length)"),
        (nn.Conv2d(1, 2, 3), (5, 28, 28), "(batch, 1, height, width)"),
        (nn.Conv2d(1, 2, 3), (5, 784), "(batch, 1, height, width)"),
        (nn.Conv2d(1, 2, 3, dilation=2), (5, 1, 4, 9), "(..., 5, 5)"),
        (nn.ConvTranspose2d(3, 2, 3), (5, 2, 4, 4), "(batch, 3, height, width)"),
        (nn.MaxPool2d(2), (5, 3, 1, 1), "(..., 2, 2)"),
        (nn.AvgPool2d(2), (5, 3), "(batch, channels, height, width)"),
        (nn.AdaptiveAvgPool2d(1), (5, 3), "(batch, channels, height, width)"),
        (nn.BatchNorm1d(3), (5, 1), "(batch, 3)"),
        (nn.BatchNorm2d(3), (5, 3), "(batch, 3, height, width)"),
        (nn.LayerNorm(3), (3, 1), "(..., 3)"),
        (nn.GRU(3, 2), (7, 5, 4), "(steps, batch, 3)"),
        (nn.LSTM(3, 2, batch_first=True), (5, 0, 3), "(batch, steps, 3)"),
        (nn.Unflatten(1, (2, 2)), (5, 6), "(2, 2)"),
        (nn.Flatten(), (5,), "start_dim=1"),
        (nn.Residual(nn.Linear(3, 1)), (5, 3), "(5, 1)"),
    ],
)
def test_a_wrong_shape_names_the_layer_and_both_shapes(layer, shape, expected):
    with pytest.raises(ValueError, match=type(layer).__name__) as error:
        layer(np.zeros(shape))
    assert str(shape) in str(error.value)
    assert expected in str(error.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Linear(0, 2), "in_features"),
        (lambda: nn.Linear(2, 2.5), "out_features"),
        (lambda: nn.MLP([3]), "sizes"),
        (lambda: nn.MLP([3, 2], "rleu"), "rleu"),
        (lambda: nn.Dropout(1.5), "1.5"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), "groups"),
        (lambda: nn.Conv2d(3, 4, (3, 3, 3)), "kernel_size"),
        (lambda: nn.Conv2d(3, 4, 3, padding=-1), "padding"),
        (lambda: nn.Conv2d(3, 4, 3, 2, "same"), "stride"),
        (lambda: nn.Conv2d(3, 4, 3, padding_mode="mirror"), "padding_mode"),
        (lambda: nn.ConvTranspose2d(1, 1, 3, 2, 0, 2)(np.ones((1, 4, 4))), "output_padding"),
        (lambda: nn.MaxPool2d(2, padding=2)(np.ones((1, 4, 4))), "half"),
        (lambda: nn.BatchNorm1d(2)(np.ones((1, 2))), "eval"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), "padding_idx"),
        (lambda: nn.GRU(2, 2, dropout=0.5), "num_layers"),
        (lambda: nn.RNN(2, 2, nonlinearity="gelu"), "gelu"),
        (lambda: nn.GRU(2, 3)(np.ones((4, 5, 2)), np.ones((5, 3))), r"\(1, 5, 3\).*\(5, 3\)"),
        (lambda: nn.LSTM(2, 3)(np.ones((4, 5, 2)), np.ones((2, 5, 3))), "pair"),
        (lambda: nn.Sequential([nn.ReLU()]), "unpack"),
        (lambda: nn.Sequential(nn.ReLU), "brackets"),
        (lambda: nn.Sequential({"forward": nn.ReLU()}), "forward"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("kind", [list, np.int64, np.uint8, np.bool_, np.float64, "frame"])
def test_plain_data_of_any_kind_gives_the_same_result(kind):
    import pandas as pd

    rows, layer = [[1, 0], [1, 1]], nn.Linear(2, 3)
    x = {list: rows, "frame": pd.DataFrame(rows)}[kind] if kind in (list, "frame") else kind(rows)
    assert_array_equal(layer(x).numpy(), layer(np.float32(rows)).numpy(), strict=True)


def test_a_layer_keeps_the_input_that_it_saw():
    layer, x = nn.Linear(2, 1), np.ones((1, 2), np.float32)
    y = layer(x)
    x[:] = 7
    y.backward()
    assert_array_equal(layer.weight.grad.numpy(), [[1, 1]])


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (nn.Linear(3, 2), (0, 3), (0, 2)),
        (nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.Flatten()), (0, 1, 6, 6), (0, 8)),
    ],
)
def test_an_empty_batch(layer, shape, expected):
    y = layer(np.zeros(shape))
    y.sum().backward()
    assert y.shape == expected
    assert not any(p.grad.numpy().any() for p in layer.parameters())


# Activations


@pytest.mark.parametrize(
    "function",
    [F.relu, F.sigmoid, F.tanh, F.softplus, F.logsigmoid, F.leaky_relu, F.elu, F.gelu, F.silu],
)
def test_activations_are_finite_far_out_and_agree_on_values(function):
    x = Tensor([-1000.0, -0.5, 0.0, 2.0, 1000.0], requires_grad=True)
    y = function(x)
    y.sum().backward()
    assert np.isfinite([y.numpy(), x.grad.numpy()]).all()
    for number, result, slope in zip(x.tolist(), y.tolist(), x.grad.tolist(), strict=True):
        v = Value(number)
        out = function(v)
        out.backward()
        assert (out.data, v.grad) == pytest.approx((result, slope))


def test_log_sigmoid_has_slope_one_half_at_zero():
    assert autograd.grad(F.logsigmoid)(0.0) == 0.5


def test_the_hard_threshold_fires_on_reaching_it_and_has_no_slope():
    x = Tensor([1.0, 1.5, 2.0], requires_grad=True)
    y = nn.HardThreshold(1.5)(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 1, 1], [0, 0, 0])


# Dropout and embeddings


def test_dropout_keeps_the_mean_and_routes_the_gradient():
    x = Tensor(np.ones(20_000), requires_grad=True)
    y = nn.Dropout(0.2)(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 1.25}
    assert y.numpy().mean() == pytest.approx(1, abs=0.015)  # four standard errors
    assert_array_equal(x.grad.numpy(), y.numpy())
    assert nn.Dropout(0.2).eval()(x) is x
    assert not nn.Dropout(1.0)(x).numpy().any()


@pytest.mark.parametrize("index", [-1, 4, 1.5, np.nan])
def test_embedding_names_a_bad_index(index):
    with pytest.raises(ValueError, match=f"Embedding.*0 to 3.*{index}"):
        nn.Embedding(4, 2)([0, index])


def test_embedding_adds_up_repeats_and_leaves_the_padding_row():
    layer = nn.Embedding(3, 1, padding_idx=0)
    layer([1, 1, 0, 2, 1]).sum().backward()
    assert layer.weight.grad.tolist() == [[0], [3], [1]]
    assert layer.weight.tolist()[0] == [0]


# Containers


def test_sequential_slices_share_and_grow():
    model = nn.Sequential(nn.Linear(2, 3), autograd.tanh, nn.Linear(3, 1))
    x = rng(0).normal(size=(4, 2))
    assert_array_equal(model[1:](model[:1](x)).numpy(), model(x).numpy())
    assert list(model[1:].state_dict()) == ["2.weight", "2.bias"]
    assert len(model[1:].append(nn.ReLU()).append(nn.ReLU())) == 4
    model[-1] = nn.Linear(3, 5)
    assert model(x).shape == (4, 5)
    assert "(1): Op('tanh')" in repr(model)
    model.metric = np.median
    assert len(model) == 3


def test_named_containers():
    model = nn.Sequential({"hidden": nn.Linear(2, 3), "act": nn.ReLU()})
    heads = nn.ModuleDict({"a": model, "b": nn.ModuleList([nn.Linear(1, 1, bias=False)])})
    assert heads["a"].hidden is model[0]
    assert list(heads.state_dict()) == ["a.hidden.weight", "a.hidden.bias", "b.0.weight"]
    assert list(heads) == ["a", "b"]


@pytest.mark.parametrize("activation", ["tanh", nn.Tanh, nn.Tanh(), np.tanh, autograd.tanh])
def test_mlp_is_the_textbook_formula(activation):
    model, x = nn.MLP([2, 3, 1], activation, dtype=np.float64), rng(0).normal(size=(4, 2))
    w, b, v, c = (p.numpy() for p in model.parameters())
    assert_allclose(model(x).numpy(), np.tanh(x @ w.T + b) @ v.T + c)


def test_residual_adds_the_skip():
    body, shortcut, x = nn.Linear(2, 3), nn.Linear(2, 3), rng(0).normal(size=(4, 2))
    y = nn.Residual(body, nn.Tanh(), shortcut=shortcut)(x)
    assert_allclose(y.numpy(), shortcut(x).numpy() + np.tanh(body(x).numpy()))
    assert nn.Residual(nn.Linear(2, 2))(x).dtype == np.float32


@pytest.mark.parametrize(
    "layer",
    [
        nn.Dropout(0.4),
        nn.MLP([2, 3, 1], "gelu", 0.3, output_activation="sigmoid"),
        nn.Residual(nn.Linear(2, 2), nn.Tanh()),
        nn.GRU(2, 2, 2, dropout=0.5),
        nn.BatchNorm1d(2).eval(),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_gradcheck_at_order_two(layer):
    assert autograd.gradcheck(layer, rng(0).normal(size=(3, 2)), order=2).verdict == "pass"


# Recurrence


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("shape", [(6, 4, 2), (6, 2)])
def test_a_sequence_can_be_continued_from_its_state(kind, shape):
    layer, x = kind(2, 3, 2).double(), Tensor(rng(0).normal(size=shape), requires_grad=True)
    whole, _ = layer(x)
    rest, _ = layer(x[2:], layer(x[:2])[1])
    assert_allclose(rest.numpy(), whole.numpy()[2:])
    whole[2:].sum().backward()
    expected, x.grad = x.grad.numpy(), None
    rest.sum().backward()
    assert_allclose(x.grad.numpy(), expected)


@pytest.mark.parametrize("after", [nn.Linear(3, 1), nn.ReLU()])
def test_passing_on_a_recurrent_layers_whole_result_is_explained(after):
    with pytest.raises(TypeError, match=r"\(outputs, state\)"):
        nn.Sequential(nn.LSTM(2, 3), after)(np.ones((4, 1, 2)))


def test_a_loss_shows_its_settings():
    assert repr(nn.HuberLoss(delta=2.0)) == "HuberLoss(reduction='mean', delta=2.0)"


def test_a_layer_of_integers_is_refused():
    with pytest.raises(TypeError, match="must be floats, got the dtype int32"):
        nn.Linear(2, 2, dtype=np.int32)


def test_layer_norm_does_not_broadcast_its_weight():
    with pytest.raises(ValueError, match=r"needs a weight of that shape, but got \(3, 1\)"):
        F.layer_norm(np.ones((3, 2)), 2, np.ones((3, 1)))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.LayerNorm(2), (1, 2)),
        (nn.RMSNorm(2), (1, 2)),
        (nn.GroupNorm(1, 2), (1, 2)),
        (nn.InstanceNorm2d(1), (1, 1, 1, 2)),
        (nn.BatchNorm1d(1, track_running_stats=False), (2, 1)),
    ],
    ids=str,
)
def test_norms_of_numbers_whose_squares_overflow_float16(layer, shape):
    x = Tensor(np.float16([-300, 300]).reshape(shape), requires_grad=True)
    out = layer.to(np.float16)(x).ravel()
    out[0].backward()
    assert out.dtype == np.float16 and out.tolist() == [-1, 1] and x.grad.isfinite().all()
