"""What a graph holds, and how it stands up to repeated sweeps and to updates."""

import copy
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
from autograd import Op, Tensor, Value, grad, no_grad

either_node = pytest.mark.parametrize(
    "node", [Value, lambda x: Tensor(x, requires_grad=True)], ids=["Value", "Tensor"]
)


@either_node
def test_leaves_add_up_and_inner_nodes_show_the_latest_pass(node):
    x = node(1.0)
    inner = 2 * x
    y = 3 * inner
    y.backward()
    y.backward()
    assert (float(x.grad), float(inner.grad)) == (12, 3)


@either_node
def test_a_shared_node_is_swept_once(node):
    x = node(1.0)
    h = 3 * x
    (h * h + h).backward()
    assert float(x.grad) == 21


@either_node
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_graph_keeps_the_data_that_it_saw(node, create_graph):
    x = node(3.0)
    y = x * x
    x.data = 10
    x.data -= 1
    with no_grad():
        x -= 1
    y.backward(create_graph=create_graph)
    assert (x.item(), x.grad) == (8, 6)


def test_an_array_that_data_gave_out_changes_the_tensor_but_no_graph():
    x = Tensor([3.0], requires_grad=True)
    held = x.data.ravel()
    y, detached = x * x, x.detach()
    held[0] = 10
    y.backward()
    assert (x.item(), detached.item(), x.grad.item()) == (10, 3, 6)


@pytest.mark.parametrize("create_graph", [False, True])
def test_gradients_are_updated_apart(create_graph):
    a, b, weights = Tensor([1.0], True), Tensor([1.0], True), Tensor([2.0])
    (a + b).backward(weights, create_graph=create_graph)
    a.grad *= 5
    a.grad.data[0] += 1
    assert (a.grad.item(), b.grad.item(), weights.item()) == (11, 2, 2)


@either_node
def test_a_freed_graph_is_refused(node):
    x = node(2.0)
    y = x * x
    y.backward(retain_graph=False)
    for use in (y.backward, (y + x).backward, lambda: ag.topological_order(y)):
        with pytest.raises(RuntimeError, match="freed"):
            use()
    assert float(x.grad) == 4


@either_node
def test_create_graph_gives_a_second_derivative(node):
    x = node(2.0)
    (x**3).backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.backward()
    assert (slope.item(), float(x.grad)) == (12, 12)


@either_node
def test_nothing_is_tracked_under_no_grad(node):
    x = node(2.0)
    with no_grad():
        results = [x * x, x.reshape(()), x.astype(float)]
    for y in results:
        with pytest.raises(RuntimeError, match="no_grad"):
            y.backward()


def test_modes_are_per_thread_and_survive_exceptions():
    x, seen = Tensor(1.0, requires_grad=True), []
    with pytest.raises(KeyError), no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * x).requires_grad))
        thread.start()
        thread.join()
        raise KeyError
    assert seen == [True]
    assert (x * x).requires_grad


def test_private_seeds_leave_the_shared_stream_alone():
    ag.seed(1)
    first, second = ag.seed(2), ag.seed(3)  # as when two threads start at once
    with first, second:
        assert ag.rand().item() == np.random.default_rng(3).random()
    assert ag.rand().item() == np.random.default_rng(1).random()


@either_node
def test_leaves_are_copied_and_graphs_refused(node):
    x = node(2.0)
    x.label = "x"
    y = x * x
    y.backward(create_graph=True)
    for clone in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        twin = clone(x)
        (twin * 1).backward()
        assert (twin.item(), float(twin.grad), twin.label, x.grad) == (2, 5, "x", 4)
        with pytest.raises(TypeError, match="detach"):
            clone(y)


def test_values_and_tensors_mix():
    v, t = Value(2.0), Tensor([1.0, 2.0], True, np.float32)
    out = ag.stack([v * t, np.ones(2, np.float32) * v, t / v])
    out.sum().backward()
    assert out.dtype == t.grad.dtype == np.float32
    assert (type(v.grad), v.grad) == (float, 3 + 2 - 0.75)
    assert_array_equal(t.grad, [2.5, 2.5])


