"""Situations in which a checker is known to err, each as a right function and with a fault.

A scenario takes a library, a seeded generator and whether to plant its fault. It runs `gradcheck`,
and returns whether the report says what it should. The tests and benchmarks/gradcheck.py both draw
from here.
"""

import re
import warnings
from dataclasses import replace

import numpy as np

import autograd
from autograd import gradcheck
from tests.autograd.check.layers import SMOOTH, right_chain


class Engine:
    m, cut = np, "detach"

    def array(self, x):
        return x

    def detach(self, x):
        return x.detach()

    def op(self, name, forward, backward):
        """An op from `forward(*inputs)` and `backward(g, out, *inputs)`, which gives a tuple."""
        return autograd.Op(name, forward, vjp=lambda g, out, xs, _: backward(g, out, *xs))

    def solve(self, step, z, tolerance):
        """Iterate until a step changes no entry by more than `tolerance`."""
        for _ in range(1000):
            z, before = step(z), z
            if abs(z - before).max() < tolerance:
                break
        return z


class PyTorch(Engine):
    def __init__(self):
        import torch

        self.m = torch

    def array(self, x):
        return self.m.tensor(x)

    def op(self, name, forward, backward, jvp=None):
        def forward_method(ctx, *inputs):
            out = forward(*inputs)
            ctx.save_for_backward(out, *inputs)
            ctx.save_for_forward(*inputs)
            return out

        methods = {"forward": forward_method}
        methods["backward"] = lambda ctx, g: backward(g, *ctx.saved_tensors)
        if jvp:
            methods["jvp"] = lambda ctx, *tangents: jvp(*tangents, *ctx.saved_tensors)
        methods = {key: staticmethod(method) for key, method in methods.items()}
        return type(name, (self.m.autograd.Function,), methods).apply


class Jax(Engine):
    cut = "stop_gradient"

    def __init__(self):
        import jax

        self.jax, self.m = jax, jax.numpy

    def array(self, x):
        return self.m.asarray(x)

    def detach(self, x):
        return self.jax.lax.stop_gradient(x)

    def op(self, name, forward, backward, jvp=None):
        def function(*inputs):
            return forward(*inputs)

        function.__name__ = name
        if jvp:
            op = self.jax.custom_jvp(function)
            op.defjvp(lambda xs, tangents: (forward(*xs), jvp(*tangents, *xs)))
        else:
            op = self.jax.custom_vjp(function)
            op.defvjp(lambda *xs: (y := forward(*xs), (y, *xs)), lambda xs, g: backward(g, *xs))
        return op

    def solve(self, step, z, tolerance):
        def unsettled(pair):
            return abs(pair[0] - pair[1]).max() >= tolerance

        return self.jax.lax.while_loop(unsettled, lambda p: (step(p[0]), p[0]), (step(z), z))[0]


LIBRARIES = {"NumPy": Engine, "Tensors": Engine, "PyTorch": PyTorch, "JAX": Jax}


def check(*arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "gradcheck: inconclusive")
        return gradcheck(*arguments, raise_on_failure=False, **options)


def chain_with_parameters(rng):
    while True:
        chain = replace(right_chain(4 * int(rng.integers(10_000))), sort="smooth")
        if len(chain.inputs) > 1:
            return chain, int(rng.integers(1, len(chain.inputs)))


def no_gradient(library, rng, faulty):
    chain, k = chain_with_parameters(rng)

    def backward(dout, cache):
        return tuple(None if i == k else g for i, g in enumerate(chain.backward(dout, cache)))

    name = f"inputs[{k}]"
    report = check(chain.forward, *chain.inputs, backward=backward, fixed=[] if faulty else [name])
    return report.affected == [name] if faulty else bool(report)


def extra_axis(library, rng, faulty):
    chain, k = chain_with_parameters(rng)

    def backward(dout, cache):
        gradients = enumerate(chain.backward(dout, cache))
        return tuple(g[None] if faulty and i == k else g for i, g in gradients)

    report = check(chain.forward, *chain.inputs, backward=backward)
    return report.affected == [f"inputs[{k}]"] if faulty else bool(report)


