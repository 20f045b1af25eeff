"""Ctrl-C raises after a whole step, wherever the fit was called from, and leaves a usable model."""

import itertools
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import autograd
import nn
from nn import functional as F

X, Y = nn.datasets.moons(30, random_state=0)


def weights(model):
    return np.concatenate([p.numpy().ravel() for p in model.parameters()])


def at_epoch(epoch, action):
    return lambda history: history.epochs == epoch and action()


@pytest.mark.parametrize("program", ["train()", "for _ in 'abc': train()", "train(); train()"])
def test_one_press_ends_the_program_that_called_fit(program, ctrl_c):
    models = []

    def train():
        models.append(nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval())
        nn.fit(models[-1], X, Y, loss=F.cross_entropy, epochs=3, callback=at_epoch(2, ctrl_c))

    with pytest.raises(KeyboardInterrupt, match="after 2 epoch") as caught:
        exec(program, {"train": train})
    (model,), history = models, caught.value.history
    assert (history.epochs, history.stopped) == (2, "interrupted")
    assert model[0].weight.grad is None and not model[1].training
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert nn.fit(model, X, Y, loss=F.cross_entropy, epochs=3).stopped == "epochs"


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(("step", "epochs"), [(1, 0), (3, 1), (4, 1), (6, 2)])
def test_the_model_is_that_of_the_steps_that_were_made(step, epochs, compile, ctrl_c):
    def run(rows, **options):
        nn.fit(models[-1], X[rows], Y[rows], loss=F.cross_entropy, **batches, **options)

    def press(loss, rows):
        seen.extend(rows)
        if len(seen) == 10 * step:
            ctrl_c()

    batches, seen, models = {"batch_size": 10, "shuffle": False}, [], [nn.Linear(2, 2).double()]
    start = models[0].state_dict()
    with pytest.raises(KeyboardInterrupt) as caught:
        run(np.arange(30), epochs=2, after_step=press, compile=compile)
    assert len(seen) == 10 * step and caught.value.history.epochs == epochs
    models.append(nn.Linear(2, 2).double())
    models[1].load_state_dict(start)
    run(seen, epochs=1)
    np.testing.assert_allclose(*map(weights, models), rtol=1e-9)


def test_a_second_press_at_any_later_call_leaves_the_modes_as_they_were(ctrl_c):
    def press_twice(history):
        ctrl_c()
        sys.setprofile(count_calls)

    def count_calls(frame, event, argument):
        if event == "call" and next(calls) == moment:  # where Python looks for signals
            sys.setprofile(None)
            ctrl_c()

    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval()
    for moment in itertools.count():
        calls = itertools.count()
        with pytest.raises(KeyboardInterrupt) as caught:  # which keeps the frames alive
            try:
                nn.fit(model, X, Y, loss=F.cross_entropy, epochs=2, callback=press_twice)
            finally:
                sys.setprofile(None)
        assert not any(module.training for module in model.modules()), caught
        if next(calls) <= moment:
            break
    assert moment > 10


def test_a_press_before_the_first_step_carries_an_empty_history(ctrl_c):
    class Slow:
        def __array__(self, dtype=None, copy=None):
            ctrl_c()
            return X

    with pytest.raises(KeyboardInterrupt) as caught:
        nn.fit(nn.Linear(2, 2), Slow(), Y, loss=F.cross_entropy, epochs=1)
    assert caught.value.history.epochs == 0
    model = nn.LogisticRegression().fit(X, Y)
    before = model.coef_.copy()
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(Slow(), 1 - Y)
    assert caught.value.history.epochs == 0
    assert_array_equal(model.coef_, before)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_no_other_error_hides_a_press(ctrl_c):
    model = nn.Linear(2, 2)
    before = weights(model)

    def loss(output, y):
        if model.training:
            ctrl_c()
        return F.cross_entropy(output, y) * np.nan

    with pytest.raises(KeyboardInterrupt) as caught:
        nn.fit(model, X, Y, loss=loss, epochs=1, batch_size=10)
    assert isinstance(caught.value.__cause__, nn.DivergenceError)
    assert_array_equal(weights(model), before)


