"""Hooks on modules and tensors. Their agreement with PyTorch is among its statements."""

import copy
import gc
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import CompileWarning, Tensor

X = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
REGISTER = {
    "before": lambda layer, note: layer.register_forward_pre_hook(lambda *_: note(1)),
    "after": lambda layer, note: layer.register_forward_hook(lambda *_: note(1)),
    "entering": lambda layer, note: layer.register_full_backward_pre_hook(lambda *_: note(1)),
    "leaving": lambda layer, note: layer.register_full_backward_hook(lambda *_: note(1)),
    "tensor": lambda layer, note: layer.weight.register_hook(lambda g: note(1)),
}


@pytest.mark.parametrize("kind", REGISTER)
def test_a_hook_fires_on_every_call_of_a_step_that_was_compiled_before(kind):
    model, calls = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)), []

    @autograd.compile(backend="numpy")
    def step(x):
        model.zero_grad()
        model(x).sum().backward()

    for _ in range(3):
        step(X)
    expected = model[0].weight.grad.numpy()
    with REGISTER[kind](model[2], calls.append), pytest.warns(CompileWarning, match="hook"):
        for _ in range(4):
            step(X)
    assert_allclose(model[0].weight.grad, expected, 1e-5)
    step(X)
    assert len(calls) == 4


def test_hooks_fire_in_fit():
    model, calls = nn.Linear(3, 1), []
    model.register_forward_hook(lambda *_: calls.append("forward"))
    model.weight.register_hook(lambda g: calls.append("backward") or g * 0)
    before = model.weight.numpy()
    nn.fit(model, X, X[:, :1], loss=nn.MSELoss(), epochs=300, batch_size=5, compile="auto")
    assert calls.count("backward") == 300 <= calls.count("forward")
    assert_allclose(model.weight.numpy(), before)


def test_order_keywords_and_copies():
    layer, calls = nn.Identity(), []
    layer.register_forward_hook(lambda module, args, out: out + 1)
    layer.register_forward_hook(lambda module, args, out: out * 10, prepend=True)
    handle = layer.register_forward_pre_hook(lambda *a: calls.append(a[1:]), with_kwargs=True)
    assert layer(2) == copy.deepcopy(layer)(2) == 21
    handle.remove()
    handle.remove()
    assert layer(3) == 31 and calls == [((2,), {})] * 2


def test_a_hook_that_writes_to_its_gradient_reaches_no_other():
    a, b = (Tensor([1.0, 2.0], requires_grad=True) for _ in range(2))
    b.register_hook(lambda g: g.mul_(5))
    ((a + b) * 2).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 2], [10, 10])


def test_a_wrong_result_is_refused_and_a_hook_goes_with_its_tensor():
    w = Tensor([1.0, 2.0], requires_grad=True)
    with w.register_hook(lambda g: g[:1]), pytest.raises(ValueError, match="shape"):
        w.sum().backward()
    with pytest.raises(RuntimeError, match="not tracked"):
        w.detach().register_hook(print)
    w.register_hook(print)
    serial = w.serial
    del w
    gc.collect()
    assert serial not in sys.modules["autograd.core.backward"].HOOKS


def test_a_sweep_from_inside_a_call_gets_no_stale_gradient():
    layer, kept, seen = nn.Linear(2, 1), [], []
    layer.register_forward_hook(lambda module, args, out: kept.append(out))
    layer.register_full_backward_hook(lambda module, gin, gout: seen.append(gout[0].item()))
    x = Tensor([1.0, 2.0], requires_grad=True)
    out = layer(x)
    for root, factor in [(kept[0], 2), (out, 3), (kept[0], 5), (out, 7)]:
        (root * factor).sum().backward()
    assert seen == [3, 7]
    assert_allclose(x.grad, 17 * layer.weight.numpy()[0], 1e-6)
