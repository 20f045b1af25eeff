"""PyTorch's spellings where they meet NumPy's, and what the statements cannot see."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as torch
import nn
from autograd import GraphWarning, Tensor

A = np.random.default_rng(0).normal(size=(3, 4))
INDEX = np.array([[1, 1], [0, 3], [2, 0]])


@pytest.mark.filterwarnings("ignore:this call of .* has NumPy's meaning")
def test_a_call_that_numpy_takes_keeps_its_meaning():
    t = Tensor(A)
    calls = [("std", 0), ("var",), ("max", 1), ("repeat", 2), ("repeat", 2, 1), ("flatten", "F")]
    for name, *arguments in [*calls, ("repeat", [1, 2, 0], 0), ("transpose", (0, 1))]:
        assert_allclose(getattr(t, name)(*arguments), getattr(A, name)(*arguments))
    assert_allclose(t.std(dim=0), A.std(0, ddof=1))
    assert_array_equal(t.max(dim=1).indices, A.argmax(1))
    with pytest.warns(GraphWarning, match="leaves a matrix as it is"):
        assert_array_equal(t.transpose(-2, -1), A)


def test_size_is_a_number_and_a_method():
    t = Tensor(A)
    assert (t.size, t.size(), t.size(-1)) == (12, (3, 4), 4)
    assert (np.ones(2, np.float32) / t.size).dtype == (t.float() / t.size).dtype == np.float32
    assert type(pickle.loads(pickle.dumps(t.size))) is int


def test_a_star_import_hides_no_type_and_functions_can_be_pickled():
    assert not {"float", "int", "bool", "pow", "t", "e", "nn"} & set(torch.__all__)
    for function in (torch.softmax, torch.zeros, torch.mm, torch.randint, torch.linalg.norm):
        assert pickle.loads(pickle.dumps(function)) is function


def changed(x):
    y = x * 2
    y.masked_fill_(y > 1, 0.5).mul_(x).unsqueeze_(0)
    return y


@pytest.mark.parametrize(
    "f",
    [
        changed,
        lambda x: x.topk(2, 0).values * x.median(dim=0).values + x.median(),
        lambda x: x.gather(1, INDEX).repeat(2, 1, 1).flatten(1).max(dim=0).values,
        lambda x: x.scatter_add(1, INDEX, x**2).unfold(1, 2, 1).std(dim=1),
        lambda x: torch.cat(x.chunk(3, 1)[::-1], 1).view(-1, 2).sort(dim=0, descending=True)[0],
    ],
)
def test_gradcheck_and_compile(f):
    assert torch.gradcheck(f, A)
    compiled = torch.compile(f, backend="numpy", strict=True)
    for x in (A, -A, A[::-1] * 2):
        assert_allclose(compiled(Tensor(x)), f(Tensor(x)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.sum(dim=0, axis=1), "mean the same"),
        (lambda t: t.gather(1, INDEX - 1), "index -1 is not between 0 and 3"),
        (lambda t: t.masked_fill(t, 0), "booleans"),
        (lambda t: t.long().add_(0.5), "cannot write a float64 result"),
        (lambda t: t.requires_grad_().add_(1), "tracked leaf"),
        (lambda t: t.split([1, 1], dim=1), "do not add up to 4"),
        (lambda t: t.topk(5), "between 0 and 4"),
        (lambda t: t.multinomial(1), "not negative"),
        (lambda t: torch.multinomial([1.0, 0.0], 2), "needs 2 weight"),
        (lambda t: t.to("tpu"), "tpu"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(Tensor(A))


def test_multinomial_draws_in_proportion_and_follows_the_seed():
    weights, n = np.array([1.0, 0.0, 3.0, 6.0]), 4000
    rows = np.tile(weights, (n, 1))
    with torch.seed(0):
        draws = [torch.multinomial(weights, n, True), torch.multinomial(rows, 1)]
        draws.append(torch.multinomial(rows[:2], n // 2, True))
        pairs = torch.multinomial(rows, 2).numpy()
    for drawn in (*draws, pairs[:, 0]):
        assert_allclose(np.bincount(np.ravel(drawn)) / n, weights / 10, atol=0.03)
    assert (pairs[:, 0] != pairs[:, 1]).all() and not (pairs == 1).any()
    assert (pairs[pairs[:, 0] == 3, 1] == 2).mean() == pytest.approx(0.75, abs=0.04)
    with torch.seed(0):
        own = [torch.rand(2, generator=torch.Generator().manual_seed(1)) for _ in range(2)]
        assert_array_equal(torch.multinomial(weights, n, True), draws[0])
    assert_array_equal(*own)


def test_gradcheck_finds_the_fault_of_a_function():
    class Square(torch.Function):
        factor = 2

        @staticmethod
        def forward(ctx, x):
            ctx.copy = x * 1
            return x * x

        @staticmethod
        def backward(ctx, g):
            return g * Square.factor * ctx.copy

    assert torch.autograd.gradcheck(Square.apply, Tensor(A))
    Square.factor = 3
    with pytest.raises(torch.GradcheckError, match="Square"):
        torch.gradcheck(Square.apply, A)


def test_float64_data_in_a_float32_model_is_reported_at_its_line():
    class Shifted(nn.Module):
        def __init__(self):
            self.layer = nn.Linear(4, 4)

        def forward(self, x, shift):
            return self.layer(x) + shift

    model = Shifted()
    with pytest.warns(UserWarning, match=r"float64 data of shape \(4,\).*Shifted") as record:
        model(A, torch.ones(4))
    assert record[0].lineno == Shifted.forward.__code__.co_firstlineno + 1
    assert model(A, torch.ones(4).float()).dtype == model(A, np.float64(2)).dtype == np.float32
    assert (model(A, 1) - A).dtype == model.double()(A, torch.ones(4)).dtype == np.float64


@pytest.mark.parametrize("name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "SiLU", "Dropout"])
def test_inplace_is_silent_until_the_input_is_used_again(name):
    x = Tensor(A, requires_grad=True) * 2
    y = getattr(nn, name)(inplace=True)(x)
    y.sum().backward()
    with pytest.warns(GraphWarning, match="inplace=True leaves the input"):
        y + x
