"""Steps that read or change the world outside them run eagerly, and recording leaves no trace."""

import builtins
import datetime
import functools
import logging
import os
import sys
import time
import types
import warnings

import numpy as np
import pytest

import autograd
import nn
from autograd import CompileWarning, Tensor, no_grad
from glassgrad import torch

X = np.array([1.0, 2.0])


def test_a_variable_of_the_environment(monkeypatch):
    step, seen = autograd.compile(lambda x: x * float(os.environ["GAIN"]), "numpy"), []
    with pytest.warns(CompileWarning, match=r"os\.environ"):
        for gain in "2" * 70 + "3" * 30:
            monkeypatch.setenv("GAIN", gain)
            seen.append(step(X)[0].item())
    assert seen == [2] * 70 + [3] * 30


def test_the_default_dtype_is_guarded():
    step = autograd.compile(lambda: torch.ones(2) * 2, "numpy", strict=True)
    assert {step().dtype for _ in range(70)} == {torch.float32}
    torch.set_default_dtype(torch.float64)
    try:
        assert {step().dtype for _ in range(5)} == {torch.float64}
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_append_runs_on_every_call():
    log = []
    step = autograd.compile(lambda x: log.append("step") or x * 2, "numpy")
    with pytest.warns(CompileWarning, match="log changed"):
        for _ in range(100):
            step(X)
    assert log == ["step"] * 100


@pytest.mark.parametrize(
    ("action", "name"),
    [
        (lambda: time.perf_counter(), "time.perf_counter"),
        (lambda: datetime.datetime.now(), "datetime.now"),
        (lambda: np.datetime64("now"), "datetime64"),
        (lambda: os.path.exists("."), "exists"),
        (lambda: open(__file__).close(), "open"),
        (lambda: np.fromfile(__file__, "u1"), "fromfile"),
        (lambda: np.geterr(), "geterr"),
        (lambda: np.random.seed(0), "np.random"),
        (lambda: list(map(print, "")), "print"),
        (functools.partial(print, end=""), "print"),
    ],
)
@pytest.mark.usefixtures("capsys")  # on Windows, pytest's own stdout would be named first
def test_the_warning_names_the_call(action, name):
    step = autograd.compile(lambda x: [action(), x * 2][1], "numpy")
    with pytest.warns(CompileWarning, match=name):
        for _ in range(3):
            step(X)
    assert "nothing is built" in step.report()


def test_a_print_and_a_message_happen_once_for_each_call_while_they_are_on(capsys, caplog):
    options = types.SimpleNamespace(verbose=False)

    @autograd.compile(backend="numpy")
    def step(x):
        logging.getLogger("steps").info("step")
        if options.verbose:
            print("step")
        return x * 2

    with warnings.catch_warnings(action="ignore", category=CompileWarning):
        for options.verbose, level in [(0, "ERROR"), (1, "ERROR"), (0, "INFO"), (0, "ERROR")]:
            with caplog.at_level(level, "steps"):
                assert all(step(X).tolist() == [2, 4] for _ in range(5))
    assert capsys.readouterr().out.count("step") == len(caplog.records) == 5
    assert "program 1" in step.report()


def test_an_eager_step_gets_the_callers_own_arguments_from_its_first_call():
    given = []

    def step(X, t):
        given.append((X, t))
        row = X[0]
        row += 1

    table, compiled = np.zeros((2, 2)), autograd.compile(step, "numpy")
    with pytest.warns(CompileWarning):
        for _ in range(10):
            compiled(table, 0.5)
    assert table.tolist() == [[10, 10], [0, 0]]
    assert all(array is table and type(t) is float for array, t in given)


def test_is_in_a_step_that_counts_its_calls():
    calls = []
    step = autograd.compile(lambda x: calls.append(1) or (x * 2 if x is X else x * 3), "numpy")
    with pytest.warns(CompileWarning):
        assert [step(X)[0].item() for _ in range(6)] == [2] * 6


@pytest.mark.parametrize("calls_before", [0, 5])
def test_an_argument_that_is_the_array_of_an_updated_tensor(backend, calls_before):
    w = Tensor([1.0, 2.0])

    @autograd.compile(backend=backend)
    def step(x):
        w.data += 1
        return x * 1

    for _ in range(calls_before):
        step(X)
    with pytest.warns(CompileWarning, match="in place"):
        assert all(step(w.data).tolist() == w.tolist() for _ in range(5))
    assert w[0] == 6 + calls_before


def test_no_tracer_is_left_where_a_step_stores_its_argument():
    box, last = types.SimpleNamespace(), {}

    def step(x, t):
        box.x, last["t"] = x, t * 2
        return x * t

    compiled = autograd.compile(step, "numpy")
    with pytest.warns(CompileWarning, match="changes Python state"):
        for x, t in [(X, 0.5)] * 5 + [(X + 1, 2.0)]:
            assert compiled(x, t).tolist() == (x * t).tolist()
            assert box.x is x and type(last["t"]) is float and last["t"] == 2 * t


def test_a_dry_run_that_fails_halfway_leaves_the_state_as_the_real_call_did():
    model, stack = nn.Dropout().train(), []

    def step(x):
        model.eval()
        stack.append(1)
        size = x.ctypes.shape[0]
        stack.pop()
        model.train()
        return x * size

    with pytest.warns(CompileWarning, match="ctypes"):
        assert autograd.compile(step, "numpy")(X).tolist() == [2, 4]
    assert model.training and not stack


def test_nothing_is_written_into_the_steps_globals():
    space, seen = {"__name__": "mine"}, []
    exec("def step(x): return x * (isinstance(x, dict) + hasattr(x, 'keys') + 2)", space)
    before = dict(space), dict(vars(builtins))

    def look(frame, event, argument):
        if frame.f_globals is space:
            seen.append((space, vars(builtins)) == before)

    step, outer = autograd.compile(space["step"], "numpy", strict=True), sys.gettrace()
    sys.settrace(look)
    try:
        assert all(step(X).tolist() == [2, 4] for _ in range(4))
    finally:
        sys.settrace(outer)
    assert len(seen) > 2 and all(seen)  # two real calls, and a dry run


def test_a_step_compiles_again_after_a_debugger_has_shown_its_variables():
    w = Tensor([1.0, 2.0], requires_grad=True)

    @no_grad()
    def plain(x):
        y = x * w
        return y.sum()

    def debugger(frame, event, argument):
        if frame.f_code is plain.__wrapped__.__code__:
            repr(frame.f_locals)
            return debugger

    step, outer = autograd.compile(plain, "numpy"), sys.gettrace()
    sys.settrace(debugger)
    try:
        with pytest.warns(CompileWarning, match="printing"):
            assert all(step(X).item() == 5 for _ in range(20))
    finally:
        sys.settrace(outer)
    assert all(step(X).item() == 5 for _ in range(3))
    assert "program 1" in step.report()


def test_the_forward_function_of_an_op_runs_once_for_each_call(backend):
    calls = []
    counted = autograd.Op("counted", lambda x: calls.append(1) or x * len(calls), None)
    step = autograd.compile(lambda x: counted(Tensor(x)) if x.ndim else x, backend, strict=True)
    assert [step(X)[0].item() for _ in range(20)] == list(range(1, 21))
