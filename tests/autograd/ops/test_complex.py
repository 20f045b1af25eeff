"""Complex tensors: the whole op table on complex inputs, the FFT, and what is refused."""

import copy
import pickle

import numpy as np
import pytest
import scipy.linalg

import autograd
import nn
from autograd import Op, Tensor, Value, grad, hvp, jacobian, jvp, linalg, vmap
from autograd.core.op import TABLE
from autograd.ops.complex_numbers import HOLOMORPHIC, SELF_CONJUGATING
from glassgrad import torch as our_torch
from tests.autograd.op_cases import science, table
from tests.autograd.op_cases.table import between, case, dominant, invertible, real
from tests.autograd.test_ops import NUMPY, close, slope
from tests.autograd.test_ops import torch_as_numpy as torch_as_numpy

ONLY_REAL = {
    "erf", "softplus", "floor", "ceil", "relu", "logaddexp", "maximum", "minimum", "hypot",
    "logistic_loss", "arctan2", "clip", "clip_below", "floor_divide", "remainder", "max", "min",
    "median", "astype", "max_pool2d",
}  # fmt: skip
# Their results depend on the phases of singular vectors, or on LAPACK's choice of a basis.
ARBITRARY = {"eigh", "singular_vectors", "qr-complete", "svd-full"}


def hermitian(m, a):
    return (a + m.conj(m.swapaxes(a, -1, -2))) / 2


def polar_factor(m, a):
    u, _, vh = m.linalg.svd(a, full_matrices=False)
    return u @ vh


def projection(m, a):
    rest = m.linalg.svd(a).Vh[2:]
    return m.conj(rest).T @ rest


MORE = [
    case("eigh-abs", lambda m, a: m.abs(m.linalg.eigh(hermitian(m, a))[1]), "bb", dominant),
    case("cholesky-h", lambda m, a: m.linalg.cholesky(hermitian(m, a)), "abb", dominant),
    case("eigvalsh-h", lambda m, a: m.linalg.eigvalsh(hermitian(m, a)), "abb", dominant),
    case("eig-abs", lambda m, a: m.abs(m.linalg.eig(a)[1]) @ m.linalg.eig(a)[0], "bb", dominant),
    *(case(f"polar-{s}", polar_factor, s, invertible) for s in ["42", "24", "33"]),
    *(case(f"qr-q-{s}", lambda m, a: m.linalg.qr(a)[0], s, invertible) for s in ["42", "24"]),
    case("pinv-", lambda m, a: m.linalg.pinv(a), "42", invertible),
    case("vdot", lambda m, x, y: m.vdot(x, y), "b,b"),
    case("parts", lambda m, z: z.real * z.imag + m.conj(z) * m.angle(z), "ab", between(0.5, 2)),
]
NOT_IN_PYTORCH = [
    *(x for x in science.DECOMPOSITIONS if x.name not in ARBITRARY),
    *(x for x in science.SEQUENCES if x.name.endswith(("2d", "3d"))),
    case("null-space", projection, "24", invertible),
    case("cholesky-upper", lambda m, a: m.linalg.cholesky(a, upper=True), "bb", dominant),
    case("eigh-upper", lambda m, a: m.abs(m.linalg.eigh(a, "U")[1]), "bb", dominant),
    case("pinv-h", lambda m, a: m.linalg.pinv(a, hermitian=True), "bb", dominant),
    case("convolve", lambda m, x, y: m.convolve(x, y, "same"), "3,5"),
    case("np.correlate", lambda m, x, y: m.correlate(x, y, "same"), "4,5"),
    case("cov", lambda m, x: m.corrcoef(x) + m.cov(x), "a5"),
    case("nanvar", lambda m, x: m.nanvar(x, 0) * m.nansum(x), "3b"),
    case("vecdot", lambda m, x, y: m.vecdot(x, y), "ab,b"),
    case("lstsq-residuals", lambda m, a, b: m.linalg.lstsq(a, b)[1], "42,4b", invertible, real),
]
TABLE_CASES = [x for x in table.CASES if x.name.split("-")[0] not in ONLY_REAL | ARBITRARY]


