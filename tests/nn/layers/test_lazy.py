import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("Linear", (2,), (4, 5, 3)),
        ("Conv2d", (2, 3), (2, 3, 4, 4)),
        ("BatchNorm1d", (), (4, 3)),
        ("BatchNorm2d", (), (2, 3, 2, 2)),
    ],
)
def test_the_first_call_makes_it_the_plain_layer(name, arguments, shape):
    x = np.random.default_rng(0).normal(size=shape)
    lazy = getattr(nn, f"Lazy{name}")(*arguments)
    optimizer = nn.optim.Adam(lazy.parameters())
    with autograd.seed(0):
        result = lazy(x)
    with autograd.seed(0):
        plain = getattr(nn, name)(3, *arguments)
    assert type(lazy) is type(plain) and repr(lazy) == repr(plain)
    assert_allclose(result.numpy(), plain(x).numpy(), strict=True)
    (result**2).sum().backward()
    optimizer.step()
    assert (lazy.weight != plain.weight).all()
