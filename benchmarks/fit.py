"""Whole calls of `fit` beside scikit-learn's, each in a new process, so with the build included.

Our fit is timed with no code on disk, again in that process, and in a new one with a warm cache.
"""

import importlib
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.rounds import in_turns

ROUNDS = 3
FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
# For each job: the data, our estimator, scikit-learn's, and the settings of both.
MLP = "MLPClassifier", "neural_network.MLPClassifier"
SOFTMAX = "SoftmaxRegression", "linear_model.LogisticRegression"
PERCEPTRON = "Perceptron", "linear_model.Perceptron"
JOBS: list[tuple[str, str, str, dict[str, Any]]] = [
    ("digits", *MLP, {"hidden_layer_sizes": (64,), "batch_size": 32, "max_iter": 200}),
    ("fashion", *MLP, {"hidden_layer_sizes": (256,), "batch_size": 128, "max_iter": 5}),
    ("fashion", *SOFTMAX, {"max_iter": 100}),
    ("fashion", *PERCEPTRON, {"max_iter": 5, "tol": None, "shuffle": False}),
    ("iris", *MLP, {}),
    ("iris", *SOFTMAX, {}),
    ("iris", *PERCEPTRON, {}),
]


def load(name: str) -> tuple[Any, ...]:
    """Training rows and labels, then test rows and labels, in float32."""
    if name == "fashion":
        mnist = importlib.import_module("nn").datasets.mnist
        (X, y), (X_test, y_test) = mnist(FOLDER), mnist(FOLDER, "test")
        return X.reshape(len(X), -1), y, X_test.reshape(len(X_test), -1), y_test
    X, y = getattr(importlib.import_module("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    X, test = (X / X.max()).astype(np.float32), np.arange(len(X)) % 5 == 0
    return X[~test], y[~test], X[test], y[test]


def contender(
    path: str, data: str, settings: dict[str, Any], seed: int, cache: str = ""
) -> Iterator[Any]:
    os.environ["GLASSGRAD_CACHE"] = cache
    module, _, name = path.rpartition(".")
    kind, (X, y, X_test, y_test) = getattr(importlib.import_module(module), name), load(data)
    if "hidden_layer_sizes" in settings:  # neither may stop before the last epoch
        settings = settings | ({"tol": None} if module == "nn" else {"n_iter_no_change": 10**6})
    warnings.filterwarnings("ignore", message=".*(converge|iterations)")
    while True:
        start = time.perf_counter()
        model = kind(**settings, random_state=seed).fit(X, y)
        yield time.perf_counter() - start, model.score(X_test, y_test)


def main() -> None:
    print(f"{'':28}{'glassgrad':>10}{'refit':>8}{'warm':>8}{'sklearn':>9}", end="")
    print(f"{'ratio':>8}{'warm':>8}  test accuracy of each")
    for data, ours, theirs, settings in JOBS:
        if data == "fashion" and not FOLDER.is_dir():
            print(f"{ours} skipped: set FASHION_MNIST to the folder with its four IDX files")
            continue
        firsts, later = [], []
        for seed in range(ROUNDS):
            job = partial(contender, data=data, settings=settings, seed=seed)
            with tempfile.TemporaryDirectory() as cache:
                our_job = {"": partial(job, f"nn.{ours}", cache=cache)}
                (first, refit), (warm,) = in_turns(our_job, 2)[""], in_turns(our_job, 1)[""]
            firsts.append([first, *in_turns({"": partial(job, f"sklearn.{theirs}")}, 1)[""]])
            later.append([refit[0], warm[0]])
        (a, accuracy_a), (b, accuracy_b) = np.median(firsts, axis=0)
        again, cached = np.median(later, axis=0)
        times = f"{a:8.2f} s{again:6.2f} s{cached:6.2f} s{b:7.2f} s{b / a:7.2f}×{b / cached:7.2f}×"
        print(f"{f'{ours} on {data}':28}{times}  {accuracy_a:.3f}, {accuracy_b:.3f}", flush=True)
