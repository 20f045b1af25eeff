"""NumPy's rarer functions give NumPy's values, dtypes and sharing, and true gradients."""

import math

import numpy as np
import pytest
import scipy.fft
import scipy.integrate
import scipy.linalg
import scipy.special
import scipy.stats
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from autograd import Tensor, Value, grad, linalg, numerical_grad, vjp, vmap
from autograd.support import trees

X = np.array([[0.3, -1.2, 2.1, 0.9], [1.4, 0.7, -0.6, -2.3], [-0.45, 1.9, 1.15, 0.15]])
HOLES = np.array([[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1]], bool)
GRID = np.array([-1.0, 0.1, 0.5, 2.0])
METHODS = [
    "linear", "lower", "higher", "midpoint", "nearest", "inverted_cdf", "averaged_inverted_cdf",
    "hazen", "weibull", "closest_observation", "interpolated_inverted_cdf", "median_unbiased",
    "normal_unbiased",
]  # fmt: skip


def holed(x):
    return np.where(HOLES, np.nan, x)


# Their shapes do not depend on the data, so they can be mapped too.
FIXED = [
    lambda x: (np.cbrt(x), np.copysign(x, x[0]), np.fmod(x, x[1, 2] / 0.93), np.trunc(x)),
    lambda x: (np.fmax(holed(x), x[0] / 2), np.fmin(1, holed(x)), np.heaviside(x, 0.5)),
    lambda x: (np.float_power(abs(x), x[0]), np.logaddexp2(x, x[0]), np.ldexp(x, [1, -2, 3, 0])),
    lambda x: (*np.modf(x), *np.frexp(x), np.nextafter(x, 9), np.imag(x), np.angle(x)),
    lambda x: (np.sinc(x), np.sinc(x / 30), np.i0(x), np.spacing(x) * 2**50),
    lambda x: np.select([x > 1, x < 0], [x * x, -x[0]], x[0, 0]),
    lambda x: np.select([x[0] > 1], [2.5]) * x,
    lambda x: (np.choose([0, 2, 1, 1], x), np.choose([5, -1, 0, 1], [x, 2.0], mode="wrap")),
    lambda x: np.piecewise(x[0, 0], [x[0, 0] < 0, x[0, 0] > 1], [np.sin, 2, np.sqrt]),
    lambda x: np.block([[x, np.eye(3, dtype=x.dtype)], [x[0], x[:, 1]]]),
    lambda x: (np.block([x[0], 2, x[1, 1]]), np.block(x)),
    lambda x: (
        np.insert(x, 1, x[0], axis=0),
        np.insert(x, [3, 0, 3], 7),
        np.insert(x[0], -1, x[1]),
    ),
    lambda x: np.insert(x, slice(1, 3), x[:, :2], axis=1),
    lambda x: (np.resize(x, (5, 3)), np.resize(x, (3, 4)), np.diagflat(x[:2, :2], 1)),
    lambda x: (np.compress([True, False, True], x, 1), np.extract(HOLES, x)),
    lambda x: [np.rot90(x, k) for k in range(-1, 4)],
    lambda x: (np.rollaxis(x[None], 2), np.rollaxis(x[None], 0, 2), np.dsplit(x[None], 2)),
    lambda x: np.apply_along_axis(lambda v, k: np.outer(v, v[:k]), 0, x, k=2),
    lambda x: np.partition(x, 1, axis=0)[1],
    *(lambda x, m=m: np.quantile(x, [0, 0.25, 0.5, 0.83, 1], 1, method=m) for m in METHODS),
    lambda x: (np.quantile(x, 0.3), np.percentile(x, [[10, 95]], axis=(0, 1), keepdims=True)),
    lambda x: (
        np.quantile(X, x[2, 3], axis=0),
        np.median(x, (0, 1)),
        np.median(x, 0, keepdims=True),
    ),
    lambda x: (np.nanquantile(holed(x), [0.2, 0.9], 1), np.nanpercentile(holed(x), 40)),
    lambda x: np.nanmedian(holed(x), 0),
    lambda x: [f(holed(x), 1) for f in (np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanmin)],
    lambda x: [f(holed(x), 1) for f in (np.nanvar, np.nanstd, np.nancumsum, np.nancumprod)],
    lambda x: (np.nanstd(holed(x), ddof=1, keepdims=True), np.nanmax(holed(x), 0, initial=1.0)),
    lambda x: np.nansum(holed(x), 0, where=X > 0, initial=2) + np.nanmean(holed(x), where=X > 0),
    lambda x: (np.corrcoef(x), np.corrcoef(x[0], x[1]), np.corrcoef(x, rowvar=False)),
    lambda x: np.cov(x[:2], fweights=[1, 2, 1, 3], aweights=x[2] ** 2),
    lambda x: np.bincount([2, 0, 2, 5], x[0]) + np.bincount([1, 1, 0, 3], x[1], minlength=6),
    lambda x: np.bincount(np.argsort(x[0]) // 2, weights=x[1], minlength=3),
    lambda x: (np.interp(x, GRID, GRID**2), np.interp(0.3, GRID, x[0])),
    lambda x: np.interp(x[2] * 2.2, np.sort(x[0]), x[1], left=x[0, 0], right=5),
    lambda x: (np.interp(x[1] * 3.3, x[0], x[2], period=2.5), np.interp(x[0], [0.5], x[1, :1])),
    *(
        lambda x, f=f, mode=mode: (
            [f(*pair, mode) for v in (x[0], x[0, :3]) for pair in ((x.ravel(), v), (v, x.ravel()))]
            + [f(x[0], x[1], mode)]
        )
        for f in (np.convolve, np.correlate)
        for mode in ("full", "same", "valid")
    ),
    lambda x: (np.gradient(x), np.gradient(x, x[0, 0], axis=1, edge_order=2)),
    lambda x: np.gradient(x, 2, np.sort(x[0]), edge_order=2) + np.gradient(x, GRID, 2, axis=(1, 0)),
    lambda x: (
        np.ediff1d(x, to_begin=x[0, :2]),
        np.unwrap(3 * x),
        np.unwrap(x, axis=0, period=2.1),
    ),
    lambda x: (np.vander(x[0]), np.vander(x[1], 3, increasing=True)),
    lambda x: (np.polyadd(x[0], x[1, :2]), np.polysub([1.0], x[0]), np.polyder(x[0], 2)),
    lambda x: (np.polyint(x[0]), np.polyfit(x[0], x[1:].T, 2, w=GRID), np.polyfit(GRID, x[0], 1)),
    lambda x: (np.logspace(x[0, 0], 2, 3), np.geomspace(x[:2, 0], 7, 4, endpoint=False)),
    *(lambda x, full=full: np.linalg.svd(x.T, full) for full in (True, False)),
    lambda x: (np.linalg.svd(x), np.linalg.svd(x, compute_uv=False)),
    lambda x: np.linalg.svd(x[:, :3] + x[:, :3].T, hermitian=True),
    lambda x: (np.linalg.qr(x), np.linalg.qr(x.T, "complete"), np.linalg.qr(x.T, "r")),
    lambda x: (np.linalg.pinv(x), np.linalg.pinv(x, 0.6), np.linalg.pinv(x[:, :3], hermitian=True)),
    lambda x: np.linalg.pinv(np.outer(x[0], x[:, 1]), rtol=1e-6),
    lambda x: (np.linalg.lstsq(x[:2].T, x[2]), np.linalg.lstsq(x, x[:, :2] ** 2)),
    lambda x: np.linalg.lstsq(x.T, x.T**2, rcond=0.6),
    lambda x: [np.linalg.vector_norm(x, ord=p) for p in (0, 1, 3, -np.inf)],
    lambda x: np.linalg.vector_norm(x[None], axis=(0, 2), keepdims=True),
    lambda x: [np.linalg.matrix_norm(x[None], ord=p) for p in ("fro", "nuc", 1, -2, np.inf)],
    lambda x: [np.linalg.cond(x[:, :3], p) for p in (None, -2, 1, "fro")],
    lambda x: (np.linalg.trace(x, offset=1), np.linalg.vecdot(x, x), np.linalg.matmul(x, x.T)),
    lambda x: (scipy.special.gammaln(x), scipy.special.psi(x), scipy.special.xlogy(2, x * x)),
]
if hasattr(np, "matvec"):  # since NumPy 2.2
    FIXED += [
        lambda x: (np.matvec(x, x[0]), np.vecmat(x[:, 0], x), np.unstack(x, axis=1)),
        lambda x: (np.cumulative_sum(x, axis=1, include_initial=True), np.cumulative_prod(x[0])),
    ]
WINDOWS = [lambda x: (sliding_window_view(x, (2, 3)), sliding_window_view(x, 2, axis=1))]
PIECES = [
    lambda x: np.piecewise(x, [x < 0, x > 1], [lambda v: v - v.mean(), np.sqrt, 3]),
    lambda x: np.piecewise(x[0], x[0] > 0, [lambda v, a, b: a * np.log(v) + b], x[1, 1], b=2),
]


def each(calls):
    return pytest.mark.parametrize("f", calls, ids=lambda f: f"line {f.__code__.co_firstlineno}")


@each(FIXED + WINDOWS + PIECES)
def test_values_are_numpys_and_gradients_are_true(f):
    rng, expected = np.random.default_rng(0), trees.leaves(f(X))
    found = trees.leaves(f(Tensor(X, requires_grad=True)))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours.numpy(), theirs, 1e-11, 1e-13, strict=True)

    def flat(x):
        return np.concatenate([np.ravel(y) * 1.0 for y in trees.leaves(f(x))])

    value, pullback = vjp(flat, X)
    weights, step = rng.normal(size=value.shape), rng.normal(size=X.shape) * 1e-6
    change = weights @ (flat(X + step) - flat(X - step)) / 2
    assert_allclose((pullback(weights)[0] * step).sum(), change, 1e-6, 1e-13)