def wrong_forward(library, rng, faulty):
    """The gradient is right for the function, which is not the one that was asked for."""
    layer, scale = SMOOTH[rng.integers(len(SMOOTH))], 1.001 if faulty else 1.0
    inputs = [library.array(rng.normal(size=shape)) for shape in [(3, 4), *layer.shapes]]
    report = check(
        lambda *xs: scale * layer.forward(library.m, *xs),
        *inputs,
        reference=lambda *xs: layer.forward(np, *map(np.asarray, xs)),
    )
    titles = [fault.title for fault in report.faults]
    return (
        titles == ["the function's value differs from the reference's"] if faulty else bool(report)
    )


def straight_through(library, rng, faulty):
    """The fault is a wrong rule or a cut, before or after the op in `inexact=`."""
    m, by_detach, is_cut, after = library.m, *(rng.random(3) < [0.3, 0.5, 0.5])
    forward = [m.round, m.sign, lambda x: 1 * x][rng.integers(3)]
    quantise = library.op("quantise", forward, lambda g, out, x: (-g if after else g,))
    wrong = library.op("sine", m.sin, lambda g, out, x: (g * m.cos(x) * 1.01,))

    def sine(x, here):
        if not (faulty and here):
            return m.sin(x)
        return x * library.detach(m.sin(x)) if is_cut and not by_detach else wrong(x)

    def f(x, w):
        h = 3 * sine(x @ w, not after)
        h = h + library.detach(m.round(h) - h) if by_detach else quantise(h)
        return sine(h @ w + 0.3, after)

    x, w = (library.array(rng.normal(size=shape)) for shape in [(3, 4), (4, 4)])
    report = check(f, x, w, inexact=[library.cut if by_detach else "quantise"])
    if faulty and is_cut and not by_detach:
        return report.verdict == "fail" and "the graph is cut" in report.faults[0].title
    return report.culprits == ["sine"] if faulty else bool(report)


def symmetric_input(library, rng, faulty):
    """log det by Cholesky reads one triangle of M Mᵀ + I, and its rule is the whole inverse."""
    m, n = library.m, int(rng.integers(2, 7))

    def forward(a):
        return 2 * m.log(m.diagonal(m.linalg.cholesky(m.tril(a) + m.tril(a, -1).T))).sum()

    def backward(g, out, a):
        return (g * (m.tril(m.linalg.inv(a)) if faulty else m.linalg.inv(a)),)

    logdet, eye = library.op("logdet", forward, backward), library.array(np.eye(n))
    report = check(lambda a: logdet(a @ a.T + eye), library.array(rng.normal(size=(n, n))))
    return report.culprits == ["logdet"] if faulty else bool(report)


def solver(library, rng, faulty):
    """z = tanh(W z + x). The right one passes, or does with the rtol that its report names."""
    m, n, tolerance = library.m, int(rng.integers(2, 9)), 10.0 ** -rng.integers(4, 8)

    def forward(x, w):
        return library.solve(lambda z: m.tanh(w @ z + x), 0 * x, tolerance)

    def backward(g, z, x, w):
        jacobian = (1 - z * z)[:, None] * w
        u = (1 - z * z) * m.linalg.solve(m.eye(n) - (jacobian if faulty else jacobian.T), g)
        return u, u[:, None] * z

    w = rng.normal(size=(n, n))
    w *= rng.uniform(0.3, 0.95) / np.linalg.norm(w, 2)
    arguments = (
        library.op("fixed_point", forward, backward),
        *map(library.array, (rng.normal(size=n) / 2, w)),
    )
    report = check(*arguments)
    if faulty or report.verdict != "inconclusive":
        return report.culprits == ["fixed_point"] if faulty else bool(report)
    return bool(check(*arguments, rtol=float(re.search(r"pass rtol=([\de-]+)", str(report))[1])))


