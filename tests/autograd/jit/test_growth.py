"""Recording and building grow no faster than the number of arguments and of assignments."""

import sys
import tracemalloc

import numpy as np
import pytest

import autograd
from autograd import Tensor


def test_the_guards_of_a_list_of_tensors_grow_with_its_length():
    def size_of_guards(n):
        step = autograd.compile(lambda parts: sum(parts), "numpy", strict=True)
        parts = [Tensor([float(i)]) for i in range(n)]
        assert all(step(parts).item() == n * (n - 1) / 2 for _ in range(3))
        assert step([parts[1]] * n).item() == n
        return sys.getsizeof(step._cache.replays[-1].call.__code__.co_code)

    assert size_of_guards(100) < 12 * size_of_guards(10)


@pytest.mark.full
@pytest.mark.parametrize("tracked", [False, True])
def test_filling_a_table_row_by_row_takes_no_copy_for_each_row(backend, tracked):
    def fill(x):
        path = autograd.zeros(100, 2000)
        for i in range(1, len(path)):
            path[i] = path[i - 1] * 0.5 + x
        return path.sum()

    function = autograd.grad(fill) if tracked else fill
    step, x = autograd.compile(function, backend, strict=True), np.linspace(0, 1, 2000)
    tracemalloc.start()
    try:
        results = [step(x * k).numpy() for k in (1, 2, 3)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(results, [np.asarray(function(x * k)) for k in (1, 2, 3)])
    assert peak < 25 * 100 * 2000 * 8  # a copy for each row would be 100 tables
