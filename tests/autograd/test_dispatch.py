"""Promotion, dispatch and rare arguments are NumPy's (NEP 50, 13 and 18)."""

import operator
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
from autograd import Tensor, Value

DTYPES = [bool, np.uint8, np.int16, np.int64, np.float16, np.float32, np.float64]


@pytest.mark.parametrize("function", [operator.mul, operator.truediv, np.maximum, operator.lt])
def test_scalars_promote_as_in_numpy_except_that_floats_are_never_widened(function):
    for dtype, kind in product(DTYPES, [*DTYPES, int, float]):
        array, number = np.array([200]).astype(dtype), kind(2)
        weak = array.dtype.kind == "f" and isinstance(number, np.generic)
        plain = number.item() if weak else number
        assert_array_equal(
            function(Tensor(array), number).numpy(), function(array, plain), strict=True
        )
        assert_array_equal(
            function(number, Tensor(array)).numpy(), function(plain, array), strict=True
        )


MASK = np.array([True, False, True])


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: np.greater(x, 3, dtype=bool),
        lambda m, x: np.add(x, 1, dtype=np.float32),
        lambda m, x: np.isnan(x, dtype=bool),
        lambda m, x: np.delete(x, np.argmax(x)),
        lambda m, x: np.delete(x, x > 3),
        lambda m, x: np.repeat(x, np.argsort(x)),
        lambda m, x: np.roll(x, np.argmax(x)),
        lambda m, x: np.tile(x, np.argmax(x)),
        lambda m, x: np.split(x, np.argmax(x)[None])[1],
        lambda m, x: np.add.reduce(x, where=MASK, initial=2),
        lambda m, x: m.sum(x, where=MASK),
        lambda m, x: m.sum(x.astype(np.int8), initial=2.5),
        lambda m, x: m.sum(x.astype(np.float32), where=MASK, initial=np.float64(1)),
        lambda m, x: m.prod(x > 3, where=MASK),
        lambda m, x: m.mean(x, where=MASK),
        lambda m, x: m.max(x, where=MASK, initial=-1),
        lambda m, x: m.min(x[:0], initial=4),
        lambda m, x: m.any(x > 3, where=MASK),
        lambda m, x: m.all(x < 3, where=MASK),
        lambda m, x: m.var(x, where=MASK, correction=1),
        lambda m, x: m.std(x, where=MASK),
        *(
            lambda m, x, name=name, axis=axis: getattr(m, name)(x[0], axis=axis)
            for name in ("sum", "prod", "max", "any", "cumsum", "argmax")
            for axis in (0, -1)
        ),
    ],
)
def test_a_call_gives_numpys_result(call):
    x = np.array([1.0, 5.0, 2.0])
    for module in (np, ag):
        assert_array_equal(call(module, Tensor(x, True)).numpy(), call(np, x), strict=True)


def test_a_dtype_that_numpy_refuses_is_refused():
    with pytest.raises(TypeError, match="cast"):
        np.add(Tensor([1.5]), 1, dtype=int)


def test_nan_to_num_works_in_place():
    w = Tensor([0.0, 4.0], requires_grad=True)
    (np.sqrt(w) * 0).sum().backward()
    assert np.nan_to_num(w.grad, copy=False) is w.grad
    assert w.grad.tolist() == [0, 0]


class OptsOut:
    __array_ufunc__ = None

    def __rmul__(self, other):
        return "reflected"

    __gt__ = __eq__ = __rmatmul__ = __rmul__


class Duck:
    def __array__(self, dtype=None, copy=None):
        return np.ones(1)

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return ufunc.__name__

    def __array_function__(self, function, types, arguments, options):
        return function.__name__


@pytest.mark.parametrize("node", [Tensor([1.0], requires_grad=True), Value(1.0)])
def test_other_array_types_get_their_turn(node):
    assert {node * OptsOut(), node < OptsOut(), node == OptsOut()} == {"reflected"}
    assert {np.multiply(node, Duck()), node * Duck(), Duck() * node} == {"multiply"}
    assert np.concatenate([node, Duck()]) == "concatenate"
    for refused in (np.multiply, operator.imul):
        with pytest.raises(TypeError):
            refused(node, OptsOut())


def test_pandas_is_data():
    t, series = Tensor([1.0, 2.0], requires_grad=True), pd.Series([3.0, 4.0])
    (np.multiply(t, series) + series * t + t * series).sum().backward()
    assert t.grad.tolist() == [9, 12]