def prepared(case, seed):
    """Complex inputs, a real loss of the case's function, and a direction."""
    rng = np.random.default_rng(seed)

    def noise(shape):
        return np.asarray(rng.normal(size=shape) + 1j * rng.normal(size=shape))

    arrays = [x + 1j * rng.uniform(0.05, 0.2, x.shape) for x in case.arrays(rng)]
    expected = case.formula(NUMPY, *arrays)
    weights = noise(np.shape(expected)) / np.abs(expected).max(initial=1)

    def loss(out, weights=weights):
        z = out * weights + 0.5
        return (z.real**2 + z.imag**3).sum()

    return arrays, expected, loss, weights, [noise(x.shape) for x in arrays]


def derivatives(case, loss, arrays, direction):
    gradient = grad(lambda *xs: loss(case.function(*xs)), tuple(range(len(arrays))))
    return gradient, *jvp(gradient, tuple(arrays), tuple(direction))


@pytest.mark.parametrize("case", [*TABLE_CASES, *MORE, *NOT_IN_PYTORCH], ids=repr)
def test_value_and_two_derivatives_agree_with_numpy_and_finite_differences(case):
    arrays, expected, loss, _, direction = prepared(case, 0)
    out = case.function(*map(Tensor, arrays))
    assert out.dtype == expected.dtype
    close(out.numpy(), expected)
    gradient, first, second = derivatives(case, loss, arrays, direction)
    along = sum(np.vdot(g, v).real for g, v in zip(first, direction, strict=True))
    close(along, slope(lambda *xs: loss(case.formula(NUMPY, *xs)), arrays, direction), 1e-6)
    for i, product in enumerate(second):
        close(product, slope(lambda *xs, i=i: gradient(*xs)[i], arrays, direction), 1e-5)

    narrow = [Tensor(x, requires_grad=True, dtype=np.complex64) for x in arrays]
    assert case.function(*narrow).dtype in (np.complex64, np.float32)


# PyTorch does not order, round or weight by complex numbers, and its `cholesky` and `eigh` take
# a matrix for Hermitian. Finite differences cover these cases.
PYTORCH_REFUSES = {
    "round", "where", "gate", "less", "less_equal", "and_or", "xor", "argmax", "argmin", "any",
    "all", "sort", "average", "set-nodes", "set-entry", "cholesky", "eigvalsh",
}  # fmt: skip


@pytest.mark.full
@pytest.mark.parametrize(
    "case", [x for x in [*TABLE_CASES, *MORE] if x.name not in PYTORCH_REFUSES], ids=repr
)
def test_two_derivatives_equal_pytorch(case, torch_as_numpy):
    torch, wrap, m = torch_as_numpy
    arrays, _, loss, weights, direction = prepared(case, 1)
    _, first, second = derivatives(case, loss, arrays, direction)

    inputs = [torch.tensor(x, requires_grad=True) for x in arrays]
    out = wrap(torch.sgn(*inputs)) if case.name == "sign" else case.formula(m, *map(wrap, inputs))
    total = loss(out.tensor, torch.tensor(weights)) + sum((0 * x * x).real.sum() for x in inputs)
    gradients = torch.autograd.grad(total, inputs, create_graph=True)
    products = torch.autograd.grad(gradients, inputs, list(map(torch.tensor, direction)))
    for ours, theirs in zip((*first, *second), (*gradients, *products), strict=True):
        close(ours, theirs.detach().resolve_conj().numpy(), 1e-9)


@pytest.mark.parametrize(
    "case", [x for x in table.CASES if x.name.split("-")[0] in ONLY_REAL], ids=repr
)
def test_what_has_no_complex_meaning_is_refused(case):
    arrays = [x + 0.1j for x in case.arrays(np.random.default_rng(0))]
    with pytest.raises(TypeError):
        case.function(*(Tensor(x, requires_grad=True) for x in arrays))


def test_the_tables_name_ops():
    assert set(TABLE) >= HOLOMORPHIC | SELF_CONJUGATING


