"""Dense, banded and sparse algebra and convolutions against SciPy's own."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.signal
import scipy.sparse
import scipy.sparse.linalg
import scipy.stats
from numpy.testing import assert_allclose

import autograd
import autograd.scipy
from autograd import Tensor, grad, jacobian, vmap
from autograd.dispatch.unsupported import SAME_NAME
from autograd.scipy import sparse
from autograd.support import trees

RNG = np.random.default_rng(0)
A, B = (RNG.normal(size=(4, 4)) / 2 + np.diag([3.0, 4, 5, 6]) for _ in range(2))
TALL, V = RNG.normal(size=(4, 3)), RNG.normal(size=4)
BANDS = RNG.normal(size=(4, 4)) / 4 + np.array([[0], [3], [0], [0]])
CALLS = {
    "solve": lambda m, a: [m.linalg.solve(a, V, transposed=True), m.linalg.solve(a, TALL)],
    "solve_symmetric": lambda m, a: [m.linalg.solve(a, V, assume_a=k) for k in ("sym", "pos")],
    "cholesky": lambda m, a: [m.linalg.cholesky(a), m.linalg.cholesky(a, lower=True)],
    "cho_solve": lambda m, a: m.linalg.cho_solve(m.linalg.cho_factor(a, check_finite=False), V),
    "eigh": lambda m, a: [abs(x) for x in m.linalg.eigh(a, B * a[0, 0], lower=False)],
    "eigvalsh": lambda m, a: m.linalg.eigvalsh(a),
    "qr": lambda m, a: [*m.linalg.qr(a[:, :2], mode="economic"), *m.linalg.qr(a[:, :2], mode="r")],
    "lstsq": lambda m, a: m.linalg.lstsq(a[:, :2], V)[:2],
    "inverses": lambda m, a: [m.linalg.inv(a), m.linalg.pinv(a[:2]), m.linalg.det(a)],
    "lyapunov": lambda m, a: m.linalg.solve_continuous_lyapunov(a, B),
    "block_diag": lambda m, a: m.linalg.block_diag(a[:2], a[0], 2.0),
    "toeplitz": lambda m, a: [m.linalg.toeplitz(a[0]), m.linalg.toeplitz(a[0], a[1, :2])],
    "banded": lambda m, a: m.linalg.solve_banded((2, 1), BANDS + a / 10, a),
    "bandedh": lambda m, a: m.linalg.solveh_banded(BANDS[1:] + a[1:] / 10, a[0], lower=True),
    "bandedh_upper": lambda m, a: m.linalg.solveh_banded(BANDS[:2] + a[:2] / 10, a[0]),
    "trapezoid": lambda m, a: [
        m.integrate.trapezoid(a, a[0], axis=0),
        m.integrate.cumulative_trapezoid(a, dx=0.5, initial=0),
    ],
    **{
        f"{name}_{mode}": lambda m, a, name=name, mode=mode: getattr(m.signal, name)(
            a, a[:2, 1:], mode
        )
        for name in SAME_NAME["signal"]
        for mode in ("full", "same", "valid")
    },
    "boundaries": lambda m, a: [
        f(a, a[:2], "same", boundary, 2.0)
        for f in (m.signal.convolve2d, m.signal.correlate2d)
        for boundary in ("fill", "wrap", "symm")
    ],
}


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients_are_scipys(name):
    def flat(module, a):
        return np.concatenate([np.ravel(x) for x in trees.leaves(CALLS[name](module, a))])

    assert_allclose(flat(autograd.scipy, A), flat(scipy, A), atol=1e-12)
    step = 1e-6 * np.random.default_rng(1).normal(size=A.shape)
    slope = (jacobian(lambda a: flat(autograd.scipy, a))(A) * step).sum((1, 2))
    assert_allclose(slope, (flat(scipy, A + step) - flat(scipy, A - step)) / 2, 1e-6, 1e-12)


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "dia_array"])
def test_a_constant_sparse_matrix_times_a_tensor(kind):
    dense = TALL * (TALL > 0)
    matrix = getattr(scipy.sparse, kind)(dense)
    for shape in (3,), (3, 2), (5, 3, 2):
        x = Tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)
        assert_allclose((matrix @ x).numpy(), dense @ x.numpy())
        assert_allclose(
            *(grad(lambda x, m=m: ((m @ x) ** 2).sum())(x.numpy()) for m in (matrix, dense))
        )
    assert_allclose(jacobian(lambda x: x @ matrix)(V), dense.T)
    assert_allclose(vmap(lambda x: matrix @ x)(TALL), TALL @ dense.T)
    with pytest.raises(TypeError, match=r"autograd\.scipy\.sparse"):
        matrix * Tensor(V[:3], requires_grad=True)


def test_a_compiled_step_follows_a_change_to_a_sparse_matrix():
    matrix = scipy.sparse.csr_array(A)
    fast = autograd.compile(grad(lambda x: (matrix @ x).sum()), strict=True)
    for i in range(8):
        matrix.data *= 2 if i == 4 else 1
        assert_allclose(fast(V), matrix.toarray().sum(0))


def test_sparse_matrices_with_tracked_entries():
    def build(m, w):
        d = m.diags_array([w[:3], w, -1.0], offsets=[1, 0, -2], shape=(4, 4))
        c = m.csr_array((w[:3], [0, 3, 1], [0, 2, 2, 3, 3]), shape=(4, 4))
        twice = m.coo_array((w, ([0, 0, 3, 2], [1, 1, 3, 0])), shape=(4, 4))
        return (scipy.sparse.csr_array(A) - d.T @ c / 2 + w[0] * twice).tocsc()

    theirs = build(scipy.sparse, V)
    assert_allclose(build(sparse, V).toarray(), theirs.toarray())
    assert_allclose(V @ build(sparse, V), V @ theirs)
    solutions = [
        scipy.sparse.linalg.spsolve(build(scipy.sparse, w), w) for w in (V + 1e-6, V - 1e-6)
    ]
    slopes = jacobian(lambda w: sparse.linalg.spsolve(build(sparse, w), w))(V)
    assert_allclose(slopes.sum(1), np.subtract(*solutions) / 2e-6, 1e-6)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        sparse.linalg.spsolve(sparse.diags([1.0, 0.0]), np.ones(2))
    with pytest.raises(ValueError, match="outside the shape"):
        sparse.coo_array(([1.0], ([2], [0])), (2, 2))


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda x: scipy.linalg.cholesky(x), "linalg.cholesky"),
        (lambda x: scipy.linalg.solve_banded((2, 1), x, V), "linalg.solve_banded"),
        (lambda x: scipy.signal.convolve2d(x, A), "signal.convolve2d"),
        (lambda x: scipy.special.logsumexp(x), "special.logsumexp"),
        (lambda x: scipy.stats.norm.logpdf(x), "stats"),
        (lambda x: scipy.integrate.odeint(lambda y, t: y, x[0], [0, 1]), "integrate.odeint"),
        (lambda x: scipy.integrate.odeint(lambda y, t: x @ y, V, [0, 1]), "integrate.odeint"),
        (lambda x: scipy.sparse.linalg.spsolve(scipy.sparse.csc_array(A), x[0]), "sparse"),
    ],
)
def test_scipys_own_function_names_ours(call, ours):
    with pytest.raises(TypeError, match=f"Use autograd.scipy.{ours}"):
        call(Tensor(A, requires_grad=True))


def test_the_refusals_list_all_that_there_is():
    for part, names in SAME_NAME.items():
        assert names == getattr(autograd.scipy, part).__all__
