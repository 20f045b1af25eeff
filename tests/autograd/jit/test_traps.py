"""Ways in which compilers have given silently wrong answers. Each must match eager execution."""

import copy
import pickle
import random
import threading
import types

import numpy as np
import pytest

import autograd
import nn
from autograd import CompileError, Op, Tensor, Value, extend, no_grad
from nn import functional as F
from tests.autograd.jit.stories import told_twice

pytestmark = pytest.mark.sampled(2)

DATA = np.random.default_rng(0)
X, Y = DATA.normal(size=(12, 4)), DATA.integers(0, 3, 12)
CALLS = range(6)  # enough to set up an optimiser, record twice, and replay


def numbers(x):
    if isinstance(x, nn.Module):
        x = [*x.state_dict().values(), *(p.grad for p in x.parameters())]
    if isinstance(x, dict):
        x = list(x.values())
    if isinstance(x, list | tuple):
        return [array for item in x for array in numbers(item)]
    return [np.array(np.nan if x is None else x.data if isinstance(x, Tensor | Value) else x)]


@pytest.fixture
def agree(backend):
    """Check a story. Its steps must really be replayed, unless `eager` gives the warning."""

    def check(story, eager=None):
        actual, expected, steps = told_twice(story, backend, numbers, eager)
        for a, b in zip(actual, expected, strict=True):
            assert a.dtype == b.dtype
            np.testing.assert_allclose(a, b, rtol=1e-10 if a.itemsize == 8 else 2e-5, atol=1e-12)
        if eager is None:
            assert any("nothing is built" not in step.report() for step in steps)
        return steps[0].report()

    return check


def network(*middle):
    return nn.Sequential(nn.Linear(4, 5), *middle, nn.Tanh(), nn.Linear(5, 3)).to(np.float64)


def trainer(model, kind=nn.optim.SGD, **settings):
    optimizer = kind(model.parameters(), **{"lr": 0.1} | settings)

    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step, optimizer


def after_each(*changes, middle=(), kind=nn.optim.SGD, **settings):
    """The story of a training run in which each change is followed by more steps."""

    def story(wrap):
        model = network(*(make() for make in middle))
        step, optimizer = trainer(model, kind, **settings)
        step, losses = wrap(step), []
        for change in (lambda model, optimizer: None, *changes):
            change(model, optimizer)
            losses += [step(X, Y) for _ in CALLS]
        return losses, model

    return story


def setting(**values):
    return lambda model, optimizer: optimizer.param_groups[0].update(values)


# Settings and arguments


@pytest.mark.parametrize("kind", [nn.optim.SGD, nn.optim.RMSprop, nn.optim.Adam, nn.optim.AdamW])
def test_a_changed_rate_needs_no_new_recording(agree, kind):
    report = agree(after_each(setting(lr=0.01), setting(lr=0), setting(lr=0.03), kind=kind))
    assert "program 2" not in report


def test_settings_that_are_switched_on_and_off(agree):
    changes = setting(momentum=0.9), setting(weight_decay=0.1), setting(momentum=0, weight_decay=0)
    agree(after_each(*changes))
    agree(after_each(setting(betas=(0.5, 0.6)), setting(eps=0.1), kind=nn.optim.Adam))


def test_a_schedule(agree):
    def story(wrap):
        step, optimizer = trainer(model := network())
        step, schedule = wrap(step), nn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 12)
        for _ in range(12):
            step(X, Y)
            schedule.step()
        return model

    assert "program 2" not in agree(story)


def test_a_schedule_inside_the_step(agree):
    def solve(x):
        z = Tensor(0.0, requires_grad=True)
        optimizer = nn.optim.SGD([z], lr=0.1)
        schedule = nn.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        for _ in range(4):
            optimizer.zero_grad()
            ((z - x) ** 2).backward()
            optimizer.step()
            schedule.step()
        return z.detach()

    def story(wrap):
        return list(map(wrap(solve), map(Tensor, X[:, 0])))

    agree(story, eager="changes the setting 'lr'")


def test_a_rate_that_the_step_lowers_and_puts_back(agree):
    def story(wrap):
        plain, optimizer = trainer(model := network())
        group = optimizer.param_groups[0]

        @wrap
        def step():
            usual, group["lr"] = group["lr"], 0.01
            plain(X, Y)
            group["lr"] = usual

        return [step() for _ in CALLS], model

    agree(story, eager="changes the setting 'lr'")


