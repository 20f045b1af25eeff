"""What `gradcheck` takes, what it checks, and what it leaves behind."""

import copy
import math
import sys

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
from autograd import GradcheckError, Op, Tensor, Value, extend, gradcheck, no_grad

wrong = Op("wrong", np.sin, lambda g, out, x: g * np.sin(x))
X = np.random.default_rng(0).normal(size=(6, 3))


@pytest.mark.parametrize(
    "x",
    [
        2.0,
        2,
        np.float32(2),
        np.array(2.0),
        [1.0, 2],
        [[1, 2], [3, 4]],
        np.arange(1, 4),
        X[:, :1],
        X.T[::2],
        pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}),
        pd.Series([1.0, 2.0]),
        Value(2.0),
        Value(1.0) * 2,
        Tensor([1.0, 2.0]),
        Tensor([1, 2]),
        Tensor([1.0, 2.0], requires_grad=True, dtype=np.float32),
    ],
    ids=lambda x: type(x).__name__,
)
def test_any_kind_of_input_is_checked(x):
    assert gradcheck(lambda x: x.sin(), x).checked == ["x"]
    assert gradcheck(lambda x: wrong(x), x, raise_on_failure=False).culprits == ["wrong"]


def test_nested_inputs_and_several_outputs():
    def f(p, x, op):
        return {"loss": (p["w"] @ x).sum(), "rest": [op(p["b"]), x.argmax(), None, "text"]}

    point = {"w": X, "b": 0.5}, X[0]
    assert gradcheck(f, *point, autograd.sin).checked == ["p['w']", "p['b']", "x"]
    assert gradcheck(f, *point, wrong, raise_on_failure=False).affected == ["p['b']"]


def test_labels_and_untracked_tensors_beside_floats_are_held_fixed_and_listed():
    report = gradcheck(lambda z, y: nn.functional.cross_entropy(z, y), X, [0, 1, 2, 0, 1, 2])
    assert report.checked == ["z"] and report.notes == ["held fixed, as integers or untracked: y"]
    a = Tensor([1.0], requires_grad=True)
    assert gradcheck(lambda a, b: a * b, a, Tensor([2.0])).checked == ["a"]
    assert gradcheck(lambda x, names: x * len(names), 1.0, pd.Series(["a", "b"])).checked == ["x"]


def test_an_integer_that_is_used_as_a_node_is_checked():
    assert gradcheck(lambda x, y: x.sin() * y, 2, 3.0).checked == ["x", "y"]


def test_a_modules_parameters_are_checked_by_name():
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.Linear(2, 1))
    model[2].bias.requires_grad = False
    assert gradcheck(model, X).checked == ["x", "0.weight", "0.bias", "2.weight"]
    assert gradcheck(nn.Embedding(4, 2), [1, 1, 3]).checked == ["weight"]


def test_params_of_a_closure():
    layer, scale = nn.Linear(3, 2), Value(2.0)

    def loss():
        return (layer(X) * scale).tanh()

    assert gradcheck(loss, params=layer).checked == ["weight", "bias"]
    assert gradcheck(loss, params=[layer.bias, scale]).checked == ["layer.bias", "scale"]
    assert gradcheck(loss, params={"s": scale}).checked == ["s"]
    assert gradcheck(loss, params=layer.parameters()).checked == ["layer.weight", "layer.bias"]
    assert gradcheck(loss).checked == ["layer.weight", "layer.bias", "scale"]


def test_an_unused_input_is_mentioned():
    assert gradcheck(lambda x, y: x * x, 1.0, 2.0).notes == ["the output does not depend on y"]


