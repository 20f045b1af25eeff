import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor
from nn import optim
from nn.optim import update

CASES = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3}),
    ("SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"lr": 0.05, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"lr": 0.05, "betas": (0.0, 0.9)}),
    ("AdamW", {"lr": 0.05}),
    ("Adadelta", {"rho": 0.8, "weight_decay": 0.1}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
]
cases = pytest.mark.parametrize(("name", "settings"), CASES)
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(16, 3)), RNG.normal(size=(16, 2))
START = RNG.normal(size=(3, 2)), RNG.normal(size=2), np.array(0.7)


def loss_of(parameters, x, y):
    w, b, gain = parameters
    return (((x @ w + b).tanh() * gain - y) ** 2).mean()


def fresh(dtype=np.float64):
    return [Tensor(p, requires_grad=True, dtype=dtype) for p in START]


def stepper(parameters, optimizer):
    def step(x, y):
        optimizer.zero_grad()
        loss_of(parameters, x, y).backward()
        optimizer.step()

    return step


def train(parameters, optimizer, steps, x=X, y=Y):
    for _ in range(steps):
        stepper(parameters, optimizer)(x, y)


def assert_close(ours, theirs, tolerance=1e-12):
    for p, q in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(p.numpy(), q.detach().numpy(), rtol=tolerance, atol=tolerance)


def test_adam_follows_the_paper():
    w = Tensor([1.0, -2.0], requires_grad=True)
    optimizer = optim.Adam([w], lr=0.1, eps=0.01)
    expected, m, v = np.array([1.0, -2.0]), 0, 0
    for t in range(1, 30):
        g = 3 * expected**2
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        expected = expected - 0.1 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 0.01)
        optimizer.zero_grad()
        (w**3).sum().backward()
        optimizer.step()
    np.testing.assert_allclose(w.numpy(), expected, rtol=1e-12)


def test_momentum_sums_a_geometric_series():
    w = Tensor(0.0, requires_grad=True)
    optimizer = optim.SGD([w], lr=1.0, momentum=0.5)
    w.grad = 1.0
    for _ in range(3):
        optimizer.step()
    assert w.item() == -(1 + 1.5 + 1.75)
    assert w.grad.item() == 1.0


@pytest.mark.full
@cases
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
def test_twenty_steps_equal_pytorch(name, settings, dtype, tolerance):
    import torch

    def groups(parameters):
        return [{"params": parameters[:1], "lr": 0.02}, {"params": parameters[1:]}]

    ours = fresh(dtype)
    theirs = [torch.tensor(p.numpy(), requires_grad=True) for p in ours]
    x, y = X.astype(dtype), Y.astype(dtype)
    our_optimizer = getattr(optim, name)(groups(ours), **settings)
    their_optimizer = getattr(torch.optim, name)(groups(theirs), **settings)
    train(ours, our_optimizer, 20, x, y)
    train(theirs, their_optimizer, 20, torch.tensor(x), torch.tensor(y))
    assert_close(ours, theirs, tolerance)

    # PyTorch's state has our keys, so a run that began there can go on here.
    our_optimizer = getattr(optim, name)(groups(ours))
    our_optimizer.load_state_dict(their_optimizer.state_dict())
    train(ours, our_optimizer, 5, x, y)
    train(theirs, their_optimizer, 5, torch.tensor(x), torch.tensor(y))
    assert_close(ours, theirs, tolerance)


@cases
def test_float32_stays_float32(name, settings):
    parameters = fresh(np.float32)
    optimizer = getattr(optim, name)(parameters, **{**settings, "lr": np.float64(0.01)})
    train(parameters, optimizer, 2)
    entries = update.with_gradients(optimizer.param_groups)
    for tensor, new in update.updates(optimizer._update, entries, optimizer.state):
        assert new.dtype == tensor.dtype


@cases
@pytest.mark.parametrize("resume", ["state_dict", "deepcopy", "pickle"])
def test_a_resumed_run_equals_an_unbroken_one(name, settings, resume):
    parameters = fresh()
    optimizer = getattr(optim, name)(parameters, **settings)
    train(parameters, optimizer, 3)
    state, twins = optimizer.state_dict(), copy.deepcopy(parameters)
    if resume == "deepcopy":
        twins, other = copy.deepcopy((parameters, optimizer))
    elif resume == "pickle":
        twins, other = pickle.loads(pickle.dumps((parameters, optimizer)))
    train(parameters, optimizer, 4)
    if resume == "state_dict":
        other = getattr(optim, name)(twins)
        other.load_state_dict(state)
    train(twins, other, 4)
    assert_close(twins, parameters, 0)


@cases
def test_an_empty_state_starts_afresh(name, settings):
    parameters, twins = fresh(), fresh()
    optimizer = getattr(optim, name)(parameters, **settings)
    empty = optimizer.state_dict()
    train(parameters, optimizer, 3)
    optimizer.load_state_dict(empty)
    for p, start in zip(parameters, START, strict=True):
        p.data = start
    train(parameters, optimizer, 3)
    train(twins, getattr(optim, name)(twins, **settings), 3)
    assert_close(parameters, twins, 0)


def test_plain_sgd_keeps_no_state():
    parameters = fresh()
    optimizer = optim.SGD(parameters, lr=0.1)
    train(parameters, optimizer, 2)
    assert not optimizer.state


