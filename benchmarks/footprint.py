"""The time to import, and whether memory stays flat."""

import gc
import importlib
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from benchmarks.rounds import in_turns, peak_megabytes
from benchmarks.workloads import WORKLOADS


def importing() -> Iterator[float]:
    start = time.perf_counter()  # NumPy has come with the workloads
    importlib.import_module("nn")
    yield time.perf_counter() - start


def many_steps() -> Iterator[float]:
    engine = importlib.import_module("benchmarks.engines.glassgrad")
    step, batches = engine.prepare(WORKLOADS["small"], "native")
    for count in (1000, 100_000):
        for i in range(count):
            step(*batches[i % len(batches)])
        yield peak_megabytes()


def many_functions() -> Iterator[float]:
    """Each has a batch size of its own, so that each needs new machine code."""
    engine = importlib.import_module("benchmarks.engines.glassgrad")
    for sizes in (range(1100, 1000, -1), range(1000, 0, -1)):
        for size in sizes:
            work = replace(WORKLOADS["tiny"], sizes=(2, 1), batch=size)
            step, batches = engine.prepare(work, "native")
            for batch in batches[:3]:
                step(*batch)
            gc.collect()
        yield peak_megabytes()


def main() -> None:
    seconds = median(in_turns({"": importing}, 1)[""][0] for _ in range(7))
    print(f"import autograd, nn: {seconds:.3f} s more than NumPy", flush=True)
    contenders = {
        "100,000 compiled steps": many_steps,
        "1,000 functions made and dropped": many_functions,
    }
    for name, (before, after) in in_turns(contenders, 2).items():
        print(f"{name}: the peak went from {before:.1f} to {after:.1f} MB")
