"""The plain function's answer: arguments, state, later checks, threads and memory."""

import cProfile
import functools
import gc
import logging
import pickle
import queue
import random
import sys
import time
import tracemalloc
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
from autograd import CompileError, CompileWarning, Tensor, no_grad
from autograd.jit import audit
from tests.autograd.jit.stories import hidden_number

pytestmark = pytest.mark.sampled(2)

X = np.array([[1.0, 3.0], [2.0, 6.0]])
CALLS = range(6)


def results(step, *args):
    return [np.asarray(step(*args)).tolist() for _ in CALLS]


# Arguments mean what they mean in the plain function


def by_class(y):
    return sum({0: 1.0, 1: 9.0}.get(k, 1.0) for k in y)


def normalised(X):
    X = X.copy()
    for row in X:
        row /= row.sum()
    return X


def shape_only(X):
    gram = X.T @ X
    np.fill_diagonal(gram, 0)
    return gram


def into(X):
    out = X.copy()
    np.multiply(X, 2, out=out)
    return out


def twice(X):
    return 2 * X


dispatched = functools.singledispatch(lambda X: 3 * X)
dispatched.register(np.ndarray, twice)


def matched(t):
    match t:
        case float():
            return t * 2
    return t * 3


@pytest.mark.parametrize(
    ("function", "argument", "expected"),
    [
        (lambda t: 0.1 ** ((t > 30) + (t > 60)), 70.0, 0.01),
        (lambda t: t * 2, 1.5, 3),
        (lambda X: X * 2 if isinstance(nn.ReLU()(X), Tensor) else X * 3, X, X * 2),
        (lambda X: X[0] if isinstance(X, tuple) else X * 2, X, X * 2),
        (lambda X: X.relu() * X.sum(dim=0), X, X * X.sum(0)),
    ],
)
def test_uses_of_an_argument_that_compile(backend, function, argument, expected):
    step = autograd.compile(function, backend, strict=True)
    np.testing.assert_allclose(results(step, argument), [expected] * 6)
    assert "program 1" in step.report()


@pytest.mark.parametrize(
    ("function", "zero"),
    [
        (lambda X: X * 2 if isinstance(X, np.ndarray) else X * 3, X * 0),
        (lambda X: X * 3 if isinstance(X[0] + 1, Tensor) else X * 2, X * 0),
        (lambda X: X * 2 if type(X) is np.ndarray else X * 3, X * 0),
        (lambda X: X * 3 if hasattr(X, "grad") else X * 2, X * 0),
        (lambda t: t * 2 if np.isscalar(t) else t * 3, 0.0),
        (lambda X: {np.ndarray: twice}.get(type(X), abs)(X), X * 0),
        (dispatched, X * 0),
        (matched, 0.0),
    ],
)
def test_a_type_test_is_found_out_even_where_both_branches_give_one_answer(function, zero):
    step = autograd.compile(function, "numpy")
    with pytest.warns(CompileWarning, match="another branch"):
        results(step, zero)
    np.testing.assert_array_equal(results(step, zero + 1), [2 * (zero + 1)] * 6)


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (by_class, np.array([0, 1, 1])),
        (normalised, X),
        (shape_only, X),
        (into, X),
        (lambda X: X * X.nbytes, X),
        (lambda y: y << 1, np.array([1, 2])),
        (lambda t: len(f"{t}") * t, 0.25),
        (lambda x: x * 2 if x is X else x * 3, X),
    ],
)
@pytest.mark.filterwarnings("ignore::autograd.CompileWarning")
def test_uses_of_an_argument_that_may_fall_back(backend, function, argument):
    expected = np.asarray(function(argument)).tolist()
    assert results(autograd.compile(function, backend), argument) == [expected] * 6


def test_numpys_scalars_widen_an_array_argument_as_in_numpy(backend):
    def scaled(x, t):
        return x * t, x * np.float64(2), x * (t / 2 > 1)

    step = autograd.compile(scaled, backend, strict=True)
    for t in [0.5] * 3 + [np.float64(0.5)] * 3 + [np.float32(0.5)] * 3:
        x = X.astype("f4")
        assert [y.dtype for y in step(x, t)] == [y.dtype for y in scaled(x, t)]


def test_an_update_of_a_scalar_makes_a_new_one(backend):
    def step(x):
        total = first = x.sum()
        total += 1
        count, row = (x > 1).sum(), x[0, 0]
        count /= 2
        row += x[1]
        return np.hstack([first, total, count, row])

    assert results(autograd.compile(step, backend, strict=True), X) == [[12, 13, 1.5, 3, 7]] * 6


