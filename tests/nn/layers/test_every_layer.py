"""One table of layers, each checked against PyTorch, finite differences and `compile`."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor


@dataclass
class Case:
    """A layer's name and arguments, which are the same in PyTorch, and the shape of an input."""

    name: str
    shape: tuple
    arguments: tuple
    options: dict

    def build(self, library=nn):
        return getattr(library, self.name)(*self.arguments, **self.options)

    def input(self, seed=0):
        rng = np.random.default_rng(seed)
        if self.name == "Embedding":
            return rng.integers(0, self.arguments[0], self.shape)
        return rng.normal(size=self.shape)

    def __str__(self):
        settings = [*self.arguments, *(f"{k}={v}" for k, v in self.options.items()), self.shape]
        return f"{self.name}-{'-'.join(map(str, settings))}".replace(" ", "")


def case(name, shape, *arguments, **options):
    return Case(name, shape, arguments, options)


PLAIN = ["Identity", "ReLU", "Sigmoid", "Tanh", "SiLU", "LogSigmoid", "LeakyReLU", "ELU", "GELU"]
CASES = [
    *(case(name, (3, 4)) for name in PLAIN),
    case("LeakyReLU", (3, 4), 0.3),
    case("ELU", (3, 4), 0.5),
    case("GELU", (3, 4), "tanh"),
    case("Softplus", (3, 4)),
    case("Softplus", (3, 4), 2.0),
    case("Softmax", (3, 4, 2), 1),
    case("LogSoftmax", (3, 4), -1),
    case("Linear", (5, 3), 3, 2),
    case("Linear", (3,), 3, 2),
    case("Linear", (2, 4, 3), 3, 2),
    case("Linear", (2, 4, 3), 3, 2, False),
    case("Embedding", (3, 4), 5, 2),
    case("Embedding", (12,), 3, 2, -1),
    case("Flatten", (2, 3, 2)),
    case("Flatten", (2, 3, 2, 2), 0, -2),
    case("Unflatten", (2, 6), 1, (-1, 2)),
    case("Conv1d", (2, 2, 7), 2, 3, 3),
    case("Conv1d", (4, 9), 4, 2, 2, 2, 3, 2, 2),
    case("Conv1d", (2, 2, 6), 2, 3, 4, padding="same"),
    case("Conv2d", (2, 2, 5, 4), 2, 3, 3, padding=1),
    case("Conv2d", (2, 4, 7, 6), 4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2),
    case("Conv2d", (3, 5, 5), 3, 3, 2, 3, "valid", groups=3, bias=False),
    case("Conv2d", (1, 2, 4, 5), 2, 2, (2, 3), padding="same", dilation=(3, 1)),
    case("Conv2d", (2, 3, 3, 3), 3, 2, 1, 2),
    case("ConvTranspose2d", (2, 2, 3, 3), 2, 3, 4, 2, 1),
    case("ConvTranspose2d", (2, 4, 3, 2), 4, 2, (3, 2), (3, 2), (1, 0), (2, 1), 2, True, (1, 2)),
    case("ConvTranspose2d", (2, 3, 3), 2, 1, 2, output_padding=1, dilation=2, bias=False),
    case("MaxPool1d", (2, 2, 7), 3, 2, 1),
    case("MaxPool2d", (2, 2, 5, 4), 2),
    case("MaxPool2d", (2, 5, 6), (3, 2), (2, 1), 1),
    case("AvgPool1d", (2, 2, 7), 2),
    case("AvgPool2d", (2, 2, 5, 4), 2),
    case("AvgPool2d", (2, 2, 5, 4), 3, 2, 1),
    case("AvgPool2d", (2, 5, 4), 3, (1, 2), 1, count_include_pad=False),
    case("AdaptiveAvgPool1d", (2, 2, 3), 5),
    case("AdaptiveAvgPool2d", (2, 2, 3, 4), 1),
    case("AdaptiveAvgPool2d", (2, 2, 7, 4), (3, 2)),
    case("AdaptiveAvgPool2d", (2, 3, 5), (None, 2)),
    case("BatchNorm1d", (5, 3), 3),
    case("BatchNorm1d", (2, 3, 4), 3, 1e-3, None),
    case("BatchNorm1d", (5, 3), 3, affine=False),
    case("BatchNorm2d", (3, 2, 2, 3), 2, momentum=0.3),
    case("BatchNorm2d", (1, 2, 2, 3), 2, track_running_stats=False),
    case("LayerNorm", (2, 3, 4), 4),
    case("LayerNorm", (2, 3, 4), (3, 4), bias=False),
    case("LayerNorm", (4,), 4, elementwise_affine=False),
    *(case(name, (3, 4), False) for name in ["ReLU6", "SELU", "Mish"]),
    case("PReLU", (3,)),
    case("PReLU", (2, 3, 2), 3, 0.1),
    case("RMSNorm", (2, 3, 4), 4),
    case("RMSNorm", (2, 3, 4), (3, 4), 0.1, False),
    case("GroupNorm", (2, 4, 3), 2, 4),
    case("GroupNorm", (3, 4), 1, 4, affine=False, device="cpu"),
    case("InstanceNorm2d", (2, 3, 2), 2),
    case("InstanceNorm2d", (3, 2, 2, 3), 2, affine=True, track_running_stats=True),
    case("Upsample", (2, 2, 2, 3), scale_factor=2),
    case("Upsample", (1, 2, 3, 3), (4, 2), mode="bilinear"),
    case("PixelShuffle", (2, 8, 2, 3), 2),
    case("PixelUnshuffle", (2, 4, 6), 2),
    case("ZeroPad2d", (1, 2, 2, 3), (1, 0, 2, 1)),
    case("ReflectionPad2d", (1, 2, 2, 3), 1),
    case("RNNCell", (4, 2), 2, 3, True, "relu"),
    case("GRUCell", (2,), 2, 3, False),
    case("LSTMCell", (4, 2), 2, 3),
    case("RNN", (3, 2, 2), 2, 3, 1, "relu"),
    *(
        variant
        for name in ["RNN", "GRU", "LSTM"]
        for variant in [
            case(name, (4, 3, 2), 2, 3),
            case(name, (3, 2), 2, 3, bias=False, batch_first=True),
            case(name, (2, 3, 2), 2, 2, 2, batch_first=True, bidirectional=True),
        ]
    ),
]
each_case = pytest.mark.parametrize("case", CASES, ids=str)


