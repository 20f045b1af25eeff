"""Convolution in several dimensions. Its gradients are checked with the op table."""

import numpy as np
import pytest
import scipy.signal

from autograd import Tensor
from autograd.ops import signals


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    "shapes", [((6,), (3,)), ((5, 6), (2, 3)), ((2, 3), (5, 4)), ((3, 4, 5), (3, 1, 2)), ((), ())]
)
def test_values_equal_scipys(name, mode, shapes):
    rng = np.random.default_rng(0)
    a, v = (rng.normal(size=(*shape, 2)) @ [1, 1j] for shape in shapes)
    expected = getattr(scipy.signal, name)(a, v, mode)
    np.testing.assert_allclose(getattr(signals, name)(Tensor(a), v, mode), expected, strict=True)


def test_a_valid_convolution_needs_one_array_to_fit_into_the_other():
    with pytest.raises(ValueError, match="must fit"):
        signals.convolve(np.ones((2, 5)), np.ones((3, 2)), "valid")
