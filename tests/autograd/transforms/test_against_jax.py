"""Random programs in which transforms nest, and close over each other's variables, equal JAX.

`TRANSFORM_PROGRAMS=500` runs that many.
"""

import os
from types import SimpleNamespace

import numpy as np
import pytest

import autograd
from autograd import Tensor

pytestmark = pytest.mark.full
PROGRAMS = int(os.environ.get("TRANSFORM_PROGRAMS", 40))
TRANSFORMED = ("grad", "value_and_grad", "jvp", "vjp", "jacobian", "hessian", "vmap", "scan")
MATRIX = np.array([[2.0, 0.3, -0.4], [0.1, 1.5, 0.2], [-0.5, 0.6, 1.8]])

# Each takes the library and two vectors of three entries, and gives a third.
OPS = [
    lambda m, a, b: a * m.np.sin(b),
    lambda m, a, b: m.np.tanh(a - b),
    lambda m, a, b: a / (1 + b * b),
    lambda m, a, b: m.np.logaddexp(a, b[::-1]),
    lambda m, a, b: m.np.where(a > 0.123, m.np.cos(b), a * b),
    lambda m, a, b: a * m.np.tanh(b.sum()),
    lambda m, a, b: m.np.sin(m.np.outer(a, b)) @ MATRIX[0],
    lambda m, a, b: m.np.einsum("i,ij,j->j", a, MATRIX, m.np.cos(b)),
    lambda m, a, b: m.np.cumsum(a) * m.np.cos(b[np.array([2, 0, 2])]),
    lambda m, a, b: m.np.concatenate([a[1:], b[:1] * a[:1]]),
    lambda m, a, b: m.np.linalg.solve(MATRIX + m.np.diag(a * a), b),
    lambda m, a, b: m.array(a).at[m.np.argmax(b + MATRIX[1])].set(m.np.sin(b).prod()),
    lambda m, a, b: m.array(a)[m.np.argsort(b + MATRIX[2])] * m.np.cos(b),
    lambda m, a, b: m.gammaln(1 + a * a) - m.np.std(b + MATRIX[0]),
]


def _value_and_grad(m, f, a, b):
    def both(p):
        out = f(p["a"], p["b"])
        return m.np.sin(out).sum(), out

    (value, out), slopes = m.value_and_grad(both, has_aux=True)({"a": a, "b": b})
    return value * slopes["a"] + out * slopes["b"]


def _vjp(m, f, a, b):
    out, pullback = m.vjp(f, a, b)
    first, second = pullback(m.np.cos(b))
    return out + first - second


def _tall(m, f, a, b):
    return m.jacobian(lambda s: m.np.outer(f(a * s[0], b + s[1]), b))(a[:2]).sum((0, 2))


def _scan(m, f, a, b, reverse):
    def step(carry, x):
        return m.np.tanh(f(carry, x)), {"y": carry * x}

    last, ys = m.scan(step, a, m.np.stack([b, a * b]), reverse=reverse)
    return last + ys["y"][0] - 2 * ys["y"][1]


def _two_vmaps(m, f, a, b):
    rows = m.np.stack([a, b])
    return m.vmap(m.vmap(f, (None, 0)), (0, None), 1)(rows, rows * rows)[0].sum(0)


# These take a function of two such vectors as well.
TRANSFORMS = [
    lambda m, f, a, b: m.grad(lambda x: m.np.sin(f(x, b)).sum())(a),
    lambda m, f, a, b: a * m.grad(lambda s: f(a * s, b)[1])(m.number(0.7)),
    lambda m, f, a, b: m.jvp(f, (a, b), (b, a * a))[1],
    lambda m, f, a, b: m.jacobian(f, 1)(a, b) @ a,
    lambda m, f, a, b: m.hessian(lambda x: (f(x, b) ** 2).sum())(a)[1],
    lambda m, f, a, b: m.vmap(f)(m.np.stack([a, b]), m.np.stack([b * a, a])).T @ MATRIX[0, :2],
    lambda m, f, a, b: m.vmap(f, (1, None), -1)(m.np.outer(a, MATRIX[0]), b) @ MATRIX[1],
    lambda m, f, a, b: m.vmap(lambda s: f(a + s, b * s)[2])(b),
    lambda m, f, a, b: _scan(m, f, a, b, False),
    lambda m, f, a, b: _scan(m, f, a, b, True),
    _value_and_grad,
    _vjp,
    _tall,
    _two_vmaps,
]


def expression(rng, count, depth):
    """A function of the library and of `count` vectors, with transforms `depth` deep."""
    (i, j), op = rng.integers(count, size=2), rng.choice(OPS)
    if not depth:  # the newest vectors, and any from an enclosing function
        return lambda m, *xs: op(m, xs[-2] * xs[i], xs[-1])
    transform, body = rng.choice(TRANSFORMS), expression(rng, count + 2, depth - 1)

    def program(m, *xs):
        inner = transform(m, lambda a, b: body(m, *xs, a, b), xs[-2] * xs[i], xs[-1])
        return op(m, inner, xs[j]) if count > 2 else inner

    return program


@pytest.fixture(scope="module")
def jax():
    import jax

    with jax.enable_x64():
        yield jax


@pytest.mark.parametrize("seed", range(PROGRAMS))
@pytest.mark.thinned(2)
def test_a_random_program_equals_jax(seed, jax):
    compiled, plain = seed % 5 == 0, seed % 5 == 1
    ours = SimpleNamespace(
        np=np,
        number=Tensor if compiled else float,
        array=autograd.extend.as_tensor,
        gammaln=autograd.special.gammaln,
        **{name: getattr(autograd, name) for name in TRANSFORMED},
    )
    theirs = SimpleNamespace(
        np=jax.numpy,
        number=float,
        array=jax.numpy.asarray,
        gammaln=jax.scipy.special.gammaln,
        **{name: getattr(jax.lax if name == "scan" else jax, name) for name in TRANSFORMED},
    )
    rng = np.random.default_rng(seed)
    program, points = expression(rng, 2, 3 if seed % 13 == 3 else 2), rng.uniform(-1, 1, (3, 2, 3))

    def eager(*xs):
        return program(ours, *xs)

    f = autograd.compile(eager, backend="numpy", strict=True) if compiled else eager
    for point in points if compiled else points[:1]:  # the third call is a replay
        result = f(*(point if plain else map(Tensor, point)))
    result = result.numpy() if isinstance(result, Tensor) else result
    quickly = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
    expected = jax.jit(lambda *xs: program(theirs, *xs), compiler_options=quickly)(*point)
    np.testing.assert_allclose(result, expected, 1e-8, 1e-8, equal_nan=False)
