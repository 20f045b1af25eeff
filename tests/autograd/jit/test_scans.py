"""`scan` as a real loop in a compiled function, against the plain function."""

import numpy as np
import pytest

import autograd
import nn
from autograd import CompileWarning, Tensor, grad, hessian, jacobian, no_grad, scan, vmap
from autograd.support import trees

STEPS = 21
DATA = np.random.default_rng(0)
X, W = DATA.normal(size=(STEPS, 3)), DATA.normal(size=(3, 3)) / 2


@pytest.fixture
def agree(backend):
    """Compare with the plain function on new arguments, and tell whether there was a real loop."""

    def check(function, *arguments, kind=Tensor):
        compiled = autograd.compile(function, backend, strict=True)
        for k in range(4):
            given = [x * (1 - k / 9) if np.asarray(x).dtype.kind == "f" else x for x in arguments]
            given = [kind(x) if isinstance(x, np.ndarray) else x for x in given]
            results = []
            for f in (compiled, function):
                with autograd.seed(k):
                    results.append([np.asarray(x) for x in trees.leaves(f(*given))])
            for a, b in zip(*results, strict=True):
                assert (a.shape, a.dtype) == (b.shape, b.dtype)
                np.testing.assert_allclose(
                    a, b, *(1e-10, 1e-12) if a.itemsize == 8 else (1e-4, 1e-5)
                )
        (replay,) = compiled._cache.replays
        assert replay.audit.calls
        return any(step.op.name == "scan" for step in replay.program.steps)

    return check


def pendulum(p, forces, dt=0.1, **how):
    gravity = p[0]

    def step(state, force):
        angle, speed = state
        speed = speed + 0.5 * dt * (force - gravity * np.sin(angle) - p[1] * speed)
        return (angle + dt * speed, speed), angle

    (_, speed), angles = scan(step, (p[2], 0.0), forces, **how)
    return (angles**2).mean() + speed


def recurrent(w, xs):
    return scan(lambda h, x: (np.tanh(h @ w + x),) * 2, np.zeros(3, xs.dtype), xs)


@pytest.mark.parametrize(("dtype", "reverse"), [("f4", False), ("f8", True)])
def test_gradients_of_the_start_the_rows_and_what_is_fixed(agree, dtype, reverse):
    slopes = autograd.value_and_grad(lambda *x: pendulum(*x, reverse=reverse), (0, 1))
    assert agree(slopes, np.array([9.8, 0.3, 1.0], dtype), X[:, 0].astype(dtype), 0.1)


@pytest.mark.full
@pytest.mark.parametrize("kind", [Tensor, np.array])
def test_products_in_the_step(agree, kind):
    assert agree(recurrent, W, X, kind=kind)
    assert agree(grad(lambda w: recurrent(w, X)[1].sum()), W, kind=kind)


@pytest.mark.full
def test_the_program_does_not_grow_with_the_number_of_steps():
    calls = []
    for n in (20, 2000):
        slopes = autograd.compile(grad(pendulum), "native", strict=True)
        for _ in range(3):
            slopes(Tensor([9.8, 0.3, 1.0]), Tensor(np.ones(n)))
        calls.append(len(slopes._cache.replays[0].recording.program.steps))
    assert calls[0] == calls[1] < 200


@pytest.mark.full
@pytest.mark.parametrize(
    "transform",
    [hessian, lambda f: grad(lambda p: (grad(f)(p) ** 2).sum()), lambda f: vmap(grad(f))],
)
def test_transforms_around_it(agree, transform):
    point = np.array([2.0, 0.3, 1.0])
    derived = transform(lambda p: pendulum(p, X[:, 0]))
    is_mapped = "vmap" in transform.__code__.co_names
    assert agree(derived, np.stack([point, point / 2]) if is_mapped else point) != is_mapped


@pytest.mark.full
def test_a_tall_jacobian_of_its_rows(agree):
    assert agree(jacobian(lambda w: recurrent(w, X)[1]), W)


@pytest.mark.full
def test_a_scan_in_a_scan(agree):
    def loss(a):
        def outer(c, x):
            last, ys = scan(lambda d, _: (np.sin(a * d + x), d), c, length=18)
            return last, ys.sum()

        return scan(outer, a, X[:, 0])[1].sum()

    assert agree(grad(loss), np.array(0.7))


@pytest.mark.full
def test_what_is_cut_or_unused_passes_no_gradient(agree):
    def loss(a, unused):
        def step(carry, x):
            c, note = carry
            with no_grad():
                scale = c * 0.1
            c = np.tanh(a * c * c.detach() + x + scale)
            return (c, note + np.sqrt(c * 0 * unused)), (c, np.sqrt(c * 0))

        return scan(step, (a, a), X[:, 0])[1][0].sum()

    assert agree(grad(loss, (0, 1)), np.array(0.7), np.array(1.0))


@pytest.mark.full
def test_updates_in_place_and_a_start_that_is_also_used_directly(agree):
    def loss(start):
        def step(h, x):
            x *= 2
            h = h * 0.5
            h[0] = h[1] * start[2]
            h += x
            return h, None

        return scan(step, start, X)[0].sum()

    assert agree(grad(loss), X[0])


@pytest.mark.full
def test_rows_of_indices_and_one_out_of_range(agree, backend):
    def loss(table, labels):
        return scan(lambda h, i: (np.tanh(h + table[i]), None), table[0], labels)[0].sum()

    labels = np.arange(STEPS) % 3
    assert agree(grad(loss), W, labels)
    compiled = autograd.compile(grad(loss), backend, strict=True)
    for _ in range(3):
        compiled(Tensor(W), Tensor(labels))
    labels[-2] = 7
    with pytest.raises(IndexError, match="7"):
        compiled(Tensor(W), Tensor(labels))


