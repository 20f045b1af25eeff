"""The built-in layers of PyTorch and Equinox are right, so none may raise an alarm."""

import pytest

from autograd import gradcheck

pytestmark = pytest.mark.full

# A module's source, and the shapes of its inputs. A string is the source of an input.
# fmt: off
ACTIVATIONS = """
    ReLU ReLU6 LeakyReLU PReLU RReLU ELU SELU CELU GELU SiLU Mish GLU Sigmoid LogSigmoid Tanh
    Hardtanh Hardswish Hardsigmoid Softplus Softsign Softshrink Hardshrink Tanhshrink Dropout
    AlphaDropout
"""
PYTORCH = {f"nn.{name}()": [(3, 4)] for name in ACTIVATIONS.split()} | {
    "nn.ReLU(inplace=True)": [(3, 4)], "nn.Softmax(1)": [(3, 4)], "nn.LogSoftmax(1)": [(3, 4)],
    "nn.Linear(4, 2)": [(3, 4)], "nn.Bilinear(2, 3, 2)": [(3, 2), (3, 3)],
    "nn.Linear(3, 2, dtype=torch.cfloat)": ["torch.randn(2, 3, dtype=torch.cfloat)"],
    "nn.Linear(3, 2, dtype=torch.bfloat16)": ["torch.randn(2, 3, dtype=torch.bfloat16)"],
    "nn.Conv1d(2, 2, 3, padding=1, padding_mode='circular')": [(2, 2, 5)],
    "nn.Conv2d(2, 4, 2, groups=2)": [(1, 2, 4, 4)], "nn.Conv3d(1, 2, 2)": [(1, 1, 3, 3, 3)],
    "nn.ConvTranspose2d(2, 1, 2, stride=2)": [(1, 2, 2, 2)], "nn.Unfold(2)": [(1, 1, 3, 3)],
    "nn.Fold(3, 2)": [(1, 4, 4)], "nn.MaxPool2d(2, return_indices=True)": [(1, 2, 4, 4)],
    "nn.AvgPool2d(2)": [(1, 2, 4, 4)], "nn.AdaptiveMaxPool1d(2)": [(1, 2, 5)],
    "nn.AdaptiveAvgPool2d(2)": [(1, 1, 3, 5)], "nn.LPPool1d(2, 2)": [(1, 2, 6)],
    "nn.FractionalMaxPool2d(2, 2)": [(1, 1, 5, 5)], "nn.ReflectionPad2d(1)": [(1, 1, 3, 3)],
    "nn.Upsample(scale_factor=2, mode='bicubic')": [(1, 1, 3, 3)],
    "nn.PixelShuffle(2)": [(1, 4, 2, 2)], "nn.Dropout2d()": [(2, 3, 2, 2)],
    "nn.BatchNorm1d(4)": [(5, 4)], "nn.BatchNorm2d(2, momentum=None)": [(2, 2, 2, 2)],
    "nn.BatchNorm1d(4).eval()": [(5, 4)], "nn.GroupNorm(2, 4)": [(2, 4, 3)],
    "nn.InstanceNorm1d(2, affine=True, track_running_stats=True)": [(2, 2, 4)],
    "nn.LayerNorm(4)": [(3, 4)], "nn.RMSNorm(4)": [(3, 4)], "nn.LocalResponseNorm(2)": [(1, 3, 4)],
    "nn.RNN(2, 3)": [(3, 2, 2)], "nn.GRU(2, 2, 2, dropout=0.3, bidirectional=True)": [(3, 2, 2)],
    "nn.LSTM(2, 3, proj_size=2)": [(3, 2, 2)], "nn.LSTMCell(2, 3)": [(2, 2)],
    "nn.GRU(2, 3)": ["nn.utils.rnn.pack_sequence([torch.randn(3, 2), torch.randn(2, 2)])"],
    "nn.MultiheadAttention(4, 2, dropout=0.2)": [(3, 1, 4)] * 3,
    "nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval()": [(1, 3, 4)],
    "nn.TransformerDecoderLayer(4, 2, 8)": [(3, 1, 4), (2, 1, 4)],
    "nn.Embedding(4, 2, sparse=True)": ["torch.tensor([0, 1, 1])"],
    "nn.EmbeddingBag(4, 2, mode='max')": ["torch.tensor([[0, 1], [3, 2]])"],
    "nn.CosineSimilarity()": [(3, 4)] * 2, "nn.PairwiseDistance()": [(3, 4)] * 2,
    "nn.MSELoss()": [(3, 4)] * 2, "nn.L1Loss()": [(3, 4)] * 2, "nn.HuberLoss()": [(3, 4)] * 2,
    "nn.BCEWithLogitsLoss()": [(3,), "torch.rand(3)"], "nn.BCELoss()": ["torch.rand(3)"] * 2,
    "nn.KLDivLoss(reduction='sum')": [(3,), "torch.rand(3)"],
    "nn.GaussianNLLLoss()": [(3,), (3,), "torch.rand(3)"],
    "nn.CrossEntropyLoss(torch.rand(4), label_smoothing=0.1)": [(3, 4), "torch.tensor([0, 3, 1])"],
    "nn.MultiMarginLoss()": [(3, 4), "torch.tensor([0, 3, 1])"],
    "nn.TripletMarginLoss()": [(3, 4)] * 3,
    "nn.AdaptiveLogSoftmaxWithLoss(4, 5, [2])": [(3, 4), "torch.tensor([0, 4, 3])"],
    "P.weight_norm(nn.Linear(4, 2))": [(3, 4)], "nn.utils.weight_norm(nn.Linear(4, 2))": [(3, 4)],
    "P.spectral_norm(nn.Linear(4, 2)).eval()": [(3, 4)],
    "P.spectral_norm(nn.Linear(4, 1))": [(3, 4)],
    "nn.utils.spectral_norm(nn.Linear(4, 2)).eval()": [(3, 4)],
    "P.orthogonal(nn.Linear(4, 4))": [(3, 4)], "P.orthogonal(nn.Linear(4, 2))": [(3, 4)],
    "P.orthogonal(nn.Linear(4, 4), orthogonal_map='cayley')": [(3, 4)],
    "P.orthogonal(nn.Linear(2, 2, dtype=torch.cfloat))": ["torch.randn(3, 2, dtype=torch.cfloat)"],
    "prune.l1_unstructured(nn.Linear(4, 2), 'weight', 0.5)": [(3, 4)],
    "P.weight_norm(nn.LSTM(2, 2), 'weight_hh_l0')": [(3, 1, 2)],
}
EQUINOX = {
    "Linear(4, 2, key=key)": [(4,)], "Linear(2, 2, dtype='complex64', key=key)": [(2,)],
    "MLP(4, 2, 5, 2, key=key)": [(4,)], "Conv1d(2, 2, 3, key=key)": [(2, 5)],
    "Conv2d(1, 2, 2, key=key)": [(1, 3, 3)], "ConvTranspose2d(1, 2, 2, key=key)": [(1, 2, 2)],
    "MaxPool2d(2, 2)": [(1, 4, 4)], "AvgPool1d(2, 2)": [(2, 4)], "AdaptiveAvgPool1d(2)": [(2, 5)],
    "AdaptiveMaxPool2d(2)": [(1, 4, 4)], "LayerNorm(4)": [(4,)], "RMSNorm(4)": [(4,)],
    "GroupNorm(2, 4)": [(4, 3)], "PReLU()": [(4,)], "GRUCell(2, 3, key=key)": [(2,), (3,)],
    "LSTMCell(2, 3, key=key)": [(2,), "(normal(3), normal(3))"],
    "MultiheadAttention(2, 4, key=key)": [(3, 4)] * 3, "RotaryPositionalEmbedding(4)": [(3, 4)],
    "Embedding(4, 2, key=key)": ["jax.numpy.array(1)"], "Dropout(0.3)": [(8,)],
    "WeightNorm(Linear(4, 2, key=key))": [(4,)],
    "Sequential([Linear(4, 3, key=key), Lambda(jax.nn.gelu)])": [(4,)],
}
# fmt: on