def leaves(result):
    """The tensors in a layer's result, which is nested for recurrent layers."""
    return [x for part in result for x in leaves(part)] if isinstance(result, tuple) else [result]


def loss_of(result, convert=np.asarray):
    """A loss to which every entry of the result matters differently."""
    rng = np.random.default_rng(1)
    return sum(((y - convert(rng.normal(size=y.shape))) ** 2).mean() for y in leaves(result))


def assert_close(ours, theirs, tolerance=1e-10):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


def test_no_layer_is_missing_from_the_table():
    tested_apart = {"Dropout", "Dropout2d", "HardThreshold", "MLP", "Residual", "Sequential"}
    layers = {name for name in nn.layers.__all__ if not name.endswith(("Loss", "List", "Dict"))}
    tested_apart |= {*nn.layers.attention.__all__, *nn.layers.transformer.__all__}
    tested_apart |= {*nn.layers.lazy.__all__}
    assert layers - tested_apart == {case.name for case in CASES}


@each_case
@pytest.mark.sampled(6)
@pytest.mark.thinned(3)
def test_gradcheck_at_order_two(case):
    x = case.input()
    if (
        case.name == "Embedding"
    ):  # the padding row, here the last, is denied its gradient on purpose
        x %= case.arguments[0] - 1
    assert autograd.gradcheck(case.build(), x, order=2).verdict == "pass"


