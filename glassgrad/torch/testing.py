"""Comparing tensors in tests."""

from collections.abc import Mapping

import numpy as np

import autograd
from glassgrad.torch._missing import lacks

__all__ = ["assert_close"]
__getattr__ = lacks(__name__)

_TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
) -> None:
    """Raise `AssertionError` unless the two have one shape and dtype, and close entries.

    They may be numbers, arrays, tensors, or lists and dicts of those. The default tolerances are
    PyTorch's for the dtype.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"the keys {list(actual)} and {list(expected)} differ")
        actual, expected = [actual[key] for key in expected], list(expected.values())
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        if len(actual) != len(expected):
            raise AssertionError(f"the lengths {len(actual)} and {len(expected)} differ")
        for x, y in zip(actual, expected, strict=True):
            assert_close(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=check_dtype)
        return
    with autograd.no_grad():
        a, b = np.asarray(actual), np.asarray(expected)
    if a.shape != b.shape:
        raise AssertionError(f"the shapes {a.shape} and {b.shape} differ")
    if check_dtype and a.dtype != b.dtype:
        raise AssertionError(f"the dtypes {a.dtype} and {b.dtype} differ")
    if rtol is None or atol is None:
        rtol, atol = map(max, *(_TOLERANCES.get(x.dtype.name, (0, 0)) for x in (a, b)))
    np.testing.assert_allclose(a, b, rtol, atol, equal_nan)