def test_a_rate_from_an_argument_is_saved_as_a_number(agree, tmp_path):
    def story(wrap):
        plain, optimizer = trainer(model := network())

        @wrap
        def step(rate):
            optimizer.param_groups[0]["lr"] = rate
            return plain(X, Y)

        losses = [step(0.1 / (i + 1)) for i in CALLS]
        nn.save(model, tmp_path / "model.safetensors", optimizer=optimizer)
        _, resumed = trainer(twin := network())
        nn.load(tmp_path / "model.safetensors", twin, optimizer=resumed)
        return losses, twin, resumed.param_groups[0]["lr"]

    agree(story, eager="['lr'] changed")


def test_a_float_argument_varies_and_does_not_widen(agree):
    def story(wrap):
        w = Tensor([1.0, 2.0], dtype=np.float32)
        scale = wrap(lambda a, b: w * (a * 2 + 1) / b)
        return [scale(i / 3, b=np.float64(i + 1)) for i in range(12)]

    assert "program 2" not in agree(story)


def test_other_arguments_are_part_of_the_signature(agree):
    def story(wrap):
        f = wrap(lambda x, n, how: getattr(Tensor(x) ** n, how)())
        return [f(X, n, how) for n, how in [(2, "sum"), (3, "sum"), (2, "max")] for _ in CALLS]

    agree(story)


def test_numpy_arithmetic_on_an_array_argument(agree):
    def story(wrap):
        w = Tensor(np.arange(4.0))
        f = wrap(lambda x: (np.log1p(x / 255) - np.mean(x, axis=0)) @ w)
        return [f(np.full((3, 4), i, np.uint8) * np.uint8([1, 2, 3, 4])) for i in CALLS]

    agree(story)


def test_a_shorter_last_batch(agree):
    def story(wrap):
        step = wrap(trainer(model := network(), nn.optim.Adam)[0])
        return [step(X[i : i + 5], Y[i : i + 5]) for _ in CALLS for i in (0, 5, 10)], model

    assert "program 2" in agree(story)


def test_other_dtypes(agree):
    def story(wrap):
        f = wrap(lambda x: Tensor(x) * 3 + 1)
        return [f((X * 9).astype(t)) for t in ("f8", "f4", "i8", "i2", "f2", "?") for _ in CALLS]

    agree(story)


def test_strided_read_only_and_aliased_arguments(agree):
    def story(wrap):
        f = wrap(lambda a, b: Tensor(a) @ b - b)
        m, big = X[:4].copy(), np.arange(64.0).reshape(8, 8)
        pairs = [(m, m), (m, m.T), (m[::-1], big[::2, 1::2]), (np.broadcast_to(m[0], (4, 4)), m)]
        return [f(a, b) for _ in range(3) for a, b in pairs]

    agree(story)


def test_tensor_arguments_that_are_one_and_then_two(agree):
    def story(wrap):
        @wrap
        def f(a, b):
            with no_grad():
                a += 1
                return b * 2

        s, t = Tensor([1.0, 2.0]), Tensor([5.0, 6.0])
        return [f(a, b) for a, b in [(s, s), (s, t), (t, s)] for _ in CALLS], s, t

    agree(story)


def test_an_argument_that_is_changed_in_place(agree):
    def story(wrap):
        @wrap
        def f(x):
            x *= 2
            return x.sum()

        x = X.copy()
        return [f(x) for _ in CALLS], x

    agree(story, eager="changes an argument")


@pytest.mark.parametrize("starts_with_it", [True, False])
def test_a_tensor_that_is_only_compared_by_identity(agree, starts_with_it):
    def story(wrap):
        special = Tensor(X)
        f = wrap(lambda x: x * (2 if x is special else 3))
        passes_it = [starts_with_it] * 5 + [not starts_with_it] * 5
        return [f(special if it else Tensor(X)) for it in passes_it]

    assert agree(story).count("recorded again") == 1


def test_an_argument_that_is_looked_up_by_its_id(agree):
    def story(wrap):
        special, other = Tensor(X), Tensor(X)
        scales = {id(special): 2}
        f = wrap(lambda x: x * scales.get(id(x), 3))
        return [f(x) for x in [other] * 4 + [special] * 2]

    agree(story)


