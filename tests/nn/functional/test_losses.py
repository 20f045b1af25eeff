import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import Tensor, Value
from nn import functional as F

rng = np.random.default_rng(0)
Z, REAL, SHARES = rng.normal(size=(6, 3)) * 2, rng.normal(size=(6, 3)), rng.dirichlet([1] * 3, 6)
LABELS, WEIGHT = np.array([0, 2, 1, 1, 0, 2]), np.array([0.5, 2.0, 1.5])
ONE_HOT = np.eye(3)[LABELS]
SIGNS = 2 * ONE_HOT - 1
MAPS, MAP_LABELS = rng.normal(size=(2, 3, 4, 3)), rng.integers(0, 3, (2, 4, 3))

# The module, its function, the prediction, the target and the settings.
CASES = [
    ("MSELoss", F.mse_loss, Z, REAL, {}),
    ("L1Loss", F.l1_loss, Z, REAL, {}),
    ("HuberLoss", F.huber_loss, Z, REAL, {}),
    ("HuberLoss", F.huber_loss, Z, REAL, {"delta": 2.5}),
    ("HingeLoss", F.hinge_loss, Z, SIGNS, {}),
    ("HingeLoss", F.hinge_loss, Z, SIGNS, {"margin": 0.3}),
    ("PerceptronLoss", F.perceptron_loss, Z, SIGNS, {}),
    ("BCELoss", F.binary_cross_entropy, 1 / (1 + np.exp(-Z)), ONE_HOT, {}),
    ("BCELoss", F.binary_cross_entropy, 1 / (1 + np.exp(-Z)), SHARES, {"weight": WEIGHT}),
    *(
        ("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits, Z, target, options)
        for target, options in [
            (ONE_HOT, {}),
            (SHARES, {"weight": SHARES, "pos_weight": WEIGHT}),
        ]
    ),
    ("NLLLoss", F.nll_loss, Z, LABELS, {}),
    ("NLLLoss", F.nll_loss, MAPS, MAP_LABELS, {"weight": WEIGHT, "ignore_index": 0}),
    *(
        ("CrossEntropyLoss", F.cross_entropy, scores, target, options)
        for scores, target in [(Z, LABELS), (Z, SHARES), (MAPS, MAP_LABELS), (Z[0], LABELS[1])]
        for options in [{}, {"weight": WEIGHT}, {"weight": WEIGHT, "label_smoothing": 0.2}]
    ),
    ("CrossEntropyLoss", F.cross_entropy, Z, ONE_HOT, {"label_smoothing": 0.1}),
    ("CrossEntropyLoss", F.cross_entropy, Z, np.array([0, -100, 1, 2, -100, 0]), {}),
    ("CrossEntropyLoss", F.cross_entropy, Z, LABELS, {"ignore_index": 1, "label_smoothing": 0.1}),
]
each_case = pytest.mark.parametrize(
    ("name", "function", "scores", "target", "options"), CASES, ids=[case[0] for case in CASES]
)


def value_and_slope(loss, z, t, **options):
    z = Tensor(z, requires_grad=True)
    result = loss(z, t, **options)
    result.sum().backward()
    return result.numpy(), z.grad.numpy()


def pytorch_loss(name, reduction, options):
    import torch

    if name in ("HingeLoss", "PerceptronLoss"):  # both are its ranking loss against zero
        margin = options.get("margin", float(name == "HingeLoss"))
        ranking = torch.nn.MarginRankingLoss(margin, reduction=reduction)
        return lambda z, t: ranking(z, torch.zeros_like(z), t)
    options = {k: torch.tensor(v) if np.ndim(v) else v for k, v in options.items()}
    return getattr(torch.nn, name)(reduction=reduction, **options)


@pytest.mark.full
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@each_case
def test_matches_pytorch_through_twenty_steps(name, function, scores, target, options, reduction):
    import torch

    ours = getattr(nn, name)(reduction=reduction, **options)
    theirs = pytorch_loss(name, reduction, options)
    z, reference = scores, torch.tensor(scores, requires_grad=True)
    rate = 1e-4 if name == "BCELoss" else 0.05  # probabilities must stay probabilities
    for _ in range(20):
        value, slope = value_and_slope(ours, z, target)
        expected = theirs(reference, torch.tensor(target))
        (gradient,) = torch.autograd.grad(expected.sum(), reference)
        assert_allclose(value, expected.detach().numpy(), 1e-10, 1e-12, strict=True)
        assert_allclose(slope, gradient.numpy(), 1e-10, 1e-12, strict=True)
        z, reference = z - rate * slope, reference - rate * gradient


@each_case
@pytest.mark.sampled(3)
def test_gradcheck_at_order_two(name, function, scores, target, options):
    report = autograd.gradcheck(lambda z: function(z, target, **options), scores, order=2)
    assert report.verdict == "pass"


@each_case
def test_module_equals_function_in_float32(name, function, scores, target, options):
    z = scores.astype(np.float32)
    result = getattr(nn, name)(**options)(z, target)
    assert result.dtype == np.float32
    assert result.item() == function(z, target, **options).item()


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@each_case
def test_compiled_equals_eager(name, function, scores, target, options, backend):
    z = nn.Parameter(scores)

    def step(t):
        z.grad = None
        loss = function(z, t, **options)
        loss.backward()
        return loss

    compiled, target = autograd.compile(step, backend=backend, strict=True), np.asarray(target)
    for shift in range(6):
        t = np.roll(target, shift)
        value, slope = value_and_slope(function, scores, t, **options)
        assert_allclose(compiled(t).item(), value, 1e-12)
        assert_allclose(z.grad.numpy(), slope, 1e-10, 1e-14)


# The textbook's table of losses and their gradients

z, t = np.array([-8.0, -0.5, 0.25, 3.0]), np.array([1.0, 0.0, 1.0, 0.0])
y = 1 / (1 + np.exp(-z))


def half_squared(y, t):
    return F.mse_loss(y, t, reduction="none") / 2


def test_the_zero_one_loss_counts_mistakes_and_cannot_move():
    for predict in (lambda z: z, F.hard_threshold):
        losses, slope = value_and_slope(
            lambda z, t, predict=predict: F.zero_one_loss(predict(z), t, reduction="none"), z, t
        )
        assert (losses.tolist(), slope.tolist()) == ([1, 0, 0, 1], [0, 0, 0, 0])
    rate, slope = value_and_slope(nn.ZeroOneLoss(), Z, LABELS)
    assert rate == np.mean(Z.argmax(1) != LABELS)
    assert not slope.any()


def test_squared_loss_punishes_a_confident_right_answer():
    assert_allclose(value_and_slope(half_squared, z, t)[1], z - t)
    assert half_squared(10.0, 1).item() > half_squared(0.0, 1).item()


def test_squared_loss_behind_a_sigmoid_vanishes_on_a_confident_wrong_answer():
    _, slope = value_and_slope(lambda z, t: half_squared(z.sigmoid(), t), z, t)
    assert_allclose(slope, (y - t) * y * (1 - y))
    assert abs(slope[0]) < 1e-3


@pytest.mark.parametrize(
    "loss",
    [
        nn.BCEWithLogitsLoss(reduction="none"),
        lambda z, t: F.binary_cross_entropy(z.sigmoid(), t, reduction="none"),
        lambda z, t: F.cross_entropy(autograd.stack([0 * z + 7, z + 7], 1), t, reduction="none"),
    ],
    ids=["from scores", "from probabilities", "softmax of two classes"],
)
def test_logistic_regression(loss):
    losses, slope = value_and_slope(loss, z, t)
    assert_allclose(losses, -t * np.log(y) - (1 - t) * np.log(1 - y))
    assert_allclose(slope, y - t)


@pytest.mark.parametrize("target", [LABELS, ONE_HOT, F.one_hot(LABELS, 3)])
def test_softmax_regression(target):
    y = np.exp(Z) / np.exp(Z).sum(1, keepdims=True)
    losses, slope = value_and_slope(F.cross_entropy, Z, target, reduction="none")
    assert_allclose(losses, -(ONE_HOT * np.log(y)).sum(1))
    assert_allclose(slope, y - ONE_HOT)


def test_the_perceptron_criterion_leaves_a_zero_start():
    _, slope = value_and_slope(F.perceptron_loss, [0.0, 0.0, 2.0], [1, -1, 1], reduction="sum")
    assert slope.tolist() == [-1, 1, 0]


# Edges


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saturated_scores(dtype):
    loss = F.binary_cross_entropy_with_logits
    losses, slope = value_and_slope(loss, dtype([-200, 200, 200]), [1, 0, 1], reduction="none")
    assert losses.tolist() == pytest.approx([200, 200, dtype(np.exp(-200))], rel=1e-15, abs=0)
    assert slope.tolist() == [-1, 1, 0]
    loss = F.binary_cross_entropy
    losses, slope = value_and_slope(loss, dtype([0, 1, 0, 1]), [0, 1, 1, 0], reduction="none")
    assert losses.tolist() == [0, 0, 100, 100]
    assert np.isfinite(slope).all()


@pytest.mark.parametrize("target", [[1], [[0.0, 1.0, 0.0]]])
def test_a_class_that_is_ruled_out_costs_nothing(target):
    loss, slope = value_and_slope(F.cross_entropy, [[-math.inf, 1000.0, 1000.0]], target)
    assert loss == pytest.approx(math.log(2))
    assert_allclose(slope, [[0, -0.5, 0.5]])


PAIRING = [
    F.mse_loss,
    F.l1_loss,
    F.huber_loss,
    F.hinge_loss,
    F.perceptron_loss,
    F.zero_one_loss,
    F.binary_cross_entropy,
    F.binary_cross_entropy_with_logits,
]


@pytest.mark.parametrize("loss", PAIRING)
def test_a_column_is_paired_row_by_row(loss):
    expected = loss(y, t).item()
    for targets in (t, t[:, None], t.astype(bool), t.astype(np.uint8), t.tolist()):
        assert loss(y[:, None], targets).item() == loss(y, targets).item() == expected
    assert loss(y[:, None], t, reduction="none").shape == (4, 1)


@pytest.mark.parametrize("loss", [*PAIRING, F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("shapes", [((4, 1), (3,)), ((4, 2), (2,)), ((4, 1), (1, 4))])
def test_any_other_mismatch_names_both_shapes(loss, shapes):
    with pytest.raises(ValueError, match="shape") as error:
        loss(*map(np.zeros, shapes))
    assert all(str(shape) in str(error.value) for shape in shapes)


def test_weights_of_rows_pair_with_a_column_too():
    weight, loss = np.arange(4.0), F.binary_cross_entropy_with_logits
    assert loss(z[:, None], t, weight).item() == loss(z, t, weight).item()


@pytest.mark.parametrize("convert", [list, np.uint8, np.float32, Tensor, lambda t: t[:, None]])
def test_labels_of_any_kind(convert):
    assert F.cross_entropy(Z, convert(LABELS)).item() == F.cross_entropy(Z, LABELS).item()


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("loss", "scores", "bad"),
    [
        (F.cross_entropy, Z, -1),
        (F.cross_entropy, Z, 3),
        (F.cross_entropy, Z, 1.5),
        (F.cross_entropy, Z, math.nan),
        (F.nll_loss, Z, -1),
        (F.binary_cross_entropy_with_logits, Z[:, 0], -1),
        (F.binary_cross_entropy, SHARES[:, 0], 1.5),
        (F.hinge_loss, Z[:, 0], 2),
        (lambda table, indices: F.embedding(indices, table), Z, -1),
    ],
)
def test_a_bad_label_is_named(loss, scores, bad, compiled):
    def step(t):
        return loss(Tensor(scores), t).sum()

    step = autograd.compile(step, strict=True) if compiled else step
    labels = np.zeros(6, type(bad))
    for _ in range(5):
        step(labels)
    labels[4] = bad
    with pytest.raises(ValueError, match=f"got {bad}"):
        step(labels)


def test_other_refusals():
    with pytest.raises(ValueError, match="with_logits"):
        F.binary_cross_entropy(z, t)
    with pytest.raises(ValueError, match="3 classes"):
        F.cross_entropy(Z, LABELS, [1.0, 2.0])
    with pytest.raises(ValueError, match="probabilities"):
        F.cross_entropy(Z, SIGNS)
    with pytest.raises(ValueError, match="one-hot"):
        F.cross_entropy(z, t.astype(int))
    with pytest.raises(ValueError, match="'average'"):
        nn.MSELoss(reduction="average")


def test_gradients_reach_values_and_tracked_targets():
    a, b = Value(3.0), Value(1.0)
    F.mse_loss(a, b).backward()
    assert (a.grad, b.grad) == (4, -4)
    shares = Tensor(ONE_HOT, requires_grad=True)
    F.cross_entropy(Z, shares, reduction="sum").backward()
    assert_array_equal(shares.grad.numpy(), -F.log_softmax(Z).numpy())


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("pos_weight", [None, 1.0])
def test_infinite_scores_give_the_limit_of_the_loss_and_of_its_gradient(compiled, pos_weight):
    def losses_and_gradient(z, t):
        def losses(z):
            return F.binary_cross_entropy_with_logits(z, t, reduction="none", pos_weight=pos_weight)

        return losses(z), autograd.grad(lambda z: losses(z).sum())(z)

    if compiled:
        losses_and_gradient = autograd.compile(losses_and_gradient, strict=True)
    t = np.array([0, 1, 1, 0, 1.0])
    for _ in range(3):
        losses_and_gradient(np.ones(5), t)
    losses, gradient = losses_and_gradient(np.array([-np.inf, np.inf, -np.inf, np.inf, 0]), t)
    assert losses.tolist() == [0, 0, np.inf, np.inf, pytest.approx(np.log(2))]
    assert gradient.tolist() == [0, 0, -1, 1, -0.5]


def test_the_mean_cross_entropy_of_more_rows_than_float16_can_count():
    loss = F.cross_entropy(np.zeros((70_000, 2), np.float16), np.zeros(70_000, int))
    assert loss.dtype == np.float16 and loss.item() == pytest.approx(np.log(2), abs=1e-3)
