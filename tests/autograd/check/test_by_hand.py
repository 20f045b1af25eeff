"""Gradients derived by hand, for code on plain arrays: `expected=` and `backward=`."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import linalg, optimize, sparse
from scipy.sparse.linalg import aslinearoperator

from autograd import Op, Tensor, gradcheck, numerical_grad

rng = np.random.default_rng(0)
A, b, w = rng.normal(size=(4, 3)), rng.normal(size=4), rng.normal(size=3)
t = np.linspace(0, 1, 5)


def fault_list(*arguments, **options):
    return gradcheck(*arguments, raise_on_failure=False, **options).faults


def fault_of(*arguments, **options):
    (fault,) = fault_list(*arguments, **options)
    return fault


def squares(w):
    return ((A @ w - b) ** 2).sum()


def squares_gradient(w):
    return 2 * A.T @ (A @ w - b)


# fmt: off
RIGHT = {
    "rosen": (optimize.rosen, [w], optimize.rosen_der),
    "rosen at its minimum": (optimize.rosen, [np.ones(3)], optimize.rosen_der),
    "rosen in float32": (optimize.rosen, [w.astype(np.float32)], optimize.rosen_der),
    "a Hessian": (optimize.rosen_der, [w], optimize.rosen_hess),
    "a Jacobian": (lambda w: A @ w, [w], A),
    "its diagonal": (np.sin, [w], np.cos),
    "a sparse one": (np.sin, [w], lambda w: sparse.diags(np.cos(w))),
    "an operator": (lambda w: A @ w, [w], lambda w: aslinearoperator(A)),
    "minimize's args": (lambda w, A: (A @ w).sum(), [w, A], lambda w, A: A.sum(axis=0)),
    "minimize's jac=True": (lambda w: (squares(w), squares_gradient(w)), [w], True),
    "curve_fit": (lambda t, a, k: a * np.exp(k * t), [t, 2.0, -1.0],
                  lambda t, a, k: np.c_[np.exp(k * t), a * t * np.exp(k * t)]),
    "solve_ivp": (lambda t, y: [y[1], -np.sin(y[0])], [0.0, w[:2]],
                  lambda t, y: [[0, 1], [-np.cos(y[0]), 0]]),
}
# fmt: on


@pytest.mark.parametrize("name", RIGHT)
def test_scipys_conventions(name):
    f, inputs, expected = RIGHT[name]
    report = gradcheck(f, *inputs, expected=expected)
    assert report and "float32" not in str(report)
    if expected is not True and "minimum" not in name:  # where any multiple of 0 is right
        assert fault_list(lambda *xs: 1.001 * np.asarray(f(*xs)), *inputs, expected=expected)


def test_numerical_grad_takes_scipys_functions():
    assert np.allclose(numerical_grad(optimize.rosen)(w), optimize.rosen_der(w), 1e-9, 0)


def test_a_wrong_jacobian_is_placed():
    wrong = A.copy()
    wrong[2, 1] += 0.5
    assert "out[2] at w[1]" in fault_of(lambda w: A @ w, w, expected=wrong).entry
    assert fault_of(lambda w: A[:3] @ w, w, expected=A[:3].T).pattern.endswith("is transposed")
    with pytest.raises(ValueError, match="Is it transposed"):
        gradcheck(lambda w: A @ w, w, expected=A.T)


def test_a_halved_penalty_is_told_by_its_size_and_place():
    def loss(w):
        return squares(w) + 1e-5 * w @ w

    fault = fault_of(loss, w, expected=lambda w: squares_gradient(w) + 1e-5 * w)
    assert fault.pattern == "a small term is off: the gradient is the true one - 1e-05 * w"
    assert f"up to {1e-5 * abs(w).max():.3g}" in fault.difference and "w[0]" in fault.difference


def test_a_function_that_reads_one_triangle():
    def logdet(S):
        return 2 * np.log(np.diag(linalg.cholesky(S))).sum()

    assert "only the upper triangle" in fault_of(logdet, A.T @ A, expected=np.linalg.inv).pattern
    assert gradcheck(lambda S: logdet((S + S.T) / 2), A.T @ A, expected=np.linalg.inv)


def test_a_value_that_differs_on_tensors_is_reported():
    def f(x):
        y = 2 * x
        return ((y - y.mean() if isinstance(y, np.ndarray) else y) ** 2).sum()

    assert fault_of(f, [1.0, 3.0]).entry == "the value is 40 on Tensors, and 8 on arrays"
    report = gradcheck(f, [1.0, 3.0], expected=[-8.0, 8.0])
    assert report and "40 on Tensors" in report.notes[0]


def test_a_function_may_fill_a_tensor_and_leaves_it_as_it_was():
    buffer = Tensor(np.zeros(3))
    head = buffer[:2]

    def f(x):
        y = 2 * x
        before = y.sin()
        y[0] = buffer[0] = x[1] ** 2
        return before * y + buffer

    assert gradcheck(f, w)
    assert not buffer.requires_grad and (head + buffer.sum()).tolist() == [0, 0]


def affine(x, w, b):
    return x @ w + b, (x, w)


AFFINE = (A, rng.normal(size=(3, 2)), np.zeros(2))


@pytest.mark.parametrize(
    ("db", "words"),
    [
        (lambda dout: dout.mean(axis=0), "0.25 times"),
        (lambda dout: dout, "not summed over the axes"),
        (lambda dout: np.full(2, 4.0), "ignores the upstream gradient dout"),
    ],
)
def test_a_pair_is_told_which_gradient_is_wrong_and_how(db, words):
    def backward(dout, cache):
        return dout @ cache[1].T, cache[0].T @ dout, db(dout)

    fault = fault_of(affine, *AFFINE, backward=backward)
    assert (fault.affected, fault.position) == (["b"], 2)
    assert words in fault.pattern and "def backward" in fault.defined


def test_several_outputs_go_together_or_apart():
    def forward(x, y):
        return x + y, x * y, (x, y)

    def apart(dsum, dproduct, cache):
        return dsum + dproduct * cache[1], dsum + dproduct * cache[0]

    assert gradcheck(forward, w, w + 1, backward=apart)
    assert gradcheck(forward, w, w + 1, backward=lambda douts, cache: apart(*douts, cache))
    fault = fault_of(forward, w, w + 1, backward=lambda p, q, c: (apart(p, q, c)[0], p))
    assert fault.affected == ["y"] and "out[1]" in fault.entry


def test_numpys_own_draws_are_replayed_and_left_alone():
    def dropout(x):
        mask = np.random.rand(*x.shape) < 0.5
        return x * mask, mask

    np.random.seed(1)
    assert gradcheck(dropout, A, backward=lambda dout, mask: dout * mask)
    assert np.random.rand() == np.random.RandomState(1).rand()


def test_a_right_rule_that_writes_to_its_argument_is_told_so():
    def backward(dout, x):
        dout[x <= 0] = 0
        return dout

    fault = fault_of(lambda x: (np.maximum(x, 0), x), w, backward=backward)
    assert fault.title == "backward writes to its argument dout"
    relu = Op("relu", lambda x: np.maximum(x, 0), lambda dout, out, x: backward(dout, x))
    fault = fault_of(relu, w)
    assert fault.title.endswith("writes to its argument dout")
    assert fault.pattern == "its numbers are right"


def test_a_right_rule_that_cannot_be_differentiated_is_told_so():
    sine = Op("sine", np.sin, lambda g, out, x: g * np.cos(Tensor(x).numpy()))
    assert gradcheck(sine, w)
    assert fault_of(sine, w, order=2).title.endswith("is right, but cannot be differentiated")


class Linear:
    def __init__(self):
        self.params = {"W": AFFINE[1].copy(), "b": np.ones(2)}

    def forward(self, x):
        self.x = x
        return x @ self.params["W"] + self.params["b"]

    def backward(self, dout):
        return dout @ self.params["W"].T, self.x.T @ dout, dout.sum(axis=0)

    def loss(self):
        out = self.forward(A)
        return (out**2).sum(), dict(zip("Wb", self.backward(out)[1:], strict=True))  # lacks a 2


def test_an_objects_own_arrays_are_checked_and_put_back():
    layer = Linear()
    report = gradcheck(layer.forward, A, backward=layer.backward, params=layer.params)
    assert report and report.checked == ["x", "W", "b"]
    report = gradcheck(layer.loss, params=layer.params, expected=True, raise_on_failure=False)
    assert report.affected == ["W", "b"] and "0.5 times" in report.faults[0].pattern
    assert (layer.params["W"] == AFFINE[1]).all() and (layer.params["b"] == 1).all()


@pytest.mark.parametrize(
    ("f", "options", "error", "message"),
    [
        (optimize.rosen, {}, TypeError, "expected= or backward="),
        (optimize.rosen, {"expected": optimize.rosen_der, "order": 2}, ValueError, "Hessian"),
        (squares, {"expected": True}, TypeError, r"\(value, gradient\)"),
        (lambda w: (squares(w), w), {"expected": w}, ValueError, "expected=True"),
        (np.sin, {"backward": lambda dout, cache: dout}, TypeError, r"\(out, cache\)"),
        (np.sin, {"backward": np.cos, "expected": np.cos}, ValueError, "goes with no"),
        (squares, {"expected": w, "params": [np.ones(2, np.float32)]}, TypeError, "float64"),
    ],
)
def test_bad_use_is_refused(f, options, error, message):
    with pytest.raises(error, match=message):
        gradcheck(f, w, **options)


@pytest.mark.full
def test_no_other_library_is_imported():
    code = (
        "import sys, math, autograd; autograd.gradcheck(autograd.sin, 1.0, expected=math.cos);"
        "assert not {'torch', 'jax', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("small", [1e-2, 1e-3, 1e-4])
@pytest.mark.parametrize("factor", [0, 0.5, 0.95, 1])
def test_a_small_entry_beside_a_large_one_is_judged_by_its_own_size(small, factor):
    report = gradcheck(
        lambda p: 1e6 * p[0] ** 2 + small * np.exp(p[1]),
        np.ones(2),
        expected=lambda p: np.array([2e6 * p[0], factor * small * np.exp(p[1])]),
        raise_on_failure=False,
    )
    assert report.verdict == ("pass" if factor == 1 else "fail")


@pytest.mark.parametrize("rest", [(None, None), ()])
def test_a_gradient_that_is_left_out_fails_unless_it_is_fixed(rest):
    def backward(dout, cache):
        return (dout @ cache[1].T, *rest) if rest else dout @ cache[1].T

    faults = fault_list(affine, *AFFINE, backward=backward)
    assert [fault.title for fault in faults] == [f"backward gives no gradient of {n}" for n in "wb"]
    assert "fixed=['w']" in faults[0].cause
    assert gradcheck(affine, *AFFINE, backward=backward, fixed=["w", "b"]).checked == ["x"]


@pytest.mark.parametrize("stub", [None, (None, None, None)])
def test_a_stub_fails(stub):
    assert len(fault_list(affine, *AFFINE, backward=lambda dout, cache: stub)) == 3


def test_a_fixed_input_may_be_skipped_and_a_plain_number_needs_no_gradient():
    def forward(x, y, z, p):
        return p * x * y * z, (p * y * z, p * x * y)

    def backward(dout, slopes):
        return dout * slopes[0], dout * slopes[1]

    report = gradcheck(forward, w, w + 1, w + 2, 0.5, backward=backward, fixed="y")
    assert report.checked == ["x", "z"] and "no gradient is given: p" in str(report)


def test_a_bias_gradient_with_an_extra_axis_fails():
    def backward(dout, cache):
        return dout @ cache[1].T, cache[0].T @ dout, dout.sum(axis=0, keepdims=True)

    assert fault_of(affine, *AFFINE, backward=backward).title.endswith("shape (1, 2), not (2,)")


def test_a_reference_holds_the_forward_pass_to_its_values_and_its_shape():
    def double(x):
        return 2 * x, None

    def fault(reference):
        return fault_of(double, w, backward=lambda dout, _: 2 * dout, reference=reference)

    assert gradcheck(double, w, backward=lambda dout, _: 2 * dout, reference=lambda x: (x + x, x))
    assert fault(lambda x: 2 * x + [0, 1e-4, 0]).entry.startswith("out[1] is")
    assert "(1, 3)" in fault(lambda x: 2 * x[None]).cause
    assert "nan" in fault(lambda x: x * np.nan).entry


def test_a_cache_that_both_functions_name_is_restored():
    queue, weights = [], w.copy()

    def forward(x):
        queue.append(x)
        return weights * x * queue[0]

    def backward(dout):
        dx = dout * weights * 2 * queue.pop(0)
        weights[:] -= 0.1 * dout
        return dx

    assert gradcheck(forward, w, backward=backward) and not queue and (weights == w).all()


def test_state_that_cannot_be_restored_is_named():
    scale = 1.0

    def backward(dout):
        nonlocal scale
        scale *= 0.9
        return dout * scale / 0.9

    with pytest.warns(RuntimeWarning, match="the code changes scale"):
        gradcheck(lambda x: scale * x, w, backward=backward)


@pytest.mark.parametrize(("error", "verdict"), [(1e-5, "inconclusive"), (1e-3, "fail")])
@pytest.mark.filterwarnings("ignore:gradcheck. inconclusive")
def test_only_a_tiny_difference_is_put_down_to_a_solver_in_a_smooth_function(error, verdict):
    def gradient(w):
        return squares_gradient(w) * (1 + error * np.array([1, -0.7, 0.4]))

    report = gradcheck(squares, w, expected=gradient, raise_on_failure=False)
    assert report.verdict == verdict and "rtol=" in str(report)
    assert fault_list(squares, w, expected=gradient, rtol=1e-6)
