"""Products, windows, copies and sums of awkward shapes, against the eager ops."""

import re

import numpy as np
import pytest

import autograd
from autograd import Tensor
from autograd.jit.native import (
    chains,
    epilogues,
    kernels,
    loops,
    lower_products,
    products,
    rematerialize,
)
from nn import functional as F
from nn.functional.attention import join_heads, split_heads


def check(function, *shapes, dtype=np.float32, native=True, levels=None):
    """Compare the value and all gradients. `levels` rounds the inputs, so that there are ties."""

    def step(*arrays):
        inputs = [Tensor(x, requires_grad=True) for x in arrays]
        out = function(*inputs)
        out.backward(np.cos(np.arange(out.size)).reshape(out.shape))
        return out, *(x.grad for x in inputs)

    rng, compiled = np.random.default_rng(0), autograd.compile(step, "native", strict=True)
    for _ in range(3):
        arrays = [rng.normal(size=shape).astype(dtype) for shape in shapes]
        arrays = [np.round(x * levels) for x in arrays] if levels else arrays
        actual = compiled(*arrays)
    for a, b in zip(actual, step(*(x.astype(np.float64) for x in arrays)), strict=True):
        assert a.dtype == dtype
        tolerance = 100 * np.finfo(dtype).eps * abs(b.data).max(initial=1)
        np.testing.assert_allclose(a.data, b.data, rtol=0, atol=tolerance)
    assert not native or "NumPy" not in compiled.report()
    return compiled.report()


def random_product(seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.choice([1, 2, 7, 16, 29, 64, 100, 131, 300], 3).tolist()
    batch_a, batch_b = [((), ()), ((), ()), ((3,), ()), ((2, 1), (3,))][seed % 4]
    flip_a, flip_b = rng.integers(2, size=2)
    check(
        lambda a, b: (a.swapaxes(-1, -2) if flip_a else a) @ (b.swapaxes(-1, -2) if flip_b else b),
        (*batch_a, *((k, m) if flip_a else (m, k))),
        (*batch_b, *((n, k) if flip_b else (k, n))),
        dtype=np.float64 if seed % 3 == 0 else np.float32,
    )


def random_convolution(seed):
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 1, 2, 3]))
    inputs, outputs = (rng.choice([1, 3, 8, 20], 2) * groups).tolist()
    kernel, stride, dilation = (tuple(rng.integers(1, n, 2).tolist()) for n in (4, 4, 3))
    padding, size = tuple(rng.integers(0, 4, 2).tolist()), rng.integers(5, 19, 2).tolist()
    check(
        lambda x, w, b: F.conv2d(x, w, b, stride, padding, dilation, groups),
        (int(rng.integers(1, 7)), inputs, *size),
        (outputs, inputs // groups, *kernel),
        (outputs,),
        dtype=np.float64 if seed % 3 == 0 else np.float32,
    )


def random_pooling(seed):
    rng = np.random.default_rng(seed)
    kernel, stride = (tuple(rng.integers(1, 4, 2).tolist()) for _ in range(2))
    padding = tuple(int(rng.integers(n // 2 + 1)) for n in kernel)
    how = (2, 2, 0) if seed % 3 == 0 else (kernel, stride, padding)
    shape = 3, int(rng.choice([1, 5, 16, 20])), *rng.integers(4, 13, 2).tolist()
    before = autograd.relu if seed % 2 else (lambda x: x)
    check(lambda x: F.max_pool2d(before(x), *how), shape, levels=2)


KINDS = [random_product, random_convolution, random_pooling]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_random_shapes(kind, seed):
    kind(seed)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(4, 24))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.thinned(5)
def test_random_shapes_on_any_host(kind, seed, any_host):
    kind(seed)


def test_a_power_of_a_half_is_a_native_root():
    report = check(lambda a: ((a * a + 1) ** 0.5).detach() * a, (70, 90))
    assert "sqrt" in report or "power_half" in report  # they differ at -inf, as NumPy's versions do


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shapes", [((50, 1100), (90, 1100)), ((250, 700), (70, 700))])
@pytest.mark.full
def test_few_rows_with_many_terms(shapes, dtype):
    check(lambda a, b: a @ b.T, *shapes, dtype=dtype)


def test_a_huge_product_goes_to_blas(monkeypatch):
    monkeypatch.setattr(lower_products, "MAX_PRODUCTS", 1000)
    assert "BLAS" in check(lambda a, b: a.T @ b, (50, 7), (50, 8))


@pytest.mark.full
def test_a_long_product_is_summed_in_blocks():
    assert "BLAS" not in check(lambda a, b: a.T @ b, (1001, 70), (1001, 150))


@pytest.mark.full
def test_a_large_product_with_unrolled_terms():
    check(lambda a, b: a @ b.T, (328, 400), (264, 400))


@pytest.fixture
def small_caches(monkeypatch):
    """Thresholds so low that small arrays take the paths of large ones."""
    limits = {"_BLOCK_BYTES": 1 << 14, "_DEPTH": 64, "_CACHED": 64, "_WORTH_SHARING": 100}
    limits |= {"_FEW_ROWS": 16, "_NEAR": 2048}
    for name, value in limits.items():
        monkeypatch.setattr(products, name, value)
    monkeypatch.setattr(epilogues, "_MIN_ENTRIES", 1)
    monkeypatch.setattr(rematerialize, "_BEYOND_CACHE", 16)
    monkeypatch.setattr(loops, "_LONG_LOOP", 16)
    for name, value in {"_MIN_ENTRIES": 256, "_LARGEST_PART": 4096, "_USUAL_PART": 512}.items():
        monkeypatch.setattr(chains, name, value)
    monkeypatch.setattr(kernels, "_built", {})


def random_layers(seed):
    rng = np.random.default_rng(seed)
    rows, n, wide = rng.choice([16, 33, 64, 70, 131, 200], 3).tolist()

    def layers(x, up, bias, down):
        hidden = F.gelu(F.linear(F.layer_norm(x, n), up / n**0.5, bias), "tanh")
        return (x + hidden @ down / wide**0.5).swapaxes(0, 1)

    shapes = (2, rows, n), (wide, n), (wide,), (wide, n)
    return check(layers, *shapes, dtype=np.float64 if seed % 3 == 0 else np.float32)


def random_attention(seed):
    rng = np.random.default_rng(seed)
    heads, steps, features = (int(rng.choice(x)) for x in ([1, 3], [16, 37, 64], [16, 20, 32]))

    def attention(x):
        q, k, v = (split_heads(part, heads) for part in autograd.split(x, 3, -1))
        return join_heads(F.scaled_dot_product_attention(q, k, v, is_causal=seed % 4 > 0))

    dtype = np.float64 if seed % 3 == 0 else np.float32
    return check(attention, (2, steps, 3 * heads * features), dtype=dtype)


@pytest.mark.full
def test_an_activation_runs_inside_the_product_and_again_in_the_backward_pass(small_caches):
    assert len(re.findall(r"product.*then.*tanh", random_layers(1))) == 2


def test_parts_tell_an_array_from_its_first_row(small_caches):
    check(lambda x: F.softmax(x - x[:1]) * x.sum(0), (24, 512))


def test_attention_is_one_chain(small_caches, monkeypatch):
    monkeypatch.setattr(chains.HOST, "threads", 1)
    assert re.search(r"parts: .*product.*max.*exp.*product", random_attention(4))


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [*KINDS[:2], random_layers, random_attention])
def test_the_paths_of_large_arrays_on_any_host(kind, seed, any_host, small_caches):
    kind(seed + any_host)


def test_a_long_float32_sum_does_not_drift():
    total = autograd.compile(lambda x: (x.sum(), x.reshape(-1, 2).mean(0)), "native")
    whole, means = [total(np.full(1 << 22, 0.1, np.float32)) for _ in range(3)][-1]
    np.testing.assert_allclose([whole.item() / (1 << 22), *means.data], 0.1, rtol=1e-6)


@pytest.mark.parametrize("shapes", [[(0, 3), (3, 2)], [(2, 0), (0, 3)]])
def test_empty_axes(shapes):
    check(lambda a, b: autograd.tanh(a @ b), *shapes, native=False)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "i4", "i8", "u8"])
