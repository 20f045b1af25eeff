"""Small data sets that need no download, and a reader for MNIST's format. Each gives `X, y`."""

from nn.datasets.generated import gate, moons, spirals, xor
from nn.datasets.idx import mnist
from nn.datasets.palmer import penguins

__all__ = ["gate", "mnist", "moons", "penguins", "spirals", "xor"]
