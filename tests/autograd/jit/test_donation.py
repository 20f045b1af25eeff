"""Assignments in place: the eager results, in memory that is linear in their number."""

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor
from autograd.jit import native
from autograd.jit.native import donation, epilogues, memory_plan, rematerialize
from autograd.jit.native.ir import BufferView


def trajectory(rows, key):
    def f(x):
        path = ag.zeros((rows, 50)) + x
        for i in range(1, rows):
            path[key(i)] = ag.tanh(path[key(i - 1)]) * path[key(i - 1)] + x
        return path.sum()

    return f


@pytest.mark.parametrize("key", [int, lambda i: (np.full(50, i), np.arange(50))])
def test_rows_are_assigned_without_copies_of_the_array(key, monkeypatch):
    built, build = [], native.build_program
    monkeypatch.setattr(native, "build_program", lambda *x: built.append(build(*x)) or built[-1])
    f, x = trajectory(40, key), Tensor(np.linspace(0, 0.1, 50))
    for function in (f, ag.grad(f)):
        compiled = ag.compile(function, "native", strict=True)
        actual = [compiled(x) for _ in range(3)][-1]
        np.testing.assert_allclose(actual.data, function(x).data, 1e-12)
        assert len(built[-1].workspace) < 8 * 40 * 50 * 8  # and not a version for each row
    (copies,) = [line for line in built[0].description if line.startswith("loop over 40x50: copy")]
    assert "times" not in copies


def random_assignments(seed):
    """Old versions and their slices are used after later assignments, at random."""

    def f(x, w):
        rng, versions, rows = np.random.default_rng(seed), [x * 2], [x[0]]

        def recent(items):
            return items[-1 if rng.random() < 0.8 else rng.integers(len(items))]

        for _ in range(12):
            i, j = rng.integers(len(x), size=2).tolist()
            old, row = recent(versions), recent(rows)
            rows.append([old[j], old.T[j], ag.tanh(old[j]), old.mean(0), row @ w][rng.integers(5)])
            choices = [(i, row), (i, rows[-1]), ((..., i), rows[-1] * 0.5), ([i, j - 6], row)]
            choices += [(slice(1, None), old[:-1]), (slice(2), old[-2:] @ w), ((i, j), 0.5)]
            key, values = choices[rng.integers(len(choices))]
            versions.append(old.at[key].set(values))
        return ag.sin(versions[-1]).sum() + sum(ag.sin(row).sum() for row in rows[::3])

    return ag.value_and_grad(f, (0, 1))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled(6)
def test_random_assignments(seed, monkeypatch):
    monkeypatch.setattr(donation, "_MIN_ENTRIES", 1)
    monkeypatch.setattr(epilogues, "_MIN_ENTRIES", 1)
    monkeypatch.setattr(rematerialize, "_BEYOND_CACHE", 16)
    f, rng = random_assignments(seed), np.random.default_rng(seed)
    compiled = ag.compile(f, "native", strict=True)
    for _ in range(4):
        x, w = map(Tensor, rng.normal(size=(2, 32, 32)) / 6)
        value, gradients = compiled(x, w)
    expected, slopes = f(x, w)
    for a, b in zip((value, *gradients), (expected, *slopes), strict=True):
        np.testing.assert_allclose(a.data, b.data, 1e-10, 1e-12)


def test_buffers_that_are_alive_together_never_overlap():
    rng = np.random.default_rng(0)
    views = [BufferView.new((int(n),), np.dtype("u1")) for n in rng.integers(0, 500, 300)]
    calls = [
        [x, *(views[j] for j in rng.integers(max(0, i - 9), i + 1, 2))] for i, x in enumerate(views)
    ]
    size = memory_plan.place(calls)
    last = {x: i for i, call in enumerate(calls) for x in call}
    for i in range(len(calls)):
        used = np.zeros(size, int)
        for x in (x for x in views[: i + 1] if last[x] >= i):
            used[np.arange(x.buffer.start, x.buffer.start + x.size)] += 1
        assert used.max() <= 1
    assert size < 20 * 512