@pytest.mark.thinned(3)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:LSTM with projections")
@pytest.mark.parametrize("source", PYTORCH)
def test_a_module_of_pytorch_passes_and_is_left_as_it_was(source):
    torch = pytest.importorskip("torch")
    from torch.nn.utils import parametrizations, prune

    torch.manual_seed(0)
    names = {"torch": torch, "nn": torch.nn, "P": parametrizations, "prune": prune}
    module = eval(source, names)
    inputs = [eval(x, names) if isinstance(x, str) else torch.randn(x) for x in PYTORCH[source]]
    state = {name: x.clone() for name, x in module.state_dict().items()}
    report = gradcheck(module, *inputs)
    assert report and "float64" not in str(report)
    assert set(report.checked) >= {name for name, _ in module.named_parameters()}
    torch.testing.assert_close(dict(module.state_dict()), state, rtol=0, atol=0)


@pytest.mark.thinned(7)
@pytest.mark.parametrize("source", EQUINOX)
def test_a_layer_of_equinox_passes(source):
    jax, equinox = pytest.importorskip("jax"), pytest.importorskip("equinox")
    keys = iter(jax.random.split(jax.random.key(0), 9))

    def normal(shape):
        return jax.random.normal(next(keys), shape if isinstance(shape, tuple) else (shape,))

    names = {**vars(equinox.nn), "jax": jax, "key": next(keys), "normal": normal}
    layer = eval(source, names)
    inputs = [eval(x, names) if isinstance(x, str) else normal(x) for x in EQUINOX[source]]
    options = {"key": names["key"]} if "Dropout" in source else {}
    report = gradcheck(lambda layer, *xs: layer(*xs, **options), layer, *inputs)
    assert report and "float64" not in str(report)
    parameters = jax.tree.leaves(equinox.filter(layer, equinox.is_inexact_array))
    assert sum(name.startswith("layer") for name in report.checked) == len(parameters)
