"""The estimators against scikit-learn's, and inside its tools."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, exceptions, linear_model, neural_network
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nn

TIGHT = {"tol": 1e-10, "max_iter": 10_000}
unconverged = pytest.mark.filterwarnings(
    "ignore::nn.ConvergenceWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
# scikit-learn 1.10 deprecates C for alpha = 1 / C, which its earlier versions lack.
pytestmark = pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")


def standardised(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return StandardScaler().fit_transform(X), y


def centred(intercepts):
    return intercepts - intercepts.mean() if len(intercepts) > 1 else intercepts


@pytest.mark.parametrize("kind", [nn.LogisticRegression, nn.SoftmaxRegression])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_coefficients_equal_scikit_learns(kind, name):
    X, y = standardised(name)
    ours = kind(C=0.7, **TIGHT).fit(X, y)
    coef, intercept, C = ours.coef_, ours.intercept_, 0.7
    if len(coef) == 2:
        coef, intercept, C = np.diff(coef, axis=0), np.diff(intercept), 2 * C
    theirs = linear_model.LogisticRegression(C=C, **TIGHT).fit(X, y)
    assert_allclose(coef, theirs.coef_, rtol=0, atol=1e-4)
    assert_allclose(centred(intercept), centred(theirs.intercept_), rtol=0, atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=0, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"class_weight": {0: 3}}, {"fit_intercept": False}]
)
def test_weights_mean_what_they_do_in_scikit_learn(options):
    X, y = standardised("wine")
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    if "balanced" in options.values() and sklearn.__version__.startswith("1.6."):
        weights = None  # it balanced the numbers of rows then, and not their weights
    ours = nn.LogisticRegression(**options, **TIGHT).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(**options, **TIGHT).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, rtol=0, atol=1e-4)


def test_least_squares_is_ridge_regression_on_one_hot_targets():
    X, y = standardised("iris")
    weights = np.arange(len(y)) % 4
    ours = nn.LeastSquaresClassifier(alpha=2.0, **TIGHT).fit(X, y, weights)
    theirs = linear_model.Ridge(alpha=2.0).fit(X, np.eye(3)[y], weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@unconverged
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("iris", {}),
        ("wine", {"eta0": 0.3, "fit_intercept": False}),
        ("breast_cancer", {}),
        ("wine", {"class_weight": {0: 2.0, 1: 0.5}}),
        ("wine", {"penalty": "l2", "alpha": 0.01}),
        ("wine", {"penalty": "l1", "alpha": 0.05, "eta0": 0.5}),
    ],
)
def test_the_margin_perceptron_has_scikit_learns_weights(name, options):
    X, y = standardised(name)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, weights = X[order], y[order], (1 + order % 3 if options else None)
    options = options | {"shuffle": False, "tol": None, "max_iter": 3}
    ours = nn.Perceptron(**options).fit(X, y, sample_weight=weights)
    theirs = linear_model.Perceptron(**options).fit(X, y, sample_weight=weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@unconverged
@pytest.mark.parametrize("task", ["iris", "breast_cancer", "regression"])
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "activation": "logistic"},
        {"solver": "sgd", "activation": "tanh", "learning_rate": "invscaling", "momentum": 0.0},
        # The two add epsilon at different places, so it must be too small to matter.
        {"solver": "adam", "activation": "relu", "epsilon": 1e-30, "beta_1": 0.8},
    ],
)
def test_a_network_trains_as_scikit_learns_from_the_same_start(task, options):
    X, y = standardised("iris" if task == "regression" else task)
    X, y = X[::3][:50], (X[::3][:50, 0] ** 2 if task == "regression" else y[::3][:50])
    name = "MLPRegressor" if task == "regression" else "MLPClassifier"
    options = options | {"hidden_layer_sizes": (6, 5), "alpha": 0.3, "batch_size": 10}
    options |= {"shuffle": False, "random_state": 0}
    start = getattr(neural_network, name)(max_iter=1, **options | {"learning_rate_init": 1e-300})
    start.fit(X, y)
    options |= {"max_iter": 4, "learning_rate_init": 0.02}
    theirs = getattr(neural_network, name)(**options).fit(X, y)
    ours = getattr(nn, name)(**options)
    ours.fit(X, y, coef_init=start.coefs_, intercept_init=start.intercepts_)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        assert_allclose(a, b, atol=1e-9)
    for attribute in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    assert_allclose(ours.score(X, y), theirs.score(X, y))


def expected_failures(estimator):
    failures = {}
    if hasattr(estimator, "class_weight"):
        failures["check_supervised_y_2d"] = "a column of labels is accepted without a warning"
    if isinstance(estimator, nn.Perceptron):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "in stochastic descent, one step of twice the length is not the same as two steps"
        )
    if isinstance(estimator, nn.LeastSquaresClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "it asks for 1e-9 with more columns than rows, where L-BFGS reaches about 1e-8 at best"
        )
    if reason := failures.get("check_sample_weight_equivalence_on_dense_data"):
        failures["check_sample_weight_equivalence_on_sparse_data"] = reason
    return failures


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".* does not inherit from")  # so that NumPy is all they need
    every_check = parametrize_with_checks(
        [
            nn.Perceptron(max_iter=20),
            nn.LogisticRegression(),
            nn.SoftmaxRegression(),
            nn.LeastSquaresClassifier(),
            nn.MLPClassifier(20, learning_rate_init=0.02, max_iter=40),
            nn.MLPRegressor(20, learning_rate_init=0.02, max_iter=40),
            nn.TableEncoder(),
        ],
        expected_failed_checks=expected_failures,
    )
    checks = list(every_check.args[1])  # in scikit-learn 1.6 a generator, which pytest deprecates


@pytest.mark.full
@unconverged
@pytest.mark.filterwarnings("ignore::nn.StalledWarning")  # some checks give columns around 100
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(("estimator", "check"), checks, **every_check.kwargs)
@pytest.mark.thinned(3)
def test_scikit_learns_own_checks(estimator, check, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        check(estimator)


def test_a_pipeline_from_the_raw_table_is_cross_validated():
    table, species = nn.datasets.penguins(raw=True)
    pipeline = make_pipeline(nn.TableEncoder(), nn.SoftmaxRegression())
    assert cross_val_score(pipeline, table, species, cv=3).min() > 0.95


def test_a_clone_is_unfitted_and_its_errors_are_scikit_learns_too():
    X, y = standardised("iris")
    twin = clone(nn.LogisticRegression(C=3, max_iter=2))
    assert repr(twin) == "LogisticRegression(C=3, max_iter=2)"
    with pytest.raises(exceptions.NotFittedError):
        twin.predict(X)
    with pytest.warns(exceptions.ConvergenceWarning):
        twin.fit(X, y)


def test_a_grid_search_scores_as_with_scikit_learns_model():
    X, y = standardised("wine")
    ours, theirs = (
        GridSearchCV(kind(tol=1e-8), {"C": [0.001, 0.1]}, cv=2, scoring="neg_log_loss").fit(X, y)
        for kind in (nn.LogisticRegression, linear_model.LogisticRegression)
    )
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_allclose(*scores, atol=1e-5)


ON_DASK = """
import sys

