"""Each layer, loss and function of `glassgrad.torch.nn` against PyTorch's, from the same text."""

# ruff: noqa: E501

import copy
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from glassgrad import torch as ours

# `Layer(arguments) @ inputs`. x(*shape) is tracked noise, p(*shape) lies between 0 and 1, s(*shape)
# is ±1, and i(n, *shape) holds integers below n.
LAYERS = """
Identity(3) @ x(2)
Linear(3, 2, True, None, torch.float32) @ x(4, 3)
Bilinear(3, 2, 4) @ x(5, 3), x(5, 2)
LazyLinear(2) @ x(4, 3)
Flatten() @ x(2, 3, 2)
Unflatten(1, (2, 3)) @ x(2, 6)
Embedding(5, 3, -1) @ i(5, 4, 6)
Embedding(5, 3, max_norm=1.0) @ i(5, 4)
Embedding.from_pretrained(x(4, 2).detach(), freeze=False) @ i(4, 3)
EmbeddingBag(5, 3) @ i(5, 7), torch.tensor([0, 2, 2, 6])
EmbeddingBag(5, 3, mode="sum", padding_idx=1) @ i(5, 3, 4), None, x(3, 4)
Dropout(0.3).eval() @ x(3)
Dropout1d(1.0) @ x(2, 3, 2)
Dropout2d(0.0) @ x(2, 3, 2, 2)
Dropout3d(1.0, True) @ x(2, 1, 2, 2) * 2
CosineSimilarity(-1) @ x(3, 4), x(4)
PairwiseDistance(1.0) @ x(3, 4), x(3, 4)
ReLU() @ i(5, 4) - 2
ReLU(True) @ x(4) * 2
ReLU6() @ x(9) * 5
SELU() @ x(4)
SiLU(inplace=True) @ x(4) + 1
Mish() @ x(4)
ELU(0.5) @ x(4)
CELU(0.5) @ x(4)
LeakyReLU(0.2, True) @ x(4) * 1
PReLU(3) @ x(2, 3)
GELU("tanh") @ x(4)
Sigmoid() @ x(4)
LogSigmoid() @ x(4)
Tanh() @ x(4)
Softplus(2, 1) @ x(9)
Softmax() @ x(2, 3, 2)
LogSoftmax() @ x(2, 3, 2, 2)
Softmin(1) @ x(2, 3)
Hardtanh(0, 1) @ x(9).round()
Hardsigmoid() @ x(9) * 4
Hardswish() @ x(9) * 4
Threshold(0.1, 20) @ x(6)
Hardshrink() @ x(6)
Softshrink() @ x(6)
Softsign() @ x(4)
Tanhshrink() @ x(4)
GLU() @ x(2, 4)
Conv1d(2, 4, 3, 2, 1, 1, 2, False, "circular") @ x(2, 2, 7)
Conv2d(2, 3, (2, 3), padding="same") @ x(2, 4, 4)
Conv3d(2, 4, (2, 3, 2), (2, 1, 1), (1, 0, 1), (2, 1, 1), 2) @ x(2, 2, 5, 4, 3)
Conv3d(1, 2, 2, padding="same") @ x(1, 3, 3, 3)
LazyConv1d(2, 3) @ x(1, 3, 5)
LazyConv2d(2, kernel_size=3, padding=1) @ x(1, 3, 3, 3)
ConvTranspose1d(2, 3, 3, 2, 1, 1) @ x(2, 2, 4)
ConvTranspose2d(2, 1, 3, 2, 1) @ x(1, 2, 3, 3), (6, 5)
Unfold(2, padding=1, stride=2) @ x(2, 2, 3, 4)
Fold((3, 4), 2, padding=1) @ x(2, 8, 20)
MaxPool1d(3, 2, 1, 2) @ x(2, 2, 9)
MaxPool2d(2) @ x(1, 2, 4, 5)
MaxPool2d(3, 2, 1, 1, True, True) @ x(2, 2, 6, 5).round()
MaxPool3d(2, ceil_mode=True) @ x(1, 2, 3, 4, 3)
MaxUnpool2d(2) @ F.max_pool2d(x(1, 2, 4, 4), 2, return_indices=True)
AvgPool1d(3, 2, 1, True, False) @ x(1, 2, 6)
AvgPool2d(2, 1) @ x(1, 2, 3, 3)
AvgPool3d(2, 2, 1, count_include_pad=False) @ x(1, 2, 3, 4, 3)
AdaptiveMaxPool1d(3, True) @ x(2, 2, 7)
AdaptiveMaxPool2d((2, None)) @ x(1, 2, 5, 3)
AdaptiveAvgPool1d(2) @ x(1, 2, 5)
AdaptiveAvgPool2d(1) @ x(1, 2, 3, 3)
AdaptiveAvgPool3d((1, 2, None)) @ x(1, 2, 3, 3, 2)
ConstantPad1d((1, -1), 2.0) @ x(1, 2, 3)
ConstantPad2d(1, 0.5) @ x(1, 2, 2)
ZeroPad1d(1) @ x(1, 2)
ZeroPad2d((1, 0, 1, 0)) @ x(1, 1, 2, 2)
ReflectionPad1d(2) @ x(1, 1, 3)
ReflectionPad2d(1) @ x(1, 1, 3, 3)
ReplicationPad1d((2, 0)) @ x(1, 1, 3)
ReplicationPad2d(1) @ x(1, 1, 2, 2)
PixelShuffle(2) @ x(1, 8, 2, 3)
PixelUnshuffle(2) @ x(1, 2, 4, 2)
Upsample(None, 1.7, "bilinear", False, True) @ x(1, 1, 3, 4)
UpsamplingNearest2d(scale_factor=2) @ x(1, 1, 2, 2)
UpsamplingBilinear2d((3, 5)) @ x(1, 1, 2, 2)
BatchNorm1d(3, momentum=None) @ x(4, 3)
BatchNorm2d(2).eval() @ x(2, 2, 2, 2)
BatchNorm3d(2) @ x(2, 2, 2, 1, 2)
SyncBatchNorm(2).eval() @ x(3, 2)
LazyBatchNorm1d() @ x(4, 3)
LazyBatchNorm2d(affine=False) @ x(2, 3, 2, 2)
InstanceNorm1d(2, affine=True) @ x(2, 5)
InstanceNorm2d(2, track_running_stats=True) @ x(2, 2, 2, 3)
InstanceNorm3d(2) @ x(1, 2, 2, 2, 2)
GroupNorm(2, 4) @ x(2, 4, 3)
LayerNorm([2, 3]) @ x(2, 2, 3)
RMSNorm(3) @ x(2, 3)
LocalResponseNorm(2, 0.5) @ x(2, 4, 2, 2)
RNN(2, 3, 2, "relu") @ x(3, 2, 2)
GRU(2, 3, dropout=0.5, batch_first=True) @ x(2, 3, 2)
LSTM(2, 3, 2, bidirectional=True) @ nn.utils.rnn.pack_padded_sequence(x(3, 2, 2), [3, 1]),
RNNCell(2, 3) @ x(2, 2)
GRUCell(2, 3) @ x(2, 2), x(2, 3)
LSTMCell(2, 3) @ x(2, 2)
MultiheadAttention(4, 2, kdim=3, vdim=3) @ x(2, 1, 4), x(3, 1, 3), x(3, 1, 3)
TransformerEncoderLayer(4, 2, 6, 0.0, "gelu") @ x(3, 2, 4)
TransformerDecoderLayer(4, 2, 6, 0.0, norm_first=True) @ x(3, 2, 4), x(2, 2, 4)
TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 4, 0.0), 2) @ x(3, 4)
TransformerDecoder(nn.TransformerDecoderLayer(4, 1, 4, 0.0), 1) @ x(3, 4), x(2, 4)
Transformer(4, 2, 1, 1, 4, 0.0) @ x(3, 1, 4), x(2, 1, 4)
Sequential(nn.Linear(2, 2), nn.Tanh()) + nn.Sequential(nn.Linear(2, 1)) @ x(2)
DataParallel(nn.Linear(2, 2)) @ x(2)
MSELoss(False) @ x(3, 1), x(3)
MSELoss() @ x(3), x(3).detach().double()
L1Loss(reduce=False) @ x(2, 3), x(3)
HuberLoss("sum", 0.5) @ x(4), x(4)
SmoothL1Loss(beta=0.5) @ x(4), x(4)
BCELoss(p(3)) @ x(2, 3).sigmoid(), p(2, 3)
BCEWithLogitsLoss(pos_weight=p(3)) @ x(2, 3), p(2, 3)
NLLLoss(p(3), None, 1) @ x(6, 3), i(3, 6)
CrossEntropyLoss(None, None, 0, None, "sum", 0.1) @ x(4, 3, 2), i(3, 4, 2)
CrossEntropyLoss(p(3), label_smoothing=0.2) @ x(4, 3), x(4, 3)
CrossEntropyLoss() @ x(4, 1), p(4, 1)
BCEWithLogitsLoss() @ x(4), x(4)
Threshold(0, 0.5) @ i(5, 6) - 2
KLDivLoss(reduction="batchmean") @ x(2, 3), p(3)
PoissonNLLLoss() @ x(4), p(4)
GaussianNLLLoss() @ x(4), x(4), p(4)
MarginRankingLoss(0.5) @ x(6), x(6), i(3, 6) - 1
CosineEmbeddingLoss(0.1) @ x(6, 3), x(6, 3), i(3, 6) - 1
TripletMarginLoss(swap=True) @ x(4, 3), x(4, 3), x(4, 3)
SoftMarginLoss() @ x(4), s(4)
HingeEmbeddingLoss() @ x(6), s(6)
MultiLabelSoftMarginLoss() @ x(2, 3), p(2, 3).round()
MultiMarginLoss(2, weight=p(3)) @ x(4, 3), i(3, 4)
utils.weight_norm(nn.Conv1d(2, 3, 2)) @ x(1, 2, 4)
utils.weight_norm(nn.Linear(2, 3), dim=None) @ x(2)
utils.spectral_norm(nn.ConvTranspose2d(2, 3, 2)) @ x(1, 2, 2, 2)
utils.parametrizations.weight_norm(nn.Linear(2, 3)) @ x(2)
utils.parametrizations.spectral_norm(nn.Conv2d(2, 3, 2)) @ x(1, 2, 2, 2)
""".strip().splitlines()

