"""The files in `pickles` stand for those that users have. Never write them again: add new ones.

Each holds an object, and what the release that pickled it went on to compute with it. To add a
release's, run this file as a script on that release's code, with a new folder as its argument.
"""

import contextlib
import functools
import itertools
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
from nn import functional as F

FOLDER = Path(__file__).parent / "pickles"
PICKLES = sorted(FOLDER.glob("*/*.pickle"))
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


def public_names():
    """The functions and classes themselves, which a model may hold as attributes."""
    things = []
    for x in (getattr(package, name) for package in (autograd, nn) for name in package.__all__):
        with contextlib.suppress(Exception):  # not all could be pickled
            things += [pickle.loads(pickle.dumps(x))] * callable(x)
    return things


def stored_argument():
    kept = {}
    autograd.compile(lambda x, rate: kept.update(rate=rate) or x * rate)(X, 0.5)
    return kept


def unbound_methods():
    found = {}
    names = [name for name in dir(autograd.Tensor) if not name.startswith("_")]
    for name in (name for name in names if name != "seen"):  # which was internal
        with contextlib.suppress(Exception):
            found[name] = pickle.loads(pickle.dumps(getattr(autograd.Tensor, name)))
    return found


def through_methods(found):
    x = autograd.Tensor(X)
    product = found["matmul"](found["reshape"](x, 4, 12), found["copy"](x))
    return numbers(found["numpy"](product), found["take"](x, [2, 5]), len(found))


