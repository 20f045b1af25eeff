"""`nn.fit` on the modules, optimisers, loaders and tensors of `glassgrad.torch`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nn
from glassgrad import torch

X, Y = nn.datasets.moons(48, random_state=0)


def parts(torch):
    """A program in which `max`, `std` and `transpose` need PyTorch's meaning."""

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden, self.out = torch.nn.Linear(2, 4), torch.nn.Linear(4, 2)
            self.norm = torch.nn.BatchNorm1d(4)

        def forward(self, x):
            x = (x - x.max(0).values) / x.std(0)
            return self.out(self.norm(self.hidden(x)).tanh())

    def loss(output, y):
        return torch.nn.functional.cross_entropy(output, y) * y.max(0).values

    model, rng = Net().double(), np.random.default_rng(0)
    with torch.no_grad():
        for p in model.parameters():
            p.copy_(torch.tensor(rng.normal(size=tuple(p.shape))))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))
    loader = torch.utils.data.DataLoader(rows, batch_size=16)
    return model, loss, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5), loader


def by_hand(torch):
    (model, loss, optimizer, scheduler, loader), losses = parts(torch), []
    for _ in range(3):
        for x, y in loader:
            optimizer.zero_grad()
            (value := loss(model(x), y)).backward()
            optimizer.step()
            losses.append(value.item())
        scheduler.step()
    return np.reshape(losses, (3, -1)).mean(1), model.out.weight.tolist()


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("from_loader", [False, True])
@pytest.mark.parametrize("library", ["ours", pytest.param("PyTorch", marks=pytest.mark.full)])
@pytest.mark.filterwarnings("error")
def test_a_fit_equals_the_loop_written_by_hand(library, from_loader, compile):
    losses, weight = by_hand(torch if library == "ours" else pytest.importorskip("torch"))
    model, loss, optimizer, scheduler, loader = parts(torch)
    data = (loader,) if from_loader else loader.dataset.tensors
    options = {} if from_loader else {"batch_size": 16, "shuffle": False}
    options |= {"optimizer": optimizer, "scheduler": scheduler, "validation": loader}
    history = nn.fit(model, *data, loss=loss, epochs=3, compile=compile, **options)
    assert_allclose(history.loss, losses, rtol=1e-9)
    assert_allclose(model.out.weight.tolist(), weight, rtol=1e-9)


def test_the_best_and_the_starting_weights_are_snapshots():
    model, loss, optimizer, *_ = parts(torch)
    start, options = model.out.weight.tolist(), {"optimizer": optimizer, "epochs": 9}
    with pytest.raises(nn.DivergenceError):
        nn.fit(model, X, Y, loss=lambda z, y: loss(z, y) * 1e300 * 1e300, **options)
    assert model.out.weight.tolist() == start
    history = nn.fit(model, X, Y, loss=loss, validation=(X, 1 - Y), patience=2, **options)
    assert history.best_epoch < history.epochs
    now = loss(model.eval()(torch.tensor(X)), torch.tensor(1 - Y)).item()
    assert now == pytest.approx(min(history.val_loss))


def test_its_losses_are_known_as_those_of_nn_are():
    def run(library):
        model = library.Linear(2, 2).double()
        model.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
        loss = library.CrossEntropyLoss(torch.tensor([0.0, 3.0]))
        options = {"batch_size": 2, "shuffle": False, "metrics": "accuracy", "validation": 0.25}
        return nn.fit(model, X, Y, loss=loss, epochs=2, **options)

    ours, expected = run(torch.nn), run(nn)
    assert_allclose([*ours.values()], [*expected.values()])


@pytest.mark.parametrize("library", [nn, torch.nn])
@pytest.mark.parametrize("compile", [False, True])
def test_a_model_that_writes_to_its_input_leaves_the_data_alone(library, compile):
    class Shifting(library.Linear):
        def forward(self, x):
            x -= 1
            return super().forward(x)

    rows, model = X.copy(), Shifting(2, 1).double()
    options = {"optimizer": nn.optim.SGD(model.parameters(), 0.0), "compile": compile}
    history = nn.fit(model, rows, Y, loss=library.MSELoss(), epochs=5, batch_size=None, **options)
    assert (rows == X).all() and history.loss == pytest.approx(history.loss[:1] * 5)