def test_an_attribute_of_a_tensor_argument(agree):
    class Batch(Tensor):
        pass

    def story(wrap):
        f, results = wrap(lambda x: x * x.scale), []
        for scale in (2, 2, 2, 2, 3):
            (x := Batch(X)).scale = scale
            results.append(f(x))
        return results

    agree(story)


def test_a_0d_argument_is_updated_unless_it_is_a_number(agree):
    def story(wrap):
        @wrap
        def f(x):
            x += 1
            return x * 2

        xs = [*(Tensor(X).sum() for _ in range(4)), Tensor(1.0)]
        return [f(x) for x in xs], xs

    agree(story)


def test_too_many_signatures(agree):
    def story(wrap):
        f = wrap(lambda x: Tensor(x).sum())
        return [f(X[:n]) for n in range(1, 12) for _ in range(3)]

    assert "program 8" in agree(story, eager="recorded 8 times")


# Python state

SCALE = 1.0


def test_a_rebound_global(agree, monkeypatch):
    def story(wrap):
        def scaled(x):
            return Tensor(x) * SCALE

        f, results = wrap(lambda x: scaled(x)), []
        for scale in (1.0, 2.0, Tensor(3.0), Tensor(4.0), np.arange(4)):
            monkeypatch.setitem(globals(), "SCALE", scale)
            results += [f(X) for _ in CALLS]
        return results

    assert "SCALE changed" in agree(story)


def test_a_rebound_closure_variable(agree):
    def story(wrap):
        model, results = None, []
        predict = wrap(no_grad()(lambda x: model(x)))
        for _ in range(3):
            model = network()
            results += [predict(X) for _ in CALLS]
        return results

    agree(story)


def test_changed_entries_of_dicts_lists_objects_and_arrays(agree):
    class Settings:
        power = 1

    def story(wrap):
        table, items, settings, array = {"a": 1.0}, [1.0], Settings(), np.ones(4)
        f = wrap(lambda x: (Tensor(x) * table["a"] + sum(items) + array) ** settings.power)
        results = []
        for change in [
            lambda: None,
            lambda: table.update(a=2.0),
            lambda: items.append(5.0),
            lambda: setattr(settings, "power", 2),
            lambda: array.fill(7),
        ]:
            change()
            results += [f(X) for _ in CALLS]
        return results

    agree(story)


def test_a_large_array_that_only_numpy_reads(agree):
    def story(wrap):
        large, results = np.ones(30_000), []
        f = wrap(lambda x: Tensor(x) * large.sum())
        for large[-1] in (1, 500):
            results += [f(X) for _ in CALLS]
        return results

    agree(story)


def test_a_setting_in_a_module_of_the_user(agree):
    def story(wrap):
        config, results = types.ModuleType("config"), []
        f = wrap(lambda x: Tensor(x) * config.GAIN)
        for config.GAIN in (1.0, 2.0):
            results += [f(X) for _ in CALLS]
        return results

    agree(story)


def test_a_changed_module_attribute_or_child(agree):
    def steeper(model, optimizer):
        model[1].negative_slope = 0.5

    def replaced(model, optimizer):
        model[1] = nn.Sigmoid()

    assert "negative_slope" in agree(after_each(steeper, replaced, middle=[nn.LeakyReLU]))


def test_dropout_and_batch_norm_through_train_and_eval(agree):
    modes = [lambda model, _: model.eval(), lambda model, _: model.train()]
    middle = [lambda: nn.BatchNorm1d(5), lambda: nn.Dropout(0.3)]
    assert "program 3" not in agree(after_each(*modes, *modes, middle=middle))


def test_draws_follow_the_eager_stream(agree):
    def story(wrap):
        @wrap
        def f(x):
            autograd.rand(2)  # unused, but it moves the stream on
            return x + autograd.randn(4) * autograd.randint(0, 9, (12, 1))

        results = [f(X) for _ in CALLS]
        with autograd.seed(5):
            results += [f(X) for _ in CALLS]
        return results, autograd.rand(3)

    agree(story)


def test_load_state_dict_and_writes_to_data(agree):
    def load(model, optimizer):
        model.load_state_dict(network().state_dict())

    def poke(model, optimizer):
        model[0].weight.data[0] = 0.5
        model[0].bias.data = np.ones(5)

    def rewind(model, optimizer):
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))

    agree(after_each(load, poke, rewind, kind=nn.optim.Adam))


