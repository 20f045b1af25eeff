import copy
import functools
import json
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
from nn import functional as F
from nn.optim import LBFGS, SGD, Adam

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 3))
TARGET = X @ [1.0, -2.0, 0.5] + 0.3 * RNG.normal(size=50)
LABELS = (TARGET > 0).astype(int)


def linear(outputs=1):
    with autograd.seed(1):
        return nn.Linear(3, outputs, dtype=np.float64)


def weights(model):
    return np.concatenate([t.numpy().ravel() for t in model.state_dict().values()])


def descend(model, x=X, y=TARGET, lr=0.05, **options):
    options = {"loss": F.mse_loss, "epochs": 3, **options}
    return nn.fit(model, x, y, optimizer=SGD(model.parameters(), lr), **options)


def test_it_equals_descent_by_hand_on_the_rows_that_it_reports():
    model, batches = linear(), []
    w, A = weights(model), np.column_stack([X, np.ones(50)])
    history = descend(model, batch_size=16, after_step=lambda loss, rows: batches.append(rows))
    assert [len(rows) for rows in batches] == [16, 16, 16, 2] * 3
    orders = np.concatenate(batches).reshape(3, 50)
    assert (np.sort(orders) == np.arange(50)).all() and (orders[0] != orders[1]).any()
    squares = []
    for rows in batches:
        error = A[rows] @ w - TARGET[rows]
        squares += list(error**2)
        w -= 0.05 * 2 * A[rows].T @ error / len(rows)
    np.testing.assert_allclose(weights(model), w)
    np.testing.assert_allclose(history["loss"], np.reshape(squares, (3, 50)).mean(1))


@pytest.mark.parametrize("batch_size", [1, 7, 50, 99, None])
def test_the_size_of_a_chunk_changes_nothing(monkeypatch, batch_size):
    a, b, seen = linear(), linear(), []
    descend(a, batch_size=batch_size, shuffle=False)
    monkeypatch.setattr(nn.training.batches, "CHUNK_BYTES", 500)
    descend(b, batch_size=batch_size, shuffle=False, after_step=lambda _, rows: seen.extend(rows))
    np.testing.assert_array_equal(weights(a), weights(b))
    assert seen == list(range(50)) * 3


def test_data_in_any_form_gives_the_same_model():
    import pandas as pd

    x, names = (X > 0).astype(float), np.array(["no", "yes"])[LABELS]
    results = []
    for given in [
        (x, LABELS),
        (x.tolist(), LABELS.tolist()),
        (x.astype(bool), LABELS.astype(bool)),
        (np.asfortranarray(x, np.uint8), LABELS[:, None]),
        (autograd.Tensor(x), autograd.Tensor(LABELS)),
        (pd.DataFrame(x, index=range(50, 0, -1)), pd.Series(names, dtype="category")),
        (pd.DataFrame(x), pd.Series(names)),
        (x, names.tolist()),
    ]:
        autograd.seed(0)
        model = nn.MLP([3, 4, 2])
        history = descend(model, *given, loss=F.cross_entropy, validation=given, metrics="accuracy")
        results.append([*weights(model), *history.val_loss, *history.val_accuracy])
    assert all(result == results[0] for result in results)
    assert history.classes == ["no", "yes"]


