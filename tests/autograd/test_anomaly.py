import os
import subprocess
import sys

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor, Value, detect_anomaly


def message(action):
    with pytest.raises(FloatingPointError) as caught, detect_anomaly():
        action()
    return str(caught.value)


@pytest.mark.parametrize("x", [Value(-1.0, "x"), Tensor([4.0, -1.0], True, label="x")], ids=type)
def test_a_discarded_branch_is_explained(x):
    def masked_too_late():
        return np.where(x > 0, np.sqrt(x), 0)

    text = message(masked_too_late)
    assert text.startswith("sqrt gave nan in the forward pass")
    assert "input 0: -1.0 ('x'" in text
    assert "test_anomaly.py" in text
    assert "return np.where(x > 0, np.sqrt(x), 0)" in text
    assert "Mask the input" in text


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_backward_anomaly_points_at_the_forward_line(create_graph):
    x = Tensor([[1.0, 0.0]], requires_grad=True)

    def step():
        root = x**0.5
        root.sum().backward(create_graph=create_graph)

    text = message(step)
    assert text.startswith("power gave inf in the backward pass")
    assert "[0, 1]" in text
    assert "root = x**0.5" in text
    assert x.grad is None


def test_a_graph_from_outside_is_checked_too():
    assert "sqrt" in message(Value(0.0).sqrt().backward)


def test_each_cause_gets_its_cure():
    assert "logsumexp" in message(lambda: Tensor([1000.0]).exp())
    assert "not finite already" in message(lambda: Tensor([[1.0, np.nan]]) @ np.ones((2, 3)))
    assert "not finite already" in message(lambda: Tensor([np.nan]).sum())
    assert "too large" in message(lambda: Value(1e200) * 1e200)
    assert "too large" in message(lambda: Value(1e200) ** 2)
    assert "too large" in message(lambda: Tensor([1e39]).astype(np.float32))
    assert "divide has no finite value" in message(lambda: Value(1.0) / 0)
    assert "power has no finite value" in message(lambda: Value(-4.0) ** 0.5)
    with pytest.warns(RuntimeWarning, match="empty"):
        assert "has no entries" in message(lambda: Tensor(np.zeros(0)).mean())
    assert "sqrt" in message(lambda: ag.grad(np.sqrt)(0.0))


@pytest.mark.full
def test_a_line_in_a_notebook_is_named_after_its_cell(tmp_path):
    cell = "import autograd\nwith autograd.detect_anomaly(): autograd.Value(-1.0).sqrt()"
    program = (
        "from IPython import InteractiveShell\n"
        f"print(InteractiveShell.instance().run_cell({cell!r}, True).error_in_exec)"
    )
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    text = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert "line: Cell In[1], line 2: with autograd" in text


def test_masks_and_open_bounds_are_no_anomaly():
    x = Tensor([1.0, 2.0], requires_grad=True)
    with detect_anomaly():
        ag.where([True, False], x.clip(0, None), -np.inf).logsumexp().backward(create_graph=True)
    assert x.grad.tolist() == [1, 0]
    assert np.isnan(Value(-1.0).log().data)  # the watch has ended


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("use", [lambda x: x, lambda x: x.ravel()[0]], ids=["whole", "entry"])
@pytest.mark.parametrize("x", [Value(1e-300, "x"), Tensor([1e-300], True, label="x")], ids=type)
def test_finite_gradients_that_overflow_in_their_sum_are_caught(x, use, create_graph):
    y = use(x) * 1e308 + use(x) * 1e308
    text = message(lambda: y.backward(create_graph=create_graph))
    assert text.startswith("the gradient of 'x' is inf")
    assert "overflowed in their sum" in text