class Stateful:
    """A layer that keeps a queue of its inputs, counts its calls, and learns in `backward`."""

    def __init__(self, rng, steps_first):
        self.w, self.steps_first, self.rng = rng.normal(size=(4, 2)), steps_first, rng
        self.queue, self.calls = [], 0

    def forward(self, x):
        self.calls += 1
        self.queue.append((x, self.rng.random(2) + self.calls))
        return x @ self.w * self.queue[-1][1]

    def backward(self, dout):
        x, scale = self.queue.pop(0)
        before = self.w.copy()
        self.w -= 0.1 * x.T @ (dout * scale)
        return dout * scale @ (self.w if self.steps_first else before).T


def state(library, rng, faulty):
    layer, x = Stateful(rng, steps_first=faulty), rng.normal(size=(3, 4))
    w = layer.w.copy()
    report = check(layer.forward, x, backward=layer.backward)
    untouched = (layer.queue, layer.calls) == ([], 0) and (layer.w == w).all()
    told = report.verdict == "fail" and "before the step" in report.faults[0].cause
    return untouched and (told if faulty else bool(report))


def forward_rule(library, rng, faulty):
    m, in_torch = library.m, isinstance(library, PyTorch)
    mistake = [-1, 1.001, 0][rng.integers(3)] if faulty else 1
    product = library.op(
        "product",
        lambda x, y: m.sin(x) * y,
        lambda g, out, x, y: (g * m.cos(x) * y, g * m.sin(x)),
        jvp=lambda dx, dy, x, y: dx * m.cos(x) * y + mistake * dy * m.sin(x),
    )
    x, y = map(library.array, rng.normal(size=(2, int(rng.integers(1, 30)))))
    report = check(lambda x, y: m.tanh(product(x, y)), x, y)
    title = "the jvp of Function" if in_torch else "the rule of custom_jvp"
    found = [(fault.op, fault.position, fault.title.startswith(title)) for fault in report.faults]
    return found == [("product", 1, True)] if faulty else bool(report)


def strides(library, rng, faulty):
    """The rule takes a view that needs contiguous memory, or reads memory as a C kernel does."""
    raw = rng.random() < 0.5

    def backward(g, out, x):
        g = g if faulty else g.contiguous()
        entries = g.as_strided([g.numel()], [1]) if raw else g.view(-1)
        return (entries.view(x.shape) * 2 * x,)

    x = library.array(rng.normal(size=rng.integers(2, 5, size=rng.integers(2 - raw, 4))))
    report = check(library.op("square", lambda x: x * x, backward), x)
    told = report.culprits == ["square"] and "contiguous" in report.faults[0].title
    return told if faulty else bool(report)


def conjugate(library, rng, faulty):
    """PyTorch's rules take the conjugate of the slope, and those of JAX and this engine do not."""
    m, takes_conjugate = library.m, isinstance(library, PyTorch) != faulty

    def backward(g, out, z):
        return (g * (m.conj(3 * z * z) if takes_conjugate else 3 * z * z),)

    cube, n = library.op("cube", lambda z: z * z * z, backward), int(rng.integers(1, 9))
    z, w = (library.array(rng.normal(size=(*shape, 2)) @ [1, 1j]) for shape in [(n,), (3, n)])
    report = check(lambda z, w: cube(w @ z) if n % 2 else m.abs(cube(w @ z)).sum(), z, w)
    told = report.culprits == ["cube"] and "conj()" in report.faults[0].pattern
    return told if faulty else bool(report) and [row.shape for row in report.rows] == [(n,), (3, n)]


GRAPHS = ["Tensors", "PyTorch", "JAX"]
SCENARIOS = {
    "a gradient that is None": (no_gradient, ["NumPy"]),
    "a gradient with an extra axis": (extra_axis, ["NumPy"]),
    "a layer with state": (state, ["NumPy"]),
    "a wrong forward pass": (wrong_forward, GRAPHS),
    "a straight-through op": (straight_through, GRAPHS),
    "a symmetric input": (symmetric_input, GRAPHS),
    "an iterative solver": (solver, GRAPHS),
    "a forward-mode rule": (forward_rule, ["PyTorch", "JAX"]),
    "a non-contiguous gradient": (strides, ["PyTorch"]),
    "a complex rule": (conjugate, GRAPHS),
}


def is_judged_rightly(name, library, seed, faulty):
    return bool(SCENARIOS[name][0](LIBRARIES[library](), np.random.default_rng(seed), faulty))
