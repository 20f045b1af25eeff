"""One float32 training step, timed from Python with the call included."""

import importlib
import itertools
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.rounds import in_turns, peak_megabytes
from benchmarks.workloads import WORKLOADS, Workload

ROUNDS, ROUND_SECONDS, FIRST_STEPS = 15, 0.12, 10
OURS = ["glassgrad native", "glassgrad numpy", "glassgrad eager"]
PEERS = ["torch eager", "torch fused", "jax async", "jax sync"]


def contender(engine: str, work: Workload) -> Iterator[Any]:
    """The first losses and their time; then, round by round, the time of a step and the peak."""
    library, variant = engine.split()
    step, batches = importlib.import_module(f"benchmarks.engines.{library}").prepare(work, variant)
    feed, start = itertools.cycle(batches), time.perf_counter()
    yield [float(step(*next(feed))) for _ in range(FIRST_STEPS)], time.perf_counter() - start
    count = 3
    while True:
        start = time.perf_counter()
        for batch in itertools.islice(feed, count):
            loss = step(*batch)
        float(loss)  # JAX may not have finished yet
        each = (time.perf_counter() - start) / count
        count = max(1 if each > ROUND_SECONDS else 3, int(ROUND_SECONDS / each))
        yield each, peak_megabytes()


def measure(work: Workload, peers: list[str]) -> None:
    engines = [*OURS, *peers, "blas alone"]
    results = in_turns({e: partial(contender, e, work) for e in engines}, ROUNDS + 2)
    for engine in (*OURS, *peers):
        losses, expected = results[engine][0][0], results["torch eager"][0][0]
        np.testing.assert_allclose(losses, expected, rtol=1e-3, err_msg=f"{engine} disagrees")
    times = {e: [each for each, _ in results[e][2:]] for e in engines}
    print(f"\n{work}: the first {FIRST_STEPS} losses agree")
    print(f"  {'':18}{'µs a step':>10}{'range':>20}{'build s':>9}{'peak MB':>9}")
    for engine, rounds in times.items():
        build = max(0, results[engine][0][1] - FIRST_STEPS * median(rounds))
        spread = f"{1e6 * min(rounds):.1f} to {1e6 * max(rounds):.1f}"
        peak = results[engine][-1][1]
        print(f"  {engine:18}{1e6 * median(rounds):10.1f}{spread:>20}{build:9.2f}{peak:9.0f}")

    def ratio(ours: str, candidates: list[str]) -> str:
        peer = min(candidates, key=lambda e: median(times[e]))
        return f"{median(times[peer]) / median(times[f'glassgrad {ours}']):.2f}× {peer}"

    by_library = [[e for e in peers if e.startswith("jax")], ["torch eager"]]
    print(f"  native: {ratio('native', peers)}, the fastest peer", end="; ")
    print("; ".join(ratio("native", candidates) for candidates in by_library))
    print(f"  eager:  {ratio('eager', ['torch eager'])}")
    peaks = {e: results[e][-1][1] for e in engines}
    least = min(peaks["torch eager"], peaks["torch fused"])
    shares = (f"{e.split()[1]} {peaks[e] / least:.2f}×" for e in OURS)
    print(f"  peak memory, against PyTorch's: {', '.join(shares)}", flush=True)


def main(names: list[str], with_inductor: bool = False) -> None:
    for name in names:
        measure(WORKLOADS[name], PEERS + ["torch compile"] * with_inductor)
