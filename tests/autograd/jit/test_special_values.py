"""Native code agrees with eager code on infinities, NaN, subnormal numbers and the sign of zero."""

import itertools
from functools import partial

import numpy as np
import pytest

import autograd as ag
from autograd import Tensor, Value
from autograd.core.op import TABLE
from autograd.jit.native import lower, maths
from nn import functional as F

DTYPES = [np.float32, np.float64]


def special(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny / 8, info.tiny, 0.5, 1, 3, info.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


def with_gradients(function):
    def step(weight, *arrays):
        inputs = [Tensor(x, requires_grad=True) for x in arrays]
        out = function(*inputs)
        if out.requires_grad:
            out.backward(weight)
        return [out.detach(), *(x.grad for x in inputs if x.grad is not None)]

    return step


def agree(actual, expected, arrays, scale=0, signed=True):
    """The same NaNs, infinities and zeros. The rest is equal to rounding, also where it is tiny."""
    for n, (a, b) in enumerate(zip(actual, expected, strict=True)):
        a, b = a.numpy(), b.numpy()
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        info = np.finfo(b.dtype if b.dtype.kind == "f" else float)
        slack = 2 * info.smallest_subnormal + 30 * info.eps * scale
        same = np.isclose(a, b, rtol=30 * info.eps, atol=slack, equal_nan=True)
        if signed and not n:
            same &= (np.signbit(a) == np.signbit(b)) | (a != 0) | (b != 0)
        where = [x[~same][:6] for x in arrays if np.shape(x) == a.shape]
        assert same.all(), f"result {n}: {a[~same][:6]} for {b[~same][:6]} at {where}"


@np.errstate(all="ignore")
def check(function, cases, weights=(1.0,), **how):
    """Compare the value and the gradients, for each list of arrays and each upstream gradient."""
    step = with_gradients(function)
    compiled, shape = (
        ag.compile(step, "native", strict=True),
        function(*map(Tensor, cases[0])).shape,
    )
    upstreams = [Tensor(np.resize(np.array(x, cases[0][0].dtype), shape)) for x in weights]
    for _ in range(2):
        compiled(upstreams[0], *cases[0])
    for arrays, weight in itertools.product(cases, upstreams):
        agree(compiled(weight, *arrays), step(weight, *arrays), arrays, **how)
    assert "program 1" in compiled.report()


NAMES = [name for name, kinds in lower.ELEMENTWISE.items() if "f" in kinds]
NAMES += [*lower.COMPARISONS, *maths.FROM_LIBM, "power", "isnan", "isinf", "isfinite"]
FORMULAS = {name: (TABLE[name], len(TABLE[name].rules)) for name in NAMES} | {
    "where": (lambda a, b: ag.where(a > b, a, b), 2),
    "gate": (lambda a, b: TABLE["gate"](a, b > 0), 2),
    "astype": (lambda x: x.astype("f4").astype("f8") * x.astype(bool), 1),
    "scalar power": (lambda x, y: x ** y[4], 2),
    **{f"x ** {p}": (lambda x, p=p: x**p, 1) for p in (0, 0.5, -0.5, 1, 1.5, 2, 3, 4, -1, -2)},
    "2 ** x": (lambda x: 2**x, 1),
    "numbers beyond float32": (lambda x: ag.stack([x * 1e-50, x * 1e50, x + (x < 1e50)]), 1),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.sampled(9)
def test_elementwise(name, dtype):
    function, count = FORMULAS[name]
    grid = np.array(list(itertools.product(special(dtype), repeat=count))).T
    size = 190 if count > 1 else len(grid[0])  # few enough for the C library's functions
    cases = [[np.resize(x[i:], size) for x in grid] for i in range(0, len(grid[0]), size)]
    # Which of two zeros np.maximum gives depends on the processor, and the eager erf(-0) is 0.
    how = {"signed": name not in ("maximum", "minimum", "clip", "erf")}
    how |= {"scale": 1} if name in ("tanh", "sigmoid", "logistic_loss") else {}
    check(function, cases, (1.0, 0.0, np.inf), **how)


def conv(**how):
    return lambda x, w: F.conv2d(x, w, **how)


ARRAY_OPS = {
    **{
        f"{name} over {axis}": (partial(getattr(ag, name), axis=axis), (19, 3))
        for name in ("sum", "mean", "max", "min", "softmax", "log_softmax", "logsumexp", "any")
        for axis in (0, 1)
    },
    "product": (ag.matmul, (5, 3), (3, 19)),
    "transposed product": (lambda a, b: a.T @ b.T, (3, 37), (2, 3)),
    "matrix and vector": (ag.matmul, (19, 3), (3,)),
    "outer product": (ag.matmul, (5, 1), (1, 7)),
    "linear": (F.linear, (5, 3), (19, 3), (19,)),
    "conv2d": (conv(), (2, 2, 4, 5), (3, 2, 1, 2)),
    "padded conv2d": (conv(padding=(1, 2), groups=2), (1, 2, 4, 5), (4, 1, 2, 2)),
    "strided conv2d": (conv(stride=(2, 3), dilation=(2, 1)), (1, 1, 6, 7), (2, 1, 2, 2)),
    "pointwise conv2d": (conv(), (1, 2, 3, 3), (2, 2, 1, 1)),
    "conv_transpose2d": (
        lambda x, w: F.conv_transpose2d(x, w, stride=2),
        (1, 2, 3, 3),
        (2, 2, 3, 2),
    ),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), (1, 3, 4, 4)),
    "overlapping max_pool2d": (lambda x: F.max_pool2d(x, 3, 2, 1), (1, 3, 5, 5)),
    "pieces": (lambda x, y: ag.concatenate([x[1:], ag.stack([y, x[0]]), x[[0, 0]]]), (4, 5), (5,)),
    "assignments": (lambda x, y: x.at[1].set(y).at[[2, 2]].add(y).at[[0]].set(y), (4, 5), (5,)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ARRAY_OPS)
@pytest.mark.sampled(7)
def test_array_ops(name, dtype):
    """The largest float is left out, since whether a sum overflows depends on its order."""
    (function, *shapes), rng = ARRAY_OPS[name], np.random.default_rng(0)
    pool = special(dtype)[abs(special(dtype)) != np.finfo(dtype).max]

    def sprinkled(shape, share):
        odd = rng.choice(pool[rng.permutation(len(pool))[:3]], shape)
        return np.where(rng.random(shape) < share, odd, rng.integers(-2, 3, shape)).astype(dtype)

    cases = [[sprinkled(x, share) for x in shapes] for share in [0.05, 0.3, 1] * 8]
    weights = sprinkled((101,), 0), [1, -2, np.inf, 0, 1, -0.0, 1, 1, 2, 1, 1]
    check(function, cases, weights, scale=20, signed=False)
    if "max" not in name and "logsumexp" not in name:  # which are not exact on subnormal numbers
        tiny = [sprinkled(x, 0) for x in shapes]
        tiny[0] *= np.finfo(dtype).tiny / 64
        check(function, [tiny], signed=False)


def test_an_infinite_weight_meets_no_padding_in_the_gradient_of_conv2d():
    slope = ag.compile(ag.grad(lambda x, w: F.conv2d(x, w).sum()), "native", strict=True)
    for _ in range(3):
        gradient = slope(np.ones((1, 1, 1, 3)), np.array([[[[np.inf, 1.0]]]]))
    assert gradient.ravel().tolist() == [np.inf, np.inf, 1]


def test_logsumexp_keeps_a_small_rest():
    compiled = ag.compile(ag.logsumexp, "native", strict=True)
    totals = [compiled(np.array([0.0, -50.0])).item() for _ in range(3)]
    np.testing.assert_allclose(totals, np.exp(-50), 1e-14)


@pytest.mark.parametrize("size", [1, 1000])
@np.errstate(all="ignore")
def test_the_power_of_a_half_at_minus_infinity(size):
    def f(x, exponent):
        return x**0.5, x**exponent

    compiled, x = ag.compile(f, "native", strict=True), Tensor(np.full(size, -np.inf))
    for _ in range(3):
        agree(compiled(x, 0.5), f(x, 0.5), [])


@pytest.mark.parametrize("name", ["power", "relu", "divide", "log", "sqrt", "sigmoid", "maximum"])
@pytest.mark.sampled(4)
@np.errstate(all="ignore")
def test_values(name):
    def f(*numbers):
        out = TABLE[name](*(inputs := [Value(x) for x in numbers]))
        out.backward()
        return [out.data, *(x.grad for x in inputs)]

    compiled, count = ag.compile(f, "native", strict=True), len(TABLE[name].rules)
    for numbers in itertools.product([0.5, 2.0, 3.0, 0.0, -np.inf, np.inf, 1e-310], repeat=count):
        np.testing.assert_allclose(compiled(*numbers), f(*numbers), 1e-13, err_msg=str(numbers))


@pytest.mark.full
def test_convolutions_on_any_host(any_host):
    test_array_ops("strided conv2d", np.float32)
