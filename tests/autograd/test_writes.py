"""Writes give NumPy's result or an error, and never falsify a gradient."""

import copy
import gc
import operator
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Op, Tensor, Value, extend, grad, no_grad
from autograd.ops import persistent


def tracked(*entries):
    return Tensor(entries, requires_grad=True)


@pytest.fixture(params=[0, 1 << 30], ids=["drafts", "copies"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(persistent, "LEAST_BYTES", request.param)


def test_a_helper_updates_its_argument_for_its_caller():
    def centre(v):
        v -= v.mean()

    x = tracked(0.5, 1.5)
    centre(y := 2 * x)
    (y**2).sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([-1, 1], [-4, 4])


def each_row(t):
    for row in t:
        row *= 2


WRITES = [
    each_row,
    lambda t: operator.setitem(t[0], 1, 5),
    lambda t: operator.iadd(t.T, t),
    lambda t: operator.imatmul(t, t),
    lambda t: operator.iadd(t[0, 1, ...], t[1, 1]),
    lambda t: np.nan_to_num(t.reshape(-1), copy=False),
    lambda t: t.sort(),
    lambda t: t.T[1].sort(),
    lambda t: operator.imul(t[t[:, 0].argmax()], t[0]),
    lambda t: operator.imul(t[..., t[0].argmin()][::-1], 3),
    lambda t: operator.imul(np.einsum("ii->i", t.T), t[0]),
    lambda t: np.exp(t[0], out=t[1]),
    lambda t: np.divide(1, t - t[0, 0], out=t, where=t != t[0, 0]),
    lambda t: np.divmod(t[0], 2, out=(t[1], None)),
    lambda t: np.add.reduce(t * t, out=t[:, 0]),
    lambda t: np.sum(t * t, 0, None, t[0]),
    lambda t: np.matmul(t, t, out=t),
    lambda t: np.subtract.at(t[0], [0, 0], t[1]),
    lambda t: np.copyto(t, t[0] ** 2, where=[[True], [False]]),
    lambda t: np.fill_diagonal(t, t[0, 1]),
    lambda t: np.put(t.T, [1, 7], t[0] ** 2, mode="wrap"),
    lambda t: np.putmask(t, t > 1.2, t[0] ** 2),
    lambda t: np.place(t, t > 1.2, t[0] ** 2),
    lambda t: np.put_along_axis(t, np.array([[1], [0]]), t[0, 0], 1),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_lands_as_in_numpy_with_its_gradient(write, either_way):
    def f(x):
        t = x * 1
        column = t[:, 1]
        write(t)
        return np.sin(t).sum() + (column * [2, 3]).sum()

    x = np.array([[3.3, 1.1], [4.7, 2.5]])
    steps = 1e-6 * np.eye(4).reshape(4, 2, 2)
    assert f(Tensor(x)).item() == pytest.approx(f(x))
    assert_allclose(grad(f)(x).ravel(), [(f(x + s) - f(x - s)) / 2e-6 for s in steps], atol=1e-6)


@pytest.mark.parametrize(
    "part",
    [
        Tensor.detach,
        lambda t: t.detach()[0],
        lambda t: t[0, 0],
        lambda t: np.broadcast_to(t, t.shape),
        lambda t: np.broadcast_to(t, (3, 2, 2))[0],
        np.diagonal,
        np.diag,
        lambda t: np.lib.stride_tricks.sliding_window_view(t[0], 2),
    ],
)
@pytest.mark.parametrize(
    "write",
    [
        Tensor.zero_,
        lambda x: np.add(x, 1, out=x),
        lambda x: x.data.fill(0),
        lambda x: np.asarray(x).fill(0),
        lambda x: setattr(x, "data", np.zeros(x.shape)),
    ],
)
def test_a_write_that_cannot_land_is_refused(part, write):
    t = ag.ones(2, 2)
    with pytest.raises(ValueError, match="read-only"):
        write(part(t))
    assert part(t).copy().zero_().sum() == 0
    assert (t == 1).all()


def test_a_tracked_leaf_and_its_views_refuse_while_a_graph_is_built():
    w = Tensor(np.ones((2, 2)), requires_grad=True)
    inner = w * 1
    with no_grad():
        untracked = w[0], inner[0]
        w.T[0][1] = 5
    for view in (w, w[0], w.T[1], *untracked):
        with pytest.raises(RuntimeError, match="no_grad"):
            view += 1
    assert w.tolist() == [[1, 1], [5, 1]]


def test_a_view_follows_an_update_and_a_snapshot_does_not():
    w = tracked(1.0, 2.0)
    view, snapshot, leaf = w[:1], w.detach(), w.detach().requires_grad_()
    for step in range(1, 4):
        with no_grad():
            w -= 1
            leaf += 1
        w.grad = None
        (view * view).sum().backward()
        assert w.grad.tolist() == [2 * (1 - step), 0]
    assert (snapshot.tolist(), leaf.tolist()) == ([1, 2], [4, 5])


def test_a_view_is_tracked_once_its_base_is():
    t, x = ag.zeros(2, 2), tracked(3.0)
    row = t[1]
    t[1, 0] = x[0] ** 2
    assert row.requires_grad
    row.sum().backward()
    assert x.grad.tolist() == [6]


def test_a_view_keeps_its_numbers_when_its_base_gets_another_shape():
    t = ag.ones(2, 2)
    row = t[1]
    t.data = np.zeros(3)
    row += 1
    assert (row.tolist(), t.tolist()) == ([2, 2], [0, 0, 0])


@pytest.mark.parametrize("columns", [2, 200_000])
def test_the_array_of_a_tensor_stays_its_array(columns):
    t = ag.zeros(2, columns, requires_grad=True)
    before, row = (t * t + t).sum(), t[0]
    array = row.data
    array[1] = 5
    assert (t[0, 1].item(), row[1].item()) == (5, 5)
    with no_grad():
        t += 1
    array[0] += 2
    assert array[:2].tolist() == t[0, :2].tolist() == [3, 6]
    before.backward()
    assert (t.grad == 1).all()


def test_a_tensor_gives_up_its_array_when_it_is_given_another():
    t = ag.ones(2)
    old = t.data
    t.data = np.zeros(2)
    assert (old.tolist(), t.tolist()) == ([1, 1], [0, 0])


def test_numpys_array_of_a_tensor_is_read_only_and_a_copy_is_not():
    t = ag.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(t)[0] = 5
    np.array(t)[0] = np.asarray(t, np.float32)[0] = t.numpy()[0] = 5
    assert t.tolist() == [1, 1]


def test_an_update_of_a_mask_reaches_its_other_names():
    mask = same = Tensor([True, True])
    mask &= np.array([True, False])
    assert same.tolist() == [True, False]


def test_numbers_are_not_updated_in_place():
    t = ag.ones(2)
    for number in (t[0], tracked(1.0).sum(), tracked(1.0).sum().detach(), Value(1.0)):
        total = number
        total += 1
        assert (number.item(), total.item()) == (1, 2)
    assert t.tolist() == [1, 1]


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_rule_cannot_write_to_its_gradient(create_graph):
    def rule(g, out, x):
        g *= 2
        return g

    double = Op("double", lambda x: 2 * x, rule)
    with pytest.raises(ValueError, match="read-only"):
        double(tracked(1.0, 2.0)).sum().backward(create_graph=create_graph)


def test_aliases_share_their_data_and_keep_no_graph():
    x = tracked(1.0, 2.0, 3.0)
    inner = x * 2
    alias = extend.alias(extend.alias(inner[1:])[::-1])
    alias[0] = 9
    assert inner.tolist() == [2, 4, 9]
    inner *= x
    assert (alias.tolist(), alias.requires_grad) == ([27, 8], False)
    alive = weakref.ref(inner)
    del inner
    assert alive() is None


@pytest.mark.parametrize("whole", [np.zeros((3, 2)), np.zeros((4, 300))[1:, :200]], ids=np.size)
def test_a_tensor_can_share_an_array(whole):
    t = extend.from_array(whole[:], Tensor)
    flat, kept = t.T[1], t[1].copy()
    whole[1] = 1
    t[2] += 2
    flat *= 3
    assert whole[:, :2].tolist() == t[:, :2].tolist() == [[0, 0], [1, 3], [2, 6]]
    assert not kept.any()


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


def test_a_0d_result_is_a_number_whether_or_not_it_is_tracked():
    def f(x):
        first = total = (x * x).sum()
        total += x[0]
        total.reshape(1)[0] = 0
        return first * total

    x = np.array([1.0, 2.0])
    assert f(Tensor(x)).item() == f(tracked(*x)).item() == f(x) == 30
    assert ag.vmap(f)(np.stack([x, x])).tolist() == [30, 30]


def test_a_0d_tensor_that_is_no_result_is_updated_in_place():
    w, frozen = Tensor(1.0, requires_grad=True), ag.ones(2).mean().requires_grad_()
    (w * 1).backward()
    (w * 1).backward()
    others = [Tensor(2.0).copy(), np.zeros_like(w), ag.randn(()), frozen.requires_grad_(False)]
    frozen.grad = w.grad / 2
    for tensor in (w.grad, frozen.grad, *others):
        expected, same = tensor.item() + 1, tensor
        tensor += 1
        assert same.item() == expected


def test_a_value_takes_a_step_that_is_a_tensor():
    p = same = Value(1.0)
    with no_grad():
        p -= 0.25 * ag.ones(2).sum()
    assert p is same and p.data == 0.5


def test_a_kept_view_of_a_weight_outlives_its_freed_graph():
    w = tracked(2.0, 1.0)
    first = w[:1]
    for _ in range(2):
        w.grad = None
        (first * first).sum().backward(retain_graph=False)
        with no_grad():
            w -= 0.25 * w.grad
    assert w.tolist() == [0.5, 1]


def test_a_view_that_has_lost_its_entries_says_so():
    t = ag.ones(2, 2)
    row = t[1]
    row[0] = 5
    t.data = np.zeros(3)
    with pytest.raises(RuntimeError, match="another shape"):
        row.tolist()


def test_a_hook_stays_with_the_node_that_a_write_replaces():
    x = tracked(1.0, 2.0)
    h = x * 1
    row = h[:1]
    row.register_hook(lambda g: 10 * g)
    row *= 2
    del row
    gc.collect()
    h.sum().backward()
    assert x.grad.tolist() == [20, 1]


def test_a_hook_that_refers_to_its_tensor_does_not_keep_it_alive():
    x = tracked(1.0, 2.0)
    x.register_hook(lambda g, x=x: g * x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_every_reader_of_a_view_sees_the_writes_to_its_base():
    def f(x):
        h = x * 1
        first = h[:1]
        h *= h
        return first

    assert ag.gradcheck(f, np.array([3.0, 2.0]))
    t = ag.zeros(2)
    point, other, third = t[:1], t[1:], t[:]
    t += 3
    assert_allclose(np.asarray(ag.numerical_grad(lambda x: (x * x).sum())(point)), [6])
    t *= tracked(1.0, 2.0)
    assert not other.is_leaf
    with pytest.raises(TypeError, match="graph would be lost"):
        copy.copy(third)
