"""The estimators as parts of existing scikit-learn programs: streams, routing, sparse, labels."""

import copy
import inspect
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, exceptions, linear_model, neural_network
from sklearn.base import clone
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nn

IRIS, Y = datasets.load_iris(return_X_y=True)
X = StandardScaler().fit_transform(IRIS)
TIGHT = {"tol": 1e-9, "max_iter": 1000}
LINEAR = [nn.Perceptron, nn.LogisticRegression, nn.SoftmaxRegression, nn.LeastSquaresClassifier]
ALL = [*LINEAR, nn.MLPClassifier, nn.MLPRegressor]

pytestmark = pytest.mark.filterwarnings(
    "ignore::nn.ConvergenceWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def weights_of(model):
    return np.concatenate([p.numpy().ravel() for p in model.module_.parameters()])


def twins(name, x, y, **options):
    """Our network and scikit-learn's, after one step from the same start."""
    options = {"hidden_layer_sizes": 5, "solver": "sgd", "momentum": 0.0} | options
    theirs = getattr(neural_network, name)(learning_rate_init=0.05, random_state=0, **options)
    ours = getattr(nn, name)(learning_rate_init=0.05, **options)
    for model in (ours, theirs):
        model.partial_fit(x, y, **({"classes": [0, 1, 2]} if "Class" in name else {}))
    ours.coefs_, ours.intercepts_ = theirs.coefs_, theirs.intercepts_
    return ours, theirs


# partial_fit and warm starts


@pytest.mark.parametrize("weights", [{"class_weight": {1: 9}}, {"sample_weight": [9]}])
def test_the_weight_of_a_lone_row_does_not_cancel(weights):
    model = nn.LogisticRegression(solver="sgd", class_weight=weights.get("class_weight"))
    model.partial_fit([[1]], [1], [0, 1], weights.get("sample_weight"))
    assert_allclose(model.coef_, [[0.45]])


def test_a_stream_of_weighted_rows_gives_the_model_of_sgd_classifier():
    shared = {"eta0": 0.1, "learning_rate": "constant", "class_weight": {0: 0.5, 1: 3}}
    ours = nn.LogisticRegression(solver="sgd", C=10, **shared)
    theirs = linear_model.SGDClassifier("log_loss", alpha=0.1, **shared)
    for i in np.random.default_rng(0).permutation(150)[:30]:
        for model in (ours, theirs):
            model.partial_fit(X[[i]], Y[[i]] % 2, [0, 1], sample_weight=[1 + i % 3])
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.intercept_, theirs.intercept_)


def test_a_class_weight_scales_a_networks_step_and_zero_skips_it():
    def moved(weight):
        model = nn.MLPClassifier(3, solver="sgd", alpha=0, class_weight={1: weight}, random_state=0)
        return weights_of(model.partial_fit([[1.0]], [1], [0, 1]))

    assert abs(moved(1) - moved(0)).max() > 1e-4
    assert_allclose(moved(9) - moved(0), 9 * (moved(1) - moved(0)), atol=1e-12)


@pytest.mark.parametrize(("x", "y"), [(1, 10), (1, 1e4), (3000, 0)])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_harder_rows_in_a_later_call_are_no_divergence(x, y, solver):
    model = nn.MLPRegressor(solver=solver, random_state=0).partial_fit([[0]], [0])
    assert model.partial_fit([[x]], [y]).loss_ > 1000 * model.loss_curve_[0]


def test_a_loss_that_blows_up_over_many_calls_is_divergence():
    model = nn.LeastSquaresClassifier(solver="sgd", eta0=1.0, batch_size=None)
    with pytest.raises(nn.DivergenceError, match=r"epoch \d+: the loss grew.*smaller"):
        for _ in range(30):
            model.partial_fit(X, Y)


