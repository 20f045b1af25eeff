import math

import numpy as np
import pytest

import nn
from autograd import Tensor
from nn import optim

SCHEDULES = {
    "step": lambda m, o: m.lr_scheduler.StepLR(o, 3, gamma=0.5),
    "cosine": lambda m, o: m.lr_scheduler.CosineAnnealingLR(o, 8, eta_min=0.01),
    "lambda": lambda m, o: m.lr_scheduler.LambdaLR(o, [lambda k: 1 / (k + 2), lambda k: 0.9**k]),
}


def two_groups(module, tensor):
    a, b = (tensor(1.0, requires_grad=True) for _ in range(2))
    return module.SGD([{"params": [a]}, {"params": [b], "lr": 0.2}], lr=1.0)


def rates(scheduler, epochs):
    seen = []
    for _ in range(epochs):
        seen.append(list(scheduler.get_last_lr()))
        scheduler.optimizer.step()
        scheduler.step()
    return np.array(seen)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("step", lambda k: 0.5 ** (k // 3)),
        ("cosine", lambda k: 0.01 + 0.99 * math.cos(math.pi * k / 16) ** 2),
        ("lambda", lambda k: 1 / (k + 2)),
    ],
)
def test_rates_follow_their_formulas_and_resume(name, formula):
    first, second = (SCHEDULES[name](optim, two_groups(optim, Tensor)) for _ in range(2))
    before = rates(first, 4)
    second.optimizer.load_state_dict(first.optimizer.state_dict())
    second.load_state_dict(first.state_dict())
    np.testing.assert_allclose([*before[:, 0], *rates(second, 5)[:, 0]], [*map(formula, range(9))])


@pytest.mark.full
@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_rates_equal_pytorch(make):
    import torch

    ours = rates(make(optim, two_groups(optim, Tensor)), 20)
    theirs = rates(make(torch.optim, two_groups(torch.optim, torch.tensor)), 20)
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def fine_tuning_rates(module, tensor):
    """A second cosine schedule, after the first has ended and a rate was set by hand."""
    optimizer = two_groups(module, tensor)
    rates(module.lr_scheduler.CosineAnnealingLR(optimizer, 4), 3)
    optimizer.param_groups[0]["lr"] = 0.001
    return rates(module.lr_scheduler.CosineAnnealingLR(optimizer, 4), 5)


def test_a_cosine_schedule_starts_from_the_rate_in_force():
    expected = 0.001 * np.cos(np.pi * np.arange(5) / 8) ** 2
    np.testing.assert_allclose(fine_tuning_rates(optim, Tensor)[:, 0], expected, atol=1e-18)


@pytest.mark.full
def test_a_second_cosine_schedule_equals_pytorchs():
    import torch

    theirs = fine_tuning_rates(torch.optim, torch.tensor)
    np.testing.assert_allclose(fine_tuning_rates(optim, Tensor), theirs, rtol=1e-12)


def test_bad_schedules():
    optimizer = two_groups(optim, Tensor)
    with pytest.raises(ValueError, match="step_size"):
        optim.StepLR(optimizer, 0)
    with pytest.raises(ValueError, match="rate of -1"):
        optim.LambdaLR(optimizer, lambda k: -1)
    with pytest.raises(ValueError, match="another kind"):
        optim.StepLR(optimizer, 1).load_state_dict(
            optim.CosineAnnealingLR(optimizer, 1).state_dict()
        )


def with_gradients(*gradients):
    parameters = [nn.Parameter(np.zeros(np.shape(g), np.float32)) for g in gradients]
    for p, g in zip(parameters, gradients, strict=True):
        p.grad = np.array(g)
    return parameters


@pytest.mark.parametrize("order", [1, 2, 3, math.inf])
@pytest.mark.parametrize("size", [0.01, 1.0, 1e30])
def test_clipping_scales_all_gradients_as_one_vector(order, size):
    vector = np.array([3.0, -4.0, 12.0]) * size
    a, b = with_gradients(vector[:2], vector[2])
    norm = nn.utils.clip_grad_norm_([a, b, a, nn.Parameter([1.0])], 2.0, order)
    assert norm.item() == pytest.approx(np.linalg.norm(vector, order), rel=1e-6)
    expected = vector * min(1, 2 / np.linalg.norm(vector, order))
    np.testing.assert_allclose([*a.grad.numpy(), b.grad.item()], expected, rtol=1e-6)
    assert a.grad.dtype == norm.dtype == np.float32


def test_clipping_by_value():
    (p,) = with_gradients([-3.0, 0.5, 2.0])
    nn.utils.clip_grad_value_(p, 1.0)
    assert p.grad.tolist() == [-1.0, 0.5, 1.0]
