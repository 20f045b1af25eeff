"""`nn.diagnose` on modules of PyTorch and of `glassgrad.torch`."""

import numpy as np
import pytest

import autograd
import glassgrad.torch
import nn

X, Y = nn.datasets.moons(100, random_state=0)


@pytest.fixture(params=["glassgrad.torch", pytest.param("torch", marks=pytest.mark.full)])
def torch(request):
    torch = glassgrad.torch if request.param != "torch" else pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


def network(torch, function):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.fc1, self.norm = torch.nn.Linear(2, 16), torch.nn.BatchNorm1d(16)
            self.drop, self.fc2 = torch.nn.Dropout(0.1), torch.nn.Linear(16, 2)

        def forward(self, x):
            self.kept = self.norm(self.fc1(x.view(x.size(0), -1)))
            return self.fc2(self.drop(function(self.kept)))

    return Net()


def diagnose(torch, model, lr=0.01):
    adam = torch.optim.Adam(model.parameters(), lr=lr)
    X_, y = torch.tensor(X, dtype=torch.float32), torch.tensor(Y)
    return nn.diagnose(model, X_, y, loss=torch.nn.CrossEntropyLoss(), optimizer=adam)


@pytest.mark.parametrize(
    ("function", "lr", "kind", "place"),
    [
        (lambda h: h.relu().detach(), 0.01, "no gradient", "fc1"),
        (lambda h: (h - 20).relu(), 0.01, "dead units", "fc1"),
        (lambda h: (100 * h).tanh(), 0.01, "saturated units", "fc1"),
        (lambda h: h.t().reshape(-1, 16).relu(), 0.01, "examples leak", "reshape"),
        (lambda h: h.log(), 0.01, "NaN or infinity", "log"),
        (lambda h: h, 0.01, "no nonlinearity", "fc1"),
        (lambda h: h.relu(), 30.0, "rate too high", "optimiser"),
        (lambda h: h.relu(), 1e-8, "rate too low", "optimiser"),
    ],
)
def test_faults(torch, function, lr, kind, place):
    report = diagnose(torch, network(torch, function), lr)
    assert report.findings[0].kind == kind and place in report.findings[0].where
    autograd.explore(report)


def test_a_sound_model_and_the_seed_stay_as_they_were(torch):
    model = network(torch, lambda h: h.relu())
    model(torch.ones(4, 2))
    before = {name: x.clone() for name, x in model.state_dict().items()}
    torch.manual_seed(1)
    expected = torch.rand(3).tolist()
    torch.manual_seed(1)
    assert not diagnose(torch, model).findings
    assert torch.rand(3).tolist() == expected
    assert all(np.array_equal(x, before[name]) for name, x in model.state_dict().items())
    assert all(p.grad is None for p in model.parameters())


@pytest.mark.filterwarnings("ignore:.*broadcast")
def test_a_target_that_is_broadcast(torch):
    y = torch.tensor(X[:, 0], dtype=torch.float32)
    report = nn.diagnose(torch.nn.Linear(2, 1), X, y, loss=torch.nn.MSELoss())
    assert report.findings[0].kind == "output does not suit the loss"
