"""What must hold for every op, checked on each case of the table."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from scipy import special

import autograd
from autograd import Tensor, Value, grad, jvp
from autograd.core.op import Primitive
from tests.autograd.op_cases import CASES, DRAWS, ELEMENTWISE, OURS, all_ops, science, solvers

each_case = pytest.mark.parametrize("case", CASES, ids=repr)
quick = settings(max_examples=5, deadline=None, derandomize=True, database=None)


def close(actual, expected, tolerance=1e-11):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, equal_nan=False)


def set_at(x, key, values):
    x = x.copy()
    x[key] = values
    return x


def add_at(x, key, values):
    x = x.copy()
    for i, row in zip(key, values, strict=True):
        x[i] = x[i] + row
    return x


def windows(m, x, kernel, stride, padding, dilation=(1, 1), fill=0.0):
    """For each place in the kernel, the entries of `x` that it meets."""
    x = m.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    rows, columns = (
        [slice(i * d, n - (k - 1 - i) * d, s) for i in range(k)]
        for n, k, s, d in zip(x.shape[2:], kernel, stride, dilation, strict=True)
    )
    return {(i, j): x[:, :, a, b] for i, a in enumerate(rows) for j, b in enumerate(columns)}


def reference(m, **functions):
    """`m`, with what NumPy lacks written in what it has."""

    def conv2d(x, w, **how):
        parts = windows(m, x, w.shape[2:], **how).items()
        return sum(m.einsum("nchw,oc->nohw", part, w[:, :, i, j]) for (i, j), part in parts)

    return SimpleNamespace(
        **vars(m),
        **functions,
        relu=lambda x: m.where(x > 0, x, 0 * x),
        sigmoid=lambda x: (1 + m.tanh(x / 2)) / 2,
        softplus=lambda x: m.log(1 + m.exp(x)),
        logistic_loss=lambda z, t: m.log(1 + m.exp(z)) - t * z,
        logsumexp=lambda x, **how: m.log(m.sum(m.exp(x), **how)),
        softmax=lambda x, axis: m.exp(x) / m.sum(m.exp(x), axis, keepdims=True),
        log_softmax=lambda x, axis: x - m.log(m.sum(m.exp(x), axis, keepdims=True)),
        gate=lambda x, mask: m.where(mask, x, 0 * x),
        numpys_median=m.median,
        linear=lambda x, w, b: x @ w.T + b,
        cofactors=lambda a: m.linalg.det(a) * m.linalg.inv(a).T,
        singular_vectors=lambda a: m.vstack(
            [(svd := m.linalg.svd(a, full_matrices=False)).U, svd.Vh.T]
        ),
        checked=lambda x: x * 2,
        set_at=set_at,
        add_at=add_at,
        conv2d=conv2d,
        max_pool2d=lambda x, **how: m.max(m.stack([*windows(m, x, **how, fill=-1e9).values()]), 0),
    )


NUMPY = reference(np, erf=special.erf)


def weighted(function, weights):
    """One number that depends on each entry of the result, and not linearly."""
    return lambda *inputs: ((function(*inputs) * weights + 0.5) ** 2).sum()


def prepared(case, rng, **sizes):
    arrays = case.arrays(rng, **sizes)
    expected = case.formula(NUMPY, *arrays)
    weights = rng.uniform(0.5, 1, np.shape(expected)) / np.abs(expected).max(initial=1)
    return (
        arrays,
        expected,
        np.asarray(weights),
        [np.asarray(rng.normal(size=x.shape)) for x in arrays],
    )


def slope(function, arrays, direction, step=1e-4):
    """A directional derivative by fourth-order central differences."""

    def at(t):
        moved = [np.asarray(x + t * step * v) for x, v in zip(arrays, direction, strict=True)]
        return np.asarray(function(*moved))

    return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)


@each_case
@quick
@given(data=st.data())
@pytest.mark.sampled(4)
def test_value_and_two_derivatives_agree_with_numpy_and_finite_differences(case, data):
    rng, n = np.random.default_rng(data.draw(st.integers(0, 99))), len(case.shapes)
    if case.elementwise:
        shapes = mutually_broadcastable_shapes(num_shapes=n, min_side=0, max_side=3, max_dims=3)
        sizes = {"shapes": data.draw(shapes).input_shapes}
    else:
        lengths = st.sampled_from([2, 1, 3, 4])
        sizes = {"lengths": {letter: data.draw(lengths) for letter in "abc"}}
    arrays, expected, weights, direction = prepared(case, rng, **sizes)

    tensors = [Tensor(x, requires_grad=True) for x in arrays]
    close(case.function(*tensors).numpy(), expected)

    loss = weighted(case.function, weights)
    loss(*tensors).backward()
    plain = weighted(lambda *xs: case.formula(NUMPY, *xs), weights)
    for i, t in enumerate(tensors):
        assert t.grad.shape == t.shape
        alone = [v * (i == j) for j, v in enumerate(direction)]
        close((t.grad.numpy() * direction[i]).sum(), slope(plain, arrays, alone), 1e-7)

    gradient = grad(loss, tuple(range(n)))
    first, second = jvp(gradient, tuple(arrays), tuple(direction))
    for i, t in enumerate(tensors):
        close(first[i], t.grad.numpy())
        close(second[i], slope(lambda *xs, i=i: gradient(*xs)[i], arrays, direction), 1e-6)


@each_case
def test_float32_stays_float32(case):
    arrays = case.arrays(np.random.default_rng(1), np.float32)
    expected = case.function(*(Tensor(x, dtype=np.float64) for x in arrays)).numpy()
    for create_graph in (False, True):
        tensors = [Tensor(x, requires_grad=True) for x in arrays]
        out = case.function(*tensors)
        assert out.dtype == np.float32
        close(out.numpy(), expected, 2e-5)
        (out * out).sum().backward(create_graph=create_graph)
        assert all(t.grad.dtype == np.float32 for t in tensors)


@each_case
def test_numpy_names_and_methods_are_the_same_functions(case):
    def method(name):
        return lambda x, *rest, **how: getattr(x, name)(*rest, **how)

    arrays = case.arrays(np.random.default_rng(2))
    expected = case.function(*map(Tensor, arrays)).numpy()
    methods = {name: method(name) for name in autograd.__all__ if hasattr(Tensor, name)}
    methods.pop("where", None)  # PyTorch's x.where(mask, y) has another order
    del methods["sort"]  # which works in place
    del methods["real"], methods["imag"]  # which are properties
    for names in (vars(np), methods):
        m = SimpleNamespace(**{**vars(OURS), **names})
        out = case.formula(m, *(Tensor(x, requires_grad=True) for x in arrays))
        assert out.requires_grad
        close(out.numpy(), expected, 0)


@pytest.mark.parametrize("case", ELEMENTWISE, ids=repr)
def test_value_equals_tensor(case):
    rng, n = np.random.default_rng(3), len(case.shapes)
    for _ in range(4):
        arrays = case.arrays(rng, shapes=[()] * n)
        numbers = [float(x) for x in arrays]
        values, tensors = list(map(Value, numbers)), [Tensor(x, True) for x in arrays]
        value, tensor = case.function(*values), case.function(*tensors)
        assert type(value) is Value
        close(value.data, tensor.item())
        value.backward()
        tensor.backward()
        assert all(type(v.grad) is float for v in values)
        close([v.grad for v in values], [t.grad.item() for t in tensors])
        hessian = autograd.hessian(case.function, tuple(range(n)))
        close(hessian(*numbers), hessian(*arrays))


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@each_case
@pytest.mark.sampled(24)
@pytest.mark.thinned(7)
def test_compiled_equals_eager(case, backend):
    rng = np.random.default_rng(6)
    tensors = [Tensor(x, requires_grad=True) for x in case.arrays(rng)]

    def step():
        for t in tensors:
            t.grad = None
        out = case.function(*tensors)
        (out * out).sum().backward()
        return out

    compiled = autograd.compile(step, backend=backend, strict=True)
    for _ in range(4):  # the first calls record, and the others replay on new data
        for t, x in zip(tensors, case.arrays(rng), strict=True):
            t.data = x
        results = [[run().numpy(), *(t.grad.numpy() for t in tensors)] for run in (compiled, step)]
        for ours, eager in zip(*results, strict=True):
            close(ours, eager)


@pytest.fixture(scope="module")
def torch_as_numpy():
    """PyTorch under NumPy's names. Its arrays wrap tensors, which autograd follows as usual."""
    import torch
    import torch._numpy as tnp

    def direct(function):
        return lambda x, *rest, **how: tnp.ndarray(function(x.tensor, *rest, **how))

    def pad(x, width, mode="constant", constant_values=0):
        widths = np.broadcast_to(width, (x.ndim, 2))[::-1].ravel().tolist()
        return torch.nn.functional.pad(x[None], widths, mode, constant_values or None)[0]

    m = SimpleNamespace(**vars(tnp))

    def prod(x, axis, keepdims):
        axes = tuple(np.arange(x.ndim) if axis is None else np.atleast_1d(axis))
        for i in axes:
            x = x.prod(i, keepdim=True)
        return x if keepdims else x.squeeze(axes)

    m.prod, m.cross = direct(prod), direct(lambda x, y: torch.linalg.cross(x, y.tensor[None]))
    m.dot = lambda x, y: tnp.tensordot(x, y, ([-1], [max(y.ndim - 2, 0)]))
    m.pad, m.median = direct(pad), direct(lambda x, axis: torch.quantile(x, 0.5, axis))
    return torch, tnp.ndarray, reference(m, erf=direct(torch.erf))