def test_a_state_that_does_not_fit_changes_nothing():
    parameters = fresh()
    optimizer = optim.Adam(parameters, lr=0.5)
    train(parameters, optimizer, 1)
    with pytest.raises(ValueError, match="another kind"):
        optimizer.load_state_dict(optim.SGD(parameters).state_dict())
    with pytest.raises(ValueError, match=r"\[2\] parameters"):
        optimizer.load_state_dict(optim.Adam(parameters[:2]).state_dict())
    backwards = optim.Adam(parameters[::-1])
    backwards.step()
    with pytest.raises(ValueError, match="shape"):
        optimizer.load_state_dict(backwards.state_dict())
    assert optimizer.param_groups[0]["lr"] == 0.5


def test_a_parameter_listed_twice_is_stepped_once_and_a_frozen_one_never():
    w, frozen, unused = (Tensor(1.0, requires_grad=True) for _ in range(3))
    (w + frozen).backward()
    frozen.requires_grad = False
    optim.SGD([w, w, frozen, unused], lr=0.25, weight_decay=1.0).step()
    assert (w.item(), frozen.item(), unused.item()) == (0.5, 1.0, 1.0)


def test_a_step_leaves_the_graph_and_the_gradients_as_they_were():
    w = Tensor([3.0], requires_grad=True)
    loss = (w * w).sum()
    loss.backward()
    optim.Adam([w], lr=1.0).step()
    loss.backward()
    assert w.grad.item() == 12


@pytest.mark.parametrize(("where", "applied"), [("descent._adam", 0), ("optimizer.assign", 1)])
def test_ctrl_c_leaves_no_half_step(monkeypatch, where, applied):
    parameters, twins = fresh(), fresh()
    optimizer = optim.Adam(parameters)
    module, name = where.split(".")
    module = sys.modules[f"nn.optim.{module}"]
    plain, calls = getattr(module, name), []

    def interrupting(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return plain(*arguments)

    monkeypatch.setattr(module, name, interrupting)
    with pytest.raises(KeyboardInterrupt):
        train(parameters, optimizer, 1)
    train(parameters, optimizer, 2)
    train(twins, optim.Adam(twins), 2 + applied)
    assert_close(parameters, twins, 0)


def test_the_averages_of_a_dead_unit_reach_zero():
    w = Tensor([1.0], requires_grad=True, dtype=np.float32)
    optimizer = optim.Adam([w])
    for step in range(1100):
        w.grad = float(step == 0)
        optimizer.step()
    assert optimizer.state[w]["exp_avg"].item() == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda p: optim.SGD([]), "no parameters"),
        (lambda p: optim.SGD(nn.Linear(1, 1)), r"model.parameters\(\)"),
        (lambda p: optim.SGD(set(p)), "fixed order"),
        (lambda p: optim.SGD([autograd.Value(1.0)]), "Values"),
        (lambda p: optim.SGD([p[0] * 2]), "only leaves"),
        (lambda p: optim.SGD(p, lr=-1), "lr must be"),
        (lambda p: optim.SGD(p, lr=float("nan")), "lr must be"),
        (lambda p: optim.SGD(p, lr="0.1"), "lr must be"),
        (lambda p: optim.SGD(p, nesterov=True), "momentum"),
        (lambda p: optim.SGD([{"params": p, "learning_rate": 1}]), "learning_rate"),
        (lambda p: optim.SGD([{"params": p}, {"params": p[0]}]), "two groups"),
        (lambda p: optim.Adam(p, betas=(0.9, 1.0)), "betas"),
        (lambda p: optim.Adam(p, fused=True), "fused"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(fresh())


def test_a_tracked_rate_is_refused_since_it_would_get_no_gradient():
    with pytest.raises(ValueError, match="lr must be a number"):
        optim.SGD([Tensor([1.0], requires_grad=True)], lr=Tensor(0.1, requires_grad=True))


@cases
def test_a_compiled_step_equals_the_eager_one(name, settings):
    parameters, twins = fresh(np.float32), fresh(np.float32)
    x, y = X.astype(np.float32), Y.astype(np.float32)
    step = stepper(twins, getattr(optim, name)(twins, **settings))
    step = autograd.compile(step, backend="numpy", strict=True)
    for _ in range(6):
        step(x, y)
    train(parameters, getattr(optim, name)(parameters, **settings), 6, x, y)
    assert_close(parameters, twins, 1e-5)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "RMSprop", "Adagrad"])
def test_float16_weights_move_as_float64_ones_do(name):
    narrow, wide = (Tensor([1.0] * 3, requires_grad=True, dtype=d) for d in ("f2", "f8"))
    for w in (narrow, wide):
        optimizer = getattr(optim, name)([w], lr=0.01)
        for _ in range(3):
            w.grad = np.array([0, 0.001, 1])
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
    assert narrow.dtype == np.float16
    np.testing.assert_allclose(narrow.numpy(), wide.numpy(), atol=3 * 2.0**-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_centred_rmsprop_stays_finite_on_a_steady_gradient(dtype):
    w = Tensor(np.zeros(50), requires_grad=True, dtype=dtype)
    optimizer = optim.RMSprop([w], alpha=0.9, centered=True)
    w.grad = np.linspace(0.1, 5, 50)
    for _ in range(500):
        optimizer.step()
    assert np.isfinite(w.numpy()).all() and (w.numpy() < 0).all()


def test_importing_allocates_no_large_block(pytestconfig):
    code = (
        "import autograd, tracemalloc as t; t.start(); import nn; print(t.get_traced_memory()[1])"
    )
    peak = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath)
    assert int(peak) < 1 << 24


def test_named_parameters_serve_as_parameters():
    layer = nn.Linear(2, 1)
    params = nn.optim.SGD(layer.named_parameters()).param_groups[0]["params"]
    assert list(map(id, params)) == [id(layer.weight), id(layer.bias)]
