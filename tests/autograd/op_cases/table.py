"""What a case is, and the cases of the basic ops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

import autograd
from autograd import Tensor, extend
from autograd.core.op import TABLE
from autograd.modes import Observer, observing
from autograd.ops import elementwise, matrices, random

# Domains: each turns a generator and a shape into an array.


def between(low, high):
    return lambda rng, shape: rng.uniform(low, high, shape)


def spaced(offset):
    """Distinct numbers of both signs, none of them near a multiple of 1/4."""

    def domain(rng, shape):
        size = int(np.prod(shape))
        steps = rng.permutation(size + 6)[:size] - (size + 6) // 2
        return (steps / 4 + offset + rng.uniform(-0.01, 0.01, size)).reshape(shape)

    return domain


def invertible(rng, shape):
    signs = rng.choice([-1, 1], (*shape[:-1], 1))
    return rng.uniform(-0.4, 0.4, shape) + signs * np.eye(*shape[-2:]) * (2 + np.arange(shape[-1]))


def dominant(rng, shape):
    """A matrix whose symmetric part is positive definite, with distinct eigenvalues."""
    return rng.uniform(-0.3, 0.3, shape) + np.diag(2.0 + 1.5 * np.arange(shape[-1]))


real, positive, unit = between(-2, 2), between(0.5, 2), between(-0.8, 0.8)
apart, also_apart, third_apart = spaced(0.06), spaced(0.125), spaced(0.19)

LENGTHS = {"a": 2, "b": 3, "c": 4}


@dataclass(frozen=True)
class Case:
    """`formula(m, *inputs)` computes with the functions of `m`: ours, NumPy's or PyTorch's.

    `shapes` has a word for each input. A letter is a length that may vary, a digit is fixed.
    """

    name: str
    formula: Callable
    shapes: tuple[str, ...]
    domains: tuple[Callable, ...]
    elementwise: bool = False  # so it takes any shapes that broadcast, and Values

    def arrays(self, rng, dtype=np.float64, lengths=LENGTHS, shapes=None):
        shapes = shapes or [tuple(lengths.get(n) or int(n) for n in s) for s in self.shapes]
        pairs = zip(self.domains, shapes, strict=True)
        return [np.asarray(domain(rng, shape), dtype) for domain, shape in pairs]

    def function(self, *inputs):
        return self.formula(OURS, *inputs)

    def ops(self, backward=False):
        """The ops that the function runs; with `backward`, those of two derivatives too."""
        inputs = [Tensor(x, requires_grad=True) for x in self.arrays(np.random.default_rng(0))]
        with observing(collector := _Collector()):
            out = self.function(*inputs)
            if backward and out.requires_grad:
                (out * out).sum().backward(create_graph=True)
                sum((x.grad * x).sum() for x in inputs).backward(create_graph=True)
        return collector.ops

    def __repr__(self):
        return self.name


class _Collector(Observer):
    def __init__(self):
        self.ops = set()

    def forward(self, op, inputs, seen, options, result):
        self.ops.add(op)


def all_ops():
    """Every op that the library declares."""
    return set(TABLE.values())


def _checked(x):
    extend.require_within(x, -100, 100, "{} is out of range")
    return x * 2


# What autograd does not export is reached through NumPy's name for it.
OURS = SimpleNamespace(
    **{**vars(np), **vars(autograd), "linalg": np.linalg, "fft": np.fft, "cross": np.cross},
    set_at=lambda x, key, values: x.at[key].set(values),
    add_at=lambda x, key, values: x.at[key].add(values),
    numpys_median=np.median,  # autograd.median is PyTorch's
    linear=extend.linear,
    gate=elementwise.gate,
    logistic_loss=elementwise.logistic_loss,
    cofactors=matrices.cofactors_p,
    singular_vectors=matrices.singular_vectors_p,
    checked=_checked,
    conv2d=partial(extend.conv2d, groups=1),
    max_pool2d=extend.max_pool2d,
)


def case(name, formula, shapes="ab", *domains):
    words = tuple(shapes.split(","))
    return Case(name, formula, words, domains or (real,) * len(words))


def each(name, *domains, formula=None):
    formula = formula or (lambda m, *inputs: getattr(m, name)(*inputs))
    return Case(name, formula, ("ab", "b", "a1")[: len(domains)], domains, elementwise=True)


def symmetric(m, a):
    return (a + m.swapaxes(a, -1, -2)) / 2


def eigen_function(m, a):
    """Depends on the eigenvectors, but not on the signs that they happen to have."""
    return m.linalg.eigh(symmetric(m, a))[1] ** 2


ELEMENTWISE = [
    *(each(name, real) for name in ["negative", "square", "exp", "expm1", "sin", "cos", "arctan"]),
    *(each(name, real) for name in ["sinh", "cosh", "tanh", "arcsinh"]),
    *(each(name, real) for name in ["erf", "sigmoid", "softplus"]),
    *(each(name, positive) for name in ["sqrt", "reciprocal", "log", "log1p", "log2", "log10"]),
    *(each(name, unit) for name in ["tan", "arcsin", "arccos", "arctanh"]),
    *(each(name, apart) for name in ["abs", "sign", "floor", "ceil", "round", "relu"]),
    *(each(name, real, real) for name in ["add", "subtract", "multiply", "logaddexp"]),
    *(each(name, apart, also_apart) for name in ["maximum", "minimum", "hypot"]),
    each("logistic_loss", real, between(0, 1)),
    each("arccosh", between(1.2, 3)),
    each("arctan2", apart, positive),
    each("divide", real, positive),
    each("power", positive, real),
    each("clip", apart, also_apart, third_apart),
    each("clip_below", apart, formula=lambda m, x: m.clip(x, 0.25, None)),
    each("identity", real, formula=lambda m, x: +x),
    case("copy", lambda m, x: m.ravel(m.stack([x, x * x], 1)[:, 1]), "a"),
    each("cube", real, formula=lambda m, x: x**3),
    each("squared", real, formula=lambda m, x: x**2),
    each("reflected", positive, formula=lambda m, x: (2 - x) * (3 / x) + 1.5**x + 2 * (1 + x)),
    each("floor_divide", between(2.3, 2.9), between(1, 1.1), formula=lambda m, x, y: x // y),
    each("remainder", between(-2.9, -2.3), between(1, 1.1), formula=lambda m, x, y: x % y),
    each("where", apart, real, formula=lambda m, x, y: m.where(x > 0, x * x, y)),
    each("gate", apart, formula=lambda m, x: m.gate(x * x, x > 0)),
    each("less", apart, also_apart, formula=lambda m, x, y: x * (x < y) + y * (x >= y)),
    each("less_equal", apart, also_apart, formula=lambda m, x, y: x * (x <= y) + y * (x > y)),
    each("equal", apart, also_apart, formula=lambda m, x, y: x * (x == y) + y * (x != y)),
    each("and_or", apart, formula=lambda m, x: x * (((x > 0) & (x < 0.5)) | (x < -0.5))),
    each("xor", apart, formula=lambda m, x: x * ((x > 0) ^ (x < 0.5))),
    each("finite", real, formula=lambda m, x: x * m.isfinite(x) * m.logical_not(m.isnan(x))),
    each("isinf", real, formula=lambda m, x: x + m.isinf(x)),
]

REDUCTIONS = [
    *(
        case(
            f"{name}-{axis}",
            lambda m, x, f=name, i=axis, k=keep: getattr(m, f)(x, axis=i, keepdims=k),
            "a3b",
            positive if name == "prod" else apart,
        )
        for name in ["sum", "mean", "max", "min", "prod", "var", "std", "logsumexp"]
        for axis, keep in [(None, False), (1, True), ((-1, 1), False)]
    ),
    case("var-ddof", lambda m, x: m.var(x, 0, ddof=1), "3b"),
    case("std-ddof", lambda m, x: m.std(x, 0, ddof=1), "3b", apart),
    case("cumsum", lambda m, x: m.cumsum(x, 0)),
    case("cumsum-flat", lambda m, x: m.cumsum(x)),
    case("cumprod", lambda m, x: m.cumprod(x, -1), "ac"),
    case("softmax", lambda m, x: m.softmax(x, -1)),
    case("softmax-0", lambda m, x: m.softmax(x, 0)),
    case("log_softmax", lambda m, x: m.log_softmax(x, -1)),
    case("argmax", lambda m, x: m.ravel(x)[m.argmax(x)] * x, "ab", apart),
    case("argmin", lambda m, x: m.take_along_axis(x, m.argmin(x, 1)[:, None], 1), "ab", apart),
    case("any", lambda m, x: x * m.any(x > 0, axis=0), "ab", apart),
    case("all", lambda m, x: x * ~m.all(x > 0, axis=1, keepdims=True), "ab", apart),
    case("sort", lambda m, x: m.sort(x, axis=0), "ab", apart),
    case("average", lambda m, x, w: m.average(x, 1, w), "ab,b", real, positive),
    case("median", lambda m, x: m.numpys_median(x, axis=1), "ac", apart),
    case("trace", lambda m, x: m.trace(x, 1), "abc"),
    case("within", lambda m, x: m.checked(x)),
]

SHAPES = [
    case("reshape", lambda m, x: m.reshape(x, (-1, 2)), "a2b"),
    case("ravel", lambda m, x: m.ravel(x.T)),
    case("transpose", lambda m, x: m.transpose(x, (1, 2, 0)), "abc"),
    case("swapaxes", lambda m, x: m.swapaxes(x, 0, -1), "abc"),
    case("moveaxis", lambda m, x: m.moveaxis(x, 0, -1), "abc"),
    case("squeeze", lambda m, x: m.squeeze(x, 1), "a1b"),
    case("expand_dims", lambda m, x: m.expand_dims(x, (0, -1))),
    case("broadcast_to", lambda m, x: m.broadcast_to(x, (2, x.shape[0], 3)), "a1"),
    case("astype", lambda m, x: x.astype("float64").astype(x.dtype) * x.astype("int8"), "b", apart),
    case("concatenate", lambda m, x, y: m.concatenate([x, y, x], -1), "ab,ac"),
    case("stack", lambda m, x, y: m.stack([x, y, x], 1), "ab,ab"),
    case("hstack", lambda m, x, y: m.hstack([x, y]), "a,b"),
    case("vstack", lambda m, x, y: m.vstack([x, y]), "ab,b"),
    case("column_stack", lambda m, x, y: m.column_stack([x, y]), "ab,a"),
    case("split", lambda m, x: m.multiply(*m.split(x, 2, axis=1)), "a4"),
    case("split-at", lambda m, x: m.split(x, [1, 3])[1], "4b"),
    case("tile", lambda m, x: m.tile(x, (2, 1, 2))),
    case("repeat", lambda m, x: m.repeat(x, 2, axis=0)),
    case("repeat-each", lambda m, x: m.repeat(x, [2, 0, 1]), "3"),
    case("flip", lambda m, x: m.flip(x, 1)),
    case("roll", lambda m, x: m.roll(x, (1, -2), (0, 1))),
    case("roll-flat", lambda m, x: m.roll(x, 4)),
    case("pad", lambda m, x: m.pad(x, ((1, 0), (2, 1)), constant_values=0.5)),
    case("pad-reflect", lambda m, x: m.pad(x, 2, "reflect"), "3"),
    case("diff", lambda m, x: m.diff(x, 2, 0), "4b"),
    case("diag", lambda m, x: m.diag(x, -1), "b"),
    case("diagonal", lambda m, x: m.diagonal(x, -1, 2, 0), "abc"),
    case("tril", lambda m, x: m.tril(x, -1), "abc"),
    case("triu", lambda m, x: m.triu(x), "bc"),
]

INDEXING = [
    case("index", lambda m, x: x[-1]),
    case("slice", lambda m, x: x[..., None, ::2] * x[:1, :1], "ac"),
    case("index-repeated", lambda m, x: x[[1, 1, 1, 2]], "3b"),
    case("index-arrays", lambda m, x: x[[[0], [1]], :, [2, 0, 2]], "2b3"),
    case("index-mask", lambda m, x: x[:, [True, False, True]], "a3"),
    case("take", lambda m, x: m.take(x, [[0, 2], [2, 2]], axis=1), "a3"),
    case("set", lambda m, x, v: m.set_at(x, (slice(1, None), 0), v), "3b,2"),
    case("set-arrays", lambda m, x, v: m.set_at(x, [2, 0], v), "3b,b"),
    case("set-nodes", lambda m, x, v: m.set_at(x, m.argsort(v), v), "3,3", real, apart),
    case("set-entry", lambda m, x, v: m.set_at(x, m.argmax(x), v.sum()), "3,b", apart, real),
    case("add_at", lambda m, x, v: m.add_at(x, [1, 1, 0], v), "2b,3b"),
]

PRODUCTS = [
    *(
        case(f"matmul-{shapes}", lambda m, x, y: x @ y, shapes)
        for shapes in ["ab,bc", "b,bc", "ab,b", "b,b", "2ab,bc", "1ab,2bc", "b,2bc", "2ab,b"]
    ),
    case("linear", lambda m, x, w, b: m.linear(x, w, b), "ab,cb,c"),
    case("linear-batch", lambda m, x, w, b: m.linear(x, w, b), "2ab,cb,c"),
    case("linear-vector", lambda m, x, w, b: m.linear(x, w, b), "b,cb,c"),
    case("dot", lambda m, x, y: m.dot(x, y), "ab,b"),
    case("dot-batch", lambda m, x, y: m.dot(x, y), "ab,2bc"),
    case("inner", lambda m, x, y: m.inner(x, y), "ab,cb"),
    case("outer", lambda m, x, y: m.outer(x, y), "a,c"),
    case("kron", lambda m, x, y: m.kron(x, y), "ab,2"),
    case("cross", lambda m, x, y: m.cross(x, y), "a3,3"),
    case("tensordot", lambda m, x, y: m.tensordot(x, y, ([2, 0], [0, 1])), "abc,ca2"),
    *(
        case(f"einsum-{text}", lambda m, *xs, text=text: m.einsum(text, *xs), shapes)
        for text, shapes in [
            ("ij,jk", "ab,bc"),
            ("ii->", "bb"),
            ("iji->ji", "aba"),
            ("ij,k->i", "ab,c"),
            ("...i,...i->...", "2ab,1b"),
            ("i,ij,j->", "a,ab,b"),
        ]
    ),
]

LINALG = [
    case("solve", lambda m, a, b: m.linalg.solve(a, b), "abb,b2", invertible, real),
    case("solve-vector", lambda m, a, b: m.linalg.solve(a, b), "bb,b", invertible, real),
    case("inv", lambda m, a: m.linalg.inv(a), "abb", invertible),
    case("det", lambda m, a: m.linalg.det(a), "abb", invertible),
    case("cofactors", lambda m, a: m.cofactors(a), "bb", invertible),
    case("slogdet", lambda m, a: m.multiply(*m.linalg.slogdet(a)), "abb", invertible),
    case("cholesky", lambda m, a: m.linalg.cholesky(symmetric(m, a)), "abb", dominant),
    case("eigvalsh", lambda m, a: m.linalg.eigvalsh(symmetric(m, a)), "abb", dominant),
    case("eigh", eigen_function, "bb", dominant),
    *(
        case(f"singular_vectors-{s}", lambda m, a: m.singular_vectors(a) ** 2, s, invertible)
        for s in ["42", "24", "33"]
    ),
    case("matrix_power", lambda m, a: m.linalg.matrix_power(a, -3), "bb", invertible),
    case("norm", lambda m, x: m.linalg.norm(x), "ab", apart),
    *(
        case(f"norm-{p}", lambda m, x, p=p: m.linalg.norm(x, p, 1, True), "ab", apart)
        for p in [0.5, 1, 2, 3, -1, np.inf, -np.inf]
    ),
    *(
        case(f"matrix_norm-{p}", lambda m, x, p=p: m.linalg.norm(x, p), "42", invertible)
        for p in ["fro", "nuc", 2, -2]
    ),
    case("norm-0", lambda m, x: x * m.linalg.norm(x, 0, 1, True), "ab", apart),
    case("matrix_norm-1", lambda m, x: m.linalg.norm(x + 3, 1), "ab", apart),
]

STRIDED = {"stride": (2, 1), "padding": (1, 0)}
WINDOWS = [
    case("conv2d", lambda m, x, w: m.conv2d(x, w, **STRIDED, dilation=(1, 2)), "ab45,cb32"),
    case("max_pool2d", lambda m, x: m.max_pool2d(x, kernel=(3, 2), **STRIDED), "a143", apart),
]

CASES = [*ELEMENTWISE, *REDUCTIONS, *SHAPES, *INDEXING, *PRODUCTS, *LINALG, *WINDOWS]

# Draws have no inputs and no derivative. Each is paired with what the generator alone gives.
DRAWS = {
    random.uniform: (lambda: autograd.rand(2, 3), lambda rng: rng.random((2, 3))),
    random.normal: (lambda: autograd.randn(2, 3), lambda rng: rng.standard_normal((2, 3))),
    random.integers: (lambda: autograd.randint(2, 9, 5), lambda rng: rng.integers(2, 9, 5)),
    random.permutation: (lambda: autograd.randperm(5), lambda rng: rng.permutation(5)),
}
