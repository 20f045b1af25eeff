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
    "multistep": lambda m, o: m.lr_scheduler.MultiStepLR(o, [7, 2, 7, 0], gamma=0.5),
    "exponential": lambda m, o: m.lr_scheduler.ExponentialLR(o, 0.9),
    "multiplicative": lambda m, o: m.lr_scheduler.MultiplicativeLR(o, lambda k: 1 - 1 / (k + 2)),
    "constant": lambda m, o: m.lr_scheduler.ConstantLR(o, 0.25, 3),
    "linear": lambda m, o: m.lr_scheduler.LinearLR(o, 0.2, 1.0, 4),
    "linear to 0": lambda m, o: m.lr_scheduler.LinearLR(o, 1.0, 0.0, 7),
    "polynomial": lambda m, o: m.lr_scheduler.PolynomialLR(o, 6, 2),
    "restarts": lambda m, o: m.lr_scheduler.CosineAnnealingWarmRestarts(o, 3),
    "longer restarts": lambda m, o: m.lr_scheduler.CosineAnnealingWarmRestarts(o, 2, 2, 0.01),
    "cycle": lambda m, o: m.lr_scheduler.OneCycleLR(o, [1.0, 0.5], 20),
    "three phases": lambda m, o: m.lr_scheduler.OneCycleLR(
        o, 2.0, epochs=3, steps_per_epoch=7, anneal_strategy="linear", three_phase=True
    ),
    "warm-up": lambda m, o: one_after_another(m, o, ["linear", "cosine"], [5]),
    "three in turn": lambda m, o: one_after_another(m, o, ["constant", "step", "linear"], [2, 9]),
    "chained": lambda m, o: m.lr_scheduler.ChainedScheduler(
        [SCHEDULES[name](m, o) for name in ("constant", "exponential")]
    ),
}


def one_after_another(m, o, names, milestones):
    return m.lr_scheduler.SequentialLR(o, [SCHEDULES[name](m, o) for name in names], milestones)


def two_groups(module, tensor):
    a, b = (tensor(1.0, requires_grad=True) for _ in range(2))
    return module.SGD([{"params": [a]}, {"params": [b], "lr": 0.2}], lr=1.0)


def rates(scheduler, epochs):
    seen = []
    for _ in range(epochs):
        seen.append([*scheduler.get_last_lr(), scheduler.optimizer.param_groups[0]["momentum"]])
        scheduler.optimizer.step()
        scheduler.step()
    return np.array(seen)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("step", lambda k: 0.5 ** (k // 3)),
        ("cosine", lambda k: 0.01 + 0.99 * math.cos(math.pi * k / 16) ** 2),
        ("lambda", lambda k: 1 / (k + 2)),
        ("exponential", lambda k: 0.9**k),
        ("constant", lambda k: 0.25 if k < 3 else 1),
        ("linear", lambda k: min(0.2 + 0.2 * k, 1)),
        ("restarts", lambda k: math.cos(math.pi * (k % 3) / 6) ** 2),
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


@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("made", ["before", "after"])
def test_a_schedule_resumes_whether_made_before_or_after_its_optimiser_is_loaded(make, made):
    first, optimizer = make(optim, two_groups(optim, Tensor)), two_groups(optim, Tensor)
    rates(first, 4)
    second = make(optim, optimizer) if made == "before" else None
    optimizer.load_state_dict(first.optimizer.state_dict())
    second = second or make(optim, optimizer)
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(rates(second, 12), rates(first, 12))


def driven(module, tensor, name, settings, arguments):
    scheduler = getattr(module.lr_scheduler, name)(two_groups(module, tensor), **settings)
    scheduler.optimizer.step()
    return [scheduler.step(x) or scheduler.get_last_lr() for x in arguments]


def test_a_plateau_lowers_the_rate_once_patience_is_spent():
    settings = {"patience": 1, "factor": 0.5, "min_lr": 0.3}
    seen = driven(optim, Tensor, "ReduceLROnPlateau", settings, [3, 2, 2, 2, 1, 1, math.nan])
    assert seen == [[lr, 0.2] for lr in (1, 1, 1, 0.5, 0.5, 0.5, 0.3)]


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ReduceLROnPlateau", {"patience": 2, "threshold": 0.1, "cooldown": 2}),
        ("ReduceLROnPlateau", {"mode": "max", "patience": 0, "min_lr": [0.01, 0]}),
        ("ReduceLROnPlateau", {"mode": "max", "threshold_mode": "abs", "threshold": 2.0}),
        ("CosineAnnealingWarmRestarts", {"T_0": 2, "T_mult": 3}),
    ],
)
def test_schedules_whose_step_takes_a_number_equal_pytorchs(name, settings):
    import torch

    numbers = np.random.default_rng(0).uniform(0, 20, 60).tolist()
    theirs = driven(torch.optim, torch.tensor, name, settings, numbers)
    np.testing.assert_allclose(driven(optim, Tensor, name, settings, numbers), theirs, rtol=1e-12)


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


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("level", [-2.0, 0.0, 2.0])
def test_a_flat_metric_of_any_sign_is_a_plateau_and_a_better_one_is_none(mode, level):
    settings, step = {"mode": mode, "patience": 1}, -0.01 if mode == "min" else 0.01
    flat = [Tensor(level, requires_grad=True) * 1] * 3
    assert driven(optim, Tensor, "ReduceLROnPlateau", settings, flat)[-1][0] == 0.1
    better = [level + k * step for k in range(5)]
    assert driven(optim, Tensor, "ReduceLROnPlateau", settings, better)[-1][0] == 1


