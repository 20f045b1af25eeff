"""What `vmap` means, beyond the single ops that `test_ops_mapped.py` holds to a loop."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Op, Tensor, grad, hessian, jacobian, vmap
from autograd.modes import Observer, observing

X = np.random.default_rng(0).normal(size=(4, 3))
PLACES, GRID = np.array([2, 0, 1, 1]), np.linspace(-2, 2, 5)


def test_axes_may_be_nested_negative_or_absent():
    def f(p, scale, *, shift):
        return {"y": p["w"] @ p["x"] * scale + shift, "scale": scale}

    g = vmap(f, ({"w": None, "x": -1}, None), {"y": 1, "scale": None})
    out = g({"w": X, "x": X.T}, 2.0, shift=np.arange(4.0))
    assert_allclose(out["y"], 2 * X @ X.T + np.arange(4))
    assert out["scale"] == 2
    assert_array_equal(vmap(lambda x: 7.0)(X), np.full(4, 7.0), strict=True)


def test_the_number_of_ops_does_not_grow_with_the_batch():
    class Counter(Observer):
        count = 0

        def forward(self, *what):
            self.count += 1

    def count(n):
        with observing(counter := Counter()):
            vmap(grad(lambda x: np.sort(np.tanh(X @ x))[1:].sum()))(np.ones((n, 3)))
        return counter.count

    assert 0 < count(2) == count(200)


def filled(x, i):
    y = ag.zeros(3)
    y[i] = x[0]
    y[1] += x[1]
    y += x
    y[y < 0] = x[2]
    return y


@pytest.mark.parametrize(
    "f",
    [
        filled,
        lambda x, i: np.outer(x, x).at[x > 0].set(2),
        lambda x, i: x[i] * Tensor(X)[i, ::-1] + Tensor(X)[:3, i],
        lambda x, i: x.at[np.stack([i, i])].add(x[:2]),
        lambda x, i: np.outer(x, GRID)[None, i, np.array([0, 4])],
        lambda x, i: np.searchsorted(GRID, x) * x + np.searchsorted(np.sort(x), x[0], "right"),
        lambda x, i: x * np.digitize(x, GRID) + np.digitize(i - 1, GRID[::-1], right=True),
        lambda x, i: x * np.isclose(x, i, atol=0.5) + np.allclose(x, 0, atol=1),
        lambda x, i: x * np.count_nonzero(x > 0) + np.signbit(x) + np.isposinf(x / i),
    ],
)
def test_indices_writes_and_questions_equal_a_loop(f):
    loop = [(x, Tensor(i)) for x, i in zip(X, PLACES, strict=True)]
    assert_allclose(vmap(f)(X, PLACES), [f(Tensor(x), i).numpy() for x, i in loop])
    slope = grad(lambda x, i: (f(x, i) ** 2).sum())
    assert_allclose(vmap(slope)(X, PLACES), [slope(*one).numpy() for one in loop])


def test_the_callers_data_is_left_alone():
    def f(x):
        x *= 2
        x[0] = 0
        return x

    data = Tensor(X)
    assert_allclose(vmap(f)(data).numpy(), X * [0, 2, 2])
    assert_array_equal(data.numpy(), X)


def test_an_op_without_a_batching_rule_is_looped():
    # Neither function works on a batch, nor on a node.
    norm = Op(
        "norm",
        lambda x, p: math.fsum(np.abs(x) ** p),
        lambda g, out, x, p: np.array(
            [float(g) * p * math.copysign(abs(v) ** (p - 1), v) for v in x]
        ),
    )
    values, slopes = (np.abs(X) ** 3).sum(1), 3 * X * np.abs(X)

    def f(x):
        return norm(x, p=3)

    assert_allclose(vmap(f)(X), values)
    assert_allclose(vmap(vmap(grad(f)))(X.reshape(2, 2, 3)).reshape(4, 3), slopes)
    assert_allclose(grad(lambda x: vmap(f)(x).sum())(X), slopes)
    assert_allclose(jacobian(lambda x: f(x) * np.arange(20))(X[0]), np.outer(range(20), slopes[0]))
    assert vmap(grad(f))(X[:0]).shape == (0, 3)


def test_an_op_with_a_batching_rule_runs_once():
    calls = []
    cube = Op(
        "cube",
        lambda x: calls.append(x.shape) or x**3,
        lambda g, out, x: g * 3 * x**2,
        batch=lambda op, inputs, mapped, size: op(*inputs),
    )
    assert_allclose(vmap(hessian(lambda x: cube(x).sum()))(X), 6 * X[:, :, None] * np.eye(3))
    assert calls == [(4, 3)]


def test_a_gradient_sees_the_draws_of_its_example():
    noisy, slope = vmap(ag.value_and_grad(lambda x: x * ag.randn()))(np.ones(2000))
    assert_array_equal(noisy, slope)
    assert abs(noisy.std() - 1) < 0.05


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_it_composes_with_compile_in_any_order(backend):
    def f(x):
        return np.sin(x).prod()

    def fast(g):
        return ag.compile(g, backend=backend, strict=True)

    for g in (fast(vmap(grad(f))), vmap(fast(grad(f))), vmap(grad(fast(f)))):
        for x in (X + step for step in range(4)):
            assert_allclose(g(Tensor(x)).numpy(), np.sin(x).prod(1, keepdims=True) / np.tan(x))


def test_a_tracked_tensor_from_outside_gets_its_gradient():
    w = Tensor([1.0, 2.0, 3.0], requires_grad=True)
    vmap(lambda x: x @ w)(X).sum().backward()
    assert_allclose(w.grad.numpy(), X.sum(0))


def escaped():
    kept = []
    vmap(lambda x: kept.append(x) or x)(X)
    return kept[0] * 2


def accumulated():
    total = ag.zeros(3)
    vmap(lambda x: total.__iadd__(x))(X)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: vmap(np.add)(X, X[:2]), r"\[2, 4\]"),
        (lambda: vmap(np.exp, None)(X), "names no axis"),
        (lambda: vmap(np.exp, 2)(X), "axis 2"),
        (lambda: vmap(np.add)(X, 2.0), "None in in_axes"),
        (lambda: vmap(np.add, (0,))(X, X), "length 2"),
        (lambda: vmap(np.exp, out_axes=None)(X), "out_axes"),
        (lambda: vmap(lambda x: x if x[0] > 0 else -x)(X), "np.where"),
        (lambda: vmap(lambda x: x[x > 0])(X), "mask"),
        (lambda: vmap(lambda i: GRID[i])(PLACES), r"Tensor\(a\)\[i\]"),
        (lambda: vmap(lambda x: x @ X)(X), r"\(3,\) @ \(4, 3\)"),
        (escaped, "outside that vmap"),
        (accumulated, "from outside"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=cause):
        call()