def test_grad_is_the_direction_of_steepest_ascent():
    z = Tensor([3 + 4j], requires_grad=True)
    seen = []
    (w := z * 1j).register_hook(lambda g: seen.append(g.item()))
    (abs(w) ** 2).sum().backward()
    close(z.grad.numpy(), [6 + 8j])
    close([w.grad.item(), *seen], [2 * w.item()] * 2)
    close(grad(lambda z: abs(z) ** 2)(3 + 4j), 6 + 8j)
    x = Value(0.3)
    np.exp(1j * x).imag.backward()
    close(x.grad, np.cos(0.3))


def test_a_users_holomorphic_op_keeps_its_real_rule():
    cube = Op("cube", lambda z: z**3, lambda g, out, z: g * 3 * z**2)
    z = np.array([1 + 2j, -0.5j])
    close(grad(lambda z: cube(z).imag.sum())(z), grad(lambda z: (z * z * z).imag.sum())(z))


def test_transforms_mix_real_and_complex():
    z, x = np.array([1 + 2j, -0.5j]), np.array([0.5, 2.0])
    _, (dz, dx) = jvp(lambda z, x: (z * z * x, abs(z) * x), (z, x), (1j * z, x))
    close(dz, (1 + 2j) * z * z * x)
    close(dx, abs(z) * x)
    close(jacobian(lambda z: np.tile(abs(z), 5))(z), np.tile(np.diag(z / abs(z)), (5, 1)))
    close(hvp(lambda z: (abs(z) ** 2).sum())(z, 1j * x), 2j * x)
    batch = np.stack([z, 2j * z])
    close(vmap(grad(lambda z, w: np.vdot(w, z).real), (0, None))(batch, z), [z, z])


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_a_compiled_step_takes_complex_parameters_and_arguments(backend):
    def run(wrap):
        w = Tensor(np.arange(4) + 1j, requires_grad=True)

        def step(x, c):
            w.grad = None
            loss = (abs(np.fft.fft(w * x) - c) ** 2).mean()
            loss.backward()
            with autograd.no_grad():
                w[...] = w - 0.01 * w.grad
            return loss

        step = wrap(step)
        return [step(np.exp(1j * i * np.arange(4)), 1j * (i // 4)).item() for i in range(8)]

    close(run(lambda f: autograd.compile(f, backend=backend, strict=True)), run(lambda f: f))


def test_gradcheck_and_the_pictures_take_complex_numbers():
    z = Tensor(1 + 2j, requires_grad=True, label="z")
    loss = (z * z).real
    assert "2−4j" in repr(autograd.explain(loss, z))
    loss.backward()
    assert "2−4j" in autograd.draw(loss).source
    autograd.gradcheck(lambda z: np.fft.fft(z * z), np.array([1 + 1j, 2j]), order=2)
    wrong = Op("wrong", lambda z: z**3, lambda g, out, z: g * 3 * np.conj(z) ** 2)
    with pytest.raises(autograd.GradcheckError, match="op 'wrong'"):
        autograd.gradcheck(lambda z: abs(wrong(z) + 1), np.array([1 + 1j, 2j]))


def test_writes_and_views():
    z = Tensor(np.zeros(3, complex))
    real_part, x = z.real, Tensor([1.0, 2.0], requires_grad=True)
    z[1:] = x
    z *= 2 + 1j
    close(real_part.numpy(), [0, 2, 4])
    (real_part + z.imag).sum().backward()
    close(x.grad.numpy(), [3, 3])
    with pytest.raises(ValueError, match="read-only"):
        z.imag[0] = 1
    for twin in (copy.deepcopy(z.detach()), pickle.loads(pickle.dumps(z.detach()))):
        close(twin.numpy(), z.numpy())


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda z: z.sum().backward(), "real number"),
        (lambda z: grad(np.sum)(z), "real number"),
        (lambda z: jacobian(np.exp)(z), "real results"),
        (lambda z: z.astype(float), "imaginary part"),
        (lambda z: autograd.zeros(2).__setitem__(..., z), "imaginary part"),
        (lambda z: autograd.zeros(2).__setitem__(0, z.numpy()[0]), "imaginary part"),
        (lambda z: complex(z[0]), "cut the graph"),
        (lambda z: z.relu(), "relu is not defined for complex"),
        (lambda z: nn.Linear(2, 1)(z.detach()), "imaginary part"),
        (
            lambda z: nn.Linear(2, 1, bias=False).load_state_dict({"weight": z.detach()[None]}),
            "complex",
        ),
        (lambda z: nn.save({"z": z.detach()}, "never written"), "complex"),
        (lambda z: our_torch.ones(2) * 1j, "no complex"),
        (lambda z: nn.optim.Adam([z]), "complex"),
    ],
)
def test_refusals_name_the_cause(action, message):
    with pytest.raises(TypeError, match=message):
        action(Tensor([1 + 1j, 2j], requires_grad=True))