optim = nn.optim
THINGS = {
    "public-names": (public_names, lambda things: [all(map(callable, things)), len(things)]),
    "methods": (unbound_methods, through_methods),
    "stored-argument": (stored_argument, lambda kept: numbers(kept["rate"] * 2)),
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


def each(makers, use):
    """Several objects in one pickle."""
    return (lambda: [make() for make in makers]), lambda made: numbers(*map(use, made))


def built(home, **arguments):
    return [lambda k=k, x=x: getattr(home, k)(*x) for k, x in arguments.items()]


def layers(*inputs, **arguments):
    def use(layer):
        out = layer.train()(*inputs)
        return numbers(out[0] if isinstance(out, tuple) else out, *layer.buffers())

    return each(built(nn, **arguments), use)


def without_arguments(names):
    return dict.fromkeys(names.split(), ())


def schedule(name, *arguments, **options):
    sgd = functools.partial(optim.SGD, lr=0.1, momentum=0.5)
    return training(sgd, lambda made: getattr(optim, name)(made, *arguments, **options))


def two_schedules(made):
    return [optim.ConstantLR(made, 0.5, 2), optim.ExponentialLR(made, 0.9)]


def loaders():
    data = nn.utils.data
    rows = data.TensorDataset(autograd.Tensor(X), autograd.Tensor(Y))
    samplers = [data.RandomSampler(rows), data.SequentialSampler(rows)]
    samplers += [data.SubsetRandomSampler([1, 5, 7]), data.WeightedRandomSampler(X[:, 0] ** 2, 6)]
    joined = data.ConcatDataset([rows, data.Subset(rows, [3, 4])])
    seeded = data.DataLoader(joined, 5, shuffle=True, generator=autograd.Generator().manual_seed(1))
    return [seeded, *(data.DataLoader(rows, 5, sampler=sampler) for sampler in samplers)]


def stopping():
    rule = nn.EarlyStopping(3)
    nn.fit(nn.Linear(4, 3), X, Y, loss=F.cross_entropy, epochs=2, patience=rule, validation=0.25)
    return rule


def densities(name, value, *arguments):
    return lambda: (getattr(nn.distributions, name)(*arguments), value)


SINGLE, P = X.astype(np.float32), np.array([0.2, 0.3, 0.5])
UNTIDY = {"day": ["11.11.2007", "16.11.2007", "NA"], "mass": ["3,7", "5,1", "4,0"], "a": [*"xyX"]}
PYTORCH_FUNCTIONS = """mm FloatTensor BoolTensor DoubleTensor IntTensor LongTensor argwhere bmm
    bernoulli column_stack fliplr flipud fmod inner isin kron logical_and logical_or logical_xor
    multinomial mv nanmean nansum normal quantile"""
LATER_THINGS = {  # which the first release did not have
    "activations": layers(
        SINGLE,
        **without_arguments("ELU GELU HardThreshold Identity LeakyReLU LogSigmoid LogSoftmax Mish"),
        **without_arguments("PReLU ReLU6 SELU SiLU Sigmoid Softmax Softplus Tanh"),
    ),
    "dense-layers": layers(
        SINGLE,
        BatchNorm1d=[4], GroupNorm=[2, 4], RMSNorm=[4], Unflatten=[1, (2, 2)], LazyLinear=[2],
        LazyBatchNorm1d=[], GRUCell=[4, 2], LSTMCell=[4, 2], RNNCell=[4, 2],
    ),
    "sequence-layers": layers(
        SINGLE.reshape(4, 3, 4),
        AdaptiveAvgPool1d=[2], AvgPool1d=[2], MaxPool1d=[2], Conv1d=[3, 2, 2],
        TransformerEncoderLayer=[4, 2, 3],
    ),
    "image-layers": layers(
        SINGLE.reshape(3, 1, 4, 4),
        AdaptiveAvgPool2d=[2], Dropout2d=[], InstanceNorm2d=[1], LazyBatchNorm2d=[],
        LazyConv2d=[2, 3], ReflectionPad2d=[1], ZeroPad2d=[1], Upsample=[(6, 6)],
    ),
    "Transformer": layers(*[SINGLE.reshape(4, 3, 4)] * 2, Transformer=[4, 2, 1, 1, 3]),
    "GPT": layers(Y.reshape(3, 4), GPT=[3, 8, 1, 2, 4]),
    "losses": layers(
        X**2, X[::-1] ** 2,
        **without_arguments("BCELoss BCEWithLogitsLoss HuberLoss L1Loss MSELoss PoissonNLLLoss"),
        SmoothL1Loss=[],
    ),
    "label-losses": layers(X, Y, **without_arguments("NLLLoss ZeroOneLoss")),
    "margin-losses": layers(X[:, 0], Y % 2, **without_arguments("HingeLoss PerceptronLoss")),
    "pair-losses": layers(X, X[::-1], X**2, GaussianNLLLoss=[], TripletMarginLoss=[]),
    "containers": each(
        [
            lambda: nn.ModuleList([nn.Linear(2, 2), nn.KLDivLoss(), nn.MarginRankingLoss()]),
            lambda: nn.ModuleDict({"a": nn.Linear(2, 2), "b": nn.CosineEmbeddingLoss()}),
            lambda: nn.ParameterList([nn.Parameter(X)]),
            lambda: nn.ParameterDict({"a": nn.Parameter(X)}),
        ],
        lambda container: numbers(*container.parameters()),
    ),
    "distributions": each(
        [
            densities("Bernoulli", 1.0, P), densities("Categorical", 2, P),
            densities("Exponential", 0.5, P), densities("Laplace", 0.5, 0.0, P),
            densities("LogNormal", 0.5, 0.0, P), densities("Normal", 0.5, 0.0, P),
            densities("Multinomial", np.array([1.0, 0, 2]), 3, P),
            densities("MultivariateNormal", P, np.zeros(3), np.diag(P)),
            densities("OneHotCategorical", np.eye(3), P), densities("Uniform", 0.1, 0.0, P),
            lambda: (nn.distributions.Independent(nn.distributions.Normal(P, 1.0), 1), P),
        ],
        lambda pair: numbers(pair[0].log_prob(pair[1])),
    ),
    "Adadelta-PolynomialLR": training(optim.Adadelta, optim.PolynomialLR),
    "Adagrad-LinearLR": training(optim.Adagrad, optim.LinearLR),
    "MultiStepLR": schedule("MultiStepLR", [1, 4]),
    "MultiplicativeLR": schedule("MultiplicativeLR", functools.partial(pow, 0.9)),
    "CosineAnnealingWarmRestarts": schedule("CosineAnnealingWarmRestarts", 2, 2),
    "OneCycleLR": schedule("OneCycleLR", 0.1, total_steps=20),
    "ReduceLROnPlateau": schedule("ReduceLROnPlateau", patience=0, threshold=0.5),
    "ChainedScheduler": training(optim.Adam, lambda o: optim.ChainedScheduler(two_schedules(o))),
    "SequentialLR": training(optim.Adam, lambda o: optim.SequentialLR(o, two_schedules(o), [4])),
    "EarlyStopping": (stopping, lambda rule: numbers(rule.patience, rule.best_epoch)),
    "loaders": (loaders, lambda made: numbers(*(x for one in made for b in one for x in b))),
    "PackedSequence": (
        lambda: nn.utils.rnn.pack_padded_sequence(autograd.Tensor(SEQUENCES), [4, 2, 1]),
        lambda packed: numbers(*nn.utils.rnn.pad_packed_sequence(packed)),
    ),
    "TableEncoder-untidy": (lambda: nn.TableEncoder().fit(UNTIDY), lambda m: m.transform(UNTIDY)),
    "multilabel": (
        lambda: nn.MLPClassifier(2, max_iter=2).fit(X, X[:, :3] > 0), lambda m: m.predict_proba(X)
    ),
    "slices": (
        lambda: [autograd.Tensor(X)[1:3].T, autograd.Tensor(X, True).detach()],
        lambda tensors: numbers(*(t.__iadd__(1) for t in tensors)),
    ),
    "state_dict": (lambda: nn.Linear(4, 3).state_dict(), lambda state: numbers(*state.values())),
    "pytorch-functions": (
        lambda: [getattr(autograd, name) for name in PYTORCH_FUNCTIONS.split()],
        lambda found: numbers(found[0](found[1](X), found[1](X.T)), len(found)),
    ),
    "ops": (lambda: [autograd.tanh, autograd.relu], lambda ops: numbers(*(op(X) for op in ops))),
}  # fmt: skip
FIRST_THINGS, THINGS = THINGS, THINGS | LATER_THINGS


def used(name, thing):
    with autograd.seed(0):
        return np.asarray(THINGS[name][1](thing), float)


@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_pickle_computes_what_it_did(path):
    thing, then = pickle.loads(path.read_bytes())
    assert repr(thing)
    np.testing.assert_allclose(used(path.stem, thing), then, rtol=1e-5, atol=1e-6)


def test_each_migration_is_used_by_a_pickle(monkeypatch):
    from nn import migrations  # which the releases that run this file as a script may lack

    moved = {*migrations.MOVED_MODULES, *autograd.migrations.MOVED_MODULES}
    unused = {(kind, key) for kind, added in migrations.ADDED_ATTRIBUTES.items() for key in added}
    unused |= {*migrations.CONVERSIONS, *moved}
    upgrade = migrations.upgrade

    def watched(instance):
        kinds = [kind.__name__ for kind in type(instance).__mro__]
        before = dict(vars(instance))
        upgrade(instance)
        gained = vars(instance).keys() - before.keys()
        unused.difference_update(kinds, itertools.product(kinds, gained))

    monkeypatch.setattr(migrations, "upgrade", watched)
    for path in PICKLES:
        pickle.loads(stored := path.read_bytes())
        unused -= {name for name in moved if name.encode() in stored}
    assert not unused


def test_no_pickle_is_missing():
    for release, things in {"0.1.0": FIRST_THINGS, "0.2.0": THINGS}.items():
        assert {path.stem for path in (FOLDER / release).iterdir()} == things.keys()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    for name, (make, _) in THINGS.items():
        autograd.seed(0)
        stored = pickle.dumps(make())
        pair = pickle.loads(stored), used(name, pickle.loads(stored))
        Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(pair))