def test_integers_wrap_and_promote_as_in_numpy(dtype):
    def f(a, b):
        results = a + b, a * b, a & b, ~a, a < b, a == 1, np.maximum(a, b), abs(a), a / 3
        more = () if dtype == "?" else (a - b, -a, np.sign(a), np.square(a), np.clip(a, 1, 9))
        return *results, *more, a.sum(0), a.max(1), a.mean(), a.any(0), np.where(a, b, 1.5)

    rng, compiled = np.random.default_rng(0), autograd.compile(f, "native", strict=True)
    for _ in range(3):
        a, b = rng.integers(-200, 200, (2, 5, 19)).astype(dtype) * (rng.random((2, 5, 19)) < 0.7)
        actual = compiled(a, b)
    for x, y in zip(actual, f(a, b), strict=True):
        assert x.dtype == y.dtype
        np.testing.assert_allclose(x.data, y, rtol=1e-14)


def test_draws_are_those_of_the_eager_step():
    def f(x):
        draws = [autograd.randint(-3, 7, (5,)), autograd.randint(0, 1 << 40, (2,))]
        for dtype in (np.float32, np.float64):
            draws += [autograd.rand((3,), dtype=dtype), autograd.randn((2, 3), dtype=dtype)]
        autograd.rand((2,))  # unused, but it moves the stream on
        return F.dropout(x, 0.4), *draws

    def stream(f):
        numbers = []
        for seed in range(3):
            with autograd.seed(seed):
                numbers += [x.tolist() for _ in range(3) for x in f(np.ones(7))]
        return numbers

    compiled = autograd.compile(f, "native", strict=True)
    assert stream(compiled) == stream(f)
    assert "random draw" in compiled.report() and "NumPy" not in compiled.report()
