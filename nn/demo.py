"""A tour of the library on the Palmer penguins: `python -m nn.demo [folder]`."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import autograd
import nn
from autograd import Tensor, extend

Array = NDArray[Any]
Classifier = nn.Perceptron | nn.LogisticRegression | nn.SoftmaxRegression | nn.MLPClassifier


def say(text: str) -> None:
    """Print, also where the console's encoding lacks a sign or a letter of the folder's name."""
    print(extend.console_safe(str)(text))


def split(X: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Hold out every fourth row, and standardise all rows by the others."""
    held = np.arange(len(X)) % 4 == 3
    X = nn.TableEncoder().fit(X[~held]).transform(X)
    return X[~held], y[~held], X[held], y[held]


def train(model: Classifier, X: Array, y: Array) -> None:
    """Fit a classifier, and print its accuracy on rows that it has not seen."""
    X_train, y_train, X_held, y_held = split(X, y)
    accuracy = model.fit(X_train, y_train).score(X_held, y_held)
    say(f"  {type(model).__name__:20}{accuracy:.3f}  {', '.join(model.classes_)}")


def write_graph(loss: Tensor, folder: Path) -> None:
    """Draw a graph as SVG, or leave its DOT source where nothing can render it."""
    picture = autograd.draw(loss)
    try:
        say(f"  {picture.save(folder / 'mlp.svg')}")
    except RuntimeError as error:
        say(f"  {error}\n  The DOT text is in {picture.save(folder / 'mlp.dot')}.")


def microseconds(step: Callable[..., object], *batch: Tensor) -> float:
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

    def step(X: Tensor, labels: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(X), labels)
        loss.backward()
        optimizer.step()
        return loss

    batch = Tensor(X), Tensor(labels)
    eager = microseconds(step, *batch)
    try:
        compiled = microseconds(autograd.compile(step, backend="native", strict=True), *batch)
        how = "native code"
    except ImportError as error:
        compiled = microseconds(autograd.compile(step, backend="numpy", strict=True), *batch)
        how = f"on NumPy; {error}"
    say(f"  eager    {eager:7.1f} µs")
    say(f"  compiled {compiled:7.1f} µs, {eager / compiled:.1f} times as fast ({how})")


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
    say(f"Accuracy on a held-out quarter of {len(X)} Palmer penguins, from four measurements")
    train(nn.Perceptron(keep_best=True), X, y)
    train(nn.LogisticRegression(), X[alike], y[alike])
    train(nn.SoftmaxRegression(), X, y)
    train(mlp, X, y)

    X, y = (part[::8] for part in split(X, y)[:2])
    say("\nThe MLP's gradients against finite differences")
    report = autograd.gradcheck(lambda: mlp.loss(X, y), params=mlp.module_)
    say("\n".join(f"  {line}" for line in str(report).splitlines()))

    say("\nIts computation graph, with values and gradients")
    loss = mlp.loss(X, y)
    loss.backward()
    write_graph(loss, folder)

    say(f"\nOne training step on {len(X)} penguins")
    time_steps(mlp.module_, X, np.searchsorted(mlp.classes_, y))


if __name__ == "__main__":
    main()
