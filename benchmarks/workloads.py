"""The training steps that are timed: the same data and the same first weights for every engine."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

BATCHES = 8


@dataclass(frozen=True)
class Workload:
    """A classifier with cross-entropy loss, in float32. `sizes` are its widths or channels.

    Those of a GPT are its layers, heads, width and vocabulary.
    """

    kind: str
    sizes: tuple[int, ...]
    batch: int
    optimizer: str
    activation: str = "relu"
    extent: int = 0  # the side of an image, or the length of a sequence

    @property
    def rate(self) -> float:
        return 0.01 if self.optimizer == "SGD" else 0.001

    def __str__(self) -> str:
        if self.kind == "gpt":
            model = "GPT: {} layers, {} heads, width {}, {} tokens".format(*self.sizes)
            return f"{model}, batch {self.batch}×{self.extent}, {self.optimizer}"
        extent = {
            "mlp": "",
            "cnn": f", {self.extent}×{self.extent}",
            "gru": f", {self.extent} steps",
        }
        model = f"{self.kind.upper()} {'-'.join(map(str, self.sizes))}{extent[self.kind]}"
        return f"{model}, batch {self.batch}, {self.optimizer}"

    def weights(self) -> list[Any]:
        """The parameters, in PyTorch's order and shapes."""
        *body, outputs = self.sizes
        if self.kind == "mlp":
            shapes = [shape for a, b in pairwise(self.sizes) for shape in [(b, a), (b,)]]
        elif self.kind == "cnn":
            shapes = [shape for a, b in pairwise(body) for shape in [(b, a, 3, 3), (b,)]]
            side = self.extent >> (len(body) - 1)
            shapes += [(outputs, body[-1] * side * side), (outputs,)]
        elif self.kind == "gpt":
            layers, _, n = body
            norm, attention = [(n,), (n,)], [(3 * n, n), (3 * n,), (n, n), (n,)]
            block = [*norm, *attention, *norm, (4 * n, n), (4 * n,), (n, 4 * n), (n,)]
            shapes = [(outputs, n), (self.extent, n), *block * layers, *norm]
        else:
            inputs, units = body
            shapes = [(3 * units, inputs), (3 * units, units), (3 * units,), (3 * units,)]
            shapes += [(outputs, units), (outputs,)]
        rng = np.random.default_rng(0)
        bounds = [np.prod(shape[1:] or 100) ** -0.5 for shape in shapes]
        weights = [rng.uniform(-b, b, s).astype("f4") for s, b in zip(shapes, bounds, strict=True)]
        for gain in [*weights[2::12], *weights[8::12]] if self.kind == "gpt" else ():
            gain += 1  # of a layer norm
        return weights

    def batches(self) -> list[tuple[Any, Any]]:
        """Inputs and labels. With a single output, the labels are the floats 0 and 1."""
        rng, width, outputs = np.random.default_rng(1), self.sizes[0], self.sizes[-1]
        if self.kind == "gpt":
            texts = rng.integers(0, outputs, (BATCHES, self.batch, self.extent + 1))
            return [(text[:, :-1].copy(), text[:, 1:].flatten()) for text in texts]
        shape = {
            "mlp": (width,),
            "cnn": (width, self.extent, self.extent),
            "gru": (self.extent, width),
        }[self.kind]
        inputs = rng.standard_normal((BATCHES, self.batch, *shape), np.float32)
        labels = rng.integers(0, max(outputs, 2), (BATCHES, self.batch))
        labels = labels[..., None].astype("f4") if outputs == 1 else labels
        return list(zip(inputs, labels, strict=True))

    def products(self) -> list[tuple[int, int, int]]:
        """(rows, terms, columns) of each matrix product of a step, with convolutions unrolled."""
        *body, outputs = self.sizes
        if self.kind == "mlp":
            layers = [(self.batch, a, b) for a, b in pairwise(self.sizes)]
        elif self.kind == "cnn":
            pixels = [self.batch * (self.extent >> i) ** 2 for i in range(len(body))]
            layers = [(n, 9 * a, b) for n, (a, b) in zip(pixels, pairwise(body), strict=False)]
            layers.append((self.batch, body[-1] * pixels[-1] // self.batch, outputs))
        elif self.kind == "gpt":
            (blocks, heads, n), steps = body, self.extent
            dense = [(n, 3 * n), (n, n), (n, 4 * n), (4 * n, n)] * blocks + [(n, outputs)]
            attention = [(steps, n // heads, steps), (steps, steps, n // heads)]
            layers = [(self.batch * steps, a, b) for a, b in dense]
            layers += attention * (blocks * self.batch * heads)
        else:
            inputs, units = body
            layers = [(self.batch * self.extent, inputs, 3 * units)]
            layers += [(self.batch, units, 3 * units)] * self.extent + [
                (self.batch, units, outputs)
            ]
        to_weights = [(n, m, k) for m, k, n in layers]
        return layers + to_weights + [(m, n, k) for m, k, n in layers[self.kind != "gpt" :]]

    def multiply_adds(self) -> int:
        """Those of all the matrix products of a step."""
        return sum(m * k * n for m, k, n in self.products())


WORKLOADS = {
    "tiny": Workload("mlp", (2, 16, 16, 1), 100, "SGD", "tanh"),
    "small": Workload("mlp", (64, 64, 10), 32, "Adam"),
    "medium": Workload("mlp", (784, 256, 10), 128, "Adam"),
    "large": Workload("mlp", (784, 1024, 1024, 10), 256, "SGD"),
    "cnn": Workload("cnn", (1, 16, 32, 10), 64, "Adam", extent=28),
    "gru": Workload("gru", (16, 32, 10), 32, "Adam", extent=32),
    "gpt": Workload("gpt", (4, 4, 128, 65), 12, "AdamW", extent=64),
    "biggpt": Workload("gpt", (6, 6, 384, 65), 4, "AdamW", extent=256),
    # Neighbouring shapes, with no round numbers.
    "tiny2": Workload("mlp", (3, 21, 13, 1), 75, "SGD", "tanh"),
    "small2": Workload("mlp", (50, 100, 7), 45, "Adam"),
    "medium2": Workload("mlp", (700, 300, 13), 100, "Adam"),
    "large2": Workload("mlp", (900, 1100, 950, 12), 200, "SGD"),
    "cnn2": Workload("cnn", (3, 12, 24, 10), 50, "Adam", extent=30),
    "gru2": Workload("gru", (10, 45, 5), 27, "Adam", extent=40),
    "gpt2": Workload("gpt", (3, 5, 120, 83), 10, "AdamW", extent=75),
    "biggpt2": Workload("gpt", (5, 7, 420, 301), 5, "AdamW", extent=200),
}
