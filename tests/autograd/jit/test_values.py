"""Compiled steps on Values, against the plain function."""

import math
import random
import sys
import threading

import IPython  # noqa: F401 (as in a notebook, where naming a line runs its code)
import numpy as np
import pytest

import autograd
from autograd import CompileError, CompileWarning, Op, Tensor, Value, no_grad
from autograd.core.op import TABLE
from autograd.ops import complex_numbers, elementwise
from nn.scalar import MLP
from tests.autograd.jit.stories import hidden_number, told_twice

DATA = np.random.default_rng(0)
X, Y = DATA.normal(size=(4, 2)), np.array([1, -1, -1, 1])
CALLS = range(5)


def numbers(x):
    if isinstance(x, MLP):
        x = x.parameters()
    if isinstance(x, dict):
        x = list(x.values())
    if isinstance(x, list | tuple):
        return [pair for item in x for pair in numbers(item)]
    if isinstance(x, Value):
        return [(Value, x.data), *numbers(x.grad)]
    return [(type(x), math.nan if x is None else x.item() if isinstance(x, Tensor) else x)]


@pytest.fixture
def agree(backend):
    """Check a story. Its step must really be replayed, unless `eager` gives the warning."""

    def check(story, eager=None):
        actual, expected, steps = told_twice(story, backend, numbers, eager)
        assert [kind for kind, _ in actual] == [kind for kind, _ in expected]
        ours, theirs = ([float(x) for _, x in pairs] for pairs in (actual, expected))
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-13)
        if eager is None:
            assert any(replay.audit.calls for replay in steps[0]._cache.replays)
        return steps[0].report()

    return check


def descend(loss, parameters, rate=0.05):
    for p in parameters:
        p.grad = 0
    loss.backward()
    for p in parameters:
        p.data -= rate * p.grad
    return loss


@pytest.mark.parametrize("form", [np.asarray, np.float32, np.ndarray.tolist])
def test_a_network_trains_on_new_batches_at_new_rates(agree, backend, form):
    def story(wrap):
        model = MLP(2, [3, 1], activation="tanh")

        @wrap
        def step(X, y, rate):
            loss = sum((model(x) - t) ** 2 for x, t in zip(X, y, strict=True)) / len(X)
            return descend(loss, model.parameters(), rate)

        return [step(form(X * k), form(Y * k), 0.1 / k) for k in range(1, 20)], model

    report = agree(story)
    assert ("one native loop" in report) == (backend == "native")
    assert "recorded again" not in report and "2 calls ran eagerly: to check" in report


def test_micrograds_demo_with_its_accuracy_and_its_schedule(agree):
    def story(wrap):
        model = MLP(2, [3, 1])

        @wrap
        def step(k):
            scores = list(map(model, [list(map(Value, row)) for row in X]))
            losses = [(1 + -y * score).relu() for y, score in zip(Y, scores, strict=True)]
            loss = sum(losses) * 0.25 + 1e-4 * sum(p * p for p in model.parameters())
            right = [(y > 0) == (score.data > 0) for y, score in zip(Y, scores, strict=True)]
            descend(loss, model.parameters(), 1.0 - 0.9 * k / 10)
            return {"loss": loss.data, "accuracy": sum(right) / len(right), "next": k + 1}

        return [step(k) for k in range(8)], model

    assert "recorded again" not in agree(story)


OPS = [op for op in TABLE.values() if op in vars(elementwise).values() and op.elementwise]
OPS = [op for op in OPS if any(op.rules) and op.name not in ("gate", "where", "copy")]
OPS = [op for op in OPS if op not in vars(complex_numbers).values()]


@pytest.mark.parametrize("has_native_code", [True, False])
def test_every_elementwise_op_and_its_rules(agree, backend, has_native_code):
    rare = {"floor_divide", "remainder", "logaddexp", "round"}
    ops = [op for op in OPS if (op.name in rare) != has_native_code]

    def story(wrap):
        @wrap
        def step(*point):
            results = []
            for op in ops:
                inputs = [Value(x) for x in point[: len(op.rules)]]
                (out := op(*inputs)).backward()
                results.append([out, inputs])
            return results

        points = [(0.3, 0.6, 0.9), (0.7, 0.2, 0.5), (1.5, 2.5, 2.0), (-0.4, 3.0, 1.0), (0.0,) * 3]
        with np.errstate(all="ignore"):
            return [step(*point) for point in points * 2]

    assert ("one native loop" in agree(story)) == (has_native_code and backend == "native")


def test_gradients_that_add_up_and_other_ways_to_update(agree):
    def story(wrap):
        w, velocity, idle = Value(1.0), Value(0.0), Value(3.0)

        @wrap
        def step():
            nonlocal w
            autograd.where(w > 1.2, w * w.detach(), (w - 3) ** 2).backward(0.5)
            velocity.data = 0.9 * velocity.data + w.grad
            idle.grad = None
            with no_grad():
                w -= 0.1 * velocity
            return w

        assert all(step() is w for _ in range(8))
        return w, velocity, idle

    agree(story)


