"""One float32 training step, timed from Python with the call included."""

import importlib
import itertools
import shutil
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.rounds import in_turns, peak_megabytes
from benchmarks.workloads import WORKLOADS, Workload

ROUNDS, ROUND_SECONDS, FIRST_STEPS = 15, 0.12, 10
WARM_UP = 2.0  # seconds of further steps, in which eager code builds its kernels
OURS = ["glassgrad native", "glassgrad numpy", "glassgrad eager"]
PEERS = ["torch eager", "torch fused", "jax async", "jax sync"]
BOUNDS = ["blas alone", "peak alone"]  # these do no training
_GPT = ["glassgrad native", "glassgrad eager", "torch eager", "torch fused", "torch compile"]
HEADLINES = {  # the workloads that have goals of their own, with just the engines for those
    "tiny": ["glassgrad native", "torch eager", "jax async", "jax sync"],
    "small": ["glassgrad eager", "torch eager"],
    "cnn": ["glassgrad eager", "torch eager"],
    "gpt": _GPT,
    "biggpt": [*_GPT, "glassgrad freeing", "peak alone"],
}
GOALS = {  # as times the speed of the fastest peer, and the most memory as times PyTorch's
    ("tiny", "glassgrad native"): "4×",
    ("small", "glassgrad eager"): "1.5×",
    ("cnn", "glassgrad eager"): "1.5×",
    ("gpt", "glassgrad eager"): "1.2×",
    ("biggpt", "glassgrad eager"): "1×, in 1.25× the memory",
    ("biggpt", "glassgrad native"): "75% of the peak, in 1× the memory",
}


def contender(engine: str, work: Workload) -> Iterator[Any]:
    """The first losses and their times; then, round by round, the time of a step and the peak."""
    library, variant = engine.split()
    step, batches = importlib.import_module(f"benchmarks.engines.{library}").prepare(work, variant)
    feed, losses, clock = itertools.cycle(batches), [], [time.perf_counter()]
    for _ in range(FIRST_STEPS):
        losses.append(float(step(*next(feed))))
        clock.append(time.perf_counter())
    while engine == "glassgrad eager" and time.perf_counter() < clock[-1] + WARM_UP:
        step(*next(feed))
    yield losses, np.diff(clock)
    count = 1 if clock[-1] - clock[-2] > ROUND_SECONDS else 3
    while True:
        start = time.perf_counter()
        for batch in itertools.islice(feed, count):
            loss = step(*batch)
        float(loss)  # JAX may not have finished yet
        each = (time.perf_counter() - start) / count
        count = max(1 if each > ROUND_SECONDS else 3, int(ROUND_SECONDS / each))
        yield each, peak_megabytes()


def measure(name: str, engines: list[str], rounds: int = ROUNDS) -> None:
    work = WORKLOADS[name]
    if not any(map(shutil.which, ["g++", "clang++", "cl"])):
        engines = [e for e in engines if e != "torch compile"]
    results = in_turns({e: partial(contender, e, work) for e in engines}, rounds + 2)
    for engine in set(engines) - set(BOUNDS):
        losses, expected = results[engine][0][0], results["torch eager"][0][0]
        np.testing.assert_allclose(losses, expected, rtol=1e-3, err_msg=f"{engine} disagrees")
    times = {e: median(each for each, _ in results[e][2:]) for e in engines}
    peaks = {e: results[e][-1][1] for e in engines}
    print(f"\n{work}: the first {FIRST_STEPS} losses agree")
    print(f"  {'':18}{'µs a step':>10}{'range':>24}{'first ms':>10}{'build s':>9}{'peak MB':>9}")
    for engine in engines:
        first, later = results[engine][0][1], [1e6 * each for each, _ in results[engine][2:]]
        build = max(0, sum(first) - FIRST_STEPS * times[engine])
        spread = f"{min(later):.1f} to {max(later):.1f}"
        print(f"  {engine:18}{1e6 * times[engine]:10.1f}{spread:>24}", end="")
        print(f"{1e3 * first[0]:10.1f}{build:9.2f}{peaks[engine]:9.0f}")

    peers = sorted((e for e in engines if e.startswith(("torch", "jax"))), key=times.__getitem__)
    has_peak = times.get("peak alone", 0) > 5e-3  # in less time, starting the threads counts
    least = min(peaks[e] for e in ("torch eager", "torch fused") if e in peaks)
    for ours in (e for e in engines if e.startswith("glassgrad")):
        parts = [f"{times[peer] / times[ours]:.2f}× {peer}" for peer in peers]
        if has_peak:
            parts.append(f"{times['peak alone'] / times[ours]:.0%} of the peak")
        parts.append(f"{peaks[ours] / least:.2f}× PyTorch's memory")
        if (name, ours) in GOALS:
            parts.append(f"goal: {GOALS[name, ours]}")
        print(f"  {ours.split()[1] + ':':9}{'; '.join(parts)}", flush=True)
    if has_peak:
        print(f"  the peak is {2e-9 * work.multiply_adds() / times['peak alone']:.0f} GFLOP/s")


def headlines() -> None:
    for name, engines in HEADLINES.items():
        measure(name, engines, rounds=9)


def main(names: list[str], with_inductor: bool = False) -> None:
    for name in names:
        inductor = ["torch compile"] * (with_inductor or WORKLOADS[name].kind == "gpt")
        measure(name, [*OURS, *PEERS, *inductor, *BOUNDS])
