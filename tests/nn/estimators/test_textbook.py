"""The tables and formulas of the textbooks, which the models must get from the graph."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nn
from autograd import Tensor, Value

GATE = [[0, 0], [0, 1], [1, 0], [1, 1]]
AND, XOR = [0, 0, 0, 1], [0, 1, 1, 0]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def weights_of(model):
    return [*model.intercept_, *model.coef_[0]]


# The threshold neuron


@pytest.mark.parametrize(
    ("neuron", "outputs"),
    [
        (nn.McCullochPitts([1, 1], 1.5), AND),
        (nn.McCullochPitts([1, 1], 0.5), [0, 1, 1, 1]),
        (nn.McCullochPitts([1, 1], 2), AND),  # reaching the threshold is enough
        (nn.McCullochPitts.AND(), AND),
        (nn.McCullochPitts.OR(), [0, 1, 1, 1]),
        (nn.McCullochPitts.XOR(), XOR),
    ],
)
def test_threshold_neurons_compute_the_gates(neuron, outputs):
    assert neuron.predict(GATE).tolist() == outputs
    assert [neuron.predict(row) for row in GATE] == outputs
    assert neuron.predict(np.array(GATE, bool)).tolist() == outputs


def test_not_and_wider_gates():
    assert nn.McCullochPitts.NOT().predict([[0], [1]]).tolist() == [1, 0]
    for name in ("AND", "OR"):
        X, y = nn.datasets.gate(name, 4)
        assert_array_equal(getattr(nn.McCullochPitts, name)(4).predict(X), y)


def test_xor_takes_two_hidden_units_and_no_single_unit_on_a_grid_computes_it():
    hidden, output = nn.McCullochPitts.XOR()
    assert hidden.weights.shape == (2, 2)
    assert output.weights.shape == (2,)
    grid = np.array(list(itertools.product(np.arange(-2, 2.5, 0.5), repeat=3)))
    tables = {tuple(t) for t in nn.McCullochPitts(grid[:, :2], grid[:, 2]).predict(GATE).T.tolist()}
    assert set(itertools.product((0, 1), repeat=4)) - tables == {(0, 1, 1, 0), (1, 0, 0, 1)}


def test_a_sum_that_only_rounding_keeps_from_the_threshold_reaches_it():
    assert 0.7 + 0.1 < 0.8
    assert nn.McCullochPitts([0.7, 0.1], 0.8).predict([1, 1]) == 1
    assert nn.McCullochPitts([0.7, 0.1], 0.8 + 1e-12).predict([1, 1]) == 0


def test_a_threshold_neuron_names_what_does_not_fit():
    with pytest.raises(ValueError, match=r"takes 2 input\(s\).*\(4, 3\)"):
        nn.McCullochPitts.AND().predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="one threshold"):
        nn.McCullochPitts([1, 1], [1, 1])
    with pytest.raises(ValueError, match="finite"):
        nn.McCullochPitts([1, np.nan], 1)


# Majority of three: Tan, Steinbach, Karpatne and Kumar, Introduction to Data Mining, chapter 4

MAJORITY = [[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1], [0, 0, 1], [0, 1, 0], [0, 1, 1], [0, 0, 0]]
VOTES = [-1, 1, 1, 1, -1, -1, 1, -1]
AFTER_EACH_ROW = [
    [-0.2, -0.2, 0, 0],
    [0, 0, 0, 0.2],
    [0, 0, 0, 0.2],
    [0, 0, 0, 0.2],
    [-0.2, 0, 0, 0],
    [-0.2, 0, 0, 0],
    [0, 0, 0.2, 0.2],
    [-0.2, 0, 0.2, 0.2],
]
AFTER_EACH_EPOCH = [
    [-0.2, 0, 0.2, 0.2],
    [-0.2, 0, 0.4, 0.2],
    [-0.4, 0, 0.4, 0.2],
    [-0.4, 0.2, 0.4, 0.4],
    [-0.6, 0.2, 0.4, 0.2],
    [-0.6, 0.4, 0.4, 0.2],
    [-0.6, 0.4, 0.4, 0.2],
]


def test_the_given_weights_solve_the_majority():
    assert (2 * nn.McCullochPitts([0.3] * 3, 0.4).predict(MAJORITY) - 1).tolist() == VOTES
    model = nn.Perceptron("error").fit(MAJORITY, VOTES, coef_init=[0.3] * 3, intercept_init=-0.4)
    assert (weights_of(model), model.n_iter_) == ([-0.4, 0.3, 0.3, 0.3], 1)


@pytest.mark.parametrize(
    ("dtype", "compile"), [(np.float64, False), (np.float32, False), (np.float64, True)]
)
def test_the_majority_tables(dtype, compile):
    model = nn.Perceptron("error", eta0=0.1, shuffle=False, trace=True, compile=compile)
    model.fit(np.array(MAJORITY, dtype), VOTES)
    rounding = 10 * np.finfo(dtype).eps
    assert_allclose(model.trace_.steps[:8], AFTER_EACH_ROW, atol=rounding)
    assert_allclose(model.trace_.epochs, AFTER_EACH_EPOCH, atol=rounding)
    assert model.converged_
    assert model.predict(MAJORITY).tolist() == VOTES  # row 101 lies on the final boundary


def test_the_trace_prints_as_the_table():
    trace = nn.Perceptron("error", eta0=0.1, shuffle=False, trace=True).fit(MAJORITY, VOTES).trace_
    lines = [
        line.split() for line in repr(trace).split("Weights after each epoch\n")[1].split("\n")
    ]
    assert lines[:2] == [["epoch", "bias", "w1", "w2", "w3"], ["start", "0", "0", "0", "0"]]
    assert lines[2:] == [[f"{x:g}" for x in (n, *w)] for n, w in enumerate(AFTER_EACH_EPOCH, 1)]


# The rules


@pytest.mark.parametrize(
    ("options", "y", "result", "last_update"),
    [
        ({"rule": "margin", "eta0": 0.5}, [-1, -1, -1, 1], [-2, 1.5, 1], 8),
        ({"rule": "error", "eta0": 0.5}, AND, [-1.5, 1, 0.5], 5),
        ({"rule": "error", "eta0": 0.5, "sign_zero": -1}, AND, [-1, 1, 0.5], 5),
        ({"rule": "error", "eta0": 0.25}, [-1, -1, -1, 1], [-1.5, 1, 0.5], 5),
        ({"rule": "error", "eta0": 0.25, "sign_zero": -1}, [-1, -1, -1, 1], [-1, 1, 0.5], 5),
    ],
)
def test_the_and_gate(options, y, result, last_update):
    model = nn.Perceptron(shuffle=False, trace=True, **options).fit(GATE, y)
    assert weights_of(model) == result
    trace = model.trace_
    changed = np.diff(trace.steps, axis=0, prepend=trace.start[None]).any(1)
    assert trace.places[changed][-1, 0] == last_update
    assert model.converged_
    assert model.predict(GATE).tolist() == y


def by_hand(rule, X, t, rate, epochs):
    """The weights after each epoch, in exact fractions."""
    X = np.array([[1, *map(Fraction, row)] for row in X.tolist()])
    w, table = np.zeros(X.shape[1], object), []
    for k in range(1, epochs + 1):
        if rule == "batch":
            w = w + rate(k) * ((X @ w * t <= 0) * t) @ X
        for x, target in zip(X, t.tolist(), strict=True):
            if rule == "margin" and x @ w * target <= 0:
                w = w + rate(k) * target * x
            if rule == "error":
                w = w + rate(k) * (target - (1 if x @ w >= 0 else -1)) * x
        table.append(w.astype(float))
    return table


@pytest.mark.filterwarnings("ignore::nn.ConvergenceWarning")
@pytest.mark.parametrize("rule", ["margin", "error", "batch"])
@pytest.mark.parametrize("rate", [lambda k: Fraction(1, 10), lambda k: Fraction(1, k)])
@pytest.mark.parametrize("seed", range(3))
def test_each_rule_follows_its_formula_in_exact_fractions(rule, rate, seed):
    rng = np.random.default_rng(seed)
    X, t = rng.integers(-2, 3, (12, 3)), rng.permutation([-1, 1] * 6)
    model = nn.Perceptron(rule, learning_rate=rate, shuffle=False, max_iter=6, tol=None, trace=True)
    table = model.fit(X, t).trace_.epochs
    assert len(table) > 1
    assert_allclose(table, by_hand(rule, X, t, rate, len(table)), atol=1e-13)


def test_the_batch_rule_stops_when_its_step_is_small():
    X, y = nn.datasets.moons(40, noise=0.3, random_state=0)
    model = nn.Perceptron("batch", learning_rate=lambda k: 1 / k, tol=0.5, trace=True)
    with pytest.warns(nn.ConvergenceWarning):
        steps = np.linalg.norm(np.diff(model.fit(X, y).trace_.epochs, axis=0), axis=1)
    assert steps[-1] < 0.5 <= steps[:-1].min()


@pytest.mark.parametrize("rule", ["margin", "error", "batch"])
def test_on_xor_no_rule_converges_and_the_model_says_so(rule):
    with pytest.warns(nn.ConvergenceWarning, match="not be linearly separable"):
        model = nn.Perceptron(rule, max_iter=20, shuffle=False).fit(GATE, XOR)
    assert not model.converged_
    if rule == "batch":
        assert (model.n_iter_, weights_of(model)) == (1, [0, 0, 0])


@pytest.mark.parametrize("options", [{}, {"tol": None}, {"keep_best": True}])
def test_the_warning_advises_only_what_is_not_set(options):
    with pytest.warns(nn.ConvergenceWarning, match="raise max_iter") as caught:
        nn.Perceptron(max_iter=3, **options).fit(GATE, XOR)
    for name in "tol", "keep_best":
        assert (f"set {name}=" in str(caught[0].message)) == (name not in options)


def test_the_update_is_the_gradient_of_the_criterion_even_from_zero():
    model = nn.Perceptron().fit(GATE, AND)
    model.coef_, model.intercept_ = [0, 0], 0
    model.loss([[2, 3]], [1]).backward()
    assert model.module_.weight.grad.tolist() == [[-2, -3]]
    assert model.module_.bias.grad.tolist() == [-1]


# The losses. With x = 0, the score z is the bias, so the bias's gradient is ∂loss/∂z.


def loss_and_slope(model, z, t):
    classes = np.arange(max(2, np.size(z)))
    model.fit(classes[:, None], classes).set_params(penalty=None).intercept_ = z
    loss = model.loss([[0]], [t])
    loss.backward()
    return loss.item(), model.module_.bias.grad.numpy()


def test_a_hard_threshold_gives_descent_no_slope():
    neuron = nn.McCullochPitts([1, -2], 0.5)
    mistakes = abs(neuron(GATE) - np.array(AND)).sum()
    mistakes.backward()
    assert mistakes.item() == 2
    assert [p.grad.numpy().any() for p in neuron.parameters()] == [False, False]


@pytest.mark.parametrize("t", [0, 1])
@pytest.mark.parametrize("z", [-3.0, 0.4, 10.0])
def test_each_loss_and_its_slope(z, t):
    y = sigmoid(z)
    cross_entropy = -t * np.log(y) - (1 - t) * np.log(1 - y)
    for model, value, slope in [
        (nn.LeastSquaresClassifier(), (z - t) ** 2 / 2, z - t),
        (nn.LogisticRegression(criterion="squared_error"), (y - t) ** 2 / 2, (y - t) * y * (1 - y)),
        (nn.LogisticRegression(), cross_entropy, y - t),
    ]:
        loss, gradient = loss_and_slope(model, z, t)
        assert_allclose([loss, *gradient], [value, slope], rtol=1e-10)


def test_least_squares_punishes_a_confident_right_answer_and_turns_at_a_half():
    model = nn.LeastSquaresClassifier()
    assert loss_and_slope(model, 10, 1)[0] > loss_and_slope(model, 0, 1)[0]
    model.coef_, model.intercept_ = 1, 0
    assert model.predict([[0.49], [0.51]]).tolist() == [0, 1]


def test_the_log_linear_slope_vanishes_on_a_confident_wrong_answer():
    assert abs(loss_and_slope(nn.LogisticRegression(criterion="squared_error"), -20, 1)[1]) < 1e-8
    assert_allclose(loss_and_slope(nn.LogisticRegression(), -20, 1)[1], -1)


def test_softmax_and_its_slope():
    z = np.array([0.5, -1.0, 2.0])
    y = np.exp(z) / np.exp(z).sum()
    loss, slope = loss_and_slope(nn.SoftmaxRegression(), z, 1)
    assert_allclose([loss, *slope], [-np.log(y[1]), *(y - [0, 1, 0])], rtol=1e-12)


def test_softmax_of_two_is_logistic_regression_on_the_difference():
    loss, slopes = loss_and_slope(nn.SoftmaxRegression(), [0.3, 1.5], 0)
    same, slope = loss_and_slope(nn.LogisticRegression(), 1.5 - 0.3, 0)
    assert_allclose([loss, *slopes], [same, -slope[0], slope[0]], rtol=1e-12)


# Backpropagation in a sigmoid network with the loss (y - a)²


def with_tensors(x, weights, y):
    W, a = [Tensor(w, requires_grad=True) for w in weights], [Tensor(x)]
    for w in W:
        a.append((w @ a[-1]).sigmoid())
    ((y - a[-1]) ** 2).sum().backward()
    return [v.grad.numpy() for v in a[1:]], [w.grad.numpy() for w in W]


def with_values(x, weights, y):
    W, a = [[[Value(v) for v in row] for row in w.tolist()] for w in weights], [x.tolist()]
    for w in W:
        a.append([sum(u * v for u, v in zip(row, a[-1], strict=True)).sigmoid() for row in w])
    sum((t - v) ** 2 for t, v in zip(y.tolist(), a[-1], strict=True)).backward()
    deltas = [[v.grad for v in layer] for layer in a[1:]]
    return deltas, [[[v.grad for v in row] for row in w] for w in W]


@pytest.mark.parametrize("backpropagate", [with_tensors, with_values])
def test_the_deltas_and_the_weights_gradients(backpropagate):
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(4, 3), (3, 4), (2, 3)]]
    a, y = [rng.normal(size=3)], np.array([1.0, 0.0])
    for w in weights:
        a.append(sigmoid(w @ a[-1]))
    deltas, gradients = backpropagate(a[0], weights, y)
    delta = 2 * (a[-1] - y)
    for i in reversed(range(3)):
        assert_allclose(deltas[i], delta, rtol=0, atol=1e-12)
        through = delta * a[i + 1] * (1 - a[i + 1])
        assert_allclose(gradients[i], np.outer(through, a[i]), rtol=0, atol=1e-12)
        delta = through @ weights[i]


# Design choices


@pytest.mark.parametrize(
    ("classes", "encoding", "outputs"),
    [(2, "auto", 1), (2, "onehot", 2), (2, "binary", 1), (5, "auto", 5), (5, "binary", 3)],
)
def test_one_output_or_k_or_log_k(classes, encoding, outputs):
    X, y = np.eye(classes), np.arange(classes)
    model = nn.MLPClassifier(8, "tanh", output_encoding=encoding, solver="lbfgs", random_state=0)
    assert model.fit(X, y).module_(X).shape == (classes, outputs)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X), np.eye(classes), atol=0.01)
    if outputs == 3:
        assert (model.module_(X[3]).numpy() > 0).tolist() == [False, True, True]


def test_a_threshold_neuron_has_no_answer_to_nan():
    with pytest.raises(ValueError, match="X holds NaN"):
        nn.McCullochPitts.XOR().predict([[np.nan, 1]])