RELATIVE = ["step", "multistep", "exponential", "multiplicative", "linear", "polynomial", "chained"]


@pytest.mark.parametrize("name", RELATIVE)
def test_chained_schedules_multiply(name):
    def alone(key):
        return rates(SCHEDULES[key](optim, two_groups(optim, Tensor)), 12)[:, 0]

    optimizer = two_groups(optim, Tensor)
    both = optim.ChainedScheduler([SCHEDULES[key](optim, optimizer) for key in (name, "multistep")])
    np.testing.assert_allclose(rates(both, 12)[:, 0], alone(name) * alone("multistep"))


@pytest.mark.parametrize(
    "make",
    [
        *map(SCHEDULES.get, ["restarts", "lambda", "cycle", "warm-up", "cosine"]),
        lambda m, o: m.LinearLR(o, 0.0),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_schedule_that_would_erase_another_is_refused(make, order):
    optimizer = two_groups(optim, Tensor)
    pair = [make(optim, optimizer), optim.MultiStepLR(optimizer, [2])][::order]
    with pytest.raises(ValueError, match="would erase"):
        rates(optim.ChainedScheduler(pair), 12)


def test_schedules_that_are_stepped_side_by_side_are_refused_too_but_may_take_turns():
    optimizer = two_groups(optim, Tensor)
    restarts, decay = SCHEDULES["restarts"](optim, optimizer), optim.ExponentialLR(optimizer, 0.5)
    for scheduler in (decay, decay, restarts, restarts, decay):
        scheduler.step()
    with pytest.raises(ValueError, match="CosineAnnealingWarmRestarts sets the rate anew"):
        restarts.step()
    assert restarts.last_epoch == 2 and restarts.get_last_lr()[0] == pytest.approx(0.125)


def test_a_state_that_the_dtype_cannot_hold_is_refused():
    optimizer = optim.Adam(with_gradients([1.0]))
    optimizer.step()
    state = optimizer.state_dict()
    state["state"][0]["exp_avg_sq"] = np.array([1e60])
    with pytest.raises(ValueError, match=r"exp_avg_sq has 1e\+60, which float32 cannot hold"):
        optimizer.load_state_dict(state)


def test_bad_schedules():
    optimizer = two_groups(optim, Tensor)
    with pytest.raises(ValueError, match="step_size"):
        optim.StepLR(optimizer, 0)
    with pytest.raises(ValueError, match="rate of -1"):
        optim.LambdaLR(optimizer, lambda k: -1)
    with pytest.raises(TypeError, match="validation_loss"):
        optim.ReduceLROnPlateau(optimizer).step()
    with pytest.raises(ValueError, match="more than its 3"):
        rates(optim.OneCycleLR(optimizer, 1.0, 3), 4)
    with pytest.raises(ValueError, match="1 rising milestones"):
        one_after_another(optim, optimizer, ["step", "cosine"], [1, 2])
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


@pytest.mark.parametrize("clip", [nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_clipping_a_used_up_iterator_is_refused(clip):
    parameters = iter(with_gradients([3.0]))
    clip(parameters, 1.0)
    with pytest.raises(ValueError, match="used up"):
        clip(parameters, 1.0)
