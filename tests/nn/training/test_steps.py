"""When `fit` compiles, and that the result is the same when it does."""

import functools
import itertools
import time

import numpy as np
import pytest

import autograd
import nn
from nn import functional as F
from nn.optim import LBFGS, SGD, Adam, AdamW, RMSprop
from nn.training.steps import is_ours

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(400, 4)), RNG.integers(0, 3, 400)


@pytest.fixture
def compiled_calls(monkeypatch):
    """The rows of each call that `fit` gives to its compiled step, which here stays eager."""
    calls = []

    def pretend(step):
        return lambda *batch: calls.append(len(batch[0])) or step(*map(autograd.Tensor, batch))

    monkeypatch.setattr(autograd, "compile", pretend)
    return calls


@pytest.fixture
def cheap_builds(monkeypatch):
    """Builds that pay after about 60 steps of the small network, so that runs can be short."""
    monkeypatch.setattr(nn.training.steps, "BUILD", 0.011)
    monkeypatch.setattr(nn.training.steps, "BUILD_PER_NODE", 0.0)


def run(model=None, **options):
    options = {"loss": F.cross_entropy, "epochs": 10, "advice": False, **options}
    return nn.fit(model or nn.MLP([4, 8, 3]), X, LABELS, **options)


@pytest.mark.parametrize(
    ("model", "shape", "epochs", "compiles"),
    [
        (lambda: nn.MLP([4, 100, 3]), (150, 4), 200, False),
        (lambda: nn.MLP([64, 64, 10]), (1792, 64), 5, False),
        (lambda: nn.MLP([64, 64, 10]), (1792, 64), 200, True),
        (lambda: nn.MLP([784, 256, 10]), (3200, 784), 5, True),
        (lambda: nn.ResNet([1], in_channels=1), (320, 1, 28, 28), 1, False),
        (lambda: nn.ResNet([1], in_channels=1), (320, 1, 28, 28), 5, True),
    ],
)
def test_auto_weighs_the_planned_work(monkeypatch, model, shape, epochs, compiles):
    class CompiledError(Exception):
        pass

    class EagerError(Exception):
        pass

    def stop(error, *arguments):
        raise error

    monkeypatch.setattr(autograd, "compile", lambda step: functools.partial(stop, CompiledError))
    with pytest.raises(CompiledError if compiles else EagerError):
        nn.fit(
            model(),
            np.zeros(shape, np.float32),
            np.zeros(shape[0], int),
            loss=F.cross_entropy,
            epochs=epochs,
            batch_size=32 if shape[0] > 200 else None,
            after_step=functools.partial(stop, EagerError),
        )


def test_a_short_last_batch_is_built_only_if_it_pays_itself(cheap_builds, compiled_calls):
    run()
    assert compiled_calls == [32] * 120
    run(epochs=80, batch_size=300)
    assert compiled_calls[120:] == [300, 100] * 80


def test_true_and_false_override(cheap_builds, compiled_calls):
    run(compile=False)
    assert not compiled_calls
    run(epochs=1, loss=lambda z, y: F.cross_entropy(z, y), compile=True)
    assert compiled_calls == [32] * 12 + [16]


def test_a_run_that_may_stop_early_first_proves_to_be_long(cheap_builds, compiled_calls):
    options = {"epochs": 1000, "batch_size": None}
    run(callback=lambda history: history.epochs == 5, **options)
    assert not compiled_calls
    run(callback=lambda history: history.epochs == 40, **options)
    assert 10 < len(compiled_calls) < 35


def test_the_choice_ignores_the_clock_and_leaves_no_trace(
    cheap_builds, compiled_calls, monkeypatch
):
    def result(compile):
        autograd.seed(0)
        model = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 3))
        history = run(model, compile=compile, progress=False, epochs=4)
        return history, model[0].running_mean.tolist(), autograd.rand().item()

    eager = result(False)
    assert result("auto") == eager
    count = len(compiled_calls)
    with monkeypatch.context() as slow:
        for clock in ("monotonic", "perf_counter", "time"):
            slow.setattr(time, clock, itertools.count(step=100).__next__)
        assert result("auto") == eager
    assert len(compiled_calls) == 2 * count > 0


class OwnLinear(nn.Linear):
    pass


class OwnAdam(Adam):
    pass


def test_auto_leaves_a_users_code_eager(cheap_builds, compiled_calls):
    model = nn.MLP([4, 8, 3])
    run(nn.Sequential(nn.Linear(4, 8), nn.ReLU(), OwnLinear(8, 3)))
    run(loss=lambda z, y: F.cross_entropy(z, y))
    run(model, optimizer=OwnAdam(model.parameters()))
    run(model, penalty=lambda: model[0].weight.square().sum())
    assert not compiled_calls


def test_code_is_told_apart_by_where_it_was_written():
    patched = nn.ReLU()
    patched.forward = lambda x: x
    theirs = [
        functools.wraps(F.relu)(lambda x: x),
        autograd.no_grad()(lambda x: x),
        autograd.Op("tanh", np.tanh, lambda g, out, x: g),
        functools.partial(F.relu, lambda: 0),
        nn.Residual(nn.Sequential(patched)),
        nn.MLP([2, 2, 2], lambda x: x),
    ]
    ours = [F.mse_loss, functools.partial(F.huber_loss, delta=2), nn.MLP([2, 2, 2], autograd.tanh)]
    assert [is_ours(x) for x in theirs + ours] == [False] * len(theirs) + [True] * len(ours)