EXPRESSIONS = """
F.linear(x(2, 3), x(3)), F.dropout2d(x(2, 3), 1.0)
F.binary_cross_entropy((x(3) + torch.tensor([-40, -28, -20])).sigmoid(), torch.ones(3))
F.softmax(x(2, 3), 1, dtype=torch.float64)
F.relu_(x(4) * 2), F.leaky_relu_(x(4) * 2), F.elu_(x(4) * 2)
F.one_hot(i(3, 4)), F.normalize(x(2, 3), dim=-1), F.pad(i(3, 2), (1, 1), value=-100)
F.upsample(x(1, 1, 2, 2), scale_factor=2)
F.gumbel_softmax(x(2, 3) * 0 + torch.tensor([0.0, 1e3, 0.0]), hard=True)
F.scaled_dot_product_attention(x(4, 3, 2), x(2, 3, 2), x(2, 3, 2), enable_gqa=True)
F.scaled_dot_product_attention(x(3, 2), x(3, 2), x(3, 2), x(3, 3))
F.grid_sample(x(2, 2, 3, 4), F.affine_grid(x(2, 2, 3), (2, 2, 4, 3)))
F.grid_sample(x(1, 2, 3, 4), F.affine_grid(x(1, 2, 3), (1, 2, 2, 3), True), "bilinear", "border", True)
F.grid_sample(x(1, 2, 3, 4), x(1, 2, 2, 2), "nearest")
nn.Parameter(i(3, 2), False), nn.Parameter(), nn.Parameter(x(2).detach().double()) * 2
nn.Transformer.generate_square_subsequent_mask(2)
nn.init.eye_(torch.empty(2, 3)), nn.init.constant_(torch.empty(2), 3)
nn.utils.rnn.unpack_sequence(nn.utils.rnn.pack_sequence([x(1, 2), x(3, 2)], False))
list(data.DataLoader([(np.ones(2), 1.0, 2, {"a": np.float32(1), "b": True})] * 3, 2))
list(data.DataLoader(data.TensorDataset(i(3, 5), p(5)), batch_sampler=data.BatchSampler(range(5), 2, True)))
list(data.DataLoader([np.ones(2)], None)), data.dataloader.default_collate([1, 2])
D.Normal(0, 1).log_prob(x(2)), D.Normal(x(2), 2.0).icdf(p(2)), D.Normal(x(2).double(), 1).entropy()
D.Categorical(torch.tensor([0.0, 1.0])).logits, D.Categorical(logits=x(2, 3)).log_prob(i(3, 2))
D.Bernoulli(torch.tensor([0.0, 0.3])).log_prob(torch.ones(2)), D.Bernoulli(1.0).sample((2,))
D.Bernoulli(logits=x(3), validate_args=False).log_prob(p(3))
D.OneHotCategorical(torch.tensor([0.0, 1.0])).sample(), D.Multinomial(3, torch.ones(1)).sample()
D.Beta(p(2), 2).log_prob(p(2)), D.Gamma(2, p(2)).mean, D.Dirichlet(p(3)).entropy(), D.Poisson(0.0).sample()
D.Uniform(0, 2).log_prob(p(2)), D.Laplace(x(2), 1).variance, D.LogNormal(0, 1).mean, D.Exponential(2).mean
D.kl_divergence(D.MultivariateNormal(x(2), torch.eye(2)), D.MultivariateNormal(x(2), 2 * torch.eye(2)))
""".strip().splitlines()


