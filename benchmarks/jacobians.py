"""Transforms in float32, eager and compiled, beside JAX without and with jit."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.rounds import in_turns

ROUNDS, ROUND_SECONDS, FIRST_CALLS = 9, 0.12, 4
PAIRS = {"glassgrad eager": "jax eager", "glassgrad compiled": "jax jit"}
Work = tuple[Callable[..., Any], list[Any]]


def tall_jacobian(m: Any, rng: np.random.Generator) -> Work:
    """Jacobian of a damped wave: 5,000 residuals, 5 parameters"""

    def residuals(p: Any, t: Any, y: Any) -> Any:
        return p[0] * m.np.exp(-p[1] * t) * m.np.cos(p[2] * t + p[3]) + p[4] - y

    point = np.array([2.0, 0.3, 1.5, 0.2, 0.1])
    return m.jacobian(residuals), [point, np.linspace(0, 10, 5000), rng.normal(size=5000)]


def per_example_gradients(m: Any, rng: np.random.Generator) -> Work:
    """Per-example gradients of a 32-64-64-10 MLP, for 128 examples"""

    def loss(weights: Any, x: Any, y: Any) -> Any:
        w1, b1, w2, b2, w3, b3 = weights
        z = m.np.tanh(m.np.tanh(x @ w1 + b1) @ w2 + b2) @ w3 + b3
        return -(m.log_softmax(z, -1) * y).sum()

    shapes = [(32, 64), (64,), (64, 64), (64,), (64, 10), (10,)]
    weights = [rng.normal(size=shape) / 8 for shape in shapes]
    x, y = rng.normal(size=(128, 32)), np.eye(10)[rng.integers(10, size=128)]
    gradients = m.vmap(m.grad(loss), (None, 0, 0))
    return lambda x, y, *weights: gradients(weights, x, y), [x, y, *weights]


def _library(name: str) -> Any:
    if name == "jax":
        import jax

        return SimpleNamespace(
            np=jax.numpy,
            array=jax.numpy.array,
            grad=jax.grad,
            jacobian=jax.jacfwd,  # the mode that suits a tall Jacobian
            vmap=jax.vmap,
            scan=jax.lax.scan,
            log_softmax=jax.nn.log_softmax,
            compile=jax.jit,
            wait=jax.block_until_ready,
        )
    import autograd

    names = ("grad", "jacobian", "vmap", "scan", "log_softmax")
    return SimpleNamespace(
        np=np,
        array=autograd.Tensor,
        compile=partial(autograd.compile, strict=True),
        wait=lambda result: result,
        **{name: getattr(autograd, name) for name in names},
    )


def contender(engine: str, work: Callable[..., Work]) -> Iterator[Any]:
    """The result, and the time of the first calls; then, round by round, the time of a call."""
    library, variant = engine.split()
    m = _library(library)
    f, arrays = work(m, np.random.default_rng(0))
    f = f if variant == "eager" else m.compile(f)
    arguments, start = [m.array(x.astype(np.float32)) for x in arrays], time.perf_counter()
    result = [m.wait(f(*arguments)) for _ in range(FIRST_CALLS)][-1]
    parts = result if isinstance(result, tuple) else [result]
    yield [np.asarray(x) for x in parts], time.perf_counter() - start
    count = 1
    while True:
        start = time.perf_counter()
        for _ in range(count):
            m.wait(f(*arguments))
        each = (time.perf_counter() - start) / count
        count = max(1, int(ROUND_SECONDS / each))
        yield each


def measure(work: Callable[..., Work]) -> None:
    engines = [*PAIRS, *PAIRS.values()]
    results = in_turns({e: partial(contender, e, work) for e in engines}, ROUNDS + 2)
    times = {e: median(results[e][2:]) for e in engines}
    for ours, theirs in PAIRS.items():
        for a, b in zip(results[ours][0][0], results[theirs][0][0], strict=True):
            np.testing.assert_allclose(a, b, 1e-3, 1e-4 * abs(b).max(), err_msg=f"{ours} disagrees")
    print(f"\n{work.__doc__}: the results agree\n  {'':20}{'µs a call':>12}{'build s':>9}")
    for engine, each in times.items():
        build = max(0, results[engine][0][1] - FIRST_CALLS * each)
        print(f"  {engine:20}{1e6 * each:12.1f}{build:9.2f}")
    for ours, theirs in PAIRS.items():
        print(f"  {ours}: {times[theirs] / times[ours]:.3g}× {theirs}", flush=True)


def main() -> None:
    for work in (tall_jacobian, per_example_gradients):
        measure(work)
