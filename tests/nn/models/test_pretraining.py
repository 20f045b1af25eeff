import copy

import numpy as np
import pytest

import autograd
import nn
from nn import functional as F

X, Y = nn.datasets.moons(40, random_state=0)


def state(model):
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


def changed(model, before):
    """The layers whose state is no longer as `before`."""
    return sorted({name.split(".")[0] for name, x in state(model).items() if x != before[name]})


@pytest.mark.full
@pytest.mark.parametrize("supervised", [False, True])
def test_it_starts_a_deep_sigmoid_network_that_stalls_without(supervised):
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    X = X / 16
    plain = nn.MLP([64, *[32] * 5, 10], "sigmoid")
    model = copy.deepcopy(plain)
    labels = {"y": y[:1472], "loss": F.cross_entropy} if supervised else {}
    histories = nn.pretrain(model, X[:1472], epochs=25, lr=0.02, **labels)
    assert len(histories) == 5 and all(h.loss[-1] < h.loss[0] for h in histories)

    def accuracy(model):
        options = {"freeze": 0, "optimizer": nn.optim.SGD, "lr": 0.3, "epochs": 20}
        nn.fine_tune(model, X[:1472], y[:1472], loss=F.cross_entropy, **options)
        return np.mean(model(X[1472:]).numpy().argmax(1) == y[1472:])

    assert accuracy(model) > 0.8
    with pytest.warns(nn.StalledWarning):
        assert accuracy(plain) < 0.3


def test_each_stage_is_an_autoencoder_on_the_outputs_of_the_last():
    model = nn.MLP([2, 4, 3, 2], "tanh")
    twin = copy.deepcopy(model)
    autograd.seed(1)
    histories = nn.pretrain(model, X, epochs=2, noise=0.1, validation=X[:9])

    autograd.seed(1)
    inputs = X
    for history, (block, sizes) in zip(
        histories, [(twin[:2], (4, 2)), (twin[2:4], (3, 4))], strict=True
    ):
        stage = nn.Autoencoder(block, nn.Linear(*sizes), noise=0.1)
        by_hand = stage.fit(inputs, epochs=2, validation=inputs[:9])
        assert history.loss == by_hand.loss
        assert history.val_loss == pytest.approx(by_hand.val_loss)
        inputs = block(inputs).numpy()
    assert state(model) == state(twin)


def test_with_labels_the_last_stage_trains_the_models_own_output():
    model = nn.Sequential(nn.Flatten(), *nn.MLP([2, 4, 3, 2], dropout=0.1)).eval()
    before, names = state(model), np.array(["lower", "upper"])[Y]
    options = {"loss": F.cross_entropy, "epochs": 2, "validation": (X[:, None], names)}
    histories = nn.pretrain(model, X[:, None], names, **options)
    assert changed(model, before) == ["1", "4", "7"]
    assert histories[-1].val_loss[-1] == pytest.approx(F.cross_entropy(model(X), Y).item())
    assert not any(module.training for module in model.modules())


@pytest.mark.parametrize(
    ("freeze", "trained"),
    [(-1, "3"), (0, "013"), (1, "13"), (2, "3"), ("1", "03"), (["0", "3"], "1")],
)
def test_frozen_layers_keep_weights_and_statistics_for_the_call_only(freeze, trained):
    model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2))
    before = state(model)
    options = {"loss": F.cross_entropy, "optimizer": nn.optim.AdamW, "validation": 0.25}
    nn.fine_tune(model, X, Y, epochs=2, freeze=freeze, **options)
    assert changed(model, before) == list(trained)
    assert all(p.requires_grad for p in model.parameters())
    assert all(module.training for module in model.modules())


def test_what_was_frozen_before_stays_so_also_after_an_error():
    model = nn.MLP([2, 4, 4, 2])
    model[0].freeze()
    with pytest.raises(ValueError, match="rows"):
        nn.fine_tune(model, X, Y[1:], loss=F.cross_entropy, epochs=1, freeze=model[:3])
    assert [p.requires_grad for p in model.parameters()] == [False] * 2 + [True] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: nn.pretrain(m[:1], X, epochs=1), "two Linear"),
        (lambda m: nn.pretrain(m, X, Y, epochs=1), "needs a `loss`"),
        (lambda m: nn.pretrain(m, X, epochs=1, optimizer=nn.optim.SGD(m.parameters())), "class"),
        (lambda m: nn.fine_tune(m, X, Y, loss=F.cross_entropy, epochs=1, freeze=2), "2 trainable"),
        (lambda m: nn.fine_tune(m, X, Y, loss=F.cross_entropy, epochs=1, freeze="fc"), "'fc'"),
    ],
)
def test_refusals(call, message):
    model = nn.MLP([2, 4, 2])
    before = state(model)
    with pytest.raises((TypeError, ValueError), match=message):
        call(model)
    assert state(model) == before
