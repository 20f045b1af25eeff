"""Native indexing with arrays, against the eager ops."""

import numpy as np
import pytest

import autograd
from autograd import Tensor

KEYS = {
    "rows": lambda i, j: i,
    "columns": lambda i, j: (..., j),
    "pairs": lambda i, j: (i, j),
    "apart": lambda i, j: (i, slice(1, None), j),
    "after a slice": lambda i, j: (slice(None, None, -1), i, j),
    "apart from a number": lambda i, j: (2, None, slice(None), j),
    "beside a number": lambda i, j: (slice(None), -1, i),
    "around an empty ellipsis": lambda i, j: (slice(None), i, ..., j),
    "constant": lambda i, j: ([3, 3, 0], None),
    "one": lambda i, j: (slice(None), j[0]),
}


@pytest.mark.parametrize("name", KEYS)
def test_reading_adding_and_setting(name):
    def step(x, i, j):
        key = KEYS[name](i, j)
        gradient = autograd.grad(lambda x: (x[key] ** 2).sum() + x[1].sum())(x)
        counts = np.arange(x[key].size).reshape(x[key].shape)
        return x[key], gradient, x.at[key].add(counts), x.at[key].set(counts), x.at[key].set(2.5)

    rng, compiled = np.random.default_rng(0), autograd.compile(step, "native", strict=True)
    for _ in range(4):
        x = rng.normal(size=(4, 5, 19))
        arguments = x, rng.integers(-4, 4, (3, 1)), rng.integers(0, 5, 6).astype(np.uint8)
        actual = compiled(*arguments)
    assert "NumPy" not in compiled.report() and "gather" in compiled.report()
    for a, b in zip(actual, step(*map(Tensor, arguments)), strict=True):
        np.testing.assert_allclose(a.data, b.data, rtol=1e-13)


@pytest.mark.parametrize("bad", [3, -4, 1 << 62])
def test_an_index_out_of_range_raises_and_changes_nothing(bad):
    w = Tensor(np.arange(6.0).reshape(3, 2), requires_grad=True)

    @autograd.compile(backend="native", strict=True)
    def step(i):
        w.grad = None
        w[i].sum().backward()
        with autograd.no_grad():
            w[...] = w - w.grad

    for _ in range(4):
        step(np.array([0, -1]))
    before = w.tolist()
    with pytest.raises(IndexError):
        step(np.array([1, bad]))
    assert w.tolist() == before