def test_an_argument_without_axes_is_still_updated_in_place(backend):
    def step(x):
        x += 1
        return x * 2

    x = np.array(1.0)
    with pytest.warns(CompileWarning, match="in place"):
        assert autograd.compile(step, backend)(x) == 4
    assert x == 2


def test_a_step_that_is_given_tensors_after_all_updates_once(backend):
    w, calls = Tensor(1.0), []

    def step(x):
        calls.append(1)
        w[...] = w + autograd.rand()
        return x.relu()

    autograd.seed(0)
    assert autograd.compile(step, backend)(-X).sum() == 0
    autograd.seed(0)
    assert (w.item(), calls) == (1 + autograd.rand().item(), [1])


def test_a_step_that_cannot_be_given_tensors_says_so(capsys):
    with pytest.raises(AttributeError, match="pass it Tensors"):
        autograd.compile(lambda x: print("once") or x.relu(), "numpy")(X)
    assert capsys.readouterr().out == "once\n"
    with pytest.raises(TypeError, match="would be lost"):
        autograd.compile(lambda x: x.zero_(), "numpy")(X.copy())


def test_a_rule_that_needs_arrays_gets_them():
    w = Tensor([1.0, 2.0], requires_grad=True)
    double = autograd.Op("double", twice, lambda g, out, x: 2 * g * (x.ctypes.data != 0))
    step = autograd.compile(lambda: double(w).sum().backward(), "numpy")
    with pytest.warns(CompileWarning, match="ctypes"):
        results(step)
    assert w.grad.tolist() == [12, 12]


def test_the_error_of_a_step_that_is_written_for_tensors_is_its_own():
    with pytest.raises(ValueError, match="reshape"):
        autograd.compile(lambda x: x.relu().reshape(7), "numpy")(X)


# State


def follows(backend, function, change, before, after):
    step = autograd.compile(function, backend, strict=True)
    assert results(step, np.ones(())) == [before] * 6 and "program 1" in step.report()
    change()
    assert results(step, np.ones(())) == [after] * 6


def test_a_table(backend):
    df = pd.DataFrame({"a": [1.0, 2.0]})
    follows(backend, lambda x: x * df["a"].sum(), lambda: df.__setitem__("a", df["a"] * 10), 3, 30)


def test_a_large_array_by_a_default_or_as_an_item(backend):
    a, d = np.ones(20_000), {"class-weights": np.ones(20_000)}
    follows(backend, lambda x, a=a: x * a[-1], lambda: a.fill(2), 1, 2)
    follows(backend, lambda x: x * d["class-weights"][5], lambda: d["class-weights"].fill(2), 1, 2)


def test_the_order_of_a_dict(backend):
    d = {"a": 2, "b": 3}
    follows(backend, lambda x: x * next(iter(d.values())), lambda: d.update(a=d.pop("a")), 2, 3)


def test_a_setting_of_an_installed_package(monkeypatch):
    package = types.ModuleType("gains")
    package.__file__ = "/lib/site-packages/gains.py"
    exec("GAINS = {'k': 2}\ndef gain(): return GAINS['k']", vars(package))
    monkeypatch.setitem(sys.modules, "gains", package)
    follows("numpy", lambda x: x * package.gain(), lambda: package.GAINS.update(k=3), 2, 3)


def test_a_rate_that_the_step_asks_its_scheduler_for():
    optimizer = nn.optim.SGD([w := Tensor(1.0, requires_grad=True)], lr=2)
    schedule = nn.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

    def step(x):
        w.grad = 0.0
        optimizer.step()
        return x * schedule.get_last_lr()[0]

    follows("numpy", step, lambda: optimizer.param_groups[0].update(lr=3), 2, 3)


def test_a_queue_is_named(backend):
    batches = queue.Queue()
    for k in (1, 1, 1, 1, 2, 3):
        batches.put(k)
    with pytest.warns(CompileWarning, match="queue.get"):
        step = autograd.compile(lambda: Tensor(2.0) * batches.get(), backend)
        assert results(step) == [2, 2, 2, 2, 4, 6]


def test_a_log_under_a_second_name(backend):
    log = []
    cfg = types.SimpleNamespace(saved=log)
    step = autograd.compile(lambda: log.append(1) or Tensor(1.0) * (len(cfg.saved) > 4), backend)
    with pytest.warns(CompileWarning, match="cfg.saved"):
        assert results(step) == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("make", [np.random.default_rng, random.Random, random.SystemRandom])
def test_a_generator_without_a_seed(make):
    with pytest.warns(CompileWarning, match="without a seed|draws from"):
        results(autograd.compile(lambda x: x * (make().random() < 2), "numpy"), X)