def test_writes_through_an_array_that_was_kept_from_data(agree):
    def story(wrap):
        t = Tensor(np.ones(4))
        kept, scale, results = t.data, wrap(lambda x: x * t), []
        for i in CALLS:
            kept[0], t.data[1] = i, -i
            results.append(scale(Tensor(X)))
        return results, kept

    agree(story)


def test_freezing_and_thawing(agree):
    changes = [lambda model, _, on=on: model[0].requires_grad_(on) for on in (False, True)]
    agree(after_each(*changes, kind=nn.optim.Adam))


def test_a_change_of_dtype(agree):
    def story(wrap):
        model = network()
        predict = wrap(no_grad()(lambda x: model(x)))
        results = [predict(X) for _ in CALLS]
        model.to(np.float32)
        return results, [predict(X) for _ in CALLS]

    agree(story)


def test_a_method_compiled_for_two_instances(backend):
    class Scaled(nn.Module):
        def __init__(self, factor):
            self.w = nn.Parameter([factor])

        @autograd.compile(backend=backend, strict=True)
        @no_grad()
        def forward(self, x):
            return x * self.w

    a, b = Scaled(2.0), Scaled(3.0)
    for _ in CALLS:
        np.testing.assert_allclose([a(X).data, b(X).data], [X * 2, X * 3])
    c = copy.deepcopy(a)
    c.w.data = [5.0]
    for _ in CALLS:
        np.testing.assert_allclose([a(X).data, c(X).data], [X * 2, X * 5])
    assert "program 1" in a.forward.report() and list(a.state_dict()) == ["w"]


# Gradients and results


def test_gradients_accumulated_across_calls(agree):
    def story(wrap):
        model = network()
        optimizer = nn.optim.Adam(model.parameters())
        add = wrap(lambda x, y: F.cross_entropy(model(x), y).backward())
        update, kept = wrap(lambda: (optimizer.step(), optimizer.zero_grad())[0]), []
        for _ in CALLS:
            for i in (0, 4, 8):
                add(X[i : i + 4], Y[i : i + 4])
                kept.append(model[0].weight.grad)
            update()
        return kept, model

    agree(story)


def test_what_was_kept_from_earlier_calls_stays(agree):
    def story(wrap):
        step, optimizer = trainer(model := network(), nn.optim.Adam)
        step, w, kept = wrap(step), model[0].weight, []
        for i in range(16):
            kept.append(step(X, Y))
            kept += [[w.detach()], [w.grad], [w.grad.numpy()], [w.T], [model.state_dict()]][i % 5]
        return kept, [optimizer.state[w]["exp_avg"]]

    agree(story)


def test_a_graph_from_before_a_step_keeps_its_data(agree):
    def story(wrap):
        step = wrap(trainer(model := network())[0])
        for _ in CALLS:
            step(X, Y)
        outside = (model(X) ** 2).sum()
        step(X, Y)
        model.zero_grad()
        outside.backward()
        return model

    agree(story)


def test_an_output_that_is_fed_back_in(agree):
    def story(wrap):
        f, states = wrap(lambda h: autograd.tanh(h @ X[:4])), [Tensor(X)]
        for _ in range(8):
            states.append(f(states[-1]))
        return states

    agree(story)


def test_a_result_never_shares_the_memory_of_an_argument(backend):
    f = autograd.compile(lambda x: (x, x.detach(), x.T, x.astype(float), +x), backend=backend)
    for _ in CALLS:
        x = np.ones((2, 2))
        results = f(x)
        x[...] = 0
        assert all((result.data == 1).all() for result in results)


def test_a_compiled_forward_pass_inside_a_larger_loss(agree):
    def story(wrap):
        model = network()
        forward = wrap(lambda x: model(x))
        for _ in CALLS:
            (forward(X) ** 2).sum().backward()
        return model

    agree(story, eager="may need the graph")


def test_a_compiled_function_inside_a_transform(agree):
    def story(wrap):
        f = wrap(lambda x: (x**3).sum())
        return [f(Tensor(X)) for _ in CALLS], autograd.grad(f)(X), autograd.hessian(f)(X[0])

    agree(story)


