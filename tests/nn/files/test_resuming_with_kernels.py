"""Kernels round differently from NumPy, so a resumed run has to take them up at the same step."""

import numpy as np
import pytest

import autograd
import nn
from autograd.composites import dispatch, schedule


def test_a_resumed_run_equals_the_run_that_saved_and_went_on(tmp_path, monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(dispatch, "LARGE", 1)
    for name, value in {"LEAST_AGE": 12, "PRICE": 0, "_cache": {}}.items():
        monkeypatch.setattr(schedule, name, value)
    X = np.random.default_rng(0).normal(size=(32, 20)).astype("float32")

    def start():
        autograd.seed(0)
        model = nn.Linear(20, 20)
        return model, nn.optim.Adam(model.parameters(), 0.01)

    def train(model, optimizer):
        for _ in range(30):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(X), np.arange(32) % 20).backward()
            optimizer.step()
        return model.weight.numpy().tobytes()

    model, optimizer = start()
    train(model, optimizer)
    assert any(schedule._cache.values())
    nn.save(model, tmp_path / "run.safetensors", optimizer=optimizer)
    unbroken = train(model, optimizer)
    model, optimizer = start()
    nn.load(tmp_path / "run.safetensors", into=model, optimizer=optimizer)
    assert train(model, optimizer) == unbroken