def stay_on_loopback(event, arguments):  # the workers import this script too
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        assert arguments[1][0] in ("127.0.0.1", "::1"), arguments[1]

sys.addaudithook(stay_on_loopback)

import joblib, numpy as np, nn
from dask.distributed import Client
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

table, species = nn.datasets.penguins(raw=True)
network = nn.MLPClassifier(dropout=0.1, max_iter=10, tol=None, random_state=0)
grid = {"mlpclassifier__hidden_layer_sizes": [(4,), (8, 8)], "mlpclassifier__alpha": [0, 1]}

def scores(jobs):
    pipeline = make_pipeline(nn.TableEncoder(), network)
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss", n_jobs=jobs)
    return search.fit(table, species).cv_results_["mean_test_score"]

if __name__ == "__main__":
    alone = scores(None)
    private = {"host": "127.0.0.1", "dashboard_address": None}
    private["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **private) as client:
        with joblib.parallel_config(backend="dask"):
            spread = scores(-1)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(tasks) == 2 and min(tasks.values()) > 0, tasks
    assert len(set(alone)) == 4
    np.testing.assert_array_equal(spread, alone)
"""


def run(script, folder):
    (folder / "script.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": os.path.dirname(nn.__path__[0])}
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.full
def test_a_search_on_two_dask_workers_gives_the_same_scores(tmp_path):
    run(ON_DASK, tmp_path)


WITH_NUMPY_ALONE = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "llvmlite", "matplotlib"]))
import nn

table, species = nn.datasets.penguins(raw=True)
X = nn.TableEncoder().fit_transform(table)
for model in nn.Perceptron(), nn.SoftmaxRegression(), nn.MLPClassifier(solver="lbfgs"):
    assert model.fit(X, species).score(X, species) > 0.95
"""


@pytest.mark.full
def test_the_estimators_need_only_numpy(tmp_path):
    run(WITH_NUMPY_ALONE, tmp_path)


@pytest.mark.parametrize("saved", [False, True])
def test_partial_fit_goes_on_at_the_rate_that_the_adaptive_schedule_has_reached(saved, tmp_path):
    from sklearn.neural_network import MLPClassifier

    rows, y = nn.datasets.moons(40, noise=0.4, random_state=0)
    settings = {"solver": "sgd", "learning_rate": "adaptive", "learning_rate_init": 0.3}
    settings |= {"tol": 0.01, "n_iter_no_change": 1, "momentum": 0, "random_state": 0}
    ours, theirs = (
        kind((4,), **settings).fit(rows, y) for kind in (nn.MLPClassifier, MLPClassifier)
    )
    if saved:
        nn.save(ours, tmp_path / "model.safetensors")
        ours = nn.load(tmp_path / "model.safetensors")
    for model in ours, theirs:
        before = model.coefs_[0].copy()
        assert 0 < abs(model.partial_fit(rows, y).coefs_[0] - before).max() < 1e-6
