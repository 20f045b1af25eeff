"""Estimators on Dask's local scheduler, against the same estimators on arrays."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import nn
from nn.estimators.dask import encoder
from nn.training.dask import cluster
from tests.nn.dask.tables import OTHER_CUTS, array, frame, mixed_table, sorted_rows, weights_of

full = pytest.mark.full
X, Y, W = sorted_rows()
NAMES = np.array(["a", "b", "c"])
FEW = {"max_iter": 3, "tol": None, "random_state": 0}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def assert_same(spread, local):
    assert_allclose(weights_of(spread.module_), weights_of(local.module_), atol=1e-9)
    assert_allclose(spread.loss_curve_, local.loss_curve_, rtol=1e-9)
    assert (spread.n_iter_, spread.t_) == (local.n_iter_, local.t_)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (nn.LogisticRegression(class_weight="balanced", **FEW), NAMES[Y]),
        pytest.param(nn.LogisticRegression(class_weight={0: 0, 1: 3}, **FEW), Y, marks=full),
        pytest.param(nn.SoftmaxRegression(criterion="squared_error", **FEW), Y > 0, marks=full),
        pytest.param(nn.LeastSquaresClassifier(**FEW), Y[:, None], marks=full),
        pytest.param(nn.MLPClassifier(5, solver="lbfgs", **FEW), np.eye(3)[Y], marks=full),
        pytest.param(nn.MLPClassifier(5, solver="lbfgs", **FEW), np.c_[Y > 0, Y > 1], marks=full),
        pytest.param(nn.MLPRegressor(5, solver="lbfgs", **FEW), X[:, :2] ** 2, marks=full),
        pytest.param(nn.MLPClassifier(5, batch_size=64, shuffle=False, **FEW), Y, marks=full),
        pytest.param(nn.MLPRegressor(5, batch_size=None, solver="sgd", **FEW), Y, marks=full),
    ],
)
def test_the_model_and_its_answers_are_those_of_one_machine(model, y):
    local = clone(model).fit(X, y, W)
    given = array(X), array(y, OTHER_CUTS), array(W, (150, 150))
    spread = clone(model).fit(*given)
    assert_same(spread, local)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(local, method):
            lazy, expected = getattr(spread, method)(given[0]), getattr(local, method)(X)
            assert isinstance(lazy, da.Array)
            assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
            check = assert_allclose if expected.dtype.kind == "f" else assert_array_equal
            check(lazy.compute(), expected)
    assert spread.score(*given) == pytest.approx(local.score(X, y, W))


@full
@pytest.mark.parametrize("kind", [list, pd.Series, lambda y: frame(pd.Series(y, dtype="category"))])
def test_labels_may_be_anywhere_and_chunks_unknown(kind):
    table, y = pd.DataFrame(X.astype(np.float32), columns=list("pqrs")), NAMES[Y]
    local = nn.LogisticRegression(**FEW).fit(table, y)
    for given in frame(table), frame(table).values, da.from_array(table.values, (130, 3)):
        spread = nn.LogisticRegression(**FEW).fit(given, kind(y))
        assert spread.coef_.dtype == np.float32 and spread.classes_.tolist() == ["a", "b", "c"]
        assert_allclose(spread.coef_, local.coef_, atol=1e-5)
        assert_array_equal(spread.predict(given).compute(), local.predict(table))


@full
@pytest.mark.parametrize("settings", [{}, {"solver": "sgd", "batch_size": 50, "shuffle": False}])
def test_a_table_that_does_not_fit_in_memory_gives_the_same_model(settings, monkeypatch):
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", 30_000)
    model = nn.LogisticRegression(**FEW, **settings)
    assert_same(clone(model).fit(array(X), Y), model.fit(X, Y))


@full
def test_a_fit_can_be_continued():
    spread, local = (nn.MLPClassifier(5, shuffle=False, random_state=0) for _ in range(2))
    for rows in slice(100), slice(100, None):
        spread.partial_fit(array(X)[rows], Y[rows], classes=[0, 1, 2])
        local.partial_fit(X[rows], Y[rows], classes=[0, 1, 2])
    assert_same(spread, local)
    spread, local = (nn.LogisticRegression(warm_start=True, **FEW) for _ in range(2))
    assert_same(spread.fit(array(X), Y).fit(array(X), Y), local.fit(X, Y).fit(X, Y))


def test_predictions_are_lazy_and_keep_the_model_of_their_time():
    model, read = nn.Perceptron().fit(X[[0, -1]], [0, 1]), []
    rows = array(X).map_blocks(lambda block: read.append(1) or block, meta=X[:0])
    lazy, expected = model.predict(rows), model.predict(X)
    model.fit(X[[0, -1]], [1, 0])
    assert not read
    assert_array_equal(lazy.compute(), expected)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(rows[:, :2])


@pytest.mark.parametrize("most_dates", [1000, pytest.param(70, marks=full)])
def test_the_encoder_learns_from_all_partitions(most_dates, monkeypatch):
    monkeypatch.setattr(encoder, "MOST_DATES", most_dates)
    table, _ = mixed_table()
    local, spread = nn.TableEncoder().fit(table), nn.TableEncoder().fit(frame(table))
    assert_array_equal(spread.get_feature_names_out(), local.get_feature_names_out())
    lazy = spread.transform(frame(table))
    assert isinstance(lazy, da.Array)
    assert_allclose(lazy.compute(), local.transform(table), atol=1e-8)


@full
def test_a_column_of_times_travels_as_its_moments():
    times = pd.DataFrame({"at": pd.date_range("2020", periods=1500, freq="min")})
    (tally,) = encoder._tally(times, nn.TableEncoder(), ()).values()
    assert len(pickle.dumps(tally)) < 1000 and tally.moments.count == 1500


@full
def test_codes_among_words_are_categories_though_a_partition_has_only_codes():
    column = np.array([1, 2, 1, 2, *"abcabc"], object)[:, None]
    spread = nn.TableEncoder().fit(array(column, (4, 6)))
    assert spread.columns_ == nn.TableEncoder().fit(column).columns_


@full
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_takes_the_table_that_has_grown(output):
    table, y = mixed_table()
    pipeline = make_pipeline(nn.TableEncoder(), nn.LogisticRegression(**FEW))
    local = clone(pipeline.set_output(transform=output)).fit(table, y)
    grown = frame(table.assign(species=y))
    features = grown.drop(columns="species")
    pipeline.fit(features, grown.species)
    assert_allclose(pipeline[-1].coef_, local[-1].coef_, atol=1e-8)
    assert pipeline.score(features, grown.species) == pytest.approx(local.score(table, y))
    answers = grown.assign(answer=pipeline.predict(features)).compute()
    assert answers.answer.tolist() == local.predict(table).tolist()
    assert isinstance(pipeline[0].transform(features), dd.DataFrame) == (output == "pandas")


@full
def test_rows_keep_their_labels_through_a_shuffle():
    table = frame(pd.DataFrame(X, columns=list("pqrs")).assign(y=Y, key=np.arange(300) % 17))
    with dask.config.set(scheduler="threads"):
        table = table.shuffle("key")
        spread = nn.LogisticRegression(**FEW).fit(table[list("pqrs")], table.y)
    assert_same(spread, nn.LogisticRegression(**FEW).fit(X, Y))


def spoilt(values, value, row=250):
    values = values.astype(type(value) if isinstance(value, float) else object)
    values[row] = value
    return values


@pytest.mark.parametrize(
    "given",
    [
        (spoilt(X, np.nan), Y, W),
        pytest.param((spoilt(X, "text"), Y, W), marks=full),
        pytest.param((X, spoilt(NAMES[Y], None), W), marks=full),
        pytest.param((X, spoilt(NAMES[Y], "c "), W), marks=full),
        pytest.param((X, np.eye(3)[Y], W), marks=full),
        pytest.param((X, spoilt(Y, 0.5), W), marks=full),
        pytest.param((X, spoilt(Y, "b", slice(240, None)), W), marks=full),
        pytest.param((X, Y, spoilt(W, np.inf)), marks=full),
        pytest.param((X, Y, 0 * W), marks=full),
        pytest.param((X, 0 * Y, W), marks=full),
        pytest.param((X[:, 0], Y, W), marks=full),
    ],
)
def test_bad_data_gives_the_error_of_one_machine_and_leaves_the_model(given):
    model = nn.LogisticRegression(**FEW).fit(X, Y)
    before = model.coef_.copy()
    with pytest.raises(ValueError) as local:
        model.fit(*given)
    with pytest.raises(ValueError) as spread:
        model.fit(*map(array, given))
    assert str(spread.value) == str(local.value)
    assert_array_equal(model.coef_, before)


def test_what_cannot_be_spread_is_refused():
    with pytest.raises(TypeError, match=r"depends on the order.*X\.compute\(\)"):
        nn.Perceptron().fit(array(X), Y)
    with pytest.raises(TypeError, match="all the rows in one process"):
        nn.GAN([2, 4], [4, 1]).fit(array(X), epochs=1)
    with pytest.raises(TypeError, match="Dask array or DataFrame, not a Delayed"):
        nn.LogisticRegression().fit(dask.delayed(X), Y)
    with pytest.raises(ValueError, match="X has 300 rows, but y has 299"):
        nn.LogisticRegression().fit(array(X), array(Y)[1:])
    with pytest.raises(ValueError, match="X has no rows"):
        nn.LogisticRegression().fit(array(X)[:0], Y[:0])
