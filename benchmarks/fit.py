"""Whole calls of `fit` beside scikit-learn's. Each contender has a process of its own.

`python -m benchmarks.fit` gives the first two tables: default fits of small data sets, and grid
searches. `python -m benchmarks fit` adds the long fits. "cold" is a new process with no code on
disk, so with the builds included, and "warm" a new process that finds the code of the one before.
"""

import importlib
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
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
TABLES = "iris", "breast_cancer", "digits"
REFITS = 5
# For each of our estimators: scikit-learn's, and a grid of 12 settings.
GRIDS: dict[str, tuple[str, dict[str, list[Any]]]] = {
    "Perceptron": (
        "linear_model.Perceptron",
        {"penalty": [None, "l2", "l1"], "alpha": [1e-4, 1e-3], "eta0": [0.1, 1.0]},
    ),
    "LogisticRegression": ("linear_model.LogisticRegression", {"C": [*np.logspace(-3, 2.5, 12)]}),
    "MLPClassifier": (
        "neural_network.MLPClassifier",
        {
            "hidden_layer_sizes": [(50,), (100,)],
            "alpha": [1e-4, 1e-3, 1e-2],
            "learning_rate_init": [1e-3, 1e-2],
        },
    ),
}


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


def on_table(path: str, data: str, grid: dict[str, Any] | None, cache: str = "") -> Iterator[Any]:
    """The time and the accuracy of default fits on standardised data, or of 5-fold searches."""
    from sklearn import datasets, model_selection, preprocessing

    os.environ["GLASSGRAD_CACHE"] = cache
    module, _, name = path.rpartition(".")
    kind = getattr(importlib.import_module(module), name)
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    X = preprocessing.scale(X)
    warnings.filterwarnings("ignore", message=".*(converge|iteration)")
    while True:
        start, model = time.perf_counter(), kind(random_state=0)
        model = (model_selection.GridSearchCV(model, grid, cv=5) if grid else model).fit(X, y)
        yield time.perf_counter() - start, model.best_score_ if grid else model.score(X, y)


def default_fits() -> None:
    """The first fit of a process, and then the medians of the later ones, in turns."""
    print(f"{'default fits, in ms':36}{'cold':>8}{'refit':>8}{'sklearn':>9}{'ratio':>8}  accuracy")
    for (ours, (theirs, _)), data in product(GRIDS.items(), TABLES):
        paths = f"nn.{ours}", f"sklearn.{theirs}"
        results = in_turns({p: partial(on_table, p, data, None) for p in paths}, 1 + REFITS)
        (a, accuracy_a), (b, accuracy_b) = (np.median(results[p][1:], axis=0) for p in paths)
        times = f"{1e3 * results[paths[0]][0][0]:8.1f}{1e3 * a:8.1f}{1e3 * b:9.1f}{b / a:7.2f}×"
        print(f"{f'{ours} on {data}':36}{times}  {accuracy_a:.3f}, {accuracy_b:.3f}", flush=True)


def grid_searches() -> None:
    print(f"{'grid searches, in s':36}{'cold':>8}{'warm':>8}{'sklearn':>9}{'ratio':>8}", end="")
    print(f"{'warm':>8}  best score")
    for (ours, (theirs, grid)), data in product(GRIDS.items(), TABLES):
        with tempfile.TemporaryDirectory() as cache:
            our_search = partial(on_table, f"nn.{ours}", data, grid, cache)
            their_search = partial(on_table, f"sklearn.{theirs}", data, grid)
            (a, score_a), (warm, _), (b, score_b) = (
                in_turns({"": search}, 1)[""][0]
                for search in (our_search, our_search, their_search)
            )
        times = f"{a:8.2f}{warm:8.2f}{b:9.2f}{b / a:7.2f}×{b / warm:7.2f}×"
        print(f"{f'{ours} on {data}':36}{times}  {score_a:.3f}, {score_b:.3f}", flush=True)


def long_fits() -> None:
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


def main() -> None:
    default_fits()
    grid_searches()
    long_fits()


if __name__ == "__main__":
    default_fits()
    grid_searches()