def images():
    return nn.Sequential(
        nn.Unflatten(1, (1, 2, 2)),
        nn.ConvTranspose2d(1, 2, 4, 2),
        nn.Residual(nn.Conv2d(2, 2, 3, padding=1, bias=False), nn.BatchNorm2d(2), nn.ReLU()),
        nn.MaxPool2d(2, 1),
        nn.AvgPool2d(2, 1),
        nn.AdaptiveAvgPool2d(3),
        nn.Flatten(2),
        nn.Conv1d(2, 3, 2),
        nn.MaxPool1d(2),
        nn.AvgPool1d(2),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
    )


def dense():
    smooth = [nn.ELU, nn.GELU, nn.SiLU, nn.LeakyReLU, nn.Softplus, nn.Tanh, nn.LogSigmoid]
    return nn.Sequential(
        nn.MLP([4, 6, 6], dropout=0.2, bias=False),
        nn.BatchNorm1d(6),
        *(kind() for kind in smooth),
        nn.LayerNorm(6),
        *(nn.Residual(kind()) for kind in (nn.HardThreshold, nn.Sigmoid, nn.Softmax, nn.Identity)),
        nn.Linear(6, 3),
        nn.LogSoftmax(),
    )


class Sequences(nn.Module):
    def __init__(self):
        self.embedding = nn.Embedding(2, 3, padding_idx=0)
        self.layers = nn.ModuleList([nn.RNN(3, 3), nn.GRU(3, 3, 2, dropout=0.2)])
        self.named = nn.ModuleDict({"top": nn.LSTM(3, 3)})

    def forward(self, x):
        x = self.embedding(x.T > 0)
        for layer in (*self.layers, self.named["top"]):
            x, _ = layer(x)
        return x[-1]


def small():
    return nn.MLP([4, 5, 3], "tanh")


def assert_compiled_equals_eager(monkeypatch, make, optimizer, y=LABELS, **options):
    steps, compile = [], autograd.compile

    def kept(step):
        steps.append(compile(step, strict=True))
        return steps[-1]

    def result(compile):
        autograd.seed(0)
        model = make().double()
        scheduler = nn.optim.CosineAnnealingLR(optimizer(model.parameters()), 5)
        settings = {"loss": F.cross_entropy, "batch_size": 16, "epochs": 4, **options}
        history = nn.fit(
            model, X[:60], y[:60], scheduler=scheduler, validation=0.2, compile=compile, **settings
        )
        state = [tensor.numpy().ravel() for tensor in model.state_dict().values()]
        return np.concatenate([*history.values(), *state, [autograd.rand().item()]])

    monkeypatch.setattr(autograd, "compile", kept)
    np.testing.assert_allclose(result(True), result(False), rtol=1e-8, atol=1e-9)
    report = steps[0].report()
    assert "program 1" in report and "eagerly" not in report


@pytest.mark.full
@pytest.mark.parametrize("make", [images, dense, Sequences])
def test_every_layer_trains_the_same_compiled(monkeypatch, make):
    assert_compiled_equals_eager(monkeypatch, make, functools.partial(SGD, lr=0.05, momentum=0.5))


@pytest.mark.full
@pytest.mark.parametrize(
    "optimizer",
    [
        functools.partial(SGD, lr=0.1),
        functools.partial(SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.1),
        functools.partial(SGD, lr=0.1, momentum=0.9, dampening=0.5),
        functools.partial(RMSprop, momentum=0.5, centered=True),
        functools.partial(Adam, lr=0.01, weight_decay=0.1, amsgrad=True),
        functools.partial(AdamW, lr=0.01),
        functools.partial(LBFGS, lr=0.1, max_iter=2),
    ],
)
def test_every_optimiser_trains_the_same_compiled(monkeypatch, optimizer):
    assert_compiled_equals_eager(monkeypatch, small, optimizer)


def test_lbfgs_with_a_line_search_trains_the_same_compiled(monkeypatch):
    optimizer = functools.partial(LBFGS, max_iter=3, line_search_fn="strong_wolfe")
    assert_compiled_equals_eager(monkeypatch, small, optimizer, batch_size=None)


def test_the_options_of_fit_work_the_same_compiled(monkeypatch):
    options = {"sample_weight": np.arange(60) % 4, "max_grad_norm": 0.1, "patience": 2}
    options |= {"batch_size": 20, "epochs": 6, "metrics": "accuracy"}
    loss = nn.CrossEntropyLoss([1.0, 2.0, 3.0], label_smoothing=0.1)
    assert_compiled_equals_eager(monkeypatch, small, Adam, loss=loss, **options)


# These take three arguments, which `fit` does not give. Their functions are tested apart.
OF_THREE = {"CosineEmbeddingLoss", "GaussianNLLLoss", "MarginRankingLoss", "TripletMarginLoss"}


@pytest.mark.full
@pytest.mark.parametrize("name", sorted({x for x in nn.layers.__all__ if "Loss" in x} - OF_THREE))
def test_every_loss_trains_the_same_compiled(monkeypatch, name):
    y = LABELS if name in ("CrossEntropyLoss", "NLLLoss") else np.eye(3)[LABELS]
    make = functools.partial(nn.MLP, [4, 3], output_activation="sigmoid")
    assert_compiled_equals_eager(monkeypatch, make, SGD, y, loss=getattr(nn, name)())


def test_a_bad_label_in_a_compiled_run_is_named():
    with pytest.raises(ValueError, match="got 7"):
        options = {"loss": F.cross_entropy, "epochs": 1, "shuffle": False, "batch_size": 20}
        nn.fit(small(), X, [*LABELS[:-1], 7], compile=True, **options)
