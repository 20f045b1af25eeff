"""The programs that estimators share, and their native epochs, against plain eager fits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nn
from autograd import Tensor, detect_anomaly, extend, vmap
from autograd.jit import native, static

pytestmark = pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
needs_native = pytest.mark.skipif(not native.is_usable(), reason="needs llvmlite")

rng = np.random.default_rng(0)
X = rng.normal(size=(70, 3))
Y = (X + rng.normal(size=X.shape)).argmax(1)
WEIGHTS = rng.uniform(0.5, 2, len(X))
SHORT = {"max_iter": 4, "tol": None, "random_state": 0}
CASES = [
    (nn.Perceptron, {}),
    (nn.Perceptron, {"penalty": "l1", "alpha": 0.01, "learning_rate": "invscaling"}),
    (nn.Perceptron, {"keep_best": True}),
    (nn.LogisticRegression, {"max_iter": 6}),
    (nn.MLPClassifier, {"hidden_layer_sizes": 4, "batch_size": 4, "alpha": 0.1}),
    (nn.MLPClassifier, {"hidden_layer_sizes": 4, "batch_size": 2, "solver": "sgd", "dropout": 0.3}),
]


def outcome(model):
    weights = [p.numpy().ravel() for p in model.module_.parameters()]
    return np.concatenate([*weights, model.loss_curve_])


@pytest.fixture
def builds(monkeypatch):
    """The programs that are compiled, from an empty cache on."""
    programs, build = [], native.build_repeat
    monkeypatch.setattr(static, "_programs", {})
    monkeypatch.setattr(native, "build_repeat", lambda *x: programs.append(x[0]) or build(*x))
    return programs


@pytest.mark.parametrize(("kind", "options"), CASES)
def test_each_way_to_run_gives_the_eager_result_and_repeats(kind, options, builds, monkeypatch):
    def fitted(compile):
        return outcome(kind(**SHORT | options, compile=compile).fit(X, Y, WEIGHTS))

    eager, first = fitted(False), fitted(True)
    assert len(builds) >= native.is_usable()
    assert_allclose(first, eager, atol=1e-10)
    assert_array_equal(fitted(True), first)  # from the cache
    monkeypatch.setattr(native, "is_usable", lambda: False)
    assert_allclose(fitted(True), eager, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (nn.Perceptron, [{"rule": "error"}, {"sign_zero": -1}, {"penalty": "l2"}, {"alpha": 0.1},
                         {"penalty": "l1"}, {"alpha": 0.02}, {"alpha": 0}, {"eta0": 3}]),
        (nn.LogisticRegression, [{"C": 0.1}, {"fit_intercept": False}, {"penalty": None},
                                 {"criterion": "squared_error"}, {"class_weight": {0: 3}}]),
        (nn.MLPClassifier, [{"activation": "tanh"}, {"dropout": 0.2}, {"dropout": 0.4},
                            {"beta_1": 0.5}, {"solver": "sgd"}, {"momentum": 0.5},
                            {"nesterovs_momentum": False}, {"momentum": 0},
                            {"solver": "lbfgs", "dropout": 0, "momentum": 0.9},
                            {"output_encoding": "binary"}]),
    ],
)  # fmt: skip
def test_no_fit_gets_the_program_of_other_settings(kind, changes, monkeypatch):
    monkeypatch.setattr(nn.training.steps, "FEWEST_STEPS", 0)
    monkeypatch.setattr(nn.training.static, "BUILD", 1e9)
    options = dict(SHORT)
    for change in [{}, *changes]:
        options |= change
        fits = [kind(**options, compile=choice).fit(X, Y) for choice in ("auto", False)]
        assert_allclose(*map(outcome, fits), atol=1e-10, err_msg=str(change))


@pytest.mark.filterwarnings("ignore::nn.StalledWarning")
@pytest.mark.parametrize(
    ("solver", "activation"),
    [("lbfgs", nn.BatchNorm1d(4)), ("lbfgs", nn.Dropout(0.3)), ("adam", nn.LazyLinear(4))],
)
def test_an_activation_with_state_or_draws_gives_the_eager_result(solver, activation):
    options = SHORT | {"solver": solver, "max_iter": 16}
    fits = [nn.MLPClassifier(4, activation, **options, compile=c) for c in ("auto", False)]
    assert_allclose(*[outcome(model.fit(X, Y)) for model in fits], atol=1e-10)


def test_a_users_function_inside_a_transform_is_run_again():
    slope = [1.0]
    activation = vmap(lambda row: (slope[0] * row).tanh())
    for slope[0] in 1.0, 2.0:
        options = SHORT | {"batch_size": 14}
        fits = [nn.MLPClassifier(4, activation, **options, compile=c) for c in ("auto", False)]
        assert_allclose(*[outcome(model.fit(X, Y)) for model in fits], atol=1e-10)


@needs_native
def test_weighted_calls_of_partial_fit_share_one_program(builds):
    fits = [nn.LogisticRegression(solver="sgd", random_state=0, compile=c) for c in (True, False)]
    for power in 1, 2, 3:
        for model in fits:
            model.partial_fit(X[:64], Y[:64], sample_weight=WEIGHTS[:64] ** power)
    assert_allclose(*map(outcome, fits), atol=1e-10)
    assert len(builds) == 1


def test_a_layer_that_is_frozen_between_fits_stays_as_it_is():
    model = nn.MLPClassifier(4, batch_size=10, warm_start=True, **SHORT).fit(X, Y)
    model.module_[0].weight.requires_grad = False
    frozen, other = (weights.copy() for weights in model.coefs_)
    assert_array_equal(model.fit(X, Y).coefs_[0], frozen)
    assert (model.coefs_[1] != other).any()


def test_a_second_fit_records_nothing(monkeypatch):
    first = outcome(nn.LogisticRegression().fit(X, Y))
    monkeypatch.delattr(static.StaticStep, "_record")
    assert_array_equal(outcome(nn.LogisticRegression().fit(X, Y)), first)


@needs_native
def test_fits_with_other_rows_and_settings_share_one_program(builds):
    for rows, alpha, rate in (70, 0.01, 1.0), (41, 0.1, 0.5), (17, 0.001, 2.0):
        options = SHORT | {"penalty": "l2", "alpha": alpha, "eta0": rate}
        fits = [nn.Perceptron(**options, compile=c).fit(X[:rows], Y[:rows]) for c in (True, False)]
        assert_allclose(*map(outcome, fits), atol=1e-10)
    assert len(builds) == 1


def test_small_fits_of_ever_new_shapes_build_nothing(builds):
    for rows in range(30, 34):
        nn.LogisticRegression().fit(X[:rows], Y[:rows])
        nn.MLPClassifier(rows, max_iter=20).fit(X[:rows], Y[:rows])
    assert not builds


def test_the_update_comes_from_the_graph_of_each_fit(monkeypatch):
    def fitted():
        return nn.Perceptron(**SHORT, compile=True).fit(X, Y).coef_

    usual, rules = fitted(), extend.linear.rules
    doubled = [lambda *x, rule=rule: 2 * rule(*x) for rule in rules]
    monkeypatch.setattr(extend.linear, "rules", tuple(doubled))
    assert_allclose(fitted(), 2 * usual)


@pytest.mark.parametrize(
    ("owner", "name"), [(Tensor, "backward"), (nn.Linear, "forward"), (nn.optim.Adam, "_update")]
)
def test_a_program_is_not_used_once_its_code_is_replaced(owner, name, monkeypatch):
    model = nn.MLPClassifier(4, batch_size=10, **SHORT).fit(X, Y)
    monkeypatch.setattr(owner, name, lambda *arguments, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, Y)


def test_fits_in_threads_are_independent():
    def fitted(seed):
        return outcome(
            nn.Perceptron(max_iter=30, tol=None, random_state=seed, compile=True).fit(X, Y)
        )

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fitted, range(8)))
    assert_array_equal(together, [fitted(seed) for seed in range(8)])


@pytest.mark.filterwarnings("ignore::autograd.CompileWarning")
@pytest.mark.parametrize("on_weight", [False, True])
def test_a_hook_sees_every_step(on_weight):
    model, calls = nn.Perceptron(**SHORT, warm_start=True).fit(X, Y), []
    layer = model.module_
    if on_weight:
        layer.weight.register_hook(lambda grad: calls.append(1))
    else:
        layer.register_full_backward_pre_hook(lambda module, grads: calls.append(1))
    model.fit(X, Y)
    assert len(calls) == 4 * len(X)


def test_an_observer_sees_every_step():
    class Counter(extend.Observer):
        steps = 0

        def writes(self, tensor, field):
            self.steps += field == "data" and tensor.requires_grad and tensor.ndim == 2

    with extend.observing(counter := Counter()):
        nn.Perceptron(**SHORT, compile=True).fit(X, Y)
    assert counter.steps >= 4 * len(X)


def test_lbfgs_gives_the_same_result_under_an_observer():
    with detect_anomaly():
        watched = outcome(nn.LogisticRegression().fit(X, Y))
    assert_allclose(watched, outcome(nn.LogisticRegression().fit(X, Y)), atol=1e-10)


@needs_native
def test_ctrl_c_ends_a_fit_after_whole_steps(monkeypatch, builds, ctrl_c):
    from autograd.jit.native import repeat

    def pressing(self, *inputs, run=repeat.Repeat.run):
        ctrl_c()
        return run(self, *inputs)

    def limited(self, *arguments, build=repeat.Repeat.__init__):
        build(self, *arguments)
        self._most = 20

    monkeypatch.setattr(repeat.Repeat, "run", pressing)
    monkeypatch.setattr(repeat.Repeat, "__init__", limited)
    model = nn.Perceptron(shuffle=False, compile=True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    rows = 20  # one native call
    expected = nn.Perceptron(shuffle=False, compile=False).partial_fit(X[:rows], Y[:rows])
    assert_allclose(model.coef_, expected.coef_)


@pytest.mark.parametrize("natively", [False, True])
def test_a_failed_check_raises_the_plain_error_after_the_steps_before_it(natively):
    total = Tensor([0.0])

    def add(x):
        extend.require_within(x, 0, 30, "too large: {}")
        extend.assign(total, extend.peek(total) + x)
        return [x * 2]

    rows, doubled = np.arange(60.0)[:, None], []
    replay = extend.static_step(add, "add", [total], []).replay([rows[0]])
    run = replay.natively if natively else replay.on_numpy
    with pytest.raises(ValueError, match="too large: 31"):
        while True:
            doubled += run([rows[len(doubled) :]])[0].tolist()
    assert doubled == (2 * rows[:31]).tolist()
    assert total.item() == sum(range(31))


def test_ties_are_exact_in_the_test_for_convergence():
    rows, labels = [[0.1, 0.2, 0.3], [-1, -1, 0]], [1, 0]  # 0.1 + 0.2 - 0.3 is a tie, and so a 0
    model = nn.Perceptron("error", sign_zero=-1, fit_intercept=False, eta0=1e-30, max_iter=1)
    assert not model.fit(rows, labels, coef_init=[1, 1, -1]).converged_


@needs_native
def test_a_long_fit_compiles_its_shorter_last_batch_too(builds):
    nn.MLPClassifier(4, batch_size=4, **SHORT | {"max_iter": 100}).fit(X, Y)
    assert [program.inputs[0].shape for program in builds] == [(4, 3), (2, 3)]
