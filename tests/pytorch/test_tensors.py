"""`glassgrad.torch`'s tensors: what the statements cannot show, and the engine's tools on them."""

import base64
import gc
import gzip
import importlib
import itertools
import operator
import pickle
import re
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from glassgrad import torch

A = np.random.default_rng(0).normal(size=(3, 4))


def leaf(dtype=torch.float32):
    return torch.tensor(A, dtype=dtype, requires_grad=True)


def habits(x):
    """Each of these calls means something else on an `autograd.Tensor`."""
    first, rest = x.transpose(0, 1).split([1, 3])
    return x.max(1)[0].std() + (first.repeat(3, 1) * rest.sort(0)[0]).norm(2)


def test_a_missing_name_or_argument_says_so():
    for module in ("", ".linalg", ".special", ".func", ".autograd", ".cuda", ".backends.cudnn"):
        with pytest.raises(AttributeError, match=r"has no 'nothing'.*part of PyTorch"):
            importlib.import_module(f"glassgrad.torch{module}").nothing  # noqa: B018
    with pytest.raises(TypeError, match="layout"):
        torch.zeros(2, layout=None)
    for call in (lambda: torch.ones(1, dtype=torch.bfloat16), lambda: leaf().to(torch.bfloat16)):
        with pytest.raises(TypeError, match="bfloat16"):
            call()
    for call in (torch.onnx.export, torch.distributed.init_process_group, torch.jit.trace):
        with pytest.raises(NotImplementedError, match="does not have"):
            call()


def test_the_latest_graph_can_be_drawn_and_the_next_backward_frees_it():
    w, total, hidden = leaf(), 0, []
    for _ in range(3):
        h = (w * w).tanh()
        hidden.append(weakref.ref(h))
        loss = h.pow(2).sum()
        loss.backward()
        total += loss
        first = loss if len(hidden) == 1 else first  # noqa: F821
    del h
    gc.collect()
    assert [x() is not None for x in hidden] == [False, False, True]
    assert "tanh" in autograd.draw(loss).source
    assert total.item() == pytest.approx(3 * (np.tanh(A * A) ** 2).sum())
    with pytest.raises(RuntimeError, match="freed"):
        first.backward()


def test_a_compiled_step_keeps_pytorchs_meanings_and_writes_through_data():
    def step(w, scale):
        w.grad = None
        loss = habits(w) * scale + (w * torch.arange(4)).sum() + torch.ones(2).sum()
        loss.backward()
        w.grad.data.clamp_(-1, 1)
        w.data.mul_(0.9).sub_(w.grad, alpha=0.1)
        w.data -= 0.01 * w.grad
        w.data = w.data + 0.1
        return loss

    ours, plain = leaf(), leaf()
    compiled = autograd.compile(step, backend="numpy", strict=True)
    for i in range(6):
        torch.testing.assert_close(compiled(ours, 1.0 + i), step(plain, 1.0 + i))
    torch.testing.assert_close([ours, ours.grad], [plain, plain.grad])
    assert type(compiled(ours, 1.0)) is type(ours.grad) is torch.Tensor


def test_the_tools_give_a_function_tensors_with_pytorchs_meanings(tmp_path):
    x = leaf(torch.float64)
    loss = habits(x)
    loss.backward()
    assert autograd.gradcheck(habits, x)
    assert_allclose(autograd.grad(habits)(x.detach()).numpy(), x.grad.numpy())
    assert_allclose(autograd.vmap(habits)(x.detach()[None]).numpy(), [loss.item()])
    assert "std" in autograd.draw(loss).source and "std" in str(autograd.explain(loss, x))
    autograd.explore(loss, tmp_path / "page.html")
    records = re.search(r"H4sI[\w+/=]+", (tmp_path / "page.html").read_text("utf-8"))[0]
    assert b"std" in gzip.decompress(base64.b64decode(records))


def test_the_layers_of_nn_hand_the_class_on():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.BatchNorm1d(4))
    ours, plain = model(leaf()), model(autograd.Tensor(A))
    assert type(ours) is torch.Tensor and type(plain) is autograd.Tensor
    assert_allclose(ours.detach().numpy(), plain.numpy(), rtol=1e-5)


class Polar(torch.autograd.Function):
    factor = 1

    @staticmethod
    def forward(ctx, x, y):
        r, sign = (x * x + y * y).sqrt(), x.sign()
        ctx.save_for_backward(x, y, r)
        ctx.mark_non_differentiable(sign)
        return r, sign, torch.atan2(y, x).sum()

    @staticmethod
    def backward(ctx, g, _, h):
        x, y, r = ctx.saved_tensors
        return Polar.factor * g * x / r - h * y / r**2, g * y / r + h * x / r**2


def with_function(x):
    r, sign, angle = Polar.apply(x, x**2 + 1)
    assert not sign.requires_grad
    return (r**3 * sign).sum() * angle


def without_function(x):
    y = x**2 + 1
    return ((x * x + y * y) ** 1.5 * x.sign()).sum() * torch.atan2(y, x).sum()


def test_a_function_with_several_outputs_has_first_and_second_derivatives():
    x = leaf(torch.float64).detach()
    for derivative in (
        torch.func.grad,
        torch.func.hessian,
        lambda f: torch.vmap(torch.func.grad(f)),
    ):
        torch.testing.assert_close(derivative(with_function)(x), derivative(without_function)(x))


def test_gradcheck_names_the_function_at_fault(monkeypatch):
    assert torch.autograd.gradcheck(with_function, leaf(torch.float64))
    monkeypatch.setattr(Polar, "factor", 2)
    with pytest.raises(autograd.GradcheckError, match="Polar"):
        torch.autograd.gradcheck(with_function, leaf(torch.float64))


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_step_with_a_function_compiles(backend):
    def step(w, f):
        w.grad = None
        loss = f(w)
        loss.backward()
        with torch.no_grad():
            w -= 1e-4 * w.grad
        return loss

    ours, plain = leaf(torch.float64), leaf(torch.float64)
    compiled = autograd.compile(lambda: step(ours, with_function), backend, strict=True)
    for _ in range(6):
        torch.testing.assert_close(compiled(), step(plain, without_function))
    torch.testing.assert_close(ours, plain)


def test_tensors_and_functions_can_be_pickled():
    w = leaf()
    w.data.mul_(2)
    again = pickle.loads(pickle.dumps(w))
    assert type(again) is torch.Tensor and again.requires_grad and again.equal(w)
    for x in (torch.softmax, torch.zeros, torch.mm, torch.linalg.norm, torch.long, torch.bfloat16):
        assert pickle.loads(pickle.dumps(x)) is x


@pytest.mark.full
def test_every_pair_of_operands_gives_pytorchs_dtype():
    import torch as real

    def operands(library):
        names = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
        dtypes = [getattr(library, name) for name in names]
        return [True, 1, 1.0, *(library.ones(n, dtype=d) for d in dtypes for n in ((), (1,)))]

    rows = list(zip(operands(torch), operands(real), strict=True))
    ops = (operator.add, operator.mul, operator.truediv, operator.lt, operator.floordiv, pow)
    compared = 0
    for (a, x), (b, y), op in itertools.product(rows[3:], rows, ops):
        for ours, theirs in (((a, b), (x, y)), ((b, a), (y, x))):
            try:
                expected = op(*theirs)
            except RuntimeError:  # it has no such kernel for booleans
                continue
            if op is pow and expected.dtype == real.bool:
                continue  # NumPy has no power of booleans either, and takes them as int8
            assert str(op(*ours).dtype) == str(expected.dtype), (op, theirs)
            compared += 1
    assert compared > 3000
