"""`vmap` equals a loop over the examples, for each case of the op table."""

from itertools import product

import numpy as np
import pytest

import autograd
from autograd import Tensor, grad, jacobian, vmap
from tests.autograd.op_cases import CASES, DRAWS, all_ops

each_case = pytest.mark.parametrize("case", CASES, ids=repr)


def close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-9, equal_nan=False)


def batch(case, rng, axes, size, **how):
    """The arguments of each example, and those of the whole batch."""
    drawn = [case.arrays(rng, **how) for _ in range(size)]
    examples = [[drawn[0][i] if axes[i] is None else x for i, x in enumerate(one)] for one in drawn]
    columns = zip(zip(*examples, strict=True), axes, strict=True)
    return examples, [xs[0] if axis is None else np.stack(xs, axis) for xs, axis in columns]


def value_and_gradients(case):
    def squares(*inputs):
        out = case.function(*inputs)
        return ((out + 0.5) ** 2).sum(), out

    def results(*inputs):
        gradients, out = grad(squares, tuple(range(len(inputs))), has_aux=True)(*inputs)
        return out, *gradients

    return results


def assert_equals_the_loop(case, axes, size):
    examples, wholes = batch(case, np.random.default_rng(size), axes, size)
    f = value_and_gradients(case)
    looped = [np.stack(parts) for parts in zip(*(f(*one) for one in examples), strict=True)]
    for ours, expected in zip(vmap(f, axes)(*wholes), looped, strict=True):
        close(ours, expected)

    tensors = [Tensor(x, requires_grad=True) for x in wholes]  # the gradient outside the vmap
    ((vmap(case.function, axes)(*tensors) + 0.5) ** 2).sum().backward()
    for t, axis, each in zip(tensors, axes, looped[1:], strict=True):
        close(t.grad.numpy(), each.sum(0) if axis is None else np.moveaxis(each, 0, axis))


def test_every_op_has_a_batching_rule():
    assert [op for op in all_ops() if op.batch is None] == []


@each_case
def test_values_and_gradients_equal_a_loop(case):
    assert_equals_the_loop(case, (0,) * len(case.shapes), 3)


@pytest.mark.full
@each_case
def test_any_of_the_inputs_can_be_shared(case):
    for axes in product([-1, None], repeat=len(case.shapes)):
        for size in (1, 4) if -1 in axes else ():
            assert_equals_the_loop(case, axes, size)


@pytest.mark.full
@each_case
def test_nested_vmaps_equal_two_loops(case):
    rng, n, f = np.random.default_rng(0), len(case.shapes), value_and_gradients(case)
    if n == 1:
        examples, (whole,) = batch(case, rng, (0,), 6)
        ours = vmap(vmap(f))(whole.reshape(2, 3, *whole.shape[1:]))
    else:  # the first input varies in the outer one, and the others in the inner one
        firsts, others = ([case.arrays(rng) for _ in range(size)] for size in (2, 3))
        examples = [(a[0], *b[1:]) for a in firsts for b in others]
        wholes = [np.stack([x[i] for x in (others if i else firsts)]) for i in range(n)]
        ours = vmap(vmap(f, (None, *[0] * (n - 1))), (0, *[None] * (n - 1)))(*wholes)
    for part, *looped in zip(ours, *(f(*one) for one in examples), strict=True):
        close(part, np.reshape(looped, (2, 3, *np.shape(looped[0]))))


@pytest.mark.full
@each_case
def test_dtypes_and_shapes_stay_also_without_examples(case):
    examples, wholes = batch(
        case, np.random.default_rng(0), (0,) * len(case.shapes), 2, dtype=np.float32
    )
    one = case.function(*map(Tensor, examples[0]))
    for size in (2, 0):
        out = vmap(case.function)(*(x[:size] for x in wholes))
        assert (out.shape, out.dtype) == ((size, *one.shape), np.float32)


@pytest.mark.full
@each_case
def test_tall_and_wide_jacobians_equal_their_rows(case):
    arrays, numbers = case.arrays(np.random.default_rng(0)), tuple(range(len(case.shapes)))
    out, pullback = autograd.vjp(case.function, *arrays)
    rows = [pullback(unit.reshape(np.shape(out))) for unit in np.eye(np.size(out))]
    copies = 2 * sum(x.size for x in arrays) + 1  # so many results call for forward mode
    wide = jacobian(case.function, numbers)(*arrays)
    tall = jacobian(lambda *xs: np.stack([case.function(*xs)] * copies), numbers)(*arrays)
    for i, x in enumerate(arrays):
        expected = np.reshape([row[i] for row in rows], np.shape(out) + x.shape)
        close(wide[i], expected)
        close(tall[i][-1], expected)


@pytest.mark.full
@each_case
@pytest.mark.thinned(3)
def test_a_compiled_vmap_equals_the_eager_one(case):
    rng, f = np.random.default_rng(0), vmap(value_and_gradients(case))
    compiled = autograd.compile(f, backend="numpy", strict=True)
    for _ in range(3):
        tensors = [*map(Tensor, batch(case, rng, (0,) * len(case.shapes), 2)[1])]
        for ours, eager in zip(compiled(*tensors), f(*tensors), strict=True):
            close(ours.numpy(), eager.numpy())


@pytest.mark.parametrize("op", DRAWS, ids=repr)
def test_each_example_has_its_own_draws(op):
    draw, _ = DRAWS[op]
    autograd.seed(0)
    out = vmap(vmap(draw, axis_size=2), axis_size=3)()
    assert out.shape == (3, 2, *draw().shape)
    assert len(np.unique(out.reshape(6, -1), axis=0)) == 6