def test_it_works_under_no_grad_and_around_a_transform():
    with no_grad():
        assert gradcheck(wrong, 1.0, raise_on_failure=False).culprits == ["wrong"]
        assert not (Tensor(1.0, requires_grad=True) * 2).requires_grad
    assert gradcheck(autograd.grad(lambda x: x.sin().prod()), [1.0, 2.0])


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((lambda: 1.0,), {}, ValueError, "nothing to check"),
        ((lambda: Tensor([1.0]) * 2,), {}, ValueError, "nothing to check"),
        ((autograd.sum, np.zeros(0)), {}, ValueError, "nothing to check"),
        ((lambda x: x > 0, 1.0), {}, ValueError, "no floating-point number"),
        ((lambda x: None, 1.0), {}, ValueError, "no floating-point number"),
        ((Value(1.0) * 2,), {}, TypeError, "needs a function"),
        ((autograd.sin, 1j), {"expected": np.cos}, TypeError, "complex"),
        ((autograd.sin, 1.0), {"order": 3}, ValueError, "order must be 1 or 2"),
        ((autograd.sin, 1.0), {"step": 0}, ValueError, "step must be"),
        ((autograd.sin, 1.0), {"rtol": -1}, ValueError, "rtol and atol"),
        ((autograd.sin, 1.0), {"atol": math.nan}, ValueError, "rtol and atol"),
        ((autograd.sin, 1.0), {"params": [X]}, TypeError, "params must be"),
        ((autograd.sin, 1.0), {"params": Tensor([1])}, TypeError, "only floats"),
        ((autograd.sin, X), {"expected": X[:2]}, ValueError, "outputs first"),
        ((autograd.sum, X), {"expected": X.T}, ValueError, r"\(3, 6\).*\(6, 3\)"),
        ((autograd.sin, 1.0), {"expected": {"z": 1.0}}, ValueError, "names 'z'"),
        ((autograd.sin, 1.0), {"expected": lambda x: None}, ValueError, "gave no gradient"),
        ((autograd.add, 1.0, 2.0), {"expected": 1.0}, ValueError, "a gradient for each"),
        ((lambda x, y: x * y, 1.0, 2.0), {"fixed": ["z"]}, ValueError, "'z', but .* x, y"),
        ((lambda x: x, 1.0), {"fixed": ["x"]}, ValueError, "nothing to check"),
        ((autograd.sin, 1.0), {"fixed": [0]}, TypeError, "list of names"),
        ((autograd.sin, 1.0), {"inexact": ["cos"]}, ValueError, "'cos', but .* calls sin"),
        ((autograd.sin, 1.0), {"inexact": "sin", "expected": 1.0}, ValueError, "goes with no"),
        ((autograd.sin, 1.0), {"reference": 1.0}, TypeError, "must be a function"),
        ((autograd.sin, 1.0), {"reference": lambda x: None}, TypeError, "must return"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, error, message):
    with pytest.raises(error, match=message):
        gradcheck(*arguments, **options)


def test_a_gradient_derived_by_hand():
    def f(w, b):
        return ((X @ w + b) ** 2).sum()

    def derived(w, b, factor=2):
        return factor * X.T @ (X @ w + b), 2 * (X @ w + b).sum()

    assert "right for w, b" in str(gradcheck(f, X[0], 0.5, expected=derived))
    assert gradcheck(f, X[0], 0.5, expected={"b": derived(X[0], 0.5)[1]})
    with pytest.raises(GradcheckError, match=r"0\.5 times what it should be") as caught:
        gradcheck(f, X[0], 0.5, expected=derived(X[0], 0.5, factor=1))
    assert caught.value.report.affected == ["w"]
    assert "the graph also gives" in str(caught.value)


def state_of(model):
    tensors = [*model.parameters(), *(buffer for _, buffer in model.named_buffers())]
    return (
        [
            (x.dtype, x.tolist(), x.requires_grad, x.grad is None or x.grad.tolist())
            for x in tensors
        ],
        [module.training for module in model.modules()],
        copy.deepcopy(extend.generator().bit_generator.state),
    )


@pytest.mark.parametrize("ending", ["pass", "fail", "first call raises", "later call raises"])
@pytest.mark.parametrize("reach", ["params", "closure", "hidden"])
def test_nothing_is_left_changed(ending, reach):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 1))
    model(X).sum().backward()
    before, calls, box = state_of(model), [], [model]

    def run(net):
        net.zero_grad()
        loss = (wrong if ending == "fail" else autograd.sin)(net(X)).sum()
        loss.backward()
        net.eval()
        calls.append(1)
        if len(calls) == {"first call raises": 1, "later call raises": 9}.get(ending):
            raise KeyboardInterrupt
        return loss

    f = (lambda: run(box[0])) if reach == "hidden" else (lambda: run(model))
    try:
        outcome = gradcheck(f, params=model if reach == "params" else None).verdict
    except GradcheckError:
        outcome = "fail"
    except KeyboardInterrupt:
        outcome = ending
    assert outcome == ending and state_of(model) == before


