"""`fit` where the data or the number format is at fault, and what it leaves behind."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from nn import functional as F
from nn.optim import LBFGS, SGD

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(40, 3)), np.arange(40) % 2
IN_ORDER = {"batch_size": 8, "shuffle": False, "epochs": 3}


def linear():
    with autograd.seed(1):
        return nn.Linear(3, 2, dtype=np.float64)


def descend(model, x=X, y=LABELS, lr=0.1, loss=F.cross_entropy, **options):
    optimizer = SGD(model.parameters(), lr)
    return nn.fit(model, x, y, loss=loss, optimizer=optimizer, **IN_ORDER | options)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("kind", [SGD, LBFGS])
def test_a_backward_after_fit_gives_the_gradient_of_that_loss_alone(kind, compile):
    model = linear()
    options = {"optimizer": kind(model.parameters(), 0.1), "compile": compile}
    nn.fit(model, X, LABELS, loss=F.cross_entropy, **options | IN_ORDER)
    F.cross_entropy(model(X), LABELS).backward()
    errors = model(X).softmax(1).numpy() - np.eye(2)[LABELS]
    assert_allclose(model.weight.grad.numpy(), errors.T @ X / len(X))


def test_a_gradient_from_before_is_kept_also_by_a_failed_run_and_by_a_gan():
    model, gan = linear(), nn.GAN([2, 4, 3])
    model.bias.grad = [1.0, 2.0]
    descend(model)
    with pytest.raises(nn.DivergenceError):
        descend(model, X * 1e6, lr=1e3)
    assert model.bias.grad.tolist() == [1, 2] and model.weight.grad is None
    gan.fit(X, epochs=1)
    assert all(p.grad is None for p in gan.parameters())


BLANK = (np.arange(40) < 8) | (np.arange(40) // 8 == 3)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    ("loss", "ignored"),
    [
        (F.cross_entropy, -100),
        (nn.CrossEntropyLoss(ignore_index=1, label_smoothing=0.1), 1),
        (nn.CrossEntropyLoss([2.0, 0.0]), 1),
        (lambda z, y: F.cross_entropy(z, y, ignore_index=7), 7),
    ],
)
def test_a_batch_with_no_counted_label_is_as_good_as_absent(loss, ignored, compile):
    a, b, y = linear(), linear(), np.where(BLANK, ignored, LABELS)
    with_blanks = descend(a, y=y, loss=loss, compile=compile)
    without = descend(b, X[~BLANK], y[~BLANK], loss=loss)
    assert_allclose(a.weight.numpy(), b.weight.numpy())
    assert_allclose(with_blanks.loss, without.loss)


@pytest.mark.full
def test_a_batch_with_no_counted_label_moves_the_weights_as_in_pytorch():
    import torch

    model, y = linear(), np.where(BLANK, -100, LABELS)
    w, b = (torch.tensor(p.numpy(), requires_grad=True) for p in model.parameters())
    theirs = torch.optim.Adam([w, b])
    for x, t in zip(torch.tensor(X).split(8) * 3, torch.tensor(y).split(8) * 3, strict=True):
        theirs.zero_grad()
        torch.nn.functional.cross_entropy(x @ w.T + b, t).backward()
        theirs.step()
    nn.fit(model, X, y, loss=F.cross_entropy, **IN_ORDER)
    assert_allclose(model.weight.numpy(), w.detach().numpy())


@pytest.mark.parametrize("weight", [None, [1.0, 3.0]])
def test_the_validation_loss_is_the_mean_over_the_labels_that_count(weight):
    x, y = RNG.normal(size=(700, 3)), np.where(np.arange(700) < 400, -100, np.arange(700) % 3 % 2)
    model, loss = linear(), functools.partial(F.cross_entropy, weight=weight)
    history = descend(model, loss=loss, validation=(x, y))
    assert history.val_loss[-1] == pytest.approx(loss(model(x), y).item())


def test_data_in_which_no_label_counts_is_named():
    with pytest.raises(ValueError, match=r"^no label counts"):
        descend(linear(), y=np.full(40, -100))
    with pytest.raises(ValueError, match="to measure on, no label counts"):
        descend(linear(), validation=(X, np.full(40, -100)))


def test_a_fill_value_that_overflows_a_running_variance_is_named():
    model, x = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2)), X.copy()
    x[11, 2] = 9.97e36
    message = r"0.running_var is no longer finite. X holds 9.97e\+36 in row 11, column 2"
    with pytest.raises(nn.DivergenceError, match=message):
        descend(model, x)
    assert model[0].running_var.tolist() == [1, 1, 1]


def test_a_buffer_that_is_infinite_by_design_is_no_fault():
    model = linear()
    model.register_buffer("mask", autograd.Tensor([-np.inf]))
    assert descend(model) == descend(linear())


@pytest.mark.parametrize(("scale", "cause"), [(1e6, "X holds .* float16 cannot"), (1, "float16")])
def test_an_overflow_in_float16_is_blamed_on_float16(scale, cause):
    model = nn.Linear(3, 1, dtype=np.float16)
    with pytest.raises(nn.DivergenceError, match=rf"{cause}.*model.float\(\)"):
        descend(model, X * scale, np.full(40, 250.0) + 10 * LABELS, 1e-4, F.mse_loss)


def test_a_loss_that_is_nan_from_the_start_is_not_blamed_on_the_rate():
    with pytest.raises(nn.DivergenceError, match="the rate is not the cause"):
        descend(linear(), loss=lambda z, y: z.log().mean())


def test_a_subclass_of_a_batch_norm_trains_as_its_parent():
    class Norm(nn.BatchNorm1d):
        pass

    own, parent = (
        descend(nn.Sequential(kind(3).double(), linear()), X[:33], LABELS[:33], batch_size=32)
        for kind in (Norm, nn.BatchNorm1d)
    )
    assert_array_equal(own.loss, parent.loss)


@pytest.mark.parametrize("stray", ["adelie", "Adelie ", "<b>Adelie</b>"])
def test_one_label_in_two_spellings_is_refused(stray):
    with pytest.raises(ValueError, match=f"{stray}'.*as numbers"):
        descend(linear(), y=["Adelie"] * 39 + [stray])


def test_a_metric_of_scikit_learn_gets_the_targets_first():
    from sklearn.metrics import r2_score

    X, model = np.linspace(0, 1, 20)[:, None], nn.Linear(1, 1)
    history = nn.fit(model, X, 3 * X, loss=F.mse_loss, epochs=1, metrics=r2_score)
    assert history["r2_score"] == [pytest.approx(r2_score(3 * X, model(X).numpy()))]


def test_sparse_rows_are_named():
    from scipy.sparse import eye

    with pytest.raises(TypeError, match=r"X is sparse: pass X.toarray\(\)"):
        nn.fit(nn.Linear(3, 3), eye(3).tocsr(), loss=F.mse_loss, epochs=1)


@pytest.mark.full
def test_a_part_from_pytorch_is_named():
    torch = pytest.importorskip("torch")
    for model, loss, name in [
        (torch.nn.Linear(1, 1), F.mse_loss, "model"),
        (nn.Linear(1, 1), torch.nn.MSELoss(), "loss"),
        (nn.Linear(1, 1), torch.nn.functional.mse_loss, "loss"),
    ]:
        with pytest.raises(TypeError, match=f"the {name} is PyTorch's"):
            nn.fit(model, [[1.0]], loss=loss, epochs=1)