def test_a_trainers_own_books_raise_no_alarm(backend):
    class Trainer:
        def __init__(self):
            self.model = nn.Linear(2, 1)
            self.optimizer = nn.optim.Adam(self.model.parameters())
            self.losses, self.steps, self.batches = [], 0, iter([X] * 40)
            self.logger = logging.getLogger("trainer")

        @no_grad()
        def scale(self, x):
            return x / len(X)

        @autograd.compile(backend=backend, strict=True)
        def step(self, x):
            self.logger.debug("step")
            self.optimizer.zero_grad()
            loss = self.model(self.scale(x)).square().mean()
            loss.backward()
            self.optimizer.step()
            return loss

        def fit(self):
            for x in self.batches:
                self.losses.append(self.step(x).item())
                self.steps += 1
                self.optimizer.param_groups[0]["lr"] *= 0.9

    (trainer := Trainer()).fit()
    assert "program 1" in trainer.step.report() and "recorded again" not in trainer.step.report()


def test_a_change_that_leaves_the_program_alone_uses_up_nothing(backend):
    books = {"gain": 2.0, "epoch": 0}
    step = autograd.compile(lambda x: x * books["gain"], backend, strict=True)
    for books["epoch"] in range(20):
        assert results(step, X) == [(2 * X).tolist()] * 6
    assert "program 2" not in step.report()


@pytest.mark.parametrize(
    "register",
    [
        lambda layer: layer.weight.register_hook,
        lambda layer: layer.register_forward_hook,
        lambda layer: layer.register_forward_pre_hook,
        lambda layer: layer.register_full_backward_hook,
    ],
)
def test_a_hook_fires_on_every_call_until_it_is_removed(register):
    (plain, layer), fired = trainer(), []
    results(step := autograd.compile(plain, "numpy"), X)
    handle = register(layer)(lambda *_: fired.append(1))
    with pytest.warns(CompileWarning, match="hook"):
        results(step, X)
    handle.remove()
    results(step, X)
    report = step.report()
    results(step, X)
    assert len(fired) == 6 and step.report() == report  # no call is eager any more


# Later checks


def test_a_program_that_has_gone_stale_is_an_error(backend, monkeypatch):
    gain = hidden_number(monkeypatch)
    step = autograd.compile(lambda x: x * gain.get(), backend)
    assert {step(X[0]).sum().item() for _ in range(2 * audit.FIRST)} == {8}
    gain.set(3.0)
    with pytest.raises(CompileError, match=r"changed in multiply.*may have been stale"):
        for _ in range(audit.GROWTH * audit.FIRST):
            step(X[0])
    assert {step(X[0]).sum().item() for _ in range(20)} == {12}


def test_a_new_cell_of_a_notebook_is_checked_at_once(monkeypatch):
    shell = types.SimpleNamespace(execution_count=1, compile=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    gain = hidden_number(monkeypatch)
    step = autograd.compile(lambda x: x * gain.get(), "numpy", strict=True)
    for shell.execution_count in (1, 2):
        assert results(step, 1.0) == [2] * 6
    gain.set(3.0)
    shell.execution_count = 3
    with pytest.raises(CompileError, match="stale"):
        step(1.0)


# Debuggers, threads and memory


def trainer(wait=lambda: None):
    autograd.seed(0)
    model = nn.Linear(2, 1).double()
    optimizer = nn.optim.Adam(model.parameters(), lr=0.1)
    slow = autograd.Op("slow", lambda x: wait() or x, None)

    def step(x):
        optimizer.zero_grad()
        model(slow(Tensor(x))).square().mean().backward()
        optimizer.step()

    return step, model


def test_a_tracer_that_reads_locals_leaves_snapshots_alone(backend):
    def tracer(frame, event, argument):
        return len(frame.f_locals) * 0 or tracer

    plain, model = trainer()
    step, before = autograd.compile(plain, backend, strict=True), sys.gettrace()
    sys.settrace(tracer)
    try:
        results(step, X)
    finally:
        sys.settrace(before)
    snapshot, expected = model.state_dict()["weight"], model.weight.tolist()
    results(step, X)
    assert snapshot.tolist() == expected != model.weight.tolist()


def test_a_profiler_goes_on_after_a_recording():
    def afterwards():
        pass

    step = autograd.compile(lambda x: x * 2, "numpy", strict=True)
    with cProfile.Profile() as profile:
        results(step, X)
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]
    assert "program 1" in step.report()


