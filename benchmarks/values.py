"""Scalars: forward and backward of a 2-16-16-1 network on 100 points, beside micrograd."""

import importlib
import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

from benchmarks.rounds import in_turns


def contender(module: str) -> Iterator[tuple[float, float]]:
    sys.setrecursionlimit(10_000)  # micrograd's sort is recursive
    rng, model = np.random.default_rng(0), importlib.import_module(module).MLP(2, [16, 16, 1])
    for p in model.parameters():
        p.data = float(rng.uniform(-1, 1))
    points = rng.normal(size=(100, 3)).tolist()
    while True:
        start = time.perf_counter()
        model.zero_grad()
        sum((model([a, b]) - y) ** 2 for a, b, y in points).backward()
        yield time.perf_counter() - start, sum(p.grad**2 for p in model.parameters())


def main() -> None:
    results = in_turns({m: partial(contender, m) for m in ("nn.scalar", "micrograd.nn")}, 9)
    ours, theirs = results.values()
    assert math.isclose(ours[0][1], theirs[0][1]), "the gradients disagree"
    a, b = (median(seconds for seconds, _ in rounds) for rounds in (ours, theirs))
    print(f"glassgrad {a * 1e3:.0f} ms, micrograd {b * 1e3:.0f} ms: {b / a:.2f}×")
