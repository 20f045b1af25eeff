"""`odeint` against closed forms."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor, grad, hessian, jacobian, vmap
from autograd.scipy.integrate import odeint


def decay(k, y0=2.0, t=(0.0, 0.5, 1.5), **options):
    return odeint(lambda y, t, k: -k * t * y, y0, t, (k,), **options)[-1, 0]


def exact(k, y0=2.0, t=(0.0, 0.5, 1.5)):
    return y0 * np.exp(-k * (t[-1] ** 2 - t[0] ** 2) / 2)


@pytest.mark.parametrize(
    "t", [[0.2, 0.5, 1.5], [1.5, 1.0, 0.2], [0.3, 1.0, 1.0], [0.4, 0.4], [0.4]]
)
def test_the_gradient_reaches_the_start_the_times_and_the_arguments(t):
    point = 1.3, 2.0, np.array(t)
    assert_allclose(decay(*point), exact(*point), 1e-7)
    for ours, theirs in zip(*(grad(f, (0, 1, 2))(*point) for f in (decay, exact)), strict=True):
        assert_allclose(ours, theirs, 1e-5, 1e-6)


@pytest.mark.full
def test_second_derivatives_and_batches():
    assert_allclose(hessian(decay)(1.3), hessian(exact)(1.3), 1e-5)
    k = np.array([0.1, 3.0])
    assert_allclose(vmap(grad(decay))(k), vmap(grad(exact))(k), 1e-5)
    assert_allclose(jacobian(vmap(decay))(k), jacobian(exact)(k), 1e-5)


@pytest.mark.full
def test_the_gradient_is_right_at_rest_and_after_a_fast_decay():
    def end(y0, k, force):
        return odeint(lambda y, t: force * np.cos(3 * t) - k * y, y0, [0.0, 2.0])[1, 0]

    for y0, k in (0.0, 1.0), (0.0, 40.0), (1.0, 40.0):
        by_start, by_force = grad(end, (0, 2))(y0, k, 0.0)
        response = (k * np.cos(6) + 3 * np.sin(6) - k * np.exp(-2 * k)) / (k * k + 9)
        assert_allclose([by_start, by_force], [np.exp(-2 * k), response], 2e-3, 1e-7)


def draining(p):  # the first step that is tried overshoots into negative numbers
    return odeint(lambda y, t: -p[0] * np.sqrt(y) + p[1], 1.0, [0.0, 40.0], rtol=1e-5, atol=1e-5)[
        1, 0
    ]


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_rejected_step_leaves_no_nan():
    fast = autograd.compile(grad(draining), strict=True)
    for f in grad(draining), fast, fast, fast:
        assert_allclose(f(np.array([1.0, 0.2])), [-0.08, 0.4], 1e-4)


@pytest.mark.full
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_compiled_it_follows_its_arguments(backend):
    fast = autograd.compile(grad(decay, (0, 1, 2)), strict=True, backend=backend)
    for k in 0.5, 1.0, 4.0:
        point = np.array(k), np.array(2.0), np.array([0.1, k / 4, 1.5])
        for ours, theirs in zip(fast(*point), grad(exact, (0, 1, 2))(*point), strict=True):
            assert_allclose(ours, theirs, 1e-4, 1e-6)


def test_a_module_in_float32_gets_its_gradient():
    autograd.seed(0)
    layer, y0 = nn.Linear(2, 2, bias=False), np.array([1.0, -1.0], np.float32)
    end = odeint(lambda t, y: layer(y), y0, [0, 1], tfirst=True)[1]
    end.sum().backward()
    assert end.dtype == np.float32
    expected = grad(lambda w: (autograd.linalg.expm(w) @ y0).sum())(layer.weight.numpy())
    assert_allclose(layer.weight.grad, expected, 1e-3)


@pytest.mark.full
@pytest.mark.parametrize("wrap", [lambda f: f, autograd.compile], ids=["eager", "compiled"])
def test_the_memory_of_the_gradient_does_not_grow_with_the_steps(wrap):
    y0, peaks = np.ones(10_000), []
    for steps in 20, 160:
        f = wrap(
            grad(
                lambda k, n=steps: odeint(lambda y, t: -k * y, y0, [0, 1], hmax=1 / n, rtol=1e-3)[
                    1
                ].sum()
            )
        )
        for _ in range(2 if wrap is autograd.compile else 0):
            f(Tensor(30.0))
        tracemalloc.start()
        slope = f(Tensor(3.0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert_allclose(slope.item(), -y0.size * np.exp(-3), 1e-6)
    assert peaks[1] < 1.5 * peaks[0]


def test_a_function_that_has_changed_by_the_backward_pass_is_refused():
    k, total = Tensor(1.0, requires_grad=True), 0.0
    for rate in 1.0, 2.0:
        total = total + odeint(lambda y, t: -rate * k * y, 1.0, [0, 1]).sum()  # noqa: B023
    with pytest.raises(RuntimeError, match="through `args`"):
        total.backward()


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((lambda y, t: y, 1.0, [0, 2, 1]), {}, "order"),
        ((lambda y, t: y[:1], [1.0, 2.0], [0, 1]), {}, "shape"),
        ((lambda y, t: y * np.nan, 1.0, [0, 1]), {}, "NaN"),
        ((lambda y, t: -1e6 * y, 1.0, [0, 1]), {"mxstep": 20}, "stiff"),
    ],
)
def test_mistakes_are_named(arguments, options, words):
    with pytest.raises(ValueError, match=words):
        odeint(*arguments, **options)


@pytest.mark.full
def test_large_captured_tensors_keep_their_gradients():
    def solvers(k):
        rate = 2 * k + 1  # so large that a transform frees what no rule reads
        end = odeint(lambda y, t: 1 - (y + rate), rate, [0, 0.1], rtol=1e-3)[1]
        return (end + autograd.fixed_point(lambda x: (x + rate) / 8 - k, k)).sum()

    slopes = grad(solvers)(np.ones((400, 400)))
    assert_allclose(slopes, 4 * np.exp(-0.1) - 2 - 6 / 7, 1e-6)


def test_the_control_of_the_steps_is_no_anomaly():
    k = Tensor(1.3, requires_grad=True)
    with autograd.detect_anomaly():
        decay(k, t=[0.0, 0.0, 0.5], rtol=1e-5).backward()
    assert_allclose(k.grad, grad(exact)(1.3, t=[0.0, 0.5]), 1e-4)