def test_changes_between_calls_are_seen(agree):
    def story(wrap):
        model, settings, rows = MLP(2, [2, 1]), {"rate": 0.1}, X.tolist()

        @wrap
        def step():
            return descend(sum(model(x) ** 2 for x in rows), model.parameters(), settings["rate"])

        neuron = model.layers[0].neurons[0]
        changes = [
            lambda: setattr(neuron.b, "data", 2.0),
            lambda: settings.update(rate=0.01),
            lambda: rows[1].__setitem__(0, 5.0),
            lambda: neuron.w.__setitem__(0, Value(0.5)),
            lambda: setattr(neuron, "activation", "tanh"),
        ]
        return [([step() for _ in range(3)], change()) for change in [*changes, tuple]], model

    agree(story)


def test_values_as_arguments_even_under_two_names(agree):
    def story(wrap):
        a, b, c = Value(1.0), Value(2.0), Value(3.0)
        step = wrap(lambda p, q: descend(p * q * c, [p, q]))
        return [step(*pair) for pair in [(a, b), (b, a), (a, a), (c, b)] for _ in range(3)], a, b, c

    agree(story)


def test_a_whole_number_that_is_an_index_stays_fixed(agree):
    def story(wrap):
        weights = [Value(1.0), Value(2.0)]
        step = wrap(lambda i: descend(weights[i] ** 2, weights))
        return [step(i % 2) for i in range(8)], weights

    agree(story)


def test_floats_raise_as_they_do_in_python(backend):
    w = Value(1.0)
    step = autograd.compile(lambda t: descend(w * w, [w], 0.1 / t), backend, strict=True)
    for _ in CALLS:
        step(1.0)
    before = w.data
    with pytest.raises(ZeroDivisionError):
        step(0.0)
    assert w.data == before


CUBE = Op("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)


@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        (lambda w, x: w * w if w.data > 0.7 else -w, "a truth test"),
        (lambda w, x: max(w, w * w * 1.3), "a truth test"),
        (lambda w, x: w * math.exp(w.data), "float()"),
        (lambda w, x: w * w.item(), ".item()"),
        (lambda w, x: w * len(f"{w.data}"), "printing"),
        (lambda w, x: w * random.random(), "draws from random"),
        (lambda w, x: w * autograd.rand(()).item(), "Tensors"),
        (lambda w, x: w * (w * x).sum().item(), "Tensors"),
        (lambda w, x: w * x[0] * (type(x[0]) is np.float64), "`is`"),
        (lambda w, x: w * x[0] * (type(x[0]) in (np.float64,)), "another answer"),
        (lambda w, x: w * np.add(x, 1, out=x)[0], "in place"),
        (lambda w, x: w * autograd.grad(lambda t: t * t)(2.0), "transform"),
        (lambda w, x: CUBE(w), "'cube'"),
    ],
)
def test_steps_that_stay_eager_say_why(agree, loss, reason):
    def story(wrap):
        random.seed(0)
        w = Value(1.0)
        step = wrap(lambda x: descend(loss(+w, x), [w]))
        return [step(X[0] + k) for k in range(6)], w

    agree(story, eager=reason)


def test_side_effects_happen_once_for_each_call(agree, capsys):
    def story(wrap):
        w, log = Value(1.0), []

        @wrap
        def step():
            log.append(descend(w * w, [w]).data)
            print("step")

        return [step() for _ in CALLS], log

    agree(story, eager="it calls print")
    assert capsys.readouterr().out.count("step") == 2 * len(CALLS)


def test_a_step_that_is_written_for_tensors_still_gets_them():
    w = Value(2.0)

    @autograd.compile
    def step(x):
        w.data += 1
        return (x.relu() * w.data).sum()

    with pytest.warns(CompileWarning, match="Values"):
        assert [step(np.ones(2)).item() for _ in range(3)] == [6, 8, 10]


def test_a_tape_that_has_gone_stale_is_an_error(monkeypatch):
    w, gain = Value(1.0), hidden_number(monkeypatch)
    step = autograd.compile(lambda: descend(w * w * gain.get(), [w], 0.001))
    for _ in CALLS:
        step()
    gain.set(3.0)
    with pytest.raises(CompileError, match="may have been stale"):
        for _ in range(20):
            step()


def test_a_result_has_no_graph_and_a_forward_pass_keeps_its_own():
    w = Value(1.0)
    step = autograd.compile(lambda: descend(w * w, [w]), strict=True)
    with pytest.raises(RuntimeError, match="compiled function"):
        [step() for _ in CALLS][-1].backward()
    with pytest.raises(CompileError, match="never calls backward"):
        autograd.compile(lambda: w * w, strict=True)()
    square = autograd.compile(no_grad()(lambda x: (w * x) ** 2), strict=True)
    assert [square(float(x)).data for x in CALLS] == [(w.data * x) ** 2 for x in CALLS]


def test_a_dry_run_changes_neither_the_class_nor_what_other_threads_see():
    w, seen, usual = Value(3.0), set(), dict(vars(Value))

    def look(frame, event, argument):
        thread = threading.Thread(target=lambda: seen.add(type((w * w + Value(1.0)).data)))
        if frame.f_code is descend.__code__:
            thread.start()
            thread.join()
            seen.add(dict(vars(Value)) == usual)

    step, before = autograd.compile(lambda: descend(w * w, [w]), strict=True), sys.gettrace()
    sys.settrace(look)
    try:
        step()
    finally:
        sys.settrace(before)
    assert seen == {float, True} and w.data == 2.7
