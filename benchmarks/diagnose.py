"""Count the planted faults that `nn.diagnose` puts first, and its findings on sound networks.

    python -m benchmarks diagnose

Every network is trained. A fault counts only if it leaves the network clearly worse than its sound
twin, and a sound network only if it halves the loss of chance. Each seed gives other sizes, data
and weights. The checks were developed on the seeds in TUNING, and are scored on those in SCORED.
"""

import math
import sys
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

import autograd
import nn
from nn import functional as F

TUNING, SCORED = range(100, 101), range(4)
ROWS, EPOCHS = 256, 15


@dataclass
class Case:
    """A network as a dict of layers, with "hidden", "act" and "head" among them, and its task."""

    layers: dict
    X: np.ndarray
    y: np.ndarray
    rng: np.random.Generator
    loss: object = F.cross_entropy
    optimizer: object = nn.optim.Adam
    lr: float = 0.01
    held: tuple = ("",)  # the optimiser holds the parameters whose names start so

    def insert(self, after, **new):
        items = list(self.layers.items())
        at = list(self.layers).index(after) + 1
        self.layers = dict([*items[:at], *new.items(), *items[at:]])

    def like_hidden(self):
        """A new layer that keeps the shape of the hidden layer's output."""
        width = len(self.layers["hidden"].weight)
        is_conv = isinstance(self.layers["hidden"], nn.Conv2d)
        return nn.Conv2d(width, width, 3, padding=1) if is_conv else nn.Linear(width, width)

    def built(self):
        model = nn.Sequential(self.layers)
        held = [p for name, p in model.named_parameters() if name.startswith(self.held)]
        return model, self.optimizer(held, lr=self.lr)


class Apply(nn.Module):
    def __init__(self, function):
        self.function = function

    def forward(self, x):
        return self.function(x)


class Positions(nn.Module):
    def __init__(self, steps, width):
        self.table = nn.Parameter(0.1 * autograd.randn(steps, width).float())

    def forward(self, x):
        return x + self.table


# The four families. Labels are a nonlinear function of two features of an example.


def labels(a, b, rng):
    return (a * b > 0) * (1 + (a > 0) * rng.integers(2))


def top(inputs, width, y):
    hidden, head = nn.Linear(inputs, width), nn.Linear(width, y.max() + 1)
    return {"hidden": hidden, "act": nn.ReLU(), "head": head}


def mlp(rng):
    features, width = rng.integers(3, 9), rng.integers(14, 40)
    X = rng.normal(size=(ROWS, features))
    y = labels(X[:, 0], X[:, 1], rng)
    first = {"first": nn.Linear(features, width), "first_act": nn.ReLU()}
    return Case(first | top(width, width, y), X, y, rng)


def convolutional(rng):
    side, width = rng.integers(4, 6), rng.integers(5, 9)
    a, b = rng.normal(size=(2, ROWS))
    stripes = (-1.0) ** np.arange(side)
    X = a[:, None, None] * stripes + b[:, None, None] * stripes[:, None]
    X = (X + 0.3 * rng.normal(size=X.shape))[:, None]
    y = labels(a, b, rng)
    layers = {"first": nn.Conv2d(1, width, 3), "first_act": nn.ReLU()}
    layers |= {"hidden": nn.Conv2d(width, width, 3, padding=1), "act": nn.ReLU()}
    layers |= {"flat": nn.Flatten(), "head": nn.Linear(width * (side - 2) ** 2, y.max() + 1)}
    return Case(layers, X, y, rng)


def recurrent(rng):
    steps, width = rng.integers(3, 6), rng.integers(12, 20)
    X = rng.normal(size=(ROWS, steps, 2))
    y = labels(X[:, -2, 0], X[:, -1, 1], rng)
    first = [nn.RNN, nn.GRU, nn.LSTM][rng.integers(3)](2, width, batch_first=True)
    layers = {"first": first, "last": Apply(lambda out: out[0][:, -1])}
    return Case(layers | top(width, width, y), X, y, rng, lr=0.02)


def transformer(rng):
    steps, width, tokens = rng.integers(3, 6), 4 * rng.integers(3, 5), 2 * rng.integers(2, 4)
    X = rng.integers(tokens, size=(ROWS, steps))
    y = labels(X[:, 0] % 2 - 0.5, X[:, -1] % 2 - 0.5, rng)
    block = nn.TransformerEncoderLayer(
        width, 2, 2 * width, dropout=0.0, batch_first=True, norm_first=bool(rng.integers(2))
    )
    layers = {"first": nn.Embedding(tokens, width), "places": Positions(steps, width)}
    layers |= {"block": block, "flat": nn.Flatten()}
    return Case(layers | top(steps * width, width, y), X, y, rng)


FAMILIES = (mlp, convolutional, recurrent, transformer)