def test_a_transform_inside_a_compiled_function(agree):
    def story(wrap):
        f = wrap(autograd.value_and_grad(lambda x: (autograd.sin(x) * x).sum()))
        return [f(Tensor(X + i)) for i in CALLS]

    agree(story)


def test_a_gradient_penalty(agree):
    def story(wrap):
        model = network()

        @wrap
        def step(x):
            model.zero_grad()
            slope = autograd.grad(lambda x: model(x).sum())(Tensor(x))
            (slope**2).sum().backward()

        for i in CALLS:
            step(X + i)
        return model

    agree(story)


def test_a_tracked_argument_gets_its_gradient(agree):
    def story(wrap):
        f = wrap(lambda x: (x * x).sum().backward())
        inputs = [Tensor(X + i, requires_grad=True) for i in CALLS]
        for x in inputs * 2:
            f(x)
        return [x.grad for x in inputs]

    agree(story)


def test_no_result_has_a_graph_and_each_says_so(backend):
    step = autograd.compile(trainer(network())[0], backend=backend)
    for _ in CALLS:
        loss = step(X, Y)
        for use in (Tensor.backward, autograd.draw):
            with pytest.raises(RuntimeError, match="compiled function"):
                use(loss)


# What cannot be replayed


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * 2 if x.sum() > 0 else x * 3, "a value is read"),
        (lambda x: x * x.max().item(), "a value is read"),
        (lambda x: x * x.data.max(), "a value is read"),
        (lambda x: x[x > 0].sum(), "mask"),
        (lambda x: x + np.random.normal(), "np.random"),
        (lambda x: x * (np.random.random() < 0.9), "np.random"),
        (lambda x: x + random.random(), "random"),
        (lambda x: x * (Value(2.0) * 3), "Values"),
    ],
)
def test_steps_that_depend_on_more_than_ops(agree, function, reason):
    def story(wrap):
        np.random.seed(0)
        random.seed(0)
        f = wrap(function)
        return [f(Tensor(X + shift)) for shift in (1, 2, 3, 4, -1, -2, 1, -3) * 3]

    agree(story, eager=reason)


@pytest.mark.parametrize("singular_first", [True, False])
def test_an_error_that_the_step_catches(agree, singular_first):
    def root(a):
        try:
            return np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            return np.linalg.cholesky(a + np.eye(2))

    matrices = [np.ones((2, 2))] * 4 + [4 * np.eye(2)] * 4
    agree(
        lambda wrap: list(map(wrap(root), matrices[:: 1 if singular_first else -1])),
        eager="catches an error of cholesky" if singular_first else None,
    )


def test_a_generator_of_the_user(agree):
    def story(wrap):
        rng = np.random.default_rng(0)
        f = wrap(lambda x: Tensor(x) * (rng.random() < 0.9))
        return [f(X) for _ in range(30)]

    agree(story, eager="rng")


def test_a_counter_that_matters_only_later(agree):
    def story(wrap):
        count = 0

        @wrap
        def f(x):
            nonlocal count
            count += 1
            return Tensor(x) * (2 if count > 9 else 1)

        return [f(X) for _ in range(12)], count

    agree(story, eager="count")


def test_a_list_that_grows_and_is_read(agree):
    def story(wrap):
        log = []

        @wrap
        def f(x):
            log.append(1)
            return Tensor(x) * (2 if len(log) > 9 else 1)

        return [f(X) for _ in range(12)]

    agree(story, eager="log")


def test_a_list_of_losses_loses_none(agree):
    def story(wrap):
        losses = []
        f = wrap(lambda x: losses.append(Tensor(x).sum()))
        for i in CALLS:
            f(X + i)
        return losses

    agree(story, eager="losses")


def test_an_iterator(agree):
    def story(wrap):
        factors = iter([1] * 6 + [2] * 6)
        f = wrap(lambda x: Tensor(x) * [k for _, k in zip("a", factors, strict=False)])
        return [f(X) for _ in range(12)]

    agree(story, eager="factors")


def test_attributes_that_come_later_or_have_computed_names(agree):
    class Settings:
        pass

    def story(wrap):
        settings, results = Settings(), []
        f = wrap(lambda x: Tensor(x) * getattr(settings, "gain", 1) + sum(vars(settings).values()))
        settings.other = 0
        for change in ({}, {"gain": 2}, {"other": 5}):
            vars(settings).update(change)
            results += [f(X) for _ in CALLS]
        return results

    agree(story)


