import math

import numpy as np
import pytest

import nn
from autograd import Tensor
from nn.optim import LBFGS, lbfgs
from nn.optim.line_search import Trial, strong_wolfe


def rosenbrock(w):
    return (100 * (w[1:] - w[:-1] ** 2) ** 2 + (1 - w[:-1]) ** 2).sum()


def closure_of(optimizer, w, function=rosenbrock):
    def closure():
        optimizer.zero_grad()
        loss = function(w)
        loss.backward()
        return loss

    return closure


LINES = [
    (lambda t: -t / (t * t + 2), lambda t: (t * t - 2) / (t * t + 2) ** 2),
    (
        lambda t: (t + 0.004) ** 5 - 2 * (t + 0.004) ** 4,
        lambda t: (t + 0.004) ** 3 * (5 * t - 7.98),
    ),
    (lambda t: (t - 40) ** 2, lambda t: 2 * (t - 40)),
    (lambda t: -3 * t - math.log(1 - t) if t < 1 else math.nan, lambda t: -3 + 1 / (1 - t)),
]


@pytest.mark.parametrize(("f", "slope"), LINES)
@pytest.mark.parametrize("t", [1e-3, 0.3, 10.0, 1e3])
def test_the_line_search_meets_both_wolfe_conditions(f, slope, t):
    def evaluate(t):
        return Trial(t, f(t), slope(t), None)

    found = strong_wolfe(evaluate, evaluate(0.0), t, 0.0)
    assert f(found.t) <= f(0) + 1e-4 * found.t * slope(0)
    assert abs(slope(found.t)) <= 0.9 * abs(slope(0))


def test_it_finds_the_bottom_of_rosenbrocks_valley():
    w = Tensor([-1.2, 1.0, 0.5], requires_grad=True)
    optimizer = LBFGS([w], max_iter=200, tolerance_change=0, line_search_fn="strong_wolfe")
    optimizer.step(closure_of(optimizer, w))
    assert optimizer.converged
    np.testing.assert_allclose(w.numpy(), 1, atol=1e-7)


@pytest.mark.full
@pytest.mark.parametrize(
    "settings",
    [
        {"lr": 0.1, "max_iter": 1},
        {"lr": 0.3, "max_iter": 3, "history_size": 4},
        {"max_iter": 2, "max_eval": 50, "line_search_fn": "strong_wolfe"},
        {"lr": 30.0, "max_iter": 1, "max_eval": 50, "line_search_fn": "strong_wolfe"},
        {"lr": 0.001, "max_iter": 1, "max_eval": 50, "line_search_fn": "strong_wolfe"},
        {"line_search_fn": "strong_wolfe"},
    ],
)
def test_twenty_steps_equal_pytorch(settings):
    import torch

    ends = []
    for tensor, kind in [(Tensor, LBFGS), (torch.tensor, torch.optim.LBFGS)]:
        w = tensor(np.array([-1.2, 1.0, 0.5, -0.3]), requires_grad=True)
        optimizer = kind([w], **settings)
        losses = [optimizer.step(closure_of(optimizer, w)).item() for _ in range(20)]
        ends.append([*losses, *w.tolist()])
    np.testing.assert_allclose(*ends, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_logistic_coefficients_equal_scikit_learns(name):
    from sklearn import datasets, linear_model

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = (X - X.mean(0)) / X.std(0)
    theirs = linear_model.LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y)
    model = nn.Linear(X.shape[1], len(theirs.coef_), dtype=np.float64)
    history = nn.fit(
        model,
        X,
        y,
        loss=nn.BCEWithLogitsLoss() if len(theirs.coef_) == 1 else nn.CrossEntropyLoss(),
        penalty=lambda: model.weight.square().sum() / (2 * len(X)),
        optimizer=LBFGS(
            model.parameters(),
            max_iter=1,
            tolerance_grad=1e-8,
            tolerance_change=0,
            history_size=10,
            line_search_fn="strong_wolfe",
        ),
        epochs=1000,
    )
    assert history.stopped == "converged"
    assert history.epochs < 1.5 * theirs.n_iter_[0]
    np.testing.assert_allclose(model.weight.numpy(), theirs.coef_, atol=1e-4)


def bowl(w, **settings):
    """An optimiser on a badly scaled bowl, and a function that takes a step and gives w."""

    def closure():
        optimizer.zero_grad()
        loss = (np.arange(1, 13) ** 2 * (w - 1) ** 2).sum() + w.sum() ** 4
        loss.backward()
        return loss

    optimizer = LBFGS([w], max_iter=1, line_search_fn="strong_wolfe", **settings)
    return optimizer, lambda: (optimizer.step(closure), w.numpy())[1]


