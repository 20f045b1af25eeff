"""Right gradients pass and wrong ones fail, at the points where checkers are known to err."""

import math

import numpy as np
import pytest

import autograd
import nn
from autograd import GradcheckError, Op, Tensor, Value, gradcheck, no_grad


def cube(factor=1.0):
    return Op("cube", lambda x: x**3, lambda g, out, x: g * factor * 3 * x**2)


def failure(f, *inputs, **options):
    with pytest.raises(GradcheckError) as caught:
        gradcheck(f, *inputs, **options)
    assert caught.value.report.verdict == "fail" and not caught.value.report
    return caught.value.report


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


HARD = {
    "float32": (lambda x: (x * x).tanh().sum(), normal(5).astype(np.float32)),
    "float16": (lambda x: x.exp(), normal(3).astype(np.float16)),
    "a cast to float32": (lambda x: x.astype("float32").exp().sum(), [1.0, 2.0]),
    "log at 1e-7": (autograd.log, 1e-7),
    "log at all scales": (autograd.log, np.logspace(-12, 12, 100)),
    "1 / x at 1e-100": (lambda x: 1 / x, 1e-100),
    "square at 1.2e10": (lambda x: x**2, 1.2e10),
    "sum(exp((1, 30)))": (lambda x: x.exp().sum(), [1.0, 30.0]),
    "sin(1000x)": (lambda x: (1000 * x).sin(), [0.3, -2.0]),
    "near the domain's end": (autograd.arcsin, 1 - 1e-6),
    "saturation": (lambda x: x.sigmoid() + x.tanh(), [-1000.0, -20.0, 40.0, 1000.0]),
    "a masked softmax": (lambda x: x.softmax(), [1.0, -np.inf, 3.0]),
    "dropout": (lambda x: nn.functional.dropout(x, 0.5) ** 2, normal(4, 5)),
    "noise": (lambda x: (x + autograd.randn(3)).sin(), normal(3)),
}


@pytest.mark.parametrize("name", HARD)
def test_a_right_gradient_passes(name):
    report = gradcheck(*HARD[name])
    assert report and report.verdict == "pass" and report.culprits == []


@pytest.mark.parametrize("name", [name for name in HARD if name != "saturation"])
def test_a_rule_slightly_too_large_fails_at_the_same_points(name):
    f, x = HARD[name]
    skewed = Op("skewed", lambda x: x, lambda g, out, x: g * 1.0005)
    assert failure(lambda x: skewed(f(x)), x).culprits == ["skewed"]


@pytest.mark.parametrize("size", [3, 500])
@pytest.mark.parametrize("at", [0.0, 3e-7])
@pytest.mark.parametrize("op", [autograd.relu, autograd.abs], ids=["relu", "abs"])
def test_a_kink_passes_and_is_mentioned(op, at, size):
    x = normal(size)
    x[1] = at
    report = gradcheck(lambda x: op(x).sum(), x)
    assert report and "kink of" in str(report)
    assert "kink" not in " ".join(gradcheck(op, normal(size)).notes)


def test_ties_and_jumps_pass():
    assert gradcheck(lambda x: x.max(), [1.0, 7.0, 7.0])
    assert gradcheck(np.median, np.ones(5)) and gradcheck(np.median, np.ones(1001))
    assert gradcheck(lambda x: autograd.clip(x, x, x), normal(4))
    assert gradcheck(autograd.floor, [1.0, 2.5])


@pytest.mark.parametrize(("slope", "verdict"), [(0.3, "pass"), (1.5, "fail"), (-0.1, "fail")])
def test_on_a_kink_the_gradient_must_lie_between_the_slopes(slope, verdict):
    ramp = Op("ramp", lambda x: max(x, 0.0), lambda g, out, x: g * (slope if x == 0 else x > 0))
    assert gradcheck(ramp, 0.0, raise_on_failure=False).verdict == verdict


def test_a_rule_that_is_wrong_on_and_beside_its_kink_is_not_excused_by_it():
    ramp = Op("ramp", lambda x: np.maximum(x, 0), lambda g, out, x: g * 2 * (x >= 0))
    assert failure(ramp, np.zeros(3)).culprits == ["ramp"]


def test_kinks_that_add_up_to_a_wrong_slope_fail_with_no_culprit():
    report = failure(lambda x: x.relu() - (-x).relu(), 0.0)  # this is x, and the graph gives 0
    assert report.culprits == [] and "kinks" in report.faults[0].cause


