"""Large layers, losses and updates run on kernels, which must do what their formulas do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import Tensor, topological_order
from autograd.composites import blocks, schedule
from autograd.composites.recurrence import Recurrence
from autograd.jit.derived import Kernel
from glassgrad import torch
from nn import functional as F

pytestmark = pytest.mark.usefixtures("kernels_at_once")


def attend(factor=1.0, **how):
    return lambda q, k, v: F.scaled_dot_product_attention(q * factor, k, v, **how)


def gru(**how):
    def run(x, *parameters):
        layer = nn.GRU(3, 16, **how)
        names = [name for name, _ in layer.named_parameters()]
        return nn.functional_call(layer, dict(zip(names, parameters, strict=True)), (x,))[0]

    return run, [(17, 16, 3), *(p.shape for p in nn.GRU(3, 16, **how).parameters())]


def heads(x):
    q, k, v = (part.reshape(2, 9, 3, 4).swapaxes(1, 2) for part in autograd.split(x, 3, -1))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).swapaxes(1, 2)


def convolutions(x, w, b):
    return F.conv2d(F.max_pool2d(F.conv2d(x, w, b, padding=1), 2), w, padding="same")


def batch_norm(x, w, b):
    mean, variance = Tensor(np.zeros(3, x.dtype)), Tensor(np.ones(3, x.dtype))
    out = F.batch_norm(x, mean, variance, w, b, training=True)
    return F.batch_norm(out, mean, variance, w, b)


def dropping(q, k, v):
    with autograd.seed(0):
        return F.dropout(F.scaled_dot_product_attention(q, k, v, dropout_p=0.3), 0.4)


LABELS = np.array([0, 3, -100, 2, 1, 1, 4])
LAYERS = {
    "attention on slices": (heads, [(2, 9, 36)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, 9, w, b), [(3, 20, 9), (9,), (9,)]),
    "layer_norm without parameters": (lambda x: F.layer_norm(x, (2, 45)), [(2, 45)]),
    "rms_norm": (lambda x, w: F.rms_norm(x, 9, w), [(20, 9), (9,)]),
    "batch_norm": (batch_norm, [(4, 3, 5, 2), (3,), (3,)]),
    "group_norm": (lambda x, w: F.group_norm(x, 2, w), [(3, 4, 5), (4,)]),
    "conv_transpose2d": (
        lambda x, w: F.avg_pool2d(F.silu(F.conv_transpose2d(x, w, stride=2)), 2),
        [(2, 3, 4, 5), (3, 2, 3, 3)],
    ),
    "dropout": (dropping, [(2, 9, 4), (2, 7, 4), (2, 7, 3000)]),
    "gelu": (F.gelu, [(3, 5, 70)]),
    "gelu tanh": (lambda x: F.gelu(x.T, "tanh"), [(9, 20)]),
    "relu": (F.relu, [(300, 230)]),
    "linear": (F.linear, [(3, 24, 61), (67, 61), (67,)]),
    "linear without bias": (F.linear, [(72, 61), (67, 61)]),
    "convolutions": (convolutions, [(2, 3, 9, 8), (3, 3, 2, 3), (3,)]),
    "cross_entropy": (lambda z: F.cross_entropy(z, LABELS, label_smoothing=0.1), [(7, 50)]),
    "attention": (attend(scale=0.3), [(3, 9, 4), (7, 4), (3, 7, 5)]),
    "attention with a mask": (attend(attn_mask=np.tri(9, 7, -1, bool)), [(9, 4), (7, 4), (7, 5)]),
    "attention with huge scores": (attend(60.0, is_causal=True), [(2, 3, 11, 4)] * 3),
    "attention with few keys": (attend(is_causal=True), [(13, 6), (5, 6), (5, 2)]),
    "long causal attention": (attend(is_causal=True), [(2, 260, 3)] * 3),
    "gru": gru(),
    "gru both ways": gru(bidirectional=True, bias=False, batch_first=True),
}


def has_kernel(out):
    return any(isinstance(node.op, Kernel) for node in topological_order(out))


def derivatives(function, arrays):
    """Whether a kernel ran; the result, and its first and second derivatives."""
    inputs = [Tensor(x, requires_grad=True) for x in arrays]
    out = function(*inputs)
    out.sin().sum().backward()
    results = [out.numpy(), *(x.grad.numpy() for x in inputs)]
    for x in inputs:
        x.grad = None
    out.sin().sum().backward(create_graph=True)
    sum((x.grad * x.detach().cos()).sum() for x in inputs).backward()
    return has_kernel(out), [*results, *(x.grad.numpy() for x in inputs)]


def without_llvmlite(monkeypatch):
    monkeypatch.setattr(schedule, "has_llvm", lambda: False)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-4), ("f8", 1e-11)])
@pytest.mark.parametrize("name", LAYERS)
def test_the_kernel_equals_the_formula(name, dtype, tolerance, monkeypatch):
    (function, shapes), rng = LAYERS[name], np.random.default_rng(0)
    scale = 0.3 if name.startswith(("gru", "conv", "linear")) else 1.0
    arrays = [scale * rng.normal(size=shape).astype(dtype) for shape in shapes]
    is_fused, results = derivatives(function, arrays)
    without_llvmlite(monkeypatch)
    is_plain_fused, expected = derivatives(function, [x.astype("f8") for x in arrays])
    assert is_fused and not is_plain_fused
    for ours, theirs in zip(results, expected, strict=True):
        assert ours.dtype == dtype
        assert_allclose(ours, theirs, 0, tolerance * abs(theirs).max())


@pytest.mark.parametrize(
    "name",
    ["gelu", "layer_norm", "rms_norm", "attention on slices", "attention with huge scores"],
)
def test_blocks_on_numpy_equal_the_formula(name, monkeypatch):
    (function, shapes), rng = LAYERS[name], np.random.default_rng(0)
    arrays = [rng.normal(size=shape) for shape in shapes]
    without_llvmlite(monkeypatch)
    _, expected = derivatives(function, arrays)
    monkeypatch.setattr(blocks, "BLOCK", 80)
    monkeypatch.setattr(blocks, "BEYOND_CACHE", 80)
    out = function(*(Tensor(x, requires_grad=True) for x in arrays))
    assert any(isinstance(node.op, blocks.Blockwise) for node in topological_order(out))
    for ours, theirs in zip(derivatives(function, arrays)[1], expected, strict=True):
        assert_allclose(ours, theirs, 0, 1e-11 * abs(theirs).max())


@pytest.mark.parametrize("block", [80, 1 << 17])
@pytest.mark.parametrize("bias", [True, False])
def test_a_gru_on_numpy_equals_a_loop_over_its_cell(bias, block, monkeypatch):
    layer, cell = nn.GRU(3, 16, bias=bias), nn.GRUCell(3, 16, bias=bias)

    def call(module, parameters, *inputs):
        names = [name for name, _ in module.named_parameters()]
        return nn.functional_call(module, dict(zip(names, parameters, strict=True)), inputs)

    def whole(x, h, *parameters):
        states, last = call(layer, parameters, x, h[None])
        assert any(isinstance(node.op, Recurrence) for node in topological_order(states))
        return states * last

    def loop(x, h, *parameters):
        states = autograd.stack([h := call(cell, parameters, step, h) for step in x])
        return states * h

    rng, shapes = np.random.default_rng(0), [(19, 9, 3), (9, 16)]
    arrays = [0.5 * rng.normal(size=s) for s in shapes + [p.shape for p in cell.parameters()]]
    without_llvmlite(monkeypatch)
    monkeypatch.setattr(blocks, "BLOCK", block)
    for ours, theirs in zip(
        derivatives(whole, arrays)[1], derivatives(loop, arrays)[1], strict=True
    ):
        assert_allclose(ours, theirs, 0, 1e-11 * abs(theirs).max())


@pytest.mark.parametrize("name", ["gelu tanh", "layer_norm", "attention"])
def test_a_jacobian_maps_the_formula_of_a_kernel(name, monkeypatch):
    (function, shapes), rng = LAYERS[name], np.random.default_rng(1)
    x, *others = [rng.normal(size=shape) for shape in shapes]
    jacobian = autograd.jacobian(lambda x: function(x, *map(Tensor, others)).reshape(-1)[-5:])
    ours = jacobian(x)
    without_llvmlite(monkeypatch)
    assert_allclose(ours, jacobian(x), 1e-9, 1e-12)


def test_products_join_a_run_that_has_kernels(monkeypatch):
    def function(a, b):
        return F.gelu(a) @ b.mT

    rng = np.random.default_rng(4)
    arrays = [0.1 * rng.normal(size=shape) for shape in [(2, 70, 65), (67, 65)]]
    _, results = derivatives(function, arrays)
    assert sum(kernel.name == "matmul" for kernel in schedule._cache.values() if kernel) >= 3
    without_llvmlite(monkeypatch)
    for ours, theirs in zip(results, derivatives(function, arrays)[1], strict=True):
        assert_allclose(ours, theirs, 0, 1e-11 * abs(theirs).max())


@pytest.mark.parametrize(("keys", "p"), [(260, 0.0), (90, 0.0), (290, 0.3)])
def test_long_causal_attention_equals_that_with_a_mask(keys, p, monkeypatch):
    rng = np.random.default_rng(5)
    arrays = [rng.normal(size=shape) for shape in [(2, 260, 3), (keys, 3), (2, keys, 4)]]
    without_llvmlite(monkeypatch)
    results = []
    for how in ({"is_causal": True}, {"attn_mask": np.tri(260, keys, dtype=bool)}):
        with autograd.seed(0):
            results.append(derivatives(attend(dropout_p=p, **how), arrays)[1])
    for ours, theirs in zip(*results, strict=True):
        assert_allclose(ours, theirs, 0, 1e-11 * abs(theirs).max())


def test_a_broken_key_does_not_reach_earlier_queries():
    q, k, v = np.random.default_rng(2).normal(size=(3, 2, 10, 4))
    expected = attend(is_causal=True)(q, k, v).numpy()
    k[:, 6] = np.nan
    out = attend(is_causal=True)(q, k, v).numpy()
    assert_allclose(out[:, :6], expected[:, :6])
    assert np.isnan(out[:, 6:]).all()


def test_a_bad_label_raises_as_it_does_without_a_kernel():
    z = Tensor(np.zeros((3, 100)), requires_grad=True)
    assert has_kernel(F.cross_entropy(z, [0, 1, 2]))
    with pytest.raises(ValueError, match="from 0 to 99, got 700"):
        F.cross_entropy(z, [0, 700, 2])


def test_a_reshape_of_a_convolution_is_a_view_where_it_is_without_a_kernel(monkeypatch):
    def written(shape):
        out = F.conv2d(np.ones((2, 3, 5, 5)), np.ones((4, 3, 2, 2)))
        out.reshape(shape)[...] = 0
        return out.numpy()

    shapes = [(2, -1), (-1,), (2, 4, 16), (8, 16)]
    ours = [written(shape) for shape in shapes]
    without_llvmlite(monkeypatch)
    assert_array_equal(ours, [written(shape) for shape in shapes])


def test_pytorchs_tensors_keep_their_class():
    layer, x = torch.nn.LayerNorm(8), torch.randn(20, 8, requires_grad=True)
    out = layer(x)
    out.square().sum().backward()
    assert has_kernel(out)
    with torch.no_grad():
        assert {type(y) for y in (out, x.grad, layer(x))} == {torch.Tensor}


OPTIMIZERS = [
    ("AdamW", {"amsgrad": True}),
    ("SGD", {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.1}),
    ("Adam", {"maximize": True, "weight_decay": 0.1}),
    ("SGD", {}),
    ("RMSprop", {"centered": True, "momentum": 0.5}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 1.0}),
    ("Adadelta", {}),
]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_an_update_on_a_kernel_equals_the_formula(name, settings, monkeypatch):
    def trained():
        rng = np.random.default_rng(3)
        kinds = [((5, 7), "f4"), ((3,), "f8"), ((), "f4")]
        ws = [Tensor(rng.normal(size=s), requires_grad=True, dtype=dtype) for s, dtype in kinds]
        groups = [{"params": ws[:1]}, {"params": ws[1:], "lr": 0.05}]
        optimizer, snapshots = getattr(nn.optim, name)(groups, lr=0.1, **settings), []
        for step in range(8):
            optimizer.zero_grad()
            sum((w.T**3).sin().sum() for w in ws[: 2 if step == 4 else 3]).backward()
            optimizer.param_groups[0]["lr"] *= 0.9
            if step == 6:
                optimizer.param_groups[0]["weight_decay"] = 0.3
            optimizer.step()
            snapshots += [x.detach() for w in ws for x in (w, *optimizer.state[w].values())]
        return snapshots

    ours = trained()
    assert any(schedule._cache.values())
    without_llvmlite(monkeypatch)
    for x, y in zip(ours, trained(), strict=True):
        assert x.dtype == y.dtype
        assert_allclose(x.numpy(), y.numpy(), 1e-4, 1e-6)
