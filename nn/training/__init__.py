"""The one training loop, and what it is made of."""

from nn.training.fitting import fit
from nn.training.history import History
from nn.training.watch import DivergenceError

__all__ = ["DivergenceError", "History", "fit"]