@pytest.mark.full
@each(FIXED + WINDOWS)
def test_vmap_equals_numpy_in_a_loop(f):
    batch = np.stack([X, X * 1.07, X - 0.03 * X**2])
    for ours, *loop in zip(*map(trees.leaves, (vmap(f)(batch), *map(f, batch))), strict=True):
        assert_allclose(ours, np.stack(loop), 1e-10, 1e-12, strict=True)


@each(FIXED + WINDOWS)
def test_float32_is_widened_no_sooner_than_in_numpy(f):
    single = X.astype(np.float32)
    for ours, theirs in zip(trees.leaves(f(Tensor(single))), trees.leaves(f(single)), strict=True):
        assert ours.dtype.itemsize <= theirs.dtype.itemsize


@each(FIXED + PIECES)
def test_the_result_is_a_view_just_where_numpys_is(f):
    x, t = X.copy(), Tensor(X)
    for theirs, ours in zip(trees.leaves(f(x)), trees.leaves(f(t)), strict=True):
        if np.ndim(theirs):
            x += 1
            t += 1
            assert_allclose(ours, theirs, atol=1e-12)
            if theirs.flags.writeable:
                theirs[...] = ours[...] = 0
            assert_array_equal(t, x)


@pytest.mark.parametrize(
    "f",
    [
        np.cbrt, np.sinc, np.i0, np.median, np.nanmax, np.nansum, np.nanmean, scipy.special.logit,
        scipy.special.expit, scipy.special.log_expit, scipy.special.log_ndtr,
        lambda x: np.interp(x, GRID, GRID**2), lambda x: np.modf(x)[0], lambda x: np.fmax(x, 0),
        lambda x: np.select([x > 1, x > 0], [1.0, x * x]), lambda x: np.quantile(GRID, x),
        lambda x: np.piecewise(x, [x < 0], [np.sin, np.sqrt]), lambda x: np.heaviside(x, 1) * x,
    ],
)  # fmt: skip
def test_values_are_taken_for_numbers(f):
    assert f(Value(0.4)).item() == pytest.approx(f(0.4))
    assert grad(f)(0.4) == pytest.approx((f(0.4 + 1e-6) - f(0.4 - 1e-6)) / 2e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "f",
    [
        np.median, np.nanmedian, np.nanmax, np.nanmin, np.nanmean, np.nansum, np.gradient,
        lambda x, axis: np.nanvar(x, axis, ddof=2), lambda x, axis: np.quantile(x, 0.1, axis),
        lambda x, axis: np.stack([np.interp([-9, -1, 0.1, 0.3, 2, np.nan], GRID, y) for y in x]),
    ],
)  # fmt: skip
def test_missing_and_infinite_entries(f):
    nan, inf = math.nan, math.inf
    x = np.array([[nan] * 4, [1, nan, 3, nan], [1, 2, inf, 0], [2, nan, 1, inf], [1, 1, 1, 1]])
    assert_allclose(f(Tensor(x), axis=1), f(x, axis=1))


