"""JAX's functions, checked through JAX's own autodiff."""

import numpy as np
import pytest

from autograd import gradcheck

pytestmark = pytest.mark.full


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture
def x(jax):
    return jax.numpy.array([0.3, -1.2])


def fault_of(*arguments, **options):
    (fault,) = gradcheck(*arguments, raise_on_failure=False, **options).faults
    return fault


def square_with(jax, rule):
    @jax.custom_vjp
    def square(x):
        return x * x

    def backward(x, g):
        return (rule(g, x),)

    square.defvjp(lambda x: (x * x, x), backward)
    return square


@pytest.mark.parametrize("inside", ["jit", "vmap", "scan"])
def test_a_custom_vjp_is_named_inside_a_transform(jax, x, inside):
    square = square_with(jax, lambda g, x: g * 2.002 * x)

    def layer(y):
        return square(y) + 1

    run = {
        "jit": jax.jit(layer),
        "vmap": jax.vmap(layer),
        "scan": lambda y: jax.lax.map(layer, y),
    }[inside]
    fault = fault_of(lambda params: run(params["w"]) + params["b"], {"w": x, "b": x})
    assert (fault.op, fault.affected) == ("square", ["params['w']"])
    assert "def backward(x, g)" in fault.defined and "square(y) + 1" in fault.called
    assert "1.001 times" in fault.pattern
    assert not jax.config.jax_enable_x64 and not jax.config.jax_disable_jit


def test_a_custom_jvp_and_numpys_arrays_as_inputs(jax):
    @jax.custom_jvp
    def square(x):
        return x * x

    square.defjvp(lambda xs, ts: (square(*xs), -2 * xs[0] * ts[0]))
    fault = fault_of(lambda x: square(jax.numpy.sin(x)), np.array([0.3, -1.2]))
    assert (fault.op, fault.pattern) == ("square", "the sign is flipped")


def test_the_true_cause_is_given(jax, x):
    once = square_with(jax, lambda g, x: g * 2 * jax.lax.stop_gradient(x))
    assert gradcheck(once, x)
    assert fault_of(once, x, order=2).title.endswith("is right, but cannot be differentiated")
    assert "stop_gradient at" in fault_of(lambda x: x * jax.lax.stop_gradient(x), x).cause
    fault = fault_of(square_with(jax, lambda g, x: g.sum()), x)
    assert fault.cause.startswith("it raised") and fault.affected == ["x"]


def test_a_function_that_cannot_be_compiled(jax, x):
    assert gradcheck(lambda x: x * x if x[0] > 0 else x, x)
    draws = np.random.default_rng(0)
    with pytest.warns(RuntimeWarning, match="different results"):
        gradcheck(lambda x: x * draws.normal(), x)


def test_a_jax_that_is_too_old_is_named(jax, x, monkeypatch):
    monkeypatch.setattr(jax, "__version__", "0.4.38")
    with pytest.raises(RuntimeError, match=r"JAX 0\.7\.2 or later, but this is JAX 0\.4\.38"):
        gradcheck(jax.numpy.sin, x)


def test_a_small_function_is_compiled_twice_and_not_op_by_op(jax, x):
    compilations, w = [], np.ones((2, 7), np.float32).cumsum(1)

    def listener(event, duration, **_):
        compilations.append(event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listener)
    assert gradcheck(lambda x, w: jax.nn.log_softmax(jax.nn.gelu(x @ w)), x, w)
    assert sum(compilations) == 2


def test_a_while_loop_is_checked_in_forward_mode(jax, x):
    def halved(x):
        return jax.lax.while_loop(lambda y: abs(y).max() > 0.1, lambda y: jax.numpy.sin(y) / 2, x)

    assert "forward mode" in gradcheck(halved, x).notes[0]


def test_a_jvp_rule_that_is_wrong_in_forward_mode_alone(jax, x):
    double = jax.custom_jvp(lambda x: 2 * x)
    double.defjvp(lambda xs, ts: (2 * xs[0], 2 * ts[0] + 1))
    assert "custom_jvp" in fault_of(double, x).title


def test_a_rule_that_closes_over_a_computed_array(jax, x):
    def f(x):
        two = 2 * jax.numpy.ones(2)
        return square_with(jax, lambda g, x: g * two * two * x)(x)

    assert "2 times" in fault_of(f, x).pattern


def test_a_surrogate_under_jit_and_vmap_does_not_outlive_the_check(jax, x):
    rounded = jax.custom_jvp(lambda x: x.round())
    rounded.defjvp(lambda xs, ts: (rounded(*xs), ts[0]))
    f = jax.jit(jax.vmap(lambda x: rounded(3 * x) * x))
    assert gradcheck(f, x, inexact=["<lambda>"])
    with enable_x64(jax):
        assert f(np.array([0.3, -1.2])).tolist() == [0.3, 4.8]


def enable_x64(jax):
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)
