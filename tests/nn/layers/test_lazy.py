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


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("Linear", (2,)), ("Conv2d", (4, 3, 1, 0, 1, 2)), ("BatchNorm1d", (1e-5, 0.1, False))],
)
def test_a_state_makes_it_the_plain_layer_unless_it_does_not_fit(name, arguments):
    plain, lazy = getattr(nn, name)(6, *arguments), getattr(nn, f"Lazy{name}")(*arguments)
    state, held = plain.state_dict(), lazy.parameters()
    with pytest.raises(ValueError, match="shape"):
        lazy.load_state_dict(state | {list(state)[1]: np.zeros(9)})
    assert type(lazy) is not type(plain)
    lazy.load_state_dict(state)
    assert repr(lazy) == repr(plain) and list(map(id, held)) == list(map(id, lazy.parameters()))
    for key, tensor in lazy.state_dict().items():
        assert_allclose(tensor.numpy(), state[key].numpy(), strict=True)


def test_in_fit_its_first_weights_follow_the_seed():
    def fitted(compile):
        model, X = nn.LazyLinear(1), np.eye(3, dtype=np.float32)
        with autograd.seed(1):
            nn.fit(model, X, X[:, :1], loss=nn.MSELoss(), epochs=16, compile=compile)
        return model.weight.numpy()

    assert_allclose(fitted("auto"), fitted(False), atol=1e-6)
