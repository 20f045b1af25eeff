"""Fits on a local Dask cluster: a Parquet table that is too large for it, and one that is not."""

import importlib
import importlib.util
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, wait

import nn
from benchmarks.rounds import peak_megabytes

MEMORY = 500 * 10**6  # the limit of each worker
COLUMNS, ROWS_PER_FILE = 100, 25_000
FILES = 4 * 2 * MEMORY // (8 * COLUMNS * ROWS_PER_FILE)  # four times what two workers may hold
NAMES = [f"x{i}" for i in range(COLUMNS)]
ROUNDS = 3


def rows(seed: int, labels: Any) -> Any:
    """Two classes whose means are two standard deviations apart: at best 84.1% are told apart."""
    noise = np.random.default_rng(seed).standard_normal((COLUMNS, len(labels))).T
    return noise + (2 * labels[:, None] - 1) / COLUMNS**0.5


def write(file: int, folder: Path) -> None:
    """Each file holds one class, so the table is sorted by label."""
    labels = np.full(ROWS_PER_FILE, 2 * file // FILES)
    table = pd.DataFrame(rows(file, labels), columns=NAMES).assign(label=labels)
    plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
    table.to_parquet(folder / f"{file:04}.parquet", **plain)


def accuracy(model: Any) -> float:
    labels = np.arange(50_000) % 2
    return float(np.mean(model.predict(rows(FILES, labels)) == labels))


@contextmanager
def cluster(workers: int, memory: Any) -> Iterator[Client]:
    """Worker processes with one thread each, which have imported what they will need."""
    quiet = {"dashboard_address": None, "silence_logs": logging.ERROR, "host": "127.0.0.1"}
    with Client(n_workers=workers, threads_per_worker=1, memory_limit=memory, **quiet) as client:
        client.run(lambda: importlib.import_module("nn.estimators.dask.source").__name__)
        yield client


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def too_large(folder: Path) -> None:
    for file in range(FILES):
        write(file, folder)
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(
        f"{FILES * ROWS_PER_FILE:,} rows of {COLUMNS} columns, sorted by label: {size / 1e9:.2f} GB"
        f" of Parquet in {FILES} files. Each worker may use {MEMORY / 1e6:.0f} MB."
    )
    print(f"{'':34}{'workers':>8}{'time':>9}{'peak of a worker':>18}{'client':>9}{'accuracy':>10}")
    full = "L-BFGS, 1 iteration", partial(nn.LogisticRegression, max_iter=1, tol=None)
    mini = "Adam, 16 hidden units, 1 epoch", partial(nn.MLPClassifier, 16, max_iter=1, tol=None)
    for workers, (name, kind) in (2, full), (1, full), (2, mini):
        # Python and its libraries take half of so small a limit. At Dask's usual 70%, each
        # partition would go to the disk and back on its way to the gradient.
        spilling = {} if (name, kind) == mini else {"spill": False, "pause": False}
        settings = {f"distributed.worker.memory.{key}": x for key, x in spilling.items()}
        with dask.config.set(settings), cluster(workers, MEMORY) as client:
            table, processes = dd.read_parquet(folder), client.run(os.getpid)
            seconds, model = timed(partial(kind(random_state=0).fit, table[NAMES], table.label))
            peak = max(client.run(peak_megabytes).values())
            note = "" if client.run(os.getpid) == processes else "  (a worker was restarted)"
        memory = f"{peak:15.0f} MB{peak_megabytes():6.0f} MB"
        print(
            f"{name:34}{workers:8}{seconds:7.1f} s{memory}{accuracy(model):10.3f}{note}", flush=True
        )


def in_memory() -> None:
    y = np.arange(400_000) % 2
    X = np.ascontiguousarray(rows(0, y))
    print(f"\n{len(X):,} rows in memory ({X.nbytes / 1e6:.0f} MB), the median of {ROUNDS} fits")
    print(f"{'':50}{'time':>9}{'accuracy':>10}")

    def report(name: str, kind: Callable[[], Any], *data: Any) -> None:
        times, models = zip(
            *(timed(partial(kind().fit, *data)) for _ in range(ROUNDS)), strict=True
        )
        print(f"{name:50}{median(times):7.2f} s{accuracy(models[0]):10.3f}", flush=True)

    network = partial(nn.MLPClassifier, 128, max_iter=5, tol=None, solver="lbfgs", random_state=0)
    steps = partial(nn.MLPClassifier, 16, max_iter=1, tol=None, random_state=0)
    jobs = {
        "LogisticRegression": (nn.LogisticRegression, len(X)),
        "128 hidden units, 5 of L-BFGS": (network, 80_000),
        "16 hidden units, 200 steps of Adam": (steps, 40_000),
    }
    for name, (kind, count) in jobs.items():
        report(f"{name}, one machine", kind, X[:count], y[:count])
    with cluster(2, "auto") as client:

        def spread(values: Any) -> Any:
            pieces = client.scatter(np.array_split(values, 4), hash=False)
            shape = (len(values) // 4, *values.shape[1:])
            array = da.concatenate([da.from_delayed(x, shape, values.dtype) for x in pieces])
            wait(array := array.persist())
            return array

        for name, (kind, count) in jobs.items():
            report(f"{name}, two workers", kind, spread(X[:count]), spread(y[:count]))
        if importlib.util.find_spec("dask_ml") is None:
            print("Dask-ML skipped: pip install dask-ml")
            return
        theirs = importlib.import_module("dask_ml.linear_model").LogisticRegression
        name = "Dask-ML's LogisticRegression, L-BFGS, two workers"
        report(name, partial(theirs, solver="lbfgs"), spread(X), spread(y))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        too_large(Path(folder))
    in_memory()