def test_a_memory_map_is_not_loaded(tmp_path):
    np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (8000, 500))[:, 0] = 1
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), nn.Linear(500, 1)
    tracemalloc.start()
    history = descend(model, mapped, np.ones(8000), epochs=1, validation=0.5, compile=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 5
    assert history.val_loss[0] < 1e-6


@pytest.mark.parametrize(
    "loss", [F.mse_loss, nn.MSELoss(), nn.MSELoss(reduction="sum"), lambda z, y: (z[:, 0] - y) ** 2]
)
def test_a_weight_of_two_counts_a_row_twice(loss):
    counts, a, b = np.arange(50) % 3, linear(), linear()
    options = {"loss": loss, "batch_size": None, "lr": 0.002}
    weighted = descend(a, sample_weight=counts, **options)
    repeated = descend(b, X.repeat(counts, 0), TARGET.repeat(counts), **options)
    np.testing.assert_allclose(weights(a), weights(b))
    np.testing.assert_allclose(weighted.loss, repeated.loss)


def test_weights_also_count_with_one_row_a_step():
    a, b = linear(), linear()
    descend(a, sample_weight=np.arange(50) < 25, batch_size=1, shuffle=False, lr=0.01)
    descend(b, X[:25], TARGET[:25], batch_size=1, shuffle=False, lr=0.02)
    np.testing.assert_allclose(weights(a), weights(b))


def test_lbfgs_solves_ridge_regression_with_one_evaluation_an_iteration():
    model, calls = nn.Linear(3, 1, bias=False, dtype=np.float64), []

    def penalty():
        calls.append(autograd.Tensor(1.0, requires_grad=True).copy().requires_grad)
        return 0.1 * model.weight.square().sum()

    optimizer = LBFGS(model.parameters(), max_iter=1, line_search_fn="strong_wolfe")
    history = nn.fit(
        model, X, TARGET, loss=F.mse_loss, optimizer=optimizer, penalty=penalty, epochs=99
    )
    exact = np.linalg.solve(X.T @ X / 50 + 0.1 * np.eye(3), X.T @ TARGET / 50)
    np.testing.assert_allclose(weights(model), exact, atol=1e-4)
    assert history.stopped == "converged"
    assert sum(calls) <= history.epochs + 2


def test_validation_and_metrics_are_measured_in_eval_mode():
    model = nn.MLP([3, 8, 1], dropout=0.5, dtype=np.float64)
    metrics = {"accuracy": "accuracy", "largest": lambda output, y: output.max()}
    options = {"loss": nn.BCEWithLogitsLoss(), "metrics": metrics}
    history = descend(model, X[:30], LABELS[:30], validation=(X[30:], LABELS[30:]), **options)
    assert model.training
    z = model.eval()(X).numpy()[:, 0]
    assert history.val_loss[-1] == pytest.approx((np.logaddexp(0, z) - LABELS * z)[30:].mean())
    assert history.accuracy[-1] == np.mean((z > 0)[:30] == LABELS[:30])
    assert history.val_largest[-1] == pytest.approx(z[30:].max())


def test_a_summed_loss_is_validated_in_batches_of_the_same_size():
    options = {"loss": nn.MSELoss(reduction="sum"), "batch_size": 10, "validation": (X, TARGET)}
    history = descend(linear(), lr=0.0, **options)
    np.testing.assert_allclose(history.val_loss, history.loss)


def test_accuracy_cuts_probabilities_at_one_half():
    model = nn.Sequential(linear(), nn.Sigmoid())
    history = descend(model, y=LABELS, loss=nn.BCELoss(), metrics=["accuracy"], lr=1.0)
    assert history.accuracy[-1] == np.mean((model(X).numpy()[:, 0] > 0.5) == LABELS) > 0.8


def test_a_fraction_holds_out_the_same_rows_each_time():
    used, model = set(), linear()
    for _ in range(2):
        history = descend(model, validation=0.2, after_step=lambda _, rows: used.update(rows))
    held = sorted(set(range(50)) - used)
    assert len(held) == 10
    assert history.val_loss[-1] == pytest.approx(F.mse_loss(model(X[held]), TARGET[held]).item())


def test_modes_come_back_and_a_part_can_stay_in_eval():
    model = nn.Sequential(linear(4), nn.BatchNorm1d(4), nn.BatchNorm1d(4).eval())
    descend(model, y=np.ones((50, 4)), batch_size=7, validation=(X, np.ones((50, 4))))
    assert [m.training for m in model] == [True, True, False]
    assert model[1].num_batches_tracked.item() == 3 * 7  # the lone last row has joined a batch
    assert model[2].num_batches_tracked.item() == 0
    descend(model.eval(), y=np.ones((50, 4)))
    assert model[2].num_batches_tracked.item() > 0 and not model[1].training


def test_early_stopping_restores_the_best_weights():
    model, seen = linear(), []
    history = descend(
        model,
        validation=(X, TARGET / 2),
        patience=3,
        epochs=99,
        lr=0.02,
        callback=lambda _: seen.append(weights(model)),
    )
    best = int(np.argmin(history.val_loss))
    assert (history.stopped, history.best_epoch, history.epochs) == ("patience", best + 1, best + 4)
    assert best > 0
    np.testing.assert_array_equal(weights(model), seen[best])


def test_a_schedule_steps_each_epoch_and_a_callback_stops():
    model = linear()
    scheduler = nn.optim.StepLR(SGD(model.parameters(), 0.08), 1, 0.5)
    options = {"loss": F.mse_loss, "scheduler": scheduler, "callback": lambda h: h.epochs == 3}
    history = nn.fit(model, X, TARGET, epochs=9, **options)
    assert (history.stopped, scheduler.get_last_lr()) == ("callback", [0.01])


def test_clipping_limits_the_step():
    model = linear()
    before = weights(model)
    descend(model, lr=1.0, epochs=1, batch_size=None, max_grad_norm=0.1)
    assert np.linalg.norm(weights(model) - before) == pytest.approx(0.1)


def test_a_history_is_plain_and_plots_itself():
    from matplotlib.figure import Figure

    history = descend(linear(), validation=0.2)
    assert json.loads(json.dumps(history)) == history == pickle.loads(pickle.dumps(history))
    assert {type(x) for x in history.loss} == {float}
    assert copy.deepcopy(history).stopped == "epochs"
    lines = history.plot(Figure().subplots()).lines
    assert [list(line.get_ydata()) for line in lines] == [history.loss, history.val_loss]


def test_the_bar_shows_on_long_runs_only(capsys, monkeypatch):
    descend(linear())
    monkeypatch.setattr(nn.training.progress, "LONG_RUN_SECONDS", 0.0)
    descend(linear(), progress=False)
    assert capsys.readouterr().err == ""
    descend(linear())
    assert "epoch 3/3" in capsys.readouterr().err


@pytest.mark.parametrize(("presses", "steps"), [(1, 7), (2, 6)])
def test_ctrl_c_ends_after_a_whole_step(presses, steps, ctrl_c):
    model, twin, calls = linear(), linear(), []

    def loss(output, y):
        calls.append(None)
        for _ in range(presses * (len(calls) == 7)):
            ctrl_c()
        return F.mse_loss(output, y)

    with pytest.raises(KeyboardInterrupt, match="interrupted after 1 epoch") as caught:
        descend(model, loss=loss, batch_size=10, shuffle=False)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    rows = np.arange(10 * steps) % 50
    descend(twin, X[rows], TARGET[rows], epochs=1, batch_size=10, shuffle=False)
    np.testing.assert_array_equal(weights(model), weights(twin))
    assert caught.value.history.stopped == "interrupted"


def test_it_runs_outside_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(descend(linear())))
    thread.start()
    thread.join()
    assert results[0].epochs == 3


