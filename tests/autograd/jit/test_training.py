"""Whole training runs: compiled, eager and in PyTorch. Also what building costs and reports."""

import gc
import os
import subprocess
import sys
import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pytest

import autograd
import nn
from autograd.jit.native import kernels
from benchmarks.engines.common import build, training_step
from benchmarks.workloads import WORKLOADS, Workload

MODELS = {
    "logistic": Workload("mlp", (5, 1), 20, "SGD"),
    "softmax": Workload("mlp", (5, 3), 20, "Adam"),
    "tiny": WORKLOADS["tiny"],
    "relu": Workload("mlp", (9, 20, 4), 13, "Adam"),
    "cnn": Workload("cnn", (2, 3, 4, 3), 3, "Adam", extent=6),
    "gru": Workload("gru", (3, 5, 2), 4, "Adam", extent=3),
}


def train(work, dtype, backend=None, torch=None):
    """The parameters after 200 steps."""
    library, as_tensor = (torch, torch.from_numpy) if torch else (nn, np.asarray)
    layers = torch.nn if torch else nn
    model = build(layers, work).to(getattr(torch, dtype) if torch else dtype)
    weights = map(as_tensor, work.weights())
    model.load_state_dict(dict(zip(model.state_dict(), weights, strict=True)))
    optimizer = getattr(library.optim, work.optimizer)(model.parameters(), lr=work.rate)
    step = training_step(layers, work, model, optimizer)
    step = autograd.compile(step, backend, strict=True) if backend else step
    for batch in work.batches() * 25:
        step(*(as_tensor(x.astype(dtype) if x.dtype.kind == "f" else x) for x in batch))
    assert not backend or "program 1" in step.report()
    return np.concatenate([p.detach().numpy().ravel() for p in model.parameters()])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sampled(5)
def test_200_compiled_steps_equal_200_eager_ones(name, dtype, tolerance):
    eager = train(MODELS[name], dtype)
    for backend in ("numpy", "native"):
        np.testing.assert_allclose(train(MODELS[name], dtype, backend), eager, 0, tolerance)


@pytest.mark.full
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.thinned(3)
def test_200_compiled_steps_equal_pytorch(name, dtype, tolerance, backend):
    import torch

    expected = train(MODELS[name], dtype, torch=torch)
    np.testing.assert_allclose(train(MODELS[name], dtype, backend), expected, 0, tolerance)


def compiled_step(work, backend="native"):
    model = build(nn, work)
    optimizer = getattr(nn.optim, work.optimizer)(model.parameters())
    step = autograd.compile(training_step(nn, work, model, optimizer), backend, strict=True)
    for batch in work.batches():
        step(*batch)
    return step, optimizer


@pytest.mark.full
def test_steps_keep_no_memory(backend):
    step, batch = compiled_step(MODELS["relu"], backend)[0], MODELS["relu"].batches()[0]
    for _ in range(300):  # the next check against a new recording is then far off
        step(*batch)
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(100):
            step(*batch)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100 * 8  # less than a pointer for each step


def test_machine_code_is_reused_and_then_freed(monkeypatch):
    monkeypatch.setattr(kernels, "_built", {})
    monkeypatch.setattr(kernels, "MAX_LIBRARIES", 1)
    steps = [compiled_step(MODELS["logistic"])[0] for _ in range(2)]
    (first,) = map(weakref.ref, kernels._built)
    other = autograd.compile(lambda x: x + 1, "native")
    assert [other(np.zeros(77)).sum().item() for _ in range(3)] == [77] * 3
    gc.collect()
    assert first() not in (None, *kernels._built)
    assert np.isfinite(steps[1](*MODELS["logistic"].batches()[0]).item())
    del steps
    gc.collect()
    assert first() is None


def test_the_averages_of_a_dead_unit_end_at_zero():
    work = MODELS["softmax"]
    step, optimizer = compiled_step(work)
    x, y = work.batches()[0]
    for _ in range(1200):
        step(x * 0, y)
    assert not next(iter(optimizer.state.values()))["exp_avg"].data.any()


def test_the_report_tells_what_became_of_each_op():
    f = autograd.compile(lambda x: autograd.tanh(x.cumsum(0) * 2).sum(), "native")
    assert "nothing is built" in f.report()
    for size in (5, 5, 6):
        f(np.ones(size))
    assert "NumPy: cumsum" in f.report()
    assert "fused over 5: multiply, tanh, sum" in f.report()
    assert "recorded again: args[0] has another shape" in f.report()


@pytest.mark.full
def test_a_recurrent_net_shares_its_kernels_between_time_steps():
    def distinct(length):
        report = compiled_step(replace(MODELS["gru"], extent=length))[0].report()
        return int(report.partition(" distinct")[0].split()[-1])

    assert distinct(24) <= distinct(8) + 4


THREADED = """
import sys
from benchmarks.engines.glassgrad import prepare
from benchmarks.workloads import WORKLOADS
step, batches = prepare(WORKLOADS["medium2"], "native")
for batch in batches:
    step(*batch)
print(len(sys._current_frames()), "threaded" in step.report())
"""


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
@pytest.mark.parametrize(("limit", "expected"), [("1", "1 False"), ("2", "2 True")])
@pytest.mark.full
def test_the_thread_limit_is_kept(limit, expected, pytestconfig):
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], limit)
    command, root = [sys.executable, "-c", THREADED], pytestconfig.rootpath
    printed = subprocess.check_output(command, env=os.environ | limits, cwd=root, text=True)
    assert printed.strip() == expected


def test_without_llvmlite_auto_means_numpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert "numpy back end" in autograd.compile(abs).report()
    with pytest.raises(ImportError, match="llvmlite"):
        autograd.compile(abs, backend="native")
    with pytest.raises(ValueError, match="'cuda'"):
        autograd.compile(abs, backend="cuda")
