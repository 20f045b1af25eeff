"""Where a native step takes subnormal numbers as zero, and that it leaves the thread as it was."""

import numpy as np
import pytest

import nn
from autograd.jit.native.host import IS_X86

TINY = np.float32(1e-40)


@pytest.mark.skipif(not IS_X86, reason="other processors are not slowed by them")
@pytest.mark.parametrize("is_ours", [True, False])
def test_only_the_librarys_own_step_flushes_them(is_ours):
    model = nn.Linear(2, 1).to(np.float32)
    model.weight.data = np.array([[1, TINY]], np.float32)
    X, y = np.array([[1, 0], [2, 0]], np.float32), np.array([[2], [4]], np.float32)
    loss = nn.MSELoss() if is_ours else lambda a, b: ((a - b) ** 2).mean()
    optimizer = nn.optim.SGD(model.parameters(), lr=0.1)
    nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=400, compile=True, progress=False)
    assert TINY * np.float32(2) > TINY
    assert model.weight.numpy()[0, 1] == (0 if is_ours else TINY)
    np.testing.assert_allclose(model.weight.numpy()[0, 0], 2, 1e-3)