def test_a_step_that_switches_training_back_on(agree):
    def story(wrap):
        plain = trainer(model := network(nn.Dropout()))[0]
        step = wrap(lambda x, y: model.train() and plain(x, y))
        return [[step(X, Y) for _ in CALLS] for _ in range(5) if model.eval()], model

    agree(story)


def test_values_that_outlive_the_call(agree):
    def story(wrap):
        w = Value(1.0)

        @wrap
        def step():
            w.grad = 0.0
            ((w - 3) ** 2).backward()
            w.data -= 0.1 * w.grad

        for _ in CALLS:
            step()
        return w

    assert "a tape of" in agree(story)


def test_strict_raises_with_the_line(backend):
    f = autograd.compile(lambda x: x * x.sum().item(), backend=backend, strict=True)
    with pytest.raises(CompileError, match=r"\.item\(\).*test_traps\.py"):
        f(X)


# Other code inside


def test_a_users_op(agree):
    def story(wrap):
        gain = [1.0]
        wave = Op("wave", lambda x: np.sinc(x) * gain[0], lambda g, out, x: g * out * np.cos(x))
        w, results = Tensor(X[0], requires_grad=True), []

        @wrap
        def step(x):
            w.grad = None
            wave(x * w).sum().backward()
            return w.grad

        for gain[0] in (1.0, 2.0):
            results += [step(X + i) for i in CALLS]
        return results

    agree(story)


def test_a_users_op_whose_shape_depends_on_the_data(agree):
    def story(wrap):
        positive = Op("positive", lambda x: x[x > 0], None)
        f = wrap(lambda x: positive(Tensor(x)).mean())
        return [f(X + shift) for shift in (0, 0, 0, 0, 1, 0, 2)]

    agree(story)


def test_nested_compile(agree):
    def story(wrap):
        inner = wrap(trainer(model := network())[0])
        outer = wrap(lambda x, y: inner(x, y) + inner(x * 2, y))
        return [(outer(X, Y), inner(X, Y)) for _ in CALLS], model

    agree(story)


def test_two_threads(backend):
    shared = autograd.compile(lambda x: autograd.tanh(x @ x.T).sum(axis=1), backend=backend)
    results = {}

    def work(i):
        with autograd.seed(0):
            step = autograd.compile(trainer(model := network())[0], backend=backend)
        results[i] = [shared(X * (i + n)) for n in range(200) if step(X, Y) is not None], model

    threads = [threading.Thread(target=work, args=[i]) for i in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with autograd.seed(0):
        step = trainer(model := network())[0]
    for _ in range(200):
        step(X, Y)
    for i in range(2):
        expected = [np.tanh(X @ X.T * (i + n) ** 2).sum(axis=1) for n in range(200)], model
        for a, b in zip(numbers(results[i]), numbers(expected), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-9)


def test_a_copy_of_a_compiled_function_works(backend):
    f = autograd.compile(autograd.mean, backend=backend)
    for g in (f, f, f, copy.deepcopy(f), pickle.loads(pickle.dumps(f))):
        assert g(X).item() == pytest.approx(X.mean())


@autograd.compile
def doubled(x):
    return 2 * x


def test_a_decorated_function_can_be_sent_to_another_process():
    for _ in range(2):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(doubled))(X), 2 * X)


def test_a_run_of_batches_whose_guards_are_tested_once(agree):
    def story(wrap):
        step, optimizer = trainer(model := network(nn.Dropout()), nn.optim.Adam)
        step, results = wrap(step), []
        batches = [(X[i : i + n], Y[i : i + n]) for n in (4, 3, 4) for i in range(8)]
        for _ in range(3):
            results += [*extend.losses(step, batches), model.state_dict(), model[0].weight.grad]
            optimizer.param_groups[0]["lr"] /= 2
        with pytest.raises(ValueError, match="got 7"):
            results += extend.losses(step, [*batches, (X[:4], Y[:4] * 0 + 7), *batches])
        return results, model.state_dict(), autograd.rand()

    agree(story)


# Bad numbers


