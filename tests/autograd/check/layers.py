"""Layers with backward passes derived by hand, random chains of them, and faults to plant.

Each is written once for NumPy, PyTorch and JAX: `m` is the library. The tests and
benchmarks/gradcheck.py both draw from here, so they count the same things.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autograd import gradcheck

ROWS, SQUARE, VECTOR = (3, 4), (4, 4), (4,)


class Layer(NamedTuple):
    name: str
    shapes: list  # of its parameters
    forward: Callable  # (m, x, *parameters)
    backward: Callable  # (m, g, out, x, *parameters) gives a gradient for each


def _sum(x, axis=1):
    return x.sum(axis=axis, keepdims=True)


def _sigmoid(m, x):
    return 1 / (1 + m.exp(-x))


def _softmax(m, x):
    return m.exp(x) / _sum(m.exp(x))


def _norm(name, axis):
    def scale(m, x):
        centred = x - _sum(x, axis) / x.shape[axis]
        return centred, m.sqrt(_sum(centred**2, axis) / x.shape[axis] + 0.01)

    def forward(m, x, gamma, beta):
        centred, sigma = scale(m, x)
        return gamma * centred / sigma + beta

    def backward(m, g, out, x, gamma, beta):
        (centred, sigma), dz, n = scale(m, x), g * gamma, x.shape[axis]
        z = centred / sigma
        dx = (dz - _sum(dz, axis) / n - z * _sum(dz * z, axis) / n) / sigma
        return dx, (g * z).sum(axis=0), g.sum(axis=0)

    return Layer(name, [VECTOR, VECTOR], forward, backward)


def _attention_backward(m, g, out, q, k, v):
    p, dp = _softmax(m, q @ k.T / 2), g @ v.T
    ds = p * (dp - _sum(dp * p)) / 2
    return ds @ k, ds.T @ q, p.T @ g


def _rnn_backward(m, g, out, x, h, u):
    dz = g * (1 - out**2)
    return dz, dz @ u.T, h.T @ dz


def _gate_backward(m, g, out, x, y):
    return g * _sigmoid(m, y), g * out * (1 - _sigmoid(m, y))


# fmt: off
SMOOTH = [
    Layer("affine", [SQUARE, VECTOR], lambda m, x, w, b: x @ w + b,
          lambda m, g, out, x, w, b: (g @ w.T, x.T @ g, g.sum(axis=0))),
    Layer("tanh", [], lambda m, x: m.tanh(x), lambda m, g, out, x: (g * (1 - out**2),)),
    Layer("sigmoid", [], _sigmoid, lambda m, g, out, x: (g * out * (1 - out),)),
    Layer("softplus", [], lambda m, x: m.log1p(m.exp(x)),
          lambda m, g, out, x: (g * _sigmoid(m, x),)),
    Layer("swish", [], lambda m, x: x * _sigmoid(m, x),
          lambda m, g, out, x: (g * (out + _sigmoid(m, x) * (1 - out)),)),
    Layer("softmax", [], _softmax, lambda m, g, out, x: (out * (g - _sum(g * out)),)),
    Layer("log_softmax", [], lambda m, x: x - m.log(_sum(m.exp(x))),
          lambda m, g, out, x: (g - m.exp(out) * _sum(g),)),
    Layer("unit_rows", [], lambda m, x: x / m.sqrt(_sum(x**2) + 0.01),
          lambda m, g, out, x: ((g - out * _sum(g * out)) / m.sqrt(_sum(x**2) + 0.01),)),
    Layer("hypot", [ROWS], lambda m, x, y: m.sqrt(x**2 + y**2),
          lambda m, g, out, x, y: (g * x / out, g * y / out)),
    Layer("gate", [ROWS], lambda m, x, y: x * _sigmoid(m, y), _gate_backward),
    Layer("rnn_step", [ROWS, SQUARE], lambda m, x, h, u: m.tanh(x + h @ u), _rnn_backward),
    Layer("attention", [ROWS, ROWS], lambda m, q, k, v: _softmax(m, q @ k.T / 2) @ v,
          _attention_backward),
    _norm("batch_norm", axis=0),
    _norm("layer_norm", axis=1),
]
KINKED = [  # each has a kink at 0
    Layer("relu", [], lambda m, x: x * (x > 0), lambda m, g, out, x: (g * (x > 0),)),
    Layer("abs", [], lambda m, x: m.abs(x), lambda m, g, out, x: (g * m.sign(x),)),
    Layer("prelu", [VECTOR], lambda m, x, a: m.where(x >= 0, x, a * x),
          lambda m, g, out, x, a: (m.where(x >= 0, g, a * g), (g * x * (x < 0)).sum(axis=0))),
    Layer("clip", [], lambda m, x: m.clip(x, 0, 1),
          lambda m, g, out, x: (g * (x >= 0) * (x <= 1),)),
]
# fmt: on


def _mask(m, x, entry):
    """Ones like `x`, with a 0 at one entry."""
    return m.asarray(np.arange(np.prod(x.shape)).reshape(x.shape) != entry)


# Each turns `right(g)`, the right gradient of one input, into a wrong one.
FAULTS = {
    "flipped sign": lambda m, right, g: -right(g),
    "factor 1.001": lambda m, right, g: right(g) * 1.001,
    "dropped term": lambda m, right, g: right(g * _mask(m, g, 6)),
    "one entry 1% off": lambda m, right, g: right(g) * (101 - _mask(m, right(g), 2) * 1) / 100,
    "rows summed": lambda m, right, g: right(g * 0 + _sum(g, 0)),
}
SORTS = ("smooth", "on kinks", "float32 data", "casts to float32")


@dataclass(frozen=True)
class Chain:
    """Three layers, each with parameters of its own. The inputs are x and then those."""

    sort: str
    layers: list
    inputs: list
    weights: np.ndarray  # fold the result into a loss
    fault: str = ""
    place: tuple = ()  # the layer with the fault, and its input
    size: float = 0.0  # of the fault, as a share of the largest slope

    @cached_property
    def slots(self):
        """For each layer, the numbers of its parameters among the inputs."""
        ends = np.cumsum([1, *(len(layer.shapes) for layer in self.layers)])
        return [*map(range, ends[:-1], ends[1:])]

    @property
    def wronged(self):
        """The number of the input whose gradient the fault is in, where that is only one."""
        k, position = self.place
        return self.slots[k][position - 1] if position else 0

    def rule(self, k, m, g, out, *inputs):
        """The backward pass of layer `k`, with the fault."""
        backward = self.layers[k].backward
        gradients = list(backward(m, g, out, *inputs))
        if self.place[:1] == (k,):
            i = self.place[1]
            gradients[i] = FAULTS[self.fault](m, lambda g: backward(m, g, out, *inputs)[i], g)
        return tuple(gradients)

    def through(self, ops, inputs, cast):
        """The result of the chain, with `ops` in place of its layers."""
        inputs = [*map(cast, inputs)] if self.sort == "casts to float32" else inputs
        x = inputs[0]
        for op, slots in zip(ops, self.slots, strict=True):
            x = op(x, *(inputs[i] for i in slots))
        return x

    # As a course teaches it

    def forward(self, *inputs):
        cache = []

        def op(layer):
            return lambda *xs: cache.append((layer.forward(np, *xs), *xs)) or cache[-1][0]

        return self.through(map(op, self.layers), inputs, np.float32), cache

    def backward(self, dout, cache):
        parameters = []
        for k in reversed(range(len(cache))):
            dout, *own = self.rule(k, np, dout.astype(cache[k][0].dtype), *cache[k])
            parameters[:0] = own
        return dout, *parameters

    # As SciPy's optimisers want it

    def loss(self, *inputs):
        return float((self.weights * self.forward(*inputs)[0]).sum())

    def gradient(self, *inputs):
        return self.backward(self.weights, self.forward(*inputs)[1])

    def row_losses(self, *inputs):
        return (self.weights * self.forward(*inputs)[0]).sum(axis=1)

    def jacobian(self, *inputs):
        cache = self.forward(*inputs)[1]
        rows = [self.backward(self.weights * one[:, None], cache) for one in np.eye(ROWS[0])]
        return tuple(map(np.stack, zip(*rows, strict=True)))

    # With custom rules in another library. Of the right layers, the last uses the library's own.

    def _ops(self, m, custom):
        return [
            custom(k, layer)
            if k < 2 or self.place[:1] == (k,)
            else lambda *xs, layer=layer: layer.forward(m, *xs)
            for k, layer in enumerate(self.layers)
        ]

    def in_torch(self):
        import torch

        def custom(k, layer):
            def forward(ctx, *inputs):
                out = layer.forward(torch, *inputs)
                ctx.save_for_backward(out, *inputs)
                return out

            def backward(ctx, g):
                return self.rule(k, torch, g, *ctx.saved_tensors)

            methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
            return type(layer.name, (torch.autograd.Function,), methods).apply

        ops = self._ops(torch, custom)
        return lambda *inputs: self.through(ops, inputs, lambda x: x.float())

    def in_jax(self):
        import jax

        def custom(k, layer):
            def function(*inputs):
                return layer.forward(jax.numpy, *inputs)

            def forward(*inputs):
                out = function(*inputs)
                return out, (out, *inputs)

            def backward(saved, g):
                return self.rule(k, jax.numpy, g, *saved)

            function.__name__ = layer.name
            op = jax.custom_vjp(function)
            op.defvjp(forward, backward)
            return op

        ops = self._ops(jax.numpy, custom)
        return lambda *inputs: self.through(ops, inputs, lambda x: x.astype("float32"))


def right_chain(seed):
    rng, sort = np.random.default_rng(seed), SORTS[seed % len(SORTS)]
    layers = [SMOOTH[i] for i in rng.permutation(len(SMOOTH))[:3]]
    x = rng.normal(size=ROWS)
    if sort == "on kinks":
        layers[0] = KINKED[rng.integers(len(KINKED))]
        x.flat[rng.choice(x.size, 3)] = 0
    inputs = [x, *(rng.normal(size=shape) * 0.7 for layer in layers for shape in layer.shapes)]
    dtype = np.float32 if "float32" in sort else np.float64
    return Chain(sort, layers, [x.astype(dtype) for x in inputs], rng.normal(size=ROWS))


def faulty_chains(count, anywhere):
    """Chains with one fault each, which changes the whole gradient by more than a millionth.

    Unless it may be `anywhere`, it is where it wrongs a single input of the chain.
    """
    seed = 10_000
    while count:
        chain, rng = right_chain(seed), np.random.default_rng([seed, 1])
        places = [
            (k, i)
            for k, layer in enumerate(chain.layers)
            for i in range(0 if anywhere or k == 0 else 1, len(layer.shapes) + 1)
        ]
        fault = list(FAULTS)[count % len(FAULTS)]
        faulty = replace(chain, fault=fault, place=places[rng.integers(len(places))])
        exact = [x.astype(np.float64) for x in chain.inputs]
        right, wrong = (
            np.concatenate(replace(c, sort="smooth").gradient(*exact), axis=None)
            for c in (chain, faulty)
        )
        seed += 1
        size = np.abs(right - wrong).max() / np.abs(right).max()
        if size > 1e-6:
            count -= 1
            yield replace(faulty, size=size)


# The four kinds of code: how each is checked, and whether a report blames the right place.


def _check(*arguments, **options):
    return gradcheck(*arguments, raise_on_failure=False, **options)


def formula_of(chain):
    """A function and its derivative: a Jacobian for one chain in three, else a gradient."""
    if chain.weights[0, 0] > 0.43:
        return chain.row_losses, chain.jacobian
    return chain.loss, chain.gradient


def check_expected(chain):
    f, derivative = formula_of(chain)
    return _check(f, *chain.inputs, expected=derivative)


def check_backward(chain):
    return _check(chain.forward, *chain.inputs, backward=chain.backward)


def check_torch(chain):
    import torch

    return _check(chain.in_torch(), *map(torch.tensor, chain.inputs))


def check_jax(chain):
    import jax

    from autograd.check.jax.arrays import enable_x64

    with enable_x64(chain.inputs[0].dtype == np.float64):
        return _check(chain.in_jax(), *map(jax.numpy.asarray, chain.inputs))


def blames_the_input(report, chain):
    return report.affected == [f"inputs[{chain.wronged}]"] and len(report.faults) == 1


def blames_the_rule(report, chain):
    k, position = chain.place
    found = [(f.op, f.position, "def backward(" in f.defined) for f in report.faults]
    return found == [(chain.layers[k].name, position, True)]


class Kind(NamedTuple):
    check: Callable
    blames: Callable

    def faulty(self, count):
        return faulty_chains(count, anywhere=self.blames is blames_the_rule)


KINDS = {
    "expected=": Kind(check_expected, blames_the_input),
    "backward=": Kind(check_backward, blames_the_input),
    "PyTorch": Kind(check_torch, blames_the_rule),
    "JAX": Kind(check_jax, blames_the_rule),
}
