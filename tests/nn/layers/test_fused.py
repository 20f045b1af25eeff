"""On large arrays a layer is one op, which must do what its composed formula does."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor, topological_order
from autograd.ops import fused
from nn import functional as F


def attend(factor=1.0, **how):
    return lambda q, k, v: F.scaled_dot_product_attention(q * factor, k, v, **how)


def gru(**how):
    def run(x, *parameters):
        layer = nn.GRU(3, 4, **how)
        names = [name for name, _ in layer.named_parameters()]
        return nn.functional_call(layer, dict(zip(names, parameters, strict=True)), (x,))[0]

    return run, [(6, 5, 3), *(p.shape for p in nn.GRU(3, 4, **how).parameters())]


HEADS = [(2, 3, 11, 4)] * 3
LAYERS = {
    "gelu": (F.gelu, [(3, 5, 70)]),
    "gelu tanh": (lambda x: F.gelu(x, "tanh"), [(9, 20)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, 9, w, b), [(3, 20, 9), (9,), (9,)]),
    "layer_norm without parameters": (lambda x: F.layer_norm(x, 90), [(90,)]),
    "attention": (attend(scale=0.3), [(3, 9, 4), (3, 7, 4), (3, 7, 5)]),
    "attention causal": (attend(is_causal=True), HEADS),
    "attention with huge scores": (attend(60.0, is_causal=True), HEADS),
    "attention with few keys": (attend(is_causal=True), [(13, 6), (5, 6), (5, 2)]),
    "attention with many keys": (attend(is_causal=True), [(9, 8), (15, 8), (15, 2)]),
    "gru": gru(),
    "gru stacked": gru(num_layers=2, bidirectional=True, bias=False, batch_first=True),
}


@pytest.fixture
def small_blocks(monkeypatch):
    for name, size in {"LARGE": 64, "BLOCK": 64, "QUERIES": 4}.items():
        monkeypatch.setattr(fused, name, size)


def names(out):
    return {node.op.name for node in topological_order(out) if node.op}


def derivatives(function, arrays):
    """The names of the ops; the result, and its first and second derivatives."""
    inputs = [Tensor(x, requires_grad=True) for x in arrays]
    out = function(*inputs)
    out.sin().sum().backward()
    results = [out.numpy(), *(x.grad.numpy() for x in inputs)]
    for x in inputs:
        x.grad = None
    out.sin().sum().backward(create_graph=True)
    sum((x.grad * x.detach().cos()).sum() for x in inputs).backward()
    return names(out), [*results, *(x.grad.numpy() for x in inputs)]


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-11), ("f4", 1e-4)])
@pytest.mark.parametrize("name", LAYERS)
def test_the_op_equals_the_formula(name, dtype, tolerance, small_blocks, monkeypatch):
    (function, shapes), rng = LAYERS[name], np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype(dtype) for shape in shapes]
    ops, results = derivatives(function, arrays)
    monkeypatch.setattr(fused, "LARGE", math.inf)
    steps, expected = derivatives(function, [x.astype("f8") for x in arrays])
    assert name.split()[0] in ops - steps
    for ours, theirs in zip(results, expected, strict=True):
        assert ours.dtype == dtype
        assert_allclose(ours, theirs, 0, tolerance * abs(theirs).max())


@pytest.mark.parametrize("name", ["gelu tanh", "layer_norm", "attention causal", "gru"])
def test_a_jacobian_maps_the_rule_of_a_fused_op(name, small_blocks, monkeypatch):
    (function, shapes), rng = LAYERS[name], np.random.default_rng(1)
    x, *others = [rng.normal(size=shape) for shape in shapes]
    jacobian = autograd.jacobian(lambda x: function(x, *map(Tensor, others)).reshape(-1)[-5:])
    ours = jacobian(x)
    monkeypatch.setattr(fused, "LARGE", math.inf)
    assert_allclose(ours, jacobian(x), 1e-9, 1e-12)


def test_a_broken_key_does_not_reach_earlier_queries(small_blocks):
    q, k, v = np.random.default_rng(2).normal(size=(3, 2, 10, 4))
    expected = attend(is_causal=True)(q, k, v).numpy()
    k[:, 6] = np.nan
    out = attend(is_causal=True)(q, k, v).numpy()
    assert_allclose(out[:, :6], expected[:, :6])
    assert np.isnan(out[:, 6:]).all()


def test_small_arrays_mixed_dtypes_and_observers_get_the_formula():
    x = Tensor(np.ones((fused.LARGE // 8, 8), "f4"), requires_grad=True)
    assert names(F.gelu(x)) == {"gelu"}
    assert "erf" in names(F.gelu(x[:2]))
    assert F.layer_norm(x, 8, Tensor(np.ones(8), requires_grad=True)).dtype == np.float64
    with autograd.detect_anomaly():
        assert "erf" in names(F.gelu(x))