def test_a_sum_under_no_grad_does_not_change_its_first_term():
    bias, w = Value(1.0), Value(2.0)
    with no_grad():
        total = bias
        total += w * 3
    assert (total.data, bias.data) == (7, 1)


def test_a_users_op_works_on_everything_and_to_any_order():
    softsign = Op("softsign", lambda x: x / (1 + abs(x)), lambda g, out, x: g / (1 + abs(x)) ** 2)
    assert softsign(1.0) == softsign(Value(1.0)).data == softsign(Tensor([1.0])).item() == 0.5
    assert grad(grad(softsign))(1.0) == -0.25


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, out, x: g[:2],
        lambda g, out, x: g.sum(),
        lambda g, out, x: np.outer(g, g),
        lambda g, out, x: None,
        lambda g, out, x: (g,),
        lambda g, out, x: g * 1j,
    ],
)
def test_a_rule_with_a_wrong_result_is_named(rule):
    x = Tensor([1.0, 2.0, 3.0], requires_grad=True)
    with pytest.raises((TypeError, ValueError), match="'double'"):
        (Op("double", lambda x: 2 * x, rule)(x) + x).sum().backward()
    assert x.grad is None


def _zero_the_negatives(x):
    x[x < 0] = 0
    return x


@pytest.mark.parametrize(
    "op",
    [
        Op("mine", _zero_the_negatives, lambda g, out, x: g),
        Op("mine", np.abs, lambda g, out, x: _zero_the_negatives(g)),
        Op("mine", np.abs, lambda g, out, x: g * _zero_the_negatives(out)),
        Op("mine", np.abs, lambda g, out, x: g * _zero_the_negatives(x)),
        Op("mine", np.abs, vjp=lambda g, out, inputs, needed: [_zero_the_negatives(inputs[0])]),
    ],
)
def test_an_op_cannot_write_to_its_arguments(op):
    x = Tensor([-1.0, 2.0], requires_grad=True)
    with pytest.raises(ValueError, match="read-only") as caught:
        op(x).sum().backward()
    assert "op 'mine'. Copy" in caught.value.__notes__[0]
    assert x.tolist() == [-1, 2]


def test_a_step_with_a_rule_of_its_own_never_loses_it():
    step = Op("step", lambda x: x > 0, lambda g, out, x: g)
    assert ag.value_and_grad(lambda x: 3 * step(x))(2.0) == (3, 3)
    with pytest.raises(TypeError, match=r"'step'.*bool"):
        step(Tensor([2.0], requires_grad=True))


def test_a_users_op_gives_numpys_answers_at_the_edges():
    root = Op("root", lambda x: x**0.5, lambda g, out, x: g * 0.5 * x**-0.5)
    assert_array_equal(ag.value_and_grad(root)(0.0), [0, np.inf])
    assert_array_equal(ag.value_and_grad(root)(-1.0), [np.nan, np.nan])


def test_micrograds_way_to_make_an_op_is_answered_with_ours():
    with pytest.raises(TypeError, match=r"Op\(name"):
        Value(1.0, (Value(2.0),), "tanh")


def test_an_op_refuses_nodes_that_would_get_no_gradient():
    scale, x = Op("scale", lambda x, by=2: x * by, lambda g, out, x, by=2: g * by), Value(1.0)
    with pytest.raises(TypeError, match="by position"):
        scale(x, by=x)
    with pytest.raises(TypeError, match="needs a rule"):
        scale(x, x)


@pytest.mark.full
def test_micrograd_programs_run_unchanged():
    from micrograd.engine import Value as Theirs

    def program(Value):
        a, b = Value(1.5), Value(-2.0)
        c = a * b + 1
        c += c * a - (b**2).relu()
        d = 3 / c - a / b + (2 - c) ** 3
        d.backward()
        return [d.data, a.grad, b.grad, len((a * a)._prev)], (a * b)._op

    (ours, our_op), (theirs, their_op) = program(Value), program(Theirs)
    assert (ours, our_op) == (pytest.approx(theirs, rel=1e-14), their_op)