def names(torch, inputs):
    """The names that a case may use. Tracked inputs are added to `inputs`."""
    rng = np.random.default_rng(0)

    def x(*shape):
        inputs.append(torch.tensor(rng.normal(size=shape).astype("f4"), requires_grad=True))
        return inputs[-1]

    return {
        "x": x,
        "p": lambda *shape: torch.tensor(rng.uniform(0.1, 0.9, shape).astype("f4")),
        "s": lambda *shape: torch.tensor(rng.choice([-1, 1], shape).astype("f4")),
        "i": lambda n, *shape: torch.tensor(rng.integers(n, size=shape)),
        **{"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np},
        **{"D": torch.distributions, "data": torch.utils.data},
    }


def tensors(tree):
    if isinstance(tree, dict | list | tuple):
        return [
            x for part in (tree.values() if isinstance(tree, dict) else tree) for x in tensors(part)
        ]
    return [] if tree is None else [tree]


def with_gradients(result, leaves):
    outputs = tensors(result)
    if tracked := [y for y in outputs if y.requires_grad]:
        sum((y * (y.detach() + 1).sin()).sum() for y in tracked).backward()
    return outputs + [x.grad for x in leaves if x.grad is not None]


def run_layer(torch, case, state=None):
    """The layer, the state that it started from, and its results, gradients and final state."""
    inputs, (make, arguments) = [], case.split(" @ ")
    known = names(torch, inputs)
    with warnings.catch_warnings(action="ignore"):
        layer, given = eval(f"nn.{make}", known), eval(arguments, known)
        given = given if isinstance(given, tuple) else (given,)
        if state is not None:
            layer.load_state_dict({k: torch.tensor(x) for k, x in state.items()})
        elif "Lazy" in make:
            layer(*given)
        state = {k: x.numpy().copy() for k, x in layer.state_dict().items()}
        results = with_gradients(layer(*given), [*inputs, *layer.parameters()])
    return layer, state, results + list(layer.state_dict().values())


def assert_same(results, expected):
    assert [type(x) for x in results if not isinstance(x, ours.Tensor)] == []
    for a, b in zip(results, expected, strict=True):
        assert a.requires_grad == b.requires_grad
        assert_allclose(a.detach().numpy(), b.detach().numpy(), 1e-4, 1e-5, strict=True)


@pytest.mark.full
@pytest.mark.parametrize("case", LAYERS)
def test_a_layer_gives_pytorchs_values_gradients_and_state(case):
    import torch

    torch.manual_seed(0)
    theirs, state, expected = run_layer(torch, case)
    layer, own_state, results = run_layer(ours, case, state)
    assert list(own_state) == list(state)
    assert all(isinstance(module, ours.nn.Module) for module in layer.modules())
    assert [name for name, _ in layer.named_modules()] == [x for x, _ in theirs.named_modules()]
    assert_same(results, expected)


@pytest.mark.full
@pytest.mark.parametrize("case", EXPRESSIONS)
def test_an_expression_gives_pytorchs_values_and_gradients(case):
    import torch

    def run(library):
        with warnings.catch_warnings(action="ignore"):
            return with_gradients(eval(case, names(library, inputs := [])), inputs)

    assert_same(run(ours), run(torch))


@pytest.mark.sampled(4)
@pytest.mark.parametrize("case", LAYERS)
def test_a_layer_can_be_copied_and_pickled_after_a_call(case):
    layer, _, _ = run_layer(ours, case)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert type(twin) is type(layer) and repr(twin) == repr(layer)
        assert all(type(p) is ours.nn.Parameter for p in twin.parameters())
        assert_same(list(twin.state_dict().values()), list(layer.state_dict().values()))


def test_no_layer_is_missing_from_the_table():
    classes = {name for name, x in vars(ours.nn).items() if isinstance(x, type)}
    untested = classes - {case.partition("(")[0] for case in LAYERS}
    containers = {
        f"{kind}{form}" for kind in ("Module", "Parameter") for form in ("", "List", "Dict")
    }
    assert untested == containers | {"RNNBase", "RNNCellBase"}
