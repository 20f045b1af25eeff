"""PyTorch's methods on `autograd.Tensor`, where they meet NumPy's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
from autograd import GraphWarning, Tensor
from glassgrad import torch

A = np.random.default_rng(0).normal(size=(3, 4))
INDEX = np.array([[1, 1], [0, 3], [2, 0]])


@pytest.mark.parametrize("names", [{}, {"torch": autograd}])
@pytest.mark.parametrize(
    "call",
    [
        "std(0)", "var()", "max(1)", "repeat(2)", "repeat(2, 1)", "repeat([1, 2, 0], 0)",
        "flatten('F')", "transpose((0, 1))", "argsort(0)", "nonzero()", "data.sum()",
    ],
)  # fmt: skip
def test_a_call_that_numpy_takes_has_its_meaning_whatever_the_caller_imports(call, names):
    expected = A.sum() if call.startswith("data") else eval(f"A.{call}")
    assert_allclose(eval(f"t.{call}", {"t": Tensor(A), **names}), expected)
    assert type(eval("t.data", {"t": Tensor(A), **names})) is np.ndarray


def test_a_transpose_that_changes_nothing_is_pointed_out():
    with pytest.warns(GraphWarning, match="leaves a matrix as it is"):
        assert_array_equal(Tensor(A).transpose(-2, -1), A)


@pytest.mark.full
@pytest.mark.parametrize(
    "call",
    [
        "sum(dim=1, keepdim=True)", "sum(1, True)", "mean(dim=(0, 1))", "prod(dim=0)", "max(dim=1)",
        "min(1, True)", "max(1, keepdim=True)", "max(-t)", "argmax(1, True)", "argmin(dim=0)",
        "gt(0).any(dim=1)", "gt(0).all(0, True)", "logsumexp(dim=0, keepdim=True)", "std(dim=0)",
        "var(dim=None)", "std(False)", "var(0, False)", "var(1, keepdim=True)", "softmax(dim=0)",
        "std(dim=1, correction=2)", "log_softmax(dim=0)", "cumsum(dim=0)", "cumprod(dim=1)",
        "norm(p=1)", "norm(2, dim=0)", "sort(dim=0)", "sort(descending=True)", "sort(0, True)",
        "argsort(dim=0, descending=True)", "squeeze(dim=0)", "split(3, dim=1)", "flatten(0, 1)",
        "view(2, 3, 2).flatten(start_dim=1)", "view(2, 3, 2).transpose(0, 1)", "repeat(2, 1, 1)",
        "repeat(1, 2)", "transpose(dim0=0, dim1=1)", "tile(2, 1)", "flip(0, 1)", "flip(dims=[1])",
        "roll(shifts=1, dims=0)", "diff(dim=0)", "diagonal(dim1=1, dim2=0)", "tril(diagonal=1)",
        "triu(diagonal=1)", "diag(diagonal=1)", "gt(0).nonzero(as_tuple=False)", "size()",
    ],
)  # fmt: skip
def test_a_call_that_only_pytorch_takes_has_its_meaning(call):
    import torch as real

    ours, theirs = (eval(f"t.{call}", {"t": t}) for t in (Tensor(A), real.tensor(A)))
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for a, b in pairs:
        assert_allclose(np.asarray(a), np.asarray(b), strict=True)


@pytest.mark.parametrize("name", ["tensor", "manual_seed", "cat", "float32", "nn", "optim", "cuda"])
def test_a_name_that_only_pytorch_has_gives_the_upgrade_step(name):
    with pytest.raises(AttributeError, match="`from glassgrad import torch`"):
        getattr(autograd, name)
    assert hasattr(torch, name) and name not in dir(autograd)


def test_size_is_a_number_and_a_method():
    t = Tensor(A)
    assert (t.size, t.size(), t.size(-1)) == (12, (3, 4), 4)
    assert (np.ones(2, np.float32) / t.size).dtype == (t.float() / t.size).dtype == np.float32
    assert type(pickle.loads(pickle.dumps(t.size))) is int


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
        lambda x: (
            autograd.concatenate(x.chunk(3, 1)[::-1], 1).view(-1, 2).sort(dim=0, descending=True)[0]
        ),
    ],
)
def test_gradcheck_and_compile(f):
    assert autograd.gradcheck(f, A)
    compiled = autograd.compile(f, backend="numpy", strict=True)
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
        (lambda t: Tensor([1.0, 0.0]).multinomial(2), "needs 2 weight"),
        (lambda t: t.to("tpu"), "tpu"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(Tensor(A))


def test_multinomial_draws_in_proportion_and_follows_the_seed():
    weights, n = np.array([1.0, 0.0, 3.0, 6.0]), 4000
    rows = np.tile(weights, (n, 1))
    with autograd.seed(0):
        draws = [Tensor(weights).multinomial(n, True), Tensor(rows).multinomial(1)]
        draws.append(Tensor(rows[:2]).multinomial(n // 2, True))
        pairs = Tensor(rows).multinomial(2).numpy()
    for drawn in (*draws, pairs[:, 0]):
        assert_allclose(np.bincount(np.ravel(drawn)) / n, weights / 10, atol=0.03)
    assert (pairs[:, 0] != pairs[:, 1]).all() and not (pairs == 1).any()
    assert (pairs[pairs[:, 0] == 3, 1] == 2).mean() == pytest.approx(0.75, abs=0.04)
    with autograd.seed(0):
        own = [Tensor(A).normal_(generator=torch.Generator().manual_seed(1)) for _ in range(2)]
        assert_array_equal(Tensor(weights).multinomial(n, True), draws[0])
    assert_array_equal(*own)
