"""Attention and transformers, against PyTorch, finite differences and `compile`."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from nn import functional as F

rng = np.random.default_rng(0)
Q, K, V = rng.normal(size=(3, 2, 4)), rng.normal(size=(5, 2, 4)), rng.normal(size=(5, 2, 4))
PADDING = np.array([[False] * 5, [False] * 3 + [True] * 2])
FUTURE, BIAS = ~np.tri(3, 5, dtype=bool), rng.normal(size=(4, 3, 5))
CAUSAL = np.where(np.tri(3), 0.0, -np.inf)


def heads(*arguments, **options):
    return lambda lib: lib.MultiheadAttention(4, 2, *arguments, **options)


def encoder(**options):
    return lambda lib: lib.TransformerEncoderLayer(4, 2, 3, 0.0, **options)


def decoder(**options):
    return lambda lib: lib.TransformerDecoderLayer(4, 2, 3, 0.0, **options)


CASES = {
    "self": (heads(), [Q, Q, Q], {}),
    "masks": (heads(), [Q, K, V], {"key_padding_mask": PADDING, "attn_mask": FUTURE}),
    "a bias for each head": (
        heads(),
        [Q, K, V],
        {"attn_mask": BIAS, "average_attn_weights": False},
    ),
    "batch first": (heads(bias=False, batch_first=True), [K, K, V], {"need_weights": False}),
    "no batch": (heads(), [Q[:, 0], K[:, 0], V[:, 0]], {"key_padding_mask": PADDING[1]}),
    "other sizes": (heads(kdim=3, vdim=2), [Q, K[..., :3], V[..., :2]], {}),
    "more keys": (heads(0.0, True, True, True), [Q, K, V], {"key_padding_mask": PADDING}),
    "more keys, floats": (heads(add_zero_attn=True), [Q, K, V], {"attn_mask": BIAS}),
    "encoder layer": (encoder(), [K], {"src_key_padding_mask": PADDING}),
    "norm first": (
        encoder(norm_first=True, activation="gelu", bias=False),
        [Q],
        {"src_mask": CAUSAL, "is_causal": True},
    ),
    "decoder layer": (decoder(), [Q, K], {"tgt_mask": CAUSAL, "memory_key_padding_mask": PADDING}),
    "encoder": (
        lambda lib: lib.TransformerEncoder(encoder(batch_first=True)(lib), 2, lib.LayerNorm(4)),
        [Q],
        {},
    ),
    "decoder": (
        lambda lib: lib.TransformerDecoder(decoder(norm_first=True)(lib), 2),
        [Q, K],
        {"memory_mask": FUTURE},
    ),
    "transformer": (
        lambda lib: lib.Transformer(4, 2, 1, 1, 3, 0.0),
        [K, Q],
        {"tgt_mask": CAUSAL, "src_key_padding_mask": PADDING},
    ),
}
each_case = pytest.mark.parametrize(("build", "inputs", "options"), CASES.values(), ids=CASES)


def results(result):
    return [x for x in result if x is not None] if isinstance(result, tuple) else [result]


def loss_of(result):
    return sum((y + 0.3).sin().sum() for y in results(result))


def assert_close(ours, theirs):
    assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-9, 1e-9, strict=True)


def for_pytorch(options):
    import torch

    return {k: torch.tensor(x) if isinstance(x, np.ndarray) else x for k, x in options.items()}


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@each_case
def test_values_and_gradients_are_pytorchs(build, inputs, options):
    import torch

    torch.manual_seed(0)
    ours, theirs = build(nn).double(), build(torch.nn).double()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    pairs = {id(x): (Tensor(x, True), torch.tensor(x, requires_grad=True)) for x in inputs}
    result = ours(*(pairs[id(x)][0] for x in inputs), **options)
    expected = theirs(*(pairs[id(x)][1] for x in inputs), **for_pytorch(options))
    for a, b in zip(results(result), results(expected), strict=True):
        assert_close(a, b)
    loss_of(result).backward()
    loss_of(expected).backward()
    for a, b in [*pairs.values(), *zip(ours.parameters(), theirs.parameters(), strict=True)]:
        assert_close(a.grad, b.grad)


@each_case
@pytest.mark.sampled(4)
def test_gradcheck_passes_and_float32_stays(build, inputs, options):
    layer = build(nn)
    assert {y.dtype.name for y in results(layer(*inputs, **options))} == {"float32"}
    layer.double()
    assert autograd.gradcheck(lambda *xs: loss_of(layer(*xs, **options)), *inputs).verdict == "pass"


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *((name, "numpy") for name in CASES),
        *(pytest.param(x, "native", marks=pytest.mark.full) for x in ["masks", "transformer"]),
    ],
)
@pytest.mark.sampled(5)
def test_compiled_training_equals_eager(name, backend):
    build, inputs, options = CASES[name]

    def train(layer, wrap):
        optimizer = nn.optim.SGD(layer.parameters(), lr=0.05)

        @wrap
        def step(*inputs):
            optimizer.zero_grad()
            loss = loss_of(layer(*inputs, **options))
            loss.backward()
            optimizer.step()
            return loss

        return [*(step(*(x + i for x in inputs)) for i in range(4)), *layer.parameters()]

    layer = build(nn).double()
    eager = train(copy.deepcopy(layer), lambda step: step)
    compiled = train(layer, lambda step: autograd.compile(step, backend=backend, strict=True))
    for a, b in zip(compiled, eager, strict=True):
        assert_close(a, b)


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {"is_causal": True, "scale": 0.3},
        {"attn_mask": BIAS},
        {"attn_mask": FUTURE & (np.arange(3) != 1)[:, None]},  # one query may attend to nothing
        {"attn_mask": np.where(np.tri(3, 5, -1), 1.0, -np.inf)},
        {"enable_gqa": True},
    ],
)
def test_scaled_dot_product_attention_is_pytorchs(options):
    import torch

    rng, shared = np.random.default_rng(1), 2 if "enable_gqa" in options else 4
    arrays = [rng.normal(size=s) for s in [(2, 4, 3, 6), (2, shared, 5, 6), (2, shared, 5, 2)]]
    ours = [Tensor(x, True) for x in arrays]
    theirs = [torch.tensor(x, requires_grad=True) for x in arrays]
    result = F.scaled_dot_product_attention(*ours, **options)
    expected = torch.nn.functional.scaled_dot_product_attention(*theirs, **for_pytorch(options))
    assert_close(result, expected)
    loss_of(result).backward()
    loss_of(expected).backward()
    for a, b in zip(ours, theirs, strict=True):
        assert_close(a.grad, b.grad)


def test_a_causal_mask_is_no_anomaly_and_needs_no_tensor():
    layer, mask = encoder()(nn), nn.Transformer.generate_square_subsequent_mask(3)
    with autograd.detect_anomaly():
        out = layer(Q, is_causal=True)
        out.sum().backward()
    assert_close(out, layer(Q, mask))
    assert_allclose(out[:2].numpy(), layer(Q[:2], is_causal=True).numpy(), atol=1e-6)


def test_scores_that_overflow_float16():
    x = np.float16([[300, 300], [-300, -300]])
    assert_allclose(F.scaled_dot_product_attention(x, x, x).numpy(), x, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.MultiheadAttention(5, 2), "2 heads cannot share 5"),
        (lambda: heads()(nn)(Q, K, V[:4]), "a value for each key"),
        (lambda: heads()(nn)(Q, K, V, PADDING.T), r"shape \(2, 5\).*batch_first"),
        (lambda: heads()(nn)(Q, K, V, PADDING * 1), "booleans"),
        (lambda: F.scaled_dot_product_attention(Q, Q, Q, FUTURE), "does not fit the scores"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
