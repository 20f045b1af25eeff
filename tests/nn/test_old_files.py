"""The files in `files` stand for those that users have. Never write them again: add new ones.

Those used here hold, as `extra`, some data and what the release that wrote it computed from them.
To add a release's, run this file as a script on that release's code, with its version as argument.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import nn
from nn.optim import CosineAnnealingLR
from nn.storage.content import REGISTERED

FILES = Path(__file__).parent / "files"
ESTIMATORS = sorted(set(nn.__all__) & REGISTERED.keys())

RELEASES = ["1", "0.2.0"]  # the ends of the files' names; the first is that of release 0.1.0
OPTIMIZERS = ["SGD", "RMSprop", "AdamW", "LBFGS"]


def outputs(estimator, X):
    methods = ["transform", "predict", "predict_proba", "decision_function"]
    return {name: getattr(estimator, name)(X) for name in methods if hasattr(estimator, name)}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_of_format_1_answers_as_it_did(name, release):
    extra = {}
    estimator = nn.load(FILES / f"{name}-{release}.safetensors", extra=extra)
    assert type(estimator) is getattr(nn, name) and extra["outputs"]
    now = outputs(estimator, extra["X"])
    for method, then in extra["outputs"].items():
        if then.dtype.kind == "f":
            np.testing.assert_allclose(now[method], then, rtol=1e-5, atol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(now[method], then, strict=True)


def test_an_estimator_of_format_1_trains_on_with_its_moments():
    extra = {}
    estimator = nn.load(FILES / "MLPClassifier-1.safetensors", extra=extra)
    estimator.partial_fit(extra["X"], extra["y"])
    np.testing.assert_allclose(estimator.predict_proba(extra["X"]), extra["after"], rtol=1e-6)


def test_a_perceptron_of_format_1_has_its_trace():
    perceptron = nn.load(FILES / "Perceptron-1.safetensors")
    assert perceptron.trace_.epochs[-1].tolist() == [*perceptron.intercept_, *perceptron.coef_[0]]


@pytest.mark.filterwarnings("ignore:.*'bar', which fit never saw:nn.TableWarning")
def test_an_encoder_keeps_its_readings_of_a_table_that_fit_now_refuses():
    """It has 1.050 beside 950, -200,0 for a gap, MPa for mPa, packed dates and a new category."""
    extra = {}
    nn.load(FILES / "TableEncoder-doubtful-0.2.0.safetensors", extra=extra)
    assert len(extra["cases"]) == 2
    for case in extra["cases"]:
        for encoder in case["encoder"], pickle.loads(case["pickle"]):
            np.testing.assert_array_equal(encoder.transform(case["X"]), case["inputs"])


def run(name, period=1):
    model = nn.MLP([2, 3, 2], "tanh", dtype=np.float64)
    optimizer = getattr(nn.optim, name)(model.parameters())
    return model, {"optimizer": optimizer, "scheduler": CosineAnnealingLR(optimizer, period)}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_checkpoint_of_format_1_goes_on_as_the_unbroken_run_did(name, release):
    (model, parts), extra = run(name), {}
    nn.load(FILES / f"checkpoint-{name}-{release}.safetensors", model, extra=extra, **parts)
    nn.fit(model, extra["X"], extra["y"], loss=nn.CrossEntropyLoss(), epochs=2, **parts)
    for key, tensor in model.state_dict().items():
        np.testing.assert_allclose(tensor.numpy(), extra["after"][key].numpy(), rtol=1e-7)


def several_runs():
    (first, a), (second, b) = run("Adam"), run("SGD")
    parts = {key: {"a": a[key], "b": b[key]} for key in a}
    return nn.ModuleDict({"a": first, "b": second}), parts | {"early_stopping": nn.EarlyStopping(2)}


def test_a_checkpoint_of_several_networks_has_every_part():
    (model, parts), extra = several_runs(), {}
    nn.load(FILES / "checkpoint-several-0.2.0.safetensors", model, extra=extra, **parts)
    assert parts["early_stopping"].best_epoch == extra["best_epoch"]
    assert parts["scheduler"]["a"].last_epoch == 3 and parts["optimizer"]["a"].state
    np.testing.assert_allclose(model["a"](extra["X"]).numpy(), extra["outputs"], rtol=1e-12)


@pytest.mark.parametrize("kind", ["module", "tensors"])
def test_weights_are_those_that_were_saved(kind):
    extra = {}
    model = nn.load(FILES / f"{kind}-0.2.0.safetensors", into=run("SGD")[0], extra=extra)
    np.testing.assert_allclose(model(extra["X"]).numpy(), extra["outputs"], rtol=1e-12)


def write_files(release):
    def save(thing, name, extra, **parts):
        nn.save(thing, FILES / f"{name}-{release}.safetensors", extra=extra, **parts)

    (X, y), loss = nn.datasets.moons(12), nn.CrossEntropyLoss()
    table = {"day": ["11.11.2007", "16.11.2007", "NA"], "mass": ["3,7", "5,1", "4"], "a": [*"xyX"]}
    for name in ESTIMATORS:
        data, small = (table, {}) if name == "TableEncoder" else (X, {"max_iter": 3})
        made = getattr(nn, name)(*[3] * name.startswith("MLP"), **small).fit(data, y[: len(data)])
        save(made, name, {"X": data, "outputs": outputs(made, data)})
    for name in OPTIMIZERS:
        model, parts = run(name, 8)
        nn.fit(model, X, y, loss=loss, epochs=2, **parts)
        save(model, f"checkpoint-{name}", {}, **parts)
        nn.fit(model, X, y, loss=loss, epochs=2, **parts)
        extra = {"X": X, "y": y, "after": model.state_dict()}
        nn.load(FILES / f"checkpoint-{name}-{release}.safetensors", model, **parts)
        save(model, f"checkpoint-{name}", extra, **parts)
    both, parts = several_runs()
    model, stopping = both["a"], parts["early_stopping"]
    first = {key: parts[key]["a"] for key in ("optimizer", "scheduler")}
    nn.fit(model, X, y, loss=loss, epochs=3, patience=stopping, validation=0.25, **first)
    extra = {"X": X, "outputs": model(X).numpy(), "best_epoch": stopping.best_epoch}
    save(both, "checkpoint-several", extra, **parts)
    save(model, "module", extra)
    save(model.state_dict(), "tensors", extra)


if __name__ == "__main__":
    write_files(sys.argv[1])