@pytest.mark.parametrize("kind", [SGD, Adam, LBFGS])
@pytest.mark.parametrize("loss", [F.mse_loss, F.cross_entropy])
def test_divergence_is_an_error_that_loses_nothing(kind, loss):
    model = nn.MLP([3, 8, 1 if loss is F.mse_loss else 2])
    before, optimizer = weights(model), kind(model.parameters(), lr=1000)
    with pytest.raises(nn.DivergenceError, match=r"diverged in epoch \d.*smaller learning rate"):
        nn.fit(model, X * 1e6, np.arange(50) % 2, loss=loss, optimizer=optimizer, epochs=9)
    np.testing.assert_array_equal(weights(model), before)


def test_divergence_with_patience_keeps_the_best_weights():
    model, seen = linear(), []
    schedule = nn.optim.LambdaLR(SGD(model.parameters(), 0.05), lambda k: 1 if k < 2 else 1e5)
    options = {"scheduler": schedule, "callback": lambda _: seen.append(weights(model))}
    with pytest.raises(nn.DivergenceError, match=r"epoch 3.*those of epoch 2"):
        nn.fit(model, X, TARGET, loss=F.mse_loss, epochs=9, patience=5, **options)
    np.testing.assert_array_equal(weights(model), seen[1])


def test_an_easy_first_batch_is_not_mistaken_for_divergence():
    model, y = linear(), TARGET * 1000
    y[0] = model(X[0]).item()
    history = descend(model, y=y, batch_size=1, shuffle=False)
    assert history.loss[-1] < history.loss[0]


def test_nan_in_the_last_step_is_noticed():
    model = linear()
    with pytest.raises(nn.DivergenceError, match="weight is no longer finite"):
        descend(model, epochs=1, batch_size=None, penalty=lambda: (model.weight * 0).sqrt().sum())


