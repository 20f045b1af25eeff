"""Options of `nn` that come from PyTorch, and float64 data in a float32 model."""

import itertools

import numpy as np
import pytest

import autograd
import nn
import nn.functional as F
from autograd import Tensor
from glassgrad import torch

MATRIX = np.array([[1.0, 5.0, 2.0], [7.0, 3.0, 4.0]])
A = np.random.default_rng(0).normal(size=(3, 4))


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "Adadelta", "RMSprop", "Adam", "AdamW"])
def test_to_maximize_is_to_minimize_the_negative_also_when_compiled_and_resumed(name):
    a, b = (Tensor(MATRIX, requires_grad=True) for _ in range(2))
    kind = getattr(nn.optim, name)
    up, down = kind([a], 0.1), kind([b], 0.1, weight_decay=0.1)
    up.load_state_dict(kind([a], 0.1, weight_decay=0.1, maximize=True).state_dict())

    def step(optimizer, w, sign):
        optimizer.zero_grad()
        (sign * w.sin().sum()).backward()
        optimizer.step()

    compiled = autograd.compile(lambda: step(up, a, 1), backend="numpy")
    for i in range(6):
        if i == 3:
            up.param_groups[0]["maximize"] = False
        compiled(), step(down, b, -1 if i < 3 else 1)
    np.testing.assert_allclose(a.numpy(), b.numpy())


@pytest.mark.full
def test_ceil_mode_agrees_with_pytorch_on_every_small_window():
    import torch as real

    data = np.random.default_rng(0).normal(size=(1, 2, 7, 8))
    ways = [("max_pool2d", {}), ("avg_pool2d", {}), ("avg_pool2d", {"count_include_pad": False})]
    for n, k, s, p, (name, how) in itertools.product((2, 7), (2, 3), (1, 2, 3, 4), (0, 1), ways):
        if n + 2 * p < k - s + 1:
            continue
        results = []
        for library, functional in ((torch, F), (real, real.nn.functional)):
            x = library.tensor(data[:, :, :n], requires_grad=True)
            y = getattr(functional, name)(x, k, s, p, ceil_mode=True, **how)
            (y * y).sum().backward()
            results.append((y.detach().numpy(), x.grad.numpy()))
        for ours, theirs in zip(*results, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12, strict=True)


def test_float64_data_in_a_float32_model_is_reported_at_its_line():
    class Shifted(nn.Module):
        def __init__(self):
            self.layer = nn.Linear(4, 4)

        def forward(self, x, shift):
            return self.layer(x) + shift

    model = Shifted()
    with pytest.warns(UserWarning, match=r"float64 data of shape \(4,\).*Shifted") as record:
        model(A, autograd.ones(4))
    assert record[0].lineno == Shifted.forward.__code__.co_firstlineno + 1
    assert model(A, autograd.ones(4).float()).dtype == model(A, np.float64(2)).dtype == np.float32
    assert (model(A, 1) - A).dtype == model.double()(A, autograd.ones(4)).dtype == np.float64