@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9, 1e12, 1e15, 1e18])
@pytest.mark.parametrize("size", [3, 100])
def test_a_large_offset_never_fails_a_right_gradient_or_hides_a_wrong_rule(offset, size):
    assert gradcheck(lambda x: offset + x.sin().sum(), normal(size)).verdict != "fail"
    assert failure(lambda x: offset + cube(2)(x).sum(), normal(size)).culprits == ["cube"]


@pytest.mark.parametrize("x", [0.5, [0.5, 1.0], normal(20, 20) / 4], ids=["one", "few", "many"])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1e-6 * cube(-1)(x).sum(),
        lambda x: 1e-30 * cube(-1)(x).sum(),
        lambda x: cube(1.0005)(x),
        lambda x: (cube(2)(x) - 9).relu(),
        lambda x: cube(2)(x * np.ones(1)).softmax().sum(),
    ],
    ids=["scaled by 1e-6", "scaled by 1e-30", "0.05%", "dead relu", "softmax sum"],
)
def test_a_wrong_rule_is_named(f, x):
    report = failure(f, x)
    assert report.culprits == ["cube"] and report.affected == ["x"]


def test_two_faults_that_cancel_are_both_named():
    flip = Op("flip", lambda x: x, lambda g, out, x: -g)
    report = failure(lambda x: flip(cube(-1)(x)), 2.0)
    assert report.culprits == ["cube", "flip"]
    assert "does not show in x" in str(report)


def test_one_wrong_entry_among_many_is_found():
    factors = np.ones(20_000)
    factors[1234] = 1.01
    assert "x[1234]" in failure(cube(factors), 1 + normal(20_000) ** 2).faults[0].entry


def test_one_wrong_entry_among_many_kinks_is_found():
    x, factors = normal(2000).clip(0), np.ones(2000)
    x[5], factors[5] = 1, 0.5
    ramp = Op("ramp", lambda x: np.maximum(x, 0), lambda g, out, x: g * factors * (x > 0))
    assert "x[5]" in failure(ramp, x).faults[0].entry


@pytest.mark.full
def test_one_wrong_call_among_more_than_are_sampled_is_found():
    op = Op("square", lambda x: x * x, lambda g, out, x: g * (5 if x == 7 else 2) * x)
    assert failure(lambda x: sum(op(x + k) for k in range(600)), 0.0).culprits == ["square"]