@pytest.mark.parametrize("rows", [1, 3, 32])
def test_blocks_of_any_size_give_the_direction_of_the_dense_formula(rows, monkeypatch):
    monkeypatch.setattr(lbfgs, "_BLOCK_ROWS", rows)
    optimizer, step = bowl(w := Tensor(np.zeros(12), requires_grad=True), history_size=5)
    points, gradients = [w.numpy()], []
    for _ in range(12):
        points.append(step())
        gradients.append(optimizer.state[w]["prev_flat_grad"])
    pairs = list(zip(np.diff(points[:-1], axis=0), np.diff(gradients, axis=0), strict=True))[-5:]
    s, y = pairs[-1]
    H = np.eye(12) * (s @ y) / (y @ y)
    for s, y in pairs:
        V = np.eye(12) - np.outer(y, s) / (s @ y)
        H = V.T @ H @ V + np.outer(s, s) / (s @ y)
    np.testing.assert_allclose(optimizer.state[w]["d"], -H @ gradients[-1], rtol=1e-8)


def test_a_state_with_a_vector_for_each_step_goes_on(monkeypatch):
    monkeypatch.setattr(lbfgs, "_BLOCK_ROWS", 1)
    optimizer, step = bowl(w := Tensor(np.zeros(12), requires_grad=True))
    for _ in range(5):
        step()
    saved = optimizer.state_dict()
    for key in "old_stps", "old_dirs", "ro":
        saved["state"][0][key] = [x.item() if key == "ro" else x[0] for x in saved["state"][0][key]]
    other, other_step = bowl(Tensor(w.numpy(), requires_grad=True))
    other.load_state_dict(saved)
    np.testing.assert_array_equal(other_step(), step())


@pytest.mark.full
@pytest.mark.parametrize("steps", [1, 4])
def test_it_goes_on_from_a_state_that_pytorch_saved(steps, tmp_path):
    import torch

    from glassgrad.torch import load

    theirs = torch.tensor(np.array([-1.2, 1.0, 0.5]), requires_grad=True)
    reference = torch.optim.LBFGS([theirs], lr=0.5, max_iter=1)
    for _ in range(steps):
        reference.step(closure_of(reference, theirs))
    torch.save(reference.state_dict(), tmp_path / "state.pt")
    optimizer = LBFGS([ours := Tensor(theirs.tolist(), requires_grad=True)])
    optimizer.load_state_dict(load(tmp_path / "state.pt"))
    for _ in range(3):
        reference.step(closure_of(reference, theirs))
        optimizer.step(closure_of(optimizer, ours))
    np.testing.assert_allclose(ours.numpy(), theirs.tolist())


def test_a_resumed_run_equals_an_unbroken_one():
    w = Tensor([-1.2, 1.0], requires_grad=True)
    optimizer = LBFGS([w], max_iter=5, line_search_fn="strong_wolfe")
    optimizer.step(closure_of(optimizer, w))
    twin, state = Tensor(w.numpy(), requires_grad=True), optimizer.state_dict()
    optimizer.step(closure_of(optimizer, w))
    other = LBFGS([twin])
    other.load_state_dict(state)
    other.step(closure_of(other, twin))
    assert twin.tolist() == w.tolist()


def test_ctrl_c_in_a_line_search_leaves_the_last_accepted_point():
    w = Tensor([-1.2, 1.0], requires_grad=True)
    optimizer = LBFGS([w], line_search_fn="strong_wolfe")

    def interrupted(w):
        if w.tolist() != [-1.2, 1.0]:
            raise KeyboardInterrupt
        return rosenbrock(w)

    with pytest.raises(KeyboardInterrupt):
        optimizer.step(closure_of(optimizer, w, interrupted))
    assert w.tolist() == [-1.2, 1.0]


def test_misuse():
    w = Tensor([1.0], requires_grad=True)
    with pytest.raises(TypeError, match="closure"):
        LBFGS([w]).step()
    with pytest.raises(RuntimeError, match="backward"):
        LBFGS([w]).step(lambda: w.sum())
    with pytest.raises(ValueError, match="strong_wolfe"):
        LBFGS([w], line_search_fn="armijo")
    with pytest.raises(ValueError, match="one group"):
        LBFGS([{"params": [w]}, {"params": [w.detach()]}])
