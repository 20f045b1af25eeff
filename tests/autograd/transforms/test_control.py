"""`cond`, `while_loop` and `fixed_point`, against plain Python and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
from autograd import (
    CompileWarning,
    Tensor,
    cond,
    fixed_point,
    grad,
    hessian,
    jacobian,
    jvp,
    scan,
    value_and_grad,
    vmap,
    while_loop,
)


@pytest.fixture(params=["numpy", "native"])
def compiled(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return lambda f: autograd.compile(f, strict=True, backend=request.param)


def doubled(x):
    """x ** (2 ** n), with the least n that takes it past 100, and n."""
    return while_loop(lambda c: c[0] < 100, lambda c: (c[0] * c[0], c[1] + 1), (x, 0))


def exponent(x):
    return next(2**n for n in range(20) if x ** (2**n) >= 100)


def root_or_square(x):
    return cond(x > 0, np.sqrt, np.square, x)


def newton_root(a):
    return fixed_point(lambda x, a: (x + a / x) / 2, 1.0, a)


POINTS = [3.0, 1.5, 20.0, 150.0, 1.1]


def test_while_loop_has_the_derivatives_of_the_iterations_that_ran():
    for x in POINTS:
        n, power = exponent(x), lambda x: doubled(x)[0]
        assert_allclose(doubled(x), (x**n, np.log2(n)))
        assert_allclose(grad(power)(x), n * x ** (n - 1))
        assert_allclose(grad(grad(power))(x), n * (n - 1) * x ** (n - 2))


def test_each_example_stops_in_its_own_time():
    x = np.array(POINTS)
    n, power = np.array([exponent(p) for p in POINTS]), lambda x: doubled(x)[0]
    assert_allclose(vmap(doubled)(x), (x**n, np.log2(n)))
    assert_allclose(vmap(grad(power))(x), n * x ** (n - 1))
    assert_allclose(grad(lambda x: vmap(power)(x).sum())(x), n * x ** (n - 1))
    assert_allclose(vmap(vmap(power))(np.stack([x, x[::-1]]))[1], (x**n)[::-1])


def test_a_finished_example_does_not_run_past_its_end():
    table = Tensor([1.0, 2.0, 4.0])

    def total(n):
        return while_loop(lambda c: c[0] < n, lambda c: (c[0] + 1, c[1] + table[c[0]]), (0, 0.0))[1]

    assert_allclose(vmap(total)(np.array([3, 0, 1])), [7, 0, 1])
    assert_allclose(
        vmap(lambda i: while_loop(lambda i: i < 3, lambda i: i + table[i].astype(int), i))(
            np.arange(3)
        ),
        [3, 3, 6],
    )


def test_the_branch_that_is_not_taken_puts_no_nan_into_a_gradient():
    x, slopes = np.array([4.0, -3.0]), [0.25, -6]
    assert [grad(root_or_square)(p) for p in x] == slopes
    assert_allclose(vmap(grad(root_or_square))(x), slopes)
    assert_allclose(grad(lambda x: vmap(root_or_square)(x).sum())(x), slopes)


@pytest.mark.parametrize("make", [np.array, Tensor])
def test_a_compiled_loop_follows_the_data(compiled, make):
    both = compiled(value_and_grad(doubled, has_aux=True))
    for x in POINTS:
        n, ((value, count), slope) = exponent(x), both(make(x))
        assert_allclose([value.item(), slope.item()], [x**n, n * x ** (n - 1)])
        assert (count.dtype, count.item()) == (np.int64, np.log2(n))


def test_second_derivatives_and_batches_of_a_compiled_loop(compiled):
    second, each = compiled(grad(grad(lambda x: doubled(x)[0]))), compiled(vmap(doubled))
    for i, x in enumerate(POINTS):
        n, batch = exponent(x), np.roll(POINTS, i)[:2]
        assert_allclose(second(Tensor(x)).item(), n * (n - 1) * x ** (n - 2))
        assert_allclose(each(batch)[0], [p ** exponent(p) for p in batch])


def test_a_compiled_cond_runs_one_branch(compiled):
    table = Tensor([1.0, 2.0, 4.0])
    lookup = compiled(lambda i: cond(i < 3, lambda: table[i], lambda: -1.0))
    assert [lookup(Tensor(i)).item() for i in (0, 1, 2, 7, 1)] == [1, 2, 4, -1, 2]
    first, second = compiled(grad(root_or_square)), compiled(grad(grad(root_or_square)))
    for x, slopes in 2 * [(-3.0, (-6, 2)), (4.0, (1 / 4, -1 / 32))]:
        assert (first(Tensor(x)).item(), second(Tensor(x)).item()) == slopes


def test_loops_and_branches_nest_in_a_compiled_scan(compiled):
    def loss(w, xs):
        def step(h, x):
            h = cond(x > 0, lambda h: np.tanh(w * h + x), lambda h: h * w[0], h)
            h = while_loop(lambda h: (h * h).sum() > 0.1, lambda h: h * w, h)
            return h, h.sum()

        return scan(step, w, xs)[1].sum()

    rng, fast = np.random.default_rng(0), compiled(value_and_grad(loss))
    for _ in range(4):
        w, xs = rng.uniform(0.3, 0.8, 3).astype("f4"), rng.normal(size=20).astype("f4")
        for ours, plain in zip(
            fast(Tensor(w), Tensor(xs)), value_and_grad(loss)(w, xs), strict=True
        ):
            assert ours.dtype == np.float32
            assert_allclose(ours, plain, 1e-4)


def test_a_solver_that_stops_on_convergence_is_native_code():
    pytest.importorskip("llvmlite")

    def solve(a):  # Newton's method, with the slope from `grad`
        def gap(x):
            return x * np.exp(x) - a

        return while_loop(lambda x: abs(gap(x)) > 1e-12, lambda x: x - gap(x) / grad(gap)(x), 1.0)

    fast = autograd.compile(solve, strict=True)
    for a in (1.0, 2.0, 30.0, 0.1):
        x = fast(Tensor(a)).item()
        assert_allclose(x * np.exp(x), a)
    assert "native loop: while_loop" in str(fast.report())
    assert "NumPy" not in str(fast.report())


def test_a_body_with_side_effects_runs_in_python_and_no_more_often():
    def step(x):
        calls, total = [], Tensor(0.0)
        x = while_loop(lambda x: x < 10, lambda x: calls.append(1) or x * 2, x)
        cond(x > 100, lambda: total.add_(1), lambda: total)
        return x + len(calls) + 1000 * total

    fast = autograd.compile(step)
    with pytest.warns(CompileWarning):
        assert [fast(Tensor(x)).item() for x in (1.0, 6.0, 200.0, 3.0)] == [20, 13, 1200, 14]


def test_a_loop_in_the_branch_that_is_not_taken_need_not_end(compiled):
    fast = compiled(lambda x: cond(x > 1, lambda x: doubled(x)[0], lambda x: x, x))
    assert [fast(Tensor(x)).item() for x in (0.5, 0.5, 20.0, 0.25)] == [0.5, 0.5, 400, 0.25]


def test_integers_beyond_float64_are_not_rounded():
    fast = autograd.compile(lambda n, top: while_loop(lambda n: n < top, lambda n: 3 * n + 1, n))
    for top in (10, 20, 30, 2**60):
        expected = next(n for k in range(1, 50) if (n := (3**k - 1) // 2) >= top)
        assert fast(Tensor(1), Tensor(top)).item() == expected


def test_fixed_point_has_derivatives_of_every_order():
    assert_allclose(newton_root(1e-20), 1e-10)
    assert_allclose(grad(newton_root)(4.0), 1 / 4)
    assert_allclose(grad(grad(newton_root))(4.0), -1 / 32)
    assert_allclose(grad(grad(grad(newton_root)))(4.0), 3 / 256)
    assert_allclose(jvp(newton_root, 4.0, 2.0), (2, 1 / 2))
    a = np.array([1.0, 4.0, 1e4])
    assert_allclose(vmap(grad(newton_root))(a), 0.5 / np.sqrt(a))
    assert_allclose(hessian(lambda a: vmap(newton_root)(a).sum())(a), np.diag(-0.25 * a**-1.5))
    assert abs(fixed_point(lambda x: x / 2, 1.0)) < 1e-20


def test_fixed_point_of_nested_values_and_of_a_closure():
    def solution(p):
        b = 2 * p  # two captured nodes, of which one depends on the other
        x = fixed_point(
            lambda x: {"u": x["v"] / 2 + p, "v": x["u"] * p[0] + b}, {"u": 0 * p, "v": 0 * p}
        )
        return x["u"]

    p = np.array([0.3, 0.7])
    assert_allclose(
        jacobian(solution)(p), jacobian(lambda p: 2 * p / (1 - p[0] / 2))(p), atol=1e-10
    )


def test_compiled_fixed_point(compiled):
    one, many = compiled(value_and_grad(newton_root)), compiled(vmap(grad(newton_root)))
    for a in (4.0, 9.0, 1e6, 0.01):
        assert_allclose([x.item() for x in one(Tensor(a))], [a**0.5, 0.5 / a**0.5])
        assert_allclose(many(np.array([a, 1.0])), [0.5 / a**0.5, 0.5])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: cond(np.ones(2) > 0, np.sin, np.cos, 1.0), TypeError, "np.where"),
        (lambda: cond(True, 1.0, 2.0), TypeError, "two functions"),
        (
            lambda: vmap(lambda x: cond(x > 0, lambda: x, lambda: x[None]))(np.ones(2)),
            ValueError,
            "shape",
        ),
        (lambda: while_loop(lambda x: None, np.sin, 1.0), TypeError, "one boolean"),
        (lambda: while_loop(lambda x: x < 2, lambda x: x[None], 1.0), ValueError, "shape"),
        (lambda: fixed_point(lambda x: -x, 1.0, max_iter=9), ValueError, "not converged in 9"),
        (lambda: fixed_point(lambda x: x * x, 2.0), ValueError, "infinity"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_view_that_is_first_read_in_a_body_follows_its_base(compiled):
    def make():
        rates = Tensor([0.5, 0.6, 0.7])
        last = rates[1:]

        def step(x):
            rates.mul_(0.9)
            return while_loop(lambda x: x.sum() > 0.1, lambda x: x * last, x) + last

        return step

    plain, fast = make(), compiled(make())
    for i in range(5):
        assert_allclose(fast(Tensor([i, 1.0])), plain(Tensor([i, 1.0])))