def test_entries_that_are_skipped_spread_no_nan():
    x = holed(X)
    for f in (np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanstd, np.nanvar, np.nanmedian):
        slope = grad(f)(x)
        assert np.isfinite(slope).all() and not slope[HOLES].any()


def test_derivatives_of_sinc_at_zero():
    assert (grad(np.sinc)(0.0), grad(grad(np.sinc))(0.0)) == (0, pytest.approx(-(math.pi**2) / 3))


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("how", [{}, {"trans": "T"}, {"unit_diagonal": True}])
def test_triangular_systems_are_scipys(lower, how):
    a, b = X[:, :3], X[:, 1:] ** 2
    expected = scipy.linalg.solve_triangular(a, b, lower=lower, **how)
    assert_allclose(linalg.solve_triangular(Tensor(a), b, lower=lower, **how), expected)
    assert_allclose(linalg.solve_triangular(Tensor([a, a]), b, lower=lower, **how)[1], expected)
    factor = linalg.cho_factor(Tensor(X @ X.T), lower)
    assert_allclose(linalg.cho_solve(factor, b[0]), np.linalg.solve(X @ X.T, b[0]))


def test_least_squares_without_full_rank_and_with_bad_conditioning():
    a = np.column_stack([GRID, 2 * GRID, GRID**2])
    for ours, theirs in zip(linalg.lstsq(Tensor(a), X[0]), np.linalg.lstsq(a, X[0]), strict=True):
        assert_allclose(ours, theirs, atol=1e-14)
    a = np.vander(np.linspace(0, 1, 40), 14)
    assert_allclose(a @ linalg.lstsq(Tensor(a), a.sum(1))[0], a.sum(1), rtol=1e-12)


