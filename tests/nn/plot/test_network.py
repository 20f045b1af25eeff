"""The diagram of circles and arrows, read back from its axes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pytest import approx

import nn

ROWS = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def number(words):
    return float(words.replace("−", "-"))


def circles(ax):
    return [patch for patch in ax.patches if hasattr(patch, "radius")]


def activations(ax):
    """The number in each circle, layer by layer, from the top."""
    written = {tuple(text.get_position()): text.get_text() for text in ax.texts}
    return [number(written[tuple(circle.center)]) for circle in circles(ax)]


def test_an_mlp_shows_its_weights_and_activations():
    model, x = nn.MLP([2, 3, 1], "tanh"), np.array([1.0, -2.0])
    w1, b1, w2, b2 = (p.numpy() for p in model.parameters())
    hidden = np.tanh(w1 @ x + b1)
    ax = nn.plot.network(model, x)
    assert activations(ax) == approx([*x, *hidden, *(w2 @ hidden + b2)], rel=0.05)
    weights = [*w1.ravel(), *w2.ravel()]
    on_arrows = [t.get_text() for t in ax.texts if t.get_bbox_patch() and "=" not in t.get_text()]
    assert list(map(number, on_arrows)) == approx(weights, rel=0.05)
    assert [line.is_dashed() for line in ax.lines[:9]] == [w < 0 for w in weights]
    assert [number(t[4:]) for t in texts(ax) if t[:4] == "b = "] == approx([*b1, *b2], rel=0.05)
    assert "hidden: tanh" in texts(ax)


@pytest.mark.parametrize(("a", "b"), ROWS.astype(int))
def test_threshold_neurons_show_thresholds_and_fire(a, b):
    ax = nn.plot.network(nn.McCullochPitts.XOR(), [a, b])
    assert activations(ax) == [a, b, a | b, a & b, a ^ b]
    assert [t for t in texts(ax) if t.startswith("θ")] == ["θ = 0.5", "θ = 1.5", "θ = 0.5"]


def test_a_perceptron_shows_its_columns_and_its_verdict():
    X = pd.DataFrame(ROWS, columns=["$a$", "b"])
    model = nn.Perceptron().fit(X, ["no", "no", "no", "yes"])
    for example in (X.iloc[[3]], X.iloc[3], [1, 1]):
        ax = nn.plot.network(model, example)
        assert {r"\$a\$", "b", "predicts yes"} <= set(texts(ax))
        assert activations(ax)[-1] == approx(model.decision_function(X)[3])


def test_a_scalar_mlp():
    model = nn.scalar.MLP(2, [3, 1])
    assert activations(nn.plot.network(model, [1, 2]))[-1] == approx(model([1, 2]).data, rel=0.05)


def test_wide_layers_are_cut_short_and_the_model_is_left_alone():
    model = nn.Sequential(nn.Linear(784, 300), nn.BatchNorm1d(300), nn.Dropout(), nn.Linear(300, 2))
    before = {name: x.numpy() for name, x in model.state_dict().items()}
    ax = nn.plot.network(model, np.ones(784))
    assert len(circles(ax)) == 18 and "input\n784 units" in texts(ax)
    assert model.training and all(p.grad is None for p in model.parameters())
    assert all(np.array_equal(x.numpy(), before[name]) for name, x in model.state_dict().items())


def test_writing_shrinks_with_the_axes():
    model = nn.MLP([2, 3, 1])
    small = nn.plot.network(model, ax=pyplot.subplots(figsize=(3, 2))[1])
    assert small.texts[0].get_fontsize() < 0.5 * nn.plot.network(model).texts[0].get_fontsize()


class Skipping(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(2, 2)

    def forward(self, x):
        return x + self.layer(x)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (Skipping, {}, "skips a layer.*draw"),
        (lambda: nn.Conv2d(1, 2, 3), {}, "chain of dense layers.*draw"),
        (lambda: nn.GRU(2, 3), {}, "chain of dense layers.*draw"),
        (nn.Perceptron, {}, "fit"),
        (lambda: nn.Linear(2, 1), {"x": ROWS}, "one example of 2"),
        (lambda: nn.Linear(2, 1), {"input_names": ["a"]}, "input_names"),
    ],
)
def test_what_cannot_be_drawn_is_refused(make, options, message):
    with pytest.raises(ValueError, match=message):
        nn.plot.network(make(), **options)
    assert not pyplot.get_fignums()