def test_inputs_are_left_as_they_were():
    array, tensor, value = X.copy(), Tensor(X, dtype=np.float32), Value(2.0)
    inner = value * 3
    inner.backward()
    assert gradcheck(lambda a, t, v: a * t * v, array, tensor, inner)
    assert np.array_equal(array, X)
    assert tensor.dtype == np.float32 and not tensor.requires_grad and tensor.grad is None
    inner.backward()  # its graph is still there
    assert (value.data, value.grad) == (2.0, 6.0)


def test_a_scalar_model_keeps_its_gradients_though_the_function_zeroes_them():
    model = nn.scalar.MLP(2, [2, 1])
    model([1.0, -2.0]).backward()
    before = [(p.data, p.grad) for p in model.parameters()]

    def loss():
        model.zero_grad()
        return model([0.5, 0.3]) ** 2

    assert gradcheck(loss)
    assert [(p.data, p.grad) for p in model.parameters()] == before


def test_fixed_inputs_and_parameters_are_not_asked_for_a_gradient():
    target, layer = Tensor(X, requires_grad=True), nn.Linear(3, 3)
    loss = Op("loss", lambda x, y: (x * y).sum(), lambda g, out, x, y: g * y, None)

    def f(x, p):
        return loss(layer(x), p["y"])

    assert gradcheck(f, X, {"y": target}, raise_on_failure=False).affected == ["p['y']"]
    assert gradcheck(f, X, {"y": target}, fixed=["p", "layer.bias"]).checked == [
        "x",
        "layer.weight",
    ]


def test_an_inexact_op_on_values_and_one_that_changes_the_shape():
    step = Op("step", lambda x: float(x > 0), lambda g, out, x: g)
    assert gradcheck(
        lambda x, y: step(x * y) * y.sin() + step(y), 0.3, 2.0, inexact="step", order=2
    )
    total = Op("total", np.sum, lambda g, out, x: 7 * g * np.ones(x.shape))
    assert gradcheck(lambda x: total(x.sin()) ** 2, X, inexact="total")
    report = gradcheck(lambda x: total(x * x.detach()), X, inexact="total", raise_on_failure=False)
    assert "the graph is cut" in report.faults[0].title


def test_views_from_before_the_check_follow_their_base_and_stay_views():
    w = Tensor(X[:3], requires_grad=True, dtype=np.float32)
    tied, row, held = w.T, w[0], w.data
    assert gradcheck(lambda x: (x @ w).sin() @ tied, X).checked == ["x", "w"]
    assert gradcheck(lambda r: r.sin() * w, row).checked == ["r", "w"]
    held[0, 1] = 7
    assert tied[1, 0] == row[1] == 7 and tied.dtype == np.float32
    (tied.sum() + row.sum()).backward()
    assert w.grad.tolist() == [[2, 2, 2], [1, 1, 1], [1, 1, 1]]


def test_tensors_and_modules_of_glassgrad_torch_are_this_engines(monkeypatch):
    from glassgrad import torch

    monkeypatch.setitem(sys.modules, "torch", torch)
    x, layer = torch.randn(4, 3), torch.nn.Linear(3, 2)
    report = gradcheck(lambda x, y: layer(x).max(1).values * y.std(), x, X, order=2)
    assert report and report.ops and report.checked == ["x", "y", "layer.weight", "layer.bias"]
    assert gradcheck(lambda x: wrong(x).max(1)[0], x, raise_on_failure=False).culprits == ["wrong"]
    assert gradcheck(lambda x: (x + (x.round() - x).detach()).sin(), x, inexact="detach")
    assert layer.weight.dtype == x.dtype == torch.float32 and not x.requires_grad


def test_complex_inputs_parameters_and_outputs():
    z, w = X[0] + 1j * X[1], Tensor(X[2] * 1j, requires_grad=True, dtype=np.complex64)
    report = gradcheck(lambda z, x, c: (z * w * x).exp() * abs(z) * c, z, X[3], 2j, order=2)
    assert report and report.checked == ["z", "x", "c", "w"] and w.dtype == np.complex64
    (fault,) = gradcheck(lambda z: wrong(wrong(z)), z, raise_on_failure=False).faults
    assert (fault.op, fault.calls) == ("wrong", 2)
    assert np.allclose(autograd.numerical_grad(lambda z: (abs(z) ** 2).sum())(z), 2 * z)


def test_complex_eigenvectors_are_checked_as_part_of_the_whole():
    report = gradcheck(lambda a: abs(np.linalg.eigh(a + a.conj().T)[1]), X[:3] + 1j * X[3:])
    assert report and "cannot run alone: 'eigenvectors'" in report.notes[0]