@pytest.mark.parametrize("vectors", [lambda a: linalg.eigh(a)[1], lambda a: linalg.svd(a)[0]])
def test_a_gradient_by_an_arbitrary_phase_is_refused(vectors):
    with pytest.raises(ValueError, match="phases"):
        grad(lambda a: vectors(a).imag.sum())(np.array([[2, 1j], [-1j, 1]]))


def test_the_determinant_of_a_singular_matrix_has_a_gradient():
    a = np.array([[1j, 2], [0, 0]])
    close(grad(lambda a: linalg.det(a).real)(a), np.conj([[0, 0], [-2, 1j]]))


def test_a_triangular_solve_tells_the_transpose_from_the_adjoint():
    a, b = np.array([[1j, 2 + 1j], [0, 3]]), np.array([1, 1j])
    for trans in "NTC":
        ours = linalg.solve_triangular(Tensor(a), b, trans)
        close(ours.numpy(), scipy.linalg.solve_triangular(a, b, trans))


@pytest.mark.parametrize("name", autograd.fft.__all__)
def test_each_transform_takes_numpys_arguments(name):
    x = np.random.default_rng(0).normal(size=(3, 4, 5))
    if name.endswith("shift"):
        options = [{}, {"axes": 0}, {"axes": (0, -1)}]
    elif name[-1] in "2n":
        options = [{}, {"s": (2, 7), "axes": (2, 0), "norm": "ortho"}, {"axes": (1, 0)}]
        options += [{"s": (-1, -1), "axes": (0, 2)}, {"axes": (1, 1)}]
    else:
        options = [{}, {"n": 7, "axis": 0, "norm": "forward"}, {"n": 2}]
    for how in options:
        f = getattr(np.fft, name)
        ours, theirs = f(Tensor(x, requires_grad=True), **how), f(x, **how)
        assert ours.requires_grad
        assert ours.dtype == theirs.dtype
        close(ours.numpy(), theirs)


def test_deblurring_by_gradient_descent_finds_the_solution_of_the_normal_equations():
    rng, n, penalty = np.random.default_rng(0), 12, 0.05
    kernel = np.zeros((n, n))
    kernel[:2, :3] = rng.dirichlet(np.ones(6)).reshape(2, 3)
    # The same circular blur as a dense matrix, with no FFT.
    blur = np.stack([np.roll(kernel, ij, (0, 1)).ravel() for ij in np.ndindex(n, n)], 1)
    photo = (blur @ rng.random(n * n)).reshape(n, n) + rng.normal(0, 0.01, (n, n))

    def loss(image):
        blurred = np.fft.irfft2(np.fft.rfft2(image) * np.fft.rfft2(kernel), (n, n))
        return np.sum((blurred - photo) ** 2) + penalty * np.sum(image**2)

    image = np.zeros((n, n))
    for _ in range(200):
        image -= 0.9 * grad(loss)(image)
    exact = np.linalg.solve(blur.T @ blur + penalty * np.eye(n * n), blur.T @ photo.ravel())
    close(image.ravel(), exact, 1e-7)
