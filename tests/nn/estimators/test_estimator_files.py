"""Fitted estimators in files and in pickles."""

import copy
import pickle

import numpy as np
import pytest

import autograd
import nn

X, y = nn.datasets.penguins()
X = (X - X.mean(0)) / X.std(0)
QUICK = {"max_iter": 3, "tol": None, "random_state": 0}

ESTIMATORS = [
    nn.Perceptron(trace=True, class_weight={"Adelie": 2.0}, **QUICK),
    nn.LogisticRegression(C=np.inf, fit_intercept=False, **QUICK),
    nn.SoftmaxRegression(solver="sgd", momentum=0.5, **QUICK),
    nn.LeastSquaresClassifier(**QUICK),
    nn.MLPClassifier([5, 4], "tanh", output_encoding="binary", dropout=0.2, **QUICK),
    nn.MLPClassifier(3, early_stopping=True, **QUICK),
    nn.MLPRegressor((5,), **QUICK),
]


def through_a_file(model, folder):
    nn.save(model, folder / "model.safetensors")
    return nn.load(folder / "model.safetensors")


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
@pytest.mark.parametrize("way", [through_a_file, through_pickle])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_a_copy_predicts_and_trains_on_as_the_original(model, dtype, way, tmp_path):
    data = X[::6].astype(dtype)
    target = X[::6, :2] if isinstance(model, nn.MLPRegressor) else y[::6]
    model = copy.deepcopy(model).fit(data, target)
    twin = way(model, tmp_path)
    assert repr(twin) == repr(model)
    assert vars(twin).keys() == vars(model).keys()
    assert twin.predict(data).dtype == model.predict(data).dtype
    np.testing.assert_array_equal(twin.predict(data), model.predict(data))
    for each in (model, twin):
        each.set_params(warm_start=True).fit(data, target)
    assert twin.loss_curve_ == model.loss_curve_
    for ours, theirs in zip(twin.module_.parameters(), model.module_.parameters(), strict=True):
        assert ours.dtype == dtype
        np.testing.assert_array_equal(ours.data, theirs.data)


@pytest.mark.parametrize("way", [through_a_file, through_pickle])
def test_an_encoder_keeps_its_columns(way, tmp_path):
    table, _ = nn.datasets.penguins(raw=True)
    encoder = nn.TableEncoder(categorical=["year"]).fit(table)
    twin = way(encoder, tmp_path)
    np.testing.assert_array_equal(twin.transform(table), encoder.transform(table))
    assert twin.get_feature_names_out().tolist() == encoder.get_feature_names_out().tolist()


def test_the_layout_of_a_file_stays_as_it_is():
    state = nn.MLPClassifier(3, **QUICK).fit(X, y)._to_file()
    assert state.keys() == {"params", "fitted", "design", "weights", "moments"}
    assert state["design"].keys() == {"hidden_layer_sizes", "activation", "dropout", "outputs"}
    assert list(state["weights"]) == ["0.weight", "0.bias", "2.weight", "2.bias"]


def test_parameters_changed_after_the_fit_do_not_change_the_saved_network(tmp_path):
    sizes = [3]
    model = nn.MLPClassifier(sizes, "tanh", **QUICK).fit(X, y)
    sizes.append(7)
    model.set_params(activation="relu")
    twin = through_a_file(model, tmp_path)
    np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_loading_leaves_the_generator_alone(tmp_path):
    model = nn.MLPClassifier(3, **QUICK).fit(X, y)
    before = autograd.extend.generator().bit_generator.state
    through_a_file(model, tmp_path)
    assert autograd.extend.generator().bit_generator.state == before


def test_what_cannot_be_saved_is_named(tmp_path):
    with pytest.raises(nn.NotFittedError):
        through_a_file(nn.Perceptron(), tmp_path)
    model = nn.MLPClassifier(3, learning_rate=lambda epoch: 0.1 / epoch, **QUICK).fit(X, y)
    with pytest.raises(TypeError, match="learning_rate, which is a function"):
        through_a_file(model, tmp_path)
    assert not list(tmp_path.iterdir())