def scale(layer, factor):
    for p in layer.parameters():
        p.data = p.numpy() * factor


# Each fault changes a case, and returns the kind and the places that would be right, or None if it
# does not apply. A place is a layer's name, or else the words of `where`.


def detached(c):
    c.insert("act", cut=Apply(lambda h: h.detach()))
    return "no gradient", "first"


def rounded(c):
    c.insert("act", cut=Apply(lambda h: h.round()))
    return "no gradient", "first"


def left_out(c):
    c.held = ("head",)
    return "not in the optimiser", "first"


def dead(c):
    bias = c.layers["hidden"].bias
    bias.data = np.full(bias.shape, -c.rng.uniform(3, 10))
    return "dead units", "hidden"


def saturated(c):
    c.layers["act"] = [nn.Tanh, nn.Sigmoid][c.rng.integers(2)]()
    scale(c.layers["hidden"], c.rng.uniform(150, 500))
    return "saturated units", "hidden"


def zeros(c):
    scale(c.layers["hidden"], 0)
    scale(c.layers["head"], 0)
    return "identical units", "hidden"


def constants(c):
    for p in nn.Sequential(c.layers).parameters():
        p.data = np.full(p.shape, 0.05)
    first = "block.self_attn" if "block" in c.layers else "first"
    return "identical units", first, "first"


def sigmoid_stack(c):
    depth = c.rng.integers(7, 10)
    for i in range(depth):
        c.insert("act", **{f"deep{i}": c.like_hidden(), f"squash{i}": nn.Sigmoid()})
    return "vanishing gradient", "head", "deep0"


def tiny_layer(c):
    c.optimizer, c.lr = nn.optim.SGD, 0.1
    c.layers["act"] = nn.Tanh()
    for name in ("small", "smaller"):
        c.insert("act", **{name: c.like_hidden(), f"{name}_act": nn.Tanh()})
        scale(c.layers[name], 10 ** c.rng.uniform(-4, -2))
    return "vanishing gradient", "small", "smaller"


def large_stack(c):
    for i in range(5):
        c.insert("act", **{f"deep{i}": c.like_hidden(), f"relu{i}": nn.ReLU()})
        scale(c.layers[f"deep{i}"], c.rng.uniform(12, 30))
    return "exploding gradient", "deep4", "deep3"


def squashed(c):
    c.insert("head", end=[nn.Softmax, nn.Sigmoid][c.rng.integers(2)]())
    return "output does not suit the loss", "end"


def scores_for_nll(c):
    c.loss = F.nll_loss
    return "output does not suit the loss", "head"


def linear(c):
    if "first_act" not in c.layers:
        return None
    del c.layers["first_act"], c.layers["act"]
    return "no nonlinearity", "first"


def loud_head(c):
    scale(c.layers["head"], c.rng.uniform(300, 2000))
    return "first loss far from chance", "head"


def large_inputs(c):
    if c.X.dtype.kind != "f":
        return None
    c.X = c.X * 10 ** c.rng.uniform(2, 3.5) + 100
    return "input scale", "X"


def large_column(c):
    if c.X.ndim == 4 or c.X.dtype.kind != "f":
        return None
    c.X[..., -1] *= 10 ** c.rng.uniform(2.5, 4)
    return "input scale", "X"


def high_rate(c):
    c.optimizer, c.lr = [(nn.optim.Adam, 1.0), (nn.optim.SGD, 20.0)][c.rng.integers(2)]
    c.lr *= c.rng.uniform(1, 5)
    return "rate too high", "the optimiser"


def low_rate(c):
    c.optimizer, c.lr = [(nn.optim.Adam, 1e-7), (nn.optim.SGD, 1e-6)][c.rng.integers(2)]
    c.lr *= c.rng.uniform(1, 10)
    return "rate too low", "the optimiser"


def reshaped(c):
    c.insert("act", mix=Apply(lambda h: h.swapaxes(0, 1).reshape(h.shape)))
    return "examples leak", "mix"


def wrong_axis(c):
    if "block" in c.layers:
        c.layers["block"].self_attn.batch_first = False
        return "examples leak", "block.self_attn"
    if "last" in c.layers:
        c.layers["first"].batch_first = False
        return "examples leak", "first"
    c.layers["act"] = nn.Softmax(0)
    return "examples leak", "act"


def not_a_number(c):
    function = [lambda h: h.log(), lambda h: (h * (h > 0)).sqrt(), lambda h: h / h][
        c.rng.integers(3)
    ]
    c.insert("act", bad=Apply(function))
    return "NaN or infinity", "bad"


FAULTS = (
    detached, rounded, left_out, dead, saturated, zeros, constants, sigmoid_stack, tiny_layer,
    large_stack, squashed, scores_for_nll, linear, loud_head, large_inputs, large_column, high_rate,
    low_rate, reshaped, wrong_axis, not_a_number,
)  # fmt: skip


