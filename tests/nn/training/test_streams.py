"""`fit` on iterables of batches, with schedules that watch the loss, and broken off and resumed."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import Tensor
from nn import functional as F
from nn.optim import LBFGS, SGD, Adam, lr_scheduler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 3))
Y = X @ [1.0, -2.0, 0.5] + 0.3 * RNG.normal(size=50)
BATCHES = [(X[i : i + 16], Y[i : i + 16]) for i in range(0, 50, 16)]


def linear(outputs=1):
    with autograd.seed(1):
        return nn.Linear(3, outputs, dtype=np.float64)


def descend(model, *data, kind=SGD, **options):
    options = {"loss": F.mse_loss, "epochs": 4} | options
    return nn.fit(model, *data, optimizer=kind(model.parameters(), 0.05), **options)


class Refilling:
    """A loader with no length, which puts each batch into the same arrays."""

    def __iter__(self):
        x, y = np.empty((16, 3)), np.empty(16)
        for a, b in BATCHES[:3]:
            x[:], y[:] = a, b
            yield x, y
        yield BATCHES[3]


@pytest.mark.parametrize("options", [{}, {"compile": True}, {"kind": LBFGS, "epochs": 1}])
@pytest.mark.parametrize(
    "batches", [BATCHES, [[Tensor(x), Tensor(y)] for x, y in BATCHES], Refilling()]
)
def test_batches_train_as_the_same_rows_do(batches, options):
    a, b = linear(), linear()
    options = options | {"metrics": {"worst": lambda z, y: abs(z[:, 0] - y).max()}}
    streamed = descend(a, batches, validation=batches, **options)
    cut = descend(b, X, Y, batch_size=16, shuffle=False, validation=(X, Y), **options)
    assert_allclose(a.weight.numpy(), b.weight.numpy())
    assert streamed.keys() == cut.keys()
    assert_allclose(list(streamed.values()), list(cut.values()))


def test_a_generator_serves_for_one_epoch_and_x_alone_is_its_own_target(capsys):
    streamed = descend(linear(3), (x for x, _ in BATCHES), epochs=1, progress=True)
    in_memory = descend(linear(3), X, batch_size=16, shuffle=False, epochs=1)
    assert streamed["loss"] == pytest.approx(in_memory["loss"], rel=1e-14)  # sums round otherwise
    assert "4 steps" in capsys.readouterr().err


def test_rows_in_lists_are_not_taken_for_batches():
    rows = descend(linear(3), X, shuffle=False)
    for given in (X.tolist(), list(X), list(map(tuple, X))):
        assert descend(linear(3), given, shuffle=False) == rows
    pair = descend(linear(), BATCHES, validation=[X.tolist(), Y.tolist()])
    assert pair == descend(linear(), BATCHES, validation=(X, Y))


@pytest.mark.full
def test_pytorchs_loader_and_plateau_schedule_give_pytorchs_run():
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    loader, model = DataLoader(TensorDataset(torch.tensor(X), torch.tensor(Y)), 10), linear()
    w, b = (torch.tensor(p.numpy(), requires_grad=True) for p in model.parameters())
    optimizer, settings = torch.optim.SGD([w, b], 0.3), {"patience": 1, "threshold": 0.01}
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **settings)
    for _ in range(9):
        losses = []
        for x, y in loader:
            optimizer.zero_grad()
            losses.append(((x @ w[0] + b - y) ** 2).mean())
            losses[-1].backward()
            optimizer.step()
        schedule.step(sum(losses).item() / 5)
    ours = lr_scheduler.ReduceLROnPlateau(SGD(model.parameters(), 0.3), **settings)
    nn.fit(model, loader, loss=F.mse_loss, scheduler=ours, epochs=9)
    assert ours.get_last_lr() == pytest.approx(schedule.get_last_lr())
    assert ours.get_last_lr()[0] < 0.3
    assert_allclose(model.weight.numpy(), w.detach().numpy())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([iter(BATCHES)], {}, "read only once"),
        ([BATCHES], {"validation": iter(BATCHES)}, "read only once"),
        ([iter([])], {"epochs": 1}, "no batches"),
        ([BATCHES], {"batch_size": 8}, "leave out batch_size"),
        ([BATCHES, Y], {}, "takes no y"),
        ([BATCHES], {"validation": 0.2}, "no fraction"),
        ([iter([(X, Y, Y)])], {"epochs": 1}, "tuple of 3 items"),
        ([iter([{"x": X}])], {"epochs": 1}, "dict"),
        ([[*BATCHES, (X * np.nan, Y)]], {}, "X holds NaN in row 50"),
    ],
)
def test_batches_that_cannot_serve_are_named(data, options, message):
    model = linear()
    with pytest.raises((TypeError, ValueError), match=message):
        descend(model, *data, **options)
    assert_array_equal(model.weight.numpy(), linear().weight.numpy())


def test_a_plateau_schedule_watches_the_validation_loss():
    model = linear()
    schedule = lr_scheduler.ReduceLROnPlateau(SGD(model.parameters(), 0.05), factor=0.5, patience=0)
    history = nn.fit(model, X, Y, loss=F.mse_loss, scheduler=schedule, epochs=4, validation=(X, -Y))
    assert history.loss[-1] < history.loss[0]
    assert schedule.get_last_lr() == [0.05 / 8]


def test_a_schedule_that_counts_batches_is_stepped_after_each():
    a, b = linear(), linear()
    ours, by_hand = (lr_scheduler.OneCycleLR(Adam(m.parameters()), 0.1, 8) for m in (a, b))
    nn.fit(a, BATCHES, loss=F.mse_loss, scheduler=ours, epochs=2, compile=True)
    for x, y in BATCHES * 2:
        b.zero_grad()
        F.mse_loss(b(x), y).backward()
        by_hand.optimizer.step()
        by_hand.step()
    assert_allclose(a.weight.numpy(), b.weight.numpy())


def run(lengths):
    """Runs of these lengths, with everything stored and rebuilt between them."""
    autograd.seed(0)
    model, losses, stopping = linear(), [], nn.EarlyStopping(4)
    optimizer = Adam(model.parameters(), 0.1)
    for epochs in lengths:
        options = {"optimizer": optimizer, "patience": stopping, "validation": (X, Y / 2)}
        history = nn.fit(model, X, Y, loss=F.mse_loss, epochs=epochs, **options)
        losses += history.get("val_loss", [])
        model, optimizer, state = pickle.loads(
            pickle.dumps((model, optimizer, stopping.state_dict()))
        )
        stopping = nn.EarlyStopping(1)
        stopping.load_state_dict(state)
    return losses, history.best_epoch, history.stopped, model.weight.tolist()


def test_a_resumed_run_equals_an_unbroken_one_wherever_it_was_broken_off():
    unbroken = run([99])
    assert unbroken[1] == np.argmin(unbroken[0]) + 1 == len(unbroken[0]) - 4
    for first in range(1, len(unbroken[0]) + 1):
        assert run([first, 99]) == unbroken


@pytest.mark.parametrize("own_generator", [False, True])
def test_a_checkpoint_resumes_exactly_with_shuffling_loaders(own_generator, tmp_path):
    def run(seed, epochs, resume=False):
        autograd.seed(seed)
        model, generator = linear(), np.random.default_rng(seed) if own_generator else None
        rows, adam = nn.utils.data.TensorDataset(X, Y), Adam(model.parameters(), 0.1)
        loader = nn.utils.data.DataLoader(rows, 10, shuffle=True, generator=generator)
        if resume:
            nn.load(tmp_path / "run.safetensors", model, optimizer=adam)
        options = {"loss": F.mse_loss, "optimizer": adam, "validation": loader}
        history = nn.fit(model, loader, epochs=epochs, **options)
        nn.save(model, tmp_path / "run.safetensors", optimizer=adam)
        return history.loss

    assert run(0, 4) == run(0, 2) + run(1, 2, resume=True)


def test_early_stopping_that_has_watched_another_model_is_refused():
    stopping, other = nn.EarlyStopping(3), nn.MLP([3, 2, 1])
    descend(linear(), X, Y, patience=stopping)
    for model in linear(), other:
        before = [p.tolist() for p in model.parameters()]
        with pytest.raises(ValueError, match=r"4 epoch.* of other weights.*make a new one"):
            descend(model, X, Y, patience=stopping)
        assert [p.tolist() for p in model.parameters()] == before and stopping.epochs == 4


def test_early_stopping_knows_its_model_after_an_error_and_a_prediction():
    def fail(loss, rows):
        raise OSError

    model, stopping = nn.Sequential(nn.BatchNorm1d(3).double(), linear()), nn.EarlyStopping(9)
    descend(model, X, Y, patience=stopping)
    with pytest.raises(OSError):
        descend(model, X, Y, patience=stopping, after_step=fail)
    model(X)  # which moves the running statistics
    descend(model, X, Y, patience=stopping)
    assert stopping.epochs == 8


def test_a_fall_of_min_delta_is_no_improvement():
    stopping = nn.EarlyStopping(2, min_delta=0.5)
    assert [stopping.step(loss) for loss in (4, 3, 2.5, 2.25)] == [False, False, False, True]
    assert stopping.best_loss == 2.25
    with pytest.raises(ValueError, match="has the keys"):
        stopping.load_state_dict({"patience": 1})
