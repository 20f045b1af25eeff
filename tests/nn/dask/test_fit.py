"""`nn.fit` on Dask's local scheduler, against the same run on arrays."""

import subprocess
import sys

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from nn import functional as F
from nn.training.dask import cluster, data
from nn.training.dask.tables import apportion
from tests.nn.dask.tables import OTHER_CUTS, array, sorted_rows, weights_of

full = pytest.mark.full
X, Y, W = sorted_rows()


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def run(spread, y, outputs, optimizer=nn.optim.Adam, **options):
    autograd.seed(0)
    model = nn.MLP([4, 6, outputs], "tanh").double()
    cut = array if spread else lambda values, cuts=None: values
    if options.pop("weighted", False):
        options["sample_weight"] = cut(W)
    if options.pop("validated", False):
        options["validation"] = cut(X[::-1] + 0.1), cut(y[::-1], OTHER_CUTS)
    options = {"epochs": 2, "shuffle": False, "batch_size": 128} | options
    y = None if y is None else cut(y, OTHER_CUTS)
    history = nn.fit(model, cut(X), y, optimizer=optimizer(model.parameters(), 0.1), **options)
    return model, history


def median_error(output, y):
    return np.median(abs(output[:, 0] - y))


def case(y, outputs, loss, **options):
    return pytest.param(y, outputs, {"loss": loss, **options}, marks=full)


@pytest.mark.parametrize(
    ("y", "outputs", "options"),
    [
        (Y, 3, {"loss": F.cross_entropy, "weighted": True, "metrics": "accuracy"}),
        case(np.array(list("abc"))[Y], 3, F.cross_entropy, validated=True, metrics="accuracy"),
        case(Y, 3, nn.CrossEntropyLoss([0.0, 1.0, 4.0]), batch_size=None, validated=True),
        case(np.where(np.arange(300) < 150, -100, Y), 3, F.cross_entropy, max_grad_norm=0.1),
        case(Y, 3, nn.CrossEntropyLoss(reduction="sum"), batch_size=None, validated=True),
        case(Y, 3, F.cross_entropy, optimizer=nn.optim.LBFGS, batch_size=None, epochs=1),
        case(2.0 * (Y[:, None] > 0) - 1, 1, F.mse_loss, metrics="accuracy", batch_size=None),
        case(1.0 * np.c_[Y > 0, Y > 1], 2, F.binary_cross_entropy_with_logits, metrics="accuracy"),
        case(1.0 * Y, 1, lambda z, y: ((z[:, 0] - y) ** 2).sum(), batch_size=None),
        case(1.0 * Y, 1, lambda z, y: abs(z[:, 0] - y), metrics=median_error, validated=True),
        case(None, 4, F.mse_loss, weighted=True),
    ],
)
def test_the_run_is_that_of_one_machine(y, outputs, options):
    (model, history), (local, expected) = (run(s, y, outputs, **options) for s in (True, False))
    assert_allclose(weights_of(model), weights_of(local), atol=1e-7)
    assert (history.keys(), history.classes) == (expected.keys(), expected.classes)
    for name in expected:
        assert_allclose(history[name], expected[name], rtol=1e-7)


@pytest.mark.parametrize("memory", [10**9, pytest.param(40_000, marks=full)])
def test_an_epoch_takes_each_row_once_and_mixes_a_sorted_table(memory, monkeypatch):
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", memory)
    seen = []
    options = {"shuffle": True, "batch_size": 64, "after_step": lambda _, rows: seen.append(rows)}
    run(True, Y, 3, loss=F.cross_entropy, **options)
    assert [len(rows) for rows in seen] == [64, 64, 64, 64, 44] * 2
    for epoch in seen[:5], seen[5:]:
        assert sorted(np.concatenate(epoch)) == list(range(300))
    assert all(set(Y[rows]) == {0, 1, 2} for rows in seen)
    assert set(seen[0]) != set(seen[5])


@full
def test_held_out_rows_are_never_trained_on():
    seen = set()
    options = {"validation": 0.2, "shuffle": True, "after_step": lambda _, rows: seen.update(rows)}
    model, history = run(True, Y, 3, loss=F.cross_entropy, **options)
    held = sorted(set(range(300)) - seen)
    assert len(held) == 60 and set(Y[held]) == {0, 1, 2}
    assert history.val_loss[-1] == pytest.approx(F.cross_entropy(model(X[held]), Y[held]).item())


def test_partitions_give_their_shares():
    held, rng = np.array([3, 0, 10**10, 5 * 10**10, 1]), np.random.default_rng(0)
    for count in 0, 1, 10**9, int(held.sum()):
        taken = apportion(held, count, rng)
        assert taken.sum() == count and (abs(taken - held * (count / held.sum())) < 1).all()


@full
def test_batches_grow_with_the_table_unless_their_size_is_given(monkeypatch):
    monkeypatch.setattr(data, "MOST_STEPS", 3)
    monkeypatch.setattr(data, "MANY_STEPS", 3)
    sizes = []
    options = {"loss": F.cross_entropy, "after_step": lambda _, rows: sizes.append(len(rows))}
    run(True, Y, 3, batch_size="auto", epochs=1, **options)
    with pytest.warns(UserWarning, match="4 steps an epoch"):
        run(True, Y, 3, batch_size=75, epochs=1, **options)
    assert sizes == [100] * 3 + [75] * 4


@pytest.mark.parametrize(
    ("layer", "loss", "reason"),
    [
        (nn.BatchNorm1d(3), F.cross_entropy, "statistics of each batch"),
        (nn.BatchNorm1d(3, track_running_stats=False), F.cross_entropy, "depend on each other"),
        (nn.Tanh(), lambda z, y: F.mse_loss(z[:, 0], 1.0 * y).sqrt(), "root of a mean"),
        (nn.Tanh(), lambda z, y: F.cross_entropy(z, y, np.array([1, 2, 3.0])), "class weights"),
    ],
)
def test_a_gradient_that_is_no_sum_over_rows_is_refused(layer, loss, reason):
    with pytest.raises(ValueError, match=rf"{reason}.*X\.compute\(\)"):
        nn.fit(nn.Sequential(nn.Linear(4, 3), layer), array(X), Y, loss=loss, epochs=1)


@full
@pytest.mark.parametrize("batch_size", [None, 100])
def test_a_bad_value_is_named_and_a_divergence_undone(batch_size):
    model, bad = nn.Linear(4, 1), X.copy()
    before, bad[250, 2] = weights_of(model), np.nan
    options = {"loss": F.mse_loss, "epochs": 5, "batch_size": batch_size}
    with pytest.raises(ValueError, match="X holds NaN in row 250, column 2"):
        nn.fit(model, array(bad), X[:, :1], **options)
    with pytest.raises(nn.DivergenceError, match="smaller learning rate"):
        nn.fit(model, array(X), X[:, :1], optimizer=nn.optim.SGD(model.parameters(), 99), **options)
    assert (weights_of(model) == before).all()


def test_dask_without_distributed_names_the_cure(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("nn.") and ".dask" in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    for call in (
        lambda: nn.fit(nn.Linear(4, 3), array(X), Y, loss=F.cross_entropy, epochs=1),
        lambda: nn.LogisticRegression().fit(array(X), Y),
        lambda: nn.TableEncoder().fit(array(X)),
    ):
        with pytest.raises(ImportError, match=r"pip install distributed.*X\.compute\(\)"):
            call()


def test_dask_is_not_imported_for_arrays():
    program = (
        "import sys, nn; nn.LogisticRegression().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "assert not {'dask', 'nn.training.dask'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