# Sound choices, some of which look like faults.


def plain(c):
    pass


def batch_norm(c):
    kind = nn.BatchNorm2d if c.X.ndim == 4 else nn.BatchNorm1d
    c.insert("hidden", norm=kind(len(c.layers["hidden"].weight)))


def residuals_from_zero(c):
    for i in range(3):
        branch = nn.Sequential(c.like_hidden(), nn.GELU(), c.like_hidden())
        scale(branch[2], 0)
        c.insert("act", **{f"residual{i}": nn.Residual(branch)})


def head_from_zero(c):
    scale(c.layers["head"], 0)


def dropout_and_tanh(c):
    c.layers["act"] = nn.Tanh()
    c.insert("act", drop=nn.Dropout(0.2))


def log_probabilities(c):
    c.insert("head", end=nn.LogSoftmax())
    c.loss = F.nll_loss


def momentum(c):
    c.optimizer, c.lr = lambda held, lr: nn.optim.SGD(held, lr, momentum=0.9), 0.1


def scaled_inside(c):
    if c.X.dtype.kind == "f":
        c.X, c.layers = c.X * 255, {"scale": Apply(lambda x: x / 255), **c.layers}
    else:
        c.layers["first"].freeze()


def linear_pair(c):
    c.insert("hidden", second=c.like_hidden())


def regression(c):
    c.y, c.loss = 3.0 * np.eye(c.y.max() + 1)[c.y] + 1, F.mse_loss


SOUND = (
    plain, batch_norm, residuals_from_zero, head_from_zero, dropout_and_tanh, log_probabilities,
    momentum, scaled_inside, linear_pair, regression,
)  # fmt: skip


def make(family, change, seed):
    """A case with one change, and what the change returned."""
    autograd.seed(seed)
    case = family(np.random.default_rng(seed))
    case.rng = np.random.default_rng([seed, FAMILIES.index(family)])
    return case, change(case)


def diagnosed(case):
    model, optimizer = case.built()
    return nn.diagnose(model, case.X, case.y, loss=case.loss, optimizer=optimizer)


def is_first(report, kind, *places):
    """Whether the first finding has the right kind and one of the right places."""
    return any(x.kind == kind and (x.layer or x.where) in places for x in report.findings[:1])


def trained(case):
    """The last loss as a share of the loss of chance, and the share of wrong answers."""
    (model, optimizer), X, y = case.built(), case.X, case.y
    settings = {"epochs": EPOCHS, "compile": False, "progress": False, "advice": False}
    try:
        loss = nn.fit(model, X, y, loss=case.loss, optimizer=optimizer, **settings).loss[-1]
    except nn.DivergenceError:
        return math.inf, 1.0
    if y.ndim > 1:
        return loss / y.var(0).mean(), 0.0
    answers = model.eval()(autograd.Tensor(X)).numpy().argmax(1)
    return loss / math.log(y.max() + 1), np.mean(answers != y)


def main(seeds=SCORED):
    counts, slowest = Counter(), 0.0
    for seed in seeds:
        for family in FAMILIES:
            for change in (*SOUND, *FAULTS):
                case, expected = make(family, change, seed)
                if change in FAULTS and expected is None:
                    continue
                start = time.process_time()
                report = diagnosed(case)
                slowest = max(slowest, time.process_time() - start)
                loss, errors = trained(case)
                if change is plain:
                    twin_loss, twin_errors = loss, errors
                if change in SOUND:
                    group, counted, right = "sound", loss < 0.5, not report.findings
                else:
                    counted = loss > 2 * twin_loss + 0.1 or errors > 2 * twin_errors + 0.1
                    group, right = family.__name__, is_first(report, *expected)
                counts[group] += counted
                counts[group, "right"] += counted and right
                counts["left out"] += not counted
                if counted and not right:
                    first = [f"{x.kind}: {x.where}" for x in report.findings[:1]]
                    print(f"wrong: {family.__name__}, {change.__name__}, seed {seed}: {first}")
    names = [family.__name__ for family in FAMILIES]
    for name in names:
        print(f"{name}: {counts[name, 'right']} of {counts[name]} faults come first")
    found, planted = sum(counts[x, "right"] for x in names), sum(counts[x] for x in names)
    print(f"in all: {found} of {planted} ({found / planted:.0%})")
    alarms = counts["sound"] - counts["sound", "right"]
    print(f"sound networks with a finding: {alarms} of {counts['sound']}")
    print(f"left out, as harmless or as not training well: {counts['left out']}")
    print(f"the slowest diagnosis took {slowest:.2f} s of CPU time")


if __name__ == "__main__":
    main(TUNING if sys.argv[1:] == ["tuning"] else SCORED)