def test_a_wrong_rule_on_the_path_of_one_parameter():
    class Gain(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.bias = nn.Parameter([0.5, 2.0]), nn.Parameter([1.0, 1.0])

        def forward(self, x):
            return x * cube(2)(self.gain) + self.bias

    report = failure(nn.Sequential(nn.Linear(3, 2), Gain()), normal(4, 3))
    assert report.culprits == ["cube"] and report.affected == ["1.gain"]
    assert [row.name for row in report.rows if row.verdict != "pass"] == ["1.gain"]


@pytest.mark.parametrize(
    ("f", "x", "how"),
    [
        (lambda a, x: a * math.exp(x), 1.0, "float()"),
        (lambda a, x: a * float(x), 1.0, "float()"),
        (lambda a, x: a * Value(x.data), 1.0, ".data"),
        (lambda a, x: a * 1e-14 * math.exp(x), 1.0, "float()"),
        (lambda a, x: a * x.sum().item(), [1.0, 2.0], ".item()"),
        (lambda a, x: a * np.sin(x.numpy()), normal(300), ".numpy()"),
        (lambda a, x: a * x.detach(), [1.0, 2.0], ".detach()"),
        (lambda a, x: a * no_grad()(autograd.sin)(x), [1.0, 2.0], "no_grad()"),
    ],
)
def test_a_cut_names_the_input_that_lost_its_gradient(f, x, how):
    report = failure(f, 2.0, x)
    assert report.culprits == [] and report.affected == ["x"]
    assert report.faults[0].title == "x lost its gradient: the graph is cut"
    assert f"by {how} at" in report.faults[0].cause and "test_verdicts.py" in report.faults[0].cause


def test_a_small_part_of_a_gradient_that_is_cut():
    assert "lost part of its" in str(failure(lambda x: x + 1e-4 * math.exp(x), 1.0))


def test_a_parameter_that_is_only_read_as_data_is_missed_unless_detached():
    w = Tensor([1.0, 2.0], requires_grad=True)
    assert failure(lambda x: x * (2 * w).data, [3.0, 4.0]).affected == ["w"]
    assert gradcheck(lambda x: x * w.detach(), [3.0, 4.0]).checked == ["x"]


def test_reading_a_value_for_a_log_is_no_cut():
    log = []
    assert gradcheck(lambda x: (log.append(x.item()), x * x)[1], 3.0)


def test_a_nan_from_a_discarded_branch_names_the_op_and_the_cure():
    report = failure(lambda x: autograd.where(x > 0, x.sqrt(), 0), [-1.0, 4.0])
    assert report.culprits == ["sqrt"] and "mask the input" in str(report)


def test_a_rule_that_writes_into_its_input_fails_and_spoils_nothing():
    op = Op("careless", lambda x: x * x, lambda g, out, x: np.multiply(x, 2 * g, out=x))
    w = Tensor([2.0, 3.0], requires_grad=True)
    report = failure(op, w)
    assert report.culprits == ["careless"] and "read-only" in str(report)
    assert w.tolist() == [2.0, 3.0]


def test_a_rule_that_raises_is_blamed():
    report = failure(Op("typo", np.sin, lambda g, out, x: g * x.cosine()), 1.0)
    assert report.culprits == ["typo"] and "AttributeError" in report.faults[0].cause


def chaos(x, turns):
    for _ in range(turns):
        x = 3.9 * x * (1 - x)
    return x


@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
@pytest.mark.parametrize("turns", [10, 30, 45, 60, 100])
def test_a_slope_too_steep_to_measure_is_no_fault(turns):
    assert gradcheck(chaos, 0.3, turns).verdict != "fail"


def test_a_rule_that_is_far_too_steep_is_one():
    assert failure(cube(1e15), [0.0, 1.0]).culprits == ["cube"]
    assert failure(Op("flat", np.floor, lambda g, out, x: g * 1e15), 0.5).culprits == ["flat"]


OWN = np.random.default_rng(0)
DOUBTFUL = {
    "value is NaN, starting with 'log'": (autograd.log, [-1.0, 1.0]),
    "value is NaN": (lambda x: x + math.nan, 1.0),
    "NaN in x": (lambda x: x[1], [np.nan, 1.0]),
    "value is infinite": (lambda x: 1 / x, 0.0),
    "no finite gradient": (autograd.sqrt, [0.0, 1.0]),
    "round-off hides": (lambda x: 1e17 + x.sin().sum(), [1.0, 2.0]),
    "different results": (lambda x: x * OWN.random(), 1.0),
    "randomness inside 'drop'": (
        Op("drop", lambda x: x * (OWN.random(30) > 0.5), lambda g, out, x: g * (out != 0)),
        np.ones(30),
    ),
}


@pytest.mark.parametrize("reason", DOUBTFUL)
def test_an_inconclusive_check_warns_at_the_users_line_and_is_false(reason):
    with pytest.warns(RuntimeWarning, match=reason) as warned:
        report = gradcheck(*DOUBTFUL[reason])
    assert report.verdict == "inconclusive" and not report
    assert [warning.filename for warning in warned] == [__file__]


def test_a_fixed_point_that_is_solved_to_a_millionth_is_inconclusive():
    def solve(x):
        z = 0.0
        while abs(math.cos(x * z) - z) > 1e-6:
            z = math.cos(x * z)
        return z

    def slope(z, x):
        return -z * math.sin(x * z) / (1 + x * math.sin(x * z))

    op = Op("fixed_point", solve, lambda g, z, x: g * slope(z, x))
    with pytest.warns(RuntimeWarning, match="'fixed_point' at .* pass rtol=1e-03"):
        assert gradcheck(op, 1.0).verdict == "inconclusive"
    assert gradcheck(op, 1.0, rtol=1e-3)  # a long step would never leave the loop


def test_a_rule_is_not_excused_by_an_input_that_is_stuck():
    assert failure(lambda x: cube(2)(x.relu() + 1), [-1.0, -2.0]).culprits == ["cube"]


def test_second_derivatives():
    assert gradcheck(lambda x, y: (x * y).tanh().prod(), [1.0, 2.0], 0.3, order=2)
    assert gradcheck(nn.MLP([2, 3, 1], activation="tanh"), normal(2, 2), order=2)
    assert gradcheck(lambda x: x**3 * x.sin(), 0.7, order=2)


@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
def test_an_op_with_no_slope_inside_a_rule_is_no_fault():
    # The nuclear norm meets equal eigenvalues, whose eigenvectors jump.
    for a in normal(5, 4, 2):
        assert gradcheck(lambda a: np.linalg.norm(a, "nuc"), a, order=2).verdict != "fail"


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, out, x: g * np.cos(getattr(x, "data", x)),
        lambda g, out, x: getattr(g, "data", g) * np.cos(x),
        lambda g, out, x: g * math.cos(x),
    ],
    ids=["x.data", "g.data", "math"],
)
def test_a_rule_that_is_right_to_first_order_only(rule):
    op = Op("sine", np.sin, rule)
    assert gradcheck(op, 1.0)
    report = failure(op, 1.0, order=2)
    assert report.culprits == ["sine"] and "second derivative" in str(report)