@pytest.mark.full
def test_an_op_without_native_code_in_the_step(agree):
    assert agree(lambda xs: scan(lambda h, x: (np.sort(h + x), h), xs[0], xs), X)


@pytest.mark.full
def test_large_constants_and_rounds_that_are_worth_threads(agree):
    mixer = DATA.normal(size=(100, 100)) / 10

    def loss(start):
        def step(carry, _):
            h, other = carry
            return (np.tanh(h @ mixer), h * 2), other.sum()

        return scan(step, (start, start), length=17)[1].sum()

    assert agree(grad(loss), DATA.normal(size=(100, 100)))


@pytest.mark.full
def test_a_float_argument_in_the_step_and_in_its_rules(agree):
    def loss(a, power, rate):
        return scan(lambda c, x: (abs(c * (1 - rate) + x) ** power, c), a, X[:, 0])[1].sum()

    assert agree(grad(loss), np.array(0.7), 0.9, 0.25)


@pytest.mark.full
def test_a_training_step(backend):
    def train(wrap):
        autograd.seed(0)
        cell = nn.GRUCell(3, 4).to(np.float64)
        optimizer = nn.optim.Adam(cell.parameters(), lr=0.01)

        @wrap
        def step(xs):
            optimizer.zero_grad()
            loss = (scan(lambda h, x: (cell(x, h), None), np.zeros((1, 4)), xs)[0] ** 2).sum()
            loss.backward()
            optimizer.step()
            return loss

        return step, [step(X[:, None] * k).item() for k in range(1, 7)]

    step, losses = train(autograd.compile(backend=backend, strict=True))
    np.testing.assert_allclose(losses, train(lambda f: f)[1], 1e-9)
    assert "scan" in [x.op.name for x in step._cache.replays[0].program.steps]


def counting(a):
    count = 0

    def step(c, x):
        nonlocal count
        count += 1
        return c * a / count, c

    return scan(step, a, X[:, 0])


def collecting(a):
    seen = []
    scan(lambda c, x: (seen.append(c) or c * a, None), a, X[:, 0])
    return seen


def totalling(a):
    total = Tensor(0.0)
    scan(lambda c, x: (c * a, total.__iadd__(c)), a, X[:, 0])
    return total


def taking(a):
    rest = iter(range(STEPS))
    return scan(lambda c, x: (c * a + next(rest), c), a, X[:, 0])


@pytest.mark.full
@pytest.mark.parametrize(
    "function",
    [
        counting,
        collecting,
        totalling,
        taking,
        lambda a: scan(lambda c, x: (c * a if x > 0 else -c, c), a, X[:, 0]),
        lambda a: scan(lambda c, x: (c * a + autograd.randn(()), c), a, X[:, 0]),
        lambda a: scan(lambda c, i: (c * a + W[i, 0], c), a, np.arange(STEPS) % 3),
        lambda a: scan(lambda c, x: ((c[0] * a, c[1] + 1), c[0] * c[1]), (a, 0), X[:, 0]),
        lambda a: scan(lambda c, x: (c - 0.1 * grad(np.sin)(c), c), a, X[:, 0]),
        lambda a: scan(lambda c, x: (c * a, c > 0.1), a, X[:, 0]),
    ],
)
def test_steps_that_may_differ_from_each_other_are_unrolled(function):
    compiled = autograd.compile(function, "numpy", strict=True)
    for a in (0.9, 0.8, 0.7, 0.6):
        results = []
        for f in (compiled, function):
            with autograd.seed(0):
                results.append([np.asarray(x) for x in trees.leaves(f(Tensor(a)))])
        for ours, theirs in zip(*results, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-12)
    assert "scan" not in [x.op.name for x in compiled._cache.replays[0].program.steps]


def test_a_branch_on_the_carry_still_runs_eagerly():
    def f(a):
        return scan(lambda c, _: (c * a if c < 2 else c, None), a, length=STEPS)[0]

    compiled = autograd.compile(f)
    with pytest.warns(CompileWarning, match="a value is read"):
        assert [compiled(Tensor(1.1)).item() for _ in range(3)] == [f(Tensor(1.1)).item()] * 3


def test_a_change_in_what_the_step_reads_is_seen(backend):
    settings = {"gain": 0.5}
    compiled = autograd.compile(
        lambda a: scan(lambda c, _: (c * settings["gain"], None), a, length=STEPS)[0], backend
    )
    for gain in (0.5, 0.5, 0.5, 2.0, 2.0, 2.0, 0.5):
        settings["gain"] = gain
        assert compiled(Tensor(3.0)).item() == 3 * gain**STEPS


@pytest.mark.parametrize("reverse", [False, True])
def test_a_carry_that_is_unused_after_the_last_step_passes_no_gradient_there(agree, reverse):
    xs = np.arange(STEPS, 0, -1.0)[:: -1 if reverse else 1] - 1  # the last is 0

    def loss(a, xs):
        def step(carry, x):
            total, root = carry
            return (total + root, np.sqrt(a * x)), None

        return scan(step, (a, a), xs, reverse=reverse)[0][0].sum()

    assert agree(grad(loss, (0, 1)), np.array([0.7]), xs)
    assert np.isfinite(grad(loss)(np.array([0.7]), xs))


@pytest.mark.full
def test_parts_of_the_carry_that_take_turns_in_having_a_gradient(agree):
    def loss(a, xs):
        return scan(lambda c, x: ((c[1] * a, np.sqrt(c[0] * x)), None), (a, a), xs)[0][0].sum()

    assert agree(grad(loss, (0, 1)), np.array([0.7]), np.arange(STEPS)[::-1] % 2 * 1.5)