def test_threads_take_turns_however_slow_the_step(backend):
    pauses = [0.001] * 22 + [1.1] + [0.001] * 5
    plain, model = trainer(lambda: time.sleep(pauses.pop()))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(autograd.compile(plain, backend, strict=True), [X] * 28))
    plain, twin = trainer()
    for _ in range(28):
        plain(Tensor(X))
    np.testing.assert_allclose(model.weight.data, twin.weight.data, rtol=1e-9)


def test_a_step_that_calls_itself_does_not_wait_for_itself():
    step = autograd.compile(lambda x: x if x > 9 else step(x * 2), "numpy")
    with pytest.warns(CompileWarning):
        assert results(step, 1.0) == [16] * 6


def test_shapes_that_occur_once_use_up_nothing(backend):
    step = autograd.compile(lambda x: x.sum(), backend, strict=True)
    for n in [*range(1, 33), *[32] * 4]:
        assert step(np.ones(n)).item() == n
    assert "program 1 for (32,)" in step.report()


def test_shapes_that_never_repeat_get_a_word():
    step = autograd.compile(lambda x: x.sum(), "numpy")
    with pytest.warns(CompileWarning, match="another shape"):
        assert all(step(np.ones(n)).item() == n for n in range(120))


def test_a_large_array_is_kept_once(backend):
    data = np.random.default_rng(0).random((1000, 1000))
    results(autograd.compile(lambda x: x * 2, backend), X)  # loads the back end
    tracemalloc.start()
    sliced = autograd.compile(lambda i: Tensor(data[i : i + 10]).sum(), backend, strict=True)
    whole = autograd.compile(lambda v: data @ v, backend, strict=True)
    for i in [0, 1, 2, 3] * 3:
        assert sliced(i).item() == pytest.approx(data[i : i + 10].sum())
        v = np.ones((1000, 1 + i))
        np.testing.assert_allclose(whole(v).data, data @ v)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * data.nbytes


# The tutorials' update, and results for SciPy


def minus(p):
    p.data -= 0.1 * p.grad


def minus_data(p):
    p.data -= 0.1 * p.grad.data


def anew(p):
    p.data = p.data - 0.1 * p.grad.data


def by_hand(update):
    w = Tensor([1.0, 2.0], requires_grad=True, dtype="f4")

    def step(x):
        w.grad = None
        (x @ w).tanh().sum().backward()
        update(w)

    return step, w


@pytest.mark.parametrize("update", [minus, minus_data, anew])
def test_an_update_through_data_compiles(backend, update):
    (plain, expected), (step, w) = by_hand(update), by_hand(update)
    step = autograd.compile(step, backend, strict=True)
    results(plain, X / 9), results(step, X / 9)
    np.testing.assert_allclose(w.data, expected.data, rtol=1e-6)
    assert w.dtype == "f4" and "program 1" in step.report()


def test_an_array_that_is_kept_from_data_follows_such_an_update(backend):
    step, w = by_hand(minus)
    results(step := autograd.compile(step, backend), X / 9)
    kept = w.data
    with pytest.warns(CompileWarning, match="shares its memory"):
        results(step, X / 9)
    assert kept.tolist() == w.tolist()


def test_scipy_takes_the_results(backend):
    from scipy.optimize import minimize

    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    f = autograd.compile(autograd.value_and_grad(rosenbrock), backend, strict=True, as_numpy=True)
    for method in ("L-BFGS-B", "BFGS", "SLSQP"):
        found = minimize(f, np.zeros(3), jac=True, method=method, tol=1e-12)
        np.testing.assert_allclose(found.x, 1, atol=1e-4)
    assert [type(x) for x in f(np.zeros(3))] == [np.float64, np.ndarray]
    assert "program 1" in f.report()


def test_as_numpy_holds_for_eager_calls_and_for_copies():
    step = pickle.loads(pickle.dumps(autograd.compile(by_class, as_numpy=True)))
    with warnings.catch_warnings(action="ignore"):
        assert step(np.array([0, 1, 1])) == 19
        assert type(autograd.compile(normalised, as_numpy=True)(X)) is np.ndarray
    assert type(pickle.loads(pickle.dumps(autograd.compile(abs, as_numpy=True)))(X)) is np.ndarray


def test_the_garbage_collectors_callbacks_are_no_part_of_a_step():
    collections_seen = []
    step = autograd.compile(lambda x: x * len([[] for _ in range(20_000)]), "numpy", strict=True)
    gc.callbacks.append(lambda phase, info: collections_seen.append(phase))
    try:
        assert [step(np.ones(1)).item() for _ in range(5)] == [20_000] * 5
    finally:
        gc.callbacks.pop()
    assert gc.isenabled() and "program 1" in step.report()
