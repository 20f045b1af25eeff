"""Random programs give the same values and gradients eagerly, on NumPy and as native code."""

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor

LENGTHS = [1, 2, 3, 5, 8, 17, 33, 70]


def any_axes(rng, x):
    return tuple(int(i) for i in np.flatnonzero(rng.random(x.ndim) < 0.5))


def any_slice(rng, n):
    start = int(rng.integers(n))
    kinds = slice(None), slice(start, None), slice(start, None, -1), slice(None, None, 2), start
    return kinds[rng.integers(len(kinds))]


def partner(rng, x, pool):
    """Something that broadcasts with `x`: an earlier value, a number, or a constant."""
    fitting = [y for y in pool if y.ndim <= x.ndim and y.shape == x.shape[x.ndim - y.ndim :]]
    constant = rng.normal(size=[n if rng.random() < 0.5 else 1 for n in x.shape]).astype(x.dtype)
    return [*fitting, float(rng.normal()), constant][rng.integers(len(fitting) + 2)]


def product(rng, x, pool):
    x = x.reshape(x.shape or (1,))
    n = x.shape[-1]
    others = [y.T if y.shape[0] != n else y for y in pool if y.ndim == 2 and n in y.shape]
    others.append(rng.normal(size=(n, rng.choice(LENGTHS))).astype(x.dtype))
    return x @ others[rng.integers(len(others))] / n**0.5


def one_step(rng, x, pool):
    y, axes, keep = partner(rng, x, pool), any_axes(rng, x), bool(rng.integers(2))
    key, axis = tuple(any_slice(rng, n) for n in x.shape), int(rng.integers(x.ndim or 1))
    row = x.reshape(x.shape or (1,))
    steps = [
        *[lambda: x + y, lambda: y - x, lambda: x * y, lambda: y / (1 + x * x)] * 2,
        *[lambda: product(rng, x, pool), lambda: x.transpose(rng.permutation(x.ndim).tolist())] * 2,
        lambda: ag.tanh(x),
        lambda: ag.sigmoid(x) ** 3,
        lambda: ag.softplus(x),
        lambda: ag.exp(-ag.square(x)),
        lambda: ag.log1p(abs(x)),
        lambda: ag.sqrt(1 + x * x),
        lambda: ag.sin(x),
        lambda: ag.relu(x + 0.0123),
        lambda: ag.maximum(x + 0.0123, y),
        lambda: ag.clip(x, -0.537, 0.711),
        lambda: ag.where((x > 0.123) | (x < -1.1), x, y),
        lambda: x.sum(axes, keepdims=keep) / 4,
        lambda: x.mean(axes, keepdims=keep),
        lambda: (x + rng.normal(size=x.shape).astype(x.dtype)).max(axes, keepdims=keep),
        lambda: ag.logsumexp(row, axis, keepdims=keep),
        lambda: x - x.var(axes, keepdims=True),
        lambda: ag.softmax(row, axis),
        lambda: ag.log_softmax(row, axis),
        lambda: ag.cumsum(row, axis) / 8,
        lambda: x[key],
        lambda: x.at[key].set(x[key] * 2),
        lambda: x.at[key].add(1.5),
        lambda: row[rng.integers(len(row), size=3)],
        lambda: x.reshape(x.shape[::-1]),
        lambda: x.ravel(),
        lambda: ag.broadcast_to(x, (2, *x.shape)),
        lambda: ag.concatenate([row, row * y], axis),
        lambda: ag.stack([x, -x], axis),
        lambda: ag.pad(row, 1),
    ]
    return steps[rng.integers(len(steps))]()


def program(seed, weights):
    """A step that differentiates a random function, and updates its weights in place."""

    def step(data):
        rng, pool = np.random.default_rng(seed), [*weights, Tensor(data)]
        for _ in range(14):
            new = one_step(rng, pool[-1 - int(rng.integers(min(4, len(pool))))], pool)
            pool += [new] if new.size < 30_000 and new.ndim < 6 else []
        loss = sum(ag.tanh(x).mean() for x in (*pool[-4:], *weights))
        loss.backward()
        with ag.no_grad():
            for w in weights:
                w -= 0.05 * w.grad
                w.grad = w.grad * 0.5 if seed % 2 else None
        return loss, pool[-1], pool[-2]

    return step


def run(seed, dtype, backend):
    rng = np.random.default_rng(seed)
    m, n, k = rng.choice(LENGTHS, 3)
    weights = [Tensor(rng.normal(size=s), True, dtype) for s in [(n, k), (n,), (2, m, n)]]
    step = program(seed, weights)
    step = ag.compile(step, backend, strict=True) if backend else step
    results = [step(rng.normal(size=(m, n)).astype(dtype)) for _ in range(5)]
    assert not backend or "program 1" in step.report()
    return [x.data for x in (*results[-1], *weights)]


def check(seed, dtype):
    expected = run(seed, dtype, None)
    for backend in ("numpy", "native"):
        for a, b in zip(run(seed, dtype, backend), expected, strict=True):
            tolerance = 300 * np.finfo(dtype).eps * max(1, abs(b).max())
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.sampled(3)
def test_three_paths_agree(seed):
    check(seed, np.float32 if seed % 4 < 2 else np.float64)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(16, 56))
@pytest.mark.thinned(7)
def test_three_paths_agree_on_any_host(seed, any_host):
    check(seed, np.float32 if seed % 4 < 2 else np.float64)