@pytest.mark.full
@pytest.mark.parametrize(
    "case", [x for x in CASES if x not in science.CASES + solvers.CASES], ids=repr
)  # SciPy's
def test_two_derivatives_equal_pytorch(case, torch_as_numpy):
    torch, wrap, m = torch_as_numpy
    arrays, _, weights, direction = prepared(case, np.random.default_rng(4))
    first, second = jvp(
        grad(weighted(case.function, weights), tuple(range(len(arrays)))),
        tuple(arrays),
        tuple(direction),
    )

    inputs = [torch.tensor(x, requires_grad=True) for x in arrays]
    out = case.formula(m, *map(wrap, inputs)).tensor
    if case.name == "floor_divide":  # a step, for which PyTorch has no derivative
        out = out.detach()
    loss = weighted(lambda: out, torch.tensor(weights))() + sum((0 * x * x).sum() for x in inputs)
    gradients = torch.autograd.grad(loss, inputs, create_graph=True)
    products = torch.autograd.grad(gradients, inputs, list(map(torch.tensor, direction)))
    for ours, theirs in zip((*first, *second), (*gradients, *products), strict=True):
        close(ours, theirs.detach().numpy(), 1e-9)


@pytest.mark.parametrize("op", DRAWS, ids=repr)
def test_draws_follow_the_seeded_generator(op):
    ours, theirs = DRAWS[op]
    autograd.seed(5)
    np.testing.assert_array_equal(ours(), theirs(np.random.default_rng(5)))


def test_every_op_is_in_the_table():
    covered = set(DRAWS).union(*(case.ops(backward=True) for case in CASES))
    assert all_ops() - covered == set()


def test_op_names_are_distinct():
    """Of two ops with one name, the table would hold only the later."""
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("autograd.")]
    declared = {x for m in modules for x in vars(m).values() if isinstance(x, Primitive)}
    assert declared == all_ops()
