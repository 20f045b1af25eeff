"""Making, updating and showing tensors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Tensor, Value, no_grad


def test_data_is_copied_in_and_out():
    array = np.ones(2)
    t = Tensor(array)
    array[0] = t.numpy()[1] = np.array(t)[1] = 5
    for twin in (Tensor(t), t.astype(float), t.flatten(), t.copy(), t.detach().copy()):
        twin += 1
        twin[0] = 7
    assert t.tolist() == [1, 1]


@pytest.mark.parametrize(
    "data", [[[1, 0]], np.array([[True, False]]), pd.DataFrame({"a": [1], "b": [False]})]
)
def test_tracked_data_becomes_float64(data):
    t = Tensor(data, requires_grad=True)
    assert (t.dtype, t.tolist()) == (np.float64, [[1, 0]])


@pytest.mark.parametrize(
    ("data", "cause"),
    [(["1"], "dtype"), ([1, None], "other things"), (np.ma.array([1]), "mask")],
)
def test_bad_data_is_refused(data, cause):
    for use in (Tensor, Tensor(1.0).__mul__):
        with pytest.raises(TypeError, match=cause):
            use(data)


@pytest.mark.parametrize("number", [3, 3.0, np.float64(3), np.int64(3), Value(3.0)])
def test_numbers_never_widen_float32(number):
    t = Tensor([1.0, 2.0], True, np.float32)
    results = [number * t, t**number, number**t, np.maximum(number, t), np.where(t > 1, number, t)]
    if not isinstance(number, Value):
        results += [np.hstack([number, t]), np.append(t, number), np.diff(t, prepend=number)]
    assert {(y.dtype.name, y.requires_grad) for y in results} == {("float32", True)}


def test_updates_in_place():
    w = same = Tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(RuntimeError, match="no_grad"):
        w -= 1
    with pytest.raises(RuntimeError, match="no_grad"):
        w[0] = 1
    total = ag.zeros(2)
    total += w * w
    with no_grad():
        w -= 1
        w[Tensor([0])] = w[1] * 4
    total.sum().backward()
    w.data -= 0.5 * w.grad
    assert w is same
    assert (w.tolist(), w.grad.tolist()) == ([3, -1], [2, 4])


def test_lists_are_arrays_to_an_op():
    assert_array_equal(ag.add([1, 2], [3, 4]), [4, 6])
    assert_array_equal(ag.multiply((1, 2), 2), [2, 4])
    a, b = Value(1.0), Value(2.0)
    (ag.mean([a, b]) + ag.sum(ag.square([[a, 3], [b, b]]))).backward()
    assert (a.grad, b.grad) == (2.5, 8.5)


def test_backward_needs_one_number_or_a_gradient():
    t = Tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(ValueError, match=r"\(2,\)"):
        t.backward()
    with pytest.raises(ValueError, match=r"\(3,\)"):
        t.backward([1, 2, 3])
    (t * t).backward([1, 10])
    assert_allclose(t.grad, [2, 40])


def test_tensors_in_a_notebook():
    t = Tensor([1.0, 2.5], requires_grad=True, label="t")
    total = t.sum()
    assert repr(t) == "Tensor([1. , 2.5], label='t', requires_grad=True)"
    assert repr(total) == "Tensor(3.5, op=sum)"
    assert f"{total:.2f} {t:.1e} {Value(2):5.1f}" == "3.50 [1.0e+00, 2.5e+00]   2.0"
    assert (len(t), [x.item() for x in t], 2.5 in t, 3 in t) == (2, [1, 2.5], True, False)
    assert len(repr(ag.zeros(1000, 1000))) < 500


def test_a_tracked_tensor_can_be_plotted():
    from matplotlib.figure import Figure

    t = ag.linspace(0, 1, 3, requires_grad=True)
    (line,) = Figure().subplots().plot(t, t * t)
    assert_array_equal(line.get_xydata(), [[0, 0], [0.5, 0.25], [1, 1]])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("zeros", [(2, 3)]),
        ("ones", [2]),
        ("full", [(2, 1), 7]),
        ("eye", [2, 3, 1]),
        ("arange", [1, 7, 2]),
        ("linspace", [0, 1, 4]),
        ("zeros_like", [np.ones(2, np.float32)]),
        ("ones_like", [np.ones(2, np.float32)]),
        ("full_like", [np.ones(2, np.float32), 2.5]),
    ],
)
def test_creation_is_as_in_numpy(name, arguments):
    expected = getattr(np, name)(*arguments)
    assert_array_equal(getattr(ag, name)(*arguments).numpy(), expected, strict=True)
    leaf = getattr(ag, name)(*arguments, dtype=np.float32, requires_grad=True)
    assert (leaf.op, leaf.requires_grad, leaf.dtype) == (None, True, np.float32)
