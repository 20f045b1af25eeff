"""The files in `pickles` stand for those that users have. Never write them again: add new ones.

Each holds an object, and what the release that pickled it went on to compute with it. To add a
release's, run this file as a script on that release's code, with a new folder as its argument.
"""

import functools
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
from nn import functional as F

FOLDER = Path(__file__).parent / "pickles"
X = np.sin(np.arange(48.0) ** 2).reshape(12, 4)
Y = np.arange(12) % 3
TABLE = {"mass": [3, 5, None, 4], "island": ["Dream", "Biscoe", "Dream", "Anvers"]}
IMAGES, SEQUENCES = X.reshape(3, 1, 4, 4), X.reshape(4, 3, 4)


def numbers(*parts):
    return np.concatenate([np.ravel(getattr(x, "numpy", lambda x=x: x)()) for x in parts])


def estimator(name, **options):
    def use(model):
        answers = [getattr(model, m)(X) for m in methods if hasattr(model, m)]
        if hasattr(model, "partial_fit"):
            answers.append(model.partial_fit(X, Y).loss(X, Y))
        answers.append(model.set_params(warm_start=True).fit(X, Y).loss_curve_)
        return numbers(*answers, model.trace_.steps if options.get("trace") else [])

    methods = ("predict", "predict_proba", "decision_function")
    return lambda: getattr(nn, name)(max_iter=2, random_state=0, **options).fit(X, Y), use


def module(make, x):
    def use(model):
        out = model.train()(x)
        out = out[0] if isinstance(out, tuple) else out
        out.square().sum().backward()
        return numbers(out, *(p.grad for p in model.parameters()), *model.buffers())

    return make, use


def training(optimizer, scheduler=None):
    def use(parts):
        model, optimizer, scheduler = parts
        options = {"optimizer": optimizer, "scheduler": scheduler, "shuffle": False}
        history = nn.fit(model, X, Y, loss=F.cross_entropy, epochs=3, **options)
        return numbers(history.loss, *model.parameters())

    def make():
        model = nn.Linear(4, 3, dtype=np.float64)
        made = optimizer(model.parameters())
        use(parts := (model, made, scheduler and scheduler(made)))
        return parts

    return make, use


def slope_of_square(x):
    """The new gradient adds to the one that was pickled."""
    (x * x).backward(*[np.ones(x.shape)] * isinstance(x, autograd.Tensor))
    return numbers(x.data, x.grad)


def with_gradient(x):
    slope_of_square(x)
    return x


def scalar_slopes(net):
    out = net([1.0, -2.0])
    out.backward()
    return numbers(out.data, [p.grad for p in net.parameters()])


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.ConvTranspose2d(2, 1, 2), nn.AvgPool2d(2, 1), nn.Flatten(), nn.LayerNorm(4)),
        *(nn.Residual(nn.Linear(4, 4), nn.GELU()), nn.Dropout(0.25)),
    ).double()


def compiled():
    function = autograd.compile(nn.MLP([4, 2, 2], "tanh").freeze())
    thrice(function)
    return function


def thrice(function):
    return numbers(*(function(X * k) for k in range(3)))


optim = nn.optim
THINGS = {
    "Perceptron": estimator("Perceptron", trace=True),
    "LogisticRegression": estimator("LogisticRegression"),
    "SoftmaxRegression": estimator("SoftmaxRegression", solver="sgd", momentum=0.5),
    "LeastSquaresClassifier": estimator("LeastSquaresClassifier"),
    "MLPClassifier": estimator("MLPClassifier", hidden_layer_sizes=2),
    "MLPRegressor": estimator("MLPRegressor", hidden_layer_sizes=2, solver="sgd"),
    "unfitted": (lambda: nn.LogisticRegression(C=3), lambda m: m.fit(X, Y).coef_),
    "TableEncoder": (lambda: nn.TableEncoder().fit(TABLE), lambda m: m.transform(TABLE)),
    "McCullochPitts": (nn.McCullochPitts.XOR, lambda m: m.predict(X[:, :2] > 0)),
    "convolutional": module(convolutional, IMAGES),
    "ResNet": module(lambda: nn.ResNet([1], 2, in_channels=1, width=2).double(), IMAGES),
    "RNN": module(lambda: nn.RNN(4, 2), SEQUENCES),
    "GRU": module(lambda: nn.GRU(4, 2), SEQUENCES),
    "LSTM": module(lambda: nn.LSTM(4, 2), SEQUENCES),
    "Embedding": module(lambda: nn.Embedding(3, 2, padding_idx=0), Y),
    "Autoencoder": module(lambda: nn.Autoencoder([4, 2], noise=0.1), X),
    "GAN": (lambda: nn.GAN([2, 4]), lambda m: numbers(*m.fit(X, epochs=1).values(), m.sample(2))),
    "loss": (lambda: nn.CrossEntropyLoss([1.0, 2, 3, 4]), lambda loss: loss(X, Y).item()),
    "SGD-StepLR": training(
        functools.partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.1),
        functools.partial(optim.StepLR, step_size=2),
    ),
    "Adam-CosineAnnealingLR": training(
        functools.partial(optim.Adam, lr=0.1, amsgrad=True),
        functools.partial(optim.CosineAnnealingLR, T_max=8),
    ),
    "AdamW-LambdaLR": training(
        optim.AdamW, functools.partial(optim.LambdaLR, lr_lambda=functools.partial(pow, 0.5))
    ),
    "RMSprop": training(functools.partial(optim.RMSprop, centered=True, momentum=0.5)),
    "LBFGS": training(functools.partial(optim.LBFGS, max_iter=1, line_search_fn="strong_wolfe")),
    "Tensor": (lambda: with_gradient(autograd.Tensor(X[0], True, label="x")), slope_of_square),
    "Tensor-of-integers": (lambda: autograd.Tensor(Y), lambda t: numbers(t // 2)),
    "Value": (lambda: with_gradient(autograd.Value(0.5, label="x")), slope_of_square),
    "scalar-MLP": (lambda: nn.scalar.MLP(2, [2, 1]), scalar_slopes),
    "History": (
        lambda: nn.fit(
            nn.Linear(4, 3), X, Y, loss=F.cross_entropy, epochs=2, patience=1, validation=0.25
        ),
        lambda h: numbers(h.loss, h["val_loss"], h.best_epoch, h.epochs, h.stopped == "epochs"),
    ),
    "compiled": (compiled, thrice),
}


def used(name, thing):
    with autograd.seed(0):
        return np.asarray(THINGS[name][1](thing), float)


@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.pickle")), ids=lambda path: path.stem)
def test_a_released_pickle_computes_what_it_did(path):
    thing, then = pickle.loads(path.read_bytes())
    assert repr(thing)
    np.testing.assert_allclose(used(path.stem, thing), then, rtol=1e-5, atol=1e-6)


def test_no_pickle_is_missing():
    assert {path.stem for path in FOLDER.glob("*/*.pickle")} == THINGS.keys()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    for name, (make, _) in THINGS.items():
        autograd.seed(0)
        stored = pickle.dumps(make())
        pair = pickle.loads(stored), used(name, pickle.loads(stored))
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(pair))