def test_pinv_and_expm_have_gradients_where_singular_values_repeat():
    w = X[:, :3]
    assert_allclose(grad(lambda a: (w * np.linalg.pinv(a)).sum())(np.eye(3)), -w)
    slope = grad(lambda a: (1e30 * w * linalg.expm(a)).sum())(np.eye(3))
    assert_allclose(slope, 1e30 * math.e * w)


def test_the_vectors_that_fill_u_up_have_a_true_gradient_or_none():
    a = np.random.default_rng(0).normal(size=(8, 6))
    weights, step = np.random.default_rng(1).normal(size=(2, 8, 8)) * [[[1]], [[1e-6]]]

    def of_the_space(a):
        rest = np.linalg.svd(a).U[:, 6:]
        return (weights * (rest @ rest.T)).sum()

    change = (of_the_space(a + step[:, :6]) - of_the_space(a - step[:, :6])) / 2
    assert (grad(of_the_space)(a) * step[:, :6]).sum() == pytest.approx(change)
    with pytest.raises(ValueError, match="full_matrices=False"):
        grad(lambda a: (weights * np.linalg.svd(a).U).sum())(a)


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (
            scipy.special.logsumexp,
            r"^scipy.special.logsumexp would.*autograd.scipy.special.logsumexp",
        ),
        (lambda x: scipy.special.polygamma(1, x), r"Use autograd.scipy.special.polygamma"),
        (scipy.linalg.expm, r"^scipy.linalg.expm would.*Use autograd.scipy.linalg.expm"),
        (
            lambda x: scipy.linalg.solve_triangular(x, X),
            "Use autograd.scipy.linalg.solve_triangular",
        ),
        (scipy.linalg.cholesky, "Use autograd.scipy.linalg.cholesky"),
        (scipy.stats.norm.logpdf, r"^scipy.stats.logpdf would.*autograd.scipy.stats"),
        (np.linalg.tensorinv, r"^np.linalg.tensorinv would.*np.linalg.inv"),
        (scipy.fft.rfft, r"^scipy.fft.rfft would.*np.fft"),
        (lambda x: np.median(x, overwrite_input=True), "`overwrite_input`"),
        (lambda x: np.quantile(x, 0.5, weights=x, method="inverted_cdf"), "`weights`"),
        (lambda x: sliding_window_view(x, (2, 2), writeable=True), "`writeable`"),
        (lambda x: np.polyfit(x[0], x[1], 1, full=True), "`full`"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(f, words):
    with pytest.raises(TypeError, match=words):
        f(Tensor(X[:, :3], requires_grad=True))


@pytest.mark.parametrize("turned", [False, True])
def test_a_gradient_through_the_vectors_of_equal_values_is_refused(turned):
    rng = np.random.default_rng(0)
    weights, q = rng.normal(size=(3, 3)), np.linalg.qr(rng.normal(size=(3, 3))).Q
    q = q if turned else np.eye(3)
    a = (q * [1.0, 1.0, 3.0]) @ q.T

    def by_eigh(a):
        w, v = np.linalg.eigh(a)
        return (weights * ((v * np.exp(w)) @ v.T)).sum()

    def by_svd(a):
        u, s, vt = np.linalg.svd(a)
        return (weights * ((u * s) @ vt)).sum()

    for f in (grad(by_eigh), grad(by_svd), lambda a: vmap(grad(by_eigh))(a[None])):
        with pytest.raises(ValueError, match="equal eigenvalues"):
            f(a)

    def lone(a):  # the vector of a value that stands apart has a derivative
        return (np.linalg.eigh(a + a.T).eigenvectors[:, 2] @ weights[0]) ** 2

    near = a + np.diag([0, 1e-15, 0])  # at an exact tie, the rule cannot tell which are used
    assert_allclose(grad(lone)(near), numerical_grad(lone)(near), atol=1e-7)
    assert_allclose(grad(by_svd)(a + np.diag([0, 1e-3, 0])), weights, atol=1e-9)
