"""Cost grows no faster than the job. Calls and bytes are counted, since time is noisy."""

import copy
import gc
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor, Value
from autograd.memory import versions


def cost(job, size):
    """The calls that `job(size)` makes, its peak memory, and the bytes that it touches anew."""
    calls = fresh = last = 0

    def count(frame, event, argument):
        nonlocal calls, fresh, last
        now, peak = tracemalloc.get_traced_memory()
        calls, fresh, last = calls + 1, fresh + max(peak - last, 0), now
        peaks[0] = max(peaks[0], peak)
        tracemalloc.reset_peak()

    peaks = [0]
    job(size)  # whatever is made once is not the job's
    tracemalloc.start()
    sys.setprofile(count)
    try:
        job(size)
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return np.array([calls, peaks[0], fresh])


def chain(length, start=None):
    y = x = Value(1.0) if start is None else start
    for _ in range(length):
        y = y + x
    y.backward()
    assert float(x.grad) == length + 1
    return y


def rows(count, create_graph=False):
    x = Tensor(np.ones((count, 200)), requires_grad=True)
    sum(row.sum() for row in x).backward(create_graph=create_graph)
    assert (x.grad == 1).all()


def filling(count):
    x = ag.ones(count, 200)
    for i in range(1, count):
        x[i] = x[i - 1] + 1
    assert x[-1, 0] == count


def tracked_filling(count, create_graph=False):
    x = Tensor(np.ones(200), requires_grad=True)
    out = ag.zeros(count, 200)
    for i in range(1, count):
        out[i] = out[i - 1] + x
        out[i, :5] *= 1.0
    out[-1].sum().backward(create_graph=create_graph)
    assert (x.grad == count - 1).all()


def filling_copies(count, how="set"):
    v = Tensor(np.ones((count, 200)), requires_grad=True)
    out = ag.zeros(count, 200)
    for i in range(count):
        out = getattr(out.at[i], how)(v[i])
    (out * out).sum().backward()
    assert (v.grad == 2).all()


def writing_to_rows(count):
    rows = list(ag.ones(count, 200))
    for row in rows:
        row *= 2
    assert sum(rows)[0] == 2 * count


def filling_through(view, tracked):
    def job(count):
        x = Tensor(np.ones(200), requires_grad=tracked)
        out = ag.zeros(count, 200)
        rows = view(out)
        for i in range(1, count):
            previous = rows[i - 1]
            rows[i] = previous + x
            rows[i][0] += 0.0
        assert out[-1, 0] == count - 1
        if tracked:
            out[-1].sum().backward()
            assert (x.grad == count - 1).all()

    return job


def filling_through_new_views(count):
    x, out = Tensor(np.ones(200), requires_grad=True), ag.zeros(2, count, 200)
    for i in range(1, count):
        out[0][i] = out[0][i - 1] + x
        out.T[:, i, 1] = out.reshape(-1, 200)[count + i - 1] + x
    out[:, -1].sum().backward()
    assert (x.grad == 2 * (count - 1)).all()


def reading_rows_of_a_held_array(count):
    array = np.ones((count, 200))
    rows = ag.extend.from_array(array, Tensor).reshape(count, 10, 20)
    assert sum(rows[[i]].sum() + rows[i].sum() for i in range(count)) == 400 * count


def detached_steps(count):
    x = ag.ones(3)
    for _ in range(count):
        x = x.detach().requires_grad_()
        (x * x).sum().backward()
        with ag.no_grad():
            x -= 0.1 * x.grad


def accumulators(count):
    h, totals = Tensor([1.0], requires_grad=True), [ag.zeros(1) for _ in range(count)]
    for total in totals:
        total += (h := h * 1)


def nested_gradients(steps):
    x = Value(1.0)
    for _ in range(steps):
        x = x - 0.1 * ag.grad(lambda y: y * y)(x)
    x.backward()


@pytest.mark.parametrize(
    "job",
    [
        lambda n: chain(10 * n),
        lambda n: chain(n, Tensor(1.0, requires_grad=True)),
        rows,
        lambda n: rows(n, create_graph=True),
        filling,
        tracked_filling,
        lambda n: tracked_filling(n, create_graph=True),
        filling_copies,
        lambda n: filling_copies(n, "add"),
        writing_to_rows,
        filling_through(lambda t: t, tracked=False),
        filling_through(lambda t: t.T.T, tracked=False),
        filling_through(lambda t: t.reshape(-1).reshape(t.shape), tracked=True),
        filling_through_new_views,
        reading_rows_of_a_held_array,
        detached_steps,
        accumulators,
        nested_gradients,
    ],
)
@pytest.mark.sampled(5)
def test_cost_is_linear(job, monkeypatch):
    monkeypatch.setattr(versions, "_LONGEST_WALK", 10)  # so that 40 steps are past it
    assert (cost(job, 160) < 6 * cost(job, 40)).all()


@pytest.mark.parametrize("rounds", [2000, pytest.param(100_000, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "view", [lambda x: x[::-1], lambda x: x.T.reshape(2, 1, 3)[:, 0].T, ag.extend.alias]
)
def test_views_of_views_take_constant_memory(view, rounds):
    x = base = ag.zeros(3, 2)
    tracemalloc.start()
    for _ in range(rounds):
        x = view(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    x[0, 1] = 1
    assert peak < 100_000
    assert base.tolist() == [[0, 1], [0, 0], [0, 0]]


def test_an_array_that_is_used_many_times_is_kept_once():
    A, v = np.eye(300), Tensor(np.ones(300), requires_grad=True)

    def job(count):
        y = v
        for _ in range(count):
            y = A.T @ y + np.broadcast_to(A[0], (300, 300)) @ y * 0
        return y

    assert cost(job, 50)[1] < 3 * A.nbytes


@pytest.mark.parametrize("length", [20_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_nothing_recurses_on_a_long_chain(length):
    y = chain(length)
    assert repr(y) == f"Value(data={length + 1.0}, grad=1.0)"
    assert len(ag.topological_order(y)) == length + 1
    for clone in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="Only leaves"):
            clone(y)


def test_a_filled_tensor_goes_without_the_garbage_collector():
    gc.disable()
    try:
        out = Tensor([1.0, 2.0, 3.0], requires_grad=True) * 1
        out[1] = out[0] * 2
        out[2] += out[1]
        head = out[:2]
        head *= out[1:]
        out += np.sin(out)
        del head
        alive = weakref.ref(out)
        del out
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("retain_graph", [True, False])
def test_a_graph_goes_without_the_garbage_collector(retain_graph):
    gc.disable()
    try:
        inner = Tensor([1.0], requires_grad=True).exp()
        loss, alive = (inner * inner).sum(), weakref.ref(inner)
        del inner
        loss.backward(retain_graph=retain_graph)
        assert (alive() is not None) == retain_graph
        del loss
        assert alive() is None
    finally:
        gc.enable()


def writes_after_a_snapshot(count):
    ring = ag.zeros(4, 50).at[0].set(1)
    snapshot = ring.detach()
    for i in range(count):
        ring[i % 4] = i
    assert snapshot.sum() == 50 and ring[3, 0] == count - 1


def steps_on_a_kept_view(count):
    w = ag.ones(2, requires_grad=True)
    first = w[:1]
    for _ in range(count):
        first.sum().backward(retain_graph=False)
        with ag.no_grad():
            w -= 1


@pytest.mark.parametrize("job", [writes_after_a_snapshot, steps_on_a_kept_view])
def test_a_kept_tensor_does_not_keep_every_later_version(job):
    assert cost(job, 400)[1] < 2 * cost(job, 100)[1]
