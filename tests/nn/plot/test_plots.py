"""What each plot draws, read back from the axes and held against the mathematics."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from nn import plot

X, y = nn.datasets.moons(40, random_state=0)
GATE, AND = nn.datasets.gate("and")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def mlp():
    return nn.MLPClassifier((4, 2), "tanh", max_iter=5, tol=None, random_state=0).fit(X, y)


def curves(ax):
    return {line.get_label(): line.get_xydata().T for line in ax.lines}


def points(ax):
    return np.concatenate([c.get_offsets() for c in ax.collections if hasattr(c, "get_sizes")])


def by_class(rows):
    return np.concatenate([rows[y == 0], rows[y == 1]])


def shade_at(ax, point):
    """Which of the default colours fills the plane at a point."""
    regions = [c for c in ax.collections if getattr(c, "filled", False)]
    (region,) = [c for c in regions if c.get_paths()[0].contains_point(point)]
    return [to_rgb(f"C{i}") for i in range(10)].index(tuple(region.get_facecolor()[0, :3]))


@pytest.mark.parametrize(
    "draw",
    [
        lambda mlp, **ax: plot.decision_regions(mlp, X, y, resolution=20, **ax),
        lambda mlp, **ax: plot.learning_curves(mlp, **ax),
        lambda mlp, **ax: plot.activations(**ax),
        lambda mlp, **ax: plot.losses(**ax),
        lambda mlp, **ax: plot.hidden_features(mlp, X, y, **ax),
        lambda mlp, **ax: plot.hidden_units(mlp, X, y, **ax),
        lambda mlp, **ax: plot.weights(mlp, (1, 2), **ax),
    ],
)
def test_a_plot_takes_axes_and_returns_them(draw, mlp, ax):
    assert draw(mlp, ax=ax) is ax
    assert ax.has_data()
    assert not pyplot.get_fignums()


def test_without_axes_a_plot_makes_a_figure_or_asks_for_matplotlib(monkeypatch):
    ax = plot.activations("relu")
    assert ax is pyplot.gca()
    pyplot.close(ax.figure)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.activations()


@pytest.mark.parametrize(
    "model",
    [
        nn.McCullochPitts.AND(),
        lambda x: x.sum(1) - 1.5,  # a score
        lambda x: 1 / (1 + np.exp(1.5 - x.sum(1))),  # a probability
        lambda x: np.column_stack([np.full(len(x), 1.5), x.sum(1)]),  # a score for each class
    ],
)
def test_regions_have_the_colour_of_their_class(model, ax):
    plot.decision_regions(model, GATE, AND, ax, resolution=60)
    assert [shade_at(ax, p) for p in [(0, 0), (0.7, 0.7), (0.8, 0.8), (1, 1)]] == [0, 0, 1, 1]


def test_regions_over_two_of_many_named_columns_with_text_as_text(ax):
    table = pd.DataFrame(np.column_stack([X[:, 0], y * 0.0, X[:, 1]]), columns=["$_$", "b", "c"])
    model = nn.LogisticRegression().fit(table, np.array(["$5", "$x^$"])[y])
    plot.decision_regions(model, table, model.classes_[y], ax, features=(2, 0), resolution=60)
    assert [shade_at(ax, p) for p in [(1, -0.5), (-0.4, 1.5)]] == [0, 1]
    assert ax.get_xlabel() == "c"
    ax.figure.savefig(io.BytesIO(), dpi=30)  # as formulas, these names would not parse


def test_a_plot_leaves_a_training_module_as_it_was(ax):
    network = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 2))
    before = network.state_dict()
    plot.decision_regions(network, X, y, ax, resolution=20)
    plot.hidden_features(network, X, y, ax)
    assert all(module.training for module in network.modules())
    for name, tensor in network.state_dict().items():
        assert_array_equal(tensor.numpy(), before[name].numpy())


def test_each_line_of_a_perceptron_is_the_boundary_after_that_update(ax):
    model = nn.Perceptron(trace=True, shuffle=False).fit(GATE, AND)
    assert plot.perceptron_updates(model, GATE, AND, ax, most=100) is ax
    steps = model.trace_.steps
    updates = steps[np.diff(steps, axis=0, prepend=0).any(1)]
    assert list(curves(ax))[-1] == f"update {len(updates)}"
    for (name, line), arrow in zip(curves(ax).items(), ax.texts, strict=True):
        bias, *weight = updates[int(name.split()[1]) - 1]
        assert_allclose(weight @ line + bias, 0, atol=1e-12)
        assert np.dot(weight, arrow.xy) + bias > 0


def test_activations_come_with_their_derivatives(ax):
    drawn = curves(plot.activations(["tanh", autograd.sin], ax))
    z = drawn["tanh"][0]
    expected = {"tanh": np.tanh(z), "tanh′": np.cosh(z) ** -2, "sin": np.sin(z), "sin′": np.cos(z)}
    for name, values in expected.items():
        assert_allclose(drawn[name][1], values, atol=1e-12)


@pytest.mark.parametrize("t", [0, 1])
@pytest.mark.parametrize("gradient", [False, True])
def test_the_losses_and_their_slopes(t, gradient, ax):
    z = np.linspace(-4, 4, 801)
    p, sign = 1 / (1 + np.exp(-z)), 2 * t - 1
    expected = {
        "0-1": (sign * z < 0, 0 * z),
        "perceptron": (np.maximum(0, -sign * z), -sign * (sign * z < 0)),
        "hinge": (np.maximum(0, 1 - sign * z), -sign * (sign * z < 1)),
        "squared": ((z - t) ** 2 / 2, z - t),
        "log-linear": ((p - t) ** 2 / 2, (p - t) * p * (1 - p)),
        "cross-entropy": (-np.log(p if t else 1 - p), p - t),
    }
    drawn = curves(plot.losses(list(expected), ax, target=t, gradient=gradient))
    smooth = ~np.isin(z.round(9), [-1, 0, 1])
    for name, pair in expected.items():
        assert_allclose(drawn[name][1][smooth], pair[gradient][smooth], atol=1e-12)


def test_learning_curves_of_several_runs(mlp, ax):
    runs = {"mlp": mlp, "_hand": [3, 2], "run": {"loss": [1], "val_loss": [2]}}
    drawn = curves(plot.learning_curves(runs, ax, log=True))
    assert_array_equal(drawn["mlp"], [[1, 2, 3, 4, 5], mlp.loss_curve_])
    legend = [text.get_text().lstrip("\u200b") for text in ax.get_legend().get_texts()]
    assert legend == ["mlp", "_hand", "run: loss", "run: val_loss"]
    assert ax.get_yscale() == "log"


@pytest.mark.parametrize("mode", [autograd.no_grad, np.errstate])
def test_hidden_features_are_the_last_hidden_activations(mode, mlp, ax):
    hidden = X
    for weight, bias in zip(mlp.coefs_[:2], mlp.intercepts_[:2], strict=True):
        hidden = np.tanh(hidden @ weight + bias)
    with mode():
        assert_allclose(points(plot.hidden_features(mlp, X, y, ax)), by_class(hidden))


def test_a_wide_layer_is_shown_by_its_principal_components(mlp, ax):
    hidden = np.tanh(X @ mlp.coefs_[0] + mlp.intercepts_[0])
    variances = np.linalg.eigvalsh(np.cov(hidden.T, bias=True))[::-1]
    assert_allclose(points(plot.hidden_features(mlp, X, y, ax, layer=0)).var(0), variances[:2])


def test_hidden_units_are_lines_in_the_plane_and_curves_over_one_input(mlp, ax):
    lines = plot.hidden_units(mlp, X, y, ax).lines
    for line, weight, bias in zip(lines, mlp.coefs_[0].T, mlp.intercepts_[0], strict=True):
        assert_allclose(line.get_xydata() @ weight + bias, 0, atol=1e-12)
    network = nn.MLP([1, 2, 1], dtype=np.float64)
    lines = plot.hidden_units(network, [-3, 3], ax=Figure().subplots()).lines
    for line, (weight,), bias in zip(
        lines, *(p.data for p in network[0].parameters()), strict=True
    ):
        assert_allclose(line.get_ydata(), np.maximum(0, weight * line.get_xdata() + bias))


def test_weights_as_images_under_the_names_of_their_classes(ax):
    model = nn.SoftmaxRegression().fit(np.eye(3, 6), ["a", "b", "c"])
    sheet = plot.weights(model, (2, 3), ax).images[0].get_array()
    assert_array_equal(sheet.compressed().reshape(2, 9), np.hstack(model.coef_.reshape(3, 2, 3)))
    assert [text.get_text() for text in ax.texts] == ["a", "b", "c"]


def test_the_channels_of_a_kernel_lie_side_by_side(ax):
    layer = nn.Conv2d(2, 1, 3)
    sheet = plot.weights(layer, ax=ax).images[0].get_array()
    assert_array_equal(sheet.compressed().reshape(3, 6), np.hstack(layer.weight.data[0]))


def test_gradient_sizes_are_root_mean_squares_by_layer(ax):
    network = nn.MLP([2, 5, 5, 1], "sigmoid")
    network(X).sum().backward()
    assert plot.gradient_sizes(network, ax, label="sigmoid") is ax
    sizes = [np.sqrt(np.mean(network[i].weight.grad.numpy() ** 2)) for i in (0, 2, 4)]
    assert_allclose(curves(ax)["sigmoid"], [[1, 2, 3], sizes], rtol=1e-6)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda mlp, ax: plot.decision_regions(mlp, np.ones((3, 4)), ax=ax), "features="),
        (lambda mlp, ax: plot.decision_regions(mlp, X, y[1:], ax, resolution=9), "39 labels"),
        (lambda mlp, ax: plot.decision_regions(mlp, X * np.nan, ax=ax), "NaN"),
        (lambda mlp, ax: plot.perceptron_updates(mlp, X, ax=ax), "trace=True"),
        (lambda mlp, ax: plot.losses("huber", ax), "no loss 'huber'"),
        (lambda mlp, ax: plot.learning_curves(nn.Perceptron(), ax), "is it fitted"),
        (lambda mlp, ax: plot.hidden_features(nn.Linear(2, 1), X, ax=ax), "no hidden layer"),
        (lambda mlp, ax: plot.weights(mlp, ax=ax), "pass a shape"),
        (lambda mlp, ax: plot.gradient_sizes(mlp, ax), "no gradients yet"),
    ],
)
def test_a_plot_says_what_it_needs(draw, message, mlp, ax):
    with pytest.raises(ValueError, match=message):
        draw(mlp, ax)


def test_subscripts_and_exponents_have_10_px(mlp):
    mlp.loss(X, y).backward()
    regions = plot.decision_regions(mlp, X, y, Figure().subplots(), resolution=5)
    texts = [regions.xaxis.label, regions.yaxis.label]
    texts += plot.gradient_sizes(mlp, Figure().subplots()).get_yticklabels()
    texts += plot.learning_curves(mlp, Figure().subplots(), log=True).get_yticklabels()
    texts += [x for x in plot.network(mlp, X[0]).texts if "_" in x.get_text()]
    pyplot.close("all")
    assert min(0.7 * x.get_fontsize() * 100 / 72 for x in texts) >= 10  # at 100 dots per inch