GAPPY = np.where(np.arange(150).reshape(50, 3) == 23, np.nan, X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": GAPPY}, "X holds NaN in row 7, column 2"),
        (
            {
                "x": GAPPY,
                "y": LABELS,
                "loss": lambda z, y: nn.BCELoss()(z.sigmoid(), y),
                "batch_size": None,
            },
            "X holds NaN",
        ),
        ({"y": GAPPY[:, 2]}, "y holds NaN in row 7"),
        ({"validation": (GAPPY, TARGET)}, "validation X holds NaN"),
        ({"y": TARGET[:-1]}, "50 rows, but y has 49"),
        ({"x": X[:0], "y": []}, "no rows"),
        ({"x": X.astype(str)}, "TableEncoder"),
        ({"y": ["a", None] * 25}, "also None"),
        ({"sample_weight": -np.ones(50)}, "sample_weight"),
        ({"sample_weight": np.ones(50), "loss": lambda z, y: z.sum()}, "each row"),
        ({"loss": nn.MSELoss}, "function or a module"),
        ({"loss": lambda z, y: 1.0}, "must return a Tensor"),
        ({"epochs": 2.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"validation": 1.5}, "fraction"),
        ({"metrics": ["f1"]}, "f1"),
        ({"compile": "yes"}, "compile"),
        ({"scheduler": nn.optim.StepLR(SGD(linear().parameters()), 1)}, "another optimiser"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(options, message):
    model = linear()
    with pytest.raises((TypeError, ValueError), match=message):
        descend(model, **options)
    np.testing.assert_array_equal(weights(model), weights(linear()))


def test_an_optimiser_that_cannot_change_the_model_is_refused():
    with pytest.raises(ValueError, match="another model"):
        nn.fit(linear(), X, TARGET, loss=F.mse_loss, optimizer=SGD(linear().parameters()), epochs=1)
    with pytest.raises(ValueError, match="frozen"):
        descend(linear().freeze())


def test_text_labels_must_match_the_outputs():
    words = np.array(["no", "yes"])[LABELS]
    with pytest.raises(ValueError, match=r"50 different text label.*convert them"):
        descend(linear(), y=TARGET.astype(str))
    with pytest.raises(ValueError, match=r"2 different text label.*for 3 classes"):
        descend(linear(3), y=words, loss=nn.CrossEntropyLoss())
    in_order = {"shuffle": False}
    assert descend(linear(), y=words, **in_order) == descend(linear(), y=LABELS, **in_order)


def test_validation_columns_in_another_order_are_refused():
    table = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"validation X has the columns \['c', 'b', 'a'\]"):
        descend(linear(), table, validation=(table[list("cba")], TARGET))
    with pytest.raises(ValueError, match="validation y has the columns"):
        descend(linear(3), table, table, validation=(table, table[list("cba")]))


@pytest.mark.parametrize(
    ("answer", "epochs"),
    [(True, 1), (np.True_, 1), (autograd.Tensor(True), 1), (np.False_, 3), (17, 3), (["line"], 3)],
)
def test_only_true_from_a_callback_stops(answer, epochs):
    assert descend(linear(), callback=lambda history: answer).epochs == epochs


def test_a_callback_that_predicts_in_eval_mode_leaves_dropout_on():
    def run(peek):
        model = nn.Sequential(nn.Dropout(0.5), linear())
        with autograd.seed(0):
            return descend(model, callback=lambda history: peek and model.eval()(X))

    assert run(True) == run(False)


@pytest.mark.parametrize("loss", [F.binary_cross_entropy_with_logits, F.mse_loss])
def test_accuracy_with_several_labels_a_row_counts_each_output(loss):
    model, labels = linear(3), X > 0
    history = descend(model, y=labels, loss=loss, metrics="accuracy")
    threshold = 0.5 if loss is F.mse_loss else 0
    assert history["accuracy"][-1] == np.mean((model(X).numpy() > threshold) == labels)


def test_shuffle_is_true_or_false():
    with pytest.raises(ValueError, match="shuffle must be True or False, got 'no'"):
        descend(linear(), shuffle="no")


@pytest.mark.parametrize(
    ("loss", "ignored"),
    [
        (F.cross_entropy, -100),
        (nn.CrossEntropyLoss(ignore_index=7), 7),
        (functools.partial(F.cross_entropy, ignore_index=7), 7),
    ],
)
def test_accuracy_leaves_out_the_labels_that_the_loss_ignores(loss, ignored):
    model, labels = linear(2), np.where(np.arange(50) % 2, LABELS, ignored)
    history = descend(model, y=labels, loss=loss, metrics="accuracy")
    assert history["accuracy"][-1] == np.mean((model(X).numpy().argmax(1) == LABELS)[1::2])


def test_accuracy_knows_probabilities_under_a_loss_of_ones_own():
    model = nn.Sequential(linear(), nn.Sigmoid())
    history = descend(model, y=LABELS, loss=lambda y, t: F.mse_loss(y, t), metrics="accuracy")
    assert history["accuracy"][-1] == np.mean((model(X).numpy()[:, 0] > 0.5) == LABELS)


def test_a_regression_has_no_accuracy():
    with pytest.raises(ValueError, match="targets of 0 and 1"):
        descend(linear(), metrics="accuracy")


def test_a_nan_among_text_labels_is_no_class():
    with pytest.raises(ValueError, match="text labels, but also nan"):
        nn.fit(nn.Linear(3, 2), np.eye(3), ["a", "b", np.nan], loss=nn.CrossEntropyLoss(), epochs=1)
