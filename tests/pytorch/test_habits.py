"""What PyTorch's users type without thinking works, or says that it means something else."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import autograd as torch
import nn
import nn.functional as F
from autograd import GraphWarning, Tensor

MATRIX = np.array([[1.0, 5.0, 2.0], [7.0, 3.0, 4.0]])


def numbers(x):
    return [*map(numbers, x)] if isinstance(x, tuple | list) else x.tolist()


def test_data_is_a_tensor_only_for_a_pytorch_program():
    w = Tensor(MATRIX, requires_grad=True)
    assert type(eval("w.data", {"w": w})) is np.ndarray
    twin = w.data.clone()
    assert type(twin) is Tensor and not twin.requires_grad
    loss = (w * w).sum()
    result = w.data.mul_(2).add_(w)  # by then w is doubled
    assert w.tolist() == result.tolist() == (4 * MATRIX).tolist() and w.is_leaf
    assert type(pickle.loads(pickle.dumps(result))) is Tensor
    loss.backward()
    assert w.grad.tolist() == (2 * MATRIX).tolist()  # the graph keeps what it saw


def test_no_write_through_data_is_lost_without_a_word():
    w = Tensor(MATRIX, requires_grad=True)
    kept = w.data
    kept.add_(1)
    w.data[0] += 1
    w.data -= 0.5 * w
    assert w.tolist() == ((MATRIX + np.array([[2], [1]])) / 2).tolist()
    w.data[0].zero_()
    with pytest.warns(GraphWarning, match="lacks a write"):
        w.sum()


def test_a_compiled_step_writes_through_data():
    def step(w):
        w.grad = None
        (w * w).sum().backward()
        w.grad.data.clamp_(-4, 4)
        w.data.mul_(0.5).sub_(w.grad, alpha=0.1)

    w, expected, compiled = Tensor(MATRIX, requires_grad=True), MATRIX, torch.compile(step)
    for _ in range(4):
        compiled(w)
        expected = 0.5 * expected - 0.1 * np.clip(2 * expected, -4, 4)
    np.testing.assert_allclose(w.numpy(), expected)


@pytest.mark.parametrize(
    "call",
    [
        "x.max(1)", "x.min(0)", "x.sort()", "x.std()", "x.var(0)", "x.norm(2)", "x.T.split(3)",
        "x.repeat(2, 1)", "x[0].repeat(2)", "x.nonzero()",
    ],
)  # fmt: skip
def test_a_call_with_numpys_meaning_warns_only_a_pytorch_program_and_both_cures_are_quiet(call):
    x = Tensor(MATRIX)
    quiet = eval(call, {"x": x, "torch": copy})
    with pytest.warns(GraphWarning, match="NumPy's meaning") as caught:
        loud = eval(call, {"x": x, "torch": torch})
    assert len(caught) == 1 and caught[0].filename == "<string>" and repr(loud) == repr(quiet)
    cures = str(caught[0].message).split("Write ")[1].removesuffix(" to keep this one.")
    theirs, ours = cures.split(" for PyTorch's result, or ")
    subject = call.rpartition(".")[0]
    kept = eval(f"{subject}.{ours}")
    assert numbers(kept) == numbers(quiet) != numbers(eval(f"{subject}.{theirs}"))


def test_calls_on_which_the_libraries_agree_are_quiet():
    x = Tensor(MATRIX)
    assert torch.max(x).item() == 7 and torch.max(x, x).shape == (2, 3)
    np.testing.assert_allclose([x.std(0, False), np.std(x, 0)], [MATRIX.std(0)] * 2)
    found = x.max(dim=1).indices
    assert x[0].norm(1).item() == 8 and found.tolist() == [1, 0]


def test_only_a_pytorch_program_may_squeeze_a_longer_axis():
    x = Tensor(MATRIX)
    assert x.squeeze(1).shape == (2, 3)
    with pytest.raises(ValueError, match="squeeze"):
        eval("x.squeeze(1)", {"x": x})


class Polar(torch.Function):
    @staticmethod
    def forward(ctx, x, y):
        r, sign = (x * x + y * y).sqrt(), x.sign()
        ctx.save_for_backward(x, y, r)
        ctx.mark_non_differentiable(sign)
        return r, sign, torch.atan2(y, x).sum()

    @staticmethod
    def backward(ctx, g, _, h):
        x, y, r = ctx.saved_tensors
        return g * x / r - h * y / r**2, g * y / r + h * x / r**2


def test_a_function_with_several_outputs_has_first_and_second_derivatives():
    def ours(x):
        r, sign, angle = Polar.apply(x, x**2 + 1)
        assert not sign.requires_grad and angle.shape == ()
        return (r**3 * sign).sum() * angle

    def plain(x):
        y = x**2 + 1
        return ((x * x + y * y) ** 1.5 * x.sign()).sum() * torch.atan2(y, x).sum()

    point = np.array([0.5, -1.5])
    for derivative in (torch.grad, torch.hessian):
        np.testing.assert_allclose(derivative(ours)(point), derivative(plain)(point))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_default_dtype_reaches_whatever_has_none_of_its_own(dtype):
    torch.set_default_dtype(dtype)
    try:
        norm = nn.BatchNorm1d(2)
        made = [
            torch.zeros(2), torch.ones((2, 1)), torch.full((2,), 0.5), torch.eye(2), torch.rand(2),
            torch.arange(0, 1, 0.5), torch.linspace(0, 1, 3), torch.randn(2, requires_grad=True),
            torch.tensor([1.0]), torch.empty(2), torch.normal(0, 1, (2,)), norm.weight,
            norm.running_mean,
        ]  # fmt: skip
        assert {x.dtype for x in made} == {np.dtype(dtype)} == {torch.get_default_dtype()}
        assert torch.arange(3).dtype == torch.full((2,), 1).dtype == np.int64
        assert torch.zeros(2, dtype=float).dtype == torch.eye(2, 2, 0, float).dtype == np.float64
    finally:
        torch.set_default_dtype(None)
    assert torch.zeros(2).dtype == np.float64 and torch.tensor([1.0]).dtype == np.float32
    with pytest.raises(TypeError, match="floats"):
        torch.set_default_dtype(torch.long)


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

    compiled = torch.compile(lambda: step(up, a, 1), backend="numpy")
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
