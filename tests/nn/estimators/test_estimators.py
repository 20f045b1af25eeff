"""The estimators as users meet them: their data, their solvers, and what goes wrong."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn

RAW, SPECIES = (part[::5] for part in nn.datasets.penguins())
X = (RAW - RAW.mean(0)) / RAW.std(0)
INDEX = np.unique(SPECIES, return_inverse=True)[1]

LINEAR = [nn.LogisticRegression, nn.SoftmaxRegression, nn.LeastSquaresClassifier]
SMOOTH = [*LINEAR, nn.MLPClassifier, nn.MLPRegressor]
CLASSIFIERS = [nn.Perceptron, *LINEAR, nn.MLPClassifier]
ALL = [nn.Perceptron, *SMOOTH]

pytestmark = pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")


def quick(kind, **options):
    size = {"hidden_layer_sizes": 6} if kind.__name__.startswith("MLP") else {}
    return kind(**{"max_iter": 3, "random_state": 0} | size | options)


def stepping(kind, **options):
    return quick(kind, **({} if kind is nn.Perceptron else {"solver": "sgd"}) | options)


def rate(kind, value):
    return {"learning_rate_init" if kind.__name__.startswith("MLP") else "eta0": value}


def weights_of(model):
    return np.concatenate([p.numpy().ravel() for p in model.module_.parameters()])


@pytest.mark.parametrize("kind", ALL)
def test_a_fit_inside_no_grad_gives_the_same_model(kind):
    with autograd.no_grad():
        probe = quick(kind).fit(X, INDEX)
        assert not probe.module_(X).requires_grad
    assert_array_equal(weights_of(probe), weights_of(quick(kind).fit(X, INDEX)))


# Data


@pytest.mark.parametrize("kind", ALL)
def test_data_as_users_bring_it_gives_the_same_model(kind):
    whole = RAW[:20].round().astype(int) % 5
    y = np.arange(20) % 3
    clean = weights_of(quick(kind).fit(whole.astype(float), y))
    for data, target in [
        (whole.tolist(), y.tolist()),
        (whole.astype(np.uint8), y[:, None].astype(float)),
        (np.asfortranarray(whole), tuple(y)),
        (autograd.Tensor(whole), autograd.Tensor(y)),
        (pd.DataFrame(whole, columns=list("abcd"), dtype="Int64"), pd.Series(y, index=y[::-1])),
        (pd.DataFrame(whole), pd.DataFrame({"y": y})),
    ]:
        assert_array_equal(weights_of(quick(kind).fit(data, target)), clean)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    "y", [SPECIES, SPECIES == "Gentoo", pd.Series(SPECIES, dtype="category"), 10 * INDEX - 10]
)
def test_the_same_labels_come_back_after_early_stopping(kind, y):
    model = stepping(kind, early_stopping=True, validation_fraction=0.3, max_iter=8)
    model.set_params(**rate(kind, 0.2 if kind is nn.MLPClassifier else 0.1))
    predicted = model.fit(X, y).predict(X)
    assert predicted.dtype == np.asarray(y).dtype
    assert model.classes_.tolist() == sorted(set(y))
    assert np.mean(predicted == np.asarray(y)) == model.score(X, y) > 0.75


@pytest.mark.parametrize("kind", ALL)
def test_float32_stays_float32_and_the_data_is_left_alone(kind):
    data = X.astype(np.float32)
    data.flags.writeable = False
    model = quick(kind).fit(data, INDEX, sample_weight=1.0 + INDEX)
    assert weights_of(model).dtype == model.loss(X, INDEX).dtype == np.float32


def with_cell(value):
    table = pd.DataFrame(X, columns=["bill", "depth", "flipper", "mass"]).astype(object)
    table.loc[7, "flipper"] = value
    return table


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("data", "y", "message"),
    [
        (with_cell(np.nan), INDEX, "column 'flipper', row 7 of X is NaN"),
        (with_cell(pd.NA), INDEX, "column 'flipper', row 7 of X is NaN"),
        (with_cell(np.nan).to_numpy(float), INDEX, "column 2, row 7 of X is NaN"),
        (with_cell(np.inf), INDEX, "column 'flipper', row 7 of X is infinite"),
        (with_cell("long"), INDEX, "column 'flipper', row 7 of X is not a number.*TableEncoder"),
        (X, INDEX[1:], r"X has 69 rows, but y has shape \(68,\)"),
        (X[:0], INDEX[:0], "X has no rows"),
        ([], [], "X has no rows"),
        (*nn.datasets.penguins(raw=True), "named fields.*TableEncoder"),
        (X[:, 0], INDEX, r"X.reshape\(-1, 1\)"),
        ([[1, 2], [3]], [0, 1], "same length"),
        ([[1], [2]], [0, None], "row 1 of y is NaN"),
    ],
)
def test_bad_data_is_named(kind, data, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(data, y)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_bad_labels_are_named(kind):
    for y, message in [
        (["a"] * 3, "only one class, 'a'"),
        ([0.5, 1, 2], "continuous values such as 0.5"),
        (["a", np.nan, "b"], "row 1 of y is NaN"),
        (["a", 1, "b"], "mixes text"),
        (np.ones((3, 2, 2)), "one label for each row"),
        *[(np.eye(3), "one-hot")] * (kind is not nn.MLPClassifier),
    ]:
        with pytest.raises(ValueError, match=message):
            kind().fit(X[:3], y)
    with pytest.raises(ValueError, match="y holds 0, but the classes are"):
        quick(kind).fit(X, SPECIES).score(X, INDEX)


@pytest.mark.parametrize("kind", ALL)
def test_use_before_fit_or_on_other_columns_is_refused(kind):
    for use in (lambda m: m.predict(X), lambda m: m.score(X, INDEX), lambda m: m.loss(X, INDEX)):
        with pytest.raises(nn.NotFittedError, match="call fit first"):
            use(kind())
    table = with_cell(0.0)
    model = quick(kind).fit(table, INDEX)
    assert model.feature_names_in_.tolist() == list(table)
    with pytest.raises(ValueError, match="in that order"):
        model.predict(table[list(table)[::-1]])
    with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 4"):
        model.predict(X[:, 1:])
    assert not hasattr(model.fit(X, INDEX), "feature_names_in_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.LogisticRegression("l1"), "L-BFGS needs a smooth loss"),
        (nn.MLPClassifier(solver="lbfgs", dropout=0.5), "dropout changes the loss"),
        (nn.LogisticRegression(C=0), r"C must be a number in \(0, inf\]"),
        (nn.LogisticRegression(solver="liblinear"), "solver must be one of"),
        (nn.LogisticRegression(class_weight={"Emperor": 2}), "class_weight names"),
        (nn.MLPClassifier((4, 0)), "hidden_layer_sizes"),
        (nn.MLPClassifier(activation="rleu"), "unknown activation 'rleu'"),
        (nn.MLPClassifier(batch_size=0.5), "batch_size must be a whole number"),
        (nn.MLPClassifier(learning_rate=0.1), "learning_rate_init=0.1"),
        (nn.Perceptron(learning_rate=lambda epoch: -1), "gives -1 for epoch 1"),
        (nn.Perceptron(shuffle="no"), "shuffle must be one of"),
        (nn.Perceptron(random_state=-1), "random_state"),
        (nn.Perceptron(keep_best=True, early_stopping=True), "choose one"),
        (nn.Perceptron(trace=True, max_iter=10**6), "would exceed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, SPECIES)
    assert not hasattr(model, "classes_")


# Divergence and convergence


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in SMOOTH),
        (nn.LogisticRegression, {"criterion": "squared_error"}),
        (nn.MLPClassifier, {"criterion": "squared_error"}),
        (nn.MLPClassifier, {"activation": "tanh"}),
        (nn.MLPClassifier, {"activation": "logistic"}),
    ],
)
@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("y", [INDEX, INDEX == 1], ids=["three", "two"])
def test_a_huge_rate_on_huge_data_is_reported_as_divergence(kind, options, solver, y):
    model = kind(solver=solver, random_state=0, **options | rate(kind, 1000))
    with pytest.raises(nn.DivergenceError, match=r"diverged in epoch \d+.*rate.*standardise"):
        model.fit(X * 1e6, y)
    assert not hasattr(model, "module_")


def test_the_rate_and_the_scale_only_stretch_a_perceptron():
    small, large = (
        nn.Perceptron(eta0=eta0, fit_intercept=False, max_iter=3, tol=None).fit(X * scale, SPECIES)
        for eta0, scale in [(1, 1), (1000, 1e6)]
    )
    assert_allclose(large.coef_, 1e9 * small.coef_)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_fit_leaves_the_earlier_model(warm_start):
    model = stepping(nn.SoftmaxRegression, warm_start=warm_start).fit(X, SPECIES)
    before, curve = model.predict_proba(X), list(model.loss_curve_)
    with pytest.raises(nn.DivergenceError):
        model.set_params(eta0=1e9).fit(X[::-1], SPECIES)
    assert_array_equal(model.predict_proba(X), before)
    assert model.loss_curve_ == curve


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SMOOTH)
def test_running_out_of_iterations_warns_at_the_users_line(kind):
    with pytest.warns(nn.ConvergenceWarning, match="max_iter=3") as caught:
        assert not quick(kind).fit(X, INDEX).converged_
    assert caught[0].filename == __file__
    assert quick(kind, tol=None).fit(X, INDEX).n_iter_ == 3


def test_a_classifier_that_stops_worse_than_guessing_says_so():
    rows, species = nn.datasets.penguins()
    with pytest.warns(nn.StalledWarning, match=r"worse than the 1\.1 of guessing. Standardise"):
        nn.MLPClassifier(random_state=2).fit(rows, species)


@pytest.mark.parametrize("criterion", ["log_loss", "squared_error"])
@pytest.mark.parametrize("encoding", ["onehot", "binary"])
def test_guessing_has_the_loss_of_zero_weights(criterion, encoding):
    model = nn.MLPClassifier(2, criterion=criterion, output_encoding=encoding, max_iter=1, tol=None)
    for parameter in model.fit(X, INDEX).module_.parameters():
        nn.init.zeros_(parameter)
    assert model._loss_of_guessing() == pytest.approx(model.loss(X, INDEX).item())


def test_a_regressor_is_told_to_scale_its_target_too():
    with pytest.warns(nn.ConvergenceWarning, match="the inputs and the target"):
        nn.MLPRegressor(max_iter=2).fit(X, 1000 * X[:, 0])


def test_a_rate_given_to_lbfgs_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="eta0 had no effect"):
        nn.LogisticRegression(eta0=1000).fit(X, SPECIES)


# Solvers


@pytest.mark.parametrize("batch_size", [None, 10, 1])
@pytest.mark.parametrize("penalty", ["l2", "l1", None])
def test_batch_mini_batch_and_one_example_descent_follow_the_formula(batch_size, penalty):
    t, weights = INDEX == 1, 1.0 + np.arange(len(X)) % 3
    model = stepping(nn.LogisticRegression, penalty=penalty, C=0.5, batch_size=batch_size)
    model.set_params(shuffle=False, learning_rate=lambda epoch: 0.3 / epoch).fit(X, t, weights)
    w, b, size = np.zeros(4), 0.0, batch_size or len(X)
    for epoch in (1, 2, 3):
        for rows in np.split(np.arange(len(X)), range(size, len(X), size)):
            y = 1 / (1 + np.exp(-X[rows] @ w - b))
            errors = (y - t[rows]) * weights[rows] / weights.mean() / len(rows)
            pull = {"l2": w, "l1": np.sign(w), None: 0}[penalty] / (0.5 * weights.sum())
            w, b = w - 0.3 / epoch * (errors @ X[rows] + pull), b - 0.3 / epoch * errors.sum()
    assert_allclose(weights_of(model), [*w, b], atol=1e-12)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_every_solver_finds_the_same_minimum(solver):
    best = nn.SoftmaxRegression(C=0.1, tol=1e-9).fit(X, SPECIES)
    model = nn.SoftmaxRegression(C=0.1, solver=solver, batch_size=None, tol=1e-10, max_iter=500)
    model.set_params(momentum=0.8 * (solver == "sgd"), eta0=0.3).fit(X, SPECIES)
    assert model.converged_
    assert_allclose(model.predict_proba(X), best.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("kind", [nn.Perceptron, nn.SoftmaxRegression, nn.MLPRegressor])
def test_compiled_training_gives_the_eager_result(kind):
    options = {"dropout": 0.2, "batch_size": 23} if kind is nn.MLPRegressor else {}
    eager, compiled = (quick(kind, compile=c, **options).fit(X, INDEX) for c in (False, True))
    assert_allclose(weights_of(compiled), weights_of(eager), atol=1e-10)


@pytest.mark.filterwarnings("ignore:.*lowers Adam's rate")
@pytest.mark.parametrize("kind", ALL)
def test_partial_fits_and_warm_starts_add_up_to_one_fit(kind):
    options = {"shuffle": False, "tol": None, "learning_rate": "invscaling"}
    options |= {} if kind is nn.Perceptron else {"solver": "adam"}
    whole, parts, warm = (quick(kind, **options) for _ in range(3))
    warm.set_params(warm_start=True, max_iter=1)
    for _ in range(3):
        parts.partial_fit(X, INDEX)
        warm.fit(X, INDEX)
    whole.fit(X, INDEX)
    for model in (parts, warm):
        assert_allclose(weights_of(model), weights_of(whole), atol=1e-12)
        assert_allclose(model.loss_curve_, whole.loss_curve_)


def test_partial_fit_is_told_the_classes_once():
    model = stepping(nn.SoftmaxRegression)
    with pytest.raises(ValueError, match="classes="):
        model.partial_fit(X[:1], SPECIES[:1])
    model.partial_fit(X[:1], SPECIES[:1], classes=set(SPECIES)).partial_fit(X[-1:], SPECIES[-1:])
    assert model.predict_proba(X).shape == (len(X), 3)
    with pytest.raises(ValueError, match="'Emperor', which is not among the classes"):
        model.partial_fit(X[:1], ["Emperor"])
    with pytest.raises(AttributeError, match="use solver='sgd'"):
        nn.SoftmaxRegression().partial_fit(X, SPECIES)


def test_a_warm_start_cannot_change_the_network():
    model = quick(nn.MLPClassifier, warm_start=True).fit(X, SPECIES)
    model.set_params(hidden_layer_sizes=(6,)).fit(X, SPECIES)
    with pytest.raises(ValueError, match=r"hidden_layer_sizes was \[6\] and is now \[7\]"):
        model.set_params(hidden_layer_sizes=7).fit(X, SPECIES)


def test_early_stopping_ends_with_the_best_epoch():
    noise = np.random.default_rng(0).normal(size=len(X))
    model = quick(nn.MLPRegressor, early_stopping=True, n_iter_no_change=3, max_iter=100)
    model.set_params(learning_rate_init=0.1, validation_fraction=0.3).fit(X, noise)
    best = int(np.argmax(model.validation_scores_)) + 1
    assert model.n_iter_ == best + 4
    shorter = copy.deepcopy(model).set_params(max_iter=best).fit(X, noise)
    assert_array_equal(weights_of(model), weights_of(shorter))


@pytest.mark.filterwarnings("ignore::nn.StalledWarning")  # at the constant rate
def test_the_adaptive_schedule_goes_on_at_a_lower_rate():
    constant, adaptive = (
        stepping(nn.LogisticRegression, learning_rate=schedule, eta0=5, n_iter_no_change=1, C=0.1)
        .set_params(max_iter=100)
        .fit(X, SPECIES)
        for schedule in ("constant", "adaptive")
    )
    best = nn.LogisticRegression(C=0.1).fit(X, SPECIES).loss(X, SPECIES).item()
    assert adaptive.loss(X, SPECIES).item() < best + 0.01 < constant.loss(X, SPECIES).item()


def test_random_state_repeats_a_fit_and_leaves_the_global_stream_alone():
    before = autograd.extend.generator().bit_generator.state
    first, again, other = (
        quick(nn.MLPClassifier, dropout=0.5, batch_size=20, random_state=seed).fit(X, SPECIES)
        for seed in (1, 1, 2)
    )
    assert autograd.extend.generator().bit_generator.state == before
    assert first.loss_curve_ == again.loss_curve_ != other.loss_curve_
    assert_array_equal(first.predict_proba(X), first.predict_proba(X))  # no dropout in prediction
    assert first.loss_curve_ != again.set_params(dropout=0.0).fit(X, SPECIES).loss_curve_


def test_a_regressor_learns_several_targets():
    targets = np.column_stack([X[:, 0] * X[:, 1], np.sin(X[:, 2])])
    model = nn.MLPRegressor(10, "tanh", solver="lbfgs", max_iter=60, random_state=0).fit(X, targets)
    unexplained = ((model.predict(X) - targets) ** 2).mean(0) / targets.var(0)
    assert_allclose(model.score(X, targets), 1 - unexplained.mean())
    assert unexplained.max() < 0.02


def test_keep_best_ends_with_the_fewest_mistakes_of_any_update():
    points, y = nn.datasets.moons(40, noise=0.3, random_state=0)
    last, kept = (quick(nn.Perceptron, trace=True, keep_best=k).fit(points, y) for k in (0, 1))
    steps = last.trace_.steps
    accuracies = np.mean((steps[:, :1] + steps[:, 1:] @ points.T >= 0) == y, axis=1)
    assert last.score(points, y) == accuracies[-1] < accuracies.max() == kept.score(points, y)


def test_a_trace_names_columns_as_text_and_shortens_a_long_table():
    table = pd.DataFrame(X[:, :2], columns=["<b>", "depth"])
    trace = quick(nn.Perceptron, trace=True, tol=None).fit(table, SPECIES).trace_
    assert trace.steps.shape == (3 * len(X), 3, 3)
    assert sorted(trace.places[: len(X), 1]) == list(range(1, len(X) + 1))
    assert "<th>Adelie: &lt;b&gt;</th>" in trace._repr_html_()
    assert len(repr(trace).splitlines()) < 35


@pytest.mark.parametrize("kind", ALL)
def test_the_loss_can_be_checked_and_drawn(kind):
    model = quick(kind, class_weight="balanced") if kind in CLASSIFIERS else quick(kind)
    model.fit(X, INDEX)
    assert all(p.grad is None for p in model.module_.parameters())
    report = autograd.gradcheck(lambda module: model.loss(X[::9], INDEX[::9]), model.module_)
    assert report.verdict == "pass"
    assert "weight" in autograd.draw(model.loss(X, INDEX)).source


@pytest.mark.parametrize("kind", SMOOTH)
def test_the_loss_is_what_training_minimised(kind):
    model = quick(kind, solver="lbfgs").fit(X, INDEX, 1.0 + INDEX)
    assert_allclose(model.loss(X, INDEX, 1.0 + INDEX).item(), model.loss_)


@pytest.mark.parametrize("kind", LINEAR)
def test_lbfgs_that_is_stuck_far_from_the_minimum_says_so(kind):
    timestamps = X + np.array([1.7e12, 0, 0, 0])
    with pytest.warns(nn.ConvergenceWarning, match=r"rounding in float64.*Standardise"):
        assert not kind().fit(timestamps, SPECIES).converged_
    assert kind(tol=1e-12, max_iter=1000).fit(X.astype(np.float32), SPECIES).converged_


def test_one_numpy_number_weighs_every_row():
    doubled = nn.LogisticRegression(C=0.5).fit(X, SPECIES, np.int64(2))
    assert_allclose(doubled.coef_, nn.LogisticRegression().fit(X, SPECIES).coef_)
