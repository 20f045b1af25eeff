"""Writes give NumPy's result or a word, and never falsify a gradient."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import GraphWarning, Op, Tensor, Value, grad, no_grad
from autograd.ops import drafts


def tracked(*entries):
    return Tensor(entries, requires_grad=True)


@pytest.fixture(params=[0, 1 << 30], ids=["drafts", "copies"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(drafts, "LEAST_BYTES", request.param)


def test_a_helper_that_updates_its_argument_is_reported_with_both_lines():
    def centre(v):
        v -= v.mean()

    y = 2 * tracked(1.0, 3.0)
    centre(y)
    with pytest.warns(GraphWarning) as caught:
        loss = (y**2).sum()
    (warning,) = caught
    assert warning.filename == __file__
    for text in ("v -= v.mean()", "loss = (y**2).sum()", "t[...] += u"):
        assert text in str(warning.message)
    assert (loss.item(), y.sum().item()) == (40, 8)  # as released, and said only once


def test_the_cure_for_such_a_helper_works():
    def centre(v):
        v[...] -= v.mean()

    x = tracked(1.0, 3.0)
    centre(y := 2 * x)
    (loss := (y**2).sum()).backward()
    assert (loss.item(), x.grad.tolist()) == (8, [-8, 8])


def each_row(t):
    for row in t:
        row *= 2


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        each_row,
        lambda t: t[:1].zero_(),
        lambda t: t.detach().zero_(),
        lambda t: operator.setitem(t[0], 1, 5),
        lambda t: operator.iadd(t.T, 1),
        lambda t: operator.imatmul(t, np.ones((2, 2))),
        lambda t: np.nan_to_num(t.reshape(-1), copy=False),
        lambda t: t.sort(),
        lambda t: operator.iadd(t[t[:, 0].argmax()], 1),
        lambda t: operator.iadd(t[..., t[0].argmin() + 1], 1),
        lambda t: operator.iadd(np.einsum("ij->ji", t), 1),
        lambda t: operator.iadd(np.einsum("ij", t), 1),
        lambda t: t[0].data.fill(5),
        lambda t: t.T[1:].detach().data.fill(5),
        lambda t: np.asarray(t.detach()).fill(5),
    ],
)
@pytest.mark.parametrize("use", [np.sum, repr, Tensor.numpy, lambda t: t[0, 1], lambda t: t.T + 1])
def test_a_lost_write_is_reported_at_the_next_use(write, use, is_tracked):
    t = Tensor(np.ones((2, 2)), is_tracked) * 1
    write(t)
    assert t.shape == (2, 2)
    with pytest.warns(GraphWarning, match="lacks a write"):
        use(t)


@pytest.mark.parametrize("part", [lambda grad: grad[:1], Tensor.detach])
def test_a_lost_write_to_a_gradient_is_reported(part):
    w = tracked(1.0, 2.0)
    (w * w).sum().backward()
    part(w.grad).zero_()
    with pytest.warns(GraphWarning, match=r"part\(w.grad\).zero_"), no_grad():
        w -= w.grad


def test_a_lost_write_to_a_diagonal_is_reported():
    t = ag.ones(2, 2)
    np.einsum("ii->i", t)[:] += 1
    assert t[0, 1] == 1
    with pytest.warns(GraphWarning, match="einsum"):
        t.sum()


def test_a_write_to_the_array_of_a_tensor_is_reported_for_the_entries_that_changed():
    t = Tensor([1.0, np.nan, 3.0])
    np.asarray(t)[0] = 5
    assert_array_equal(t[1:].numpy(), [np.nan, 3])
    with pytest.warns(GraphWarning, match=r"(?s)np.asarray\(t\)\[0\] = 5.*np.array\(t\)"):
        t.sum()


def test_arrays_and_picks_that_lose_nothing_are_silent():
    t = ag.ones(2, 2)
    np.array(t)[0] = np.asarray(t, np.float32)[0] = t.numpy()[0] = 5
    assert np.asarray(t).sum() == t.sum() == 4
    t.data[0, 0] = 2
    row = t[1]
    row.data[:] = 3
    assert row.tolist() == [3, 3]
    t[1] = row
    t[0].data[1] = 9
    t[0, 1] = 4  # which covers the lost write
    t[t[:, 0].argmax()] *= 2
    t[Tensor([0])][0] = 7  # a copy in NumPy too
    assert t.tolist() == [[2, 4], [6, 6]]


def test_a_package_may_write_to_the_copy_that_it_takes():
    t = Tensor([3.0, 1.0, 2.0])
    assert np.random.default_rng(0).permuted(t).sum() == 6
    exec("np.asarray(t).sort()", {"__name__": "_pytest", "np": np, "t": t})
    assert t.tolist() == [3, 1, 2]


def test_a_mask_under_two_names_is_reported():
    mask = same = Tensor([True, True])
    mask &= np.array([True, False])
    assert mask.tolist() == [True, False]
    with pytest.warns(GraphWarning):
        same.any()


def test_writes_that_lose_nothing_are_silent():
    t = ag.ones(3, 2)
    t[0] += 1
    t[1, :1] *= 3
    first, second, third = t
    first += 1
    second -= 1
    assert third.tolist() == t[2].tolist() == [1, 1]  # no write has come there
    t[0], t[1] = first, second
    copy, entry = t[0].copy(), t[0, 0]
    copy += 1
    entry += 1
    assert t.tolist() == [[3, 3], [2, 0], [1, 1]]
    total = same = tracked(1.0).sum()
    total += 1
    assert (same.item(), total.item()) == (1, 2)


def test_a_slice_from_before_an_update_is_a_snapshot_except_in_a_transform():
    w, history = tracked(1.0, 2.0), []
    for _ in range(3):
        history += [w.detach(), w[:1]]
        with no_grad():
            w -= 1
    assert [x[0].item() for x in history] == [1, 1, 0, 0, -1, -1]

    def f(x):
        head = x[:1]
        x[0] = 5
        return head.sum()

    with pytest.warns(GraphWarning, match=r"x\[0\] = 5"):
        grad(f)(np.ones(2))


def test_a_transform_reports_a_result_that_lacks_a_write():
    def f(x):
        each_row(y := x * 1)
        return y

    with pytest.warns(GraphWarning, match=r"row \*= 2"):
        ag.jacobian(f)(np.ones((1, 1)))


def test_a_sorted_copy_that_is_used_is_silent():
    xs, out = [Tensor([2.0, 1.0]), Tensor([4.0, 3.0])], []
    out.extend(map(Tensor.sort, xs))
    assert [x.tolist() for x in (*xs, *out)] == [[2, 1], [4, 3], [1, 2], [3, 4]]
    assert (xs[0].sort()[0].item(), xs[0][0].item()) == (1, 2)


def test_the_record_of_writes_stays_small():
    t = ag.zeros(2, 2)
    row = t[0]
    for i in range(200):
        t[1, i % 2] = i
    assert len(t._alias.memory.writes) < 30
    assert row.tolist() == [0, 0]


def test_filling_a_tensor_is_differentiable(either_way):
    def squares(x):
        out = np.zeros_like(x)
        for i in range(len(x)):
            out[i] = x[i] ** 2
        return out

    x = np.array([1.0, 2.0, 3.0])
    assert_array_equal(ag.jacobian(squares)(x), np.diag(2 * x))
    assert_array_equal(ag.hessian(lambda x: squares(x).sum())(x), 2 * np.eye(3))
    assert_array_equal(squares(Tensor(x, True)).numpy(), x * x)


def test_earlier_nodes_keep_what_they_saw(either_way):
    x = tracked(1.0, 2.0)
    t = x * 1
    before = (t * t).sum()
    t[0] = 3 * x[1]
    between = (t * t).sum()
    t[[1, 1]] = t * 2
    assert t.tolist() == [6, 4]
    (before + 10 * between + 100 * (t * t).sum()).backward()
    assert_allclose(x.grad, [2, 4 + 10 * 40 + 100 * 52])
    assert t.grad.tolist() == [1200, 800]
    assert before.inputs[0].inputs[0].tolist() == [1, 2]


def test_every_version_of_a_filled_tensor_keeps_its_numbers(either_way):
    v, versions, place = tracked(1.0, 2.0, 3.0), [ag.zeros(3)], np.zeros(1, int)
    for i in range(3):
        place[0] = i
        versions.append(versions[-1].at[place].set(v[i]))
    branch = versions[1].at[2].add(7)
    versions[-1].sum().backward()
    assert [x.tolist() for x in versions] == [[0, 0, 0], [1, 0, 0], [1, 2, 0], [1, 2, 3]]
    assert [x.grad.tolist() for x in versions[1:]] == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    assert branch.tolist() == [1, 0, 7]


def test_a_function_may_assign_to_its_argument(either_way):
    def f(x):
        x[0] = x[1] ** 2
        x[1:] = x[:1] * x[1:]
        return x.sum()

    x = np.array([5.0, 3.0])
    assert_array_equal(grad(f)(x), [0, 2 * 3 + 3 * 9])
    assert x.tolist() == [5, 3]


def test_a_tracked_value_does_not_go_into_integers():
    with pytest.raises(TypeError, match="astype"):
        Tensor([1, 2])[0] = Value(1.5)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_later_write_to_an_operand_changes_no_gradient(size, create_graph):
    x, s, t = Tensor(np.ones(size), requires_grad=True), np.ones(size), 0
    for _ in range(3):
        t = t + x @ s
        s *= 2
    t.backward(create_graph=create_graph)
    assert (x.grad == 7).all()


def test_a_later_write_to_an_index_an_option_or_a_result_changes_no_gradient():
    buffer = np.zeros(2)
    scaled = Op("scaled", lambda x, by: x * by, lambda g, out, x, by: g * by)
    exp = Op("exp", lambda x: np.exp(x, out=buffer), lambda g, out, x: g * out)
    x, index, mask, by = tracked(0.0, 1.0), np.array([0]), np.array([True, False]), np.ones(2)
    loss = x[index].sum() + np.where(mask, x, 0).sum() + scaled(x, by=by).sum() + exp(x).sum()
    index[0], mask[:], by[:], buffer[:] = 1, [False, True], 9, 9
    loss.backward()
    assert_allclose(x.grad, [4, 1 + np.e])