@each_case
def test_float32_stays_float32(case):
    layer, x = case.build(), case.input()
    if not layer.state_dict():  # only a layer with tensors has a dtype to cast its input to
        x = x.astype(np.float32)
    result = layer(Tensor(x)) if case.name == "Identity" else layer(x)
    assert {y.dtype for y in leaves(result)} == {np.dtype(np.float32)}


@each_case
def test_an_input_is_left_alone_and_a_copy_computes_the_same(case):
    layer, x = case.build().eval(), Tensor(case.input())
    for a, b in zip(leaves(layer(x)), leaves(copy.deepcopy(layer)(x)), strict=True):
        assert_close(a, b, 0)
    np.testing.assert_array_equal(x.numpy(), case.input())
    assert repr(layer).startswith(f"{case.name}(")


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:Using padding='same'")
@each_case
def test_matches_pytorch_through_twenty_steps(case, tmp_path):
    import torch
    from safetensors.torch import load_file, save_file

    torch.manual_seed(0)
    ours, theirs = case.build().double(), case.build(torch.nn).double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    save_file(theirs.state_dict(), tmp_path / "theirs.safetensors")
    nn.load(tmp_path / "theirs.safetensors", into=ours)
    pairs = list(zip(ours.parameters(), theirs.parameters(), strict=True))
    optimizers = [
        optim.SGD(layer.parameters(), lr=0.05, momentum=0.9)
        for optim, layer in [(nn.optim, ours), (torch.optim, theirs)]
        if pairs
    ]

    for step in range(20):
        data = case.input(step)
        tracked = data.dtype.kind == "f"
        x, t = Tensor(data, tracked), torch.tensor(data, requires_grad=tracked)
        result, expected = ours(x), theirs(t)
        for a, b in zip(leaves(result), leaves(expected), strict=True):
            assert_close(a, b)
        loss_of(result).backward()
        loss_of(expected, torch.tensor).backward()
        for a, b in pairs + [(x, t)] * tracked:
            assert_close(a.grad, b.grad)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    nn.save(ours, tmp_path / "ours.safetensors")
    fresh = case.build(torch.nn).double()
    fresh.load_state_dict(load_file(tmp_path / "ours.safetensors"))
    for name, tensor in theirs.state_dict().items():
        assert_close(fresh.state_dict()[name], tensor)
    for a, b in zip(leaves(ours.eval()(x)), leaves(fresh.eval()(t)), strict=True):
        assert_close(a, b)


@pytest.mark.full
@pytest.mark.parametrize("case", [c for c in CASES if c.build().parameters()], ids=str)
def test_initial_values_have_the_range_of_pytorchs(case):
    import torch

    torch.manual_seed(0)
    spreads = []
    for library in (nn, torch.nn):
        layers = [case.build(library) for _ in range(150)]
        values = [p.detach().numpy().ravel() for layer in layers for p in layer.parameters()]
        spreads.append(np.concatenate(values).std())
    assert spreads[0] == pytest.approx(spreads[1], rel=0.1)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@each_case
@pytest.mark.sampled(6)
@pytest.mark.thinned(3)
def test_compiled_training_equals_eager(case, backend):
    def train(layer, wrap):
        shift = nn.Parameter(np.zeros(case.shape))  # so that the input's gradient is used too
        optimizer = nn.optim.SGD([shift, *layer.parameters()], lr=0.05)

        @wrap
        def step(x):
            optimizer.zero_grad()
            result = layer(x if case.name == "Embedding" else x + shift)
            loss = sum((y.sin() + y * y).mean() for y in leaves(result))
            loss.backward()
            optimizer.step()
            return loss

        return [*(step(case.input(i)) for i in range(6)), shift, *layer.state_dict().values()]

    layer = case.build().double()
    eager = train(copy.deepcopy(layer), lambda step: step)
    compiled = train(layer, lambda step: autograd.compile(step, backend=backend, strict=True))
    for a, b in zip(compiled, eager, strict=True):
        assert_close(a, b)