def test_nan_and_infinity_flow_as_in_numpy(agree):
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0])
    a, b = (x.ravel() for x in np.meshgrid(special, special))
    ag = autograd

    def story(wrap):
        @wrap
        def f(a, b):
            a, pairs = Tensor(a), ag.stack([Tensor(a), Tensor(b)], axis=1)
            unary = ag.exp, ag.log, ag.sqrt, ag.tanh, ag.sigmoid, ag.softplus, ag.relu, ag.sign
            across = ag.max, ag.min, ag.sum, ag.logsumexp, ag.softmax, ag.log_softmax
            binary = a * 0, a / b, a - b, a > b, a != b, ag.maximum(a, b), ag.minimum(a, b)
            return [g(a) for g in unary], [g(pairs, axis=1) for g in across], binary, pairs @ X[:2]

        with np.errstate(all="ignore"):
            return [f(np.ones(49), np.ones(49)) for _ in CALLS], f(a, b)

    agree(story)


@pytest.mark.parametrize("label", [-1, 3, 10**12])
def test_a_label_out_of_range_raises_and_changes_nothing(agree, label):
    def story(wrap):
        step = wrap(trainer(model := network(nn.Dropout(0.2)), nn.optim.Adam)[0])
        for _ in CALLS:
            step(X, Y)
        before = numbers(model.parameters())
        with pytest.raises((ValueError, IndexError), match=str(label)):
            step(X, np.where(np.arange(12) == 11, label, Y))
        assert all(map(np.array_equal, numbers(model.parameters()), before))
        return step(X, Y), model

    agree(story)


@pytest.mark.parametrize("index", [-13, 12, 2**40])
def test_an_index_out_of_range_raises(agree, index):
    def story(wrap):
        table = Tensor(X, requires_grad=True)
        f = wrap(lambda rows: (table[rows] ** 2).sum().backward())
        for i in CALLS:
            f(np.array([i, -12, i]))
        with pytest.raises(IndexError, match=str(index)):
            f(np.array([0, index, 1]))
        return table.grad

    agree(story)


# Views


def test_views_from_outside_the_step_follow_its_writes_and_lead_them(agree):
    def story(wrap):
        table = Tensor(X)
        row, column, results = table[0], table.T[1], []

        @wrap
        def step(x):
            row[...] = row * 0.5 + x
            table[1:] -= 1
            return column.sum()

        for i in CALLS:
            results += [step(X[i]), column.numpy()]
            table[2] = i
        return results, table

    agree(story)


def test_each_call_may_pass_another_view(agree):
    def story(wrap):
        table, step = Tensor(X), wrap(lambda batch: batch.tanh().sum())
        batches = [table[i : i + 2] for i in CALLS]
        table *= 2  # which makes them stale
        return list(map(step, batches))

    assert "recorded again" not in agree(story)


@pytest.mark.parametrize("calls_before", [0, 4])
def test_an_argument_that_is_a_view_of_what_the_step_updates(agree, calls_before):
    def story(wrap):
        table = Tensor(X)
        step = wrap(lambda row: table.__iadd__(1).sum() + row)
        return [step(Tensor(X[0]) if i < calls_before else table[0]) for i in range(8)]

    agree(story, eager="shares its memory")


def test_a_grad_that_is_updated_in_place_is_seen_by_whoever_keeps_it(agree):
    def story(wrap):
        w = Tensor([1.0, 2.0], requires_grad=True)
        w.grad = 1.0
        halve = wrap(lambda: w.grad.__imul__(0.5).sum())
        results, kept = [halve() for _ in CALLS], w.grad
        return results, halve(), kept

    agree(story)


@pytest.mark.parametrize("orders", ["CCCCFFFFC", "FFFFCCCCF"])
@pytest.mark.parametrize("kind", [Tensor, np.asarray])
def test_a_reshape_is_a_view_in_one_memory_order_only(agree, kind, orders):
    def step(x):
        y = x * 1
        y.reshape(-1)[0] = 7
        return y

    def story(wrap):
        wrapped = wrap(step)
        return [wrapped(kind(np.array(X, order=order))) for order in orders]

    agree(story)


def test_a_branch_on_the_label_of_an_argument(agree):
    def story(wrap):
        step = wrap(lambda x: x * 2 if x.label == "a" else x * 3)
        return [step(Tensor(X, label=label)) for label in "aaaabbbba"]

    agree(story)
