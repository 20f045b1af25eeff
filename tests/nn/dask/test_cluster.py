"""Fits on a cluster of two worker processes, which these tests start on the loopback."""

import logging
import os
import signal
import threading
import time

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import autograd
import nn
from nn import functional as F
from nn.training.dask import cluster
from tests.nn.dask.tables import OTHER_CUTS, array, frame, mixed_table, sorted_rows, weights_of

pytestmark = pytest.mark.full
X, Y, W = sorted_rows()
SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.deploy.lost-worker-timeout": "1h",  # or a killed worker may be given up for good
    # On a busy machine Dask itself would move a partition now and then, as the manual says.
    "distributed.scheduler.work-stealing": False,
}


@pytest.fixture(scope="module")
def workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or it takes port 8787
    with (
        dask.config.set(SETTINGS),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture
def client(workers):
    workers.wait_for_workers(2, timeout=120)
    return workers


def left_behind(client):
    """The scheduler's tasks and the workers' data, once they have had time to hear of a release."""
    for _ in range(600):
        tasks = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        held = client.run(lambda dask_worker: list(dask_worker.data))
        if not (keys := {*tasks, *(key for each in held.values() for key in each)}):
            break
        time.sleep(0.05)
    return keys


def test_a_full_batch_solver_gives_the_model_of_one_machine(client):
    model = nn.LogisticRegression(class_weight="balanced")
    spread = clone(model).fit(array(X), array(Y, OTHER_CUTS), array(W, (150, 150)))
    assert_allclose(spread.coef_, model.fit(X, Y, W).coef_, atol=1e-10)
    assert_allclose(spread.loss_curve_, model.loss_curve_)
    assert spread.converged_ and not left_behind(client)


def test_a_pipeline_learns_from_all_partitions_and_answers_lazily(client):
    table, y = mixed_table()
    local = make_pipeline(nn.TableEncoder(), nn.LogisticRegression(max_iter=3, tol=None))
    spread = clone(local).fit(frame(table), frame(y, OTHER_CUTS))
    lazy = spread.predict_proba(frame(table))
    assert isinstance(lazy, da.Array) and not left_behind(client)
    assert_allclose(lazy.compute(), local.fit(table, y).predict_proba(table), atol=1e-8)


@pytest.mark.parametrize("room", [1 / 4, 3e-7], ids=["in memory", "in rounds"])
def test_mini_batches_reach_the_same_accuracy_on_sorted_rows(client, room, monkeypatch):
    monkeypatch.setattr(cluster, "KEPT_SHARE", room)
    settings = {"batch_size": 50, "learning_rate_init": 0.03, "max_iter": 8, "tol": None}
    model = nn.MLPClassifier(8, random_state=0, **settings)
    spread = clone(model).fit(array(X), array(Y, OTHER_CUTS))
    assert spread.score(X, Y) >= model.fit(X, Y).score(X, Y) - 0.02 > 0.8
    assert spread.loss_ == pytest.approx(model.loss_, rel=0.1)


def test_history_callbacks_early_stopping_and_the_bar_are_the_usual_ones(client, capsys):
    def run(cut):
        autograd.seed(0)
        model, epochs = nn.Linear(4, 3).double(), []
        history = nn.fit(
            model,
            cut(X),
            cut(Y),
            loss=F.cross_entropy,
            optimizer=nn.optim.SGD(model.parameters(), 0.5),
            epochs=20,
            batch_size=None,
            validation=(cut(X), cut(2 - Y)),
            metrics="accuracy",
            patience=2,
            callback=lambda history: epochs.append(history.epochs),
            progress=True,
        )
        assert f"epoch {history.epochs}/20" in capsys.readouterr().err
        return history, weights_of(model), (epochs, history.stopped, history.best_epoch)

    (history, weights, end), (expected, local, local_end) = run(array), run(np.asarray)
    assert end == local_end and history.stopped == "patience"
    assert_allclose(pd.DataFrame(history), pd.DataFrame(expected))
    assert_allclose(weights, local)


@pytest.mark.parametrize("kind", [nn.MLPClassifier, nn.MLPRegressor])
def test_an_estimator_stops_early_by_rows_from_all_partitions(client, kind):
    settings = {"validation_fraction": 0.3, "n_iter_no_change": 1, "tol": 0.02, "batch_size": 105}
    model = kind(8, early_stopping=True, learning_rate_init=0.1, random_state=0, **settings)
    model.fit(array(X), array(Y, OTHER_CUTS))
    assert model.converged_ and model.t_ / model.n_iter_ == pytest.approx(210, abs=3)
    assert model.best_validation_score_ == max(model.validation_scores_) > 0.3
    assert model.best_validation_score_ == pytest.approx(model.score(X, Y), abs=0.12)


def traffic(client):
    """The bytes that the workers have sent so far, to each other or on the way to the user."""
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


@pytest.mark.parametrize("settings", [{}, {"solver": "sgd", "batch_size": 20_000}], ids=str)
@pytest.mark.parametrize("partitions", [2, 20])
@pytest.mark.parametrize("persisted", [True, False], ids=["persisted", "lazy"])
def test_rows_stay_on_the_workers(client, settings, partitions, persisted, monkeypatch):
    assert not left_behind(client)
    rows = da.random.default_rng(0).normal(size=(80_000, 50), chunks=(80_000 // partitions, 50))
    rows = rows.persist() if persisted else rows
    total, before = rows.sum().compute(), traffic(client)
    # The scheduler places a task by the others of its kind, as when it has yet to forget a step.
    remembered, gather = [], cluster.gather
    monkeypatch.setattr(
        cluster, "gather", lambda tasks: remembered.extend(dask.persist(*tasks)) or gather(tasks)
    )
    model = nn.LogisticRegression(max_iter=2, tol=None, **settings).fit(rows, rows[:, 0] > 0)
    assert model.score(rows, rows[:, 0] > 0) > 0.6
    remembered.clear()
    assert 0 < traffic(client) - before < rows.nbytes / 50
    assert rows.sum().compute() == total  # the user's own data is still there


@pytest.mark.parametrize("batch_size", [None, 100])
def test_a_fit_survives_a_killed_worker_with_the_same_result(client, batch_size):
    def run(callback):
        autograd.seed(0)
        model = nn.MLP([4, 8, 3], dropout=0.2)
        options = {"loss": F.cross_entropy, "epochs": 3, "batch_size": batch_size}
        history = nn.fit(model, array(X), array(Y), callback=callback, progress=False, **options)
        return np.r_[weights_of(model), history.loss]

    def kill(history):
        if history.epochs == 1:
            held = client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()))
            count, victim = max(held.values())
            assert count
            os.kill(victim, signal.SIGKILL)
            killed.append(victim)

    killed = []
    expected = run(None)
    assert_array_equal(run(kill), expected)
    client.wait_for_workers(2, timeout=120)
    assert len(killed) == 1 and killed[0] not in client.run(os.getpid).values()


def test_ctrl_c_ends_the_fit_after_a_step_and_leaves_nothing_behind(client, ctrl_c):
    model, options = nn.Linear(4, 3), {"loss": F.cross_entropy, "epochs": 99, "progress": False}
    with pytest.raises(KeyboardInterrupt, match="interrupted after 0 epoch") as caught:
        nn.fit(model, array(X), array(Y), after_step=lambda *_: ctrl_c(), **options)
    assert caught.value.history.stopped == "interrupted" and not left_behind(client)
    estimator = nn.MLPClassifier(4, learning_rate=lambda epoch: (epoch == 3 and ctrl_c()) or 0.1)
    with pytest.raises(KeyboardInterrupt, match="interrupted after 2 epoch") as caught:
        estimator.fit(array(X), array(Y))
    assert estimator.n_iter_ == 2 and estimator.score(X, Y) > 0.5 and not left_behind(client)


def test_ctrl_c_while_the_rows_are_read_leaves_nothing_behind(client, ctrl_c, tmp_path):
    reading, pressed = tmp_path / "reading", tmp_path / "pressed"

    def slowly(block):
        reading.touch()
        while not pressed.exists():
            time.sleep(0.01)
        return block

    def press():
        while not reading.exists():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    model = nn.LogisticRegression()
    threading.Thread(target=press, daemon=True).start()
    # The traceback is held on to, as a notebook does.
    with pytest.raises(KeyboardInterrupt) as interruption:
        model.fit(array(X).map_blocks(slowly, meta=X[:0]), Y)
    pressed.touch()
    assert not left_behind(client) and not hasattr(model, "classes_") and interruption.traceback


def test_a_bad_value_in_one_partition_is_named(client):
    table = pd.DataFrame(X, columns=list("pqrs"))
    table.loc[250, "r"] = np.nan
    with pytest.raises(ValueError, match=r"^column 'r', row 250 of X is NaN or missing") as error:
        nn.MLPClassifier().fit(frame(table), Y)
    assert not left_behind(client) and error.traceback
    with pytest.raises(TypeError, match="depends on the order"):
        nn.Perceptron().fit(frame(table), Y)
