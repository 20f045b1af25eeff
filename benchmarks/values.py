"""Scalars: a 2-16-16-1 network of Values on 100 points, eager and compiled, beside micrograd."""

import importlib
import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.rounds import in_turns

ROUNDS, FIRST_STEPS, COMPILED_STEPS = 9, 3, 64


def _network(module: str) -> tuple[Any, list[list[float]]]:
    sys.setrecursionlimit(10_000)  # micrograd's sort is recursive
    rng, model = np.random.default_rng(0), importlib.import_module(module).MLP(2, [16, 16, 1])
    for p in model.parameters():
        p.data = float(rng.uniform(-1, 1))
    return model, rng.normal(size=(100, 3)).tolist()


def contender(module: str) -> Iterator[tuple[float, float]]:
    model, points = _network(module)
    while True:
        start = time.perf_counter()
        model.zero_grad()
        sum((model([a, b]) - y) ** 2 for a, b, y in points).backward()
        yield time.perf_counter() - start, sum(p.grad**2 for p in model.parameters())


def trainer(module: str, backend: str | None) -> Iterator[Any]:
    """The first losses with their time; then, round by round, the time of a whole step."""
    model, points = _network(module)

    def plain(points: list[list[float]], rate: float) -> Any:
        model.zero_grad()
        loss = sum((model([a, b]) - y) ** 2 for a, b, y in points) / len(points)
        loss.backward()
        for p in model.parameters():
            p.data -= rate * p.grad
        return loss

    step: Any = plain
    if backend:
        step = importlib.import_module("autograd").compile(plain, backend, strict=True)
    count, start = COMPILED_STEPS if backend else 1, time.perf_counter()
    yield [step(points, 0.001).data for _ in range(FIRST_STEPS)], time.perf_counter() - start
    while True:
        start = time.perf_counter()
        for _ in range(count):
            step(points, 0.001)
        yield (time.perf_counter() - start) / count


def main() -> None:
    results = in_turns({m: partial(contender, m) for m in ("nn.scalar", "micrograd.nn")}, ROUNDS)
    ours, theirs = results.values()
    assert math.isclose(ours[0][1], theirs[0][1]), "the gradients disagree"
    a, b = (median(seconds for seconds, _ in rounds) for rounds in (ours, theirs))
    print(f"glassgrad {a * 1e3:.0f} ms, micrograd {b * 1e3:.0f} ms: {b / a:.2f}×")

    trainers = {backend: partial(trainer, "nn.scalar", backend) for backend in ("native", "numpy")}
    steps = in_turns({"micrograd": partial(trainer, "micrograd.nn", None), **trainers}, ROUNDS + 1)
    (expected, _), *slow = steps.pop("micrograd")
    print(f"A whole training step: micrograd {median(slow) * 1e3:.0f} ms")
    for backend, ((losses, build), *times) in steps.items():
        np.testing.assert_allclose(losses, expected, 1e-9, err_msg="the losses disagree")
        each, ratio = median(times), median(slow) / median(times)
        print(f"  compiled, {backend}: {each * 1e3:.2f} ms, {ratio:.0f}×, built in {build:.2f} s")
