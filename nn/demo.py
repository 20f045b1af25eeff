"""A tour of the library on the Palmer penguins: `python -m nn.demo [folder]`."""

import argparse
import importlib.util
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import autograd
import nn
from autograd import Tensor
from nn.estimators.inputs import Array


def split(X: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Hold out every fourth row, and standardise all rows by the others."""
    held = np.arange(len(X)) % 4 == 3
    X = nn.TableEncoder().fit(X[~held]).transform(X)
    return X[~held], y[~held], X[held], y[held]


def train(model: Any, X: Array, y: Array) -> None:
    """Fit a classifier, and print its accuracy on rows that it has not seen."""
    X_train, y_train, X_held, y_held = split(X, y)
    accuracy = model.fit(X_train, y_train).score(X_held, y_held)
    print(f"  {type(model).__name__:20}{accuracy:.3f}  {', '.join(model.classes_)}")


def write_graph(loss: Tensor, folder: Path) -> None:
    """Draw a graph as SVG, or leave its DOT source where nothing can render it."""
    with warnings.catch_warnings(record=True) as hints:
        warnings.simplefilter("always")
        print(f"  {autograd.draw(loss).save(folder / 'mlp.svg')}")
    for hint in hints:
        print(f"  {hint.message}")


def microseconds(step: Callable[..., Any], *batch: Tensor) -> float:
    """The median time of a step, which the first calls' recording and building do not move."""
    times = []
    for _ in range(300):
        start = time.perf_counter()
        step(*batch)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def time_steps(network: nn.Module, X: Array, labels: Array) -> None:
    """Print the time of one training step, eager and compiled."""
    optimizer = nn.optim.SGD(network.parameters(), lr=0.01)

    def step(X: Tensor, labels: Tensor) -> Any:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(X), labels)
        loss.backward()
        optimizer.step()
        return loss

    batch = Tensor(X), Tensor(labels)
    eager = microseconds(step, *batch)
    compiled = microseconds(autograd.compile(step, strict=True), *batch)
    native = importlib.util.find_spec("llvmlite") is not None
    how = "native code" if native else "on NumPy; install llvmlite for native code"
    print(f"  eager    {eager:7.1f} µs")
    print(f"  compiled {compiled:7.1f} µs, {eager / compiled:.1f} times as fast ({how})")


def main(arguments: Sequence[str] | None = None) -> None:
    """Train four models, then check, draw and time the MLP."""
    parser = argparse.ArgumentParser("python -m nn.demo", description="A tour on penguin data.")
    parser.add_argument(
        "folder", nargs="?", type=Path, default="demo-output", help="for the graph (%(default)s)"
    )
    folder = parser.parse_args(arguments).folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {folder}: {error.strerror}")

    X, y = nn.datasets.penguins()
    alike = y != "Gentoo"  # the two species that are hard to tell apart
    mlp = nn.MLPClassifier(
        (8,), "tanh", penalty=None, learning_rate_init=0.05, tol=1e-3, random_state=0
    )
    print(f"Accuracy on a held-out quarter of {len(X)} Palmer penguins, from four measurements")
    train(nn.Perceptron(keep_best=True), X, y)
    train(nn.LogisticRegression(), X[alike], y[alike])
    train(nn.SoftmaxRegression(), X, y)
    train(mlp, X, y)

    X, y = (part[::8] for part in split(X, y)[:2])
    print("\nThe MLP's gradients against finite differences")
    report = autograd.gradcheck(lambda: mlp.loss(X, y), params=mlp.module_)
    print("\n".join(f"  {line}" for line in str(report).splitlines()))

    print("\nIts computation graph, with values and gradients")
    loss = mlp.loss(X, y)
    loss.backward()
    write_graph(loss, folder)

    print(f"\nOne training step on {len(X)} penguins")
    time_steps(mlp.module_, X, np.searchsorted(mlp.classes_, y))


if __name__ == "__main__":
    main()