@pytest.mark.parametrize("raises", [False, True])
def test_a_handler_of_the_users_keeps_its_meaning(raises, ctrl_c):
    def handler(number, frame):
        calls.append(number)
        if raises:
            raise KeyboardInterrupt

    calls, options = [], {"loss": F.cross_entropy, "epochs": 3, "callback": at_epoch(1, ctrl_c)}
    signal.signal(signal.SIGINT, handler)
    try:
        history = nn.fit(nn.Linear(2, 2), X, Y, **options)
    except KeyboardInterrupt as interrupt:
        history = interrupt.history
    assert (history.epochs, calls) == (1 if raises else 3, [signal.SIGINT])
    assert signal.getsignal(signal.SIGINT) is handler


def test_with_patience_the_best_weights_are_kept_and_the_run_can_go_on(ctrl_c):
    def run(*callbacks):
        autograd.seed(0)
        model, stopping, losses = nn.Linear(2, 2), nn.EarlyStopping(4), []
        options = {"validation": (X, 1 - Y), "patience": stopping, "loss": F.cross_entropy}
        sgd = nn.optim.SGD(model.parameters(), 0.5)
        for callback in callbacks:
            try:
                history = nn.fit(model, X, Y, optimizer=sgd, epochs=9, callback=callback, **options)
            except KeyboardInterrupt as interrupt:
                history = interrupt.history
            losses += history.val_loss
            assert F.cross_entropy(model(X), 1 - Y).item() == pytest.approx(min(losses))
        return losses

    assert run(at_epoch(3, ctrl_c), None) == run(None)


@pytest.mark.parametrize(
    "fit",
    [
        lambda **options: nn.GAN([2, 4, 2]).fit(X, **options),
        lambda **options: nn.Autoencoder([2, 1]).fit(X, **options),
        lambda **options: nn.pretrain(nn.MLP([2, 3, 3, 2]), X, **options),
        lambda **options: nn.fine_tune(nn.MLP([2, 3, 2]), X, Y, loss=F.cross_entropy, **options),
    ],
)
def test_the_models_fits_raise_too(fit, ctrl_c):
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(epochs=5, callback=at_epoch(2, ctrl_c))
    assert caught.value.history.epochs == 2


@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize(
    "model",
    [
        nn.Perceptron(trace=True, tol=None),
        nn.LogisticRegression(solver="sgd", tol=None, random_state=0),
        nn.MLPClassifier(4, early_stopping=True, tol=None, random_state=0),
        nn.MLPRegressor(4, tol=None, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
def test_an_estimator_keeps_the_epochs_that_it_made(model, presses, ctrl_c, tmp_path):
    def schedule(epoch):
        for _ in range(presses * (epoch == 4)):
            ctrl_c()
        return 0.1

    model = clone(model).set_params(learning_rate=schedule)
    with pytest.raises(KeyboardInterrupt, match="after 3 epoch") as caught:
        model.fit(X, Y)
    whole = clone(model).set_params(max_iter=3).fit(X, Y)
    assert caught.value.history.loss == model.loss_curve_ == whole.loss_curve_
    assert (model.n_iter_, model.t_, model.converged_) == (3, whole.t_, False)
    assert_array_equal(model.predict(X), whole.predict(X))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("search", [False, True])
def test_a_search_ends_and_scores_no_half_trained_fold(search, ctrl_c):
    model = nn.LogisticRegression(
        solver="sgd", learning_rate=lambda i: (i == 3 and ctrl_c()) or 0.1
    )
    scored = []
    options = {"scoring": lambda *arguments: scored.append(1) or 0.0, "cv": 2}
    with pytest.raises(KeyboardInterrupt):
        if search:
            GridSearchCV(model, {"C": [1, 2]}, **options).fit(X, Y)
        else:
            cross_val_score(model, X, Y, **options)
    assert not scored
