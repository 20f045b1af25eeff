"""The inline maths, in ulps over the whole range of each dtype."""

import math

import numpy as np
import pytest

import autograd
from autograd.jit.native.maths import FROM_LIBM

# Each with a reference that is computed in long double, and the most ulps that it may be off.
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2.5),
    "log": (np.log, 1.5),
    "log1p": (np.log1p, 2),
    "tanh": (np.tanh, 3.5),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 3),
    "softplus": (lambda x: np.logaddexp(0, x), 3),
    "sqrt": (np.sqrt, 0.51),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "tan": (np.tan, 4),
    "erf": (np.vectorize(math.erf), 3),
}


def whole_range(dtype, count=50_000):
    """Random bit patterns, the ranges where the functions bend or end, and the special values."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    patterns = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    edge = 1.2 * np.log(info.max)
    near = [rng.uniform(-reach, reach, count) for reach in (1, 3, 45, edge)]
    special = [0, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal, 1, 1 - info.epsneg]
    turns = rng.integers(-700_000, 700_000, count) * (np.pi / 2)
    parts = [patterns, turns, *near, 1 + near[0] / 1e3, special, np.negative(special)]
    return np.concatenate([np.asarray(part, dtype) for part in parts])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
@pytest.mark.full
def test_error_in_ulps(name, dtype):
    reference, allowed = FUNCTIONS[name]
    f, x = autograd.compile(getattr(autograd, name), "native", strict=True), whole_range(dtype)
    actual = [f(x) for _ in range(3)][-1].data
    assert "NumPy" not in f.report() and "program 1" in f.report()
    exact = reference(x.astype(np.longdouble))
    rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[x == 0]), np.signbit(rounded[x == 0]))
    ulps = abs(actual - exact)[finite] / np.spacing(abs(rounded[finite]))
    reference_error = 2 * (np.finfo(np.longdouble).eps == np.finfo(dtype).eps)
    assert ulps.max() <= allowed + reference_error, x[finite][ulps.argmax()]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_functions_of_the_c_library(dtype):
    def f(x, y):
        return [getattr(np, name)(*(x, y)[: getattr(np, name).nin]) for name in FROM_LIBM]

    compiled = autograd.compile(f, "native", strict=True)
    x = np.array([0, -0.5, 0.3, 1, -1, 2.5, -70, np.inf, np.nan], dtype)
    actual = [compiled(x, x[::-1]) for _ in range(3)][-1]
    assert "NumPy" not in compiled.report()
    np.testing.assert_allclose([a.data for a in actual], f(x, x[::-1]), 4 * np.finfo(dtype).eps)