def test_a_wrong_op_inside_a_rule_is_blamed_at_second_order():
    quartic = Op("quartic", lambda x: x**4, lambda g, out, x: g * 4 * cube(2)(x))
    assert gradcheck(quartic, 1.5)
    assert failure(quartic, 1.5, order=2).culprits == ["cube"]


def test_a_given_step_and_tolerances_are_used():
    assert gradcheck(cube(1.0005), 1.0, rtol=1e-3)
    assert gradcheck(cube(1.0005), 1.0, atol=1e-2)
    assert failure(cube(1.0005), 1.0, rtol=1e-4, atol=1e-5).culprits == ["cube"]
    points = []
    assert gradcheck(lambda x: (points.append(x.item()), x * x)[1], 1.0, step=0.25)
    assert set(points) == {0.75, 1.0, 1.25}


@pytest.mark.parametrize(("factor", "most"), [(1.0, 40), (1.01, 100)])
def test_a_large_model_takes_few_calls(factor, most):
    model, X, y, calls = nn.MLP([784, 256, 10]), normal(8, 784), np.arange(8), []

    def loss():
        calls.append(1)
        return nn.functional.cross_entropy(cube(factor)(model(X)), y)

    report = gradcheck(loss, params=model, raise_on_failure=False)
    assert sum(math.prod(row.shape) for row in report.rows) > 200_000
    assert bool(report) == (factor == 1) and len(calls) <= most


def test_many_scalars_share_their_calls():
    weights, calls = [Value(k / 300) for k in range(300)], []

    def loss(op):
        calls.append(1)
        return op(sum(weights) / 100)

    assert len(gradcheck(lambda: loss(cube())).checked) == 300
    assert len(failure(lambda: loss(cube(2))).affected) == 300
    assert len(calls) < 50


@pytest.mark.parametrize("error", [AssertionError, RuntimeError])
def test_a_function_may_guard_its_domain_with_any_error(error):
    def entropy(p):
        if (p <= 0).any():
            raise error("p must be positive")
        return -(p * p.log()).sum()

    assert gradcheck(entropy, np.array([1e-7, 0.5]))
    with pytest.raises(error, match="positive"):
        gradcheck(entropy, np.array([0.0, 0.5]))


@pytest.mark.parametrize("second", [lambda y: y, lambda y: y[:2]], ids=["same shape", "another"])
def test_a_rule_that_reads_what_a_later_call_overwrites_is_blamed(second):
    saved = {}

    def forward(x):
        saved["x"] = x
        return x * x

    square = Op("square_with_memory", forward, lambda g, out, x: 2 * g * saved["x"])
    assert gradcheck(square, normal(3))
    report = failure(lambda x: square(second(square(x).sin())), normal(3))
    assert report.culprits == ["square_with_memory"]
    assert "overwrites" in report.faults[0].cause


def test_cholesky_and_eigh_are_checked_in_every_direction():
    assert gradcheck(lambda a: np.linalg.cholesky(a + np.eye(2)), np.array([[2.0, 0], [1, 2]]))
    with pytest.warns(RuntimeWarning, match="'eigenvectors' at .* raises"):
        gradcheck(lambda a: np.linalg.eigh(a)[1], np.eye(2))


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (2, 3, 3)])
def test_singular_values_have_second_derivatives(shape):
    assert gradcheck(np.linalg.svdvals, normal(*shape), order=2)