def test_the_adaptive_schedule_spans_calls_of_partial_fit_as_in_scikit_learn():
    options = {"learning_rate": "adaptive", "n_iter_no_change": 1, "tol": 100.0}
    ours, theirs = twins("MLPRegressor", X, Y, **options)
    for _ in range(7):
        ours.partial_fit(X, Y), theirs.partial_fit(X, Y)
    assert_allclose(ours.loss_curve_[1:], theirs.loss_curve_[1:])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_warm_starts_of_lbfgs_add_up_to_one_fit(dtype):
    options = {"solver": "lbfgs", "random_state": 0, "tol": None, "compile": False}
    whole = nn.MLPClassifier(5, max_iter=25, **options).fit(X.astype(dtype), Y)
    warm = nn.MLPClassifier(5, max_iter=1, warm_start=True, **options)
    for _ in range(25):
        warm.fit(X.astype(dtype), Y)
    assert_allclose(warm.loss_curve_, whole.loss_curve_, rtol=1e-6)


def test_a_warm_start_of_lbfgs_on_another_problem_finds_its_minimum(tmp_path):
    nn.save(nn.LogisticRegression(warm_start=True, **TIGHT).fit(X, Y), tmp_path / "model")
    warm = nn.load(tmp_path / "model").set_params(C=0.01).fit(IRIS[::2], Y[::2])
    cold = nn.LogisticRegression(C=0.01, **TIGHT).fit(IRIS[::2], Y[::2])
    assert_allclose(warm.predict_proba(IRIS), cold.predict_proba(IRIS), atol=1e-5)


# Settings and assigned weights


def test_assigning_to_one_layers_weights_acts_as_in_scikit_learn():
    ours, theirs = twins("MLPClassifier", X, Y)
    snapshot = copy.deepcopy(ours.coefs_)
    for model in (ours, theirs):
        model.coefs_[1] = np.arange(15.0).reshape(5, 3) / 9
        model.coefs_[0] *= 2
        model.coefs_[0][1] = 0
        model.intercepts_[-1] = np.array([1.0, 0.0, -1.0])
    snapshot[0] = None
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    with pytest.raises(ValueError, match="must have shape"):
        ours.coefs_[1] = np.zeros(2)
    with pytest.raises(ValueError, match="read-only"):
        nn.LogisticRegression(fit_intercept=False).fit(X, Y).intercept_[0] = 1


@pytest.mark.parametrize(
    "options", [{"solver": "lbfgs", "early_stopping": True}, {"learning_rate": "invscaling"}]
)
def test_a_setting_that_scikit_learn_ignores_gets_a_word(options):
    with pytest.warns(UserWarning, match="scikit-learn ignores it") as caught:
        nn.MLPClassifier(max_iter=2, tol=None, **options).fit(X, Y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("compile", [False, True])
def test_the_l1_perceptron_on_iris_is_scikit_learns(compile):
    options = {"penalty": "l1", "alpha": 0.01, "shuffle": False, "tol": None, "max_iter": 5}
    ours = nn.Perceptron(compile=compile, **options).fit(IRIS, Y)
    theirs = linear_model.Perceptron(**options).fit(IRIS, Y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("stray", ["ab ", "AB", "<b>ab</b>", ""])
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_one_label_in_two_spellings_is_refused(stray, container):
    rows, clean = np.arange(60.0)[:, None], ["ab"] * 30 + ["cd"] * 30
    y, model = container([stray, *clean[1:]]), nn.LogisticRegression(solver="sgd", max_iter=1)
    calls = [
        lambda: model.fit(rows, y),
        lambda: model.partial_fit(rows, y, classes=np.unique(list(y))),
        lambda: model.partial_fit(rows, container(clean)).score(rows, y),
        lambda: model.partial_fit(rows, y),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"'{stray}'"):
            call()


@pytest.mark.filterwarnings("error")
def test_weights_that_were_read_keep_their_values_when_training_goes_on():
    rows, y = nn.datasets.moons(64, random_state=0)
    model = nn.LogisticRegression(solver="sgd", batch_size=8, compile=True).partial_fit(rows, y)
    held, values = model.coef_, model.coef_.copy()
    assert (model.partial_fit(rows, y).coef_ != values).all()
    assert_array_equal(held, values)


def test_a_label_that_fit_has_not_seen_scores_as_a_miss():
    model = nn.LogisticRegression().fit([[0], [1]], ["No", "Yes"])
    assert model.score([[0], [1]], ["No", "Perhaps"]) == 0.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_dataframe_of_sparse_columns_stays_sparse(dtype, mixed, monkeypatch):
    for module in nn.estimators.sparse, nn.estimators.inputs:
        monkeypatch.setattr(module, "FEW_ENTRIES", 0)
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(200, 60)) * (rng.random((200, 60)) < 0.03)).astype(dtype)
    plain, y = pd.DataFrame(values).add_prefix("c"), values.sum(1) > 0
    table = plain.astype(pd.SparseDtype(dtype, 0))
    if mixed:  # a dense column, one that is filled with 1, and one of booleans
        plain["c2"] = plain["c2"] > 0
        table["c0"], table["c1"] = plain["c0"], plain["c1"].astype(pd.SparseDtype(dtype, 1))
        table["c2"] = plain["c2"].astype(pd.SparseDtype(bool))
    assert nn.estimators.inputs.features(table).matrix.nnz == np.count_nonzero(plain)
    model, expected = nn.LogisticRegression().fit(table, y), nn.LogisticRegression().fit(plain, y)
    assert model.coef_.dtype == expected.coef_.dtype and model.feature_names_in_[7] == "c7"
    assert_allclose(model.predict_proba(table), expected.predict_proba(plain), atol=1e-3)
    for fill in 0, np.nan:
        table["c9"] = pd.arrays.SparseArray([0, 0, np.nan] + [0] * 197, fill_value=fill)
        with pytest.raises(ValueError, match="column 'c9', row 2 of X is NaN"):
            model.fit(table, y)


