"""NumPy code runs on nodes as it is written, or says why it cannot."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from autograd import Tensor, Value, no_grad, vjp

X = np.array([[0.3, -1.2, 2.1], [1.4, 0.7, -0.6]])
MASK = np.array([True, False, True])

CALLS = [
    lambda x: np.sum(a=x, axis=1, dtype=None, out=None),
    lambda x: np.sum(x, 0, None, None, True),
    lambda x: np.sum(x, where=MASK, initial=2),
    lambda x: np.prod(x, 1, where=MASK),
    lambda x: np.amax(x, 1, initial=1.5),
    lambda x: np.min(x, 1, where=MASK, initial=0.1),
    lambda x: np.max(x[:0], 0, initial=1.5),
    lambda x: np.std(x, 1, None, None, 1),
    lambda x: np.mean(x, 1, where=MASK) + x.sum(1, where=x > 0) + x.max(initial=5),
    lambda x: np.var(x, 1, correction=1) + np.var(x, 1, where=MASK, ddof=1),
    lambda x: np.std(x, where=x > 0, keepdims=True) + x.std(0, mean=x[:1] / 2, ddof=1),
    lambda x: np.concatenate([x, x], axis=1, dtype=float) + np.vstack([x.ravel()], dtype=float),
    lambda x: np.reshape(x, (3, 2)) + np.astype(x, float, copy=False).T + x.astype(float).T,
    lambda x: np.transpose(x[0], 0) + x[0].transpose(0) + x.transpose(*np.arange(2)),
    lambda x: np.exp(x, where=True, out=None) + np.sort(x, 0, None, None) + x[(x > 2).nonzero()],
    lambda x: np.einsum("ij,ij", x, x, dtype=float) + np.cov(x[0], x[1]),
    lambda x: np.multiply(*np.meshgrid(x[0], x[:, 1])) + np.broadcast_arrays(x[0], x)[0],
    lambda x: np.subtract(*np.meshgrid(x[0], [1, 2], indexing="ij", sparse=True)),
    lambda x: np.dot([x[0, 0], 2, x[1, 1]], x[0]) + x * [x[0, 1], 1, 2],
    lambda x: np.clip(x, a_min=0, a_max=None),
    lambda x: np.clip(x, [0, 0, 0], 1),
    lambda x: np.around(x, decimals=0) + np.rint(x) + np.trunc(x) + np.fabs(x),
    lambda x: np.reshape(x, (3, 2), order="F") + np.ravel(x, "F").reshape(3, 2),
    lambda x: np.transpose(x, axes=[1, 0]) + np.matrix_transpose(x) + x.mT,
    lambda x: np.concatenate((x, X), axis=None),
    lambda x: np.stack([x[0], [x[1, 0], 1.0, x[0, 0]]], axis=-1),
    lambda x: np.dstack([x, x * x]),
    lambda x: np.hstack([1.0, x[0], x[1, 1]]),
    lambda x: np.append(x, [[1, 2, 3]], axis=0),
    lambda x: np.delete(x, 1, axis=1),
    lambda x: np.array_split(x, 2, axis=1)[0] * np.hsplit(x, 3)[2] * np.vsplit(x, 2)[1][0, 0],
    lambda x: np.flipud(x) * np.fliplr(x) * np.flip(x),
    lambda x: np.atleast_3d(x) * np.atleast_2d(x[0, 0]),
    lambda x: np.take(x, [7, -9], mode="wrap") + np.take(x, [7, -9], mode="clip"),
    lambda x: np.sort(x, axis=None, kind="stable"),
    lambda x: np.pad(x, 4, mode="symmetric") + np.pad(x, 4, "wrap") + np.pad(x, 4, "edge"),
    lambda x: np.pad(x, ((1, 2), (0, 1)), constant_values=((1, 2), (3, 4))),
    lambda x: np.diff(x, prepend=0, append=x[:, :1]),
    lambda x: np.diag(x, 1) + np.diag(x[0], k=2).sum() + np.diagonal(x, 5).sum(),
    lambda x: np.triu(x[0], 1) + np.tril(x[1]),
    lambda x: np.tile(x[0, 0], 3) * np.tile(x, 2)[:, :3] * np.repeat(x[1, 1], 3),
    lambda x: np.dot(2, x) @ np.dot(X.T, x) * np.vdot(x, x),
    lambda x: np.outer(x, [1, 2]) + np.multiply.outer(x.ravel(), [1, 2]),
    lambda x: np.subtract.outer(x[0], x),
    lambda x: np.tensordot(x, x, axes=0).sum((0, 2)) + np.tensordot(x.T, x, 1) + np.tensordot(x, X),
    lambda x: np.vecdot(x, X),
    lambda x: np.einsum(x, [0, 1], X, [2, 1], [2, 0]),
    lambda x: np.einsum("...j,kj", x, x, optimize=True) + np.einsum("Ba,Aa", x, X),
    lambda x: np.einsum("ij,jk->ik", np.tile(x, (20, 10)), np.tile(x.T, (10, 20))),
    lambda x: np.linalg.norm(x, ord=np.inf, axis=(1, 0), keepdims=True),
    lambda x: np.linalg.multi_dot([x, X.T, x]),
    lambda x: np.linalg.svdvals(x),
    lambda x: np.linalg.cholesky(x @ x.T, upper=True),
    lambda x: np.linalg.slogdet(x[:, :2]).logabsdet,
    lambda x: np.linalg.solve(X[:, :2], x) + np.linalg.matrix_power(x[:, :2], 0) @ x,
    lambda x: np.add.reduce(x) * np.maximum.reduce(x) + np.logaddexp.reduce(x, axis=0),
    lambda x: np.add.accumulate(x, axis=1) + np.multiply.accumulate(x),
    lambda x: np.exp2(x) + np.deg2rad(x) + np.degrees(x) + np.real(x) + np.copy(x),
    lambda x: sum(np.divmod(x, 0.37)) + sum(divmod(x, 0.37)),
    lambda x: x * np.logical_and(x, x > 0) * np.logical_or(x > 1, MASK),
    lambda x: x[np.where(x > 0)] + x[np.nonzero(x > 0)],
    lambda x: np.nanmean(np.where(MASK, x, np.nan), axis=1) + np.nansum(x),
    lambda x: np.nan_to_num(np.where(MASK, x, np.nan), nan=2),
    lambda x: np.ptp(x, axis=0) + np.median(x) + np.average(x, weights=X * X),
    lambda x: np.cov(x) + np.cov(x.T, rowvar=False, bias=True) + np.cov(x[0]),
    lambda x: np.polyval(x[0], x[1]) + np.polyval([1, 2], x[0]) + np.polyval(x[0], 2),
    lambda x: np.trapezoid(x, x[0]) + np.trapezoid(x, dx=0.5),
    lambda x: np.zeros_like(x) + np.ones_like(x, shape=3) * np.full_like(x, x[0, 0]),
    lambda x: np.linspace(x[0, 0], x[1, 1], 4) + np.linspace(0, x[0], 4).sum(),
    lambda x: special.erf(x) + special.logit(special.expit(x)) + special.log_expit(x),
]


@pytest.mark.parametrize("f", CALLS, ids=lambda f: f"line {f.__code__.co_firstlineno}")
def test_numpy_calls_give_numpy_values_and_true_gradients(f):
    rng, expected = np.random.default_rng(0), f(X)
    value, pullback = vjp(f, X)
    assert np.shape(value) == np.shape(expected)
    assert_allclose(value, expected, rtol=1e-12, atol=1e-14)
    weights, step = rng.normal(size=np.shape(expected)), rng.normal(size=X.shape) * 1e-6
    change = (weights * (f(X + step) - f(X - step))).sum() / 2
    assert_allclose((pullback(weights)[0] * step).sum(), change, rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize(
    "f",
    [
        np.shape, np.ndim, np.size, np.argsort, np.argmax, np.isfinite, np.count_nonzero,
        np.argwhere, np.signbit, np.iscomplexobj, np.linalg.matrix_rank, np.array2string,
        lambda x: np.allclose(x, X), lambda x: np.isclose(X, b=x), lambda x: np.array_equal(x, X),
        lambda x: np.searchsorted([0, 1], x), lambda x: np.result_type(x, 1).name,
    ],
)  # fmt: skip
def test_queries_work_on_tracked_tensors(f):
    assert_array_equal(f(Tensor(X, requires_grad=True)), f(X))


def add_in_place(x):
    array = np.zeros(np.shape(x))
    array += x
    return array


def assign(x):
    array = np.zeros(2)
    array[:] = x[0, :2] if x.ndim else x
    return array


@pytest.mark.parametrize("node", [Value(1.5), Tensor(X, requires_grad=True)], ids=type)
@pytest.mark.parametrize(
    ("f", "cure"),
    [
        (lambda x: np.array([x, x]), "stack"),
        (lambda x: np.array([x, x], dtype=float), "stack"),
        (lambda x: np.ones(2).dot(x), "@"),
        (add_in_place, r"a = a \+ t"),
        (assign, r"at\[i\]"),
        (np.unique, r"np\.unique.*return_index"),
        (special.spence, "spence.*Op"),
        (lambda x: np.stack([x, x], casting="unsafe"), "`casting`"),
    ],
)
def test_cutting_the_graph_is_refused_except_under_no_grad(node, f, cure):
    with pytest.raises(TypeError, match=cure):
        f(node)
    with no_grad():
        assert_array_equal(f(node), f(node.numpy()))


@pytest.mark.parametrize("node", [Value(1.5), Tensor(1.5, requires_grad=True)], ids=type)
def test_filling_an_array_entry_by_entry_is_refused(node):
    array = np.zeros(2)
    with pytest.raises((TypeError, ValueError)) as caught:
        array[0] = node
    assert "zeros_like" in str(caught.value.__cause__ or caught.value)
    array[0] = node.item()
    with no_grad():
        array[1] = node
    assert array.tolist() == [1.5, 1.5]


def test_a_masked_array_on_the_left_is_refused():
    with pytest.raises(TypeError, match="mask"):
        np.ma.array([1.0, 2.0], mask=[True, False]) * Tensor([1.0, 2.0], requires_grad=True)


@pytest.mark.parametrize("left", [np.float64(3), np.array([1.0, 2.0]), pd.Series([1.0, 2.0])])
def test_arrays_on_the_left_keep_the_graph(left):
    v, t = Value(2.0), Tensor(2.0, requires_grad=True)
    ((left * v).sum() + (left * t).sum()).backward()
    assert v.grad == t.grad.item() == 3


def test_a_ufunc_of_scipy_is_not_called_numpys():
    with pytest.raises(TypeError, match=r"^spence would cut"):
        special.spence(Value(2.0))


@pytest.mark.parametrize("shape", [(50_000, 2), (2, 50_000)])
def test_singular_values_of_a_long_matrix_need_no_square_one(shape):
    a = np.random.default_rng(0).normal(size=shape)
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    value, pullback = vjp(lambda a: np.linalg.norm(a, "nuc"), a)
    assert_allclose(value, s.sum())
    assert_allclose(pullback(1.0)[0], u @ vt, atol=1e-12)


def test_the_matrix_norms_of_zero_have_gradient_zero():
    for order in (2, "nuc"):
        a = Tensor(np.zeros((2, 3)), requires_grad=True)
        np.linalg.norm(a, order).backward()
        assert not a.grad.any()


@pytest.mark.parametrize("order", [3, 100, 1.5, -3, -100])
@pytest.mark.parametrize("scale", [1e-25, 0.1, 1e25])
def test_a_norm_is_right_where_its_powers_leave_the_range_of_floats(order, scale):
    direction = np.array([[3.0, -4.0, 3.9], [2.0, 2.0, -2.0]])
    length = np.linalg.norm(direction, order, axis=1, keepdims=True)
    x = Tensor(scale * direction, requires_grad=True, dtype=np.float32)
    result = np.linalg.norm(x, order, axis=1)
    result.sum().backward()
    assert result.dtype == np.float32
    assert_allclose(result.data, scale * length[:, 0], rtol=1e-6)
    slope = np.sign(direction) * (abs(direction) / length) ** (order - 1)
    assert_allclose(x.grad, slope, rtol=1e-4, atol=1e-6)
