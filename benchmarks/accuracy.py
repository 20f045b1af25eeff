"""Fashion-MNIST test accuracy, and training time, of softmax regression, an MLP and a CNN.

    python -m benchmarks.accuracy [--validate] [softmax] [mlp] [cnn]

The data is read from the folder that FASHION_MNIST names. Settings are chosen with --validate,
which scores on the last 10,000 training images and never reads the test set.

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence).
"""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import autograd
import nn

Array = NDArray[Any]
Predict = Callable[[Array], Array]

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
HELD_OUT = 10_000


def flat(images: Array) -> Array:
    return images.reshape(len(images), -1)


def softmax(images: Array, labels: Array) -> Predict:
    model = nn.SoftmaxRegression(C=0.3, max_iter=100, tol=None)
    model.fit(flat(images), labels)
    return lambda new: model.predict(flat(new))


def mlp(images: Array, labels: Array, epochs: int = 12) -> Predict:
    model = nn.MLPClassifier(
        (256,),
        penalty=None,
        batch_size=128,
        max_iter=epochs,
        tol=None,
        learning_rate=lambda epoch: 1e-3 * (1 + math.cos(math.pi * (epoch - 1) / epochs)),
        random_state=0,
    )
    model.fit(flat(images), labels)
    return lambda new: model.predict(flat(new))


def cnn(images: Array, labels: Array, epochs: int = 5) -> Predict:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU()]

    with autograd.seed(0):
        head = nn.MLP([32 * 7 * 7, 128, 10])
        model = nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), head)
        optimizer = nn.optim.Adam(model.parameters(), lr=2e-3)
        nn.fit(
            model,
            images[:, None],
            labels,
            loss=nn.functional.cross_entropy,
            optimizer=optimizer,
            scheduler=nn.optim.CosineAnnealingLR(optimizer, epochs),
            epochs=epochs,
            batch_size=100,  # divides the rows, so no second program is built for a last batch
            progress=False,
        )
    model.eval()

    @autograd.no_grad()
    def predict(new: Array) -> Array:
        parts = np.array_split(new[:, None], math.ceil(len(new) / 100))
        return np.concatenate([model(part).numpy().argmax(1) for part in parts])

    return predict


# Each model's description, how to train it, and the test accuracy that it should reach.
MODELS: dict[str, tuple[str, Callable[[Array, Array], Predict], float]] = {
    "softmax": ("softmax regression, L-BFGS", softmax, 0.84),
    "mlp": ("MLP 784-256-10, Adam", mlp, 0.885),
    "cnn": ("CNN 16-32-128-10, Adam", cnn, 0.91),
}


def main(arguments: Sequence[str] = ()) -> None:
    """Train each model, and print a line for it as soon as it is done."""
    parser = argparse.ArgumentParser(description="Fashion-MNIST accuracy and training time.")
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(MODELS)}; all by default")
    parser.add_argument("--validate", action="store_true", help="score on held-out training rows")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.models if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]!r}: choose from {', '.join(MODELS)}")

    folder = Path(os.environ.get("FASHION_MNIST", DEBIAN_FOLDER))
    try:
        X, y = nn.datasets.mnist(folder)
        if options.validate:
            X, y, X_new, y_new = X[:-HELD_OUT], y[:-HELD_OUT], X[-HELD_OUT:], y[-HELD_OUT:]
        else:
            X_new, y_new = nn.datasets.mnist(folder, "test")
    except FileNotFoundError:
        print(
            f"Skipped: Fashion-MNIST is not in {folder}. Install Debian's dataset-fashion-mnist, "
            "or set FASHION_MNIST to the folder that holds its four IDX files."
        )
        return
    mean = X.mean(0)  # on centred pixels, descent needs fewer steps
    X, X_new = X - mean, X_new - mean

    split = "validation" if options.validate else "test"
    print(f"Fashion-MNIST: {len(X):,} training images, {len(X_new):,} {split} images")
    print(f"{'model':28}{'accuracy':>9}{'goal':>7}{'time':>9}{'CPU time':>10}")
    for name in options.models or MODELS:
        description, train, goal = MODELS[name]
        clock, cpu = time.perf_counter(), time.process_time()
        predict = train(X, y)
        clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
        accuracy = float(np.mean(predict(X_new) == y_new))
        line = f"{description:28}{accuracy:9.4f}{goal:7.3f}{clock:7.1f} s{cpu:8.1f} s"
        print(line if accuracy >= goal else f"{line}  below the goal", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