def test_fits_in_several_threads_equal_the_same_fits_in_turn():
    def fit(seed):
        settings = {"max_iter": 4, "tol": None, "batch_size": 16, "dropout": 0.2}
        model = nn.MLPClassifier(4, random_state=seed, compile=seed % 2 == 0, **settings)
        return model.fit(*nn.datasets.moons(64, random_state=0)).loss_curve_

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(4))) == list(map(fit, range(4)))


@pytest.mark.parametrize("kind", ALL)
def test_every_parameter_is_explained_and_the_bases_are_few(kind):
    assert all(
        f"\n    {name}: " in inspect.getdoc(kind) for name in inspect.signature(kind).parameters
    )
    assert len(kind.__mro__[1:-1]) <= 4 + (kind is nn.SoftmaxRegression)
    assert hasattr(kind(), "predict_proba") == ("criterion" in kind().get_params())


# Metadata routing


def test_weights_are_routed_through_a_cross_validated_pipeline():
    def scores(kind):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = kind(**TIGHT).set_fit_request(sample_weight="w")
        pipeline = make_pipeline(scaler, model.set_score_request(sample_weight=True))
        options = {"cv": 2, "params": {"w": 1 + 30 * (Y == 1)}, "return_estimator": True}
        fitted = cross_validate(pipeline, IRIS, Y, **options)["estimator"]
        return [each.score(IRIS, Y, sample_weight=1 + np.arange(150) % 4) for each in fitted]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(scores(nn.LogisticRegression), scores(linear_model.LogisticRegression))


def test_routing_needs_no_request_without_metadata_and_one_with_it():
    table, species = nn.datasets.penguins(raw=True)
    pipeline = make_pipeline(nn.TableEncoder(), nn.LogisticRegression())
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        pipeline[-1].set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(pipeline, table, species, cv=2).min() > 0.95
        with pytest.raises(exceptions.UnsetMetadataPassedError):
            pipeline.fit(table, species, sample_weight=np.ones(len(table)))
        with pytest.raises(TypeError, match="score takes no 'groups'"):
            pipeline[-1].set_score_request(groups=True)
        asking = pickle.loads(pickle.dumps(nn.Perceptron().set_partial_fit_request(classes=True)))
        assert clone(asking).get_metadata_routing().partial_fit.requests["classes"] is True


# Sparse input


