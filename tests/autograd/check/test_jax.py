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
