"""A native step keeps subnormal numbers, unless an estimator allows it not to."""

from contextlib import nullcontext

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor, extend
from autograd.jit.native.host import IS_X86

TINY = np.float32(1e-40)


def test_a_users_state_goes_through_them():
    def run(wrap):
        state = Tensor(np.full(3, 1e-37, np.float32))

        @wrap
        def step():
            state[...] = state * 0.5
            return state * 1e30

        return [step().tolist() for _ in range(30)]

    expected = run(lambda step: step)
    assert run(autograd.compile(backend="native", strict=True)) == expected and expected[20][0] > 0


@pytest.mark.parametrize("allowed", [True, False])
def test_a_fit_flushes_them_only_if_allowed(allowed):
    model = nn.Linear(2, 1).to(np.float32)
    model.weight.data = np.array([[1, TINY]], np.float32)
    X, y = np.array([[1, 0], [2, 0]], np.float32), np.array([[2], [4]], np.float32)
    how = {"loss": nn.MSELoss(), "optimizer": nn.optim.SGD(model.parameters(), lr=0.1)}
    with extend.flushing_subnormals() if allowed else nullcontext():
        nn.fit(model, X, y, epochs=400, compile=True, progress=False, **how)
    assert TINY * np.float32(2) > TINY
    assert model.weight.numpy()[0, 1] == (0 if allowed and IS_X86 else TINY)
    np.testing.assert_allclose(model.weight.numpy()[0, 0], 2, 1e-3)


@pytest.mark.parametrize("kind", ["Adam", "RMSprop"])
def test_an_optimisers_averages_decay_as_in_eager_code(kind):
    def run(wrap):
        w = nn.Parameter(np.zeros(2, np.float32))
        optimizer = getattr(nn.optim, kind)([w])

        @wrap
        def step(slope):
            optimizer.zero_grad()
            (w * slope).sum().backward()
            optimizer.step()

        zeros = []
        for i in range(135):
            step(Tensor(np.array([1e-19, 1e-34], np.float32) * (i == 0)))
            zeros.append([(x == 0).tolist() for x in optimizer.state[w].values()])
        return zeros

    expected = run(lambda step: step)
    assert run(autograd.compile(backend="native", strict=True)) == expected
    assert expected[126] != expected[127]  # every 128 steps they are set to zero
