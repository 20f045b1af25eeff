"""The files in `files` stand for those that users have. Never write them again: add new ones.

Those used here hold, as `extra`, some data and what the release that wrote it computed from them.
"""

from pathlib import Path

import numpy as np
import pytest

import nn
from nn.optim import CosineAnnealingLR
from nn.storage.content import REGISTERED

FILES = Path(__file__).parent / "files"
ESTIMATORS = sorted(set(nn.__all__) & REGISTERED.keys())


def outputs(estimator, X):
    methods = ["transform", "predict", "predict_proba", "decision_function"]
    return {name: getattr(estimator, name)(X) for name in methods if hasattr(estimator, name)}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_of_format_1_answers_as_it_did(name):
    extra = {}
    estimator = nn.load(FILES / f"{name}-1.safetensors", extra=extra)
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


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "AdamW", "LBFGS"])
def test_a_checkpoint_of_format_1_goes_on_as_the_unbroken_run_did(name):
    model, extra = nn.MLP([2, 3, 2], "tanh", dtype=np.float64), {}
    optimizer = getattr(nn.optim, name)(model.parameters())
    parts = {"optimizer": optimizer, "scheduler": CosineAnnealingLR(optimizer, 1)}
    nn.load(FILES / f"checkpoint-{name}-1.safetensors", model, extra=extra, **parts)
    nn.fit(model, extra["X"], extra["y"], loss=nn.CrossEntropyLoss(), epochs=2, **parts)
    for key, tensor in model.state_dict().items():
        np.testing.assert_allclose(tensor.numpy(), extra["after"][key].numpy(), rtol=1e-7)