def test_a_one_hot_encoders_sparse_output_gives_scikit_learns_model():
    ours, theirs = (
        make_pipeline(OneHotEncoder(), kind(**TIGHT)).fit(IRIS.round(), Y)
        for kind in (nn.LogisticRegression, linear_model.LogisticRegression)
    )
    assert_allclose(ours.predict_proba(IRIS.round()), theirs.predict_proba(IRIS.round()), atol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("kind", ALL)
def test_a_matrix_that_stays_sparse_gives_the_dense_result(kind, form, monkeypatch):
    monkeypatch.setattr(nn.estimators.sparse, "FEW_ENTRIES", 0)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 200)) * (rng.random((40, 200)) < 0.02), np.arange(40) % 3
    options = {"max_iter": 3, "random_state": 0}
    if "MLP" in kind.__name__:
        options |= {"hidden_layer_sizes": 4, "batch_size": 16, "early_stopping": True}
        options |= {"dropout": 0.1}
    a, b = (kind(**options).fit(data, y, np.arange(40) % 4) for data in (form(x), x))
    assert_allclose(weights_of(a), weights_of(b), atol=1e-10)
    assert_allclose(a.predict(form(x)), b.predict(x))
    assert_allclose(a.loss(form(x), y).item(), b.loss(x, y).item())
    x[7, 150] = np.nan
    with pytest.raises(ValueError, match="column 150, row 7 of X is NaN"):
        a.predict(form(x))


def test_a_wide_sparse_matrix_is_never_made_dense():
    rows, columns = np.arange(20_000) // 4, np.random.default_rng(0).integers(0, 20_000, 20_000)
    x, y = sparse.csr_array((np.ones(20_000), (rows, columns))), np.arange(5000) % 2
    tracemalloc.start()
    score = nn.LogisticRegression(max_iter=10).fit(x, y).score(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95 and peak < 8 * np.prod(x.shape) / 40


# Several labels a row

LABELS = (X[:, :3] + X[:, 1:] > 0.2).astype(int)


@pytest.mark.parametrize("y", [LABELS, LABELS[:, :2], np.eye(3, dtype=int)[Y]])
def test_a_network_learns_several_labels_as_scikit_learns_does(y):
    options = {"hidden_layer_sizes": 5, "solver": "sgd", "random_state": 0}
    start = neural_network.MLPClassifier(max_iter=1, learning_rate_init=1e-300, **options).fit(X, y)
    options |= {"max_iter": 20, "learning_rate_init": 0.1}
    theirs = neural_network.MLPClassifier(**options).fit(X, y)
    ours = nn.MLPClassifier(**options)
    ours.fit(X, y, coef_init=start.coefs_, intercept_init=start.intercepts_)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert (ours.score(X, y), ours.out_activation_) == (theirs.score(X, y), "logistic")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (nn.LogisticRegression(**TIGHT), linear_model.LogisticRegression(**TIGHT)),
        (nn.LeastSquaresClassifier(1.0, **TIGHT), linear_model.RidgeClassifier(1.0)),
        (nn.Perceptron(), linear_model.Perceptron()),
    ],
)
def test_a_linear_model_learns_each_label_against_the_rest(ours, theirs, tmp_path):
    if isinstance(ours, nn.Perceptron):
        ours, theirs = (m.set_params(shuffle=False, tol=None, max_iter=3) for m in (ours, theirs))
    nn.save(ours.fit(X, sparse.csr_array(LABELS)), tmp_path / "model")
    theirs = OneVsRestClassifier(theirs).fit(X, LABELS)
    assert_array_equal(nn.load(tmp_path / "model").predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (nn.SoftmaxRegression(), LABELS, "one label for each row"),
        (nn.MLPClassifier(), 2 * LABELS, "0 or 1 for each label, but column 0, row 0 of y is 2"),
        (nn.MLPClassifier(class_weight="balanced"), LABELS, "class_weight needs one label"),
        (nn.MLPClassifier(output_encoding="binary"), LABELS, "'binary' needs one label"),
    ],
)
def test_what_cannot_go_with_several_labels_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[15:], y[15:])


def test_divergence_on_large_targets_names_them():
    X = np.random.default_rng(0).normal(size=(200, 5))
    with pytest.raises(nn.DivergenceError, match="large targets"):
        nn.MLPRegressor(8, solver="sgd", random_state=0).fit(X, 1e5 + X[:, 0])
